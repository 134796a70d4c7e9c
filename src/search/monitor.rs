//! Potentials that end an optimization early: at a gradient limit, or once it cannot give a new saddle.

use itertools::Itertools;

use super::result::Outcome;
use crate::chemistry::{Bond, Element, Point, enumerate_atom_pairs};
use crate::optimization::{Evaluation, Potential, PotentialError, Sample};

/// In Å: an optimization is expected to lower the energy by at most this length times the norm of the
/// gradient.
const RELAXATION_LENGTH: f64 = 0.6;
/// In Hartree and Å: a geometry this near in energy and in sorted distances to a saddle leads to it.
const DUPLICATE_ENERGY: f64 = 8e-4;
const DUPLICATE_DISTANCE: f64 = 0.12;

/// Counts evaluations, and keeps requesting a stop once the potential or the limit has.
pub struct LimitedPotential<'a> {
    potential: &'a mut dyn Potential,
    max_gradient_count: Option<usize>,
    pub gradient_count: usize,
    pub is_stopped: bool,
}

impl<'a> LimitedPotential<'a> {
    pub fn new(potential: &'a mut dyn Potential, max_gradient_count: Option<usize>) -> Self {
        Self { potential, max_gradient_count, gradient_count: 0, is_stopped: false }
    }
}

impl Potential for LimitedPotential<'_> {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        self.is_stopped |= self.max_gradient_count == Some(self.gradient_count);
        if self.is_stopped {
            return Err(PotentialError::Stopped);
        }
        self.gradient_count += 1;
        let result = self.potential.evaluate(positions);
        self.is_stopped = matches!(result, Err(PotentialError::Stopped));
        result
    }

    fn reset_guess(&mut self) {
        self.potential.reset_guess();
    }
}

/// Identifies a geometry regardless of its orientation, its chirality and the order of equivalent atoms.
#[derive(Clone, Debug)]
pub struct Fingerprint {
    energy: f64,
    /// All interatomic distances, sorted within each pair of elements.
    distances: Vec<f64>,
}

impl Fingerprint {
    pub fn new(elements: &[Element], positions: &[Point], energy: f64) -> Self {
        let pairs = enumerate_atom_pairs(elements.len()).map(|(i, j)| {
            (elements[i].min(elements[j]), elements[i].max(elements[j]), (positions[i] - positions[j]).norm())
        });
        let sorted = pairs.sorted_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
        Self { energy, distances: sorted.map(|(.., distance)| distance).collect() }
    }

    pub fn from_sample(elements: &[Element], sample: &Sample) -> Self {
        Self::new(elements, &sample.positions, sample.evaluation.energy)
    }

    pub fn is_near(&self, other: &Self) -> bool {
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < DUPLICATE_DISTANCE * (a / 3.0).max(1.0);
        (self.energy - other.energy).abs() < DUPLICATE_ENERGY
            && self.distances.iter().zip(&other.distances).all(is_close)
    }
}

/// Stops an optimization that approaches a known saddle, or that cannot fall below an energy.
pub struct Monitor<'a> {
    pub potential: &'a mut dyn Potential,
    pub elements: &'a [Element],
    pub known_saddles: &'a [Fingerprint],
    /// In Hartree.
    pub max_energy: f64,
    /// The distances that the optimization holds, along which the gradient cannot lower the energy.
    pub held_bonds: &'a [Bond],
    /// Why it stopped the optimization, if it did.
    pub outcome: Option<Outcome>,
}

impl Monitor<'_> {
    fn check_evaluation(&self, positions: &[Point], evaluation: &Evaluation) -> Option<Outcome> {
        let Evaluation { energy, gradient } = evaluation;
        let free_gradient_norm = compute_free_gradient_norm(positions, gradient, self.held_bonds);
        if energy - RELAXATION_LENGTH * free_gradient_norm > self.max_energy {
            return Some(Outcome::TooHigh);
        }
        let mut level =
            self.known_saddles.iter().filter(|known| (known.energy - energy).abs() < DUPLICATE_ENERGY);
        level
            .any(|known| known.is_near(&Fingerprint::new(self.elements, positions, *energy)))
            .then_some(Outcome::Duplicate)
    }
}

impl Potential for Monitor<'_> {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        let evaluation = self.potential.evaluate(positions)?;
        if evaluation.gradient.len() == positions.len() {
            self.outcome = self.check_evaluation(positions, &evaluation);
        }
        if self.outcome.is_some() { Err(PotentialError::Stopped) } else { Ok(evaluation) }
    }

    fn reset_guess(&mut self) {
        self.potential.reset_guess();
    }
}

/// The norm of `gradient` without the forces along `held_bonds`.
pub fn compute_free_gradient_norm(positions: &[Point], gradient: &[Point], held_bonds: &[Bond]) -> f64 {
    /// Bonds that share an atom are not orthogonal, so the projections are repeated.
    const SWEEP_COUNT: usize = 8;
    let mut free = gradient.to_vec();
    for &(i, j) in held_bonds.iter().cycle().take(SWEEP_COUNT * held_bonds.len()) {
        let axis = (positions[i] - positions[j]).normalize();
        let force = 0.5 * axis.dot(&(free[i] - free[j])) * axis;
        free[i] -= force;
        free[j] += force;
    }
    free.iter().map(Point::norm_squared).sum::<f64>().sqrt()
}
