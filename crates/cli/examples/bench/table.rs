//! A Markdown table of ratios to Ion, with their geometric means.

use crate::Entrant;
use anyhow::Result;
use tracera_cli::output;

/// Each column's label and geometric mean.
pub type Means = Vec<(String, f64)>;

pub struct Table {
    title: String,
    header: Vec<String>,
    labels: Vec<String>,
    rows: Vec<(Vec<String>, Vec<f64>)>,
    summaries: Vec<(Vec<String>, Vec<f64>)>,
}

impl Table {
    /// A table whose rows start with the cells that `header` names, and go on with a ratio per column.
    pub fn new(title: String, header: &[&str], columns: &[Entrant]) -> Self {
        Self {
            title,
            header: header.iter().map(|cell| (*cell).to_owned()).collect(),
            labels: columns
                .iter()
                .map(|entrant| entrant.label.clone())
                .collect(),
            rows: Vec::new(),
            summaries: Vec::new(),
        }
    }

    pub fn row(&mut self, cells: Vec<String>, ratios: Vec<f64>) {
        self.rows.push((cells, ratios));
    }

    /// A row from each contender's figure, Ion's first. It shows Ion's own in `unit`s.
    pub fn row_of_figures(&mut self, name: &str, figures: &[f64], unit: f64) {
        let ratios = figures[1..].iter().map(|figure| figure / figures[0]);
        self.row(
            vec![name.to_owned(), format!("{:.1}", figures[0] / unit)],
            ratios.collect(),
        );
    }

    /// Adds a last row that condenses each column over the rows whose positions `chosen` accepts.
    pub fn summarise(
        &mut self,
        name: &str,
        chosen: impl Fn(usize) -> bool,
        condense: fn(&[f64]) -> f64,
    ) -> Means {
        let rows: Vec<_> = (0..self.rows.len()).filter(|&row| chosen(row)).collect();
        let column = |column: usize| {
            condense(
                &rows
                    .iter()
                    .map(|&row| self.rows[row].1[column])
                    .collect::<Vec<_>>(),
            )
        };
        let values: Vec<_> = (0..self.labels.len()).map(column).collect();
        let mut cells = vec![String::new(); self.header.len()];
        cells[0] = format!("**{name}**");
        self.summaries.push((cells, values.clone()));
        self.labels.iter().cloned().zip(values).collect()
    }

    /// Adds the geometric means of all rows, prints the table, and returns the means.
    pub fn finish(mut self) -> Result<Means> {
        let means = self.summarise("Geometric mean", |_| true, geometric_mean);
        let header: Vec<_> = self.header.iter().chain(&self.labels).cloned().collect();
        let mut lines = vec![header.clone()];
        for (cells, ratios) in self.rows.iter().chain(&self.summaries) {
            let ratios = ratios.iter().map(|ratio| format!("{ratio:.2}"));
            lines.push(cells.iter().cloned().chain(ratios).collect());
        }
        let width = |column: usize| {
            lines
                .iter()
                .map(|line| line[column].len())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..header.len()).map(width).collect();
        let rule = widths
            .iter()
            .enumerate()
            .map(|(column, &width)| format!("{:->width$}", if column == 0 { "" } else { ":" }));
        lines.insert(1, rule.collect());
        output::write(None, |to| {
            writeln!(to, "### {}\n", self.title)?;
            for line in &lines {
                write!(to, "| {:1$} |", line[0], widths[0])?;
                line.iter()
                    .zip(&widths)
                    .skip(1)
                    .try_for_each(|(cell, &width)| write!(to, " {cell:>width$} |"))?;
                writeln!(to)?;
            }
            Ok(writeln!(to)?)
        })?;
        Ok(means)
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}
