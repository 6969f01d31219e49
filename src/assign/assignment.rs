//! What walking the traces produces: everything but the stores, the slots and the edges' moves,
//! which resolution decides once it can see all of them.

use super::regs::{Move, Place, ROW, Reg, RegSet, agreeing};
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::table::{Buffer, NONE, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, Edit, ProgPoint};

/// The contents of the register file, kept by [`Assignment::save`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Contents {
    pub occupied: RegSet,
    rows: Span,
}

/// Which registers still hold what they held on entering the last merge. Reading one of them makes
/// it `needed` there.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub(crate) struct Origin {
    /// The index of that merge's [`Entry`].
    pub entry: u32,
    pub untouched: RegSet,
}

/// The state in which a merge, or the function, starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub contents: Contents,
    /// The registers that hold a parameter.
    pub params: RegSet,
    /// Whether any parameter starts in its home slot.
    pub has_slot_params: bool,
    /// The registers that are read before they are written. Edges mend only these.
    pub needed: RegSet,
    /// The latest [`Edge`] to arrive, or `NONE`.
    pub last_edge: u32,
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
    /// The index of the merge's [`Entry`].
    pub entry: u32,
    /// The previous edge to the same merge, or `NONE`.
    pub previous: u32,
    pub origin: Origin,
    /// The registers that already hold what the merge wants.
    pub right: RegSet,
    /// Its part of [`Assignment::transfers`]: first into registers, then into parameters' slots.
    pub transfers: Span,
}

/// One part of an edge's parallel move.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    /// The value, and in the top bit whether it is known to be in its home slot.
    value: u32,
    pub from: Place,
    pub to: Place,
}

impl Transfer {
    const STORED: u32 = 1 << 31;

    pub fn new(value: Value, from: Place, to: Place, is_stored: bool) -> Self {
        Self {
            value: value.0 | (u32::from(is_stored) * Self::STORED),
            from,
            to,
        }
    }

    pub fn value(self) -> Value {
        Value(self.value & !Self::STORED)
    }

    pub fn is_stored(self) -> bool {
        self.value & Self::STORED != 0
    }
}

/// A point at which a value must be in its home slot and may not be yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Eviction {
    pub value: Value,
    pub block: Block,
    /// The index of a move that would store it there, whose target is `Place::UNDECIDED`.
    pub store: u32,
    /// The [`Entry`] at which that store would make its register needed, or `NONE`.
    pub entry: u32,
}

/// A labelled value is in a register as each of these instructions starts. With `Reg::NONE` it is
/// only in its slot, and the instruction is its last use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Residence {
    pub value: Value,
    pub reg: Reg,
    pub insts: Span,
}

/// Indices of a block's [`Entry`] and [`Exit`], or `NONE`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visit {
    pub entry: u32,
    pub exit: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Assignment {
    /// The moves inside blocks. Those before one instruction are in the order of execution.
    pub moves: Vec<Move>,
    pub evictions: Vec<Eviction>,
    /// The values that are defined in their home slot, and so need no store.
    pub born_in_slot: Vec<Value>,
    /// The operands that are in a home slot, by index in `Output::allocs`.
    pub slot_operands: Vec<(u32, Value)>,
    pub visits: Table<Block, Visit>,
    pub entries: Vec<Entry>,
    pub exits: Vec<Exit>,
    pub edges: Vec<Edge>,
    pub transfers: Vec<Transfer>,
    pub residences: Vec<Residence>,
    /// The registers that can be written without making the prologue save another one.
    pub opened: RegSet,
    /// A bit for each spare slot that `moves` use.
    pub spares: u8,
    rows: Vec<[Value; ROW]>,
}

