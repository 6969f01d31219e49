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

/// A result comes first. An object has one field of each type, so a register's type picks the field.
#[derive(Clone, Debug)]
pub enum Op {
    Const(Reg, u64),
    Copy(Reg, Reg),
    Binary(Binary, Reg, Reg, Reg),
    /// Compiled code bets that the sum fits.
    AddSaturating(Reg, Reg, Reg),
    ToFloat(Reg, Reg),
    New(Reg),
    /// Reads a field, or 0 from null. Compiled code bets that there is an object.
    Get(Reg, Reg),
    /// Writes the second register to the object in the first, if there is one.
    Set(Reg, Reg),
    /// Adds a number to the checksum, which is a program's output.
    Log(Reg),
    /// Calls the function of this number.
    Call(Reg, usize, Vec<Reg>),
    Label(Label),
    If(Test, Reg, Reg, Label),
    /// A label must follow this and a return, unless the function ends there.
    Jump(Label),
    Return(Reg),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    /// Of each register, of which there are at most 64. The first `params` hold the arguments, and
    /// the others start as 0.
    pub types: Vec<Type>,
    pub params: usize,
    pub result: Type,
    pub code: Vec<Op>,
    /// Where each label is in `code`.
    pub labels: Vec<usize>,
    /// Before each op: a bit for each register that may yet be read.
    live: Vec<u64>,
}

impl Function {
    pub fn new(name: &str, types: &[Type], params: usize, result: Type, code: Vec<Op>) -> Self {
        assert!(types.len() <= 64, "{name} has too many registers");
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
            live: liveness(&code, &labels),
            code,
            labels,
        }
    }

    /// The registers that the interpreter needs in order to go on at `pc`.
    pub fn live(&self, pc: usize) -> impl Iterator<Item = Reg> + use<> {
        let live = self.live[pc];
        (0..self.types.len()).filter(move |reg| live >> reg & 1 == 1)
    }
}

fn liveness(code: &[Op], labels: &[usize]) -> Vec<u64> {
    let bits = |regs: &[Reg]| regs.iter().fold(0u64, |set, reg| set | 1 << reg);
    let mut live = vec![0; code.len() + 1];
    loop {
        let before = live.clone();
        for (pc, op) in code.iter().enumerate().rev() {
            let after = live[pc + 1];
            let writes = |to: Reg, reads: &[Reg]| after & !(1 << to) | bits(reads);
            live[pc] = match *op {
                Op::Const(to, _) | Op::New(to) => writes(to, &[]),
                Op::Copy(to, a) | Op::ToFloat(to, a) | Op::Get(to, a) => writes(to, &[a]),
                Op::Binary(_, to, a, b) | Op::AddSaturating(to, a, b) => writes(to, &[a, b]),
                Op::Call(to, _, ref arguments) => writes(to, arguments),
                Op::Set(a, b) => after | bits(&[a, b]),
                Op::Log(a) => after | bits(&[a]),
                Op::Label(_) => after,
                Op::If(_, a, b, label) => after | live[labels[label]] | bits(&[a, b]),
                Op::Jump(label) => live[labels[label]],
                Op::Return(a) => bits(&[a]),
            };
        }
        if live == before {
            return live;
        }
    }
}
