//! What a pipeline can be told, and the values that follow from it.

use crate::Error;

/// The settings of a [`Pipeline`](super::Pipeline). Change the fields of the default, or parse
/// `Name=Value` pairs as [`apply`](Self::apply) describes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PipelineOptions {
    /// The optimisation level, 0 to 3. The default is 2.
    pub opt_level: u8,
    /// 1 for `-Os` and 2 for `-Oz`, both of which need optimisation level 2. The default is 0.
    pub size_level: u8,
    /// Whether to vectorise loops. Off by default.
    pub loop_vectorize: bool,
    /// Whether to vectorise straight-line code. Off by default.
    pub slp_vectorize: bool,
    /// Whether the optimiser may assume what functions of the C library do. On by default.
    pub builtins: bool,
    /// Functions of the C library about which the optimiser assumes nothing.
    pub disabled_builtins: Vec<String>,
    /// The processor to tune for, or `native`, for functions with no `target-cpu` attribute.
    pub cpu: Option<String>,
    /// Passes to run first, in LLVM's pipeline syntax with this crate's passes added.
    pub passes: Option<String>,
    /// Whether to run the function pipeline on each function next. Off by default.
    pub function_pipeline: bool,
    /// Whether to run the module pipeline last. On by default.
    pub module_pipeline: bool,
    /// Options for LLVM itself, such as `-print-after-all`, each string split as a shell would.
    ///
    /// LLVM keeps them in globals: from [`Pipeline::new`](super::Pipeline::new) on they hold for
    /// the whole process, and no other thread may be using LLVM while they are set.
    pub llvm_options: Vec<String>,
}

impl Default for PipelineOptions {
    fn default() -> Self {
        Self {
            opt_level: 2,
            size_level: 0,
            loop_vectorize: false,
            slp_vectorize: false,
            builtins: true,
            disabled_builtins: Vec::new(),
            cpu: None,
            passes: None,
            function_pipeline: false,
            module_pipeline: true,
            llvm_options: Vec::new(),
        }
    }
}

impl PipelineOptions {
    /// The cost below which a call is inlined. It follows from the levels, as it did in LLVM's
    /// legacy pass manager and in llvmlite.
    pub fn inline_threshold(&self) -> u16 {
        match (self.opt_level, self.size_level) {
            (3.., _) => 275,
            (_, 1) => 75,
            (_, 2) => 25,
            _ => 225,
        }
    }

    pub(super) fn check_levels(&self) -> Result<(), Error> {
        let message = match (self.opt_level, self.size_level) {
            (0..=3, 0) | (2, 1..=2) => return Ok(()),
            (level @ 4.., _) => format!("OptLevel is {level}, but must be 0, 1, 2 or 3"),
            (_, size @ 3..) => format!("SizeLevel is {size}, but must be 0, 1 or 2"),
            (level, size) => format!("SizeLevel={size} needs OptLevel=2, not {level}"),
        };
        Err(Error::Options(message))
    }
}
