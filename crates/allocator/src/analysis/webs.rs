//! Webs: parameters and their arguments that are likely to be one variable of the source program.
//!
//! A web is advice. Its members would like one register and one slot, but may still interfere.

use super::graph::Graph;
use super::liveness::Live;
use super::preference::{Preference, Web};
use crate::lir::op::Value;
use crate::table::{Buffer, Table};
use alloc::vec::Vec;
use regalloc2::Block;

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
    webs: Table<Web, WebData>,
    members: Vec<Value>,
}

impl Webs {
    /// One more than the greatest web number.
    pub fn len(&self) -> usize {
        self.webs.len()
    }

    /// Goes backwards, so that an argument can also take on what its parameter would lose by calls.
    pub fn compute(&mut self, live: Live<'_>, preferences: &mut [Preference]) {
        let Graph { blocks, cfg, code } = live.graph;
        let unused = WebData {
            parent: Web::NONE,
            first: Block(0),
            latest: Block(0),
        };
        self.webs.resize(Web::FIRST_VARIABLE.0 as usize, unused);
        self.members.clear();
        for &merge in code.merges_with_params.iter().rev() {
            let params = code.params(blocks, merge);
            for param in params.clone() {
                self.add_param(param, &mut preferences[param.0 as usize].web, merge);
            }
            let lives_on = live.entering(merge);
            for pred in cfg.preds(merge) {
                for (param, arg) in params.clone().zip(code.args(pred)) {
                    if !lives_on(arg.value) & (arg.value != param) & (arg.value != Value::NOTHING) {
                        let theirs = preferences[param.0 as usize];
                        let ours = &mut preferences[arg.value.0 as usize];
                        let gain = theirs.benefit - ours.passed_on;
                        if gain > 0.0 {
                            (ours.benefit, ours.passed_on) = (ours.benefit + gain, theirs.benefit);
                        }
                        self.join(arg.value, &mut ours.web, theirs.web, merge);
                    }
                }
            }
        }
        for web in (Web::FIRST_VARIABLE.0..self.webs.len() as u32).map(Web) {
            self.webs[web].parent = self.webs[self.webs[web].parent].parent;
        }
        for member in &self.members {
            let web = &mut preferences[member.0 as usize].web;
            *web = self.webs[*web].parent;
        }
    }

    #[inline]
    fn add_param(&mut self, param: Value, web: &mut Web, merge: Block) {
        if *web == Web::NONE {
            *web = self.webs.next_key();
            self.members.add(param);
            self.webs.add(WebData {
                parent: *web,
                first: merge,
                latest: merge,
            });
        } else {
            *web = self.webs.root(*web, |web| &mut web.parent);
            self.webs[*web].latest = merge;
        }
    }

    /// Two webs with parameters in one block are two variables, whatever one assigns to the other.
    #[inline]
    fn join(&mut self, arg: Value, own: &mut Web, of_param: Web, merge: Block) {
        if *own == Web::NONE {
            *own = of_param;
            return self.members.add(arg);
        } else if *own == of_param {
            return;
        }
        let [ours, theirs] = [*own, of_param].map(|web| self.webs.root(web, |web| &mut web.parent));
        if self.webs[ours].latest != merge && self.webs[ours].first != self.webs[theirs].first {
            let older = ours.min(theirs);
            self.webs[ours.max(theirs)].parent = older;
            self.webs[older].latest = merge;
        }
    }
}
