//! A right and a wrong allocation for each rule.

use crate::{rejects, rejects_block, verdict};
use tracera::regalloc2::{Block, Inst, Output, ProgPoint};
use tracera_proof::{Fault, Prover};
use tracera_testing::raw::Raw;
use tracera_testing::written::{allocated, place};

#[test]
fn unmet_constraints() {
    for body in [
        "v0 = op ; {p0|s0}",
        "v0 = op ; {p0|p9}",
        "v0@p1 = op ; {p1|p0}",
        "v0@stack = op ; {p9|p0}",
        "v0@limit(2) = op ; {p1|p2}",
        "v0@limit(2) = op ; {p1|s0}",
        "op fixed(p20) ; {p20|p0}",
        "v0 = op ; p0\n v1@reuse(1) = op v0 ; {p0|p1} p0",
        "v0 = op ; p0\n v1@reuse(2), v2@p2 = op v0 ; p0 {p2|p3} p0",
    ] {
        rejects_block(body, "does not meet the constraint");
    }
}

#[test]
fn operands_on_top_of_each_other() {
    for body in [
        "v0 = op ; p0\n early v1 = op v0 ; {p1|p0} p0",
        "v0 = op ; p0\n v1 = op late v0 ; {p1|p0} p0",
        "early v0, v1 = op ; {p1|p0} p0",
        "v0, v1 = op ; {p1|p0} p0",
        "v0@any, v1f@any = op ; {s2|s1} s0",
        "v0 = op ; p0\n v1@reuse(1) = op v0, late v0 ; p0>p1 p0 p0 {p1|p0}",
    ] {
        rejects_block(body, "overwrites");
    }
    let twice = "multiple_defs\nblock0:\n v0, v0 = op ; p0 {p0|p1}\n ret ;";
    rejects(twice, "different places");
}

#[test]
fn clobbers() {
    rejects_block("v0 = op clobbers(p0) ; {p1|p0}", "clobbers");
    rejects_block("early v0 = op clobbers(p0) ; {p1|p0}", "clobbers");
    let late = "v0 = op ; p0\n op late v0 clobbers(p0) ; p0>p1 {p1|p0}";
    rejects_block(late, "clobbers");
    let across = "v0 = op ; p0\n op v0 clobbers(p0) ; p0>p1 p0\n op v0 ; {p1|p0}";
    rejects_block(across, "block0, inst2: p0i does not hold v0");
    let scratch = "v0 = op ; p0\n op ; p0>p7\n op v0 ; {p0>p7 p7>p1|p7>p1} p1";
    rejects_block(scratch, "does not hold v0");
}

#[test]
fn places_that_may_not_be_used() {
    rejects_block("v0 = op ; {p0|p0f}", "wrong class");
    rejects_block("v0 = op ; p0\n op ; p0>{p1|p1f}", "wrong class");
    rejects_block("v0 = op ; {p3|p4}", "not allocatable");
    rejects_block("v0@any = op ; {p3|p7}", "not allocatable");
    rejects_block("v0@any = op ; {s0|none}", "not allocatable");
    rejects_block("v0 = op ; p0\n op ; p0>{p7|p8}", "not allocatable");
}

#[test]
fn slots() {
    rejects_block("v0f@any = op ; {s2|s1}", "misaligned");
    rejects_block("v0@any = op ; {s3|s4}", "outside the frame");
    rejects_block("v0f = op ; p0f\n op ; p0f>{s2|s4}", "outside the frame");
    let overlapping = "v0f@any = op ; s0\n v1@any = op ; {s2|s1}\n op v0f@any ; s0";
    rejects_block(overlapping, "does not hold v0");
    let by_last = "slots_named_by_last\nblock0:\n v0f@any = op ; {s3|s2}\n ret ;";
    rejects(by_last, "misaligned");
}

#[test]
fn moves() {
    rejects_block("v0@any = op ; s0\n op ; s0>{p0|s1}", "stack to stack");
    rejects_block("v0@any = op ; s0\n op ; s0>{p0|p9}", "stack to stack");
    let swap = "v0, v1 = op ; p0 p1\n op v0, v1 ; {p0>p7 p1>p0 p7>p1|p1>p0 p0>p1} p1 p0";
    rejects_block(swap, "does not hold v0");
}

#[test]
fn a_value_that_is_missing_on_one_path() {
    let diamond = "block0:\n v0, v1 = op ; p0 p1\n branch block1, block2 ;
        block1:\n jump block3(v0) ; p0>p2
        block2:\n jump block3(v1) ; {p1|p0}>p2
        block3(v2):\n ret v2 ; p2";
    rejects(diamond, "block3, inst4: p2i does not hold v2");
    let irreducible = "block0:\n v0@any = op ; s0\n branch block1, block2 ;
        block1:\n jump block3 ;
        block2:\n jump block5 ;
        block3:\n op v0@any ; s0\n jump block4 ;
        block4:\n jump block5 ;
        block5:\n v1@any = op ; {s1|s0}\n jump block3 ;";
    rejects(irreducible, "does not hold v0");
}

