//! What a value asks of its register. One that is never mentioned or tied asks nothing, and costs
//! only the zeroing of its record.

use crate::machine::Reg;
use crate::table::index_type;

index_type! {
    /// Values that would like one register. The first webs stand for no wish and for each fixed
    /// register. The others are [variables](super::webs).
    Web
}

impl Web {
    pub const NONE: Web = Web(0);
    pub const FIRST_VARIABLE: Web = Web(1 + Reg::COUNT as u32);

    #[inline]
    pub fn fixed(reg: Reg) -> Web {
        Web(1 + reg.index() as u32)
    }

    #[inline]
    pub fn is_variable(self) -> bool {
        self >= Self::FIRST_VARIABLE
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Preference {
    pub web: Web,
    /// What a callee-saved register would save in reloads: its own, and those of the values that take
    /// over its register.
    pub benefit: f32,
    /// The part of that which is of parameters that it is passed to.
    pub passed_on: f32,
    /// The summed cost of its mentions.
    pub usage: f32,
    /// If it has any: [the clock](super::exposure) at its definition.
    pub born: f32,
}
