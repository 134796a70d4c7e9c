//! One attempt: from a candidate to a saddle, and from the saddle to its confirmation.

use super::candidate::Candidate;
use super::downhill::{Connection, DownhillPaths};
use super::monitor::{Fingerprint, Monitor};
use super::problem::Agreement;
use super::result::{Attempt, Outcome};
use super::strategy::Search;
use crate::chemistry::{Bond, Element, Point, Unit};
use crate::optimization::{
    Coordinate, Failure, GradientTolerance, Optimizer, Potential, Saddle, Sample, Settings, Status, Target,
    find_saddle, verify_saddle,
};
use crate::units::KCAL_PER_HARTREE;

/// In Hartree/Bohr: the tolerance of a relaxation with the changing bonds held, and its gradient limit.
const RELAXATION_TOLERANCE: f64 = 2e-3;
const MAX_RELAXATION_GRADIENTS: usize = 40;
/// In Å: an optimization whose changing bonds move further than this has left the reaction.
const MAX_BOND_DRIFT: f64 = 1.5;
/// The gradient limit of a saddle optimization is the first number plus the second for each atom.
const SADDLE_GRADIENT_LIMIT: [usize; 2] = [60, 2];
/// In Hartree: how far a relaxed guess may lie above its saddle, since its held bonds are inexact.
const GUESS_ENERGY_MARGIN: f64 = 4.0 / KCAL_PER_HARTREE;

/// How an attempt proceeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Procedure {
    /// A saddle optimization from the candidate as it is.
    Direct,
    /// A relaxation with the changing bonds held comes first.
    Relaxed,
    /// The same for a conformer of a confirmed saddle. Its confirmation is left to the caller.
    Conformer,
}

