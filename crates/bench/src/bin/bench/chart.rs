//! An SVG chart of allocation time against run time, both as shares of Ion's.
//!
//! Settings of tracera lie close together, so the labels stand in a column at the right, each tied
//! to its point by a line.

use crate::table::Means;
use anyhow::Result;
use std::io::Write;

const LEFT: f64 = 70.0;
const RIGHT: f64 = 600.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 380.0;
const LINE_HEIGHT: f64 = 17.0;

struct Point<'a> {
    label: &'a str,
    allocation: f64,
    run: f64,
}

/// A logarithmic axis that holds some values, with a margin.
struct Axis {
    least: f64,
    most: f64,
    from: f64,
    to: f64,
}

impl Axis {
    fn new(values: impl Iterator<Item = f64> + Clone, margin: f64, from: f64, to: f64) -> Self {
        let least = values.clone().fold(f64::INFINITY, f64::min) / margin;
        Self {
            least,
            most: values.fold(0.0, f64::max) * margin,
            from,
            to,
        }
    }

    fn place(&self, value: f64) -> f64 {
        self.from
            + (self.to - self.from) * (value / self.least).ln() / (self.most / self.least).ln()
    }

    fn ticks(&self, candidates: &[f64]) -> Vec<(f64, f64)> {
        let inside = candidates
            .iter()
            .filter(|tick| (self.least..=self.most).contains(tick));
        inside.map(|&tick| (tick, self.place(tick))).collect()
    }
}

/// Draws Ion, and every column that has both a speed and a run time.
pub fn draw(speeds: &Means, run_times: &Means, to: &mut dyn Write) -> Result<()> {
    let mut points = vec![Point {
        label: "Ion",
        allocation: 1.0,
        run: 1.0,
    }];
    for (label, speed) in speeds {
        let run = run_times.iter().find(|(other, _)| other == label);
        points.extend(run.map(|&(_, run)| Point {
            label,
            allocation: 1.0 / speed,
            run,
        }));
    }
    points.sort_by(|a, b| a.run.total_cmp(&b.run));
    let x = Axis::new(
        points.iter().map(|point| point.allocation),
        1.3,
        LEFT,
        RIGHT,
    );
    let y = Axis::new(points.iter().map(|point| point.run), 1.05, BOTTOM, TOP);

    writeln!(
        to,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 435" font-family="sans-serif" font-size="13">"#
    )?;
    writeln!(
        to,
        r#"<title>Allocation time against run time</title><rect width="860" height="435" fill="white"/>"#
    )?;
    for (tick, at) in x.ticks(&[0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0]) {
        writeln!(
            to,
            r##"<path d="M{at:.1} {TOP}V{BOTTOM}" stroke="#e4e4e4"/><text x="{at:.1}" y="398" text-anchor="middle">{tick}</text>"##
        )?;
    }
    for (tick, at) in y.ticks(&[0.8, 0.9, 1.0, 1.1, 1.2, 1.4, 1.6, 1.8, 2.0, 2.5, 3.0, 4.0]) {
        writeln!(
            to,
            r##"<path d="M{LEFT} {at:.1}H{RIGHT}" stroke="#e4e4e4"/><text x="62" y="{at:.1}" dy="4" text-anchor="end">{tick:.1}</text>"##
        )?;
    }
    writeln!(
        to,
        r##"<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" fill="none" stroke="#444"/>"##
    )?;
    writeln!(
        to,
        r#"<text x="335" y="423" text-anchor="middle">Allocation time, as a share of Ion's (less is better)</text>"#
    )?;
    writeln!(
        to,
        r#"<text transform="translate(22 200) rotate(-90)" text-anchor="middle">Run time, as a share of Ion's (less is better)</text>"#
    )?;
    let mut label_y = f64::INFINITY;
    for (
        placed,
        Point {
            label,
            allocation,
            run,
        },
    ) in points.iter().enumerate()
    {
        let (point_x, point_y) = (x.place(*allocation), y.place(*run));
        let highest = TOP + LINE_HEIGHT * (points.len() - 1 - placed) as f64;
        label_y = point_y.min(label_y - LINE_HEIGHT).max(highest);
        let colour = match *label {
            "Ion" | "Fastalloc" => "#555",
            "Default" => "#d1420f",
            _ => "#1f6fb5",
        };
        writeln!(
            to,
            r#"<g fill="{colour}"><circle cx="{point_x:.1}" cy="{point_y:.1}" r="4.5"/>"#
        )?;
        writeln!(
            to,
            r#"<path d="M{point_x:.1} {point_y:.1}L615 {label_y:.1}" stroke="{colour}" stroke-opacity="0.3"/>"#
        )?;
        // A label is an option string that has parsed, so it holds no markup.
        writeln!(
            to,
            r#"<text x="620" y="{label_y:.1}" dy="4">{label} ({allocation:.3}, {run:.2})</text></g>"#
        )?;
    }
    Ok(writeln!(to, "</svg>")?)
}
