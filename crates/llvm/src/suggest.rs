//! Words the advice that follows an unknown name.

use tracera::options::nearest;

/// ``; did you mean `NAME`?``, or nothing if no candidate is near `name`.
pub(crate) fn hint<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map_or_else(String::new, |near| format!("; did you mean `{near}`?"))
}

/// Says that `name` is no known `thing`, suggests the nearest, and lists all that are `valid`.
pub(crate) fn unknown(thing: &str, name: &str, valid: &[&str]) -> String {
    let hint = hint(name, valid.iter().copied());
    format!(
        "unknown {thing} `{name}`{hint} (valid: {})",
        valid.join(", ")
    )
}
