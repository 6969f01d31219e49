//! Finds the `; run:` and `; print:` lines of a Cranelift IR file.
//!
//! Cranelift's reader loses the comments before the first function, knows one spelling, and stops
//! reading a line once it has a result. So every comment of the text is looked at here, and only
//! the values are left to it. Whatever looks like an assertion becomes a test, an error or a warning.

use super::naming::name_of;
use crate::input::{Input, Place};
use anyhow::Result;
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::Function;
use cranelift_reader::{RunCommand, parse_run_command};
use std::collections::HashMap;
use std::io::Write;

/// What Cranelift's other file tests match their output against.
const OTHER_DIRECTIVES: [&str; 6] = ["check", "sameln", "nextln", "unordered", "not", "error"];

/// One `; run:` or `; print:` line.
pub struct Test {
    /// The index of the function that it calls.
    pub function: usize,
    /// Where it stands.
    pub place: Place,
    /// What it says.
    pub command: RunCommand,
}

/// All that a file asserts.
#[derive(Default)]
pub struct Assertions {
    tests: Vec<Test>,
    errors: Vec<(Place, String)>,
    warnings: Vec<(Place, String)>,
}

impl Assertions {
    /// Reads the comments of `text`, in which `functions` start on `first_lines`.
    pub(super) fn read(
        input: &Input,
        text: &str,
        functions: &[Function],
        first_lines: &[usize],
    ) -> Self {
        let mut found = Self::default();
        let names: Vec<_> = functions.iter().map(name_of).collect();
        // In reverse, so that the first function with a name keeps it.
        let by_name: HashMap<_, _> = names
            .iter()
            .map(String::as_str)
            .zip(0..names.len())
            .rev()
            .collect();
        for (line, source) in (1..).zip(text.lines()) {
            let place = || input.place(line, source);
            let mut parts = source.split(';').map(str::trim);
            let mut code = parts.next().unwrap_or_default().split_whitespace();
            if code.next() == Some("test") && code.any(|word| word == "precise-output") {
                found
                    .warnings
                    .push((place(), "the expected output is not compared".into()));
            }
            let above = first_lines
                .partition_point(|&first| first <= line)
                .checked_sub(1);
            for comment in parts {
                let (keyword, call) = match classify(comment) {
                    Comment::Prose => continue,
                    Comment::Directive(keyword, call) => (keyword, call),
                    Comment::Unchecked => {
                        let message = "this is not checked: only `; run:` and `; print:` lines are";
                        found.warnings.push((place(), message.into()));
                        continue;
                    }
                };
                let name =
                    call.and_then(|call| Some(call.strip_prefix('%')?.split_once('(')?.0.trim()));
                let named = name.and_then(|name| by_name.get(name).copied());
                // Cranelift's own runner never reads the name, so its tests have wrong ones. The name
                // counts only where that runner would lose the line or refuse it.
                let readings: Vec<Result<_, String>> = (above.into_iter().chain(named))
                    .map(|function| Ok((function, command(keyword, call, &functions[function])?)))
                    .collect();
                let (function, command) = match readings.into_iter().reduce(Result::or) {
                    Some(Ok(reading)) => reading,
                    Some(Err(message)) => {
                        found.errors.push((place(), message));
                        continue;
                    }
                    None => {
                        let message = "this names no function of the file, and follows none";
                        found.errors.push((place(), message.into()));
                        continue;
                    }
                };
                if let Some(name) = name.filter(|&name| name != names[function]) {
                    let called = &functions[function].name;
                    let message = format!("this names %{name}, but calls {called} above it");
                    found.warnings.push((place(), message));
                }
                found.tests.push(Test {
                    function,
                    place: place(),
                    command,
                });
            }
        }
        found
    }

    /// The lines to execute, unless one of them cannot be read.
    pub fn tests(&self) -> Result<&[Test]> {
        match self.errors.first() {
            Some((place, message)) => Err(place.error(message)),
            None => Ok(&self.tests),
        }
    }

    /// Tells on standard error what looks like an assertion but will not be checked as written.
    pub fn warn(&self) {
        for (place, message) in &self.warnings {
            // The tests matter more than a closed standard error.
            _ = writeln!(std::io::stderr(), "warning: {}", place.error(message));
        }
    }
}

enum Comment<'a> {
    /// `run` or `print`, and the call with its expected result unless the word stands alone.
    Directive(&'static str, Option<&'a str>),
    /// It seems to assert something, but is no directive.
    Unchecked,
    Prose,
}

fn classify(comment: &str) -> Comment<'_> {
    let length = comment.find(|c: char| !c.is_ascii_alphanumeric());
    let (word, rest) = comment.split_at(length.unwrap_or(comment.len()));
    let rest = rest.trim_start();
    let keyword = ["run", "print"]
        .into_iter()
        .find(|keyword| word.eq_ignore_ascii_case(keyword));
    match (keyword, rest.strip_prefix(':')) {
        (Some(keyword), Some(call)) => return Comment::Directive(keyword, Some(call.trim_start())),
        (Some(keyword), None) if rest.starts_with('%') => {
            return Comment::Directive(keyword, Some(rest));
        }
        (Some(keyword), None) if rest.is_empty() => return Comment::Directive(keyword, None),
        (None, Some(_)) if OTHER_DIRECTIVES.contains(&word) => return Comment::Unchecked,
        _ => {}
    }
    let compares = comment.contains("==") || comment.contains("!=");
    let mut after_percent = comment.split('%').skip(1);
    let calls =
        after_percent.any(|name| name.starts_with(char::is_alphanumeric) && name.contains('('));
    // Cranelift takes any comment that starts with the lower-case word for a directive.
    if keyword == Some(word)
        || compares && (calls || keyword.is_some())
        || calls && comment.contains("run:")
    {
        Comment::Unchecked
    } else {
        Comment::Prose
    }
}

fn command(keyword: &str, call: Option<&str>, function: &Function) -> Result<RunCommand, String> {
    let text = call.map_or_else(|| keyword.to_owned(), |call| format!("{keyword}: {call}"));
    let parsed = parse_run_command(&text, &function.signature).map_err(|error| error.message)?;
    let mut command = parsed.expect("the text starts with a keyword");
    if let Some(call) = call {
        let extra = unread(call, keyword == "run");
        if !extra.is_empty() {
            return Err(format!(
                "`{extra}` is left over; a line holds one call, and a comment starts with `;`"
            ));
        }
    } else if let RunCommand::Run(_, _, unwanted) = &mut command {
        // Cranelift compares with an 8-bit zero, which no wider result ever equals.
        let result = function.signature.returns[0].value_type;
        *unwanted = vec![DataValue::from_integer(0, result).map_err(|error| error.to_string())?];
    }
    Ok(command)
}

/// What follows the part of `call` that Cranelift has read: `%f(ARGUMENTS)` and, if it `compares`,
/// an operator with one number or one list.
fn unread(call: &str, compares: bool) -> &str {
    let rest = call.split_once(')').map_or("", |(_, rest)| rest);
    if !compares {
        return rest.trim_start();
    }
    let result = rest.trim_start_matches(|c: char| matches!(c, '=' | '!') || c.is_whitespace());
    let (mut depth, mut previous) = (0, 'p');
    let end = result.find(|c: char| {
        let is_sign = matches!(c, '+' | '-') && previous.eq_ignore_ascii_case(&'p');
        let in_number = c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | ':') || is_sign;
        let goes_on = depth > 0 || previous != ']' && (in_number || c == '[');
        depth += i32::from(c == '[') - i32::from(c == ']');
        previous = c;
        !goes_on
    });
    end.map_or("", |end| result[end..].trim_start())
}
