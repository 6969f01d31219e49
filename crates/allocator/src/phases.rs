//! The phases, in order. Nothing here is trusted: [`crate::allocator`] has the result proved.

use crate::analysis::code::{Reader, Scope};
use crate::analysis::{self, Advice, Facts};
use crate::assign::Assigner;
use crate::direct::Direct;
use crate::error::Error;
use crate::faults::{self, Phase};
use crate::lir::op::Shape;
use crate::options::{Options, PolicyKind, TraceBuilding};
use crate::outline::Outline;
use crate::policy::{self, Policy, Strategy};
use crate::resolve::{Labels, Resolver, SlotSizes, tidy_debug_locations};
use crate::spill_all::SpillAll;
use crate::stress::Stress;
use crate::table::Buffer;
use crate::trace::{
    BiDirectional, Graph, SingleBlock, TraceBuilder, TraceList, Traces, UniDirectional,
};
use crate::{Profile, Reason, dump};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::OnceCell;
use regalloc2::{Allocation, Block, Edit, Function, Inst, MachineEnv, Output, ProgPoint, VReg};

/// Is told the name of each phase as it ends.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&'static str);

/// What the caller has chosen.
#[derive(Default)]
pub(crate) struct Settings {
    pub options: Options,
    pub custom_builder: Option<Box<dyn TraceBuilder + Send>>,
    pub custom_policy: Option<Box<dyn Policy + Send>>,
    pub records_reasons: bool,
    /// Whether the caller is Cranelift, which gets its terminators right by construction.
    pub serves_cranelift: bool,
    pub broken_phase: Option<Phase>,
}

/// The buffers of all phases, and the results of the last function.
#[derive(Default)]
pub(crate) struct Phases {
    pub settings: Settings,
    direct: Direct,
    /// If the last function took the fast path: the options then, and its traces once they are asked for.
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
    pub output: Output,
    pub reasons: Vec<Reason>,
    /// Scratch: the reasons of each pass, with their instructions.
    unsorted_reasons: Vec<(u32, Reason)>,
    /// Scratch for sorting the edits of several passes.
    numbered_edits: Vec<(ProgPoint, usize, Edit)>,
}

impl Phases {
    /// The first try.
    pub fn allocate<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<(), Error> {
        self.facts.machine.describe(env)?;
        self.read_blocks(function)?;
        self.end(Phase::Blocks, done);
        self.go_direct(function, profile);
        self.end(Phase::Direct, done);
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
        Ok(())
    }

