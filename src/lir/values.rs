//! Numbers the values densely and validates the SSA form.
//!
//! Blocks are visited dominators first, so a definition is met before its uses. Afterwards each
//! operand and branch argument names a [`Value`] whose single definition dominates it, and the
//! last operand to mention a value within a block is marked as killing it. Liveness takes that
//! mark off the values that live on.
//!
//! The parameter of a block with one predecessor is just another name for its argument, so only
//! merges have parameters from here on.

use super::flat::Flat;
use super::op::{Constraint, Op, Shape, Value};
use crate::cfg::Cfg;
use crate::error::{Error, ErrorKind};
use crate::table::{Buffer, NO_BLOCK, Table};
use alloc::vec::Vec;
use regalloc2::{Block, PReg, VReg};

/// In place of a class: the entry is another name for the value in its `def_op`.
const ALIAS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueInfo {
    /// The virtual register: its number, then two bits of class.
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
    pub fn class(&self) -> usize {
        (self.vreg & 3) as usize
    }

    pub fn vreg(&self) -> usize {
        (self.vreg >> 2) as usize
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

/// Where an inert operand gets its place from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Echo {
    /// It names a register that is not allocated.
    Register(PReg),
    /// It repeats the def at this index of `Output::allocs`.
    Def(u32),
}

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
    mentions: Vec<Mention>,
    num_mentions: usize,
    /// By virtual register number. Never cleared: an entry counts only if the value points back.
    by_vreg: Vec<Value>,
    /// Scratch for unreachable code: each value's latest private copy.
    copies: Table<Value, Value>,
}

impl Values {
    pub fn len(&self) -> usize {
        self.info.len()
    }

    pub fn mentions(&self) -> &[Mention] {
        &self.mentions[..self.num_mentions]
    }

    /// The value that a virtual register number stands for, if it has a definition.
    pub fn find(&self, vreg: usize) -> Option<Value> {
        self.entry(vreg).map(|entry| self.resolve(entry))
    }

    #[inline]
    fn entry(&self, vreg: usize) -> Option<Value> {
        let value = *self.by_vreg.get(vreg)?;
        (self.info.get(value.0 as usize)?.vreg() == vreg).then_some(value)
    }

    fn resolve(&self, entry: Value) -> Value {
        let info = &self.info[entry];
        if info.vreg & 3 == ALIAS {
            Value(info.def_op)
        } else {
            entry
        }
    }

