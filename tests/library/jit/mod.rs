//! The front door for JITs: building, calls and frames, and emitting.

mod defaults;
mod machine;
mod runtime;

use tracera::Allocator;
use tracera::jit::Type::{self, F32, F64, I8, I16, I32, I64, Ref, V128};
use tracera::jit::{Block, Builder, Frame, Place, Step, Variable};
use tracera::regalloc2::Function;
use tracera::target::Target;
use tracera_testing::{dice::Dice, seeds};

type Named = Builder<&'static str>;

fn name(target: Target, place: Place) -> String {
    match place {
        Place::Reg(reg) => target.reg_name(reg).unwrap().into(),
        Place::Stack(offset) => format!("[{offset}]"),
        Place::Constant(bits) => format!("#{bits}"),
    }
}

/// The steps as lines, and the frame.
fn compile(target: Target, build: impl FnOnce(&mut Named)) -> (Vec<String>, Frame) {
    let mut f = Builder::new(target);
    build(&mut f);
    let function = f.finish().unwrap();
    let code = function
        .compile(&mut Allocator::new("Check=true".parse().unwrap()))
        .unwrap();
    let line = |step: Step<&str>| match step {
        Step::Label(block) => format!("block{}:", block.0),
        Step::Jump(block) => format!("jump block{}", block.0),
        Step::Move(copy) => format!(
            "{} <- {} /{}",
            name(target, copy.to),
            name(target, copy.from),
            copy.bytes
        ),
        Step::Inst(inst) => {
            let places = [inst.places, inst.state, inst.references]
                .concat()
                .into_iter();
            let words = places.map(|place| name(target, place));
            let words = words.chain(inst.targets.iter().map(|to| format!("block{}", to.0)));
            words.fold(inst.op.to_string(), |line, word| format!("{line} {word}"))
        }
    };
    (code.steps().map(line).collect(), code.frame().clone())
}

fn variables(f: &mut Named, types: &[Type]) -> Vec<Variable> {
    types.iter().map(|&ty| f.variable(ty)).collect()
}

/// Where a call puts each argument. Each is a constant: its position.
fn passed(target: Target, types: &[Type]) -> String {
    let (lines, frame) = compile(target, |f| {
        let arguments = variables(f, types);
        (0..)
            .zip(&arguments)
            .for_each(|(bits, &to)| f.constant(to, bits));
        f.call("call", &[], &arguments, &[]);
        f.ret("ret", &[]);
    });
    assert_eq!(frame.slots().count(), 0);
    let mut holds = std::collections::BTreeMap::new();
    for words in lines.iter().map(|line| line.split(' ').collect::<Vec<_>>()) {
        if let [to, "<-", from, bytes] = words[..] {
            let value = holds.get(from).cloned().unwrap_or(from.to_owned());
            holds.insert(
                if to.starts_with('[') {
                    format!("{to}{bytes}")
                } else {
                    to.into()
                },
                value,
            );
        }
    }
    let registers = [target.argument_regs(), target.float_argument_regs()].concat();
    let is_argument = |place: &str| target.reg(place).is_none_or(|reg| registers.contains(&reg));
    let place = |index| {
        let mut places = holds
            .iter()
            .filter(|(place, value)| **value == format!("#{index}") && is_argument(place));
        let first = places.next().unwrap();
        first.0.clone()
    };
    (0..types.len()).map(place).collect::<Vec<_>>().join(" ")
}

/// The expected places are those of clang's code for the same signatures.
#[test]
fn arguments_go_where_each_convention_says() {
    let mixed = [
        I64, F64, I32, F32, I64, I64, I64, I64, I64, I64, I8, I16, I32, I8, I64, F64,
    ];
    for (target, expected) in [
        (
            Target::X86_64SystemV,
            "rdi xmm0 rsi xmm1 rdx rcx r8 r9 [0]/8 [8]/8 [16]/8 [24]/8 [32]/8 [40]/8 [48]/8 xmm2",
        ),
        (
            Target::X86_64Windows,
            "rcx xmm1 r8 xmm3 [32]/8 [40]/8 [48]/8 [56]/8 [64]/8 [72]/8 [80]/8 [88]/8 [96]/8 [104]/8 [112]/8 [120]/8",
        ),
        (
            Target::Aarch64,
            "x0 v0 x1 v1 x2 x3 x4 x5 x6 x7 [0]/8 [8]/8 [16]/8 [24]/8 [32]/8 v2",
        ),
        (
            Target::Aarch64Apple,
            "x0 v0 x1 v1 x2 x3 x4 x5 x6 x7 [0]/1 [2]/2 [4]/4 [8]/1 [16]/8 v2",
        ),
    ] {
        assert_eq!(passed(target, &mixed), expected, "{target}");
    }
}

