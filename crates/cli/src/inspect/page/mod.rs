//! Writes one self-contained page that shows two allocations of each function side by side.
//!
//! Users' text reaches the page only inside JSON, and the script shows it only as text nodes. Each
//! function's JSON is parsed when it is chosen, so a page of many functions opens quickly.

mod data;
mod layout;

use super::{Outline, Solution};
use anyhow::{Result, ensure};
use regalloc2::Function;
use serde::Serialize;
use std::io::Write;
use tracera::lir::Problem;

/// A page takes a few hundred bytes per instruction, and browsers give up at some hundred megabytes.
pub const MAX_INSTS: usize = 500_000;

const FRAME: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 5] = [
    include_str!("common.js"),
    include_str!("graph.js"),
    include_str!("timeline.js"),
    include_str!("lists.js"),
    include_str!("main.js"),
];

/// One function's part of the page. If the second allocator failed, the page says why.
pub fn section(outline: &Outline, first: &Solution, second: &Result<Solution>) -> Result<String> {
    ensure!(
        first.placement.is_none(),
        "the page cannot show references, safepoints, state or constants; leave out --html"
    );
    json_element("function", &data::Data::new(outline, first, second))
}

/// Writes the page, given each problem's [`section`].
pub fn write(to: &mut dyn Write, problems: &[Problem], sections: &[String]) -> Result<()> {
    let index: Vec<_> = problems
        .iter()
        .map(|problem| (problem.name(), problem.num_insts()))
        .collect();
    to.write_all(FRAME.replace("/* page.css */", STYLE).as_bytes())?;
    to.write_all(json_element("index", &index)?.as_bytes())?;
    sections
        .iter()
        .try_for_each(|section| to.write_all(section.as_bytes()))?;
    Ok(writeln!(
        to,
        "<script>\n\"use strict\";\n{}</script>",
        SCRIPTS.join("\n")
    )?)
}

/// Only `<` can end a script element or start a comment in it, and JSON has it only in strings.
fn json_element(class: &str, data: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(data)?.replace('<', "\\u003c");
    Ok(format!(
        "<script type=\"application/json\" class=\"{class}\">{json}</script>\n"
    ))
}
