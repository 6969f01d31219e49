//! Gives each value its home where it is defined, dominators first. In SSA form that never has to be
//! undone.

mod constrained;
mod edges;

use super::Tolerance;
use super::sketch::{Bit, Def, Kind, PerBit, Sketch, Step};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Shape, Value};
use crate::machine::{Machine, MaybeReg, Reg, RegSet};
use crate::moves::{Move, ParallelMove, Place};
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block};

/// The slot in which the values that live in `home` wait. They never overlap, so they all share it.
#[inline]
pub(super) fn slot(home: Reg) -> Place {
    Place::home(Value(home.0.into()))
}

/// What differs from one path to another.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Path {
    /// The homes whose value is only in their slot, and those whose value is there at all.
    pub absent: RegSet,
    pub stored: RegSet,
    /// The registers that still hold the fixed def that has since gone to its home.
    copies: RegSet,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Start {
    pub path: Path,
    /// The homes of its parameters.
    params: RegSet,
    /// The homes of the other values that are live into it.
    pub through: RegSet,
    /// How many edges have arrived, and where the first came from.
    arrived: u32,
    pub first_from: Block,
    /// The index of its first note.
    pub first_note: u32,
}

impl Default for Start {
    fn default() -> Self {
        Self {
            path: Path::default(),
            params: RegSet::EMPTY,
            through: RegSet::EMPTY,
            arrived: 0,
            first_from: Block(0),
            first_note: 0,
        }
    }
}

/// What some moves are for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Purpose {
    Operands,
    /// This instruction overwrites these homes.
    Spill((u32, RegSet)),
    /// A fixed def goes to its home.
    FixedDef {
        from_calls: bool,
    },
    Edge(Block),
}

/// On the moves from those of the previous note up to `end`, which were made while placing `block`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Note {
    pub block: Block,
    pub end: usize,
    pub purpose: Purpose,
}

/// A live value's home.
#[derive(Clone, Copy, Debug)]
struct Home {
    /// Empty for [`Bit::NONE`].
    set: RegSet,
    place: Allocation,
    /// The fixed register that it has come from.
    origin: MaybeReg,
}

