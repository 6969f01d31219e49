//! Writes traces as text, CSV, JSON or Graphviz.

use super::figures::figure;
use super::outline::TraceRow;
use super::{Outline, spreadsheet_text, title};
use crate::demangle::demangle;
use anyhow::Result;
use regalloc2::Function;
use serde::Serialize;
use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

/// The values of `--format`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// For reading
    Text,
    /// One row per trace
    Csv,
    /// An array with one object per function
    Json,
    /// The block graph for Graphviz, coloured by trace
    Dot,
}

/// The values of `--sort`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Order {
    /// The order in which they were built
    Index,
    /// The frequency of the hottest block, greatest first
    Hottest,
    /// tracera's spill cost, greatest first
    Cost,
    /// tracera's cost minus Ion's, greatest first
    Loss,
}

/// Sorts the traces of a function. Equal ones keep their order.
pub fn sort(outline: &mut Outline, order: Order) {
    let key = |trace: &TraceRow| match order {
        Order::Index => 0.0,
        Order::Hottest => f64::from(trace.max_frequency),
        Order::Cost => trace.cost.unwrap_or(0.0),
        Order::Loss => (trace.cost.zip(trace.ion_cost)).map_or(0.0, |(own, ion)| own - ion),
    };
    outline.traces.sort_by(|a, b| key(b).total_cmp(&key(a)));
}

/// Writes the traces of each function.
pub fn write(to: &mut dyn Write, outlines: &[Outline], format: Format) -> Result<()> {
    match format {
        Format::Text => text(to, outlines),
        Format::Csv => csv(to, outlines),
        Format::Json => json(to, outlines),
        Format::Dot => dot(to, outlines),
    }
}

fn spaced(items: &[impl Display], prefix: &str) -> String {
    let items: Vec<_> = items.iter().map(|item| format!("{prefix}{item}")).collect();
    items.join(" ")
}

fn text(to: &mut dyn Write, outlines: &[Outline]) -> Result<()> {
    for (position, outline) in outlines.iter().enumerate() {
        let gap = if position == 0 { "" } else { "\n" };
        writeln!(
            to,
            "{gap}{}: {}",
            title(outline.problem),
            outline.statistics
        )?;
        for trace in &outline.traces {
            let trivial = if trace.trivial { " (trivial)" } else { "" };
            writeln!(
                to,
                "  trace {}: {}{trivial}",
                trace.index,
                spaced(&trace.blocks, "block")
            )?;
            write!(to, "    frequency {}", figure(trace.total_frequency))?;
            if trace.blocks.len() > 1 {
                let (least, most) = (figure(trace.min_frequency), figure(trace.max_frequency));
                write!(
                    to,
                    " in {} blocks, from {least} to {most}",
                    trace.blocks.len()
                )?;
            }
            if trace.side_entries {
                write!(to, "; has side entries")?;
            }
            if !trace.successors.is_empty() {
                write!(to, "; leads to trace {}", spaced(&trace.successors, ""))?;
            }
            let [own, ion] = [trace.cost, trace.ion_cost]
                .map(|cost| cost.map_or_else(|| "unknown".into(), figure));
            let strategy = trace.strategy.as_deref().unwrap_or("fails");
            writeln!(to, "\n    cost {own} by tracera ({strategy}), {ion} by Ion")?;
        }
    }
    Ok(())
}

