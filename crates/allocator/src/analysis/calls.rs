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
    /// Whether some call clobbers one of those all the same.
    pub takes_callee_saved: bool,
    /// Scratch: `Code::clobber_sets`, translated.
    sets: Vec<RegSet>,
    /// A `PRegSet` shows its bits only one by one, so translations are kept while the machine keeps
    /// this numbering.
    known: Vec<(PRegSet, RegSet)>,
    numbering: Option<u64>,
}

impl Calls {
    pub fn compute(&mut self, code: &Code, machine: &Machine) {
        self.clobbers.restart(code.calls.len());
        self.callee_saved = RegSet::EMPTY;
        let mut clobbered = RegSet::EMPTY;
        self.sets.restart(code.clobber_sets.len());
        for set in &code.clobber_sets {
            let regs = self.translate(set, machine);
            self.sets.push(regs);
        }
        for call in &code.calls {
            let clobbers = self.sets[call.clobbers as usize];
            self.clobbers.push(clobbers);
            clobbered |= clobbers;
            if self.callee_saved.is_empty() {
                let defs = code.ops[call.defs[0] as usize..call.defs[1] as usize].iter();
                let left = (defs.filter(|op| op.is_fixed()))
                    .fold(machine.allocatable - clobbers, |left, op| {
                        left - machine.reg(op.fixed_index()).set()
                    });
                self.callee_saved = left.when(left.count() * 3 <= machine.allocatable.count() * 2);
            }
        }
        self.takes_callee_saved = (clobbered & self.callee_saved).any();
    }

    #[inline]
    pub fn translate(&mut self, clobbers: &PRegSet, machine: &Machine) -> RegSet {
        if self.numbering.replace(machine.numbering) != Some(machine.numbering) {
            self.known.restart(CACHED);
        }
        let Some(index) = self.known.iter().position(|known| known.0 == *clobbers) else {
            return self.learn(*clobbers, machine);
        };
        // The usual sets work their way to the front.
        let regs = self.known[index].1;
        if index > 0 {
            self.known.swap(index - 1, index);
        }
        regs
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
