//! One allocator's result for one problem.

use super::Outline;
use super::charges::{self, Charge};
use crate::contender::{Contender, expect_first_try};
use crate::peer;
use anyhow::{Context, Result};
use regalloc2::{Algorithm, Output, RegallocOptions};
use std::time::{Duration, Instant};
use tracera::cost::{self, Counts};
use tracera::jit::Placement;
use tracera::lir::Problem;
use tracera::policy::Strategy;
use tracera::{Allocator, Reason, check};

/// Runs `contender` on `problem`, with its profile. For tracera, `allocator` holds the options.
/// Cranelift's socket must be empty.
pub fn allocate(
    allocator: &mut Allocator,
    contender: &Contender,
    problem: &Problem,
) -> Result<Output> {
    Ok(allocate_timed(allocator, contender, problem)?.0)
}

/// As [`allocate`], with the time that the allocator took.
pub fn allocate_timed(
    allocator: &mut Allocator,
    contender: &Contender,
    problem: &Problem,
) -> Result<(Output, Duration)> {
    let start = Instant::now();
    let algorithm = match contender {
        Contender::Trace(_) => {
            let output = match problem.profile() {
                Some(profile) => allocator.run_with_profile(problem, problem.env(), profile),
                None => allocator.run(problem, problem.env()),
            };
            let time = start.elapsed();
            return Ok((output?.clone(), time));
        }
        Contender::Ion => Algorithm::Ion,
        Contender::Fastalloc => Algorithm::Fastalloc,
    };
    let options = RegallocOptions {
        algorithm,
        ..RegallocOptions::default()
    };
    let run = || regalloc2::original::run(problem, problem.env(), &options);
    Ok((peer::caught(contender, run)?, start.elapsed()))
}

/// As [`allocate_timed`], for a comparison: a peer is not waited for past [its limit](peer::admit).
pub fn allocate_beside(
    allocator: &mut Allocator,
    contender: &Contender,
    problem: &Problem,
) -> Result<(Output, Duration)> {
    peer::admit(contender, problem)?;
    allocate_timed(allocator, contender, problem)
}

/// By trace: how tracera allocated its last function.
pub fn strategies(allocator: &Allocator) -> Vec<String> {
    let name = |strategy: &Strategy| match allocator.second_try() {
        Some(_) => "second try".into(),
        None => strategy.to_string(),
    };
    allocator.strategies().iter().map(name).collect()
}

/// Puts `output` through the checker.
pub fn verify(problem: &Problem, output: &Output) -> Result<()> {
    check::check(problem, problem.env(), output).context("the checker rejects the allocation")
}

/// What an allocator says of its own result. One that gives no account leaves all empty.
#[derive(Default)]
pub struct Account {
    /// By trace.
    pub strategies: Vec<String>,
    /// By edit.
    pub reasons: Vec<Reason>,
    /// Why operands are on the stack, each with its index in `Output::allocs`, in rising order.
    pub operand_reasons: Vec<(usize, Reason)>,
}

/// An allocation with what it takes to explain it.
pub struct Solution {
    pub(super) allocator: String,
    /// With the marks applied, if there are any.
    pub(super) output: Output,
    /// For a problem with marks.
    pub(super) placement: Option<Placement>,
    /// By trace. Empty for an allocator that knows no traces.
    pub(super) strategies: Vec<String>,
    pub(super) charges: Vec<Charge>,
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
        let problem = outline.problem;
        allocator.record_reasons(true);
        let output = allocate(allocator, contender, problem)?;
        if checked {
            expect_first_try(allocator)?;
            verify(problem, &output)?;
        }
        let account = match contender {
            Contender::Trace(_) => Account {
                strategies: strategies(allocator),
                reasons: allocator.reasons().to_vec(),
                operand_reasons: allocator.operand_reasons().to_vec(),
            },
            _ => Account::default(),
        };
        let solution = Self::of_output(contender, outline, output, account)?;
        let is_proved = matches!(contender, Contender::Trace(options) if options.check);
        if let Some(placement) = solution.placement.as_ref().filter(|_| checked || is_proved) {
            check::check_placement(problem, placement).context("the checker rejects the marks")?;
        }
        Ok(solution)
    }

    /// Explains `output`, which `contender` has made of the function of `outline`.
    pub fn of_output(
        contender: &Contender,
        outline: &Outline,
        output: Output,
        account: Account,
    ) -> Result<Self> {
        let (problem, env) = (outline.problem, outline.problem.env());
        let placement = problem
            .has_marks()
            .then(|| Placement::new(problem, output.clone()))
            .transpose()?;
        let grounds = charges::Grounds {
            output: &output,
            reasons: &account.reasons,
            operand_reasons: &account.operand_reasons,
        };
        let charges = charges::of(outline, &grounds, placement.as_ref());
        Ok(Self {
            allocator: contender.to_string(),
            strategies: account.strategies,
            counts: Counts::of(problem, env, &output),
            score: match placement {
                Some(_) => charges.iter().fold(0.0, |sum, charge| sum + charge.cost),
                None => cost::score(problem, env, &output, &outline.frequencies),
            },
            charges,
            output: placement
                .as_ref()
                .map_or(output, |placement| placement.output.clone()),
            placement,
        })
    }
}
