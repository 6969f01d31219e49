//! What each value costs in memory, and what it costs in a caller-saved register.

use super::Facts;
use super::webs::{Web, Webs};
use crate::lir::op::Value;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Weight {
    /// The summed cost of the blocks that mention a global value.
    pub uses: f32,
    /// The summed cost of the blocks in which the value is live across a call.
    pub calls: f32,
}

#[derive(Debug, Default)]
pub(crate) struct Weights {
    /// Empty if there is no advice.
    pub of: Table<Value, Weight>,
    /// The summed `calls` of the members of each web.
    pub web_calls: Table<Web, f32>,
    /// Scratch: the value that has each column of the live sets at the current rank.
    owners: Vec<Value>,
}

impl Weights {
    pub fn clear(&mut self) {
        self.of.clear();
    }

    pub fn compute(&mut self, facts: &Facts, webs: &Webs) {
        let (code, liveness) = (&facts.code, &facts.liveness);
        self.of.refill(code.values.len(), Weight::default());
        self.web_calls.refill(webs.len(), 0.0);
        if code.calls.is_empty() {
            for mention in &code.mentions {
                self.of[mention.value].uses += facts.cost(mention.site.block);
            }
            return;
        }
        // A value that is live out of a block crosses all its calls, unless it is defined after them.
        for mention in &code.mentions {
            let (site, weight) = (mention.site, &mut self.of[mention.value]);
            let (cost, calls) = (facts.cost(site.block), code.bodies[site.block].calls);
            weight.uses += cost;
            if calls.is_empty() {
                continue;
            } else if liveness.kills[site.op as usize] {
                weight.calls += cost * f32::from(code.calls[calls.start as usize].op <= site.op);
            } else {
                let info = &code.values[mention.value];
                let is_later = (info.def.block == site.block) & (info.next_call == calls.end);
                weight.calls -= cost * f32::from(is_later);
            }
        }
        self.visit_calls(facts);
        for &value in &webs.members {
            if let Some(web) = webs.of(value) {
                self.web_calls[web] += self.of[value].calls;
            }
        }
    }

    fn visit_calls(&mut self, facts: &Facts) {
        let (code, liveness) = (&facts.code, &facts.liveness);
        self.owners.cover(liveness.num_columns(), Value::NOTHING);
        let mut globals = code.globals.iter().peekable();
        let mut calls = code.calls.iter().map(|call| call.block);
        let mut next = calls.next();
        while let Some(block) = next.filter(|&block| facts.cfg.is_reachable(block)) {
            next = calls.find(|&other| other != block);
            let rank = facts.cfg.rank(block);
            let has_started =
                |value: &&Value| facts.cfg.rank(code.values[**value].def.block) <= rank;
            while let Some(&value) = globals.next_if(has_started) {
                match liveness.column(value) {
                    Some(column) => self.owners[column] = value,
                    None => self.of[value].calls = self.of[value].uses,
                }
            }
            let (cost, body) = (facts.cost(block), &code.bodies[block]);
            let first = body.first_value.0 as usize;
            let defined = self.of.as_mut_slice()[first..]
                .iter_mut()
                .zip(&code.values.as_slice()[first..]);
            for (weight, info) in defined.take_while(|(_, info)| {
                (info.def.block == block) & (info.next_call < body.calls.end)
            }) {
                weight.calls += cost
                    * f32::from(
                        info.is_local() & (code.calls[info.next_call as usize].op <= info.last.op),
                    );
            }
            liveness
                .for_columns_at_exit(block, |column| self.of[self.owners[column]].calls += cost);
        }
    }
}
