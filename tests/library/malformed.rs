//! Malformed input is refused under default options, with its block, instruction and cause.
//! `random.rs` damages functions at random as well.

use tracera::regalloc2::{Block, Inst, Operand, PReg, RegClass, VReg};
use tracera::{Allocator, Options, Profile};
use tracera_testing::case::parse;
use tracera_testing::judge::{run, variants};
use tracera_testing::raw::Raw;

/// With every builder, the error starts with `place` and mentions `cause`.
#[track_caller]
fn refused(body: &str, place: &str, cause: &str) {
    let problem = parse(&format!("registers p0 p1 p0f\n{body}"));
    for options in variants() {
        let error = run(&mut Allocator::new(options), &problem).expect_err(body);
        let text = error.to_string();
        assert!(text.starts_with(place) && text.contains(cause), "{text}");
    }
}

const FORK: &str = "block0:\n v0 = op\n branch v0, block1, block2\n";

#[test]
fn undefined_values() {
    refused("block0:\n op\n ret v3", "block0, inst1:", "v3 is undefined");
    refused(
        "block0:\n op v0\n v0 = op\n ret",
        "block0, inst0:",
        "v0 is undefined",
    );
    refused(
        "block0:\n v0 = op v0\n ret",
        "block0, inst0:",
        "v0 is undefined",
    );
    let argument = "block0:\n jump block1(v5)\n block1(v0):\n ret";
    refused(argument, "block0, inst0:", "v5 is undefined");
    let dead = "block0:\n ret v0\n block1:\n v0 = op\n ret";
    refused(dead, "block0, inst0:", "v0 is undefined");
}

#[test]
fn uses_that_their_def_does_not_dominate() {
    let sibling = format!("{FORK} block1:\n v1 = op\n ret\n block2:\n ret v1");
    refused(&sibling, "block2, inst4:", "v1 is undefined");
    let merge = format!(
        "{FORK} block1:\n v1 = op\n jump block3\n block2:\n jump block3\n block3:\n ret v1"
    );
    refused(&merge, "block3, inst5:", "v1 is undefined");
    let parameter =
        "block0:\n v0 = op\n branch block1(v0), block2\n block1(v1):\n ret\n block2:\n ret v1";
    refused(parameter, "block2, inst3:", "v1 is undefined");
    let last_trip =
        "block0:\n jump block1\n block1:\n op v0\n jump block2\n block2:\n v0 = op\n jump block1";
    refused(last_trip, "block1, inst1:", "v0 is undefined");
}

#[test]
fn a_def_without_a_value_that_writes_an_allocatable_register() {
    let body = "block0:\n v0 = op\n op v0, def fixed(p1)\n ret v0";
    refused(body, "block0, inst1: operand 1", "allocatable register");
}

#[test]
fn values_defined_twice() {
    refused(
        "block0:\n v0 = op\n v0 = op\n ret",
        "block0, inst1:",
        "v0 is defined twice",
    );
    refused(
        "block0:\n v0, v0 = op\n ret",
        "block0, inst0:",
        "v0 is defined twice",
    );
    let allowed_in_one = "multiple_defs\n block0:\n v0 = op\n v0 = op\n ret";
    refused(allowed_in_one, "block0, inst1:", "v0 is defined twice");
    for in_register in ["", "@limit(8)"] {
        let torn = format!(
            "stack_registers p2\n multiple_defs\n block0:\n v0@p2, v0{in_register} = op\n ret"
        );
        refused(&torn, "block0, inst0:", "v0 is defined twice");
    }
    let parameter = "block0:\n v0 = op\n jump block1(v0)\n block1(v0):\n ret";
    refused(parameter, "block1, inst2:", "v0 is defined twice");
}

#[test]
fn mixed_classes() {
    refused("block0:\n v0 = op\n ret v0f", "block0, inst1:", "class");
    let passed = "block0:\n v0 = op\n jump block1(v0)\n block1(v1f):\n ret";
    refused(passed, "block0, inst1:", "class");
}

#[test]
fn terminators() {
    refused("block0:\n op", "block0, inst0:", "missing terminator");
    refused(
        "block0:\n ret\n ret",
        "block0, inst0:",
        "middle of the block",
    );
    refused("block0:\n ret\n block1:", "block1:", "empty");
    refused(
        "block0 succs(block1):\n ret\n block1:\n ret",
        "block0, inst0:",
        "has successors",
    );
}

#[test]
fn edges() {
    let critical = format!("{FORK} block1:\n jump block2\n block2:\n ret");
    refused(&critical, "block0, inst1:", "critical edge to block2");
    let to_entry = "block0:\n branch block0, block1\n block1:\n ret";
    refused(to_entry, "block0, inst0:", "critical edge to block0");
    let operands = "block0:\n v0 = op\n jump block1\n block1:\n branch v0, block1";
    refused(operands, "block1, inst2:", "has operands");
    let too_few = "block0:\n jump block1\n block1(v0):\n ret";
    refused(
        too_few,
        "block0, inst0:",
        "passes 0 to block1, which takes 1",
    );
    let too_many = "block0:\n v0 = op\n jump block1(v0)\n block1:\n ret";
    refused(
        too_many,
        "block0, inst1:",
        "passes 1 to block1, which takes 0",
    );
    refused(
        "block0(v0):\n ret",
        "block0, inst0:",
        "entry block has parameters",
    );
}

#[test]
fn inconsistent_predecessors() {
    for preds in ["", "block1", "block0, block0", "block9"] {
        let text = format!("block0:\n jump block1\n block1 preds({preds}):\n ret");
        refused(&text, "block1, inst1:", "predecessors");
    }
}

