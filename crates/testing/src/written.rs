//! Allocations written by hand, in the comments of `.lir` text.

use tracera::lir::Problem;
use tracera::regalloc2::{Allocation, Edit, Inst, Output, PReg, ProgPoint, RegClass, SpillSlot};

const MACHINE: &str = "registers p0-p3 p0f p1f\nscratch p7\nstack_registers p9
    slot_size int=1 float=2 vector=2\n";

/// `p1`, `p1f`, `s1` or `none`.
pub fn place(text: &str) -> Allocation {
    let number = || text.trim_matches(char::is_alphabetic).parse().unwrap();
    match text.as_bytes() {
        b"none" => Allocation::none(),
        [b's', ..] => Allocation::stack(SpillSlot::new(number())),
        [.., b'f'] => Allocation::reg(PReg::new(number(), RegClass::Float)),
        _ => Allocation::reg(PReg::new(number(), RegClass::Int)),
    }
}

/// Reads `.lir` whose comments hold an allocation with a frame of 4 units: the places of the
/// operands, and as `from>to` the moves before the instruction.
pub fn allocated(text: &str) -> (Problem, Output) {
    let mut output = Output {
        num_spillslots: 4,
        ..Output::default()
    };
    for (inst, (_, comment)) in text.lines().filter_map(|l| l.split_once(';')).enumerate() {
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        for word in comment.split_whitespace() {
            match word
                .split_once('>')
                .map(|(from, to)| (place(from), place(to)))
            {
                Some((from, to)) => {
                    let point = ProgPoint::before(Inst::new(inst));
                    output.edits.push((point, Edit::Move { from, to }));
                }
                None => output.allocs.push(place(word)),
            }
        }
    }
    (format!("{MACHINE}{text}").parse().unwrap(), output)
}

/// `text` has one `{right|wrong}`. By `verdict`, the first must pass and the second fail with `message`.
#[track_caller]
pub fn rejects(
    verdict: impl Fn(&(Problem, Output)) -> Result<(), String>,
    text: &str,
    message: &str,
) {
    let parts: Vec<&str> = text.split(['{', '|', '}']).collect();
    let with = |choice: usize| verdict(&allocated(&[parts[0], parts[choice], parts[3]].concat()));
    assert_eq!(with(1), Ok(()), "{text}");
    let error = with(2).expect_err(text);
    assert!(error.contains(message), "{text}\n{error}");
}
