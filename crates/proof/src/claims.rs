//! Settles claims, by turning each into claims about earlier points.

use crate::error::{CheckError, Fault};
use crate::graph::{Graph, NONE};
use crate::marks::Marks;
use crate::spans::Spans;
use crate::state::{State, place_of};
use crate::terms::{Claim, Source, Term, Terms};
use alloc::vec::Vec;
use regalloc2::{Allocation, Block, Function, Inst, Output, VReg};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    /// The claim of the operand at this index of `Output::allocs` is false. It went wrong in that block,
    /// if one is known.
    False(u32, u32),
    Unlisted(VReg, Inst, Allocation),
    TooCostly,
}

impl Failure {
    pub fn through(self) -> Option<Block> {
        match self {
            Self::False(_, block) if block != NONE => Some(Block(block)),
            _ => None,
        }
    }

    #[cold]
    pub fn explain<F: Function + ?Sized>(
        self,
        function: &F,
        output: &Output,
        graph: &Graph,
    ) -> CheckError {
        let origin = match self {
            Self::False(origin, _) => origin,
            Self::Unlisted(value, inst, place) => {
                return graph.fault_at(Fault::UnlistedReference(value, place), inst);
            }
            Self::TooCostly => return Fault::TooCostly.anywhere(),
        };
        let mut uses = (0..)
            .map(Block)
            .zip(&graph.blocks)
            .flat_map(|(block, data)| {
                (data.insts[0]..data.insts[1]).map(move |inst| (block, Inst(inst)))
            });
        let fault = uses.find_map(|(block, inst)| {
            let index = origin.checked_sub(output.inst_alloc_offsets[inst.0 as usize])?;
            let value = function.inst_operands(inst).get(index as usize)?.vreg();
            let through = self.through().unwrap_or(block);
            Some(Fault::WrongValue(value, output.allocs[origin as usize], through).at(block, inst))
        });
        fault.unwrap_or(Fault::Layout.anywhere())
    }
}

/// That `unit` holds `value` at the head of `block`, or at its end.
#[derive(Clone, Copy, Debug)]
struct UnitClaim {
    unit: u32,
    value: VReg,
    block: u32,
    origin: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Claims {
    spans: Spans,
    /// The claims about heads that one skip has not settled.
    waiting: Vec<UnitClaim>,
    /// Those of one unit and value are one *search*. By block: the last one that came to its head.
    reached: Vec<u64>,
    search: u64,
    heads: Vec<u32>,
    /// By listing: whether a claim about a reference has passed it.
    pub is_listing_used: Vec<bool>,
    pub steps: usize,
    budget: usize,
}

struct Settler<'a, M> {
    own: &'a mut Claims,
    graph: &'a Graph,
    state: &'a State,
    terms: &'a mut Terms,
    marks: &'a mut M,
}

impl Claims {
    pub fn start(&mut self, graph: &Graph, state: &State, hint: &[Block], budget: usize) {
        self.spans.find(graph, state, hint);
        self.reached.resize(graph.blocks.len(), 0);
        self.is_listing_used.clear();
        self.is_listing_used.resize(state.listed.len(), false);
        (self.steps, self.budget) = (0, budget);
    }

    /// Settles the open claims of `terms`, and all that they lead to.
    pub fn settle(
        &mut self,
        graph: &Graph,
        state: &State,
        terms: &mut Terms,
        marks: &mut impl Marks,
    ) -> Result<(), Failure> {
        self.waiting.clear();
        let mut settler = Settler {
            own: self,
            graph,
            state,
            terms,
            marks,
        };
        loop {
            while let Some(claim) = settler.terms.next_claim() {
                settler.follow(claim)?;
            }
            if settler.own.waiting.is_empty() {
                return Ok(());
            }
            settler.search()?;
        }
    }
}