impl Assignment {
    pub fn reset(&mut self, code: &Flat) {
        let num_blocks = code.num_blocks();
        // A branch has two successors or more, so this is seldom too few.
        let num_exits = (code.num_edges() - code.num_merge_edges).div_ceil(2);
        self.moves.clear();
        self.evictions.clear();
        self.born_in_slot.clear();
        self.slot_operands.clear();
        self.visits.refill(
            num_blocks,
            Visit {
                entry: NONE,
                exit: NONE,
            },
        );
        self.entries.restart(code.num_merges + 1);
        self.exits.restart(num_exits);
        self.edges.restart(code.num_merge_edges);
        self.transfers.clear();
        self.residences.clear();
        self.rows.restart(code.num_merges + 1 + num_exits);
    }

    /// The bytes that the records will have taken by the time that they are edits.
    #[inline]
    pub fn cost(&self) -> usize {
        const MOVE: usize = size_of::<Move>() + size_of::<(ProgPoint, Edit)>();
        self.moves.len() * MOVE
            + self.transfers.len() * (size_of::<Transfer>() + MOVE)
            + size_of_val(&self.evictions[..])
            // A buffer is held twice while it grows, and each residence becomes a debug location.
            + size_of_val(&self.rows[..]) * 2
            + self.residences.len() * (size_of::<Residence>() * 3)
    }

    pub fn has_slot_params(&self) -> bool {
        self.entries.iter().any(|entry| entry.has_slot_params)
    }

    #[inline]
    pub fn save(&mut self, holders: &[Value; Reg::COUNT], occupied: RegSet) -> Contents {
        let (start, count) = (self.rows.len(), occupied.end().div_ceil(ROW).max(1));
        // A large register file is worth comparing with the last one saved.
        if count > 1
            && start >= count
            && (occupied - agreeing(self.rows[start - count..].as_flattened(), holders)).is_empty()
        {
            return Contents {
                occupied,
                rows: Span::new(start - count, start),
            };
        }
        for &row in &holders.as_chunks().0[..count] {
            self.rows.add(row);
        }
        Contents {
            occupied,
            rows: Span::new(start, start + count),
        }
    }

    /// The value in each register. Only the occupied ones are meaningful.
    #[inline]
    pub fn holders(&self, contents: Contents) -> &[Value] {
        self.rows[contents.rows.range()].as_flattened()
    }

    pub fn find(&self, contents: Contents, value: Value) -> Option<Reg> {
        let holders = self.holders(contents);
        contents
            .occupied
            .iter()
            .find(|reg| holders[reg.index()] == value)
    }

    #[inline]
    pub fn add_entry(
        &mut self,
        block: Block,
        contents: Contents,
        params: RegSet,
        has_slot_params: bool,
    ) {
        self.visits[block].entry = self.entries.len() as u32;
        self.entries.add(Entry {
            contents,
            params,
            has_slot_params,
            needed: RegSet::EMPTY,
            last_edge: NONE,
        });
    }

    /// Adds an edge whose transfers start at `first_transfer` and end with the latest.
    #[inline]
    pub fn add_edge(
        &mut self,
        from: Block,
        entry: u32,
        origin: Origin,
        right: RegSet,
        first_transfer: usize,
    ) {
        let previous = core::mem::replace(
            &mut self.entries[entry as usize].last_edge,
            self.edges.len() as u32,
        );
        let transfers = Span::new(first_transfer, self.transfers.len());
        self.edges.add(Edge {
            from,
            entry,
            previous,
            origin,
            right,
            transfers,
        });
    }

    /// Sorts the residences by value and position, and joins those that touch.
    pub fn join_residences(&mut self) {
        self.residences
            .sort_unstable_by_key(|residence| (residence.value, residence.insts.start));
        self.residences.dedup_by(|next, last| {
            let touches =
                (last.value, last.reg, last.insts.end) == (next.value, next.reg, next.insts.start);
            if touches {
                last.insts.end = next.insts.end;
            }
            touches
        });
    }

    /// Notes that `regs` are read in a state that comes from `origin`.
    #[inline]
    pub fn read(&mut self, origin: Origin, regs: RegSet) {
        self.entries[origin.entry as usize].needed |= regs & origin.untouched;
    }
}
