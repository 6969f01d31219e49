//! Numbers the values densely and validates the SSA form.
//!
//! Blocks are visited dominators first, so a definition is met before its uses. Afterwards each
//! operand and branch argument names a [`Value`] whose single definition dominates it, and the
//! last operand of a value that stays in its block is marked as killing it. Liveness marks the others.
//!
//! The parameter of a block with one predecessor is just another name for its argument, so only
//! merges have parameters from here on.

mod echo;
mod names;
mod unreachable;

pub(crate) use echo::Echo;

use super::flat::{BlockData, Flat};
use super::op::{Op, Value};
use crate::cfg::Cfg;
use crate::error::{Error, ErrorKind};
use crate::table::{Buffer, NO_BLOCK, Table};
use alloc::vec::Vec;
use names::{Names, decode, is_current};
use regalloc2::Block;

/// In place of a class: the entry is another name for the value in its `def_op`.
const ALIAS: u32 = 4;
/// A class or `ALIAS` takes this many bits.
const KIND_BITS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueInfo {
    /// The virtual register: its number, then its class or `ALIAS`.
    vreg: u32,
    pub block: Block,
    /// The defining operand; for a parameter the spare one.
    pub def_op: u32,
    /// The last block, in rank order, that mentions it.
    pub last_block: Block,
    /// Its last operand there; for a branch argument the spare one.
    pub last_op: u32,
    /// The summed frequency of its uses. Zero only if it has none.
    pub weight: f32,
}

impl ValueInfo {
    #[inline]
    pub fn class(&self) -> usize {
        (self.vreg & 3) as usize
    }

    #[inline]
    pub fn vreg(&self) -> usize {
        (self.vreg >> KIND_BITS) as usize
    }
}

/// The last mention, within one block, of a value that several blocks mention.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mention {
    pub value: Value,
    pub block: Block,
    pub op: u32,
}

const NO_MENTION: Mention = Mention {
    value: Value::NOTHING,
    block: NO_BLOCK,
    op: 0,
};

#[derive(Debug, Default)]
pub(crate) struct Values {
    pub info: Table<Value, ValueInfo>,
    /// A merge's parameters are consecutive values from this one on.
    pub first_param: Table<Block, Value>,
    /// The values that several blocks mention, in order of definition.
    pub globals: Vec<Value>,
    /// Inert operands, by their index in `Output::allocs`.
    pub echoes: Vec<(u32, Echo)>,
    /// Which classes occur.
    pub classes: [bool; 3],
    /// An input: per class, the hardware encodings that name fixed stack slots.
    pub stack_regs: [u64; 3],
    mentions: Vec<Mention>,
    num_mentions: usize,
    names: Names,
    /// Scratch for unreachable code: each value's latest private copy.
    copies: Table<Value, Value>,
}

impl ValueInfo {
    #[inline]
    fn new(vreg: u32, kind: u32, block: Block, op: u32) -> Self {
        Self {
            vreg: vreg << KIND_BITS | kind,
            block,
            def_op: op,
            last_block: block,
            last_op: op,
            weight: 0.0,
        }
    }

    /// Notes a use. The previous mention is kept in `slot` if it was in another block, and the
    /// result counts it then. Free of branches, as that is hard to predict.
    #[inline]
    fn mention(&mut self, new: Mention, frequency: f32, slot: &mut Mention) -> usize {
        *slot = Mention {
            value: new.value,
            block: self.last_block,
            op: self.last_op,
        };
        (self.last_block, self.last_op) = (new.block, new.op);
        self.weight += frequency;
        usize::from(slot.block != new.block)
    }
}

impl Values {
    pub fn len(&self) -> usize {
        self.info.len()
    }

    pub fn mentions(&self) -> &[Mention] {
        &self.mentions[..self.num_mentions]
    }

    /// The value that a virtual register number stands for, if it has a definition, and the block
    /// that defines it under that name.
    pub fn find(&self, vreg: usize) -> Option<(Value, Block)> {
        let entry = self.entry(vreg)?;
        let info = &self.info[entry];
        Some((
            if info.vreg & ALIAS != 0 {
                Value(info.def_op)
            } else {
                entry
            },
            info.block,
        ))
    }

    #[inline]
    fn entry(&self, vreg: usize) -> Option<Value> {
        let (entry, base) = (*self.names.entries.get(vreg)?, self.names.base);
        is_current(entry, base, self.len()).then(|| Value((entry - base) >> KIND_BITS))
    }

