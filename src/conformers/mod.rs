//! Conformational changes that keep bond lengths and bond angles.
//!
//! `sampling` searches the conformers of a transition state with the `moves` and the `force_field`,
//! and `clustering` removes duplicates. `side_chains` and `torsions` prepare the network's endpoints.

pub mod clustering;
mod force_field;
mod moves;
pub mod sampling;
pub mod side_chains;
mod topology;
pub mod torsions;
