//! One allocator's result for one problem.

use super::Outline;
use super::contents::Contents;
use crate::contender::Contender;
use crate::socket::message_of;
use anyhow::{Context, Result, anyhow};
use regalloc2::{Algorithm, Output, RegallocOptions};
use std::panic::{AssertUnwindSafe, catch_unwind};
use tracera::cost::{self, Counts};
use tracera::jit::Placement;
use tracera::lir::Problem;
use tracera::{Allocator, check};

/// Runs `contender` on `problem`, with its profile. For tracera, `allocator` holds the options.
/// Cranelift's socket must be empty.
pub fn allocate(
    allocator: &mut Allocator,
    contender: &Contender,
    problem: &Problem,
) -> Result<Output> {
    let algorithm = match contender {
        Contender::Trace(_) => {
            let output = match problem.profile() {
                Some(profile) => allocator.run_with_profile(problem, problem.env(), profile),
                None => allocator.run(problem, problem.env()),
            };
            return Ok(output?.clone());
        }
        Contender::Ion => Algorithm::Ion,
        Contender::Fastalloc => Algorithm::Fastalloc,
    };
    let options = RegallocOptions {
        algorithm,
        ..RegallocOptions::default()
    };
    catch_unwind(AssertUnwindSafe(|| {
        regalloc2::run(problem, problem.env(), &options)
    }))
    .map_err(|panic| anyhow!("{contender} panics: {}", message_of(&*panic)))?
    .with_context(|| format!("{contender} fails"))
}

/// An allocation with what it takes to explain it.
pub struct Solution {
    pub(super) allocator: String,
    pub(super) output: Output,
    /// For a problem with marks: what they make of `output`.
    pub(super) placement: Option<Placement>,
    /// By trace. Empty for an allocator that knows no traces.
    pub(super) strategies: Vec<String>,
    pub(super) contents: Contents,
    pub(super) counts: Counts,
    pub(super) score: f64,
}

impl Solution {
    /// Allocates the function of `outline`, and puts the result through the checker if asked.
    pub fn new(
        allocator: &mut Allocator,
        contender: &Contender,
        outline: &Outline,
        checked: bool,
    ) -> Result<Self> {
        let (problem, env) = (outline.problem, outline.problem.env());
        let output = allocate(allocator, contender, problem)?;
        if checked {
            check::check(problem, env, &output).context("the checker rejects the allocation")?;
        }
        let placement = problem
            .has_marks()
            .then(|| Placement::new(problem, output.clone()))
            .transpose()?;
        if let Some(placement) = placement.as_ref().filter(|_| checked) {
            check::check_placement(problem, placement).context("the checker rejects the marks")?;
        }
        let strategies = match contender {
            Contender::Trace(_) => allocator.strategies(),
            _ => &[],
        };
        Ok(Self {
            allocator: contender.to_string(),
            strategies: strategies.iter().map(ToString::to_string).collect(),
            contents: Contents::of(problem, &output, &outline.order),
            counts: Counts::of(problem, env, &output),
            score: cost::score(problem, env, &output, &outline.frequencies),
            output,
            placement,
        })
    }
}
