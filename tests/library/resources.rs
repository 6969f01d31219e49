//! Work, memory, stack and size limits. Time is the business of `benches/scaling.rs`.

use allocation_counter::measure;
use tracera::check::check;
use tracera::lir::{Builder, Problem};
use tracera::regalloc2::{Operand, RegClass};
use tracera::target::Target;
use tracera::{Allocator, ErrorKind, Options, TraceBuilding, limits};
use tracera_testing::case::parse;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::judge::{self, run};
use tracera_testing::seeds;
use tracera_testing::shapes::{Carry, Mix, SHAPES, elements};

const TARGETS: [Target; 2] = [Target::X86_64SystemV, Target::Aarch64];

/// Each builder, and the strategy that does not plan for calls.
const SETTINGS: [&str; 4] = [
    "TraceBuilding=UniDirectional",
    "TraceBuilding=BiDirectional",
    "TraceBuilding=SingleBlock",
    "TraceRAPolicy=BottomUpOnly",
];

/// In steps per element. Only merges with every register live come near it.
pub const FEW_STEPS: usize = 40;

/// Each shape on both targets, each kind of loop, and some mixes.
pub fn for_each_large_function(insts: usize, mut visit: impl FnMut(&str, &Problem)) {
    for (shape, target) in SHAPES
        .iter()
        .flat_map(|shape| TARGETS.map(|target| (shape, target)))
    {
        visit(
            &format!("{}, {target}", shape.0),
            &shape.problem(target, insts),
        );
    }
    for (carry, &target) in Carry::all().zip(TARGETS.iter().cycle()) {
        visit(
            &format!("{carry:?}, {target}"),
            &carry.problem(target, insts),
        );
    }
    for (seed, mix) in seeds(60).map(|seed| (seed, Mix::new(seed))) {
        visit(
            &format!("TRACERA_SEEDS={seed} {mix:?}"),
            &mix.problem(insts),
        );
    }
}

/// At this size a proof that took a step per value and block would take hundreds per element.
#[test]
fn large_functions_take_memory_and_steps_of_proof_in_proportion() {
    let (mut over, mut most) = (Vec::new(), [0; 4]);
    for_each_large_function(20_000, |name, problem| {
        for options in SETTINGS {
            let runs = [(false, false), (false, true), (true, true)];
            let [(unproved, _), (explained, _), (proved, steps)] = runs.map(|(check, reasons)| {
                let options = format!("{options}, Check={check}").parse().unwrap();
                let mut allocator = Allocator::new(options);
                allocator.record_reasons(reasons);
                let peak = measure(|| _ = run(&mut allocator, problem).unwrap()).bytes_max;
                (peak as usize, allocator.proof_steps())
            });
            let each = [unproved, explained, proved, steps].map(|total| total / elements(problem));
            most = [0, 1, 2, 3].map(|index| most[index].max(each[index]));
            if (each.iter().zip([200, 200, 500, FEW_STEPS])).any(|(&found, bound)| found >= bound) {
                over.push(format!("{name}, {options}: {each:?}"));
            }
        }
    });
    println!(
        "most bytes unproved, with reasons, with the proof too, and steps, per element: {most:?}"
    );
    assert!(over.is_empty(), "{over:#?}");
}

/// Quadratic work would be four times as much per element. It is counted only with debug assertions, as under `--profile checked`.
#[test]
#[cfg(debug_assertions)]
fn large_functions_take_work_in_proportion() {
    use std::collections::BTreeMap;
    type Work = BTreeMap<String, f64>;
    let measure = |insts: usize, only: Option<&Work>| {
        let mut rows = Work::new();
        for_each_large_function(insts, |name, problem| {
            for options in SETTINGS {
                let case = format!("{name}, {options}");
                if only.is_none_or(|only| only.contains_key(&case)) {
                    let checked = format!("{options}, Check=false").parse().unwrap();
                    Allocator::take_work();
                    run(&mut Allocator::new(checked), problem).unwrap();
                    rows.insert(
                        case,
                        Allocator::take_work() as f64 / elements(problem) as f64,
                    );
                }
            }
        });
        rows
    };
    // Outgrowing the budget for moves, or for debug locations, can double the work. But it does so only once.
    let mut growing = measure(10_000, None);
    for insts in [40_000, 160_000] {
        let before = std::mem::take(&mut growing);
        if !before.is_empty() {
            growing = measure(insts, Some(&before));
            growing.retain(|case, each| *each >= 2.0 * before[case]);
        }
    }
    assert!(growing.is_empty(), "{growing:#?}");
}

/// Each of the arms would store and reload all the values, if it were left to do as it likes.
#[test]
fn moves_stay_in_proportion_to_the_function() {
    const ARMS: usize = 10_000;
    let values: Vec<String> = (0..20).map(|number| format!("v{number}")).collect();
    let arms: Vec<String> = (3..ARMS + 3).map(|arm| format!("block{arm}")).collect();
    let (values, cases) = (values.join(", "), arms.join(", "));
    let mut text = format!(
        "registers p0-p19\nblock0:\n {values} = branch block1\nblock1:\n jump {cases}\n\
         block2:\n ret {values}\n"
    );
    for (index, arm) in arms.iter().enumerate() {
        let call = ["", "op clobbers(all)"][index.min(1)];
        text += &format!("{arm}:\n {call}\n jump block2\n");
    }
    let problem = parse(&text);
    for options in judge::variants() {
        let output = tracera::run(&problem, problem.env(), &options).unwrap();
        assert_eq!(check(&problem, problem.env(), &output), Ok(()));
        assert!(output.edits.len() < 2 * ARMS, "{options}");
    }
}

