//! Steps for an expensive potential that are found on a cheap one.
//!
//! The surrogate is the cheap potential plus a quadratic correction in internal coordinates, fitted to the
//! differences between the two gradients at the geometries so far. The expensive potential is evaluated
//! only at the surrogate's stationary point.

use super::optimizer::{Iterate, Optimizer, Status};
use super::potential::{Evaluation, Potential, PotentialError, evaluate_checked, evaluate_with_retries};
use super::settings::{GradientTolerance, Settings};
use super::trust_region::compute_step_length;
use crate::chemistry::Point;
use crate::error::Error;
use crate::hessian::{HessianEstimate, Matrix, ModelHessian, Vector, flatten_points, split_into_points};

/// In square roots of a Hartree: the longest step to the surrogate's stationary point.
const SURROGATE_RADIUS: f64 = 0.2;
/// The length of a step towards a stationary point beyond that radius.
const TRUNCATED_LENGTH: f64 = 0.14;
/// The gradient tolerance on the surrogate, as a fraction of that on the expensive potential.
const TOLERANCE_FRACTION: f64 = 0.3;
/// After this many gradients, a surrogate with no stationary point within the radius is not followed.
const MAX_TRUNCATED_STEP_COUNT: usize = 2;
const MAX_SURROGATE_GRADIENTS: usize = 80;

struct Surrogate<'a> {
    cheap: &'a mut dyn Potential,
    /// At the geometry about which the correction is expanded.
    model: &'a ModelHessian,
    correction_gradient: Vector,
    correction_hessian: Matrix,
}

impl Potential for Surrogate<'_> {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        let Evaluation { energy, gradient } = evaluate_checked(self.cheap, positions)?;
        let tangent = self.model.compute_tangent(positions);
        let slope = &self.correction_gradient + &self.correction_hessian * &tangent;
        let correction = self.model.compute_tangent_gradient(positions, &slope);
        Ok(Evaluation {
            energy: energy + 0.5 * tangent.dot(&(&self.correction_gradient + &slope)),
            gradient: split_into_points(&(flatten_points(&gradient) + correction)),
        })
    }
}

impl Optimizer {
    /// As [`Self::step`], but the next geometry is searched on `cheap`, corrected to the gradients so far.
    /// That takes the place of a Hessian. Where `cheap` fails, the step is that of [`Self::step`].
    ///
    /// No state of `cheap` is kept between calls, so they may be mixed with [`Self::step`].
    pub fn step_with_surrogate(
        &mut self,
        result: Result<Evaluation, PotentialError>,
        cheap: &mut dyn Potential,
    ) -> Result<&Status, Error> {
        self.step(result)?;
        self.request_surrogate_geometry(cheap);
        Ok(&self.status)
    }

    /// As [`Self::run`], with the steps of [`Self::step_with_surrogate`].
    pub fn run_with_surrogate(
        &mut self,
        potential: &mut dyn Potential,
        cheap: &mut dyn Potential,
    ) -> &Status {
        while self.status == Status::Running {
            self.record_result(evaluate_checked(potential, &self.positions));
            self.request_surrogate_geometry(cheap);
        }
        &self.status
    }

    fn request_surrogate_geometry(&mut self, cheap: &mut dyn Potential) {
        if self.status == Status::Running
            && self.records.last().is_some_and(|record| record.result.is_ok())
            && let Some(positions) = self.search_surrogate(cheap)
        {
            self.request_positions(positions);
        }
    }

    /// The secant pairs of the difference between the potentials, at the latest geometry.
    fn fit_difference(&self, cheap: &mut dyn Potential) -> Option<HessianEstimate> {
        let mut difference: Option<HessianEstimate> = None;
        cheap.reset_guess();
        for record in &self.records {
            let Ok(expensive) = &record.result else { continue };
            let gradient = evaluate_with_retries(cheap, &record.positions).ok()?.gradient;
            let gradient: Vec<Point> = expensive.gradient.iter().zip(gradient).map(|(a, b)| a - b).collect();
            match &mut difference {
                Some(difference) => difference.advance(&record.positions, &gradient),
                None => {
                    let model = ModelHessian::new(self.start.system.clone(), record.positions.clone());
                    difference = Some(HessianEstimate::new(model, &gradient));
                }
            }
        }
        difference
    }

    fn search_surrogate(&self, cheap: &mut dyn Potential) -> Option<Vec<Point>> {
        let Iterate { estimate, .. } = self.iterate.as_ref()?;
        let difference = self.fit_difference(cheap)?;
        let model = &difference.model;
        let mut surrogate = Surrogate {
            cheap,
            model,
            correction_gradient: difference.gradient.clone(),
            correction_hessian: difference.fit_secants(),
        };
        let settings = Settings {
            mode: estimate.mode.as_ref().map(split_into_points),
            hessian: None,
            gradient_tolerance: GradientTolerance(TOLERANCE_FRACTION * self.settings.gradient_tolerance.0),
            displacement_tolerance: None,
            max_gradient_count: MAX_SURROGATE_GRADIENTS,
            max_bond_drift: None,
            ..self.settings.clone()
        };
        let mut search = Self::new(self.elements(), &model.positions, &settings).ok()?;
        while search.status == Status::Running {
            search.record_result(surrogate.evaluate(&search.positions));
            let tangent = model.compute_tangent(&search.positions);
            let length = compute_step_length(model, &tangent);
            if length > SURROGATE_RADIUS {
                let is_followed = self.records.len() <= MAX_TRUNCATED_STEP_COUNT;
                return is_followed.then(|| model.apply_step(&(TRUNCATED_LENGTH / length * tangent)));
            }
        }
        (search.status == Status::Converged && search.positions != model.positions)
            .then_some(search.positions)
    }
}
