//! What walking the traces produces: everything but the stores, the slots and the edges' moves,
//! which resolution decides once it can see all of them.

use super::contents::{Contents, Rows};
use super::journal::Journal;
use crate::analysis::Facts;
use crate::lir::op::Value;
use crate::machine::{Reg, RegSet};
use crate::moves::{Move, Place, Spares};
use crate::table::{Buffer, Span, Table, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;
use regalloc2::{Block, Edit, ProgPoint};

index_type! {
    /// An [`Entry`]. The first is the function's.
    EntryId
}
index_type! {
    /// An [`Exit`].
    ExitId
}

/// Which registers still hold what they held on entering the last merge. Reading one of them makes
/// the edges to that merge fill it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub(crate) struct Origin {
    pub entry: EntryId,
    pub untouched: RegSet,
}

impl Origin {
    /// The entry that has to supply `reg`, if one has.
    #[inline]
    pub fn of(self, reg: Reg) -> Option<EntryId> {
        self.untouched.has(reg).then_some(self.entry)
    }
}

/// The state in which a merge, or the function, starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub block: Block,
    pub contents: Contents,
    /// The registers that hold a parameter.
    pub params: RegSet,
    /// Whether any parameter starts in its home slot.
    pub has_slot_params: bool,
    /// The registers that an instruction or a move reads before the next merge.
    pub read: RegSet,
    /// The predecessor whose state it was made from, and whether that edge needs no move or store.
    pub first: Block,
    pub is_first_exact: bool,
    /// Whether it was planned for a loop.
    pub is_planned: bool,
    /// Its part of [`Assignment::edges`].
    pub edges: Span,
}

/// The state at the end of a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    pub contents: Contents,
    /// The registers whose value is known to be in its home slot too.
    pub clean: RegSet,
    pub origin: Origin,
}

/// A jump to a merge.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub from: Block,
    pub entry: EntryId,
    pub origin: Origin,
    /// The registers that already hold what the merge wants.
    pub right: RegSet,
    /// Its parts of [`Assignment::loads`] and [`Assignment::slot_args`].
    pub loads: Span,
    pub slot_args: Span,
}

/// A register that an edge has to fill.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub from: Place,
    pub to: Reg,
}

/// An argument for a parameter that starts in its home slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlotArg {
    pub param: Value,
    pub value: Value,
    /// Its register, if it is in one.
    pub reg: Option<Reg>,
    /// Whether it is known to be in its own home slot.
    pub is_stored: bool,
}

/// A point at which a value must be in its home slot and may not be yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Eviction {
    pub value: Value,
    pub block: Block,
    pub inst: u32,
    /// How many of [`Assignment::moves`] a store here would follow.
    pub moves_before: u32,
    pub reg: Reg,
    /// The entry that would have to supply the register for it.
    pub entry: PackedOption<EntryId>,
}

/// What has been done with a value's home slot.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Home(u8);

impl Home {
    /// The value is defined there, and so needs no store.
    pub const BIRTHPLACE: Home = Home(1);
    pub const EVICTED_TO: Home = Home(2);
    pub const READ: Home = Home(4);