impl Default for Home {
    fn default() -> Self {
        Self {
            set: RegSet::EMPTY,
            place: Allocation::none(),
            origin: MaybeReg::default(),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Placer {
    /// Those before one instruction are in order, once each block's first have come first.
    pub moves: Vec<Move>,
    /// Reasons and debug locations are made from notes. None are taken unless those are wanted.
    pub takes_notes: bool,
    pub notes: Vec<Note>,
    /// The homes whose slot is in use.
    pub slots: RegSet,
    pub starts: Table<Block, Start>,
    homes: PerBit<Home>,
    /// By register: the value of which it may hold a copy.
    copied: PerBit<Bit>,

    /// By loop: the homes of the values that are live all the way round.
    carried: PerBit<RegSet>,
    /// By parameter: its home or, until it has one, a suggestion; and the home of the first member of the web that ends in it.
    pub params: Vec<MaybeReg>,
    webs: Vec<MaybeReg>,
    parallel: ParallelMove,
}

struct Walk<'a> {
    placer: &'a mut Placer,
    sketch: &'a Sketch,
    blocks: &'a Blocks,
    machine: &'a Machine,
    offsets: &'a [u32],
    allocs: &'a mut [Allocation],
    block: Block,
    path: Path,
    occupied: RegSet,
    /// The homes of the values that a loop keeps alive past their last use.
    pinned: RegSet,

    /// The registers that can be written without making the prologue save another one.
    paid_for: RegSet,
    /// The homes of the parameters that some edge has yet to fill.
    promised: RegSet,
    /// How many of the constrained instructions are still to come.
    constrained_left: usize,
    tolerance: Tolerance,
}

impl Placer {
    /// Fills `allocs`, which has room for one more plain instruction.
    #[inline]
    pub fn run(
        &mut self,
        sketch: &Sketch,
        (blocks, machine): (&Blocks, &Machine),
        tolerance: Tolerance,
        (offsets, allocs): (&[u32], &mut [Allocation]),
    ) -> Option<()> {
        self.moves.clear();
        self.notes.clear();
        self.slots = RegSet::EMPTY;
        self.parallel.reset();
        self.params.blank(sketch.params.len(), MaybeReg::default());
        self.webs.blank(sketch.params.len(), MaybeReg::default());
        self.starts.blank(blocks.len(), Start::default());
        self.starts[blocks.entry].arrived = 1;
        let mut walk = Walk {
            constrained_left: sketch.constrained.len(),
            tolerance,
            placer: self,
            sketch,
            blocks,
            machine,
            offsets,
            allocs,
            block: blocks.entry,
            path: Path::default(),
            occupied: RegSet::EMPTY,
            pinned: RegSet::EMPTY,

            paid_for: machine.preferred,
            promised: RegSet::EMPTY,
        };
        for &block in sketch.postorder.iter().rev() {
            walk.block = block;
            walk.place_block()?;
        }
        (self.parallel.spares == Default::default()).then_some(())
    }
}

impl Walk<'_> {
    #[inline(always)]
    fn place_block(&mut self) -> Option<()> {
        let (block, data) = (self.block, &self.blocks[self.block]);

        (self.occupied, self.pinned) = self.entering(block);
        let start = &mut self.placer.starts[block];
        (self.path, start.through, start.first_note) =
            (start.path, self.occupied, self.placer.notes.len() as u32);
        let node = &self.sketch.nodes[block];
        if node.headed != 0 {
            self.pinned = self.occupied;
            self.placer.carried[Bit(node.headed.trailing_zeros() as u8)] = self.pinned;
        }
        if data.num_params != 0 {
            self.receive();
        }
        // A plain instruction writes as many places as any has, which may be those of the next block.
        let end = self.offsets[data.insts.end as usize] as usize;
        let next: [Allocation; Shape::MAX_OPS] = *self.allocs[end..].first_chunk()?;
        let range = data.insts.range();
        let own = self.sketch.steps[range.clone()]
            .iter()
            .zip(&self.offsets[range]);
        for (inst, (step, &offset)) in (data.insts.start..).zip(own) {
            if step.kind == Kind::Constrained {
                self.constrained(inst, offset as usize)?;
            } else {
                let values = self.plain(step, inst)?;
                let places =
                    self.allocs[offset as usize..].first_chunk_mut::<{ Shape::MAX_OPS }>()?;
                for (place, bit) in places.iter_mut().zip(values) {
                    *place = self.placer.homes[bit].place;
                }
            }
        }
        *self.allocs[end..].first_chunk_mut()? = next;
        self.leave()
    }

    /// The homes of the values that are live into `block`, and of those that the loops around it carry.
    #[inline]
    fn entering(&self, block: Block) -> (RegSet, RegSet) {
        let (node, Placer { homes, carried, .. }) = (&self.sketch.nodes[block], &*self.placer);
        let pinned = Bit::all_in(node.loops & !node.headed)
            .fold(RegSet::EMPTY, |all, own| all | carried[own]);
        (
            Bit::all_in(node.live_in).fold(pinned, |all, bit| all | homes[bit].set),
            pinned,
        )
    }

    #[inline(always)]
    fn homes_of(&self, [a, b, c, d]: [Bit; Shape::MAX_OPS]) -> RegSet {
        let homes = &self.placer.homes;
        homes[a].set | homes[b].set | homes[c].set | homes[d].set
    }

    /// Returns the values in whose homes the operands are.
    #[inline(always)]
    fn plain(&mut self, step: &Step, inst: u32) -> Option<[Bit; Shape::MAX_OPS]> {
        if self.path.absent.any() {
            self.reload(step, inst);
        }
        let dying = self.homes_of(step.dying) - self.pinned;
        self.occupied -= dying;
        if step.kind != Kind::Uses {
            let mut home =
                self.placer.homes[step.values[usize::from(step.reused) % Shape::MAX_OPS]].set;
            if step.kind == Kind::Def {
                home = self.choices(&step.def, RegSet::ALL - self.occupied, RegSet::EMPTY);
            } else if ((home & dying) - step.def.preference.lost).is_empty() {
                return self.copy_reused(step, inst, dying);
            }
            self.settle(&step.def, home.iter().next()?);
        }
        Some(step.values)
    }

    /// Places a def that may not be able to keep the register of the use which it reuses.
    #[inline(never)]
    fn copy_reused(
        &mut self,
        step: &Step,
        inst: u32,
        dying: RegSet,
    ) -> Option<[Bit; Shape::MAX_OPS]> {
        let (mut values, at) = (step.values, usize::from(step.reused) % Shape::MAX_OPS);
        let input = self.placer.homes[values[at]].set;
        let free = (RegSet::ALL - self.occupied - dying) | (input & dying);
        let home = self.choices(&step.def, free, input).iter().next()?;
        if !input.has(home) {
            self.emit(inst, Place::reg(input.first()), Place::reg(home));
            self.note(Purpose::Operands);
        }
        self.settle(&step.def, home);
        values[at] = step.def.bit;
        Some(values)
    }

    /// The best of the `free` registers for a value that can be in `near` without a move.
    #[inline(always)]
    fn choices(&self, def: &Def, free: RegSet, near: RegSet) -> RegSet {
        let preference = &def.preference;
        let safe = (free & self.machine.class(def.class.into())).sparing(preference.lost);
        let fit = safe.sparing(preference.unfit);
        let ordinary = (fit.prefer(self.paid_for))
            .sparing(self.promised | self.path.copies)
            .sparing(preference.shunned);
        let usual = self.placer.params[usize::from(preference.param)]
            .set()
            .or(self.placer.webs[usize::from(preference.web)].set());
        (safe & usual)
            .or(fit & near)
            .or(fit & preference.hint.set())
            .or(ordinary)
    }

    #[inline(always)]
    fn settle(&mut self, def: &Def, home: Reg) {
        debug_assert!(!self.occupied.has(home));
        let (set, place) = (home.set(), self.machine.allocations[home.index()]);
        self.placer.homes[def.bit] = Home {
            set,
            place,
            origin: MaybeReg::default(),
        };
        self.occupied |= set.when(def.is_used);
        self.paid_for |= set;
        self.path.absent -= set;
        self.path.stored -= set;
        self.path.copies -= set;
        if def.preference.params != 0 {
            self.suggest(def, home);
        }
    }

    /// A parameter would like its web's register, or else the home of the first of its arguments to get one.
    #[inline(never)]
    fn suggest(&mut self, def: &Def, home: Reg) {
        let mut link = def.preference.params;
        while link != 0 {
            let param;
            (param, link) = self.sketch.links[usize::from(link)];
            let wanted = &mut self.placer.params[usize::from(param)];
            let web = self.sketch.params[usize::from(param)].preference.web;
            *wanted = wanted
                .get()
                .or(self.placer.webs[usize::from(web)].get())
                .unwrap_or(home)
                .into();
        }
    }

    /// Brings the absent uses of a plain instruction home.
    #[inline(never)]
    fn reload(&mut self, step: &Step, inst: u32) {
        if step.kind != Kind::Uses {
            self.placer.homes[step.def.bit].set = RegSet::EMPTY;
        }
        let homes = self.homes_of(step.values) & self.path.absent;
        for home in homes.iter() {
            self.emit(inst, slot(home), Place::reg(home));
        }
        self.note(Purpose::Operands);
        self.path.absent = (self.path.absent & self.occupied) - homes;
        self.path.copies -= homes;
    }

    #[inline]
    fn emit(&mut self, inst: u32, from: Place, to: Place) {
        self.placer.moves.push(Move { inst, from, to });
    }

    /// Says what the moves since the last note are for.
    #[inline]
    fn note(&mut self, purpose: Purpose) {
        if self.placer.takes_notes {
            core::hint::cold_path();
            let (block, end) = (self.block, self.placer.moves.len());
            self.placer.notes.add(Note {
                block,
                end,
                purpose,
            });
        }
    }

    /// Where the value that lives in `home` is.
    #[inline]
    fn source(&self, home: Reg) -> Place {
        if self.path.absent.has(home) {
            slot(home)
        } else {
            Place::reg(home)
        }
    }

    /// Makes sure that the values of the `homes` are in their slots.
    #[inline]
    fn store(&mut self, homes: RegSet, inst: u32) {
        for home in (homes - self.path.stored).iter() {
            self.emit(inst, Place::reg(home), slot(home));
        }
        self.path.stored |= homes;
        self.placer.slots |= homes;
    }

    /// Counts the moves from this one on as such that the general path might have spared.
    #[inline]
    fn charge(&mut self, first: usize) -> Option<()> {
        let count =
            (self.placer.moves.len() - first) * usize::from(!self.blocks[self.block].is_cold);
        self.tolerance.moves = self.tolerance.moves.checked_sub(count)?;
        Some(())
    }

    /// Makes the parallel move, in which the `kept` registers must not change.
    #[inline]
    fn resolve(&mut self, kept: RegSet, inst: u32) -> Option<()> {
        let Placer {
            parallel, moves, ..
        } = self.placer;
        let before = moves.len();
        parallel
            .resolve(self.machine, self.paid_for - kept, inst, moves)
            .ok()?;
        self.path.copies = self.path.copies.when(moves.len() == before);
        Some(())
    }
}
