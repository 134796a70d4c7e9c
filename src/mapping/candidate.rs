//! Complete atom mappings: sets of bond changes whose symmetry-equivalent atoms are permuted to
//! preserve stereochemistry.

use std::collections::HashMap;

use itertools::Itertools;

use super::bond_changes::BondChanges;
use super::enumeration::BondChangeCandidate;
use super::symmetry::{PermutationSearch, ScoredPermutation};
use super::{compute_beam_width, compute_item_limit};
use crate::chemistry::stereochemistry::StereoElement;
use crate::chemistry::{Endpoint, Point};
use crate::error::{Result, bail};

/// Endpoints with more bond changes are unrelated: they get only a narrow beam, and an inverted
/// stereocenter is not reported as the cause of a failure.
const MAX_CHANGES_OF_RELATED_ENDPOINTS: usize = 12;
const NARROW_BEAM_WIDTH: usize = 4;
const MAX_BEAM_WIDTH: usize = 256;
/// Budgets, in atom pairs, for the number of bond-change sets and for the wide beam.
const CANDIDATE_BUDGET: usize = 1_000_000;
const WIDE_BEAM_BUDGET: usize = 15_000_000;
/// Mismatches that differ by less than this are equal.
const MISMATCH_TOLERANCE: f64 = 1e-3;

/// One atom mapping of a reaction.
#[derive(Clone, Debug)]
pub struct MappingCandidate {
    /// The product index of each reactant atom.
    pub permutation: Vec<usize>,
    pub changes: BondChanges,
    /// Whether it is the mechanism of the input order, up to symmetry-equivalent atoms.
    pub is_given: bool,
    /// Whether it maps to the mirror image of the product.
    pub is_mirrored: bool,
    /// Whether another mechanism changes no more bonds.
    pub has_alternative: bool,
    /// Whether it replaces a preferred mapping that gives another stereoisomer of the product.
    pub is_stereo_fallback: bool,
    /// Whether its transition state has a four-membered ring, which orbital symmetry usually forbids,
    /// while that of another mechanism has a larger one.
    pub is_four_center: bool,
    /// The sum of squared changes of the log distances. Only differences between candidates are meaningful.
    pub mismatch: f64,
    /// In bits, the evidence that the user intended exactly this permutation.
    pub atom_order_evidence: usize,
}

impl MappingCandidate {
    /// A candidate with no flag set and no mismatch.
    pub fn new(permutation: Vec<usize>, changes: BondChanges) -> Self {
        Self {
            permutation,
            changes,
            is_given: false,
            is_mirrored: false,
            has_alternative: false,
            is_stereo_fallback: false,
            is_four_center: false,
            mismatch: 0.0,
            atom_order_evidence: 0,
        }
    }

    /// Whether it is the given mechanism, and its reacting atoms keep their input indices.
    pub fn uses_given_atoms(&self) -> bool {
        self.is_given && self.changes.atoms().all(|atom| self.permutation[atom] == atom)
    }

    /// Whether the product is not mirrored, and each of `atoms` maps to its own index.
    pub fn keeps_indices(&self, atoms: &[usize]) -> bool {
        !self.is_mirrored && atoms.iter().all(|&atom| self.permutation[atom] == atom)
    }

    /// Whether the two differ only by a symmetry of the geometry.
    pub fn is_symmetry_equivalent(&self, other: &Self, symmetry_classes: &[u64]) -> bool {
        (self.mismatch - other.mismatch).abs() < MISMATCH_TOLERANCE
            && self.changes.compute_mechanism_key(symmetry_classes)
                == other.changes.compute_mechanism_key(symmetry_classes)
    }
}

