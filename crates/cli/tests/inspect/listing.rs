use crate::{LOOP, SQLITE, json_of, moves_of_sqlite, tracera};
use serde_json::json;
use std::fs;
use tracera::lir::Problem;
use tracera::target::Target;

const WAT: &str = r#"(module (func $double (export "double") (param i64) (result i64)
    (i64.add (local.get 0) (local.get 0))))"#;
const CLIF: &str = "function %double(i64) -> i64 {
block0(v0: i64):
    v1 = iadd v0, v0
    return v1
}";

#[test]
fn the_listing_names_registers_moves_and_strategies() {
    let listing = tracera(&["alloc", "-", "-O", "TraceRAPolicy=MaxFreq"], LOOP);
    let (hot, cold) = listing.split_once("trace 1: bottom-up").unwrap();
    assert!(
        hot.contains("trace 0: linear scan") && hot.contains("v0@rdi, v1@rsi = args"),
        "{listing}"
    );
    assert!(hot.contains("spills 1, reloads 1"), "{listing}");
    assert!(
        listing.contains("+  spill rdi -> slot0  ; v0: clobbered by the call at inst5\n"),
        "{listing}"
    );
    assert!(
        cold.contains("+  reload slot0 -> rdi  ; v0: plan of the loop at block1\n"),
        "{listing}"
    );
}

#[test]
fn every_format_names_the_strategy_that_ran() {
    for (policy, way) in [("Default", "linear scan"), ("BottomUpOnly", "bottom-up")] {
        let policy = format!("TraceRAPolicy={policy}");
        let args = |command, format| [command, "-", "-O", &policy, "--format", format];
        assert!(tracera(&args("alloc", "text"), CLIF).contains(&format!("trace 0: {way}\n")));
        assert_eq!(
            json_of(&args("alloc", "json"), CLIF)[0]["strategies"],
            json!([way])
        );
        assert!(tracera(&args("traces", "text"), CLIF).contains(&format!("by tracera ({way}), ")));
        assert!(tracera(&args("traces", "csv"), CLIF).contains(&format!(",{way},")));
        assert_eq!(
            json_of(&args("traces", "json"), CLIF)[0]["traces"][0]["strategy"],
            way
        );
    }
}

#[test]
fn every_counted_move_of_every_allocator_is_listed() {
    for allocator in ["trace", "ion", "fastalloc"] {
        let listing = tracera(&["alloc", SQLITE, "--allocator", allocator], "");
        for kind in ["move", "spill", "reload"] {
            let (total, line) = (format!(" {kind}s "), format!("+  {kind} "));
            let totals = listing
                .split(&total)
                .skip(1)
                .map(|rest| rest.split_once(',').unwrap().0);
            let counted: usize = totals.map(|number| number.parse::<usize>().unwrap()).sum();
            assert!(counted > 0);
            assert_eq!(
                listing.matches(&line).count(),
                counted,
                "{allocator}: {kind}"
            );
        }
    }
}

#[test]
fn json_gives_each_of_traceras_moves_a_reason() {
    let function = &json_of(&["alloc", "-", "--format", "json"], LOOP)[0];
    assert_eq!(
        function["moves"][0],
        json!({
            "kind": "spill", "block": 0, "inst": 1, "position": "before",
            "value": 0, "from": "rdi", "to": "slot0", "cost": 1.0, "never_read": false,
            "reason": "clobbered by the call at inst5",
            "cause": { "kind": "call", "value": null, "inst": 5, "block": null, "callee": null },
        })
    );
    for allocator in ["trace", "ion"] {
        let moves = moves_of_sqlite(allocator).into_iter();
        let explained: Vec<_> = moves.map(|edit| edit["reason"].is_string()).collect();
        assert!(!explained.is_empty());
        assert!(explained.iter().all(|&is| is == (allocator == "trace")));
    }
}

#[test]
fn a_long_listing_opens_with_what_costs_most() {
    let peeks = format!("{}  branch", "  peek v0@stack\n".repeat(6));
    let listing = tracera(&["alloc", "-"], &LOOP.replace("  branch", &peeks));
    assert!(
        listing.contains(
            "costliest:\n     400  block1, inst3: stack use slot0  ; v0: fixed operand of inst3\n"
        ),
        "{listing}"
    );
}

#[test]
fn every_kind_of_input_works_for_both_targets() {
    let folder = tempfile::tempdir().unwrap();
    // (module (func (result i32) (i32.const 7)))
    let wasm =
        b"\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7f\x03\x02\x01\0\x0a\x06\x01\x04\0\x41\x07\x0b";
    for (name, content) in [
        ("f.wat", WAT.as_bytes()),
        ("f.clif", CLIF.as_bytes()),
        ("f.wasm", wasm),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        for (target, register) in [
            ("x86_64-unknown-linux-gnu", "@rax"),
            ("aarch64-unknown-linux-gnu", "@x0"),
        ] {
            let run = |command| {
                tracera(
                    &[
                        command,
                        path.to_str().unwrap(),
                        "--target",
                        target,
                        "--check",
                    ],
                    "",
                )
            };
            assert!(run("traces").contains("trace 0: block0"), "{name}");
            assert!(run("alloc").contains(register), "{name} for {target}");
        }
    }
}

/// The printer leaves the registers out only where they equal the target's.
#[test]
fn the_targets_have_the_registers_and_call_clobbers_of_cranelift() {
    use regalloc2::{Function, Inst};
    for (triple, convention) in [
        ("x86_64-unknown-linux-gnu", "system_v"),
        ("x86_64-pc-windows-msvc", "windows_fastcall"),
        ("aarch64-unknown-linux-gnu", "system_v"),
        ("aarch64-apple-darwin", "apple_aarch64"),
    ] {
        let clif = format!(
            "function %f() {convention} {{\n fn0 = colocated %g() {convention}\nblock0:\n call fn0()\n return\n}}"
        );
        let text = tracera(&["capture", "-", "-o", "-", "--target", triple], &clif);
        assert!(
            !text.contains("registers") && !text.contains("slot_size"),
            "{text}"
        );
        let (problem, target): (Problem, Target) = (text.parse().unwrap(), triple.parse().unwrap());
        assert_eq!(problem.target(), Some(target));
        let mut clobbers =
            (0..problem.num_insts()).map(|inst| problem.inst_clobbers(Inst::new(inst)));
        assert!(clobbers.any(|set| set == target.call_clobbers()), "{text}");
    }
}
