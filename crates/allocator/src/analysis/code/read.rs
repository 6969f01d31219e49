//! The pass that makes [`Code`].

use super::names::Names;
use super::plain::Fill;
use super::{BLOCK_HEAD, Body, Code, Mention};
use crate::analysis::cfg::Cfg;
use crate::error::{Error, ErrorKind};
use crate::limits::{MAX_INST_OPERANDS, MAX_OPERANDS, within};
use crate::lir::blocks::Blocks;
use crate::lir::op::{Op, Shape, Tally, Value};
use crate::table::{Buffer, Span, Table};
use alloc::vec::Vec;
use regalloc2::{Block, Function, Inst, Operand};

/// Room is made for this many plain instructions at a time.
const RUN: u32 = 12;

/// What one reading covers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scope {
    /// The only class to be allocated. The operands of the others become inert.
    pub only_class: Option<usize>,
    /// Per class, the hardware encodings that name fixed stack slots.
    pub stack_regs: [u64; 3],
}

impl Scope {
    #[inline]
    pub(super) fn hides(&self, class: usize) -> bool {
        self.only_class.is_some_and(|only| only != class)
    }
}

#[derive(Debug)]
pub(crate) struct Reader {
    pub(super) names: Names,
    pub(super) scope: Scope,
    pub(super) allows_multiple_defs: bool,
    /// The virtual registers that are parameters of a block with one predecessor, with that block.
    pub(super) aliases: Vec<(usize, Block)>,
    /// The arguments for such parameters, and where each block's start.
    pub(super) passed: Vec<Value>,
    pub(super) first_passed: Table<Block, u32>,
    pub(super) num_args: usize,
}

impl Default for Reader {
    fn default() -> Self {
        assert!(
            Op::layout_is_known(),
            "this version of regalloc2 is not supported"
        );
        Self {
            names: Names::default(),
            scope: Scope::default(),
            allows_multiple_defs: false,
            aliases: Vec::new(),
            passed: Vec::new(),
            first_passed: Table::default(),
            num_args: 0,
        }
    }
}

impl Code {
    fn start(&mut self, blocks: &Blocks) {
        self.bodies.cover(blocks.len(), Body::default());
        self.shapes.cover(blocks.num_insts, Shape::CONSTRAINED);
        self.offsets.refill(blocks.num_insts + 1, 0);
        self.fill = Fill::default();
        self.make_room((blocks.num_insts - blocks.len()) / 2 + 1);
        self.calls.clear();
        let mut writer = self.writer(blocks.entry);
        writer.add_op(Op::default());
        writer.add_value(0, 3, BLOCK_HEAD);
        self.presets.clear();
        self.merges_with_params.clear();
        (self.fixed, self.has_clobbering_jump) = ([0; 3], false);
    }

    /// Turns the operand counts in `offsets` into offsets, and lists the global values.
    fn finish(&mut self) {
        let mut end = 0;
        for count in &mut self.offsets {
            end += core::mem::replace(count, end);
        }
        // So far a global value has one mention for each of its blocks but the last.
        let num_mentions = self.fill.mentions as usize;
        self.globals.cover(num_mentions + 1, Value::NOTHING);
        let (globals, mut count, mut classes) = (&mut self.globals[..], 0, 0u32);
        for (value, info) in (0..self.fill.values).map(Value).zip(self.values.iter()) {
            globals[count] = value;
            count += usize::from(!info.is_local());
            classes |= 1 << info.class();
        }
        self.num_globals = count;
        self.classes = [0, 1, 2].map(|class| classes >> class & 1 != 0);
        self.mentions.cover(num_mentions + count, Mention::UNUSED);
        for (mention, &value) in self.mentions[num_mentions..]
            .iter_mut()
            .zip(&self.globals[..count])
        {
            *mention = Mention {
                value,
                site: self.values[value].last,
            };
        }
        self.fill.mentions += count as u32;
    }
}

