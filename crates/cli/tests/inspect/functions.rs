//! `tracera functions`, and how `--function` finds a name.

use crate::{AWKWARD_NAMES, CALLER, LOOP, SQLITE, attempt, error, json_of, named, tracera};
use serde_json::{Value, json};

const RUST: &str = "_ZN5regex4find17h0123456789abcdefE";
const RUST_V0: &str = "_RNvCs1234_6syntax5parse";
const CPP: &str = "_ZN5shape4areaEi";

fn column(rows: &Value, name: &str) -> Vec<Value> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row[name].clone()).collect()
}

fn selected(input: &str, wanted: &str) -> Vec<Value> {
    let args = ["functions", "-", "--format", "json", "--function", wanted];
    column(&json_of(&args, input), "demangled")
}

#[test]
fn each_order_puts_the_greatest_first() {
    let heavy = named("heavy").replace("block3 count=1", "block3 count=50");
    let input = named("light") + &std::fs::read_to_string(SQLITE).unwrap() + &heavy;
    for (order, name) in [
        ("cost", "cost"),
        ("size", "instructions"),
        ("loss", "loss"),
        ("worst", "worst"),
    ] {
        let args = ["functions", "-", "--format", "json", "--sort", order];
        let figures = column(&json_of(&args, &input), name);
        assert!(figures.is_sorted_by(|a, b| a.as_f64() >= b.as_f64()));
        assert!(figures[0].as_f64() > figures.last().unwrap().as_f64());
    }
    let text = tracera(
        &["functions", "-", "--top", "1"],
        &(named("light") + &heavy),
    );
    let lines: Vec<_> = text.lines().collect();
    assert!(lines.len() == 2 && lines[1].ends_with("  heavy"), "{text}");
}

#[test]
fn the_ranking_the_traces_and_the_listing_agree_on_costs() {
    let json = |command, allocator| {
        let args = [
            command,
            SQLITE,
            "--format",
            "json",
            "--allocator",
            allocator,
        ];
        json_of(&args, "")
    };
    let rows = json("functions", "trace");
    let sum = |rows: &Value, name| -> f64 {
        let costs = column(rows, name).into_iter();
        costs.map(|cost| cost.as_f64().unwrap()).sum()
    };
    for (allocator, name) in [("trace", "cost"), ("ion", "ion_cost")] {
        let (mut by_trace, mut by_move) = (0.0, 0.0);
        for traces in column(&json("traces", allocator), "traces") {
            by_trace += sum(&traces, name);
        }
        for function in json("alloc", allocator).as_array().unwrap() {
            by_move += sum(&function["moves"], "cost") + sum(&function["stack_operands"], "cost");
        }
        for part in [by_trace, by_move] {
            assert!((part / sum(&rows, name) - 1.0).abs() < 1e-6, "{allocator}");
        }
    }
    let loss = sum(&rows, "cost") - sum(&rows, "ion_cost");
    assert!((sum(&rows, "loss") - loss).abs() < 1e-6);
}

#[test]
fn a_stack_operand_can_be_the_worst() {
    let input = LOOP.replace("  branch", "  peek v0@stack\n  branch");
    let row = &json_of(&["functions", "-", "--format", "json"], &input)[0];
    assert_eq!(
        (&row["worst"], &row["stack_operands"]),
        (&json!(400.0), &json!(1))
    );
}

#[test]
fn a_name_stays_text_in_every_format() {
    for name in AWKWARD_NAMES {
        let ranking = |format| tracera(&["functions", "-", "--format", format], &named(name));
        let text = ranking("text");
        assert!(text.lines().count() == 2 && !text.contains('\u{1b}'));
        let rows: Value = serde_json::from_str(&ranking("json")).unwrap();
        assert_eq!(rows[0]["function"], name);
        let csv = ranking("csv");
        let row = csv::Reader::from_reader(csv.as_bytes())
            .into_records()
            .next();
        let row = row.unwrap().unwrap();
        assert_eq!([&row[0], &row[1]], [&name.replace("=1+1", "'=1+1"); 2]);
    }
}

