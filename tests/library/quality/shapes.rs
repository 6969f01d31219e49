//! Everyday shapes of code on which an allocator can fall off a cliff.

use tracera::jit::{Block, Builder, Type, Variable};
use tracera::lir::Problem;
use tracera::target::Target;

pub const TARGETS: [Target; 2] = [Target::X86_64SystemV, Target::Aarch64];

/// A function that loads its variables at the start and stores them at the end.
struct Shape {
    f: Builder<&'static str>,
    target: Target,
    context: Variable,
    count: Variable,
    variables: Vec<Variable>,
}

impl Shape {
    fn new(target: Target, live: usize, ty: Type) -> Self {
        let mut f = Builder::new(target);
        let (context, count) = (f.variable(Type::I64), f.variable(Type::I64));
        f.arguments(&[context, count]);
        let variables: Vec<_> = (0..live).map(|_| f.variable(ty)).collect();
        for variable in &variables {
            f.inst("load", &[variable.write(), context.read()]);
        }
        Self {
            f,
            target,
            context,
            count,
            variables,
        }
    }

    fn finish(mut self, name: &str) -> Problem {
        for variable in &self.variables {
            self.f
                .inst("store", &[variable.read(), self.context.read()]);
        }
        self.f.ret("ret", &[]);
        let mut problem = self.f.finish().unwrap().to_lir();
        problem.set_name(format!(
            "{name}-{}",
            self.target.to_string().split('-').next().unwrap()
        ));
        problem
    }

    fn variable(&self, index: usize) -> Variable {
        self.variables[index % self.variables.len()]
    }

    /// Integer instructions on x86-64 overwrite their first input.
    fn update(&mut self, to: Variable, with: Variable) {
        let reuses = self.target == Target::X86_64SystemV && to.ty() == Type::I64;
        let result = if reuses {
            to.write().reusing(1)
        } else {
            to.write()
        };
        self.f.inst("add", &[result, to.read(), with.read()]);
    }

    fn add(&mut self, to: usize, with: usize) {
        self.update(self.variable(to), self.variable(with));
    }

    fn ring(&mut self, start: usize, count: usize) {
        (0..count).for_each(|i| self.add(start + i, start + (i + 1) % count));
    }

    fn call(&mut self) {
        self.f.call("call", &[], &[self.context], &[]);
    }

    /// Branches to `target`, or goes on.
    fn leave_if(&mut self, tested: Variable, target: Block) {
        let next = self.f.block();
        self.f.branch("test", &[tested.read()], &[target, next]);
        self.f.start(next);
    }

    fn when(&mut self, tested: Variable, arm: impl FnOnce(&mut Self)) {
        self.region(|shape, end| {
            shape.leave_if(tested, end);
            arm(shape);
        });
    }

    /// `body` may jump to the block after it.
    fn region(&mut self, body: impl FnOnce(&mut Self, Block)) {
        let end = self.f.block();
        body(self, end);
        self.f.enter(end);
    }

    fn repeat(&mut self, counter: Variable, body: impl FnOnce(&mut Self)) {
        let head = self.f.block();
        self.f.enter(head);
        body(self);
        self.update(counter, counter);
        self.leave_if(counter, head);
    }

    fn repeat_briefly(&mut self, body: impl FnOnce(&mut Self)) {
        let counter = self.f.variable(Type::I64);
        self.f.inst("trips", &[counter.write()]);
        self.repeat(counter, body);
    }
}

pub fn calls_in_try(target: Target, calls: usize) -> Problem {
    let mut shape = Shape::new(target, 10, Type::I64);
    shape.repeat(shape.count, |shape| {
        shape.region(|shape, handler| {
            for i in 0..calls {
                shape.add(i, i + 3);
                let normal = shape.f.block();
                let context = shape.context.read().anywhere().throughout();
                let call = shape.f.branch("try_call", &[context], &[handler, normal]);
                call.clobbers(tracera::regalloc2::PRegSet::from(&target.machine_env()));
                shape.f.start(normal);
            }
        });
    });
    shape.finish("calls-in-try")
}

fn checked_calls(target: Target, calls: usize) -> Problem {
    let mut shape = Shape::new(target, 8, Type::I64);
    shape.repeat(shape.count, |shape| {
        shape.region(|shape, out| {
            for i in 0..calls {
                let (argument, result) = (shape.variable(i + 1), shape.variable(i));
                shape
                    .f
                    .call("call", &[], &[shape.context, argument], &[result]);
                shape.leave_if(result, out);
            }
        });
    });
    shape.finish("checked-calls")
}

fn float_interpreter(target: Target, arms: usize) -> Problem {
    let mut shape = Shape::new(target, 12, Type::F64);
    let (head, done) = (shape.f.block(), shape.f.block());
    shape.f.enter(head);
    shape.update(shape.count, shape.count);
    shape.leave_if(shape.count, done);
    let cases: Vec<_> = (0..arms).map(|_| shape.f.block()).collect();
    shape.f.branch("switch", &[shape.count.read()], &cases);
    for (i, &case) in cases.iter().enumerate() {
        shape.f.start(case);
        shape.add(5 * i, 7 * i + 1);
        if i % 5 < 2 {
            shape.call();
        }
        shape.f.jump(head);
    }
    shape.f.start(done);
    shape.finish("float-interpreter")
}

