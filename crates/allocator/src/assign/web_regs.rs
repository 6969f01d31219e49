//! The register that each web usually has. Members that keep to it need no moves between them.

use crate::analysis::webs::Web;
use crate::machine::{MaybeReg, Reg, RegSet};
use crate::table::{Buffer, Table};

#[derive(Clone, Copy, Debug, Default)]
struct Usual {
    reg: MaybeReg,
    /// Whether its latest parameter starts in its slot.
    is_in_slot: bool,
}

#[derive(Debug, Default)]
pub(super) struct WebRegs(Table<Web, Usual>);

impl WebRegs {
    pub fn reset(&mut self, num_webs: usize) {
        self.0.refill(num_webs, Usual::default());
    }

    #[inline]
    pub fn of(&self, web: Web) -> MaybeReg {
        self.0[web].reg
    }

    #[inline]
    pub fn is_in_slot(&self, web: Web) -> bool {
        self.0[web].is_in_slot
    }

    /// A parameter has the last word.
    #[inline]
    pub fn note_param(&mut self, web: Web, reg: Option<Reg>, is_in_slot: bool) {
        let usual = &mut self.0[web];
        (usual.reg, usual.is_in_slot) = (reg.map_or(usual.reg, Into::into), is_in_slot);
    }

    /// Any other member that strays from a callee-saved register does not take the web with it.
    #[inline]
    pub fn note_member(&mut self, web: Web, reg: Reg, callee_saved: RegSet) {
        let usual = &mut self.0[web];
        if (usual.reg.set() & callee_saved).is_empty() {
            usual.reg = reg.into();
        }
    }
}
