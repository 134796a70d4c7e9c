//! The interface to an energy surface.

use crate::chemistry::{Point, Unit};
use crate::error::Error;

/// Positions in Å from `coordinates` in `unit`.
pub fn convert_to_points(coordinates: &[[f64; 3]], unit: Unit) -> Vec<Point> {
    coordinates.iter().map(|&xyz| Point::from(xyz) * unit.in_angstrom()).collect()
}

/// Coordinates in `unit` from `positions` in Å.
pub fn convert_to_unit(positions: &[Point], unit: Unit) -> Vec<[f64; 3]> {
    positions.iter().map(|position| (position / unit.in_angstrom()).into()).collect()
}

/// An energy and its gradient.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// In Hartree.
    pub energy: f64,
    /// In Hartree/Å, shape `[atom_count]`.
    pub(crate) gradient: Vec<Point>,
}

impl Evaluation {
    /// `energy` is in Hartree, and `gradient` (not the force) in Hartree per `unit`.
    pub fn new(energy: f64, gradient: &[[f64; 3]], unit: Unit) -> Self {
        Self { energy, gradient: gradient.iter().map(|&xyz| Point::from(xyz) / unit.in_angstrom()).collect() }
    }

    /// The gradient in Hartree per `unit`.
    pub fn to_gradient(&self, unit: Unit) -> Vec<[f64; 3]> {
        self.gradient.iter().map(|vector| (vector * unit.in_angstrom()).into()).collect()
    }

    pub(crate) fn is_finite(&self) -> bool {
        /// In Hartree/Å: a larger gradient is an overflow or unset memory.
        const MAX_GRADIENT: f64 = 1e6;
        self.energy.is_finite() && self.gradient.iter().flatten().all(|value| value.abs() < MAX_GRADIENT)
    }
}

/// A geometry with its energy and gradient.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// In Å.
    pub positions: Vec<Point>,
    pub evaluation: Evaluation,
}

/// Why a potential gave no energy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PotentialError {
    /// It failed at this geometry, for the given reason. The search tries a shorter step.
    Failed(String),
    /// The search must end, with what it has.
    Stopped,
}

/// An energy that is invariant to overall translation and rotation, unless atoms are frozen.
pub trait Potential {
    /// The energy and gradient at `positions`, in Å.
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError>;

    /// Announces that the next geometry is unrelated to the last, so a stored wavefunction is no guess for it.
    fn reset_guess(&mut self) {}
}

impl<F: FnMut(&[Point]) -> Result<Evaluation, PotentialError>> Potential for F {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        self(positions)
    }
}

/// Counts the evaluations of a potential, the failed ones too.
pub struct CountingPotential<'a> {
    potential: &'a mut dyn Potential,
    pub gradient_count: usize,
}

impl<'a> CountingPotential<'a> {
    pub fn new(potential: &'a mut dyn Potential) -> Self {
        Self { potential, gradient_count: 0 }
    }
}

impl Potential for CountingPotential<'_> {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        self.gradient_count += 1;
        self.potential.evaluate(positions)
    }

    fn reset_guess(&mut self) {
        self.potential.reset_guess();
    }
}

/// Why a search ended without a result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    #[error("{0}")]
    Input(String),
    #[error("the potential requested a stop")]
    Stopped,
    #[error("the energy calculation failed repeatedly: {0}")]
    Potential(String),
    #[error("not converged after {0} gradients")]
    GradientLimit(usize),
    #[error("a changing bond moved more than {0} Å from its starting length")]
    BondDrift(f64),
    #[error("the stationary point has no imaginary frequency: its lowest is {0:.0} cm⁻¹")]
    NoImaginaryFrequency(f64),
    #[error("the stationary point has a second imaginary frequency of {:.0}i cm⁻¹", .0.abs())]
    SecondImaginaryFrequency(f64),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<PotentialError> for Failure {
    fn from(error: PotentialError) -> Self {
        match error {
            PotentialError::Failed(reason) => Self::Potential(reason),
            PotentialError::Stopped => Self::Stopped,
        }
    }
}

/// Evaluates `potential`, and treats a result that is not finite or has the wrong shape as a failure.
pub(crate) fn evaluate_checked(
    potential: &mut dyn Potential,
    positions: &[Point],
) -> Result<Evaluation, PotentialError> {
    let evaluation = potential.evaluate(positions)?;
    let row_count = evaluation.gradient.len();
    if row_count != positions.len() {
        let reason = format!("the gradient has {row_count} rows for {} atoms", positions.len());
        return Err(PotentialError::Failed(reason));
    }
    if !evaluation.is_finite() {
        return Err(PotentialError::Failed(NOT_FINITE_REASON.into()));
    }
    Ok(evaluation)
}

pub(crate) const NOT_FINITE_REASON: &str = "the energy or the gradient is not finite";

/// Evaluates `potential` where no shorter step can stand in, with further attempts from a fresh guess.
pub(crate) fn evaluate_with_retries(
    potential: &mut dyn Potential,
    positions: &[Point],
) -> Result<Evaluation, PotentialError> {
    const RETRY_COUNT: usize = 2;
    for _ in 0..RETRY_COUNT {
        match evaluate_checked(potential, positions) {
            Err(PotentialError::Failed(_)) => potential.reset_guess(),
            result => return result,
        }
    }
    evaluate_checked(potential, positions)
}
