//! regalloc2's own allocator and checker, as second opinions.

use super::caught;
use super::raw::Raw;
use tracera::regalloc2::checker::Checker;
use tracera::regalloc2::{self, Block, Function, InstOrEdit, Output, ProgPoint};

#[allow(
    unused_imports,
    reason = "only a build without the stand-in comes here"
)]
mod original {
    pub use tracera::regalloc2::run;
}

/// What Ion makes of `raw`, which is not always right. Its debug locations are left out.
pub fn ion(raw: &Raw) -> Result<Output, String> {
    // The stand-in's own `run` is tracera. Its module `original` hides the one above.
    use regalloc2::*;
    let options = RegallocOptions::default();
    let run = || original::run(raw, &raw.env, &options).map_err(|error| error.to_string());
    let mut output = caught(run)?;
    output.debug_locations.clear();
    Ok(output)
}

/// Whether Ion is seen to allocate `raw` validly. Only its debug assertions stop it on some functions
/// that have no allocation, so without them it is not asked.
pub fn ion_succeeds(raw: &Raw) -> bool {
    cfg!(debug_assertions) && caught(|| check_both(raw, &ion(raw)?)).is_ok()
}

/// Runs regalloc2's checker. It is only right about reachable blocks in reverse postorder, so it
/// gets such a copy of the function and of the allocation.
pub fn check(raw: &Raw, output: &Output) -> Result<(), String> {
    let order = raw.reverse_postorder();
    let sorted = raw.rearranged(&order, &order);
    let mut moved = Output::default();
    for (new, &old) in order.iter().enumerate() {
        let mut next = sorted.block_insns(Block::new(new)).first();
        for step in output.block_insts_and_edits(raw, Block::new(old)) {
            match step {
                InstOrEdit::Edit(edit) => moved.edits.push((ProgPoint::before(next), edit.clone())),
                InstOrEdit::Inst(inst) => {
                    moved.inst_alloc_offsets.push(moved.allocs.len() as u32);
                    moved.allocs.extend(output.inst_allocs(inst));
                    next = next.next();
                }
            }
        }
    }
    let mut checker = Checker::new(&sorted, &raw.env);
    checker.prepare(&moved);
    let verdict = checker.run();
    verdict.map_err(|errors| format!("regalloc2's checker: {errors:?}"))
}

/// Runs our checker, and then regalloc2's.
pub fn check_both(raw: &Raw, output: &Output) -> Result<(), String> {
    tracera::check::check(raw, &raw.env, output).map_err(|error| format!("checker: {error}"))?;
    check(raw, output)
}
