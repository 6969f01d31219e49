//! The code depends on the function alone: not on how its blocks are numbered, nor on debug labels.

use super::{real_functions, shapes};
use tracera::lir::Problem;
use tracera::regalloc2::{Block, Edit, Function, InstOrEdit};
use tracera::{Allocator, Options};
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::raw::Raw;
use tracera_testing::{judge, seeds};

/// `raw` with its blocks numbered and laid out in this order.
pub fn renumbered(raw: &Raw, order: &[usize]) -> Problem {
    raw.rearranged(order, order).problem()
}

/// The size of the spill area, then each block's moves and places.
fn code(
    function: &Problem,
    options: &Options,
    blocks: impl Iterator<Item = usize>,
) -> (usize, Vec<String>) {
    let output = tracera::run(function, function.env(), options).unwrap();
    let text = |block| {
        let steps = output.block_insts_and_edits(function, Block::new(block));
        let steps = steps.map(|step| match step {
            InstOrEdit::Edit(Edit::Move { from, to }) => format!("{from}>{to} "),
            InstOrEdit::Inst(inst) => format!("{:?} ", output.inst_allocs(inst)),
        });
        steps.collect()
    };
    (output.num_spillslots, blocks.map(text).collect())
}

/// Depth first, then with each loop's exits after the loop, backwards, and at random.
fn orders(problem: &Problem, raw: &Raw, dice: &mut Dice) -> [Vec<usize>; 4] {
    let mut allocator = Allocator::default();
    let graph = allocator.build_traces(problem, None).unwrap().graph();
    let [mut exits_last, mut backwards, mut shuffled] = [(); 3].map(|()| raw.reverse_postorder());
    exits_last[1..].sort_by_key(|&block| graph.loop_depth(Block::new(block)) == 0);
    backwards.reverse();
    dice.shuffle(&mut shuffled);
    [raw.reverse_postorder(), exits_last, backwards, shuffled]
}

fn assert_independent(problem: &Problem, options: &Options, dice: &mut Dice) {
    let raw = Raw::of(problem);
    for order in orders(problem, &raw, dice) {
        let mut other = raw.rearranged(&order, &order);
        other
            .blocks
            .iter_mut()
            .for_each(|block| dice.shuffle(&mut block.preds));
        let found = code(&other.problem(), options, 0..order.len());
        assert!(
            found == code(problem, options, order.iter().copied()),
            "{} with {options}",
            problem.name()
        );
    }
}

#[test]
fn real_functions_and_shapes_get_the_same_code_in_any_block_order() {
    let mut dice = Dice::seeded(1);
    for problem in real_functions().into_iter().chain(shapes::all()) {
        for policy in super::POLICIES {
            assert_independent(
                &problem,
                &format!("TraceRAPolicy={policy}").parse().unwrap(),
                &mut dice,
            );
        }
    }
}

#[test]
fn random_functions_get_the_same_code_in_any_block_order() {
    for seed in seeds(300) {
        let mut dice = Dice::seeded(seed);
        let mut problem = generate::function(&mut dice, Style::Plain, 30).problem();
        problem.set_name(format!("TRACERA_SEEDS={seed}"));
        let mut options = Options::default();
        options.trace_building = judge::options(&mut dice).trace_building;
        assert_independent(&problem, &options, &mut dice);
    }
}

#[test]
fn debug_labels_do_not_change_the_code() {
    let mut labelled = 0;
    for seed in seeds(600) {
        let mut dice = Dice::seeded(seed);
        let style = dice.pick(&[Style::Plain, Style::Tight]);
        let (mut raw, options) = (
            generate::function(&mut dice, style, 30),
            judge::options(&mut dice),
        );
        labelled += usize::from(!raw.debug_value_labels().is_empty());
        let with = code(&raw.problem(), &options, 0..raw.blocks.len());
        raw.labels.clear();
        assert!(
            with == code(&raw.problem(), &options, 0..raw.blocks.len()),
            "TRACERA_SEEDS={seed}"
        );
    }
    assert!(labelled >= seeds(600).count() / 20);
}
