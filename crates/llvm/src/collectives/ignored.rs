//! The lines whose warnings the source suppresses with a comment.
//!
//! IR has no comments, so the sources are read while they are at hand: when a file is compiled. The
//! lines then travel to the link as metadata of the module.

use std::fs;

use inkwell::module::Module;
use inkwell::values::BasicMetadataValueEnum;
use rustc_hash::FxHashSet;

use super::places::{Place, Places};
use crate::ir::Value;

const COMMENT: &str = "tracera: ignore";
const METADATA: &str = "tracera.ignored";

/// The lines that hold the comment. One that holds nothing else stands for the next.
fn marked_lines(source: &str) -> impl Iterator<Item = i32> {
    (1..).zip(source.lines()).filter_map(|(number, line)| {
        let before = line.split_once(COMMENT)?.0.trim_end();
        let code = before.strip_suffix("//").or(before.strip_suffix("/*"))?;
        Some(number + i32::from(code.trim().is_empty()))
    })
}

fn key(place: &Place, line: i32) -> String {
    format!("{}:{line}", place.path().display())
}

/// Records in `module` what the sources that its debug info names suppress.
pub fn record(module: &Module<'_>) {
    let (mut places, mut seen) = (Places::new(module), FxHashSet::default());
    let context = module.get_context();
    for inst in Value::functions(module).flat_map(Value::instructions) {
        places.visit(inst);
        let place = places.here();
        if place.line < 0 || !seen.insert((place.folder.clone(), place.file.clone())) {
            continue;
        }
        // The build may have mapped the folder to another name.
        let paths = [place.path(), (*place.file).into()];
        let found = paths.iter().find(|path| path.is_file());
        let source = found.and_then(|path| fs::read(path).ok());
        for line in marked_lines(&String::from_utf8_lossy(&source.unwrap_or_default())) {
            let text = context.metadata_string(&key(&place, line));
            module
                .add_global_metadata(METADATA, &context.metadata_node(&[text.into()]))
                .expect("it is a node");
        }
    }
}

pub struct Ignored(FxHashSet<String>);

impl Ignored {
    pub fn recorded_in(module: &Module<'_>) -> Self {
        let text = |value| match value {
            BasicMetadataValueEnum::MetadataValue(text) => {
                Some(String::from_utf8_lossy(text.get_string_value()?).into_owned())
            }
            _ => None,
        };
        let nodes = module.get_global_metadata(METADATA);
        let values = nodes.iter().filter_map(|node| node.get_node_values());
        Self(values.flatten().filter_map(text).collect())
    }

    pub fn covers(&self, place: &Place) -> bool {
        !self.0.is_empty() && self.0.contains(&key(place, place.line))
    }
}