impl<M: Marks> Settler<'_, M> {
    #[inline(always)]
    fn step(&mut self) -> Result<(), Failure> {
        self.own.steps += 1;
        match self.own.steps + self.terms.extra_steps() > self.own.budget {
            true => Err(Failure::TooCostly),
            false => Ok(()),
        }
    }

    #[inline(always)]
    fn claim(&mut self, term: Term, value: VReg, origin: u32, block: u32) -> Result<(), Failure> {
        self.step()?;
        match self.terms.claim(term, value, origin) {
            true => Ok(()),
            false => Err(Failure::False(origin, block)),
        }
    }

    #[inline(always)]
    fn follow(
        &mut self,
        Claim {
            term,
            value,
            origin,
        }: Claim,
    ) -> Result<(), Failure> {
        let Some(source) = self.terms.source(term) else {
            return self.follow_input(term, value, origin);
        };
        let earlier = match source {
            Source::Unit { block, unit } => {
                return self.skip_from_head(UnitClaim {
                    unit,
                    value,
                    block,
                    origin,
                });
            }
            Source::Param {
                block,
                index,
                value: param,
            } => {
                let (unit, graph) = (value.vreg() as u32, self.graph);
                return graph.edges_to(block).try_for_each(|edge| {
                    let value =
                        self.argument(param, graph.argument(edge, index), origin, edge.from)?;
                    let claim = UnitClaim {
                        unit,
                        value,
                        block: edge.from,
                        origin,
                    };
                    if self.meets_write(claim)? {
                        Ok(())
                    } else {
                        self.skip_from_head(claim)
                    }
                });
            }
            Source::Made => return Err(Failure::False(origin, NONE)),
            Source::Both(first, second) => {
                self.claim(first, value, origin, NONE)?;
                second
            }
            Source::Copied(earlier, edit) => {
                self.marks.carries(edit as usize, value);
                earlier
            }
            Source::Listed(earlier, listing) => {
                self.own.is_listing_used[listing as usize] |= self.marks.is_reference(value);
                earlier
            }
            Source::Unlisted(_, inst, place) if self.marks.is_reference(value) => {
                return Err(Failure::Unlisted(value, inst, place));
            }
            Source::Unlisted(earlier, ..) => earlier,
        };
        self.claim(earlier, value, origin, NONE)
    }

    /// Takes a claim about a register at the head of a root to the end of each predecessor.
    #[inline(always)]
    fn follow_input(&mut self, term: Term, value: VReg, origin: u32) -> Result<(), Failure> {
        let (number, width) = (term.0 - self.terms.first_input, self.state.width() as u32);
        let (root, position) = (
            self.graph.roots[(number / width) as usize],
            (number % width) as usize,
        );
        if root == self.graph.entry {
            return Err(Failure::False(origin, root));
        }
        let param = self
            .terms
            .param(value)
            .filter(|&(_, block, _)| block == root);
        for edge in self.graph.edges_to(root) {
            let value = match param {
                Some((.., index)) => {
                    self.argument(value, self.graph.argument(edge, index), origin, edge.from)?
                }
                None => value,
            };
            self.claim(
                self.state.reg_at_end(edge.from, position),
                value,
                origin,
                edge.from,
            )?;
        }
        Ok(())
    }

    /// `argument`, if it can be passed for `param`.
    #[inline]
    fn argument(
        &self,
        param: VReg,
        argument: VReg,
        origin: u32,
        block: u32,
    ) -> Result<VReg, Failure> {
        let is_alike = self.marks.is_reference(param) == self.marks.is_reference(argument)
            || self.marks.is_constant(argument);
        let fits = is_alike && argument.class() == param.class();
        fits.then_some(argument)
            .ok_or(Failure::False(origin, block))
    }

    /// Takes a claim about the end of a block to that block's write. False if there is none, so that
    /// the claim is one about the head.
    #[inline(always)]
    fn meets_write(
        &mut self,
        UnitClaim {
            unit,
            value,
            block,
            origin,
        }: UnitClaim,
    ) -> Result<bool, Failure> {
        self.step()?;
        let exit = &self.state.exits[block as usize];
        let writes = self.state.writes_of(exit);
        let write = writes
            .binary_search_by_key(&unit, |write| write.unit)
            .ok()
            .map(|index| writes[index]);
        if write.map_or(NONE, |write| write.safepoint) != exit.safepoint
            && self.marks.is_reference(value)
        {
            return Err(Failure::Unlisted(
                value,
                Inst(exit.safepoint),
                place_of(unit),
            ));
        }
        match write {
            Some(write) if write.class != value.class() => Err(Failure::False(origin, block)),
            Some(write) => self.claim(write.term, value, origin, block).map(|()| true),
            None => Ok(false),
        }
    }

    /// A block at whose end the unit holds what it holds at this head.
    #[inline]
    fn skip(&self, claim: UnitClaim) -> Option<u32> {
        let home = self.terms.param(claim.value).map(|(_, block, _)| block);
        let is_reference = self.marks.is_reference(claim.value);
        (self.own.spans).skip(claim.block, claim.unit, home, is_reference)
    }

    /// Takes a claim about a head as far back as one skip goes, and leaves the rest to a search.
    #[inline]
    fn skip_from_head(&mut self, mut claim: UnitClaim) -> Result<(), Failure> {
        if let Some(block) = self.skip(claim) {
            claim.block = block;
            if self.meets_write(claim)? {
                return Ok(());
            }
        }
        if !self.meets_param(claim)? {
            self.own.waiting.push(claim);
        }
        Ok(())
    }

    /// Takes a claim about a head to the parameter's term, if it is about a parameter of that block.
    #[inline(always)]
    fn meets_param(
        &mut self,
        UnitClaim {
            unit,
            value,
            block,
            origin,
        }: UnitClaim,
    ) -> Result<bool, Failure> {
        if block == self.graph.entry {
            return Err(Failure::False(origin, block));
        }
        match self.terms.param(value) {
            Some((term, home, _)) if home == block => {
                let unit = VReg::new(unit as usize, value.class());
                self.claim(term, unit, origin, block).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Follows the waiting claims, by skips or else edge by edge, until each meets a write or its parameter.
    fn search(&mut self) -> Result<(), Failure> {
        let mut waiting = core::mem::take(&mut self.own.waiting);
        let key = |claim: &UnitClaim| u64::from(claim.unit) << 32 | claim.value.bits() as u64;
        waiting.sort_unstable_by_key(key);
        let result = waiting
            .chunk_by(|a, b| key(a) == key(b))
            .try_for_each(|alike| {
                self.own.search += 1;
                alike.iter().try_for_each(|&claim| self.search_from(claim))
            });
        waiting.clear();
        self.own.waiting = waiting;
        result
    }

    #[inline]
    fn search_from(&mut self, mut claim: UnitClaim) -> Result<(), Failure> {
        self.own.heads.clear();
        self.reach(claim.block);
        while let Some(head) = self.own.heads.pop() {
            claim.block = head;
            if self.meets_param(claim)? {
                continue;
            }
            let go_to = |this: &mut Self, block| {
                if !this.meets_write(UnitClaim { block, ..claim })? {
                    this.reach(block);
                }
                Ok(())
            };
            match self.skip(claim) {
                Some(block) => go_to(self, block)?,
                None => (self.graph.edges_to(head)).try_for_each(|edge| go_to(self, edge.from))?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn reach(&mut self, head: u32) {
        let Claims {
            reached,
            search,
            heads,
            ..
        } = self.own;
        if core::mem::replace(&mut reached[head as usize], *search) != *search {
            heads.push(head);
        }
    }
}
