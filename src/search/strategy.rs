//! The order in which a search tries its candidates, and when it ends.

use itertools::Itertools;

use super::attempt::{Procedure, relax_with_held_bonds};
use super::candidate::Candidate;
use super::diagnosis::{RelaxedEndpoint, SideStep};
use super::docking::dock_spectators;
use super::geodesic::interpolate_geodesic;
use super::monitor::{Fingerprint, LimitedPotential};
use super::problem::Problem;
use super::result::{Attempt, ConfirmedSaddle, Outcome, Role, SearchNote, SearchResult, Source};
use crate::chemistry::Point;
use crate::optimization::Potential;
use crate::units::KCAL_PER_HARTREE;

/// In Hartree: a saddle must be this much lower than a confirmed one to displace it.
const MIN_IMPROVEMENT: f64 = 0.1 / KCAL_PER_HARTREE;
/// Geodesics are tried for this many atom mappings.
const MAX_GEODESIC_COUNT: usize = 3;
/// If the first guess fails, this many contact positions of its isolated spectators are tried.
const MAX_FALLBACK_PLACEMENT_COUNT: usize = 3;
/// The most relays that are added to one mechanism.
const MAX_RELAY_LENGTH: usize = 2;

pub struct Search<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) potential: LimitedPotential<'a>,
    /// A cheaper potential that relaxes candidates and proposes the steps of saddle optimizations.
    pub(super) surrogate: Option<LimitedPotential<'a>>,
    pub(super) report: &'a mut dyn FnMut(&Attempt),
    pub(super) is_screening: bool,
    pub(super) saddle_count: usize,
    pub(super) stop_at_first: bool,
    pub(super) result: SearchResult,
    /// Every saddle that an attempt has reached.
    pub(super) known_saddles: Vec<Fingerprint>,
    /// Confirmed saddles with other bond changes than the atom order shows.
    pub(super) reserve_saddles: Vec<ConfirmedSaddle>,
    pub(super) side_steps: Vec<SideStep>,
    pub(super) relaxed_endpoints: Option<[RelaxedEndpoint; 2]>,
    /// The endpoint from which a relaxed scan went only downhill.
    pub(super) downhill_scan: Option<Role>,
    /// In Hartree: the conformers that await confirmation.
    pub(super) deferred_energies: Vec<f64>,
}

