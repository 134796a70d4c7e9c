//! The LibTorch backend, on the CPU or CUDA. It uses only tch's `f_` methods, which do not panic.

mod backend;
mod pair_indices;
mod placement;
mod weights;

pub use backend::Torch;
pub use placement::{disable_intraop_threads, upload_tensor};
use tch::TchError;
pub use weights::TorchWeights;

use crate::error::Error;

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        // The lines after the first are a C++ backtrace.
        Self::Device(format!("LibTorch failed: {}", error.to_string().lines().next().unwrap_or_default()))
    }
}
