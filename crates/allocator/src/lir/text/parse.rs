//! Reads a problem: the header, then the body, then what only the whole text tells, such as
//! predecessors and the profile.

use super::cursor::{Cursor, Result};
use super::registers::class_of_suffix;
use super::{NEWEST_VERSION, ParseError};
use crate::Profile;
use crate::lir::problem::{BlockData, CLASSES, Interner, Problem, Span};
use alloc::format;
use alloc::vec::Vec;
use core::str::FromStr;
use regalloc2::{Block, Inst, MachineEnv, PRegSet, VReg};

/// Keeps every index within 32 bits.
const MAX_TEXT_BYTES: usize = u32::MAX as usize;

/// What a block's first line says beyond its `BlockData`.
pub(super) struct Label<'a> {
    pub place: Cursor<'a>,
    pub block: Block,
    pub count: Option<f64>,
}

pub(super) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    /// Its blocks are in text order until `finish`.
    pub problem: Problem,
    pub interner: Interner,
    pub version: u32,
    pub has_num_values: bool,
    /// In text order.
    pub labels: Vec<Label<'a>>,
    /// The blocks whose predecessors are written out.
    pub stated_preds: Vec<(Block, Vec<Block>)>,
    /// The edges that have a probability, by index in `problem.succs`.
    pub probabilities: Vec<(usize, f64)>,
}

impl Problem {
    /// Reads a text that holds one or more problems, each after the first opened by its `lir` line.
    pub fn parse_all(text: &str) -> core::result::Result<Vec<Self>, ParseError> {
        let mut cursor = open(text)?;
        let mut problems = Vec::new();
        loop {
            problems.push(read_problem(&mut cursor)?);
            if cursor.at_end() {
                return Ok(problems);
            }
        }
    }
}

/// Reads a text that holds one problem.
impl FromStr for Problem {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self> {
        let mut cursor = open(text)?;
        let problem = read_problem(&mut cursor)?;
        if !cursor.at_end() {
            return cursor.fail("a second problem starts here, where only one is expected");
        }
        Ok(problem)
    }
}

fn open(text: &str) -> Result<Cursor<'_>> {
    let cursor = Cursor::new(text);
    if text.len() > MAX_TEXT_BYTES {
        return cursor.fail("a text must be smaller than 4 GiB");
    }
    Ok(cursor)
}

fn read_problem(cursor: &mut Cursor) -> Result<Problem> {
    let mut parser = Parser {
        cursor: *cursor,
        problem: Problem::empty(None, no_registers()),
        interner: Interner::default(),
        version: NEWEST_VERSION,
        has_num_values: false,
        labels: Vec::new(),
        stated_preds: Vec::new(),
        probabilities: Vec::new(),
    };
    parser.header()?;
    parser.body()?;
    *cursor = parser.cursor;
    parser.finish()
}

#[inline]
pub(super) fn read_block(cursor: &mut Cursor) -> Result<Block> {
    let start = *cursor;
    if cursor.at_numbered("block")
        && let (number, []) = cursor.numbered("block")
        && let Ok(number) = number.try_into()
    {
        return Ok(Block(number));
    }
    start.expected("a block such as `block0`")
}

#[inline]
pub(super) fn read_value(cursor: &mut Cursor) -> Result<VReg> {
    let start = *cursor;
    if cursor.at_numbered("v") {
        let (number, suffix) = cursor.numbered("v");
        if number > VReg::MAX as u64 {
            return start.fail(format!("values are numbered below {}", VReg::MAX));
        }
        if let Some(&class) = class_of_suffix(suffix).and_then(|class| CLASSES.get(class)) {
            return Ok(VReg::new(number as usize, class));
        }
    }
    start.expected("a value such as `v0`, `v0f` or `v0v`")
}

impl Parser<'_> {
    pub fn at_problem_end(&self) -> bool {
        self.cursor.at_end() || { self.cursor }.keyword("lir")
    }

    /// Refuses the mark that starts at `place` in a text of version 1.
    pub fn expect_marks(&self, place: Cursor) -> Result<()> {
        match self.version {
            1 => place.fail("this needs version 2 of the format; start with `lir 2`"),
            _ => Ok(()),
        }
    }

    /// Reads what follows `debug_label`.
    pub fn debug_label(&mut self) -> Result<()> {
        let label = self.cursor.number()?;
        let value = read_value(&mut self.cursor)?;
        let (from, to) = self.cursor.range()?;
        (self.problem.debug_labels).push((value, Inst(from), Inst(to), label));
        Ok(())
    }

    fn finish(mut self) -> Result<Problem> {
        self.number_blocks()?;
        self.gather_profile()?;
        let mut problem = self.problem;
        problem.derive_preds();
        for (block, preds) in self.stated_preds {
            problem.blocks[block.index()].preds = Span::append(&mut problem.preds, &preds);
        }
        if !self.has_num_values {
            problem.num_values = problem.implied_num_values();
        }
        Ok(problem)
    }

    /// Puts each block at its number, which must be unique and leave no gap.
    fn number_blocks(&mut self) -> Result<()> {
        let count = self.labels.len();
        let mut blocks: Vec<Option<BlockData>> = alloc::vec![None; count];
        for (label, data) in self.labels.iter().zip(self.problem.blocks.drain(..)) {
            let number = label.block.0;
            match blocks.get_mut(number as usize) {
                Some(free @ None) => *free = Some(data),
                Some(_) => return label.place.fail(format!("block{number} is defined twice")),
                None => {
                    return label.place.fail(format!(
                        "blocks are numbered from 0 without gaps, so the last here is block{}",
                        count - 1
                    ));
                }
            }
        }
        self.problem.blocks.extend(blocks.into_iter().flatten());
        Ok(())
    }

    fn gather_profile(&mut self) -> Result<()> {
        let has_counts = self.labels.iter().any(|label| label.count.is_some());
        let has_probabilities = !self.probabilities.is_empty();
        let sources = [
            has_counts,
            has_probabilities,
            self.problem.profile.is_some(),
        ];
        if sources.into_iter().filter(|&given| given).count() > 1 {
            let message = "a problem has one profile: block counts or edge probabilities";
            return self.labels[0].place.fail(message);
        }
        if has_counts {
            let mut counts = alloc::vec![0.0; self.labels.len()];
            for label in &self.labels {
                let Some(count) = label.count else {
                    return label
                        .place
                        .fail("other blocks have a `count=`, so this one needs one");
                };
                counts[label.block.index()] = count;
            }
            self.problem.profile = Some(Profile::BlockCounts(counts));
        } else if has_probabilities {
            let mut by_edge = alloc::vec![1.0; self.problem.succs.len()];
            for &(edge, probability) in &self.probabilities {
                by_edge[edge] = probability;
            }
            let in_block_order = self
                .problem
                .blocks
                .iter()
                .flat_map(|b| b.edges.of(&by_edge));
            self.problem.profile = Some(Profile::EdgeProbabilities(
                in_block_order.copied().collect(),
            ));
        }
        Ok(())
    }
}

fn no_registers() -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: [PRegSet::empty(); 3],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}
