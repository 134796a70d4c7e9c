//! Harmonic vibrational analysis.

use super::krylov::diagonalize_matrix;
use super::model::ModelHessian;
use super::system::{extend_basis, orthogonalize};
use super::{Matrix, Vector, split_into_points};
use crate::chemistry::Point;
use crate::error::{Result, bail};

/// In cm⁻¹, for a mass-weighted curvature of 1 Hartree/(Å² Da) (CODATA 2022).
const WAVENUMBER_PER_ROOT_CURVATURE: f64 = 2_720.228_6;

#[derive(Clone, Debug, PartialEq)]
pub struct NormalMode {
    /// In cm⁻¹; an imaginary frequency is negative.
    pub wavenumber: f64,
    /// The Cartesian displacement of each atom, with a norm of 1 over all atoms.
    pub displacement: Vec<Point>,
}

impl NormalMode {
    /// `curvature` is in Hartree/(Å² Da).
    pub(crate) fn new(curvature: f64, displacement: &Vector) -> Self {
        let wavenumber = WAVENUMBER_PER_ROOT_CURVATURE * curvature.abs().sqrt().copysign(curvature);
        Self { wavenumber, displacement: split_into_points(&displacement.normalize()) }
    }

    /// In Hartree/(Å² Da).
    pub(crate) fn compute_curvature(&self) -> f64 {
        self.wavenumber * self.wavenumber.abs() / WAVENUMBER_PER_ROOT_CURVATURE.powi(2)
    }
}

/// Checks `masses`, in daltons, and repeats each for the three coordinates of its atom.
pub fn expand_masses(masses: &[f64], atom_count: usize) -> Result<Vector> {
    if masses.len() != atom_count {
        bail!("masses has {} values, but there are {atom_count} atoms", masses.len());
    }
    if let Some(mass) = masses.iter().find(|mass| !(mass.is_finite() && **mass > 0.0)) {
        bail!("masses has the value {mass}, but each must be a positive number of daltons");
    }
    Ok(Vector::from_fn(3 * atom_count, |index, _| masses[index / 3]))
}

/// The kinetic-energy metric of internal motion at one geometry: the masses, without overall translation
/// and rotation.
pub struct MassMetric {
    pub root_masses: Vector,
    /// An orthonormal basis in mass-weighted coordinates.
    rigid_motions: Vec<Vector>,
}

impl MassMetric {
    /// `model` has no constraints, and `masses` is from [`expand_masses`].
    pub fn new(model: &ModelHessian, masses: &Vector) -> Self {
        let root_masses = masses.map(f64::sqrt);
        let mut rigid_motions = Vec::new();
        for motion in model.fixed_directions() {
            extend_basis(&mut rigid_motions, motion.component_mul(&root_masses), 0.0);
        }
        Self { root_masses, rigid_motions }
    }

    /// `displacement` in mass-weighted coordinates, without overall translation and rotation.
    pub fn weigh_displacement(&self, displacement: &Vector) -> Vector {
        let mut weighted = displacement.component_mul(&self.root_masses);
        orthogonalize(&mut weighted, &self.rigid_motions);
        weighted
    }

    /// The equivalent of `displacement` that has no linear or angular momentum.
    pub fn remove_rigid_motion(&self, displacement: &Vector) -> Vector {
        self.weigh_displacement(displacement).component_div(&self.root_masses)
    }

    /// In Å √Da.
    pub fn compute_length(&self, displacement: &Vector) -> f64 {
        self.weigh_displacement(displacement).norm()
    }

    /// The steepest slope, in Hartree/(Å √Da).
    pub fn compute_slope(&self, gradient: &Vector) -> f64 {
        gradient.component_div(&self.root_masses).norm()
    }

    pub fn compute_matrix(&self) -> Matrix {
        let mut matrix = Matrix::from_diagonal(&self.root_masses.map(|root| root * root));
        for motion in &self.rigid_motions {
            let momentum = motion.component_mul(&self.root_masses);
            matrix.ger(-1.0, &momentum, &momentum, 1.0);
        }
        matrix
    }
}

/// All vibrations of a Cartesian Hessian, in ascending order. `masses` is from [`expand_masses`].
pub fn diagonalize_hessian(hessian: &Matrix, model: &ModelHessian, masses: &Vector) -> Vec<NormalMode> {
    let MassMetric { root_masses, rigid_motions } = MassMetric::new(model, masses);
    let mut weighted = hessian.component_div(&(&root_masses * root_masses.transpose()));
    for _ in 0..2 {
        for mut column in weighted.column_iter_mut() {
            let mut projected = column.clone_owned();
            model.system.zero_frozen_components(&mut projected);
            orthogonalize(&mut projected, &rigid_motions);
            column.copy_from(&projected);
        }
        weighted.transpose_mut();
    }
    // Shifts the excluded directions above every vibration.
    let shift = 2.0 * weighted.norm() + 1.0;
    rigid_motions.iter().for_each(|motion| weighted.ger(shift, motion, motion, 1.0));
    model.system.iter_frozen_components().for_each(|index| weighted[(index, index)] = shift);
    let vibrations = diagonalize_matrix(weighted).into_iter().take(model.count_degrees_of_freedom());
    vibrations
        .map(|(curvature, vector)| NormalMode::new(curvature, &vector.component_div(&root_masses)))
        .collect()
}
