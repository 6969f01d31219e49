//! Compiled code must do what the interpreter does, on random programs.

use crate::bytecode::{Binary, Function, Op, Reg, Test};
use crate::demo;
use crate::vm::{Settings, Tier, Vm};
use fastrand::Rng;
use tracera::jit::Type::{self, F64, I64, Ref};
use tracera::{Options, PolicyKind, TraceBuilding};

const TYPES: [Type; 3] = [I64, F64, Ref];

/// Writes one function. It ends, as it calls only later functions and each jump back costs fuel.
struct Writer<'a> {
    rng: &'a mut Rng,
    /// Of the registers that ops may choose. Three of the writer's own follow them.
    types: Vec<Type>,
    code: Vec<Op>,
}

impl Writer<'_> {
    fn reg(&mut self, ty: Type) -> Reg {
        let regs: Vec<Reg> = (0..self.types.len())
            .filter(|&reg| self.types[reg] == ty)
            .collect();
        pick(self.rng, &regs)
    }

    fn op(&mut self, later: &[Function], first_later: usize) -> Op {
        let ty = pick(self.rng, &TYPES);
        let number = pick(self.rng, &TYPES[..2]);
        match self.rng.u32(..20) {
            0..2 => Op::Const(self.reg(ty), constant(self.rng, ty)),
            2..4 => Op::Copy(self.reg(ty), self.reg(ty)),
            4..8 => {
                let op = pick(
                    self.rng,
                    &[
                        Binary::Add,
                        Binary::Sub,
                        Binary::Mul,
                        Binary::Xor,
                        Binary::Shr,
                    ],
                );
                Op::Binary(op, self.reg(I64), self.reg(I64), self.reg(I64))
            }
            8..10 => {
                let op = pick(
                    self.rng,
                    &[Binary::FloatAdd, Binary::FloatMul, Binary::FloatDiv],
                );
                Op::Binary(op, self.reg(F64), self.reg(F64), self.reg(F64))
            }
            10 => Op::AddSaturating(self.reg(I64), self.reg(I64), self.reg(I64)),
            11 => Op::ToFloat(self.reg(F64), self.reg(I64)),
            12 => Op::Get(self.reg(ty), self.reg(Ref)),
            13..15 => Op::Set(self.reg(Ref), self.reg(ty)),
            15 => Op::Log(self.reg(number)),
            16 if !later.is_empty() => {
                let index = self.rng.usize(..later.len());
                let params = &later[index].types[..later[index].params];
                let arguments = params.iter().map(|&ty| self.reg(ty)).collect();
                Op::Call(
                    self.reg(later[index].result),
                    first_later + index,
                    arguments,
                )
            }
            _ => Op::New(self.reg(Ref)),
        }
    }

    /// Labels in a row, with branches anywhere among them, so that loops may have several entries.
    fn body(&mut self, later: &[Function], first_later: usize) {
        let [fuel, zero, one] = [0, 1, 2].map(|own| self.types.len() + own);
        self.code.extend([Op::Const(fuel, 6), Op::Const(one, 1)]);
        let labels = self.rng.usize(1..10);
        for label in 0..labels {
            self.code.push(Op::Label(label));
            for _ in 0..self.rng.usize(..12) {
                let op = self.op(later, first_later);
                self.code.push(op);
            }
            let (back, ahead) = (self.rng.usize(..=label), self.rng.usize(label + 1..=labels));
            if self.rng.bool() {
                let tests = [
                    (Test::Less, I64),
                    (Test::Equal, Ref),
                    (Test::FloatLess, F64),
                ];
                let (test, ty) = pick(self.rng, &tests);
                let op = Op::If(test, self.reg(ty), self.reg(ty), ahead);
                self.code.push(op);
            }
            match self.rng.u32(..8) {
                0..3 => self.code.extend([
                    Op::Binary(Binary::Sub, fuel, fuel, one),
                    Op::If(Test::Less, zero, fuel, back),
                ]),
                3 => self.code.push(Op::Jump(ahead)),
                _ => {}
            }
        }
        self.code.push(Op::Label(labels));
    }

    /// Logs most registers, and the numbers of the objects in them.
    fn report(&mut self) {
        let own = self.types.len();
        for reg in 0..own {
            match self.types[reg] {
                _ if self.rng.u32(..4) == 0 => {}
                Ref => self.code.extend([Op::Get(own, reg), Op::Log(own)]),
                _ => self.code.push(Op::Log(reg)),
            }
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn constant(rng: &mut Rng, ty: Type) -> u64 {
    match ty {
        Ref => 0,
        F64 => (f64::from(rng.i8(..)) / 8.0).to_bits(),
        _ => rng.u64(..) >> pick(rng, &[0, 1, 20, 40, 60]),
    }
}

/// Function 0 takes one integer. The others take up to 30 arguments, so some go on the stack.
fn program(rng: &mut Rng) -> Vec<Function> {
    let mut later: Vec<Function> = Vec::new();
    for index in (0..rng.usize(1..5)).rev() {
        let more = rng.usize(..58) >> rng.u32(..3);
        let mut types = TYPES.to_vec();
        types.extend((0..more).map(|_| pick(rng, &TYPES)));
        let params = if index == 0 {
            1
        } else {
            rng.usize(..=types.len().min(30))
        };
        let result = if index == 0 { I64 } else { pick(rng, &TYPES) };
        let mut writer = Writer {
            rng,
            types,
            code: Vec::new(),
        };
        for reg in params..writer.types.len() {
            let (ty, number) = (writer.types[reg], writer.reg(I64));
            match ty {
                Ref => writer.code.extend([Op::New(reg), Op::Set(reg, number)]),
                _ => writer.code.push(Op::Const(reg, constant(writer.rng, ty))),
            }
        }
        writer.body(&later, index + 1);
        writer.report();
        let last = Op::Return(writer.reg(result));
        let Writer {
            mut types,
            mut code,
            ..
        } = writer;
        code.push(last);
        types.extend([I64; 3]);
        later.insert(
            0,
            Function::new(&format!("f{index}"), &types, params, result, code),
        );
    }
    later
}

fn settings(rng: &mut Rng, tier: Tier) -> Settings {
    let mut options = Options::default();
    options.trace_building = pick(rng, TraceBuilding::ALL);
    options.policy = pick(rng, PolicyKind::ALL);
    options.stress = rng.u64(..1000) * rng.u64(..2);
    Settings {
        tier,
        hot: rng.u64(..4),
        room: rng.u64(1..6),
        options,
    }
}

#[test]
fn random_programs_do_what_the_interpreter_does() {
    let seeds = std::env::var("TIERED_PROGRAMS").map_or(150, |count| count.parse().unwrap());
    let (mut failed_guards, mut collections) = (0, 0);
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let program = program(&mut rng);
        let inputs = [(); 5].map(|()| constant(&mut rng, I64));
        let mut run = |tier| {
            let vm = Vm::new(&program, settings(&mut rng, tier));
            let results = inputs.map(|input| (vm.call(0, &[input]), vm.checksum.get()));
            assert_eq!(
                vm.native.traces.borrow().is_empty(),
                tier == Tier::Interpreter
            );
            failed_guards += vm.native.failed_guards.get();
            collections += vm.heap.collections.get();
            results
        };
        let expected = run(Tier::Interpreter);
        for tier in [Tier::WithoutProfile, Tier::WithProfile] {
            assert_eq!(run(tier), expected, "seed {seed}, {tier:?}");
        }
    }
    assert!(failed_guards > seeds && collections > 10 * seeds);
}

#[test]
fn the_demo_collects_and_fails_one_guard() {
    let run = |tier| {
        let vm = Vm::new(
            &demo::program(),
            Settings {
                hot: 2,
                ..settings(&mut Rng::with_seed(1), tier)
            },
        );
        let result = (vm.call(demo::MAIN, &[5, 3000]), vm.checksum.get());
        assert!(vm.heap.collections.get() > 5);
        (result, vm.native.failed_guards.get())
    };
    let (expected, _) = run(Tier::Interpreter);
    assert_eq!(run(Tier::WithoutProfile), (expected, 1));
    assert_eq!(run(Tier::WithProfile), (expected, 1));
}
