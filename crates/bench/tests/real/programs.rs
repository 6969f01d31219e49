//! The run-time suite prints under tracera what it prints under Ion.

use crate::{checked, compile, settings, suite};
use anyhow::{Context, Result};
use tracera_host::contender::Contender;
use wasmtime::{Engine, Module};

#[test]
fn programs_print_what_they_print_under_ion() -> Result<()> {
    for program in suite() {
        let config = program.config(None)?;
        let print = |plug| {
            let artifact = compile(program.module(), &config, plug)?;
            // SAFETY: the artifact has just been compiled with these settings.
            let module = unsafe { Module::deserialize(&Engine::new(&config)?, artifact) }?;
            anyhow::Ok(String::from_utf8(program.run(&module)?.0)?)
        };
        let expected = print(Contender::Ion.plug())?;
        for options in settings() {
            let case = format!("{} with {options}", program.name);
            assert_eq!(
                print(checked(&options)).context(case.clone())?,
                expected,
                "{case}"
            );
        }
    }
    Ok(())
}
