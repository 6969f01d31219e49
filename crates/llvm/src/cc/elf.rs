//! What the link needs to know of an ELF file. Only the parts in question are read.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache};

use crate::collectives::carried::{ID_SECTION, SECTION};

#[derive(Default)]
pub struct Elf {
    pub path: PathBuf,
    /// The ids of the objects in it that `tracera-cc` compiled, and their IR if that was kept.
    pub ids: Vec<u8>,
    pub carried: Vec<u8>,
    /// Its global symbols, without their versions.
    pub undefined: Vec<String>,
    pub defined: Vec<String>,
    pub weak: Vec<String>,
}

impl Elf {
    /// None unless the file is ELF.
    pub fn read(path: &Path) -> Option<Self> {
        Self::read_if(path, |_| true)
    }

    /// None unless the file is a shared library.
    pub fn read_library(path: &Path) -> Option<Self> {
        Self::read_if(path, |file| file.kind() == ObjectKind::Dynamic)
    }

    fn read_if(
        path: &Path,
        is_wanted: impl Fn(&object::File<'_, &ReadCache<File>>) -> bool,
    ) -> Option<Self> {
        let cache = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&cache).ok().filter(is_wanted)?;
        let contents = |name| Some(file.section_by_name(name)?.data().ok()?.to_vec());
        let mut elf = Self {
            path: path.into(),
            ids: contents(ID_SECTION).unwrap_or_default(),
            carried: contents(SECTION).unwrap_or_default(),
            ..Self::default()
        };
        for symbol in file
            .symbols()
            .chain(file.dynamic_symbols())
            .filter(|symbol| symbol.is_global())
        {
            let list = match (symbol.is_undefined(), symbol.is_weak()) {
                (true, _) => &mut elf.undefined,
                (false, false) => &mut elf.defined,
                (false, true) => &mut elf.weak,
            };
            list.extend(
                symbol
                    .name()
                    .ok()
                    .and_then(|name| name.split('@').next())
                    .map(String::from),
            );
        }
        Some(elf)
    }

    pub fn needs(&self, prefix: &str) -> bool {
        self.undefined.iter().any(|name| name.starts_with(prefix))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.defined.iter().chain(&self.weak).any(|own| own == name)
    }

    pub fn mentions(&self, prefix: &str) -> bool {
        let mut all = self.undefined.iter().chain(&self.defined).chain(&self.weak);
        all.any(|name| name.starts_with(prefix))
    }
}
