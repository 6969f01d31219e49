//! The steps that an emitter takes.

use super::place::{Derived, Local, Move, Place};
use super::variable::Type;
use regalloc2::Block;

/// One of your instructions, with its places.
#[derive(Debug)]
#[non_exhaustive]
pub struct Instruction<'a, I> {
    /// What you gave the builder.
    pub op: &'a I,
    /// The place of each of your operands.
    pub places: &'a [Place],
    /// For a branch: the block to go to for each of your targets, which need not be that target.
    pub targets: &'a [Block],
    /// For a branch: the block that comes next, and so needs no jump.
    pub next: Option<Block>,
    /// For a call with a handler: the block at which it goes on if it throws.
    pub handler: Option<Block>,
    /// Whether a collector may run during it.
    pub is_safepoint: bool,
    /// For a safepoint: every register and slot from which a reference is read afterwards, each
    /// once. That includes its state and inputs. A collector that moves an object must update
    /// them all.
    pub references: &'a [Place],
    /// For a safepoint: every place from which a derived pointer is read afterwards, with its base.
    pub derived: &'a [Derived],
    /// The place of each variable of the state. They hold until the instruction has ended.
    pub state: &'a [Place],
    /// Guards of one function with the same number have the same [`locals`](Self::locals), and so
    /// can share the code that stores them. Guards in a row keep the number until a local differs.
    pub state_number: usize,
    /// The position and the type of each variable of the state.
    pub(super) named: &'a [(u32, Type)],
}

impl<I> Instruction<'_, I> {
    /// The variables of the state, each with its position, type and place.
    pub fn locals(&self) -> impl ExactSizeIterator<Item = Local> + Clone {
        let all = self.named.iter().zip(self.state);
        all.map(|(&(index, ty), &place)| Local {
            index: index as usize,
            ty,
            place,
        })
    }

    /// The hardware number of the register of operand `index`.
    ///
    /// # Panics
    ///
    /// If there is no such operand, or it may be anywhere and is not in a register.
    #[track_caller]
    pub fn reg(&self, index: usize) -> u8 {
        match self.places[index] {
            Place::Reg(reg) => reg.hw_enc() as u8,
            other => panic!("operand {index} is in {other:?}, not in a register"),
        }
    }
}

/// What to emit next.
#[derive(Debug)]
pub enum Step<'a, I> {
    /// The block starts here. The first is the entry.
    Label(Block),
    /// A move. It lies between instructions, so it may change the flags.
    Move(Move),
    /// One of your instructions.
    Inst(Instruction<'a, I>),
    /// A jump to a block that does not come next.
    Jump(Block),
}
