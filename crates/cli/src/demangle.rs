//! Turns Rust's and C++'s symbols back into the names that their authors wrote.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// A short symbol can stand for an exponentially long name. Past this many bytes it stays as it is.
const LONGEST: usize = 8192;

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

/// The name behind `symbol`, without Rust's hash. Any other text comes back unchanged.
pub fn demangle(symbol: &str) -> Cow<'_, str> {
    // Both crates also take symbols without the underscore, and so would rename `f` to `float`.
    if !["_Z", "__Z", "_R", "__R"]
        .iter()
        .any(|start| symbol.starts_with(start))
    {
        return symbol.into();
    }
    let mut name = Bounded(String::new());
    let written = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(name, "{rust:#}").is_ok(),
        Err(_) => cpp_demangle::Symbol::new(symbol).is_ok_and(|cpp| {
            cpp.structured_demangle(&mut name, &Default::default())
                .is_ok()
        }),
    };
    if written {
        name.0.into()
    } else {
        symbol.into()
    }
}

/// The name behind `symbol`, on one line and without any character that a terminal would obey.
pub fn printable(symbol: &str) -> String {
    let escape = |c: char| match c {
        '\'' | '"' | '\\' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    demangle(symbol).chars().map(escape).collect()
}
