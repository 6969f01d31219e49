//! The phases, in order. Nothing here is trusted: [`crate::allocator`] has the result proved.

use crate::analysis::code::Scope;
use crate::analysis::{self, Facts};
use crate::assign::Assigner;
use crate::error::Error;
use crate::faults::{self, Phase};
use crate::options::{Options, TraceBuilding};
use crate::policy::{self, Policy, Strategy};
use crate::resolve::{Reasons, Resolver, SlotSizes, tidy_debug_locations};
use crate::spill_all::SpillAll;
use crate::stress::Stress;
use crate::table::{Buffer, Lazy};
use crate::trace::{
    BiDirectional, Graph, Predecessors, Schedule, SingleBlock, TraceBuilder, TraceList, Traces,
    UniDirectional,
};
use crate::{Profile, Reason, dump};
use alloc::boxed::Box;
use alloc::vec::Vec;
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

/// The traces, and what is made of them only for a builder, a policy or a caller who asks.
#[derive(Default)]
struct Cut {
    list: TraceList,
    preds: Lazy<Predecessors>,
    schedule: Lazy<Schedule>,
    strategies: Lazy<Vec<Strategy>>,
    /// The strategy of every trace that is not trivial, if they all have one.
    uniform: Option<Strategy>,
}

impl Cut {
    fn traces<'a>(&'a self, facts: &'a Facts) -> Traces<'a> {
        Traces {
            graph: Graph {
                facts,
                preds: &self.preds,
            },
            list: (self.schedule).get(|schedule| schedule.fill(&facts.blocks, &self.list)),
        }
    }

    fn strategies(&self, facts: &Facts) -> &[Strategy] {
        self.strategies.get(|strategies| {
            strategies.clear();
            let traces = self.uniform.into_iter().flat_map(|uniform| {
                (self.traces(facts).iter()).map(move |trace| {
                    if trace.is_trivial() {
                        Strategy::Trivial
                    } else {
                        uniform
                    }
                })
            });
            strategies.extend(traces);
        })
    }

    #[inline]
    fn forget(&mut self) {
        self.preds.forget();
        self.schedule.forget();
        self.strategies.forget();
        self.uniform = None;
    }
}