#[test]
fn a_value_from_the_previous_trip_round_a_loop() {
    let param = "block0:\n v0 = op ; p0\n jump block1(v0) ; p0>s0
        block1(v1):\n v2 = op v1@any ; p0 s0\n jump block1(v2) ; p0>{s0|s1}";
    rejects(param, "does not hold v1");
    let def = "block0:\n v0 = op ; p1\n jump block1 ;
        block1:\n v1 = op ; p0\n op v1 ; {p0|p1}\n jump block1 ; p0>p1";
    rejects(def, "does not hold v1");
    let overwritten_later = "block0:\n v0 = op ; p0\n jump block1 ;
        block1:\n jump block2 ;
        block2:\n op v0 ; p0\n jump block3 ;
        block3:\n v1 = op ; {p1|p0}\n jump block1 ;";
    rejects(overwritten_later, "does not hold v0");
}

#[test]
fn a_value_that_the_outermost_loop_overwrites_after_the_inner_ones() {
    for depth in 1..10 {
        let mut text = String::from("block0:\n v0 = op ; p0\n jump block1 ;\n");
        for header in 1..=depth {
            text += &format!("block{header}:\n jump block{} ;\n", header + 1);
        }
        let mut block = depth + 1;
        text += &format!("block{block}:\n op v0 ; p0\n");
        for header in (2..=depth).rev() {
            let (back, out) = (block + 1, block + 2);
            text += &format!("branch block{back}, block{out} ;\n");
            text += &format!("block{back}:\n jump block{header} ;\nblock{out}:\n");
            block = out;
        }
        let latch = block + 1;
        text += &format!("jump block{latch} ;\nblock{latch}:\n");
        text += "v1 = op ; {p1|p0}\n jump block1 ;";
        rejects(&text, "does not hold v0");
    }
}

#[test]
fn unreachable_code_needs_only_meet_its_constraints() {
    let text = "block0:\n v0 = op ; p0\n jump block2 ;
        block1(v0):\n op v0 ; {p3|s0}\n jump block2 ;
        block2:\n ret v0 ; p0";
    rejects(text, "does not meet");
}

const STRAIGHT: &str = "block0:\n v0 = op ; p0\n op ; p0>p1\n v1 = op ; p0\n jump block1 ; p1>p2
    block1:\n ret v0 ; p2";

#[test]
fn the_form_of_the_output() {
    let fault = |damage: fn(&mut Output)| {
        let mut case = allocated(STRAIGHT);
        damage(&mut case.1);
        verdict(&case).unwrap_err().fault().clone()
    };
    assert_eq!(fault(|o| o.allocs.truncate(2)), Fault::Layout);
    assert_eq!(fault(|o| o.inst_alloc_offsets[1] = 0), Fault::Layout);
    assert_eq!(fault(|o| o.inst_alloc_offsets.clear()), Fault::Layout);
    assert_eq!(fault(|o| o.edits.reverse()), Fault::EditOrder);
    let past_the_end = fault(|o| o.edits[1].0 = ProgPoint::before(Inst(5)));
    assert_eq!(past_the_end, Fault::EditOrder);
    let never_emitted = fault(|o| o.edits[1].0 = ProgPoint::after(Inst(3)));
    assert_eq!(never_emitted, Fault::EditAfterTerminator);
}

#[test]
fn a_malformed_function_is_an_error() {
    let (problem, output) = allocated(STRAIGHT);
    let damages: [fn(&mut Raw); 4] = [
        |raw| raw.entry = Block(2),
        |raw| raw.blocks[0].succs[0] = Block::invalid(),
        |raw| raw.blocks[1].insts = 4..9,
        |raw| raw.blocks[1].insts = 3..5,
    ];
    for damage in damages {
        let mut raw = Raw::of(&problem);
        damage(&mut raw);
        let error = Prover::default()
            .prove(&raw, &raw.env, &output, &mut (), &[])
            .unwrap_err();
        assert!(matches!(error.fault(), Fault::Malformed(_)), "{error}");
    }
}

#[test]
fn a_move_from_nowhere() {
    rejects_block(
        "v0@any = op ; s0\n op v0 ; {s0|none}>p0 p0",
        "not allocatable",
    );
}

#[test]
fn a_copy_through_a_register_of_another_class() {
    let text = "block0:\n v0 = op ; p0\n jump block1 ; p0>s0 p0>s1
        block1:\n jump block2 ; {s0>p1 p1>s2|s0>p0f p0f>s2}
        block2:\n ret v0@any ; s2";
    rejects(text, "does not hold v0");
    let in_one_block = "v0 = op ; p0\n op v0@any ; p0>s0 p0>s1 {s0>p1 p1>s2|s0>p0f p0f>s2} s2";
    rejects_block(in_one_block, "does not hold v0");
}

#[test]
fn a_register_outside_the_machine_serves_only_operands_that_are_fixed_to_it() {
    rejects_block("v0 = op fixed(p20) ; {p0|p20} p20", "not allocatable");
    let moves = "v0 = op ; p0\n op v0@p20 ; p0>p20 p0>p9 p20\n op ; p0>{p1|p21}";
    rejects_block(moves, "inst2: p21i is not allocatable");
    rejects_block("v0 = op ; p0\n op ; {p0|p21}>p1", "p21i is not allocatable");
}

#[test]
fn a_value_may_cross_blocks_in_a_register_that_only_moves_name() {
    let (problem, output) = allocated(
        "block0:\n v0 = op ; p0\n jump block1(v0) ; p0>p20\nblock1(v1):\n ret v1 ; p20>p0 p0>p1 p1",
    );
    let mut env = problem.env().clone();
    env.preferred_regs_by_class[0].add(place("p20").as_reg().unwrap());
    assert_eq!(
        Prover::default().prove(&problem, &env, &output, &mut (), &[]),
        Ok(())
    );
}
