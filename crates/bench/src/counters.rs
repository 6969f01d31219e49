//! Counts how often each block of each allocation problem runs.
//!
//! The blocks that an allocator sees exist only inside Cranelift, so the counting starts in the
//! socket: every block gets a *marker*, a spill to a slot far beyond any real frame whose number
//! names a counter. In the compiled artifact each marker is then overwritten by an increment of
//! that counter, which is just as long. The increment changes the flags, which Cranelift never
//! keeps across blocks.
//!
//! Assumes x86-64 Linux and a program with one thread. Guarantees that the counts conserve flow.

use anyhow::{Context, Result, ensure};
use regalloc2::socket::Plug;
use regalloc2::{
    Algorithm, Allocation, Block, Edit, Function, Output, PReg, PRegSet, ProgPoint, RegClass,
    SpillSlot,
};
use std::sync::{Arc, Mutex};
use tracera::Profile;
use tracera::lir::Problem;
use tracera_host::names;
use tracera_host::socket::with_plug;
use wasmtime::{Engine, Module};

/// The slot of the first marker: 32 MiB above the stack pointer, where no real frame reaches.
const FIRST_SLOT: usize = 1 << 22;
/// The bytes in a slot, in a counter, and in a marker.
const WORD: usize = 8;

/// A block's marker is `mov [rsp + disp32], rax`.
const BLOCK_MARKER: [u8; 4] = [0x48, 0x89, 0x84, 0x24];
const RAX: PReg = PReg::new(0, RegClass::Int);
/// Each function starts with `mov [rsp + disp32], rcx` to `FIRST_SLOT`, which reveals how far
/// above the stack pointer its slots begin.
const FRAME_MARKER: [u8; 4] = [0x48, 0x89, 0x8c, 0x24];
const RCX: PReg = PReg::new(1, RegClass::Int);
/// `inc qword [abs32]`, without the address.
const INCREMENT: [u8; 4] = [0x48, 0xff, 0x04, 0x25];
const NOP: [u8; WORD] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];

/// A function that ran.
pub struct Counted {
    /// Its name is its symbol, and its profile holds `counts`.
    pub problem: Problem,
    /// How often each block ran.
    pub counts: Vec<u64>,
}

/// Compiles `wasm` with counters, hands it to `run`, and returns the functions that ran, those
/// that executed the most blocks first.
pub fn count_blocks(
    engine: &Engine,
    wasm: &[u8],
    run: impl FnOnce(&Module) -> Result<()>,
) -> Result<Vec<Counted>> {
    ensure!(
        cfg!(all(target_arch = "x86_64", target_os = "linux")),
        "counting blocks needs x86-64 Linux"
    );
    let (mut artifact, marked) = compile_with_markers(engine, wasm)?;
    ensure!(
        FIRST_SLOT + marked.blocks <= SpillSlot::MAX,
        "{} blocks are more than spill slots can number",
        marked.blocks
    );
    let counters = Counters::new(marked.blocks)?;
    replace_markers(&mut artifact, &counters)?;
    // SAFETY: this engine has just made the artifact, and the patches write only to `counters`,
    // which outlives the module.
    run(&unsafe { Module::deserialize(engine, &artifact) }?)?;

    let mut rest = counters.values();
    let mut functions = Vec::new();
    for mut problem in marked.problems {
        let counts;
        (counts, rest) = rest.split_at(problem.num_blocks());
        check_flow(&problem, counts)?;
        if counts[problem.entry_block().index()] > 0 {
            let profile = counts.iter().map(|&count| count as f64).collect();
            problem.set_profile(Some(Profile::BlockCounts(profile)));
            let counts = counts.to_vec();
            functions.push(Counted { problem, counts });
        }
    }
    functions.sort_by_key(|function| std::cmp::Reverse(function.counts.iter().sum::<u64>()));
    Ok(functions)
}

/// The functions compiled so far. Their blocks are numbered consecutively.
#[derive(Default)]
struct Marked {
    problems: Vec<Problem>,
    blocks: usize,
}

fn compile_with_markers(engine: &Engine, wasm: &[u8]) -> Result<(Vec<u8>, Marked)> {
    let marked = Arc::new(Mutex::new(Marked::default()));
    let shared = marked.clone();
    let plug: Plug = Arc::new(move |request| {
        (request.builtin)(Algorithm::Ion, request.output)?;
        let mut problem = Problem::capture(request.function, request.env);
        problem.set_name(names::current());
        let mut marked = shared.lock().expect("no holder of the lock panics");
        add_markers(&problem, marked.blocks, request.output);
        marked.blocks += problem.num_blocks();
        marked.problems.push(problem);
        Ok(())
    });
    names::listen();
    let artifact = with_plug(plug, || Ok(engine.precompile_module(wasm)?))?;
    let marked = std::mem::take(&mut *marked.lock().expect("no holder of the lock panics"));
    Ok((artifact, marked))
}

