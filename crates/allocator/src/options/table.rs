//! The options, their defaults, and the one table that drives parsing, printing and the listing.

use super::syntax::OptionError;
use super::value::{PolicyKind, TraceBuilding, Value};
use alloc::string::{String, ToString};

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
