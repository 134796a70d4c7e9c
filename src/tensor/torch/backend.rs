//! The [`TensorBackend`] operations on LibTorch.

use itertools::Itertools;
use rand_chacha::ChaCha8Rng;
use tch::{Kind, Tensor};

use super::pair_indices::PairIndices;
use super::placement::{download_matrix, upload_tensor};
use crate::error::Result;
use crate::tensor::cpu::kernels::NORM_EPSILON;
use crate::tensor::{AutodiffBackend, LayerId, Matrix, Pairs, TensorBackend, sample_dropout_mask};

/// One thread's handles on a network's weights.
pub struct Torch {
    device: tch::Device,
    pub(super) parameters: Tensor,
    /// Weight and bias of each layer, as views of `parameters`.
    layers: Vec<[Tensor; 2]>,
    cached_indices: Option<Box<PairIndices>>,
}

impl Torch {
    pub(super) fn new(parameters: Tensor, layer_shapes: &[[i64; 2]]) -> Result<Self> {
        let sizes = layer_shapes.iter().flat_map(|&[inputs, outputs]| [inputs * outputs, outputs]);
        let parts = parameters.f_split_with_sizes(sizes.collect_vec(), 0)?;
        let view_layer = |(part, &[inputs, outputs]): (&[Tensor], &[i64; 2])| {
            Ok([part[0].f_view([inputs, outputs])?, part[1].f_view([1, outputs])?])
        };
        let layers = parts.chunks(2).zip(layer_shapes).map(view_layer).collect::<Result<_>>()?;
        Ok(Self { device: parameters.device(), parameters, layers, cached_indices: None })
    }

    pub(super) fn share_weights(&self) -> Self {
        Self {
            device: self.device,
            parameters: self.parameters.shallow_clone(),
            layers: self.layers.iter().map(|layer| layer.each_ref().map(Tensor::shallow_clone)).collect(),
            cached_indices: None,
        }
    }

    pub fn device(&self) -> tch::Device {
        self.device
    }

    /// The weight, `[inputs, outputs]`, and the bias, `[1, outputs]`.
    pub fn get_layer(&self, layer: LayerId) -> &[Tensor; 2] {
        &self.layers[layer.0]
    }

    /// The flat gradient that the backward passes have accumulated, on the device.
    pub fn get_gradient(&self) -> Result<Tensor> {
        Ok(self.parameters.f_grad()?)
    }

    /// In a debug build, asserts that every operand is on the device of the weights. LibTorch itself
    /// accepts host scalars and host indices, and copies them with a synchronization.
    #[track_caller]
    pub fn debug_assert_on_device(&self, operands: &[&Tensor]) {
        for operand in operands {
            debug_assert_eq!(operand.device(), self.device, "operand of shape {:?}", operand.size());
        }
    }

    fn get_indices(&mut self, pairs: &Pairs) -> Result<&PairIndices> {
        let indices = match self.cached_indices.take() {
            Some(indices) if indices.pairs == *pairs => indices,
            _ => Box::new(PairIndices::new(pairs, self.device)?),
        };
        Ok(self.cached_indices.insert(indices))
    }
}

/// Row r of the result is `x[first[r]] + x[second[r]]`.
fn add_gathered_rows(x: &Tensor, [first, second]: &[Tensor; 2]) -> Result<Tensor> {
    Ok(x.f_index_select(0, first)?.f_add(&x.f_index_select(0, second)?)?)
}

/// As `index_select`, where an index equal to the row count selects zeros.
fn gather_rows_or_zeros(x: &Tensor, rows: &Tensor) -> Result<Tensor> {
    Ok(x.f_constant_pad_nd([0, 0, 0, 1])?.f_index_select(0, rows)?)
}

impl TensorBackend for Torch {
    type Tensor = Tensor;

    fn upload_matrix(&mut self, values: Matrix) -> Result<Tensor> {
        upload_tensor(values.values(), &[-1, values.width() as i64], self.device)
    }

    fn download_matrix(&mut self, x: &Tensor) -> Result<Matrix> {
        download_matrix(x)
    }

    fn apply_linear(&mut self, layer: LayerId, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        self.debug_assert_on_device(&[x, residual.unwrap_or(x)]);
        let [weight, bias] = self.get_layer(layer);
        // With a one-dimensional bias, cuBLAS adds it in the product's epilogue.
        let y = bias.f_view([-1])?.f_addmm(x, weight)?;
        Ok(match residual {
            Some(residual) => y.f_add(residual)?,
            None => y,
        })
    }

