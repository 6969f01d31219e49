//! The proof believes nothing of the function that it need not.

use crate::{rejects, rejects_block, verdict};
use tracera::regalloc2::{Block, Inst, Operand, RegClass, VReg};
use tracera_proof::{Fault, Prover};
use tracera_testing::raw::Raw;
use tracera_testing::written::allocated;

#[test]
fn a_value_that_is_defined_twice() {
    // The second def would leave a stale copy in p1.
    rejects_block(
        "v0 = op ; p0\n {v1|v0} = op ; p0>p1 p0\n op v0 ; p1",
        "v0 is defined twice",
    );
    rejects_block(
        "v0@any = op ; s0\n {v1|v0}@any = op ; s1",
        "v0 is defined twice",
    );
    let param = "block0:\n v0 = op ; p0\n jump block1(v0) ;\nblock1({v1|v0}):\n ret ;";
    rejects(param, "v0 is defined twice");
    let after_param =
        "block0:\n v0 = op ; p0\n jump block1(v0) ;\nblock1(v1):\n {v2|v1} = op ; p0\n ret ;";
    rejects(after_param, "v1 is defined twice");
}

#[test]
fn a_value_that_is_used_before_its_def() {
    rejects_block("v0 = op ; p0\n v1 = op {v0|v1} ; p0 p0", "does not hold v1");
    let in_a_loop = "block0:\n v0 = op ; p0\n jump block1 ; p0>s0
        block1:\n op {v0|v1}@any ; s0\n v1 = op ; p1\n jump block1 ; p0>s0";
    rejects(in_a_loop, "does not hold v1");
    for (place, constraint) in [("p0", ""), ("p15", "@p15"), ("s0", "@any")] {
        let entry_loops = format!(
            "block0:\n op v0{constraint} ; {place}\n v0{constraint} = op ; {place}\n jump block0 ;"
        );
        let error = verdict(&allocated(&entry_loops)).unwrap_err();
        assert_eq!(
            (error.block(), error.inst()),
            (Some(Block(0)), Some(Inst(0)))
        );
        assert!(error.to_string().ends_with("through block0"), "{error}");
    }
}

#[test]
fn a_value_past_the_last() {
    let (problem, output) = allocated("block0:\n v0 = op ; p0\n v1 = op ; p0\n ret ;");
    let mut raw = Raw::of(&problem);
    raw.num_vregs = 1;
    let error = Prover::default()
        .prove(&raw, &raw.env, &output, &mut (), &[])
        .unwrap_err();
    assert_eq!(*error.fault(), Fault::NotSsa(VReg::new(1, RegClass::Int)));
}

#[test]
fn a_parameter_that_is_used_in_another_class() {
    let (problem, output) = allocated(
        "block0:\n v0 = op ; p0\n jump block1(v0) ; p0>s0 p0>s1\nblock1(v1):\n ret v1@any ; s0",
    );
    let mut raw = Raw::of(&problem);
    let passes = |raw: &Raw| {
        Prover::default()
            .prove(raw, &raw.env, &output, &mut (), &[])
            .is_ok()
    };
    assert!(passes(&raw));
    raw.insts[2].operands[0] = Operand::any_use(VReg::new(1, RegClass::Float));
    assert!(!passes(&raw));
}

#[test]
fn an_argument_of_another_class() {
    let text = "block0:\n v0, v1f = op ; p0 p0f\n jump block1({v0|v1f}) ; p0>s2 p0f>s0
        block1(v2):\n ret v2@any ; s2";
    rejects(text, "does not hold v2");
    let (problem, output) = allocated(&text.replace("{v0|v1f}", "v1f").replace("; s2", "; s0"));
    assert!(verdict(&(problem, output)).is_err());
}

#[test]
fn a_register_that_is_not_allocatable_may_be_written_by_whatever_names_it() {
    let named = "v0@p20 = op ; p20\n op fixed(p{21) ; p21|20) ; p20}\n op v0@p20 ; p20";
    rejects_block(named, "does not hold v0");
    rejects_block(
        &named.replace("op fixed", "op def fixed"),
        "does not hold v0",
    );
    rejects_block(
        "v0 = op ; p0\n op {|def} fixed(p0) ; p0\n op v0 ; p0",
        "does not hold v0",
    );
    rejects_block(
        "v0@p20 = op ; p20\n op {|late} v0@p20, def fixed(p20) ; p20 p20",
        "clobbers",
    );
    rejects_block(
        "v0 = op ; p0\n v1@reuse({1|2}) = op v0, fixed(p0) ; p0 p0 p0",
        "does not meet",
    );
}

#[test]
fn a_value_with_two_names() {
    let text = "block0:\n v0, v3 = op ; p0 p1\n jump block1({v0|v3}) ; p0>s0
        block1(v1):\n op v0, v1 ; p0 p0\n ret ;";
    rejects(text, "does not hold v1");
    rejects(
        &text.replace("v0, v1 ; p0 p0", "v0, v1 ; s0>p2 p2 p2"),
        "does not hold v1",
    );
    let two_slots = "block0:\n v0, v3 = op ; p0 p1\n jump block1(v0) ; p0>s0 {p0|p1}>s1
        block1(v1):\n ret v1@any, v1@any ; s0 s1";
    rejects(
        two_slots,
        "s1 does not hold v1".replace("s1", "stack1").as_str(),
    );
}

#[test]
fn arguments_are_asked_of_the_branch() {
    let text = "block0:\n v0 = op ; p0\n op ;\n jump block1(v0) ;\nblock1(v1):\n ret v1 ; p0";
    let (problem, output) = allocated(text);
    let raw = Raw::of(&problem);
    assert_eq!(
        Prover::default().prove(&raw, &raw.env, &output, &mut (), &[]),
        Ok(())
    );
}

#[test]
fn the_first_register_of_the_first_block_may_have_two_names() {
    let text = "entry block1\nblock0(v1, v2):\n ret v1, v2 ; p0 p0
        block1:\n v0 = op ; p0\n jump block0(v0, v0) ;";
    assert_eq!(verdict(&allocated(text)), Ok(()));
}
