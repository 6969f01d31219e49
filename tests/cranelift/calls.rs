//! What a program can say and ask through `tracera::cranelift`.

use crate::fixtures::{CHAIN, UNDEFINED, child, compile, single_block, traces, turn};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::{panic, thread};
use tracera::cranelift::{self, VerifyError, totals, verify, with_options};
use tracera::lir::Problem;
use tracera::{Options, regalloc2};

fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn pool() -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(2).build().unwrap()
}

#[test]
fn installing_and_uninstalling_reach_every_thread() {
    let _turn = turn();
    assert_eq!(traces(), 1);
    cranelift::install(single_block());
    assert_eq!((traces(), elsewhere(traces)), (3, 3));
    assert_eq!(
        cranelift::with_allocator(|allocator| allocator.traces().len()),
        3
    );
    cranelift::uninstall();
    assert_eq!((traces(), elsewhere(traces)), (0, 0));
}

#[test]
fn the_caller_gets_the_result_and_the_totals_count_it() {
    let _turn = turn();
    let problem: Problem = CHAIN.parse().unwrap();
    let direct = tracera::run(&problem, problem.env(), &Options::default()).unwrap();
    for _ in 0..2 {
        assert_eq!(format!("{:?}", compile(CHAIN)), format!("{direct:?}"));
    }
    let sums = totals();
    assert_eq!(
        (sums.functions, sums.instructions, sums.spills, sums.reloads),
        (2, 10, 2, 2)
    );
    assert_eq!((sums.second_tries, sums.refusals), (0, 0));
}

#[test]
fn a_call_overrides_its_thread_and_a_thread_overrides_the_process() {
    let _turn = turn();
    cranelift::install(Options::default());
    cranelift::set_thread_options(Some(single_block()));
    assert_eq!((traces(), elsewhere(traces)), (3, 1));
    assert_eq!(pool().install(traces), 1);
    assert_eq!(with_options(Options::default(), traces), 1);
    let failing = || with_options(Options::default(), || compile(UNDEFINED));
    assert!(panic::catch_unwind(failing).is_err());
    assert_eq!(cranelift::set_thread_options(None), Some(single_block()));
    assert_eq!(traces(), 1);
}

#[test]
fn a_call_can_opt_in_alone() {
    let _turn = turn();
    cranelift::uninstall();
    let both = with_options(single_block(), || (traces(), elsewhere(traces)));
    assert_eq!((both, traces()), ((3, 0), 0));
}

#[test]
fn a_call_reaches_the_threads_that_compile_in_parallel_for_it() {
    let (_turn, pool) = (turn(), pool());
    let in_parallel = || pool.install(traces);
    with_options(single_block(), || {
        assert_eq!(in_parallel(), 3);
        assert_eq!(with_options(Options::default(), in_parallel), 1);
        assert_eq!(in_parallel(), 3);
    });
    assert_eq!(in_parallel(), 1);

    pool.broadcast(|_| cranelift::set_thread_options(Some(Options::default())));
    assert_eq!(with_options(single_block(), in_parallel), 1);
}

#[test]
fn calls_that_disagree_leave_parallel_work_to_the_process() {
    let (_turn, pool) = (turn(), pool());
    let beside = |other: Options| {
        let other_call = || with_options(other, || pool.install(traces));
        with_options(single_block(), || elsewhere(other_call))
    };
    assert_eq!(beside(single_block()), 3);
    let another = "TraceBuilding=SingleBlock,TraceRAPolicy=BottomUpOnly";
    assert_eq!(beside(another.parse().unwrap()), 1);
}

#[test]
fn a_call_cannot_take_the_proof_from_the_work_of_others() {
    let (_turn, pool) = (turn(), pool());
    let unproved = || "TraceBuilding=SingleBlock,Check=false".parse().unwrap();
    let both = || (traces(), pool.install(traces));
    cranelift::install("Check=true".parse().unwrap());
    assert_eq!(with_options(unproved(), both), (3, 1));
    cranelift::install("Check=false".parse().unwrap());
    assert_eq!(with_options(unproved(), both), (3, 3));
}

#[test]
fn options_that_are_declined_are_not_ignored_in_silence() {
    for (test, reason) in [
        (
            "calls_that_disagree_leave_parallel_work_to_the_process",
            "different options",
        ),
        (
            "a_call_cannot_take_the_proof_from_the_work_of_others",
            "turn the proof off",
        ),
    ] {
        let said = child(&format!("calls::{test}"), &[]).err;
        assert!(
            said.contains("`with_options`") && said.contains(reason),
            "{said}"
        );
    }
    let test = "calls::a_call_reaches_the_threads_that_compile_in_parallel_for_it";
    assert_eq!(child(test, &[]).err, "");
}

/// `scripts/test-outside` shows that it follows the sources.
#[test]
fn the_cache_key_follows_the_options() {
    let key = cranelift::cache_key(&Options::default());
    assert_eq!(key, cranelift::cache_key(&"".parse().unwrap()));
    assert_ne!(key, cranelift::cache_key(&single_block()));
}

#[test]
fn verify_fails_unless_tracera_does_the_work() {
    let _turn = turn();
    let through_stand_in = |_: &[u8]| Ok::<_, String>(compile(CHAIN).num_spillslots);
    assert_eq!(verify(through_stand_in), Ok(1));
    cranelift::uninstall();
    assert_eq!(verify(through_stand_in), Err(VerifyError::NotInstalled));

    cranelift::install(Options::default());
    assert_eq!(verify(through_stand_in), Ok(1));
    assert_eq!(
        verify(|_| Ok::<_, String>(())),
        Err(VerifyError::NotReached)
    );
    let failed = verify(|_| Err::<(), _>("no compiler")).unwrap_err();
    assert!(failed.to_string().ends_with("no compiler"));
}

#[test]
fn a_large_function_leaves_no_large_buffers() {
    let _turn = turn();
    let steps = (0..200_000).map(|step| format!("v{} = neg v{step}\n", step + 1));
    let long = format!(
        "registers p0\nblock0:\nv0 = args\n{}ret",
        String::from_iter(steps)
    );
    let values = |range: std::ops::Range<usize>| {
        Vec::from_iter(range.map(|number| format!("v{number}"))).join(", ")
    };
    let arms = Vec::from_iter((2..1000).map(|arm| format!("block{arm}")));
    let jumps = arms
        .iter()
        .map(|arm| format!("{arm}:\njump block1({})\n", values(0..500)));
    let wide = format!(
        "registers p0\nblock0:\n{} = args\nswitch {}\nblock1({}):\nret\n{}",
        values(0..500).replace(',', "@any,"),
        arms.join(", "),
        values(500..1000),
        String::from_iter(jumps),
    );
    let small: Problem = CHAIN.parse().unwrap();
    for text in [long, wide] {
        let large: Problem = text.parse().unwrap();
        // As in Cranelift, the context outlives its functions.
        let mut context = regalloc2::Ctx::default();
        let heap = allocation_counter::measure(|| {
            for problem in [&large, &small] {
                regalloc2::run_with_ctx(problem, problem.env(), &Default::default(), &mut context)
                    .unwrap();
            }
        });
        assert!(
            heap.bytes_max > 2_000_000 && heap.bytes_current < 200_000,
            "{heap:?}"
        );
    }
}
