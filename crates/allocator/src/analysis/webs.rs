//! Webs: parameters and their arguments that are likely to be one variable of the source program.
//!
//! A web is advice. Its members would like one register, but may still interfere.

use super::Facts;
use crate::lir::op::Value;
use crate::table::{Buffer, Table, index_type};
use alloc::vec::Vec;
use cranelift_entity::packed_option::PackedOption;
use regalloc2::Block;

index_type! {
    /// A web.
    Web
}

#[derive(Clone, Copy, Debug)]
struct WebData {
    /// An older web that this one has joined, or itself.
    parent: Web,
    /// The blocks of the parameter that started it, and of its latest one.
    first: Block,
    latest: Block,
}

#[derive(Debug, Default)]
pub(crate) struct Webs {
    /// Each value's web; until all are joined, its first. Empty if there are no webs.
    of: Table<Value, PackedOption<Web>>,
    /// The values that are in a web.
    pub members: Vec<Value>,
    webs: Table<Web, WebData>,
}

impl Webs {
    /// One more than the greatest web number.
    pub fn len(&self) -> usize {
        self.webs.len()
    }

    #[inline]
    pub fn of(&self, value: Value) -> Option<Web> {
        self.of.get(value.0 as usize)?.expand()
    }

    pub fn clear(&mut self) {
        self.of.clear();
        self.members.clear();
        self.webs.clear();
    }

    pub fn compute(&mut self, facts: &Facts, scanned: impl Fn(Block) -> bool) {
        let Facts {
            blocks, cfg, code, ..
        } = facts;
        self.clear();
        if code.merges_with_params.is_empty() {
            return;
        }
        self.of.refill(code.num_values(), None.into());
        for &block in code
            .merges_with_params
            .iter()
            .filter(|&&block| scanned(block))
        {
            let params = code.params(blocks, block);
            for param in params.clone() {
                let web = self.root_of(param).unwrap_or_else(|| {
                    let parent = self.webs.next_key();
                    self.webs.add(WebData {
                        parent,
                        first: block,
                        latest: block,
                    });
                    self.of[param] = parent.into();
                    self.members.add(param);
                    parent
                });
                self.webs[web].latest = block;
            }
            for &pred in cfg.preds(blocks, block) {
                let args = code.bodies[pred].args().range();
                let args = code.ops[args.clone()]
                    .iter()
                    .zip(&facts.liveness.kills[args]);
                for (param, (arg, &dies)) in params.clone().zip(args) {
                    if dies {
                        self.join(param, arg.value, block);
                    }
                }
            }
        }
        for web in self.webs.keys() {
            self.webs[web].parent = self.webs[self.webs[web].parent].parent;
        }
        for &member in &self.members {
            let web = &mut self.of[member];
            *web = web.map(|first| self.webs[first].parent).into();
        }
    }

    /// Two webs with parameters in one block are two variables, whatever one assigns to the other.
    #[inline]
    fn join(&mut self, param: Value, arg: Value, block: Block) {
        let Some(theirs) = self.root_of(arg) else {
            self.of[arg] = self.of[param];
            self.members.add(arg);
            return;
        };
        if self.webs[theirs].latest != block
            && let Some(ours) = self.root_of(param)
            && self.webs[ours].first != self.webs[theirs].first
        {
            let older = ours.min(theirs);
            self.webs[ours.max(theirs)].parent = older;
            self.webs[older].latest = block;
        }
    }

    #[inline]
    fn root_of(&mut self, value: Value) -> Option<Web> {
        Some(
            self.webs
                .root(self.of[value].expand()?, |web| &mut web.parent),
        )
    }
}
