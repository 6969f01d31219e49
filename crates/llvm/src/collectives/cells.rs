//! Cuts each object into cells at the offsets where accesses start and end, so that the fields of
//! a structure are followed one by one, and tells which cells an access reaches.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::limits::{Cuts, Limit};
use super::pointers::{Pointers, Target};
use super::program::*;

/// The most cells of one object. The last takes all that is left.
const MAX_CELLS: usize = 128;
/// Through how many copies in a row a structure keeps its cuts.
const COPY_ROUNDS: usize = 3;

pub struct CellData {
    pub object: Object,
    pub bytes: Range<i64>,
    /// Whether some access of a known size starts here, as one to a field does.
    is_named: bool,
}

/// The cells that an access may reach.
#[derive(Default)]
pub struct Access {
    pub cells: SmallVec<[Cell; 2]>,
    /// The bytes, if it is known to reach all of these cells and nothing else.
    pub exactly: Option<Range<i64>>,
}

pub struct Cells<'p> {
    program: &'p Program,
    pub pointers: Pointers,
    pub all: PrimaryMap<Cell, CellData>,
    of: SecondaryMap<Object, Range<usize>>,
}

impl Inst {
    /// What it reads, and what it writes.
    pub fn accesses(&self) -> [Option<(Operand, Extent)>; 2] {
        match *self {
            Self::Load {
                address, extent, ..
            } => [Some((address, extent)), None],
            Self::Store {
                address, extent, ..
            } => [None, Some((address, extent))],
            Self::Copy {
                target,
                source,
                extent,
            } => [Some((source, extent)), Some((target, extent))],
            _ => [None, None],
        }
    }
}

impl<'p> Cells<'p> {
    pub fn new(program: &'p Program, pointers: Pointers, limits: &mut Cuts) -> Self {
        let insts = || program.blocks.values().flat_map(|block| &block.insts);
        let bytes = |target: Target, extent| target.bytes(&program.objects[target.object], extent);
        // Each cut also says whether an access of a known size starts there.
        let mut cuts = SecondaryMap::<Object, Vec<(i64, bool)>>::new();
        // Says whether there was room for the cut.
        let cut = |cuts: &mut Vec<(i64, bool)>, at: i64, is_named| {
            match cuts.binary_search_by_key(&at, |cut| cut.0) {
                Ok(index) => cuts[index].1 |= is_named,
                Err(index) if cuts.len() < MAX_CELLS => cuts.insert(index, (at, is_named)),
                Err(_) => return false,
            }
            true
        };
        for block in program.blocks.values() {
            for (address, extent) in block.insts.iter().flat_map(Inst::accesses).flatten() {
                for target in pointers.of(address) {
                    let ((range, is_exact), cuts) =
                        (bytes(target, extent), &mut cuts[target.object]);
                    if !(cut(cuts, range.start, is_exact) & cut(cuts, range.end, false)) {
                        limits.add(Limit::Fields, block.source);
                    }
                }
            }
        }

        let copy = |inst: &Inst| {
            let [Some((source, extent)), Some((target, _))] = inst.accesses() else {
                return None;
            };
            let (&[source], &[target]) = (&pointers.of(source)[..], &pointers.of(target)[..])
            else {
                return None;
            };
            let ((from, true), (to, true)) = (bytes(source, extent), bytes(target, extent)) else {
                return None;
            };
            Some([(source.object, from), (target.object, to)])
        };
        let copies: Vec<_> = insts().filter_map(copy).collect();
        for _ in 0..COPY_ROUNDS {
            let forward = copies.iter().map(|[source, target]| (source, target));
            for (from, to) in forward.clone().chain(forward.rev().map(|(a, b)| (b, a))) {
                for (at, is_named) in cuts[from.0]
                    .clone()
                    .into_iter()
                    .filter(|cut| from.1.contains(&cut.0))
                {
                    cut(&mut cuts[to.0], at - from.1.start + to.1.start, is_named);
                }
            }
        }

        let (mut all, mut of) = (PrimaryMap::<Cell, _>::new(), SecondaryMap::new());
        for (object, cuts) in cuts.iter().filter(|(_, cuts)| !cuts.is_empty()) {
            let (first, size) = (all.len(), program.objects[object].size());
            let (mut start, mut is_named) = (0, true);
            for &(end, next_is_named) in cuts
                .iter()
                .filter(|cut| (1..size).contains(&cut.0))
                .chain([&(size, false)])
            {
                all.push(CellData {
                    object,
                    bytes: start..end,
                    is_named,
                });
                (start, is_named) = (end, next_is_named);
            }
            of[object] = first..all.len();
        }
        Self {
            program,
            pointers,
            all,
            of,
        }
    }

    pub fn of(&self, object: Object) -> impl Iterator<Item = Cell> + use<> {
        self.of[object].clone().map(Cell::new)
    }

    pub fn access(&self, targets: &[Target], extent: Extent) -> Access {
        let mut access = Access::default();
        for &target in targets {
            let (bytes, is_exact) = target.bytes(&self.program.objects[target.object], extent);
            let range = self.of[target.object].clone();
            let cells = &self.all.as_values_slice()[range.clone()];
            let first = cells.partition_point(|cell| cell.bytes.end <= bytes.start);
            let last = cells.partition_point(|cell| cell.bytes.start < bytes.end);
            if first < last && !bytes.is_empty() {
                access
                    .cells
                    .extend((range.start + first..range.start + last).map(Cell::new));
                let fits = (cells[first].bytes.start..cells[last - 1].bytes.end) == bytes;
                access.exactly = (is_exact && fits && targets.len() == 1).then_some(bytes);
            }
        }
        access
    }

    /// What a store writes. Agreeing on the start of an array counts for the rest of it too, unless
    /// the program names an element there: a loop over the part in use seems to reach it all.
    pub fn written(&self, address: Operand, extent: Extent, write: Write) -> Access {
        let targets = self.pointers.of(address);
        if write != Write::Agree {
            return self.access(&targets, extent);
        }
        let mut access = Access::default();
        for target in targets {
            access.cells.extend(self.access(&[target], extent).cells);
            let field = self.program.objects[target.object].field(target.start);
            let is_rest = |&cell: &Cell| {
                let CellData {
                    bytes, is_named, ..
                } = &self.all[cell];
                !is_named && target.start < bytes.start && bytes.end <= field.end
            };
            access.cells.extend(self.of(target.object).filter(is_rest));
        }
        access
    }
}
