//! Runs a few lines of `.lir` with every builder and strategy.

use super::judge::{self, variants};
use super::{peer, raw::Raw};
use tracera::Allocator;
use tracera::lir::Problem;
use tracera::regalloc2::{Allocation, Inst, Output};

/// One allocation of a case, which both checkers have accepted.
pub struct Case {
    pub problem: Problem,
    pub output: Output,
}

impl Case {
    pub fn places(&self, inst: u32) -> &[Allocation] {
        self.output.inst_allocs(Inst(inst))
    }

    /// The instruction that each move comes before.
    pub fn moves(&self) -> Vec<u32> {
        let edits = self.output.edits.iter();
        edits.map(|edit| edit.0.to_index().div_ceil(2)).collect()
    }
}

#[track_caller]
pub fn parse(text: &str) -> Problem {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

/// Also tries each variant under stress, but returns only the others.
#[track_caller]
pub fn allocations(text: &str) -> Vec<Case> {
    let problem = parse(text);
    let raw = Raw::of(&problem);
    let mut cases = Vec::new();
    for mut options in variants() {
        for stress in 0..4 {
            options.stress = stress;
            let result = judge::run(&mut Allocator::new(options.clone()), &problem).cloned();
            let result = result.map_err(|error| error.to_string());
            match result.and_then(|output| peer::check_both(&raw, &output).map(|()| output)) {
                Err(message) => panic!("{message}\nwith {options}\n{problem}"),
                Ok(output) => cases.extend((stress == 0).then(|| Case {
                    problem: problem.clone(),
                    output,
                })),
            }
        }
    }
    cases
}
