//! Checks debug locations.
//!
//! A location `(label, from, to, place)` says that `place` holds a value with that label whenever
//! an instruction `i` with `from <= before(i) < to` starts, after the edits before it. Cranelift
//! reads it so. Where the function gives one label to several values at once, any of them will do.

use super::{CheckError, Fault, Holds, fault_at};
use crate::allocator::proof::Term;
use alloc::vec::Vec;
use core::ops::Range;
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, MachineEnv, OperandKind, Output, PReg, PRegSet,
    ProgPoint, RegClass, VReg,
};

const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// A part of a location, within one block, in which nothing writes its place.
struct Probe {
    label: u32,
    insts: Range<usize>,
    place: Allocation,
    /// What the place holds, by class. None at all if the block is unreachable.
    terms: Option<[Option<Term>; 3]>,
}

#[derive(Default)]
pub(super) struct Probes {
    /// By their first instruction.
    all: Vec<Probe>,
    /// The classes that the function has. It need not know the slots of others.
    classes: [bool; 3],
}

/// One entry of `Function::debug_value_labels`.
struct Request {
    label: u32,
    start: usize,
    end: usize,
    /// A label goes by the number alone, whatever class it names.
    vreg: usize,
    /// The greatest `end` of this and all earlier requests for the label.
    reach: usize,
}

impl Probes {
    pub fn new<F: Function + ?Sized>(
        f: &F,
        env: &MachineEnv,
        output: &Output,
    ) -> Result<Self, CheckError> {
        let mut probes = Self::default();
        let (mut bounds, mut writes) = (Vec::new(), Vec::new());
        for insts in (0..f.num_blocks()).map(|block| f.block_insns(Block::new(block))) {
            bounds.extend([insts.first().index(), insts.last().index() + 1]);
            for inst in insts.iter() {
                let clobbers = f.inst_clobbers(inst).into_iter().map(Allocation::reg);
                writes.extend(clobbers.map(|place| (place, inst.index() + 1)));
                for (operand, &place) in f.inst_operands(inst).iter().zip(output.inst_allocs(inst))
                {
                    probes.classes[operand.class() as usize] = true;
                    writes.extend(
                        (operand.kind() == OperandKind::Def).then_some((place, inst.index() + 1)),
                    );
                }
            }
        }
        let first_inst_from = |point: ProgPoint| point.to_index().div_ceil(2) as usize;
        let edits = output.edits.iter();
        writes.extend(edits.map(|&(point, Edit::Move { to, .. })| (to, first_inst_from(point))));
        bounds.sort_unstable();
        writes.sort_unstable();

        let classes = CLASSES
            .into_iter()
            .filter(|&class| probes.classes[class as usize]);
        let widest = classes
            .map(|class| f.spillslot_size(class))
            .fold(1, usize::max);
        let is_kept =
            |reg: PReg| PRegSet::from(env).contains(reg) || env.fixed_stack_slots.contains(&reg);
        let next_write = |place: Allocation, at: usize| {
            let next = writes.get(writes.partition_point(|&write| write <= (place, at)))?;
            (next.0 == place).then_some(next.1)
        };
        let next_change = |place: Allocation, at: usize| match (place.as_reg(), place.as_stack()) {
            (Some(reg), _) if !is_kept(reg) => Some(at + 1),
            (_, Some(slot)) => {
                let near = slot.index().saturating_sub(widest - 1)
                    ..slot
                        .index()
                        .saturating_add(widest)
                        .min(output.num_spillslots);
                let near = near.map(|index| Allocation::stack(regalloc2::SpillSlot::new(index)));
                near.filter_map(|place| next_write(place, at)).min()
            }
            _ => next_write(place, at),
        };
        let mut previous = (0, ProgPoint::from_index(0));
        for &(label, from, to, place) in &output.debug_locations {
            let (mut at, end) = (first_inst_from(from), first_inst_from(to));
            if (label, from) < previous || to < from || end > f.num_insts() {
                return Err(Fault::DebugOrder(label).anywhere());
            }
            previous = (label, to);
            while at < end {
                let bound = bounds
                    .get(bounds.partition_point(|&bound| bound <= at))
                    .copied();
                let stop = [bound, next_change(place, at)]
                    .into_iter()
                    .flatten()
                    .fold(end, usize::min);
                probes.all.push(Probe {
                    label,
                    insts: at..stop,
                    place,
                    terms: None,
                });
                at = stop;
            }
        }
        probes.all.sort_by_key(|probe| probe.insts.start);
        Ok(probes)
    }

    pub fn read(&mut self, inst: Inst, mut read: impl FnMut(Allocation, RegClass) -> Option<Term>) {
        let first = self
            .all
            .partition_point(|probe| probe.insts.start < inst.index());
        for probe in self.all[first..]
            .iter_mut()
            .take_while(|probe| probe.insts.start == inst.index())
        {
            let term = |class| self.classes[class as usize].then(|| read(probe.place, class))?;
            probe.terms = Some(CLASSES.map(term));
        }
    }

    pub fn check<F: Function + ?Sized>(&self, f: &F, holds: Holds<'_>) -> Result<(), CheckError> {
        let requests = requests(f);
        for &Probe {
            label,
            ref insts,
            place,
            terms,
        } in &self.all
        {
            let (Some(terms), mut at) = (terms, insts.start) else {
                continue;
            };
            while at < insts.end {
                let begun = requests.partition_point(|r| (r.label, r.start) <= (label, at));
                let next = (requests[..begun].iter().rev())
                    .take_while(|request| request.label == label && request.reach > at)
                    .filter(|request| request.end > at && request.vreg < f.num_vregs())
                    .flat_map(|request| CLASSES.map(|class| (request, class)))
                    .find_map(|(request, class)| {
                        holds(terms[class as usize]?, VReg::new(request.vreg, class)).ok()?;
                        Some(request.end)
                    });
                at = next
                    .ok_or_else(|| fault_at(f, Fault::DebugValue(label, place), Inst::new(at)))?;
            }
        }
        Ok(())
    }
}

/// Sorted by label and start.
fn requests<F: Function + ?Sized>(f: &F) -> Vec<Request> {
    let request = |&(value, start, end, label): &(VReg, Inst, Inst, u32)| Request {
        label,
        start: start.0 as usize,
        end: end.0 as usize,
        vreg: value.vreg(),
        reach: 0,
    };
    let mut requests: Vec<Request> = f.debug_value_labels().iter().map(request).collect();
    requests.sort_unstable_by_key(|request| (request.label, request.start));
    for same_label in requests.chunk_by_mut(|a, b| a.label == b.label) {
        let mut reach = 0;
        for request in same_label {
            reach = request.end.max(reach);
            request.reach = reach;
        }
    }
    requests
}
