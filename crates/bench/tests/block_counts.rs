//! The block counters of the benchmarks give the counts that a program's text implies.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use regalloc2::{Allocation, Block, Edit, Function, PRegSet, ProgPoint, SpillSlot};
use testbed::{TARGETS, counted, counters, figures};
use tracera::target::Target;
use wasmtime::{Instance, Store};

/// Calls `$leaf` in every fourth of `$n` iterations, and never `$unused`.
const PROGRAM: &str = r#"(module
  (global $sum (mut i32) (i32.const 0))
  (func $leaf (global.set $sum (i32.add (global.get $sum) (i32.const 3))))
  (func $unused (export "unused") (call $leaf))
  (func (export "run") (param $n i32) (result i32)
    (loop $again
      (if (i32.eqz (i32.and (local.get $n) (i32.const 3))) (then (call $leaf)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (global.get $sum)))"#;

#[test]
fn counts_and_figures_follow_from_the_program() -> anyhow::Result<()> {
    let engine = tracera_host::wasm::engine(None)?;
    let wasm = wat::parse_str(PROGRAM)?;
    let functions = counters::count_blocks(&engine, &wasm, |module| {
        let mut store = Store::new(&engine, ());
        let instance = Instance::new(&mut store, module, &[])?;
        let run = instance.get_typed_func::<i32, i32>(&mut store, "run")?;
        assert_eq!(run.call(&mut store, 1000)?, 750);
        Ok(())
    })?;
    let (run, leaf) = (&functions[0], &functions[1]);
    assert!(leaf.counts.iter().all(|&count| count == 250));
    let mut distinct = run.counts.clone();
    distinct.sort_unstable();
    distinct.dedup();
    assert_eq!(distinct, [1, 250, 750, 999, 1000]);
    assert!(
        functions[2..]
            .iter()
            .all(|trampoline| trampoline.counts[0] == 1)
    );

    let mut exact = figures::Fit::default();
    exact.add(
        run,
        &run.counts
            .iter()
            .map(|&count| count as f32)
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        (exact.branches, exact.misses, exact.unavoidable_misses),
        (2000.0, 251.0, 251.0)
    );
    assert_eq!(exact.overlap, exact.blocks);
    let mut flat = figures::Fit::default();
    flat.add(run, &vec![1.0; run.counts.len()]);
    assert_eq!(flat.misses, 1000.0);

    // One more reload in the loop's header, with every register the caller's to save.
    let (problem, all) = (&run.problem, PRegSet::empty().invert());
    let mut output = regalloc2::original::run(problem, problem.env(), &Default::default())?;
    let [mut before, mut after] = <[figures::Executed; 2]>::default();
    before.add(run, &output, all);
    let header = run.counts.iter().position(|&count| count == 1000).unwrap();
    let at = ProgPoint::before(problem.block_insns(Block::new(header)).first());
    let (from, to) = (Allocation::stack(SpillSlot::new(0)), output.allocs[0]);
    output.edits.push((at, Edit::Move { from, to }));
    output.edits.sort_by_key(|edit| edit.0);
    after.add(run, &output, all);
    assert_eq!(after.loads - before.loads, 1000);
    assert_eq!((after.score() - before.score()).round(), 4000.0);

    let (counts, aarch64) = (run.counts.clone(), TARGETS[1].parse().unwrap());
    let foreign = tracera_host::wasm::engine(Some(&aarch64))?;
    let mut functions = counted::lower_again(&foreign, &wasm, functions)?;
    assert_eq!(functions[0].counts, counts);
    assert_eq!(
        functions[0].problem.target(),
        Some(Target::from_triple(&aarch64)?)
    );
    let leaf = functions.remove(1);
    functions[0].problem.set_name(leaf.problem.name());
    let refusal = counted::lower_again(&foreign, &wasm, functions).err();
    assert!(refusal.unwrap().to_string().contains("has another graph"));
    Ok(())
}
