//! The listing and the page of a whole real module, which `scripts/fetch-testbed` makes.

use std::process::Command;

pub fn path(module: &str) -> String {
    format!("{}/../../testbed/{module}.wasm", env!("CARGO_MANIFEST_DIR"))
}

/// What `tracera alloc` writes. A function without mnemonics would get a note.
fn alloc(module: &str, flags: &[&str]) -> String {
    let mut command = Command::new(crate::TRACERA);
    command.arg("alloc").arg(path(module)).args(flags);
    let output = command.env_remove("TRACERA_OPTIONS").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_page_of_sqlite_is_under_eight_megabytes() {
    let page = alloc("sqlite", &["--html", "-"]);
    assert!(page.contains("sqlite3VdbeExec"));
    assert!(page.len() < 8_000_000, "{} bytes", page.len());
}

#[test]
fn every_move_of_a_rust_program_has_a_reason_and_its_names_are_demangled() {
    let listing = alloc("rust-parser", &[]);
    assert!(listing.contains(" <core::") && !listing.contains("_ZN"));
    let is_move = |line: &&str| line.trim_start().starts_with('+');
    let moves: Vec<_> = listing.lines().filter(is_move).collect();
    assert!(moves.len() > 100);
    assert_eq!(moves.iter().find(|line| !line.contains(": ")), None);
}
