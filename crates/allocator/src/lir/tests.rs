use super::{Builder, Problem};
use crate::Profile;
use crate::target::Target;
use alloc::string::{String, ToString};
use alloc::{format, vec};
use regalloc2::RegClass::{Float, Int, Vector};
use regalloc2::{Block, Function, Inst, Operand, OperandConstraint, PReg, PRegSet, VReg};
use regalloc2::{OperandKind, OperandPos};

/// Uses every feature that a valid function can have, and is written as the printer writes it.
const COMPLETE: &str = r#"lir 1
name "a \"b\"\n</script> ; é\u{301}"
registers p0-p3 p0f p1f p5v
non_preferred p8 p9
scratch p10 p2f
stack_registers p33 p32
slot_size int=1 float=2 vector=4
slots_named_by_last
multiple_defs
values 40
entry block2

block1(v7, v8f) cold preds(block2, block0):
  early v9@limit(4), v10v@stack = op late v7@any, fixed(p20), def v11f@reuse(5), v8f
  tail_call v9@p1 clobbers(p0-p2 p0f) is_ret
block2:
  v0@p0, v1f@p1f = args
  early v2 = "ret"
  switch v0, block0@0.25, block1(v0, v1f)@0.75
block0:
  jump block1(v2, v1f)@1
debug_label 7 v0 2..4
"#;

/// Is wrong in every way that the format can express.
const MALFORMED: &str = "lir 1
target aarch64
registers int: x0 v1 float: p40
values 0
entry block4294967295
block_counts -2 inf

block0 succs(block9(v1)) insts(1..9):
block1 preds() succs(block1) insts(0..2):
block2 insts(0..0):
unowned:
  jump
  ret v0, v0f, v0@reuse(31) clobbers(x0 p0x-p63x) is_branch
";

const DIAMOND: &str = "lir 1
target x86_64

block0 count=10:
  v0@rdi = args
  branch v0, block1, block2
block1 count=9.5:
  v1@rax = call clobbers(call except rax)
  jump block3(v1)
block2 count=0.5:
  call clobbers(call)
  jump block3(v0)
block3(v2) count=10:
  ret v2@rax
";

fn parse(text: &str) -> Problem {
    text.parse().unwrap()
}

#[test]
fn text_survives_parse_and_print() {
    let no_terminator = "lir 1\nregisters p0\n\nblock0 succs(block1):\n  op\nblock1:\n";
    for text in [COMPLETE, MALFORMED, DIAMOND, no_terminator] {
        assert_eq!(parse(text).to_string(), text);
    }
}

#[test]
fn text_means_what_it_says() {
    let problem = parse(COMPLETE);
    let int = |n| VReg::new(n, Int);
    assert_eq!(problem.name(), "a \"b\"\n</script> ; é\u{301}");
    assert_eq!(problem.entry_block(), Block(2));
    assert_eq!(problem.num_vregs(), 40);
    assert_eq!(problem.spillslot_size(Vector), 4);
    assert_eq!(problem.env().scratch_by_class[1], Some(PReg::new(2, Float)));
    assert_eq!(problem.block_insns(Block(2)).first(), Inst(2));
    assert_eq!(problem.block_preds(Block(0)), [Block(2)]);
    assert_eq!(problem.block_preds(Block(1)), [Block(2), Block(0)]);
    assert_eq!(
        problem.branch_blockparams(Block(2), Inst(4), 1),
        [int(0), VReg::new(1, Float)]
    );
    assert!(problem.is_block_cold(Block(1)) && problem.is_ret(Inst(1)) && !problem.is_ret(Inst(3)));
    assert_eq!(problem.inst_clobbers(Inst(1)).len(), 4);
    assert_eq!(
        problem.debug_value_labels(),
        [(int(0), Inst(2), Inst(4), 7)]
    );
    assert_eq!(
        problem.profile(),
        Some(&Profile::EdgeProbabilities(vec![1.0, 0.25, 0.75]))
    );
    let (def, using) = (OperandKind::Def, OperandKind::Use);
    let (early, late) = (OperandPos::Early, OperandPos::Late);
    assert_eq!(
        problem.inst_operands(Inst(0)),
        [
            Operand::new(int(9), OperandConstraint::Limit(4), def, early),
            Operand::new(VReg::new(10, Vector), OperandConstraint::Stack, def, late),
            Operand::new(int(7), OperandConstraint::Any, using, late),
            Operand::fixed_nonallocatable(PReg::new(20, Int)),
            Operand::reg_reuse_def(VReg::new(11, Float), 5),
            Operand::reg_use(VReg::new(8, Float)),
        ]
    );
}