impl Reader {
    /// The value that a virtual register of the last function stands for.
    pub fn find(&self, vreg: usize) -> Option<Value> {
        self.names
            .find(vreg)
            .filter(|&value| value != Value::NOTHING)
    }

    /// The block of which `vreg` is a parameter, if that is only another name for its argument.
    pub fn alias_block(&self, vreg: usize) -> Option<Block> {
        let index = self.aliases.binary_search_by_key(&vreg, |alias| alias.0);
        Some(self.aliases[index.ok()?].1)
    }

    pub fn read<F: Function + ?Sized>(
        &mut self,
        function: &F,
        (blocks, cfg): (&Blocks, &Cfg),
        scope: Scope,
        code: &mut Code,
    ) -> Result<(), Error> {
        self.names
            .start_function(function.num_vregs(), blocks.len());
        self.scope = scope;
        self.allows_multiple_defs = function.allow_multiple_vreg_defs();
        self.aliases.clear();
        self.passed.clear();
        self.num_args = 0;
        code.start(blocks);
        if blocks.has_gaps {
            count_all_operands(function, code)?;
        }
        let tally = scope
            .only_class
            .map_or(Tally::default(), |_| Tally::NEVER_PLAIN);
        for &block in cfg.order.iter() {
            let data = &blocks[block];
            self.names.enter(&cfg.nodes[block]);
            let (first_value, first_op, first_call) =
                (Value(code.fill.values), code.fill.ops, code.calls.len());
            if data.num_params != 0 {
                self.define_params(function, blocks, block, code)?;
            }
            let mut inst = data.insts.start;
            while inst < data.insts.end {
                let end = data.insts.end.min(inst + RUN);
                code.make_room(RUN as usize * Shape::MAX_OPS);
                let Some(other) =
                    code.read_plain(function, self.names.scoped(), (block, inst, end), tally)
                else {
                    inst = end;
                    continue;
                };
                self.read_constrained(&other, block, code)
                    .map_err(|kind| kind.at(block, other.inst))?;
                inst = other.inst + 1;
            }
            let ops = Span {
                start: first_op,
                end: code.fill.ops,
            };
            let calls = Span::new(first_call, code.calls.len());
            self.pass_args(function, blocks, block, code)
                .map_err(|kind| kind.at(block, data.insts.last()))?;
            code.bodies[block] = Body {
                ops,
                args_end: code.fill.ops,
                calls,
                first_value,
                is_trivial: data.only_jumps() & ops.is_empty() & calls.is_empty(),
            };
        }
        if cfg.has_unreachable() {
            self.read_unreachable(function, blocks, cfg, code)?;
        }
        within(
            "operands",
            code.fill.ops as usize - 1 - self.num_args,
            MAX_OPERANDS,
        )?;
        code.finish();
        if !self.aliases.is_empty() {
            self.aliases.sort_unstable();
        }
        Ok(())
    }

    /// Makes room for `operands`, which start at `first_op`, unless they are too many.
    #[inline]
    pub(super) fn make_room(
        &self,
        operands: &[Operand],
        first_op: u32,
        code: &mut Code,
    ) -> Result<(), ErrorKind> {
        within(
            "operands on one instruction",
            operands.len(),
            MAX_INST_OPERANDS,
        )?;
        within(
            "operands",
            first_op as usize - 1 - self.num_args + operands.len(),
            MAX_OPERANDS,
        )?;
        code.make_room(operands.len());
        Ok(())
    }
}

/// Instructions that are in no block have their part of `Output::allocs` too.
#[cold]
fn count_all_operands<F: Function + ?Sized>(function: &F, code: &mut Code) -> Result<(), Error> {
    let mut total = 0;
    for inst in (0..code.offsets.len() - 1).map(Inst::new) {
        let count = function.inst_operands(inst).len();
        total += count;
        within("operands", total, MAX_OPERANDS).map_err(|kind| kind.placed(None, Some(inst)))?;
        code.offsets[inst.index()] = count as u32;
    }
    Ok(())
}