#[test]
fn impossible_constraints() {
    for (inst, cause) in [
        ("op v0@p0, v1@p0", "two values are fixed to register p0"),
        ("v3@p1, v4@p1 = op", "two values are fixed to register p1"),
        (
            "early v3@p0 = op v0@p0",
            "two values are fixed to register p0",
        ),
        (
            "v3@p0 = op late v0@p0",
            "two values are fixed to register p0",
        ),
        ("v3@p0 = op clobbers(p0)", "also clobbered"),
        ("op late v0@p0 clobbers(p0)", "also clobbered"),
        ("op v0, v1, v2", "more Int registers"),
        ("early v3 = op v0, v1", "more Int registers"),
        ("v3 = op clobbers(all)", "more Int registers"),
        ("op v0@limit(1), v1@limit(1)", "more Int registers"),
        ("v3v = op", "more Vector registers"),
        ("v3@reuse(5) = op v0", "not an input"),
        ("v3@reuse(0) = op v0", "not an input"),
        ("v3f@reuse(1) = op v0", "another register class"),
        ("v3@reuse(2), v4@reuse(2) = op v0", "another def reuses"),
        ("op v0@reuse(1), v1", "only a def"),
    ] {
        let text = format!("block0:\n v0@any, v1@any, v2@any = op\n {inst}\n ret");
        refused(&text, "block0, inst1:", cause);
    }
}

fn diamond() -> Raw {
    Raw::of(&parse(&format!(
        "registers p0 p1\n{FORK} block1:\n jump block3(v0)\n block2:\n jump block3(v0)\n block3(v1):\n ret v1"
    )))
}

type Damage<'a> = &'a dyn Fn(&mut Raw);

#[test]
fn indices_out_of_range() {
    for far in [5, 1 << 20, u32::MAX - 2] {
        let value = VReg::new((far as usize).min(VReg::MAX), RegClass::Int);
        let damages: [(Damage<'_>, &str); 9] = [
            (&|raw| raw.entry = Block(far), "entry block"),
            (
                &|raw| raw.blocks[1].succs[0] = Block(far),
                "block1, inst2: successor block",
            ),
            (
                &|raw| raw.blocks[3].preds[1] = Block(far),
                "block3, inst4: the block's pred",
            ),
            (
                &|raw| raw.blocks[3].insts = 4..far + 1,
                "block3: instruction",
            ),
            (
                &|raw| raw.blocks[3].insts = far..far + 1,
                "block3: instruction",
            ),
            (
                &|raw| raw.blocks[3].params[0] = value,
                "block3, inst4: virtual register",
            ),
            (
                &|raw| raw.blocks[1].args[0][0] = value,
                "block1, inst2: virtual register",
            ),
            (
                &|raw| raw.insts[0].operands[0] = Operand::reg_def(value),
                "block0, inst0: virtual",
            ),
            (
                &|raw| raw.insts[4].operands[0] = Operand::reg_use(value),
                "block3, inst4: virtual",
            ),
        ];
        for (damage, expected) in damages {
            let mut raw = diamond();
            damage(&mut raw);
            let error = tracera::run(&raw, &raw.env, &Options::default()).expect_err(expected);
            assert!(error.to_string().starts_with(expected), "{error}");
        }
    }
}

#[test]
fn blocks_that_overlap_or_are_missing() {
    let mut raw = diamond();
    raw.blocks[2].insts = 2..3;
    let error = tracera::run(&raw, &raw.env, &Options::default()).unwrap_err();
    assert_eq!(
        (error.block(), error.inst()),
        (Some(Block(2)), Some(Inst(2)))
    );
    assert!(tracera::run(&Raw::new(raw.env.clone()), &raw.env, &Options::default()).is_err());
}

/// Reading each of these blocks to its end would take 10^11 steps.
#[test]
fn many_blocks_that_claim_all_instructions() {
    const COUNT: usize = 300_000;
    let mut raw = Raw::of(&parse("registers p0\nblock0:\n op clobbers(p0)\n ret"));
    let call = raw.insts[0].clone();
    raw.insts.splice(..1, vec![call; COUNT]);
    raw.blocks[0].insts = 0..COUNT as u32 + 1;
    raw.blocks = vec![raw.blocks[0].clone(); COUNT];
    let error = tracera::run(&raw, &raw.env, &Options::default()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "block1, inst0: the instruction also belongs to block0"
    );
}

#[test]
fn bad_frequencies() {
    let raw = diamond();
    let error = |profile| {
        let mut allocator = Allocator::default();
        allocator
            .run_with_profile(&raw, &raw.env, &profile)
            .unwrap_err()
            .to_string()
    };
    for bad in [f64::NAN, -1.0, f64::INFINITY] {
        let counts = error(Profile::BlockCounts(vec![1.0, 1.0, bad, 1.0]));
        assert!(
            counts.starts_with("block2: invalid frequency profile"),
            "{counts}"
        );
        let edges = error(Profile::EdgeProbabilities(vec![1.0, 1.0, bad, 1.0]));
        assert!(
            edges.starts_with("block1: invalid frequency profile"),
            "{edges}"
        );
    }
    assert!(error(Profile::BlockCounts(vec![1.0; 3])).contains("4 blocks"));
    assert!(error(Profile::EdgeProbabilities(vec![1.0; 5])).contains("4 edges"));
}

#[test]
fn a_register_listed_under_the_wrong_class() {
    let mut raw = diamond();
    raw.env.preferred_regs_by_class[0].add(PReg::new(3, RegClass::Float));
    let error = tracera::run(&raw, &raw.env, &Options::default()).unwrap_err();
    assert!(error.to_string().contains("wrong class"), "{error}");
}
