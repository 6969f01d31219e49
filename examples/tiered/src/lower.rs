//! Describes a bytecode function to tracera.

use crate::bytecode::{Binary::Add, Op};
use crate::emit::{self, Ins};
use crate::{heap::field, machine, runtime, vm::Vm};
use tracera::jit::{Error, Function, Type};

pub fn lower(vm: &Vm, index: usize) -> Result<Function<Ins>, Error> {
    let (source, mut f) = (&vm.program[index], emit::builder());
    let r: Vec<_> = source.types.iter().map(|&ty| f.variable(ty)).collect();
    let (this, frame) = (f.variable(Type::I64), f.variable(Type::I64));
    let labels: Vec<_> = source.labels.iter().map(|_| f.block()).collect();
    let (arguments, locals) = r.split_at(source.params);
    f.arguments(arguments);
    locals.iter().for_each(|&local| f.constant(local, 0));
    f.constant(this, vm as *const Vm as u64);

    for (pc, op) in source.code.iter().enumerate() {
        let live = source.live(pc).map(|reg| r[reg]);
        match *op {
            Op::Const(to, bits) => f.constant(r[to], bits),
            Op::Copy(to, from) => f.copy(r[to], r[from]),
            Op::Binary(op, to, a, b) => {
                f.inst(Ins::Binary(op), &machine::binary(op, r[to], r[a], r[b]));
            }
            Op::AddSaturating(to, a, b) => {
                let operands = machine::binary(Add, r[to], r[a], r[b]);
                f.inst(Ins::AddOrExit(pc), &operands).state(live);
            }
            Op::ToFloat(to, a) => _ = f.inst(Ins::ToFloat, &[r[to].write(), r[a].read()]),
            Op::Get(to, object) => {
                let operands = [r[to].write(), r[object].read()];
                f.inst(Ins::ExitIfNull(pc), &operands[1..]).state(live);
                f.inst(Ins::Load(field(r[to].ty())), &operands);
            }
            Op::Set(object, from) => {
                let operands = [r[from].read(), r[object].read()];
                f.inst(Ins::ExitIfNull(pc), &operands[1..]).state(live);
                f.inst(Ins::Store(field(r[from].ty())), &operands);
            }
            Op::New(to) => {
                let (done, full) = (f.block(), f.block());
                let operands = [r[to].write().throughout(), this.read()];
                f.branch(Ins::Bump, &operands, &[done, full]);
                f.cold(full);
                f.start(full);
                f.inst(Ins::FramePointer, &[frame.write()]);
                f.call(runtime::allocate(), &[], &[this, frame], &[r[to]])
                    .safepoint();
                f.jump(done);
                f.start(done);
            }
            Op::Log(a) => _ = f.call(runtime::log(r[a].ty()), &[], &[this, r[a]], &[]),
            Op::Call(to, callee, ref arguments) => {
                let arguments: Vec<_> = arguments.iter().map(|&reg| r[reg]).collect();
                f.call(vm.native.call(callee), &[], &arguments, &[r[to]])
                    .safepoint();
            }
            Op::If(test, a, b, label) => {
                let targets = [labels[label], f.block()];
                let branch = f.branch(Ins::If(test), &[r[a].read(), r[b].read()], &targets);
                if let Some(counts) = vm.profile(index, pc) {
                    branch.weights(&counts);
                }
                f.start(targets[1]);
            }
            Op::Label(label) => f.enter(labels[label]),
            Op::Jump(label) => f.jump(labels[label]),
            Op::Return(from) => f.ret(Ins::Return, &[r[from]]),
        }
    }
    f.finish()
}
