//! Parses the parameters of `remove-args<...>`.

use super::{ArgUsage, RemoveArgs};
use crate::suggest;

const NAMES: [&str; 4] = ["kernel", "keep", "usage", "erase"];

/// Reads `name=value` pairs separated by `;`.
pub(super) fn parse(text: &str) -> Result<RemoveArgs, String> {
    let (mut kernel, mut mask, mut erase) = (None, None, Vec::new());
    for pair in text
        .split(';')
        .map(str::trim)
        .filter(|pair| !pair.is_empty())
    {
        let (name, value) = pair.split_once('=').ok_or_else(|| {
            format!("expected NAME=VALUE, as in `kernel=add`, but found `{pair}`")
        })?;
        let (name, value) = (name.trim(), value.trim());
        match name.to_ascii_lowercase().as_str() {
            "kernel" => set_once(&mut kernel, value, "kernel")?,
            "keep" => set_once(&mut mask, parse_keep(value)?, "mask")?,
            "usage" => set_once(&mut mask, parse_usage(value)?, "mask")?,
            "erase" => erase.push(value),
            _ => return Err(suggest::unknown("parameter", name, &NAMES)),
        }
    }
    let pass = match (kernel, mask) {
        (Some(kernel), Some(mask)) => RemoveArgs::masked(kernel, mask),
        (Some(kernel), None) => RemoveArgs::unused_of(kernel),
        (None, None) => RemoveArgs::unused_of_all_kernels(),
        (None, Some(_)) => return Err("a mask needs `kernel=NAME`".to_owned()),
    };
    Ok(erase.into_iter().fold(pass, RemoveArgs::erase_metadata))
}

fn set_once<T>(slot: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(format!(
            "more than one {what} is given; use one pass for each kernel"
        )),
    }
}

fn parse_keep(digits: &str) -> Result<Vec<ArgUsage>, String> {
    let entry = |digit| match digit {
        '0' => Ok(ArgUsage::UNUSED),
        '1' => Ok(ArgUsage::USED),
        _ => Err(format!(
            "the mask `keep={digits}` holds `{digit}`; write 0 or 1 for each argument"
        )),
    };
    digits.chars().map(entry).collect()
}

fn parse_usage(numbers: &str) -> Result<Vec<ArgUsage>, String> {
    let entry =
        |number: &str| {
            number.trim().parse().ok().and_then(ArgUsage::from_bits).ok_or_else(|| {
            format!(
                "the mask `usage={numbers}` holds `{number}`; write 0 or a sum of 1, 16 and 32 \
                 for each argument, separated by `:`"
            )
        })
        };
    numbers.split_terminator(':').map(entry).collect()
}
