//! Proves claims of the form "at this point, this cell holds that value", backwards.
//!
//! A claim follows its cell to the last write. A def settles it, a clobber refutes it, and a move
//! hands it on to the move's source. At the head of a block it becomes one claim per predecessor,
//! about the branch argument if the value is a parameter. A claim met a second time is taken as
//! true, which is induction over the length of the path. One that reaches the entry is false, and
//! so is one about an earlier instance of a value: on the first trip there was none.
//!
//! A claim about a reference also stops at each safepoint, which must list its cell.
//!
//! A claim jumps in one step over all the blocks in which nothing can happen to it, so the cost
//! does not grow with live values times blocks. Assumes that [`Rules::check`] has passed.

use super::graph::Graph;
use super::rules::{Rules, is_among, move_class, place_of};
use super::{CheckError, Fault};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{vec, vec::Vec};
use core::ops::Range;
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, OperandKind, OperandPos, PRegSet, ProgPoint, RegClass,
    VReg,
};

/// The number of writes before a point, with the blocks in rank order.
type Time = u32;

#[derive(Clone, Copy)]
enum Source {
    Clobber,
    Def(VReg),
    /// The place that is read, the class, and the edit's index.
    Move(Allocation, RegClass, u32),
    Safepoint(Inst),
}

struct Write {
    rank: u32,
    source: Source,
    /// The first value claimed of this move; later ones go to [`Flow::seen`].
    claimed: Option<VReg>,
    /// Whether anything but a constant is claimed of it.
    is_ordinary: bool,
}

impl Write {
    fn new(rank: u32, source: Source) -> Self {
        Self {
            rank,
            source,
            claimed: None,
            is_ordinary: false,
        }
    }
}

#[derive(Clone, Copy)]
struct Claim {
    rank: u32,
    time: Time,
    cell: u32,
    /// One numbered `VReg::MAX` stands for any value of its class.
    value: VReg,
}

/// A claim that is proved, or whose proof is under way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Seen {
    /// About a cell at the head of the block with this rank.
    Head(u32, u32, VReg),
    Write(Time, VReg),
    Safepoint(Time, u32, VReg),
}

pub(super) struct Flow<'a, F: ?Sized> {
    rules: &'a Rules<'a, F>,
    graph: &'a Graph,
    writes: Vec<Write>,
    /// By cell: the times of its writes, ascending.
    histories: Vec<Vec<Time>>,
    /// The times of the safepoints, ascending.
    safepoints: Vec<Time>,
    /// Each safepoint and cell that the placement lists, and whether a claim has passed it.
    listed: BTreeMap<(Inst, u32), bool>,
    /// The safepoint that refuted the last claim, if one did.
    unlisted: Option<(Inst, u32, VReg)>,
    /// By rank: when the block ends.
    block_ends: Vec<Time>,
    /// By instruction: when it starts, after the edits before it.
    inst_starts: Vec<Time>,
    /// By value: the rank of the block that has it as a parameter, and its index there.
    params: Vec<Option<(u32, u32)>>,
    seen: BTreeSet<Seen>,
    /// What the current proof has assumed, to be taken back if it fails.
    assumed: Vec<Seen>,
    open: Vec<Claim>,
}

impl<'a, F: Function + ?Sized> Flow<'a, F> {
    /// Records every write in a reachable block.
    pub fn new(rules: &'a Rules<'a, F>, graph: &'a Graph) -> Self {
        let f = rules.function;
        let mut flow = Self {
            rules,
            graph,
            writes: Vec::new(),
            histories: Vec::new(),
            safepoints: Vec::new(),
            listed: BTreeMap::new(),
            unlisted: None,
            block_ends: Vec::new(),
            inst_starts: vec![0; f.num_insts()],
            params: vec![None; f.num_vregs()],
            seen: BTreeSet::new(),
            assumed: Vec::new(),
            open: Vec::new(),
        };
        for (rank, &block) in (0..).zip(&graph.blocks) {
            for (index, param) in (0..).zip(f.block_params(block)) {
                if let Some(entry) = flow.params.get_mut(param.vreg()) {
                    *entry = Some((rank, index));
                }
            }
            flow.record_block(rank, block);
            flow.block_ends.push(flow.writes.len() as Time);
        }
        flow
    }

    fn record_block(&mut self, rank: u32, block: Block) {
        let rules = self.rules;
        let (insts, edits) = (rules.function.block_insns(block), &rules.output.edits);
        let mut next = edits.partition_point(|edit| edit.0 < ProgPoint::before(insts.first()));
        for inst in insts.iter() {
            // Any instruction may overwrite a scratch register.
            let mut scratch = PRegSet::empty();
            while let Some(&(point, Edit::Move { from, to })) = edits.get(next)
                && point <= ProgPoint::before(inst)
            {
                let class = move_class(from, to);
                let made = rules.marks.made_by(next).map(Source::Def);
                self.record(
                    rank,
                    to,
                    class,
                    made.unwrap_or(Source::Move(from, class, next as u32)),
                );
                if is_among(to, rules.scratch) {
                    scratch = rules.scratch;
                }
                next += 1;
            }
            self.inst_starts[inst.index()] = self.writes.len() as Time;
            if rules.marks.is_safepoint(inst) {
                self.safepoints.push(self.writes.len() as Time);
                self.writes.push(Write::new(rank, Source::Safepoint(inst)));
            }
            for reg in rules.function.inst_clobbers(inst) | scratch {
                self.record(rank, Allocation::reg(reg), reg.class(), Source::Clobber);
            }
            for (_, operand, place) in rules.operands(inst) {
                if operand.kind() == OperandKind::Def {
                    self.record(rank, place, operand.class(), Source::Def(operand.vreg()));
                }
            }
        }
    }