    pub fn number(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        frequencies: &Table<Block, f32>,
    ) -> Result<(), Error> {
        self.info.clear();
        self.info
            .reserve_exact(code.num_insts() + code.params.len() + 1);
        self.push(u32::MAX << 2, code.entry, 0);
        self.first_param.cover(code.num_blocks(), Value::NOTHING);
        self.by_vreg.cover(code.num_vregs, Value::NOTHING);
        self.echoes.clear();
        self.num_mentions = 0;
        for &block in &cfg.order {
            let data = code.blocks[block];
            self.mentions.cover(
                self.num_mentions + data.ops.len() + data.args.len() + 1,
                NO_MENTION,
            );
            self.first_param[block] = Value(self.len() as u32);
            if data.is_merge {
                self.define_params(code, block)?;
            }
            let frequency = frequencies[block];
            for i in data.ops.start..data.ops.end {
                let op = code.ops[i as usize];
                let value = if op.is_use() {
                    let Some(value) = self.used(code, cfg, block, i)? else {
                        continue;
                    };
                    self.mention(code, value, block, i, frequency);
                    value
                } else {
                    let Some(value) = self.defined(code, block, i)? else {
                        continue;
                    };
                    value
                };
                let op = &mut code.ops[i as usize];
                op.value = value;
                op.set_kill(true);
            }
            if !data.args.is_empty() {
                self.pass_args(code, cfg, block, frequency)?;
            }
        }
        self.collect_globals(code, cfg)?;
        if cfg.order.len() < code.num_blocks() {
            self.number_unreachable(code, cfg)?;
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, vreg: u32, block: Block, op: u32) -> Value {
        self.info.push(ValueInfo {
            vreg,
            block,
            def_op: op,
            last_block: block,
            last_op: op,
            weight: 0.0,
        });
        Value(self.len() as u32 - 1)
    }

    #[inline]
    fn define(
        &mut self,
        code: &Flat,
        vreg: usize,
        class: u32,
        block: Block,
        op: u32,
    ) -> Result<Value, ErrorKind> {
        if vreg >= code.num_vregs {
            return Err(ErrorKind::OutOfRange("virtual register", vreg));
        } else if self.entry(vreg).is_some() {
            return Err(ErrorKind::DefinedTwice(vreg));
        }
        let value = self.push((vreg as u32) << 2 | class, block, op);
        self.by_vreg[vreg] = value;
        Ok(value)
    }

    fn define_params(&mut self, code: &Flat, block: Block) -> Result<(), Error> {
        let data = &code.blocks[block];
        for param in &code.params[data.params.range()] {
            match param.bits() as u32 & 3 {
                ALIAS => Err(ErrorKind::ClassMismatch(param.vreg())),
                class => self.define(code, param.vreg(), class, block, code.num_ops() as u32),
            }
            .map_err(|kind| kind.at(block, data.insts.start))?;
        }
        Ok(())
    }

    /// The value that the def `i` makes, unless the operand is inert.
    #[inline]
    fn defined(&mut self, code: &mut Flat, block: Block, i: u32) -> Result<Option<Value>, Error> {
        let op = code.ops[i as usize];
        if op.is_inert() {
            return Ok(None);
        } else if op.class() as u32 == ALIAS {
            return Err(
                ErrorKind::ClassMismatch(op.value.0 as usize).at(block, code.inst_of(block, i))
            );
        }
        match self.define(code, op.value.0 as usize, op.class() as u32, block, i) {
            Ok(value) => Ok(Some(value)),
            Err(_) if self.echo_register(code, block, i) || self.echo_def(code, block, i) => {
                Ok(None)
            }
            Err(kind) => Err(kind.at(block, code.inst_of(block, i))),
        }
    }

    /// The value that the use `i` reads, unless the operand is inert.
    #[inline]
    fn used(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        block: Block,
        i: u32,
    ) -> Result<Option<Value>, Error> {
        let op = code.ops[i as usize];
        let (vreg, class) = (op.value.0 as usize, op.class());
        if let Some(value) = self.entry(vreg)
            && self.info[value].class() == class
            && !op.is_inert()
            && class as u32 != ALIAS
        {
            return Ok(Some(value));
        }
        if op.is_inert() || self.echo_register(code, block, i) {
            return Ok(None);
        }
        let found = self.look_up(code, cfg, vreg, class, block);
        found
            .map(Some)
            .map_err(|kind| kind.at(block, code.inst_of(block, i)))
    }

    /// Follows an alias, and checks what [`Values::collect_globals`] would not.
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
        let entry = self.entry(vreg).ok_or(ErrorKind::Undefined(vreg))?;
        let value = self.resolve(entry);
        if cfg.is_reachable(block) && !cfg.dominates(self.info[entry].block, block) {
            Err(ErrorKind::Undefined(vreg))
        } else if self.info[value].class() != class {
            Err(ErrorKind::ClassMismatch(vreg))
        } else {
            Ok(value)
        }
    }

    /// Moves the kill mark on to operand `i`, and keeps the previous mention if it was in another
    /// block. Free of branches, as whether it was is hard to predict.
    #[inline]
    fn mention(&mut self, code: &mut Flat, value: Value, block: Block, i: u32, frequency: f32) {
        let info = &mut self.info[value];
        code.ops[info.last_op as usize].set_kill(false);
        self.mentions[self.num_mentions] = Mention {
            value,
            block: info.last_block,
            op: info.last_op,
        };
        self.num_mentions += usize::from(info.last_block != block);
        (info.last_block, info.last_op) = (block, i);
        info.weight += frequency;
    }

