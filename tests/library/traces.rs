//! Trace building, policies, the log, and the effect of a profile.

use std::cell::RefCell;
use tracera::cost::Counts;
use tracera::lir::Problem;
use tracera::policy::{Context, Policy, Strategy};
use tracera::regalloc2::{Block, Function, Output};
use tracera::trace::{Graph, Trace, TraceBuilder, TraceList, Traces};
use tracera::{Allocator, Options, Profile, TraceBuilding};
use tracera_testing::case::parse;
use tracera_testing::dice::Dice;
use tracera_testing::generate::{self, Style};
use tracera_testing::judge::{self, run};
use tracera_testing::raw::Raw;
use tracera_testing::{peer, seeds};

/// A loop round a diamond, and a way past the loop. Blocks 1, 5 and 7 only jump.
const LOOP: &str = "registers p0-p3
    block0 count=10:\n v0 = op\n branch v0, block1, block2
    block1 count=4:\n jump block3
    block2 count=6:\n op\n jump block9
    block3 count=100:\n branch v0, block4, block5
    block4 count=70:\n op\n op\n jump block6
    block5 count=30:\n jump block6
    block6 count=100:\n branch v0, block7, block8
    block7 count=96:\n jump block3
    block8 count=4:\n op\n jump block9
    block9 count=10:\n ret";

fn numbers(traces: Traces<'_>) -> Vec<Vec<u32>> {
    let blocks = |trace: Trace<'_>| trace.blocks().iter().map(|block| block.0).collect();
    traces.iter().map(blocks).collect()
}

fn traces_of(text: &str, options: &str) -> Vec<Vec<u32>> {
    let (problem, mut allocator) = (parse(text), Allocator::new(options.parse().unwrap()));
    numbers(allocator.build_traces(&problem, problem.profile()).unwrap())
}

#[test]
fn unidirectional_follows_the_most_frequent_successor_from_the_entry() {
    let traces = traces_of(LOOP, "TraceRAScheduleTrivialTracesEarly=false");
    assert_eq!(traces, [&[0, 2, 9][..], &[1, 3, 4, 6, 7], &[5], &[8]]);
}

#[test]
fn bidirectional_grows_from_the_hottest_block_but_not_over_a_back_edge() {
    let traces = traces_of(
        LOOP,
        "TraceBuilding=BiDirectional TraceRAScheduleTrivialTracesEarly=false",
    );
    assert_eq!(traces, [&[0, 1, 3, 4, 6, 7][..], &[5], &[2, 9], &[8]]);
}

#[test]
fn single_block_traces_come_in_reverse_postorder() {
    let text = "registers p0\n entry block2\n block0:\n ret\n block1:\n op\n jump block0
        block2:\n jump block1\n block3:\n jump block0";
    assert_eq!(
        traces_of(text, "TraceBuilding=SingleBlock"),
        [[2], [1], [0]]
    );
}

#[test]
fn ties_break_by_block_order() {
    let text = "registers p0\n block0:\n branch block3@1, block2@1, block1@1
        block1:\n ret\n block2:\n ret\n block3:\n ret";
    for options in ["", "TraceBuilding=BiDirectional"] {
        assert_eq!(traces_of(text, options), [&[0, 1][..], &[2], &[3]]);
    }
}

#[test]
fn trivial_traces_are_scheduled_early_by_default() {
    let text =
        "registers p0\n block0:\n v0 = op\n branch block1@8, block2@4, block3(v0)@2, block4@1
        block1:\n jump block5\n block2:\n op\n jump block5\n block3(v1):\n jump block5
        block4:\n jump block5\n block5:\n ret";
    assert_eq!(traces_of(text, ""), [&[0, 1, 5][..], &[4], &[2], &[3]]);
    let late = traces_of(text, "TraceRAScheduleTrivialTracesEarly=false");
    assert_eq!(late, [&[0, 1, 5][..], &[2], &[3], &[4]]);
}

