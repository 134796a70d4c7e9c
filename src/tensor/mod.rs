//! The tensor operations of the pair model: one trait, implemented natively and on LibTorch.

mod buffer_pool;
mod cpu;
mod device;
mod matrix;
mod pairs;
#[cfg(feature = "torch")]
mod torch;
mod weights;

pub use buffer_pool::BufferPoolGuard;
pub use cpu::Native;
pub use cpu::kernels::{Left, multiply_add};
pub use cpu::tape::{Tape, transpose_weights};
#[cfg(not(feature = "torch"))]
pub use device::make_missing_torch_error;
pub use device::{Backend, Device};
pub use matrix::{LANES, Matrix};
pub use pairs::Pairs;
#[cfg(feature = "torch")]
pub use torch::{Torch, TorchWeights, disable_intraop_threads, upload_tensor};
pub use weights::{LayerId, LayerSpec, Layout, Role, Weights};

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::error::Result;

/// A backend holding a network's weights. Tensors are matrices with a row for each pair, atom or
/// system of a [`Pairs`], and a column for each channel.
pub trait TensorBackend {
    type Tensor;

    fn upload_matrix(&mut self, values: Matrix) -> Result<Self::Tensor>;
    fn download_matrix(&mut self, x: &Self::Tensor) -> Result<Matrix>;

    /// `x·W + b`, plus `residual` if given.
    fn apply_linear(
        &mut self,
        layer: LayerId,
        x: &Self::Tensor,
        residual: Option<&Self::Tensor>,
    ) -> Result<Self::Tensor>;
    /// Layer normalization without parameters, since a linear layer always follows.
    fn apply_layer_norm(&mut self, x: &Self::Tensor) -> Result<Self::Tensor>;
    /// `x ⊙ sigmoid(gate)`.
    fn apply_gate(&mut self, x: &Self::Tensor, gate: &Self::Tensor) -> Result<Self::Tensor>;
    /// `x ⊙ mask`.
    fn apply_mask(&mut self, x: &Self::Tensor, mask: Matrix) -> Result<Self::Tensor>;

    /// Pairs to atoms: the rows (i, i).
    fn gather_diagonal(&mut self, z: &Self::Tensor, pairs: &Pairs) -> Result<Self::Tensor>;
    /// Atoms to pairs: `e_i + e_j`.
    fn broadcast_atoms(&mut self, e: &Self::Tensor, pairs: &Pairs) -> Result<Self::Tensor>;
    /// Pairs to systems: the mean row of each.
    fn pool_systems(&mut self, z: &Self::Tensor, pairs: &Pairs) -> Result<Self::Tensor>;
    /// `Σ_k A_ik ⊙ B_jk + A_jk ⊙ B_ik`, where `(A_ik, B_ik)` are the halves of `edges_ik + via_k`
    /// for the listed pairs, and zero for others.
    fn multiply_triangles(
        &mut self,
        edges: &Self::Tensor,
        via: &Self::Tensor,
        pairs: &Pairs,
    ) -> Result<Self::Tensor>;

    fn apply_silu(&mut self, x: &Self::Tensor) -> Result<Self::Tensor> {
        self.apply_gate(x, x)
    }

    /// Zeroes each element of `x`, of the given `[rows, width]`, with probability `rate`, and scales the
    /// others to keep the mean.
    fn apply_dropout(
        &mut self,
        x: &Self::Tensor,
        shape: [usize; 2],
        rate: f32,
        rng: &mut ChaCha8Rng,
    ) -> Result<Self::Tensor> {
        self.apply_mask(x, sample_dropout_mask(shape, rate, rng))
    }

    /// `x ⊙ sigmoid(y·W + b)`.
    fn apply_linear_gate(
        &mut self,
        x: &Self::Tensor,
        layer: LayerId,
        y: &Self::Tensor,
    ) -> Result<Self::Tensor> {
        let gate = self.apply_linear(layer, y, None)?;
        self.apply_gate(x, &gate)
    }

    /// `SiLU(y·W + b + e_i + e_j)`.
    fn apply_pair_linear(
        &mut self,
        layer: LayerId,
        y: &Self::Tensor,
        e: &Self::Tensor,
        pairs: &Pairs,
    ) -> Result<Self::Tensor> {
        let ends = self.broadcast_atoms(e, pairs)?;
        let sum = self.apply_linear(layer, y, Some(&ends))?;
        self.apply_silu(&sum)
    }
}

/// A backend with reverse-mode automatic differentiation.
pub trait AutodiffBackend: TensorBackend {
    /// Given a loss's gradient at each of `outputs`, accumulates its gradient at the weights. This
    /// invalidates all existing tensors.
    fn backward(&mut self, outputs: Vec<(Self::Tensor, Matrix)>) -> Result<()>;
}

/// `rate` is rounded down to a multiple of 1/256, so that each element costs one random byte.
fn sample_dropout_mask([row_count, width]: [usize; 2], rate: f32, rng: &mut ChaCha8Rng) -> Matrix {
    let mut draws = vec![0u8; row_count * width];
    rng.fill_bytes(&mut draws);
    let threshold = (rate * 256.0) as u8;
    let scale = 256.0 / (256.0 - f32::from(threshold));
    let mut mask = Matrix::zeros(row_count, width);
    for (element, draw) in mask.values_mut().iter_mut().zip(draws) {
        *element = if draw < threshold { 0.0 } else { scale };
    }
    mask
}

/// The device that `OARD_TEST_DEVICE` names, or the CPU.
#[cfg(all(test, feature = "torch"))]
pub fn get_test_device() -> Device {
    std::env::var("OARD_TEST_DEVICE").map_or(Device::Cpu, |name| name.parse().unwrap())
}

#[cfg(test)]
mod tests;
