use crate::{AWKWARD_NAMES, LOOP, error, named, pipe, stdout_of, tracera};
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
    assert_eq!(
        csv.lines().nth(1),
        Some(",0,3,0 1 2,false,true,1 2,199.0,1.0,100.0")
    );
    let function = &parse(&traces("json", LOOP))[0];
    assert_eq!(function["traces"][0]["blocks"], json!([0, 1, 2]));
    assert_eq!(function["statistics"]["traces"], 3);

    let graph = laid_out(LOOP);
    let colour = |block: usize| &graph["objects"][block + 1]["fillcolor"];
    assert!(colour(0) == colour(2) && colour(0) != colour(3));
    assert_eq!(graph["edges"].as_array().unwrap().len(), 6);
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
