//! The interpreter. It counts calls and branches, and hands a hot function to the compiler.

use crate::bytecode::{Binary, Function, Op, Test};
use crate::heap::{Heap, field, word};
use crate::runtime::Native;
use std::cell::{Cell, RefCell};
use tracera::Options;
use tracera::jit::Type;

/// The registers of all interpreted calls together.
const STACK_WORDS: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tier {
    Interpreter,
    WithoutProfile,
    WithProfile,
}

#[derive(Clone)]
pub struct Settings {
    pub tier: Tier,
    /// A function is compiled once it has been called so often.
    pub hot: u64,
    /// How many objects can be made between two collections, at the least.
    pub room: u64,
    pub options: Options,
}

/// Compiled code holds the address of this, and finds the heap there.
#[repr(C)]
pub struct Vm {
    pub heap: Heap,
    pub program: Vec<Function>,
    pub settings: Settings,
    pub native: Native,
    pub checksum: Cell<u64>,
    /// By function.
    calls: Vec<Cell<u64>>,
    /// By function and op: how often an `If` jumped, and how often not.
    branches: Vec<Vec<[Cell<u64>; 2]>>,
    stack: Vec<Cell<u64>>,
    /// Each interpreted call's function, and the start of its registers in `stack`.
    frames: RefCell<Vec<(usize, usize)>>,
}

impl Vm {
    /// The program is trusted: registers must have the types that their ops need.
    pub fn new(program: &[Function], settings: Settings) -> Box<Self> {
        let counters = |function: &Function| vec![Default::default(); function.code.len()];
        Box::new(Self {
            heap: Heap::new(settings.room),
            program: program.into(),
            native: Native::new(program.len(), settings.options.clone()),
            settings,
            checksum: Cell::new(0),
            calls: vec![Cell::new(0); program.len()],
            branches: program.iter().map(counters).collect(),
            stack: vec![Cell::new(0); STACK_WORDS],
            frames: RefCell::default(),
        })
    }

    pub fn call(&self, function: usize, arguments: &[u64]) -> u64 {
        let calls = self.calls[function].replace(self.calls[function].get() + 1);
        if self.settings.tier != Tier::Interpreter && calls >= self.settings.hot {
            return self.call_compiled(function, arguments);
        }
        self.interpret(function, 0, arguments.iter().copied().enumerate())
    }

    /// How often the `If` at `pc` jumped and how often not, if the tier uses the profile.
    pub fn profile(&self, function: usize, pc: usize) -> Option<[f64; 2]> {
        // A way that was never taken is rare, not impossible.
        let counts = self.branches[function][pc].each_ref();
        (self.settings.tier == Tier::WithProfile).then(|| counts.map(|n| n.get() as f64 + 0.5))
    }

    /// Runs `function` from `pc`, with `values` in some of its registers and 0 in the others.
    pub fn interpret(
        &self,
        function: usize,
        pc: usize,
        values: impl Iterator<Item = (usize, u64)>,
    ) -> u64 {
        let end = |&(caller, start): &(usize, usize)| start + self.program[caller].types.len();
        let start = self.frames.borrow().last().map_or(0, end);
        let registers = &self.stack[start..end(&(function, start))];
        registers.iter().for_each(|register| register.set(0));
        values.for_each(|(reg, value)| registers[reg].set(value));
        self.frames.borrow_mut().push((function, start));
        let result = self.run(function, pc, registers);
        self.frames.borrow_mut().pop();
        result
    }

    fn run(&self, index: usize, mut pc: usize, r: &[Cell<u64>]) -> u64 {
        let function = &self.program[index];
        let field = |object: usize, value: usize| {
            let address = r[object].get() + u64::from(field(function.types[value]));
            // SAFETY: a register of references holds null or an object.
            (r[object].get() != 0).then(|| unsafe { word(address) })
        };
        loop {
            match function.code[pc] {
                Op::Const(to, bits) => r[to].set(bits),
                Op::Copy(to, from) => r[to].set(r[from].get()),
                Op::Binary(op, to, a, b) => r[to].set(compute(op, r[a].get(), r[b].get())),
                Op::AddSaturating(to, a, b) => {
                    r[to].set((r[a].get() as i64).saturating_add(r[b].get() as i64) as u64);
                }
                Op::ToFloat(to, from) => r[to].set((r[from].get() as i64 as f64).to_bits()),
                Op::New(to) => r[to].set(self.allocate()),
                Op::Get(to, object) => r[to].set(field(object, to).map_or(0, Cell::get)),
                Op::Set(object, from) => _ = field(object, from).map(|it| it.set(r[from].get())),
                Op::Log(from) => self.log(function.types[from], r[from].get()),
                Op::Call(to, callee, ref arguments) => {
                    let arguments: Vec<u64> = arguments.iter().map(|&reg| r[reg].get()).collect();
                    r[to].set(self.call(callee, &arguments));
                }
                Op::Label(_) => {}
                Op::If(test, a, b, label) => {
                    let jumps = holds(test, r[a].get(), r[b].get());
                    self.branches[index][pc][usize::from(!jumps)].update(|count| count + 1);
                    if jumps {
                        pc = function.labels[label];
                    }
                }
                Op::Jump(label) => pc = function.labels[label],
                Op::Return(from) => return r[from].get(),
            }
            pc += 1;
        }
    }

    pub fn log(&self, ty: Type, bits: u64) {
        // Machines differ in which NaN they make.
        let is_nan = ty == Type::F64 && f64::from_bits(bits).is_nan();
        let sum = self.checksum.get().rotate_left(5) ^ if is_nan { 1 } else { bits };
        self.checksum.set(sum.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }

    pub fn allocate(&self) -> u64 {
        self.heap.bump().unwrap_or_else(|| {
            let mut roots = self.native.roots();
            for &(function, start) in self.frames.borrow().iter() {
                let registers = self.stack[start..]
                    .iter()
                    .zip(&self.program[function].types);
                roots.extend(registers.filter(|it| *it.1 == Type::Ref).map(|it| it.0));
            }
            // SAFETY: every call in progress, interpreted or compiled, has given its references.
            unsafe { self.heap.collect(&roots) };
            self.heap.bump().expect("a collection leaves room")
        })
    }
}

fn compute(op: Binary, a: u64, b: u64) -> u64 {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Xor => a ^ b,
        Binary::Shr => a >> (b & 63),
        Binary::FloatAdd => (x + y).to_bits(),
        Binary::FloatMul => (x * y).to_bits(),
        Binary::FloatDiv => (x / y).to_bits(),
    }
}

fn holds(test: Test, a: u64, b: u64) -> bool {
    match test {
        Test::Less => (a as i64) < b as i64,
        Test::Equal => a == b,
        Test::FloatLess => f64::from_bits(a) < f64::from_bits(b),
    }
}