#[test]
fn a_name_is_found_whole_or_by_any_part_mangled_or_not() {
    let input = [RUST, RUST_V0, CPP, "f", "find", "_Zbroken"]
        .map(named)
        .concat();
    assert_eq!(selected(&input, "regex::find"), ["regex::find"]);
    assert_eq!(selected(&input, RUST), ["regex::find"]);
    assert_eq!(selected(&input, "SYNTAX::"), ["syntax::parse"]);
    assert_eq!(selected(&input, "area("), ["shape::area(int)"]);
    assert_eq!(selected(&input, "ind"), ["regex::find", "find"]);
    assert_eq!(selected(&input, "find"), ["find"]);
    assert_eq!(selected(&input, "f"), ["f"]);
    assert_eq!(selected(&input, "broken"), ["_Zbroken"]);
    assert_eq!(selected(CALLER, "shape::"), ["shape::area(int)"]);
    assert_eq!(selected(CALLER, "2"), ["caller"]);
    assert_eq!(
        selected(CALLER, "Memory_Grow"),
        ["wasmtime_builtin_memory_grow"]
    );
}

#[test]
fn a_wrong_name_gets_the_nearest() {
    for command in ["functions", "traces", "alloc", "compare"] {
        let message = error(&[command, "-", "--function", "shape::arae"], CALLER);
        assert!(
            message.contains("no function `shape::arae`; the nearest: `shape::area(int)`"),
            "{message}"
        );
    }
    let message = error(&["alloc", "-", "--function", "99"], CALLER);
    assert!(message.contains("`tracera functions` lists"), "{message}");
}

#[test]
fn compare_takes_problems() {
    let report = json_of(
        &["compare", "-", "--json", "--check", "--rounds", "1"],
        LOOP,
    );
    let columns = &report["allocators"];
    assert_eq!(column(columns, "name"), ["tracera", "Ion", "Fastalloc"]);
    assert_eq!(
        (&columns[0]["spills"], &columns[0]["reloads"]),
        (&json!(1), &json!(1))
    );
    assert!(columns[0]["code_bytes"].is_null());
    assert!(error(&["compare", "-", "--run"], LOOP).contains("no code to --run"));
}

#[test]
fn a_function_that_is_beyond_a_peer_does_not_end_a_comparison() {
    let hard = include_str!("../../../../tests/cases/one-value-reused-late-and-limited.lir");
    let input = format!("lir 1\nname hard\n{hard}{}", named("easy"));
    let ranking = attempt(
        &["functions", "-", "--format", "json", "--sort", "loss"],
        &input,
    );
    let note = String::from_utf8(ranking.stderr).unwrap();
    assert!(
        note.contains("note: in function \"hard\": Ion fails"),
        "{note}"
    );
    let costs = column(
        &serde_json::from_slice(&ranking.stdout).unwrap(),
        "ion_cost",
    );
    assert!(costs[0].is_f64() && costs[1].is_null());

    let report = json_of(&["compare", "-", "--json", "--rounds", "1"], &input);
    for peer in &report["allocators"].as_array().unwrap()[1..] {
        assert_eq!(column(&peer["failures"], "function"), ["hard"]);
        assert!(peer["reloads"].as_u64() > Some(0));
    }
    let table = tracera(&["compare", "-", "--rounds", "1"], &input);
    assert!(
        table.contains("Fastalloc cannot allocate 1 of 2 functions, and its column has tracera's"),
        "{table}"
    );
    // Then there is nothing to compare.
    let table = tracera(&["compare", "-", "--rounds", "1"], hard);
    let moves = table
        .lines()
        .find(|line| line.starts_with("moves"))
        .unwrap();
    assert_eq!(moves.matches(" -").count(), 3, "{table}");
}
