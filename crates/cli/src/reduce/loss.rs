//! Judges whether an allocator does worse than Ion on a problem.

use super::Failure;
use crate::contender::Contender;
use crate::inspect;
use tracera::cost::{self, Counts};
use tracera::lir::Problem;
use tracera::{Allocator, Options, check};

/// How much worse than Ion's an allocation must be.
#[derive(Clone, Copy)]
pub struct Loss {
    /// The least excess.
    pub least: u32,
    /// Whether that is in spill cost per call, and not in inserted instructions.
    pub weighted: bool,
}

impl Loss {
    /// The loss of `contender` on `problem`, if both allocations are right and it is large enough.
    pub(super) fn find(
        self,
        contender: &Contender,
        options: &Options,
        problem: &Problem,
    ) -> Option<Failure> {
        let (mut allocator, env) = (Allocator::new(options.clone()), problem.env());
        // This refuses a malformed function, on which Ion may do anything, and gives the frequencies.
        inspect::allocate(&mut allocator, &Contender::Trace(options.clone()), problem).ok()?;
        let frequencies = allocator.frequencies().to_vec();
        let mut measure = |contender| {
            let output = inspect::allocate(&mut allocator, contender, problem).ok()?;
            check::check(problem, env, &output).ok()?;
            let Counts {
                moves,
                spills,
                reloads,
                ..
            } = Counts::of(problem, env, &output);
            Some(if self.weighted {
                cost::score(problem, env, &output, &frequencies)
            } else {
                (moves + spills + reloads) as f64
            })
        };
        let (own, ion) = (measure(contender)?, measure(&Contender::Ion)?);
        let version = regalloc2::socket::BUILTIN_VERSION;
        (own - ion >= f64::from(self.least)).then(|| Failure {
            // With other registers it would be a loss on a machine that nobody has.
            kind: format!("{env:?}"),
            message: if self.weighted {
                format!("a spill cost of {own:.1}, against {ion:.1} with Ion {version}")
            } else {
                format!("{own} inserted instructions, against {ion} with Ion {version}")
            },
        })
    }
}
