//! Which seeds a property test tries.

use std::ops::Range;

/// The seeds to try: `TRACERA_SEEDS` (`N` or `FROM..TO`), else the first `quick`, or twenty
/// times as many with `TRACERA_LONG=1`.
pub fn seeds(quick: u64) -> Range<u64> {
    let number = |text: &str| text.parse().expect("TRACERA_SEEDS is N or FROM..TO");
    match std::env::var("TRACERA_SEEDS") {
        Ok(text) => match text.split_once("..") {
            Some((from, to)) => number(from)..number(to),
            None => number(&text)..number(&text) + 1,
        },
        Err(_) if std::env::var("TRACERA_LONG").is_ok_and(|long| long == "1") => 0..quick * 20,
        Err(_) => 0..quick,
    }
}