/// Returns the permutations of each of `change_sets` that preserve stereochemistry, by ascending
/// mismatch between the product and `reference`. The product is mirrored only if there are none otherwise.
///
/// `change_sets` is not empty. With `is_given`, its first entry is the input order.
pub fn resolve_equivalent_atoms(
    [reactant, product]: [&Endpoint; 2],
    change_sets: &[BondChangeCandidate],
    is_given: bool,
    reference: &[Point],
) -> Result<Vec<MappingCandidate>> {
    let pair_count = reactant.atom_count().pow(2);
    let (mut change_sets, capacity) =
        (change_sets.iter().collect_vec(), compute_item_limit(pair_count, CANDIDATE_BUDGET));
    if change_sets.len() > capacity {
        change_sets[usize::from(is_given)..]
            .sort_by_cached_key(|set| set.changes.compute_graph_diameter(reactant));
        change_sets.truncate(capacity);
    }
    let change_count = change_sets[0].changes.count();
    let are_related = change_count <= MAX_CHANGES_OF_RELATED_ENDPOINTS;
    let default_width = compute_beam_width(reactant.atom_count());
    let wide_width = compute_item_limit(change_sets.len() * pair_count, WIDE_BEAM_BUDGET)
        .clamp(default_width, MAX_BEAM_WIDTH);
    // A wide beam rules out a search failure before the product is mirrored or refused.
    let attempts: &[_] = match are_related {
        true => &[(false, default_width), (false, wide_width), (true, wide_width)],
        false => &[(false, NARROW_BEAM_WIDTH), (true, NARROW_BEAM_WIDTH)],
    };
    let mut fewest_inverted = Vec::new();
    for &(is_mirrored, beam_width) in attempts {
        let product = if is_mirrored { &product.to_mirror_image() } else { product };
        let search = PermutationSearch::new(reactant, product, reference);
        let mut candidates = Vec::new();
        for BondChangeCandidate { permutation, changes } in &change_sets {
            for ScoredPermutation { permutation, inverted, mismatch } in
                search.find_permutations(permutation, beam_width)
            {
                if inverted.is_empty() {
                    let candidate = MappingCandidate::new(permutation, changes.clone());
                    candidates.push(MappingCandidate { is_given, is_mirrored, mismatch, ..candidate });
                } else if !is_mirrored
                    && (fewest_inverted.is_empty() || inverted.len() < fewest_inverted.len())
                {
                    fewest_inverted = inverted;
                }
            }
        }
        if !candidates.is_empty() {
            flag_competing_mechanisms(reactant, &mut candidates);
            candidates.sort_by(|a, b| a.mismatch.total_cmp(&b.mismatch));
            return Ok(candidates);
        }
    }
    if !are_related {
        bail!("the reactant and the product differ too much for one step: {change_count} bonds would change");
    }
    let format_element = |element: &StereoElement| {
        element.central_atoms().iter().dedup().map(|&atom| reactant.structure.label(atom)).join("=")
    };
    bail!(
        "the product is another stereoisomer: it differs from the reactant at {} (reactant numbering), where no bond changes",
        fewest_inverted
            .iter()
            .sorted_by_key(|element| element.central_atoms())
            .map(format_element)
            .join(", ")
    )
}

/// Sets `has_alternative` and `is_four_center`, if `candidates` has more than one mechanism.
fn flag_competing_mechanisms(reactant: &Endpoint, candidates: &mut [MappingCandidate]) {
    let classes = reactant.compute_symmetry_classes();
    if candidates.iter().map(|candidate| candidate.changes.compute_mechanism_key(&classes)).all_equal() {
        return;
    }
    let distinct_changes = candidates.iter().map(|candidate| &candidate.changes).unique();
    let ring_sizes: HashMap<_, _> = distinct_changes
        .map(|changes| (changes.clone(), changes.compute_ring_size(&reactant.graph)))
        .collect();
    let has_larger_ring = ring_sizes.values().any(|&size| size > 4);
    for candidate in candidates {
        candidate.has_alternative = true;
        candidate.is_four_center = has_larger_ring && ring_sizes[&candidate.changes] == 4;
    }
}
