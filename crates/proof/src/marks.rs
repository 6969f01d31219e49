//! What a JIT says of its function beyond regalloc2's interface, and what it may ask of the proof.

use crate::terms::Term;
use regalloc2::{Allocation, Inst, RegClass, VReg};

/// References, constants and safepoints. `()` marks nothing.
///
/// The last three methods only observe, for checks that are no part of the theorem.
#[allow(unused_variables)]
pub trait Marks {
    /// Whether to call the methods that observe.
    const OBSERVES: bool = false;

    /// Whether a collector may change `value`.
    fn is_reference(&self, value: VReg) -> bool {
        false
    }

    /// Whether `value` is a constant. Its def, and a use that may be anywhere, then need no place.
    fn is_constant(&self, value: VReg) -> bool {
        false
    }

    /// The constant that the edit with this index makes, in place of a copy.
    fn made_by(&self, edit: usize) -> Option<VReg> {
        None
    }

    /// If a collector may run during `inst`, after its early uses: the places that it is told of, in
    /// rising order, each with `inst`.
    fn safepoint(&self, inst: Inst) -> Option<&[(Inst, Allocation)]> {
        None
    }

    /// The reachable `inst` starts. `read` tells what a place holds, if it is one for that class.
    fn starts(&mut self, inst: Inst, read: impl FnMut(Allocation, RegClass) -> Option<Term>) {}

    /// The reachable edit with this index copies `term`.
    fn copies(&mut self, edit: usize, term: Term) {}

    /// That edit takes `value` to where it is claimed.
    fn carries(&mut self, edit: usize, value: VReg) {}
}

impl Marks for () {}
