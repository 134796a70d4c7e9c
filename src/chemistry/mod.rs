//! Elements, structures, electronic states, bond graphs and stereochemistry.

pub mod angles;
mod bond_graph;
mod electronic_state;
mod element;
mod endpoint;
mod missing_hydrogens;
mod reaction;
pub mod stereochemistry;
mod structure;
#[cfg_attr(not(feature = "torch"), allow(dead_code))]
pub mod valence;

pub(crate) use bond_graph::{
    BOND_RADIUS_FACTOR, Bond, BondGraph, DISCONNECTED, enumerate_atom_pairs, get_max_bond_length, make_bond,
    sum_covalent_radii,
};
pub(crate) use electronic_state::{SpinRange, count_electrons, has_triplet_ground_state};
pub use electronic_state::{State, StatedState, StatedStructure};
pub use element::Element;
pub(crate) use endpoint::Endpoint;
pub use reaction::Reaction;
pub use structure::{MAX_ATOMS, Structure, Unit};
pub(crate) use structure::{Point, check_atom_count, compute_distance_matrix, gather, mirrored};
