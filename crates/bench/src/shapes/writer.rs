//! The statements and conditions that shapes are made of, and the module around them.
//!
//! Besides the variables `$v0` and up, a body has the repetition count `$n`, a cursor `$at`,
//! `$state`, `$bits`, and the loop counters `$c0` to `$c3`.

use fastrand::Rng;
use std::ops::RangeInclusive;

/// Memory starts with this many random bytes. As many zeros follow, and then room for stores.
const AREA: usize = 4096;

pub struct Writer {
    pub random: Rng,
    /// The first variables are integers, and the others floats. There is at least one integer.
    ints: usize,
    pub variables: usize,
    /// The type of the integers.
    pub int: &'static str,
}

pub fn get(variable: usize) -> String {
    format!("(local.get $v{variable})")
}

/// A loop that counts `counter` down to zero.
pub fn count_down(counter: &str, body: &str) -> String {
    let less = format!("(i32.sub (local.get {counter}) (i32.const 1))");
    format!("(loop {body} (br_if 0 (local.tee {counter} {less})))\n")
}

/// A jump to the arm at `index`, or to the last. An arm that ends falls into the next.
pub fn switch(index: &str, arms: &[String]) -> String {
    let labels: String = (0..arms.len()).map(|arm| format!("{arm} ")).collect();
    let blocks = "(block ".repeat(arms.len());
    format!("{blocks}(br_table {labels}{index}))\n{}", arms.join(")\n"))
}

impl Writer {
    pub fn new(mut random: Rng, ints: usize, floats: usize) -> Self {
        Self {
            int: if random.bool() { "i32" } else { "i64" },
            random,
            ints,
            variables: ints + floats,
        }
    }

    pub fn one_in(&mut self, cases: u32) -> bool {
        self.random.u32(..cases) == 0
    }

    pub fn repeat(&mut self, times: usize, mut part: impl FnMut(&mut Self) -> String) -> String {
        (0..times).map(|_| part(self) + "\n").collect()
    }

