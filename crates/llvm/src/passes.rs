//! The table of our passes. A pass listed here is known to [`Pipeline`](crate::Pipeline),
//! `tracera-opt` and the plugin alike.

use crate::pass::Pass;
use crate::{Error, collectives, native_math, remove_args};

/// Makes a pass from its parameters: the text between `<` and `>`, empty if there is none.
pub(crate) type Constructor = fn(&str) -> Result<Pass, Error>;

/// Every pass, by its name in a pipeline.
pub(crate) const PASSES: &[(&str, Constructor)] = &[
    (native_math::NAME, native_math::construct),
    (remove_args::NAME, remove_args::construct),
    (collectives::CHECK, collectives::check_pass),
    (collectives::INSTRUMENT, collectives::instrument_pass),
    (collectives::PREPARE, collectives::prepare_pass),
];

/// The passes that the plugin puts at the start of the host's default pipelines, at every level,
/// unless the variable `TRACERA_PASSES` names others.
#[cfg(feature = "plugin")]
pub(crate) const PLUGIN_DEFAULT: &[&str] = &[collectives::INSTRUMENT];
