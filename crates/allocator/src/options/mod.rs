//! The allocator's options, and option strings.
//!
//! An option string is `Name=Value` pairs separated by commas, semicolons or spaces. Letter case
//! and spaces around `=` do not matter, and the last mention of a name wins. A name may be written as
//! Graal's property, `-Djdk.graal.Name`.
//!
//! ```
//! use tracera::{Options, TraceBuilding};
//!
//! let options: Options = "tracebuilding = bidirectional, Check=false".parse()?;
//! assert_eq!(options.trace_building, TraceBuilding::BiDirectional);
//! assert_eq!(options.to_string().parse::<Options>()?, options);
//! # Ok::<(), tracera::options::OptionError>(())
//! ```

mod syntax;
mod table;
#[cfg(test)]
mod tests;
mod value;

use alloc::string::String;
use core::fmt;
use core::str::FromStr;
pub use syntax::{OptionError, nearest, pairs};
pub use table::Options;
use table::TABLE;
pub use value::{PolicyKind, TraceBuilding};

impl Options {
    /// Sets the options that `text` names. After an error nothing has changed.
    pub fn apply(&mut self, text: &str) -> Result<(), OptionError> {
        let mut changed = self.clone();
        for (name, value) in pairs(text)? {
            let name = without_property_prefix(name);
            let row = TABLE
                .iter()
                .find(|row| row.name.eq_ignore_ascii_case(name))
                .ok_or_else(|| OptionError::unknown_name(name, TABLE.iter().map(|row| row.name)))?;
            (row.set)(&mut changed, value)?;
        }
        *self = changed;
        Ok(())
    }
}

/// Most options have Graal's names, so people bring them as they stand on a JVM's command line.
fn without_property_prefix(name: &str) -> &str {
    ["-D", "jdk.", "graal."].iter().fold(name, |name, prefix| {
        match name.split_at_checked(prefix.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(prefix) && !rest.is_empty() => rest,
            _ => name,
        }
    })
}

impl FromStr for Options {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let mut options = Self::default();
        options.apply(text)?;
        Ok(options)
    }
}

/// Names every option, so the text keeps its meaning if a default changes.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, row) in TABLE.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}{}={}", row.name, (row.get)(self))?;
        }
        Ok(())
    }
}

/// One option, described for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// Its name in an option string.
    pub name: &'static str,
    /// The values that it takes.
    pub values: String,
    /// Its default value.
    pub default: String,
    /// What it does.
    pub meaning: &'static str,
}

/// Describes every option.
pub fn listing() -> impl Iterator<Item = Description> {
    TABLE.iter().map(|row| Description {
        name: row.name,
        values: (row.values)(),
        default: (row.get)(&Options::default()),
        meaning: row.meaning,
    })
}
