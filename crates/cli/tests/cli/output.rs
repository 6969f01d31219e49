//! No command writes over its input.

use crate::{Folder, MODULE};
use std::fs;

#[test]
fn the_input_is_spared_under_any_name() {
    let folder = Folder::with(&[("m.wat", MODULE)]);
    std::os::unix::fs::symlink("m.wat", folder.path("m.cwasm")).unwrap();
    fs::hard_link(folder.path("m.wat"), folder.path("twin")).unwrap();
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
        for output in ["m.wat", "./m.wat", "m.cwasm", "twin"] {
            let ended = folder.tracera(&format!("{command} {output} m.wat"));
            ended.fails_with(&[output, "also the input"]);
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
    for ended in [from_stdin, to_stdout] {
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
