//! Reads an input file or standard input, and tells what kind it is.
//!
//! A known extension decides the kind; without one, the words that start its lines do.

use anyhow::{Context, Error, Result, anyhow, bail};
use std::io::Read;
use std::path::Path;

/// The largest input, which is also the largest module that WebAssembly engines agree to take.
const MAX_BYTES: u64 = 1 << 30;

/// The start of a binary module or component.
const MAGIC: &[u8] = b"\0asm";

/// The formats that the commands read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A WebAssembly module or component, binary or text.
    Wasm,
    /// A WebAssembly test script.
    Wast,
    /// Cranelift IR.
    Clif,
    /// An allocation problem.
    Lir,
}

/// A whole input.
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// Its format.
    pub kind: Kind,
    /// Its content, without a byte order mark. In text, every line ends with a line feed.
    pub bytes: Vec<u8>,
}

impl Input {
    /// Reads `path`, or standard input if that is `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, source): (_, Box<dyn Read>) = if path == Path::new("-") {
            ("<stdin>".to_owned(), Box::new(std::io::stdin()))
        } else {
            let name = path.display().to_string();
            let file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
            (name, Box::new(file))
        };
        let mut bytes = Vec::new();
        let read = source.take(MAX_BYTES + 1).read_to_end(&mut bytes);
        if read.with_context(|| format!("cannot read {name}"))? as u64 > MAX_BYTES {
            bail!("{name} is larger than the limit of 1 GiB");
        }
        Self::new(name, bytes)
    }

    /// An input that is already in memory. `name` may end in an extension.
    pub fn new(name: String, mut bytes: Vec<u8>) -> Result<Self> {
        let mark = "\u{feff}".as_bytes();
        if bytes.starts_with(mark) {
            bytes.drain(..mark.len());
        }
        if !bytes.starts_with(MAGIC) {
            // Cranelift's reader takes a lone carriage return for part of a comment.
            for at in 0..bytes.len() {
                if bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n') {
                    bytes[at] = b'\n';
                }
            }
        }
        let extension = Path::new(&name).extension().unwrap_or_default();
        let kind = match extension.to_ascii_lowercase().to_str() {
            Some("wasm" | "wat") => Kind::Wasm,
            Some("wast") => Kind::Wast,
            Some("clif") => Kind::Clif,
            Some("lir") => Kind::Lir,
            _ => kind_of(&bytes).with_context(|| {
                format!("{name} is not WebAssembly, a .wast script, Cranelift IR or .lir text")
            })?,
        };
        Ok(Self { name, kind, bytes })
    }

    /// The content as text.
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.bytes).with_context(|| format!("{} is not UTF-8 text", self.name))
    }

    /// An error that shows line `line`, counted from 1.
    pub fn error_at(&self, line: usize, message: &str) -> Error {
        let text = String::from_utf8_lossy(&self.bytes);
        let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        self.place(line, source).error(message)
    }

    /// The line with this number, whose text is `source`.
    pub fn place(&self, line: usize, source: &str) -> Place {
        Place {
            file: self.name.clone(),
            line,
            source: source.replace('\t', " "),
        }
    }
}

/// A line of an input.
#[derive(Clone)]
pub struct Place {
    file: String,
    /// Its number, counted from 1.
    pub line: usize,
    source: String,
}

impl Place {
    /// An error that shows the line.
    pub fn error(&self, message: &str) -> Error {
        let Self { file, line, source } = self;
        anyhow!("{file}:{line}: {message}\n{line} | {source}")
    }
}

fn kind_of(bytes: &[u8]) -> Option<Kind> {
    if bytes.starts_with(MAGIC) {
        return Some(Kind::Wasm);
    }
    let text = str::from_utf8(bytes).ok()?;
    let lines = || text.lines().map(str::trim_start);
    let first = lines().find(|line| !line.is_empty() && !line.starts_with(';'))?;
    if first.starts_with('(') {
        let is_script = has_directive(text, "assert_") || has_directive(text, "invoke");
        return Some(if is_script { Kind::Wast } else { Kind::Wasm });
    }
    // A `.lir` instruction may have any name, but none comes before the first block.
    lines().find_map(|line| {
        let word = line.split(|c: char| !c.is_ascii_alphabetic()).next()?;
        match word.to_ascii_lowercase().as_str() {
            "function" => Some(Kind::Clif),
            "block" | "lir" => Some(Kind::Lir),
            _ => None,
        }
    })
}

/// Whether WebAssembly text opens a list with a word that starts with `start`, other than in a
/// comment or a string on that line.
pub fn has_directive(text: &str, start: &str) -> bool {
    let code = text.lines().filter_map(|line| line.split(";;").next());
    let outside_strings = code.flat_map(|line| line.split('"').step_by(2));
    let mut lists = outside_strings.flat_map(|part| part.split('(').skip(1));
    lists.any(|list| list.trim_start().starts_with(start))
}
