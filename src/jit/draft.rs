//! A function as its author describes it, with mutable variables and critical edges, and the first
//! misuse.

use super::convention::{Convention, Slot};
use super::variable::{Operand, Type, Variable};
use crate::target::Target;
use alloc::string::String;
use alloc::{format, vec, vec::Vec};
use core::ops::Range;
use regalloc2::{Block, PReg, PRegSet, RegClass};

/// A place that the allocator does not manage.
#[derive(Clone, Copy, Debug)]
pub(super) enum Home {
    /// Among the function's own stack arguments.
    Incoming(Slot),
    /// Among those of the next call.
    Outgoing(Slot),
    Pinned(PReg),
}

/// What an instruction stands for.
pub(super) enum Action<I> {
    Own(I),
    /// With its index in [`Draft::callees`].
    Call(I, usize),
    Jump,
    /// Defines values that are in their registers already.
    Arrive,
    Load(Home),
    Store(Home),
    Constant(u64),
    /// Gives its first operand the value of its second. SSA form needs no instruction for that.
    Copy,
    /// Stands for a block that cannot be reached.
    Unreachable,
}

/// What a convention says of the registers around a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Callee {
    pub clobbers: PRegSet,
    pub shared: PRegSet,
    pub roots_arguments: bool,
}

pub(super) struct DraftInst<I> {
    pub action: Action<I>,
    /// The first `own` are the author's.
    pub operands: Range<usize>,
    pub own: usize,
    /// How many variables its state has so far.
    pub state: u32,
    /// In [`Draft::locals`].
    pub locals: Option<u32>,
    pub clobbers: PRegSet,
    pub is_safepoint: bool,
}

#[derive(Default)]
pub(super) struct DraftBlock {
    /// Empty until the block has ended.
    pub insts: Range<usize>,
    /// In `targets` and `weights`.
    pub edges: Range<usize>,
    pub is_cold: bool,
}

pub(super) struct Draft<I> {
    pub target: Target,
    /// What the function's own convention has it give back.
    pub callee_saved: PRegSet,
    /// All that may not be allocated.
    pub reserved: PRegSet,
    /// Those of them that must outlast every instruction.
    pub pinned: PRegSet,
    /// Those that the emitter may write at any time.
    pub scratch: PRegSet,
    pub variables: Vec<Variable>,
    pub locals: Vec<Vec<Variable>>,
    pub callees: Vec<Callee>,
    pub blocks: Vec<DraftBlock>,
    pub insts: Vec<DraftInst<I>>,
    pub operands: Vec<Operand>,
    pub targets: Vec<Block>,
    /// By edge. A branch with nothing but zeros is estimated.
    pub weights: Vec<f64>,
    /// The bytes of the function's own stack arguments.
    pub incoming: u32,
    /// The most bytes of stack arguments that a call passes.
    pub outgoing: u32,
    pub space: u32,
    /// The block that was started last.
    pub current: Block,
    /// Its first instruction, until it has ended.
    pub open: Option<usize>,
    pub error: Option<String>,
}

impl<I> Draft<I> {
    pub fn new(convention: &Convention) -> Self {
        let target = convention.target;
        Self {
            target,
            callee_saved: convention.callee_saved(),
            reserved: PRegSet::from(&target.machine_env()).invert() | convention.shared,
            pinned: convention.shared,
            scratch: PRegSet::empty(),
            variables: Vec::new(),
            locals: Vec::new(),
            callees: Vec::new(),
            blocks: vec![DraftBlock::default()],
            insts: Vec::new(),
            operands: Vec::new(),
            targets: Vec::new(),
            weights: Vec::new(),
            incoming: convention.least_stack(),
            // An emitter may call C by itself, as a guard's exit does.
            outgoing: Convention::c(target).least_stack(),
            space: 0,
            current: Block(0),
            open: Some(0),
            error: convention.check(target).err(),
        }
    }

