//! Guesses, scores and exploration with the diffusion model.

mod atom_order;
mod explore;
mod generate;
mod loaded;

pub use loaded::LoadedDiffusionModel;
