//! A problem in a form that is easy to edit. It may be malformed, so nothing here trusts an index.

use std::collections::HashMap;
use tracera::Profile;
use tracera::lir::Problem;
use tracera::regalloc2::{
    Block, Function, Inst, InstRange, MachineEnv, Operand, PRegSet, RegClass, VReg,
};

#[derive(Clone, Default, PartialEq)]
pub struct Op {
    pub operands: Vec<Operand>,
    pub clobbers: PRegSet,
    pub is_branch: bool,
    pub is_ret: bool,
    /// Its number in the original, by which debug labels find it.
    pub origin: u32,
}

#[derive(Clone, PartialEq)]
pub struct Edge {
    pub to: usize,
    pub args: Vec<VReg>,
    pub probability: Option<f64>,
    /// A block's predecessors are listed in rising order of this.
    pub rank: usize,
}

#[derive(Clone, Default, PartialEq)]
pub struct Node {
    pub params: Vec<VReg>,
    pub ops: Vec<Op>,
    pub edges: Vec<Edge>,
    pub cold: bool,
    pub count: Option<f64>,
    /// Instructions are laid out in rising order of this.
    pub position: usize,
}

#[derive(Clone)]
pub struct Sketch<'a> {
    /// Gives the slot sizes, flags and target.
    pub original: &'a Problem,
    pub name: &'a str,
    pub env: MachineEnv,
    pub entry: usize,
    pub num_values: usize,
    pub nodes: Vec<Node>,
    pub labels: Vec<(VReg, Inst, Inst, u32)>,
}

impl<'a> Sketch<'a> {
    /// Keeps all but opcodes, and faults in instruction ranges and in lists of predecessors.
    pub fn of(original: &'a Problem) -> Self {
        let (counts, probabilities) = match original.profile() {
            Some(Profile::BlockCounts(counts)) => (&counts[..], &[][..]),
            Some(Profile::EdgeProbabilities(probabilities)) => (&[][..], &probabilities[..]),
            _ => Default::default(),
        };
        let mut probabilities = probabilities.iter().copied();
        let blocks = (0..original.num_blocks()).map(Block::new);
        let mut ranks = HashMap::new();
        for to in blocks.clone() {
            let edges = original.block_preds(to).iter().map(|&from| (from, to));
            ranks.extend(edges.zip(0..));
        }
        let nodes = blocks.map(|block| {
            let insts = || {
                let insts = original.block_insns(block).iter();
                insts.take_while(|inst| inst.index() < original.num_insts())
            };
            let ops = insts().map(|inst| Op {
                operands: original.inst_operands(inst).into(),
                clobbers: original.inst_clobbers(inst),
                is_branch: original.is_branch(inst),
                is_ret: original.is_ret(inst),
                origin: inst.0,
            });
            let last = insts().last().unwrap_or(Inst(0));
            let edges = original
                .block_succs(block)
                .iter()
                .enumerate()
                .map(|(index, to)| Edge {
                    to: to.0 as usize,
                    args: original.branch_blockparams(block, last, index).into(),
                    probability: probabilities.next(),
                    rank: ranks.get(&(block, *to)).copied().unwrap_or_default(),
                });
            Node {
                params: original.block_params(block).into(),
                ops: ops.collect(),
                edges: edges.collect(),
                cold: original.is_block_cold(block),
                count: counts.get(block.index()).copied(),
                position: last.index(),
            }
        });
        Self {
            original,
            name: original.name(),
            env: original.env().clone(),
            entry: original.entry_block().0 as usize,
            num_values: original.num_vregs(),
            nodes: nodes.collect(),
            labels: original.debug_value_labels().into(),
        }
    }