    pub fn number(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        frequencies: &Table<Block, f32>,
    ) -> Result<(), Error> {
        self.names.advance(self.info.len(), code.num_vregs);
        // In real code a third of the operands are defs.
        self.info
            .restart(code.num_ops() / 3 + code.params.len() + 2);
        self.info.add(ValueInfo::new(
            u32::MAX,
            0,
            code.entry,
            code.num_ops() as u32,
        ));
        self.first_param.cover(code.num_blocks(), Value::NOTHING);
        self.echoes.clear();
        self.num_mentions = 0;
        for &block in &cfg.order {
            let BlockData {
                mut ops,
                args,
                params,
                is_merge,
                ..
            } = code.blocks[block];
            self.mentions
                .cover(self.num_mentions + ops.len() + args.len() + 1, NO_MENTION);
            self.first_param[block] = Value(self.len() as u32);
            if is_merge & !params.is_empty() {
                self.define_params(code, block)?;
            }
            while !ops.is_empty() {
                ops.start = self.number_common(
                    &mut code.ops[..ops.end as usize],
                    ops.start,
                    code.num_vregs,
                    block,
                    frequencies[block],
                );
                if !ops.is_empty() {
                    self.number_rare(code, cfg, block, ops.start, frequencies[block])?;
                    ops.start += 1;
                }
            }
            if !args.is_empty() {
                self.pass_args(code, cfg, block, frequencies[block])?;
            }
        }
        self.collect_globals(code, cfg)?;
        if cfg.order.len() < code.num_blocks() {
            self.number_unreachable(code, cfg)?;
        }
        Ok(())
    }

    /// Numbers `ops` from `start` on, up to the first that is not a first definition or a use of a
    /// defined value by its own name. Returns the index of that one.
    #[inline]
    fn number_common(
        &mut self,
        ops: &mut [Op],
        start: u32,
        num_vregs: usize,
        block: Block,
        frequency: f32,
    ) -> u32 {
        let (names, base) = (&mut self.names.entries[..num_vregs], self.names.base);
        let (mentions, mut num_mentions) = (&mut self.mentions[..], self.num_mentions);
        let mut i = start;
        for op in &mut ops[start as usize..] {
            let Some(entry) = names.get_mut(op.value.0 as usize) else {
                break;
            };
            let class = op.class() as u32;
            if op.is_use() {
                let value = decode(*entry, base, class);
                let Some(info) = self.info.get_mut(value) else {
                    break;
                };
                op.value = Value(value as u32);
                num_mentions += info.mention(
                    Mention {
                        value: op.value,
                        block,
                        op: i,
                    },
                    frequency,
                    &mut mentions[num_mentions],
                );
            } else {
                let value = self.info.len();
                if is_current(*entry, base, value) || class == 3 {
                    break;
                }
                *entry = base + ((value as u32) << KIND_BITS | class);
                self.info.add(ValueInfo::new(op.value.0, class, block, i));
                op.value = Value(value as u32);
            }
            i += 1;
        }
        self.num_mentions = num_mentions;
        i
    }

    #[cold]
    fn number_rare(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        block: Block,
        i: u32,
        frequency: f32,
    ) -> Result<(), Error> {
        if !code.ops[i as usize].is_use() {
            self.number_def(code, block, i)?;
        } else if let Some(value) = self.number_use(code, cfg, block, i)? {
            self.mention(
                Mention {
                    value,
                    block,
                    op: i,
                },
                frequency,
            );
        }
        Ok(())
    }

    #[inline]
    fn mention(&mut self, new: Mention, frequency: f32) {
        self.num_mentions +=
            self.info[new.value].mention(new, frequency, &mut self.mentions[self.num_mentions]);
    }

    #[inline]
    fn define(
        &mut self,
        code: &Flat,
        vreg: usize,
        kind: u32,
        block: Block,
        op: u32,
    ) -> Result<Value, ErrorKind> {
        if vreg >= code.num_vregs {
            return Err(ErrorKind::OutOfRange("virtual register", vreg));
        } else if self.entry(vreg).is_some() {
            return Err(ErrorKind::DefinedTwice(vreg));
        } else if kind == 3 {
            return Err(ErrorKind::ClassMismatch(vreg));
        }
        let value = self.len() as u32;
        self.info.add(ValueInfo::new(vreg as u32, kind, block, op));
        self.names.entries[vreg] = self.names.base + (value << KIND_BITS | kind);
        Ok(Value(value))
    }

    fn define_params(&mut self, code: &Flat, block: Block) -> Result<(), Error> {
        let (data, spare) = (&code.blocks[block], code.num_ops() as u32);
        for param in &code.params[data.params.range()] {
            let defined = self.define(code, param.vreg(), param.bits() as u32 & 3, block, spare);
            defined.map_err(|kind| kind.at(block, data.insts.start))?;
        }
        Ok(())
    }

    fn number_def(&mut self, code: &mut Flat, block: Block, i: u32) -> Result<(), Error> {
        let op = code.ops[i as usize];
        if !self.is_inert(code, block, i) && !self.echo_def(code, block, i) {
            let defined = self.define(code, op.value.0 as usize, op.class() as u32, block, i);
            code.ops[i as usize].value =
                defined.map_err(|kind| kind.at(block, code.inst_of(block, i)))?;
        }
        Ok(())
    }

