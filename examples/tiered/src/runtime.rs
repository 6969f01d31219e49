//! The ways into compiled code and out of it, and the roots in its frames.

use crate::bytecode::Op;
use crate::emit::{self, Ins};
use crate::heap::word;
use crate::lower::lower;
use crate::vm::Vm;
use dynasmrt::ExecutableBuffer;
use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::time::{Duration, Instant};
use tracera::jit::{Error, Function, Place, Type};
use tracera::{Allocator, Options};

/// A call or a guard in compiled code.
#[derive(Clone)]
pub struct Site {
    /// None in an entry, whose caller is Rust.
    pub function: Option<usize>,
    pub frame_size: u32,
    /// The references at a call, or the live registers of the bytecode at a guard.
    pub places: Vec<Place>,
    /// For a guard: the op at which the interpreter takes over.
    pub resume_at: Option<usize>,
}

impl Site {
    /// # Safety
    ///
    /// `frame` must be the frame pointer of a call that waits at this site.
    unsafe fn slot<'a>(&self, frame: u64, offset: u32) -> &'a Cell<u64> {
        unsafe { word(frame - u64::from(self.frame_size - offset)) }
    }
}

/// What has been compiled.
#[derive(Default)]
pub struct Native {
    allocator: RefCell<Allocator>,
    buffers: RefCell<Vec<ExecutableBuffer>>,
    /// By function: the address of its code, or 0.
    addresses: Vec<Cell<u64>>,
    /// By function: the address of code that calls it with arguments from an array, or 0.
    entries: Vec<Cell<u64>>,
    sites: RefCell<Vec<Site>>,
    /// The frame pointer of each compiled call that waits for Rust.
    waiting: RefCell<Vec<u64>>,
    pub failed_guards: Cell<u64>,
    /// The time spent compiling.
    pub time: Cell<Duration>,
    /// Each compiled function's traces.
    pub traces: RefCell<String>,
}

impl Native {
    pub fn new(functions: usize, options: Options) -> Self {
        Self {
            allocator: Allocator::new(options).into(),
            addresses: vec![Cell::new(0); functions],
            entries: vec![Cell::new(0); functions],
            ..Self::default()
        }
    }

    pub fn call(&self, function: usize) -> Ins {
        Ins::Call(self.addresses[function].as_ptr() as u64)
    }

    pub fn add_site(&self, site: Site) -> u64 {
        let mut sites = self.sites.borrow_mut();
        sites.push(site);
        sites.len() as u64 - 1
    }

    /// Every reference in a compiled frame.
    pub fn roots(&self) -> Vec<&Cell<u64>> {
        let mut roots = Vec::new();
        for mut frame in self.waiting.borrow().iter().copied() {
            // SAFETY: frame pointers lead from one waiting frame to the next, as far as an entry.
            unsafe {
                loop {
                    let site = self.site(frame);
                    // After a guard has failed, the interpreter holds the frame's references.
                    for place in site.places.iter().filter(|_| site.resume_at.is_none()) {
                        let Place::Stack(offset) = *place else {
                            unreachable!("registers are parked, and constants are no roots");
                        };
                        roots.push(site.slot(frame, offset));
                    }
                    if site.function.is_none() {
                        break;
                    }
                    frame = word(frame).get();
                }
            }
        }
        roots
    }

    /// # Safety
    ///
    /// `frame` must be the frame pointer of a call that waits at a site.
    unsafe fn site(&self, frame: u64) -> Site {
        self.sites.borrow()[unsafe { word(frame - 8) }.get() as usize].clone()
    }

    fn wait(&self, frame: u64, work: impl FnOnce() -> u64) -> u64 {
        self.waiting.borrow_mut().push(frame);
        let result = work();
        self.waiting.borrow_mut().pop();
        result
    }
}

impl Vm {
    pub fn call_compiled(&self, function: usize, arguments: &[u64]) -> u64 {
        let entry = &self.native.entries[function];
        if entry.get() == 0 {
            let start = Instant::now();
            let name = &self.program[function].name;
            entry.set(
                self.compile(function)
                    .unwrap_or_else(|error| panic!("{name}: {error}")),
            );
            self.native.time.update(|time| time + start.elapsed());
        }
        let mut words = [arguments, &[0]].concat();
        // SAFETY: `Vm::entry` made code of this type, which reads the arguments and writes one word.
        let entry = unsafe { std::mem::transmute::<u64, extern "C" fn(*mut u64)>(entry.get()) };
        entry(words.as_mut_ptr());
        words[0]
    }