#[test]
fn a_stack_argument_is_above_the_frame_and_is_loaded_only_if_it_is_read() {
    for (target, expected) in [
        (Target::X86_64SystemV, 16 + 24),
        (Target::X86_64Windows, 16 + 72),
        (Target::Aarch64, 16 + 8),
    ] {
        let (lines, frame) = compile(target, |f| {
            let arguments = variables(f, &[I64; 11]);
            f.stack_space(20);
            f.arguments(&arguments);
            f.ret("ret", &arguments[9..10]);
        });
        assert_eq!(frame.size() - frame.space(), 32);
        let loads: Vec<_> = lines.iter().filter(|line| line.contains('[')).collect();
        assert!(
            matches!(loads[..], [load] if load.ends_with(&format!("[{}] /8", frame.size() + expected))),
            "{lines:?}"
        );
    }
}

#[test]
fn on_aarch64_floats_may_stay_in_v8_to_v15_across_a_call_but_vectors_may_not() {
    let across = |ty| {
        compile(Target::Aarch64, |f| {
            let (x, again, done) = (f.variable(ty), f.block(), f.block());
            f.arguments(&[x]);
            f.enter(again);
            f.call("call", &[], &[], &[]);
            f.branch("test", &[x.read()], &[again, done])
                .weights(&[99.0, 1.0]);
            f.start(done);
            f.ret("ret", &[x]);
        })
    };
    let (lines, frame) = across(F64);
    let saves: Vec<_> = frame.saves().collect();
    let saved = name(Target::Aarch64, saves[0].from);
    assert_eq!(
        (
            saves.len(),
            saves[0].bytes,
            frame.slots().count(),
            frame.size()
        ),
        (1, 8, 0, 16)
    );
    assert!(lines.contains(&format!("{saved} <- v0 /8")), "{lines:?}");

    let (lines, frame) = across(V128);
    assert!(lines.contains(&"[0] <- v0 /16".into()), "{lines:?}");
    assert_eq!(
        (frame.slots().collect::<Vec<_>>(), frame.saves().count()),
        (vec![0], 0)
    );
}

#[test]
fn a_clobbered_register_is_saved_and_a_reserved_one_is_never_used() {
    let target = Target::X86_64Windows;
    let [rax, rsi, xmm6] = ["rax", "rsi", "xmm6"].map(|name| target.reg(name).unwrap());
    let (lines, frame) = compile(target, |f| {
        f.reserve(rax);
        let all: Vec<_> = (0..13).map(|_| f.variable(I64).write()).collect();
        f.inst("make", &all);
        f.ret("ret", &[]);
    });
    assert!(!lines.concat().contains("rax"));
    assert_eq!(frame.saves().count(), 7);

    let (_, frame) = compile(target, |f| {
        f.inst("wreck", &[]).clobbers([rax, rsi, xmm6]);
        f.ret("ret", &[]);
    });
    let saves: Vec<_> = frame
        .saves()
        .map(|save| (save.from, save.to, save.bytes))
        .collect();
    assert_eq!(
        saves,
        [
            (Place::Reg(rsi), Place::Stack(32), 8),
            (Place::Reg(xmm6), Place::Stack(48), 16)
        ]
    );
    assert_eq!(frame.size(), 64);
}

#[test]
fn only_a_variable_that_differs_and_is_read_becomes_a_parameter() {
    let mut f = Named::new(Target::Aarch64);
    let [changed, kept, unread, copied] = [I64; 4].map(|ty| f.variable(ty));
    let (outer, inner, latch, done) = (f.block(), f.block(), f.block(), f.block());
    f.arguments(&[changed, kept, unread, copied]);
    f.enter(outer);
    f.enter(inner);
    f.inst(
        "step",
        &[changed.write(), unread.write(), changed.read(), kept.read()],
    );
    f.copy(copied, copied);
    f.branch("again", &[], &[inner, latch]);
    f.start(latch);
    f.branch("again", &[], &[outer, done]);
    f.start(done);
    f.ret("ret", &[copied]);
    let problem = f.finish().unwrap().to_lir();
    let params =
        (0..problem.num_blocks()).map(|block| problem.block_params(Block::new(block)).len());
    assert_eq!(params.collect::<Vec<_>>(), [0, 1, 1, 0, 0, 0, 0]);
    assert_eq!(problem.to_string().parse(), Ok(problem));
}

