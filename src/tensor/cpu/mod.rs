//! The native backend.

pub mod kernels;
pub mod tape;

use self::kernels::{Activation, Residual, add_rows};
use super::{LayerId, Matrix, Pairs, TensorBackend, Weights};
use crate::error::Result;

/// Runs on the calling thread. A row's result does not depend on the other systems in a batch.
#[derive(Clone, Copy)]
pub struct Native<'a>(pub &'a Weights);

impl TensorBackend for Native<'_> {
    type Tensor = Matrix;

    fn upload_matrix(&mut self, values: Matrix) -> Result<Matrix> {
        Ok(values)
    }

    fn download_matrix(&mut self, x: &Matrix) -> Result<Matrix> {
        Ok(x.clone())
    }

    fn apply_linear(&mut self, layer: LayerId, x: &Matrix, residual: Option<&Matrix>) -> Result<Matrix> {
        Ok(kernels::apply_linear(
            &self.0[layer],
            x,
            residual.map_or(Residual::None, Residual::Rows),
            Activation::None,
        ))
    }

    fn apply_linear_gate(&mut self, x: &Matrix, layer: LayerId, y: &Matrix) -> Result<Matrix> {
        Ok(kernels::apply_linear(&self.0[layer], y, Residual::None, Activation::Gate(x)))
    }

    fn apply_pair_linear(&mut self, layer: LayerId, y: &Matrix, e: &Matrix, pairs: &Pairs) -> Result<Matrix> {
        Ok(kernels::apply_linear(&self.0[layer], y, Residual::AtomSum(e, pairs), Activation::Silu))
    }

    fn apply_layer_norm(&mut self, x: &Matrix) -> Result<Matrix> {
        let mut y = x.clone();
        kernels::normalize_rows(&mut y);
        Ok(y)
    }

    fn apply_gate(&mut self, x: &Matrix, gate: &Matrix) -> Result<Matrix> {
        Ok(kernels::apply_gate(x, gate))
    }

    fn apply_mask(&mut self, x: &Matrix, mut mask: Matrix) -> Result<Matrix> {
        kernels::multiply_elements(&mut mask, x);
        Ok(mask)
    }

    fn gather_diagonal(&mut self, z: &Matrix, pairs: &Pairs) -> Result<Matrix> {
        let mut atoms = Matrix::zeros(pairs.diagonal.len(), z.width());
        add_rows(&mut atoms, 1.0, z, pairs.diagonal.iter().copied().enumerate());
        Ok(atoms)
    }

    fn broadcast_atoms(&mut self, e: &Matrix, pairs: &Pairs) -> Result<Matrix> {
        let mut z = Matrix::zeros(pairs.list.len(), e.width());
        add_rows(&mut z, 1.0, e, pairs.list.iter().map(|pair| pair.0).enumerate());
        add_rows(&mut z, 1.0, e, pairs.list.iter().map(|pair| pair.1).enumerate());
        Ok(z)
    }

    fn pool_systems(&mut self, z: &Matrix, pairs: &Pairs) -> Result<Matrix> {
        let mut means = Matrix::zeros(pairs.systems.len(), z.width());
        for (index, system) in pairs.systems.iter().enumerate() {
            add_rows(
                &mut means,
                1.0 / system.rows.len() as f32,
                z,
                system.rows.clone().map(|row| (index, row)),
            );
        }
        Ok(means)
    }

    fn multiply_triangles(&mut self, edges: &Matrix, via: &Matrix, pairs: &Pairs) -> Result<Matrix> {
        Ok(kernels::multiply_triangles([edges, via], pairs))
    }
}
