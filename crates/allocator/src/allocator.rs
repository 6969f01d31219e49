//! The public face of the allocator, and the rule that only a proved allocation leaves it.

use crate::error::{Error, ErrorKind};
use crate::faults::Phase;
use crate::lir::blocks::Blocks;
use crate::options::Options;
use crate::phases::{Observer, Phases};
use crate::policy::{Policy, Strategy};
use crate::trace::{TraceBuilder, Traces};
use crate::{Profile, Reason, analysis};
use alloc::boxed::Box;
use alloc::vec::Vec;
use regalloc2::{Block, Function, MachineEnv, Output};
use tracera_proof::Prover;

/// Allocates registers for one function after another.
///
/// Unless the option `Check` is off, it returns only what it has proved. If the proof rejects an
/// allocation, or the allocator panics, it makes a [second try](Allocator::second_try).
///
/// It keeps its buffers, so once it has seen functions of a kind and size it makes no heap allocation.
/// The result depends on the function and the options alone, never on earlier functions.
#[derive(Default)]
pub struct Allocator {
    phases: Phases,
    prover: Prover,
    second_try: Option<Error>,
}

impl Allocator {
    /// An allocator with these options.
    pub fn new(options: Options) -> Self {
        let mut allocator = Self::default();
        allocator.set_options(options);
        allocator
    }

    /// The options in force.
    pub fn options(&self) -> &Options {
        &self.phases.settings.options
    }

    /// Changes the options for the functions to come.
    pub fn set_options(&mut self, options: Options) {
        self.phases.settings.options = options;
    }

    /// Builds traces with `builder` from now on, whatever the option `TraceBuilding` says.
    pub fn set_trace_builder(&mut self, builder: impl TraceBuilder + Send + 'static) {
        self.phases.settings.custom_builder = Some(Box::new(builder));
    }

    /// Chooses strategies with `policy` from now on, whatever the option `TraceRAPolicy` says.
    pub fn set_policy(&mut self, policy: impl Policy + Send + 'static) {
        self.phases.settings.custom_policy = Some(Box::new(policy));
    }

