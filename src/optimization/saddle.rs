//! Eigenvector following: uphill along one mode and downhill along all others.

use super::trust_region::solve_trust_region;
use crate::hessian::{HessianEstimate, Matrix, RitzPair, Vector, find_ritz_pairs};

/// The smallest curvature, relative to the model's, that a step assumes.
const MIN_RELATIVE_CURVATURE: f64 = 0.1;
/// The factor on the squared overlap of a mode with positive curvature, when one is chosen to follow.
const POSITIVE_MODE_WEIGHT: f64 = 0.1;

/// The low modes of the quasi-Newton Hessian, and which of them to follow.
pub struct ModeSelection {
    pairs: Vec<RitzPair>,
    followed_index: usize,
}

impl ModeSelection {
    /// Selects the mode that continues `estimate.mode`, or the lowest if there is none.
    pub fn new(estimate: &HessianEstimate, hessian: &Matrix) -> Option<Self> {
        let model = &estimate.model;
        let mut start_vectors = Vec::from_iter(estimate.mode.clone());
        start_vectors.push(model.solve(&estimate.gradient));
        if estimate.mode.is_none() {
            start_vectors.push(model.draw_random_direction(0));
        }
        let pairs = find_ritz_pairs(hessian, model, start_vectors);
        let compute_score = |pair: &RitzPair| match &estimate.mode {
            Some(mode) => {
                pair.dual.dot(mode).powi(2) * if pair.value < 0.0 { 1.0 } else { POSITIVE_MODE_WEIGHT }
            }
            None => -pair.value,
        };
        let scores = pairs.iter().map(compute_score).enumerate();
        let followed_index = scores.max_by(|a, b| a.1.total_cmp(&b.1))?.0;
        Some(Self { pairs, followed_index })
    }

    pub fn followed(&self) -> &RitzPair {
        &self.pairs[self.followed_index]
    }

    /// The step within `radius` that minimises the image of the quadratic model, in which the
    /// followed mode is reflected (Helgaker, Chem. Phys. Lett. 182, 503 (1991)).
    pub fn compute_step(&self, estimate: &HessianEstimate, hessian: &Matrix, radius: f64) -> Vector {
        let mut image = hessian.clone();
        for pair in self.pairs.iter().filter(|pair| pair.value < MIN_RELATIVE_CURVATURE) {
            image.ger(pair.value.abs().max(MIN_RELATIVE_CURVATURE) - pair.value, &pair.dual, &pair.dual, 1.0);
        }
        let RitzPair { vector, dual, .. } = self.followed();
        let reflected = &estimate.gradient - 2.0 * vector.dot(&estimate.gradient) * dual;
        solve_trust_region(&estimate.model, &image, &reflected, radius)
    }
}
