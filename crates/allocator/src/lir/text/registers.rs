//! Registers and sets of them, in both directions.

use super::cursor::{Cursor, Result};
use super::{CLASS_NAMES, CLASS_SUFFIXES};
use crate::target::Target;
use alloc::format;
use core::fmt::{self, Write};
use regalloc2::{PReg, PRegSet};

/// `call except ...` is printed for a set that lacks at most this many of a call's clobbers.
const MOST_EXCEPTIONS: u32 = 4;

/// The class of `reg` as a number. Unlike `PReg::class`, it cannot panic.
pub(super) fn class_of(reg: PReg) -> usize {
    reg.index() >> PReg::MAX_BITS
}

/// The class that follows a number, as an index of `CLASS_SUFFIXES`.
#[inline]
pub(super) fn class_of_suffix(suffix: &[u8]) -> Option<usize> {
    match suffix {
        [] | [b'i' | b'I'] => Some(0),
        _ => {
            (CLASS_SUFFIXES.iter()).position(|known| known.as_bytes().eq_ignore_ascii_case(suffix))
        }
    }
}

/// Reads and writes registers by the names of a target, if there is one.
#[derive(Clone, Copy)]
pub(super) struct Names(pub Option<Target>);

impl Names {
    pub fn read(self, cursor: &mut Cursor) -> Result<PReg> {
        let start = *cursor;
        if cursor.at_numbered("p") {
            let (number, suffix) = cursor.numbered("p");
            return match class_of_suffix(suffix) {
                Some(class) if number <= PReg::MAX as u64 => {
                    Ok(PReg::from_index(class << PReg::MAX_BITS | number as usize))
                }
                _ => start.expected("a register from p0 to p63, p63f or p63v"),
            };
        }
        match self.0 {
            Some(target) => match target.reg(cursor.word()) {
                Some(reg) => Ok(reg),
                None => start.expected(format_args!("a register of {target}")),
            },
            None => {
                start.expected("a register such as p0 or p0f (other names need a `target` line)")
            }
        }
    }

    /// Reads a register or an inclusive range of them.
    fn read_range(self, cursor: &mut Cursor) -> Result<PRegSet> {
        let start = *cursor;
        let first = self.read(cursor)?;
        let last = if cursor.eat(b'-') {
            self.read(cursor)?
        } else {
            first
        };
        if class_of(first) != class_of(last) || first > last {
            return start.fail("a range goes upwards by hardware number, within one class");
        }
        Ok((first.index()..=last.index())
            .map(PReg::from_index)
            .collect())
    }

    /// Reads a clobber set and its closing parenthesis.
    pub fn read_clobbers(self, cursor: &mut Cursor, allocatable: PRegSet) -> Result<PRegSet> {
        let mut set = PRegSet::empty();
        let mut removing = false;
        while !cursor.eat(b')') {
            let start = *cursor;
            let regs = if cursor.at_line_end() {
                return cursor.expected("`)`");
            } else if cursor.keyword("except") {
                removing = true;
                continue;
            } else if cursor.keyword("all") {
                allocatable
            } else if cursor.keyword("call") {
                match self.0 {
                    Some(target) => target.call_clobbers(),
                    None => return start.fail("`call` needs a `target` line"),
                }
            } else {
                self.read_range(cursor)?
            };
            set = if removing {
                set & regs.invert()
            } else {
                set | regs
            };
        }
        Ok(set)
    }

    /// Reads the rest of a line. A register goes to its own class, unless `int:`, `float:` or
    /// `vector:` came before it.
    pub fn read_by_class(self, cursor: &mut Cursor) -> Result<[PRegSet; 3]> {
        let mut sets = [PRegSet::empty(); 3];
        let mut forced = None;
        while !cursor.at_line_end() {
            if let Some(class) = CLASS_NAMES.iter().position(|name| cursor.keyword(name)) {
                cursor.expect(b':')?;
                forced = Some(class);
                continue;
            }
            let start = *cursor;
            for reg in self.read_range(cursor)? {
                match sets.get_mut(forced.unwrap_or(class_of(reg))) {
                    Some(set) => set.add(reg),
                    None => return start.fail(format!("{} has no class", self.show(reg))),
                }
            }
        }
        Ok(sets)
    }

    pub fn show(self, reg: PReg) -> impl fmt::Display {
        fmt::from_fn(
            move |f| match self.0.and_then(|target| target.reg_name(reg)) {
                Some(name) => f.write_str(name),
                None => write!(f, "p{}{}", reg.hw_enc(), CLASS_SUFFIXES[class_of(reg)]),
            },
        )
    }

    /// Shows runs of three or more registers as ranges.
    fn show_set(self, set: PRegSet) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let mut regs = set.into_iter().peekable();
            while let Some(first) = regs.next() {
                let mut last = first;
                while let Some(next) =
                    regs.next_if(|next| next.index() == last.index() + 1 && next.hw_enc() != 0)
                {
                    last = next;
                }
                write!(f, "{}", self.show(first))?;
                match last.index() - first.index() {
                    0 => {}
                    1 => write!(f, " {}", self.show(last))?,
                    _ => write!(f, "-{}", self.show(last))?,
                }
                if regs.peek().is_some() {
                    f.write_char(' ')?;
                }
            }
            Ok(())
        })
    }

    pub fn show_clobbers(self, set: PRegSet) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let call = self.0.map(Target::call_clobbers);
            match call
                .filter(|&call| call | set == call)
                .map(|call| call & set.invert())
            {
                Some(spared) if spared == PRegSet::empty() => f.write_str("call"),
                Some(spared) if spared.len() <= MOST_EXCEPTIONS => {
                    write!(f, "call except {}", self.show_set(spared))
                }
                _ => write!(f, "{}", self.show_set(set)),
            }
        })
    }

    /// Shows what [`Self::read_by_class`] reads, with a space before each part.
    pub fn show_by_class(self, sets: [PRegSet; 3]) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let misfiled =
                (0..3).any(|class| sets[class].into_iter().any(|r| class_of(r) != class));
            for (set, class) in sets.into_iter().zip(CLASS_NAMES) {
                if set != PRegSet::empty() {
                    if misfiled {
                        write!(f, " {class}:")?;
                    }
                    write!(f, " {}", self.show_set(set))?;
                }
            }
            Ok(())
        })
    }
}
