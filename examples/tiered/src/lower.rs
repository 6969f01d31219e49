//! Describes a bytecode function to tracera, and the way into it from Rust.

use crate::bytecode::{Binary, Entry, Op, Test};
use crate::emit::{Ins, host, result_reg};
use crate::heap::{HEADER, SIZE, field};
use crate::machine::{self, SCRATCH, VM};
use crate::{runtime, vm::Vm};
use tracera::jit::Type::{self, Derived, I64, Ref};
use tracera::jit::{Builder, Error, Function, Operand, Variable};

pub fn lower(vm: &Vm, entry: Entry) -> Result<Function<Ins>, Error> {
    let (source, own) = (&vm.program[entry.function], &vm.native.convention);
    let mut builder = Builder::with_convention(own.clone());
    let f = &mut builder;
    f.reserve(SCRATCH);
    let this = f.pinned(I64, VM);
    let r: Vec<_> = source.types.iter().map(|&ty| f.variable(ty)).collect();
    let all = |regs: &[usize]| regs.iter().map(|&reg| r[reg]).collect::<Vec<_>>();
    let locals = f.locals(&r);
    let labels: Vec<_> = source.labels.iter().map(|_| f.block()).collect();

    let (given, others) = r.split_at(entry.types(&vm.program).len());
    f.arguments(given);
    others.iter().for_each(|&local| f.constant(local, 0));
    // To enter a running loop, jump there. What can then not be reached is dropped.
    let start = f.block();
    f.jump(entry.label.map_or(start, |label| labels[label]));
    f.start(start);

    for (pc, op) in source.code.iter().enumerate() {
        let guard = |f: &mut Builder<Ins>, reg: usize| {
            f.inst(Ins::ExitUnlessPositive(pc), &[r[reg].read()])
                .live_state(locals);
        };
        match *op {
            Op::Const(to, bits) => f.constant(r[to], bits),
            Op::Copy(to, from) => f.copy(r[to], r[from]),
            Op::Binary(op, to, a, b) => {
                if op == Binary::Div {
                    guard(f, b);
                }
                binary(f, op, r[to], r[a], r[b]);
            }
            Op::AddSaturating(to, a, b) => {
                let ([sum, a, b], _) = machine::binary(Binary::Add, r[to], r[a], r[b]);
                let operands = [sum.reusing(1).undone_on_exit(), a, b];
                f.inst(Ins::AddOrExit(pc), &operands).live_state(locals);
            }
            Op::ToFloat(to, a) => _ = f.inst(Ins::ToFloat, &[r[to].write(), r[a].read()]),
            Op::Get(to, object) => {
                guard(f, object);
                f.inst(
                    Ins::Load(field(r[to].ty())),
                    &[r[to].write(), r[object].read()],
                );
            }
            Op::Set(object, from) => {
                guard(f, object);
                f.inst(
                    Ins::Store(field(r[from].ty())),
                    &[r[from].read(), r[object].read()],
                );
            }
            Op::New(to, length) => {
                let (bytes, done, full) = (HEADER + 8 * length, f.block(), f.block());
                f.branch(
                    Ins::Bump(bytes),
                    &[r[to].write().throughout(), this.read()],
                    &[done, full],
                );
                f.cold(full);
                f.start(full);
                f.inst(
                    Ins::Allocate(bytes),
                    &[r[to].write().fixed(result_reg(Ref))],
                )
                .safepoint();
                f.enter(done);
                let size = constant(f, I64, bytes.into());
                f.inst(Ins::Store(SIZE), &[size.read(), r[to].read()]);
            }
            Op::Log(a) => {
                let log = constant(f, I64, runtime::log(r[a].ty()));
                f.call(Ins::Call, &[log.read()], &[this, r[a]], &[])
                    .no_safepoint();
            }
            Op::Call(to, callee, ref regs) | Op::Try(to, callee, ref regs, ..) => {
                let code = code_of(f, vm, callee);
                let call = f.call_by(own, Ins::Call, &code, &all(regs), &[r[to]]);
                if let Op::Try(.., caught, handler) = *op {
                    call.catch(labels[handler], &[r[caught]]);
                }
            }
            Op::Fold(to, object, callee) => {
                let [at, end, size, element] =
                    [Derived, Derived, I64, I64].map(|ty| f.variable(ty));
                let [header, step] = [HEADER.into(), 8].map(|bits| constant(f, I64, bits));
                let [test, body, done] = [(); 3].map(|()| f.block());
                guard(f, object);
                f.inst(Ins::Load(SIZE), &[size.write(), r[object].read()]);
                binary(f, Binary::Add, end, r[object], size);
                binary(f, Binary::Add, at, r[object], header);
                f.enter(test);
                f.branch(
                    Ins::If(Test::Equal),
                    &[at.read(), end.read()],
                    &[done, body],
                );
                f.start(body);
                f.inst(Ins::Load(0), &[element.write(), at.read()]);
                let code = code_of(f, vm, callee);
                f.call_by(own, Ins::Call, &code, &[r[to], element], &[r[to]]);
                f.inst(Ins::Store(0), &[r[to].read(), at.read()]);
                binary(f, Binary::Add, at, at, step);
                f.jump(test);
                f.start(done);
            }
            Op::If(test, a, b, label) => {
                let b = match test {
                    Test::FloatLess => r[b].read(),
                    _ => r[b].read().or_immediate(machine::is_immediate),
                };
                let targets = [labels[label], f.block()];
                let branch = f.branch(Ins::If(test), &[r[a].read(), b], &targets);
                if let Some(counts) = vm.profile(entry.function, pc) {
                    branch.weights(&counts);
                }
                f.start(targets[1]);
            }
            Op::Label(label) => f.enter(labels[label]),
            Op::Jump(label) => f.jump(labels[label]),
            Op::Return(from) => f.ret(Ins::Return, &[r[from]]),
            Op::TailCall(callee, ref regs) => {
                let code = code_of(f, vm, callee);
                f.tail_call(own, Ins::TailCall, &code, &all(regs));
            }
            Op::Throw(from) => {
                _ = f.branch(Ins::Throw, &[r[from].read().fixed(result_reg(Ref))], &[])
            }
        }
    }
    builder.finish()
}