#[test]
fn huge_functions_are_allocated_and_checked_on_a_stack_of_256_kb() {
    let work = || {
        for (shape, &builder) in SHAPES.iter().zip(TraceBuilding::ALL.iter().cycle()) {
            let problem = shape.problem(Target::X86_64SystemV, 200_000);
            let mut options = Options::default();
            options.trace_building = builder;
            let mut allocator = Allocator::new(options);
            let output = run(&mut allocator, &problem).unwrap();
            assert_eq!(
                check(&problem, problem.env(), output),
                Ok(()),
                "{}",
                shape.0
            );
        }
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread.spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_warm_allocator_makes_no_heap_allocation() {
    let random = (0..300).map(|seed| {
        let style = [Style::Plain, Style::Tight][seed as usize % 2];
        generate::function(&mut Dice::seeded(seed), style, 30).problem()
    });
    let shapes = SHAPES
        .iter()
        .map(|shape| shape.problem(Target::Aarch64, 2000));
    let mut dice = Dice::seeded(0);
    let cases = random
        .chain(shapes)
        .map(|problem| (problem, judge::options(&mut dice)));
    let mut cases: Vec<(Problem, Options)> = cases.collect();

    let mut allocator = Allocator::new(Options::default());
    cases.retain(|(problem, options)| {
        allocator.set_options(options.clone());
        run(&mut allocator, problem).is_ok()
    });
    assert!(cases.len() > 300);
    for (index, (problem, options)) in cases.iter().enumerate().rev() {
        allocator.set_options(options.clone());
        let count = measure(|| _ = run(&mut allocator, problem).unwrap()).count_total;
        assert_eq!(count, 0, "case {index} with {options}");
    }
}

/// Claims to be huge without being so.
mod boast {
    use tracera::regalloc2::{Block, Function, Inst, InstRange, Operand, PRegSet, RegClass, VReg};

    /// The numbers of instructions, blocks and values. Nothing else may be asked.
    pub struct Boast(pub [usize; 3]);

    macro_rules! refuse {
        ($($name:ident($($arg:ty),*) -> $result:ty;)*) => {$(
            fn $name(&self $(, _: $arg)*) -> $result {
                panic!("{} was called on a function that is too large", stringify!($name))
            }
        )*};
    }

    impl Function for Boast {
        fn num_insts(&self) -> usize {
            self.0[0]
        }
        fn num_blocks(&self) -> usize {
            self.0[1]
        }
        fn num_vregs(&self) -> usize {
            self.0[2]
        }
        refuse! {
            entry_block() -> Block;
            block_insns(Block) -> InstRange;
            block_succs(Block) -> &[Block];
            block_preds(Block) -> &[Block];
            block_params(Block) -> &[VReg];
            is_ret(Inst) -> bool;
            is_branch(Inst) -> bool;
            branch_blockparams(Block, Inst, usize) -> &[VReg];
            inst_operands(Inst) -> &[Operand];
            inst_clobbers(Inst) -> PRegSet;
            spillslot_size(RegClass) -> usize;
        }
    }
}

#[test]
fn a_function_past_a_limit_is_refused_before_it_is_read() {
    let env = Target::Aarch64.machine_env();
    let limits = [limits::MAX_INSTS, limits::MAX_BLOCKS, limits::MAX_VALUES];
    for (which, limit) in limits.into_iter().enumerate() {
        for size in [limit + 1, usize::MAX] {
            let mut sizes = [1; 3];
            sizes[which] = size;
            let heap = measure(|| {
                let error = tracera::run(&boast::Boast(sizes), &env, &Options::default());
                let error = error.unwrap_err();
                assert!(matches!(error.kind(), ErrorKind::TooLarge(_, named) if *named == limit));
            });
            assert!(heap.bytes_max < 10_000);
        }
    }
}

/// One instruction with `count` results that are all read later, each taking `units` of the frame.
fn results(count: usize, units: usize) -> Result<(), ErrorKind> {
    let mut builder = Builder::for_target(Target::Aarch64);
    builder.slot_size(RegClass::Int, units);
    let entry = builder.block();
    builder.start(entry);
    let defs = (0..count).map(|_| Operand::any_def(builder.value(RegClass::Int)));
    let defs: Vec<Operand> = defs.collect();
    builder.inst("call", &defs);
    for def in defs {
        builder.inst("op", &[Operand::reg_use(def.vreg())]);
    }
    builder.ret(&[]);
    let problem = builder.finish().unwrap();
    let result = tracera::run(&problem, problem.env(), &Options::default());
    result.map(drop).map_err(|error| error.kind().clone())
}

#[test]
fn the_limits_of_an_instruction_and_of_the_frame_are_exact() {
    let too_large = |result| matches!(result, Err(ErrorKind::TooLarge(..)));
    assert!(results(limits::MAX_INST_OPERANDS, 1).is_ok());
    assert!(too_large(results(limits::MAX_INST_OPERANDS + 1, 1)));
    let slots = limits::MAX_FRAME_SIZE / limits::MAX_SLOT_SIZE;
    assert!(results(slots, limits::MAX_SLOT_SIZE).is_ok());
    assert!(too_large(results(slots + 64, limits::MAX_SLOT_SIZE)));
    assert!(results(64, limits::MAX_SLOT_SIZE + 1).is_err());
}
