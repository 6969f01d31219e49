//! Runs each block once on terms, and makes a claim of each use.

use crate::error::{CheckError, Fault};
use crate::graph::{BlockData, Graph, NONE};
use crate::marks::Marks;
use crate::rules::{Rules, placed};
use crate::state::State;
use crate::terms::{Param, Source, Terms};
use regalloc2::OperandKind::{Def, Use};
use regalloc2::OperandPos::{Early, Late};
use regalloc2::{Block, Edit, Function, Inst, OperandConstraint, PRegSet, ProgPoint, RegClass};

struct Walk<'a, F: ?Sized, M> {
    rules: Rules<'a, F>,
    terms: &'a mut Terms,
    state: &'a mut State,
    marks: &'a mut M,
    block: Block,
    inst: Inst,
    /// The index of the next edit, its point, and how many have been made.
    next_edit: usize,
    due: ProgPoint,
    edits_made: usize,
}

pub(crate) fn walk<'a, F: Function + ?Sized>(
    rules: Rules<'a, F>,
    graph: &Graph,
    terms: &'a mut Terms,
    state: &'a mut State,
    marks: &'a mut impl Marks,
) -> Result<(), CheckError> {
    let edits = &rules.output.edits;
    if !edits.is_sorted_by_key(|edit| edit.0) {
        return Err(Fault::EditOrder.anywhere());
    }
    let (mut next_input, mut next_inst) = (terms.first_input, 0);
    let (block, inst) = (Block(0), Inst(0));
    let mut walk = Walk {
        rules,
        terms,
        state,
        marks,
        block,
        inst,
        next_edit: 0,
        due: ProgPoint::before(inst),
        edits_made: 0,
    };
    walk.go_to_edit(0);
    for (block, data) in (0..).zip(&graph.blocks) {
        (walk.block, walk.inst) = (Block(block), Inst(data.insts[0]));
        if core::mem::replace(&mut next_inst, data.insts[1]) != data.insts[0] {
            walk.go_to_edit(edits.partition_point(|edit| edit.0 < ProgPoint::before(walk.inst)));
        }
        if data.parent != NONE {
            walk.state.enter_from(block, data.parent);
        } else if data.is_reachable {
            walk.state.enter_root(block, next_input);
            next_input += walk.state.width() as u32;
        }
        walk.run_block(data)
            .map_err(|fault| fault.at(walk.block, walk.inst))?;
    }
    if let Some(place) = walk.rules.stray() {
        let names = |&&(_, Edit::Move { from, to }): &&(_, Edit)| from == place || to == place;
        let inst = edits
            .iter()
            .find(names)
            .map_or(Inst(NONE), |edit| edit.0.inst());
        return Err(graph.fault_at(Fault::NotAllocatable(place), inst));
    } else if walk.edits_made != edits.len() {
        return Err(Fault::EditOrder.anywhere());
    }
    Ok(())
}

