//! The plainest allocation, for the second try: every value lives in a slot.
//!
//! An instruction's uses are loaded before it and its defs stored after it, so no register holds
//! anything in between. That needs no liveness, no traces and no agreement at merges. Values that
//! stay in their block take turns in a slot, and each of the others has its own.

use crate::analysis::Facts;
use crate::assign::Plan;
use crate::error::{Error, ErrorKind};
use crate::lir::op::{Op, Value};
use crate::machine::RegSet;
use crate::moves::{Move, ParallelMove, Place};
use crate::resolve::SlotSizes;
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, Edit, Inst, Output, ProgPoint};

#[derive(Default)]
pub(crate) struct SpillAll {
    plan: Plan,
    parallel: ParallelMove,
    moves: Vec<Move>,
    /// By place; none for a value that has no slot yet.
    allocations: Vec<Allocation>,
    /// By class: the slots of local values that have died.
    free: [Vec<Allocation>; 3],
}

impl SpillAll {
    /// Adds to the edits of `output`, in no order but among those before one instruction.
    pub fn run(
        mut self,
        facts: &Facts,
        sizes: SlotSizes,
        output: &mut Output,
    ) -> Result<(), Error> {
        let Facts {
            blocks,
            cfg,
            code,
            machine,
            ..
        } = facts;
        self.allocations.extend(machine.allocations);
        (self.allocations).resize(Place::FIRST_HOME + code.num_values, Allocation::none());
        for block in code.order.iter().copied().chain(cfg.unreachable()) {
            for inst in blocks[block].insts.start..blocks[block].insts.end {
                let placed = self.inst(facts, (block, inst), sizes, output);
                placed.map_err(|kind| kind.at(block, inst))?;
            }
        }
        for class in 0..3 {
            for spare in self.parallel.spares.of_class(class) {
                self.allocations[spare.index()] = sizes.add(class, &mut output.num_spillslots)?;
            }
        }
        output.edits.extend(self.moves.iter().map(|step| {
            let [from, to] = [step.from, step.to].map(|place| self.allocations[place.index()]);
            (ProgPoint::before(Inst(step.inst)), Edit::Move { from, to })
        }));
        code.place_presets(&mut output.allocs);
        Ok(())
    }

    fn inst(
        &mut self,
        facts: &Facts,
        (block, inst): (Block, u32),
        sizes: SlotSizes,
        output: &mut Output,
    ) -> Result<(), ErrorKind> {
        let Facts {
            blocks,
            cfg,
            code,
            machine,
            ..
        } = facts;
        let span = code.inst_ops(blocks, block, inst);
        let (ops, is_last) = (&code.ops[span.range()], inst == blocks[block].insts.last());
        let calls = &code.calls[code.bodies[block].calls.range()];
        let call = calls.binary_search_by_key(&inst, |call| call.inst);
        let clobbers = call.map_or(RegSet::EMPTY, |index| {
            machine.translate(facts.code.clobber_sets[calls[index].clobbers as usize])
        });
        self.plan.make_from_nothing(machine, ops, clobbers)?;

        for (index, &op) in ops.iter().enumerate().filter(|(_, op)| !op.is_inert()) {
            let home = self.home(facts, op.value, sizes, output)?;
            let place = self.plan.places[index].get().map_or(home, Place::reg);
            output.allocs[code.offsets[inst as usize] as usize + op.position()] =
                self.allocations[place.index()];
        }
        if !cfg.is_reachable(block) {
            return Ok(());
        }
        self.transfer(facts, ops, Op::is_use, inst)?;
        let is_stored = |op: Op| !op.is_use() && code.values[op.value].is_used();
        if !is_last {
            self.transfer(facts, ops, is_stored, inst + 1)?;
        } else if let Some(merge) = blocks[block].merge_after() {
            for (param, arg) in code.params(blocks, merge).zip(code.args(block)) {
                if ![Value::NOTHING, param].contains(&arg.value) && code.values[param].is_used() {
                    let [from, to] =
                        [arg.value, param].map(|value| self.home(facts, value, sizes, output));
                    self.parallel.push(from?, to?, arg.class());
                }
            }
            (self.parallel).resolve(machine, RegSet::ALL, inst, &mut self.moves)?;
        } else if ops.iter().any(|&op| is_stored(op)) {
            for &succ in blocks.succs(block) {
                self.transfer(facts, ops, is_stored, blocks[succ].insts.start)?;
            }
        }
        for (index, op) in (span.start..).zip(ops).filter(|(_, op)| !op.is_inert()) {
            if takes_turns(facts, op.value) && code.values[op.value].last == index {
                self.free[op.class()].push(self.allocations[Place::home(op.value).index()]);
            }
        }
        Ok(())
    }

    /// Before `inst`, loads the `chosen` uses into their planned registers, or stores the defs.
    fn transfer(
        &mut self,
        facts: &Facts,
        ops: &[Op],
        chosen: impl Fn(Op) -> bool,
        inst: u32,
    ) -> Result<(), ErrorKind> {
        let mut done = RegSet::EMPTY;
        for (&op, place) in ops
            .iter()
            .zip(&self.plan.places)
            .filter(|(op, _)| chosen(**op))
        {
            if let Some(reg) = place.get().filter(|&reg| !done.has(reg)) {
                done |= reg.set();
                let ends = (Place::home(op.value), Place::reg(reg));
                let (from, to) = if op.is_use() { ends } else { (ends.1, ends.0) };
                self.parallel.push(from, to, op.class());
            }
        }
        (self.parallel).resolve(&facts.machine, RegSet::ALL, inst, &mut self.moves)
    }

    /// The slot of `value`, which it gets at its first mention.
    fn home(
        &mut self,
        facts: &Facts,
        value: Value,
        sizes: SlotSizes,
        output: &mut Output,
    ) -> Result<Place, ErrorKind> {
        let (home, class) = (Place::home(value), facts.code.values[value].class());
        if self.allocations[home.index()].is_none() {
            self.allocations[home.index()] =
                match self.free[class].pop_if(|_| takes_turns(facts, value)) {
                    Some(slot) => slot,
                    None => sizes.add(class, &mut output.num_spillslots)?,
                };
        }
        Ok(home)
    }
}

/// A parameter does not, as other blocks write its slot.
fn takes_turns(facts: &Facts, value: Value) -> bool {
    let info = &facts.code.values[value];
    info.last < facts.code.bodies[info.block].ops.end && !info.is_param()
}
