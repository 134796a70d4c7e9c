//! Outputs for other programs, and the files that come from them.

mod exports;
mod formats;
mod geometry;
mod input_files;
mod outputs;
#[allow(dead_code, reason = "the other test program uses the rest")]
#[path = "../suite/support.rs"]
mod support;