#[test]
fn the_likely_way_is_straight_cold_blocks_come_last_and_empty_ones_are_skipped() {
    for (weights, usual, rare) in [([9.0, 1.0], "left", "right"), ([1.0, 9.0], "right", "left")] {
        let (lines, _) = compile(Target::X86_64SystemV, |f| {
            let [trap, fork, left, right, empty, join, unused] = [(); 7].map(|()| f.block());
            f.branch("check", &[], &[trap, fork]);
            f.cold(trap);
            f.start(trap);
            f.branch("trap", &[], &[]);
            f.start(fork);
            f.branch("fork", &[], &[left, right]).weights(&weights);
            for (block, op) in [(left, "left"), (right, "right"), (unused, "unused")] {
                f.start(block);
                f.inst(op, &[]);
                f.jump(empty);
            }
            f.start(empty);
            f.enter(join);
            f.ret("ret", &[]);
        });
        let ops = lines.iter().filter(|line| !line.ends_with(':'));
        let ops: Vec<_> = ops.map(|line| line.as_str()).collect();
        assert_eq!(
            ops,
            [
                "check block1 block2",
                "fork block3 block4",
                usual,
                "ret",
                rare,
                "jump block6",
                "trap"
            ]
        );
    }
}

#[test]
fn a_loop_of_empty_blocks_is_one_jump() {
    let (lines, _) = compile(Target::Aarch64, |f| {
        let (first, second) = (f.block(), f.block());
        f.enter(first);
        f.enter(second);
        f.jump(first);
    });
    assert_eq!(lines, ["block0:", "block1:", "jump block1"]);
}

#[test]
fn a_constant_takes_no_place_as_state_and_none_across_a_call() {
    let (lines, frame) = compile(Target::X86_64SystemV, |f| {
        let [null, big] = [Ref, I64].map(|ty| f.variable(ty));
        f.constant(null, 0);
        f.constant(big, 77);
        f.call("call", &[], &[], &[]).state([null]).safepoint();
        f.ret("ret", &[big]);
    });
    assert_eq!(lines, ["block0:", "call #0", "rax <- #77 /8", "ret"]);
    assert_eq!(frame.size(), 0);
}

