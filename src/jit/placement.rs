//! Applies a problem's marks to any valid allocation of it.
//!
//! Each use is followed backwards through moves and block parameters to the definition of its
//! value. The places that a reference passes at a safepoint are that safepoint's map: no other copy
//! is ever read again. A move into a register that only a constant passes becomes the making of
//! that constant, and the trail ends there. What no trail reaches, such as the constant's store, is
//! left out.

use super::error::Error;
use super::graph::Graph;
use super::history::{Found, History, Point};
use crate::allocator::proof::CheckError;
use crate::lir::Problem;
use crate::lir::marks::{Kind, Kinds};
use alloc::collections::BTreeMap;
use alloc::string::ToString;
use alloc::{vec, vec::Vec};
use core::mem::take;
use core::ops::Range;
use hashbrown::HashSet;
use regalloc2::{
    Allocation, Edit, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos, Output,
    PReg, ProgPoint, VReg,
};

/// A safepoint, a place, and the reference that is there.
type Root = (Inst, Allocation, VReg);

/// An allocation of a [`Problem`] with its marks applied.
///
/// [`Function::compile`](super::Function::compile) makes one for you. Use it directly for another
/// machine, or with a function that is in SSA form already.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placement {
    /// The allocation, in which `Allocation::none()` stands for a constant. A move from it makes
    /// the constant. A use there, which may be anywhere, gets the constant itself. The instruction
    /// of a def there is left out.
    pub output: Output,
    /// The constant that a move makes, by the move's index in `output.edits`.
    pub remade: BTreeMap<usize, VReg>,
    /// Each safepoint with each place that holds a live reference there, in rising order.
    pub references: Vec<(Inst, Allocation)>,
    /// Those of the `references` that hold a derived pointer, each with its value.
    pub(super) derived: Vec<Root>,
}

impl Placement {
    /// `output` must be a valid allocation of `problem`, by any allocator.
    pub fn new(problem: &Problem, output: Output) -> Result<Self, Error> {
        let mut kinds = Kinds::default();
        if problem.has_marks() {
            let malformed = |error: CheckError| Error::Misuse(error.to_string());
            Graph::expect_well_formed(problem).map_err(malformed)?;
            kinds = problem.kinds().map_err(Error::Misuse)?;
            if !fits(problem, &output) {
                return Err(Error::Misuse("the output is another problem's".into()));
            }
        }
        Ok(Self::of(problem, output, &kinds, &[]))
    }

    /// For a well-formed problem with these `kinds`, and any output that [`fits`] it. `is_derived` says, by value, which of its
    /// references are derived pointers.
    pub(super) fn of(
        problem: &Problem,
        output: Output,
        kinds: &Kinds,
        is_derived: &[bool],
    ) -> Self {
        let mut placement = Self {
            derived: Vec::new(),
            output,
            remade: BTreeMap::new(),
            references: Vec::new(),
        };
        if !Self::has_work(problem) {
            return placement;
        }
        let has_constants = !problem.marks.constants.is_empty();
        let succs = |block| problem.block_succs(block);
        let graph = Graph::of_edges(problem.num_blocks(), problem.entry_block(), &succs);
        let mut trails = Trails::new(problem, &graph, kinds);
        trails.record(&mut placement.output, has_constants);
        trails.follow();
        if has_constants {
            placement.prune(&trails.writes);
        }
        let mut found = by_instruction(&trails.references, problem.num_insts());
        found.dedup_by_key(|entry| (entry.0, entry.1));
        placement.references = found.iter().map(|entry| (entry.0, entry.1)).collect();
        found.retain(|entry| is_derived.get(entry.2.vreg()) == Some(&true));
        placement.derived = found;
        placement
    }

    /// Whether a placement of `problem` says more than its allocation does.
    pub(super) fn has_work(problem: &Problem) -> bool {
        !problem.marks.constants.is_empty() || !problem.marks.safepoints.is_empty()
    }

    /// The places that hold a live reference at `inst`, each once. If the collector moves an
    /// object, it must update them all.
    pub fn references_at(&self, inst: Inst) -> impl Iterator<Item = Allocation> {
        self.listed_at(inst).iter().map(|entry| entry.1)
    }

