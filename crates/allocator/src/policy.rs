//! Which strategy allocates each trace.
//!
//! The option `TraceRAPolicy` names a built-in policy. A JIT that knows better, say from a time
//! budget, gives its own to [`Allocator::set_policy`](crate::Allocator::set_policy).

use crate::options::{Options, PolicyKind};
use crate::trace::{Trace, Traces};
use alloc::vec::Vec;
use core::fmt;

/// A way of allocating one trace. Every strategy is correct for every trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Passes the predecessor's state on. A trace that is not trivial gets `BottomUp` instead.
    Trivial,
    /// One pass without looking ahead, for speed.
    BottomUp,
    /// The same pass, which plans loops and looks for next uses wherever it has to choose, for quality.
    LinearScan,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Trivial => "trivial",
            Self::BottomUp => "bottom-up",
            Self::LinearScan => "linear scan",
        })
    }
}

/// Chooses a [`Strategy`] per trace.
pub trait Policy {
    /// Called for each trace in order, except the trivial ones, which need no allocator.
    fn strategy(&mut self, trace: &Trace<'_>, context: &Context<'_>) -> Strategy;
}

/// What a [`Policy`] may want to know about the whole function.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    traces: Traces<'a>,
    max_frequency: f32,
    total_frequency: f64,
    covered_frequency: f64,
}

impl<'a> Context<'a> {
    /// The greatest and the summed frequency each take a pass, and stay zero unless they are wanted.
    fn new(traces: Traces<'a>, wants_max: bool, wants_sum: bool) -> Self {
        let frequencies = |is_wanted| {
            let all = traces.graph.facts.frequencies.of.as_slice();
            if is_wanted { all } else { &[] }.iter().copied()
        };
        Self {
            traces,
            max_frequency: frequencies(wants_max).fold(0.0, f32::max),
            total_frequency: frequencies(wants_sum).map(f64::from).sum(),
            covered_frequency: 0.0,
        }
    }

    /// All the traces, and through them the graph.
    pub fn traces(&self) -> Traces<'a> {
        self.traces
    }

    /// The frequency of the function's hottest block.
    pub fn max_frequency(&self) -> f32 {
        self.max_frequency
    }

    /// The share of the function's summed frequency that the earlier traces cover.
    pub fn covered_share(&self) -> f32 {
        (self.covered_frequency / self.total_frequency) as f32
    }

    /// Whether the function has a loop.
    pub fn has_loops(&self) -> bool {
        !self.traces.graph.facts.cfg.loops.is_empty()
    }

    /// The most values that are live into or out of one block of `trace`. Where thousands are, the
    /// count may be too low.
    pub fn live_values(&self, trace: &Trace<'_>) -> u32 {
        let live = self.traces.graph.facts.live();
        trace
            .blocks()
            .iter()
            .map(|&block| live.count(block))
            .max()
            .unwrap_or(0)
    }
}

/// The built-in policy that these options name.
impl Policy for &Options {
    #[inline]
    fn strategy(&mut self, trace: &Trace<'_>, context: &Context<'_>) -> Strategy {
        let graph = context.traces.graph;
        let is_bottom_up = match self.policy {
            PolicyKind::Default | PolicyKind::LinearScanOnly => false,
            PolicyKind::BottomUpOnly => true,
            PolicyKind::AlmostTrivial => {
                matches!(*trace.blocks(), [block] if graph.num_insts(block) <= self.almost_trivial_size as usize)
            }
            // Unlike `live_values`, this mostly stops at its first count.
            PolicyKind::NumVariables => (trace.blocks().iter())
                .all(|&block| graph.facts.live().count(block) <= self.num_variables),
            PolicyKind::Ratio => {
                trace.index() as f32 >= self.bottom_up_ratio * context.traces.len() as f32
            }
            PolicyKind::Loops => {
                context.has_loops()
                    && trace
                        .blocks()
                        .iter()
                        .all(|&block| graph.loop_depth(block) == 0)
            }
            PolicyKind::MaxFreq => {
                trace.max_frequency() < self.max_freq_share * context.max_frequency()
            }
            PolicyKind::FreqBudget => context.covered_share() >= self.freq_budget,
        };
        if is_bottom_up {
            Strategy::BottomUp
        } else {
            Strategy::LinearScan
        }
    }
}

/// The strategy of all traces but the trivial ones, if `options` need not look at any.
#[inline]
pub(crate) fn uniform(options: &Options) -> Option<Strategy> {
    match options.policy {
        PolicyKind::Default | PolicyKind::LinearScanOnly => Some(Strategy::LinearScan),
        PolicyKind::BottomUpOnly => Some(Strategy::BottomUp),
        _ => None,
    }
}

/// Fills `strategies` with one per trace: from the `custom` policy, else as `options` say.
pub(crate) fn choose(
    traces: Traces<'_>,
    mut options: &Options,
    custom: Option<&mut (dyn Policy + Send + 'static)>,
    strategies: &mut Vec<Strategy>,
) {
    strategies.clear();
    match custom {
        Some(custom) => ask(custom, Context::new(traces, true, true), strategies),
        None => {
            let needs = |policy| options.policy == policy;
            let context = Context::new(
                traces,
                needs(PolicyKind::MaxFreq),
                needs(PolicyKind::FreqBudget),
            );
            ask(&mut options, context, strategies);
        }
    }
}

fn ask(
    policy: &mut (impl Policy + ?Sized),
    mut context: Context<'_>,
    strategies: &mut Vec<Strategy>,
) {
    strategies.extend(context.traces.iter().map(|trace| {
        let strategy = match (!trace.is_trivial()).then(|| policy.strategy(&trace, &context)) {
            None => Strategy::Trivial,
            Some(Strategy::Trivial) => Strategy::BottomUp,
            Some(strategy) => strategy,
        };
        if context.total_frequency > 0.0 {
            context.covered_frequency += f64::from(trace.total_frequency());
        }
        strategy
    }));
}
