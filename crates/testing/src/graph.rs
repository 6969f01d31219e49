//! Random block graphs: nested loops, switches, irreducible cycles, edges back to the entry and
//! unreachable blocks. No edge is critical.

use super::dice::Dice;
use super::raw::{Raw, RawBlock};
use tracera::regalloc2::Block;

/// Gives `raw` up to `size` blocks, and more to split edges. They have no instructions yet.
pub fn generate(dice: &mut Dice, raw: &mut Raw, size: usize, unreachable: bool) {
    let count = 1 + dice.below(size);
    let mut succs = vec![Vec::new(); count];
    let reach = dice.pick(&[2, 3, 6, count]);
    for block in 1..count {
        if !(unreachable && dice.one_in(6)) {
            succs[block - 1 - dice.small(reach.min(block))].push(block);
        }
    }
    let (forwards, backwards) = (dice.pick(&[2, 1, 4]), dice.pick(&[0, 2, 4, 8]));
    let to_entry = dice.one_in(4);
    for (block, succs) in succs.iter_mut().enumerate() {
        let later = count - block - 1;
        let edges = match () {
            () if dice.one_in(20) => dice.below(8),
            () if succs.is_empty() => usize::from(!dice.one_in(5)),
            () => usize::from(dice.one_in(forwards)),
        };
        for _ in 0..edges.min(later) {
            succs.push(block + 1 + dice.small(later.min(2 * reach)));
        }
        if dice.one_in(backwards) {
            let to = block - dice.below((block + 1).min(2 * reach));
            succs.extend((to != 0 || to_entry).then_some(to));
        }
        dice.shuffle(succs);
    }

    let mut arrivals = vec![0; count];
    arrivals[0] = 1;
    succs.iter().flatten().for_each(|&to| arrivals[to] += 1);
    for block in 0..count {
        for edge in 0..succs[block].len() {
            let to = succs[block][edge];
            if (succs[block].len() > 1 && arrivals[to] > 1) || dice.one_in(10) {
                succs[block][edge] = succs.len();
                succs.push(vec![to]);
            }
        }
    }
    let block = |succs: Vec<usize>| RawBlock {
        succs: succs.into_iter().map(Block::new).collect(),
        ..RawBlock::default()
    };
    raw.blocks = succs.into_iter().map(block).collect();
    raw.derive_preds();
}

/// The immediate dominator of each reachable block but the entry.
pub fn dominators(raw: &Raw) -> Vec<Option<usize>> {
    let order = raw.reverse_postorder();
    let mut rank = vec![0; raw.blocks.len()];
    (0..).zip(&order).for_each(|(n, &block)| rank[block] = n);
    let mut idoms = vec![None; raw.blocks.len()];
    loop {
        let before = idoms.clone();
        for &block in &order[1..] {
            let preds = raw.blocks[block].preds.iter().map(|pred| pred.index());
            let known = preds.filter(|&pred| pred == order[0] || idoms[pred].is_some());
            idoms[block] = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                    *later = idoms[*later].unwrap();
                }
                a
            });
        }
        if idoms == before {
            return idoms;
        }
    }
}