impl<'a> Search<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        potential: &'a mut dyn Potential,
        surrogate: Option<&'a mut dyn Potential>,
        report: &'a mut dyn FnMut(&Attempt),
    ) -> Self {
        Self {
            problem,
            potential: LimitedPotential::new(potential, problem.search_options.max_gradients),
            surrogate: surrogate.map(|surrogate| LimitedPotential::new(surrogate, None)),
            report,
            is_screening: false,
            saddle_count: problem.options.guesses,
            stop_at_first: problem.search_options.stop_at_first,
            result: SearchResult::default(),
            known_saddles: Vec::new(),
            reserve_saddles: Vec::new(),
            side_steps: Vec::new(),
            relaxed_endpoints: None,
            downhill_scan: None,
            deferred_energies: Vec::new(),
        }
    }

    pub fn run(mut self) -> SearchResult {
        self.search_saddles();
        self.finish()
    }

    pub(super) fn search_saddles(&mut self) {
        let first = &self.problem.first_candidate;
        self.try_until_confirmed(first);
        if self.is_done() || first.source == Source::Start {
            return;
        }
        self.try_placements(first);
        let later = self.problem.generate_other_mappings();
        later.iter().for_each(|candidate| self.try_until_confirmed(candidate));

        let all = [first].into_iter().chain(&later);
        let mechanisms = all.unique_by(|candidate| &candidate.changing_bonds).take(MAX_GEODESIC_COUNT);
        for (index, candidate) in mechanisms.enumerate() {
            if !self.is_done() && (index == 0 || self.result.saddles.is_empty()) {
                self.try_geodesic(candidate);
            }
        }
        if !self.is_done() && self.result.saddles.is_empty() {
            for candidate in self.problem.generate_sampled_guesses(&later) {
                self.try_until_confirmed(&candidate);
            }
        }
        self.try_relays();
        self.try_conformers();
    }

    pub(super) fn finish(mut self) -> SearchResult {
        if self.result.saddles.is_empty() && !self.reserve_saddles.is_empty() {
            self.result.saddles = std::mem::take(&mut self.reserve_saddles);
            self.result.notes.push(SearchNote::OtherMechanism);
        }
        self.result.saddles.truncate(self.saddle_count);
        self.add_notes();
        SearchResult {
            gradient_count: self.potential.gradient_count,
            screening_gradient_count: self.surrogate.as_ref().map_or(0, |surrogate| surrogate.gradient_count),
            was_stopped: self.is_stopped(),
            ..self.result
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.potential.is_stopped || self.surrogate.as_ref().is_some_and(|surrogate| surrogate.is_stopped)
    }

    pub(super) fn is_done(&self) -> bool {
        self.is_stopped() || self.stop_at_first && !self.result.saddles.is_empty()
    }

    /// In Hartree: a saddle above this would not be returned.
    pub(super) fn get_max_energy(&self) -> f64 {
        let confirmed = self.result.saddles.iter().map(|saddle| &saddle.energy);
        let mut energies = confirmed.chain(&self.deferred_energies).sorted_by(|a, b| a.total_cmp(b));
        energies.nth(self.saddle_count - 1).map_or(f64::INFINITY, |energy| energy - MIN_IMPROVEMENT)
    }

    /// Once a saddle is confirmed, a candidate gets only the cheaper attempt, which relaxes it first.
    pub(super) fn try_until_confirmed(&mut self, candidate: &Candidate) {
        let can_relax = !candidate.changing_bonds.is_empty();
        let is_first = self.result.saddles.is_empty();
        if !self.is_done()
            && (is_first || !can_relax)
            && self.try_candidate(candidate, Procedure::Direct).0 == Outcome::Confirmed
        {
            return;
        }
        if !self.is_done() && can_relax {
            self.try_candidate(candidate, Procedure::Relaxed);
        }
    }

    /// Docks the isolated spectators of `guess` until a saddle is confirmed. An SCF may not converge with an ion far away.
    fn try_placements(&mut self, guess: &Candidate) {
        let (reactant, seed) = (self.problem.reaction.reactant(), self.problem.options.seed);
        let count = MAX_FALLBACK_PLACEMENT_COUNT;
        let placements = dock_spectators(reactant, &guess.positions, &guess.changing_bonds, count, seed);
        for (number, positions) in (1..).zip(placements) {
            if self.result.saddles.is_empty() {
                self.try_until_confirmed(&guess.with_conformer(Source::Conformer(number), positions));
            }
        }
    }

    /// Passes a hydrogen of the lowest saddle through a third atom, and again while that lowers the energy.
    fn try_relays(&mut self) {
        let get_lowest = |search: &Self| search.result.saddles.first().map(|saddle| saddle.energy);
        let mut next_number = 1;
        for _ in 0..MAX_RELAY_LENGTH {
            let (problem, lowest) = (self.problem, get_lowest(self));
            if self.is_done() || problem.first_guess.mapping_given {
                return;
            }
            let endpoints =
                self.result.saddles.first().map_or(&problem.first_candidate.endpoints, |it| &it.endpoints);
            for candidate in problem.generate_relays(&endpoints[1], lowest.is_none(), next_number) {
                self.try_until_confirmed(&candidate);
                next_number += 1;
            }
            if get_lowest(self) == lowest {
                return;
            }
        }
    }

    /// Starts from the highest image of the geodesic and, if nothing is confirmed, of the relaxed geodesic.
    fn try_geodesic(&mut self, guess: &Candidate) {
        let Source::Guess(number) = guess.source else { return };
        let [reactant, product] = &guess.endpoints;
        let images = interpolate_geodesic(reactant, product, self.problem.options.seed);
        let create_candidate = |source: Source, index: usize, positions: &[Point]| {
            let tangent =
                images[index + 1].iter().zip(&images[index - 1]).map(|(next, previous)| next - previous);
            guess.with_geometry(source, positions.to_vec(), tangent.collect())
        };
        let inner = 1..images.len() - 1;
        self.potential.reset_guess();
        let energies = inner
            .clone()
            .filter_map(|index| Some((index, self.potential.evaluate(&images[index]).ok()?.energy)));
        if let Some((index, _)) = energies.max_by(|a, b| a.1.total_cmp(&b.1)) {
            self.try_until_confirmed(&create_candidate(Source::Geodesic(number), index, &images[index]));
        }
        if self.is_done() || !self.result.saddles.is_empty() || guess.changing_bonds.is_empty() {
            return;
        }

        let potential = self.surrogate.as_mut().unwrap_or(&mut self.potential);
        let relax = |index: usize| {
            let relaxed = relax_with_held_bonds(
                potential,
                self.problem.elements(),
                &images[index],
                &guess.changing_bonds,
            );
            Some((index, relaxed.ok()?))
        };
        let scan = inner.clone().filter_map(relax).collect_vec();
        let energies = scan.iter().map(|(_, sample)| sample.evaluation.energy).collect_vec();
        if scan.len() == inner.len() {
            let is_falling = [energies.iter().rev().is_sorted(), energies.is_sorted()];
            self.downhill_scan =
                self.downhill_scan.or(is_falling.iter().position(|&it| it).map(|index| Role::BOTH[index]));
        }
        let is_maximum = |&point: &usize| {
            energies[point.saturating_sub(1)..energies.len().min(point + 2)]
                .iter()
                .all(|&it| it <= energies[point])
        };
        for (index, sample) in (0..scan.len()).filter(is_maximum).map(|point| &scan[point]) {
            if !self.is_done() {
                self.try_candidate(
                    &create_candidate(Source::Scan(number), *index, &sample.positions),
                    Procedure::Direct,
                );
            }
        }
    }
}
