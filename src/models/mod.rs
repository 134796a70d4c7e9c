//! The neural networks, their input, their files and their training domains.

pub mod diffusion;
pub mod input;
pub mod model_file;
pub mod pair;
pub mod training_domain;
