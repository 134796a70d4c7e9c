//! The lowest vibrations from a few gradients: Davidson's method on finite differences, preconditioned
//! by the model Hessian (Sharada, Bell and Head-Gordon, J. Chem. Phys. 140, 164115 (2014)).

use itertools::Itertools;

use super::krylov::{Subspace, combine_vectors, diagonalize_matrix};
use super::normal_modes::{MassMetric, NormalMode};
use super::update::HessianEstimate;
use super::{Matrix, Vector, add_displacement, flatten_points};
use crate::chemistry::Point;

/// A mode has converged when the estimated error of its curvature is below this fraction.
const CURVATURE_TOLERANCE: f64 = 0.01;
/// In Hartree/(Å² Da), the curvature at 50 cm⁻¹: softer modes get the absolute tolerance of this one.
const MIN_REFERENCE_CURVATURE: f64 = 3.4e-4;
const MAX_GRADIENTS_PER_MODE: usize = 25;
/// The search for a negative curvature takes at least this many gradients per factor e in the number of
/// vibrations, since a random start overlaps less with each of more modes, and at most the limit below.
const INDEX_GRADIENTS_PER_LOG_DIMENSION: f64 = 1.5;
const MAX_INDEX_GRADIENTS: usize = 20;
/// That search ends when the second curvature exceeds this multiple of its residual norm.
const INDEX_MARGIN: f64 = 1.0;

/// Measures the Hessian at one geometry in a growing subspace.
pub struct ModeSearch<'a, F> {
    estimate: &'a mut HessianEstimate,
    /// The unprojected gradient at the geometry.
    gradient: Vector,
    metric: MassMetric,
    subspace: Subspace,
    /// The product of the Hessian with each basis vector of `subspace`.
    products: Vec<Vector>,
    compute_gradient: F,
}

impl<'a, E, F: FnMut(&[Point]) -> Result<Vec<Point>, E>> ModeSearch<'a, F> {
    /// Each measurement is added to `estimate`. `masses` has one value for each coordinate.
    pub fn new(
        estimate: &'a mut HessianEstimate,
        gradient: &[Point],
        masses: &Vector,
        compute_gradient: F,
    ) -> Self {
        Self {
            metric: MassMetric::new(&estimate.model, masses),
            estimate,
            gradient: flatten_points(gradient),
            subspace: Subspace::default(),
            products: Vec::new(),
            compute_gradient,
        }
    }

    /// Measures the Hessian along the new part of `direction`. Returns false if there is none.
    pub fn probe_direction(&mut self, direction: Vector) -> Result<bool, E> {
        let model = &self.estimate.model;
        let is_complete = self.subspace.vectors.len() >= model.count_degrees_of_freedom();
        let Some(vector) =
            self.subspace.orthonormalize(model, model.project(direction)).filter(|_| !is_complete)
        else {
            return Ok(false);
        };
        let scale = model.compute_probe_scale(&vector);
        let gradient = (self.compute_gradient)(&add_displacement(&model.positions, &(scale * &vector)))?;
        let product = model.project((flatten_points(&gradient) - &self.gradient) / scale);
        self.subspace.push(model, vector.clone());
        self.products.push(product.clone());
        self.estimate.add_secant(scale * vector, scale * product);
        Ok(true)
    }

    /// Probes a pseudo-random direction, which has a component in every symmetry species.
    pub fn probe_random_direction(&mut self) -> Result<bool, E> {
        self.probe_direction(self.estimate.model.draw_random_direction(self.subspace.vectors.len() as u64))
    }

    /// The mass-weighted curvatures in the subspace, ascending, each with its coefficients.
    fn diagonalize_subspace(&self) -> Vec<(f64, Vector)> {
        let weighted =
            self.subspace.vectors.iter().map(|vector| self.metric.weigh_displacement(vector)).collect_vec();
        let overlap = Matrix::from_fn(weighted.len(), weighted.len(), |i, j| weighted[i].dot(&weighted[j]));
        let basis =
            diagonalize_matrix(overlap).into_iter().map(|(norm, vector)| vector / norm.sqrt()).collect_vec();
        if basis.is_empty() {
            return Vec::new();
        }
        let basis = Matrix::from_columns(&basis);
        let pairs =
            diagonalize_matrix(basis.transpose() * self.subspace.project_hessian(&self.products) * &basis);
        pairs.into_iter().map(|(curvature, coefficients)| (curvature, &basis * coefficients)).collect()
    }