    fn listed_at(&self, inst: Inst) -> &[(Inst, Allocation)] {
        let rest = &self.references[self.references.partition_point(|entry| entry.0 < inst)..];
        &rest[..rest.partition_point(|entry| entry.0 == inst)]
    }

    pub(super) fn derived_at(&self, inst: Inst) -> &[Root] {
        let rest = &self.derived[self.derived.partition_point(|entry| entry.0 < inst)..];
        &rest[..rest.partition_point(|entry| entry.0 == inst)]
    }

    fn prune(&mut self, writes: &[Write]) {
        let mut remade = Vec::new();
        let mut needs = vec![Need::Nothing; self.output.edits.len()];
        for write in writes {
            match (write.what, write.need) {
                (What::Move { edit, .. }, need) => needs[edit as usize] = need,
                (What::Constant { operand }, Need::Nothing) => {
                    self.output.allocs[operand as usize] = Allocation::none();
                }
                _ => {}
            }
        }
        let edits = take(&mut self.output.edits).into_iter();
        for ((point, Edit::Move { mut from, to }), need) in edits.zip(needs) {
            match need {
                Need::Nothing => continue,
                Need::Constant(value) => {
                    remade.push((self.output.edits.len(), value));
                    from = Allocation::none();
                }
                Need::AsItIs => {}
            }
            self.output.edits.push((point, Edit::Move { from, to }));
        }
        self.remade = remade.into_iter().collect();
    }
}

/// `roots` in rising order. Only those of one instruction are compared with each other.
fn by_instruction(roots: &[Root], insts: usize) -> Vec<Root> {
    let mut ends = vec![0u32; insts + 1];
    roots.iter().for_each(|root| ends[root.0.index() + 1] += 1);
    for inst in 1..ends.len() {
        ends[inst] += ends[inst - 1];
    }
    let mut sorted = roots.to_vec();
    for root in roots {
        let end = &mut ends[root.0.index()];
        sorted[*end as usize] = *root;
        *end += 1;
    }
    for own in sorted.chunk_by_mut(|a, b| a.0 == b.0) {
        own.sort_unstable_by_key(|root| (root.1, root.2));
    }
    sorted
}

/// Whether `output` gives one place to each operand of `problem`.
pub(super) fn fits(problem: &Problem, output: &Output) -> bool {
    let mut total = 0;
    let offsets = (0..problem.num_insts()).map(|inst| {
        let offset = total as u32;
        total += problem.inst_operands(Inst::new(inst)).len();
        offset
    });
    offsets.eq(output.inst_alloc_offsets.iter().copied()) && total == output.allocs.len()
}

/// The index of the first of `edits` from `start` on, which is usually the `guess`.
pub(super) fn first_edit(edits: &[(ProgPoint, Edit)], start: ProgPoint, guess: usize) -> usize {
    let is_before = |edit: &(ProgPoint, Edit)| edit.0 < start;
    let (before, after) = edits.split_at(guess);
    match before.last().is_none_or(is_before) && !after.first().is_some_and(is_before) {
        true => guess,
        false => edits.partition_point(is_before),
    }
}

/// A safepoint counts as a write under this key, to which only references pay heed.
const SAFEPOINTS: usize = 0;
/// The same for one in a block without successors, which a trail can only meet by starting there.
/// Code has many of these, and all other trails would have to step round each.
const FINAL_SAFEPOINTS: usize = 1;

/// Slots that overlap need no common key: a valid allocation reads neither across the other's write.
fn key(place: Allocation) -> usize {
    2 + place.index() + if place.is_stack() { PReg::NUM_INDEX } else { 0 }
}

#[derive(Clone, Copy)]
enum What {
    Def,
    /// The def of a constant, with its index in `Output::allocs`.
    Constant {
        operand: u32,
    },
    Move {
        edit: u32,
        from: Allocation,
    },
    Safepoint(Inst),
}

/// What the trails want of a write.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    Constant(VReg),
    AsItIs,
}

struct Write {
    what: What,
    need: Need,
    /// The first trail through here. Most writes have no other.
    first: Option<(Allocation, VReg)>,
}

/// At this point, `place` holds `value` for a later use.
#[derive(Clone, Copy)]
struct Trail {
    at: Point,
    place: Allocation,
    value: VReg,
}

#[derive(PartialEq, Eq, Hash)]
enum Stop {
    Write(u32),
    Head(u32),
}