    fn pass_args(
        &mut self,
        code: &mut Flat,
        cfg: &Cfg,
        block: Block,
        frequency: f32,
    ) -> Result<(), Error> {
        let data = code.blocks[block];
        let at_branch = |kind: ErrorKind| kind.at(block, data.insts.last());
        let mut arg = data.args.start as usize;
        for edge in data.succs.range() {
            let succ = code.succs[edge];
            let target = code.blocks[succ];
            for param in target.params.range() {
                let (param, bits) = (code.params[param], code.args[arg].0 as usize);
                let value = self
                    .look_up(code, cfg, bits >> 2, bits & 3, block)
                    .map_err(at_branch)?;
                if param.bits() & 3 != bits & 3 {
                    return Err(at_branch(ErrorKind::ClassMismatch(bits >> 2)));
                }
                code.args[arg] = value;
                arg += 1;
                if !cfg.is_reachable(block) {
                    continue;
                } else if target.is_merge {
                    self.mention(code, value, block, code.num_ops() as u32, frequency);
                } else {
                    let alias = self.define(code, param.vreg(), ALIAS, succ, value.0);
                    alias.map_err(|kind| kind.at(succ, target.insts.start))?;
                }
            }
        }
        Ok(())
    }

    /// Lists the values that leave their block, and checks that their definitions dominate.
    fn collect_globals(&mut self, code: &Flat, cfg: &Cfg) -> Result<(), Error> {
        // A global value has one mention so far for each block but its last.
        self.globals.refill(self.num_mentions + 1, Value::NOTHING);
        let (mut count, mut classes) = (0, 0);
        for (value, info) in (1..).map(Value).zip(&self.info.as_slice()[1..]) {
            self.globals[count] = value;
            count += usize::from(info.last_block != info.block);
            classes |= 1 << info.class();
        }
        self.globals.truncate(count);
        self.classes = [classes & 1 != 0, classes & 2 != 0, classes & 4 != 0];
        self.mentions.cover(self.num_mentions + count, NO_MENTION);
        for &value in &self.globals {
            let info = &self.info[value];
            self.mentions[self.num_mentions] = Mention {
                value,
                block: info.last_block,
                op: info.last_op,
            };
            self.num_mentions += 1;
        }
        for &Mention { value, block, op } in self.mentions() {
            let info = &self.info[value];
            if !cfg.dominates(info.block, block) {
                return Err(ErrorKind::Undefined(info.vreg()).at(block, code.inst_of(block, op)));
            }
        }
        Ok(())
    }

    /// Gives each unreachable instruction private copies of its values. It never runs, so its
    /// places need only meet its own constraints.
    #[cold]
    fn number_unreachable(&mut self, code: &mut Flat, cfg: &Cfg) -> Result<(), Error> {
        for block in cfg.unreachable() {
            self.define_params(code, block)?;
            for i in code.blocks[block].ops.range() {
                if !code.ops[i].is_use()
                    && let Some(value) = self.defined(code, block, i as u32)?
                {
                    code.ops[i].value = value;
                }
            }
        }
        self.copies.refill(self.info.len(), Value::NOTHING);
        for block in cfg.unreachable() {
            self.pass_args(code, cfg, block, 0.0)?;
            for inst in code.blocks[block].insts.range() {
                let (ops, first_copy) = (code.inst_ops(inst as u32), Value(self.len() as u32));
                for i in ops.range() {
                    let mut op = code.ops[i];
                    if op.is_use()
                        && let Some(value) = self.used(code, cfg, block, i as u32)?
                    {
                        if self.copies[value] < first_copy {
                            let copy = self.push(self.info[value].vreg, block, ops.start);
                            self.copies[value] = copy;
                        }
                        op.value = self.copies[value];
                    } else if code.ops[i].is_inert() {
                        continue;
                    }
                    op.set_kill(true);
                    code.ops[i] = op;
                    self.info[op.value].last_op = ops.last();
                    self.classes[op.class()] = true;
                }
            }
        }
        Ok(())
    }

