//! Each stage on a few lines of IR, judged by its dump.

use inkwell::context::Context;

use super::dump::{Dumps, Stage};
use super::{analyse, lower};

const PRELUDE: &str = "
    declare i32 @MPI_Comm_rank(i32, ptr)
    declare i32 @MPI_Barrier(i32)
    declare i32 @MPI_Bcast(ptr, i32, i32, i32, i32)
    declare i32 @MPI_Comm_split(i32, i32, i32, ptr)
    declare i32 @MPI_Win_create(ptr, i64, i32, i32, i32, ptr)
    declare void @abort()
    @slot = global i32 0
    @pair = global { i32, i32 } zeroinitializer";

const START: &str = "
    call i32 @MPI_Comm_rank(i32 WORLD, ptr @slot)
    %rank = load i32, ptr @slot
    %first = icmp eq i32 %rank, 0";

/// The dump of `stage` for a `main` that starts by finding `%rank` and `%first`. Numbers of entities
/// are left out, since they say nothing.
fn dump(stage: Stage, others: &str, body: &str) -> String {
    let source = format!("{PRELUDE}\n{others}\ndefine void @main(i1 %flag) {{ {START}\n{body} }}");
    let source = source
        .replace("BARRIER", "call i32 @MPI_Barrier(i32 WORLD)")
        .replace("WORLD", "1140850688")
        .replace("NULL", "67108864");
    let context = Context::create();
    let module = crate::parse_module(&context, source.as_bytes(), "a").unwrap();
    let mut dumps = Dumps {
        wanted: &[stage],
        text: String::new(),
    };
    analyse(&lower::promoted(&module), &mut dumps);
    let (mut text, mut word) = (String::new(), String::new());
    for character in dumps.text.chars() {
        if !(character.is_ascii_digit() && matches!(&*word, "f" | "b" | "v" | "o" | "c" | "n")) {
            text.push(character);
            word.push(character);
        }
        if !character.is_alphanumeric() {
            word.clear();
        }
    }
    text
}

#[track_caller]
fn assert_counts(dump: &str, expected: &[(&str, usize)]) {
    for &(part, count) in expected {
        assert_eq!(dump.matches(part).count(), count, "`{part}` in\n{dump}");
    }
}

const SKIPPED: &str =
    "br i1 %first, label %wait, label %on\n wait: BARRIER\n br label %on\n on: ret void";
const HELPER: &str = "define void @helper() { BARRIER\n ret void }";
const TWICE: &str = "call void @helper()\n call void @helper()\n ret void";

#[test]
fn lowering_spells_out_what_mpi_writes() {
    let dump = dump(
        Stage::Lower,
        "",
        "call i32 @MPI_Bcast(ptr @pair, i32 2, i32 7, i32 0, i32 WORLD)\n ret void",
    );
    assert_counts(
        &dump,
        &[
            ("v = Rank 1140850688", 1),
            ("Plain store o+0[4] = v", 1),
            ("Agree store o+0[2 of 7] = v", 1),
        ],
    );
}

#[test]
fn inlining_copies_a_callee_for_each_call_unless_it_recurses() {
    assert_counts(
        &dump(Stage::Inline, HELPER, TWICE),
        &[("MPI_Barrier at", 2), ("call f", 0)],
    );
    let recursive = HELPER.replace("ret void", "call void @helper()\n ret void");
    assert_counts(
        &dump(Stage::Inline, &recursive, TWICE),
        &[("MPI_Barrier at", 1), ("call f", 3)],
    );
}

#[test]
fn pointers_keep_their_offsets_through_memory() {
    let body = "%p = select i1 %flag, ptr @slot, ptr getelementptr (i8, ptr @pair, i64 4)
        store ptr %p, ptr @box\n %q = load ptr, ptr @box\n ret void";
    assert_counts(
        &dump(Stage::Pointers, "@box = global ptr null", body),
        &[("v -> o+0 o+4", 2)],
    );
}

#[test]
fn flow_knows_loops_and_the_blocks_that_can_only_fail() {
    let body = "br label %loop\n loop: br i1 %flag, label %loop, label %out\n out: br i1 %first, label %bad, label %end
        bad: call void @abort()\n unreachable\n end: ret void";
    let dump = dump(Stage::Flow, "", body);
    assert!(
        dump.matches("heads a loop").count() == 1 && dump.contains("can only end the job"),
        "{dump}"
    );
}

#[test]
fn cells_are_the_fields_that_are_accessed() {
    let dump = dump(
        Stage::Cells,
        "",
        "store i32 1, ptr getelementptr (i8, ptr @pair, i64 4)\n ret void",
    );
    assert_counts(&dump, &[("o 0..4", 2), ("o 4..8", 1)]);
}

#[test]
fn memory_merges_where_stores_meet_and_knows_windows() {
    let body = "call i32 @MPI_Win_create(ptr @pair, i64 4, i32 1, i32 0, i32 WORLD, ptr null)
        br i1 %flag, label %set, label %on\n set: store i32 1, ptr @slot\n br label %on
        on: %v = load i32, ptr @pair\n ret void";
    assert_counts(
        &dump(Stage::Memory, "", body),
        &[("b merges c", 1), ("c matters exposed", 1)],
    );
}