impl Search<'_> {
    /// Runs and records one attempt. For [`Outcome::Deferred`] it also returns the saddle.
    pub(super) fn try_candidate(
        &mut self,
        candidate: &Candidate,
        procedure: Procedure,
    ) -> (Outcome, Option<Saddle>) {
        let first_gradient = self.potential.gradient_count;
        let found = self.optimize_saddle(candidate, procedure);
        let outcome = match &found {
            Ok(_) if procedure == Procedure::Conformer => Outcome::Deferred,
            Ok(saddle) => self.confirm_saddle(candidate, saddle),
            Err(outcome) => outcome.clone(),
        };
        let saddle = found.ok();
        self.record_attempt(candidate, procedure, saddle.as_ref(), &outcome, first_gradient);
        (outcome, saddle)
    }

    pub(super) fn record_attempt(
        &mut self,
        candidate: &Candidate,
        procedure: Procedure,
        saddle: Option<&Saddle>,
        outcome: &Outcome,
        first_gradient: usize,
    ) {
        let attempt = Attempt {
            source: candidate.source,
            confidence: candidate.confidence,
            was_relaxed: procedure == Procedure::Relaxed,
            outcome: outcome.clone(),
            energy: saddle.map(|saddle| saddle.sample.evaluation.energy),
            gradient_count: self.potential.gradient_count - first_gradient,
            is_screening: self.is_screening,
        };
        (self.report)(&attempt);
        self.result.attempts.push(attempt);
    }

    fn optimize_saddle(&mut self, candidate: &Candidate, procedure: Procedure) -> Result<Saddle, Outcome> {
        let (elements, max_energy) = (self.problem.elements(), self.get_max_energy());
        self.potential.reset_guess();
        let mut monitor = Monitor {
            potential: &mut self.potential,
            elements,
            known_saddles: &self.known_saddles,
            max_energy: max_energy + if procedure == Procedure::Relaxed { GUESS_ENERGY_MARGIN } else { 0.0 },
            held_bonds: &candidate.changing_bonds,
            outcome: None,
        };
        let relax = |potential: &mut dyn Potential| {
            relax_with_held_bonds(potential, elements, &candidate.positions, &candidate.changing_bonds)
        };
        let relaxed = match (procedure, &mut self.surrogate) {
            (Procedure::Direct, _) => Ok(candidate.positions.clone()),
            (_, Some(surrogate)) => relax(surrogate).map(|sample| sample.positions),
            (_, None) => relax(&mut monitor).map(|sample| sample.positions),
        };
        (monitor.max_energy, monitor.held_bonds) = (max_energy, &[]);

        let settings = Settings {
            changing_bonds: candidate.changing_bonds.clone(),
            mode: Some(candidate.mode.clone()),
            max_gradient_count: SADDLE_GRADIENT_LIMIT[0] + SADDLE_GRADIENT_LIMIT[1] * elements.len(),
            max_bond_drift: Some(MAX_BOND_DRIFT),
            ..Settings::new(Target::Saddle)
        };
        let masses = &self.problem.masses;
        let found = relaxed.and_then(|positions| {
            let Some(surrogate) = &mut self.surrogate else {
                return find_saddle(&mut monitor, elements, masses, &positions, &settings);
            };
            let mut optimizer = Optimizer::new(elements, &positions, &settings)?;
            optimizer.run_with_surrogate(&mut monitor, surrogate);
            let sample = optimizer.to_result()?;
            match verify_saddle(&mut monitor, elements, masses, &sample, &settings) {
                Err(Failure::SecondImaginaryFrequency(_)) => {
                    find_saddle(&mut monitor, elements, masses, &sample.positions, &settings)
                }
                verified => verified,
            }
        });
        let saddle = found.map_err(|failure| monitor.outcome.take().unwrap_or(Outcome::Failed(failure)))?;
        self.known_saddles.push(Fingerprint::from_sample(elements, &saddle.sample));
        if saddle.sample.evaluation.energy > max_energy { Err(Outcome::TooHigh) } else { Ok(saddle) }
    }

    /// Follows both downhill paths, and stores the saddle or the intermediate that they show.
    pub(super) fn confirm_saddle(&mut self, candidate: &Candidate, saddle: &Saddle) -> Outcome {
        let problem = self.problem;
        let paths = match DownhillPaths::follow(problem, &mut self.potential, saddle) {
            Ok(paths) => paths,
            Err(failure) => return Outcome::Failed(failure),
        };
        match paths.classify(problem, |role| self.relax_endpoints()[role as usize].clone()) {
            Connection::Both(paths, key) => {
                let (saddles, outcome) = match problem.check_mechanism(&key) {
                    Agreement::Accepted => (&mut self.result.saddles, Outcome::Confirmed),
                    Agreement::Reserve => (&mut self.reserve_saddles, Outcome::OtherMechanism),
                    Agreement::Rejected => return Outcome::OtherMechanism,
                };
                saddles.push(paths.into_saddle(problem.reaction.reactant(), candidate.source));
                saddles.sort_by(|a, b| a.energy.total_cmp(&b.energy));
                outcome
            }
            Connection::One(paths, role) => {
                self.record_side_step(candidate, &paths, role);
                Outcome::OneEndpoint(role)
            }
            Connection::Other(outcome) => outcome,
        }
    }
}

/// Minimizes loosely with `held_bonds` at their current lengths. The result need not be converged.
pub fn relax_with_held_bonds(
    potential: &mut dyn Potential,
    elements: &[Element],
    positions: &[Point],
    held_bonds: &[Bond],
) -> Result<Sample, Failure> {
    let settings = Settings {
        changing_bonds: held_bonds.to_vec(),
        constraints: held_bonds
            .iter()
            .map(|&(i, j)| Coordinate::Distance([i, j]).hold_at(positions))
            .collect(),
        gradient_tolerance: GradientTolerance::new(RELAXATION_TOLERANCE, Unit::Bohr),
        max_gradient_count: MAX_RELAXATION_GRADIENTS,
        ..Settings::new(Target::Minimum)
    };
    minimize_within_limit(potential, elements, positions, &settings)
}

/// As [`optimize`](crate::optimization::optimize), but the gradient limit is no failure.
pub fn minimize_within_limit(
    potential: &mut dyn Potential,
    elements: &[Element],
    positions: &[Point],
    settings: &Settings,
) -> Result<Sample, Failure> {
    let mut optimizer = Optimizer::new(elements, positions, settings)?;
    optimizer.run(potential);
    match (optimizer.status(), optimizer.sample()) {
        (Status::Failed(Failure::GradientLimit(_)), Some(sample)) => Ok(sample.clone()),
        _ => optimizer.to_result(),
    }
}