fn add_markers(function: &impl Function, first_counter: usize, output: &mut Output) {
    let marker = |block, register, counter: usize| {
        let slot = SpillSlot::new((FIRST_SLOT + counter).min(SpillSlot::MAX));
        let (from, to) = (Allocation::reg(register), Allocation::stack(slot));
        let start = ProgPoint::before(function.block_insns(block).first());
        (start, Edit::Move { from, to })
    };
    output.edits.push(marker(function.entry_block(), RCX, 0));
    let blocks = 0..function.num_blocks();
    let markers = blocks.map(|block| marker(Block::new(block), RAX, first_counter + block));
    output.edits.extend(markers);
    output.edits.sort_by_key(|edit| edit.0);
}

/// Fails unless every counter has exactly one marker, so data that looks like one cannot pass.
fn replace_markers(artifact: &mut [u8], counters: &Counters) -> Result<()> {
    let mut found = vec![false; counters.len];
    let mut first_slot_at = None;
    for at in 0..artifact.len().saturating_sub(WORD) {
        let code = &mut artifact[at..at + WORD];
        let displacement = i32::from_le_bytes([code[4], code[5], code[6], code[7]]);
        if displacement < (FIRST_SLOT * WORD) as i32 {
            continue;
        }
        if code.starts_with(&FRAME_MARKER) {
            first_slot_at = Some(displacement);
            code.copy_from_slice(&NOP);
        } else if code.starts_with(&BLOCK_MARKER) {
            let counter = first_slot_at
                .map(|first| (displacement - first) as usize / WORD)
                .filter(|&counter| found.get(counter) == Some(&false))
                .with_context(|| format!("byte {at} of the artifact only looks like a marker"))?;
            found[counter] = true;
            code[..4].copy_from_slice(&INCREMENT);
            code[4..].copy_from_slice(&counters.address(counter).to_le_bytes());
        }
    }
    let missing = found.iter().filter(|&&found| !found).count();
    ensure!(missing == 0, "{missing} markers are not in the artifact");
    Ok(())
}

/// Critical edges are split, so every edge has the count of one of its ends, and each block can be
/// checked against its neighbours. Only a call may fail to pass on what it received: it may exit
/// or throw.
fn check_flow(function: &impl Function, counts: &[u64]) -> Result<()> {
    let sum = |blocks: &[Block]| blocks.iter().map(|b| counts[b.index()]).sum::<u64>();
    let calls = |&block: &Block| {
        let mut insts = function.block_insns(block).iter();
        insts.any(|inst| function.inst_clobbers(inst) != PRegSet::empty())
    };
    let conserved = |from: &[Block], to: &[Block]| {
        let (sent, received) = (sum(from), sum(to));
        ensure!(
            sent == received || sent > received && from.iter().any(calls),
            "{from:?} ran {sent} times, but their successors {to:?} ran {received} times"
        );
        Ok(())
    };
    for block in (0..counts.len()).map(Block::new) {
        let (preds, succs) = (function.block_preds(block), function.block_succs(block));
        if preds.len() > 1 {
            conserved(preds, &[block])?;
        }
        let only_from_here = |&succ: &Block| function.block_preds(succ).len() == 1;
        if succs.first().is_some_and(only_from_here) {
            conserved(&[block], succs)?;
        }
    }
    Ok(())
}

/// Zeroed counters in the lowest 2 GiB, where an instruction can name them without a register.
struct Counters {
    start: *mut u64,
    len: usize,
}

impl Counters {
    fn new(len: usize) -> Result<Self> {
        /// Linux's `MAP_32BIT`, which `libc` declares for x86 alone.
        const LOW_ADDRESS: libc::c_int = 0x40;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | LOW_ADDRESS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), len * WORD, access, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error()).context("cannot map the counters");
        }
        let start = start.cast();
        Ok(Self { start, len })
    }

    fn address(&self, counter: usize) -> u32 {
        (self.start.expose_provenance() + counter * WORD) as u32
    }

    fn values(&self) -> &[u64] {
        // SAFETY: the mapping holds `len` counters, and is read only after the module has run.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made.
        unsafe { libc::munmap(self.start.cast(), self.len * WORD) };
    }
}
