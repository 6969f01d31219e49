//! Sets [`PipelineOptions`] from text, in the `Name=Value` syntax of the allocator's options.

use std::str::FromStr;

use tracera::options::{OptionError, pairs};

use super::{PipelineOptions, find_builtin};
use crate::Error;

/// The field that an option sets.
enum Field<'a> {
    /// A number, with its valid values.
    Level(&'a mut u8, &'static [&'static str]),
    Switch(&'a mut bool),
    Cpu(&'a mut Option<String>),
    Builtins(&'a mut Vec<String>),
    LlvmOptions(&'a mut Vec<String>),
}

type Accessor = fn(&mut PipelineOptions) -> Field<'_>;

const TABLE: [(&str, Accessor); 10] = [
    ("OptLevel", |o| {
        Field::Level(&mut o.opt_level, &["0", "1", "2", "3"])
    }),
    ("SizeLevel", |o| {
        Field::Level(&mut o.size_level, &["0", "1", "2"])
    }),
    ("LoopVectorize", |o| Field::Switch(&mut o.loop_vectorize)),
    ("SlpVectorize", |o| Field::Switch(&mut o.slp_vectorize)),
    ("Builtins", |o| Field::Switch(&mut o.builtins)),
    ("DisableBuiltin", |o| {
        Field::Builtins(&mut o.disabled_builtins)
    }),
    ("Cpu", |o| Field::Cpu(&mut o.cpu)),
    ("FunctionPipeline", |o| {
        Field::Switch(&mut o.function_pipeline)
    }),
    ("ModulePipeline", |o| Field::Switch(&mut o.module_pipeline)),
    ("LlvmOption", |o| Field::LlvmOptions(&mut o.llvm_options)),
];

impl PipelineOptions {
    /// Sets the options that `text` names: `Name=Value` pairs, separated by commas or spaces, in
    /// any letter case.
    ///
    /// The names are `OptLevel`, `SizeLevel`, `LoopVectorize`, `SlpVectorize`, `Builtins`,
    /// `DisableBuiltin`, `Cpu`, `FunctionPipeline`, `ModulePipeline` and `LlvmOption`.
    /// `DisableBuiltin` and `LlvmOption` may be repeated. A value cannot hold `=`, so an LLVM
    /// option is written with a colon: `LlvmOption=-pass-remarks:inline`.
    ///
    /// # Errors
    /// For an unknown name or value, with the valid ones. Nothing has changed then.
    pub fn apply(&mut self, text: &str) -> Result<(), Error> {
        let mut changed = self.clone();
        for (name, value) in pairs(text).map_err(refuse)? {
            let row = TABLE.iter().find(|row| row.0.eq_ignore_ascii_case(name));
            let unknown = || refuse(OptionError::unknown_name(name, TABLE.map(|row| row.0)));
            let (name, field) = row.ok_or_else(unknown)?;
            match field(&mut changed) {
                Field::Level(level, valid) => *level = choose(name, value, valid)? as u8,
                Field::Switch(on) => *on = choose(name, value, &["true", "false"])? == 0,
                Field::Cpu(cpu) => *cpu = Some(value.to_ascii_lowercase()),
                Field::Builtins(names) => {
                    names.push(find_builtin(value).map(|_| value.to_owned())?)
                }
                Field::LlvmOptions(strings) => strings.push(value.replacen(':', "=", 1)),
            }
        }
        *self = changed;
        Ok(())
    }
}

impl FromStr for PipelineOptions {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        options.apply(text)?;
        Ok(options)
    }
}

/// The position of `value` among the `valid` ones.
fn choose(name: &str, value: &str, valid: &[&str]) -> Result<usize, Error> {
    let position = valid
        .iter()
        .position(|known| known.eq_ignore_ascii_case(value));
    position.ok_or_else(|| {
        refuse(OptionError::unknown_value(
            name,
            value,
            valid.iter().copied(),
        ))
    })
}

fn refuse(error: OptionError) -> Error {
    Error::Options(error.to_string())
}