impl<F: Function + ?Sized, M: Marks> Walk<'_, F, M> {
    #[inline]
    fn go_to_edit(&mut self, index: usize) {
        let edit = self.rules.output.edits.get(index);
        (self.next_edit, self.due) = (
            index,
            edit.map_or(ProgPoint::from_index(NONE), |edit| edit.0),
        );
    }

    /// An unreachable block has only its constraints and the form of its edits tested.
    #[inline(never)]
    fn run_block(&mut self, data: &BlockData) -> Result<(), Fault> {
        if data.num_params != 0 && data.is_reachable {
            let block = self.block.0;
            for (index, &value) in (0..).zip(self.rules.function.block_params(self.block)) {
                self.terms.define_param(Param {
                    block,
                    index,
                    value,
                })?;
            }
        }
        for inst in (data.insts[0]..data.insts[1]).map(Inst) {
            self.inst = inst;
            while self.due <= ProgPoint::before(inst) {
                self.edit(self.next_edit, data.is_reachable)?;
                self.edits_made += 1;
                self.go_to_edit(self.next_edit + 1);
            }
            if !(data.is_reachable && self.run_if_plain(inst)?) {
                self.run_any(data.is_reachable)?;
            }
        }
        if self.due <= ProgPoint::after(self.inst) {
            return Err(Fault::EditAfterTerminator);
        } else if data.num_succs != 0 {
            self.state.leave();
        }
        Ok(())
    }

    #[inline(never)]
    fn edit(&mut self, index: usize, is_reachable: bool) -> Result<(), Fault> {
        let Edit::Move { from, to } = self.rules.output.edits[index].1;
        if let Some(constant) = self.marks.made_by(index) {
            let to = self.rules.making(from, to, constant.class())?;
            if is_reachable {
                self.state.write(to, self.terms.make(constant));
            }
            return Ok(());
        }
        let [from, to] = self.rules.ends(from, to)?;
        if is_reachable {
            let mut term = self.state.read(from, self.terms);
            if M::OBSERVES {
                self.marks.copies(index, term);
                term = self.terms.add(Source::Copied(term, index as u32));
            }
            self.state.write(to, term);
        }
        Ok(())
    }

    /// The usual case of [`Self::run_any`]: early uses and at most one late def, all in allocatable
    /// registers. For any other instruction it changes nothing, makes only claims that are due, and
    /// returns false.
    #[inline(always)]
    fn run_if_plain(&mut self, inst: Inst) -> Result<bool, Fault> {
        if M::OBSERVES {
            let (rules, state, terms) = (&mut self.rules, &*self.state, &mut *self.terms);
            let read = |place, class| Some(state.read(rules.cells(place, class).ok()?, terms));
            self.marks.starts(inst, read);
        }
        let (operands, places, first) = self.rules.operands(inst)?;
        let mut result = None;
        for (origin, (&operand, &place)) in (first..).zip(operands.iter().zip(places)) {
            let Some(reg) = self.rules.allocatable(place) else {
                return Ok(false);
            };
            match Rules::<F>::plain(operand, reg, places) {
                Some((Use, value)) if self.terms.claim(self.state.reg(reg), value, origin) => {}
                Some((Def, value)) if result.is_none() => result = Some((value, reg)),
                _ => return Ok(false),
            }
        }
        if self.rules.has_scratch || self.marks.safepoint(inst).is_some() {
            return Ok(false);
        }
        if self.rules.function.inst_clobbers(inst) != PRegSet::empty() {
            let clobbers = self.rules.function.inst_clobbers(inst);
            if result.is_some_and(|(_, reg)| clobbers.contains(reg)) {
                return Ok(false);
            }
            self.state.wipe(&clobbers);
        }
        if let Some((value, reg)) = result {
            self.state.set_reg(reg, self.terms.define_new(value)?);
        }
        Ok(true)
    }

    /// Reads the early uses, lets the collector run, reads the late uses, and then writes. That order
    /// is as good as any, once no def overlaps an operand that is still needed.
    #[inline(never)]
    fn run_any(&mut self, is_reachable: bool) -> Result<(), Fault> {
        let (operands, places, first) = self.rules.operands(self.inst)?;
        self.rules.constraints(operands, places, |operand| {
            let is_free = operand.kind() == Def || operand.constraint() == OperandConstraint::Any;
            is_free && self.marks.is_constant(operand.vreg())
        })?;
        if !is_reachable {
            return Ok(());
        }
        let mut clobbers = self.rules.function.inst_clobbers(self.inst);
        let mut lost = self.rules.scratch;
        for &operand in operands {
            match (operand.as_fixed_nonallocatable(), operand.kind()) {
                (Some(reg), Def) => clobbers.add(reg),
                // Cranelift names a register as a use even where it writes it, as it does the pinned one.
                (Some(reg), Use) if !self.rules.allocatable.contains(reg) => lost.add(reg),
                (Some(_), Use) => {}
                (None, Def) => self.terms.expect_new(operand.vreg())?,
                (None, Use) => {}
            }
        }
        self.rules.overlaps(operands, places, &clobbers)?;
        for pos in [Early, Late] {
            if pos == Late {
                self.collect()?;
            }
            for (index, operand, place) in placed(operands, places) {
                if (operand.kind(), operand.pos()) == (Use, pos) {
                    let cells = self.rules.cells(place, operand.class())?;
                    let term = self.state.read(cells, self.terms);
                    if !self.terms.claim(term, operand.vreg(), first + index as u32) {
                        return Err(Fault::WrongValue(operand.vreg(), place, self.block));
                    }
                }
            }
        }
        self.state.wipe(&(clobbers | lost));
        for (&operand, &place) in operands.iter().zip(places) {
            if operand.kind() == Def && operand.as_fixed_nonallocatable().is_none() {
                let term = self.terms.define(operand.vreg());
                if place.is_some() {
                    self.state
                        .write(self.rules.cells(place, operand.class())?, term);
                }
            }
        }
        Ok(())
    }

    /// At a safepoint, a reference lives on only in the listed places.
    fn collect(&mut self) -> Result<(), Fault> {
        let Some(listed) = self.marks.safepoint(self.inst) else {
            return Ok(());
        };
        let first = self.state.listed.len();
        for (index, &(_, place)) in listed.iter().enumerate() {
            let cells = self.rules.cells(place, RegClass::Int).ok();
            let cells = cells.filter(|_| index == 0 || listed[index - 1].1 < place);
            let held = self
                .state
                .read(cells.ok_or(Fault::WrongReference(place))?, self.terms);
            let term = self.terms.add(Source::Listed(held, (first + index) as u32));
            self.state.listed.push((self.inst, place, term));
        }
        self.state.collect(self.inst, self.terms);
        for index in first..self.state.listed.len() {
            let (_, place, term) = self.state.listed[index];
            self.state
                .write(self.rules.cells(place, RegClass::Int)?, term);
        }
        Ok(())
    }
}
