//! The language: typed registers that hold integers, floats or references to objects.

use tracera::jit::Type;

/// A register of a function.
pub type Reg = usize;
/// A function numbers its labels from 0.
pub type Label = usize;

/// Integers wrap around.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Gives 0 unless the divisor is positive, which compiled code bets on.
    Div,
    Xor,
    /// Shifts in zeros, by the low six bits of the second operand.
    Shr,
    FloatAdd,
    FloatMul,
    FloatDiv,
}

#[derive(Clone, Copy, Debug)]
pub enum Test {
    Less,
    /// Of integers or of references.
    Equal,
    FloatLess,
}

/// A result comes first. An object has one field of each type, so a register's type picks the field,
/// and then an array of integers.
#[derive(Clone, Debug)]
pub enum Op {
    Const(Reg, u64),
    Copy(Reg, Reg),
    Binary(Binary, Reg, Reg, Reg),
    /// Compiled code bets that the sum fits.
    AddSaturating(Reg, Reg, Reg),
    ToFloat(Reg, Reg),
    /// Makes an object with so many elements, at most 500.
    New(Reg, u32),
    /// Reads a field, or 0 from null. Compiled code bets that there is an object.
    Get(Reg, Reg),
    /// Writes the second register to the object in the first, if there is one.
    Set(Reg, Reg),
    /// Adds a number to the checksum, which is a program's output.
    Log(Reg),
    /// Calls the function of this number.
    Call(Reg, usize, Vec<Reg>),
    /// As `Call`, but if the callee throws, the last register gets the exception and the label follows.
    Try(Reg, usize, Vec<Reg>, Reg, Label),
    /// For each element of the object, if there is one: `element = result = function(result, element)`.
    Fold(Reg, Reg, usize),
    Label(Label),
    If(Test, Reg, Reg, Label),
    /// A label must follow this and the ops below, unless the function ends there.
    Jump(Label),
    Return(Reg),
    /// Returns what the callee does, and takes no stack meanwhile.
    TailCall(usize, Vec<Reg>),
    /// Throws a reference.
    Throw(Reg),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Of each register. The first `params` hold the arguments, and the others start as 0.
    pub types: Vec<Type>,
    pub params: usize,
    pub result: Type,
    pub code: Vec<Op>,
    /// Where each label is in `code`.
    pub labels: Vec<usize>,
}

impl Function {
    pub fn new(name: &str, types: &[Type], params: usize, result: Type, code: Vec<Op>) -> Self {
        let mut labels = Vec::new();
        for (pc, op) in code.iter().enumerate() {
            if let Op::Label(label) = *op {
                labels.resize(labels.len().max(label + 1), 0);
                labels[label] = pc;
            }
        }
        Self {
            name: name.into(),
            types: types.into(),
            params,
            result,
            code,
            labels,
        }
    }
}

/// A way into a function: its start, which takes the arguments, or a label, which takes all registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub function: usize,
    pub label: Option<Label>,
}

impl Entry {
    pub fn start(function: usize) -> Self {
        let label = None;
        Self { function, label }
    }

    /// The types of the values that it takes.
    pub fn types(self, program: &[Function]) -> &[Type] {
        let Function { types, params, .. } = &program[self.function];
        &types[..self.label.map_or(*params, |_| types.len())]
    }
}
