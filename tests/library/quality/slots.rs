//! Where slots lie, and how often they are read.

use super::counts;
use tracera::regalloc2::{Edit, RegClass};
use tracera_testing::case::parse;

#[test]
fn a_slot_is_loaded_once_for_two_arguments() {
    let found = counts(&parse(
        "target x86_64\n block0:\n v0 = op\n op clobbers(all)\n call v0@rdi, v0@rsi\n ret",
    ));
    assert_eq!((found.reloads, found.moves), (1, 1));
}

/// On x86-64 an offset of 128 bytes or more makes an instruction three bytes longer.
#[test]
fn the_most_used_integer_has_the_first_slot() {
    let lines = |line: fn(usize) -> String| (1..40).map(line).collect::<String>();
    let defs = lines(|value| format!("v{value}{} = op\n", ["", "f"][value % 2]));
    let (uses, again) = (
        lines(|value| format!("op v{value}{}\n", ["", "f"][value % 2])),
        "op clobbers(all)\n op v0\n",
    );
    let problem = parse(&format!(
        "target x86_64\n block0:\n {defs} v0 = op\n {} {uses} ret",
        again.repeat(5)
    ));
    let output = tracera::run(&problem, problem.env(), &Default::default()).unwrap();
    let from_first = output.edits.iter().filter(|(_, Edit::Move { from, to })| {
        from.as_stack().is_some_and(|slot| slot.index() == 0)
            && to.as_reg().is_some_and(|reg| reg.class() == RegClass::Int)
    });
    assert_eq!(from_first.count(), 5);
}
