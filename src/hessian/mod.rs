//! Second derivatives of the energy: the model Hessian, quasi-Newton updates, finite differences and
//! normal modes.
//!
//! Lengths are in Å, energies in Hartree and masses in daltons. A [`Vector`] has `3 * atom_count`
//! components, ordered x, y, z for each atom.

mod finite_difference;
mod force_field;
mod guess;
mod krylov;
mod lowest_modes;
mod model;
mod normal_modes;
mod primitives;
mod system;
mod update;

use nalgebra::{DMatrix, DVector};

use crate::chemistry::{Point, Unit};
use crate::error::{Result, bail};

pub use finite_difference::DifferenceScheme;
pub(crate) use finite_difference::differentiate_gradient;
pub use guess::compute_guess_hessian;
pub(crate) use krylov::{RitzPair, Subspace, find_ritz_pairs};
pub(crate) use lowest_modes::ModeSearch;
pub(crate) use model::ModelHessian;
pub use normal_modes::NormalMode;
pub(crate) use normal_modes::{MassMetric, diagonalize_hessian, expand_masses};
pub use system::{Constraint, Coordinate};
pub(crate) use system::{System, check_coordinates, check_points, check_positions};
pub(crate) use update::{HessianEstimate, UpdateFormula};

/// A displacement in Å or a gradient in Hartree/Å, with shape `[3 * atom_count]`.
pub(crate) type Vector = DVector<f64>;
pub(crate) type Matrix = DMatrix<f64>;

pub(crate) fn flatten_points(points: &[Point]) -> Vector {
    Vector::from_iterator(3 * points.len(), points.iter().flatten().copied())
}

pub(crate) fn split_into_points(vector: &Vector) -> Vec<Point> {
    vector.as_slice().as_chunks::<3>().0.iter().copied().map(Point::from).collect()
}

pub(crate) fn add_displacement(positions: &[Point], displacement: &Vector) -> Vec<Point> {
    positions.iter().zip(split_into_points(displacement)).map(|(position, shift)| position + shift).collect()
}

/// The largest displacement of any atom, in Å.
pub(crate) fn compute_max_atom_norm(vector: &Vector) -> f64 {
    vector.as_slice().as_chunks::<3>().0.iter().map(|&xyz| Point::from(xyz).norm()).fold(0.0, f64::max)
}

/// A symmetric Cartesian Hessian. Values enter and leave it only together with their length unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Hessian(pub(crate) Matrix);

impl Hessian {
    /// Reads `[3 * atom_count][3 * atom_count]` values in Hartree per squared `unit`, and symmetrises them.
    pub fn new(atom_count: usize, values: &[f64], unit: Unit) -> Result<Self> {
        let dimension = 3 * atom_count;
        if values.len() != dimension * dimension {
            bail!(
                "the Hessian has {} values, but {atom_count} atoms need {dimension} × {dimension}",
                values.len()
            );
        }
        if let Some(index) = values.iter().position(|value| !value.is_finite()) {
            bail!("the Hessian has the value {} at index {index}", values[index]);
        }
        let matrix = Matrix::from_column_slice(dimension, dimension, values) / unit.in_angstrom().powi(2);
        Ok(Self(matrix.symmetric_part()))
    }

    pub fn atom_count(&self) -> usize {
        self.0.nrows() / 3
    }

    /// The `[3 * atom_count][3 * atom_count]` values in Hartree per squared `unit`.
    pub fn to_values(&self, unit: Unit) -> Vec<f64> {
        self.0.iter().map(|value| value * unit.in_angstrom().powi(2)).collect()
    }
}