    pub fn variable(&mut self, ty: Type, pinned: Option<PReg>) -> Variable {
        let variable = Variable {
            number: self.variables.len() as u32,
            ty,
            pinned,
        };
        self.variables.push(variable);
        if ty == Type::Derived {
            self.variables.push(variable.base());
        }
        variable
    }

    pub fn block(&mut self) -> Block {
        self.blocks.push(DraftBlock::default());
        Block::new(self.blocks.len() - 1)
    }

    pub fn start(&mut self, block: Block) {
        self.expect_closed();
        if self.knows(block) {
            if !self.blocks[block.index()].insts.is_empty() {
                self.fail(format!("block{} is started twice", block.0));
            }
            (self.current, self.open) = (block, Some(self.insts.len()));
        }
    }

    pub fn jump(&mut self, to: Block) {
        self.push(Action::Jump, &[], []);
        self.close(&[to]);
    }

    pub fn constant(&mut self, to: Variable, bits: u64) {
        let made = if to.pinned.is_some() {
            self.variable(to.ty, None)
        } else {
            to
        };
        self.record(Action::Constant(bits), &[made.write()], []);
        if to.ty == Type::Derived {
            self.constant(to.base(), 0);
        } else if made != to {
            self.copy(to, made);
        }
    }

    pub fn copy(&mut self, to: Variable, from: Variable) {
        match (to.pinned, from.pinned) {
            (Some(reg), _) => {
                self.push(Action::Store(Home::Pinned(reg)), &[from.read()], []);
                self.scratch.add(reg);
            }
            (_, Some(reg)) => self.push(Action::Load(Home::Pinned(reg)), &[to.write()], []),
            _ => self.record(Action::Copy, &[to.write(), from.read()], []),
        }
        if to.ty == Type::Derived {
            self.copy(to.base(), from.base());
        }
    }

    /// Adds an instruction, with the base of the derived pointer that it may write.
    pub fn push(
        &mut self,
        action: Action<I>,
        own: &[Operand],
        more: impl IntoIterator<Item = Operand>,
    ) {
        let mut derived = own
            .iter()
            .filter(|it| it.is_write() && it.variable.ty == Type::Derived);
        let has_base = matches!(action, Action::Own(_));
        if has_base && let Some(result) = derived.next() {
            let mut bases = own
                .iter()
                .filter(|it| !it.is_write() && it.variable.ty.moves());
            match bases.next().map(|base| base.variable) {
                Some(base) if bases.all(|it| it.variable == base) && derived.next().is_none() => {
                    let base = if base.ty == Type::Derived {
                        base.base()
                    } else {
                        base
                    };
                    self.copy(result.variable.base(), base);
                }
                _ => self.fail(no_base(result.variable)),
            }
        }
        let first = self.operands.len();
        self.record(action, own, more);
        let mut added = self.operands[first..].iter().filter(|_| !has_base);
        if let Some(result) = added.find(|it| it.is_write() && it.variable.ty == Type::Derived) {
            self.fail(no_base(result.variable));
        }
    }

    fn record(
        &mut self,
        action: Action<I>,
        own: &[Operand],
        more: impl IntoIterator<Item = Operand>,
    ) {
        if self.open.is_none() {
            let ended = self.current.0;
            self.fail(format!(
                "an instruction follows the end of block{ended}; start another block first"
            ));
        }
        let first = self.operands.len();
        self.operands.extend_from_slice(own);
        self.operands.extend(more);
        self.check_operands(first, own);
        self.insts.push(DraftInst {
            is_safepoint: matches!(action, Action::Call(..)),
            action,
            operands: first..self.operands.len(),
            own: own.len(),
            state: 0,
            locals: None,
            clobbers: PRegSet::empty(),
        });
    }

    /// Gives the instruction at `index` more operands.
    pub fn extend(&mut self, index: usize, more: impl IntoIterator<Item = Operand>) {
        let (range, end) = (&mut self.insts[index].operands, self.operands.len());
        if range.end != end {
            self.operands.extend_from_within(range.clone());
            range.start = end;
        }
        self.operands.extend(more);
        range.end = self.operands.len();
    }

