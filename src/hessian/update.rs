//! The quasi-Newton Hessian: the model Hessian of the current geometry plus corrections.
//!
//! The model is rebuilt at every geometry, and the stored secant pairs are applied to it again. They are
//! transported along the internal coordinates, so what was learnt about a group rotates with it.

use std::collections::VecDeque;

use super::model::ModelHessian;
use super::{Matrix, Vector, flatten_points};
use crate::chemistry::Point;

/// The number of secant pairs that are kept.
const MAX_SECANT_COUNT: usize = 40;
/// In Hartree: a step with a smaller model energy gives a gradient change that is rounding noise.
const MIN_STEP_ENERGY: f64 = 1e-14;
/// Powell's damping keeps at least this fraction of the curvature along a step.
const MIN_CURVATURE_FRACTION: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateFormula {
    /// BFGS with Powell's damping, which keeps the Hessian positive definite.
    Bfgs,
    /// Bofill, J. Comput. Chem. 15, 1 (1994), in the metric of the model Hessian.
    Bofill,
}

#[derive(Clone, Debug)]
struct Secant {
    step: Vector,
    gradient_change: Vector,
}

#[derive(Clone, Debug)]
pub struct HessianEstimate {
    pub model: ModelHessian,
    /// At `model.positions`, projected by [`ModelHessian::project`].
    pub gradient: Vector,
    /// The starting Hessian minus the model Hessian.
    correction: Option<Matrix>,
    /// The oldest first.
    secants: VecDeque<Secant>,
    /// The direction that a saddle search follows. It is transported like a step.
    pub mode: Option<Vector>,
}

impl HessianEstimate {
    pub fn new(model: ModelHessian, gradient: &[Point]) -> Self {
        let gradient = model.project(flatten_points(gradient));
        Self { model, gradient, correction: None, secants: VecDeque::new(), mode: None }
    }

    /// Replaces all that is known by the Cartesian `hessian`.
    pub fn set_cartesian_hessian(&mut self, hessian: &Matrix) {
        let model = &self.model;
        let mut correction = hessian - &model.matrix - model.compute_force_rotation(&self.gradient);
        // Projects the columns, then the rows.
        for _ in 0..2 {
            for mut column in correction.column_iter_mut() {
                column.copy_from(&model.project(column.clone_owned()));
            }
            correction.transpose_mut();
        }
        self.correction = Some(correction.symmetric_part());
        self.secants.clear();
    }

    /// Records that the Hessian maps `step` to `gradient_change`.
    pub fn add_secant(&mut self, step: Vector, gradient_change: Vector) {
        if self.secants.len() == MAX_SECANT_COUNT {
            self.secants.pop_front();
        }
        self.secants.push_back(Secant { step, gradient_change });
    }

    /// Records the `gradient` at nearby `positions`, and stays at the current geometry.
    pub fn add_sample(&mut self, positions: &[Point], gradient: &[Point]) {
        let mut sample =
            Self::new(ModelHessian::new(self.model.system.clone(), positions.to_vec()), gradient);
        sample.move_to(self.model.clone(), self.gradient.clone());
        for Secant { step, gradient_change } in sample.secants {
            self.add_secant(step, gradient_change);
        }
    }

    /// Moves to `positions`, where the gradient is `gradient`, and records the secant pair of the step.
    pub fn advance(&mut self, positions: &[Point], gradient: &[Point]) {
        let model = ModelHessian::new(self.model.system.clone(), positions.to_vec());
        let gradient = model.project(flatten_points(gradient));
        self.move_to(model, gradient);
    }

    fn move_to(&mut self, model: ModelHessian, gradient: Vector) {
        let transport = self.model.compute_transport(&model.positions);
        let steps = self.secants.iter_mut().map(|secant| &mut secant.step).chain(&mut self.mode);
        map_columns(steps.collect(), |columns| transport.map_displacements(columns));
        let changes = self.secants.iter_mut().map(|secant| &mut secant.gradient_change);
        map_columns(changes.chain([&mut self.gradient]).collect(), |columns| {
            transport.map_gradients(columns)
        });
        if let Some(correction) = &mut self.correction {
            *correction = transport.map_gradients(&transport.map_gradients(correction).transpose());
        }
        let (step, gradient_change) = (model.project(transport.step), &gradient - &self.gradient);
        (self.model, self.gradient) = (model, gradient);
        for secant in &mut self.secants {
            secant.step = self.model.project(std::mem::take(&mut secant.step));
        }
        if self.model.compute_norm(&step).powi(2) > MIN_STEP_ENERGY {
            self.add_secant(step, gradient_change);
        }
    }

    /// The smallest Hessian that explains the secant pairs, with no contribution from the model.
    pub fn fit_secants(&self) -> Matrix {
        let mut hessian = Matrix::zeros(self.gradient.len(), self.gradient.len());
        self.secants.iter().for_each(|secant| apply_bofill(&mut hessian, secant, &self.model));
        hessian
    }

    /// The Hessian in the curvilinear coordinates of the model.
    pub fn compute_matrix(&self, formula: UpdateFormula) -> Matrix {
        let mut hessian = self.model.matrix.clone();
        if let Some(correction) = &self.correction {
            hessian += correction;
        }
        for secant in &self.secants {
            match formula {
                UpdateFormula::Bfgs => apply_bfgs(&mut hessian, secant),
                UpdateFormula::Bofill => apply_bofill(&mut hessian, secant, &self.model),
            }
        }
        hessian
    }
}

/// Replaces `vectors` by the columns of `map` applied to their matrix.
fn map_columns(vectors: Vec<&mut Vector>, map: impl Fn(&Matrix) -> Matrix) {
    let Some(first) = vectors.first() else { return };
    let values = vectors.iter().flat_map(|vector| vector.as_slice()).copied().collect();
    let mapped = map(&Matrix::from_vec(first.len(), vectors.len(), values));
    vectors.into_iter().zip(mapped.column_iter()).for_each(|(vector, column)| vector.copy_from(&column));
}

fn apply_bfgs(hessian: &mut Matrix, Secant { step, gradient_change }: &Secant) {
    let predicted = &*hessian * step;
    let (predicted_curvature, curvature) = (step.dot(&predicted), step.dot(gradient_change));
    if predicted_curvature <= 0.0 {
        return;
    }
    let mut change = gradient_change.clone();
    if curvature < MIN_CURVATURE_FRACTION * predicted_curvature {
        let weight = (1.0 - MIN_CURVATURE_FRACTION) * predicted_curvature / (predicted_curvature - curvature);
        change.axpy(1.0 - weight, &predicted, weight);
    }
    hessian.ger(step.dot(&change).recip(), &change, &change, 1.0);
    hessian.ger(-predicted_curvature.recip(), &predicted, &predicted, 1.0);
}

fn apply_bofill(hessian: &mut Matrix, Secant { step, gradient_change }: &Secant, model: &ModelHessian) {
    // Without the projections, successive updates amplify the coupling to the rigid motions.
    let error = model.project(gradient_change - &*hessian * step);
    let dual = model.project(&model.matrix * step);
    let (overlap, step_norm_squared) = (error.dot(step), dual.dot(step));
    if step_norm_squared < MIN_STEP_ENERGY {
        return;
    }
    let scale = (step_norm_squared * error.dot(&model.solve(&error)) + f64::MIN_POSITIVE).recip();
    let powell_weight = (1.0 - overlap * overlap * scale) / step_norm_squared;
    hessian.ger(1.0, &error, &(overlap * scale * &error + powell_weight * &dual), 1.0);
    hessian.ger(powell_weight, &dual, &(error - overlap / step_norm_squared * &dual), 1.0);
}
