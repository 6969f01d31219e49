//! Safepoints, constants, and what may be asked after a proof.

use crate::marked_verdict;
use tracera::regalloc2::{Allocation, Block, Inst, RegClass, VReg};
use tracera_proof::{Marks, Prover, Term};
use tracera_testing::written::{self, allocated, place};

/// Values from v10 on are references, and v5 is a constant.
#[derive(Default)]
struct Jit {
    safepoint: Option<Inst>,
    listed: Vec<(Inst, Allocation)>,
    makes: Option<usize>,
}

fn value(number: usize) -> VReg {
    VReg::new(number, RegClass::Int)
}

impl Marks for Jit {
    fn is_reference(&self, value: VReg) -> bool {
        value.vreg() >= 10
    }
    fn is_constant(&self, value: VReg) -> bool {
        value.vreg() == 5
    }
    fn made_by(&self, edit: usize) -> Option<VReg> {
        (self.makes == Some(edit)).then_some(value(5))
    }
    fn safepoint(&self, inst: Inst) -> Option<&[(Inst, Allocation)]> {
        (self.safepoint == Some(inst)).then_some(&self.listed)
    }
}

/// The verdict on `text`, whose instruction `gc` is a safepoint that lists these places.
fn with_map(text: &str, listed: &str) -> Result<(), String> {
    let case = allocated(text);
    let inst = (0..)
        .map(Inst)
        .find(|&inst| case.0.opcode(inst) == "gc")
        .unwrap();
    let listed = listed
        .split_whitespace()
        .map(|word| (inst, place(word)))
        .collect();
    let mut marks = Jit {
        safepoint: Some(inst),
        listed,
        makes: None,
    };
    marked_verdict(&case, &mut marks).map_err(|error| error.to_string())
}

#[test]
fn a_safepoint_lists_exactly_the_places_that_references_are_read_from() {
    let start = "block0:\n v10, v0 = op ; p1 p2\n op ; p1>s0 p2>s1 p1>p3\n";
    let end = "ret v10, v10@any, v0, v0@any ; p1 s0 p2 s1";
    let jump = |to: u32| format!("jump block{to} ;\nblock{to}:\n");
    let gc = "gc ;\n".to_owned();
    for middle in [
        gc.clone(),
        gc.clone() + &jump(1),
        jump(1) + &gc,
        jump(1) + &gc + &jump(2),
        jump(1) + &jump(2) + &gc + &jump(3) + &jump(4),
    ] {
        let text = format!("{start}{middle}{end}");
        assert_eq!(with_map(&text, "p1 s0"), Ok(()), "{text}");
        for (listed, message) in [
            ("s0", "p1i holds the live reference v10"),
            ("p1", "stack0 holds the live reference v10"),
            ("p1 p2 s0", "p2i is listed"),
            ("p1 p3 s0", "p3i is listed"),
            ("p1 s0 s1", "stack1 is listed"),
            ("p1 s0 s9", "stack9 is listed"),
            ("p1 p1 s0", "p1i is listed"),
            ("s0 p1", "p1i is listed"),
        ] {
            let error = with_map(&text, listed).unwrap_err();
            let inst = text
                .lines()
                .filter(|line| line.contains(';'))
                .position(|line| line == "gc ;");
            assert!(
                error.contains(&format!("inst{}: {message}", inst.unwrap())),
                "{listed}: {error}\n{text}"
            );
        }
    }
}

#[test]
fn an_unlisted_register_is_named_whatever_its_number() {
    let text = "block0:\n v10@p20 = op ; p20\n gc ;\n ret v10@p20 ; p20";
    assert_eq!(with_map(text, "p20"), Ok(()));
    assert!(with_map(text, "").unwrap_err().contains("p20i holds"));
}

#[test]
fn a_safepoint_comes_between_the_early_uses_and_the_late_ones() {
    let text = |pos| {
        format!(
            "block0:\n v10 = op ; p0\n v11@any = gc {pos} v10 ; s0 p0\n jump block1 ;\nblock1:\n ret v11@any ; s0"
        )
    };
    assert_eq!(with_map(&text(""), ""), Ok(()));
    assert!(with_map(&text("late"), "").is_err());
    assert_eq!(with_map(&text("late"), "p0"), Ok(()));
}

#[test]
fn a_safepoint_later_in_a_loop_is_passed_on_the_next_trip() {
    let text = "block0:\n v10@any = op ; s0\n jump block1 ;\nblock1:\n jump block2 ;
        block2:\n op v10@any ; s0\n jump block3 ;\nblock3:\n gc ;\n branch block1, block4 ;\nblock4:\n ret ;";
    assert_eq!(with_map(text, "s0"), Ok(()));
    assert!(with_map(text, "").is_err());
}