    fn apply_layer_norm(&mut self, x: &Tensor) -> Result<Tensor> {
        self.debug_assert_on_device(&[x]);
        Ok(x.f_layer_norm([x.size2()?.1], None::<Tensor>, None, NORM_EPSILON.into(), false)?)
    }

    fn apply_gate(&mut self, x: &Tensor, gate: &Tensor) -> Result<Tensor> {
        self.debug_assert_on_device(&[x, gate]);
        Ok(x.f_mul(&gate.f_sigmoid()?)?)
    }

    fn apply_silu(&mut self, x: &Tensor) -> Result<Tensor> {
        self.debug_assert_on_device(&[x]);
        Ok(x.f_silu()?)
    }

    fn apply_mask(&mut self, x: &Tensor, mask: Matrix) -> Result<Tensor> {
        self.debug_assert_on_device(&[x]);
        Ok(x.f_mul(&self.upload_matrix(mask)?)?)
    }

    /// On CUDA the mask comes from LibTorch's generator: uploading one would cost more than the layer.
    fn apply_dropout(
        &mut self,
        x: &Tensor,
        shape: [usize; 2],
        rate: f32,
        rng: &mut ChaCha8Rng,
    ) -> Result<Tensor> {
        if self.device.is_cuda() {
            return Ok(x.f_dropout(rate.into(), true)?);
        }
        self.apply_mask(x, sample_dropout_mask(shape, rate, rng))
    }

    fn gather_diagonal(&mut self, z: &Tensor, pairs: &Pairs) -> Result<Tensor> {
        self.debug_assert_on_device(&[z]);
        Ok(z.f_index_select(0, &self.get_indices(pairs)?.diagonal_rows)?)
    }

    fn broadcast_atoms(&mut self, e: &Tensor, pairs: &Pairs) -> Result<Tensor> {
        self.debug_assert_on_device(&[e]);
        add_gathered_rows(e, &self.get_indices(pairs)?.row_atoms)
    }

    fn pool_systems(&mut self, z: &Tensor, pairs: &Pairs) -> Result<Tensor> {
        self.debug_assert_on_device(&[z]);
        let (mut row_systems, mut row_weights) = (Vec::new(), Vec::new());
        for (system, index) in pairs.systems.iter().zip(0i64..) {
            row_systems.resize(system.rows.end, index);
            row_weights.resize(system.rows.end, 1.0 / system.rows.len() as f32);
        }
        let terms = z.f_mul(&upload_tensor(&row_weights, &[-1, 1], self.device)?)?;
        let zeros = Tensor::f_zeros([pairs.systems.len() as i64, z.size2()?.1], (Kind::Float, self.device))?;
        Ok(zeros.f_index_add(0, &upload_tensor(&row_systems, &[-1], self.device)?, &terms)?)
    }

    fn multiply_triangles(&mut self, edges: &Tensor, via: &Tensor, pairs: &Pairs) -> Result<Tensor> {
        self.debug_assert_on_device(&[edges, via]);
        let indices = self.get_indices(pairs)?;
        let (size, half_width) = (indices.padded_atom_count, edges.size2()?.1 / 2);
        let slots = gather_rows_or_zeros(edges, &indices.slot_rows)?
            .f_add(&gather_rows_or_zeros(via, &indices.slot_atoms)?)?;
        // Each factor is [systems, channels, i, k].
        let factors =
            slots.f_view([-1, size, size, 2, half_width])?.f_permute([3, 0, 4, 1, 2])?.f_unbind(0)?;
        let product = factors[0].f_matmul(&factors[1].f_transpose(2, 3)?)?;
        add_gathered_rows(&product.f_permute([0, 2, 3, 1])?.f_reshape([-1, half_width])?, &indices.row_slots)
    }
}

impl AutodiffBackend for Torch {
    fn backward(&mut self, outputs: Vec<(Tensor, Matrix)>) -> Result<()> {
        let mut loss = Tensor::f_zeros([0i64; 0], (Kind::Float, self.device))?;
        for (output, gradient) in outputs {
            loss = loss.f_add(&self.apply_mask(&output, gradient)?.f_sum(Kind::Float)?)?;
        }
        Ok(loss.f_backward()?)
    }
}
