//! The natural way to write a thing gives the right code, or is refused.

use super::machine::{MOVED, run};
use super::*;
use tracera::jit::Operand;

#[test]
fn modifiers_add_up_in_any_order() {
    let others: [fn(Operand) -> Operand; 5] = [
        |it| it,
        |it| it.fixed(x86("rax")),
        Operand::anywhere,
        Operand::throughout,
        |it| it.or_immediate(|_| true),
    ];
    for (before, after) in others.iter().flat_map(|a| others.map(|b| (a, b))) {
        for is_constant in [false, true] {
            let seen = run(X86, &[5], |f| {
                let [a, d] = [I64; 2].map(|ty| f.variable(ty));
                f.arguments(&[a]);
                if is_constant {
                    f.constant(a, 5);
                }
                f.inst(
                    "neg",
                    &[after(before(d.write()).reusing(1)), a.read().anywhere()],
                );
                f.branch("exit", &[d.read(), a.read()], &[]);
            });
            assert_eq!(seen, [-5, 5]);
        }
    }
}

#[test]
fn a_divisor_avoids_clobbers_and_fixed_results() {
    for has_remainder in [false, true] {
        let seen = run(X86, &[-84, 0, 2], |f| {
            let [a, b, c, r] = [I64; 4].map(|ty| f.variable(ty));
            f.arguments(&[a, c, b]);
            let all = [
                b.read(),
                a.read().fixed(x86("rax")),
                a.write().fixed(x86("rax")),
                r.write().fixed(x86("rdx")),
            ];
            match has_remainder {
                true => _ = f.inst("idiv", &all),
                false => _ = f.inst("idiv", &all[..3]).clobbers([x86("rdx")]),
            }
            f.branch("exit", &[a.read()], &[]);
        });
        assert_eq!(seen, [-42]);
    }
}

#[test]
fn an_exit_reads_no_register_that_is_restored() {
    for &target in Target::ALL {
        let seen = run(target, &[5, 6], |f| {
            let all = variables(f, &[I64; 2]);
            f.arguments(&all);
            (0..3).for_each(|_| _ = f.call("call", &[], &[], &[]));
            f.branch("exit", &[all[0].read(), all[1].read().anywhere()], &[]);
        });
        assert_eq!(seen, [5, 6]);
    }
}

#[test]
fn references_and_addresses_inside_objects_follow_the_collector() {
    for &target in Target::ALL {
        let seen = run(target, &[64, 128, 256], |f| {
            let [kept, input, array, inside, k] =
                [Ref, Ref, Ref, Type::Derived, I64].map(|ty| f.variable(ty));
            f.arguments(&[kept, input, array]);
            f.constant(k, 8);
            f.inst("add", &[inside.write(), array.read(), k.read()]);
            f.inst("see", &[input.read()]).safepoint();
            f.call("call", &[], &[], &[]);
            f.branch("exit", &[kept.read(), inside.read()], &[]);
        });
        assert_eq!(seen, [128 + MOVED, 64 + 2 * MOVED, 264 + 2 * MOVED]);
    }
}

#[test]
fn a_reserved_register_comes_back() {
    run(X86, &[], |f| {
        f.reserve(x86("r15"));
        f.inst("wreck r15", &[]);
        f.ret("exit", &[]);
    });
}

#[test]
fn cygwin_passes_arguments_as_windows_does() {
    let cygwin: Target = "x86_64-pc-cygwin".parse().unwrap();
    let seen = run(Target::X86_64Windows, &[7], |f| {
        *f = Builder::new(cygwin);
        let n = f.variable(I64);
        f.arguments(&[n]);
        f.branch("exit", &[n.read()], &[]);
    });
    assert_eq!(seen, [7]);
}

