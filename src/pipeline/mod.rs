//! From a reaction to ranked guesses: the steps around the network.
//!
//! 1. `shortlist` selects the atom mappings that the network evaluates.
//! 2. `mapped_reaction` builds the model input of each, without the `spectators`, in its
//!    `reacting_state`, and after `cropping`.
//! 3. `ranking` orders the mappings, and `pair_guesses` or `diffusion` generates their geometries.
//! 4. The `periphery` and the spectators are reattached, and `diagnostics` adds the notes.
//!
//! `model` is the entry point, and `parameters` has the weights and thresholds of these steps.

mod alternatives;
pub mod cropping;
mod diagnostics;
#[cfg(feature = "torch")]
mod diffusion;
pub mod exploration;
pub mod guess;
mod mapped_reaction;
pub mod model;
mod pair_guesses;
mod parameters;
mod periphery;
pub mod ranking;
mod reacting_state;
pub mod shortlist;
mod spectators;
