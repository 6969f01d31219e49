//! Reads blocks and instructions.
//!
//! regalloc2's constructors assert their arguments, so each is checked here first.

use super::cursor::{Cursor, Result};
use super::parse::{Label, Parser, read_block, read_value};
use super::registers::{Names, class_of};
use super::{CLASS_NAMES, implied_by};
use crate::lir::marks::state_operand;
use crate::lir::problem::{BlockData, CLASSES, InstData, Span};
use alloc::borrow::Cow;
use alloc::format;
use alloc::vec::Vec;
use regalloc2::{Inst, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, VReg};

/// An `Operand` has five bits for the index of the input that it reuses.
const MAX_REUSE: usize = 31;

/// Where the next instruction goes.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    LastBlock,
    /// The last block takes no more, because its instructions named its successors.
    Ended,
    /// The last block's first line gave its range.
    Stated,
    Nobody,
}

impl Parser<'_> {
    pub(super) fn body(&mut self) -> Result<()> {
        let mut owner = Owner::Nobody;
        while !self.at_problem_end() {
            if self.cursor.at_numbered("block") {
                owner = self.block()?;
            } else if self.cursor.keyword("debug_label") {
                self.debug_label()?;
            } else if self.cursor.keyword("unowned") {
                self.cursor.expect(b':')?;
                owner = Owner::Nobody;
            } else {
                owner = self.inst_of(owner)?;
            }
            self.cursor.end_line()?;
        }
        Ok(())
    }

    fn block(&mut self) -> Result<Owner> {
        let place = self.cursor;
        let block = read_block(&mut self.cursor)?;
        let mut data = BlockData {
            params: self.values()?,
            ..BlockData::default()
        };
        let mut count = None;
        let mut owner = Owner::LastBlock;
        while !self.cursor.eat(b':') {
            if self.cursor.keyword("cold") {
                data.cold = true;
            } else if self.cursor.keyword("count") {
                self.cursor.expect(b'=')?;
                count = Some(self.cursor.real()?);
            } else if self.cursor.keyword("preds") {
                self.cursor.expect(b'(')?;
                let mut preds = Vec::new();
                while !self.cursor.eat(b')') {
                    preds.push(read_block(&mut self.cursor)?);
                }
                self.stated_preds.push((block, preds));
            } else if self.cursor.keyword("succs") {
                self.cursor.expect(b'(')?;
                data.edges = self.edges()?;
                self.cursor.expect(b')')?;
            } else if self.cursor.keyword("insts") {
                data.insts = self.stated_range()?;
                owner = Owner::Stated;
            } else {
                return self.cursor.expected("`:`, `cold` or `count=`");
            }
        }
        self.labels.push(Label {
            place,
            block,
            count,
        });
        self.problem.blocks.push(data);
        Ok(owner)
    }

    fn stated_range(&mut self) -> Result<Span> {
        self.cursor.expect(b'(')?;
        let start = self.cursor;
        let (from, to) = self.cursor.range()?;
        if from > to || to == u32::MAX {
            return start.fail("this is no range of instructions");
        }
        self.cursor.expect(b')')?;
        Ok(Span::new(from as usize, to as usize))
    }

    /// Reads values in parentheses, if any come next.
    fn values(&mut self) -> Result<Span> {
        let first = self.problem.values.len();
        if self.cursor.eat(b'(') {
            while !self.cursor.eat(b')') {
                self.problem.values.push(read_value(&mut self.cursor)?);
            }
        }
        Ok(Span::new(first, self.problem.values.len()))
    }

    fn edges(&mut self) -> Result<Span> {
        let start = self.cursor;
        let (first, stated_before) = (self.problem.succs.len(), self.probabilities.len());
        while self.cursor.at_numbered("block") {
            let to = read_block(&mut self.cursor)?;
            let args = self.values()?;
            if self.cursor.eat(b'@') {
                let probability = self.cursor.real()?;
                self.probabilities
                    .push((self.problem.succs.len(), probability));
            }
            self.problem.succs.push(to);
            self.problem.args.push(args);
        }
        let stated = self.probabilities.len() - stated_before;
        if stated != 0 && stated != self.problem.succs.len() - first {
            return start.fail("give every successor of a branch a probability, or none");
        }
        Ok(Span::new(first, self.problem.succs.len()))
    }

    /// Reads an instruction and adds it to its block.
    fn inst_of(&mut self, owner: Owner) -> Result<Owner> {
        let start = self.cursor;
        let edges = self.inst()?;
        let end = self.problem.insts.len() as u32;
        match (owner, self.problem.blocks.last_mut()) {
            (Owner::LastBlock, Some(block)) => {
                if block.insts.is_empty() {
                    block.insts.start = end - 1;
                }
                block.insts.end = end;
                if edges.is_empty() {
                    return Ok(owner);
                }
                if !block.edges.is_empty() {
                    return start.fail("the block's `succs` already names its successors");
                }
                block.edges = edges;
                Ok(Owner::Ended)
            }
            (Owner::Ended, _) => start.fail("a branch ended the block; start a new block first"),
            (Owner::Stated, _) => start.fail("a block with `insts` takes no instruction lines"),
            _ if edges.is_empty() => Ok(owner),
            _ => start.fail("an instruction under `unowned:` cannot name successors"),
        }
    }

    /// Reads an instruction and returns the edges that it names.
    fn inst(&mut self) -> Result<Span> {
        let first = self.problem.operands.len();
        if self.at_operand() {
            while self.at_operand() {
                self.operand(OperandKind::Def)?;
            }
            self.cursor.expect(b'=')?;
        }
        let mut data = self.opcode()?;
        while self.at_operand() {
            self.operand(OperandKind::Use)?;
        }
        let own_operands = self.problem.operands.len();
        let inst = Inst::new(self.problem.insts.len());
        let edges = self.edges()?;
        data.is_branch |= !edges.is_empty();
        let mut clobbers = PRegSet::empty();
        while !self.cursor.at_line_end() {
            let place = self.cursor;
            if self.cursor.keyword("clobbers") {
                self.cursor.expect(b'(')?;
                let allocatable = PRegSet::from(&self.problem.env);
                let names = Names(self.problem.target);
                clobbers.union_from(names.read_clobbers(&mut self.cursor, allocatable)?);
            } else if self.cursor.keyword("is_ret") {
                data.is_ret = true;
            } else if self.cursor.keyword("is_branch") {
                data.is_branch = true;
            } else if self.cursor.keyword("safepoint") {
                self.expect_marks(place)?;
                self.problem.marks.safepoints.insert(inst);
            } else if self.cursor.keyword("state") {
                self.expect_marks(place)?;
                self.cursor.expect(b'(')?;
                while !self.cursor.eat(b')') {
                    let value = read_value(&mut self.cursor)?;
                    self.problem.operands.push(state_operand(value));
                }
            } else {
                let order = "operands such as `v0`, then successors, then `clobbers(...)`";
                return self.cursor.expected(order);
            }
        }
        data.operands = Span::new(first, self.problem.operands.len());
        if let count @ 1.. = self.problem.operands.len() - own_operands {
            self.problem.marks.states.insert(inst, count);
        }
        data.clobbers = self.interner.clobbers(&mut self.problem, clobbers);
        self.problem.insts.push(data);
        Ok(edges)
    }

    fn opcode(&mut self) -> Result<InstData> {
        let mut data = InstData::default();
        let name = if self.cursor.peek() == b'"' {
            Cow::Owned(self.cursor.quoted()?)
        } else if is_bare_opcode(self.cursor) {
            let mut name = Cow::Borrowed(self.cursor.word());
            if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
                name.to_mut().make_ascii_lowercase();
            }
            (data.is_branch, data.is_ret) = implied_by(&name);
            name
        } else {
            return self
                .cursor
                .expected("an opcode such as `op`, `jump` or `ret`");
        };
        data.opcode = self.interner.opcode(&mut self.problem, &name);
        Ok(data)
    }

    #[inline]
    fn at_operand(&self) -> bool {
        starts_operand(self.cursor)
    }

    fn operand(&mut self, mut kind: OperandKind) -> Result<()> {
        let cursor = &mut self.cursor;
        let mut pos = None;
        while cursor.peek() != b'v' {
            if cursor.keyword("def") {
                kind = OperandKind::Def;
            } else if pos.is_none() && cursor.keyword("early") {
                pos = Some(OperandPos::Early);
            } else if pos.is_none() && cursor.keyword("late") {
                pos = Some(OperandPos::Late);
            } else {
                break;
            }
        }
        let names = Names(self.problem.target);
        let (value, constraint) = if cursor.keyword("fixed") {
            read_bare_register(cursor, names)?
        } else {
            let value = read_value(cursor)?;
            match cursor.eat(b'@') {
                true => (value, read_constraint(cursor, names, value)?),
                false => (value, OperandConstraint::Reg),
            }
        };
        let pos = pos.unwrap_or(usual_pos(kind));
        self.problem
            .operands
            .push(Operand::new(value, constraint, kind, pos));
        Ok(())
    }
}

