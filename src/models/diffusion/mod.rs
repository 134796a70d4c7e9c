//! The diffusion model: OA-ReactDiff (Duan, Du, Jia and Kulik, Nat. Comput. Sci. 3, 1045, 2023).
//!
//! Every build reads and writes its files; running it needs LibTorch.

#![cfg_attr(not(feature = "torch"), allow(dead_code, unused_imports))]

mod authors;
mod config;
pub mod file;
pub mod layers;
#[cfg(feature = "import")]
pub mod lightning;
pub mod schedule;

pub use config::LeftNetConfig;
pub use file::{Calibration, DiffusionModel, KIND, Recommender};
pub use layers::{ConfidenceNetwork, NoiseNetwork, check_atoms};
pub use schedule::{Level, Sampling};

#[cfg(feature = "torch")]
pub mod anchors;
#[cfg(feature = "torch")]
pub mod batch;
#[cfg(feature = "torch")]
pub mod batching;
#[cfg(feature = "torch")]
mod frames;
#[cfg(feature = "torch")]
pub mod leftnet;
#[cfg(feature = "torch")]
mod runner;
#[cfg(feature = "torch")]
pub mod sampler;

#[cfg(all(test, feature = "torch"))]
mod tests;