    /// Allocates the registers of `env` to `function`, with estimated block frequencies.
    pub fn run<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
    ) -> Result<&Output, Error> {
        self.allocate(function, env, None, &mut |_| {})
    }

    /// As [`Allocator::run`], but keeps spill code off the paths that `profile` says are hot.
    pub fn run_with_profile<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: &Profile,
    ) -> Result<&Output, Error> {
        self.allocate(function, env, Some(profile), &mut |_| {})
    }

    /// As [`Allocator::run`], and calls `done` with the name of each phase as it ends. This is for
    /// benchmarks: the phases may change in any release.
    #[doc(hidden)]
    pub fn run_observed<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        mut done: impl FnMut(&'static str),
    ) -> Result<&Output, Error> {
        self.allocate(function, env, None, &mut done)
    }

    /// Builds and schedules the traces of `function` without allocating registers.
    pub fn build_traces<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
    ) -> Result<Traces<'_>, Error> {
        self.second_try = None;
        let built = self.phases.build_traces(function, profile, &mut |_| {});
        built.inspect_err(|_| self.phases.forget())?;
        Ok(self.traces())
    }

    /// The traces of the last function. There are none after an error.
    pub fn traces(&self) -> Traces<'_> {
        self.phases.traces()
    }

    /// How often each block of the last function runs per call of it.
    pub fn frequencies(&self) -> &[f32] {
        self.phases.frequencies()
    }

    /// The strategy that the policy gave each trace of the last function.
    pub fn strategies(&self) -> &[Strategy] {
        self.phases.strategies()
    }

    /// Why the first allocation of the last function was thrown away, if it was. That is a bug in
    /// tracera, or a panic in the caller's `Function`, builder or policy.
    ///
    /// The second try keeps every value on the stack, and is proved like the first. It has no debug
    /// locations. Each block is a trace that runs once, and is said to be bottom-up.
    pub fn second_try(&self) -> Option<&Error> {
        self.second_try.as_ref()
    }

    /// The number of traces in the last function, without building any.
    #[cfg(feature = "cranelift")]
    pub(crate) fn num_traces(&self) -> usize {
        self.phases.num_traces()
    }

    /// Says whether to record [reasons](Allocator::reasons) for the functions to come. That takes time
    /// and heap memory, but never changes the result. It is off at first.
    pub fn record_reasons(&mut self, record: bool) {
        self.phases.settings.records_reasons = record;
    }

    /// Why each of the last function's `edits` is there, in their order. Empty unless they were
    /// [recorded](Allocator::record_reasons).
    pub fn reasons(&self) -> &[Reason] {
        &self.phases.reasons.of_edits
    }

    /// Why each operand of the last function that is on the stack is there, by its index in `allocs`, in
    /// rising order. Empty unless reasons were [recorded](Allocator::record_reasons).
    pub fn operand_reasons(&self) -> &[(usize, Reason)] {
        &self.phases.reasons.of_operands
    }

    /// The last result. It is empty after an error.
    pub fn output(&self) -> &Output {
        &self.phases.output
    }

    /// Hands over the last result in exchange for `output`, whose buffers the next one will reuse.
    pub fn swap_output(&mut self, output: &mut Output) {
        core::mem::swap(&mut self.phases.output, output);
    }

    /// Frees the memory that it keeps for the next function, which is in proportion to the largest so far.
    /// The last result goes with it. The options, the builder and the policy stay.
    pub fn release_buffers(&mut self) {
        self.phases.release_buffers();
        self.prover = Prover::default();
    }

    /// The most instructions, moves, or operands and branch arguments, that its buffers have held.
    #[cfg(feature = "cranelift")]
    pub(crate) fn room(&self) -> usize {
        self.phases.room()
    }

    /// Stops checking where the terminators are, and leaves it to the caller to tell of a second try.
    #[doc(hidden)]
    pub fn serving_cranelift(mut self) -> Self {
        self.phases.settings.serves_cranelift = true;
        self
    }

    /// For tests of the second try: damages what `phase` makes, from now on. It does nothing while
    /// `Check` is off, so it can never lead to wrong code.
    #[doc(hidden)]
    pub fn break_phase(&mut self, phase: Option<Phase>) {
        self.phases.settings.broken_phase = phase;
    }

    /// For tests of linear growth: the steps of the last proof.
    #[doc(hidden)]
    pub fn proof_steps(&self) -> usize {
        self.prover.steps()
    }

    /// For tests of linear growth: the work that allocators have done on this thread since the last call.
    #[doc(hidden)]
    #[cfg(all(debug_assertions, feature = "std"))]
    pub fn take_work() -> usize {
        crate::table::LOOKUPS.take()
    }

    /// For the JIT layer: allocates, and has `finish` make more of the unproved result. If it is given a
    /// prover, it must prove what it returns. If it fails or panics, there is a second try.
    #[doc(hidden)]
    pub fn run_and<F: Function + ?Sized, T>(
        &mut self,
        (function, env, profile): (&F, &MachineEnv, Option<&Profile>),
        mut finish: impl FnMut(&Output, Option<(&mut Prover, &[Block])>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.attempt((function, env, profile), &mut |_| {}, &mut finish)
    }

    fn allocate<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<&Output, Error> {
        self.attempt((function, env, profile), done, &mut |output, proof| {
            if let Some((prover, hint)) = proof {
                let verdict = prover.prove(function, env, output, &mut (), hint);
                verdict.map_err(ErrorKind::Check)?;
            }
            Ok(())
        })?;
        Ok(&self.phases.output)
    }

    #[inline]
    fn attempt<F: Function + ?Sized, T>(
        &mut self,
        (function, env, profile): (&F, &MachineEnv, Option<&Profile>),
        done: Observer<'_>,
        finish: &mut impl FnMut(&Output, Option<(&mut Prover, &[Block])>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.second_try = None;
        let first = caught(|| {
            self.phases.allocate(function, env, profile, done)?;
            let proof = self
                .options()
                .check
                .then_some((&mut self.prover, self.phases.hint()));
            finish(&self.phases.output, proof)
        });
        done("proof");
        let result = match first {
            Err(cause) if matches!(cause.kind(), ErrorKind::Check(_) | ErrorKind::Panic(_)) => {
                self.announce(&cause);
                (self.second_try, self.prover) = (Some(cause), Prover::default());
                caught(|| {
                    self.phases.spill_all(function, env)?;
                    finish(
                        &self.phases.output,
                        Some((&mut self.prover, self.phases.hint())),
                    )
                })
                // A panic may have left any buffer half changed.
                .inspect_err(|_| self.release_buffers())
            }
            result => result,
        };
        result.inspect_err(|_| self.phases.forget())
    }

    #[cold]
    fn announce(&self, cause: &Error) {
        let settings = &self.phases.settings;
        #[cfg(feature = "std")]
        if settings.broken_phase.is_none() && std::env::var_os("TRACERA_STRICT").is_some() {
            panic!("TRACERA_STRICT forbids a second try: {cause}");
        }
        if !settings.serves_cranelift {
            log::warn!(target: "tracera", "a function needs a second try, which makes slow code: {cause}");
        }
    }
}

/// Turns a panic into an error, where there is unwinding.
#[inline]
fn caught<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    #[cfg(not(feature = "std"))]
    return work();
    #[cfg(feature = "std")]
    std::panic::catch_unwind(core::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<alloc::string::String>()
            .map(|text| &**text);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(ErrorKind::Panic(text.unwrap_or("without a message").into()).into())
    })
}

impl core::fmt::Debug for Allocator {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Allocator")
            .field("options", self.options())
            .finish_non_exhaustive()
    }
}

/// Allocates the registers of `env` to `function`. For many functions an [`Allocator`] is faster.
pub fn run<F: Function + ?Sized>(
    function: &F,
    env: &MachineEnv,
    options: &Options,
) -> Result<Output, Error> {
    let mut allocator = Allocator::new(options.clone());
    allocator.run(function, env)?;
    Ok(allocator.phases.output)
}

/// The hint that makes a proof quick, for any allocation of `function`. Empty if that is malformed.
#[doc(hidden)]
pub fn proof_hint<F: Function + ?Sized>(function: &F) -> Vec<Block> {
    let (mut blocks, mut cfg) = (Blocks::default(), analysis::cfg::Cfg::default());
    if blocks.read(function).is_ok() {
        cfg.analyse(&blocks);
    }
    let edge_blocks = |block| {
        blocks
            .succs(block)
            .iter()
            .copied()
            .filter(|&succ| blocks[succ].is_edge)
    };
    let order = cfg
        .order
        .iter()
        .flat_map(|&block| core::iter::once(block).chain(edge_blocks(block)));
    order.collect()
}