    /// Returns the value that the use `i` reads, unless the operand is inert.
    fn number_use(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        block: Block,
        i: u32,
    ) -> Result<Option<Value>, Error> {
        if self.is_inert(code, block, i) {
            return Ok(None);
        }
        let op = code.ops[i as usize];
        let found = self.look_up(code, cfg, op.value.0 as usize, op.class(), block);
        let value = found.map_err(|kind| kind.at(block, code.inst_of(block, i)))?;
        code.ops[i as usize].value = value;
        Ok(Some(value))
    }

    /// Follows an alias, and checks what [`Values::collect_globals`] would not.
    #[cold]
    fn look_up(
        &self,
        code: &Flat,
        cfg: &Cfg,
        vreg: usize,
        class: usize,
        block: Block,
    ) -> Result<Value, ErrorKind> {
        if vreg >= code.num_vregs {
            return Err(ErrorKind::OutOfRange("virtual register", vreg));
        }
        let (value, def) = self.find(vreg).ok_or(ErrorKind::Undefined(vreg))?;
        if cfg.is_reachable(block) && !cfg.dominates(def, block) {
            Err(ErrorKind::Undefined(vreg))
        } else if self.info[value].class() != class {
            Err(ErrorKind::ClassMismatch(vreg))
        } else {
            Ok(value)
        }
    }

    fn pass_args(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        block: Block,
        frequency: f32,
    ) -> Result<(), Error> {
        let BlockData {
            insts, succs, args, ..
        } = code.blocks[block];
        let (spare, is_reachable) = (code.num_ops() as u32, cfg.is_reachable(block));
        let at_branch = |kind: ErrorKind| kind.at(block, insts.last());
        let mut arg = args.start as usize;
        for edge in succs.range() {
            let succ = code.succs[edge];
            let BlockData {
                params,
                is_merge,
                insts,
                ..
            } = code.blocks[succ];
            for param in params.range() {
                let (param, bits) = (code.params[param], code.args[arg].0);
                let (vreg, class) = (bits as usize >> 2, bits & 3);
                let known = self
                    .names
                    .entries
                    .get(vreg)
                    .map(|&entry| decode(entry, self.names.base, class));
                let value = match known.filter(|&value| value < self.len() && is_merge) {
                    Some(value) => Value(value as u32),
                    None => self
                        .look_up(code, cfg, vreg, class as usize, block)
                        .map_err(at_branch)?,
                };
                if param.bits() as u32 & 3 != class {
                    return Err(at_branch(ErrorKind::ClassMismatch(vreg)));
                }
                code.args[arg] = value;
                arg += 1;
                if is_reachable && is_merge {
                    self.mention(
                        Mention {
                            value,
                            block,
                            op: spare,
                        },
                        frequency,
                    );
                } else if is_reachable {
                    let alias = self.define(code, param.vreg(), ALIAS, succ, value.0);
                    let alias = alias.map_err(|kind| kind.at(succ, insts.start))?;
                    // It is no value of its own, and kills nothing.
                    self.info[alias].last_op = spare;
                }
            }
        }
        Ok(())
    }

    /// Marks each value's last operand, lists the values that leave their block, and checks that
    /// their definitions dominate their uses.
    fn collect_globals(&mut self, code: &mut Flat, cfg: &Cfg) -> Result<(), Error> {
        // A global value has one mention so far for each block but its last.
        self.globals.refill(self.num_mentions + 1, Value::NOTHING);
        let (globals, ops, info) = (
            &mut self.globals[..],
            &mut code.ops[..],
            self.info.as_slice(),
        );
        let (mut count, mut kinds) = (0, 0u32);
        for (value, info) in (1..).map(Value).zip(&info[1..]) {
            ops[info.last_op as usize].set_kill(true);
            globals[count] = value;
            count += usize::from(info.last_block != info.block);
            kinds |= 1 << (info.vreg % (1 << KIND_BITS));
        }
        self.globals.truncate(count);
        self.classes = [kinds & 1 != 0, kinds & 2 != 0, kinds & 4 != 0];
        self.mentions.cover(self.num_mentions + count, NO_MENTION);
        for (slot, &value) in self.mentions[self.num_mentions..]
            .iter_mut()
            .zip(&self.globals)
        {
            let info = &info[value.0 as usize];
            *slot = Mention {
                value,
                block: info.last_block,
                op: info.last_op,
            };
        }
        self.num_mentions += count;
        let is_wrong = |mention: &&Mention| {
            !cfg.dominates(info[mention.value.0 as usize].block, mention.block)
        };
        match self.mentions().iter().find(is_wrong) {
            Some(&Mention { value, block, op }) => {
                Err(ErrorKind::Undefined(self.info[value].vreg())
                    .at(block, code.inst_of(block, op)))
            }
            None => Ok(()),
        }
    }
}
