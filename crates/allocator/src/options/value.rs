//! The types that an option can have, and how their values are written.

use super::syntax::OptionError;
use alloc::format;
use alloc::string::String;
use core::fmt;

/// A type that an option can have.
pub(super) trait Value: Sized + fmt::Display {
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
