//! The reason that the allocator gives for each edit.

use std::collections::BTreeSet;
use tracera::regalloc2::{Edit, Function, Inst, OperandConstraint, PRegSet, ProgPoint};
use tracera::{Allocator, Reason};
use tracera_testing::case::parse;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::judge::{self, allocate, contents};
use tracera_testing::raw::Raw;
use tracera_testing::seeds;

/// The reasons for a function whose lines are separated by bars.
fn reasons(text: &str) -> Vec<String> {
    let mut allocator = Allocator::default();
    allocator.record_reasons(true);
    judge::run(&mut allocator, &parse(&text.replace('|', "\n"))).unwrap();
    let of_operands = allocator.operand_reasons().iter().map(|(_, reason)| reason);
    (allocator
        .reasons()
        .iter()
        .chain(of_operands)
        .map(Reason::to_string))
    .collect()
}

#[test]
fn a_spill_and_its_reload_name_the_value_that_took_the_register() {
    let text = "registers p0-p2|block0:|v0 = op|v1 = op|v2 = op|v3 = op|op v1, v2, v3|ret v0";
    assert_eq!(reasons(text), ["evicted for v3 at inst3"; 2]);
}

#[test]
fn a_reload_names_the_call_on_its_own_path() {
    let text = "registers p0-p2|block0:|v0 = op|jump block1, block2
        block1:|op clobbers(all)|ret v0|block2:|op|op clobbers(all)|ret v0";
    let expected = [2, 5].map(|call| format!("clobbered by the call at inst{call}"));
    assert_eq!(reasons(text)[1..], expected);
}

#[test]
fn constraints_name_their_instruction() {
    let text = "registers p0-p2|block0:|v0@p0 = op|v1@reuse(1) = op v0|op v1|ret v0@p2";
    let expected = ["v1 overwrites its input at inst1", "fixed operand of inst3"];
    assert_eq!(reasons(text), expected);
}

#[test]
fn an_edge_names_the_path_that_decided_its_merge() {
    let text = "registers p0-p2|block0:|jump block1, block2
        block1:|v0@p0 = op|jump block3(v0)|block2:|v1@p1 = op|jump block3(v1)|block3(v2):|ret v2";
    assert_eq!(reasons(text), ["merge at block3, decided from block2"]);
}

#[test]
fn the_edge_that_decided_a_merge_does_not_blame_itself() {
    let text = "registers p0-p2|block0:|v0 = op|jump block1, block2
        block1:|op|jump block3(v0)|block2:|op|jump block3(v0)|block3(v2):|ret v2, v0";
    let expected = [
        "merge at block3, decided from block2",
        "copied for a parameter of block3",
    ];
    assert_eq!(reasons(text), expected);
}

#[test]
fn an_operand_on_the_stack_has_a_reason() {
    let text = "registers p0-p2|block0:|v0 = op|op clobbers(all)|op v0@any|ret";
    assert_eq!(reasons(text), ["clobbered by the call at inst1"; 2]);
}

#[test]
fn a_load_before_a_loop_names_the_loop() {
    let text = "registers p0-p7|block0:|v0 = op|op clobbers(all)|jump block1
        block1:|op v0|jump block2, block3|block2:|jump block1|block3:|ret";
    let expected = [
        "clobbered by the call at inst1",
        "plan of the loop at block1",
    ];
    assert_eq!(reasons(text), expected);
}

/// Whether what `reason` blames is of the kind that it says.
fn is_plausible(raw: &Raw, reason: Reason) -> bool {
    let has = |at, wanted: fn(OperandConstraint) -> bool| {
        (raw.inst_operands(at).iter()).any(|operand| wanted(operand.constraint()))
    };
    let is_merge =
        |block| raw.block_preds(block).len() + usize::from(block == raw.entry_block()) > 1;
    match reason {
        Reason::Call(at) => raw.inst_clobbers(at) != PRegSet::empty(),
        Reason::Fixed(at) => !raw.inst_operands(at).is_empty(),
        Reason::Reused { by, at } => {
            has(at, |constraint| {
                matches!(constraint, OperandConstraint::Reuse(_))
            }) && (raw.inst_operands(at).iter()).any(|operand| operand.vreg() == by)
        }
        Reason::Evicted { by, .. } => by.vreg() < raw.num_vregs(),
        Reason::Merge { block, decided_by } => {
            block == raw.entry_block() || raw.block_preds(block).contains(&decided_by)
        }
        _ => reason.block().is_none_or(is_merge),
    }
}

/// Whether `reason` can be true of this edit.
fn fits(raw: &Raw, (point, Edit::Move { to, .. }): &(ProgPoint, Edit), reason: Reason) -> bool {
    let is_in = |block| raw.block_insns(block).iter().any(|at| at == point.inst());
    match reason {
        Reason::CallsAhead => to.as_reg().is_some_and(|reg| {
            let clobbers = (0..raw.num_insts()).map(|at| raw.inst_clobbers(Inst::new(at)));
            (clobbers.filter(|&set| set != PRegSet::empty())).any(|set| !set.contains(reg))
        }),
        Reason::Merge { decided_by, .. } => !is_in(decided_by),
        _ => true,
    }
}

#[test]
fn every_edit_has_a_reason_and_recording_changes_nothing() {
    let mut kinds = BTreeSet::new();
    for seed in seeds(600) {
        let dice = &mut Dice::seeded(seed);
        let style = dice.pick(&[Style::Plain, Style::Tight]);
        let raw = generate::function(dice, style, 24);
        let mut allocator = Allocator::new(judge::options(dice));
        let plain = allocate(&mut allocator, &raw).unwrap().clone();
        assert_eq!(allocator.reasons(), []);
        allocator.record_reasons(true);
        let explained = allocate(&mut allocator, &raw).unwrap();
        assert!(contents(explained) == contents(&plain), "seed {seed}");
        assert_eq!(allocator.reasons().len(), plain.edits.len(), "seed {seed}");
        let on_stack = (0..plain.allocs.len()).filter(|&index| plain.allocs[index].is_stack());
        let of_operands = allocator.operand_reasons().iter();
        assert!(
            on_stack.eq(of_operands.clone().map(|own| own.0)),
            "seed {seed}"
        );
        for &reason in (allocator.reasons().iter()).chain(of_operands.map(|own| &own.1)) {
            assert!(is_plausible(&raw, reason), "seed {seed}: {reason}");
            kinds.insert(reason.kind());
        }
        for (edit, &reason) in plain.edits.iter().zip(allocator.reasons()) {
            assert!(
                fits(&raw, edit, reason),
                "seed {seed}: {reason} for {edit:?}"
            );
        }
    }
    assert_eq!(kinds.len(), 14, "{kinds:?}");
}
