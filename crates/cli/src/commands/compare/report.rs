//! What a comparison has found, as a table or as JSON.

use crate::contender::Contender;
use crate::demangle::printable;
use crate::tally::Tally;
use anyhow::Result;
use serde::Serialize;
use std::io::Write;
use std::time::Duration;

/// The field names are those of the JSON output.
#[derive(Serialize)]
pub struct Report {
    pub file: String,
    pub target: String,
    pub functions: u64,
    pub instructions: u64,
    /// The release whose Ion and Fastalloc are shown.
    pub regalloc2: &'static str,
    pub allocators: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs_agree: Option<bool>,
}

#[derive(Serialize)]
pub struct Column {
    name: String,
    /// `None` if the allocator fails on every function.
    #[serde(flatten)]
    figures: Option<Figures>,
    failures: Vec<Failure>,
}

/// A function that a peer cannot allocate.
#[derive(Clone, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub function: String,
    error: String,
}

impl Failure {
    pub fn new(function: &str, error: &anyhow::Error) -> Self {
        Self {
            function: function.to_owned(),
            error: format!("{error:#}"),
        }
    }
}

#[derive(Serialize)]
pub struct Figures {
    allocation_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_ms: Option<f64>,
    moves: u64,
    spills: u64,
    reloads: u64,
    frame_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trap: Option<String>,
}

/// What one allocator has made of the functions. For those of `failures`, tracera has stood in.
pub struct Measured {
    pub tally: Tally,
    pub failures: Vec<Failure>,
}

impl Column {
    /// `complete` adds the figures that only code has.
    pub fn new(
        contender: &Contender,
        Measured { tally, failures }: &Measured,
        complete: impl FnOnce(&mut Figures),
    ) -> Self {
        let mut figures = Figures {
            allocation_ms: ms(tally.time),
            compile_ms: None,
            moves: tally.moves,
            spills: tally.spills,
            reloads: tally.reloads,
            frame_bytes: tally.frame_bytes,
            code_bytes: None,
            run_ms: None,
            trap: None,
        };
        complete(&mut figures);
        let has_own = failures.is_empty() || (failures.len() as u64) < tally.functions;
        Self {
            name: contender.to_string(),
            figures: has_own.then_some(figures),
            failures: failures.clone(),
        }
    }
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// A label, how many decimals to show, and the figure.
type Row = (&'static str, usize, fn(&Figures) -> Option<f64>);

const ROWS: [Row; 8] = [
    ("allocation time, ms", 3, |own| Some(own.allocation_ms)),
    ("compile time, ms", 3, |own| own.compile_ms),
    ("moves", 0, |own| Some(own.moves as f64)),
    ("spills", 0, |own| Some(own.spills as f64)),
    ("reloads", 0, |own| Some(own.reloads as f64)),
    ("frame size, bytes", 0, |own| Some(own.frame_bytes as f64)),
    ("code size, bytes", 0, |own| Some(own.code_bytes? as f64)),
    ("run time, ms", 3, |own| own.run_ms),
];

impl Report {
    pub fn write_table(&self, to: &mut dyn Write) -> Result<()> {
        writeln!(
            to,
            "{}, {}: {} functions, {} instructions\n\
             Ion and Fastalloc are those of regalloc2 {}.\n",
            self.file, self.target, self.functions, self.instructions, self.regalloc2
        )?;
        write!(to, "{:20}", "")?;
        for column in &self.allocators {
            write!(to, "{:>12}", column.name)?;
        }
        writeln!(to, "{:>14}", "tracera/Ion")?;
        for row in ROWS {
            self.write_row(to, row)?;
        }
        let notes = self.notes();
        if !notes.is_empty() {
            writeln!(to, "\n{}", notes.join("\n"))?;
        }
        Ok(())
    }

    fn write_row(&self, to: &mut dyn Write, (label, decimals, figure): Row) -> Result<()> {
        let figures = (self.allocators.iter()).map(|column| figure(column.figures.as_ref()?));
        let figures: Vec<_> = figures.collect();
        let Some(own) = figures[0] else {
            return Ok(());
        };
        let cell = |figure: Option<f64>, decimals| match figure {
            Some(figure) if figure.is_finite() => format!("{figure:.decimals$}"),
            _ => "-".into(),
        };
        write!(to, "{label:20}")?;
        for &figure in &figures {
            write!(to, "{:>12}", cell(figure, decimals))?;
        }
        let ratio = figures[1].map(|ion| own / ion);
        Ok(writeln!(to, "{:>14}", cell(ratio, 2))?)
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for column in &self.allocators {
            let (name, count) = (&column.name, column.failures.len());
            if let Some(Failure { function, error }) = column.failures.first() {
                let stand_in = match column.figures {
                    Some(_) => ", and its column has tracera's figures for those",
                    None => "",
                };
                let place = match &**function {
                    "" => String::new(),
                    function => format!("In \"{}\": ", printable(function)),
                };
                notes.push(format!(
                    "{name} cannot allocate {count} of {} functions{stand_in}. {place}{}",
                    self.functions,
                    printable(error)
                ));
            }
            if let Some(trap) = column.figures.as_ref().and_then(|own| own.trap.as_ref()) {
                notes.push(format!("{name}'s code trapped ({trap})."));
            }
        }
        let verdict = |agree| if agree { "agree" } else { "differ" };
        notes.extend((self.outputs_agree).map(|agree| format!("The outputs {}.", verdict(agree))));
        notes
    }
}