/// A C function that calls the code of `entry`, at `address`, with the values in an array. It puts
/// the result or the exception first in that array, and returns whether it is an exception.
pub fn gate(vm: &Vm, entry: Entry, address: u64) -> Result<Function<Ins>, Error> {
    let mut f = Builder::new(host());
    f.reserve(SCRATCH);
    let types = [I64, vm.program[entry.function].result, Ref];
    let ([array, result, thrown], handler) = (types.map(|ty| f.variable(ty)), f.block());
    f.arguments(&[array]);
    let this = f.pinned(I64, VM);
    f.constant(this, vm as *const Vm as u64);
    let mut values = Vec::new();
    for (index, &ty) in (0..).zip(entry.types(&vm.program)) {
        let value = f.variable(ty);
        f.inst(Ins::Load(8 * index), &[value.write(), array.read()]);
        values.push(value);
    }
    let code = [constant(&mut f, I64, address).read()];
    f.call_by(&vm.native.convention, Ins::Call, &code, &values, &[result])
        .catch(handler, &[thrown]);
    let finish = |f: &mut Builder<Ins>, value: Variable, has_thrown| {
        f.inst(Ins::Store(0), &[value.read(), array.read()]);
        let has_thrown = constant(f, I64, has_thrown);
        f.ret(Ins::Return, &[has_thrown]);
    };
    finish(&mut f, result, 0);
    f.start(handler);
    finish(&mut f, thrown, 1);
    f.finish()
}

pub fn constant(f: &mut Builder<Ins>, ty: Type, bits: u64) -> Variable {
    let variable = f.variable(ty);
    f.constant(variable, bits);
    variable
}

fn binary(f: &mut Builder<Ins>, op: Binary, to: Variable, a: Variable, b: Variable) {
    let (operands, clobber) = machine::binary(op, to, a, b);
    f.inst(Ins::Binary(op), &operands).clobbers(clobber);
}

/// Loads the address of a function, which may be compiled only after this one.
fn code_of(f: &mut Builder<Ins>, vm: &Vm, function: usize) -> [Operand; 1] {
    let code = constant(f, I64, vm.native.addresses[function].as_ptr() as u64);
    f.inst(Ins::Load(0), &[code.write(), code.read()]);
    [code.read()]
}
