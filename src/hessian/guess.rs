//! An approximate Hessian of a transition state that needs no energy.

use std::sync::Arc;

use super::model::ModelHessian;
use super::system::{System, check_points, check_positions};
use super::{Hessian, Matrix, flatten_points};
use crate::chemistry::{Bond, Element, Point};
use crate::error::{Result, bail};

/// The curvature along the mode, as a multiple of the model's.
const RELATIVE_MODE_CURVATURE: f64 = -0.6;
/// In Hartree/Å², on the diagonal: rounding must not make a translation or a rotation negative.
const DIAGONAL_SHIFT: f64 = 1e-10;

/// The model Hessian with exactly one negative eigenvalue. Its eigenvector is `mode` without overall
/// translation and rotation, whose eigenvalues are zero.
///
/// `positions` is in Å, and `changing_bonds` lists the bonds that break or form.
pub fn compute_guess_hessian(
    elements: &[Element],
    positions: &[Point],
    changing_bonds: &[Bond],
    mode: &[Point],
) -> Result<Hessian> {
    let system = System::new(elements, changing_bonds, &[], &[])?;
    check_positions(positions, elements.len())?;
    check_points("mode", mode, elements.len())?;
    let model = ModelHessian::new(Arc::new(system), positions.to_vec());
    let mode = flatten_points(mode);
    let Some(mode) = model.project(mode.clone()).try_normalize(1e-8 * mode.norm()) else {
        bail!("mode is zero or only translates and rotates the atoms, so it gives no negative eigenvalue");
    };
    let excluded = Matrix::from_columns(&[model.fixed_directions(), std::slice::from_ref(&mode)].concat());
    let mut hessian = model.matrix.clone();
    for _ in 0..2 {
        hessian = (&hessian - &hessian * &excluded * excluded.transpose()).transpose();
    }
    hessian.ger(RELATIVE_MODE_CURVATURE * model.compute_norm(&mode).powi(2), &mode, &mode, 1.0);
    hessian += Matrix::from_diagonal_element(mode.len(), mode.len(), DIAGONAL_SHIFT);
    Ok(Hessian(hessian.symmetric_part()))
}
