//! What walking the traces produces: everything but the stores, the slots and the edges' moves,
//! which resolution decides once it can see all of them.

use super::journal::Journal;
use crate::analysis::Facts;
use crate::lir::op::Value;
use crate::machine::{ROW, Reg, RegSet, agreeing};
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
index_type! {
    /// An [`Edge`].
    EdgeId
}

/// The contents of the register file, kept in [`Rows`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Contents {
    pub occupied: RegSet,
    rows: Span,
}

#[derive(Debug, Default)]
pub(crate) struct Rows(Vec<[Value; ROW]>);

impl Rows {
    #[inline]
    pub(super) fn save(&mut self, holders: &[Value; Reg::COUNT], occupied: RegSet) -> Contents {
        let (start, count) = (self.0.len(), occupied.end().div_ceil(ROW).max(1));
        if count == 1 {
            self.0.add(holders.as_chunks().0[0]);
            let rows = Span::new(start, start + 1);
            return Contents { occupied, rows };
        }
        // A large register file is worth comparing with the last one saved.
        let last = start
            .checked_sub(count)
            .map(|last| self.0[last..].as_flattened());
        if last.is_none_or(|last| (occupied - agreeing(last, holders)).any()) {
            holders.as_chunks().0[..count]
                .iter()
                .for_each(|&row| self.0.add(row));
        }
        let rows = Span::new(self.0.len() - count, self.0.len());
        Contents { occupied, rows }
    }

    /// The value in each register. Only the occupied ones are meaningful.
    #[inline]
    pub fn holders(&self, contents: Contents) -> &[Value] {
        self.0[contents.rows.range()].as_flattened()
    }

    pub fn find(&self, contents: Contents, value: Value) -> Option<Reg> {
        let holders = self.holders(contents);
        (contents.occupied.iter()).find(|reg| holders[reg.index()] == value)
    }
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
    /// The latest edge to arrive.
    pub(super) last_edge: PackedOption<EdgeId>,
    pub(super) num_edges: u32,
    num_loads: u32,
    /// The registers that are loaded at its head, and so need not be filled by its edges.
    pub reloaded: RegSet,
}

impl Entry {
    /// Whether one move at the head could replace several on the edges.
    #[inline]
    pub fn is_contested(&self) -> bool {
        (self.num_edges > 2) & (self.num_loads > 1)
    }
}

/// The state after a branch, from which its successors start.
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
    /// The previous edge to the same merge.
    pub(super) previous: PackedOption<EdgeId>,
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
    pub edges: Table<EdgeId, Edge>,
    pub loads: Vec<Load>,
    pub slot_args: Vec<SlotArg>,
    pub rows: Rows,
    /// The registers that can be written without making the prologue save another one.
    pub paid_for: RegSet,
    /// The spare slots that `moves` use.
    pub spares: Spares,
    pub journal: Journal,
}

impl Assignment {
    pub(super) fn reset(&mut self, Facts { blocks, code, .. }: &Facts) {
        // A branch has two successors or more, so this is seldom too few. No jump to a merge has one.
        let num_exits = ((blocks.num_edges - blocks.num_merge_edges()).div_ceil(2))
            .min(blocks.len().saturating_sub(blocks.num_merge_edges()));
        self.moves.clear();
        self.evictions.clear();
        self.journal.clear();
        self.homes.refill(code.num_values(), Home::default());
        self.born_in_slot.clear();
        self.slot_operands.clear();
        self.visits.refill(blocks.len(), Visit::default());
        self.entries.restart(blocks.num_merges + 1);
        self.exits.restart(num_exits);
        self.edges.restart(blocks.num_merge_edges());
        self.loads.clear();
        self.slot_args.clear();
        self.rows.0.restart(blocks.num_merges + 1 + num_exits);
    }

    /// The bytes that the records will have taken by the time that they are edits.
    #[inline]
    pub fn bytes(&self) -> usize {
        const MOVE: usize = size_of::<Move>() + size_of::<(ProgPoint, Edit)>();
        self.moves.len() * MOVE
            + self.loads.len() * (size_of::<Load>() + MOVE)
            + self.slot_args.len() * (size_of::<SlotArg>() + MOVE)
            + self.evictions.len() * (size_of::<Eviction>() + MOVE)
            // A buffer is held twice while it grows.
            + size_of_val(&self.rows.0[..]) * 2
    }

    #[inline]
    pub fn entry_of(&self, block: Block) -> Option<EntryId> {
        self.visits[block].entry.expand()
    }

    #[inline]
    pub fn edges_to(&self, entry: EntryId) -> impl Iterator<Item = &Edge> {
        let edge = |id: PackedOption<EdgeId>| id.expand().map(|id| &self.edges[id]);
        core::iter::successors(edge(self.entries[entry].last_edge), move |later| {
            edge(later.previous)
        })
    }

    #[inline]
    pub fn exit_of(&self, block: Block) -> Option<&Exit> {
        self.exits.get(self.visits[block].exit.expand()?.0 as usize)
    }

    #[inline]
    pub(super) fn add_entry(
        &mut self,
        block: Block,
        contents: Contents,
        params: RegSet,
        has_slot_params: bool,
    ) -> EntryId {
        debug_assert!(self.entry_of(block).is_none());
        let id = self.entries.next_key();
        self.visits[block].entry = id.into();
        self.entries.add(Entry {
            block,
            num_edges: 0,
            num_loads: 0,
            reloaded: RegSet::EMPTY,
            contents,
            params,
            has_slot_params,
            read: RegSet::EMPTY,
            last_edge: None.into(),
        });
        id
    }

    /// Adds an edge, which gets the loads and slot arguments that no earlier one has.
    #[inline]
    pub(super) fn add_edge(&mut self, from: Block, entry: EntryId, origin: Origin, right: RegSet) {
        let id = self.edges.next_key();
        let previous = core::mem::replace(&mut self.entries[entry].last_edge, id.into());
        let (loads, slot_args) =
            (self.edges.last()).map_or((0, 0), |last| (last.loads.end, last.slot_args.end));
        self.entries[entry].num_edges += 1;
        self.entries[entry].num_loads += self.loads.len() as u32 - loads;
        self.edges.add(Edge {
            from,
            entry,
            previous,
            origin,
            right,
            loads: Span::new(loads as usize, self.loads.len()),
            slot_args: Span::new(slot_args as usize, self.slot_args.len()),
        });
    }
}