    pub fn ops_mut(&mut self) -> impl Iterator<Item = &mut Op> {
        self.nodes.iter_mut().flat_map(|node| &mut node.ops)
    }

    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        self.nodes.iter_mut().flat_map(|node| &mut node.edges)
    }

    /// Each block's predecessors.
    pub fn preds(&self) -> Vec<Vec<Block>> {
        let mut preds = vec![Vec::new(); self.nodes.len()];
        let mut edges = Vec::new();
        for (from, node) in self.nodes.iter().enumerate() {
            edges.extend(node.edges.iter().map(|edge| (edge.rank, from, edge.to)));
        }
        edges.sort_unstable();
        for (_, from, to) in edges {
            if let Some(list) = preds.get_mut(to) {
                list.push(Block::new(from));
            }
        }
        preds
    }

    /// Replaces every mention of a value.
    pub fn rename(&mut self, mut new: impl FnMut(VReg) -> VReg) {
        for node in &mut self.nodes {
            node.params
                .iter_mut()
                .for_each(|value| *value = new(*value));
            for old in node.ops.iter_mut().flat_map(|op| &mut op.operands) {
                if old.as_fixed_nonallocatable().is_none() {
                    *old = Operand::new(new(old.vreg()), old.constraint(), old.kind(), old.pos());
                }
            }
            let args = node.edges.iter_mut().flat_map(|edge| &mut edge.args);
            args.for_each(|value| *value = new(*value));
        }
        self.labels
            .iter_mut()
            .for_each(|label| label.0 = new(label.0));
        self.labels.sort_unstable();
    }

    pub fn to_problem(&self) -> Problem {
        let mut problem = Problem::capture(&Laid::out(self), self.original.env());
        problem.set_env(self.env.clone());
        problem.set_name(self.name);
        problem.set_target(self.original.target());
        let counts: Vec<_> = self.nodes.iter().filter_map(|node| node.count).collect();
        let edges = self.nodes.iter().flat_map(|node| &node.edges);
        let probabilities: Vec<_> = edges.filter_map(|edge| edge.probability).collect();
        if !counts.is_empty() {
            problem.set_profile(Some(Profile::BlockCounts(counts)));
        } else if !probabilities.is_empty() {
            problem.set_profile(Some(Profile::EdgeProbabilities(probabilities)));
        }
        problem
    }
}

/// A sketch with its instructions numbered.
struct Laid<'a> {
    sketch: &'a Sketch<'a>,
    ops: Vec<&'a Op>,
    starts: Vec<usize>,
    succs: Vec<Vec<Block>>,
    preds: Vec<Vec<Block>>,
    labels: Vec<(VReg, Inst, Inst, u32)>,
}

impl<'a> Laid<'a> {
    fn out(sketch: &'a Sketch) -> Self {
        let mut order: Vec<_> = sketch.nodes.iter().enumerate().collect();
        order.sort_by_key(|(_, node)| node.position);
        let (mut ops, mut starts) = (Vec::new(), vec![0; order.len()]);
        for (block, node) in order {
            starts[block] = ops.len();
            ops.extend(&node.ops);
        }
        let moved = |inst: Inst| Inst::new(ops.partition_point(|op: &&Op| op.origin < inst.0));
        let labels = sketch
            .labels
            .iter()
            .map(|&(v, from, to, id)| (v, moved(from), moved(to), id));
        let succs = |node: &Node| node.edges.iter().map(|edge| Block::new(edge.to)).collect();
        Self {
            sketch,
            starts,
            succs: sketch.nodes.iter().map(succs).collect(),
            preds: sketch.preds(),
            labels: labels.collect(),
            ops,
        }
    }

    fn node(&self, block: Block) -> &Node {
        &self.sketch.nodes[block.index()]
    }
}

impl Function for Laid<'_> {
    fn num_insts(&self) -> usize {
        self.ops.len()
    }
    fn num_blocks(&self) -> usize {
        self.starts.len()
    }
    fn entry_block(&self) -> Block {
        Block::new(self.sketch.entry)
    }
    fn block_insns(&self, block: Block) -> InstRange {
        let start = self.starts[block.index()];
        InstRange::new(
            Inst::new(start),
            Inst::new(start + self.node(block).ops.len()),
        )
    }
    fn block_succs(&self, block: Block) -> &[Block] {
        &self.succs[block.index()]
    }
    fn block_preds(&self, block: Block) -> &[Block] {
        &self.preds[block.index()]
    }
    fn block_params(&self, block: Block) -> &[VReg] {
        &self.node(block).params
    }
    fn is_ret(&self, inst: Inst) -> bool {
        self.ops[inst.index()].is_ret
    }
    fn is_branch(&self, inst: Inst) -> bool {
        self.ops[inst.index()].is_branch
    }
    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.node(block).edges[succ].args
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.ops[inst.index()].operands
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        self.ops[inst.index()].clobbers
    }
    fn num_vregs(&self) -> usize {
        self.sketch.num_values
    }
    fn debug_value_labels(&self) -> &[(VReg, Inst, Inst, u32)] {
        &self.labels
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        self.sketch.original.spillslot_size(class)
    }
    fn multi_spillslot_named_by_last_slot(&self) -> bool {
        self.sketch.original.multi_spillslot_named_by_last_slot()
    }
    fn allow_multiple_vreg_defs(&self) -> bool {
        self.sketch.original.allow_multiple_vreg_defs()
    }
    fn is_block_cold(&self, block: Block) -> bool {
        self.node(block).cold
    }
}
