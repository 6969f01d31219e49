//! What regalloc2's interface demands, a rule at a time, with every builder and strategy.
//!
//! `allocations` puts each result through both checkers. Most cases have so few registers that
//! only an allocator that knows the rule can succeed.

use tracera::Allocator;
use tracera::regalloc2::{Allocation, Edit, Function, Inst, PReg, ProgPoint, RegClass};
use tracera_testing::case::{Case, allocations, parse};
use tracera_testing::judge;

fn p(number: usize) -> Allocation {
    Allocation::reg(PReg::new(number, RegClass::Int))
}

/// `text` with `{}` replaced by each number below `count`.
fn repeat(count: usize, text: &str) -> String {
    (0..count)
        .map(|n| text.replace("{}", &n.to_string()))
        .collect()
}

#[track_caller]
fn holds(text: &str, property: impl Fn(&Case) -> bool) {
    for case in allocations(text) {
        assert!(property(&case), "{:?}", case.output);
    }
}

/// As [`holds`], for one block on a machine with two registers.
#[track_caller]
fn holds_on_two(body: &str, property: impl Fn(&Case) -> bool) {
    holds(&format!("registers p0 p1\nblock0:\n{body}"), property);
}

// Operands

#[test]
fn an_early_use_shares_with_a_late_def_or_a_clobber() {
    let text = "v0, v1 = op\n v2, v3 = op v0, v1\n op v2, v3 clobbers(all)\n ret";
    holds_on_two(text, |case| case.moves().is_empty());
}

#[test]
fn a_late_use_and_an_early_def_span_the_instruction() {
    let text = "v0 = op\n v1 = op late v0\n early v2 = op v1\n ret v2";
    holds_on_two(text, |case| {
        [1, 2]
            .iter()
            .all(|&i| case.places(i)[0] != case.places(i)[1])
    });
}

#[test]
fn a_dead_def_has_a_place() {
    let text = "v0, v1 = op\n v2, v3 = op\n ret v0, v1";
    holds_on_two(text, |case| case.output.num_spillslots == 2);
}

#[test]
fn a_clobber_may_name_the_register_of_a_fixed_use_that_stays_live() {
    let text = "v0@p0 = op\n call v0@p0 clobbers(all)\n ret v0@p0";
    holds_on_two(text, |case| case.moves() == [1, 2]);
}

#[test]
fn a_clobber_keeps_defs_and_late_uses_out() {
    let text = "v0@p0 = op\n op late v0 clobbers(p0)\n v1 = op clobbers(p0)\n ret v1";
    holds_on_two(text, |case| {
        case.places(1) == [p(1)] && case.places(2) == [p(1)]
    });
}

#[test]
fn a_reused_input_that_stays_live_is_copied_first() {
    let text = "v0 = op\n v1@reuse(1) = op v0\n ret v0, v1";
    holds_on_two(text, |case| case.moves().first() == Some(&1));
}

#[test]
fn only_the_same_value_shares_a_reused_register() {
    let other = "v0, v1 = op\n v2@reuse(1) = op v0, v1\n ret v2";
    holds_on_two(other, |case| case.places(1)[0] != case.places(1)[2]);
    let same = "v0, v1 = op\n v2@reuse(1) = op v0, v0, v1\n ret v2";
    holds_on_two(same, |case| case.places(1)[0] == case.places(1)[2]);
}

#[test]
fn one_value_in_several_fixed_registers() {
    let text = "v0 = op\n call v0@p0, v0@p1 clobbers(all)\n ret v0";
    holds_on_two(text, |case| case.places(1) == [p(0), p(1)]);
}

#[test]
fn fixed_late_uses_and_fixed_early_defs() {
    let text = "v0@p1 = op\n v1 = op late v0@p0\n early v2@p1 = op v1\n ret v0, v2";
    holds_on_two(text, |case| {
        case.places(1) == [p(1), p(0)] && case.places(2) == [p(1), p(0)]
    });
}

#[test]
fn a_call_has_more_results_than_there_are_registers() {
    let (defs, uses) = (repeat(300, "v{}@any, "), repeat(300, "op v{}\n"));
    let text = format!("{defs} v300@p0 = call clobbers(p1)\n{uses} ret v300");
    holds_on_two(&text, |case| {
        case.places(0)[..300].iter().all(|place| place.is_stack())
    });
}

#[test]
fn the_context_of_a_throwing_call_is_in_a_slot() {
    let text = "v0 = op\n try_call late v0@any, block1, block2 clobbers(all)
        block1:\n ret\n block2:\n ret v0";
    holds_on_two(text, |case| case.places(1)[0].is_stack());
}

#[test]
fn stack_operands() {
    let text = "v0@stack, v1 = op\n op v0, v1@stack, v1\n ret v0@stack";
    holds_on_two(text, |case| {
        case.places(0)[0].is_stack() && case.places(1)[1].is_stack()
    });
}