    fn record(&mut self, rank: u32, place: Allocation, class: RegClass, source: Source) {
        for cell in self.rules.checked_cells(place, class) {
            if self.histories.len() <= cell as usize {
                self.histories.resize(cell as usize + 1, Vec::new());
            }
            self.histories[cell as usize].push(self.writes.len() as Time);
            self.writes.push(Write::new(rank, source));
        }
    }

    /// Proves that every use finds its value and that every move reads one.
    pub fn check(&mut self) -> Result<(), CheckError> {
        let (rules, graph) = (self.rules, self.graph);
        self.read_references()?;
        for (rank, &block) in (0..).zip(&graph.blocks) {
            for inst in rules.function.block_insns(block).iter() {
                for (_, operand, place) in rules.operands(inst) {
                    if operand.kind() == OperandKind::Use {
                        let value = operand.vreg();
                        let outlasts =
                            operand.pos() == OperandPos::Late && rules.marks.is_safepoint(inst);
                        let time = self.inst_starts[inst.index()] + Time::from(outlasts);
                        self.push(rank, time, place, value);
                        self.prove().map_err(|through| match self.unlisted {
                            Some((safepoint, cell, value)) => {
                                Fault::UnlistedReference(value, place_of(cell))
                                    .at(through, safepoint)
                            }
                            None => Fault::WrongValue(value, place, through).at(block, inst),
                        })?;
                    }
                }
            }
        }
        if let Some((&(inst, cell), _)) = self.listed.iter().find(|entry| !entry.1) {
            return Err(self.fault_at(Fault::WrongReference(place_of(cell)), inst));
        }
        if rules.marks.has_constants() {
            self.check_constants()?;
        }
        for time in 0..self.writes.len() {
            let write = &self.writes[time];
            // A move that has carried a value to a use needs no further proof.
            if let (Source::Move(from, class, edit), None) = (write.source, write.claimed) {
                let (rank, inst) = (write.rank, rules.output.edits[edit as usize].0.inst());
                self.push(rank, time as Time, from, VReg::new(VReg::MAX, class));
                if let Err(through) = self.prove()
                    && !rules.saves_or_restores(edit as usize)
                {
                    return Err(
                        Fault::UndefinedMove(from, through).at(graph.blocks[rank as usize], inst)
                    );
                }
            }
        }
        Ok(())
    }

    fn read_references(&mut self) -> Result<(), CheckError> {
        let mut previous = None;
        for entry @ &(inst, place) in self.rules.marks.references() {
            match self.rules.cells(place, RegClass::Int) {
                Ok(cells) if previous.replace(entry) < Some(entry) => {
                    self.listed.extend(cells.map(|cell| ((inst, cell), false)));
                }
                _ => return Err(self.fault_at(Fault::WrongReference(place), inst)),
            }
        }
        Ok(())
    }

    /// Looks at what the uses have claimed of each move. A store that they claim for a constant
    /// serves a parameter or an operand, as there is no reload for it to serve.
    fn check_constants(&self) -> Result<(), CheckError> {
        for write in &self.writes {
            let Source::Move(from, _, edit) = write.source else {
                continue;
            };
            let (point, Edit::Move { to, .. }) = self.rules.output.edits[edit as usize];
            let fault = match write.claimed {
                None if self.rules.on_stack(to) => Fault::UnreadStore(to),
                Some(constant) if !write.is_ordinary && self.rules.on_stack(from) => {
                    Fault::ConstantOnStack(constant, from)
                }
                _ => continue,
            };
            return Err(self.fault_at(fault, point.inst()));
        }
        Ok(())
    }

    fn fault_at(&self, fault: Fault, inst: Inst) -> CheckError {
        match self.graph.owner(inst) {
            Some(block) => fault.at(block, inst),
            None => fault.anywhere(),
        }
    }

    /// Proves that `place` holds `value` when `inst` starts, or names the block that refutes it.
    pub fn holds(
        &mut self,
        rank: u32,
        inst: Inst,
        place: Allocation,
        value: VReg,
    ) -> Result<(), Block> {
        self.push(rank, self.inst_starts[inst.index()], place, value);
        self.prove()
    }

