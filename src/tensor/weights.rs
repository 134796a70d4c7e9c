//! The declarations of a network's linear layers, and their parameters.

use std::ops::{Index, IndexMut};

use rand::{Rng, RngExt};

use super::{LANES, Matrix};
use crate::error::Result;
use crate::io::tensors::{Tensor, Tensors, make_corrupt_file_error};

/// A layer's index in its [`Layout`] and [`Weights`].
#[derive(Clone, Copy, Debug)]
pub struct LayerId(pub(super) usize);

/// Selects the optimizer: Muon for matrices between hidden states, and Adam for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Hidden,
    InputOrOutput,
}

#[derive(Clone, Debug)]
pub struct LayerSpec {
    pub name: String,
    pub inputs: usize,
    pub outputs: usize,
    pub biased: bool,
    /// The bound of the uniform initial weights, times √inputs.
    gain: f32,
    pub role: Role,
}

/// The layers that a network has declared.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub layers: Vec<LayerSpec>,
}

impl Layout {
    pub fn add_layer(
        &mut self,
        name: impl Into<String>,
        [inputs, outputs]: [usize; 2],
        gain: f32,
        role: Role,
    ) -> LayerId {
        self.layers.push(LayerSpec { name: name.into(), inputs, outputs, biased: true, gain, role });
        LayerId(self.layers.len() - 1)
    }

    #[cfg(feature = "import")]
    pub fn count_parameters(&self) -> usize {
        self.layers.iter().map(|spec| (spec.inputs + usize::from(spec.biased)) * spec.outputs).sum()
    }

    /// Omits a layer's bias from files. The network must not use it.
    pub fn drop_bias(&mut self, layer: LayerId) {
        self.layers[layer.0].biased = false;
    }

    pub fn sample_weights(&self, rng: &mut impl Rng) -> Weights {
        let mut sample_layer = |spec: &LayerSpec| {
            let bound = spec.gain / (spec.inputs as f32).sqrt();
            let weight = (0..spec.inputs * spec.outputs).map(|_| bound * rng.random_range(-1.0..1.0));
            spec.create_layer(&weight.collect::<Vec<_>>(), &[])
        };
        Weights { layers: self.layers.iter().map(&mut sample_layer).collect() }
    }

    pub fn load_weights(&self, tensors: &Tensors, prefix: &str) -> Result<Weights> {
        let get_values = |spec: &LayerSpec, part: &str, shape: &[usize]| {
            let name = format!("{prefix}.{}.{part}", spec.name);
            match tensors.get(&name) {
                Some(tensor) if tensor.shape == shape => Ok(&tensor.values[..]),
                Some(tensor) => Err(make_corrupt_file_error(format_args!(
                    "tensor {name} has shape {:?}, not {shape:?}",
                    tensor.shape
                ))),
                None => Err(make_corrupt_file_error(format_args!("tensor {name} is missing"))),
            }
        };
        let load_layer = |spec: &LayerSpec| {
            let weight = get_values(spec, "weight", &[spec.inputs, spec.outputs])?;
            Ok(spec.create_layer(
                weight,
                if spec.biased { get_values(spec, "bias", &[spec.outputs])? } else { &[] },
            ))
        };
        Ok(Weights { layers: self.layers.iter().map(load_layer).collect::<Result<_>>()? })
    }

    /// The weight matrix in row-major order and then the bias, of each layer in turn, without padding.
    #[cfg(feature = "torch")]
    pub fn flatten_weights(&self, weights: &Weights) -> Vec<f32> {
        self.layers
            .iter()
            .zip(&weights.layers)
            .flat_map(|(spec, layer)| spec.extract_values(layer))
            .flatten()
            .collect()
    }

    /// The inverse of [`flatten_weights`](Self::flatten_weights).
    #[cfg(feature = "torch")]
    pub fn unflatten_weights(&self, mut values: &[f32]) -> Weights {
        let create_layer = |spec: &LayerSpec| {
            let (weight, remaining) = values.split_at(spec.inputs * spec.outputs);
            let (bias, remaining) = remaining.split_at(spec.outputs);
            values = remaining;
            spec.create_layer(weight, bias)
        };
        Weights { layers: self.layers.iter().map(create_layer).collect() }
    }

    pub fn store_weights(&self, weights: &Weights, tensors: &mut Tensors, prefix: &str) {
        for (spec, layer) in self.layers.iter().zip(&weights.layers) {
            let [weight, bias] = spec.extract_values(layer);
            let mut insert = |part: &str, shape: Vec<usize>, values: Vec<f32>| {
                tensors.insert(format!("{prefix}.{}.{part}", spec.name), Tensor { shape, values });
            };
            insert("weight", vec![spec.inputs, spec.outputs], weight);
            if spec.biased {
                insert("bias", vec![spec.outputs], bias);
            }
        }
    }
}

impl LayerSpec {
    /// A layer from row-major values. Missing values are zero.
    pub fn create_layer(&self, weight: &[f32], bias: &[f32]) -> Layer {
        let create_matrix = |row_count: usize, values: &[f32]| {
            let mut matrix = Matrix::zeros(row_count, self.outputs.next_multiple_of(LANES));
            for (row, values) in values.chunks(self.outputs).enumerate() {
                matrix.row_mut(row)[..self.outputs].copy_from_slice(values);
            }
            matrix
        };
        Layer {
            weight: create_matrix(self.inputs.next_multiple_of(LANES), weight),
            bias: create_matrix(1, bias),
        }
    }

    /// A layer's weight and bias in row-major order, without the padding.
    pub fn extract_values(&self, layer: &Layer) -> [Vec<f32>; 2] {
        [(&layer.weight, self.inputs), (&layer.bias, 1)].map(|(matrix, row_count)| {
            (0..row_count).map(|row| &matrix.row(row)[..self.outputs]).collect::<Vec<_>>().concat()
        })
    }
}

/// Both dimensions are padded with zeros to a multiple of [`LANES`].
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    /// `[inputs, outputs]`
    pub weight: Matrix,
    pub bias: Matrix,
}

/// One value for each parameter of a [`Layout`]: the weights, their gradient, or an optimizer's moments.
#[derive(Clone, Debug, PartialEq)]
pub struct Weights {
    pub layers: Vec<Layer>,
}

impl Index<LayerId> for Weights {
    type Output = Layer;

    fn index(&self, layer: LayerId) -> &Layer {
        &self.layers[layer.0]
    }
}

impl IndexMut<LayerId> for Weights {
    fn index_mut(&mut self, layer: LayerId) -> &mut Layer {
        &mut self.layers[layer.0]
    }
}

impl Weights {
    pub fn zeros_like(other: &Self) -> Self {
        let create_zeros = |layer: &Layer| Layer {
            weight: Matrix::zeros_like(&layer.weight),
            bias: Matrix::zeros_like(&layer.bias),
        };
        Self { layers: other.layers.iter().map(create_zeros).collect() }
    }

    /// Each layer's weight, then its bias.
    pub fn matrices(&self) -> impl Iterator<Item = &Matrix> {
        self.layers.iter().flat_map(|layer| [&layer.weight, &layer.bias])
    }

    pub fn matrices_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.layers.iter_mut().flat_map(|layer| [&mut layer.weight, &mut layer.bias])
    }

    pub fn add_scaled(&mut self, factor: f32, other: &Self) {
        self.matrices_mut()
            .zip(other.matrices())
            .for_each(|(matrix, other)| matrix.add_scaled(factor, other));
    }

    pub fn norm(&self) -> f32 {
        self.matrices().map(Matrix::norm_squared).sum::<f32>().sqrt()
    }
}
