//! Writes one self-contained page that shows two allocations of each function side by side.
//!
//! Users' text reaches the page only inside JSON, and the script shows it only as text nodes. The
//! functions are compressed in packs, a line of JSON each, and a pack is unpacked when one of its
//! functions is chosen. So a page of many is small and opens quickly.

mod data;
mod layout;

use super::ranking::Row;
use super::{Outline, Solution};
use crate::subjects::Subject;
use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use miniz_oxide::deflate::compress_to_vec;
use rayon::prelude::*;
use regalloc2::Function;
use serde::Serialize;
use std::io::Write;

/// A chosen function takes about a kilobyte of the browser's memory per instruction.
const MAX_FUNCTION_INSTS: usize = 500_000;
/// A page takes some twenty bytes per instruction.
const MAX_INSTS: usize = 5_000_000;

const COMPRESSION_LEVEL: u8 = 7;
/// Small functions have much in common, so they compress better together.
const PACK_SIZE: usize = 24;

const FRAME: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 15] = [
    include_str!("common.js"),
    include_str!("load.js"),
    include_str!("trie.js"),
    include_str!("wants.js"),
    include_str!("stays.js"),
    include_str!("trail.js"),
    include_str!("rows.js"),
    include_str!("functions.js"),
    include_str!("graph.js"),
    include_str!("timeline.js"),
    include_str!("words.js"),
    include_str!("pairs.js"),
    include_str!("lists.js"),
    include_str!("choice.js"),
    include_str!("controls.js"),
];

/// One function's part of the page.
#[derive(Serialize)]
pub struct Section<'a> {
    /// What a link calls it.
    key: &'a str,
    /// `cost` is that of the first allocator, and `ion_cost` that of the second.
    #[serde(flatten)]
    row: Row,
    #[serde(skip)]
    json: Vec<u8>,
}

/// An error unless a page can hold `subjects`.
pub fn admit(subjects: &[Subject]) -> Result<()> {
    let sizes = subjects.iter().map(|subject| subject.problem.num_insts());
    let (total, largest) = (sizes.clone().sum::<usize>(), sizes.max().unwrap_or(0));
    ensure!(
        largest <= MAX_FUNCTION_INSTS,
        "a page shows functions of at most {MAX_FUNCTION_INSTS} instructions, and one has {largest}"
    );
    ensure!(
        total <= MAX_INSTS,
        "a page holds at most {MAX_INSTS} instructions, and these functions have {total}; choose some with --function"
    );
    Ok(())
}

impl<'a> Section<'a> {
    /// If the second allocator failed, the page says why.
    pub fn new(
        subject: &'a Subject,
        outline: &Outline,
        first: &Solution,
        second: &Result<Solution>,
    ) -> Result<Self> {
        ensure!(
            first.placement.is_none(),
            "the page cannot show references, safepoints, state or constants; leave out --html"
        );
        let json = serde_json::to_vec(&data::Data::new(subject, outline, first, second))?;
        let other = second.as_ref().ok().map(|second| &second.output);
        Ok(Self {
            key: &subject.key,
            row: Row::new(outline, subject.index, &first.output, other),
            json,
        })
    }
}

/// Writes the page of the input called `file`, whose sections compare the two `allocators`.
pub fn write(
    to: &mut dyn Write,
    file: &str,
    allocators: [String; 2],
    sections: &[Section],
) -> Result<()> {
    #[derive(Serialize)]
    struct Index<'a> {
        file: &'a str,
        allocators: [String; 2],
        pack_size: usize,
        functions: &'a [Section<'a>],
    }

    let index = Index {
        file,
        allocators,
        pack_size: PACK_SIZE,
        functions: sections,
    };
    // Only `<` can end a script element or start a comment in it, and JSON has it only in strings.
    let index = serde_json::to_string(&index)?.replace('<', "\\u003c");
    to.write_all(FRAME.replace("/* page.css */", STYLE).as_bytes())?;
    writeln!(
        to,
        "<script type=\"application/json\" id=\"index\">{index}</script>"
    )?;
    let packs = sections.par_chunks(PACK_SIZE).map(|pack| {
        let lines: Vec<_> = pack.iter().map(|section| &section.json[..]).collect();
        STANDARD.encode(compress_to_vec(&lines.join(&b'\n'), COMPRESSION_LEVEL))
    });
    for packed in packs.collect::<Vec<_>>() {
        writeln!(
            to,
            "<script type=\"text/plain\" class=\"packed\">{packed}</script>"
        )?;
    }
    let scripts = SCRIPTS.join("\n");
    Ok(writeln!(
        to,
        "<script>\n\"use strict\";\n{scripts}</script>"
    )?)
}
