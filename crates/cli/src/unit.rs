//! A WebAssembly module or component, or a Cranelift IR file, ready to be compiled for one machine.

use crate::input::{Input, Kind};
use crate::selection::Selection;
use crate::settings::{Settings, lacks_vectors};
use crate::socket::{self, Failure};
use crate::{clif, names, progress, wasm};
use anyhow::{Result, anyhow, bail};
use cranelift_codegen::isa::OwnedTargetIsa;
use regalloc2::socket::Plug;
use std::sync::Arc;
use target_lexicon::Triple;
use wasmtime::Engine;

/// Something to compile.
pub struct Unit {
    /// What messages call it.
    pub name: String,
    /// The machine that it is compiled for.
    pub triple: Triple,
    /// The code.
    pub source: Source,
    /// What to add to an error of the compiler, which may not know the cause.
    caveat: &'static str,
}

/// The two kinds of code.
pub enum Source {
    /// A module or a component, and the engine that compiles it.
    Wasm(Arc<wasm::Binary>, Engine),
    /// A file, and the back end that compiles it.
    Clif(clif::File, OwnedTargetIsa),
}

impl Unit {
    /// Parses `input`. Without a target it is compiled for this machine, or the one it names.
    pub fn new(input: &Input, settings: &Settings) -> Result<Self> {
        let (name, target) = (input.name.clone(), settings.target.as_ref());
        let (triple, source) = match input.kind {
            Kind::Wasm => {
                let module = Arc::new(wasm::Binary::parse(input)?);
                let source = Source::Wasm(module.clone(), module.engine(settings)?);
                (target.cloned().unwrap_or_else(Triple::host), source)
            }
            Kind::Clif => {
                settings.refuse_for_clif()?;
                let file = clif::File::parse(input)?;
                let isa = clif::with_features(&file.isa(target)?, settings)?;
                (isa.triple().clone(), Source::Clif(file, isa))
            }
            Kind::Wast => bail!("{name} is a test script, which only `tracera run` takes"),
            Kind::Lir => {
                bail!("{name} holds an allocation problem but no code; try `tracera alloc`")
            }
        };
        let caveat = match source {
            Source::Wasm(..) if lacks_vectors(&*settings.machine()?) => {
                " without `has_v`, which any 128-bit value needs"
            }
            _ => "",
        };
        Ok(Self {
            caveat,
            name,
            triple,
            source,
        })
    }

    /// The same unit with other code.
    pub fn with_source(&self, source: Source) -> Self {
        Self {
            name: self.name.clone(),
            triple: self.triple.clone(),
            source,
            caveat: self.caveat,
        }
    }

    /// The selection of the function `wanted`, or of all.
    pub fn select(&self, wanted: Option<&str>) -> Selection {
        match &self.source {
            Source::Wasm(module, _) => Selection::in_module(module, wanted),
            Source::Clif(file, _) => {
                Selection::among(file.functions.iter().map(clif::name_of), wanted)
            }
        }
    }

    /// Compiles with `plug` on all cores, to a Wasmtime artifact or an object file. An artifact
    /// holds every function, an object file only the selected ones.
    pub fn compile(&self, plug: Plug, selection: &Selection) -> Result<Vec<u8>> {
        self.with_plug(plug, selection, || match &self.source {
            Source::Wasm(module, engine) => module.compile(engine),
            Source::Clif(file, isa) => file.object(isa, &|name| selection.accepts(name)),
        })
    }

    /// As [`Self::compile_named`], only for the sake of `plug`. So nothing has to fit an object file.
    pub fn lower(&self, plug: Plug, selection: &Selection) -> Result<()> {
        names::listen();
        self.with_plug(plug, selection, || match &self.source {
            Source::Wasm(module, engine) => module.compile(engine).map(drop),
            Source::Clif(file, isa) => file.lower(&**isa, &|name| selection.accepts(name)),
        })
    }

    /// Runs `compile` with `plug` in the socket and a progress bar, and says where it fails.
    fn with_plug<T>(
        &self,
        plug: Plug,
        selection: &Selection,
        compile: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let functions = match &self.source {
            Source::Wasm(module, _) => module.bodies as usize,
            Source::Clif(file, _) => file.functions.len(),
        };
        let bar = progress::bar(functions as u64, "compiling");
        let weak = bar.downgrade();
        let plug = socket::after(plug, move |_| {
            // Wasmtime's trampolines come on top of the module's functions.
            if let Some(bar) = weak.upgrade()
                && Some(bar.position()) < bar.length()
            {
                bar.inc(1);
            }
        });
        let compiled = socket::with_plug(plug, compile);
        compiled.map_err(|error| match error.downcast::<Failure>() {
            Ok(failure) if !failure.symbol.is_empty() => {
                let (index, name) = selection.identify(&failure.symbol);
                let key = index.map_or_else(|| name.clone(), |index| index.to_string());
                anyhow!(
                    "in function {name} of {}: {}\nTo save it for a bug report, give `tracera capture` \
                     the same file and settings, `-o DIR --target {} --function {key}`.",
                    self.name, failure.message, self.triple
                )
            }
            Ok(failure) => anyhow!(failure),
            Err(error) => error.context(format!("cannot compile {}{}", self.name, self.caveat)),
        })
    }

    /// As [`Self::compile`], but `plug` and errors can learn each function's symbol from [`names`].
    pub fn compile_named(&self, plug: Plug, selection: &Selection) -> Result<Vec<u8>> {
        names::listen();
        self.compile(plug, selection)
    }
}
