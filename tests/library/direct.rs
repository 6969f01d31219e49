//! The fast path, which small functions take. The other random tests reach it only now and then.

use std::collections::BTreeSet;
use tracera::regalloc2::{Function, Inst, OperandKind, Output, ProgPoint};
use tracera::{Allocator, Error, check};
use tracera_testing::damage::damage;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::raw::Raw;
use tracera_testing::{case::parse, judge, peer, seeds};

fn allocator(policy: &str) -> Allocator {
    Allocator::new(format!("TraceRAPolicy={policy}").parse().unwrap())
}

/// Without the function's profile, which would turn the fast path off.
fn run(allocator: &mut Allocator, raw: &Raw) -> Result<Output, Error> {
    judge::first_try(allocator, raw, &raw.env, None).cloned()
}

/// Fails unless the fast path was taken for one seed in `share`.
#[track_caller]
fn expect_taken(times: usize, quick: u64, share: usize) {
    assert!(times >= seeds(quick).count() / share, "taken {times} times");
}

fn function(dice: &mut Dice) -> Raw {
    let style = dice.pick(&[Style::Plain, Style::Plain, Style::Plain, Style::Tight]);
    let size = dice.pick(&[1, 3, 6, 12, 40]);
    generate::function(dice, style, size)
}

/// The allocators are kept, so that what earlier functions left in them is put to the test too.
#[test]
fn both_checkers_accept_it() {
    let mut allocators = ["Default", "BottomUpOnly"].map(allocator);
    let (mut direct, mut kinds) = (0, BTreeSet::new());
    for seed in seeds(6000) {
        let raw = function(&mut Dice::seeded(seed));
        for allocator in &mut allocators {
            allocator.record_reasons(seed % 2 == 0);
            let output = run(allocator, &raw).unwrap();
            if allocator.is_direct() {
                let verdict = peer::check_both(&raw, &output);
                assert_eq!(verdict, Ok(()), "seed {seed}\n{}", raw.problem());
                direct += 1;
                kinds.extend(allocator.reasons().iter().map(|reason| reason.kind()));
            }
        }
    }
    expect_taken(direct, 6000, 3);
    assert!(direct < 1000 || kinds.len() >= 6, "{kinds:?}");
}

#[test]
fn it_accepts_nothing_that_the_long_way_refuses() {
    let (mut short, mut long) = (allocator("BottomUpOnly"), allocator("LinearScanOnly"));
    let mut direct = 0;
    for seed in seeds(20_000) {
        let dice = &mut Dice::seeded(seed);
        let size = dice.pick(&[2, 4, 10]);
        let mut raw = generate::function(dice, Style::Plain, size);
        damage(dice, &mut raw);
        let result = run(&mut short, &raw);
        if short.is_direct() {
            let problem = || raw.problem();
            direct += 1;
            let refusal = run(&mut long, &raw).err().map(|error| error.to_string());
            // The size of a slot matters only if one is needed.
            let refusal = refusal.filter(|text| !text.contains("slot takes"));
            assert_eq!(refusal, None, "seed {seed}\n{}", problem());
            let verdict = check::check(&raw, &raw.env, &result.unwrap());
            assert!(verdict.is_ok(), "seed {seed}\n{}", problem());
        }
    }
    expect_taken(direct, 20_000, 50);
}

#[test]
fn its_traces_are_those_of_the_long_way() {
    let (mut short, mut long) = (allocator("Default"), allocator("LinearScanOnly"));
    let traces = |allocator: &Allocator| {
        let traces = allocator
            .traces()
            .iter()
            .map(|trace| trace.blocks().to_vec());
        let (frequencies, strategies) = (allocator.frequencies(), allocator.strategies());
        (
            traces.collect::<Vec<_>>(),
            frequencies.to_vec(),
            strategies.to_vec(),
        )
    };
    let mut direct = 0;
    for seed in seeds(1000) {
        let raw = function(&mut Dice::seeded(seed));
        run(&mut short, &raw).unwrap();
        run(&mut long, &raw).unwrap();
        direct += usize::from(short.is_direct());
        assert!(!long.is_direct());
        assert_eq!(traces(&short), traces(&long), "seed {seed}");
    }
    expect_taken(direct, 1000, 20);
}

/// More values pass between blocks than there are bits, so bits are taken back.
fn chain(last_use: usize) -> String {
    let link = |n: usize| format!("block{n}:\n v{} = op v{n}\n jump block{}\n", n + 1, n + 1);
    let links: String = (2..100).map(link).collect();
    format!(
        "registers p0-p31\n block0:\n v1 = op\n jump block101, block1\n block1:\n v2 = op\n jump block2
         {links}block100:\n ret v100\n block101:\n ret v{last_use}"
    )
}

#[test]
fn bits_serve_one_value_after_another_but_hide_no_fault() {
    let (mut allocator, right) = (allocator("Default"), parse(&chain(1)));
    allocator.run(&right, right.env()).unwrap();
    assert!(allocator.is_direct());
    for undefined in 2..=100 {
        for order in ["block101, block1", "block1, block101"] {
            let wrong = parse(&chain(undefined).replace("block101, block1", order));
            assert!(allocator.run(&wrong, wrong.env()).is_err(), "v{undefined}");
        }
    }
}

#[test]
fn a_labelled_value_has_a_location_at_each_use() {
    let (mut allocator, mut direct) = (allocator("BottomUpOnly"), 0);
    for seed in seeds(1500) {
        let mut raw = function(&mut Dice::seeded(seed));
        let insts = || (0..raw.num_insts()).map(Inst::new);
        let uses = insts().flat_map(|inst| {
            raw.inst_operands(inst)
                .iter()
                .map(move |operand| (inst, *operand))
        });
        let uses: Vec<_> = uses
            .filter(|(_, operand)| operand.kind() == OperandKind::Use)
            .filter(|(_, operand)| operand.as_fixed_nonallocatable().is_none())
            .collect();
        raw.labels = (0..)
            .zip(&uses)
            .map(|(label, (inst, operand))| (operand.vreg(), *inst, inst.next(), label))
            .collect();
        let output = run(&mut allocator, &raw).unwrap();
        if allocator.is_direct() {
            direct += 1;
            let located: Vec<_> = output
                .debug_locations
                .iter()
                .map(|location| location.1)
                .collect();
            let wanted: Vec<_> = uses
                .iter()
                .map(|&(inst, _)| ProgPoint::before(inst))
                .collect();
            assert_eq!(located, wanted, "seed {seed}\n{}", raw.problem());
            check::check(&raw, &raw.env, &output).unwrap();
        }
    }
    expect_taken(direct, 1500, 20);
}