fn csv(to: &mut dyn Write, outlines: &[Outline]) -> Result<()> {
    #[derive(Serialize)]
    struct Row<'a> {
        function: &'a str,
        trace: usize,
        block_count: usize,
        blocks: String,
        trivial: bool,
        side_entries: bool,
        successors: String,
        total_frequency: f32,
        min_frequency: f32,
        max_frequency: f32,
        cost: Option<f64>,
        ion_cost: Option<f64>,
        strategy: Option<&'a str>,
        demangled: &'a str,
    }

    let mut writer = csv::Writer::from_writer(to);
    for outline in outlines {
        let function = &spreadsheet_text(outline.problem.name());
        let demangled = &spreadsheet_text(&demangle(outline.problem.name()));
        for trace in &outline.traces {
            writer.serialize(Row {
                function,
                trace: trace.index,
                block_count: trace.blocks.len(),
                blocks: spaced(&trace.blocks, ""),
                trivial: trace.trivial,
                side_entries: trace.side_entries,
                successors: spaced(&trace.successors, ""),
                total_frequency: trace.total_frequency,
                min_frequency: trace.min_frequency,
                max_frequency: trace.max_frequency,
                cost: trace.cost,
                ion_cost: trace.ion_cost,
                strategy: trace.strategy.as_deref(),
                demangled,
            })?;
        }
    }
    Ok(writer.flush()?)
}

fn json(to: &mut dyn Write, outlines: &[Outline]) -> Result<()> {
    #[derive(Serialize)]
    struct Function<'a> {
        function: &'a str,
        demangled: Cow<'a, str>,
        statistics: Statistics,
        block_frequencies: &'a [f32],
        traces: &'a [TraceRow],
    }
    #[derive(Serialize)]
    struct Statistics {
        traces: usize,
        trivial: usize,
        with_side_entries: usize,
        blocks: usize,
        longest: usize,
        total_frequency: f32,
    }

    let functions = outlines.iter().map(|outline| Function {
        function: outline.problem.name(),
        demangled: demangle(outline.problem.name()),
        statistics: Statistics {
            traces: outline.statistics.traces,
            trivial: outline.statistics.trivial,
            with_side_entries: outline.statistics.with_side_entries,
            blocks: outline.statistics.blocks,
            longest: outline.statistics.longest,
            total_frequency: outline.statistics.total_frequency,
        },
        block_frequencies: &outline.frequencies,
        traces: &outline.traces,
    });
    serde_json::to_writer_pretty(&mut *to, &functions.collect::<Vec<_>>())?;
    Ok(writeln!(to)?)
}

fn dot(to: &mut dyn Write, outlines: &[Outline]) -> Result<()> {
    /// Steps round the colour wheel so that no two traces close in number look alike.
    const GOLDEN: f64 = 0.381_966;
    /// The width of the hottest edge, in points.
    const WIDEST: f32 = 5.0;

    writeln!(to, "digraph traces {{\n  node [shape=box, style=filled];")?;
    for (id, outline) in outlines.iter().enumerate() {
        let label = dot_text(&demangle(outline.problem.name()));
        writeln!(to, "  subgraph cluster_{id} {{\n    label=\"{label}\";")?;
        let hottest = outline
            .frequencies
            .iter()
            .copied()
            .fold(f32::MIN_POSITIVE, f32::max);
        for trace in &outline.traces {
            let (index, hue) = (trace.index, (0.58 + trace.index as f64 * GOLDEN).fract());
            for (position, block) in trace.blocks().enumerate() {
                let (from, frequency) = (block.0, figure(outline.frequencies[block.index()]));
                writeln!(
                    to,
                    "    f{id}_{from} [label=\"block{from}\\ntrace {index}, {frequency}\", \
                     fillcolor=\"{hue:.3} 0.3 1\"];"
                )?;
                for &succ in outline.problem.block_succs(block) {
                    let width =
                        0.5 + WIDEST * (outline.edge_frequency(block, succ) / hottest).sqrt();
                    let along = trace.blocks.get(position + 1) == Some(&succ.0);
                    let style = if along { "weight=10" } else { "style=dashed" };
                    writeln!(
                        to,
                        "    f{id}_{from} -> f{id}_{} [penwidth={width:.1}, {style}];",
                        succ.0
                    )?;
                }
            }
        }
        writeln!(to, "  }}")?;
    }
    Ok(writeln!(to, "}}")?)
}

/// Graphviz reads backslash escapes and HTML entities inside a quoted label.
fn dot_text(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '&' => "&amp;".into(),
        c if c.is_control() => format!("\\{}", c.escape_default()),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}