#[test]
fn values_fold_what_holds_for_every_rank() {
    assert_counts(
        &dump(Stage::Values, "", SKIPPED),
        &[("tests n", 1), ("calls MPI_Barrier", 1)],
    );
    let never = format!(
        "%negative = icmp slt i32 %rank, 0\n {}",
        SKIPPED.replace("%first", "%negative")
    );
    assert_counts(
        &dump(Stage::Values, "", &never),
        &[("tests n", 0), ("calls MPI_Barrier", 0)],
    );
}

#[test]
fn a_value_that_was_joined_on_the_way_is_taken_back_to_its_path() {
    let body =
        "br i1 %flag, label %test, label %shared\n test: br i1 %first, label %shared, label %on
        shared: %inner = phi i32 [ 5, %test ], [ 6, %0 ]\n br label %on
        on: %outer = phi i32 [ 5, %test ], [ %inner, %shared ]\n ret void";
    assert_counts(
        &dump(Stage::Spread, "", body),
        &[("Select", 0), ("Merge", 0), ("Compare", 1)],
    );
}

#[test]
fn control_gives_each_branch_its_blocks_and_its_meeting() {
    assert_counts(
        &dump(Stage::Control, "", SKIPPED),
        &[("decides [b b b] until [b]", 1)],
    );
}

const HALF: &str = "%colour = zext i1 %first to i32
    call i32 @MPI_Comm_split(i32 WORLD, i32 %colour, i32 0, ptr @slot)\n %half = load i32, ptr @slot";

#[test]
fn a_split_is_a_group_and_a_variable_that_may_be_null_is_a_handle() {
    let body = format!(
        "{HALF}\n %c = select i1 %first, i32 %half, i32 NULL\n call i32 @MPI_Barrier(i32 %c)\n ret void"
    );
    assert_counts(
        &dump(Stage::Groups, "", &body),
        &[
            ("Created(ByColour) n n holds [g0]", 1),
            ("Select n n n holds [g0 h0]", 1),
        ],
    );
}

#[test]
fn disagreement_stops_at_the_colour_of_a_split() {
    let dump = dump(Stage::Spread, "", &format!("{HALF}\n ret void"));
    assert_counts(
        &dump,
        &[
            ("Rank n varies in all but [team]", 1),
            ("Compare(Equal) n n varies in all but [team g0]", 1),
        ],
    );
}

#[test]
fn the_stakes_of_a_branch_are_the_groups_under_it() {
    assert_counts(&dump(Stage::Stakes, "", SKIPPED), &[("steers [world]", 1)]);
}

#[test]
fn arms_are_at_fault_only_if_their_collectives_differ() {
    assert_counts(&dump(Stage::Faults, "", SKIPPED), &[("divides [world]", 1)]);
    let both = "br i1 %first, label %a, label %b\n a: BARRIER\n ret void\n b: BARRIER\n ret void";
    assert_counts(&dump(Stage::Faults, "", both), &[("divides", 0)]);
}

#[test]
fn a_communicator_is_torn_if_a_member_lacks_it() {
    let call = |comm| {
        format!(
            "{HALF}\n %c = select i1 %first, i32 {comm}, i32 NULL\n call i32 @MPI_Barrier(i32 %c)\n ret void"
        )
    };
    assert_counts(&dump(Stage::Handles, "", &call("WORLD")), &[("Torn", 1)]);
    assert_counts(
        &dump(Stage::Handles, "", &call("%half")),
        &[("Torn", 0), ("MayBeNull", 1)],
    );
}

#[test]
fn a_limit_names_the_function_in_which_it_was_reached() {
    let repeat = |count, text: &str| {
        (0..count)
            .map(|i: u32| text.replace('#', &i.to_string()))
            .collect::<String>()
    };
    let helper = |body: String| {
        format!(
            "@big = global [999 x ptr] zeroinitializer\n define void @helper() {{ {body} BARRIER\n ret void }}"
        )
    };
    let fields = helper(repeat(
        200,
        "store i8 0, ptr getelementptr (i16, ptr @big, i64 #)\n",
    ));
    let targets =
        repeat(70, "@g# = global i32 0\n") + &helper(repeat(70, "store ptr @g#, ptr @big\n"));
    let splits = helper(
        "%r = load i32, ptr @slot\n".to_owned()
            + &repeat(
                99,
                "%c# = add i32 %r, #\n call i32 @MPI_Comm_split(i32 WORLD, i32 %c#, i32 0, ptr @big)\n",
            ),
    );
    for (others, expected) in [
        (fields, "Fields: helper"),
        (targets, "Targets: helper"),
        (splits, "Splits: helper"),
    ] {
        assert_counts(
            &dump(Stage::Limits, &others, "call void @helper()\n ret void"),
            &[(expected, 1)],
        );
    }
    assert_eq!(dump(Stage::Limits, HELPER, TWICE), "; limits\n\n");
}
