//! What each loop uses, summed over all its paths.
//!
//! Each block is scanned once. A loop hands only its most used values on to the loop around it, so
//! the work stays linear however deep the nest.

use super::cfg::Loop;
use super::frequency::Frequencies;
use super::graph::Graph;
use super::liveness::Sets;
use super::preference::Preference;
use crate::lir::op::Value;
use crate::table::{Buffer, Span, Table};
use crate::tuning;
use alloc::vec::Vec;
use core::hint::select_unpredictable;
use regalloc2::Block;

/// A function of little but loops ranks fewer values: together one per two elements, or this many if
/// that is more.
const LEAST_RANKED_IN_ALL: usize = 1 << 14;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Summary {
    /// The summed cost of the loop's calls.
    pub calls: f32,
    /// Per class, the most values live at once on its usual paths, besides those that are live
    /// throughout.
    pub pressure: [u32; 4],
    /// Per class, how many of the values that those paths define want a callee-saved register.
    pub crossing: [u32; 4],
    /// Per class, how many they define. The live sets do not tell classes apart, but this bounds each.
    defined: [u32; 4],
    ranked: Span,
}

#[derive(Debug, Default)]
pub(crate) struct LoopUses {
    /// Empty if no loop is planned.
    summaries: Table<Loop, Summary>,
    ranked: Vec<(Value, f32)>,
    /// The current loop's use of each value from outside, and then of the web of each value inside.
    /// All weights are zero between loops.
    weights: Vec<f32>,
    used: Vec<u32>,
}

impl LoopUses {
    /// The summary of a loop whose registers are planned.
    #[inline]
    pub fn summary(&self, of: Loop) -> Option<&Summary> {
        self.summaries.get(of.0 as usize)
    }

    /// The header's parameters and the values from outside that the loop uses most, with the summed
    /// cost of their uses, the greatest first.
    pub fn ranked(&self, summary: &Summary) -> &[(Value, f32)] {
        &self.ranked[summary.ranked.range()]
    }

    #[inline]
    pub fn clear(&mut self) {
        self.summaries.clear();
    }

    /// Also adds to the benefit of the values that a loop carries round its calls.
    #[inline(never)]
    pub fn compute(
        &mut self,
        graph: Graph<'_>,
        (liveness, frequencies, num_webs): (&Sets, &Frequencies, usize),
        preferences: &mut [Preference],
    ) {
        let Graph { cfg, code, .. } = graph;
        self.summaries.restart(cfg.loops.len());
        self.ranked.clear();
        self.weights.cover(code.num_values + num_webs, 0.0);
        for own in cfg.loops.iter() {
            let (header, mut summary) = (own.header, Summary::default());
            // Values are numbered by rank, so those below the header's first come from outside.
            let first_inside = code.bodies[header].first_value;
            let calls = |&block: &Block| match cfg.headed_by(block).filter(|_| block != header) {
                Some(inner) => self.summaries[inner].calls,
                None => frequencies.cost[block] * code.bodies[block].calls.len() as i32 as f32,
            };
            if !code.calls.is_empty() {
                summary.calls = cfg.members(own).iter().map(calls).sum();
            }
            let has_calls = summary.calls > 0.0;
            let (weights, used) = (&mut self.weights[..], &mut self.used);
            let mut add = |value: Value, weight: f32| {
                let web = code.num_values as u32 + preferences[value.0 as usize].web.0;
                let key = select_unpredictable(value < first_inside, value.0, web);
                if weights[key as usize] == 0.0 {
                    used.push(key);
                }
                weights[key as usize] += weight;
            };
            for &block in cfg.members(own) {
                let is_usual =
                    frequencies.of[block] >= tuning::RARE_IN_LOOP * frequencies.of[header];
                let mut inside = Summary::default();
                if let Some(inner) = cfg.headed_by(block).filter(|_| block != header) {
                    inside = self.summaries[inner];
                    let ranked = self.ranked[inside.ranked.range()].iter();
                    ranked.for_each(|&(value, weight)| add(value, weight));
                } else {
                    let (body, cost) = (&code.bodies[block], frequencies.cost[block]);
                    let mentions = code.mentions[body.mentions.range()].iter();
                    mentions.for_each(|&at| add(code.ops[at as usize].value, cost));
                    if is_usual {
                        let worth = tuning::CROSSES_IN_LOOP * frequencies.cost[header];
                        inside = scan(
                            graph,
                            (block, block == header, has_calls),
                            preferences,
                            worth,
                        );
                    }
                }
                if is_usual {
                    let entering = liveness.count_beyond(block, header);
                    for class in 0..4 {
                        let pressure = &mut summary.pressure[class];
                        *pressure = (*pressure).max(entering + inside.pressure[class]);
                        summary.crossing[class] += inside.crossing[class];
                        summary.defined[class] += inside.defined[class];
                    }
                }
            }
            (0..4).for_each(|class| {
                summary.pressure[class] = summary.pressure[class].min(summary.defined[class])
            });
            summary.ranked = self.rank(
                graph,
                header,
                (frequencies.cost[header], summary.calls),
                preferences,
            );
            self.summaries.push(summary);
        }
    }

