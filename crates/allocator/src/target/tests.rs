use super::*;

fn names(target: Target, regs: impl IntoIterator<Item = PReg>) -> String {
    let names = regs.into_iter().map(|reg| target.reg_name(reg).unwrap());
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_triple_picks_the_convention() {
    for (triple, target) in [
        ("x86_64-unknown-linux-gnu", Target::X86_64SystemV),
        ("x86_64-apple-darwin", Target::X86_64SystemV),
        ("X86_64-PC-Windows-MSVC", Target::X86_64Windows),
        ("x86_64-pc-cygwin", Target::X86_64Windows),
        ("aarch64-unknown-linux-musl", Target::Aarch64),
        ("aarch64-pc-windows-msvc", Target::Aarch64),
        ("aarch64-apple-darwin", Target::Aarch64Apple),
    ] {
        assert_eq!(triple.parse(), Ok(target));
        assert_eq!(target.to_string().parse(), Ok(target));
    }
}

#[test]
fn another_triple_is_an_error_that_names_it() {
    for triple in [
        "riscv64gc-unknown-linux-gnu",
        "i686-pc-windows-msvc",
        "?",
        "",
    ] {
        let message = triple.parse::<Target>().unwrap_err().to_string();
        assert!(message.starts_with(&alloc::format!("unknown target `{triple}`")));
    }
}

#[test]
fn the_conventions_keep_and_pass_what_their_abis_say() {
    let kept = |target: Target| {
        let allocatable = PRegSet::from(&target.machine_env());
        names(target, allocatable & target.call_clobbers().invert())
    };
    let passed = |target: Target| names(target, target.argument_regs().iter().copied());
    assert_eq!(kept(Target::X86_64SystemV), "rbx r12 r13 r14 r15");
    assert_eq!(passed(Target::X86_64SystemV), "rdi rsi rdx rcx r8 r9");
    assert_eq!(
        kept(Target::X86_64Windows),
        "rbx rsi rdi r12 r13 r14 r15 xmm6 xmm7 xmm8 xmm9 xmm10 xmm11 xmm12 xmm13 xmm14 xmm15"
    );
    assert_eq!(passed(Target::X86_64Windows), "rcx rdx r8 r9");
    assert_eq!(
        kept(Target::Aarch64),
        "x19 x20 x21 x22 x23 x24 x25 x26 x27 x28"
    );
    assert_eq!(passed(Target::Aarch64Apple), "x0 x1 x2 x3 x4 x5 x6 x7");
}

#[test]
fn names_lead_back_to_their_registers() {
    for &target in Target::ALL {
        for reg in PRegSet::from(&target.machine_env()) {
            assert_eq!(target.reg(target.reg_name(reg).unwrap()), Some(reg));
        }
        assert_eq!(target.reg_name(PReg::from_index(255)), None);
    }
}

#[test]
fn a_register_file_is_recognised_without_its_pinned_register_but_not_without_another() {
    let target = Target::Aarch64;
    let mut env = target.machine_env();
    env.non_preferred_regs_by_class[0].remove(target.reg("x21").unwrap());
    assert_eq!(Target::recognise(&env), Some(target));
    env.non_preferred_regs_by_class[0].remove(target.reg("x22").unwrap());
    assert_eq!(Target::recognise(&env), None);
}