    fn type_of(&self, variable: usize) -> &'static str {
        if variable < self.ints {
            self.int
        } else {
            "f64"
        }
    }

    pub fn any(&mut self) -> usize {
        self.random.usize(..self.variables)
    }

    pub fn any_int(&mut self) -> usize {
        self.random.usize(..self.ints)
    }

    /// The variable of the same type that lies `distance` further round.
    pub fn beside(&self, variable: usize, distance: usize) -> usize {
        match variable.checked_sub(self.ints) {
            None => (variable + distance) % self.ints,
            Some(float) => self.ints + (float + distance) % (self.variables - self.ints),
        }
    }

    pub fn any_like(&mut self, variable: usize) -> usize {
        let distance = self.random.usize(1..self.variables.max(2));
        self.beside(variable, distance)
    }

    pub fn add(&self, to: usize, other: usize) -> String {
        let ty = self.type_of(to);
        format!("(local.set $v{to} ({ty}.add {} {}))", get(to), get(other))
    }

    /// Arithmetic, a load or a store. Floats only add and subtract, since denormal ones are slow.
    pub fn step(&mut self) -> String {
        let to = self.any();
        let (ty, other) = (self.type_of(to), self.any_like(to));
        let offset = 8 * self.random.usize(..AREA / 16);
        let (operation, operand) = match (self.random.u32(..8), to < self.ints) {
            (0, _) => {
                let offset = 2 * AREA + AREA / 2 + offset;
                return format!("({ty}.store offset={offset} (i32.const 0) {})", get(to));
            }
            (1, true) => ("xor", format!("({ty}.load offset={offset} (i32.const 0))")),
            (2, true) => ("add", format!("({ty}.mul {} ({ty}.const 31))", get(other))),
            (3, true) => ("xor", format!("({ty}.shr_u {} ({ty}.const 3))", get(other))),
            (4, _) if other != to => ("sub", get(other)),
            _ => return self.add(to, other),
        };
        format!(
            "(local.set $v{to} ({ty}.{operation} {} {operand}))",
            get(to)
        )
    }

    pub fn steps(&mut self, count: RangeInclusive<usize>) -> String {
        let count = self.random.usize(count);
        self.repeat(count, Self::step)
    }

    /// A call without arguments, or one that passes some variables and sets one.
    pub fn call(&mut self) -> String {
        let to = self.any();
        let [a, b, c] = [(); 3].map(|()| get(self.any_like(to)));
        match (self.random.u32(..4), to < self.ints) {
            (0, true) => format!("(local.set $v{to} (call $odd {a}))"),
            (1, true) => format!("(local.set $v{to} (call $mix {a} {b} {c}))"),
            (0, false) => format!("(local.set $v{to} (call $increment {a}))"),
            _ => "(call $tick)".into(),
        }
    }

    /// A condition that holds about half of the time.
    pub fn coin(&mut self) -> String {
        let (ty, bit) = (self.int, 1 << self.random.u32(..8));
        let variable = get(self.any_int());
        format!("({ty}.eqz ({ty}.and {variable} ({ty}.const {bit})))")
    }

    /// A condition that next to never holds.
    pub fn rare(&mut self) -> String {
        let (variable, number) = (self.any(), self.random.usize(..AREA / 4));
        if self.one_in(3) {
            return format!("(i32.load offset={} (i32.const 0))", AREA + 4 * number);
        }
        let (ty, number) = (self.type_of(variable), 1_000_003 + number);
        format!("({ty}.eq {} ({ty}.const {number}))", get(variable))
    }

    /// The next random byte. The input repeats after 256 of them.
    pub fn next_byte() -> &'static str {
        "(i32.load8_u (local.tee $at (i32.and (i32.add (local.get $at) (i32.const 1)) (i32.const 255))))"
    }

    /// `body` in the outer loop, or half of the time without it.
    pub fn maybe_repeated(&mut self, body: String) -> String {
        if self.random.bool() {
            count_down("$n", &body)
        } else {
            body
        }
    }

    fn for_each_variable(&self, statement: impl Fn(usize, &str, usize) -> String) -> String {
        let line = |v| statement(v, self.type_of(v), 2 * AREA + 8 * v) + "\n";
        (0..self.variables).map(line).collect()
    }

    /// Stores every variable where [`Self::restore`] finds it.
    pub fn save(&self) -> String {
        self.for_each_variable(|v, ty, at| {
            format!("({ty}.store offset={at} (i32.const 0) {})", get(v))
        })
    }

    pub fn restore(&self) -> String {
        self.for_each_variable(|v, ty, at| {
            format!("(local.set $v{v} ({ty}.load offset={at} (i32.const 0)))")
        })
    }

    /// Every variable is loaded before `body` and stored after it.
    pub fn module(mut self, body: &str) -> String {
        let mut data = |byte: &mut dyn FnMut(&mut Rng, usize) -> u8, size| -> String {
            let bytes = (0..size).map(|at| byte(&mut self.random, at));
            bytes.map(|byte| format!("\\{byte:02x}")).collect()
        };
        let input = data(&mut |random, _| random.u8(..), AREA);
        // With 0x40 for its top byte, a word is a float of moderate size.
        let mut byte = |random: &mut Rng, at| if at % 8 == 7 { 0x40 } else { random.u8(..) };
        let initial = data(&mut byte, 8 * self.variables);
        let locals = self.for_each_variable(|v, ty, _| format!("(local $v{v} {ty})"));
        let (int, restore, save) = (self.int, self.restore(), self.save());
        let (start, end) = (2 * AREA, 3 * AREA);
        format!(
            r#"(module (memory 1) (global $ticks (mut i32) (i32.const 0)) (tag $error)
(data (i32.const 0) "{input}") (data (i32.const {start}) "{initial}")
(func $tick (global.set $ticks (i32.add (global.get $ticks) (i32.const 1))))
(func $odd (param {int}) (result {int}) ({int}.or (local.get 0) ({int}.const 1)))
(func $mix (param {int} {int} {int}) (result {int}) ({int}.add (local.get 0) ({int}.xor (local.get 1) (local.get 2))))
(func $increment (param f64) (result f64) (f64.add (local.get 0) (f64.const 1)))
(func $checksum (result i64) (local $at i32) (local $sum i64)
  (local.set $at (i32.const {start}))
  (loop
    (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31)) (i64.load (local.get $at))))
    (br_if 0 (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const {end}))))
  (i64.add (local.get $sum) (i64.extend_i32_u (global.get $ticks))))
(func $main (export "main") (param $n i32) (result i64)
(local $at i32) (local $state i32) (local $bits i32) (local $c0 i32) (local $c1 i32) (local $c2 i32) (local $c3 i32)
{locals}{restore}{body}
{save}(call $checksum)))
"#
        )
    }
}
