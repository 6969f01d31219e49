//! Fits the values of a very large function into few numbers.
//!
//! Cranelift leaves many numbers unused, so closing the gaps is often enough. If it is not, *local*
//! values take turns with a number. A local value has no debug label, and is mentioned only by the
//! instructions of one block, first by its only def.
//!
//! Ion, Fastalloc and the checker all begin a value anew at each def, so a number with several
//! disjoint lives is allocated correctly. The tests of `narrow` hold them to that.

use crate::arguments::arguments_of;
use crate::{Block, Function, Inst, OperandKind, VReg};
use alloc::collections::VecDeque;
use alloc::{vec, vec::Vec};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Unused,
    Local { block: Block, last: Inst },
    Wide,
}

pub(super) struct Numbering {
    /// The new number for each old one. Values that are not local keep their order, as Ion needs
    /// debug labels sorted by value.
    new: Vec<u32>,
    /// How many new numbers there are.
    pub count: usize,
    /// Whether values take turns.
    pub is_shared: bool,
}

impl Numbering {
    /// Numbers below `room`, if they suffice.
    pub fn new(func: &impl Function, room: usize) -> Option<Self> {
        let mut extents = extents(func);
        let used = extents.iter().filter(|&&extent| extent != Extent::Unused);
        let mut this = Self {
            new: vec![NONE; extents.len()],
            count: 0,
            is_shared: used.count() > room,
        };
        for (old, extent) in extents.iter().enumerate() {
            match extent {
                Extent::Unused => {}
                Extent::Local { .. } if this.is_shared => {}
                _ => this.new[old] = this.fresh(room)?,
            }
        }
        if this.is_shared {
            this.share(func, &mut extents, room)?;
        }
        Some(this)
    }

    #[inline]
    pub fn get(&self, old: usize) -> Option<usize> {
        self.new.get(old).map(|&new| new as usize)
    }

    /// The first value that has the number `new`.
    pub fn original(&self, new: usize) -> usize {
        let old = self.new.iter().position(|&number| number as usize == new);
        old.unwrap_or(VReg::MAX)
    }

    fn fresh(&mut self, room: usize) -> Option<u32> {
        (self.count < room).then(|| {
            self.count += 1;
            self.count as u32 - 1
        })
    }

    /// Numbers the local values. A number stays with one class. It rests as long as the room
    /// allows, because Ion tries to give all its lives one register.
    fn share(&mut self, func: &impl Function, extents: &mut [Extent], room: usize) -> Option<()> {
        let rest = (room - self.count) / 4;
        let mut free: [VecDeque<u32>; 3] = Default::default();
        let blocks = (0..func.num_blocks()).map(Block::new);
        let mut previous = None;
        for inst in blocks.flat_map(|block| func.block_insns(block).iter()) {
            for operand in func.inst_operands(inst) {
                if self.new.get(operand.number()) == Some(&NONE) {
                    let free = &mut free[operand.class() as usize];
                    let fresh = (free.len() <= rest).then(|| self.fresh(room)).flatten();
                    self.new[operand.number()] = fresh.or_else(|| free.pop_front())?;
                }
            }
            // A number is freed one instruction late, as Ion would join two lives that touch.
            let Some(previous) = previous.replace(inst) else {
                continue;
            };
            for operand in func.inst_operands(previous) {
                if let Some(extent) = extents.get_mut(operand.number())
                    && matches!(*extent, Extent::Local { last, .. } if last == previous)
                {
                    *extent = Extent::Unused;
                    free[operand.class() as usize].push_back(self.new[operand.number()]);
                }
            }
        }
        Some(())
    }
}

fn extents(func: &impl Function) -> Vec<Extent> {
    let mut extents = vec![Extent::Unused; func.num_vregs()];
    let blocks = (0..func.num_blocks()).map(Block::new);
    for here in blocks.clone() {
        for last in func.block_insns(here).iter() {
            for operand in func.inst_operands(last) {
                let Some(extent) = extents.get_mut(operand.number()) else {
                    continue;
                };
                *extent = match (*extent, operand.kind()) {
                    (Extent::Unused, OperandKind::Def) => Extent::Local { block: here, last },
                    (Extent::Local { block, .. }, OperandKind::Use) if block == here => {
                        Extent::Local { block, last }
                    }
                    _ => Extent::Wide,
                };
            }
        }
    }
    let on_edges = blocks.flat_map(|block| {
        let arguments = arguments_of(func, block).flatten();
        func.block_params(block).iter().chain(arguments)
    });
    for value in on_edges.chain(func.debug_value_labels().iter().map(|label| &label.0)) {
        if let Some(extent) = extents.get_mut(value.vreg()) {
            *extent = Extent::Wide;
        }
    }
    extents
}
