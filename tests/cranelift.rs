//! The socket as Cranelift sees it. Its state is process-wide, so the tests take turns.

#![cfg(feature = "cranelift")]

use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::{panic, thread};
use tracera::cranelift::{self, reset_totals, totals};
use tracera::lir::Problem;
use tracera::{Options, regalloc2};

/// Is one trace, or three with `SingleBlock`, and must spill around its call.
const CHAIN: &str = "registers p0 p1
    block0:
      v0@p0 = args
      jump block1
    block1:
      call clobbers(all)
      jump block2
    block2:
      ret v0@p1";

const UNDEFINED: &str = "registers p0\nblock0:\nret v0";

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poison| poison.into_inner());
    cranelift::uninstall();
    turn
}

fn compile(text: &str) -> regalloc2::Output {
    let problem: Problem = text.parse().unwrap();
    regalloc2::run(&problem, problem.env(), &Default::default()).unwrap()
}

/// How many traces tracera makes of `CHAIN` on this thread.
fn traces() -> u64 {
    reset_totals();
    compile(CHAIN);
    totals().traces
}

fn single_block() -> Options {
    "TraceBuilding=SingleBlock".parse().unwrap()
}

#[test]
fn installing_reaches_every_thread_until_it_is_undone() {
    let _turn = turn();
    assert_eq!(traces(), 1);
    cranelift::install(Options::default());
    assert_eq!(thread::spawn(traces).join().unwrap(), 1);
    cranelift::install(single_block());
    assert_eq!(traces(), 3);
    assert_eq!(
        cranelift::with_allocator(|allocator| allocator.traces().len()),
        3
    );
    cranelift::uninstall();
    assert_eq!(traces(), 1);
}

#[test]
fn the_caller_gets_the_result_and_the_totals_count_it() {
    let _turn = turn();
    cranelift::install(Options::default());
    reset_totals();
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
}

#[test]
fn a_call_overrides_its_thread_and_a_thread_overrides_the_process() {
    let _turn = turn();
    cranelift::install(Options::default());
    cranelift::set_thread_options(Some(single_block()));
    assert_eq!(traces(), 3);
    assert_eq!(thread::spawn(traces).join().unwrap(), 1);
    assert_eq!(cranelift::with_options(Options::default(), traces), 1);
    let failing = || cranelift::with_options(Options::default(), || compile(UNDEFINED));
    assert!(panic::catch_unwind(failing).is_err());
    assert_eq!(cranelift::set_thread_options(None), Some(single_block()));
    assert_eq!(traces(), 1);
}

#[test]
fn a_call_can_opt_in_alone() {
    let _turn = turn();
    let elsewhere = || thread::spawn(traces).join().unwrap();
    assert_eq!(
        cranelift::with_options(single_block(), || (traces(), elsewhere())),
        (3, 1)
    );
    assert_eq!(traces(), 1);
}

/// Runs itself again as a child, since a test cannot safely set a variable.
#[test]
fn a_failure_names_its_cause_and_can_be_captured() {
    let _turn = turn();
    let failing = || cranelift::with_options(Options::default(), || compile(UNDEFINED));
    let panic = panic::catch_unwind(failing).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(
        message.contains("block0, inst0: v0 is undefined"),
        "{message}"
    );
    if std::env::var_os("TRACERA_CAPTURE").is_some() {
        return assert!(message.contains("is saved as"), "{message}");
    }
    assert!(message.contains("TRACERA_CAPTURE=FOLDER"), "{message}");

    let folder = format!(
        "{}/capture-{}",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    let child = Command::new(std::env::current_exe().unwrap())
        .arg("a_failure_names_its_cause")
        .env("TRACERA_CAPTURE", &folder)
        .output()
        .unwrap();
    assert!(child.status.success(), "{child:?}");
    let files = std::fs::read_dir(&folder).unwrap();
    let saved = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let saved: Vec<Problem> = saved.map(|text| text.parse().unwrap()).collect();
    std::fs::remove_dir_all(folder).unwrap();
    assert_eq!(saved, [UNDEFINED.parse().unwrap()]);
}

#[test]
fn the_cache_key_follows_the_options() {
    let key = cranelift::cache_key(&Options::default());
    assert_eq!(key, cranelift::cache_key(&"".parse().unwrap()));
    assert_ne!(key, cranelift::cache_key(&single_block()));
}

#[test]
fn verify_fails_unless_tracera_does_the_work() {
    use cranelift::{VerifyError, verify};
    let _turn = turn();
    let through_socket = |_: &[u8]| Ok::<_, String>(compile(CHAIN).num_spillslots);
    cranelift::install(Options::default());
    assert_eq!(verify(through_socket), Ok(1));
    assert_eq!(
        verify(|_| Ok::<_, String>(())),
        Err(VerifyError::NotReached)
    );
    let failed = verify(|_| Err::<(), _>("no compiler")).unwrap_err();
    assert!(failed.to_string().ends_with("no compiler"));
}
