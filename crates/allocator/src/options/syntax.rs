//! The syntax of option strings and their errors, apart from any particular set of options.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

/// Why an option string was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OptionError(String);

impl OptionError {
    /// No option is called `name`. The message lists the `valid` names and suggests the nearest.
    pub fn unknown_name<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        let advice = advice(name, "options", valid);
        Self(format!("unknown option `{}`{advice}", name.escape_debug()))
    }

    /// The option `name` has no such value. The message lists the `valid` ones and suggests the
    /// nearest.
    pub fn unknown_value<'a>(
        name: &str,
        value: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let advice = advice(value, "values", valid);
        let value = value.escape_debug();
        Self(format!("unknown value `{value}` for {name}{advice}"))
    }

    /// The option `name` takes what `expected` describes, and `value` is not that.
    pub fn bad_value(name: &str, value: &str, expected: &str) -> Self {
        let value = value.escape_debug();
        Self(format!("{name} takes {expected}, not `{value}`"))
    }
}

fn advice<'a>(word: &str, what: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<_> = valid.into_iter().collect();
    let list = valid.join(", ");
    match nearest(word, valid) {
        Some(near) => format!("; did you mean `{near}`? The {what} are {list}"),
        None => format!("; the {what} are {list}"),
    }
}

/// Splits an option string into its names and values.
pub fn pairs(text: &str) -> Result<Vec<(&str, &str)>, OptionError> {
    let mut pairs = Vec::new();
    let mut rest = text.trim_start_matches(separates);
    while !rest.is_empty() {
        let (name, after_name) = word(rest);
        if name.is_empty() {
            return Err(OptionError("`=` has no option name before it".into()));
        }
        let after_sign = after_name.trim_start().strip_prefix('=').unwrap_or("");
        let (value, after_value) = word(after_sign.trim_start());
        let has_second_sign = after_value.trim_start().starts_with('=');
        // In `A= B=1`, `B` is the next name and not the value of `A`.
        let is_next_name =
            after_sign.starts_with(char::is_whitespace) && value.chars().all(char::is_alphanumeric);
        if has_second_sign && !is_next_name {
            return Err(OptionError(format!(
                "`{}={}` is followed by a second `=`; options are written `Name=Value`, with commas between them",
                name.escape_debug(),
                value.escape_debug()
            )));
        }
        if has_second_sign || value.is_empty() {
            let name = name.escape_debug();
            return Err(OptionError(format!(
                "`{name}` has no value; options are written `Name=Value`"
            )));
        }
        pairs.push((name, value));
        rest = after_value.trim_start_matches(separates);
    }
    Ok(pairs)
}

fn separates(c: char) -> bool {
    matches!(c, ',' | ';' | '\u{feff}') || c.is_whitespace()
}

/// The name or value that `text` starts with, and the rest. No name starts with a digit, so a comma
/// before one is part of a number.
fn word(text: &str) -> (&str, &str) {
    let ends = |&(at, c): &(usize, char)| match c {
        ',' => !text[at + 1..].starts_with(|next: char| next.is_ascii_digit()),
        _ => c == '=' || separates(c),
    };
    let end = text.char_indices().find(ends);
    text.split_at(end.map_or(text.len(), |(at, _)| at))
}

/// The candidate that `word` most likely stands for, if any is near. Letter case is ignored.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// A shorter word is part of too many names to point at one.
    const SHORTEST_PART: usize = 3;

    let word = word.to_ascii_lowercase();
    let near = candidates.into_iter().filter_map(|candidate| {
        let lower = candidate.to_ascii_lowercase();
        if word.len() > 2 * lower.len() {
            return None;
        }
        let distance = edit_distance(word.as_bytes(), lower.as_bytes());
        let is_typo = distance <= lower.len().div_ceil(3);
        let is_part = word.len() >= SHORTEST_PART && lower.contains(&word);
        (is_typo || is_part).then_some((distance, candidate))
    });
    near.min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// The Levenshtein distance. The crates that offer it need `std`.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut above: Vec<usize> = (0..=b.len()).collect();
    let mut row = vec![0; b.len() + 1];
    for (i, x) in a.iter().enumerate() {
        row[0] = i + 1;
        for (j, y) in b.iter().enumerate() {
            let replace = above[j] + usize::from(x != y);
            row[j + 1] = replace.min(above[j + 1] + 1).min(row[j] + 1);
        }
        core::mem::swap(&mut above, &mut row);
    }
    above[b.len()]
}
