//! The table of MPI's functions, against the installed `mpi.h`.

use std::collections::BTreeMap;

use super::jobs::mpi_includes;
use crate::support::{command, succeed};

const TABLE: &str = include_str!("../../src/collectives/lower/mpi_functions.txt");

/// Each function that the header declares, with its parameters.
fn declared() -> BTreeMap<String, Vec<String>> {
    let mut clang = command("clang-22", &format!("-E -P -x c - {}", mpi_includes()));
    let header = succeed(&mut clang, "#include <mpi.h>").0;
    let function = |declaration: &str| {
        let (start, rest) = declaration.split_once('(')?;
        let [_, name] = start.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let parameters = rest.split_once(')')?.0.split(',').map(str::trim);
        let parameters = parameters.filter(|&parameter| parameter != "void" && parameter != "...");
        let is_mpi =
            (name.starts_with("MPI_") || name.starts_with("MPIX_")) && !start.contains("typedef");
        is_mpi.then(|| (name.to_owned(), parameters.map(String::from).collect()))
    };
    header.split(';').filter_map(function).collect()
}

#[test]
fn every_function_of_the_header_is_listed_with_what_it_writes() {
    let rows = TABLE.lines().filter(|line| !line.starts_with('#'));
    let table: BTreeMap<_, _> = rows.filter_map(|line| line.split_once(' ')).collect();
    let declared = declared();
    assert!(declared.len() > 600, "only {} were found", declared.len());
    for (name, parameters) in &declared {
        let entry = table
            .get(&**name)
            .unwrap_or_else(|| panic!("{name} is not listed"));
        let letters = entry.split(['=', '.']).next().unwrap();
        assert_eq!(letters.len(), parameters.len(), "{name}");
        for (letter, parameter) in letters.chars().zip(parameters) {
            let (is_pointer, is_const) = (
                parameter.contains(['*', '[']),
                parameter.starts_with("const"),
            );
            let is_of = |types: &[&str]| types.iter().any(|ty| parameter.starts_with(ty));
            let fits = match letter {
                '-' => !is_pointer,
                'c' => parameter.starts_with("MPI_Comm "),
                'p' | 's' | 'K' => is_pointer,
                // An int or a status that MPI may write can steer a collective, unless it is a handle.
                'x' => {
                    is_pointer
                        && (!is_of(&["int *", "MPI_Status"])
                            || parameter.contains("keyval")
                            || parameter.contains("argc"))
                }
                'i' | 'I' | 'j' | 'R' | 'Z' => is_of(&["int *"]),
                'l' | 'L' => is_pointer && is_of(&["MPI_Aint", "MPI_Count", "MPI_Offset"]),
                'N' | 'O' | 'W' | 'F' => is_of(&["MPI_Comm *"]),
                'S' => is_of(&["MPI_Status *"]),
                'Q' => is_of(&["MPI_Request *"]),
                _ => is_pointer && !is_const && "hHaAbBoGmMEPek".contains(letter),
            };
            assert!(fits, "{name}: `{letter}` for `{parameter}`");
        }
    }
    assert_eq!(table.len(), declared.len());
}