#[test]
fn a_call_reports_what_lives_across_it_and_its_arguments() {
    let roots = |collects: bool| {
        let (lines, _) = compile(X86, |f| {
            let [kept, passed] = [Ref; 2].map(|ty| f.variable(ty));
            f.arguments(&[kept, passed]);
            let call = f.call("call", &[], &[passed], &[]);
            if !collects {
                call.no_safepoint();
            }
            f.ret("ret", &[kept]);
        });
        places(&lines, "call").len()
    };
    assert_eq!((roots(true), roots(false)), (2, 0));
}

#[test]
fn a_reserved_register_is_saved_and_a_large_frame_is_probed() {
    let (_, frame) = compile(X86, |f| {
        f.reserve(x86("r15"));
        f.stack_space(10_000);
        f.ret("ret", &[]);
    });
    let stores: Vec<_> = frame.saves().map(|save| save.to).collect();
    assert_eq!(
        stores,
        [10_016 - 4096, 10_016 - 8192, 0, 0].map(Place::Stack)
    );
    assert_eq!(
        frame.restores().map(|it| it.to).collect::<Vec<_>>(),
        [Place::Reg(x86("r15"))]
    );
}

#[test]
fn a_loop_without_weights_is_estimated_beside_a_branch_with_some() {
    let mut f = Named::new(X86);
    let [body, done] = [(); 2].map(|()| f.block());
    f.branch("if", &[], &[body, done]).weights(&[1.0, 1.0]);
    f.start(body);
    f.branch("again", &[], &[body, done]);
    f.start(done);
    f.ret("ret", &[]);
    let mut allocator = Allocator::default();
    f.finish().unwrap().compile(&mut allocator).unwrap();
    let frequency = allocator.frequencies()[body.index()];
    // Half of the invocations enter the loop, which is guessed to run fifty times.
    assert!((frequency - 25.0).abs() < 0.01, "{frequency}");
}

#[test]
fn what_would_be_wrong_is_refused() {
    type Misuse = fn(&mut Named, [Variable; 4]);
    let cases: &[(Misuse, &str)] = &[
        (|f, [_, r, ..]| f.constant(r, 64), "load it from a root"),
        (
            |f, [.., b, _]| _ = f.call("call", &[], &[b], &[]),
            "extend it into an I32",
        ),
        (
            |f, [n, .., p]| _ = f.inst("lea", &[p.write(), n.read()]),
            "has no base",
        ),
        (
            |f, [.., p]| _ = f.call("call", &[], &[p], &[]),
            "pass its base",
        ),
        (
            |f, [n, ..]| _ = f.inst("op", &[n.write().fixed(x86("rax")).fixed(x86("rcx"))]),
            "two registers",
        ),
        (
            |f, [n, r, ..]| {
                _ = f.inst(
                    "op",
                    &[n.read().fixed(x86("rax")), r.read().fixed(x86("rax"))],
                )
            },
            "register rax at once",
        ),
        (
            |f, [_, r, ..]| _ = f.inst("op", &[r.write().reusing(1), r.read()]).safepoint(),
            "cannot be reused at a safepoint",
        ),
        (
            |f, _| {
                let (top, rest) = (f.pinned(I64, x86("r15")), f.block());
                f.constant(top, 1);
                f.branch("jmp", &[top.read()], &[]);
                f.start(rest);
            },
            "r15, which is restored",
        ),
        (
            |f, _| {
                f.pinned(I64, x86("r10"));
                f.call("call", &[], &[], &[]);
            },
            "r10 is pinned",
        ),
    ];
    for (misuse, expected) in cases {
        let message = refusal(X86, |f| {
            let all = [I64, Ref, I8, Type::Derived].map(|ty| f.variable(ty));
            f.arguments(&all[..3]);
            misuse(f, all);
        });
        assert!(
            message.starts_with("block0") && message.contains(expected),
            "{message}"
        );
    }
    let message = refusal(Target::Aarch64Apple, |f| {
        let narrow = f.variable(I16);
        f.ret("ret", &[narrow]);
    });
    assert!(message.contains("must be extended"), "{message}");
}
