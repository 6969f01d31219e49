//! Where values are, as an emitter and a runtime are told.

use super::variable::Type;
use regalloc2::PReg;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In this register.
    Reg(PReg),
    /// So many bytes above the stack pointer.
    Stack(u32),
    /// Nowhere, because it is this constant.
    Constant(u64),
}

/// A copy from a register to a register of its class or to the stack, or to a register from the
/// stack or from a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// What is read.
    pub from: Place,
    /// What is written.
    pub to: Place,
    /// How much to copy. It is 8, except for 16 in the float moves of a function with vectors and
    /// in the saves of xmm registers, and less for Apple's narrow stack arguments.
    pub bytes: u8,
}

/// A variable of a guard's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Local {
    /// Its position among the variables that the guard named.
    pub index: usize,
    /// What it holds.
    pub ty: Type,
    /// Where it is.
    pub place: Place,
}

/// An address inside an object, at a safepoint. It must move as far as its base does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Derived {
    /// Where the address is. That is not among the safepoint's references.
    pub place: Place,
    /// Where the object's reference is. That is among them.
    pub base: Place,
}
