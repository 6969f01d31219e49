//! How often each value is live across a call, which tells whether it deserves a callee-saved
//! register. Only blocks with calls are visited.

use super::{Live, NO_COLUMN};
use crate::cfg::Frequencies;
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::table::{Buffer, Table, bits};
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(crate) struct CallWeights {
    /// The summed cost of spilling each value around the calls that it outlives.
    pub of: Table<Value, f32>,
    /// Scratch: the value that has each column at the current rank.
    owners: Vec<Value>,
}

impl CallWeights {
    /// Leaves all weights at zero unless `is_wanted`.
    pub fn compute(
        &mut self,
        code: &Flat,
        live: &Live<'_>,
        frequencies: &Frequencies,
        is_wanted: bool,
    ) {
        let (cfg, values) = (live.cfg, live.values);
        self.of.refill(values.len(), 0.0);
        if code.calls.is_empty() || !is_wanted {
            return;
        }
        self.owners.cover(live.liveness.words * 64, Value::NOTHING);
        let mut globals = values.globals.iter().peekable();
        for &block in cfg
            .order
            .iter()
            .filter(|&&block| !code.blocks[block].calls.is_empty())
        {
            let started = |value: &&Value| cfg.rank(values.info[**value].block) <= cfg.rank(block);
            while let Some(&value) = globals.next_if(started) {
                match live.columns[value.0 as usize] {
                    NO_COLUMN => self.of[value] = frequencies.of[values.info[value].block],
                    column => self.owners[usize::from(column)] = value,
                }
            }
            self.visit(code, live, block, frequencies.of_call(code, block));
        }
    }

    /// A value gains the calls before the end of its life in `block`, less those before the start.
    fn visit(&mut self, code: &Flat, live: &Live<'_>, block: Block, frequency: f32) {
        let data = &code.blocks[block];
        let mut passed = 0.0;
        let mut next = data.ops.start as usize;
        let calls = code.calls[data.calls.range()].iter();
        for call in calls {
            // A call's uses come before it and its defs after.
            let ops = code.inst_ops(call.inst);
            let end = ops.start as usize
                + code.ops[ops.range()]
                    .iter()
                    .filter(|op| op.is_use())
                    .count();
            if passed > 0.0 {
                self.settle(code, next..end, passed);
            }
            next = end;
            passed += frequency;
        }
        self.settle(code, next..data.ops.end as usize, passed);
        if data.merge_after().is_some() {
            for &arg in code
                .args(block)
                .iter()
                .filter(|&&arg| !live.at_exit(arg, block))
            {
                self.of[arg] += passed;
            }
        }
        for (sets, owners) in live.words(block).zip(self.owners.chunks_exact(64)) {
            for column in bits(sets.live_out) {
                self.of[owners[column]] += passed;
            }
        }
    }

    #[inline]
    fn settle(&mut self, code: &Flat, ops: core::ops::Range<usize>, passed: f32) {
        for op in &code.ops[ops] {
            self.of[op.value] +=
                passed * f32::from(i8::from(op.is_kill()) - i8::from(!op.is_use()));
        }
    }
}
