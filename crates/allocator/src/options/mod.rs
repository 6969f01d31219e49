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

use alloc::string::String;
use core::fmt;
use core::str::FromStr;
pub use syntax::{OptionError, nearest, pairs};
use table::TABLE;
pub use table::{PolicyKind, TraceBuilding};

/// How the allocator works. Each field names the option that sets it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// `TraceBuilding`: how blocks are joined into traces.
    pub trace_building: TraceBuilding,
    /// `TraceRAScheduleTrivialTracesEarly`: whether a trace's trivial successors follow it at once.
    pub schedule_trivial_traces_early: bool,
    /// `TraceRAPolicy`: how each trace's strategy is chosen.
    pub policy: PolicyKind,
    /// `TraceRAAlmostTrivialSize`: the most instructions of an almost trivial trace.
    pub almost_trivial_size: u32,
    /// `TraceRANumVariables`: the most values live at a block boundary of a bottom-up trace.
    pub num_variables: u32,
    /// `TraceRABottomUpRatio`: traces after this share of the schedule go bottom-up.
    pub bottom_up_ratio: f32,
    /// `TraceRAProbabilityThreshold`: traces below this share of the greatest frequency go
    /// bottom-up.
    pub max_freq_share: f32,
    /// `TraceRASumBudget`: traces go bottom-up once earlier ones cover this share of the summed
    /// frequency.
    pub freq_budget: f32,
    /// `Check`: whether every result is proved.
    pub check: bool,
    /// `Stress`: unless 0, the seed of a test mode with fewer registers and random choices.
    pub stress: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            trace_building: TraceBuilding::UniDirectional,
            schedule_trivial_traces_early: true,
            policy: PolicyKind::Default,
            almost_trivial_size: 2,
            num_variables: 4,
            bottom_up_ratio: 0.5,
            max_freq_share: 0.1,
            freq_budget: 0.95,
            check: true,
            stress: 0,
        }
    }
}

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