/// The buffers of all phases, and the results of the last function.
#[derive(Default)]
pub(crate) struct Phases {
    pub settings: Settings,
    facts: Facts,
    uni_directional: UniDirectional,
    bi_directional: BiDirectional,
    cut: Cut,
    assigner: Assigner,
    resolver: Resolver,
    pub output: Output,
    pub reasons: Reasons,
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
        self.build_traces(function, profile, done)?;
        self.facts.code.refuse_stray_writes(&self.facts.machine)?;
        let labels = function.debug_value_labels();
        if self.for_each_pass(function, |this, sizes| this.assign(sizes, labels, done))? {
            self.sort_edits();
        }
        if !self.output.debug_locations.is_empty() {
            tidy_debug_locations(&mut self.output.debug_locations);
        }
        if dump::is_wanted() {
            dump::output(&self.output);
        }
        Ok(())
    }

    /// The phases that need no registers.
    pub fn build_traces<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
        done: Observer<'_>,
    ) -> Result<(), Error> {
        self.read_blocks(function)?;
        self.end(Phase::Blocks, done);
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
        // Reasons take their memory from the buffers that have done their work.
        if self.settings.records_reasons {
            (self.uni_directional, self.bi_directional) = Default::default();
            self.facts.frequencies.release_scratch();
        }
        Ok(())
    }

    /// The phases that look at values, for the classes that the machine has numbered.
    fn assign(
        &mut self,
        sizes: SlotSizes,
        labels: &[(VReg, Inst, Inst, u32)],
        done: Observer<'_>,
    ) -> Result<(), Error> {
        let mut stress = Stress::new(self.settings.options.stress, self.facts.blocks.num_insts);
        let uniform = policy::uniform(&self.settings.options)
            .filter(|_| self.settings.custom_policy.is_none());
        let is_thorough = uniform != Some(Strategy::BottomUp);
        self.cut.uniform = uniform;
        self.facts.find_liveness(is_thorough, &mut stress);
        self.end(Phase::Liveness, done);
        self.facts.find_advice(is_thorough);
        self.end(Phase::Advice, done);

        let (facts, cut, settings) = (&self.facts, &self.cut, &mut self.settings);
        let chosen = uniform.is_none().then(|| {
            let (traces, custom) = (cut.traces(facts), settings.custom_policy.as_deref_mut());
            let choose =
                |strategies: &mut _| policy::choose(traces, &settings.options, custom, strategies);
            (traces, cut.strategies.get(choose))
        });
        let looks_ahead = |block| match chosen {
            None => is_thorough,
            Some((traces, chosen)) => traces
                .trace_of(block)
                .is_some_and(|at| chosen[at] != Strategy::BottomUp),
        };
        if dump::is_wanted() {
            dump::liveness(facts);
        }
        self.assigner.assignment.journal.is_on = settings.records_reasons;
        (self.assigner).run(
            facts,
            (&cut.list, &looks_ahead),
            stress,
            &mut self.output.allocs,
        )?;
        self.end(Phase::Assignment, done);
        if self.settings.records_reasons {
            self.assigner.release_scratch();
            (self.facts.exposure, self.facts.loops, self.facts.hints) = Default::default();
        }

        let (facts, assignment) = (&self.facts, &self.assigner.assignment);
        if dump::is_wanted() {
            dump::assignment(facts, self.cut.strategies(facts), assignment);
        }
        self.resolver
            .run(facts, assignment, sizes, &mut self.output)?;
        if assignment.journal.is_on {
            self.resolver.explain(facts, assignment, &mut self.reasons);
            self.assigner.assignment.journal = Default::default();
        }
        if !labels.is_empty() {
            self.resolver
                .locate(facts, &self.assigner.assignment, labels, &mut self.output);
        }
        self.end(Phase::Resolution, done);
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

        let (facts, cut) = (&mut self.facts, &mut self.cut);
        facts.frequencies.make_even(facts.blocks.len());
        cut.list.reset(facts.blocks.len(), false, true);
        SingleBlock.build(
            &Graph {
                facts,
                preds: &cut.preds,
            },
            &mut cut.list,
        );
        cut.uniform = Some(Strategy::BottomUp);
        if self.settings.records_reasons {
            let on_stack = self
                .output
                .allocs
                .iter()
                .enumerate()
                .filter(|(_, place)| place.is_stack());
            (self.reasons.of_operands)
                .extend(on_stack.map(|(index, _)| (index, Reason::SecondTry)));
            (self.reasons.of_edits).resize(self.output.edits.len(), Reason::SecondTry);
        }
        Ok(())
    }

    /// The blocks in the order that lets the proof skip most.
    #[inline]
    pub fn hint(&self) -> &[Block] {
        &self.facts.code.order
    }

    pub fn traces(&self) -> Traces<'_> {
        self.cut.traces(&self.facts)
    }

    pub fn strategies(&self) -> &[Strategy] {
        self.cut.strategies(&self.facts)
    }

    pub fn frequencies(&self) -> &[f32] {
        &self.facts.frequencies.of
    }

    /// The number of traces in the last function, without numbering them.
    #[cfg(feature = "cranelift")]
    pub fn num_traces(&self) -> usize {
        self.cut.list.count(self.facts.code.order.len())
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
        self.facts.code.forget();
        self.facts.frequencies.of.clear();
        self.cut.list.reset(0, false, true);
        self.cut.forget();
        self.reasons.clear();
    }

    /// Every function starts here.
    #[inline]
    fn read_blocks<F: Function + ?Sized>(&mut self, function: &F) -> Result<(), Error> {
        self.cut.forget();
        self.reasons.clear();
        self.facts.blocks.is_trusted = self.settings.serves_cranelift;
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
        code.read(
            function,
            (blocks, cfg),
            Scope {
                only_class,
                stack_regs,
            },
        )
    }

    #[inline]
    fn end(&mut self, phase: Phase, done: Observer<'_>) {
        if self.settings.broken_phase == Some(phase) && self.settings.options.check {
            faults::damage(
                phase,
                (
                    &mut self.facts,
                    &mut self.cut.list,
                    &mut self.assigner,
                    &mut self.output,
                ),
            );
        }
        done(phase.name());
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
        if self.facts.machine.number(classes, self.facts.code.fixed) {
            return pass(self, sizes).map(|()| false);
        }
        for class in (0..3).filter(|&class| classes[class]) {
            self.read_values(function, Some(class))?;
            let Facts { machine, code, .. } = &mut self.facts;
            machine.number([0, 1, 2].map(|other| other == class), code.fixed);
            pass(self, sizes)?;
        }
        Ok(true)
    }

    fn cut_traces(&mut self) -> Result<(), Error> {
        let (facts, options) = (&self.facts, &self.settings.options);
        let graph = Graph {
            facts,
            preds: &self.cut.preds,
        };
        if dump::is_wanted() {
            dump::graph(&graph);
        }
        let is_custom = self.settings.custom_builder.is_some();
        let builder: &mut dyn TraceBuilder =
            match (&mut self.settings.custom_builder, options.trace_building) {
                (Some(custom), _) => &mut **custom,
                (None, TraceBuilding::UniDirectional) => &mut self.uni_directional,
                (None, TraceBuilding::BiDirectional) => &mut self.bi_directional,
                (None, TraceBuilding::SingleBlock) => &mut SingleBlock,
            };
        (self.cut.list).reset(
            graph.num_blocks(),
            options.schedule_trivial_traces_early,
            is_custom,
        );
        builder.build(&graph, &mut self.cut.list);
        if is_custom {
            self.cut.list.verify(&graph)?;
        }
        if dump::is_wanted() {
            dump::traces(builder.name(), &self.cut.traces(facts));
        }
        Ok(())
    }

    fn start_output(&mut self) {
        let (output, code) = (&mut self.output, &self.facts.code);
        output.num_spillslots = 0;
        output.edits.clear();
        output.debug_locations.clear();
        output.stats = Default::default();
        output.allocs.refill(code.num_places(), Allocation::none());
        output.inst_alloc_offsets.clear();
        (output.inst_alloc_offsets).extend_from_slice(&code.offsets[..self.facts.blocks.num_insts]);
    }

    /// A stable sort that, unlike the standard one, allocates nothing once warm.
    #[cold]
    fn sort_edits(&mut self) {
        let edits = self.output.edits.drain(..).enumerate();
        self.numbered_edits
            .extend(edits.map(|(number, (point, edit))| (point, number, edit)));
        self.numbered_edits
            .sort_unstable_by_key(|&(point, number, _)| (point, number));
        let reasons = &mut self.reasons.of_edits;
        if !reasons.is_empty() {
            *reasons = (self.numbered_edits.iter().map(|edit| reasons[edit.1])).collect();
        }
        self.output.edits.extend(
            self.numbered_edits
                .drain(..)
                .map(|(point, _, edit)| (point, edit)),
        );
    }
}
