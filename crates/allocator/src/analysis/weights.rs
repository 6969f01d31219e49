//! What it costs to keep each value in a caller-saved register. Only blocks with calls are visited.

use super::Facts;
use super::webs::{Web, Webs};
use crate::lir::op::Value;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(crate) struct Weights {
    /// The summed cost of the blocks in which a value is live across a call. Empty if there is no call.
    calls: Table<Value, f32>,
    /// The sum of that over the members of each web. Empty if there is no call.
    web_calls: Table<Web, f32>,
    /// The values that may cross a call, some of them more than once.
    pub crossing: Vec<Value>,
    /// Scratch: the value that has each column of the live sets at the current rank.
    owners: Vec<Value>,
}

impl Weights {
    pub fn clear(&mut self) {
        self.calls.clear();
        self.web_calls.clear();
        self.crossing.clear();
    }

    #[inline]
    pub fn of(&self, value: Value) -> f32 {
        self.calls.get(value.0 as usize).copied().unwrap_or(0.0)
    }

    #[inline]
    pub fn of_web(&self, web: Web) -> f32 {
        self.web_calls.get(web.0 as usize).copied().unwrap_or(0.0)
    }

    #[inline]
    pub fn compute(&mut self, facts: &Facts, webs: &Webs, scanned: impl Fn(Block) -> bool) {
        self.clear();
        if facts.code.calls.is_empty() {
            return;
        }
        self.visit_calls(facts, scanned);
        self.web_calls.refill(webs.len(), 0.0);
        for &value in &webs.members {
            if let Some(web) = webs.of(value) {
                self.web_calls[web] += self.calls[value];
            }
        }
    }

    fn visit_calls(&mut self, facts: &Facts, scanned: impl Fn(Block) -> bool) {
        let Facts {
            cfg,
            code,
            liveness,
            ..
        } = facts;
        self.calls.refill(code.num_values(), 0.0);
        self.owners.cover(liveness.num_columns(), Value::NOTHING);
        let (mut globals, mut next) = (code.globals(), 0);
        while let Some(call) = code
            .calls
            .get(next)
            .filter(|call| cfg.is_reachable(call.block))
        {
            let body = &code.bodies[call.block];
            next = body.calls.end as usize;
            if !scanned(call.block) {
                continue;
            }
            while let &[value, ref later @ ..] = globals
                && let def = code.values[value].def
                && (value < body.first_value || def.block == call.block)
            {
                match liveness.column(value) {
                    Some(column) => self.owners[column] = value,
                    None => self.calls[value] = facts.cost(def.block),
                }
                self.crossing.add(value);
                globals = later;
            }
            // A callee-saved register is no help against a call that takes those too.
            if (facts.calls.callee_saved - facts.calls.clobbers[next - 1]).any()
                || facts.calls.callee_saved.is_empty()
            {
                self.visit(facts, call.block);
            }
        }
    }

    #[inline]
    fn visit(&mut self, facts: &Facts, block: Block) {
        let (code, cost) = (&facts.code, facts.cost(block));
        let body = &code.bodies[block];
        // A value that ends after a call has crossed it unless it was defined later.
        let mut end = body.args_end as usize;
        for index in body.calls.range().rev() {
            let after = code.calls[index].op as usize..end;
            end = after.start;
            for (op, &dies) in code.ops[after.clone()]
                .iter()
                .zip(&facts.liveness.kills[after])
            {
                if dies & (code.values[op.value].next_call as usize <= index) {
                    self.calls[op.value] += cost;
                    self.crossing.add(op.value);
                }
            }
        }
        facts.liveness.for_columns_at_exit(block, |column| {
            let value = self.owners[column];
            self.calls[value] += cost * f32::from(code.values[value].next_call < body.calls.end);
        });
    }
}
