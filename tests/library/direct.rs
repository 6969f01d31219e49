//! The short way, which small functions take. The other random tests reach it only now and then.

use std::collections::BTreeSet;
use tracera::regalloc2::{Function, Inst, OperandKind, ProgPoint};
use tracera::{Allocator, check};
use tracera_testing::damage::damage;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::raw::Raw;
use tracera_testing::{case::parse, peer, seeds};

fn allocator(policy: &str) -> Allocator {
    Allocator::new(format!("TraceRAPolicy={policy}").parse().unwrap())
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
            let output = allocator.run(&raw, &raw.env).unwrap().clone();
            if allocator.is_direct() {
                let verdict = peer::check_both(&raw, &output);
                assert_eq!(verdict, Ok(()), "seed {seed}\n{}", raw.problem());
                direct += 1;
                kinds.extend(allocator.reasons().iter().map(|reason| reason.kind()));
            }
        }
    }
    assert!(direct > seeds(6000).count() / 3, "{direct}");
    assert!(direct < 1000 || kinds.len() >= 6, "{kinds:?}");
}

#[test]
fn it_accepts_nothing_that_the_long_way_refuses() {
    let (mut short, mut long) = (allocator("BottomUpOnly"), allocator("LinearScanOnly"));
    for seed in seeds(20_000) {
        let dice = &mut Dice::seeded(seed);
        let size = dice.pick(&[2, 4, 10]);
        let mut raw = generate::function(dice, Style::Plain, size);
        damage(dice, &mut raw);
        let result = short.run(&raw, &raw.env).cloned();
        if short.is_direct() {
            let problem = || raw.problem();
            let refusal = long
                .run(&raw, &raw.env)
                .err()
                .map(|error| error.to_string());
            // The size of a slot matters only if one is needed.
            let refusal = refusal.filter(|text| !text.contains("slot takes"));
            assert_eq!(refusal, None, "seed {seed}\n{}", problem());
            let verdict = check::check(&raw, &raw.env, &result.unwrap());
            assert!(verdict.is_ok(), "seed {seed}\n{}", problem());
        }
    }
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
    for seed in seeds(1000) {
        let raw = function(&mut Dice::seeded(seed));
        short.run(&raw, &raw.env).unwrap();
        long.run(&raw, &raw.env).unwrap();
        assert!(!long.is_direct());
        assert_eq!(traces(&short), traces(&long), "seed {seed}");
    }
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
    let mut allocator = allocator("BottomUpOnly");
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
        let output = allocator.run(&raw, &raw.env).unwrap().clone();
        if allocator.is_direct() {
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
}
