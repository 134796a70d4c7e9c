//! Evaluation of guesses against reference transition states.

mod checks;
mod metrics;
#[cfg(feature = "plots")]
mod plots;

pub use metrics::{Outcome, Summary};
#[cfg(feature = "plots")]
pub use plots::{plot_error_against_confidence, plot_error_distribution};
