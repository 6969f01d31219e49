//! Passes arguments to parameters. The first edge to arrive gives those their homes, and decides which
//! values may arrive in their slots.

use super::{Path, Purpose, Walk, slot};
use crate::direct::sketch::{Bit, Def};
use crate::machine::RegSet;
use crate::moves::Place;
use regalloc2::Block;

impl<'a> Walk<'a> {
    /// The parameters of `block`, each with its index.
    #[inline]
    fn params(&self, block: Block) -> impl Iterator<Item = (usize, &'a Def)> + use<'a> {
        let first = self.sketch.nodes[block].first_param as usize;
        (first..).zip(&self.sketch.params[first..][..self.blocks[block].num_params as usize])
    }

    /// Starts a block that has parameters.
    #[inline(never)]
    pub(super) fn receive(&mut self) {
        for (index, param) in self.params(self.block) {
            if let Some(home) = self.placer.params[index].get().filter(|_| param.is_used) {
                self.settle(param, home);
            }
        }
    }

    /// Ends the current block.
    #[inline(always)]
    pub(super) fn leave(&mut self) -> Option<()> {
        let mut first_arg = self.sketch.nodes[self.block].first_arg as usize;
        for &succ in self.blocks.succs(self.block) {
            let (start, count) = (
                &mut self.placer.starts[succ],
                self.blocks[succ].num_params as usize,
            );
            start.arrived += 1;
            if start.arrived == 1 {
                start.first_from = self.block;
                start.path = if self.sketch.nodes[succ].headed == 0 {
                    self.path
                } else {
                    Path::default()
                };
            }
            start.path.copies &= self.path.copies;
            if (start.path.absent != self.path.absent) | (count != 0) {
                self.mend(succ, &self.sketch.args[first_arg..][..count])?;
                first_arg += count;
            } else {
                start.path.stored &= self.path.stored;
            }
        }
        Some(())
    }

    /// Makes the moves of the edge to `succ`: before a jump to a merge, and else at the head of `succ`.
    #[inline(never)]
    fn mend(&mut self, succ: Block, args: &[Bit]) -> Option<()> {
        let (data, start, path) = (&self.blocks[succ], self.placer.starts[succ], self.path);
        let inst = if data.is_merge {
            self.blocks[self.block].insts.last()
        } else {
            data.insts.start
        };
        let through = match self.sketch.nodes[succ].headed {
            own if own != 0 && start.arrived > 1 && self.sketch.nodes[self.block].loops == own => {
                self.pinned
            }
            _ => self.entering(succ).0,
        };
        if start.arrived == 1 {
            self.choose_homes(succ, args, through)?;
        }
        if start.arrived as usize == data.preds.len() {
            self.promised -= self.placer.starts[succ].params;
        }
        let before = self.placer.moves.len();
        self.store(start.path.absent & through, inst);
        for home in ((path.absent & through) - start.path.absent).iter() {
            (self.placer.parallel).push(slot(home), Place::reg(home), self.machine.class_of(home));
        }
        let mut kept = through;
        for ((index, param), &arg) in self.params(succ).zip(args) {
            let Some(home) = self.placer.params[index].get().filter(|_| param.is_used) else {
                continue;
            };
            let from = self.source(self.placer.homes[arg].set.first());
            if from == Place::reg(home) {
                kept |= home.set();
            } else {
                self.placer
                    .parallel
                    .push(from, Place::reg(home), param.class.into());
            }
        }
        self.resolve(kept, inst)?;
        self.note(Purpose::Edge(succ));
        self.charge(before)?;
        let start = &mut self.placer.starts[succ].path;
        start.copies &= self.path.copies;
        start.stored &= self.path.stored;
        self.path = path;
        Some(())
    }

    /// Finds the parameters of `block` homes outside `through`.
    fn choose_homes(&mut self, block: Block, args: &[Bit], through: RegSet) -> Option<()> {
        let mut wanted =
            (args.iter()).fold(RegSet::EMPTY, |all, &arg| all | self.placer.homes[arg].set);
        let mut homes = RegSet::EMPTY;
        for ((index, param), &arg) in self.params(block).zip(args) {
            let (mut def, own) = (*param, self.placer.homes[arg].set);
            wanted -= own;
            def.preference.shunned |= wanted;
            if self.placer.params[index].get().is_some() {
                def.preference.param = index as u16;
            }
            if def.is_used {
                let home = self
                    .choices(&def, RegSet::ALL - through - homes, own)
                    .iter()
                    .next()?;
                self.placer.params[index] = home.into();
                let usual = &mut self.placer.webs[usize::from(def.preference.web)];
                *usual = usual.get().unwrap_or(home).into();
                self.paid_for |= home.set();
                homes |= home.set();
            }
        }
        self.placer.starts[block].params = homes;
        self.promised |= homes;
        Some(())
    }
}
