//! The checker accepts right allocations and rejects each kind of wrong one.

use crate::support::dice::Dice;
use crate::support::generate::{self, Style};
use crate::support::raw::Raw;
use crate::support::{peer, seeds};
use tracera::check::{CheckError, Fault, check};
use tracera::lir::Problem;
use tracera::regalloc2::{
    Allocation, Block, Edit, Inst, Output, PReg, ProgPoint, RegClass, SpillSlot,
};

const MACHINE: &str = "registers p0-p3 p0f p1f\nscratch p7\nstack_registers p9
    slot_size int=1 float=2 vector=2\n";

/// `p1`, `p1f`, `s1` or `none`.
fn place(text: &str) -> Allocation {
    let number = || text.trim_matches(char::is_alphabetic).parse().unwrap();
    match text.as_bytes() {
        b"none" => Allocation::none(),
        [b's', ..] => Allocation::stack(SpillSlot::new(number())),
        [.., b'f'] => Allocation::reg(PReg::new(number(), RegClass::Float)),
        _ => Allocation::reg(PReg::new(number(), RegClass::Int)),
    }
}

/// Reads `.lir` whose comments hold an allocation with a frame of 4 units: the places of the
/// operands, and as `from>to` the moves before the instruction.
fn allocated(text: &str) -> (Problem, Output) {
    let mut output = Output {
        num_spillslots: 4,
        ..Output::default()
    };
    for (inst, (_, comment)) in text.lines().filter_map(|l| l.split_once(';')).enumerate() {
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        for word in comment.split_whitespace() {
            match word
                .split_once('>')
                .map(|(from, to)| (place(from), place(to)))
            {
                Some((from, to)) => {
                    let point = ProgPoint::before(Inst::new(inst));
                    output.edits.push((point, Edit::Move { from, to }));
                }
                None => output.allocs.push(place(word)),
            }
        }
    }
    (format!("{MACHINE}{text}").parse().unwrap(), output)
}

fn verdict((problem, output): &(Problem, Output)) -> Result<(), CheckError> {
    check(problem, problem.env(), output)
}

/// `text` has one `{right|wrong}`. The first must pass, and the second fail with `message`.
#[track_caller]
fn rejects(text: &str, message: &str) {
    let parts: Vec<&str> = text.split(['{', '|', '}']).collect();
    let with = |choice: usize| verdict(&allocated(&[parts[0], parts[choice], parts[3]].concat()));
    assert_eq!(with(1), Ok(()), "{text}");
    let error = with(2).expect_err(text).to_string();
    assert!(error.contains(message), "{text}\n{error}");
}

/// As [`rejects`], for the body of one block.
#[track_caller]
fn rejects_block(body: &str, message: &str) {
    rejects(&format!("block0:\n{body}\nret ;"), message);
}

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
    rejects_block("v0 = op ; p0\n op ; {p0|p2}>p1", "undefined");
    rejects_block("v0f@any = op ; s0\n op ; s0>{p0f|p0}", "undefined");
    let stale = "v0, v1 = op ; p0 p1\n op clobbers(p1) ;\n op ; {p0|p1}>p2";
    rejects_block(stale, "undefined");
    let borrowed = "v0@any = op ; s0\n op ; p1>s3 s0>p1 p1>s1 s3>p1\n op ; {s1|p1}>p2";
    rejects_block(borrowed, "inst2: a move reads p1i");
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
        block1:\n op v0 ; {p3|s0}\n jump block2 ;
        block2:\n ret v0 ; p0";
    rejects(text, "does not meet");
}