pub(super) fn usual_pos(kind: OperandKind) -> OperandPos {
    match kind {
        OperandKind::Def => OperandPos::Late,
        OperandKind::Use => OperandPos::Early,
    }
}

#[inline]
fn starts_operand(mut cursor: Cursor) -> bool {
    match cursor.peek().to_ascii_lowercase() {
        b'v' => cursor.at_numbered("v"),
        b'd' => cursor.keyword("def"),
        b'e' => cursor.keyword("early"),
        b'l' => cursor.keyword("late"),
        b'f' => cursor.keyword("fixed"),
        _ => false,
    }
}

/// Whether the next word can be an opcode without quotes.
#[inline]
pub(super) fn is_bare_opcode(mut cursor: Cursor) -> bool {
    const RESERVED: [&str; 6] = [
        "lir",
        "debug_label",
        "unowned",
        "clobbers",
        "is_ret",
        "is_branch",
    ];
    cursor.peek().is_ascii_alphabetic()
        && !starts_operand(cursor)
        && !cursor.at_numbered("block")
        && !RESERVED.iter().any(|word| cursor.keyword(word))
}

/// Reads the `(REGISTER)` of an operand that is a register and no value.
fn read_bare_register(cursor: &mut Cursor, names: Names) -> Result<(VReg, OperandConstraint)> {
    cursor.expect(b'(')?;
    let start = *cursor;
    let reg = names.read(cursor)?;
    let Some(&class) = CLASSES.get(class_of(reg)) else {
        return start.fail("this register has no class");
    };
    cursor.expect(b')')?;
    Ok((
        VReg::new(VReg::MAX, class),
        OperandConstraint::FixedReg(reg),
    ))
}

