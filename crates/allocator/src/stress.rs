//! The random choices of the option `Stress`, which makes rare paths run often.

/// A source of choices that depends on the seed and the function alone. Zero when stress is off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stress(u64);

impl Stress {
    /// `salt` makes the choices differ from one function to the next.
    #[inline]
    pub fn new(seed: u64, salt: usize) -> Self {
        let mixed = (seed ^ (salt as u64) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
        Self(if seed == 0 { 0 } else { mixed })
    }

    #[inline]
    pub fn is_on(self) -> bool {
        self.0 != 0
    }

    /// A number below `sides`.
    #[cold]
    pub fn roll(&mut self, sides: u32) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 32) as u32 % sides
    }

    /// `limit`, or under stress, one time in four, a number below `low` in its place.
    #[inline]
    pub fn lower(&mut self, limit: usize, low: u32) -> usize {
        if self.is_on() && self.roll(4) == 0 {
            self.roll(low) as usize
        } else {
            limit
        }
    }
}
