//! Reads the lines before the first block.

use super::cursor::{Cursor, Result};
use super::parse::{Parser, read_block, read_value};
use super::registers::Names;
use super::{CLASS_NAMES, NEWEST_VERSION};
use crate::Profile;
use crate::lir::problem::{Problem, default_slot_sizes};
use alloc::format;
use alloc::vec::Vec;

const DIRECTIVES: [&str; 15] = [
    "name",
    "target",
    "registers",
    "non_preferred",
    "scratch",
    "stack_registers",
    "slot_size",
    "slots_named_by_last",
    "multiple_defs",
    "values",
    "entry",
    "block_counts",
    "edge_probabilities",
    "references",
    "constants",
];

/// The positions in `DIRECTIVES` of the lines that describe the register file.
const REGISTER_LINES: core::ops::Range<usize> = 2..6;
/// Those of the lines that version 2 adds.
const MARK_LINES: core::ops::Range<usize> = 13..15;

impl Parser<'_> {
    /// Lines may come in any order, so they are found first and then read in the order of
    /// `DIRECTIVES`, in which the target precedes all that depends on it.
    pub(super) fn header(&mut self) -> Result<()> {
        let start = self.cursor;
        self.version()?;
        let mut lines = [None; DIRECTIVES.len()];
        while !self.at_problem_end() && !self.at_body() {
            let line = self.cursor;
            if self.cursor.keyword("debug_label") {
                self.debug_label()?;
            } else {
                let Some(index) = DIRECTIVES.iter().position(|word| self.cursor.keyword(word))
                else {
                    return unknown_directive(line);
                };
                if MARK_LINES.contains(&index) {
                    self.expect_marks(line)?;
                }
                if lines[index].replace(self.cursor).is_some() {
                    return line.fail(format!("`{}` is given twice", DIRECTIVES[index]));
                }
                self.cursor.skip_line();
            }
            self.cursor.end_line()?;
        }
        for (directive, line) in DIRECTIVES.into_iter().zip(lines) {
            if let Some(mut line) = line {
                self.has_num_values |= directive == "values";
                read_directive(directive, &mut line, &mut self.problem)?;
                line.end_line()?;
            }
        }
        if lines[REGISTER_LINES].iter().all(Option::is_none) {
            let Some(target) = self.problem.target else {
                return start.fail(
                    "no registers are given; start with a line such as `target x86_64` or \
                     `registers p0-p3`",
                );
            };
            self.problem.env = target.machine_env();
        }
        Ok(())
    }

    fn version(&mut self) -> Result<()> {
        if self.cursor.keyword("lir") {
            let start = self.cursor;
            let version: u32 = self.cursor.number()?;
            if !(1..=NEWEST_VERSION).contains(&version) {
                return start.fail(format!(
                    "this is version {version} of the format, and this tracera reads versions 1 to \
                     {NEWEST_VERSION}"
                ));
            }
            self.version = version;
            self.cursor.end_line()?;
        }
        Ok(())
    }

    fn at_body(&self) -> bool {
        self.cursor.at_numbered("block") || { self.cursor }.keyword("unowned")
    }
}

fn unknown_directive(line: Cursor) -> Result<()> {
    match crate::options::nearest({ line }.word(), DIRECTIVES) {
        Some(near) => line.expected(format_args!("a block or a header line such as `{near}`")),
        None => line.expected("a block such as `block0:` or a header line such as `target x86_64`"),
    }
}

fn read_directive(directive: &str, line: &mut Cursor, problem: &mut Problem) -> Result<()> {
    let names = Names(problem.target);
    let start = *line;
    let token = |byte: u8| byte.is_ascii_graphic() && !b",;#\"".contains(&byte);
    match directive {
        "name" if line.peek() == b'"' => problem.name = line.quoted()?,
        "name" => problem.name = line.take(token).into(),
        "target" => {
            let target = line.take(token).parse();
            problem.target = Some(target.or_else(|error| start.fail(format!("{error}")))?);
            problem.slot_sizes = default_slot_sizes(problem.target);
        }
        "registers" => problem.env.preferred_regs_by_class = names.read_by_class(line)?,
        "non_preferred" => problem.env.non_preferred_regs_by_class = names.read_by_class(line)?,
        "scratch" => {
            let sets = names.read_by_class(line)?;
            if sets.iter().any(|set| set.len() > 1) {
                return start.fail("a class has at most one scratch register");
            }
            problem.env.scratch_by_class = sets.map(|set| set.into_iter().next());
        }
        "stack_registers" => {
            while !line.at_line_end() {
                problem.env.fixed_stack_slots.push(names.read(line)?);
            }
        }
        "slot_size" => {
            while !line.at_line_end() {
                let Some(class) = CLASS_NAMES.iter().position(|name| line.keyword(name)) else {
                    return line.expected("`int=`, `float=` or `vector=`");
                };
                line.expect(b'=')?;
                problem.slot_sizes[class] = line.number()?;
            }
        }
        "slots_named_by_last" => problem.slots_named_by_last = true,
        "multiple_defs" => problem.multiple_defs = true,
        "values" => problem.num_values = line.number()?,
        "entry" => problem.entry = read_block(line)?,
        "references" => {
            while !line.at_line_end() {
                problem.mark_reference(read_value(line)?);
            }
        }
        "constants" => {
            while !line.at_line_end() {
                let (place, value) = (*line, read_value(line)?);
                if problem.constant(value).is_some() {
                    return place.fail("this constant is given twice");
                }
                line.expect(b'=')?;
                problem.mark_constant(value, line.bits()?);
            }
        }
        _ => {
            if problem.profile.is_some() {
                return start.fail("a problem has one profile: block counts or edge probabilities");
            }
            let mut numbers = Vec::new();
            while !line.at_line_end() {
                numbers.push(line.real()?);
            }
            problem.profile = Some(match directive {
                "block_counts" => Profile::BlockCounts(numbers),
                _ => Profile::EdgeProbabilities(numbers),
            });
        }
    }
    Ok(())
}