#[test]
fn misuse_is_an_error_that_names_its_cause_and_place() {
    type Misuse = fn(&mut Named, [Variable; 4]);
    fn reg(name: &str) -> tracera::regalloc2::PReg {
        Target::X86_64Windows.reg(name).unwrap()
    }
    let cases: &[(Misuse, &str)] = &[
        (
            |f, [n, ..]| _ = f.inst("use", &[n.read()]),
            "block0: variable 0 (I64) is needed here, but is never set",
        ),
        (
            |f, [n, ..]| {
                let (set, join) = (f.block(), f.block());
                f.branch("if", &[], &[set, join]);
                f.start(set);
                f.constant(n, 1);
                f.enter(join);
                f.inst("guard", &[]).state([n]);
            },
            "block2: variable 0 (I64) is needed here, but is not set on every path",
        ),
        (
            |f, _| {
                let next = f.block();
                f.start(next);
            },
            "block0: the block is left open",
        ),
        (
            |f, _| f.ret("ret", &[]),
            "an instruction follows the end of block0",
        ),
        (
            |f, _| {
                let [a, b] = [f.block(), f.block()];
                f.jump(a);
                f.start(b);
            },
            "block1 is branched to, but never started",
        ),
        (
            |f, _| {
                let a = f.block();
                f.enter(a);
                f.enter(a);
            },
            "block1 is started twice",
        ),
        (
            |f, _| f.enter(Block(0)),
            "block0: nothing may branch to the entry block",
        ),
        (
            |f, _| f.enter(Block(9)),
            "block0: block9 was not made by this builder",
        ),
        (
            |f, [_, r, ..]| _ = f.inst("op", &[r.write().fixed(reg("xmm0"))]),
            "block0: variable 1 (Ref) cannot be in xmm0, which is a float register",
        ),
        (
            |f, [_, r, x, _]| f.copy(x, r),
            "block0: variable 1 (Ref) cannot be copied to variable 2 (F64)",
        ),
        (
            |f, [n, r, ..]| f.copy(n, r),
            "block0: variable 1 (Ref) cannot be copied to variable 0 (I64)",
        ),
        (
            |f, [n, ..]| _ = f.inst("op", &[n.write().reusing(40)]),
            "block0: variable 0 (I64) cannot reuse operand 40",
        ),
        (
            |f, [n, ..]| f.arguments(&[n, n]),
            "block0: variable 0 (I64) is written twice",
        ),
        (
            |f, [n, ..]| {
                f.constant(n, 0);
                f.arguments(&[]);
            },
            "block0: the arguments must be taken once, before",
        ),
        (
            |f, [.., v]| f.arguments(&[v]),
            "block0: variable 3 (V128) cannot be an argument",
        ),
        (
            |f, [.., v]| f.constant(v, 0),
            "block0: variable 3 (V128) cannot be a constant",
        ),
        (
            |f, [n, r, ..]| _ = f.call("call", &[], &[], &[n, r]),
            "block0: x86_64-windows has too few result registers",
        ),
        (
            |f, [n, ..]| {
                f.reserve(reg("rcx"));
                f.arguments(&[n]);
            },
            "block0: variable 0 (I64) must be in rcx, which is reserved",
        ),
        (
            |f, [n, ..]| _ = f.inst("op", &[n.write().fixed(reg("rsp"))]),
            "block0: variable 0 (I64) must be in rsp, which is reserved",
        ),
        (
            |f, _| _ = f.inst("op", &[]).weights(&[1.0]),
            "block0: 1 weights are given to an instruction with 0 targets",
        ),
        (
            |f, _| {
                let a = f.block();
                f.branch("b", &[], &[a]).weights(&[-1.0]);
                f.start(a);
            },
            "block0: the weight -1 is not",
        ),
        (|f, _| f.stack_space(u32::MAX), "block0: at most"),
        (
            |f, _| f.constant(Named::new(Target::Aarch64).variable(F32), 0),
            "block0: variable 0 (F32) was not made by this builder",
        ),
    ];
    for (misuse, expected) in cases {
        let mut f = Builder::new(Target::X86_64Windows);
        let all = [I64, Ref, F64, V128].map(|ty| f.variable(ty));
        misuse(&mut f, all);
        f.ret("ret", &[]);
        let message = f.finish().expect_err(expected).to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    let message = Named::new(Target::Aarch64)
        .finish()
        .unwrap_err()
        .to_string();
    assert!(message.starts_with("block0: the block is left open"));
}

/// A chain this long would overflow the stack of a search that recursed.
#[test]
fn a_long_chain_of_diamonds_compiles() {
    let (lines, _) = compile(Target::Aarch64, |f| {
        let [object, count] = [Ref, I64].map(|ty| f.variable(ty));
        f.arguments(&[object]);
        f.constant(count, 0);
        for _ in 0..5000 {
            let (side, join) = (f.block(), f.block());
            f.branch("if", &[], &[side, join]);
            f.start(side);
            f.inst("poll", &[count.write()]).safepoint();
            f.enter(join);
        }
        f.ret("ret", &[object, count]);
    });
    let polls = lines.iter().filter(|line| line.starts_with("poll"));
    assert_eq!(
        polls.filter(|line| line.split(' ').count() >= 3).count(),
        5000
    );
}

#[test]
fn random_functions_run_rightly_on_every_target() {
    let judge = |seed| {
        let verdict = tracera_testing::jit::judge(&mut Dice::seeded(seed));
        verdict.unwrap_or_else(|why| panic!("TRACERA_SEEDS={seed} {why}"))
    };
    let (count, ran) = (seeds(1500).count(), seeds(1500).map(judge).sum::<usize>());
    assert!(count < 100 || ran > 30 * count);
}

/// Why a function that `build` starts, and that then returns, is refused.
fn refusal(target: Target, build: impl FnOnce(&mut Named)) -> String {
    let mut f = Builder::new(target);
    build(&mut f);
    f.ret("ret", &[]);
    let compiled = f
        .finish()
        .and_then(|it| it.compile(&mut Allocator::default()).map(drop));
    compiled.unwrap_err().to_string()
}

const X86: Target = Target::X86_64SystemV;

fn x86(name: &str) -> tracera::regalloc2::PReg {
    X86.reg(name).unwrap()
}

/// The words after `op` in its first line.
fn places<'a>(lines: &'a [String], op: &str) -> Vec<&'a str> {
    let line = lines.iter().find(|line| line.split(' ').next() == Some(op));
    line.unwrap().split(' ').skip(1).collect()
}
