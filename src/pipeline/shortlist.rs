//! Selects, by geometry alone, the atom mappings that the network evaluates.

use std::cmp::Reverse;

use itertools::Itertools;

use super::cropping::MAX_NETWORK_ATOMS;
use super::mapped_reaction::MappedReaction;
use super::parameters::{PARAMETERS, ShortlistParameters};
use crate::chemistry::State;
use crate::error::Result;
use crate::mapping::{Mapper, MappingCandidate};

/// Selects from `candidates`, which are sorted by ascending mismatch: first those that the input
/// order supports, then the best of each mechanism, then the rest. Of symmetry-equivalent
/// candidates, only the one nearest to the input order is kept.
pub fn select_shortlist(mapper: &Mapper, candidates: Vec<MappingCandidate>) -> Vec<MappingCandidate> {
    let ShortlistParameters { min_count, max_count, pair_budget, mismatch_window } = PARAMETERS.shortlist;
    let classes = mapper.reactant.compute_symmetry_classes();
    let get_input_support =
        |candidate: &MappingCandidate| (candidate.atom_order_evidence, candidate.uses_given_atoms());
    let compute_group_key = |candidate: &MappingCandidate| {
        (get_input_support(candidate), candidate.changes.compute_mechanism_key(&classes))
    };
    let compute_input_agreement = |candidate: &MappingCandidate| {
        let fixed_points = candidate
            .permutation
            .iter()
            .enumerate()
            .filter(|&(atom, &partner)| candidate.is_given && atom == partner);
        (get_input_support(candidate), fixed_points.count())
    };
    // The first candidate of each group, and the later ones.
    let (mut primary, mut secondary) = (Vec::<MappingCandidate>::new(), Vec::new());
    for candidate in candidates {
        let group_key = compute_group_key(&candidate);
        let group_mismatch =
            primary.iter().find(|kept| compute_group_key(kept) == group_key).map(|kept| kept.mismatch);
        let equivalent = primary
            .iter_mut()
            .chain(&mut secondary)
            .find(|kept| kept.is_symmetry_equivalent(&candidate, &classes));
        match (equivalent, group_mismatch) {
            (Some(kept), _) if compute_input_agreement(&candidate) > compute_input_agreement(kept) => {
                *kept = candidate
            }
            (None, None) => primary.push(candidate),
            (None, Some(lowest)) if candidate.mismatch < lowest + mismatch_window => {
                secondary.push(candidate)
            }
            _ => {}
        }
    }
    let capacity = (pair_budget / mapper.reactant.atom_count().min(MAX_NETWORK_ATOMS).pow(2))
        .clamp(min_count, max_count);
    primary.sort_by_key(|candidate| candidate.is_four_center);
    secondary.sort_by_key(|candidate| candidate.is_four_center);
    let ranked =
        primary.into_iter().chain(secondary).sorted_by_key(|candidate| Reverse(get_input_support(candidate)));
    ranked.take(capacity).collect()
}

/// The shortlisted `candidates` as mapped reactions, not cropped.
pub fn build_mapped_reactions(
    mapper: &Mapper,
    candidates: Vec<MappingCandidate>,
    state: State,
    use_placement: bool,
) -> Vec<MappedReaction> {
    select_shortlist(mapper, candidates)
        .into_iter()
        .map(|candidate| MappedReaction::new(mapper, candidate, state, use_placement))
        .collect()
}

/// The shortlisted `candidates` as mapped reactions, prepared for the pair network.
pub fn build_cropped_reactions(
    mapper: &Mapper,
    candidates: Vec<MappingCandidate>,
    state: State,
    use_placement: bool,
) -> Result<Vec<MappedReaction>> {
    let reactions = build_mapped_reactions(mapper, candidates, state, use_placement);
    MappedReaction::prepare_for_network(reactions, &mapper.reactant, None)
}
