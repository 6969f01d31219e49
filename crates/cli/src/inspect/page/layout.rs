//! Places blocks on a grid, so that forward edges point down and each trace is one column.

use crate::inspect::Outline;
use regalloc2::Function;
use std::collections::BTreeMap;

/// Each block's row: the length of the longest forward path to it.
pub fn rows(outline: &Outline) -> Vec<usize> {
    let mut rows = vec![0; outline.problem.num_blocks()];
    let mut placed = vec![false; rows.len()];
    for &block in &outline.order {
        placed[block.index()] = true;
        for succ in outline.problem.block_succs(block) {
            if !placed[succ.index()] {
                rows[succ.index()] = rows[succ.index()].max(rows[block.index()] + 1);
            }
        }
    }
    rows
}

/// Each trace's column: the leftmost that is free over its rows. So hot traces stand on the left.
pub fn columns(outline: &Outline, rows: &[usize]) -> Vec<usize> {
    // By column: the first and last row of each trace in it.
    let mut taken: Vec<BTreeMap<usize, usize>> = Vec::new();
    // By row: no column before this one is free. It keeps a wide switch from taking square time.
    let mut first_free = vec![0; rows.len()];
    let columns = outline.traces.iter().map(|trace| {
        let own = trace.blocks().map(|block| rows[block.index()]);
        let (top, bottom) = own.fold((usize::MAX, 0), |(top, bottom), row| {
            (top.min(row), bottom.max(row))
        });
        let busy = |column: usize, bottom: usize| {
            let above = taken
                .get(column)
                .and_then(|spans| spans.range(..=bottom).next_back());
            above.is_some_and(|(_, &last)| last >= top)
        };
        while busy(first_free[top], top) {
            first_free[top] += 1;
        }
        let mut column = first_free[top];
        while busy(column, bottom) {
            column += 1;
        }
        if column == taken.len() {
            taken.push(BTreeMap::new());
        }
        taken[column].insert(top, bottom);
        column
    });
    columns.collect()
}
