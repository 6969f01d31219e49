//! What an operator can say and learn through the environment of a program that has only the patch.

use crate::fixtures::{CHAIN, Child, Folder, child, single_block, traces, turn};
use tracera::cranelift::{self, VERSION};
use tracera::lir::Problem;
use tracera::regalloc2;

/// The child of the tests below. `THEN` makes it more than a program with the patch alone.
#[test]
fn program() {
    let _turn = turn();
    let then = std::env::var("THEN").unwrap_or_default();
    match &*then {
        "install" => cranelift::install(single_block()),
        "rest" => return cranelift::start("Host 1.0"),
        "key" => println!("key: {}", cranelift::environment_cache_key()),
        _ => {}
    }
    let problem: Problem = CHAIN.parse().unwrap();
    let output = regalloc2::run(&problem, problem.env(), &Default::default()).unwrap();
    tracera::check::check(&problem, problem.env(), &output).unwrap();
    println!("made {} traces", traces());
    if then == "die" {
        std::process::abort();
    }
}

fn run(variables: &[(&str, &str)]) -> Child {
    child("environment::program", variables)
}

#[track_caller]
fn expect(variables: &[(&str, &str)], traces: u32) {
    let child = run(variables);
    assert!(
        child.out.contains(&format!("made {traces} traces")),
        "{child:?}"
    );
    assert_eq!((child.code, &*child.err), (Some(0), ""));
}

const SINGLE_BLOCK: (&str, &str) = ("TRACERA_OPTIONS", "TraceBuilding=SingleBlock");
const MISSPELT: (&str, &str) = ("TRACERA_OPTIONS", "Chek=true");
const ION: (&str, &str) = ("TRACERA_ALLOCATOR", "ion");
const REPORT: (&str, &str) = ("TRACERA_REPORT", "1");

#[test]
fn the_patch_alone_switches_and_says_nothing() {
    expect(&[], 1);
    expect(
        &[("TRACERA_ALLOCATOR", "Tracera"), ("TRACERA_REPORT", "0")],
        1,
    );
    expect(&[SINGLE_BLOCK], 3);
}

#[test]
fn one_setting_goes_back_to_ion() {
    expect(&[ION], 0);
    expect(&[ION, MISSPELT], 0);
}

#[test]
fn the_program_wins_over_the_environment() {
    expect(&[("THEN", "install"), ION], 3);
    expect(&[("THEN", "install"), MISSPELT], 3);
}

#[test]
fn a_wrong_value_ends_the_process_with_a_message() {
    let under_a_file = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml/folder");
    for (name, value) in [
        ("TRACERA_OPTIONS", "Chek"),
        ("TRACERA_ALLOCATOR", "iron"),
        ("TRACERA_REPORT", "perhaps"),
        ("TRACERA_REPORT", under_a_file),
        ("TRACERA_CAPTURE", under_a_file),
    ] {
        for then in ["", "rest"] {
            let Child { code, err, .. } = run(&[(name, value), ("THEN", then)]);
            assert_eq!((code, err.lines().count()), (Some(1), 1), "{err}");
            assert!(err.contains(name) && err.contains(value), "{err}");
        }
    }
}

#[test]
fn the_report_says_who_allocates_and_then_how_much() {
    let said = run(&[REPORT, SINGLE_BLOCK]).err;
    let [first, last] = said.lines().collect::<Vec<_>>()[..] else {
        panic!("{said}");
    };
    assert!(
        first.starts_with(&format!("tracera {VERSION} is in effect in process ")),
        "{said}"
    );
    assert!(first.ends_with("with TraceBuilding=SingleBlock"), "{said}");
    assert!(
        last.starts_with(&format!("tracera {VERSION}: functions: 2,")),
        "{said}"
    );
    assert!(last.contains("second tries: 0,"), "{said}");

    let said = run(&[REPORT, ION]).err;
    assert!(
        said.contains("is switched off") && said.contains("functions: 0,"),
        "{said}"
    );
    let said = run(&[REPORT, ("THEN", "rest")]).err;
    assert!(
        said.starts_with(&format!("tracera {VERSION} in Host 1.0: functions: 0,")),
        "{said}"
    );
}

#[test]
fn a_process_that_dies_has_reported() {
    let child = run(&[REPORT, ("THEN", "die")]);
    assert!(
        child.code != Some(0) && child.err.contains("is in effect"),
        "{child:?}"
    );

    let folder = Folder::new("reports");
    for _ in 0..2 {
        assert_eq!(
            run(&[("TRACERA_REPORT", &folder.0), ("THEN", "die")]).err,
            ""
        );
    }
    let reports = folder.texts();
    assert_eq!(reports.len(), 2);
    for text in reports {
        assert_eq!(text.lines().count(), 2, "{text}");
        assert!(
            text.contains("is in effect") && text.contains("functions: 2,"),
            "{text}"
        );
    }
}

#[test]
fn each_choice_has_its_own_cache_key() {
    let key = |variable| {
        let out = run(&[("THEN", "key"), variable]).out;
        out.split_once("key: ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    let usual = cranelift::cache_key(&Default::default());
    assert_eq!(key(("TRACERA_OPTIONS", "")), usual);
    assert_eq!(key(SINGLE_BLOCK), cranelift::cache_key(&single_block()));
    assert_ne!(key(ION), usual);
}
