//! The interpreter. It counts calls and branches, and hands a hot function or loop to the compiler.

use crate::bytecode::{Binary, Entry, Function, Op, Reg, Test};
use crate::heap::{HEADER, Heap, SIZE, field, word};
use crate::runtime::Native;
use std::cell::{Cell, RefCell};
use tracera::Options;
use tracera::jit::Type;

/// The registers of all interpreted calls together.
const STACK_WORDS: usize = 1 << 14;

/// What a call returns, or else what it throws.
pub type Outcome = Result<u64, u64>;

/// How a function leaves the interpreter, unless it throws.
enum Ending {
    Return(u64),
    /// By a tail call or for a hot loop's compiled code, with these values.
    GoOn(Entry, Vec<u64>),
}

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
    /// A running loop is compiled once its function has jumped back so often.
    pub laps: u64,
    /// How many bytes can be taken between two collections, at the least.
    pub room: u64,
    pub options: Options,
}

/// Compiled code holds the address of this in a pinned register, and finds the heap there.
#[repr(C)]
pub struct Vm {
    pub heap: Heap,
    pub program: Vec<Function>,
    pub settings: Settings,
    pub native: Native,
    pub checksum: Cell<u64>,
    /// By function: how often it was called, and how often it jumped back.
    heat: Vec<[Cell<u64>; 2]>,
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
            native: Native::new(program, settings.options.clone()),
            settings,
            checksum: Cell::new(0),
            heat: vec![Default::default(); program.len()],
            branches: program.iter().map(counters).collect(),
            stack: vec![Cell::new(0); STACK_WORDS],
            frames: RefCell::default(),
        })
    }

    pub fn call(&self, function: usize, arguments: &[u64]) -> Outcome {
        let (mut entry, mut values) = (Entry::start(function), arguments.to_vec());
        while entry.label.is_none() && !self.is_hot(entry) {
            match self.interpret(entry.function, 0, &values, true)? {
                Ending::Return(result) => return Ok(result),
                Ending::GoOn(next, with) => (entry, values) = (next, with),
            }
        }
        self.call_compiled(entry, &values)
    }

    /// Finishes a call whose guard has failed at `pc`. Its compiled frame is still on the stack, so
    /// to go on in compiled code could pile up such frames without end.
    pub fn resume(&self, mut function: usize, mut pc: usize, mut values: Vec<u64>) -> Outcome {
        loop {
            match self.interpret(function, pc, &values, false)? {
                Ending::Return(result) => return Ok(result),
                Ending::GoOn(next, with) => (function, pc, values) = (next.function, 0, with),
            }
        }
    }

    /// Counts one more pass through `entry`.
    fn is_hot(&self, entry: Entry) -> bool {
        let (settings, [calls, laps]) = (&self.settings, &self.heat[entry.function]);
        let (count, enough) =
            (entry.label).map_or((calls, settings.hot), |_| (laps, settings.laps));
        settings.tier != Tier::Interpreter && count.replace(count.get() + 1) >= enough
    }

    /// How often the `If` at `pc` jumped and how often not, if it ran and the tier uses the profile.
    pub fn profile(&self, function: usize, pc: usize) -> Option<[f64; 2]> {
        let counts = self.branches[function][pc].each_ref().map(Cell::get);
        // A way that was never taken is rare, not impossible.
        (self.settings.tier == Tier::WithProfile && counts != [0, 0])
            .then(|| counts.map(|count| count as f64 + 0.5))
    }

    /// Runs `function` from `pc`, with `values` in its first registers and 0 in the others.
    fn interpret(
        &self,
        function: usize,
        pc: usize,
        values: &[u64],
        leaves_loops: bool,
    ) -> Result<Ending, u64> {
        let end = |&(caller, start): &(usize, usize)| start + self.program[caller].types.len();
        let start = self.frames.borrow().last().map_or(0, end);
        let registers = &self.stack[start..end(&(function, start))];
        for (reg, register) in registers.iter().enumerate() {
            register.set(values.get(reg).copied().unwrap_or(0));
        }
        self.frames.borrow_mut().push((function, start));
        let ending = self.run(function, pc, registers, leaves_loops);
        self.frames.borrow_mut().pop();
        ending
    }

    fn run(
        &self,
        index: usize,
        mut pc: usize,
        r: &[Cell<u64>],
        leaves_loops: bool,
    ) -> Result<Ending, u64> {
        let function = &self.program[index];
        let at = |object: Reg, offset| {
            // SAFETY: a register of references holds null or an object.
            (r[object].get() != 0).then(|| unsafe { word(r[object].get(), offset) })
        };
        let field = |object: Reg, value: Reg| at(object, field(function.types[value]));
        let values = |regs: &[Reg]| regs.iter().map(|&reg| r[reg].get()).collect::<Vec<_>>();
        loop {
            let mut label = None;
            match function.code[pc] {
                Op::Const(to, bits) => r[to].set(bits),
                Op::Copy(to, from) => r[to].set(r[from].get()),
                Op::Binary(op, to, a, b) => r[to].set(compute(op, r[a].get(), r[b].get())),
                Op::AddSaturating(to, a, b) => {
                    r[to].set((r[a].get() as i64).saturating_add(r[b].get() as i64) as u64);
                }
                Op::ToFloat(to, from) => r[to].set((r[from].get() as i64 as f64).to_bits()),
                Op::New(to, length) => r[to].set(self.allocate(HEADER + 8 * length)),
                Op::Get(to, object) => r[to].set(field(object, to).map_or(0, Cell::get)),
                Op::Set(object, from) => _ = field(object, from).map(|it| it.set(r[from].get())),
                Op::Log(from) => self.log(function.types[from], r[from].get()),
                Op::Call(to, callee, ref regs) => r[to].set(self.call(callee, &values(regs))?),
                Op::Try(to, callee, ref regs, caught, handler) => {
                    match self.call(callee, &values(regs)) {
                        Ok(result) => r[to].set(result),
                        Err(thrown) => {
                            r[caught].set(thrown);
                            label = Some(handler);
                        }
                    }
                }
                Op::Fold(to, object, callee) => {
                    for offset in (HEADER..at(object, SIZE).map_or(0, Cell::get) as u32).step_by(8)
                    {
                        let element = || at(object, offset).expect("an object has a size");
                        r[to].set(self.call(callee, &[r[to].get(), element().get()])?);
                        element().set(r[to].get());
                    }
                }
                Op::Label(_) => {}
                Op::If(test, a, b, to) => {
                    label = holds(test, r[a].get(), r[b].get()).then_some(to);
                    self.branches[index][pc][usize::from(label.is_none())]
                        .update(|count| count + 1);
                }
                Op::Jump(to) => label = Some(to),
                Op::Return(from) => return Ok(Ending::Return(r[from].get())),
                Op::TailCall(callee, ref regs) => {
                    return Ok(Ending::GoOn(Entry::start(callee), values(regs)));
                }
                Op::Throw(from) => return Err(r[from].get()),
            }
            let next = label.map_or(pc, |label| function.labels[label]);
            let entry = Entry {
                function: index,
                label,
            };
            if next < pc && leaves_loops && self.is_hot(entry) {
                return Ok(Ending::GoOn(entry, r.iter().map(Cell::get).collect()));
            }
            pc = next + 1;
        }
    }

    pub fn log(&self, ty: Type, bits: u64) {
        // Machines differ in which NaN they make.
        let is_nan = ty == Type::F64 && f64::from_bits(bits).is_nan();
        let sum = self.checksum.get().rotate_left(5) ^ if is_nan { 1 } else { bits };
        self.checksum.set(sum.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    }

    pub fn allocate(&self, bytes: u32) -> u64 {
        self.heap.bump(bytes).unwrap_or_else(|| {
            self.native.with_roots(|mut roots| {
                for &(function, start) in self.frames.borrow().iter() {
                    let registers = self.stack[start..]
                        .iter()
                        .zip(&self.program[function].types);
                    roots.extend(registers.filter(|it| *it.1 == Type::Ref).map(|it| it.0));
                }
                // SAFETY: every call in progress, interpreted or compiled, has given its references.
                unsafe { self.heap.collect(&roots, bytes) };
            });
            self.heap.bump(bytes).expect("a collection leaves room")
        })
    }
}

fn compute(op: Binary, a: u64, b: u64) -> u64 {
    let (x, y) = (f64::from_bits(a), f64::from_bits(b));
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div if b as i64 > 0 => (a as i64 / b as i64) as u64,
        Binary::Div => 0,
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
