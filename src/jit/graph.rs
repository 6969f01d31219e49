//! The layer's view of the block graph, derived from the successor lists alone.
//!
//! Each reachable block gets a *rank*. A block ranks after its dominators, and the blocks of a
//! natural loop have consecutive ranks. The second keeps the steps of [`Graph::skip`] long.

use super::tree::Tree;
use crate::allocator::proof::{CheckError, Fault};
use alloc::{vec, vec::Vec};
use core::ops::Range;
use regalloc2::{Block, Function};

const NONE: u32 = u32::MAX;

/// Gives the successors of a block.
type Succs<'a, 'b> = &'a dyn Fn(Block) -> &'b [Block];

pub(crate) struct Graph {
    /// The reachable blocks by rank.
    pub blocks: Vec<Block>,
    /// By block number; `NONE` where unreachable.
    ranks: Vec<u32>,
    /// By rank: each reachable predecessor's rank, and which of its successors this block is.
    preds: Preds,
    dominators: Tree,
    /// Node `r + 1` stands for rank `r`. Its parent is the innermost span around it.
    spans: Tree,
    /// By node of `spans`: one past the last rank from which a path can come back to this one
    /// without passing a lower rank, or 0 where no edge comes back.
    span_ends: Vec<u32>,
    /// By rank. A block's parent is the header of the innermost other natural loop around it.
    loops: Tree,
    /// By rank: how many blocks the loop has that it heads, or else 1.
    loop_sizes: Vec<u32>,
}

impl Graph {
    pub fn expect_well_formed<F: Function + ?Sized>(f: &F) -> Result<(), CheckError> {
        owners(f).map(drop)
    }

    /// The graph of `count` blocks, which own no instructions. Every successor must exist.
    pub fn of_edges(count: usize, entry: Block, succs: Succs) -> Self {
        let search = Search::new(count, entry, succs);
        let idoms = search.dominators();
        let [order, headers, sizes] = search.loop_order(&idoms);

        let blocks: Vec<Block> = order.iter().map(|&n| search.blocks[n as usize]).collect();
        let mut ranks = vec![NONE; count];
        for (rank, block) in (0..).zip(&blocks) {
            ranks[block.index()] = rank;
        }
        let (mut dominators, mut loops) = (Tree::new(), Tree::new());
        let rank = |node: u32| ranks[search.blocks[node as usize].index()];
        for &node in &order[1..] {
            dominators.push(rank(idoms.parent(node)));
            loops.push(rank(headers[node as usize]));
        }
        let preds = Preds::new(succs, &blocks, &ranks);
        let (spans, span_ends) = spans(&preds);
        Self {
            blocks,
            ranks,
            preds,
            dominators,
            spans,
            span_ends,
            loops,
            loop_sizes: order.iter().map(|&node| sizes[node as usize]).collect(),
        }
    }

    pub fn rank(&self, block: Block) -> Option<u32> {
        Some(self.ranks[block.index()]).filter(|&rank| rank != NONE)
    }

    pub fn preds(&self, rank: u32) -> &[(u32, u32)] {
        self.preds.of(rank)
    }

    /// The ranks of the outermost natural loop that passes `test`, among the one that `header` heads
    /// and those around it. A loop must pass if one around it does.
    pub fn outermost_loop(
        &self,
        header: u32,
        test: impl Fn(Range<u32>) -> bool,
    ) -> Option<Range<u32>> {
        let ranks = |header: u32| header..header + self.loop_sizes[header as usize];
        let passes = |header| header != 0 && test(ranks(header));
        let is_header = self
            .preds(header)
            .iter()
            .any(|pred| ranks(header).contains(&pred.0));
        (is_header && passes(header)).then(|| ranks(self.loops.highest(header, passes)))
    }

    /// A dominator of `rank`, as high as can be shown, such that every block between its end and
    /// the start of `rank` ranks strictly between `low` and `high`. Needs `low <= rank <= high`,
    /// and gives `rank` itself where there is none.
    pub fn skip(&self, rank: u32, low: u32, high: u32) -> u32 {
        let reaches = |node: u32| self.span_ends[node as usize] > high;
        let low = low.max(self.spans.lowest(rank + 1, reaches).saturating_sub(1));
        self.dominators.highest(rank, |above| above >= low)
    }
}

