//! What the listing, the JSON and the page say of an allocation that is written out by hand.

use crate::browser::Browser;
use crate::{moves_of_sqlite, subject_of};
use regalloc2::{Allocation, Edit, Inst, Output, PReg, ProgPoint, RegClass, SpillSlot};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tracera::{Allocator, Options};
use tracera_cli::contender::Contender;
use tracera_cli::inspect::listing::Listing;
use tracera_cli::inspect::{Account, Outline, Solution, allocate, page};

/// Nothing reads `v2`.
const MERGE: &str = "registers p0 p1 p2
block0:
  v0@p0, v1@p1 = args
  branch block1, block2
block1:
  jump block3(v0)
block2:
  jump block3(v1)
block3(v2):
  peek v1@stack, v0@stack
  ret";

/// The listing and the JSON of one allocation of [`MERGE`], whose page is opened in `browser`.
fn explained(account: Account, browser: &mut Browser) -> (String, Value) {
    let [p0, p1, p2] = [0, 1, 2].map(|number| Allocation::reg(PReg::new(number, RegClass::Int)));
    let [s0, s1, s2] = [0, 1, 2].map(|number| Allocation::stack(SpillSlot::new(number)));
    let moves = [
        (0, p2, s2),
        (2, p0, p2),
        (3, p1, p2),
        (4, p2, s2),
        (4, p0, p2),
        (4, p0, s0),
        (4, p1, s1),
    ];
    let edit = |(inst, from, to)| (ProgPoint::before(Inst(inst)), Edit::Move { from, to });
    let output = Output {
        num_spillslots: 3,
        allocs: vec![p0, p1, s1, s0],
        inst_alloc_offsets: vec![0, 2, 2, 2, 2, 4],
        edits: moves.map(edit).into(),
        ..Output::default()
    };
    let subject = &subject_of(MERGE);
    let allocator = &mut Allocator::new(Options::default());
    let outline = &Outline::new(allocator, &subject.problem).unwrap();
    let solution = &Solution::of_output(&Contender::Ion, outline, output, account).unwrap();

    let mut file = NamedTempFile::with_suffix(".html").unwrap();
    let section = page::Section::new(subject, outline, solution, &Err(anyhow::anyhow!("absent")));
    let names = ["Ion", "none"].map(String::from);
    page::write(&mut file, "merge", names, &[section.unwrap()]).unwrap();
    browser.open(file.path(), "#inst=4");
    let listing = Listing {
        subject,
        outline,
        solution,
    };
    (
        listing.to_string(),
        serde_json::from_str(&listing.json().unwrap()).unwrap(),
    )
}

#[test]
fn a_move_that_nothing_reads_has_the_value_that_all_paths_give_it() {
    let mut browser = Browser::start();
    let (listing, function) = explained(Account::default(), &mut browser);
    let moves = function["moves"].as_array().unwrap().iter();
    let facts: Value = moves
        .map(|own| json!([own["value"], own["never_read"]]))
        .collect();
    let expected = json!([
        [null, true],
        [0, true],
        [1, true],
        [2, true],
        [0, true],
        [0, false],
        [1, false]
    ]);
    assert_eq!(facts, expected);
    for line in [
        "spill p2 -> slot2  ; no value\n",
        "spill p2 -> slot2  ; v2, never read\n",
        "spill p0 -> slot0  ; v0\n",
    ] {
        assert!(listing.contains(line), "{listing}");
    }
    browser.click("#listing [data-value='2']");
    let followed = (0..6).any(|_| {
        browser.press("n");
        browser
            .text("#listing .focus")
            .contains("spill v2 p2 → slot2, never read")
    });
    assert!(followed);
}

#[test]
fn every_move_of_real_code_has_a_value_under_every_allocator() {
    let mut dead = 0;
    for allocator in ["trace", "ion", "fastalloc"] {
        for own in moves_of_sqlite(allocator) {
            assert!(own["value"].is_u64(), "{allocator}: {own}");
            dead += usize::from(own["never_read"] == true);
        }
    }
    assert!(dead > 0);
}

#[test]
fn an_operand_on_the_stack_shows_its_reason() {
    let mut allocator = Allocator::new(Options::default());
    allocator.record_reasons(true);
    let own = Contender::Trace(Options::default());
    allocate(&mut allocator, &own, &MERGE.parse().unwrap()).unwrap();
    // Any reason will do, and the operands on the stack force a spill.
    let reason = allocator.reasons()[0];
    let account = Account {
        operand_reasons: vec![(3, reason)],
        ..Account::default()
    };

    let mut browser = Browser::start();
    let (listing, function) = explained(account, &mut browser);
    let lines = format!("v0@slot0\n       ^  stack use slot0  ; v0: {reason}\n       5  ret");
    assert!(listing.contains(&lines), "{listing}");
    let operands = &function["stack_operands"];
    assert!(operands[0]["reason"].is_null());
    assert_eq!(operands[1]["reason"], reason.to_string());
    assert_eq!(operands[1]["cause"]["kind"], reason.kind());
    assert_eq!(
        browser.text("#listing .focus .remark"),
        format!("v0: {reason}")
    );
    assert_eq!(
        browser.text("#moves .row:nth-child(2) .why"),
        reason.to_string()
    );
}
