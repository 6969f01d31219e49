//! The one table of options, which drives parsing, printing and the listing.

use super::{OptionError, Options};
use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

/// A type that an option can have.
trait Value: Sized + fmt::Display {
    fn describe() -> String;
    fn parse(option: &str, text: &str) -> Result<Self, OptionError>;
}

fn choose<T: Copy>(
    option: &str,
    text: &str,
    names: &[&str],
    values: &[T],
) -> Result<T, OptionError> {
    match names
        .iter()
        .position(|name| name.eq_ignore_ascii_case(text))
    {
        Some(index) => Ok(values[index]),
        None => Err(OptionError::unknown_value(
            option,
            text,
            names.iter().copied(),
        )),
    }
}

/// Defines an enum whose variants are written by name in option strings.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
            const NAMES: &[&str] = &[$(stringify!($variant)),*];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(Self::NAMES[*self as usize])
            }
        }

        impl Value for $name {
            fn describe() -> String {
                Self::NAMES.join(", ")
            }

            fn parse(option: &str, text: &str) -> Result<Self, OptionError> {
                choose(option, text, Self::NAMES, Self::ALL)
            }
        }
    };
}

choice! {
    /// The built-in trace builders.
    TraceBuilding {
        /// Grows each trace forwards, through the most frequent successor.
        UniDirectional,
        /// Grows each trace backwards and then forwards from the most frequent unplaced block.
        BiDirectional,
        /// Makes a trace of each block.
        SingleBlock,
    }
}

choice! {
    /// The built-in policies. Each sends some traces to the bottom-up strategy, and the other
    /// traces that are not trivial to linear scan.
    PolicyKind {
        /// The mix that measures best.
        Default,
        /// No trace goes bottom-up.
        LinearScanOnly,
        /// Every trace goes bottom-up.
        BottomUpOnly,
        /// Traces of one block with few instructions.
        AlmostTrivial,
        /// Traces with few values live at their block boundaries.
        NumVariables,
        /// Traces late in the schedule.
        Ratio,
        /// Traces outside loops, in a function that has some.
        Loops,
        /// Traces whose hottest block is far below the function's hottest.
        MaxFreq,
        /// Traces that come after most of the summed frequency is covered.
        FreqBudget,
    }
}

impl Value for bool {
    fn describe() -> String {
        "true, false".into()
    }

    fn parse(option: &str, text: &str) -> Result<Self, OptionError> {
        choose(option, text, &["true", "false"], &[true, false])
    }
}

macro_rules! whole_numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn describe() -> String {
                format!("a whole number from 0 to 2^{} - 1", Self::BITS)
            }

            fn parse(option: &str, text: &str) -> Result<Self, OptionError> {
                text.parse().map_err(|_| OptionError::bad_value(option, text, &Self::describe()))
            }
        }
    )*};
}
whole_numbers!(u32, u64);

/// Every fractional option is a share. It has no thousands, so a comma can only be a decimal one.
impl Value for f32 {
    fn describe() -> String {
        "a number from 0 to 1".into()
    }

    fn parse(option: &str, text: &str) -> Result<Self, OptionError> {
        let number = text.replace(',', ".").parse().ok();
        let share = number.filter(|n| (0.0..=1.0).contains(n));
        share.ok_or_else(|| OptionError::bad_value(option, text, &Self::describe()))
    }
}

pub(super) struct Row {
    pub name: &'static str,
    pub meaning: &'static str,
    pub values: fn() -> String,
    pub get: fn(&Options) -> String,
    pub set: fn(&mut Options, &str) -> Result<(), OptionError>,
}

macro_rules! rows {
    ($($name:ident => $field:ident: $type:ty, $meaning:literal;)*) => {
        &[$(Row {
            name: stringify!($name),
            meaning: $meaning,
            values: <$type>::describe,
            get: |options| options.$field.to_string(),
            set: |options, text| {
                options.$field = Value::parse(stringify!($name), text)?;
                Ok(())
            },
        }),*]
    };
}

pub(super) const TABLE: &[Row] = rows! {
    TraceBuilding => trace_building: TraceBuilding,
        "How blocks are joined into traces.";
    TraceRAScheduleTrivialTracesEarly => schedule_trivial_traces_early: bool,
        "Allocate a trace's trivial successors straight after it.";
    TraceRAPolicy => policy: PolicyKind,
        "Which traces take the quick bottom-up strategy instead of linear scan.";
    TraceRAAlmostTrivialSize => almost_trivial_size: u32,
        "Policy AlmostTrivial: a trace of one block with at most this many instructions goes bottom-up.";
    TraceRANumVariables => num_variables: u32,
        "Policy NumVariables: a trace with at most this many values live at its block boundaries goes bottom-up.";
    TraceRABottomUpRatio => bottom_up_ratio: f32,
        "Policy Ratio: traces after this share of the schedule go bottom-up.";
    TraceRAProbabilityThreshold => max_freq_share: f32,
        "Policy MaxFreq: a trace whose hottest block is below this share of the function's hottest goes bottom-up.";
    TraceRASumBudget => freq_budget: f32,
        "Policy FreqBudget: traces go bottom-up once earlier ones cover this share of the summed frequency.";
    Check => check: bool,
        "Prove every result, and allocate again plainly if the proof rejects it.";
    Stress => stress: u64,
        "For testing: any value but 0 seeds a mode that shrinks the register file, makes free choices at random and treats some functions as if they were huge.";
};
