//! Reads what passes between blocks: live values, arguments and parameters, and loops.

use super::Pass;
use super::names::split;
use crate::direct::sketch::{Bit, Def, Overwritten};
use crate::machine::RegSet;
use regalloc2::{Block, Function, Inst, VReg};

impl Pass<'_> {
    /// Starts at the end of the current block.
    #[inline(always)]
    pub(super) fn leave<F: Function + ?Sized>(&mut self, function: &F) -> Option<()> {
        let (block, mut loops) = (self.block, 0);
        let branch = Inst(self.blocks[block].insts.last());
        (self.at.live, self.at.awaited) = (0, RegSet::EMPTY);
        self.sketch.nodes[block].first_arg = self.sketch.args.len() as u32;
        for (index, &succ) in self.blocks.succs(block).iter().enumerate() {
            let node = &self.sketch.nodes[succ];
            self.at.live |= node.live_in;
            self.at.awaited |= node.awaited;
            loops |= if node.is_read {
                node.loops & !node.headed
            } else {
                self.open_loop(succ)?
            };
            let args = function.branch_blockparams(block, branch, index);
            if args.len() != self.blocks[succ].num_params as usize {
                return None;
            } else if !args.is_empty() {
                self.pass(args, function.block_params(succ), succ)?;
            }
        }
        self.sketch.nodes[block].loops = loops;
        Some(())
    }

    /// Notes a back edge to `header`, and returns its loop as a set.
    #[inline(never)]
    fn open_loop(&mut self, header: Block) -> Option<u64> {
        let node = &mut self.sketch.nodes[header];
        if node.headed == 0 {
            // A number is never used again, so that a loop with a second entry shows.
            node.headed = self.open_loops.checked_add(1)?;
            self.open_loops |= node.headed;
            self.loops[Bit(node.headed.trailing_zeros() as u8)] = Overwritten::default();
        }
        Some(node.headed)
    }

    /// What is live into a header is live all round its loop.
    #[inline(never)]
    pub(super) fn close_loop(&mut self) -> Option<()> {
        let node = self.sketch.nodes[self.block];
        let overwritten = self.loops[Bit(node.headed.trailing_zeros() as u8)];
        Bit::all_in(node.live_in).for_each(|bit| self.scope.preferences[bit].cross(overwritten));
        self.note_in_loops(overwritten);
        (node.live_in.count_ones() <= (self.machine.class(0) - overwritten.often).count())
            .then_some(())
    }

    #[inline]
    pub(super) fn note_in_loops(&mut self, overwritten: Overwritten) {
        for own in Bit::all_in(self.sketch.nodes[self.block].loops) {
            self.loops[own].often |= overwritten.often;
            self.loops[own].rarely |= overwritten.rarely;
        }
    }

    /// The index of the first parameter of `block`, which has `count`.
    fn first_param(&mut self, block: Block, count: usize) -> Option<usize> {
        (count < 64 && self.sketch.params.len() + count < u16::MAX.into()).then_some(())?;
        let (first, params) = (
            &mut self.sketch.nodes[block].first_param,
            &mut self.sketch.params,
        );
        if *first == 0 {
            *first = params.len() as u32;
            params.resize(params.len() + count, Def::default());
        }
        Some(*first as usize)
    }

    #[inline(never)]
    fn pass(&mut self, args: &[VReg], params: &[VReg], succ: Block) -> Option<()> {
        let first = self.first_param(succ, args.len())?;
        for (index, (&arg, &param)) in (first..).zip(args.iter().zip(params)) {
            (split(arg).1 == split(param).1).then_some(())?;
            let bit = self.scope.mention(&mut self.at, split(arg))?;
            if self.sketch.nodes[succ].live_in & bit.mask() == 0 {
                self.bequeath(bit, index)?;
            }
            self.at.live |= bit.mask();
            self.sketch.args.push(bit);
        }
        Some(())
    }

    /// Notes that the value with `bit` dies on the way to a parameter.
    #[inline]
    fn bequeath(&mut self, bit: Bit, param: usize) -> Option<()> {
        let (preference, params) = (&mut self.scope.preferences[bit], &self.sketch.params);
        let link = u16::try_from(self.sketch.links.len()).ok()?;
        self.sketch.links.push((
            param as u16,
            core::mem::replace(&mut preference.params, link),
        ));
        // The web of a loop that is still being read counts for more than one on the way out of it.
        let is_open = |param: usize| param != 0 && params[param].bit == Bit::NONE;
        if !is_open(preference.web.into())
            || is_open(param)
            || is_open(params[param].preference.web.into())
        {
            preference.inherit(&params[param].preference);
            preference.param = param as u16;
            preference.web = if preference.web == 0 {
                preference.param
            } else {
                preference.web
            };
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn define_params(&mut self, params: &[VReg]) -> Option<()> {
        let first = self.first_param(self.block, params.len())?;
        for (index, &param) in (first..).zip(params) {
            let bit = self.scope.mention(&mut self.at, split(param))?;
            let mut def = self.scope.define(&mut self.at, split(param), bit);
            // A header's parameter has been the end of its web since the back edges were read.
            if def.preference.web == 0 || self.sketch.nodes[self.block].headed != 0 {
                def.preference.web = index as u16;
            }
            self.sketch.params[index] = def;
        }
        Some(())
    }
}
