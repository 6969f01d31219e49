//! The published crate's check of SSA form.

use crate::narrow::Narrow;
use crate::{Function, RegAllocError};

mod unnamed {
    /// As in the published crate, this type has no public name. Here it holds nothing.
    #[derive(Debug, Default)]
    pub struct CFGInfo;
}

/// Checks that each value has one definition, which dominates its uses, and that branches match
/// their successors. A function that uses 2^21 values or more is refused as `TooManyLiveRegs`.
pub fn validate_ssa<F: Function>(f: &F, cfginfo: &unnamed::CFGInfo) -> Result<(), RegAllocError> {
    /// The only way to get a value of a type that has no public name.
    fn argument_for<F, T: Default, R>(_: fn(&F, &T) -> R) -> T {
        T::default()
    }
    let (unnamed::CFGInfo, mut tables) = (cfginfo, Default::default());
    let narrow = Narrow::new(f, &mut tables)?;
    if !narrow.is_faithful() {
        return Err(RegAllocError::TooManyLiveRegs);
    }
    let validate = published::ssa::validate_ssa::<Narrow<F>>;
    let mut graph = argument_for(validate);
    let result = graph.init(&narrow, &mut Default::default());
    let result = result.and_then(|()| validate(&narrow, &graph));
    result.map_err(|error| narrow.widen(error))
}