#[test]
fn the_result_describes_each_trace() {
    let (problem, mut allocator) = (parse(LOOP), Allocator::default());
    let traces = allocator.build_traces(&problem, problem.profile()).unwrap();
    let describe = |trace: Trace<'_>| {
        (
            trace.is_trivial(),
            trace.has_side_entries(),
            trace.successors(),
        )
    };
    let described: Vec<_> = traces.iter().map(describe).collect();
    let expected = [
        (false, true, vec![1]),
        (false, true, vec![2, 3]),
        (true, false, vec![1]),
        (false, false, vec![0]),
    ];
    assert_eq!(described, expected);
    let hot = traces.get(traces.trace_of(Block(6)).unwrap()).unwrap();
    assert_eq!(
        (hot.index(), hot.min_frequency(), hot.max_frequency()),
        (1, 0.4, 10.0)
    );
    assert!((hot.total_frequency() - 37.0).abs() < 1e-3);
    assert_eq!(
        traces.statistics().to_string(),
        "4 traces (1 trivial, 2 with side entries), 10 blocks, longest 5, total frequency 43.00"
    );
}

#[test]
fn edge_probabilities_give_the_frequencies_of_the_counts() {
    let problem = parse(LOOP);
    let mut allocator = Allocator::default();
    let edges = [4, 6, 1, 1, 70, 30, 1, 1, 96, 4, 1, 1]
        .map(f64::from)
        .to_vec();
    allocator
        .build_traces(&problem, Some(&Profile::EdgeProbabilities(edges)))
        .unwrap();
    let expected = [1.0, 0.4, 0.6, 10.0, 7.0, 3.0, 10.0, 9.6, 0.4, 1.0];
    for (found, expected) in allocator.frequencies().iter().zip(expected) {
        assert!(
            (found - expected).abs() < 1e-3,
            "{:?}",
            allocator.frequencies()
        );
    }
}

#[test]
fn traces_are_paths_that_cover_the_reachable_blocks() {
    for seed in seeds(500) {
        let mut dice = Dice::seeded(seed);
        let raw = generate::function(&mut dice, Style::Tight, 30);
        let mut reachable = raw.reverse_postorder();
        reachable.sort_unstable();
        for &builder in TraceBuilding::ALL {
            let mut options = judge::options(&mut dice);
            options.trace_building = builder;
            let mut allocator = Allocator::new(options);
            let traces = allocator
                .build_traces(&raw, raw.profile().as_ref())
                .unwrap();
            assert_eq!(traces.get(0).unwrap().blocks()[0], raw.entry, "seed {seed}");
            let mut covered = Vec::new();
            for trace in traces.iter() {
                let blocks = trace.blocks();
                assert!(
                    blocks
                        .windows(2)
                        .all(|pair| raw.block_succs(pair[0]).contains(&pair[1]))
                );
                assert!(
                    blocks
                        .iter()
                        .all(|&block| traces.trace_of(block) == Some(trace.index()))
                );
                assert!(trace.min_frequency() > 0.0 && trace.total_frequency().is_finite());
                covered.extend(blocks.iter().map(|block| block.index()));
            }
            covered.sort_unstable();
            assert_eq!(covered, reachable, "seed {seed}");
        }
    }
}

/// Gives these traces, whatever the function.
struct Listed(Vec<Vec<u32>>);

impl TraceBuilder for Listed {
    fn build(&mut self, _: &Graph<'_>, traces: &mut TraceList) {
        for trace in &self.0 {
            traces.push(trace.iter().copied().map(Block));
        }
    }
}

