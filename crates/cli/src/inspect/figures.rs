//! Writes frequencies and costs, to about three digits.

/// From here on, digits are too many to count.
const HUGE: f64 = 1e12;

/// One way to write all numbers of a column.
#[derive(Clone, Copy)]
pub struct Notation {
    has_exponent: bool,
}

impl Notation {
    pub fn of(numbers: impl IntoIterator<Item = f64>) -> Self {
        Self {
            has_exponent: numbers.into_iter().any(|number| number.abs() >= HUGE),
        }
    }

    pub fn write(self, number: f64) -> String {
        match number.abs() {
            _ if self.has_exponent => format!("{number:.2e}"),
            ..5e-7 => "0".into(),
            ..0.001 => format!("{number:.6}"),
            ..0.1 => format!("{number:.4}"),
            ..100.0 => format!("{number:.2}"),
            _ => format!("{number:.0}"),
        }
    }
}

/// A number that stands in no column.
pub fn figure(number: impl Into<f64>) -> String {
    let number = number.into();
    Notation::of([number]).write(number)
}
