//! The fast path, for a small function whose values all fit in registers.
//!
//! Most functions are like that, and on them the many passes of the general path cost more than their
//! work does. Here each value gets one *home* register for its whole life, so that paths never
//! disagree and no trace has to go first. A value whose home is overwritten, as by a call, waits in
//! that register's slot until it is next used.
//!
//! Whatever is too large, too crowded, unusual or malformed makes a pass give up, with `None`. The
//! function then takes the general path, which alone reports errors.
//!
//! | Pass | Direction | Makes |
//! |---|---|---|
//! | [`read`] | backwards, as a search leaves each block | the [`sketch`]: liveness, and what each value asks of its home |
//! | [`place`] | forwards | the homes, the operands' places and the moves |
//! | [`write`] | by instruction | the slots and the edits |

mod explain;
mod locate;
mod place;
mod read;
mod sketch;
mod write;

use crate::analysis::calls::Calls;
use crate::analysis::code::{Body, Call, Code};
use crate::lir::blocks::Blocks;
use crate::lir::op::Shape;
use crate::machine::Machine;
use crate::moves::Move;
use crate::table::{Buffer, Span};
use crate::{Reason, tuning};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, Function, Output, PRegSet};
use sketch::{Bit, Kind};

/// How much worse than the general path the result may look before the attempt is given up.
#[derive(Clone, Copy)]
struct Tolerance {
    /// How many registers may have their values spilled, outside loops and cold blocks.
    slots: u32,

    /// The stores, and the moves on edges.
    moves: usize,
}

impl Tolerance {
    /// None if the function is too large for an attempt to be worth its time.
    #[inline]
    fn new(num_insts: usize, machine: &Machine, is_lenient: bool) -> Option<Self> {
        let (slots, insts_per_move, insts_per_reg) = if is_lenient {
            (
                tuning::LENIENT_SLOTS,
                tuning::LENIENT_INSTS_PER_MOVE,
                tuning::LENIENT_INSTS_PER_REG,
            )
        } else {
            (
                tuning::DIRECT_SLOTS,
                tuning::DIRECT_INSTS_PER_MOVE,
                tuning::DIRECT_INSTS_PER_REG,
            )
        };
        (num_insts <= (insts_per_reg * machine.class(0).count()) as usize).then(|| Self {
            slots,
            moves: (tuning::DIRECT_MOVES + num_insts as u32 / insts_per_move) as usize,
        })
    }

    #[inline]
    fn slots(&self, block: &sketch::Node) -> u32 {
        if block.loops == 0 { self.slots } else { 0 }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Direct {
    reader: read::Reader,
    sketch: sketch::Sketch,
    placer: place::Placer,
    writer: write::Writer,
    locator: locate::Locator,
    pub records_reasons: bool,
}

/// A function that has taken the fast path.
struct Finished<'a, F: ?Sized> {
    function: &'a F,
    blocks: &'a Blocks,
    machine: &'a Machine,
    output: &'a Output,
    sketch: &'a sketch::Sketch,
    placer: &'a place::Placer,
    writer: &'a write::Writer,
}

impl<F: ?Sized> Finished<'_, F> {
    fn notes_of(&self, block: Block) -> &[place::Note] {
        let notes = &self.placer.notes[self.placer.starts[block].first_note as usize..];
        &notes[..notes.partition_point(|note| note.block == block)]
    }

    /// The moves that were made while placing `block`.
    fn moves_of(&self, block: Block) -> &[Move] {
        let earlier = &self.placer.notes[..self.placer.starts[block].first_note as usize];
        let start = earlier.last().map_or(0, |note| note.end);
        &self.placer.moves[start..self.notes_of(block).last().map_or(start, |note| note.end)]
    }
}

impl Direct {
    /// Fills `output`, unless the function has to take the general path.
    pub fn run<F: Function + ?Sized>(
        &mut self,
        function: &F,
        (blocks, machine, calls): (&Blocks, &mut Machine, &mut Calls),
        is_lenient: bool,
        (output, reasons): (&mut Output, &mut Vec<Reason>),
    ) -> Option<()> {
        (!blocks.has_gaps && machine.number([true; 3], [0; 3])).then_some(())?;
        let tolerance = Tolerance::new(blocks.num_insts, machine, is_lenient)?;
        let Output {
            inst_alloc_offsets: offsets,
            allocs,
            ..
        } = output;
        // Each entry of both is written before it is read.
        offsets.resize(blocks.num_insts + 1, 0);
        (self.reader).read(
            function,
            (blocks, machine, calls),
            tolerance,
            &mut self.sketch,
            offsets,
        )?;
        let mut end = 0;
        offsets[blocks.num_insts] = 0;
        for count in offsets.iter_mut() {
            end += core::mem::replace(count, end);
        }
        allocs.resize(end as usize + Shape::MAX_OPS, Allocation::none());
        self.placer.takes_notes = self.records_reasons | !function.debug_value_labels().is_empty();
        self.placer.run(
            &self.sketch,
            (blocks, machine),
            tolerance,
            (offsets, allocs),
        )?;
        for &(inst, position, preg) in &self.sketch.presets {
            allocs[offsets[inst as usize] as usize + position] = Allocation::reg(preg);
        }
        allocs.truncate(end as usize);
        offsets.pop();
        self.writer
            .lay_out(function, machine, &self.placer, output)?;
        self.writer
            .write_edits(machine, &self.placer, &mut output.edits);
        output.debug_locations.clear();
        output.stats = Default::default();
        if self.placer.takes_notes {
            self.use_notes(function, (blocks, machine), output, reasons);
        }
        Some(())
    }

    #[cold]
    fn use_notes<F: Function + ?Sized>(
        &mut self,
        function: &F,
        (blocks, machine): (&Blocks, &Machine),
        output: &mut Output,
        reasons: &mut Vec<Reason>,
    ) {
        let mut locations = core::mem::take(&mut output.debug_locations);
        let done = Finished {
            function,
            blocks,
            machine,
            output,
            sketch: &self.sketch,
            placer: &self.placer,
            writer: &self.writer,
        };
        if self.records_reasons {
            let unsorted = done.reasons();
            reasons.extend(self.writer.order().map(|index| unsorted[index]));
        }
        if !function.debug_value_labels().is_empty() {
            self.locator.locate(&done, &mut locations);
        }
        output.debug_locations = locations;
    }

    /// Tells `code` what frequencies and traces depend on: the last function's calls and trivial blocks.
    pub fn outline(&self, blocks: &Blocks, code: &mut Code) {
        let mut constrained = self.sketch.constrained.iter().rev().peekable();
        code.bodies.refill(blocks.len(), Body::default());
        for &block in self.sketch.postorder.iter().rev() {
            let (data, first) = (&blocks[block], code.calls.len());
            while let Some(own) =
                constrained.next_if(|own| data.insts.range().contains(&(own.inst as usize)))
            {
                let call = Call {
                    block,
                    inst: own.inst,
                    op: 0,
                    num_defs: 0,
                    clobbers: PRegSet::empty(),
                };
                code.calls.extend(own.has_clobbers.then_some(call));
            }
            let jump = &self.sketch.steps[data.insts.start as usize];
            let is_bare = jump.kind == Kind::Uses && jump.values[0] == Bit::NONE;
            code.bodies[block].calls = Span::new(first, code.calls.len());
            code.bodies[block].is_trivial = data.only_jumps() && is_bare;
        }
    }

    /// How many traces the usual builder would make of the last function.
    #[cfg(feature = "cranelift")]
    pub fn num_traces(&self) -> usize {
        self.sketch.num_traces
    }
}
