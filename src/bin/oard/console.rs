//! The standard streams. Unlike `println!` and `eprintln!`, nothing here panics on a write error.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oard::Result;

/// The path that stands for standard input or standard output.
pub const STANDARD_STREAM: &str = "-";

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == STANDARD_STREAM
}

/// Writes `text` to standard output.
pub fn print_result(text: &str) -> Result<()> {
    oard::io::write_whole(Path::new(STANDARD_STREAM), text.as_bytes())
}

/// Writes a line to standard error. A write error is ignored, so that it does not cost the results.
pub fn print_message(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}

/// Creates a bar on standard error, or a counter if `total` is unknown. It is drawn only on a terminal.
pub fn create_progress_bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{prefix} {bar:30} {pos}/{len}, {eta} left {msg}"),
        None => (ProgressBar::new_spinner(), "{spinner} {human_pos} reactions, {per_sec}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