struct Trails<'a> {
    problem: &'a Problem,
    graph: &'a Graph,
    kinds: &'a Kinds,
    history: History<'a>,
    /// By time.
    writes: Vec<Write>,
    /// By value: the rank of the block that has it as a parameter, and its index there. Other
    /// values have the rank of the entry, which has no parameters.
    params: Vec<[u32; 2]>,
    open: Vec<Trail>,
    passed: HashSet<(Stop, Allocation, VReg)>,
    references: Vec<Root>,
}

impl<'a> Trails<'a> {
    fn new(problem: &'a Problem, graph: &'a Graph, kinds: &'a Kinds) -> Self {
        let mut params = vec![[0; 2]; problem.num_vregs()];
        for (rank, &block) in (0..).zip(&graph.blocks) {
            for (index, param) in (0..).zip(problem.block_params(block)) {
                if let Some(entry) = params.get_mut(param.vreg()) {
                    *entry = [rank, index];
                }
            }
        }
        Self {
            problem,
            graph,
            kinds,
            history: History::new(graph),
            writes: Vec::new(),
            params,
            open: Vec::new(),
            passed: HashSet::new(),
            references: Vec::new(),
        }
    }

    /// Notes every write, and opens a trail at each use of a reference, or at `every_use`.
    fn record(&mut self, output: &mut Output, every_use: bool) {
        let mut is_safepoint = vec![false; self.problem.num_insts()];
        for inst in self
            .problem
            .marks
            .safepoints
            .range(..Inst::new(is_safepoint.len()))
        {
            is_safepoint[inst.index()] = true;
        }
        let mut edit = 0;
        for &block in &self.graph.blocks {
            let insts = self.problem.block_insns(block);
            let start = ProgPoint::before(insts.first());
            edit = first_edit(&output.edits, start, edit);
            for inst in insts.iter() {
                while let Some(&(point, Edit::Move { from, to })) = output.edits.get(edit)
                    && point <= ProgPoint::before(inst)
                {
                    self.write(
                        key(to),
                        What::Move {
                            edit: edit as u32,
                            from,
                        },
                    );
                    edit += 1;
                }
                self.record_inst(inst, is_safepoint[inst.index()], output, every_use);
            }
            self.history.end_block();
        }
    }

    fn record_inst(
        &mut self,
        inst: Inst,
        is_safepoint: bool,
        output: &mut Output,
        every_use: bool,
    ) {
        let early = self.history.now();
        if is_safepoint {
            self.write(self.safepoints_in(early.rank), What::Safepoint(inst));
        }
        let late = self.history.now();
        let first = output.inst_alloc_offsets[inst.index()];
        let operands = self.problem.inst_operands(inst);
        for (operand, &op) in (first..).zip(operands) {
            if op.as_fixed_nonallocatable().is_some() {
                continue;
            }
            let (value, place) = (op.vreg(), output.allocs[operand as usize]);
            match (op.kind(), self.kinds.of(value)) {
                (OperandKind::Def, Kind::Constant) => {
                    self.write(key(place), What::Constant { operand });
                }
                (OperandKind::Def, _) => self.write(key(place), What::Def),
                (_, Kind::Constant)
                    if self.on_stack(place) && is_free(operands, (operand - first) as usize) =>
                {
                    output.allocs[operand as usize] = Allocation::none();
                }
                (_, Kind::Plain) if !every_use => {}
                _ => {
                    let at = if op.pos() == OperandPos::Late {
                        late
                    } else {
                        early
                    };
                    self.open.push(Trail { at, place, value });
                }
            }
        }
    }

    fn write(&mut self, key: usize, what: What) {
        self.history.write(key);
        self.writes.push(Write {
            what,
            need: Need::Nothing,
            first: None,
        });
    }

    fn safepoints_in(&self, rank: u32) -> usize {
        match self.problem.block_succs(self.graph.blocks[rank as usize]) {
            [] => FINAL_SAFEPOINTS,
            _ => SAFEPOINTS,
        }
    }

    fn on_stack(&self, place: Allocation) -> bool {
        let fixed = &self.problem.env().fixed_stack_slots;
        place.as_reg().is_none_or(|reg| fixed.contains(&reg))
    }