    /// Compiles `hot` and all that it may call, and returns the address of its entry.
    fn compile(&self, hot: usize) -> Result<u64, Error> {
        let mut wanted = vec![hot];
        while let Some(index) = wanted.pop() {
            let (function, address) = (&self.program[index], &self.native.addresses[index]);
            if address.get() != 0 {
                continue;
            }
            address.set(self.install(Some(index), &lower(self, index)?)?);
            let mut text = self.native.traces.borrow_mut();
            for trace in self.native.allocator.borrow().traces().iter() {
                let (name, frequency) = (&function.name, trace.max_frequency());
                if !trace.is_trivial() {
                    _ = writeln!(text, "  {name}, {trace}, up to {frequency:.2} times a call");
                }
            }
            wanted.extend(function.code.iter().filter_map(|op| match *op {
                Op::Call(_, callee, _) => Some(callee),
                _ => None,
            }));
        }
        self.install(None, &self.entry(hot)?)
    }

    fn install(&self, index: Option<usize>, function: &Function<Ins>) -> Result<u64, Error> {
        let code = function.compile(&mut self.native.allocator.borrow_mut())?;
        let buffer = emit::emit(self, index, &code);
        let address = buffer.as_ptr() as u64;
        self.native.buffers.borrow_mut().push(buffer);
        Ok(address)
    }

    /// Takes an array of arguments, calls `function` with them, and puts its result first in it.
    fn entry(&self, function: usize) -> Result<Function<Ins>, Error> {
        let (source, mut f) = (&self.program[function], emit::builder());
        let (array, result) = (f.variable(Type::I64), f.variable(source.result));
        f.arguments(&[array]);
        let mut arguments = Vec::new();
        for (index, &ty) in (0..).zip(&source.types[..source.params]) {
            let argument = f.variable(ty);
            f.inst(Ins::Load(8 * index), &[argument.write(), array.read()]);
            arguments.push(argument);
        }
        f.call(self.native.call(function), &[], &arguments, &[result]);
        f.inst(Ins::Store(0), &[result.read(), array.read()]);
        f.ret(Ins::Return, &[]);
        f.finish()
    }
}

/// Takes the machine and a frame pointer.
type Helper = unsafe extern "C" fn(&Vm, u64) -> u64;

/// The call that makes an object when the heap is full.
pub fn allocate() -> Ins {
    unsafe extern "C" fn allocate(vm: &Vm, frame: u64) -> u64 {
        vm.native.wait(frame, || vm.allocate())
    }
    static CELL: Helper = allocate;
    Ins::Call(&raw const CELL as u64)
}

/// Where the address is stored of the helper that finishes a call after a guard has failed.
pub fn resume() -> u64 {
    unsafe extern "C" fn resume(vm: &Vm, frame: u64) -> u64 {
        // SAFETY: the guard's exit passes its own frame pointer.
        let site = unsafe { vm.native.site(frame) };
        let (function, pc) = site.function.zip(site.resume_at).expect("a guard's site");
        let values = site.places.iter().map(|place| match *place {
            // SAFETY: as above.
            Place::Stack(offset) => unsafe { site.slot(frame, offset) }.get(),
            Place::Constant(bits) => bits,
            Place::Reg(_) => unreachable!("registers are parked"),
        });
        let values = vm.program[function].live(pc).zip(values);
        vm.native.failed_guards.update(|count| count + 1);
        vm.native.wait(frame, || vm.interpret(function, pc, values))
    }
    static CELL: Helper = resume;
    &raw const CELL as u64
}

/// The call that logs a number of this type.
pub fn log(ty: Type) -> Ins {
    extern "C" fn integer(vm: &Vm, number: u64) {
        vm.log(Type::I64, number);
    }
    extern "C" fn float(vm: &Vm, number: f64) {
        vm.log(Type::F64, number.to_bits());
    }
    static INTEGER: extern "C" fn(&Vm, u64) = integer;
    static FLOAT: extern "C" fn(&Vm, f64) = float;
    Ins::Call(match ty {
        Type::F64 => &raw const FLOAT as u64,
        _ => &raw const INTEGER as u64,
    })
}
