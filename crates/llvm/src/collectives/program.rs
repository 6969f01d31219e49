//! The program as the analysis sees it: what is left of LLVM IR once types are gone and calls of
//! libraries are spelt out as their effects.
//!
//! It is in SSA form with block parameters. Every successor of a switch has that switch as its
//! only predecessor, so only jumps carry arguments. Blocks, variables and objects are numbered
//! across the whole program.

use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap};
use smallvec::{SmallVec, smallvec};

use super::catalog::Collective;
pub use super::catalog::{BASIC_DATATYPE, COMM_NULL, COMM_SELF, COMM_WORLD, UNDEFINED};
pub use super::entities::*;
use super::op::Op;
pub use super::places::Place;

/// The end of an object of unknown size.
pub const UNBOUNDED: i64 = 1 << 60;

/// How a call of a function that was not inlined ends.
pub const RETURNS: i64 = 0;
pub const THROWS: i64 = 1;
pub const EXITS: i64 = 2;
/// It aborts, or exits with a status that is not known to be 0.
pub const FAILS: i64 = 3;

/// A call of a collective in the module.
pub struct Site {
    pub collective: Collective,
    pub name: String,
    pub place: Place,
    /// How many direct calls of collectives precede it. None for a call through a pointer.
    pub ordinal: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Var(Var),
    /// Sign-extended, so a true `i1` is -1.
    Int(i64),
    Address(Object, i64),
    /// Any other constant. Equal numbers stand for equal constants.
    Constant(u32),
}

pub type Operands = SmallVec<[Operand; 2]>;

/// How far an access reaches from its address.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Bytes(Operand),
    /// An MPI buffer: its count and its datatype.
    Elements(Operand, Operand),
    /// Whatever the pointer points to.
    Pointee,
}

/// What a store does to the bytes that it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// They become the bytes of the value.
    Plain,
    /// Each becomes something computed from the value.
    Fill,
    /// As `Fill`, by a collective that leaves the same data on every rank.
    Agree,
    /// Code that we cannot see may have changed them.
    Maybe,
    /// As `Maybe`, and MPI may change them again at any later time.
    Expose,
}

#[derive(Clone, Debug)]
pub enum Inst {
    Compute {
        to: Var,
        op: Op,
        bits: u32,
        args: Operands,
        place: Option<Place>,
    },
    /// `base`, moved by `bytes` and by some multiple of each index.
    Offset {
        to: Var,
        base: Operand,
        bytes: i64,
        indices: Operands,
    },
    Allocate {
        to: Var,
        object: Object,
    },
    Load {
        to: Var,
        address: Operand,
        extent: Extent,
        is_pointer: bool,
    },
    Store {
        address: Operand,
        extent: Extent,
        value: Operand,
        write: Write,
    },
    Copy {
        target: Operand,
        source: Operand,
        extent: Extent,
    },
    /// `output` is the data on which the ranks agree, or the new communicator.
    Collective {
        site: usize,
        comm: Operand,
        colour: Operand,
        output: Var,
    },
    Call(Box<Call>),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Operand,
    pub args: Vec<Operand>,
    pub result: Var,
    /// One of [`RETURNS`], [`THROWS`], [`EXITS`] and [`FAILS`].
    pub outcome: Var,
    /// Where an exception goes, if not to the caller. Inlining turns this into a switch.
    pub unwind: Option<Block>,
    /// Whether a new team of OpenMP threads runs the callee.
    pub forks: bool,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum End {
    Jump(Block, Vec<Operand>),
    Switch(Box<Switch>),
    /// The result and the outcome.
    Return(Operand, Operand),
    Throw,
    /// Leaves the program with this status.
    Exit(Operand),
    /// What follows a failed assertion, too.
    Unreachable,
}

/// A two-way branch has one case, 0.
#[derive(Clone, Debug)]
pub struct Switch {
    pub value: Operand,
    pub cases: Vec<(i64, Block)>,
    pub default: Block,
    pub place: Place,
}

impl Switch {
    pub fn target(&self, value: i64) -> Block {
        let case = self.cases.iter().find(|case| case.0 == value);
        case.map_or(self.default, |case| case.1)
    }
}

impl End {
    pub fn branch(value: Operand, if_true: Block, if_false: Block, place: Place) -> Self {
        let cases = vec![(0, if_false)];
        Self::Switch(Box::new(Switch {
            value,
            cases,
            default: if_true,
            place,
        }))
    }

