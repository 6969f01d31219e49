//! What a pass is. The passes and the table that lists them both depend on this.

use inkwell::module::Module;

use crate::Error;

/// A module pass, ready to run. It is given a module that verifies and leaves one that verifies.
/// It returns whether it changed the module, and changes nothing if it fails.
pub(crate) type Pass = Box<dyn Fn(&Module<'_>) -> Result<bool, Error>>;
