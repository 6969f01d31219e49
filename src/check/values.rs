//! Tells which value each move copies, for any allocator's output.
//!
//! The proof takes each use back to its def, and so names every move on the way. What is left are the
//! moves that nothing reads. For those, one path from the entry suggests names, and the proof says which
//! of them holds on all paths.

use super::hint;
use super::moves::Moves;
use crate::allocator::proof::Prover;
use alloc::{vec, vec::Vec};
use hashbrown::HashMap;
use regalloc2::{
    Allocation, Block, Edit, Function, InstOrEdit, MachineEnv, OperandKind, Output, ProgPoint, VReg,
};

/// How many names may be tried for each edit and value of a function. One value can be the argument
/// of any number of parameters, so without a bound the search could take square time.
const TRIES_PER_ELEMENT: usize = 64;

/// What one edit copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moved {
    /// `None` if its source has no one value on all paths, as when a borrowed register is saved.
    pub value: Option<VReg>,
    /// Whether some use is shown to get its value through this edit.
    pub is_read: bool,
}

/// By edit: what it copies. If `output` is wrong, each move counts as read, and has the value that one
/// path gives it.
pub fn moved_values<F: Function>(function: &F, env: &MachineEnv, output: &Output) -> Vec<Moved> {
    if output.edits.is_empty() {
        return Vec::new();
    }
    let (mut prover, mut moves) = (Prover::patient(), Moves::new(output));
    let proof = prover.prove(function, env, output, &mut moves, &hint(function));
    let moved = moves.seen.iter().map(|seen| Moved {
        value: seen.value.filter(|_| proof.is_ok()),
        is_read: seen.value.is_some() || proof.is_err(),
    });
    let mut moved: Vec<_> = moved.collect();
    if moved.iter().any(|moved| moved.value.is_none()) {
        name_the_rest(function, output, &mut moved, |edit, value| {
            let holds = |term| prover.holds(term, value, &mut ()).is_ok();
            proof.is_err() || moves.seen[edit].term.is_some_and(holds)
        });
    }
    moved
}

/// Walks a spanning tree of the blocks, and gives each edit without a value the first that it `copies`.
fn name_the_rest<F: Function>(
    function: &F,
    output: &Output,
    moved: &mut [Moved],
    mut copies: impl FnMut(usize, VReg) -> bool,
) {
    let mut tries = 0..TRIES_PER_ELEMENT.saturating_mul(moved.len() + function.num_vregs());
    let (mut path, mut is_visited) = (Path::default(), vec![false; function.num_blocks()]);
    let mut edges: Vec<(Block, &[VReg], usize)> = vec![(function.entry_block(), &[], 0)];
    while let Some((block, args, length)) = edges.pop() {
        if core::mem::replace(&mut is_visited[block.index()], true) {
            continue;
        }
        path.truncate(length);
        for (&arg, &param) in args.iter().zip(function.block_params(block)) {
            path.pass(arg, param);
        }
        let insts = function.block_insns(block);
        let start = ProgPoint::before(insts.first());
        let mut edit = output.edits.partition_point(|edit| edit.0 < start);
        for step in output.block_insts_and_edits(function, block) {
            match step {
                InstOrEdit::Edit(&Edit::Move { from, to }) => {
                    let value = moved[edit].value.or_else(|| {
                        let mut names = path.names(from).zip(&mut tries).map(|(name, _)| name);
                        names.find(|&name| copies(edit, name))
                    });
                    moved[edit].value = value;
                    path.put(to, value);
                    edit += 1;
                }
                InstOrEdit::Inst(inst) => {
                    let operands = function.inst_operands(inst).iter();
                    for (operand, &place) in operands.zip(output.inst_allocs(inst)) {
                        if operand.kind() == OperandKind::Def {
                            let is_value = operand.as_fixed_nonallocatable().is_none();
                            path.put(place, is_value.then(|| operand.vreg()));
                        }
                    }
                }
            }
        }
        for (index, &succ) in function.block_succs(block).iter().enumerate() {
            let args = function.branch_blockparams(block, insts.last(), index);
            edges.push((succ, args, path.steps.len()));
        }
    }
}

/// What one path from the entry leaves in each place.
#[derive(Default)]
struct Path {
    /// The value last written there.
    written: HashMap<Allocation, Option<VReg>>,
    /// By argument: the parameters that it has become, in order.
    passed: HashMap<VReg, Vec<VReg>>,
    steps: Vec<Step>,
}

/// A change to a [`Path`], with what it takes to undo it.
enum Step {
    Put(Allocation, Option<VReg>),
    Passed(VReg),
}

impl Path {
    fn put(&mut self, place: Allocation, value: Option<VReg>) {
        let before = self.written.insert(place, value).flatten();
        self.steps.push(Step::Put(place, before));
    }

    fn pass(&mut self, arg: VReg, param: VReg) {
        self.passed.entry(arg).or_default().push(param);
        self.steps.push(Step::Passed(arg));
    }

    fn truncate(&mut self, length: usize) {
        for step in self.steps.drain(length..).rev() {
            match step {
                Step::Put(place, before) => _ = self.written.insert(place, before),
                Step::Passed(arg) => _ = self.passed.get_mut(&arg).and_then(Vec::pop),
            }
        }
    }

    /// The value written to `place`, then each parameter that it has become, latest first.
    fn names(&self, place: Allocation) -> impl Iterator<Item = VReg> {
        let written = self.written.get(&place).and_then(Option::as_ref);
        let mut pending: Vec<&[VReg]> = written.map(core::slice::from_ref).into_iter().collect();
        core::iter::from_fn(move || {
            let (&name, earlier) = pending.pop()?.split_last()?;
            let params = self.passed.get(&name).map_or(&[][..], Vec::as_slice);
            pending.extend([earlier, params].iter().filter(|names| !names.is_empty()));
            Some(name)
        })
    }
}