/// An interpreter whose arms meet before the back edge. A quarter of them call.
pub fn latched_interpreter(target: Target, arms: usize) -> Problem {
    let mut shape = Shape::new(target, 8, Type::F64);
    shape.repeat(shape.count, |shape| {
        shape.region(|shape, latch| {
            let cases: Vec<_> = (0..arms).map(|_| shape.f.block()).collect();
            shape.f.branch("switch", &[shape.count.read()], &cases);
            for (i, &case) in cases.iter().enumerate() {
                shape.f.start(case);
                shape.add(i / 4, 3 * i + 1);
                shape.add(5 * i, i / 2);
                if i % 4 == 0 {
                    shape.call();
                }
                if i + 1 < arms {
                    shape.f.jump(latch);
                }
            }
        });
    });
    shape.finish("latched-interpreter")
}

fn guarded_calls(target: Target, calls: usize, live: usize, ty: Type) -> Problem {
    let mut shape = Shape::new(target, live, ty);
    for i in 0..calls {
        shape.add(i, 5 * i + 3);
        shape.when(shape.variable(i), Shape::call);
    }
    shape.finish(&format!("guarded-calls-{calls}"))
}

fn conditional_swaps(target: Target, swaps: usize) -> Problem {
    let mut shape = Shape::new(target, 20, Type::I64);
    for i in 0..swaps {
        shape.when(shape.count, |shape| {
            let (a, b, spare) = (
                shape.variable(i),
                shape.variable(7 * i + 3),
                shape.f.variable(Type::I64),
            );
            shape.call();
            [(spare, a), (a, b), (b, spare)]
                .into_iter()
                .for_each(|(to, from)| shape.f.copy(to, from));
        });
    }
    shape.finish("conditional-swaps")
}

fn short_inner_loops(target: Target, size: usize) -> Problem {
    let mut shape = Shape::new(target, 3 * size, Type::I64);
    shape.repeat(shape.count, |shape| {
        shape.ring(0, size);
        shape.repeat_briefly(|shape| {
            shape.ring(size, size);
            shape.repeat_briefly(|shape| shape.ring(2 * size, size));
        });
    });
    shape.finish(&format!("short-inner-loops-{size}"))
}

pub fn seeded_counter(target: Target) -> Problem {
    let mut shape = Shape::new(target, 1, Type::I64);
    let counter = shape.f.variable(Type::I64);
    shape.f.copy(counter, shape.count);
    shape.repeat(counter, |shape| shape.update(shape.variable(0), counter));
    shape.f.inst("store", &[shape.count.read()]);
    shape.finish("seeded-counter")
}

/// A loop that uses eight of many values.
pub fn many_live(target: Target, live: usize) -> Problem {
    let mut shape = Shape::new(target, live, Type::I64);
    shape.repeat(shape.count, |shape| {
        shape.when(shape.count, |shape| shape.ring(0, 4));
        shape.when(shape.count, |shape| shape.ring(4, 4));
    });
    shape.finish("many-live")
}

/// A loop that calls at each step, and may then leave through a block that saves what is live.
fn suspending(target: Target, steps: usize) -> Problem {
    let mut shape = Shape::new(target, 12, Type::I64);
    shape.repeat(shape.count, |shape| {
        for _ in 0..steps {
            let (variables, context) = (shape.variables.clone(), shape.context);
            variables
                .iter()
                .for_each(|variable| _ = shape.f.inst("load", &[variable.write()]));
            shape.call();
            let next = shape.f.block();
            shape.leave_if(context, next);
            variables
                .iter()
                .for_each(|variable| _ = shape.f.inst("save", &[variable.read()]));
            shape.f.ret("ret", &[]);
            shape.f.start(next);
        }
    });
    shape.finish("suspending")
}

/// A decoder that can leave at each step with its state, and resume there.
fn resumable(target: Target, steps: usize) -> Problem {
    let mut shape = Shape::new(target, 30, Type::I64);
    let states: Vec<_> = (0..steps).map(|_| shape.f.block()).collect();
    shape.region(|shape, save| {
        shape.f.branch("switch", &[shape.count.read()], &states);
        shape.f.start(states[0]);
        for (i, &next) in states.iter().enumerate().skip(1) {
            shape.add(7 * i, 11 * i + 2);
            shape.leave_if(shape.variable(7 * i), save);
            shape.f.enter(next);
        }
    });
    shape.finish("resumable")
}

pub fn all() -> Vec<Problem> {
    let of_target = |target| {
        [
            calls_in_try(target, 100),
            checked_calls(target, 200),
            float_interpreter(target, 60),
            guarded_calls(target, 200, 14, Type::F64),
            guarded_calls(target, 30, 10, Type::I64),
            conditional_swaps(target, 12),
            short_inner_loops(target, 6),
            short_inner_loops(target, 10),
            seeded_counter(target),
            many_live(target, 528),
            suspending(target, 100),
            resumable(target, 40),
            latched_interpreter(target, 200),
        ]
    };
    TARGETS.into_iter().flat_map(of_target).collect()
}
