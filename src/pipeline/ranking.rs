//! Ranks the shortlisted mappings of a reaction by the trunk's outputs and a few chemical rules.

use itertools::Itertools;

use super::alternatives::{AlternativeMapping, DistanceSpectrum};
use super::mapped_reaction::MappedReaction;
use super::parameters::PARAMETERS;
use crate::chemistry::{Point, gather};
use crate::error::Result;
use crate::mapping::MappingCandidate;
use crate::models::pair::confidence::ConfidenceFeatures;
use crate::models::pair::engine::Engine;
use crate::models::pair::network::Network;
use crate::models::pair::sampler::Sampler;
use crate::tensor::Pairs;

/// A mapped reaction on which the trunk has run.
pub struct ScoredMapping<'a, T> {
    pub reaction: &'a MappedReaction,
    pub sampler: Sampler<'a, T>,
    pub alternative: AlternativeMapping,
}

impl<T> ScoredMapping<'_, T> {
    /// `positions` has the atoms of this mapping's model input.
    pub fn compute_confidence_features(
        &mut self,
        engine: &mut impl Engine<State = T>,
        positions: &[Point],
        alternatives: &[AlternativeMapping],
    ) -> Result<ConfidenceFeatures> {
        let distances =
            Pairs::enumerate_pairs(positions.len()).map(|(i, j)| (positions[i] - positions[j]).norm() as f32);
        let spectrum = DistanceSpectrum::new(self.reaction.input.elements(), distances);
        let disagreement = self.alternative.compute_disagreement(alternatives, &spectrum);
        self.sampler.compute_confidence_features(engine, positions, disagreement)
    }
}

pub fn list_alternatives<T>(mappings: &[ScoredMapping<T>]) -> Vec<AlternativeMapping> {
    mappings.iter().map(|mapping| mapping.alternative.clone()).collect()
}

/// Runs the trunk on each of `reactions`, and returns them by ascending penalty.
pub fn score_mappings<'a, E: Engine>(
    engine: &mut E,
    network: &'a Network,
    reactions: &'a [MappedReaction],
) -> Result<Vec<ScoredMapping<'a, E::State>>> {
    let score_mapping = |reaction: &'a MappedReaction| {
        let mut sampler = Sampler::new(engine, network, &reaction.input, &PARAMETERS.sampler)?;
        // The check needs a refined geometry, so it is skipped where there is nothing to rank.
        let violates_arrangement = reactions.len() > 1 && sampler.violates_arrangement(engine)?;
        let alternative = AlternativeMapping {
            spectrum: DistanceSpectrum::new(reaction.input.elements(), sampler.get_trunk_distances()),
            penalty: compute_penalty(&reaction.candidate, &sampler, violates_arrangement),
        };
        Ok(ScoredMapping { reaction, sampler, alternative })
    };
    let mut mappings: Vec<_> = reactions.iter().map(score_mapping).collect::<Result<_>>()?;
    mappings.sort_by(|a, b| a.alternative.penalty.total_cmp(&b.alternative.penalty));
    Ok(mappings)
}

/// Returns the mapping under which `positions`, with all atoms in the reactant's order, is most
/// likely, and the positions of that mapping's input atoms.
pub fn find_best_fitting_mapping<'a, 'b, T>(
    mappings: &'b mut [ScoredMapping<'a, T>],
    positions: &[Point],
) -> (&'b mut ScoredMapping<'a, T>, Vec<Point>) {
    let negative_log_likelihoods = mappings.iter().map(|mapping| {
        mapping.sampler.compute_negative_log_likelihood(&gather(positions, &mapping.reaction.atoms))
    });
    let best = &mut mappings[negative_log_likelihoods.position_min_by(f64::total_cmp).unwrap_or(0)];
    let input_positions = gather(positions, &best.reaction.atoms);
    (best, input_positions)
}

/// The negative log odds of a mapping, up to a constant for the reaction.
fn compute_penalty<T>(candidate: &MappingCandidate, sampler: &Sampler<T>, violates_arrangement: bool) -> f64 {
    let weights = &PARAMETERS.mapping_penalty;
    let evidence_bits = candidate.atom_order_evidence.min(weights.max_evidence_bits);
    let rules = [
        (candidate.is_four_center, weights.four_center_penalty),
        (violates_arrangement, weights.arrangement_penalty),
        (candidate.uses_given_atoms(), -weights.given_atoms_bonus),
        (evidence_bits > 0, -weights.atom_order_bonus - evidence_bits as f64),
    ];
    let rule_penalty: f64 = rules.into_iter().filter_map(|(applies, weight)| applies.then_some(weight)).sum();
    -sampler.get_mapping_logit()
        + weights.log_scale_weight * sampler.compute_mean_log_scale()
        + weights.mismatch_weight * candidate.mismatch
        + rule_penalty
}
