//! What all commands share: inputs, options, help and pipes.

use crate::{CALLS, Ended, Folder, MODULE};

fn saved_on_windows(text: &str) -> String {
    format!(
        "\u{feff}\r\n{}",
        text.replace('\n', "\r\n").replace("    ", "\t")
    )
}

#[test]
fn standard_input_is_known_by_its_content() {
    let folder = Folder::with(&[]);
    let piped = |line, bytes: &[u8]| Ended::of(&mut folder.command(line), bytes);
    assert_eq!(
        piped("run - --invoke fib 10", MODULE.as_bytes()).ok(),
        "55\n"
    );
    assert_eq!(
        piped("run - --invoke fib 10", &wat::parse_str(MODULE).unwrap()).ok(),
        "55\n"
    );
    assert!(
        piped("run -", CALLS.as_bytes())
            .ok()
            .ends_with("<stdin>: 7 passed\n")
    );
    let script = format!("{MODULE}(assert_return (invoke \"fib\" (i32.const 7)) (i32.const 13))");
    assert_eq!(piped("run -", script.as_bytes()).ok(), "<stdin>: passed\n");
    let problems = piped("capture - -o -", CALLS.as_bytes()).ok();
    assert_eq!(piped("capture - -o -", problems.as_bytes()).ok(), problems);
    piped("run -", b"").fails_with(&["<stdin> is not"]);
    piped("compile -", MODULE.as_bytes()).fails_with(&["-o"]);
}

#[test]
fn spacing_and_line_ends_do_not_hide_the_kind() {
    let folder = Folder::with(&[]);
    let script = format!("{MODULE}(assert_return (invoke \"fib\" (i32.const 7)) (i32.const 13))");
    let changes = [
        (" ", "\t"),
        ("\n", "\r"),
        ("\n", "\r\n"),
        ("function %", "function%"),
        ("\n(assert", "( assert"),
    ];
    for (old, new) in changes {
        let piped = |line, text: &str| {
            Ended::of(&mut folder.command(line), text.replace(old, new).as_bytes()).ok()
        };
        assert!(piped("run -", CALLS).ends_with(": 7 passed\n"), "{new:?}");
        assert_eq!(piped("run -", &script), "<stdin>: passed\n");
        let module = format!(";; No (assert_return) here.\n{MODULE}");
        assert_eq!(piped("run - --invoke fib 10", &module), "55\n");
        let problem = "target x86_64\nblock0:\n function \n ret\n";
        assert!(piped("capture - -o -", problem).contains("block0"));
    }
}

#[test]
fn options_may_be_written_as_for_graal() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    let traces = |flags| folder.tracera(&format!("traces m.wat {flags}")).ok();
    let single = traces("-O TraceBuilding=SingleBlock");
    assert_ne!(single, traces(""));
    for flags in [
        "-O -Djdk.graal.TraceBuilding=SingleBlock",
        "-O Check=true;TraceBuilding=SingleBlock",
        "-O TraceRABottomUpRatio=0,5,TraceBuilding=SingleBlock",
    ] {
        assert_eq!(traces(flags), single);
    }
    folder
        .tracera("traces m.wat -O --check")
        .fails_with(&["`--check`", "Name=Value"]);
}

#[test]
fn files_saved_on_windows_read_the_same() {
    for (clean, windows, text) in [("m.wat", "M.WAT", MODULE), ("c.clif", "C.CLIF", CALLS)] {
        let folder = Folder::with(&[(clean, text), (windows, &saved_on_windows(text))]);
        let assembly = |file| folder.tracera(&format!("compile {file} --emit asm")).ok();
        assert_eq!(assembly(clean), assembly(windows));
    }
    let folder = Folder::with(&[(
        "c.clif",
        &saved_on_windows(&CALLS.replace("; run", ";\trun")),
    )]);
    assert!(folder.tracera("run c.clif").ok().ends_with(": 7 passed\n"));
}

#[test]
fn parse_errors_show_their_place() {
    let folder = Folder::with(&[
        ("a.wat", "(module\n  (fnuc))"),
        ("a.wast", "(module)\n  (assert_nothing)"),
        ("a.clif", "function %f() {\nblock0:\n    retrun\n}"),
        (
            "b.clif",
            "function %f() -> i8 {\nblock0:\n    v0 = iconst.i8 1\n    return v0\n}\n; run: %f( == 1",
        ),
        ("a.lir", "target x86_64\nblock0:\n  ret v0@rxa"),
        ("a.wasm", "\0asm\x01\0\0\0\x01\x7f"),
    ]);
    folder
        .tracera("run a.wat")
        .fails_with(&["a.wat:2:4", "(fnuc))"]);
    folder
        .tracera("run a.wast")
        .fails_with(&["a.wast:2:4", "(assert_nothing)"]);
    folder
        .tracera("run a.clif")
        .fails_with(&["a.clif:3", "|     retrun"]);
    folder
        .tracera("run b.clif")
        .fails_with(&["b.clif:6", "%f( == 1"]);
    folder
        .tracera("capture a.lir -o -")
        .fails_with(&["a.lir", "line 3, column 10", "v0@rxa"]);
    folder
        .tracera("run a.wasm")
        .fails_with(&["a.wasm", "offset"]);
    folder
        .tracera("run absent.wasm")
        .fails_with(&["absent.wasm"]);
}

#[test]
fn wrong_flags_name_what_is_right() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    folder
        .tracera("run m.wat -O TraceBuildng=SingleBlock")
        .fails_with(&["TraceBuilding"]);
    folder
        .tracera("compile m.wat --target mips-unknown-linux-gnu")
        .fails_with(&["aarch64"]);
    let mut command = folder.command("compare m.wat");
    Ended::of(command.env("TRACERA_OPTIONS", "Check=perhaps"), b"")
        .fails_with(&["TRACERA_OPTIONS", "true"]);
}

#[test]
fn help_has_examples() {
    for command in ["", "run", "compile", "compare", "capture"] {
        let help = Folder::with(&[]).tracera(&format!("{command} --help")).ok();
        assert!(
            help.contains(&format!("Examples:\n  tracera {command}")),
            "{help}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    for line in [
        "compile m.wat --emit asm",
        "capture m.wat -o -",
        "compare m.wat --json",
        "run m.wat --invoke fib 3",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Ended::of(folder.command(line).stdout(writer), b"").ok();
    }
}
