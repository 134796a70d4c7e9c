//! Hessians from differences of gradients.

use super::krylov::diagonalize_matrix;
use super::model::ModelHessian;
use super::{Matrix, Vector, add_displacement, compute_max_atom_norm, flatten_points};
use crate::chemistry::Point;

/// In square roots of a Hartree: the length of a finite-difference step in the model metric.
const PROBE_NORM: f64 = 0.002;
/// In Å: the largest displacement of an atom in a finite-difference step.
const MAX_PROBE_DISPLACEMENT: f64 = 0.015;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DifferenceScheme {
    /// Two gradients for each vibration.
    #[default]
    Central,
    /// One gradient for each vibration, and one at the geometry itself.
    Forward,
}

impl ModelHessian {
    /// The factor that turns `direction` into a finite-difference step.
    pub fn compute_probe_scale(&self, direction: &Vector) -> f64 {
        (PROBE_NORM / self.compute_norm(direction))
            .min(MAX_PROBE_DISPLACEMENT / compute_max_atom_norm(direction))
    }
}

/// The Cartesian Hessian at `model.positions`, within the directions in which the atoms can move.
///
/// The steps follow the eigenvectors of the model Hessian. That keeps the anharmonicity of stiff
/// bonds out of the soft modes, which is what makes forward differences accurate enough.
pub fn differentiate_gradient<E>(
    model: &ModelHessian,
    scheme: DifferenceScheme,
    mut compute_gradient: impl FnMut(&[Point]) -> Result<Vec<Point>, E>,
) -> Result<Matrix, E> {
    let dimension = model.matrix.nrows();
    let mut shifted = model.matrix.clone();
    let shift = 2.0 * shifted.norm();
    model.fixed_directions().iter().for_each(|direction| shifted.ger(shift, direction, direction, 1.0));
    model.system.iter_frozen_components().for_each(|index| shifted[(index, index)] = shift);

    let central_gradient = match scheme {
        DifferenceScheme::Central => None,
        DifferenceScheme::Forward => Some(flatten_points(&compute_gradient(&model.positions)?)),
    };
    let count = model.count_degrees_of_freedom();
    let (mut directions, mut products) = (Matrix::zeros(dimension, count), Matrix::zeros(dimension, count));
    let mut scales = vec![1.0; count];
    for (index, (_, direction)) in diagonalize_matrix(shifted).into_iter().take(count).enumerate() {
        let direction = model.project(direction);
        let scale = model.compute_probe_scale(&direction);
        let mut sample = |scale: f64| {
            compute_gradient(&add_displacement(&model.positions, &(scale * &direction)))
                .map(|gradient| flatten_points(&gradient))
        };
        let product = match &central_gradient {
            None => (sample(scale)? - sample(-scale)?) / (2.0 * scale),
            Some(gradient) => (sample(scale)? - gradient) / scale,
        };
        directions.set_column(index, &direction);
        products.set_column(index, &product);
        scales[index] = scale;
    }
    let measured = directions.transpose() * products;
    // Each element is measured twice. Averaging with these weights favours the longer step, which has
    // less SCF noise and, being along a softer mode, no more anharmonicity.
    let symmetric = Matrix::from_fn(count, count, |i, j| {
        (scales[j] * measured[(i, j)] + scales[i] * measured[(j, i)]) / (scales[i] + scales[j])
    });
    Ok(&directions * symmetric * directions.transpose())
}
