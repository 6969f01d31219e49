//! What a language's runtime needs: conventions, derived pointers, guards, constants and loops.

use super::*;
use tracera::jit::{Convention, Table};

#[test]
fn variadic_arguments_go_where_each_convention_says() {
    for (target, expected) in [
        (X86, "rax <- #1 /8"),
        (Target::X86_64Windows, "rdx <- [8] /8"),
        (Target::Aarch64Apple, "[0] <- v0 /8"),
    ] {
        let (lines, _) = compile(target, |f| {
            let all = variables(f, &[I64, F64]);
            f.arguments(&all);
            f.call_by(&Convention::c(target).variadic(1), "printf", &[], &all, &[]);
            f.ret("ret", &[]);
        });
        assert!(lines.contains(&expected.into()), "{lines:?}");
    }
}

#[test]
fn a_tail_call_reuses_the_room_of_the_stack_arguments() {
    let (lines, frame) = compile(X86, |f| {
        let mut all = variables(f, &[I64; 7]);
        f.arguments(&all);
        all.reverse();
        f.tail_call(&Convention::c(X86), "jmp", &[], &all);
    });
    let store = format!("[{}] <- ", frame.size() + 16);
    assert!(
        lines.iter().any(|line| line.starts_with(&store)),
        "{lines:?}"
    );
    let message = refusal(X86, |f| {
        let n = f.variable(I64);
        f.tail_call(&Convention::c(X86), "jmp", &[], &[n; 7]);
    });
    assert!(message.contains(".stack_arguments(8)"), "{message}");
}

#[test]
fn a_handler_finds_the_variable_of_a_result_as_it_was() {
    let (lines, _) = compile(X86, |f| {
        let ([x, thrown], handler) = ([I64, Ref].map(|ty| f.variable(ty)), f.block());
        f.constant(x, 7);
        f.call("call", &[], &[], &[x]).catch(handler, &[thrown]);
        f.ret("ret", &[x]);
        f.start(handler);
        f.branch("caught", &[], &[]).state([x, thrown]);
    });
    assert_eq!(places(&lines, "caught"), ["#7", "rax"]);
}

#[test]
fn a_convention_of_ones_own_passes_preserves_and_shares() {
    let own = Convention::c(X86)
        .arguments(&[x86("r12")])
        .results(&[x86("r12")])
        .preserving([x86("rbx")])
        .sharing([x86("r15")]);
    let (lines, frame) = compile(X86, |f| {
        *f = Builder::with_convention(own.clone());
        let (n, top) = (f.variable(I64), f.pinned(I64, x86("r15")));
        f.arguments(&[n]);
        f.inst("bump", &[top.write().reusing(1), top.read(), n.read()]);
        f.call_by(&own, "call", &[], &[top], &[n]);
        f.ret("ret", &[n]);
    });
    assert_eq!(
        lines,
        [
            "block0:",
            "bump r15 r15 r12",
            "r12 <- r15 /8",
            "call",
            "ret"
        ]
    );
    assert_eq!(frame.size(), 0);
}

#[test]
fn a_derived_pointer_keeps_its_base_and_is_reported_with_it() {
    let mut f = Named::new(X86);
    let [array, p] = [Ref, Type::Derived].map(|ty| f.variable(ty));
    f.arguments(&[array]);
    f.inst("lea", &[p.write(), array.read()]);
    f.constant(array, 0);
    f.call("call", &[], &[], &[]);
    f.inst("load", &[p.read()]);
    f.ret("ret", &[]);
    let function = f.finish().unwrap();
    let code = function.compile(&mut Allocator::default()).unwrap();
    let insts = code.steps().filter_map(|step| match step {
        Step::Inst(inst) => Some(inst),
        _ => None,
    });
    let [_, call, load, _] = &insts.collect::<Vec<_>>()[..] else {
        panic!("{code:?}")
    };
    assert_eq!(
        (call.derived.len(), call.derived[0].place),
        (1, load.places[0])
    );
    assert_eq!(call.references, [call.derived[0].base]);
}

#[test]
fn guards_keep_only_live_locals_and_share_them() {
    let mut f = Named::new(X86);
    let all = variables(&mut f, &[I64, Ref, F64]);
    let locals = f.locals(&all);
    f.arguments(&all[1..]);
    f.inst("guard", &[]).live_state(locals);
    f.inst("guard", &[]).live_state(locals);
    f.ret("ret", &all[2..]);
    let function = f.finish().unwrap();
    let code = function.compile(&mut Allocator::default()).unwrap();
    let states = code.steps().filter_map(|step| match step {
        Step::Inst(inst) => inst
            .locals()
            .next()
            .map(|it| (inst.state_number, inst.state.len(), it.index, it.ty)),
        _ => None,
    });
    assert_eq!(states.collect::<Vec<_>>(), [(1, 1, 2, F64); 2]);
}