    /// The best approximations so far to the lowest modes. Each frequency is an upper bound.
    pub fn collect_modes(&self) -> Vec<NormalMode> {
        let to_mode = |(curvature, coefficients): (f64, Vector)| {
            let weighted =
                self.metric.weigh_displacement(&combine_vectors(&self.subspace.vectors, &coefficients));
            NormalMode::new(curvature, &weighted.component_div(&self.metric.root_masses))
        };
        self.diagonalize_subspace().into_iter().map(to_mode).collect()
    }

    /// Converges the mode with the given `index` in ascending order. The lower ones must be converged.
    pub fn converge_mode(&mut self, index: usize) -> Result<(), E> {
        for _ in 0..MAX_GRADIENTS_PER_MODE {
            let Some((curvature, coefficients)) = self.diagonalize_subspace().into_iter().nth(index) else {
                if self.probe_random_direction()? { continue } else { break }
            };
            let weighted =
                self.metric.weigh_displacement(&combine_vectors(&self.subspace.vectors, &coefficients));
            let residual = combine_vectors(&self.products, &coefficients)
                - curvature * weighted.component_mul(&self.metric.root_masses);
            let mut preconditioner = self.estimate.model.matrix.clone();
            for (index, root_mass) in self.metric.root_masses.iter().enumerate() {
                preconditioner[(index, index)] -= curvature.min(0.0) * root_mass * root_mass;
            }
            let Some(factor) = preconditioner.cholesky() else { break };
            let correction = self.estimate.model.project(factor.solve(&residual));
            // The part inside the subspace is the asymmetry of the finite differences.
            let Some(direction) = self.subspace.orthonormalize(&self.estimate.model, correction.clone())
            else {
                break;
            };
            let error =
                direction.dot(&residual) * direction.dot(&(&self.estimate.model.matrix * &correction));
            let tolerance = CURVATURE_TOLERANCE * curvature.abs().max(MIN_REFERENCE_CURVATURE);
            if error.abs() < tolerance || !self.probe_direction(direction)? {
                break;
            }
        }
        Ok(())
    }

    /// Searches for negative curvature in the mode with the given `index`, until its wavenumber is below
    /// `threshold` in cm⁻¹ or is unlikely to be.
    ///
    /// The number of negative eigenvalues is the same in every metric. In that of the model Hessian
    /// most eigenvalues are near 1, and a negative one is an outlier that few iterations find.
    pub fn search_negative_mode(&mut self, index: usize, threshold: f64) -> Result<(), E> {
        let dimension = self.estimate.model.count_degrees_of_freedom() as f64;
        let min_gradient_count = (INDEX_GRADIENTS_PER_LOG_DIMENSION * dimension.ln()).ceil() as usize;
        self.probe_random_direction()?;
        for gradient_count in 1..MAX_INDEX_GRADIENTS {
            if self.collect_modes().get(index).is_some_and(|mode| mode.wavenumber < threshold) {
                break;
            }
            let pairs = diagonalize_matrix(self.subspace.project_hessian(&self.products));
            let Some((value, coefficients)) = pairs.get(index) else { break };
            let model = &self.estimate.model;
            let product = combine_vectors(&self.products, coefficients);
            let Some(direction) = self.subspace.orthonormalize(model, model.project(model.solve(&product)))
            else {
                if self.probe_random_direction()? { continue } else { break }
            };
            let is_positive = *value > INDEX_MARGIN * direction.dot(&product).abs();
            if (is_positive && gradient_count >= min_gradient_count) || !self.probe_direction(direction)? {
                break;
            }
        }
        Ok(())
    }
}
