//! The phases, in order.

use crate::analysis::code::{Reader, Scope};
use crate::analysis::{self, Advice, Facts};
use crate::assign::Assigner;
use crate::direct::Direct;
use crate::error::{Error, ErrorKind};
use crate::lir::op::Shape;
use crate::options::{Options, PolicyKind, TraceBuilding};
use crate::outline::Outline;
use crate::policy::{self, Policy, Strategy};
use crate::resolve::{Labels, Resolver, SlotSizes, tidy_debug_locations};
use crate::stress::Stress;
use crate::table::Buffer;
use crate::trace::{
    BiDirectional, Graph, SingleBlock, TraceBuilder, TraceList, Traces, UniDirectional,
};
use crate::{Profile, Reason, dump};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::OnceCell;
use regalloc2::{Allocation, Edit, Function, Inst, MachineEnv, Output, ProgPoint, VReg};

/// Is told the name of each phase as it ends.
type Observer<'a> = &'a mut dyn FnMut(&'static str);

/// Allocates registers for one function after another.
///
/// It keeps its buffers, so once it has seen functions of a kind and size it makes no heap allocation.
/// The result depends on the function and the options alone, never on earlier functions.
#[derive(Default)]
pub struct Allocator {
    options: Options,
    custom_builder: Option<Box<dyn TraceBuilder + Send>>,
    custom_policy: Option<Box<dyn Policy + Send>>,
    direct: Direct,
    /// If the last function went the short way: the options then, and its traces once they are asked for.
    went_direct: Option<(Options, OnceCell<Box<Outline>>)>,
    reader: Reader,
    facts: Facts,
    uni_directional: UniDirectional,
    bi_directional: BiDirectional,
    traces: TraceList,
    strategies: Vec<Strategy>,
    advice: Advice,
    assigner: Assigner,
    resolver: Resolver,
    output: Output,
    reasons: Vec<Reason>,
    second_try: Option<Error>,
    /// Scratch: the reasons of each pass, with their instructions.
    unsorted_reasons: Vec<(u32, Reason)>,
    /// Scratch for sorting the edits of several passes.
    numbered_edits: Vec<(ProgPoint, usize, Edit)>,
}

impl Allocator {
    /// An allocator with these options.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            ..Self::default()
        }
    }

    /// The options in force.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Changes the options for the functions to come.
    pub fn set_options(&mut self, options: Options) {
        self.options = options;
    }

    /// Builds traces with `builder` from now on, whatever the option `TraceBuilding` says.
    pub fn set_trace_builder(&mut self, builder: impl TraceBuilder + Send + 'static) {
        self.custom_builder = Some(Box::new(builder));
    }

    /// Chooses strategies with `policy` from now on, whatever the option `TraceRAPolicy` says.
    pub fn set_policy(&mut self, policy: impl Policy + Send + 'static) {
        self.custom_policy = Some(Box::new(policy));
    }

    /// Allocates the registers of `env` to `function`, with estimated block frequencies.
    pub fn run<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
    ) -> Result<&Output, Error> {
        self.guarded(|this| this.allocate(function, env, None, &mut |_| {}))?;
        Ok(&self.output)
    }

    /// As [`Allocator::run`], but keeps spill code off the paths that `profile` says are hot.
    pub fn run_with_profile<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: &Profile,
    ) -> Result<&Output, Error> {
        self.guarded(|this| this.allocate(function, env, Some(profile), &mut |_| {}))?;
        Ok(&self.output)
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
        self.guarded(|this| this.allocate(function, env, None, &mut done))?;
        Ok(&self.output)
    }

    /// Builds and schedules the traces of `function` without allocating registers.
    pub fn build_traces<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
    ) -> Result<Traces<'_>, Error> {
        self.guarded(|this| {
            this.facts.blocks.read(function)?;
            this.analyse(function, Scope::default(), profile, &mut |_| {})
        })?;
        Ok(self.traces())
    }

    /// The traces of the last function. There are none after an error.
    pub fn traces(&self) -> Traces<'_> {
        if let Some(outline) = self.outline() {
            return outline.traces();
        }
        let graph = Graph { facts: &self.facts };
        Traces {
            graph,
            list: &self.traces,
        }
    }

    /// How often each block of the last function runs per call of it.
    pub fn frequencies(&self) -> &[f32] {
        &self.traces().graph.facts.frequencies.of
    }

    /// The strategy that the policy gave each trace of the last function.
    pub fn strategies(&self) -> &[Strategy] {
        self.outline()
            .map_or(&self.strategies, |outline| &outline.strategies)
    }

    /// Whether the last function was small and roomy enough to be allocated whole, each value in one
    /// register, so that no strategy was needed. Its traces are then built only when they are asked for.
    pub fn is_direct(&self) -> bool {
        self.went_direct.is_some()
    }

    fn outline(&self) -> Option<&Outline> {
        let (options, outline) = self.went_direct.as_ref()?;
        Some(
            outline
                .get_or_init(|| Box::new(Outline::new(&self.facts.blocks, &self.direct, options))),
        )
    }

    /// Why the first allocation of the last function was thrown away, if it was.
    pub fn second_try(&self) -> Option<&Error> {
        self.second_try.as_ref()
    }

    /// The number of traces in the last function, without building any.
    #[cfg(feature = "cranelift")]
    pub(crate) fn num_traces(&self) -> usize {
        if self.is_direct() {
            self.direct.num_traces()
        } else {
            self.traces.spans.len()
        }
    }

    /// Says whether to record [reasons](Allocator::reasons) for the functions to come. That takes time
    /// and heap memory, but never changes the result. It is off at first.
    pub fn record_reasons(&mut self, record: bool) {
        self.assigner.keep_journal(record);
        self.direct.records_reasons = record;
    }

    /// Why each of the last function's `edits` is there, in their order. Empty unless they were
    /// [recorded](Allocator::record_reasons).
    pub fn reasons(&self) -> &[Reason] {
        &self.reasons
    }

    /// Hands over the last result in exchange for `output`, whose buffers the next one will reuse.
    pub fn swap_output(&mut self, output: &mut Output) {
        core::mem::swap(&mut self.output, output);
    }

    /// Frees the memory that it keeps for the next function, which is in proportion to the largest so far.
    /// The last result goes with it. The options, the builder and the policy stay.
    pub fn release_buffers(&mut self) {
        let old = core::mem::take(self);
        self.options = old.options;
        self.custom_builder = old.custom_builder;
        self.custom_policy = old.custom_policy;
        self.facts.blocks.trusts_terminators = old.facts.blocks.trusts_terminators;
        self.record_reasons(old.direct.records_reasons);
    }

    /// The most instructions, moves, or operands and branch arguments, that its buffers have held.
    #[cfg(feature = "cranelift")]
    pub(crate) fn room(&self) -> usize {
        let code = &self.facts.code;
        (code.shapes.len().max(code.ops.len())).max(self.output.edits.len())
    }

    /// Stops checking where the terminators are, which Cranelift gets right by construction.
    #[cfg(feature = "cranelift")]
    pub(crate) fn trusting_terminators(mut self) -> Self {
        self.facts.blocks.trusts_terminators = true;
        self
    }

    /// Leaves nothing of a failed function to be seen.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.strategies.clear();
        self.reasons.clear();
        self.went_direct = None;
        work(self).inspect_err(|_| {
            self.facts.blocks.clear();
            self.facts.cfg.order.clear();
            self.facts.frequencies.of.clear();
            self.traces.reset(0, false);
            self.strategies.clear();
            self.reasons.clear();
            self.unsorted_reasons.clear();
            self.went_direct = None;
        })
    }

    fn allocate<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<(), Error> {
        self.facts.machine.describe(env)?;
        self.facts.blocks.read(function)?;
        done("blocks");
        self.go_direct(function, profile);
        done("direct");
        if !self.is_direct() {
            self.go_by_traces(function, profile, done)?;
        }
        if !self.output.debug_locations.is_empty() {
            tidy_debug_locations(&mut self.output.debug_locations);
        }
        if dump::is_wanted() {
            if self.is_direct() {
                dump::direct(&self.traces());
            }
            dump::output(&self.output);
        }
        if self.options.check {
            tracera_proof::check(function, env, &self.output).map_err(ErrorKind::Check)?;
        }
        Ok(())
    }

    /// Tries the short way, unless the caller has a say in the traces or knows which are hot.
    #[inline]
    fn go_direct<F: Function + ?Sized>(&mut self, function: &F, profile: Option<&Profile>) {
        let (
            options,
            Facts {
                machine,
                blocks,
                calls,
                ..
            },
        ) = (&self.options, &mut self.facts);
        let may = (options.policy != PolicyKind::LinearScanOnly)
            & (options.trace_building == TraceBuilding::UniDirectional)
            & (options.stress == 0)
            & (profile.is_none() & self.custom_builder.is_none() & self.custom_policy.is_none());
        let (is_hasty, results) = (
            options.policy == PolicyKind::BottomUpOnly,
            (&mut self.output, &mut self.reasons),
        );
        if may
            && self
                .direct
                .run(function, (blocks, machine, calls), is_hasty, results)
                .is_some()
        {
            self.went_direct = Some((options.clone(), OnceCell::new()));
        }
    }

    #[inline(never)]
    fn go_by_traces<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<(), Error> {
        let mut scope = Scope {
            only_class: None,
            stack_regs: self.facts.machine.stack_encodings(),
        };
        self.analyse(function, scope, profile, done)?;
        self.start_output();
        let classes = self.facts.code.classes;
        let sizes = SlotSizes::of(function, classes);
        let labels = function.debug_value_labels();
        if self.facts.machine.number(classes, self.facts.code.fixed) {
            self.assign(sizes, labels, done)?;
        } else {
            for class in (0..3).filter(|&class| classes[class]) {
                let Facts {
                    machine,
                    blocks,
                    cfg,
                    code,
                    ..
                } = &mut self.facts;
                scope.only_class = Some(class);
                self.reader.read(function, (blocks, cfg), scope, code)?;
                machine.number([0, 1, 2].map(|other| other == class), code.fixed);
                self.assign(sizes, labels, done)?;
            }
            self.sort_edits();
        }
        self.output.allocs.truncate(self.facts.code.num_places());
        if !self.unsorted_reasons.is_empty() {
            self.sort_reasons();
        }
        Ok(())
    }

    /// The phases that need no registers.
    fn analyse<F: Function + ?Sized>(
        &mut self,
        function: &F,
        scope: Scope,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<(), Error> {
        let Facts {
            blocks,
            cfg,
            code,
            frequencies,
            ..
        } = &mut self.facts;
        cfg.analyse(blocks);
        done("graph");
        self.reader.read(function, (blocks, cfg), scope, code)?;
        done("values");
        frequencies.compute(analysis::Graph { blocks, cfg, code }, profile)?;
        self.cut_traces()?;
        done("traces");
        Ok(())
    }

    fn cut_traces(&mut self) -> Result<(), Error> {
        let graph = Graph { facts: &self.facts };
        if dump::is_wanted() {
            dump::graph(&graph);
        }
        let is_custom = self.custom_builder.is_some();
        let builder: &mut dyn TraceBuilder =
            match (&mut self.custom_builder, self.options.trace_building) {
                (Some(custom), _) => &mut **custom,
                (None, TraceBuilding::UniDirectional) => &mut self.uni_directional,
                (None, TraceBuilding::BiDirectional) => &mut self.bi_directional,
                (None, TraceBuilding::SingleBlock) => &mut SingleBlock,
            };
        self.traces.reset(
            graph.num_blocks(),
            self.options.schedule_trivial_traces_early,
        );
        builder.build(&graph, &mut self.traces);
        if is_custom || self.options.check {
            self.traces.verify(&graph)?;
        }
        self.traces.schedule(&graph);
        if dump::is_wanted() {
            dump::traces(
                builder.name(),
                &Traces {
                    graph,
                    list: &self.traces,
                },
            );
        }
        Ok(())
    }

    fn start_output(&mut self) {
        let output = &mut self.output;
        output.num_spillslots = 0;
        output.edits.clear();
        output.debug_locations.clear();
        output.stats = Default::default();
        // Plain instructions write their places through a window of a fixed size.
        let code = &self.facts.code;
        output
            .allocs
            .refill(code.num_places() + Shape::MAX_OPS, Allocation::none());
        output.inst_alloc_offsets.clear();
        (output.inst_alloc_offsets).extend_from_slice(&code.offsets[..self.facts.blocks.num_insts]);
    }

    /// The phases that look at values, for the classes that the machine has numbered.
    fn assign(
        &mut self,
        sizes: SlotSizes,
        requests: &[(VReg, Inst, Inst, u32)],
        done: Observer<'_>,
    ) -> Result<(), Error> {
        let mut stress = Stress::new(self.options.stress, self.facts.blocks.num_insts);
        let Facts {
            machine,
            blocks,
            cfg,
            code,
            liveness,
            calls,
            ..
        } = &mut self.facts;
        liveness.compute(analysis::Graph { blocks, cfg, code }, &mut stress);
        calls.compute(code, machine);
        done("liveness");
        let (facts, list) = (&self.facts, &self.traces);
        if self.strategies.is_empty() {
            let traces = Traces {
                graph: Graph { facts },
                list,
            };
            policy::choose(
                traces,
                &self.options,
                self.custom_policy.as_deref_mut(),
                &mut self.strategies,
            );
        }
        let strategies = &self.strategies[..];
        if !strategies.contains(&Strategy::LinearScan) {
            self.advice.clear();
        } else if strategies.contains(&Strategy::BottomUp) {
            let is_scanned = |number: usize| strategies[number] != Strategy::BottomUp;
            (self.advice).compute(facts, |block| list.number_of(block).is_some_and(is_scanned));
        } else {
            self.advice.compute(facts, |_| true);
        }
        done("advice");
        if dump::is_wanted() {
            dump::liveness(facts);
        }
        self.assigner.run(
            (facts, &self.advice),
            (list, strategies),
            stress,
            &mut self.output.allocs,
        )?;
        done("assignment");
        let assignment = self.assigner.assignment();
        if dump::is_wanted() {
            dump::assignment(facts, strategies, assignment);
        }
        self.resolver
            .run(facts, assignment, sizes, &mut self.output)?;
        done("resolution");
        if assignment.journal.is_on {
            (self.resolver).explain(
                (facts, &self.advice),
                assignment,
                &mut self.unsorted_reasons,
            );
        }
        if !requests.is_empty() {
            let names = &self.reader;
            self.resolver.locate(
                facts,
                assignment,
                Labels { requests, names },
                &mut self.output,
            );
        }
        Ok(())
    }

    #[cold]
    fn sort_reasons(&mut self) {
        self.unsorted_reasons.sort_by_key(|&(inst, _)| inst);
        (self.reasons).extend(self.unsorted_reasons.drain(..).map(|(_, reason)| reason));
    }

    /// A stable sort that, unlike the standard one, allocates nothing once warm.
    #[cold]
    fn sort_edits(&mut self) {
        let edits = self.output.edits.drain(..).enumerate();
        self.numbered_edits
            .extend(edits.map(|(number, (point, edit))| (point, number, edit)));
        self.numbered_edits
            .sort_unstable_by_key(|&(point, number, _)| (point, number));
        self.output.edits.extend(
            self.numbered_edits
                .drain(..)
                .map(|(point, _, edit)| (point, edit)),
        );
    }
}

impl core::fmt::Debug for Allocator {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Allocator")
            .field("options", &self.options)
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
    Ok(allocator.output)
}