#[test]
fn a_users_traces_are_verified() {
    let problem = parse(
        "registers p0\n block0:\n jump block1\n block1:\n jump block2\n block2:\n ret\n block3:\n ret",
    );
    let verdict = |traces: &[&[u32]]| {
        let mut allocator = Allocator::default();
        allocator.set_trace_builder(Listed(traces.iter().map(|trace| trace.to_vec()).collect()));
        let result = run(&mut allocator, &problem)
            .map(drop)
            .map_err(|error| error.to_string());
        result.map(|()| numbers(allocator.traces()))
    };
    assert_eq!(verdict(&[&[0], &[1, 2]]), Ok(vec![vec![0], vec![1, 2]]));
    for (traces, cause) in [
        (
            &[&[0, 1][..]][..],
            "block2: invalid traces: the block is reachable but in no trace",
        ),
        (&[&[0, 1, 2], &[2]], "more than one trace"),
        (&[&[0, 2], &[1]], "no edge"),
        (&[&[1, 2], &[0]], "entry block"),
        (&[&[0, 1, 2], &[]], "empty"),
        (&[&[0, 1, 2], &[3]], "unreachable"),
        (&[&[0, 1, 2, 7]], "no such block"),
        (&[], "entry block"),
    ] {
        let error = verdict(traces).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

/// Makes every choice at random, as a builder and as a policy.
struct Erratic(Dice<'static>);

impl TraceBuilder for Erratic {
    fn build(&mut self, graph: &Graph<'_>, traces: &mut TraceList) {
        let mut heads = graph.reverse_postorder().to_vec();
        self.0.shuffle(&mut heads[1..]);
        for head in heads {
            let mut path = vec![head];
            while let Some(next) = self
                .0
                .pick_any(graph.successors(path[path.len() - 1]).iter().copied())
                && !traces.contains(next)
                && !path.contains(&next)
                && !self.0.one_in(5)
            {
                path.push(next);
            }
            if !traces.contains(head) {
                traces.push(path);
            }
        }
    }
}

impl Policy for Erratic {
    fn strategy(&mut self, _: &Trace<'_>, _: &Context<'_>) -> Strategy {
        self.0
            .pick(&[Strategy::Trivial, Strategy::BottomUp, Strategy::LinearScan])
    }
}

#[test]
fn any_valid_traces_and_strategies_give_a_right_allocation() {
    for seed in seeds(1500) {
        let mut dice = Dice::seeded(seed);
        let raw = generate::function(&mut dice, Style::Plain, 20);
        let mut allocator = Allocator::new(judge::options(&mut dice));
        allocator.set_trace_builder(Erratic(Dice::seeded(seed)));
        allocator.set_policy(Erratic(dice));
        let output = judge::allocate(&mut allocator, &raw).unwrap();
        assert_eq!(peer::check_both(&raw, output), Ok(()), "seed {seed}");
    }
}

/// One letter per trace of [`LOOP`]: the way past, the loop, a trivial one, and the loop's exit.
fn strategies(allocator: &mut Allocator) -> String {
    run(allocator, &parse(LOOP)).unwrap();
    let strategies = allocator.strategies().iter();
    strategies
        .map(|strategy| strategy.to_string().remove(0))
        .collect()
}

#[test]
fn each_policy_chooses_by_its_threshold() {
    for (policy, expected) in [
        ("LinearScanOnly", "lltl"),
        ("BottomUpOnly", "bbtb"),
        ("AlmostTrivial TraceRAAlmostTrivialSize=2", "lltb"),
        ("AlmostTrivial TraceRAAlmostTrivialSize=1", "lltl"),
        ("NumVariables TraceRANumVariables=0", "lltb"),
        ("NumVariables TraceRANumVariables=1", "bbtb"),
        ("Ratio TraceRABottomUpRatio=0.25", "lbtb"),
        ("Ratio TraceRABottomUpRatio=0.5", "lltb"),
        ("Loops", "bltb"),
        ("MaxFreq TraceRAProbabilityThreshold=0.2", "bltb"),
        ("MaxFreq TraceRAProbabilityThreshold=0.05", "lltb"),
        ("FreqBudget TraceRASumBudget=0.05", "lbtb"),
        ("FreqBudget TraceRASumBudget=0.5", "lltb"),
    ] {
        let options = format!("TraceRAPolicy={policy}").parse().unwrap();
        assert_eq!(
            strategies(&mut Allocator::new(options)),
            expected,
            "{policy}"
        );
    }
}

#[test]
fn a_users_policy_replaces_the_option() {
    struct FirstOnly;
    impl Policy for FirstOnly {
        fn strategy(&mut self, trace: &Trace<'_>, _: &Context<'_>) -> Strategy {
            [Strategy::LinearScan, Strategy::BottomUp][trace.index().min(1)]
        }
    }
    let mut allocator = Allocator::new("TraceRAPolicy=BottomUpOnly".parse().unwrap());
    allocator.set_policy(FirstOnly);
    assert_eq!(strategies(&mut allocator), "lbtb");
}

thread_local! {
    /// The level that this thread listens at, and what it has heard.
    static LOG: RefCell<(log::LevelFilter, String)> = const { RefCell::new((log::LevelFilter::Off, String::new())) };
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        LOG.with_borrow(|log| metadata.level() <= log.0)
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            LOG.with_borrow_mut(|log| log.1 += &format!("{}\n", record.args()));
        }
    }

    fn flush(&self) {}
}

#[test]
fn the_log_shows_the_traces_and_at_the_finest_level_each_phase() {
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
    let heard = |level| {
        LOG.set((level, String::new()));
        strategies(&mut Allocator::default());
        LOG.replace((log::LevelFilter::Off, String::new())).1
    };
    let (debug, trace) = (
        heard(log::LevelFilter::Debug),
        heard(log::LevelFilter::Trace),
    );
    for line in [
        "UniDirectional",
        "trace 0: block0 block2 block9\n",
        "trace 2: block5 (trivial)",
        "4 traces",
    ] {
        assert!(debug.contains(line), "{debug}");
    }
    for phase in [
        "frequencies",
        "trace building",
        "liveness",
        "allocation",
        "resolution",
    ] {
        let heading = format!("after {phase}");
        assert!(
            trace.contains(&heading) && !debug.contains(&heading),
            "{trace}"
        );
    }
    assert_eq!(heard(log::LevelFilter::Info), "");
}

/// What runs along `path`: as guessed, with the path's block counts, with its edge counts, and
/// under Ion.
fn replayed(problem: &Problem, path: &[u32]) -> [Counts; 4] {
    let blocks = || (0..problem.num_blocks()).map(Block::new);
    let visits = |block: Block| path.iter().filter(|&&other| other == block.0).count() as f64;
    let crossings = |from: Block, to: &Block| {
        path.windows(2)
            .filter(|pair| *pair == [from.0, to.0])
            .count() as f64
    };
    let edges = blocks().flat_map(|from| {
        problem
            .block_succs(from)
            .iter()
            .map(move |to| crossings(from, to))
    });
    let guided = |profile| {
        Allocator::default()
            .run_with_profile(problem, problem.env(), &profile)
            .unwrap()
            .clone()
    };
    let raw = Raw::of(problem);
    let outputs: [Output; 4] = [
        tracera::run(problem, problem.env(), &Options::default()).unwrap(),
        guided(Profile::BlockCounts(blocks().map(visits).collect())),
        guided(Profile::EdgeProbabilities(edges.collect())),
        peer::ion(&raw).unwrap(),
    ];
    outputs.map(|output| {
        assert_eq!(peer::check_both(&raw, &output), Ok(()));
        Counts::along(
            problem,
            problem.env(),
            &output,
            path.iter().copied().map(Block),
        )
    })
}

/// In each function the path that really runs is the one that looks rare. `--nocapture` shows the
/// counts.
#[test]
fn a_profile_moves_spill_code_off_the_path_that_really_runs() {
    let two_armed_loop = |rare: &str, usual: &str| {
        format!(
            "registers p0-p3\n block0:\n v0, v1, v2 = op\n v3, v4, v5 = op\n jump block1
            block1:\n branch block2, block3\n block2:\n{rare}\n jump block4\n block3:\n{usual}\n jump block4
            block4:\n branch block5, block6\n block5:\n jump block1\n block6:\n ret"
        )
    };
    let trips = [&[0][..], &[1, 3, 4, 5].repeat(999), &[1, 2, 4, 6]].concat();
    let skipped_loop = "registers p0-p3\n block0:\n v0, v1, v2 = op\n jump block1
        block1:\n op v0, v1, v2\n branch block2, block6\n block2:\n jump block3
        block3:\n v3, v4, v5, v6 = op\n op v3, v4, v5, v6\n branch block4, block5
        block4:\n jump block3\n block5:\n jump block7\n block6:\n jump block7
        block7:\n branch block8, block9\n block8:\n jump block1\n block9:\n ret";
    let mut saved = 0;
    for (name, text, path) in [
        (
            "an arm that uses its values less often is the hot one",
            two_armed_loop(&"op v0, v1, v2\n".repeat(4), "op v3, v4, v5"),
            trips.clone(),
        ),
        (
            "the arm with a call is the hot one",
            two_armed_loop(
                "op v0, v1, v2\n op v0, v1, v2",
                "call clobbers(p0 p1)\n op v3, v4",
            ),
            trips,
        ),
        (
            "an inner loop is almost never entered",
            skipped_loop.into(),
            [&[0][..], &[1, 6, 7, 8].repeat(999), &[1, 2, 3, 5, 7, 9]].concat(),
        ),
    ] {
        let counts = replayed(&parse(&text), &path);
        let shown = counts.map(|c| format!("{} / {} / {}", c.moves, c.spills, c.reloads));
        println!("| {name} | {} |", shown.join(" | "));
        let [guessed, by_blocks, by_edges, _] = counts.map(|c| c.moves + c.spills + c.reloads);
        assert!(
            by_blocks.max(by_edges) < 50,
            "{name}: spill code runs on every trip"
        );
        assert!(guessed >= by_blocks.max(by_edges), "{name}");
        saved += guessed - by_blocks.max(by_edges);
    }
    assert!(
        saved >= 1000,
        "the estimate is no longer wrong about these functions"
    );
}
