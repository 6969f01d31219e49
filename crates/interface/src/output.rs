//! The result of allocation. It is defined here because one of its methods takes a `Function`.

use crate::{Allocation, Block, Edit, Function, Inst, InstOrEdit, ProgPoint};
use alloc::vec::Vec;
use core::mem::swap;
use core::ops::Range;

/// Where every operand lives, and the moves to insert.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Output {
    /// The size of the spill area, in units.
    pub num_spillslots: usize,
    /// The moves to insert, sorted by position.
    pub edits: Vec<(ProgPoint, Edit)>,
    /// The place of each operand, in instruction order.
    pub allocs: Vec<Allocation>,
    /// Where each instruction's part of `allocs` starts.
    pub inst_alloc_offsets: Vec<u32>,
    /// Label, start, end and place of each labelled value, sorted by label and position.
    pub debug_locations: Vec<(u32, ProgPoint, ProgPoint, Allocation)>,
    /// Ion's counters.
    pub stats: Stats,
}

impl Output {
    /// The places of the operands of `inst`.
    pub fn inst_allocs(&self, inst: Inst) -> &[Allocation] {
        let offsets = &self.inst_alloc_offsets[inst.index()..];
        let end = offsets.get(1).map_or(self.allocs.len(), |&n| n as usize);
        &self.allocs[offsets[0] as usize..end]
    }

    /// The instructions of `block` with the inserted moves between them.
    pub fn block_insts_and_edits(&self, func: &impl Function, block: Block) -> OutputIter<'_> {
        let range = func.block_insns(block);
        let first = range.first();
        let start = ProgPoint::before(first);
        OutputIter {
            edits: &self.edits[self.edits.partition_point(|edit| edit.0 < start)..],
            insts: first.index()..first.index() + range.len(),
        }
    }

    /// Takes the result in `other` and leaves it these buffers.
    #[doc(hidden)]
    pub fn swap_with(&mut self, other: &mut published::Output) {
        self.num_spillslots = other.num_spillslots;
        swap(&mut self.edits, &mut other.edits);
        swap(&mut self.allocs, &mut other.allocs);
        swap(&mut self.inst_alloc_offsets, &mut other.inst_alloc_offsets);
        swap(&mut self.debug_locations, &mut other.debug_locations);
        self.stats = Stats::of(other);
    }
}

/// See [`Output::block_insts_and_edits`].
pub struct OutputIter<'a> {
    edits: &'a [(ProgPoint, Edit)],
    insts: Range<usize>,
}

impl<'a> Iterator for OutputIter<'a> {
    type Item = InstOrEdit<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let inst = Inst::new(self.insts.clone().next()?);
        match self.edits {
            [(at, edit), rest @ ..] if *at <= ProgPoint::before(inst) => {
                self.edits = rest;
                Some(InstOrEdit::Edit(edit))
            }
            _ => {
                self.insts.start += 1;
                Some(InstOrEdit::Inst(inst))
            }
        }
    }
}

macro_rules! stats {
    ($($counter:ident)*) => {
        /// Ion's counters. As in the published crate, the type has no public name.
        #[derive(Clone, Copy, Debug, Default)]
        #[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct Stats {
            $(pub $counter: usize,)*
            /// Always 0, as Ion 0.14 knows no cold blocks.
            pub splits_cold: usize,
        }

        impl Stats {
            fn of(output: &published::Output) -> Self {
                Self { $($counter: output.stats.$counter,)* splits_cold: 0 }
            }
        }
    };
}

stats! {
    livein_blocks livein_iterations initial_liverange_count merged_bundle_count
    process_bundle_count process_bundle_reg_probes_fixed process_bundle_reg_success_fixed
    process_bundle_bounding_range_probe_start_any process_bundle_bounding_range_probes_any
    process_bundle_bounding_range_success_any process_bundle_reg_probe_start_any
    process_bundle_reg_probes_any process_bundle_reg_success_any evict_bundle_event
    evict_bundle_count splits splits_clobbers splits_hot splits_conflicts splits_defs splits_all
    final_liverange_count final_bundle_count spill_bundle_count spill_bundle_reg_probes
    spill_bundle_reg_success blockparam_ins_count blockparam_outs_count halfmoves_count
    edits_count
}
