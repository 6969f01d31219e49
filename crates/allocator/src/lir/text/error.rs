//! Parse errors that show their place.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

/// How many characters of a long line are shown on each side of the fault.
const CONTEXT: usize = 70;

/// Why `.lir` text was refused, and where. It prints with the source line and a caret.
#[derive(Clone, PartialEq, Eq)]
pub struct ParseError(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    line: usize,
    column: usize,
    message: String,
    excerpt: String,
    /// How many characters of the excerpt precede the fault.
    indent: usize,
}

impl ParseError {
    /// An error at byte `offset` of `text`.
    pub(super) fn new(text: &str, offset: usize, message: String) -> Self {
        const BREAKS: [char; 2] = ['\n', '\r'];
        let (before, after) = text.split_at(offset);
        let breaks = before.matches(BREAKS).count() - before.matches("\r\n").count();
        let before = before.rsplit(BREAKS).next().unwrap_or_default();
        let before = before.trim_start_matches('\u{feff}');
        let after = after.split(BREAKS).next().unwrap_or_default();
        let column = before.chars().count();
        let indent = column.min(CONTEXT);
        let shown = (before.chars().skip(column - indent)).chain(after.chars().take(CONTEXT));
        Self(Box::new(Details {
            line: breaks + 1,
            column: column + 1,
            message,
            excerpt: shown
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect(),
            indent,
        }))
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// The column in characters, counted from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let error = &self.0;
        writeln!(
            f,
            "line {}, column {}: {}",
            error.line, error.column, error.message
        )?;
        writeln!(f, "  | {}", error.excerpt)?;
        write!(f, "  | {:1$}^", "", error.indent)
    }
}

/// The same as `Display`, so that an unwrapped error is readable.
impl fmt::Debug for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for ParseError {}
