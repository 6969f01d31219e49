//! Writes, parses and evaluates arithmetic expressions: enums, boxes and `?`. Prints a checksum.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::CharIndices;

enum Expression {
    Number(f64),
    Variable(String),
    Binary(char, Box<Expression>, Box<Expression>),
}

struct Parser<'a> {
    text: &'a str,
    chars: Peekable<CharIndices<'a>>,
}

impl Parser<'_> {
    fn atom(&mut self) -> Result<Expression, String> {
        let (start, first) = self.chars.next().ok_or("unexpected end")?;
        if first == '(' {
            let inner = self.chain(0)?;
            self.chars.next_if(|c| c.1 == ')').ok_or("expected `)`")?;
            return Ok(inner);
        }
        let mut end = start;
        while let Some((at, _)) = self.chars.next_if(|c| c.1.is_alphanumeric() || c.1 == '.') {
            end = at;
        }
        let word = &self.text[start..=end];
        if first.is_alphabetic() {
            return Ok(Expression::Variable(word.to_uppercase()));
        }
        let number = word.parse().map_err(|error| format!("{word}: {error}"))?;
        Ok(Expression::Number(number))
    }

    fn chain(&mut self, level: usize) -> Result<Expression, String> {
        let operators = match ["+-", "*"].get(level) {
            Some(operators) => operators,
            None => return self.atom(),
        };
        let mut left = self.chain(level + 1)?;
        while let Some((_, operator)) = self.chars.next_if(|c| operators.contains(c.1)) {
            left = Expression::Binary(operator, left.into(), self.chain(level + 1)?.into());
        }
        Ok(left)
    }
}

fn evaluate(expression: &Expression, x: f64) -> f64 {
    match expression {
        Expression::Number(number) => *number,
        Expression::Variable(name) => x / name.len() as f64,
        Expression::Binary('+', left, right) => evaluate(left, x) + evaluate(right, x),
        Expression::Binary('-', left, right) => evaluate(left, x) - evaluate(right, x),
        Expression::Binary(_, left, right) => evaluate(left, x) * evaluate(right, x),
    }
}

fn generate(text: &mut String, state: &mut u32, depth: u32) {
    *state = state.wrapping_mul(1664525).wrapping_add(1013904223);
    let pick = *state >> 12;
    if depth > 0 {
        text.push('(');
        generate(text, state, depth - 1);
        text.push(['+', '-', '*'][pick as usize % 3]);
        generate(text, state, depth - 1);
        text.push(')');
    } else if pick % 2 == 0 {
        write!(text, "{}", f64::from(pick % 999) / 777.0).unwrap();
    } else {
        write!(text, "x{}", pick % 200).unwrap();
    }
}

fn main() {
    let work: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (mut state, mut checksum) = (1, 0u64);
    for _ in 0..work * 10 {
        let mut text = String::new();
        generate(&mut text, &mut state, 8);
        let chars = text.char_indices().peekable();
        let expression = Parser { text: &text, chars }.chain(0).unwrap();
        for x in 0..8 {
            checksum = checksum.rotate_left(7) ^ evaluate(&expression, f64::from(x) / 8.0).to_bits();
        }
    }
    println!("checksum {checksum:016x}");
}