#[test]
fn a_parameter_is_a_reference_if_its_argument_is_one() {
    let passes = |argument, param| {
        let text = format!(
            "block0:\n {argument} = op ; p0\n jump block1({argument}) ;\nblock1({param}):\n ret {param} ; p0"
        );
        marked_verdict(&allocated(&text), &mut Jit::default()).is_ok()
    };
    let verdicts = [("v10", "v11"), ("v5", "v11"), ("v10", "v1"), ("v0", "v11")];
    assert_eq!(
        verdicts.map(|(argument, param)| passes(argument, param)),
        [true, true, false, false]
    );
}

#[test]
fn a_constant_needs_no_place_where_it_is_not_made() {
    let rejects = |body: &str, message| {
        let verdict = |case: &_| {
            let mut marks = Jit {
                makes: Some(0),
                ..Jit::default()
            };
            marked_verdict(case, &mut marks).map_err(|error| error.to_string())
        };
        written::rejects(verdict, &format!("block0:\n{body}\n ret ;"), message);
    };
    rejects("{v5|v4} = op ; none", "not allocatable");
    rejects("v5 = op ; none\n op v5{@any|} ; none", "not allocatable");
    rejects(
        "v5, v4 = op ; none p0\n op {v5|v4} ; none>p1 p1",
        "does not hold v4",
    );
    rejects(
        "v5 = op ; none\n op v5@any ; none>{p1 p1|s0 s0}",
        "not allocatable",
    );
    rejects("v5 = op ; none\n op ; none>{p1|p1f}", "wrong class");
    rejects("v5 = op ; none\n op ; {none|p0}>p1", "do not match");
}

/// Notes what p0 and s0 hold at the last instruction, and all that it is told of edits.
#[derive(Default)]
struct Observer {
    held: [Option<Term>; 2],
    copied: Vec<(usize, Term)>,
    carried: Vec<(usize, VReg)>,
}

impl Marks for Observer {
    const OBSERVES: bool = true;
    fn starts(&mut self, _: Inst, mut read: impl FnMut(Allocation, RegClass) -> Option<Term>) {
        self.held = ["p0", "s0"].map(|name| read(place(name), RegClass::Int));
        assert_eq!(read(place("p0"), RegClass::Float), None);
    }
    fn copies(&mut self, edit: usize, term: Term) {
        self.copied.push((edit, term));
    }
    fn carries(&mut self, edit: usize, value: VReg) {
        self.carried.push((edit, value));
    }
}

#[test]
fn a_question_after_the_proof_leaves_no_trace_if_the_answer_is_no() {
    let (problem, output) = allocated(
        "block0:\n v0, v1 = op ; p0 p1\n branch block1, block2 ; p0>s0
         block1:\n op clobbers(p1) ;\n jump block3(v0) ; p1>p3\nblock2:\n jump block3(v0) ;
         block3(v2):\n ret v0 ; p1>p3 p0>p2 p2",
    );
    let (mut prover, mut observer) = (Prover::default(), Observer::default());
    prover
        .prove(&problem, problem.env(), &output, &mut observer, &[])
        .unwrap();
    assert_eq!(observer.carried, [(3, value(0))]);
    let copied = observer.copied.clone();
    assert_eq!(
        copied.iter().map(|copy| copy.0).collect::<Vec<_>>(),
        [0, 1, 2, 3]
    );
    let any = value(VReg::MAX);
    for term in observer.held.map(Option::unwrap) {
        for _ in 0..2 {
            let answers = [value(1), value(2), value(0), any]
                .map(|value| prover.holds(term, value, &mut ()).is_ok());
            assert_eq!(answers, [false, true, true, true]);
        }
    }
    for _ in 0..2 {
        let answers = copied.iter().map(|copy| prover.holds(copy.1, any, &mut ()));
        assert_eq!(
            answers.collect::<Vec<_>>(),
            [Ok(()), Err(None), Err(Some(Block(1))), Ok(())]
        );
    }
}

#[test]
fn only_what_is_marked_is_a_reference() {
    struct AllSafepoints;
    impl Marks for AllSafepoints {
        fn safepoint(&self, _: Inst) -> Option<&[(Inst, Allocation)]> {
            Some(&[])
        }
    }
    let case = allocated("block0:\n v0 = op ; p0\n op ;\n ret v0 ; p0");
    assert_eq!(marked_verdict(&case, &mut AllSafepoints), Ok(()));
}
