//! Markdown tables, most of them of ratios to Ion with their geometric means.

use crate::Entrant;
use anyhow::Result;
use regalloc2::socket::BUILTIN_VERSION;
use testbed::{NPM_MODULES, is_held_out};
use tracera_host::output;

/// Each column's label and geometric mean.
pub type Means = Vec<(String, f64)>;

/// A module, a program or a summary: its name, any further cells, and a ratio per column.
struct Row {
    name: String,
    cells: Vec<String>,
    ratios: Vec<f64>,
}

pub struct Table {
    title: String,
    header: Vec<String>,
    labels: Vec<String>,
    rows: Vec<Row>,
    summaries: Vec<Row>,
}

impl Table {
    /// A table whose rows start with the cells that `header` names, and go on with a ratio per column.
    pub fn new(title: String, header: &[&str], columns: &[Entrant]) -> Self {
        Self {
            title,
            header: header.iter().map(|cell| (*cell).to_owned()).collect(),
            labels: columns.iter().map(|column| column.label.clone()).collect(),
            rows: Vec::new(),
            summaries: Vec::new(),
        }
    }

    pub fn row(&mut self, name: &str, cells: Vec<String>, ratios: Vec<f64>) {
        let name = name.to_owned();
        self.rows.push(Row {
            name,
            cells,
            ratios,
        });
    }

    /// A row from each contender's figure, Ion's first. It shows Ion's own in `unit`s.
    pub fn row_of_figures(&mut self, name: &str, figures: &[f64], unit: f64) {
        let ratios = figures[1..].iter().map(|figure| figure / figures[0]);
        self.row(
            name,
            vec![format!("{:.1}", figures[0] / unit)],
            ratios.collect(),
        );
    }

    pub fn summary(&mut self, name: &str, ratios: Vec<f64>) {
        self.summaries.push(Row {
            name: format!("**{name}**"),
            cells: vec![String::new(); self.header.len() - 1],
            ratios,
        });
    }

    fn ratios_of(&self, chosen: impl Fn(&str) -> bool) -> Vec<Vec<f64>> {
        let rows = self.rows.iter().filter(|row| chosen(&row.name));
        rows.map(|row| row.ratios.clone()).collect()
    }

    /// Adds the worst figure of each column, which `pick` finds.
    pub fn worst(&mut self, pick: fn(&[f64]) -> f64) {
        self.summary("Worst", by_column(&self.ratios_of(|_| true), pick));
    }

    /// Adds the geometric means of the `chosen` rows, unless they are none or all.
    pub fn mean_of(&mut self, group: &str, chosen: impl Fn(&str) -> bool) {
        let rows = self.ratios_of(chosen);
        if (1..self.rows.len()).contains(&rows.len()) {
            self.summary(&format!("Mean, {group}"), by_column(&rows, geometric_mean));
        }
    }

    /// Adds the usual summaries of a table of modules.
    pub fn summarise_modules(&mut self, worst: fn(&[f64]) -> f64) {
        self.worst(worst);
        self.mean_of("npm", |name| NPM_MODULES.contains(&name));
        self.mean_of("held out", is_held_out);
    }

    /// Adds the geometric means of all rows, prints the table, and returns the means.
    pub fn finish(mut self) -> Result<Means> {
        let means = by_column(&self.ratios_of(|_| true), geometric_mean);
        self.summary(&format!("Mean of all {}", self.rows.len()), means.clone());
        let mut lines = vec![[&self.header[..], &self.labels].concat()];
        for Row {
            name,
            cells,
            ratios,
        } in self.rows.iter().chain(&self.summaries)
        {
            let ratios = ratios.iter().map(|ratio| format!("{ratio:.2}")).collect();
            lines.push([vec![marked(name)], cells.clone(), ratios].concat());
        }
        print(&self.title, lines)?;
        Ok(self.labels.into_iter().zip(means).collect())
    }
}

/// The name of a module or program, with a remark if it is held out.
pub fn marked(name: &str) -> String {
    let mark = if is_held_out(name) { " (held out)" } else { "" };
    format!("{name}{mark}")
}

pub fn cells<const N: usize>(texts: [&dyn ToString; N]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

/// Prints `lines`, of which the first is the header, under a title that names the release of Ion.
pub fn print(title: &str, mut lines: Vec<Vec<String>>) -> Result<()> {
    let width = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].len())
            .fold(2, usize::max)
    };
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    let rule = widths
        .iter()
        .enumerate()
        .map(|(column, &width)| format!("{:->width$}", if column == 0 { "" } else { ":" }));
    lines.insert(1, rule.collect());
    output::write(None, |to| {
        writeln!(to, "### {title} (Ion {BUILTIN_VERSION})\n")?;
        for line in &lines {
            write!(to, "| {:1$} |", line[0], widths[0])?;
            line.iter()
                .zip(&widths)
                .skip(1)
                .try_for_each(|(cell, &width)| write!(to, " {cell:>width$} |"))?;
            writeln!(to)?;
        }
        Ok(writeln!(to)?)
    })
}

/// Condenses each column of `rows`, of which there must be one.
pub fn by_column(rows: &[Vec<f64>], condense: fn(&[f64]) -> f64) -> Vec<f64> {
    let column = |column: usize| condense(&rows.iter().map(|row| row[column]).collect::<Vec<_>>());
    (0..rows[0].len()).map(column).collect()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

pub fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}