    /// The second try, on fresh buffers. It shares only the reading of the function with the first.
    #[cold]
    pub fn spill_all<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
    ) -> Result<(), Error> {
        self.release_buffers();
        self.facts.machine.describe(env)?;
        self.read_blocks(function)?;
        self.facts.cfg.analyse(&self.facts.blocks);
        self.read_values(function, None)?;
        self.for_each_pass(function, |this, sizes| {
            SpillAll::default().run(&this.facts, sizes, &mut this.output)
        })?;
        self.sort_edits();

        self.facts.frequencies.make_even(self.facts.blocks.len());
        let graph = Graph { facts: &self.facts };
        self.traces.reset(graph.num_blocks(), false);
        SingleBlock.build(&graph, &mut self.traces);
        self.traces.schedule(&graph);
        self.strategies
            .resize(self.traces.spans.len(), Strategy::BottomUp);
        if self.settings.records_reasons {
            self.reasons
                .resize(self.output.edits.len(), Reason::SecondTry);
        }
        Ok(())
    }

    /// The phases up to the traces.
    pub fn build_traces<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
    ) -> Result<(), Error> {
        self.read_blocks(function)?;
        self.analyse(function, profile, &mut |_| {})
    }

    /// The blocks in the order that lets the proof skip most. A small function gets none.
    #[inline]
    pub fn hint(&self) -> &[Block] {
        if self.is_direct() {
            &[]
        } else {
            self.facts.cfg.order.as_slice()
        }
    }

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

    pub fn strategies(&self) -> &[Strategy] {
        self.outline()
            .map_or(&self.strategies, |outline| &outline.strategies)
    }

    #[inline]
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

    /// The number of traces in the last function, without building any.
    #[cfg(feature = "cranelift")]
    pub fn num_traces(&self) -> usize {
        if self.is_direct() {
            self.direct.num_traces()
        } else {
            self.traces.spans.len()
        }
    }

    /// The most instructions, moves, or operands and branch arguments, that its buffers have held.
    #[cfg(feature = "cranelift")]
    pub fn room(&self) -> usize {
        let code = &self.facts.code;
        (code.shapes.len().max(code.ops.len())).max(self.output.edits.len())
    }

    pub fn release_buffers(&mut self) {
        let settings = core::mem::take(&mut self.settings);
        *self = Self {
            settings,
            ..Self::default()
        };
    }

    /// Leaves nothing of a failed function to be seen.
    #[cold]
    pub fn forget(&mut self) {
        self.output = Output::default();
        self.facts.blocks.clear();
        self.facts.cfg.order.clear();
        self.facts.frequencies.of.clear();
        self.traces.reset(0, false);
        self.forget_results();
    }

    #[inline]
    fn forget_results(&mut self) {
        self.strategies.clear();
        self.reasons.clear();
        self.unsorted_reasons.clear();
        self.went_direct = None;
    }

    /// Every function starts here.
    #[inline]
    fn read_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        self.forget_results();
        self.assigner.keep_journal(self.settings.records_reasons);
        self.direct.records_reasons = self.settings.records_reasons;
        self.facts.blocks.trusts_terminators = self.settings.serves_cranelift;
        self.facts.blocks.read(function)
    }

    fn read_values<F: Function + ?Sized>(
        &mut self,
        function: &F,
        only_class: Option<usize>,
    ) -> Result<(), Error> {
        let Facts {
            machine,
            blocks,
            cfg,
            code,
            ..
        } = &mut self.facts;
        let stack_regs = machine.stack_encodings();
        (self.reader).read(
            function,
            (blocks, cfg),
            Scope {
                only_class,
                stack_regs,
            },
            code,
        )
    }

    #[inline]
    fn end(&mut self, phase: Phase, done: Observer<'_>) {
        if self.settings.broken_phase == Some(phase) && self.settings.options.check {
            let is_direct = self.is_direct();
            let results = (
                &mut self.facts,
                &mut self.traces,
                &mut self.assigner,
                &mut self.output,
            );
            faults::damage(phase, is_direct, results);
        }
        done(phase.name());
    }

    /// Tries the fast path, unless the caller has a say in the traces or knows which are hot.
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
        ) = (&self.settings.options, &mut self.facts);
        let may = (options.policy != PolicyKind::LinearScanOnly)
            & (options.trace_building == TraceBuilding::UniDirectional)
            & (options.stress == 0)
            & (profile.is_none()
                & self.settings.custom_builder.is_none()
                & self.settings.custom_policy.is_none());
        let (is_lenient, results) = (
            options.policy == PolicyKind::BottomUpOnly,
            (&mut self.output, &mut self.reasons),
        );
        if may
            && self
                .direct
                .run(function, (blocks, machine, calls), is_lenient, results)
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
        self.analyse(function, profile, done)?;
        let labels = function.debug_value_labels();
        if self.for_each_pass(function, |this, sizes| this.assign(sizes, labels, done))? {
            self.sort_edits();
        }
        if !self.unsorted_reasons.is_empty() {
            self.sort_reasons();
        }
        Ok(())
    }

    /// Starts the output, and runs `pass` on all classes at once or, if they have too many registers
    /// for that, on each by itself. Tells which, as the edits are then to be sorted.
    #[inline]
    fn for_each_pass<F: Function + ?Sized>(
        &mut self,
        function: &F,
        mut pass: impl FnMut(&mut Self, SlotSizes) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        self.start_output();
        let classes = self.facts.code.classes;
        let sizes = SlotSizes::of(function, classes);
        let is_split = !self.facts.machine.number(classes, self.facts.code.fixed);
        if is_split {
            for class in (0..3).filter(|&class| classes[class]) {
                self.read_values(function, Some(class))?;
                let Facts { machine, code, .. } = &mut self.facts;
                machine.number([0, 1, 2].map(|other| other == class), code.fixed);
                pass(self, sizes)?;
            }
        } else {
            pass(self, sizes)?;
        }
        self.output.allocs.truncate(self.facts.code.num_places());
        Ok(is_split)
    }

    /// The phases that need no registers.
    fn analyse<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<(), Error> {
        self.facts.cfg.analyse(&self.facts.blocks);
        self.end(Phase::Graph, done);
        self.read_values(function, None)?;
        self.end(Phase::Values, done);
        let Facts {
            blocks,
            cfg,
            code,
            frequencies,
            ..
        } = &mut self.facts;
        frequencies.compute(analysis::Graph { blocks, cfg, code }, profile)?;
        self.cut_traces()?;
        self.end(Phase::Traces, done);
        Ok(())
    }

    fn cut_traces(&mut self) -> Result<(), Error> {
        let graph = Graph { facts: &self.facts };
        if dump::is_wanted() {
            dump::graph(&graph);
        }
        let is_custom = self.settings.custom_builder.is_some();
        let builder: &mut dyn TraceBuilder = match (
            &mut self.settings.custom_builder,
            self.settings.options.trace_building,
        ) {
            (Some(custom), _) => &mut **custom,
            (None, TraceBuilding::UniDirectional) => &mut self.uni_directional,
            (None, TraceBuilding::BiDirectional) => &mut self.bi_directional,
            (None, TraceBuilding::SingleBlock) => &mut SingleBlock,
        };
        self.traces.reset(
            graph.num_blocks(),
            self.settings.options.schedule_trivial_traces_early,
        );
        builder.build(&graph, &mut self.traces);
        if is_custom || cfg!(debug_assertions) {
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
        let mut stress = Stress::new(self.settings.options.stress, self.facts.blocks.num_insts);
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
        self.end(Phase::Liveness, done);
        let (facts, list) = (&self.facts, &self.traces);
        if self.strategies.is_empty() {
            let traces = Traces {
                graph: Graph { facts },
                list,
            };
            policy::choose(
                traces,
                &self.settings.options,
                self.settings.custom_policy.as_deref_mut(),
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
        self.end(Phase::Advice, done);
        let (facts, list, strategies) = (&self.facts, &self.traces, &self.strategies[..]);
        if dump::is_wanted() {
            dump::liveness(facts);
        }
        self.assigner.run(
            (facts, &self.advice),
            (list, strategies),
            stress,
            &mut self.output.allocs,
        )?;
        self.end(Phase::Assignment, done);
        let (facts, assignment) = (&self.facts, self.assigner.assignment());
        if dump::is_wanted() {
            dump::assignment(facts, &self.strategies, assignment);
        }
        self.resolver
            .run(facts, assignment, sizes, &mut self.output)?;
        self.end(Phase::Resolution, done);
        let (facts, assignment) = (&self.facts, self.assigner.assignment());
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