    /// Checks the operands from `first` on, which may reuse one of `own`.
    pub fn check_operands(&mut self, first: usize, own: &[Operand]) {
        let mut added = self.operands[first..].iter();
        if let Some(message) = added.find_map(|operand| self.fault(operand, own)) {
            self.fail(message);
        }
    }

    pub fn fault(&self, operand: &Operand, own: &[Operand]) -> Option<String> {
        /// regalloc2's operands have five bits for the index.
        const REUSABLE: u32 = 32;
        let (variable, class) = (operand.variable, operand.variable.ty.class());
        if self.variables.get(variable.index()) != Some(&variable) {
            return Some(format!("{variable} was not made by this builder"));
        } else if operand.is_contradictory {
            return Some(format!(
                "{variable} is fixed to two registers or reuses two operands; give it one"
            ));
        } else if operand.is_undone && operand.reuses.is_none() {
            return Some(format!(
                "{variable} is undone on exit, so it must be a result that is `reusing` an input"
            ));
        }
        if let Some(reg) = operand.fixed {
            let Some(name) = self.target.reg_name(reg) else {
                return Some(format!(
                    "{variable} is fixed to {reg}, which the target lacks"
                ));
            };
            if reg.class() != class {
                let kind = if class == RegClass::Int {
                    "a float"
                } else {
                    "an integer"
                };
                return Some(format!(
                    "{variable} cannot be in {name}, which is {kind} register"
                ));
            } else if variable.pinned.is_some_and(|pinned| pinned != reg) {
                return Some(format!(
                    "{variable} is pinned, so it cannot be in {name}; `copy` it to or from another variable"
                ));
            }
        }
        let index = operand.reuses?;
        let input = own.get(index as usize).filter(|input| !input.is_write());
        let fits = input.is_some_and(|input| input.variable.ty.class() == class);
        (!fits || !operand.is_write() || index >= REUSABLE).then(|| {
            format!(
                "{variable} cannot reuse operand {index}: only a write can reuse, and only \
                 a read of its register class among the first {REUSABLE} operands"
            )
        })
    }

    /// Refuses a variable that no state can hold.
    pub fn check_state(&mut self, variable: Variable) {
        if self.variables.get(variable.index()) != Some(&variable) {
            self.fail(format!("{variable} was not made by this builder"));
        } else if variable.ty == Type::Derived {
            self.fail(format!(
                "{variable} cannot be state; name its base and an index"
            ));
        }
    }

    pub fn close(&mut self, targets: &[Block]) -> Range<usize> {
        let first = self.targets.len();
        for &to in targets {
            if to == Block(0) {
                self.fail("nothing may branch to the entry block".into());
            } else if self.knows(to) {
                self.targets.push(to);
                self.weights.push(0.0);
            }
        }
        let edges = first..self.targets.len();
        if let Some(first) = self.open.take() {
            let block = &mut self.blocks[self.current.index()];
            (block.insts, block.edges) = (first..self.insts.len(), edges.clone());
        }
        edges
    }

    pub fn expect_closed(&mut self) {
        if self.open.is_some() {
            self.fail("the block is left open: end it with `jump`, `branch` or `ret`".into());
        }
    }

    pub fn knows(&mut self, block: Block) -> bool {
        let known = (block.0 as usize) < self.blocks.len();
        if !known {
            self.fail(format!("block{} was not made by this builder", block.0));
        }
        known
    }

    pub fn or_fail<T: Default>(&mut self, result: Result<T, String>) -> T {
        result.map_err(|why| self.fail(why)).unwrap_or_default()
    }

    pub fn fail(&mut self, why: String) {
        self.error.get_or_insert_with(|| match self.open {
            Some(_) => format!("block{}: {why}", self.current.0),
            None => why,
        });
    }
}

fn no_base(variable: Variable) -> String {
    format!(
        "{variable} has no base: write it, and no other derived pointer, with an instruction of \
         your own that reads exactly one reference or derived pointer"
    )
}