#[test]
fn limited_operands() {
    let text = "registers p0-p7\n block0:\n v0@p7, v1@p6, v2@p0 = op
        v3@limit(1) = op v0@limit(2), v1@limit(1), v2\n ret v0, v1, v2, v3";
    holds(text, |case| case.places(1)[..3] == [p(0), p(1), p(0)]);
}

#[test]
fn registers_that_are_not_allocated_are_echoed() {
    let text = "v0 = op fixed(p30)\n ret v0, fixed(p31)";
    holds_on_two(text, |case| {
        case.places(0)[1] == p(30) && case.places(1)[1] == p(31)
    });
}

#[test]
fn a_scratch_register_serves_only_moves() {
    let text = "registers p0 p1\n scratch p5\n block0:\n v0@p0, v1@p1 = op\n v2@any = op
        ret v0@p1, v1@p0, v2@any";
    holds(text, |case| !case.output.allocs.contains(&p(5)));
}

#[test]
fn fixed_stack_slots_are_memory() {
    let text = "registers p0 p1\n stack_registers p8 p9\n block0:\n v0@p8, v1@p9, v2, v3 = args
        op v0\n ret v0@p9, v1@p8, v2, v3";
    holds(text, |case| case.places(2)[..2] == [p(9), p(8)]);
}

#[test]
fn both_defs_of_a_value_get_one_place() {
    let text = "registers p0 p1\n multiple_defs\n block0:\n v0, v1, v0@p1 = op\n ret v0, v1";
    holds(text, |case| case.places(0) == [p(1), p(0), p(1)]);
}

#[test]
fn value_numbers_have_holes_and_classes_come_from_mentions() {
    let text = "registers p0 p1 p0f p1f\n values 5000\n block0:\n v192, v4000f = op
        jump block1(v4000f)\n block1(v200f):\n ret v192, v200f";
    holds(text, |case| {
        case.places(2)[1].as_reg().unwrap().class() == RegClass::Float
    });
}

// Control flow

#[test]
fn the_entry_block_may_head_a_loop() {
    let text = "v0@p0, v1@p1 = args\n branch v0, block1, block2
        block1:\n call v1@p0 clobbers(all)\n jump block0\n block2:\n ret v1@p1";
    holds_on_two(text, |case| case.moves() == [2]);
}

#[test]
fn edge_moves_go_before_a_jump_to_a_merge_and_never_after_a_terminator() {
    let text = "v0@p0, v1@p1 = args\n branch v0, block1, block2
        block1:\n jump block3(v0, v1)\n block2:\n jump block3(v1, v0)\n block3(v2, v3):\n ret v2, v3";
    holds_on_two(text, |case| {
        !case.moves().is_empty() && case.moves().iter().all(|inst| [2, 3].contains(inst))
    });
}

#[test]
fn a_block_with_one_predecessor_has_parameters() {
    let text = "v0@p0, v1@p1 = args\n branch v0, block1(v1, v0, v1), block2
        block1(v2, v3, v4):\n ret v2@p0, v3@p1, v4\n block2:\n ret v0@p0, v1@p1";
    holds_on_two(text, |case| case.moves().iter().all(|&inst| inst == 2));
}

#[test]
fn a_terminator_with_one_target_has_operands_defs_and_clobbers() {
    let text = "v0 = op\n early v1 = br_table v0, block1\n block1:
        v2@p0 = try_call v0@p0, block2 clobbers(p1)\n block2:\n ret v0, v2";
    holds_on_two(text, |case| case.output.num_spillslots == 1);
}

#[test]
fn the_result_of_a_throwing_call_is_stored_in_the_successors() {
    let text = "v0@p0 = try_call block1(v0), block2 clobbers(p1)
        block1(v1):\n call clobbers(all)\n ret v1\n block2:\n call clobbers(all)\n ret v0";
    holds_on_two(text, |case| case.moves() == [1, 2, 3, 4]);
}

#[test]
fn a_tail_call_has_defs() {
    let text = "v0@p1 = op\n early v1 = tail_call v0@p1 is_ret";
    holds_on_two(text, |case| case.places(1) == [p(0), p(1)]);
}

#[test]
fn blocks_come_in_any_order_and_may_be_unreachable() {
    let text = "registers p0 p1\n entry block2
        block1(v2):\n ret v2@p1, v0@p0
        block3:\n v3 = op v0\n jump block1(v3)
        block2:\n v0, v1 = op\n jump block0
        block0:\n call clobbers(all)\n jump block1(v1)";
    holds(text, |case| {
        case.places(1).iter().all(|place| place.is_reg())
    });
}

#[test]
fn irreducible_loops() {
    let text = "v0, v1 = op\n branch v0, block1, block2
        block1:\n jump block3(v0)\n block2:\n jump block4(v1)
        block3(v2):\n v4 = op v2, v1\n jump block4(v4)
        block4(v3):\n branch v3, block5, block6
        block5:\n jump block3(v0)\n block6:\n ret v0, v3";
    holds_on_two(text, |case| case.output.num_spillslots > 0);
}

