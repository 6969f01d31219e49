use crate::{AWKWARD_NAMES, LOOP, error, json_of, named, pipe, stdout_of, tracera};
use serde_json::{Value, json};
use std::process::Command;

fn traces(format: &str, input: &str) -> String {
    tracera(&["traces", "-", "--format", format], input)
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn laid_out(input: &str) -> Value {
    parse(&stdout_of(pipe(
        Command::new("dot").arg("-Tjson"),
        &traces("dot", input),
    )))
}

#[test]
fn every_format_shows_the_hot_loop_as_the_first_trace() {
    let text = traces("text", LOOP);
    assert!(text.contains("trace 0: block0 block1 block2\n"), "{text}");
    assert!(text.contains("3 blocks, from 1.00 to 100; has side entries; leads to trace 1 2"));
    let csv = traces("csv", LOOP);
    let row = csv.lines().nth(1).unwrap();
    assert!(row.starts_with(",0,3,0 1 2,false,true,1 2,199.0,1.0,100.0,"));
    let function = &parse(&traces("json", LOOP))[0];
    assert_eq!(function["traces"][0]["blocks"], json!([0, 1, 2]));
    assert_eq!(function["statistics"]["traces"], 3);

    let graph = laid_out(LOOP);
    let colour = |block: usize| &graph["objects"][block + 1]["fillcolor"];
    assert!(colour(0) == colour(2) && colour(0) != colour(3));
    assert_eq!(graph["edges"].as_array().unwrap().len(), 6);
}

#[test]
fn traces_have_both_costs_and_can_be_sorted() {
    assert!(traces("text", LOOP).contains("\n    cost 1.00 by tracera (linear scan), "));
    // The likelier way out is first, the hottest block is in the second trace, and a call in the third.
    let input = "target x86_64
        block0 count=10:\n v0@rdi = args\n branch block1, block2, block6
        block1 count=5:\n ret
        block2 count=3:\n jump block3
        block3 count=500:\n branch block4, block5
        block4 count=497:\n jump block3
        block5 count=3:\n ret
        block6 count=2:\n call clobbers(all)\n ret v0@rax";
    for (order, block) in [("index", 0), ("hottest", 3), ("cost", 6)] {
        let functions = json_of(&["traces", "-", "--format", "json", "--sort", order], input);
        let first = &functions[0]["traces"][0];
        let blocks = first["blocks"].as_array().unwrap();
        assert!(blocks.contains(&json!(block)), "{order}: {functions}");
        assert_eq!(blocks.contains(&json!(0)), order == "index");
        assert!(first["ion_cost"].is_f64());
    }
}

#[test]
fn a_function_that_has_no_allocation_still_has_traces() {
    let text = traces("text", &LOOP.replace("add v2, v0", "add v2@rax, v0@rax"));
    assert!(text.contains("trace 0: block0 block1 block2\n"), "{text}");
    assert!(text.contains("cost unknown by tracera (fails), unknown by Ion"));
}

#[test]
fn options_choose_the_builder() {
    let text = tracera(&["traces", "-", "-O", "TraceBuilding=SingleBlock"], LOOP);
    assert!(
        text.contains("5 traces (1 trivial") && text.contains(": block2 (trivial)"),
        "{text}"
    );
}

#[test]
fn a_name_stays_text_in_every_format() {
    for name in AWKWARD_NAMES {
        let input = named(name);
        assert!(traces("text", &input).starts_with(&format!("function {name:?}: ")));
        assert_eq!(parse(&traces("json", &input))[0]["function"], name);

        let csv = traces("csv", &input);
        let row = csv::Reader::from_reader(csv.as_bytes())
            .into_records()
            .next()
            .unwrap()
            .unwrap();
        assert_eq!(row[0], name.replace("=1+1", "'=1+1"));

        let graph = laid_out(&input);
        let drawn = graph["objects"][0]["_ldraw_"]
            .as_array()
            .unwrap()
            .last()
            .unwrap();
        assert_eq!(
            drawn["text"],
            name.replace('\n', "\\n").replace('\u{1b}', "\\u{1b}")
        );
    }
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let message = error(&["traces", "-"], &LOOP.replace("v2, v0", "v2, w0"));
    assert!(
        message.contains("line 6, column 25") && message.contains("add v2, w0"),
        "{message}"
    );
    let message = error(&["alloc", "-"], &named("f").replace("v2, v0", "v2, v4"));
    assert!(
        message.contains("function \"f\": block1, inst2: v4 is undefined"),
        "{message}"
    );
}
