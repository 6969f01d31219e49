//! Carries wishes backwards, from fixed operands and through reused inputs, to the definitions.

use super::graph::Graph;
use super::preference::{Preference, Web};
use crate::machine::{Machine, MaybeReg, RegSet};
use crate::table::{Buffer, Table, bits};
use core::hint::select_unpredictable;
use regalloc2::Block;

#[derive(Debug, Default)]
pub(crate) struct Hints {
    /// By variable: a register that a fixed operand wants one of its members in.
    pub of_webs: Table<Web, MaybeReg>,
    /// The registers that fixed operands of the block want filled.
    pub awaited: Table<Block, RegSet>,
    /// Those that a value may have to leave for an instruction that is no call.
    pub contested: RegSet,
}

impl Hints {
    pub fn compute(
        &mut self,
        Graph { blocks, code, .. }: Graph<'_>,
        machine: &Machine,
        num_webs: usize,
        preferences: &mut [Preference],
    ) {
        self.of_webs.refill(num_webs, MaybeReg::default());
        self.awaited.refill(blocks.len(), RegSet::EMPTY);
        let contested =
            (0..3).flat_map(|class| bits(code.contested[class]).map(move |at| class << 6 | at));
        self.contested = contested.fold(RegSet::EMPTY, |all, index| {
            all | machine.number_of(index).set()
        });
        for tie in code.ties.iter().rev() {
            let op = code.ops[tie.op as usize];
            if !op.dies() {
                continue;
            }
            let (heir, is_fixed) = (preferences[tie.def.0 as usize], op.is_fixed());
            let reg = select_unpredictable(
                is_fixed,
                machine.number_of(op.fixed_index()),
                MaybeReg::default(),
            );
            let own = &mut preferences[op.value.0 as usize];
            self.awaited[tie.block] |= reg.set();
            self.of_webs[own.web] = self.of_webs[own.web].or(reg);
            let wanted = reg.get().map_or(heir.web, Web::fixed);
            own.web = select_unpredictable(own.web == Web::NONE, wanted, own.web);
            own.benefit += heir.benefit;
            own.passed_on += heir.passed_on;
        }
    }
}
