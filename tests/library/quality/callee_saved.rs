//! Who gets the callee-saved registers, of which x86-64 has five.

use super::saves;
use tracera::cost::Counts;
use tracera::lir::Problem;
use tracera::regalloc2::{Block, Output};
use tracera::target::Target;
use tracera_testing::case::parse;

const CALL: &str = "clobbers(call)";

/// Values that are made first, and not needed until the end.
const IDLE: &str = "v0@rdi = args
    v1@rax = call v0@rdi clobbers(call except rax)
    v2@rax = call v0@rdi clobbers(call except rax)
    v3@rax = call v0@rdi clobbers(call except rax)
    v4@rax = call v0@rdi clobbers(call except rax)";
const END: &str = "op v1, v2\n op v3, v4\n ret";
const LOADS: &str = "v5 = load v0\n v6 = load v0\n v7 = load v0";

fn allocate(body: &str) -> (Problem, Output) {
    let problem = parse(&format!("target x86_64\n block0:\n {body}"));
    let output = tracera::run(&problem, problem.env(), &Default::default()).unwrap();
    (problem, output)
}

#[test]
fn a_rare_call_makes_no_invocation_save_a_register() {
    let (problem, output) = allocate(&format!(
        "v0@rdi, v1@rdx, v2@rcx, v3@r8 = args\n v4 = load v0\n branch v4, block1, block2
         block1:\n call v0@rdi {CALL}\n jump block3\n block2:\n jump block3
         block3:\n v5 = load v0\n store v5, v1\n store v5, v2\n store v5, v3\n ret"
    ));
    assert_eq!(saves(Target::X86_64SystemV, &output), 0);
    for block in [0, 2, 3].map(Block::new) {
        let counts = Counts::of_block(&problem, problem.env(), &output, block);
        assert_eq!(counts, Counts::default());
    }
}

#[test]
fn repeated_arguments_take_them_from_idle_values() {
    let calls = format!("call v0@rdi, v5@rdx, v6@rcx, v7@r8 {CALL}\n").repeat(200);
    let (problem, output) = allocate(&format!("{IDLE}\n {LOADS}\n {calls} {END}"));
    assert_eq!(Counts::of(&problem, problem.env(), &output).reloads, 3);
}

#[test]
fn so_do_the_temporaries_of_a_loop() {
    let (problem, output) = allocate(&format!(
        "{IDLE}\n jump block1
         block1:\n {LOADS}\n call v0@rdi {CALL}\n store v0, v5, v6\n branch v7, block2, block3
         block2:\n jump block1\n block3:\n {END}"
    ));
    for block in [1, 2].map(Block::new) {
        let counts = Counts::of_block(&problem, problem.env(), &output, block);
        assert_eq!((counts.spills, counts.reloads), (0, 0));
    }
}

#[test]
fn none_is_saved_for_a_call_that_preserves_none() {
    let (_, output) = allocate(&format!(
        "call {CALL}\n v0 = op\n v1 = op\n op clobbers(all)\n op v0@any, v1@any\n ret"
    ));
    assert_eq!(saves(Target::X86_64SystemV, &output), 0);
}

/// Otherwise both the call and the path around it would move the parameter.
#[test]
fn a_parameter_that_crosses_calls_starts_in_one() {
    let (problem, output) = allocate(&format!(
        "v0@rdi = args\n branch block1, block2\n block1:\n jump block3(v0)
         block2:\n v1 = op\n jump block3(v1)\n block3(v2):\n branch block4, block5
         block4:\n call {CALL}\n jump block6\n block5:\n jump block6
         block6:\n call {CALL}\n op v2\n ret"
    ));
    let all = Counts::of(&problem, problem.env(), &output);
    assert_eq!((all.moves, all.spills), (1, 0));
}
