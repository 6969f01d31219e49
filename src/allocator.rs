//! The phases, in order.

use crate::assign::policy::{self, Policy, Strategy};
use crate::assign::{Assigner, Facts, Label, Machine, RegSet};
use crate::cfg::{Cfg, Frequencies};
use crate::error::{Error, ErrorKind};
use crate::lir::flat::Flat;
use crate::lir::op::CLASSES;
use crate::lir::values::Values;
use crate::liveness::{CallWeights, Liveness, Webs};
use crate::options::{Options, TraceBuilding};
use crate::resolve::{Resolver, SlotSizes, tidy_debug_locations};
use crate::stress::Stress;
use crate::table::Buffer;
use crate::trace::{
    BiDirectional, Graph, SingleBlock, TraceBuilder, TraceList, Traces, UniDirectional,
};
use crate::{Profile, check, dump};
use alloc::boxed::Box;
use alloc::vec::Vec;
use regalloc2::{Allocation, Edit, Function, MachineEnv, Output, ProgPoint};

/// Allocates registers for one function after another.
///
/// It keeps its buffers, so once it has seen a function as large it makes no heap allocation. The
/// result depends on the function and the options alone, never on earlier functions.
#[derive(Default)]
pub struct Allocator {
    options: Options,
    custom_builder: Option<Box<dyn TraceBuilder + Send>>,
    custom_policy: Option<Box<dyn Policy + Send>>,
    code: Flat,
    cfg: Cfg,
    frequencies: Frequencies,
    uni_directional: UniDirectional,
    bi_directional: BiDirectional,
    traces: TraceList,
    strategies: Vec<Strategy>,
    values: Values,
    liveness: Liveness,
    call_weights: CallWeights,
    webs: Webs,
    machine: Machine,
    clobbers: Vec<RegSet>,
    assigner: Assigner,
    resolver: Resolver,
    output: Output,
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
        self.guarded(|this| this.allocate(function, env, None))?;
        Ok(&self.output)
    }

    /// As [`Allocator::run`], but keeps spill code off the paths that `profile` says are hot.
    pub fn run_with_profile<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: &Profile,
    ) -> Result<&Output, Error> {
        self.guarded(|this| this.allocate(function, env, Some(profile)))?;
        Ok(&self.output)
    }

    /// Builds and schedules the traces of `function` without allocating registers.
    pub fn build_traces<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
    ) -> Result<Traces<'_>, Error> {
        self.guarded(|this| this.analyse(function, profile))?;
        Ok(self.traces())
    }

    /// The traces of the last function. There are none after an error.
    pub fn traces(&self) -> Traces<'_> {
        let graph = Graph {
            code: &self.code,
            cfg: &self.cfg,
            frequencies: &self.frequencies.of,
        };
        Traces {
            graph,
            list: &self.traces,
        }
    }

    /// How often each block of the last function runs per call of it.
    pub fn frequencies(&self) -> &[f32] {
        &self.frequencies.of
    }

    /// The strategy that allocated each trace of the last function.
    pub fn strategies(&self) -> &[Strategy] {
        &self.strategies
    }

    /// Hands over the last result in exchange for `output`, whose buffers the next one will reuse.
    pub fn swap_output(&mut self, output: &mut Output) {
        core::mem::swap(&mut self.output, output);
    }

    /// Stops checking where the terminators are, which Cranelift gets right by construction.
    #[cfg(feature = "cranelift")]
    pub(crate) fn trusting_terminators(mut self) -> Self {
        self.code.trusts_terminators = true;
        self
    }

    /// Leaves nothing of a failed function to be seen.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.strategies.clear();
        work(self).inspect_err(|_| {
            self.code.blocks.clear();
            self.cfg.order.clear();
            self.frequencies.of.clear();
            self.traces.reset(0);
            self.strategies.clear();
        })
    }

    fn allocate<F: Function + ?Sized>(
        &mut self,
        function: &F,
        env: &MachineEnv,
        profile: Option<&Profile>,
    ) -> Result<(), Error> {
        self.machine.describe(env)?;
        self.analyse(function, profile)?;
        self.values.stack_regs = self.machine.stack_encodings();
        self.values
            .number(&mut self.code, &self.cfg, &self.frequencies.of)?;
        self.start_output();
        let classes = self.values.classes;
        let sizes = SlotSizes {
            // Cranelift panics when asked about a class that its target lacks.
            units: [0, 1, 2].map(|class| {
                if classes[class] {
                    function.spillslot_size(CLASSES[class])
                } else {
                    0
                }
            }),
            named_by_last_unit: function.multi_spillslot_named_by_last_slot(),
        };
        let labels = function.debug_value_labels();
        if self.machine.number(classes, self.code.fixed) {
            self.assign(sizes, labels)?;
        } else {
            for class in (0..3).filter(|&class| classes[class]) {
                let only = [0, 1, 2].map(|other| other == class);
                self.code.read(function)?;
                self.code.keep_classes(only);
                self.values
                    .number(&mut self.code, &self.cfg, &self.frequencies.of)?;
                self.machine.number(only, self.code.fixed);
                self.assign(sizes, labels)?;
            }
            self.sort_edits();
        }
        if !labels.is_empty() {
            tidy_debug_locations(&mut self.output.debug_locations);
        }
        if dump::is_wanted() {
            dump::output(&self.output);
        }
        if self.options.check {
            check::check(function, env, &self.output).map_err(ErrorKind::Check)?;
        }
        Ok(())
    }

    /// The phases that look at the graph alone.
    fn analyse<F: Function + ?Sized>(
        &mut self,
        function: &F,
        profile: Option<&Profile>,
    ) -> Result<(), Error> {
        self.code.read(function)?;
        self.cfg.analyse(&self.code);
        self.frequencies.compute(&self.code, &self.cfg, profile)?;
        self.cut_traces()
    }

    fn cut_traces(&mut self) -> Result<(), Error> {
        let graph = Graph {
            code: &self.code,
            cfg: &self.cfg,
            frequencies: &self.frequencies.of,
        };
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
        self.traces.reset(graph.num_blocks());
        builder.build(&graph, &mut self.traces);
        if is_custom || self.options.check {
            self.traces.verify(&graph)?;
        }
        if self.options.schedule_trivial_traces_early {
            self.traces.schedule_trivial_early(&graph);
        }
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
        output
            .allocs
            .refill(self.code.num_ops(), Allocation::none());
        output.inst_alloc_offsets.clear();
        output
            .inst_alloc_offsets
            .extend_from_slice(&self.code.offsets[..self.code.num_insts()]);
    }

    /// The phases that look at values, for the classes that the machine has numbered.
    fn assign(&mut self, sizes: SlotSizes, labels: &[Label]) -> Result<(), Error> {
        let mut stress = Stress::new(self.options.stress, self.code.num_insts());
        self.liveness
            .compute(&mut self.code, &self.cfg, &self.values, &mut stress);
        let (code, cfg, frequencies) = (&self.code, &self.cfg, &self.frequencies.of);
        let live = self.liveness.view(cfg, &self.values);
        if self.strategies.is_empty() {
            let traces = Traces {
                graph: Graph {
                    code,
                    cfg,
                    frequencies,
                },
                list: &self.traces,
            };
            policy::choose(
                traces,
                live,
                &self.options,
                self.custom_policy.as_deref_mut(),
                &mut self.strategies,
            );
        }
        let is_thorough = self.strategies.contains(&Strategy::LinearScan);
        self.call_weights
            .compute(code, &live, &self.frequencies, is_thorough);
        if is_thorough {
            self.webs.compute(code, &live);
        } else {
            self.webs.clear();
        }
        self.clobbers.clear();
        self.clobbers.extend(
            code.calls
                .iter()
                .map(|call| self.machine.clobbered(&call.clobbers)),
        );
        let facts = Facts {
            code,
            cfg,
            frequencies: &self.frequencies,
            values: &self.values,
            live,
            call_weights: &self.call_weights,
            machine: &self.machine,
            clobbers: &self.clobbers,
            labels,
            is_thorough,
        };
        if dump::is_wanted() {
            dump::liveness(&facts);
        }

        self.assigner.run(
            facts,
            &self.webs,
            &self.traces,
            &self.strategies,
            stress,
            &mut self.output.allocs,
        )?;
        if dump::is_wanted() {
            dump::assignment(&facts, &self.strategies, &self.assigner.assignment);
        }
        // Without the linear scan, webs serve only to spare the copies into parameters' slots.
        if !is_thorough && self.assigner.assignment.has_slot_params() {
            self.webs.compute(code, &live);
        }
        self.resolver.run(
            &facts,
            &self.webs,
            &mut self.assigner.assignment,
            sizes,
            &mut self.output,
        )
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