    fn rank(
        &mut self,
        Graph { blocks, cfg, code }: Graph<'_>,
        header: Block,
        (cost, calls): (f32, f32),
        preferences: &mut [Preference],
    ) -> Span {
        let start = self.ranked.len();
        for param in code.params(blocks, header) {
            let weight =
                self.weights[code.num_values + preferences[param.0 as usize].web.0 as usize];
            if weight > 0.0 && code.values[param].is_used() {
                self.ranked
                    .add((param, weight + tuning::VARIABLE_STORES * weight.min(cost)));
            }
        }
        for key in self.used.drain(..) {
            let weight = core::mem::take(&mut self.weights[key as usize]);
            if let Some(preference) = preferences.get_mut(key as usize) {
                preference.benefit += tuning::CARRIED_ROUND * weight.min(calls);
                self.ranked.add((Value(key), weight));
            }
        }
        self.ranked[start..].sort_unstable_by_key(|&(value, weight)| {
            u64::from(!weight.to_bits()) << 32 | u64::from(value.0)
        });
        let share = (code.size() / 2).max(LEAST_RANKED_IN_ALL) / cfg.loops.len();
        (self.ranked).truncate(start + share.min(tuning::RANKED_PER_LOOP as usize));
        Span::new(start, self.ranked.len())
    }
}

/// Counts the values of `block` itself. One wants a callee-saved register if that has a benefit of `worth`.
#[inline]
fn scan(
    Graph { blocks, code, .. }: Graph<'_>,
    (block, is_header, has_calls): (Block, bool, bool),
    preferences: &[Preference],
    worth: f32,
) -> Summary {
    let (mut found, mut live) = (Summary::default(), [0i32; 4]);
    let crosses = |value: Value| {
        let preference = &preferences[value.0 as usize];
        u32::from(preference.benefit - preference.passed_on >= worth)
    };
    for param in code
        .params(blocks, block)
        .take_while(|_| blocks[block].is_merge)
    {
        let class = code.values[param].class();
        live[class] += 1;
    }
    if has_calls {
        let first =
            code.bodies[block].first_value.0 + blocks[block].num_params * u32::from(is_header);
        let values = (first..code.num_values as u32).map(Value);
        for value in values.take_while(|&value| code.values[value].block == block) {
            found.crossing[code.values[value].class()] += crosses(value);
        }
    }
    let (mut most, mut defined) = (live, live);
    for op in &code.ops[code.bodies[block].ops.range()] {
        let (class, is_def) = (op.class(), !op.is_use());
        let now = live[class] + i32::from(is_def);
        most[class] = most[class].max(now);
        defined[class] += i32::from(is_def);
        live[class] = now - i32::from(op.dies());
    }
    (found.pressure, found.defined) = (
        most.map(|count| count as u32),
        defined.map(|count| count as u32),
    );
    found
}
