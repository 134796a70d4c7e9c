//! Preconditioned L-BFGS with a backtracking line search, on Cartesian coordinates.

use std::collections::VecDeque;

use nalgebra::MatrixXx3;

use crate::chemistry::Point;

/// Shape `[atom_count, 3]`.
pub type Coordinates = MatrixXx3<f64>;

/// Number of correction pairs kept.
const HISTORY_LENGTH: usize = 10;
const MAX_ITERATIONS: usize = 300;
/// Convergence threshold in Å on the largest component of a step.
const STEP_TOLERANCE: f64 = 2e-4;
/// Limit in Å on the largest component of a step.
const MAX_STEP: f64 = 0.5;
/// Sufficient-decrease constant of the Armijo condition.
const ARMIJO_CONSTANT: f64 = 1e-4;
/// Factor on a step that fails the Armijo condition.
const BACKTRACKING_FACTOR: f64 = 0.3;
/// A correction pair with less curvature is discarded, to keep the inverse Hessian positive definite.
const MIN_CURVATURE: f64 = 1e-12;

struct CorrectionPair {
    step: Coordinates,
    gradient_change: Coordinates,
    /// The dot product of the two.
    curvature: f64,
}

pub fn to_matrix(points: &[Point]) -> Coordinates {
    Coordinates::from_fn(points.len(), |atom, axis| points[atom][axis])
}

pub fn to_points(coordinates: &Coordinates) -> Vec<Point> {
    coordinates.row_iter().map(|row| row.transpose()).collect()
}

/// Moves `coordinates` to a local minimum and returns the cost there.
///
/// `evaluate` returns the cost and its gradient. `precondition` multiplies its argument by an
/// approximate inverse Hessian.
pub fn minimize(
    coordinates: &mut Coordinates,
    evaluate: impl Fn(&Coordinates) -> (f64, Coordinates),
    precondition: impl Fn(&mut Coordinates),
) -> f64 {
    let (mut cost, mut gradient) = evaluate(coordinates);
    let mut history = VecDeque::new();
    for _ in 0..MAX_ITERATIONS {
        let mut step = compute_search_direction(&gradient, &history, &precondition);
        step *= (MAX_STEP / step.amax()).min(1.0);

        let (next_cost, next_gradient) = loop {
            if !step.iter().any(|component| component.abs() >= STEP_TOLERANCE) {
                return cost;
            }
            let (next_cost, next_gradient) = evaluate(&(&*coordinates + &step));
            if next_cost <= cost + ARMIJO_CONSTANT * gradient.dot(&step) {
                break (next_cost, next_gradient);
            }
            step *= BACKTRACKING_FACTOR;
        };
        *coordinates += &step;
        let gradient_change = &next_gradient - gradient;
        (cost, gradient) = (next_cost, next_gradient);
        let curvature = step.dot(&gradient_change);
        if curvature > MIN_CURVATURE {
            history.truncate(HISTORY_LENGTH - 1);
            history.push_front(CorrectionPair { step, gradient_change, curvature });
        }
    }
    cost
}

/// The two-loop recursion. `history` has the newest pair first.
fn compute_search_direction(
    gradient: &Coordinates,
    history: &VecDeque<CorrectionPair>,
    precondition: impl Fn(&mut Coordinates),
) -> Coordinates {
    let mut direction = -gradient;
    let mut alphas = [0.0; HISTORY_LENGTH];
    for (alpha, pair) in alphas.iter_mut().zip(history) {
        *alpha = pair.step.dot(&direction) / pair.curvature;
        add_scaled(&mut direction, -*alpha, &pair.gradient_change);
    }
    precondition(&mut direction);
    for (alpha, pair) in alphas.iter().zip(history).rev() {
        let beta = pair.gradient_change.dot(&direction) / pair.curvature;
        add_scaled(&mut direction, alpha - beta, &pair.step);
    }
    direction
}

fn add_scaled(sum: &mut Coordinates, factor: f64, term: &Coordinates) {
    sum.as_mut_slice().iter_mut().zip(term.as_slice()).for_each(|(sum, term)| *sum += factor * term);
}
