//! What compiled code asks of Rust: objects, unwinding, and the interpreter after a failed guard.

use crate::bytecode::{Entry, Function};
use crate::emit::{self, Ins, STACK_POINTER, STUB_BYTES, Stop, result_reg, slot};
use crate::heap::word;
use crate::machine::VM;
use crate::vm::Vm;
use dynasmrt::ExecutableBuffer;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;
use tracera::jit::{Activation, Convention, Place, Table, Type};
use tracera::regalloc2::RegClass;
use tracera::{Allocator, Options};

/// How often each thing has happened in compiled code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub loop_entries: u64,
    pub failed_guards: u64,
    pub throws: u64,
    /// Those that a collection has moved.
    pub derived_pointers: u64,
}

/// What has been compiled.
pub struct Native {
    /// How compiled functions call each other.
    pub convention: Convention,
    pub allocator: RefCell<Allocator>,
    pub stub: ExecutableBuffer,
    pub buffers: RefCell<Vec<ExecutableBuffer>>,
    /// By function: the address of its code, or 0.
    pub addresses: Vec<Cell<u64>>,
    /// The address of the code through which Rust takes each entry.
    pub gates: RefCell<HashMap<Entry, u64>>,
    pub table: RefCell<Table<Stop>>,
    /// The frame pointer of each stub that waits for Rust.
    waiting: RefCell<Vec<u64>>,
    pub counts: Cell<Counts>,
    /// The time spent compiling.
    pub time: Cell<Duration>,
    /// Each compiled function's traces.
    pub traces: RefCell<String>,
}

impl Native {
    pub fn new(program: &[Function], options: Options) -> Self {
        let integers = emit::host().callee_saved().into_iter();
        let most = program.iter().map(|it| it.params as u32).max();
        Self {
            convention: Convention::c(emit::host())
                .preserving(integers.filter(|reg| reg.class() == RegClass::Int))
                .sharing([VM])
                .stack_arguments(8 * most.unwrap_or(0))
                .rooting_arguments(),
            allocator: Allocator::new(options).into(),
            stub: emit::stub(serve as *const () as u64),
            buffers: RefCell::default(),
            addresses: vec![Cell::new(0); program.len()],
            gates: RefCell::default(),
            table: RefCell::default(),
            waiting: RefCell::default(),
            counts: Cell::default(),
            time: Cell::default(),
            traces: RefCell::default(),
        }
    }

    pub fn count(&self, counter: fn(&mut Counts) -> &mut u64) {
        let mut counts = self.counts.get();
        *counter(&mut counts) += 1;
        self.counts.set(counts);
    }

    /// Lets `collect` update every reference in a compiled frame, and moves derived pointers along.
    pub fn with_roots<'a>(&self, collect: impl FnOnce(Vec<&'a Cell<u64>>)) {
        let (table, waiting) = (self.table.borrow(), self.waiting.borrow());
        let (mut roots, mut derived) = (Vec::new(), Vec::new());
        for frame in waiting.iter().flat_map(|&stub| frames(&table, stub)) {
            roots.extend(frame.roots().map(cell));
            let pairs = frame.derived().map(|(at, base)| (cell(at), cell(base)));
            derived.extend(pairs.map(|(at, base)| (at, base, at.get() - base.get())));
        }
        collect(roots);
        for (at, base, offset) in derived {
            at.set(base.get() + offset);
            self.count(|counts| &mut counts.derived_pointers);
        }
    }
}

/// A word of a stub's frame, or one that a walk from there has found.
fn cell<'a>(address: u64) -> &'a Cell<u64> {
    // SAFETY: those frames wait until `serve` returns.
    unsafe { word(address, 0) }
}

/// From the frame that called the stub whose frame pointer is `stub`, up to a gate's.
fn frames(table: &Table<Stop>, stub: u64) -> impl Iterator<Item = Activation<'_, Stop>> {
    let registers = emit::registers().into_iter();
    let stored = registers.map(move |reg| (reg, stub - u64::from(STUB_BYTES - slot(reg))));
    table.walk(stub, stored, |address| cell(address).get())
}

/// Does what the instruction that called the stub stands for, and chooses where the stub goes on.
extern "C" fn serve(vm: &Vm, stub: u64) {
    let native = &vm.native;
    let stored = |offset| cell(stub - u64::from(STUB_BYTES - offset));
    let (stop, mut values);
    {
        // The interpreter may compile more, so the table cannot stay borrowed.
        let table = native.table.borrow();
        let frame = frames(&table, stub)
            .next()
            .expect("the stub's callers are sites");
        stop = frame.site.data;
        values = vec![0; vm.program[stop.function].types.len()];
        for (local, bits) in frame.locals(|address| cell(address).get()) {
            values[local.index] = bits;
        }
    }
    native.waiting.borrow_mut().push(stub);
    // A call that the interpreter has finished returns to the frame above.
    let (outcome, finished) = match stop.op {
        Ins::Allocate(bytes) => (Ok(vm.allocate(bytes)), 0),
        Ins::AddOrExit(pc) | Ins::ExitUnlessPositive(pc) => {
            native.count(|counts| &mut counts.failed_guards);
            (vm.resume(stop.function, pc, values), 1)
        }
        _ => (Err(stored(slot(result_reg(Type::Ref))).get()), 1),
    };
    native.waiting.borrow_mut().pop();

    let table = native.table.borrow();
    let next = frames(&table, stub)
        .skip(finished)
        .find_map(|frame| match outcome {
            Ok(_) => Some((frame.return_address, frame)),
            Err(_) => Some((frame.site.data.handler?, frame)),
        });
    let (address, frame) = next.expect("a gate catches all");
    for reg in emit::registers() {
        let saved = frame.address(Place::Reg(reg)).expect("the stub stores all");
        stored(slot(reg)).set(cell(saved).get());
    }
    let ty = match outcome {
        Ok(_) if finished > 0 => vm.program[stop.function].result,
        _ => Type::Ref,
    };
    stored(slot(result_reg(ty))).set(outcome.unwrap_or_else(|thrown| {
        native.count(|counts| &mut counts.throws);
        thrown
    }));
    stored(STACK_POINTER).set(frame.stack_pointer());
    cell(stub).set(frame.frame_pointer);
    cell(stub + 8).set(address);
}

/// The address of the C function that logs a number of this type.
pub fn log(ty: Type) -> u64 {
    extern "C" fn integer(vm: &Vm, number: u64) {
        vm.log(Type::I64, number);
    }
    extern "C" fn float(vm: &Vm, number: f64) {
        vm.log(Type::F64, number.to_bits());
    }
    match ty {
        Type::F64 => float as *const () as u64,
        _ => integer as *const () as u64,
    }
}