    fn follow(&mut self) {
        while let Some(trail) = self.open.pop() {
            let keys = [key(trail.place), self.safepoints_in(trail.at.rank)];
            let keys = match self.kinds.of(trail.value) {
                Kind::Reference => &keys[..],
                _ => &keys[..1],
            };
            let [own, index] = *self.params.get(trail.value.vreg()).unwrap_or(&[0; 2]);
            let floor = if keys.contains(&FINAL_SAFEPOINTS) {
                trail.at.rank
            } else {
                own
            };
            match self.history.search(keys, trail.at, floor) {
                Found::Write(at) => self.pass_write(Trail { at, ..trail }),
                Found::Head(rank) => match self.idle_loop(trail, rank, own) {
                    Some(ranks) => self.pass_loop(trail, ranks),
                    None => self.pass_head(trail, rank, (own == rank).then_some(index as usize)),
                },
            }
        }
    }

    fn pass_write(&mut self, mut trail: Trail) {
        let Trail { at, place, value } = trail;
        let can_be_made = self.kinds.of(value) == Kind::Constant && !self.on_stack(place);
        let write = &mut self.writes[at.time as usize];
        match write.what {
            What::Def | What::Constant { .. } => return write.need = Need::AsItIs,
            What::Move { .. } if can_be_made => {
                // A parameter that is passed only this constant may need the same move as it is.
                // Its trail then keeps all that the constant needs.
                if write.need == Need::Nothing {
                    write.need = Need::Constant(value);
                }
                return;
            }
            What::Move { from, .. } => (write.need, trail.place) = (Need::AsItIs, from),
            What::Safepoint(inst) => self.references.push((inst, place, value)),
        }
        let is_new = match write.first {
            None => write.first.replace((place, value)).is_none(),
            Some(first) => {
                first != (place, value) && self.passed.insert((Stop::Write(at.time), place, value))
            }
        };
        self.open.extend(is_new.then_some(trail));
    }

    /// The outermost loop from `header` on, throughout which the trail's reference rests in its place.
    /// Only a loop after the rank `own` can lack its definition as a parameter.
    fn idle_loop(&self, trail: Trail, header: u32, own: u32) -> Option<Range<u32>> {
        if self.kinds.of(trail.value) != Kind::Reference {
            return None;
        }
        self.graph.outermost_loop(header, |ranks| {
            ranks.start > own && self.history.writes_in(key(trail.place), &ranks).is_empty()
        })
    }

    /// Every block of a loop leads to every other, so all its safepoints list the place. To go round
    /// it would cost a step for each loop inside.
    fn pass_loop(&mut self, trail: Trail, ranks: Range<u32>) {
        let Trail { place, value, .. } = trail;
        if !self.passed.insert((Stop::Head(ranks.start), place, value)) {
            return;
        }
        for write in self.history.writes_in(SAFEPOINTS, &ranks) {
            if let What::Safepoint(inst) = self.writes[write.time as usize].what {
                self.references.push((inst, place, value));
            }
        }
        for &(pred, _) in self.graph.preds(ranks.start) {
            if !ranks.contains(&pred) {
                let at = self.history.end_of(pred);
                self.open.push(Trail { at, ..trail });
            }
        }
    }

    /// `param` is the value's index among the block's parameters, if it is one of them.
    fn pass_head(&mut self, trail: Trail, rank: u32, param: Option<usize>) {
        let Trail { place, value, .. } = trail;
        if rank == 0 || !self.passed.insert((Stop::Head(rank), place, value)) {
            return;
        }
        for &(pred, succ) in self.graph.preds(rank) {
            let block = self.graph.blocks[pred as usize];
            let branch = self.problem.block_insns(block).last();
            let args = self
                .problem
                .branch_blockparams(block, branch, succ as usize);
            self.open.push(Trail {
                at: self.history.end_of(pred),
                place,
                value: param.map_or(value, |index| args[index]),
            });
        }
    }
}

/// Whether the use at `index` needs no place of any particular kind.
fn is_free(operands: &[Operand], index: usize) -> bool {
    /// No later operand can be reused.
    const REUSABLE: usize = 32;
    let reuses = |def: &Operand| def.constraint() == OperandConstraint::Reuse(index);
    operands[index].constraint() == OperandConstraint::Any
        && (index >= REUSABLE || !operands.iter().any(reuses))
}
