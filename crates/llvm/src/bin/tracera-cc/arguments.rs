//! Sorts a compiler's command line into what each step of the build needs.

use std::ffi::OsString;
use std::path::Path;

/// Clang's options whose value is the next argument.
const WITH_VALUE: &[&str] = &[
    "-D",
    "-F",
    "-I",
    "-L",
    "-MF",
    "-MQ",
    "-MT",
    "-U",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-idirafter",
    "-imacros",
    "-include",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-l",
    "-mllvm",
    "-target",
    "-u",
    "-z",
    "--sysroot",
];
/// Options after which clang does not link.
const NO_LINK: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version"];

#[derive(Default)]
pub struct Arguments {
    pub sources: Vec<OsString>,
    /// Objects and archives.
    pub objects: Vec<OsString>,
    /// Everything but the sources, the objects and the output.
    pub options: Vec<OsString>,
    /// The options and the objects, in their order.
    pub for_linker: Vec<OsString>,
    pub output: Option<OsString>,
    pub links: bool,
    pub has_cxx: bool,
}

impl Arguments {
    pub fn parse(all: &[OsString]) -> Result<Self, String> {
        let mut this = Self {
            links: true,
            ..Self::default()
        };
        let mut rest = all.iter().cloned();
        while let Some(argument) = rest.next() {
            let text = argument.to_string_lossy().into_owned();
            let mut value = || rest.next().ok_or(format!("{text} needs a value"));
            if text == "-o" {
                this.output = Some(value()?);
            } else if text.starts_with("-x") || text.starts_with('@') || text == "-" {
                return Err(format!(
                    "{text} is not supported: name each source by its file"
                ));
            } else if text.starts_with('-') {
                this.links &= !NO_LINK.contains(&&*text);
                let value = WITH_VALUE.contains(&&*text).then(value).transpose()?;
                for part in [argument].into_iter().chain(value) {
                    this.options.push(part.clone());
                    this.for_linker.push(part);
                }
            } else {
                match Path::new(&text)
                    .extension()
                    .and_then(|extension| extension.to_str())
                {
                    Some("c" | "i" | "ll" | "bc") => this.sources.push(argument),
                    Some("cc" | "cpp" | "cxx" | "c++" | "C" | "ii") => {
                        this.has_cxx = true;
                        this.sources.push(argument);
                    }
                    Some("o" | "a") => {
                        this.objects.push(argument.clone());
                        this.for_linker.push(argument);
                    }
                    _ => this.for_linker.push(argument),
                }
            }
        }
        if this.links && this.sources.is_empty() && this.objects.is_empty() {
            return Err("no source or object file was given; see --help".into());
        }
        Ok(this)
    }
}