    /// The first instruction after the first of `insts`, which lie in one block, that may find
    /// something else in `cells`; else the end of `insts`.
    pub fn next_change(&self, cells: Range<u32>, insts: Range<usize>) -> usize {
        let starts = &self.inst_starts[insts.clone()];
        let next = cells.filter_map(|cell| self.writes_around(cell, starts[0]).1);
        next.min().map_or(insts.end, |time| {
            insts.start + starts.partition_point(|&start| start <= time)
        })
    }

    /// The last write to `cell` before `time`, and the one after that.
    fn writes_around(&self, cell: u32, time: Time) -> (Option<Time>, Option<Time>) {
        let history = self.histories.get(cell as usize);
        history.map_or((None, None), |history| around(history, time))
    }

    fn push(&mut self, rank: u32, time: Time, place: Allocation, value: VReg) {
        let cells = self.rules.checked_cells(place, value.class());
        self.open.extend(cells.map(|cell| Claim {
            rank,
            time,
            cell,
            value,
        }));
    }

    fn prove(&mut self) -> Result<(), Block> {
        self.assumed.clear();
        while let Some(claim) = self.open.pop() {
            if !self.step(claim) {
                self.open.clear();
                for seen in self.assumed.drain(..) {
                    if let (false, Seen::Write(time, _)) = (self.seen.remove(&seen), seen) {
                        self.writes[time as usize].claimed = None;
                    }
                }
                return Err(self.graph.blocks[claim.rank as usize]);
            }
        }
        Ok(())
    }

    /// Whether `seen` is new.
    fn assume(&mut self, seen: Seen) -> bool {
        let new = match seen {
            Seen::Write(time, value) => match &mut self.writes[time as usize].claimed {
                first @ None => first.replace(value).is_none(),
                Some(first) => *first != value && self.seen.insert(seen),
            },
            Seen::Head(..) | Seen::Safepoint(..) => self.seen.insert(seen),
        };
        self.assumed.extend(new.then_some(seen));
        new
    }

    /// Settles `claim` or replaces it by earlier ones. False if it is refuted.
    fn step(&mut self, claim: Claim) -> bool {
        let Claim {
            rank, cell, value, ..
        } = claim;
        let (mut before, mut after) = self.writes_around(cell, claim.time);
        if self.rules.marks.may_move(value) {
            let (earlier, later) = around(&self.safepoints, claim.time);
            (before, after) = (before.max(earlier), after.into_iter().chain(later).min());
        }
        let rank_of = |time: Time| self.writes[time as usize].rank;
        let Some(time) = before.filter(|&time| rank_of(time) == rank) else {
            let low = before.map_or(0, rank_of);
            return self.leave_block(claim, low, after.map_or(u32::MAX, rank_of));
        };
        let any = value.vreg() == VReg::MAX;
        match self.writes[time as usize].source {
            Source::Clobber => false,
            Source::Def(def) => def == value || (any && def.class() == value.class()),
            Source::Safepoint(inst) => {
                let Some(passed) = self.listed.get_mut(&(inst, cell)) else {
                    self.unlisted = Some((inst, cell, value));
                    return false;
                };
                *passed = true;
                if self.assume(Seen::Safepoint(time, cell, value)) {
                    self.open.push(Claim { time, ..claim });
                }
                true
            }
            Source::Move(from, class, _) => {
                self.writes[time as usize].is_ordinary |= !self.rules.marks.is_constant(value);
                if class == value.class() && self.assume(Seen::Write(time, value)) {
                    self.push(rank, time, from, value);
                }
                class == value.class()
            }
        }
    }

    /// Takes `claim` out through the head of its block. No block that ranks strictly between
    /// `low` and `high` writes its cell.
    fn leave_block(&mut self, claim: Claim, mut low: u32, mut high: u32) -> bool {
        let (f, graph) = (self.rules.function, self.graph);
        let param = self.params.get(claim.value.vreg()).copied().flatten();
        match param {
            Some((rank, _)) if rank <= claim.rank => low = low.max(rank),
            Some((rank, _)) => high = high.min(rank),
            None => {}
        }
        let at_end = |flow: &Self, rank: u32, value| Claim {
            rank,
            time: flow.block_ends[rank as usize],
            value,
            ..claim
        };
        let dominator = graph.skip(claim.rank, low, high);
        if dominator != claim.rank {
            self.open.push(at_end(self, dominator, claim.value));
        } else if claim.rank == 0 {
            return false;
        } else if self.assume(Seen::Head(claim.rank, claim.cell, claim.value)) {
            for &(pred, succ) in graph.preds(claim.rank) {
                let value = match param {
                    Some((rank, index)) if rank == claim.rank => {
                        let block = graph.blocks[pred as usize];
                        let branch = f.block_insns(block).last();
                        f.branch_blockparams(block, branch, succ as usize)[index as usize]
                    }
                    _ => claim.value,
                };
                self.open.push(at_end(self, pred, value));
            }
        }
        true
    }
}

/// The last of `times` before `time`, and the one after that.
fn around(times: &[Time], time: Time) -> (Option<Time>, Option<Time>) {
    let (before, after) = times.split_at(times.partition_point(|&other| other < time));
    (before.last().copied(), after.first().copied())
}
