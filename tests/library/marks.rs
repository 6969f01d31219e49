//! References, safepoints, state and constants: their text, their placement and its checker.

use tracera::check::{Fault, check, check_placement};
use tracera::jit::Placement;
use tracera::lir::Problem;
use tracera::regalloc2::{
    Allocation, Block, Edit, Function, Inst, Output, PReg, ProgPoint, RegClass, SpillSlot, VReg,
};
use tracera_testing::case::{allocations, parse};
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::{judge, marks, peer, seeds};

fn reg(number: usize) -> Allocation {
    Allocation::reg(PReg::new(number, RegClass::Int))
}

fn slot(number: usize) -> Allocation {
    Allocation::stack(SpillSlot::new(number))
}

fn value(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

/// A valid allocation with these places, and these moves before the given instructions.
fn output(
    problem: &Problem,
    places: &[&[Allocation]],
    moves: &[(u32, Allocation, Allocation)],
) -> Output {
    let mut output = Output {
        num_spillslots: 2,
        ..Output::default()
    };
    for places in places {
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        output.allocs.extend(*places);
    }
    let edit = |&(inst, from, to)| (ProgPoint::before(Inst(inst)), Edit::Move { from, to });
    output.edits.extend(moves.iter().map(edit));
    check(problem, problem.env(), &output).unwrap();
    output
}

fn placed(problem: &Problem, output: Output) -> Placement {
    let placement = Placement::new(problem, output).unwrap();
    check_placement(problem, &placement).unwrap();
    placement
}

fn moves(placement: &Placement) -> Vec<(Allocation, Allocation)> {
    let edits = placement.output.edits.iter();
    edits
        .map(|&(_, Edit::Move { from, to })| (from, to))
        .collect()
}

fn fault(problem: &Problem, placement: &Placement) -> Fault {
    check_placement(problem, placement)
        .unwrap_err()
        .fault()
        .clone()
}

const MARKED: &str = r#"lir 2
target x86_64
references v0 v3
constants v1=-1 v2f=0x3ff0000000000000

block0:
  v0@rdi = args
  v1 = make
  v2f = make
  v3@rax = call v1@rdi clobbers(call except rax) state(v0, v2f) safepoint
  ret v3@rax
"#;

#[test]
fn marks_survive_print_and_parse() {
    let problem = parse(MARKED);
    assert_eq!(problem.to_string(), MARKED);
    assert_eq!(problem.constant(value(1)), Some(u64::MAX));
    assert!(problem.is_reference(value(3)) && problem.is_safepoint(Inst(3)));
    assert_eq!(problem.state(Inst(3)), &problem.inst_operands(Inst(3))[2..]);
    let untidy = MARKED
        .to_uppercase()
        .replace('\n', "\r\n")
        .replace('=', " = ");
    assert_eq!(parse(&untidy), problem);
    assert_ne!(parse(&MARKED.replace(" safepoint", "")), problem);
}

#[test]
fn version_1_has_no_marks_and_keeps_their_words_as_opcodes() {
    let text = "lir 1\nregisters p0\n\nblock0:\n  v0 = constants\n  safepoint\n  state v0\n  ret\n";
    assert_eq!(parse(text).to_string(), text);
    assert_eq!(parse(&text.replace("lir 1", "lir 2")).to_string(), text);
    for marked in [
        MARKED.replace("lir 2", "lir 1"),
        text.replace("ret", "ret safepoint"),
    ] {
        let error = marked.parse::<Problem>().unwrap_err();
        assert!(error.message().contains("needs version 2"), "{error}");
    }
}

#[test]
fn bad_marks_in_text_are_named() {
    for (from, to, message) in [
        ("v1=-1", "v1=1 v1=2", "given twice"),
        ("v1=-1", "v1=18446744073709551616", "64 bits"),
        ("v1=-1", "v1=1.5", "64 bits"),
        ("v1=-1", "v1", "`=`"),
        ("state(v0,", "state(v0@rax,", "a value"),
        ("v2f) safepoint", "v2f", "a value"),
    ] {
        let error = MARKED.replace(from, to).parse::<Problem>().unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn misused_marks_are_refused() {
    let body =
        "block0:\n v0, v1f = args\n v2 = add v0\n jump block1(v0)\nblock1(v3):\n ret safepoint";
    for (marks, message) in [
        (
            "references v1f",
            "v1 is a reference, so it cannot be in a float",
        ),
        ("references v1", "v1 is marked, but nothing defines it"),
        ("constants v9=0", "v9 is marked, but nothing defines it"),
        (
            "constants v2=0",
            "v2 is a constant, so an instruction must do nothing but",
        ),
        ("constants v3=0", "v3 is a constant"),
        ("references v0", "block0 passes v0 to v3, but only one"),
        ("references v3", "block0 passes v0 to v3, but only one"),
        ("debug_label 1 v0 1..2", "debug labels do not go with"),
    ] {
        let problem = parse(&format!("target x86_64\n{marks}\n{body}"));
        let output = tracera::run(&problem, problem.env(), &Default::default()).unwrap();
        let error = Placement::new(&problem, output).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    let mut problem = parse(MARKED);
    assert!(Placement::new(&problem, Output::default()).is_err());
    assert!(problem.mark_safepoint(Inst(5)).is_err());
    assert!(problem.mark_state(Inst(3), 3).is_err());
}

/// v0 is in p0 and in slot 0, and both are read later. Its copy in p1 is not, and v1 is a number.
fn two_copies() -> (Problem, Placement) {
    let problem = parse(
        "registers p0-p2\nreferences v0
         block0:\n v0, v1 = args\n poll v0 safepoint\n use v0, v0@stack, v1\n ret safepoint",
    );
    let places = [
        &[reg(0), reg(2)][..],
        &[reg(1)],
        &[reg(0), slot(0), reg(2)],
        &[],
    ];
    let output = output(
        &problem,
        &places,
        &[(1, reg(0), slot(0)), (1, reg(0), reg(1))],
    );
    let placement = placed(&problem, output);
    (problem, placement)
}

#[test]
fn a_safepoint_lists_every_copy_that_is_read_later_and_no_other() {
    assert_eq!(
        two_copies().1.references,
        [(Inst(1), reg(0)), (Inst(1), slot(0))]
    );
}

#[test]
fn the_checker_rejects_a_wrong_map() {
    let (problem, right) = two_copies();
    let (first, second) = (right.references[0], right.references[1]);
    for (references, expected) in [
        (vec![first], Fault::UnlistedReference(value(0), slot(0))),
        (vec![second], Fault::UnlistedReference(value(0), reg(0))),
        (vec![first, first, second], Fault::WrongReference(reg(0))),
        (
            vec![first, (Inst(1), reg(2)), second],
            Fault::WrongReference(reg(2)),
        ),
        (
            vec![first, second, (Inst(2), reg(0))],
            Fault::WrongReference(reg(0)),
        ),
        (
            vec![first, second, (Inst(3), reg(0))],
            Fault::WrongReference(reg(0)),
        ),
    ] {
        let mut wrong = right.clone();
        wrong.references = references;
        assert_eq!(fault(&problem, &wrong), expected);
    }
}

#[test]
fn a_reference_in_state_is_listed_and_state_must_outlast_its_instruction() {
    let problem = parse(
        "registers p0 p1\nreferences v0\nblock0:\n v0 = args\n v1 = op state(v0) safepoint\n ret v1",
    );
    let right = placed(
        &problem,
        output(&problem, &[&[reg(0)], &[reg(1), reg(0)], &[reg(1)]], &[]),
    );
    assert_eq!(right.references, [(Inst(1), reg(0))]);
    let mut wrong = right.clone();
    wrong.output.allocs = vec![reg(0); 4];
    assert!(matches!(fault(&problem, &wrong), Fault::Overlap(..)));
    wrong.output.allocs = vec![reg(0), reg(1), slot(0), reg(1)];
    assert!(matches!(
        fault(&problem, &wrong),
        Fault::UnlistedReference(..) | Fault::WrongValue(..)
    ));
}

#[test]
fn state_is_not_pulled_into_registers() {
    let text = "registers p0-p3\nblock0:\n v0, v1, v2 = args\n call clobbers(all)\n guard state(v0, v1, v2)\n ret";
    for case in allocations(text) {
        assert!(case.places(2).iter().all(|place| place.is_stack()));
        assert!(
            case.output
                .edits
                .iter()
                .all(|(_, Edit::Move { to, .. })| to.is_stack())
        );
    }
}

const SPILLED: &str = "registers p0 p1\nconstants v0=7
    block0:\n v0 = make\n call clobbers(all)\n use v0@any\n use v0\n ret";

fn spilled(problem: &Problem) -> Output {
    let places = [&[reg(0)][..], &[], &[slot(0)], &[reg(1)], &[]];
    output(
        problem,
        &places,
        &[(1, reg(0), slot(0)), (3, slot(0), reg(1))],
    )
}

#[test]
fn a_constant_is_made_again_and_never_stored() {
    let (problem, none) = (parse(SPILLED), Allocation::none());
    let placement = placed(&problem, spilled(&problem));
    assert_eq!(moves(&placement), [(none, reg(1))]);
    assert_eq!(placement.remade[&0], value(0));
    assert_eq!(placement.output.allocs, [none, none, reg(1)]);
    let listing = placement.listing(&problem, &[Block(0)]).to_string();
    assert!(
        listing.contains("use v0@nowhere\n       +  make 0x7 -> p1\n"),
        "{listing}"
    );
}

#[test]
fn the_checker_rejects_a_constant_that_is_stored_reloaded_or_not_made() {
    let problem = parse(SPILLED);
    let right = placed(&problem, spilled(&problem));
    let changed = |change: &dyn Fn(&mut Placement)| {
        let mut wrong = right.clone();
        change(&mut wrong);
        fault(&problem, &wrong)
    };
    let unchanged = |wrong: &mut Placement| {
        wrong.output = spilled(&problem);
        wrong.remade.clear();
    };
    let on_stack = Fault::ConstantOnStack(value(0), slot(0));
    assert_eq!(changed(&unchanged), on_stack);
    let reloaded = |wrong: &mut Placement| {
        unchanged(wrong);
        wrong.output.allocs[1] = Allocation::none();
    };
    assert_eq!(changed(&reloaded), on_stack);
    let stored = |wrong: &mut Placement| {
        wrong.output.allocs[0] = reg(0);
        wrong
            .output
            .edits
            .insert(0, spilled(&problem).edits.remove(0));
        wrong.remade = [(1, value(0))].into();
    };
    assert_eq!(changed(&stored), Fault::UnreadStore(slot(0)));
    let nowhere = Fault::NotAllocatable(Allocation::none());
    assert_eq!(changed(&|wrong| wrong.remade.clear()), nowhere);
    assert_eq!(
        changed(&|wrong| wrong.output.allocs[2] = Allocation::none()),
        nowhere
    );
    assert!(matches!(
        changed(&|wrong| wrong.output.edits.clear()),
        Fault::WrongValue(..)
    ));
}

#[test]
fn a_slot_that_a_parameter_shares_with_a_constant_keeps_its_store() {
    let problem = parse(
        "registers p0 p1\nreferences v1\nconstants v0=0
         block0:\n v0 = null\n call clobbers(all) safepoint\n jump block1(v0)
         block1(v1):\n call clobbers(all) safepoint\n use v0, v1\n ret",
    );
    let places = [&[reg(0)][..], &[], &[], &[], &[reg(0), reg(1)], &[]];
    let edits = [
        (1, reg(0), slot(0)),
        (4, slot(0), reg(0)),
        (4, slot(0), reg(1)),
    ];
    let placement = placed(&problem, output(&problem, &places, &edits));
    assert_eq!(
        moves(&placement),
        [
            (reg(0), slot(0)),
            (Allocation::none(), reg(0)),
            (slot(0), reg(1))
        ]
    );
    assert_eq!(placement.references, [(Inst(3), slot(0))]);
}

/// The checker must notice an entry taken from the map, and a constant swapped for another.
fn expect_changes_to_show(dice: &mut Dice, problem: &Problem, right: &Placement) {
    if !right.references.is_empty() {
        let mut wrong = right.clone();
        wrong.references.remove(dice.below(right.references.len()));
        assert!(matches!(
            fault(problem, &wrong),
            Fault::UnlistedReference(..)
        ));
    }
    if let Some((&last, _)) = right.remade.last_key_value() {
        let mut wrong = right.clone();
        let other = dice.pick_any(right.remade.values().copied()).unwrap();
        let is_changed = wrong.remade.insert(last, other) != Some(other);
        assert_eq!(check_placement(problem, &wrong).is_err(), is_changed);
    }
}

#[test]
fn random_functions_keep_their_marks_with_any_allocator() {
    let (mut references, mut remade, mut by_ion) = (0, 0, 0);
    for seed in seeds(1500) {
        let mut dice = Dice::seeded(seed);
        let (style, size) = (
            dice.pick(&[Style::Plain, Style::Tight]),
            dice.pick(&[3, 8, 16]),
        );
        let mut raw = generate::function(&mut dice, style, size);
        let (problem, options) = (marks::mark(&mut dice, &mut raw), judge::options(&mut dice));
        assert_eq!(parse(&problem.to_string()), problem, "TRACERA_SEEDS={seed}");
        let mut verdicts = vec![marks::judge(&mut dice, &problem, &options)];
        if style == Style::Plain
            && let Ok(output) = peer::ion(&raw)
            && check(&raw, &raw.env, &output).is_ok()
        {
            by_ion += 1;
            verdicts.push(marks::judge_output(&mut dice, &problem, output));
        }
        for verdict in verdicts {
            let placement = verdict.and_then(|placement| placement.ok_or("refused".into()));
            let placement = placement
                .unwrap_or_else(|why| panic!("TRACERA_SEEDS={seed} {why}\n; {options}\n{problem}"));
            references += placement.references.len();
            remade += placement.remade.len();
            expect_changes_to_show(&mut dice, &problem, &placement);
        }
    }
    let count = seeds(1500).count();
    assert!(count < 100 || (references > count && remade > count && by_ion > count / 8));
}