    /// The successors, each once.
    pub fn successors(&self) -> SmallVec<[Block; 2]> {
        match self {
            Self::Jump(to, _) => smallvec![*to],
            Self::Switch(switch) => {
                let mut all: SmallVec<[Block; 2]> = switch.cases.iter().map(|c| c.1).collect();
                all.push(switch.default);
                all.sort_unstable();
                all.dedup();
                all
            }
            _ => SmallVec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct BlockData {
    pub function: Function,
    /// The function that the block was written in, which may have been copied into `function`.
    pub source: Function,
    pub params: Vec<Var>,
    pub insts: Vec<Inst>,
    pub end: End,
    /// The parallel region that holds the block; 0 if the function has not forked one here.
    pub team: u32,
}

impl BlockData {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.insts.iter().filter_map(|inst| match inst {
            Inst::Call(call) => Some(&**call),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct FunctionData {
    /// The first is the entry, whose parameters are the function's. After inlining, the second is
    /// the exit: the only one that returns.
    pub blocks: Range<usize>,
    /// Whether code outside the module must be taken to call it.
    pub is_root: bool,
    /// Whether it starts an exception, rather than only passing one on.
    pub throws: bool,
}

impl FunctionData {
    pub fn entry(&self) -> Block {
        Block::new(self.blocks.start)
    }

    pub fn exit(&self) -> Block {
        Block::new(self.blocks.start + 1)
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block> + use<> {
        self.blocks.clone().map(Block::new)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Code(Function),
    Global,
    ThreadLocal,
    Stack,
    Heap,
    /// Memory that other modules fill, this many pointers away from ours.
    Outside(u8),
}

#[derive(Clone, Debug)]
pub struct ObjectData {
    pub storage: Storage,
    /// Where each field ends, in order. An array is one field; so is an object without a type.
    pub field_ends: Rc<[i64]>,
    /// The known scalars of a global's initialiser, as offset, size and value, in order.
    pub initial: Vec<(i64, i64, Operand)>,
}

impl ObjectData {
    pub fn untyped(storage: Storage) -> Self {
        Self {
            storage,
            field_ends: Rc::new([UNBOUNDED]),
            initial: Vec::new(),
        }
    }

    pub fn size(&self) -> i64 {
        self.field_ends.last().copied().unwrap_or(0)
    }

    /// The field that holds `offset`, or else the nearest one.
    pub fn field(&self, offset: i64) -> Range<i64> {
        let ends = &self.field_ends;
        let index = ends
            .partition_point(|&end| end <= offset)
            .min(ends.len() - 1);
        index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
    }
}

/// A function as the user knows it.
pub struct Source {
    pub symbol: String,
    pub place: Place,
}

impl Source {
    /// As the source spells it. A parallel region counts as the function that it is written in.
    pub fn name(&self) -> String {
        let symbol = self
            .symbol
            .split(".omp_outlined")
            .next()
            .unwrap_or_default();
        // SAFETY: the pointer and the length are those of a string.
        let name = unsafe { crate::ffi::tracera_demangle(symbol.as_ptr(), symbol.len()) };
        name.text().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Program {
    pub sources: PrimaryMap<Function, Source>,
    pub functions: PrimaryMap<Function, FunctionData>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub objects: PrimaryMap<Object, ObjectData>,
    pub vars: PrimaryMap<Var, ()>,
    pub sites: Vec<Site>,
    pub main: Option<Function>,
    pub uses_openmp: bool,
}

impl Program {
    /// A block that is unreachable until it is given an end.
    pub fn add_block(&mut self, function: Function, source: Function, team: u32) -> Block {
        let end = End::Unreachable;
        self.blocks.push(BlockData {
            function,
            source,
            params: Vec::new(),
            insts: Vec::new(),
            end,
            team,
        })
    }

    pub fn function_at(&self, address: Operand) -> Option<Function> {
        let Operand::Address(object, 0) = address else {
            return None;
        };
        match self.objects[object].storage {
            Storage::Code(function) => Some(function),
            _ => None,
        }
    }

    /// The functions that `function` calls directly, once for each call.
    pub fn callees(&self, function: Function) -> impl Iterator<Item = Function> {
        let blocks = self.functions[function].blocks();
        let calls = blocks.flat_map(|block| self.blocks[block].calls());
        calls.filter_map(|call| self.function_at(call.callee))
    }

    pub fn switch(&self, block: Block) -> Option<&Switch> {
        match &self.blocks[block].end {
            End::Switch(switch) => Some(switch),
            _ => None,
        }
    }
}
