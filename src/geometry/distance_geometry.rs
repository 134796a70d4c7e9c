//! Cartesian coordinates from a complete set of estimated interatomic distances: classical
//! multidimensional scaling for a start, and weighted least squares to refine it.

use itertools::Itertools;
use nalgebra::{Cholesky, DMatrix, Dyn};

use super::lbfgs::{Coordinates, minimize, to_matrix, to_points};
use super::springs::{DISTANCE_EPSILON, PenaltySum};
use crate::chemistry::{Bond, Element, Point, make_bond};

/// Added to the diagonal of the Laplacian, which is otherwise singular under translation.
const LAPLACIAN_REGULARIZATION: f64 = 1e-3;
/// A target distance in Å above this is treated as not finite.
const MAX_DISTANCE: f64 = 1e4;

/// The weights of the least-squares cost.
#[derive(Clone, Copy, Debug)]
pub struct DistanceFitParameters {
    /// Lower bound in Å on the error scale of a target, which limits its weight.
    pub min_scale: f32,
    /// Two atoms repel within this many Å beyond the sum of their covalent radii. Without the
    /// repulsion, inconsistent targets, such as a mean of two conformers, can superimpose atoms.
    pub contact_gap: f64,
    /// The repulsion of a pair never starts above this fraction of its target distance.
    pub max_contact_fraction: f64,
    /// Stiffness of the repulsion, per Å².
    pub contact_stiffness: f64,
}

/// The estimated distance of an atom pair and the scale b of its error, both in Å.
#[derive(Clone, Copy, Debug)]
pub struct DistanceTarget {
    pub pair: Bond,
    pub distance: f32,
    pub scale: f32,
}

struct Spring {
    pair: Bond,
    length: f64,
    stiffness: f64,
    /// The distance in Å below which the two atoms repel.
    contact_distance: f64,
}

/// The cost `Σ b^−1.5·(|x_i − x_j| − d_ij)²` with a short-range repulsion.
pub struct DistanceFit {
    springs: Vec<Spring>,
    contact_stiffness: f64,
    /// Cholesky factor of the weighted Laplacian, which bounds the Hessian along each Cartesian axis.
    preconditioner: Cholesky<f64, Dyn>,
    atom_count: usize,
}

impl DistanceFit {
    /// `targets` has every pair i < j, in lexicographic order. Returns `None` if one is not finite.
    pub fn new(
        elements: &[Element],
        targets: impl Iterator<Item = DistanceTarget>,
        parameters: &DistanceFitParameters,
    ) -> Option<Self> {
        let create_spring = |DistanceTarget { pair, distance, scale }| {
            let (length, scale) = (f64::from(distance), f64::from(scale.max(parameters.min_scale)));
            let radius_sum = elements[pair.0].radius() + elements[pair.1].radius();
            let contact_distance =
                (parameters.max_contact_fraction * length).min(radius_sum + parameters.contact_gap);
            Spring { pair, length, stiffness: 1.0 / (scale * scale.sqrt()), contact_distance }
        };
        let (springs, atom_count) = (targets.map(create_spring).collect_vec(), elements.len());
        let mut laplacian = DMatrix::from_diagonal_element(atom_count, atom_count, LAPLACIAN_REGULARIZATION);
        for &Spring { pair: (i, j), stiffness, .. } in &springs {
            (laplacian[(i, j)], laplacian[(j, i)]) = (-stiffness, -stiffness);
            laplacian[(i, i)] += stiffness;
            laplacian[(j, j)] += stiffness;
        }
        let is_finite = springs.iter().all(|spring| spring.length < MAX_DISTANCE);
        let preconditioner = laplacian.cholesky().filter(|_| is_finite)?;
        Some(Self { springs, contact_stiffness: parameters.contact_stiffness, preconditioner, atom_count })
    }

    /// The target distance in Å between two different atoms.
    pub fn get_target_distance(&self, i: usize, j: usize) -> f64 {
        self.springs[self.springs.partition_point(|spring| spring.pair < make_bond(i, j))].length
    }

