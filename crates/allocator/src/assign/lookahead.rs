//! Next uses along a trace. Many traces never have to choose a victim, so they are looked for only
//! when the first choice needs them, and then up to the next loop.

use super::assignment::Assignment;
use crate::analysis::Facts;
use crate::lir::op::{Op, Value};
use crate::table::{Buffer, Table};
use crate::tuning;
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Clone, Copy, Debug)]
pub(super) struct NextUse {
    /// In operands.
    pub distance: u32,
    /// [The clock](crate::analysis::exposure) there.
    pub clock: f32,
}

/// An operand, with the position of the next one that has its value.
#[derive(Clone, Copy, Debug)]
struct Link {
    next: u32,
    clock: f32,
}

/// Sweeps go backwards and count *positions* up, so the greater comes first, and what an earlier sweep
/// left behind lies beyond the end.
#[derive(Debug, Default)]
pub(super) struct Lookahead {
    pub is_swept: bool,
    /// Each value's first use that has not been seen to be past.
    next: Table<Value, u32>,
    /// From the position after `end` on.
    links: Vec<Link>,
    end: u32,
    /// The position of an operand of each block, plus its index.
    bases: Table<Block, u32>,
}

impl Lookahead {
    pub fn reset(&mut self, facts: &Facts) {
        if self.end > u32::MAX / 2 {
            self.next.fill(0);
            self.end = 0;
        }
        self.next.cover(facts.code.num_values, 0);
        self.bases.cover(facts.blocks.len(), 0);
    }

    /// The use of `value` that comes first from the operand `op` of `block` on. That never moves back.
    #[inline]
    pub fn next_use(&mut self, value: Value, block: Block, op: u32) -> Option<NextUse> {
        let (now, next) = (self.bases[block].wrapping_sub(op), &mut self.next[value]);
        loop {
            let link = self.links.get(next.wrapping_sub(self.end + 1) as usize)?;
            if let Some(distance) = now.checked_sub(*next) {
                let clock = link.clock;
                return Some(NextUse { distance, clock });
            }
            *next = link.next;
        }
    }

    #[inline]
    fn latest(&self) -> u32 {
        self.end + self.links.len() as u32
    }

    #[inline(never)]
    pub fn sweep(&mut self, facts: &Facts, record: &Assignment, trace: &[Block]) {
        let Facts {
            blocks, cfg, code, ..
        } = facts;
        (self.is_swept, self.end) = (true, self.latest());
        self.links.clear();
        let is_header = |&block: &Block| blocks[block].is_merge && cfg.headed_by(block).is_some();
        let count = trace[1..]
            .iter()
            .position(is_header)
            .map_or(trace.len(), |at| at + 1);
        for (index, &block) in trace[..count].iter().rev().enumerate() {
            let body = &code.bodies[block];
            let mut clock = facts.exposure.of(cfg.nodes[block].source).end;
            match blocks[block].merge_after() {
                Some(merge) if index == 0 => self.aim_at(facts, record, (block, merge), clock),
                // An argument is next used where its parameter is.
                Some(merge) => {
                    for (param, arg) in code.params(blocks, merge).zip(code.args(block)) {
                        self.next[arg.value] = self.next[arg.value].max(self.next[param]);
                    }
                }
                None => {}
            }
            let mut end = body.ops.end as usize;
            for call in &mut code.calls[body.calls.range()].iter().rev() {
                self.link(&code.ops[call.defs[0] as usize..end], clock);
                (end, clock) = (call.defs[0] as usize, clock - 1.0);
            }
            self.link(&code.ops[body.ops.start as usize..end], clock);
            self.bases[block] = self.latest().wrapping_add(body.ops.start);
        }
    }

    #[inline(always)]
    fn link(&mut self, ops: &[Op], clock: f32) {
        let (mut position, next) = (self.latest(), self.next.as_mut_slice());
        for op in ops.iter().rev() {
            position += 1;
            let next = core::mem::replace(&mut next[op.value.0 as usize], position);
            self.links.add(Link { next, clock });
        }
    }

    /// Treats what `merge` wants in registers as used at the end of `from`.
    fn aim_at(
        &mut self,
        facts: &Facts,
        record: &Assignment,
        (from, merge): (Block, Block),
        clock: f32,
    ) {
        self.links.push(Link { next: 0, clock });
        let (passed, position) = (facts.code.passed_by(from, merge), self.latest());
        if let Some(entry) = record.entry_of(merge) {
            let contents = record.entries[entry].contents;
            let holders = record.rows.holders(contents);
            (contents.occupied.iter())
                .for_each(|reg| self.next[passed(holders[reg.index()])] = position);
        } else if let Some(summary) = facts
            .cfg
            .headed_by(merge)
            .and_then(|own| facts.loops.summary(own))
        {
            let ranked = facts
                .loops
                .ranked(summary)
                .iter()
                .take(tuning::KEPT_FOR_LOOP as usize);
            ranked.for_each(|&(value, _)| self.next[passed(value)] = position);
        }
    }
}
