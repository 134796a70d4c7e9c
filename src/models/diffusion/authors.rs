//! Weights from tensors that are named and laid out as in the authors' program.

use itertools::{Itertools, iproduct};

use super::file::DiffusionModel;
use super::layers::{ELEMENTS, MAX_ATOMS, Network, NoiseNetwork, RADIAL_BASIS};
use super::schedule::Sampling;
use crate::chemistry::Element;
use crate::error::Result;
use crate::models::training_domain::TrainingDomain;
use crate::tensor::{LayerSpec, Weights};

impl<Head> Network<Head> {
    /// `read_tensor` returns the row-major values of the tensor with a given name and shape.
    pub(super) fn convert_authors_weights(
        &self,
        mut read_tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>>,
    ) -> Result<Weights> {
        let mut convert_layer = |spec @ &LayerSpec { ref name, inputs, outputs, biased, .. }: &LayerSpec| {
            let [weight, bias] = if name == RADIAL_BASIS { ["betas", "means"] } else { ["weight", "bias"] };
            let shape = if name == RADIAL_BASIS || name.ends_with("layernorm") {
                vec![outputs]
            } else {
                vec![outputs, inputs]
            };
            let weight = read_tensor(&format!("{name}.{weight}"), &shape)?;
            let transposed =
                iproduct!(0..inputs, 0..outputs).map(|(i, o)| weight[o * inputs + i]).collect_vec();
            let bias = if biased { read_tensor(&format!("{name}.{bias}"), &[outputs])? } else { Vec::new() };
            Ok(spec.create_layer(&transposed, &bias))
        };
        Ok(Weights { layers: self.layout.layers.iter().map(&mut convert_layer).collect::<Result<_>>()? })
    }
}

impl DiffusionModel {
    pub fn from_authors(
        network: NoiseNetwork,
        read_tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>>,
    ) -> Result<Self> {
        // The checkpoint does not record its training data, so the domain is every input that the network accepts.
        let domain = TrainingDomain {
            training_data: Vec::new(),
            elements: ELEMENTS
                .iter()
                .flat_map(|&number| Element::from_number(number.into()))
                .map(|element| element.to_string())
                .collect(),
            charges: [0].into(),
            multiplicities: [1].into(),
            most_atoms: MAX_ATOMS,
            most_molecules: MAX_ATOMS,
        };
        Ok(Self {
            weights: network.convert_authors_weights(read_tensor)?,
            network,
            sampling: Sampling::AUTHORS,
            recommender: None,
            domain,
        })
    }
}
