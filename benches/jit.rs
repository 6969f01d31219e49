//! What `tracera::jit` adds to the allocator's time, and how that grows with the function.
//!
//!     cargo bench -p tracera --bench jit

use std::time::Instant;
use tracera::jit::{Builder, Type, Variable};
use tracera::regalloc2::Function;
use tracera::{Allocator, target::Target};

type Shape = fn(&mut Builder<()>, usize) -> Vec<Variable>;

/// Each repeats something `n` times, and returns the variables that stay live to the end.
const SHAPES: [(&str, Shape); 8] = [
    ("arithmetic in diamonds, with no marks", |f, n| {
        let all = set(f, Type::I64, 20);
        for index in 0..n {
            let [to, a, b] = [1, 3, 7].map(|step| all[index * step % 20]);
            f.inst((), &[a.write(), a.read(), to.read()]);
            maybe(f, |f| _ = f.inst((), &[to.write(), a.read(), b.read()]));
        }
        all
    }),
    ("the same with calls, guards and constants", |f, n| {
        let (all, objects) = (set(f, Type::I64, 14), set(f, Type::Ref, 6));
        for index in 0..n {
            let [to, a, b] = [1, 3, 5].map(|step| all[index * step % 14]);
            f.constant(b, index as u64);
            f.inst((), &[a.write(), a.read(), b.read()])
                .state([a, to, objects[0]]);
            maybe(f, |f| _ = f.call((), &[], &[to], &[objects[index % 6]]));
        }
        [all, objects].concat()
    }),
    ("n constants across n diamonds with calls", |f, n| {
        let all: Vec<_> = (0..n).map(|_| f.variable(Type::I64)).collect();
        all.iter().for_each(|&to| f.constant(to, 1));
        (0..n).for_each(|_| maybe(f, |f| _ = f.call((), &[], &[], &[])));
        all
    }),
    (
        "n references across n diamonds and one safepoint",
        |f, n| {
            let all = set(f, Type::Ref, n);
            (0..n).for_each(|_| maybe(f, |f| _ = f.inst((), &[])));
            f.inst((), &[]).safepoint();
            all
        },
    ),
    ("n references past n traps that are safepoints", |f, n| {
        let all = set(f, Type::Ref, n);
        for _ in 0..n {
            let (on, trap) = (f.block(), f.block());
            f.branch((), &[], &[on, trap]);
            f.start(trap);
            f.branch((), &[], &[]).safepoint();
            f.start(on);
        }
        all
    }),
    ("200 references across n / 90 guards", |f, n| {
        let all = set(f, Type::Ref, 200);
        let locals = f.locals(&all);
        for index in 0..n / 90 {
            f.inst((), &[all[index * 7 % 200].read()])
                .live_state(locals);
        }
        all
    }),
    ("8 references in loops nested n deep", |f, n| {
        let all = set(f, Type::Ref, 8);
        nest(f, n, |f| _ = f.call((), &[], &[], &all[..1]));
        all
    }),
    ("√n references in loops nested √n deep", |f, n| {
        let all = set(f, Type::Ref, n.isqrt());
        nest(f, n.isqrt(), |f| _ = f.inst((), &[]).safepoint());
        all
    }),
];

fn set(f: &mut Builder<()>, ty: Type, count: usize) -> Vec<Variable> {
    let all: Vec<_> = (0..count).map(|_| f.variable(ty)).collect();
    all.iter().for_each(|to| _ = f.inst((), &[to.write()]));
    all
}

fn maybe(f: &mut Builder<()>, body: impl FnOnce(&mut Builder<()>)) {
    let (side, join) = (f.block(), f.block());
    f.branch((), &[], &[side, join]);
    f.start(side);
    body(f);
    f.enter(join);
}

fn nest(f: &mut Builder<()>, depth: usize, body: impl FnOnce(&mut Builder<()>)) {
    let headers: Vec<_> = (0..depth).map(|_| f.block()).collect();
    headers.iter().for_each(|&header| f.enter(header));
    body(f);
    for &header in headers.iter().rev() {
        let out = f.block();
        f.branch((), &[], &[header, out]);
        f.start(out);
    }
}

/// The least of three runs, or of more for a small `n`, in nanoseconds; and the last result.
fn time<T>(n: usize, mut work: impl FnMut() -> T) -> (f64, T) {
    let mut run = || {
        let (start, result) = (Instant::now(), work());
        (start.elapsed().as_nanos() as f64, result)
    };
    (1..3 + 30_000 / n).fold(run(), |(least, _), _| {
        let (nanoseconds, result) = run();
        (least.min(nanoseconds), result)
    })
}

fn main() {
    println!("Nanoseconds per instruction: building + the allocator + the rest of `compile`.\n");
    println!("| Function | n = 100 | n = 3,000 | n = 90,000 |\n|---|--:|--:|--:|");
    let mut allocator = Allocator::default();
    for (name, shape) in SHAPES {
        let cells = [100, 3000, 90_000].map(|n| {
            let (building, function) = time(n, || {
                let mut f = Builder::new(Target::X86_64SystemV);
                for live in shape(&mut f, n) {
                    f.inst((), &[live.read()]);
                }
                f.ret((), &[]);
                f.finish().unwrap()
            });
            let problem = function.to_lir();
            let (core, ()) = time(n, || _ = allocator.run(&problem, problem.env()).unwrap());
            let (whole, _) = time(n, || function.compile(&mut allocator).unwrap());
            assert!(allocator.second_try().is_none());
            let times = [building, core, whole - core];
            times
                .map(|time| format!("{:.0}", time / problem.num_insts() as f64))
                .join(" + ")
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}
