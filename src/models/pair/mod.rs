//! The pair model: predicts the interatomic distances of a transition state from those of its endpoints.
//!
//! The trunk estimates each distance with its uncertainty from the `features` of a mapped reaction.
//! `fit` converts the estimates to coordinates, the refiner corrects the estimates given those
//! coordinates, and `sampler` alternates the two. The `confidence` head then scores the result.

pub mod barrier;
#[cfg(feature = "torch")]
mod batch_queue;
pub mod confidence;
pub mod distances;
pub mod engine;
pub mod features;
pub mod file;
pub mod fit;
pub mod network;
mod prediction;
pub mod sampler;
pub mod stereoelectronics;
pub mod symmetry_breaking;

pub use barrier::Barrier;
#[cfg(feature = "torch")]
pub use batch_queue::Pool;
pub use distances::GlobalOutput;
pub use engine::{Call, Engine};
pub use features::{ATOM_FEATURE_WIDTH, PAIR_FEATURE_WIDTH};
pub use file::{KIND, PairModel};
pub use network::{Dropout, ForwardPass, Network, NetworkConfig};
pub use prediction::{Batch, Prediction, set_global_output_gradient};