const STRAIGHT: &str = "block0:\n v0 = op ; p0\n op ; p0>p1\n v1 = op ; p0\n jump block1 ; p1>p2
    block1:\n ret v0 ; p2\ndebug_label 5 v0 0..5\ndebug_label 6 v0 1..3\ndebug_label 6 v1 3..5";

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
fn debug_locations() {
    let wrong_at = |locations: &[(u32, u32, u32, &str)]| {
        let mut case = allocated(STRAIGHT);
        let point = |inst| ProgPoint::before(Inst(inst));
        for &(label, from, to, at) in locations {
            let location = (label, point(from), point(to), place(at));
            case.1.debug_locations.push(location);
        }
        verdict(&case)
            .err()
            .map(|error| error.inst().map(|inst| inst.0))
    };
    assert_eq!(
        wrong_at(&[(5, 1, 3, "p0"), (5, 3, 5, "p1"), (6, 1, 5, "p0")]),
        None
    );
    assert_eq!(
        wrong_at(&[(5, 0, 3, "p0")]),
        Some(Some(0)),
        "not yet defined"
    );
    assert_eq!(wrong_at(&[(5, 1, 5, "p0")]), Some(Some(3)), "overwritten");
    assert_eq!(wrong_at(&[(5, 2, 5, "p2")]), Some(Some(2)), "not yet moved");
    assert_eq!(wrong_at(&[(6, 1, 5, "p1")]), Some(Some(3)), "relabelled");
    assert_eq!(wrong_at(&[(7, 1, 2, "p0")]), Some(Some(1)), "no such label");
    assert_eq!(
        wrong_at(&[(5, 1, 3, "p0"), (5, 2, 5, "p1")]),
        Some(None),
        "overlap"
    );
    assert_eq!(
        wrong_at(&[(6, 1, 2, "p0"), (5, 1, 2, "p0")]),
        Some(None),
        "unsorted"
    );
    assert_eq!(wrong_at(&[(5, 1, 6, "p1")]), Some(None), "past the end");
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
        let error = check(&raw, &raw.env, &output).unwrap_err();
        assert!(matches!(error.fault(), Fault::Malformed(_)), "{error}");
    }
}

/// Random functions with Ion's allocation, where it makes one that regalloc2's checker accepts.
fn ion_cases(quick: u64) -> impl Iterator<Item = (u64, Dice<'static>, Raw, Output)> {
    seeds(quick).filter_map(|seed| {
        let mut dice = Dice::seeded(seed);
        let raw = generate::function(&mut dice, Style::Plain, 16);
        let output = peer::ion(&raw).ok()?;
        peer::check(&raw, &output).ok()?;
        Some((seed, dice, raw, output))
    })
}

#[test]
fn what_ion_makes_passes() {
    let mut passed = 0;
    for (seed, _, raw, output) in ion_cases(1000) {
        if let Err(error) = check(&raw, &raw.env, &output) {
            let fails = |problem: &Problem| {
                // Ion may never return from a function that is malformed or has no allocation.
                let raw = Raw::of(problem);
                tracera::run(&raw, &raw.env, &Default::default()).is_ok()
                    && peer::ion(&raw).is_ok_and(|output| check(&raw, &raw.env, &output).is_err())
            };
            let raw = Raw::of(&tracera_reduce::shrink(&raw.problem(), fails));
            let output = peer::ion(&raw).unwrap();
            panic!(
                "seed {seed}: {error}\n{}\n{:?} {:?}",
                raw.problem(),
                output.allocs,
                output.edits
            );
        }
        passed += 1;
    }
    assert!(passed * 2 > seeds(1000).count(), "only {passed} functions");
}

#[test]
fn what_regalloc2s_checker_rejects_ours_rejects() {
    let mut rejected = 0;
    for (seed, mut dice, raw, output) in ion_cases(400) {
        for _ in 0..output.edits.len().min(8) {
            let mut output = output.clone();
            let at = dice.below(output.edits.len());
            let Edit::Move { to: other, .. } = output.edits[dice.below(output.edits.len())].1;
            let Edit::Move { from, to } = &mut output.edits[at].1;
            match dice.below(4) {
                0 => *from = other,
                1 => *to = other,
                2 => _ = output.edits.remove(at),
                _ => {
                    let at = dice.below(output.allocs.len());
                    output.allocs[at] = other;
                }
            }
            if check(&raw, &raw.env, &output).is_ok() {
                assert_eq!(peer::check(&raw, &output), Ok(()), "seed {seed}");
            } else {
                rejected += 1;
            }
        }
    }
    assert!(rejected > seeds(400).count(), "only {rejected} mutants");
}