    #[inline]
    pub fn is(self, other: Home) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub(super) fn mark(&mut self, other: Home) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Visit {
    pub entry: PackedOption<EntryId>,
    pub exit: PackedOption<ExitId>,
}

#[derive(Debug, Default)]
pub(crate) struct Assignment {
    /// The moves inside blocks. Those before one instruction are in the order of execution.
    pub moves: Vec<Move>,
    pub evictions: Vec<Eviction>,
    pub homes: Table<Value, Home>,
    pub born_in_slot: Vec<Value>,
    /// The operands that are in a home slot, by index in `Output::allocs`.
    pub slot_operands: Vec<(u32, Value)>,
    pub visits: Table<Block, Visit>,
    pub entries: Table<EntryId, Entry>,
    pub exits: Table<ExitId, Exit>,
    pub edges: Vec<Edge>,
    pub loads: Vec<Load>,
    pub slot_args: Vec<SlotArg>,
    pub rows: Rows,
    /// The registers that can be written without making the prologue save another one.
    pub paid_for: RegSet,
    /// Whether the walk was [frugal](super::frugal). An exit then leaves out some of its clean registers.
    pub is_frugal: bool,
    /// The spare slots that `moves` use.
    pub spares: Spares,
    pub journal: Journal,
}

impl Assignment {
    pub(super) fn reset(
        &mut self,
        Facts {
            blocks, cfg, code, ..
        }: &Facts,
    ) {
        self.moves.clear();
        self.evictions.clear();
        self.journal.clear();
        self.homes.refill(code.num_values, Home::default());
        self.born_in_slot.clear();
        self.slot_operands.clear();
        self.visits.refill(blocks.len(), Visit::default());
        self.entries.clear();
        self.exits.restart(cfg.order.len());
        self.edges.restart(blocks.num_merge_edges);
        self.loads.clear();
        self.slot_args.clear();
        self.rows.restart(blocks.len());
    }

    /// The bytes that the records will have taken by the time that they are edits.
    #[inline]
    pub fn bytes(&self) -> usize {
        const MOVE: usize = size_of::<Move>() + size_of::<(ProgPoint, Edit)>();
        self.moves.len() * MOVE
            + self.loads.len() * (size_of::<Load>() + MOVE)
            + self.slot_args.len() * (size_of::<SlotArg>() + MOVE)
            + self.evictions.len() * (size_of::<Eviction>() + MOVE)
            + self.rows.bytes()
    }

    #[inline]
    pub fn entry_of(&self, block: Block) -> Option<EntryId> {
        self.visits[block].entry.expand()
    }

    #[inline]
    pub fn edges_to(&self, entry: EntryId) -> &[Edge] {
        &self.edges[self.entries[entry].edges.range()]
    }

    /// There is none for an edge block, nor where a trace simply goes on to the only successor.
    #[inline]
    pub fn exit_of(&self, block: Block) -> Option<&Exit> {
        self.exits.get(self.visits[block].exit.expand()?.0 as usize)
    }

    #[inline]
    pub(super) fn add_entry(&mut self, entry: Entry) -> EntryId {
        debug_assert!(self.entry_of(entry.block).is_none());
        let id = self.entries.next_key();
        self.visits[entry.block].entry = id.into();
        self.entries.add(entry);
        self.journal.saved = entry.contents;
        id
    }

    /// Whether `value` is known to be in its home slot, given whether its register is clean.
    #[inline]
    pub(super) fn is_stored(&self, value: Value, is_clean: bool) -> bool {
        is_clean | self.homes[value].is(Home::BIRTHPLACE)
    }

    /// Requires the value in `reg` to be in its home slot before `inst`, after the moves so far.
    #[inline]
    pub(super) fn evict(
        &mut self,
        (value, reg): (Value, Reg),
        (block, inst): (Block, u32),
        origin: Origin,
    ) {
        let home = &mut self.homes[value];
        if !home.is(Home::BIRTHPLACE) {
            home.mark(Home::EVICTED_TO);
            self.evictions.add(Eviction {
                value,
                block,
                inst,
                moves_before: self.moves.len() as u32,
                reg,
                entry: origin.of(reg).into(),
            });
        }
    }

    /// Where to read the live `value` from, given the register that holds it, if one does.
    #[inline]
    pub(super) fn source(&mut self, value: Value, current: RegSet) -> Place {
        if current.any() {
            return Place::reg(current.first());
        }
        self.homes[value].mark(Home::READ);
        Place::home(value)
    }

    pub(super) fn define_in_slot(&mut self, value: Value) {
        self.homes[value].mark(Home::BIRTHPLACE);
        self.born_in_slot.add(value);
    }
}
