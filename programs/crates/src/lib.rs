//! What the drivers share: their size argument, random numbers, sample text and the checksum that
//! they print. The target's standard library has no system interface, so this calls WASI itself.

use std::hash::{DefaultHasher, Hash, Hasher};

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn args_sizes_get(count: &mut usize, bytes: &mut usize) -> u16;
    fn args_get(starts: *mut usize, text: *mut u8) -> u16;
    fn fd_write(file: u32, parts: &[usize; 2], count: usize, written: &mut usize) -> u16;
}

/// The state of one run.
#[derive(Default)]
pub struct Run {
    random: u64,
    checksum: DefaultHasher,
}

/// Calls `program` with the amount of work that the first argument asks for, and prints the checksum.
pub fn start(program: fn(&mut Run, u32)) {
    let mut run = Run::default();
    program(&mut run, work());
    let line = format!("checksum {:016x}\n", run.checksum.finish());
    let part = [line.as_ptr().expose_provenance(), line.len()];
    // SAFETY: `part` describes `line`.
    assert_eq!(unsafe { fd_write(1, &part, 1, &mut 0) }, 0);
}

fn work() -> u32 {
    let (mut count, mut bytes) = (0, 0);
    // SAFETY: the call only writes the two numbers.
    assert_eq!(unsafe { args_sizes_get(&mut count, &mut bytes) }, 0);
    let (mut starts, mut text) = (vec![0; count], vec![0; bytes]);
    // SAFETY: both buffers have the sizes that WASI asked for.
    assert_eq!(
        unsafe { args_get(starts.as_mut_ptr(), text.as_mut_ptr()) },
        0
    );
    let text = String::from_utf8(text).unwrap();
    text.split('\0').nth(1).unwrap().parse().unwrap()
}

impl Run {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.random = self
            .random
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1);
        (self.random >> 33) as u32 % limit
    }

    pub fn absorb(&mut self, value: impl Hash) {
        value.hash(&mut self.checksum);
    }

    /// `template`, with a random word for each `%` and a random number for each `$`.
    pub fn fill(&mut self, template: &str) -> String {
        let mut text = String::new();
        for mark in template.chars() {
            let (letters, longest): (&[u8], _) = match mark {
                '%' => (b"eeettaaoinnshrdlucmfwypvbg", 9),
                '$' => (b"0123456789", 2),
                _ => {
                    text.push(mark);
                    continue;
                }
            };
            for _ in 0..2 + self.below(longest) {
                text.push(letters[self.below(letters.len() as u32) as usize].into());
            }
        }
        text
    }
}
