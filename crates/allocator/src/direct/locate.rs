//! Debug locations, from a replay of the finished code.

use super::Finished;
use super::place::slot;
use crate::lir::op::Op;
use crate::moves::Place;
use crate::resolve::{DebugLocation, LEAST_LOCATIONS};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst, ProgPoint};

/// A virtual register is in a place as each of these instructions starts.
#[derive(Clone, Copy, Debug)]
struct Stay {
    vreg: u32,
    insts: Span,
    place: Place,
}

#[derive(Debug, Default)]
pub(super) struct Locator {
    stays: Vec<Stay>,
    /// The stays that last to the end of each block.
    ends: Table<Block, Span>,
    /// The stays that have begun, and end when their place is overwritten.
    open: Vec<Stay>,
}

impl Locator {
    pub fn locate<F: Function + ?Sized>(
        &mut self,
        done: &Finished<'_, F>,
        out: &mut Vec<DebugLocation>,
    ) {
        self.stays.clear();
        self.ends.refill(done.blocks.len(), Span::default());
        for &block in done.sketch.postorder.iter().rev() {
            self.enter(done, block);
            self.replay(done, block);
        }
        self.stays.retain(|stay| !stay.insts.is_empty());
        self.stays
            .sort_unstable_by_key(|stay| (stay.vreg, stay.insts.start, stay.place.index()));
        let labels = done.function.debug_value_labels();
        for &(vreg, from, to, label) in labels {
            let vreg = vreg.vreg() as u32;
            let first = self.stays.partition_point(|stay| stay.vreg < vreg);
            let mut start = from.0;
            for stay in self.stays[first..]
                .iter()
                .take_while(|stay| stay.vreg == vreg)
            {
                let end = stay.insts.end.min(to.0);
                start = start.max(stay.insts.start);
                if start < end && out.len() < labels.len().max(LEAST_LOCATIONS) {
                    let [from, to] = [start, end].map(|inst| ProgPoint::before(Inst(inst)));
                    out.add((
                        label,
                        from,
                        to,
                        done.writer.allocation(done.machine, stay.place),
                    ));
                    start = end;
                }
            }
        }
    }

    /// The values that are live into a block are where its first edge has put them.
    fn enter<F: Function + ?Sized>(&mut self, done: &Finished<'_, F>, block: Block) {
        let (start, head) = (&done.placer.starts[block], done.blocks[block].insts.start);
        let present = (start.through - start.path.absent).iter().map(Place::reg);
        for place in present.chain((start.through & start.path.stored).iter().map(slot)) {
            let before = &self.stays[self.ends[start.first_from].range()];
            let vreg = before
                .iter()
                .find(|stay| stay.place == place)
                .map(|stay| stay.vreg);
            self.write(place, vreg, head);
        }
        let first_param = done.sketch.nodes[block].first_param as usize;
        for (index, param) in (first_param..).zip(done.function.block_params(block)) {
            if let Some(home) = done.placer.params[index]
                .get()
                .filter(|_| done.sketch.params[index].is_used)
            {
                self.write(Place::reg(home), Some(param.vreg() as u32), head);
            }
        }
    }

    fn replay<F: Function + ?Sized>(&mut self, done: &Finished<'_, F>, block: Block) {
        let insts = done.blocks[block].insts;
        // Those that go at the head of a successor only pass its parameters.
        let mut moves = done.moves_of(block).iter().peekable();
        for inst in insts.start..insts.end {
            while let Some(step) = moves.next_if(|step| step.inst == inst) {
                let source = self.open.iter().find(|stay| stay.place == step.from);
                self.write(step.to, source.map(|stay| stay.vreg), inst);
            }
            let clobbers = done
                .machine
                .translate(done.function.inst_clobbers(Inst(inst)));
            clobbers
                .iter()
                .for_each(|reg| self.write(Place::reg(reg), None, inst + 1));
            let operands = done.function.inst_operands(Inst(inst)).iter();
            for (&operand, place) in operands.zip(done.output.inst_allocs(Inst(inst))) {
                let op = Op::new(operand, 0);
                if let Some(reg) = done
                    .machine
                    .number_of(place.index())
                    .get()
                    .filter(|_| !op.is_use())
                {
                    let is_value = (op.value.0 as usize) < done.function.num_vregs();
                    self.write(Place::reg(reg), is_value.then_some(op.value.0), inst + 1);
                }
            }
        }
        let first = self.stays.len();
        for mut stay in self.open.drain(..) {
            stay.insts.end = insts.end;
            self.stays.add(stay);
        }
        self.ends[block] = Span::new(first, self.stays.len());
    }

    /// From the start of `inst` on, `place` holds `vreg`.
    fn write(&mut self, place: Place, vreg: Option<u32>, inst: u32) {
        if let Some(index) = self.open.iter().position(|stay| stay.place == place) {
            let mut stay = self.open.swap_remove(index);
            stay.insts.end = inst;
            self.stays.add(stay);
        }
        let insts = Span {
            start: inst,
            end: inst,
        };
        self.open
            .extend(vreg.map(|vreg| Stay { vreg, insts, place }));
    }
}