    /// Returns the local minimum nearest to `start` and its cost. `add_penalties` adds further cost terms.
    pub fn minimize(&self, start: &[Point], add_penalties: impl Fn(&mut PenaltySum)) -> (Vec<Point>, f64) {
        let evaluate = |coordinates: &Coordinates| {
            let positions = to_points(coordinates);
            let mut strain = PenaltySum::new(&positions);
            self.add_springs(&mut strain);
            add_penalties(&mut strain);
            (strain.cost, to_matrix(&strain.gradient))
        };
        let mut coordinates = to_matrix(start);
        let cost = minimize(&mut coordinates, evaluate, |step| self.preconditioner.solve_mut(step));
        (to_points(&coordinates), cost)
    }

    /// Embeds the target distances, unweighted, along the three leading eigenvectors of their Gram
    /// matrix. The chirality of the result is arbitrary.
    pub fn embed_by_classical_scaling(&self) -> Vec<Point> {
        let mut gram = DMatrix::zeros(self.atom_count, self.atom_count);
        for &Spring { pair: (i, j), length, .. } in &self.springs {
            (gram[(i, j)], gram[(j, i)]) = (-0.5 * length * length, -0.5 * length * length);
        }
        let (row_means, mean) = (gram.column_mean(), gram.mean());
        let centered = gram.map_with_location(|i, j, entry| entry - row_means[i] - row_means[j] + mean);
        let eigen = centered.symmetric_eigen();
        let descending =
            (0..self.atom_count).sorted_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let mut positions = vec![Point::zeros(); self.atom_count];
        for (axis, index) in descending.take(3).enumerate() {
            let eigenvector = eigen.eigenvectors.column(index);
            // Fix the sign by projection on a generic vector, so that it does not depend on rounding.
            let projection: f64 =
                eigenvector.iter().zip(1..).map(|(entry, number)| entry * f64::from(number).sqrt()).sum();
            let factor = projection.signum() * eigen.eigenvalues[index].max(0.0).sqrt();
            for (position, entry) in positions.iter_mut().zip(&eigenvector) {
                position[axis] = factor * entry;
            }
        }
        positions
    }

    fn add_springs(&self, strain: &mut PenaltySum) {
        let (positions, contact_stiffness, mut cost) =
            (strain.positions, self.contact_stiffness, strain.cost);
        let gradient = &mut strain.gradient[..];
        for &Spring { pair: (i, j), length, stiffness, contact_distance } in &self.springs {
            let offset = positions[i] - positions[j];
            let distance = offset.norm() + DISTANCE_EPSILON;
            let (stretch, overlap) = (distance - length, (contact_distance - distance).max(0.0));
            cost += stiffness * stretch * stretch + contact_stiffness * overlap * overlap;
            let pair_gradient =
                offset * (2.0 * (stiffness * stretch - contact_stiffness * overlap) / distance);
            gradient[i] += pair_gradient;
            gradient[j] -= pair_gradient;
        }
        strain.cost = cost;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chemistry::enumerate_atom_pairs;
    use crate::random::{add_gaussian_noise, create_rng};

    const PARAMETERS: DistanceFitParameters = DistanceFitParameters {
        min_scale: 0.01,
        contact_gap: 1.3,
        max_contact_fraction: 0.9,
        contact_stiffness: 200.0,
    };

    fn create_fit(positions: &[Point]) -> Option<DistanceFit> {
        let targets = enumerate_atom_pairs(positions.len()).map(|pair @ (i, j)| DistanceTarget {
            pair,
            distance: (positions[i] - positions[j]).norm() as f32,
            scale: 0.1,
        });
        DistanceFit::new(&vec![Element::C; positions.len()], targets, &PARAMETERS)
    }

    #[test]
    fn recovers_exact_distances() {
        for seed in 0..10 {
            let rng = &mut create_rng(seed, 0);
            let fit = create_fit(&add_gaussian_noise(&[Point::zeros(); 12], 2.0, rng)).unwrap();
            let embedded = fit.embed_by_classical_scaling();
            let (refined, _) = fit.minimize(&add_gaussian_noise(&embedded, 0.1, rng), |_| ());
            for (i, j) in enumerate_atom_pairs(12) {
                let expected = fit.get_target_distance(j, i);
                assert!(((embedded[i] - embedded[j]).norm() - expected).abs() < 1e-4);
                assert!(((refined[i] - refined[j]).norm() - expected).abs() < 2e-3);
            }
        }
    }

    #[test]
    fn rejects_distances_that_are_not_finite() {
        assert!(create_fit(&[Point::zeros(), Point::repeat(f64::NAN)]).is_none());
    }
}
