//! Compiles what is hot, and calls it from Rust.

use crate::bytecode::{Entry, Op};
use crate::emit::{Ins, emit};
use crate::lower::{gate, lower};
use crate::runtime::Native;
use crate::vm::{Outcome, Vm};
use std::fmt::Write;
use std::time::Instant;
use tracera::jit::{Error, Function};

impl Vm {
    pub fn call_compiled(&self, entry: Entry, values: &[u64]) -> Outcome {
        let native = &self.native;
        let gate = *native.gates.borrow_mut().entry(entry).or_insert_with(|| {
            let start = Instant::now();
            let gate = self.compile(entry);
            native.time.update(|time| time + start.elapsed());
            gate.unwrap_or_else(|error| panic!("{entry:?}: {error}"))
        });
        if entry.label.is_some() {
            native.count(|counts| &mut counts.loop_entries);
        }
        let mut words = [values, &[0]].concat();
        // SAFETY: a gate has this type. It reads the values and writes one word.
        let gate = unsafe { std::mem::transmute::<u64, extern "C" fn(*mut u64) -> u64>(gate) };
        match gate(words.as_mut_ptr()) {
            0 => Ok(words[0]),
            _ => Err(words[0]),
        }
    }

    /// Compiles `hot` and all that it may call, and returns the address of its gate.
    fn compile(&self, hot: Entry) -> Result<u64, Error> {
        let (native, at_loop) = (&self.native, 0.into());
        let cell = |it: Entry| {
            it.label
                .map_or(&native.addresses[it.function], |_| &at_loop)
        };
        let mut wanted = vec![hot];
        while let Some(entry) = wanted.pop() {
            if cell(entry).get() != 0 {
                continue;
            }
            cell(entry).set(native.install(entry.function, &lower(self, entry)?)?);
            let function = &self.program[entry.function];
            let from = entry.label.map(|label| format!(" from label {label}"));
            let name = function.name.clone() + &from.unwrap_or_default();
            let mut text = native.traces.borrow_mut();
            for trace in native.allocator.borrow().traces().iter() {
                let frequency = trace.max_frequency();
                if !trace.is_trivial() {
                    _ = writeln!(text, "  {name}, {trace}, up to {frequency:.2} times a call");
                }
            }
            wanted.extend(function.code.iter().filter_map(|op| match *op {
                Op::Call(_, callee, _) | Op::Try(_, callee, ..) => Some(Entry::start(callee)),
                Op::Fold(.., callee) | Op::TailCall(callee, _) => Some(Entry::start(callee)),
                _ => None,
            }));
        }
        native.install(hot.function, &gate(self, hot, cell(hot).get())?)
    }
}

impl Native {
    /// Returns the address of the code of `function`, which stands for the one of this `index`.
    pub fn install(&self, index: usize, function: &Function<Ins>) -> Result<u64, Error> {
        let code = function.compile(&mut self.allocator.borrow_mut())?;
        let stub = self.stub.as_ptr() as u64;
        let buffer = emit(&code, index, stub, &mut self.table.borrow_mut());
        let address = buffer.as_ptr() as u64;
        self.buffers.borrow_mut().push(buffer);
        Ok(address)
    }
}
