//! Settles claims, by turning each into claims about earlier points.

use crate::error::{CheckError, Fault};
use crate::graph::{Edge, Graph, NONE};
use crate::marks::Marks;
use crate::spans::Spans;
use crate::state::{State, place_of};
use crate::terms::{Claim, Param, Source, Term, Terms};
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
        let mut insts = (0..)
            .map(Block)
            .zip(&graph.blocks)
            .flat_map(|(block, data)| {
                (data.insts[0]..data.insts[1]).map(move |inst| (block, Inst(inst)))
            });
        let fault = insts.find_map(|(block, inst)| {
            let index = origin.checked_sub(output.inst_alloc_offsets[inst.0 as usize])?;
            let value = function.inst_operands(inst).get(index as usize)?.vreg();
            let through = self.through().unwrap_or(block);
            Some(Fault::WrongValue(value, output.allocs[origin as usize], through).at(block, inst))
        });
        fault.unwrap_or(Fault::Layout.anywhere())
    }
}

/// That `unit` holds `value`, at the head or the end of some block.
#[derive(Clone, Copy, Debug)]
struct UnitClaim {
    unit: u32,
    value: VReg,
    origin: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Claims {
    spans: Spans,
    /// The claims about heads that one skip has not settled.
    waiting: Vec<(u32, UnitClaim)>,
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

    #[inline(always)]
    fn reach(&mut self, head: u32) {
        if core::mem::replace(&mut self.reached[head as usize], self.search) != self.search {
            self.heads.push(head);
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
    fn follow(&mut self, claim: Claim) -> Result<(), Failure> {
        let (value, origin) = (claim.value, claim.origin);
        let earlier = match self.terms.source(claim.term) {
            None => return self.follow_input(claim),
            Some(Source::Unit(block, unit)) => {
                return self.skip_from(
                    block,
                    UnitClaim {
                        unit,
                        value,
                        origin,
                    },
                );
            }
            Some(Source::Param(param)) => return self.follow_param(param, claim),
            Some(Source::Made) => return Err(Failure::False(origin, NONE)),
            Some(Source::Both(first, second)) => {
                self.claim(first, value, origin, NONE)?;
                second
            }
            Some(Source::Copied(earlier, edit)) => {
                self.marks.carries(edit as usize, value);
                earlier
            }
            Some(Source::Listed(earlier, listing)) => {
                self.own.is_listing_used[listing as usize] |= self.marks.is_reference(value);
                earlier
            }
            Some(Source::Unlisted(_, inst, place)) if self.marks.is_reference(value) => {
                return Err(Failure::Unlisted(value, inst, place));
            }
            Some(Source::Unlisted(earlier, ..)) => earlier,
        };
        self.claim(earlier, value, origin, NONE)
    }

    /// Takes a claim about a register at the head of a root to the end of each predecessor.
    #[inline(always)]
    fn follow_input(&mut self, claim: Claim) -> Result<(), Failure> {
        let number = claim.term.0 - self.terms.first_input;
        let width = self.state.width() as u32;
        let root = self.graph.roots[(number / width) as usize];
        if root == self.graph.entry {
            return Err(Failure::False(claim.origin, root));
        }
        let param = self.terms.param(claim.value);
        for edge in self.graph.edges_to(root) {
            let value = match param {
                Some((_, param)) if param.block == root => self.argument(param, edge, claim)?,
                _ => claim.value,
            };
            let term = self.state.reg_at_end(edge.from, (number % width) as usize);
            self.claim(term, value, claim.origin, edge.from)?;
        }
        Ok(())
    }

    /// Takes the claim that a unit holds `param` to the end of each predecessor.
    fn follow_param(&mut self, param: Param, claim: Claim) -> Result<(), Failure> {
        let (unit, origin) = (claim.value.vreg() as u32, claim.origin);
        for edge in self.graph.edges_to(param.block) {
            let value = self.argument(param, edge, claim)?;
            let claim = UnitClaim {
                unit,
                value,
                origin,
            };
            if !self.meets_write(edge.from, claim)? {
                self.skip_from(edge.from, claim)?;
            }
        }
        Ok(())
    }

    /// What `edge` passes for `param`, if that is of the same kind.
    #[inline]
    fn argument(&self, param: Param, edge: Edge, claim: Claim) -> Result<VReg, Failure> {
        let argument = self.graph.argument(edge, param.index);
        let is_alike = self.marks.is_reference(param.value) == self.marks.is_reference(argument)
            || self.marks.is_constant(argument);
        match is_alike && argument.class() == param.value.class() {
            true => Ok(argument),
            false => Err(Failure::False(claim.origin, edge.from)),
        }
    }

    /// Takes a claim about the end of `block` to that block's write. False if there is none, so that
    /// the claim is one about the head.
    #[inline(always)]
    fn meets_write(&mut self, block: u32, claim: UnitClaim) -> Result<bool, Failure> {
        self.step()?;
        let (value, origin) = (claim.value, claim.origin);
        let exit = &self.state.exits[block as usize];
        let writes = self.state.writes_of(exit);
        let found = writes.binary_search_by_key(&claim.unit, |write| write.unit);
        let write = found.ok().map(|index| writes[index]);
        let is_collected = write.map_or(NONE, |write| write.safepoint) != exit.safepoint;
        if is_collected && self.marks.is_reference(value) {
            let inst = Inst(exit.safepoint);
            return Err(Failure::Unlisted(value, inst, place_of(claim.unit)));
        }
        match write {
            Some(write) if write.class != value.class() => Err(Failure::False(origin, block)),
            Some(write) => self.claim(write.term, value, origin, block).map(|()| true),
            None => Ok(false),
        }
    }

    /// Takes a claim about `head` to the parameter's term, if it is about a parameter of that block.
    #[inline(always)]
    fn meets_param(&mut self, head: u32, claim: UnitClaim) -> Result<bool, Failure> {
        match self.terms.param(claim.value) {
            _ if head == self.graph.entry => Err(Failure::False(claim.origin, head)),
            Some((term, param)) if param.block == head => {
                let unit = VReg::new(claim.unit as usize, claim.value.class());
                self.claim(term, unit, claim.origin, head).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// A block at whose end the unit holds what it holds at `head`.
    #[inline]
    fn skip(&self, head: u32, claim: UnitClaim) -> Option<u32> {
        let home = self.terms.param(claim.value).map(|(_, param)| param.block);
        let is_reference = self.marks.is_reference(claim.value);
        self.own.spans.skip(head, claim.unit, home, is_reference)
    }

    /// Takes a claim about `head` as far back as one skip goes, and leaves the rest to a search.
    #[inline]
    fn skip_from(&mut self, mut head: u32, claim: UnitClaim) -> Result<(), Failure> {
        if let Some(block) = self.skip(head, claim) {
            if self.meets_write(block, claim)? {
                return Ok(());
            }
            head = block;
        }
        if !self.meets_param(head, claim)? {
            self.own.waiting.push((head, claim));
        }
        Ok(())
    }

    /// Follows the waiting claims until each meets a write or its parameter.
    fn search(&mut self) -> Result<(), Failure> {
        let mut waiting = core::mem::take(&mut self.own.waiting);
        let key = |(_, claim): &(u32, UnitClaim)| (claim.unit, claim.value);
        waiting.sort_unstable_by_key(key);
        for alike in waiting.chunk_by(|a, b| key(a) == key(b)) {
            self.own.search += 1;
            for &(head, claim) in alike {
                self.search_from(head, claim)?;
            }
        }
        waiting.clear();
        self.own.waiting = waiting;
        Ok(())
    }

    #[inline]
    fn search_from(&mut self, head: u32, claim: UnitClaim) -> Result<(), Failure> {
        self.own.heads.clear();
        self.own.reach(head);
        // The heads since the last skip. Where skips fail, ever fewer are tried.
        let mut walked = 0u32;
        while let Some(head) = self.own.heads.pop() {
            if self.meets_param(head, claim)? {
                continue;
            }
            let skipped = walked.is_power_of_two().then(|| self.skip(head, claim));
            if let Some(Some(block)) = skipped {
                walked = 0;
                self.reach_end(block, claim)?;
            } else {
                walked += 1;
                for edge in self.graph.edges_to(head) {
                    self.reach_end(edge.from, claim)?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn reach_end(&mut self, block: u32, claim: UnitClaim) -> Result<(), Failure> {
        if !self.meets_write(block, claim)? {
            self.own.reach(block);
        }
        Ok(())
    }
}
