//! Newton steps that are restricted to a trust region.

use crate::hessian::{Matrix, ModelHessian, Vector};

/// In Hartree/Å²: added to the model Hessian to give the trust metric, so that soft modes are bounded too.
const METRIC_SHIFT: f64 = 0.02;
/// A damped step is accepted up to this multiple of the radius.
const RADIUS_SLACK: f64 = 1.15;
const MAX_ITERATIONS: usize = 30;
/// The first damping that is tried on a Hessian that is not positive definite.
const MIN_DAMPING: f64 = 0.02;

/// The length of `step` in the trust metric, in square roots of a Hartree.
pub fn compute_step_length(model: &ModelHessian, step: &Vector) -> f64 {
    (model.compute_norm(step).powi(2) + METRIC_SHIFT * step.norm_squared()).sqrt()
}

/// Minimises `gradientᵀ s + sᵀ hessian s / 2` over steps `s` no longer than `radius`, by Newton's method
/// on the damping (Moré and Sorensen, SIAM J. Sci. Stat. Comput. 4, 553 (1983)).
pub fn solve_trust_region(model: &ModelHessian, hessian: &Matrix, gradient: &Vector, radius: f64) -> Vector {
    let mut damping = 0.0;
    for _ in 0..MAX_ITERATIONS {
        let mut damped = hessian.clone();
        if damping > 0.0 {
            damped.zip_apply(&model.matrix, |sum, value| *sum += damping * value);
            (0..damped.nrows()).for_each(|index| damped[(index, index)] += damping * METRIC_SHIFT);
        }
        let Some(factor) = damped.cholesky() else {
            damping = (4.0 * damping).max(MIN_DAMPING);
            continue;
        };
        let step = model.project(-factor.solve(gradient));
        let length = compute_step_length(model, &step);
        if length <= RADIUS_SLACK * radius {
            return step * (radius / length).min(1.0);
        }
        let dual = &model.matrix * &step + METRIC_SHIFT * &step;
        damping += length * length / dual.dot(&factor.solve(&dual)) * (length / radius - 1.0);
    }
    // The Hessian is not finite: fall back to preconditioned steepest descent.
    let step = model.project(-model.solve(gradient));
    &step * (radius / compute_step_length(model, &step)).min(1.0)
}
