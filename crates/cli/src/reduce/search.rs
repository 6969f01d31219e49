//! Delta debugging: tries each edit on ever smaller runs of its opportunities, and keeps whatever
//! still fails, until no edit helps.

use super::edits::{Choice, EDITS, Edit};
use super::sketch::Sketch;
use anyhow::Result;
use std::ops::Range;
use tracera::lir::Problem;

/// Shrinks `problem` while `fails` holds, which it must for `problem` itself.
pub fn shrink(
    problem: &Problem,
    mut fails: impl FnMut(&Problem) -> Result<bool>,
) -> Result<Problem> {
    let mut best = Best {
        sketch: Sketch::of(problem),
        problem: problem.clone(),
    };
    loop {
        let mut progress = false;
        for &edit in EDITS {
            progress |= best.exhaust(edit, &mut fails)?;
        }
        if !progress {
            return Ok(best.problem);
        }
    }
}

struct Best<'a> {
    sketch: Sketch<'a>,
    problem: Problem,
}

impl<'a> Best<'a> {
    /// The sketch after the `taken` opportunities of `edit`, and how many were on offer.
    fn edited(&self, edit: Edit, taken: Range<usize>) -> (Sketch<'a>, usize) {
        let mut sketch = self.sketch.clone();
        let mut choice = Choice { taken, offered: 0 };
        edit(&mut sketch, &mut choice);
        (sketch, choice.offered)
    }

    fn exhaust(
        &mut self,
        edit: Edit,
        fails: &mut impl FnMut(&Problem) -> Result<bool>,
    ) -> Result<bool> {
        let mut progress = false;
        let mut offered = self.edited(edit, 0..0).1;
        let mut run = offered;
        while run > 0 {
            let mut start = 0;
            while start < offered {
                let (sketch, _) = self.edited(edit, start..start + run);
                let problem = sketch.to_problem();
                // Texts are compared because a profile may hold a NaN, which equals nothing.
                if fails(&problem)? && problem.to_string() != self.problem.to_string() {
                    *self = Self { sketch, problem };
                    offered = self.edited(edit, 0..0).1;
                    progress = true;
                } else {
                    start += run;
                }
            }
            run = if run == 1 {
                0
            } else {
                run.div_ceil(2).min(offered)
            };
        }
        Ok(progress)
    }
}
