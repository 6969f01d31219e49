//! Applies `--function`: a whole name or an index if there is one, else every name that has the
//! text as a part.

use crate::code::builtin_symbol;
use crate::demangle::{demangle, printable};
use crate::wasm::{self, FunctionIndex};
use anyhow::{Result, bail};
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use wasmtime_environ::BuiltinFunctionIndex;

/// How many names an error suggests, and how alike they must be, from 0 to 1.
const SUGGESTIONS: usize = 3;
const LEAST_LIKENESS: f64 = 0.4;
/// Likeness takes square time, so it is judged by this many words and characters of a word.
const COMPARED: usize = 48;

/// Gives symbols their functions' own names, and tells which functions are wanted.
#[derive(Clone, Default)]
pub struct Selection {
    module: Option<Arc<wasm::Binary>>,
    wanted: Option<Arc<Wanted>>,
}

struct Wanted {
    text: String,
    /// The names of the input's functions, and those of them that `text` selects.
    all: Vec<String>,
    matches: HashSet<String>,
    /// If none matches, the part to look for in Wasmtime's trampolines, which are not known ahead.
    fallback: Option<String>,
}

impl Selection {
    /// The functions that `wanted` selects among those called `names`, or all.
    pub fn among(names: impl Iterator<Item = String>, wanted: Option<&str>) -> Self {
        Self {
            module: None,
            wanted: wanted.map(|text| Arc::new(Wanted::new(text, names.collect(), true))),
        }
    }

    /// The functions of `module` that `wanted` selects, or all.
    pub fn in_module(module: &Arc<wasm::Binary>, wanted: Option<&str>) -> Self {
        let wanted = wanted.map(|text| {
            let bodies = wasm::Bodies::of(module).defined.into_iter();
            let names = bodies.map(|(index, _)| module.function_name(index));
            // An index that the module lacks is no part of `function[112]`.
            let is_index = text.chars().all(|c| c.is_ascii_digit() || c == ':');
            Arc::new(Wanted::new(text, names.collect(), !is_index))
        });
        let module = Some(module.clone());
        Self { module, wanted }
    }

    /// The index of the WebAssembly function behind `symbol`, and its name. All else keeps its symbol.
    pub fn identify(&self, symbol: &str) -> (Option<FunctionIndex>, String) {
        if let Some(module) = &self.module
            && let Some(index) = module.function_index(symbol)
        {
            return (Some(index), module.function_name(index));
        }
        (None, symbol.to_owned())
    }

    /// Whether the function behind `symbol` is wanted.
    pub fn accepts(&self, symbol: &str) -> bool {
        self.wanted.is_none() || {
            let (index, name) = self.identify(symbol);
            self.accepts_function(index, &name)
        }
    }

    /// Whether the function with this index and name is wanted.
    pub fn accepts_function(&self, index: Option<FunctionIndex>, name: &str) -> bool {
        let Some(Wanted {
            text,
            matches,
            fallback,
            ..
        }) = self.wanted.as_deref()
        else {
            return true;
        };
        name == text
            || matches.contains(name)
            || fallback
                .as_ref()
                .is_some_and(|part| index.is_none() && name.contains(part))
            || index.is_some_and(|index| {
                text.parse() == Ok(index.function)
                    || *text == index.to_string()
                    || *text == format!("function[{index}]")
            })
    }

    /// Whether the trampoline of one of Wasmtime's builtins is asked for by name.
    pub fn names_a_builtin(&self) -> bool {
        let mut builtins = (0..BuiltinFunctionIndex::len()).map(BuiltinFunctionIndex::from_u32);
        self.wanted.is_some()
            && builtins.any(|builtin| self.accepts_function(None, &builtin_symbol(builtin)))
    }

    /// What a message calls the selected part of `file`.
    pub fn describe(&self, file: &str) -> String {
        match &self.wanted {
            Some(wanted) => format!("{file} for `{}`", wanted.text),
            None => file.to_owned(),
        }
    }

    /// An error unless `found`, the number of functions accepted in `file`, is as many as were asked for.
    pub fn require(&self, found: usize, file: &str) -> Result<()> {
        let Some(wanted) = self.wanted.as_ref().filter(|_| found == 0) else {
            return Ok(());
        };
        let advice = match &wanted.nearest()[..] {
            [] => "`tracera functions` lists them".into(),
            nearest => format!("the nearest: `{}`", nearest.join("`, `")),
        };
        bail!("{file} defines no function `{}`; {advice}", wanted.text)
    }
}

impl Wanted {
    fn new(text: &str, all: Vec<String>, by_part: bool) -> Self {
        let bare = text.strip_prefix(['%', '$']).unwrap_or(text);
        let part = bare.to_lowercase();
        let those = |fits: &dyn Fn(&str) -> bool| -> HashSet<String> {
            let fitting = all
                .iter()
                .filter(|name| fits(name) || fits(&demangle(name)));
            fitting.cloned().collect()
        };
        let mut matches = those(&|name| name == text || name == bare);
        let by_part = by_part && !part.is_empty();
        if matches.is_empty() && by_part {
            matches = those(&|name| name.to_lowercase().contains(&part));
        }
        let fallback = (matches.is_empty() && by_part).then_some(part);
        Self {
            text: text.to_owned(),
            all,
            matches,
            fallback,
        }
    }

    /// The names that have the most likeness to each word of the text.
    fn nearest(&self) -> Vec<String> {
        let wanted = words(&self.text);
        let length: usize = wanted.iter().map(String::len).sum();
        let likeness = |name: &str| {
            let own = words(name);
            let best = |word: &String| {
                let each = own
                    .iter()
                    .map(|own| strsim::normalized_damerau_levenshtein(own, word));
                each.fold(0.0, f64::max) * word.len() as f64
            };
            wanted.iter().map(best).sum::<f64>() / length as f64
        };
        let names: BTreeSet<_> = self.all.iter().map(|name| printable(name)).collect();
        let mut ranked: Vec<_> = (names.into_iter())
            .map(|name| (likeness(&name), name))
            .filter(|(likeness, _)| *likeness >= LEAST_LIKENESS)
            .collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.len().cmp(&b.1.len())));
        ranked
            .into_iter()
            .take(SUGGESTIONS)
            .map(|(_, name)| name)
            .collect()
    }
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    words
        .filter(|word| !word.is_empty())
        .take(COMPARED)
        .map(|word| word.to_lowercase().chars().take(COMPARED).collect())
        .collect()
}
