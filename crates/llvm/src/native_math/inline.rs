//! Inlines the calls from one library builtin to another.
//!
//! Callees go first, so each body is flattened once and the work is linear in the result. Where a
//! cycle closes, the calls to one of its members stay, which is what ends recursion. The size of
//! the result is known before anything changes.

use inkwell::module::Module;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Warning;
use crate::ir::Value;

/// Inlining can multiply code exponentially, so it may add this many instructions (about 500 MB)...
const GROWTH_ALLOWANCE: u64 = 4_000_000;
/// ...and this many more for each one in the library. A 16-lane builtin is 16 times its scalar.
const GROWTH_FACTOR: u64 = 16;

/// Inlining a builtin that calls its argument can expose a new call, which takes another round.
/// A builtin that is passed itself would do so for ever.
const ROUNDS: usize = 8;

/// The builtins that keep their bodies, and the inlining still to do among them.
pub(super) struct Inliner {
    builtins: Vec<Value>,
    index: FxHashMap<Value, usize>,
    /// For each builtin that cannot be inlined, the reason.
    obstacles: Vec<Option<String>>,
    /// How many more instructions may be added.
    budget: u64,
    /// The calls of the next round, in the order in which to inline them.
    planned: Vec<(Value, usize)>,
}

impl Inliner {
    /// Plans the inlining without changing anything. Fails if the result would be too large.
    pub fn plan(builtins: Vec<Value>) -> Result<Self, String> {
        let size: u64 = builtins.iter().map(|&builtin| size_of(builtin)).sum();
        let mut inliner = Self {
            index: builtins.iter().copied().zip(0..).collect(),
            obstacles: builtins
                .iter()
                .map(|builtin| builtin.why_not_inlinable())
                .collect(),
            builtins,
            budget: GROWTH_ALLOWANCE + GROWTH_FACTOR * size,
            planned: Vec::new(),
        };
        inliner.plan_round()?;
        Ok(inliner)
    }

    /// Returns how many calls were inlined, and a warning for each builtin that is still called.
    pub fn run(mut self, module: &Module<'_>) -> (usize, Vec<Warning>) {
        let mut inlined = 0;
        let mut last_obstacle = "inlining it keeps exposing new calls".to_owned();
        for _ in 0..ROUNDS {
            if self.planned.is_empty() {
                break;
            }
            // A call that is refused only for where it stands must not keep others from inlining.
            let mut refusals = Vec::new();
            for (call, callee) in std::mem::take(&mut self.planned) {
                match call.inline() {
                    Ok(()) => inlined += 1,
                    Err(reason) => refusals.push((callee, reason)),
                }
            }
            for (callee, reason) in refusals {
                self.obstacles[callee] = Some(reason);
            }
            if let Err(too_large) = self.plan_round() {
                last_obstacle = too_large;
            }
        }
        (
            inlined,
            self.warn_of_remaining_calls(module, &last_obstacle),
        )
    }

    /// The calls from `builtin` to builtins, with the index of each callee.
    fn calls_in(&self, builtin: Value) -> Vec<(Value, usize)> {
        let to_builtin = |call: Value| Some((call, *self.index.get(&call.callee()?)?));
        builtin.instructions().filter_map(to_builtin).collect()
    }

    fn plan_round(&mut self) -> Result<(), String> {
        let calls: Vec<_> = self
            .builtins
            .iter()
            .map(|&builtin| self.calls_in(builtin))
            .collect();
        let mut sizes = vec![0; calls.len()];
        let mut planned = Vec::new();
        for caller in self.callees_first(&calls) {
            sizes[caller] = size_of(self.builtins[caller]);
            // Inlining splits the block at the call. Going backwards keeps the moved part short.
            for &(call, callee) in calls[caller].iter().rev() {
                if self.obstacles[callee].is_some() {
                    continue;
                }
                // The call and the callee's return both disappear.
                let growth = sizes[callee].saturating_sub(2);
                self.budget = self.budget.checked_sub(growth).ok_or_else(|| {
                    format!(
                        "inlining into `{}` passes the limit of {GROWTH_ALLOWANCE} new \
                         instructions plus {GROWTH_FACTOR} for each in the library",
                        self.builtins[caller].name()
                    )
                })?;
                sizes[caller] += growth;
                planned.push((call, callee));
            }
        }
        self.planned = planned;
        Ok(())
    }

    /// Orders the builtins by a depth-first search, and gives an obstacle to each that closes a cycle.
    fn callees_first(&mut self, calls: &[Vec<(Value, usize)>]) -> Vec<usize> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            New,
            Open,
            Done,
        }
        let mut visits = vec![Visit::New; calls.len()];
        let mut order = Vec::with_capacity(calls.len());
        let mut stack = Vec::new();
        for root in 0..calls.len() {
            if visits[root] == Visit::New {
                visits[root] = Visit::Open;
                stack.push((root, calls[root].iter()));
            }
            while let Some((caller, rest)) = stack.last_mut() {
                match rest.next() {
                    Some(&(_, callee)) if self.obstacles[callee].is_some() => {}
                    Some(&(_, callee)) => match visits[callee] {
                        Visit::New => {
                            visits[callee] = Visit::Open;
                            stack.push((callee, calls[callee].iter()));
                        }
                        Visit::Open => self.obstacles[callee] = Some("recursive call".to_owned()),
                        Visit::Done => {}
                    },
                    None => {
                        visits[*caller] = Visit::Done;
                        order.push(*caller);
                        stack.pop();
                    }
                }
            }
        }
        order
    }

    fn warn_of_remaining_calls(&self, module: &Module<'_>, last_obstacle: &str) -> Vec<Warning> {
        let mut warned = FxHashSet::default();
        let calls = self
            .builtins
            .iter()
            .flat_map(|&builtin| self.calls_in(builtin));
        let warn = |(call, callee): (Value, usize)| Warning {
            is_note: false,
            notes: Vec::new(),
            place: call.place(module),
            message: format!(
                "the builtin `{}` is not inlined into `{}`: {}",
                self.builtins[callee].name(),
                call.function().name(),
                self.obstacles[callee].as_deref().unwrap_or(last_obstacle)
            ),
        };
        calls
            .filter(|&(_, callee)| warned.insert(callee))
            .map(warn)
            .collect()
    }
}

fn size_of(function: Value) -> u64 {
    function.instructions().count() as u64
}