    /// Makes operand `i` inert if it names a register that is not allocated.
    #[cold]
    fn echo_register(&mut self, code: &mut Flat, block: Block, i: u32) -> bool {
        let op = code.ops[i as usize];
        let echoes = op.is_fixed() && op.value.0 as usize == VReg::MAX;
        if echoes {
            self.echo(
                code,
                block,
                i,
                Echo::Register(PReg::from_index(op.fixed_index())),
            );
        }
        echoes
    }

    /// Makes the def `i` inert if it may repeat another def of its instruction, which then has to
    /// meet the constraints of both.
    #[cold]
    fn echo_def(&mut self, code: &mut Flat, block: Block, i: u32) -> bool {
        let op = code.ops[i as usize];
        let start = code.inst_ops(code.inst_of(block, i)).start;
        let Some(info) = self
            .entry(op.value.0 as usize)
            .map(|value| self.info[value])
        else {
            return false;
        };
        if !code.allow_multiple_defs
            || info.class() != op.class()
            || !(start..i).contains(&info.def_op)
        {
            return false;
        }
        let uses = &code.ops[start as usize..];
        let mut first = code.ops[info.def_op as usize];
        let Some((constraint, input)) = meet_both(first, op, uses) else {
            return false;
        };
        first.set_constraint(constraint);
        if !op.is_late() {
            first.set_early();
        }
        code.ops[info.def_op as usize] = first;
        if let (Constraint::Reuse(index), Some(input)) = (constraint, input) {
            code.ops[start as usize + index].set_constraint(input);
        }
        self.echo(code, block, i, Echo::Def(start + first.position() as u32));
        true
    }

    fn echo(&mut self, code: &mut Flat, block: Block, i: u32, echo: Echo) {
        let inst = code.inst_of(block, i);
        let position = code.inst_ops(inst).start + code.ops[i as usize].position() as u32;
        self.echoes.push((position, echo));
        code.ops[i as usize].make_inert();
        code.shapes[inst as usize] = Shape::CONSTRAINED;
    }
}

/// The constraint that meets those of two defs. If it is `Reuse`, also the new one of its input.
fn meet_both(a: Op, b: Op, uses: &[Op]) -> Option<(Constraint, Option<Constraint>)> {
    match (a.constraint(), b.constraint()) {
        (a, b) if a == b => Some((a, None)),
        (Constraint::Reuse(input), other) | (other, Constraint::Reuse(input)) => {
            let narrowed =
                meet(uses[input].constraint(), other).filter(|&met| met != Constraint::Stack)?;
            Some((Constraint::Reuse(input), Some(narrowed)))
        }
        (a, b) => Some((meet(a, b)?, None)),
    }
}

fn meet(a: Constraint, b: Constraint) -> Option<Constraint> {
    use Constraint::{Any, Fixed, Limit, Reg, Reuse, Stack};
    match (a, b) {
        (Reuse(_), _) | (_, Reuse(_)) => None,
        (Any, other) | (other, Any) => Some(other),
        (Stack, other) | (other, Stack) => (other == Stack).then_some(Stack),
        (Reg, other) | (other, Reg) => Some(other),
        (Limit(a), Limit(b)) => Some(Limit(a.min(b))),
        (Limit(log), Fixed(encoding)) | (Fixed(encoding), Limit(log)) => {
            (encoding >> log == 0).then_some(Fixed(encoding))
        }
        (Fixed(a), Fixed(b)) => (a == b).then_some(Fixed(a)),
    }
}