#[test]
fn a_loop_with_an_overflow_guard_is_rotated_and_has_no_move() {
    let (lines, _) = compile(X86, |f| {
        let [sum, one] = [I64; 2].map(|ty| f.variable(ty));
        let [test, body, done] = [(); 3].map(|()| f.block());
        f.arguments(&[sum]);
        f.constant(one, 1);
        f.enter(test);
        f.branch("while", &[sum.read()], &[body, done]);
        f.start(body);
        let step = one.read().or_immediate(|bits| bits < 128);
        f.inst(
            "add",
            &[step, sum.read(), sum.write().reusing(1).undone_on_exit()],
        )
        .state([sum]);
        f.jump(test);
        f.start(done);
        f.ret("ret", &[]);
    });
    assert_eq!(
        lines[1..6],
        [
            "jump block1",
            "block2:",
            "add #1 rdi rdi rdi",
            "block1:",
            "while rdi block2 block3"
        ]
    );
}

#[test]
fn a_constant_earns_no_callee_saved_register_across_calls_in_a_loop() {
    let (_, frame) = compile(X86, |f| {
        let (k, body, done) = (f.variable(I64), f.block(), f.block());
        f.constant(k, 1 << 40);
        f.enter(body);
        f.call("call", &[], &[], &[]);
        f.branch("again", &[k.read()], &[body, done]);
        f.start(done);
        f.ret("ret", &[]);
    });
    assert_eq!(frame.size(), 0);
}

#[test]
fn only_a_constant_that_fits_is_an_immediate_whatever_else_the_operand_says() {
    let (lines, _) = compile(X86, |f| {
        for (op, bits) in [("small", 3), ("large", 300)] {
            let k = f.variable(I64);
            f.constant(k, bits);
            let input = k.read().or_immediate(|bits| bits < 64);
            f.inst(op, &[input.fixed(x86("rcx")), input.anywhere()]);
        }
        f.ret("ret", &[]);
    });
    assert_eq!(lines[1], "small #3 #3");
    let large = places(&lines, "large");
    assert!(
        large[0] == "rcx" && X86.reg(large[1]).is_some(),
        "{lines:?}"
    );
}

#[test]
fn labels_say_where_loops_start_and_what_is_cold() {
    let mut f = Named::new(X86);
    let [body, rare, done] = [(); 3].map(|()| f.block());
    f.enter(body);
    f.branch("again", &[], &[body, rare, done]);
    f.cold(rare);
    for block in [rare, done] {
        f.start(block);
        f.ret("ret", &[]);
    }
    let function = f.finish().unwrap();
    let code = function.compile(&mut Allocator::default()).unwrap();
    let said = [body, rare, done].map(|it| (code.is_loop_header(it), code.is_cold(it)));
    assert_eq!(said, [(true, false), (false, true), (false, false)]);
}

/// Two frames of one function wait, and the inner one has saved the register of the outer one's root.
#[test]
fn a_walk_finds_a_root_where_the_callee_saved_it_until_the_code_is_removed() {
    let mut f = Named::new(X86);
    let object = f.variable(Ref);
    f.arguments(&[object]);
    f.inst("poll", &[object.read().fixed(x86("rbx"))])
        .safepoint();
    f.ret("ret", &[]);
    let function = f.finish().unwrap();
    let code = function.compile(&mut Allocator::default()).unwrap();
    let (mut own, mut table) = (Table::default(), Table::default());
    for step in code.steps() {
        if let Step::Inst(inst) = step
            && inst.is_safepoint
        {
            own.insert(5, code.frame(), &inst, ());
        }
    }
    table.append(0x4000, own);
    let read = |address| match address {
        100 | 200 => address + 100,
        108 | 208 => 0x4005,
        _ => 0,
    };
    let roots = |table: &Table<()>| -> Vec<Vec<u64>> {
        let frames = table.walk(100, [(x86("rbx"), 40)], read);
        frames.map(|frame| frame.roots().collect()).collect()
    };
    assert_eq!(
        roots(&table),
        [[40], [200 - u64::from(code.frame().size())]]
    );
    table.remove(0x4000..0x4010);
    assert!(roots(&table).is_empty());
}
