//! The source of a generator's choices: a seed in tests, the fuzzer's bytes in fuzz targets.

pub enum Dice<'a> {
    Seeded(fastrand::Rng),
    /// Once the bytes run out, every choice is the first.
    Bytes(std::slice::Iter<'a, u8>),
}

impl Dice<'_> {
    pub fn seeded(seed: u64) -> Self {
        Self::Seeded(fastrand::Rng::with_seed(seed))
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        match self {
            _ if bound <= 1 => 0,
            Self::Seeded(rng) => rng.u32(..bound as u32) as usize,
            Self::Bytes(bytes) => {
                let digits = bytes.take((bound - 1).ilog2() as usize / 8 + 1);
                digits.fold(0, |sum, &byte| sum << 8 | usize::from(byte)) % bound
            }
        }
    }

    /// A number below `bound`, where small ones are likelier.
    pub fn small(&mut self, bound: usize) -> usize {
        let bound = self.below(bound) + 1;
        self.below(bound)
    }

    /// True once in `n` times; never if `n` is 0.
    pub fn one_in(&mut self, n: usize) -> bool {
        self.below(n) + 1 == n
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn pick_any<T: Copy>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| self.pick(&items))
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for at in 0..items.len() {
            items.swap(at, at + self.below(items.len() - at));
        }
    }
}
