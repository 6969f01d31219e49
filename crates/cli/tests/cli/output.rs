//! No command writes over its input.

use crate::{Folder, MODULE};
use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn the_input_is_spared_under_any_name() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    std::os::unix::fs::symlink("m.wat", folder.path("m.cwasm")).unwrap();
    fs::hard_link(folder.path("m.wat"), folder.path("twin")).unwrap();
    std::os::unix::fs::symlink(".", folder.path("here")).unwrap();
    fs::create_dir(folder.path("sub")).unwrap();
    let commands = [
        "compile -o",
        "compile --emit asm -o",
        "capture -o",
        "traces -o",
        "alloc -o",
        "alloc --html",
        "reduce -o",
    ];
    for command in commands {
        for output in [
            "m.wat",
            "./m.wat",
            "m.cwasm",
            "twin",
            "here/here/m.wat",
            "sub/../m.wat",
        ] {
            let ended = folder.tracera(&format!("{command} {output} m.wat"));
            ended.fails_with(&[output, "also the input"]);
        }
        // These name no file, but come close. A judge that always fails gives `reduce` a result.
        let judge = if command == "reduce -o" {
            "-- false"
        } else {
            ""
        };
        for output in ["m.wat/.", "m.wat/", "m.wat/../m.wat"] {
            let ended = folder.tracera(&format!("{command} {output} m.wat {judge}"));
            ended.fails_with(&["cannot write", output]);
        }
    }
    folder
        .tracera("compile m.wat")
        .fails_with(&["m.cwasm is also the input"]);

    let input = || {
        fs::File::options()
            .read(true)
            .append(true)
            .open(folder.path("m.wat"))
            .unwrap()
    };
    let from_stdin = folder.command("compile - -o m.wat").stdin(input()).output();
    let to_stdout = folder.command("compare m.wat").stdout(input()).output();
    let summary = folder
        .command("capture m.wat -o out")
        .stdout(input())
        .output();
    for ended in [from_stdin, to_stdout, summary] {
        assert!(String::from_utf8_lossy(&ended.unwrap().stderr).contains("also the input"));
    }
    assert_eq!(fs::read_to_string(folder.path("m.wat")).unwrap(), MODULE);
}

#[test]
fn capture_spares_an_input_in_its_folder() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    folder.tracera("capture m.wat --function fib -o out").ok();
    folder
        .tracera("capture out/00000-fib.lir -o out")
        .fails_with(&["also the input"]);
    assert_eq!(folder.list("out"), ["00000-fib.lir"]);
}

#[test]
fn a_replaced_file_keeps_its_permissions() {
    let folder = Folder::with(&[("m.wat", MODULE), ("out", "old")]);
    fs::set_permissions(folder.path("out"), fs::Permissions::from_mode(0o600)).unwrap();
    folder.tracera("compile m.wat -o out").ok();
    let new = fs::metadata(folder.path("out")).unwrap();
    assert_eq!(
        (new.len() > 3, new.permissions().mode() & 0o777),
        (true, 0o600)
    );
}