#[test]
fn a_capture_keeps_all_but_names_and_profile() {
    let text = COMPLETE
        .replace("tail_call", "ret")
        .replace("switch", "branch");
    let original = parse(&text.replace("args", "op").replace("\"ret\"", "op"));
    let mut copy = Problem::capture(&original, original.env());
    copy.set_name(original.name());
    copy.set_profile(original.profile().cloned());
    assert_eq!(copy, original);

    let malformed = parse(MALFORMED);
    let copy = Problem::capture(&malformed, malformed.env());
    assert_eq!(copy.block_insns(Block(0)).len(), 8);
    assert_eq!(parse(&copy.to_string()), copy);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let (target, body) = DIAMOND.split_once("\n\n").unwrap();
    for text in [
        DIAMOND.replace('\n', "\r\n"),
        DIAMOND.replace('\n', "\r"),
        format!("\u{feff}{DIAMOND}"),
        DIAMOND.replace(' ', "\t"),
        DIAMOND.to_uppercase(),
        DIAMOND.replace('\n', "  ; née\n\n # remark\n"),
        DIAMOND
            .replace(',', "")
            .replace('@', " @ ")
            .replace('(', " ( "),
        DIAMOND.trim_end().replace("lir 1\n", ""),
        format!("{target}-unknown-linux-gnu\n{body}"),
    ] {
        assert_eq!(parse(&text), parse(DIAMOND), "{text}");
    }
}

#[test]
fn a_register_line_replaces_the_whole_file_of_the_target() {
    let problem = parse("registers rax rcx\ntarget x86_64\nblock0:\nret clobbers(all)");
    assert_eq!(PRegSet::from(problem.env()).len(), 2);
    assert_eq!(problem.inst_clobbers(Inst(0)), PRegSet::from(problem.env()));
    assert_eq!(problem.spillslot_size(Float), 2);
}

#[test]
fn one_text_can_hold_many_problems() {
    let text = [COMPLETE, DIAMOND].concat();
    assert_eq!(
        Problem::parse_all(&text),
        Ok(vec![parse(COMPLETE), parse(DIAMOND)])
    );
    let error = text.parse::<Problem>().unwrap_err();
    assert_eq!(error.line(), COMPLETE.lines().count() + 1);
}

#[test]
fn an_error_shows_its_line_and_column() {
    let error = "target x86_64\r\nblock0:\r\n\tret v0@rxa\r\n"
        .parse::<Problem>()
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 3, column 9: expected a register of x86_64, found `rxa`; the other constraints are \
         reg, any, stack, reuse(N) and limit(N)\n  |  ret v0@rxa\n  |         ^"
    );
}

#[test]
fn mistakes_are_named() {
    let message = |text: &str| text.parse::<Problem>().unwrap_err().message().to_string();
    for (text, expected) in [
        ("", "no registers are given"),
        ("lir 3", "version 3"),
        ("regsiters p0", "such as `registers`"),
        ("target mips", "unknown target `mips`"),
        ("registers p0\nregisters p1", "given twice"),
        ("registers p64", "from p0 to p63"),
        ("registers p3-p1", "goes upwards"),
        ("scratch p0 p1", "at most one"),
        ("name \"a", "no closing quote"),
    ] {
        assert!(
            message(text).contains(expected),
            "{text}: {}",
            message(text)
        );
    }
    for (body, expected) in [
        ("ret v99999999999999999999999", "values are numbered below"),
        ("ret v0f@p0", "cannot hold a value of class float"),
        ("v0@reuse(32) = op", "only operands 0 to 31"),
        ("v0@limit(3) = op", "power of two"),
        ("v0 op", "expected `=`"),
        ("op clobbers(call)", "needs a `target`"),
        ("op clobbers(p0", "expected `)`"),
        ("jump block0\nret", "a branch ended the block"),
        ("branch block0@1, block0", "every successor"),
        ("ret\nblock0:", "defined twice"),
        ("ret\nblock4000000000:", "without gaps"),
        ("ret\nblock1 count=1:", "needs one"),
    ] {
        let message = message(&format!("registers p0\nblock0:\n{body}"));
        assert!(message.contains(expected), "{body}: {message}");
    }
}