// Output

#[test]
fn places_are_dense_and_edits_sorted_in_instruction_order() {
    let text = "registers p0 p1\n entry block1
        block0:\n op v0@p1\n ret v0@p0\n block1:\n v0@p0 = op\n op v0@p1\n op v0@p0\n jump block0";
    holds(text, |case| {
        let output = &case.output;
        output.inst_alloc_offsets == [0, 1, 2, 3, 4, 5]
            && output.allocs == [1, 0, 0, 1, 0].map(p)
            && case.moves().is_sorted()
    });
}

#[test]
fn a_cycle_with_all_registers_taken_goes_through_a_slot() {
    let text = "v0@p0, v1@p1 = op\n ret v0@p1, v1@p0";
    holds_on_two(text, |case| {
        case.output.num_spillslots == 1 && case.moves().len() == 3
    });
}

#[test]
fn slots_are_swapped_with_all_registers_taken() {
    let text = "v0, v1, v2@stack, v3@stack = op\n jump block1(v2, v3)
        block1(v4, v5):\n op v0, v1, v4@stack, v5@stack\n jump block1(v5, v4)";
    holds_on_two(text, |case| {
        let mut edits = case.output.edits.iter();
        edits.all(|(_, Edit::Move { from, to })| from.is_reg() || to.is_reg())
    });
}

#[test]
fn slots_are_aligned_to_their_size_and_named_as_asked() {
    let body = "block0:\n v0@stack, v1f@stack, v2v@stack = op\n ret v0, v1f, v2v";
    let machine = "registers p0 p0f p0v\n slot_size int=1 float=2 vector=4";
    for (naming, last) in [("", 0), ("slots_named_by_last", 1)] {
        holds(&format!("{machine}\n{naming}\n{body}"), |case| {
            let aligned = |(place, size): (&Allocation, usize)| (place.index() + last) % size == 0;
            case.places(0).iter().zip([1, 2, 4]).all(aligned) && case.output.num_spillslots <= 8
        });
    }
}

#[test]
fn slots_are_reused_and_a_value_is_stored_once() {
    let round = "v{} = op\n call clobbers(all)\n op v{}\n call clobbers(all)\n op v{}\n";
    holds_on_two(&(repeat(20, round) + "ret"), |case| {
        case.output.num_spillslots == 1 && case.moves().len() == 20 * 3
    });
}

#[test]
fn no_callee_saved_register_is_written_without_need() {
    let text = "target x86_64\n block0:\n v0@rdi, v1@rsi = args\n v2 = op v0, v1
        v3@rax = call v2@rdi clobbers(call except rax)\n ret v3@rax";
    holds(text, |case| {
        let edits = case
            .output
            .edits
            .iter()
            .map(|(_, Edit::Move { to, .. })| to);
        let mut written = case
            .output
            .allocs
            .iter()
            .chain(edits)
            .filter_map(|at| at.as_reg());
        written.all(|reg| case.problem.target().unwrap().call_clobbers().contains(reg))
    });
}

#[test]
fn a_labelled_value_has_a_location_wherever_it_is_live() {
    let text = "v0 = op\n branch v0, block1, block2
        block1:\n call clobbers(all)\n op\n jump block3\n block2:\n op\n jump block3
        block3:\n v1 = op\n op v0@p1, v1\n ret
        debug_label 9 v0 1..9\n debug_label 4 v1 8..9";
    holds_on_two(text, |case| {
        let located = |label, inst| {
            let at = ProgPoint::before(Inst(inst));
            let mut locations = case.output.debug_locations.iter();
            locations.any(|&(own, from, to, _)| own == label && (from..to).contains(&at))
        };
        // The moves before a jump leave a gap there.
        located(4, 8) && [1, 2, 3, 5, 7, 8].iter().all(|&inst| located(9, inst))
    });
}

/// Functions that once went wrong. Each says in its first line what it shows.
#[test]
fn past_failures() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    let files: Vec<_> = std::fs::read_dir(folder).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let insts = parse(&text).num_insts();
        holds(&text, |case| case.output.inst_alloc_offsets.len() == insts);
    }
}

/// Some of the seeds make the walk frugal. It stores a result in each successor, but `block6` is only an edge.
#[test]
fn the_result_of_a_branch_is_stored_on_every_path() {
    let problem = parse(
        "registers p3\n entry block4\n block4:\n v1 = op\n op\n v0 = branch block6, block2
         block2:\n op\n jump block1\n block6:\n jump block1\n block1:\n branch block5, block3
         block5:\n op v1\n ret\n block3:\n op\n jump block0\n block0:\n op clobbers(p3)\n ret v0",
    );
    for seed in 1..2000 {
        let mut allocator = Allocator::new(format!("Stress={seed}").parse().unwrap());
        judge::run(&mut allocator, &problem).unwrap();
    }
}
