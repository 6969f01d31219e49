//! Graph algorithms: reachability, strong components, dominators and their frontiers.
//!
//! None recurses, and all take close to linear time, except that frontiers can be quadratic in
//! the depth to which loops nest.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::entities::Block;

/// The neighbours of each vertex.
pub type Edges<K> = SecondaryMap<K, SmallVec<[K; 2]>>;

pub fn reversed<K: EntityRef>(edges: &Edges<K>) -> Edges<K> {
    let mut back = Edges::new();
    for (from, targets) in edges.iter() {
        for &to in targets {
            back[to].push(from);
        }
    }
    back
}

/// Marks what `roots` reach without passing a marked vertex, and returns it in postorder.
pub fn reach<K: EntityRef>(
    edges: &Edges<K>,
    roots: impl IntoIterator<Item = K>,
    seen: &mut SecondaryMap<K, bool>,
) -> Vec<K> {
    search(edges, roots, seen, |_, _| ())
}

/// As [`reach`], and tells `enter` of each vertex, in preorder, and of its parent.
fn search<K: EntityRef>(
    edges: &Edges<K>,
    roots: impl IntoIterator<Item = K>,
    seen: &mut SecondaryMap<K, bool>,
    mut enter: impl FnMut(K, Option<K>),
) -> Vec<K> {
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for root in roots {
        if !std::mem::replace(&mut seen[root], true) {
            enter(root, None);
            stack.push((root, edges[root].iter()));
        }
        while let Some((vertex, rest)) = stack.last_mut() {
            let vertex = *vertex;
            match rest.next() {
                Some(&next) if seen[next] => {}
                Some(&next) => {
                    seen[next] = true;
                    enter(next, Some(vertex));
                    stack.push((next, edges[next].iter()));
                }
                None => {
                    order.push(vertex);
                    stack.pop();
                }
            }
        }
    }
    order
}

/// The strong components, each after those that it has edges to.
pub fn components<K: EntityRef>(edges: &Edges<K>, all: impl Iterator<Item = K>) -> Vec<Vec<K>> {
    let order = reach(&reversed(edges), all, &mut SecondaryMap::new());
    let mut seen = SecondaryMap::new();
    let found = order
        .iter()
        .rev()
        .map(|&root| reach(edges, [root], &mut seen));
    found.filter(|component| !component.is_empty()).collect()
}

/// The dominator forest of a graph with several roots. Over reversed edges, post-dominators.
pub struct Dominators {
    /// None for roots, and for blocks that no one block dominates.
    pub parent: SecondaryMap<Block, Option<Block>>,
    /// The position in reverse postorder, from 1; 0 for an unreachable block.
    pub rank: SecondaryMap<Block, u32>,
    /// The forest in preorder. A block follows all its predecessors but those that close a loop.
    pub order: Vec<Block>,
    /// The blocks that a block dominates, as a range of `order`.
    pub span: SecondaryMap<Block, (u32, u32)>,
    pub frontier: Edges<Block>,
}

impl Dominators {
    pub fn new(roots: &[Block], forward: &Edges<Block>, backward: &Edges<Block>) -> Self {
        let (parent, postorder) = immediate_dominators(roots, forward, backward);
        let mut rank = SecondaryMap::new();
        let mut children = Edges::new();
        let mut tops = Vec::new();
        for (position, &block) in postorder.iter().rev().enumerate() {
            rank[block] = position as u32 + 1;
            match parent[block] {
                Some(above) => children[above].push(block),
                None => tops.push(block),
            }
        }

        let mut order = Vec::new();
        let mut span = SecondaryMap::<Block, (u32, u32)>::new();
        let bottom_up = search(&children, tops, &mut SecondaryMap::new(), |block, _| {
            span[block].0 = order.len() as u32;
            order.push(block);
        });
        for block in bottom_up {
            let last = children[block].last();
            span[block].1 = last.map_or(span[block].0 + 1, |&child| span[child].1);
        }

        let mut frontier = Edges::<Block>::new();
        for &join in &order {
            for &before in backward[join].iter().filter(|&&before| rank[before] != 0) {
                let mut runner = Some(before);
                while let Some(block) = runner.filter(|_| runner != parent[join]) {
                    if frontier[block].last() == Some(&join) {
                        break;
                    }
                    frontier[block].push(join);
                    runner = parent[block];
                }
            }
        }
        Self {
            parent,
            rank,
            order,
            span,
            frontier,
        }
    }

    /// Every reachable block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, end) = self.span[above];
        self.rank[below] != 0 && (start..end).contains(&self.span[below].0)
    }
}

/// The semi-NCA algorithm. Vertices are numbered in preorder, and 0 stands above all the roots.
/// Also returns the postorder.
fn immediate_dominators(
    roots: &[Block],
    forward: &Edges<Block>,
    backward: &Edges<Block>,
) -> (SecondaryMap<Block, Option<Block>>, Vec<Block>) {
    let mut number = SecondaryMap::<Block, usize>::new();
    let (mut blocks, mut idom) = (vec![None], vec![0]);
    let all = roots.iter().copied();
    let postorder = search(forward, all, &mut SecondaryMap::new(), |block, above| {
        number[block] = blocks.len();
        blocks.push(Some(block));
        idom.push(above.map_or(0, |above| number[above]));
    });

    let mut semi: Vec<usize> = (0..blocks.len()).collect();
    let mut least = semi.clone();
    let mut ancestor = idom.clone();
    let mut path = Vec::new();
    for &root in roots {
        semi[number[root]] = 0;
    }
    for (vertex, block) in blocks.iter().enumerate().rev() {
        let Some(block) = *block else { break };
        for before in backward[block]
            .iter()
            .map(|&b| number[b])
            .filter(|&n| n != 0)
        {
            // Only the vertices numbered above `vertex` are linked to their ancestors yet.
            let mut top = before;
            while top > vertex && ancestor[top] > vertex {
                path.push(top);
                top = ancestor[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[top]);
                ancestor[below] = ancestor[top];
                top = below;
            }
            semi[vertex] = semi[vertex].min(least[before]);
        }
        least[vertex] = semi[vertex];
    }

    let mut parent = SecondaryMap::new();
    for (vertex, block) in blocks.iter().enumerate() {
        while idom[vertex] > semi[vertex] {
            idom[vertex] = idom[idom[vertex]];
        }
        if let Some(block) = *block {
            parent[block] = blocks[idom[vertex]];
        }
    }
    (parent, postorder)
}

#[cfg(test)]
mod tests {
    use super::super::sample::Random;
    use super::*;

    #[test]
    fn a_dominator_is_a_block_whose_removal_cuts_another_off() {
        let mut random = Random::default();
        for _ in 0..500 {
            let blocks: Vec<_> = (0..2 + random.below(12)).map(Block::new).collect();
            let mut edges = Edges::new();
            for _ in 0..2 * blocks.len() {
                edges[random.pick(&blocks)].push(random.pick(&blocks));
            }
            let roots = &blocks[..1 + random.below(2)];
            let tree = Dominators::new(roots, &edges, &reversed(&edges));
            for &removed in &blocks {
                let mut seen = SecondaryMap::new();
                seen[removed] = true;
                let left = reach(&edges, roots.iter().copied(), &mut seen);
                for &block in blocks.iter().filter(|&&block| tree.rank[block] != 0) {
                    assert_eq!(tree.dominates(removed, block), !left.contains(&block));
                }
            }
        }
    }
}