/// The block of each instruction. Refuses a function whose indices this layer could not follow.
fn owners<F: Function + ?Sized>(f: &F) -> Result<Vec<Block>, CheckError> {
    let malformed = |why| Err(Fault::Malformed(why).anywhere());
    if f.entry_block().0 as usize >= f.num_blocks() {
        return malformed("the entry block does not exist");
    }
    let mut owners = vec![Block::invalid(); f.num_insts()];
    for block in (0..f.num_blocks()).map(Block::new) {
        let insts = f.block_insns(block);
        let Some(last) = insts.iter().take(owners.len() + 1).last() else {
            return malformed("a block is empty");
        };
        for inst in insts.iter() {
            match owners.get_mut(inst.0 as usize) {
                Some(owner) if owner.is_invalid() => *owner = block,
                _ => return malformed("a block has an instruction that is missing or taken"),
            }
        }
        for (index, &succ) in f.block_succs(block).iter().enumerate() {
            if succ.0 as usize >= f.num_blocks()
                || f.branch_blockparams(block, last, index).len() != f.block_params(succ).len()
            {
                return Err(Fault::Malformed("a branch does not fit its target").anywhere());
            }
        }
    }
    Ok(owners)
}

/// Each node's predecessors, with which of their successors it is.
struct Preds {
    /// By node, and one more: where its entries start.
    starts: Vec<u32>,
    entries: Vec<(u32, u32)>,
}

impl Preds {
    /// Among `blocks`, where `numbers` gives each one's index.
    fn new(succs: Succs, blocks: &[Block], numbers: &[u32]) -> Self {
        let mut starts = vec![0; blocks.len() + 2];
        for succ in blocks.iter().flat_map(|&block| succs(block)) {
            starts[numbers[succ.index()] as usize + 2] += 1;
        }
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut entries = vec![(0, 0); starts[blocks.len() + 1] as usize];
        for (number, &block) in (0..).zip(blocks) {
            for (index, succ) in (0..).zip(succs(block)) {
                let next = &mut starts[numbers[succ.index()] as usize + 1];
                entries[*next as usize] = (number, index);
                *next += 1;
            }
        }
        starts.pop();
        Self { starts, entries }
    }

    fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn of(&self, node: u32) -> &[(u32, u32)] {
        &self.entries[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

/// See [`Graph::spans`]. A span that starts inside another stretches it, so spans nest even where
/// the graph is irreducible.
fn spans(preds: &Preds) -> (Tree, Vec<u32>) {
    let mut ends = vec![0; preds.len() + 1];
    // The root is around everything. Searches of the tree need ends that never shrink upwards.
    ends[0] = u32::MAX;
    let mut later: Vec<(u32, u32)> = Vec::new();
    for rank in (0..preds.len() as u32).rev() {
        let latch = preds.of(rank).iter().map(|pred| pred.0).max();
        if let Some(latch) = latch.filter(|&latch| latch >= rank) {
            let mut end = latch + 1;
            while let Some((_, inner_end)) = later.pop_if(|inner| inner.0 < end) {
                end = end.max(inner_end);
            }
            later.push((rank, end));
            ends[rank as usize + 1] = end;
        }
    }
    let mut tree = Tree::new();
    let mut around = 0;
    for rank in 0..preds.len() as u32 {
        while around != 0 && ends[around as usize] <= rank {
            around = tree.parent(around);
        }
        tree.push(around);
        around = rank + 1;
    }
    (tree, ends)
}

/// A depth-first search from the entry. Nodes are numbered in preorder.
struct Search {
    blocks: Vec<Block>,
    parents: Vec<u32>,
    postorder: Vec<u32>,
    preds: Preds,
}

impl Search {
    fn new(count: usize, entry: Block, succs_of: Succs) -> Self {
        let mut numbers = vec![NONE; count];
        numbers[entry.index()] = 0;
        let (mut blocks, mut parents, mut postorder) = (vec![entry], vec![0], Vec::new());
        let mut stack = vec![(0, succs_of(entry).iter())];
        while let Some((node, succs)) = stack.last_mut() {
            let node = *node;
            if let Some(&succ) = succs.find(|succ| numbers[succ.index()] == NONE) {
                numbers[succ.index()] = blocks.len() as u32;
                stack.push((blocks.len() as u32, succs_of(succ).iter()));
                blocks.push(succ);
                parents.push(node);
            } else {
                postorder.push(node);
                stack.pop();
            }
        }
        Self {
            preds: Preds::new(succs_of, &blocks, &numbers),
            blocks,
            parents,
            postorder,
        }
    }

    /// The dominator tree: semidominators first, then nearest common ancestors.
    fn dominators(&self) -> Tree {
        let count = self.blocks.len();
        let mut semi: Vec<u32> = (0..count as u32).collect();
        // `least[n]` is the least semidominator from `n` up to, not including, `above[n]`.
        let (mut above, mut least) = (self.parents.clone(), semi.clone());
        let mut path = Vec::new();
        for node in (1..count).rev() {
            for &(pred, _) in self.preds.of(node as u32) {
                let mut at = pred as usize;
                while at > node && above[at] as usize > node {
                    path.push(at);
                    at = above[at] as usize;
                }
                while let Some(below) = path.pop() {
                    least[below] = least[below].min(least[at]);
                    above[below] = above[at];
                    at = below;
                }
                semi[node] = semi[node].min(least[pred as usize]);
            }
            least[node] = semi[node];
        }
        let mut tree = Tree::new();
        for (&parent, &semi) in self.parents.iter().zip(&semi).skip(1) {
            tree.push(tree.lowest(parent, |above| above <= semi));
        }
        tree
    }

    /// Reverse postorder, but with each natural loop drawn together behind its header. Then, by
    /// node, the header of the loop around it and the size of its own.
    fn loop_order(&self, dominators: &Tree) -> [Vec<u32>; 3] {
        let count = self.blocks.len();
        let mut headers = vec![0; count];
        let mut sizes = vec![1; count];
        // A union-find forest: each node leads to the header of its outermost loop so far.
        let mut outer: Vec<u32> = (0..count as u32).collect();
        let mut work = Vec::new();
        let preds = |node: u32| self.preds.of(node).iter().map(|pred| pred.0);
        for &header in &self.postorder {
            let is_latch = |&pred: &u32| dominators.lowest(pred, |n| n <= header) == header;
            work.extend(preds(header).filter(is_latch));
            while let Some(mut node) = work.pop() {
                while outer[node as usize] != node {
                    outer[node as usize] = outer[outer[node as usize] as usize];
                    node = outer[node as usize];
                }
                if node != header {
                    outer[node as usize] = header;
                    headers[node as usize] = header;
                    sizes[header as usize] += sizes[node as usize];
                    work.extend(preds(node));
                }
            }
        }
        let mut order = vec![0; count];
        let mut next_free = vec![1; count];
        for &node in self.postorder.iter().rev().skip(1) {
            let header = headers[node as usize] as usize;
            let rank = next_free[header];
            next_free[header] += sizes[node as usize];
            next_free[node as usize] = rank + 1;
            order[rank as usize] = node;
        }
        [order, headers, sizes]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ranks on paths from the end of `dominator` to the start of `rank`, by a plain search.
    fn between(graph: &Graph, dominator: u32, rank: u32) -> Vec<u32> {
        let (mut found, mut open) = (Vec::new(), vec![rank]);
        while let Some(rank) = open.pop() {
            assert_ne!(rank, 0, "a path from the entry avoids the dominator");
            for &(pred, _) in graph.preds(rank) {
                if pred != dominator && !found.contains(&pred) {
                    found.push(pred);
                    open.push(pred);
                }
            }
        }
        found
    }

    #[test]
    fn a_skip_passes_no_block_outside_its_bounds() {
        let mut skips = 0;
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let count = rng.usize(2..20);
            let mut succs_of = |from: usize| {
                let more = (0..rng.usize(..5) / 2).map(|_| rng.usize(..count.min(from + 4)));
                more.chain([(from + 1) % count]).map(Block::new).collect()
            };
            let succs: Vec<Vec<Block>> = (0..count).map(&mut succs_of).collect();
            let graph = Graph::of_edges(count, Block(0), &|block| &succs[block.index()]);
            for rank in 0..count as u32 {
                for high in (rank..count as u32).chain([u32::MAX]) {
                    let low = rng.u32(..=rank) * rng.u32(..2);
                    let dominator = graph.skip(rank, low, high);
                    if dominator != rank {
                        let passed = between(&graph, dominator, rank);
                        let is_inside = |&rank: &u32| low < rank && rank < high;
                        assert!(
                            dominator >= low && passed.iter().all(is_inside),
                            "{succs:?}"
                        );
                        skips += usize::from(!passed.is_empty());
                    }
                }
            }
        }
        assert!(skips > 1000);
    }
}
