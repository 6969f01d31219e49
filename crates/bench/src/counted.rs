//! The functions that a program runs, with real block counts, as lowered for any target.
//!
//! Blocks are counted on x86-64. Cranelift fixes a function's blocks and their order before it
//! lowers anything, so another target has the same graph, and the same counts hold for it. That is
//! checked for every function.

use crate::counters::{Counted, count_blocks};
use crate::{Program, cache, capture, sample};
use anyhow::{Context, Result, ensure};
use regalloc2::{Block, Function};
use std::collections::{HashMap, HashSet};
use target_lexicon::{Architecture, Triple};
use tracera::Profile;
use tracera::lir::Problem;
use tracera_host::contender::Contender;
use tracera_host::wasm;
use wasmtime::Engine;

/// The functions that `program` runs, those that execute the most blocks first.
pub fn functions(program: &Program, target: &Triple) -> Result<Vec<Counted>> {
    let native = target.architecture == Architecture::X86_64;
    let engine = Engine::new(&program.config((!native).then_some(target))?)?;
    let make = |wasm: &[u8]| {
        let functions = if native {
            count_blocks(&engine, wasm, |module| program.run(module).map(drop))?
        } else {
            lower_again(&engine, wasm, functions(program, &Triple::host())?)?
        };
        let texts = functions.iter().map(|counted| counted.problem.to_string());
        Ok(texts.collect::<String>().into())
    };
    let call = cache::hash(serde_json::to_vec(&program.call())?);
    let kind = format!("{call:016x}.counts");
    let text = cache::get(&kind, program.module(), &engine, &Contender::Ion, make)?;
    let problems = Problem::parse_all(str::from_utf8(&text)?)?;
    let counted = problems.into_iter().map(|problem| {
        let Some(Profile::BlockCounts(counts)) = problem.profile() else {
            anyhow::bail!("{} has lost its counts", problem.name());
        };
        let counts = counts.iter().map(|&count| count as u64).collect();
        Ok(Counted { problem, counts })
    });
    counted.collect()
}

/// The `counted` functions of `wasm`, as `engine` lowers them.
pub fn lower_again(engine: &Engine, wasm: &[u8], counted: Vec<Counted>) -> Result<Vec<Counted>> {
    let symbols = counted.iter().map(|counted| counted.problem.name());
    let ran: HashSet<_> = symbols.filter_map(wasm::function_index).collect();
    let wasm = sample::keep_functions(wasm, |index, _| ran.contains(&index))?;
    let mut lowered: HashMap<_, _> = (capture::functions(engine, &wasm)?.into_iter())
        .map(|problem| (problem.name().to_owned(), problem))
        .collect();

    let transfer = |Counted { problem, counts }| {
        let symbol = Problem::name(&problem);
        let twin = lowered.remove(symbol);
        let mut twin = twin.with_context(|| format!("{symbol} was not compiled"))?;
        let mut blocks = (0..problem.num_blocks()).map(Block::new);
        ensure!(
            twin.num_blocks() == problem.num_blocks()
                && blocks.all(|block| twin.block_succs(block) == problem.block_succs(block)),
            "{symbol} has another graph on this target, so its counts do not carry over"
        );
        twin.set_profile(problem.profile().cloned());
        Ok(Counted {
            problem: twin,
            counts,
        })
    };
    counted.into_iter().map(transfer).collect()
}
