//! Ranks the functions of a module, as text, CSV or JSON.

use super::figures::Notation;
use super::{Outline, spreadsheet_text};
use crate::demangle::{demangle, printable};
use crate::wasm::FunctionIndex;
use anyhow::Result;
use regalloc2::{Function, Output};
use serde::Serialize;
use std::io::Write;
use tracera::cost::{self, Counts, MoveKind};

/// The values of `--format`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// For reading
    Text,
    /// One row per function
    Csv,
    /// An array with one object per function
    Json,
}

/// The values of `--sort`. The greatest comes first.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Order {
    /// tracera's spill cost per call
    Cost,
    /// The number of instructions
    Size,
    /// tracera's cost minus Ion's
    Loss,
    /// The cost of the costliest move or stack operand
    Worst,
}

/// One function. The field names are those of the CSV and JSON output.
#[derive(Serialize)]
pub struct Row {
    function: String,
    demangled: String,
    index: Option<String>,
    instructions: usize,
    blocks: usize,
    cost: f64,
    ion_cost: Option<f64>,
    loss: Option<f64>,
    worst: f64,
    moves: u64,
    spills: u64,
    reloads: u64,
    stack_operands: u64,
}

impl Row {
    /// The figures of the allocation `own`, beside `ion`'s unless that has failed.
    pub fn new(
        outline: &Outline,
        index: Option<FunctionIndex>,
        own: &Output,
        ion: Option<&Output>,
    ) -> Self {
        let (problem, env) = (outline.problem, outline.problem.env());
        let score = |output| cost::score(problem, env, output, &outline.frequencies);
        let (counts, cost, ion_cost) = (Counts::of(problem, env, own), score(own), ion.map(score));
        let worst = outline.order.iter().map(|&block| {
            let heaviest = heaviest(Counts::of_block(problem, env, own, block));
            heaviest * f64::from(outline.frequencies[block.index()])
        });
        Self {
            function: problem.name().into(),
            demangled: demangle(problem.name()).into(),
            index: index.map(|index| index.to_string()),
            instructions: problem.num_insts(),
            blocks: problem.num_blocks(),
            cost,
            ion_cost,
            loss: ion_cost.map(|ion_cost| cost - ion_cost),
            worst: worst.fold(0.0, f64::max),
            moves: counts.moves,
            spills: counts.spills,
            reloads: counts.reloads,
            stack_operands: counts.stack_uses + counts.stack_defs,
        }
    }
}

fn heaviest(counts: Counts) -> f64 {
    let kinds = [
        (MoveKind::Move, counts.moves),
        (MoveKind::Spill, counts.spills + counts.stack_defs),
        (MoveKind::Reload, counts.reloads + counts.stack_uses),
    ];
    let present = kinds.into_iter().filter(|&(_, count)| count > 0);
    present.map(|(kind, _)| kind.weight()).fold(0.0, f64::max)
}

/// Sorts `rows`. Equal ones keep the order of the input.
pub fn sort(rows: &mut [Row], order: Order) {
    let key = |row: &Row| match order {
        Order::Cost => row.cost,
        Order::Size => row.instructions as f64,
        Order::Loss => row.loss.unwrap_or(f64::NEG_INFINITY),
        Order::Worst => row.worst,
    };
    rows.sort_by(|a, b| key(b).total_cmp(&key(a)));
}

/// Writes `rows`.
pub fn write(to: &mut dyn Write, rows: Vec<Row>, format: Format) -> Result<()> {
    match format {
        Format::Text => text(to, &rows),
        Format::Csv => {
            let mut writer = csv::Writer::from_writer(to);
            for row in rows {
                writer.serialize(Row {
                    function: spreadsheet_text(&row.function),
                    demangled: spreadsheet_text(&row.demangled),
                    ..row
                })?;
            }
            Ok(writer.flush()?)
        }
        Format::Json => {
            serde_json::to_writer_pretty(&mut *to, &rows)?;
            Ok(writeln!(to)?)
        }
    }
}

fn text(to: &mut dyn Write, rows: &[Row]) -> Result<()> {
    let costs = |row: &Row| [Some(row.cost), row.ion_cost, row.loss, Some(row.worst)];
    let notation = Notation::of(rows.iter().flat_map(costs).flatten());
    let cells = |row| costs(row).map(|cost| cost.map_or("-".into(), |cost| notation.write(cost)));
    let widths = rows.iter().flat_map(cells).map(|cell| cell.len());
    let width = widths.fold(9, usize::max);
    let mut line = |costs: [String; 4], size: &str, index: &str, name: &str| {
        for cost in costs {
            write!(to, "{cost:>width$} ")?;
        }
        writeln!(to, "{size:>12} {index:>7}  {name}")
    };
    let headings = ["cost", "Ion", "loss", "worst"].map(String::from);
    line(headings, "instructions", "index", "function")?;
    for row in rows {
        let (size, index) = (row.instructions.to_string(), row.index.as_deref());
        let name = printable(&row.function);
        line(cells(row), &size, index.unwrap_or("-"), &name)?;
    }
    Ok(())
}
