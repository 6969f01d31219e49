//! Gives guards their live locals, and safepoints their live derived pointers, as operands.
//!
//! Only the variables in question are *tracked*. They are solved 64 at a time, and each such word
//! visits only the blocks in which one of its variables is live.

use super::draft::{Draft, DraftInst};
use super::graph::Graph;
use super::variable::{Operand, Role, Type, Variable};
use alloc::collections::{BTreeMap, BinaryHeap};
use alloc::{vec, vec::Vec};

/// What a block does to the variables of one word.
#[derive(Clone, Copy, Default)]
struct Effect {
    /// Read before they are written.
    read: u64,
    written: u64,
}

struct Tracked {
    /// Derived pointers come first.
    variables: Vec<Variable>,
    derived: usize,
    /// By variable: its index in `variables`.
    indices: Vec<Option<u32>>,
}

impl Tracked {
    fn new<I>(draft: &Draft<I>) -> Self {
        let mut all = Self {
            variables: Vec::new(),
            derived: 0,
            indices: vec![None; draft.variables.len()],
        };
        let derived = draft.variables.iter().filter(|it| it.ty == Type::Derived);
        all.derived = derived.clone().count();
        for &variable in derived.chain(draft.locals.iter().flatten()) {
            if variable.pinned.is_none() && all.indices[variable.index()].is_none() {
                all.indices[variable.index()] = Some(all.variables.len() as u32);
                all.variables.push(variable);
            }
        }
        all
    }

    /// The word and the bit of `variable`.
    fn bit(&self, variable: Variable) -> Option<(usize, u64)> {
        self.indices[variable.index()].map(|index| (index as usize / 64, 1 << (index % 64)))
    }

    fn bits(
        &self,
        operands: &[Operand],
        chosen: fn(&Operand) -> bool,
    ) -> impl Iterator<Item = (usize, u64)> {
        operands
            .iter()
            .filter(move |it| chosen(it))
            .filter_map(|it| self.bit(it.variable))
    }

    fn asks<I>(&self, inst: &DraftInst<I>) -> bool {
        inst.locals.is_some() || (inst.is_safepoint && self.derived > 0)
    }
}

pub(super) fn add_operands<I>(draft: &mut Draft<I>, graph: &Graph) {
    if draft.locals.is_empty() && draft.variables.iter().all(|it| it.ty != Type::Derived) {
        return;
    }
    // Nothing follows an exit, so only the interpreter knows what is live there.
    for block in &graph.blocks {
        let block = &draft.blocks[block.index()];
        if block.edges.is_empty() {
            add_locals(draft, block.insts.end - 1, |_| true);
        }
    }
    let tracked = Tracked::new(draft);
    for (block, live) in graph.blocks.iter().zip(live_out(draft, graph, &tracked)) {
        let Some(mut live) = live else { continue };
        for index in draft.blocks[block.index()].insts.clone().rev() {
            let range = draft.insts[index].operands.clone();
            for (word, bit) in tracked.bits(&draft.operands[range.clone()], |it| it.is_write()) {
                live.entry(word).and_modify(|bits| *bits &= !bit);
            }
            for (word, bit) in tracked.bits(&draft.operands[range], |it| !it.is_write()) {
                *live.entry(word).or_default() |= bit;
            }
            let is_set = |(word, bit)| live.get(&word).is_some_and(|bits| bits & bit != 0);
            add_locals(draft, index, |variable| {
                tracked.bit(variable).is_none_or(is_set)
            });
            if draft.insts[index].is_safepoint && tracked.derived > 0 {
                let words = live.range(..tracked.derived.div_ceil(64));
                let indices =
                    words.flat_map(|(word, &bits)| ones(bits).map(move |bit| word * 64 + bit));
                let derived = indices
                    .filter(|&it| it < tracked.derived)
                    .map(|it| tracked.variables[it]);
                draft.extend(
                    index,
                    derived.flat_map(|it| [it.held(Role::Derived), it.base().held(Role::Base)]),
                );
            }
        }
    }
}

fn ones(bits: u64) -> impl Iterator<Item = usize> {
    let rests = core::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
    rests
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

fn add_locals<I>(draft: &mut Draft<I>, index: usize, is_live: impl Fn(Variable) -> bool) {
    let Some(list) = draft.insts[index].locals.take() else {
        return;
    };
    let locals = core::mem::take(&mut draft.locals[list as usize]);
    let live = (draft.insts[index].state..)
        .zip(&locals)
        .filter(|it| is_live(*it.1));
    draft.extend(
        index,
        live.map(|(position, variable)| variable.held(Role::State(position))),
    );
    draft.locals[list as usize] = locals;
}

/// By rank, for the blocks with an instruction that asks: the words of what is live at their end.
fn live_out<I>(
    draft: &Draft<I>,
    graph: &Graph,
    tracked: &Tracked,
) -> Vec<Option<BTreeMap<usize, u64>>> {
    let mut effects: Vec<Vec<(u32, Effect)>> =
        vec![Vec::new(); tracked.variables.len().div_ceil(64)];
    let mut answers = Vec::new();
    for (rank, block) in (0..).zip(&graph.blocks) {
        let insts = &draft.insts[draft.blocks[block.index()].insts.clone()];
        answers.push(
            insts
                .iter()
                .any(|inst| tracked.asks(inst))
                .then(BTreeMap::new),
        );
        for operands in insts
            .iter()
            .map(|inst| &draft.operands[inst.operands.clone()])
        {
            let reads = tracked
                .bits(operands, |it| !it.is_write())
                .map(|(word, bit)| (word, bit, 0));
            let writes = tracked
                .bits(operands, |it| it.is_write())
                .map(|(word, bit)| (word, 0, bit));
            for (word, read, written) in reads.chain(writes) {
                let list = &mut effects[word];
                if list.last().is_none_or(|last| last.0 != rank) {
                    list.push((rank, Effect::default()));
                }
                let last = list.len() - 1;
                let effect = &mut list[last].1;
                effect.read |= read & !effect.written;
                effect.written |= written;
            }
        }
    }
    // By rank: `read` grows into what is live at the start.
    let mut starts = vec![Effect::default(); answers.len()];
    let mut ends = vec![0u64; answers.len()];
    let (mut open, mut reached) = (BinaryHeap::new(), Vec::new());
    for (word, effects) in effects.iter().enumerate() {
        for &(rank, effect) in effects {
            starts[rank as usize] = effect;
            open.push(rank);
        }
        while let Some(rank) = open.pop() {
            let live = starts[rank as usize].read;
            for &(pred, _) in graph.preds(rank) {
                let (start, end) = (&mut starts[pred as usize], &mut ends[pred as usize]);
                if *end == 0 && live != 0 {
                    reached.push(pred as usize);
                }
                *end |= live;
                if live & !(start.written | start.read) != 0 {
                    start.read |= live & !start.written;
                    open.push(pred);
                }
            }
        }
        for rank in reached.drain(..) {
            if let Some(answer) = &mut answers[rank] {
                answer.insert(word, ends[rank]);
            }
            (starts[rank], ends[rank]) = (Effect::default(), 0);
        }
        effects
            .iter()
            .for_each(|it| starts[it.0 as usize] = Effect::default());
    }
    answers
}
