//! Lines of source files, and the one at which each instruction counts as being.

use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use inkwell::module::Module;

use crate::ir::Value;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: Rc<str>,
    /// -1 without debug info.
    pub line: i32,
    /// Where the file was compiled.
    pub folder: Rc<str>,
}

impl Place {
    pub fn path(&self) -> PathBuf {
        Path::new(&*self.folder).join(&*self.file)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Gives each instruction of a function a place, if they are shown to it in order. One that the
/// optimiser left without a line gets that of the one before.
pub struct Places {
    nowhere: Place,
    last: Place,
}

impl Places {
    pub fn new(module: &Module<'_>) -> Self {
        let nowhere = Place {
            file: module.get_source_file_name().to_string_lossy().into(),
            line: -1,
            folder: "".into(),
        };
        Self {
            last: nowhere.clone(),
            nowhere,
        }
    }

    /// Moves to `value`, which is a function or the next instruction.
    pub fn visit(&mut self, value: Value) {
        match value.line() {
            Some((file, line)) => {
                if *file != *self.last.file {
                    self.last.file = Rc::from(file);
                }
                if *value.folder() != *self.last.folder {
                    self.last.folder = Rc::from(value.folder());
                }
                self.last.line = line;
            }
            None if value.is_function() => self.last = self.nowhere.clone(),
            None => {}
        }
    }

    pub fn here(&self) -> Place {
        self.last.clone()
    }
}