/// Every text one edit away from a sample is refused or survives print and parse.
#[test]
fn damaged_text_never_panics() {
    let (mut read, mut refused) = (0, 0);
    for text in [COMPLETE, MALFORMED, DIAMOND] {
        for (at, c) in text.char_indices() {
            for replacement in ["", "\n", "9", "é", "\"", "f"] {
                let damaged = [&text[..at], replacement, &text[at + c.len_utf8()..]].concat();
                match damaged.parse::<Problem>() {
                    Ok(problem) => {
                        assert_eq!(parse(&problem.to_string()), problem, "{damaged}");
                        read += 1;
                    }
                    Err(error) => {
                        assert!(error.line() <= damaged.lines().count() + 1);
                        refused += 1;
                    }
                }
            }
        }
    }
    assert!(
        read > 500 && refused > 500,
        "{read} read, {refused} refused"
    );
}

#[test]
fn the_builder_makes_what_the_text_says() {
    let target = Target::X86_64SystemV;
    let [rax, rdi] = ["rax", "rdi"].map(|name| target.reg(name).unwrap());
    let mut builder = Builder::for_target(target);
    let [entry, hot, rare, exit] = [(); 4].map(|()| builder.block());
    let [x, y] = [(); 2].map(|()| builder.value(Int));
    let result = builder.param(exit, Int);
    builder.start(entry);
    builder.inst("args", &[Operand::reg_fixed_def(x, rdi)]);
    builder.branch("branch", &[Operand::reg_use(x)], &[(hot, &[]), (rare, &[])]);
    builder.start(hot);
    let call = builder.inst("call", &[Operand::reg_fixed_def(y, rax)]);
    builder.clobber(
        call,
        target.call_clobbers() & PRegSet::empty().with(rax).invert(),
    );
    builder.jump(exit, &[y]);
    builder.start(rare);
    let call = builder.inst("call", &[]);
    builder.clobber(call, target.call_clobbers());
    builder.jump(exit, &[x]);
    builder.start(exit);
    builder.ret(&[Operand::reg_fixed_use(result, rax)]);
    let mut problem = builder.finish().unwrap();
    problem.set_profile(Some(Profile::BlockCounts(vec![10.0, 9.5, 0.5, 10.0])));
    assert_eq!(problem, parse(DIAMOND));
}

#[test]
fn any_opcode_survives_print_and_parse() {
    let mut builder = Builder::for_target(Target::Aarch64);
    let block = builder.block();
    builder.start(block);
    for opcode in [
        "", "Add", "v1", "block0", "late", "lir", "jump", "a b", "1", "i32.add",
    ] {
        builder.inst(opcode, &[]);
    }
    builder.ret(&[]);
    let problem = builder.finish().unwrap();
    assert_eq!(parse(&problem.to_string()), problem);
}

#[test]
fn misuse_of_the_builder_is_an_error() {
    let error = |build: fn(&mut Builder, Block)| -> String {
        let mut builder = Builder::for_target(Target::Aarch64);
        let block = builder.block();
        build(&mut builder, block);
        builder.finish().unwrap_err().to_string()
    };
    assert_eq!(error(|_, _| {}), "block0 was never started");
    assert!(error(|b, block| b.start(block)).contains("does not end in"));
    assert!(error(|b, _| _ = b.ret(&[])).contains("is in no block"));
    assert!(error(|b, _| b.cold(Block::invalid())).contains("not made by this builder"));
    let twice = error(|b, block| {
        b.start(block);
        b.ret(&[]);
        b.start(block);
    });
    assert_eq!(twice, "block0 is started twice");
}
