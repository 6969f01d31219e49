//! Shrinks an allocation problem while it fails, by delta debugging: tries each edit on ever smaller
//! runs of its opportunities, and keeps whatever still fails, until no edit helps.
//!
//! The problem may be malformed, and so may a candidate made from a sound one. So the caller must
//! tell its failure from the refusal of a malformed function.

mod edits;
mod sketch;

use edits::{Choice, EDITS, Edit};
use sketch::Sketch;
use std::convert::Infallible;
use std::ops::Range;
use tracera::lir::Problem;

/// Shrinks `problem` while `fails` holds, which it must for `problem` itself.
pub fn shrink(problem: &Problem, mut fails: impl FnMut(&Problem) -> bool) -> Problem {
    let Ok(small) = try_shrink::<Infallible>(problem, |candidate| Ok(fails(candidate)));
    small
}

/// As [`shrink`], but stops at the first error. Each candidate that fails is the best so far.
pub fn try_shrink<E>(
    problem: &Problem,
    mut fails: impl FnMut(&Problem) -> Result<bool, E>,
) -> Result<Problem, E> {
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

    fn exhaust<E>(
        &mut self,
        edit: Edit,
        fails: &mut impl FnMut(&Problem) -> Result<bool, E>,
    ) -> Result<bool, E> {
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
