//! Lower conformers of a confirmed saddle.

use itertools::Itertools;

use super::attempt::Procedure;
use super::candidate::Candidate;
use super::docking::dock_spectators;
use super::monitor::compute_free_gradient_norm;
use super::result::Source;
use super::strategy::Search;
use crate::chemistry::{Endpoint, Point};
use crate::conformers::sampling::sample_conformers;
use crate::optimization::{Potential, Saddle};

/// This many conformers get a single-point energy for each one that may be relaxed.
const SAMPLES_PER_ATTEMPT: f64 = 1.5;
/// The placements of spectators that get a single-point energy, for each conformer that is an origin.
const MAX_PLACEMENT_COUNT: usize = 12;
/// In Å: a conformer's relaxation typically lowers its energy by this length times its gradient's norm.
const TYPICAL_RELAXATION_LENGTH: f64 = 0.15;

impl Search<'_> {
    /// Descends through the conformers of the lowest saddle, then confirms the lowest that it reached.
    pub(super) fn try_conformers(&mut self) {
        let Some(lowest) = self
            .result
            .saddles
            .first()
            .filter(|_| !self.is_done() && !self.problem.compounds.is_conformational())
        else {
            return;
        };
        let mode = lowest.mode.iter().copied().map(Point::from).collect();
        let mut parent =
            Candidate::new(lowest.source, lowest.structure.positions.clone(), mode, lowest.endpoints.clone());
        let (mut parent_energy, mut deferred) = (lowest.energy, Vec::<(Candidate, Saddle)>::new());
        let mut remaining = self.problem.search_options.max_conformers;
        let mut queue = self.rank_conformers(&parent, remaining);
        for number in 1..=self.problem.search_options.max_conformers {
            let Some(positions) = queue.next().filter(|_| !self.is_done()) else { break };
            remaining -= 1;
            let candidate = parent.with_conformer(Source::Conformer(number), positions);
            let (_, Some(saddle)) = self.try_candidate(&candidate, Procedure::Conformer) else { continue };
            let energy = saddle.sample.evaluation.energy;
            if energy < parent_energy {
                let (positions, mode) = (saddle.sample.positions.clone(), saddle.mode.displacement.clone());
                (parent, parent_energy) = (parent.with_geometry(candidate.source, positions, mode), energy);
                queue = self.rank_conformers(&parent, remaining);
            }
            self.deferred_energies.push(energy);
            deferred.push((candidate, saddle));
        }
        self.deferred_energies.clear();
        deferred.sort_by(|a, b| a.1.sample.evaluation.energy.total_cmp(&b.1.sample.evaluation.energy));
        for (candidate, saddle) in &deferred {
            if !self.is_done() && saddle.sample.evaluation.energy < self.get_max_energy() {
                let first_gradient = self.potential.gradient_count;
                let outcome = self.confirm_saddle(candidate, saddle);
                self.record_attempt(candidate, Procedure::Conformer, Some(saddle), &outcome, first_gradient);
            }
        }
    }

    /// Other conformers and spectator placements of `parent`, in order of their expected energy after relaxation. The sampler's own
    /// force field finds the low conformers, but does not rank them.
    fn rank_conformers(
        &mut self,
        parent: &Candidate,
        attempt_count: usize,
    ) -> std::vec::IntoIter<Vec<Point>> {
        let endpoints = parent.endpoints.clone().map(Endpoint::new);
        let sample_count = (SAMPLES_PER_ATTEMPT * attempt_count as f64) as usize;
        let structure = self.problem.create_structure(&parent.positions);
        let conformers =
            sample_conformers(&structure, endpoints.each_ref(), sample_count, self.problem.options.seed);
        // Each round draws other placements.
        let seed = self.problem.options.seed.wrapping_add(attempt_count as u64);
        let (reactant, placement_count) =
            (self.problem.reaction.reactant(), sample_count.min(MAX_PLACEMENT_COUNT));
        let placements =
            dock_spectators(reactant, &parent.positions, &parent.changing_bonds, placement_count, seed);
        let potential = self.surrogate.as_mut().unwrap_or(&mut self.potential);
        let estimate_energy = |positions: Vec<Point>| {
            potential.reset_guess();
            let evaluation =
                potential.evaluate(&positions).ok().filter(|it| it.gradient.len() == positions.len())?;
            let norm = compute_free_gradient_norm(&positions, &evaluation.gradient, &parent.changing_bonds);
            Some((evaluation.energy - TYPICAL_RELAXATION_LENGTH * norm, positions))
        };
        let geometries = conformers.into_iter().map(|conformer| conformer.structure.positions);
        let estimates = geometries.chain(placements).filter_map(estimate_energy);
        estimates
            .sorted_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, positions)| positions)
            .collect_vec()
            .into_iter()
    }
}
