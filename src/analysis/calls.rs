//! What the function's calls do to the machine's registers.

use super::code::Code;
use crate::machine::{Machine, RegSet};
use crate::table::Buffer;
use alloc::vec::Vec;
use regalloc2::PRegSet;

/// How many distinct clobber sets are remembered. A convention has one per kind of result.
const CACHED: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Calls {
    /// What each of `Code::calls` clobbers.
    pub clobbers: Vec<RegSet>,
    /// What the first ordinary call preserves. An instruction that clobbers few registers is no
    /// call, and one that clobbers all tells nothing. Empty without such a call.
    pub callee_saved: RegSet,
    /// A `PRegSet` shows its bits only one by one, so translations are kept while the machine keeps
    /// this numbering.
    known: Vec<(PRegSet, RegSet)>,
    numbering: Option<u64>,
}

impl Calls {
    pub fn compute(&mut self, code: &Code, machine: &Machine) {
        if self.numbering.replace(machine.numbering) != Some(machine.numbering) {
            self.known.restart(CACHED);
        }
        self.clobbers.restart(code.calls.len());
        self.callee_saved = RegSet::EMPTY;
        for call in &code.calls {
            let known = self.known.iter().find(|known| known.0 == call.clobbers);
            let clobbers = known.map(|known| known.1);
            let clobbers = clobbers.unwrap_or_else(|| self.learn(call.clobbers, machine));
            self.clobbers.push(clobbers);
            if self.callee_saved.is_empty() {
                let defs = code.ops[call.op as usize..][..call.num_defs as usize].iter();
                let left = (defs.filter(|op| op.is_fixed()))
                    .fold(machine.allocatable - clobbers, |left, op| {
                        left - machine.reg(op.fixed_index()).set()
                    });
                self.callee_saved = left.when(left.count() * 3 <= machine.allocatable.count() * 2);
            }
        }
    }

    #[cold]
    fn learn(&mut self, clobbers: PRegSet, machine: &Machine) -> RegSet {
        if self.known.len() == CACHED {
            self.known.clear();
        }
        let regs = machine.translate(clobbers);
        self.known.push((clobbers, regs));
        regs
    }
}
