//! A seeded generator of everyday functions, as WebAssembly text, to hunt for losses to Ion.
//!
//! Each module exports `main`, which takes a number of repetitions, always ends without a trap, and
//! returns a checksum of its variables.

mod families;
mod writer;

use tracera_host::wasm::run::Call;
use writer::Writer;

/// The sizes that a family goes through, as the seed grows.
const SIZES: [usize; 5] = [2, 6, 20, 60, 200];

/// This many consecutive seeds give every size with every mix of variables.
pub const SEEDS_PER_CYCLE: u64 = 4 * SIZES.len() as u64;

/// A kind of function.
pub struct Family {
    /// Its name.
    pub name: &'static str,
    /// Whether its time goes into its own loops rather than into calls, so that it is worth timing.
    pub is_timed: bool,
    body: fn(&mut Writer, usize) -> String,
}

/// Every family.
pub const FAMILIES: &[Family] = families::ALL;

/// One generated module.
pub struct Shape {
    /// Its family, size, numbers of integer and float variables, and seed.
    pub name: String,
    /// The module.
    pub text: String,
}

impl Family {
    /// The member that `seed` names.
    pub fn shape(&self, seed: u64) -> Shape {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = SIZES[seed as usize % SIZES.len()];
        let (ints, floats) = match seed as usize / SIZES.len() % 4 {
            0 => (random.usize(2..=8), 0),
            1 => (random.usize(9..=28), 0),
            2 => (1, random.usize(8..=18)),
            _ => (random.usize(4..=14), random.usize(3..=12)),
        };
        let mut writer = Writer::new(random, ints, floats);
        let body = (self.body)(&mut writer, size);
        Shape {
            name: format!("{}-{size}-{ints}i{floats}f-{seed}", self.name),
            text: writer.module(&body),
        }
    }
}

/// The call that runs a shape's body `repetitions` times, or once if it has no outer loop.
pub fn call(repetitions: u32) -> Call {
    Call {
        invoke: Some("main".into()),
        args: vec![repetitions.to_string()],
        stdin: Some(Vec::new()),
        ..Call::default()
    }
}
