//! What is left for the edges to do.

use tracera::Allocator;
use tracera::cost::Counts;
use tracera::regalloc2::{Block, Function};
use tracera_testing::case::parse;

/// The moves between registers in each block, on a machine of eight.
fn moves(blocks: &str) -> Vec<u64> {
    let problem = parse(&format!("registers p0-p7\n block0:\n {blocks}"));
    let output = tracera::run(&problem, problem.env(), &Default::default()).unwrap();
    let of = |block| Counts::of_block(&problem, problem.env(), &output, Block::new(block)).moves;
    (0..problem.num_blocks()).map(of).collect()
}

#[test]
fn the_edges_of_a_switch_outvote_the_first() {
    let arms = 3..43;
    let cases: Vec<_> = arms.clone().map(|arm| format!("block{arm}@1")).collect();
    let jumps: String = arms
        .map(|arm| format!("block{arm}:\n jump block2(v0)\n"))
        .collect();
    let problem = parse(&format!(
        "registers p0-p3\n block0:\n v0@p0 = op\n branch block1@2, {}
         block1:\n v1@p1 = op\n jump block2(v1)\n block2(v2):\n ret v2@p1\n{jumps}",
        cases.join(", ")
    ));
    let output = Allocator::default()
        .run_with_profile(&problem, problem.env(), problem.profile().unwrap())
        .unwrap()
        .clone();
    assert_eq!(output.edits.len(), 2);
}

#[test]
fn a_copy_that_every_case_needs_is_made_before_the_switch() {
    let cases: Vec<_> = (2..22).map(|case| format!("block{case}")).collect();
    let jumps: String = (cases.iter())
        .map(|case| format!("{case}:\n jump block1(v0)\n"))
        .collect();
    let found = moves(&format!(
        "v0 = op\n branch {}\n block1(v1):\n op v0, v1\n ret\n{jumps}",
        cases.join(", ")
    ));
    assert_eq!((found[0], found.iter().sum()), (1, 1));
}

/// The old count is read after the new one is made, even past the loop.
#[test]
fn a_back_edge_is_left_empty() {
    let found = moves(
        "v0 = op\n jump block1(v0)
         block1(v1):\n v2 = add v1\n branch v1, block2, block3
         block2:\n jump block1(v2)\n block3:\n ret v1",
    );
    assert_eq!(found, [0, 1, 0, 0]);
}

/// As an interpreter keeps the address of the last instruction beside that of the next.
#[test]
fn a_variable_that_takes_the_old_value_of_another_costs_one_move() {
    let found = moves(
        "v0 = op\n v1 = op\n jump block1(v0, v1)
         block1(v2, v3):\n branch v2, block2, block3
         block2:\n v4 = add v3\n jump block1(v3, v4)\n block3:\n ret",
    );
    assert_eq!(found, [0, 0, 1, 0]);
}

/// Each variable dies early and is made anew late, so the temporaries between have only their registers.
#[test]
fn a_temporary_borrows_a_register_that_is_needed_only_after_it() {
    let found = moves(
        "v0, v1, v2, v3, v4, v5, v6, v7 = op\n jump block1(v0, v1, v2, v3, v4, v5, v6, v7)
         block1(v10, v11, v12, v13, v14, v15, v16, v17):
         op v10, v11, v12\n op v13, v14, v15\n op v16, v17
         v18 = op\n v20 = op\n v21 = op\n v22 = op\n v23 = op\n v24 = op\n v25 = op\n v26 = op
         v27 = op v18\n branch block2, block3
         block2:\n jump block1(v20, v21, v22, v23, v24, v25, v26, v27)\n block3:\n ret",
    );
    assert_eq!(found, [0; 4]);
}
