//! Runs Ion and Fastalloc beside tracera, so that a function which is beyond them does not end the
//! command.

use crate::contender::Contender;
use crate::socket::message_of;
use anyhow::{Context, Result, anyhow, ensure};
use regalloc2::socket::{Plug, Request};
use regalloc2::{Block, Function, OperandKind, RegAllocError};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use tracera::{Options, refusal};

/// Both peers do some work for each value in each block where it is live, and cannot be interrupted.
/// This many take Ion about ten seconds.
const MOST_LIVE_PAIRS: usize = 250_000_000;

/// An error if `contender` would keep a comparison waiting on `function`, which must be valid.
pub fn admit(contender: &Contender, function: &dyn Function) -> Result<()> {
    ensure!(
        matches!(contender, Contender::Trace(_)) || !has_more_live_pairs(function, MOST_LIVE_PAIRS),
        "{contender} is not tried: its time grows with the values live into each block, \
         which are more than {} million in all",
        MOST_LIVE_PAIRS / 1_000_000
    );
    Ok(())
}

/// Whether the values that are live into each block add up to more than `limit`.
pub fn has_more_live_pairs(function: &dyn Function, limit: usize) -> bool {
    if function.num_vregs().saturating_mul(function.num_blocks()) <= limit {
        return false;
    }
    let (mut homes, mut uses) = (vec![None; function.num_vregs()], Vec::new());
    for block in (0..function.num_blocks()).map(Block::new) {
        let insts = function.block_insns(block);
        for param in function.block_params(block) {
            homes[param.vreg()] = Some(block);
        }
        let operands = insts.iter().flat_map(|inst| function.inst_operands(inst));
        for operand in operands.filter(|operand| operand.as_fixed_nonallocatable().is_none()) {
            match operand.kind() {
                OperandKind::Def => homes[operand.vreg().vreg()] = Some(block),
                OperandKind::Use => uses.push((operand.vreg().vreg(), block)),
            }
        }
        for index in 0..function.block_succs(block).len() {
            let args = function.branch_blockparams(block, insts.last(), index);
            uses.extend(args.iter().map(|arg| (arg.vreg(), block)));
        }
    }
    uses.retain(|&(value, block)| homes[value] != Some(block));
    uses.sort_unstable();
    count_exceeds(function, &homes, &uses, limit)
}

/// Takes the sorted `uses` of values back to their `homes`, a word of values at a time.
fn count_exceeds(
    function: &dyn Function,
    homes: &[Option<Block>],
    uses: &[(usize, Block)],
    limit: usize,
) -> bool {
    const WORD: usize = u64::BITS as usize;
    // By block: a word's first value, and those of the word that are defined there or known to be live.
    let (mut known, mut pairs) = (vec![(0, 0u64); function.num_blocks()], 0);
    for uses in uses.chunk_by(|a, b| a.0 / WORD == b.0 / WORD) {
        let first = uses[0].0 / WORD * WORD;
        let mut learn = |block: Block, values: u64| {
            let (word, bits) = &mut known[block.index()];
            let old = if *word == first { *bits } else { 0 };
            (*word, *bits) = (first, old | values);
            values & !old
        };
        for (bit, home) in homes[first..].iter().take(WORD).enumerate() {
            if let Some(home) = *home {
                learn(home, 1 << bit);
            }
        }
        // The last block first, so that values which go the same way go together.
        let mut pending = BTreeMap::<Block, u64>::new();
        for &(value, block) in uses {
            *pending.entry(block).or_default() |= 1 << (value - first);
        }
        while let Some((block, values)) = pending.pop_last() {
            let new = learn(block, values);
            pairs += new.count_ones() as usize;
            if pairs > limit {
                return true;
            }
            for &pred in function.block_preds(block).iter().filter(|_| new != 0) {
                *pending.entry(pred).or_default() |= new;
            }
        }
    }
    false
}

/// Turns the panic or the error of a peer's `run` into an error that names it.
pub fn caught<T>(peer: &Contender, run: impl FnOnce() -> Result<T, RegAllocError>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(run))
        .map_err(|panic| anyhow!("{peer} panics: {}", message_of(&*panic)))?
        .with_context(|| format!("{peer} fails"))
}

/// An allocator for Cranelift's socket, with tracera behind it if it is a peer.
pub struct Backed {
    contender: Contender,
    own: Plug,
    backup: Plug,
}

/// How a function was allocated.
pub struct Served {
    /// The time of the allocator that succeeded.
    pub time: Duration,
    /// Why that was tracera in place of the peer.
    pub failure: Option<anyhow::Error>,
}

impl Backed {
    /// `options` are those of the tracera behind it. Cranelift's socket must not be in use.
    pub fn new(contender: &Contender, options: &Options) -> Self {
        Self {
            contender: contender.clone(),
            own: contender.plug(),
            backup: Contender::Trace(options.clone()).plug(),
        }
    }

    /// Allocates the function of `request`.
    pub fn serve(&self, request: &mut Request<'_>) -> Result<Served, RegAllocError> {
        let (time, failure) = match self.contender {
            Contender::Trace(_) => (timed(&self.own, request)?, None),
            _ => match self.attempt(request) {
                Ok(time) => (time, None),
                Err(failure) => (timed(&self.backup, request)?, Some(failure)),
            },
        };
        Ok(Served { time, failure })
    }

    fn attempt(&self, request: &mut Request<'_>) -> Result<Duration> {
        let peer = &self.contender;
        admit(peer, request.function)?;
        let time = caught(peer, || timed(&self.own, request))?;
        ensure!(
            !refusal::is(request.output),
            "{peer} fails: it has too few numbers for the values"
        );
        Ok(time)
    }
}

fn timed(plug: &Plug, request: &mut Request<'_>) -> Result<Duration, RegAllocError> {
    let start = Instant::now();
    plug(request)?;
    Ok(start.elapsed())
}
