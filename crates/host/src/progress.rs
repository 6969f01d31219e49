//! A progress bar on standard error. It is drawn only on a terminal, and vanishes when dropped.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of `steps` steps, or a counter if `steps` is zero because their number is unknown.
pub fn bar(steps: u64, doing: &str) -> ProgressBar {
    let template = match steps {
        0 => "{msg} {pos}",
        _ => "{msg} {wide_bar} {pos}/{len}",
    };
    ProgressBar::new(steps)
        .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        .with_message(doing.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
