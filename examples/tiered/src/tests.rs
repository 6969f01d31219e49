//! Compiled code must do what the interpreter does, on random programs.

use crate::bytecode::{Binary, Function, Op, Reg, Test};
use crate::emit::{self, Ins};
use crate::vm::{Settings, Tier, Vm};
use crate::{demo, heap::word};
use fastrand::Rng;
use tracera::jit::Type::{self, F64, I64, Ref};
use tracera::{Options, PolicyKind, TraceBuilding};

const TYPES: [Type; 3] = [I64, F64, Ref];

/// Writes one function. It ends, as it calls only later functions and each jump back costs fuel.
struct Writer<'a> {
    rng: &'a mut Rng,
    /// Of the registers that ops may choose. Three of the writer's own follow them.
    types: Vec<Type>,
    result: Type,
    code: Vec<Op>,
    /// The functions that it may call, and the number of the first.
    later: &'a [Function],
    first_later: usize,
}

impl Writer<'_> {
    fn reg(&mut self, ty: Type) -> Reg {
        let regs: Vec<Reg> = (0..self.types.len())
            .filter(|&reg| self.types[reg] == ty)
            .collect();
        pick(self.rng, &regs)
    }

    /// A function that `fits`, with its result's type and arguments for it.
    fn callee(&mut self, fits: impl Fn(&Function) -> bool) -> Option<(usize, Type, Vec<Reg>)> {
        let fitting = (self.first_later..).zip(self.later).filter(|it| fits(it.1));
        let (index, callee) = self.rng.choice(fitting.collect::<Vec<_>>())?;
        let arguments = callee.types[..callee.params].iter().map(|&ty| self.reg(ty));
        Some((index, callee.result, arguments.collect()))
    }

    /// An exception may go to the label `handler`.
    fn op(&mut self, handler: usize) -> Op {
        let ty = pick(self.rng, &TYPES);
        let number = pick(self.rng, &TYPES[..2]);
        match self.rng.u32(..23) {
            0..2 => Op::Const(self.reg(ty), constant(self.rng, ty)),
            2..4 => Op::Copy(self.reg(ty), self.reg(ty)),
            4..8 => {
                let op = pick(
                    self.rng,
                    &[
                        Binary::Add,
                        Binary::Sub,
                        Binary::Mul,
                        Binary::Div,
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
            16 if let Some((callee, ty, arguments)) = self.callee(|_| true) => {
                Op::Call(self.reg(ty), callee, arguments)
            }
            17 if let Some((callee, ty, arguments)) = self.callee(|_| true) => {
                Op::Try(self.reg(ty), callee, arguments, self.reg(Ref), handler)
            }
            18 if let Some((callee, ..)) = self.callee(folds) => {
                Op::Fold(self.reg(I64), self.reg(Ref), callee)
            }
            _ => Op::New(self.reg(Ref), self.rng.u32(..4)),
        }
    }

    /// Labels in a row, with branches anywhere among them, so that loops may have several entries.
    fn body(&mut self) {
        let [fuel, zero, one] = [0, 1, 2].map(|own| self.types.len() + own);
        self.code.extend([Op::Const(fuel, 6), Op::Const(one, 1)]);
        let labels = self.rng.usize(1..10);
        for label in 0..labels {
            self.code.push(Op::Label(label));
            for _ in 0..self.rng.usize(..12) {
                let handler = self.rng.usize(label + 1..=labels);
                let op = self.op(handler);
                self.code.push(op);
            }
            let (back, ahead) = (self.rng.usize(..=label), self.rng.usize(label + 1..=labels));
            let (forks, result) = (self.rng.bool(), self.result);
            if forks {
                let tests = [
                    (Test::Less, I64),
                    (Test::Equal, I64),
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
                4 if forks && self.first_later > 1 => {
                    let thrown = self.reg(Ref);
                    self.code.push(Op::Throw(thrown));
                }
                5 if forks && let Some(call) = self.callee(|it| it.result == result) => {
                    self.code.push(Op::TailCall(call.0, call.2));
                }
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

fn folds(function: &Function) -> bool {
    function.types[..function.params] == [I64; 2] && function.result == I64
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn constant(rng: &mut Rng, ty: Type) -> u64 {
    match ty {
        Ref => 0,
        F64 => (f64::from(rng.i8(..)) / 8.0).to_bits(),
        _ => rng.u64(..) >> pick(rng, &[0, 1, 20, 32, 52, 60]),
    }
}

/// Function 0 takes one integer. The others take up to 30 arguments, so some go on the stack.
fn program(rng: &mut Rng) -> Vec<Function> {
    let mut later: Vec<Function> = Vec::new();
    for index in (0..rng.usize(1..5)).rev() {
        let more = rng.usize(..58) >> rng.u32(..3);
        let mut types = TYPES.to_vec();
        types.extend((0..more).map(|_| pick(rng, &TYPES)));
        types.insert(0, I64);
        let (params, result) = match index {
            0 => (1, I64),
            _ if rng.u32(..3) == 0 => (2, I64),
            _ => (rng.usize(..=types.len().min(30)), pick(rng, &TYPES)),
        };
        let mut writer = Writer {
            rng,
            types,
            result,
            code: Vec::new(),
            later: &later,
            first_later: index + 1,
        };
        for reg in params..writer.types.len() {
            let (ty, number) = (writer.types[reg], writer.reg(I64));
            match ty {
                Ref => writer.code.extend([Op::New(reg, 2), Op::Set(reg, number)]),
                _ => writer.code.push(Op::Const(reg, constant(writer.rng, ty))),
            }
        }
        writer.body();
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
        laps: rng.u64(..12),
        room: rng.u64(..300),
        options,
    }
}

#[test]
fn random_programs_do_what_the_interpreter_does() {
    let seeds = std::env::var("TIERED_PROGRAMS").map_or(150, |count| count.parse().unwrap());
    let mut totals = [0; 5];
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let program = program(&mut rng);
        let inputs = [(); 5].map(|()| constant(&mut rng, I64));
        let mut run = |tier| {
            let vm = Vm::new(&program, settings(&mut rng, tier));
            // SAFETY: an exception is null or an object.
            let number = |thrown| (thrown != 0).then(|| unsafe { word(thrown, 0) }.get());
            let results = inputs.map(|it| (vm.call(0, &[it]).map_err(number), vm.checksum.get()));
            let is_compiled = !vm.native.traces.borrow().is_empty();
            assert_eq!(is_compiled, tier != Tier::Interpreter);
            let counts = vm.native.counts.get();
            let seen = [
                counts.failed_guards,
                counts.throws,
                counts.loop_entries,
                counts.derived_pointers,
                vm.heap.collections.get() / 10,
            ];
            totals = std::array::from_fn(|index| totals[index] + seen[index]);
            results
        };
        let expected = run(Tier::Interpreter);
        for tier in [Tier::WithoutProfile, Tier::WithProfile] {
            assert_eq!(run(tier), expected, "seed {seed}, {tier:?}");
        }
    }
    assert!(totals.iter().all(|&total| total > seeds / 4), "{totals:?}");
}

/// A machine that compiles a function at its first call, or else a loop after 100 laps.
fn eager(program: &[Function], tier: Tier, hot: u64) -> Box<Vm> {
    let options = Options::default();
    Vm::new(
        program,
        Settings {
            tier,
            hot,
            laps: 100,
            room: 100,
            options,
        },
    )
}

#[test]
fn the_demo_enters_loops_throws_moves_derived_pointers_and_fails_one_guard() {
    let run = |tier| {
        let vm = eager(&demo::program(), tier, 2);
        let result = (vm.call(demo::MAIN, &[400, 200]), vm.checksum.get());
        (result, vm.native.counts.get())
    };
    let (expected, _) = run(Tier::Interpreter);
    for (result, counts) in [Tier::WithoutProfile, Tier::WithProfile].map(run) {
        assert_eq!((result, counts.failed_guards), (expected, 1));
        assert!(counts.loop_entries > 1 && counts.throws > 0 && counts.derived_pointers > 0);
    }
}

/// With a frame for each call, either would overflow the stack.
#[test]
fn tail_calls_with_stack_arguments_take_no_stack_even_past_a_failing_guard() {
    for divisor in [1, 0] {
        let (left, k) = (0, 12);
        let code = vec![
            Op::If(Test::Equal, left, k, 0),
            Op::Const(k, 1),
            Op::Binary(Binary::Sub, left, left, k),
            Op::Binary(Binary::Div, k, k, 1),
            Op::Binary(Binary::Add, 11, 11, k),
            Op::TailCall(0, [0, 1, 11].into_iter().chain(2..11).collect()),
            Op::Label(0),
            Op::Return(9),
        ];
        let program = [Function::new("spin", &[I64; 13], 12, I64, code)];
        let arguments: Vec<u64> = [200_000, divisor].into_iter().chain(2..12).collect();
        let result = eager(&program, Tier::WithoutProfile, 0).call(0, &arguments);
        assert_eq!(result, Ok(9 + 20_000 * divisor));
    }
}

/// The third argument arrives in rdx on x86-64, which the division overwrites.
#[test]
fn a_divisor_outlasts_the_clobber() {
    let code = vec![Op::Binary(Binary::Div, 1, 0, 2), Op::Return(1)];
    let vm = eager(
        &[Function::new("div", &[I64; 3], 3, I64, code)],
        Tier::WithoutProfile,
        0,
    );
    assert_eq!(vm.call(0, &[-84i64 as u64, 0, 2]), Ok(-42i64 as u64));
}

#[test]
fn a_variadic_call_from_a_probed_frame_reaches_the_c_library() {
    unsafe extern "C" {
        fn snprintf(to: *mut u8, size: usize, format: *const u8, ...) -> i32;
    }
    let (mut text, format) = ([0u8; 100], "%ld %g ".repeat(10) + "\0");
    let mut f = tracera::jit::Builder::new(emit::host());
    f.reserve(crate::machine::SCRATCH);
    f.stack_space(20_000);
    let [to, format_at] = [text.as_mut_ptr(), format.as_ptr().cast_mut()].map(|it| it as u64);
    let named = [snprintf as *const () as u64, to, 100, format_at].map(|bits| (I64, bits));
    let extra = (0..10).flat_map(|n| [(I64, n), (F64, (n as f64 + 0.5).to_bits())]);
    let all = named.into_iter().chain(extra);
    let all: Vec<_> = all
        .map(|(ty, bits)| crate::lower::constant(&mut f, ty, bits))
        .collect();
    let convention = tracera::jit::Convention::c(emit::host()).variadic(3);
    f.call_by(&convention, Ins::Call, &[all[0].read()], &all[1..], &[]);
    f.ret(Ins::Return, &[]);
    let vm = eager(&[], Tier::WithoutProfile, 0);
    let address = vm.native.install(0, &f.finish().unwrap()).unwrap();
    // SAFETY: the code takes nothing, and writes at most 100 bytes to `text`.
    unsafe { std::mem::transmute::<u64, extern "C" fn()>(address)() };
    let expected: String = (0..10).map(|n| format!("{n} {n}.5 ")).collect();
    assert_eq!(text[..expected.len()], *expected.as_bytes());
}
