//! Webs: parameters and their arguments that are likely to be one variable of the source program.
//!
//! A web is advice. Its members would like one register and one slot, but may still interfere.

use super::Live;
use crate::lir::flat::Flat;
use crate::lir::op::Value;
use crate::table::{Buffer, NO_BLOCK, NONE, Table, root};
use alloc::vec::Vec;
use regalloc2::Block;

#[derive(Clone, Copy, Debug)]
struct Web {
    /// An older web that this one has joined, or itself.
    parent: u32,
    /// The block of the parameter that started it.
    block: Block,
}

#[derive(Debug, Default)]
pub(crate) struct Webs {
    /// Each value's web before joining, or `NONE`.
    first: Table<Value, u32>,
    webs: Vec<Web>,
    /// Scratch: per web, the latest block in which it has a parameter.
    latest: Vec<Block>,
}

impl Webs {
    /// One more than the greatest web number.
    pub fn len(&self) -> usize {
        self.webs.len()
    }

    #[inline]
    pub fn of(&self, value: Value) -> Option<usize> {
        Some(
            self.webs
                .get(*self.first.get(value.0 as usize)? as usize)?
                .parent as usize,
        )
    }

    /// Leaves every value in no web.
    pub fn clear(&mut self) {
        self.first.clear();
        self.webs.clear();
    }

    pub fn compute(&mut self, code: &Flat, live: &Live<'_>) {
        let (cfg, values) = (live.cfg, live.values);
        self.clear();
        if code.params.is_empty() {
            return;
        }
        self.first.refill(values.len(), NONE);
        self.latest.refill(code.params.len(), NO_BLOCK);
        for &block in &cfg.order {
            let data = &code.blocks[block];
            if data.params.is_empty() || !data.is_merge {
                continue;
            }
            let params = (values.first_param[block].0..).map(Value);
            for param in params.clone().take(data.params.len()) {
                if self.first[param] == NONE {
                    self.first[param] = self.webs.len() as u32;
                    self.webs.add(Web {
                        parent: self.first[param],
                        block,
                    });
                }
                let web = self.root(self.first[param]);
                self.latest[web as usize] = block;
            }
            for &pred in code
                .preds(block)
                .iter()
                .filter(|&&pred| cfg.is_reachable(pred))
            {
                for (param, &arg) in params.clone().zip(code.args(pred)) {
                    if !live.enters(arg, block) {
                        self.join(param, arg, block);
                    }
                }
            }
        }
        for index in 0..self.webs.len() {
            self.webs[index].parent = self.webs[self.webs[index].parent as usize].parent;
        }
    }

    /// Two webs with parameters in one block are two variables, whatever one assigns to the other.
    #[inline]
    fn join(&mut self, param: Value, arg: Value, block: Block) {
        if self.first[arg] == NONE {
            self.first[arg] = self.first[param];
            return;
        }
        let (ours, theirs) = (self.root(self.first[param]), self.root(self.first[arg]));
        if self.latest[theirs as usize] != block
            && self.webs[ours as usize].block != self.webs[theirs as usize].block
        {
            let older = ours.min(theirs);
            self.webs[ours.max(theirs) as usize].parent = older;
            self.latest[older as usize] = block;
        }
    }

    #[inline]
    fn root(&mut self, index: u32) -> u32 {
        root(&mut self.webs, index, |web| &mut web.parent)
    }
}
