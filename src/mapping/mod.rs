//! Atom mapping: which atom of the product each atom of the reactant becomes.
//!
//! 1. `search` matches the heavy-atom `skeleton`s with the fewest bond changes.
//! 2. `hydrogens` and `enumeration` extend each matching to the distinct sets of `bond_changes`.
//! 3. `symmetry` permutes symmetry-equivalent atoms to preserve stereochemistry and distances.
//! 4. `mapper` decides between the input order and the search. A model ranks its `candidate`s.

mod atom_order_evidence;
mod bond_changes;
mod candidate;
mod constraints;
mod enumeration;
mod hydrogens;
mod mapper;
mod relay;
mod search;
mod skeleton;
mod symmetry;

use std::str::FromStr;

pub(crate) use self::bond_changes::{BondChanges, HydrogenTransfer};
pub(crate) use self::candidate::MappingCandidate;
pub(crate) use self::mapper::{Mapper, is_same_conformer};
use crate::error::{Error, Result, bail};

/// How the product's atoms are matched with the reactant's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mapping {
    /// Keep the input order if it describes one elementary step, and search otherwise.
    #[default]
    Auto,
    /// Keep the input order exactly, symmetry-equivalent atoms included.
    Given,
    /// Ignore the input order.
    Search,
}

impl FromStr for Mapping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "given" => Ok(Self::Given),
            "search" => Ok(Self::Search),
            _ => bail!("unknown mapping {text:.40?}: use auto, given or search"),
        }
    }
}

/// The default beam width for permuting symmetry-equivalent atoms: from 64 for small systems to 16.
fn compute_beam_width(atom_count: usize) -> usize {
    (2000 / atom_count).clamp(16, 64)
}

/// The number of items whose total cost is about `budget`, clamped to 4..=2000.
fn compute_item_limit(cost_per_item: usize, budget: usize) -> usize {
    (budget / cost_per_item).clamp(4, 2000)
}