fn read_constraint(cursor: &mut Cursor, names: Names, value: VReg) -> Result<OperandConstraint> {
    fn argument(cursor: &mut Cursor) -> Result<usize> {
        cursor.expect(b'(')?;
        let number = cursor.number()?;
        cursor.expect(b')').map(|()| number)
    }

    let start = *cursor;
    if cursor.keyword("reuse") {
        match argument(cursor)? {
            index @ ..=MAX_REUSE => Ok(OperandConstraint::Reuse(index)),
            _ => start.fail(format!("only operands 0 to {MAX_REUSE} can be reused")),
        }
    } else if cursor.keyword("any") {
        Ok(OperandConstraint::Any)
    } else if cursor.keyword("reg") {
        Ok(OperandConstraint::Reg)
    } else if cursor.keyword("stack") {
        Ok(OperandConstraint::Stack)
    } else if cursor.keyword("limit") {
        match argument(cursor)? {
            n if n.is_power_of_two() && n <= PReg::MAX + 1 => Ok(OperandConstraint::Limit(n)),
            _ => start.fail("a limit is a power of two from 1 to 64"),
        }
    } else {
        let reg = names.read(cursor).or_else(|error| {
            let others = "the other constraints are reg, any, stack, reuse(N) and limit(N)";
            start.fail(format!("{}; {others}", error.message()))
        })?;
        if class_of(reg) != value.class() as usize {
            let class = CLASS_NAMES[value.class() as usize];
            return start.fail(format!(
                "{} cannot hold a value of class {class}; values are written v0 (int), v0f (float) \
                 or v0v (vector)",
                names.show(reg)
            ));
        }
        Ok(OperandConstraint::FixedReg(reg))
    }
}
