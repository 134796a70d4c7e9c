//! A diffusion model and its file.

use serde::{Deserialize, Serialize};

use super::config::LeftNetConfig;
use super::layers::{ConfidenceNetwork, NoiseNetwork};
use super::schedule::Sampling;
use crate::error::Result;
use crate::io::tensors;
use crate::io::tensors::{MODEL_FORMAT, Storage, Tensors, make_corrupt_file_error};
use crate::models::training_domain::TrainingDomain;
use crate::tensor::Weights;

pub const KIND: &str = "diffusion";

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    network: LeftNetConfig,
    sampling: Sampling,
    /// Present if there is a confidence network.
    calibration: Option<Calibration>,
    #[serde(rename = "coverage")]
    domain: TrainingDomain,
}

/// The affine map from the confidence network's output to the log odds that a sample is within
/// [`SUCCESS_RMSD`](crate::geometry::alignment::SUCCESS_RMSD) of the transition state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub slope: f64,
    pub offset: f64,
}

impl Calibration {
    pub fn compute_probability(self, output: f64) -> f64 {
        1.0 / (1.0 + (-self.slope * output - self.offset).exp())
    }
}

pub struct Recommender {
    pub network: ConfidenceNetwork,
    pub weights: Weights,
    pub calibration: Calibration,
}

pub struct DiffusionModel {
    pub network: NoiseNetwork,
    pub weights: Weights,
    pub sampling: Sampling,
    pub recommender: Option<Recommender>,
    pub domain: TrainingDomain,
}

impl DiffusionModel {
    pub fn from_parts(header: serde_json::Value, tensors: &Tensors) -> Result<Self> {
        let Header { network: config, sampling, calibration, domain, .. } =
            serde_json::from_value(header).map_err(make_corrupt_file_error)?;
        sampling.check_values().map_err(make_corrupt_file_error)?;
        let network = NoiseNetwork::new(config).map_err(make_corrupt_file_error)?;
        let load_recommender = |calibration| -> Result<_> {
            let network = ConfidenceNetwork::new(config)?;
            Ok(Recommender {
                weights: network.layout.load_weights(tensors, "confidence")?,
                network,
                calibration,
            })
        };
        Ok(Self {
            weights: network.layout.load_weights(tensors, "denoiser")?,
            network,
            sampling,
            recommender: calibration.map(load_recommender).transpose()?,
            domain,
        })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.to_bytes_as(Storage::Float32)
    }

    pub fn to_bytes_as(&self, storage: Storage) -> Result<Vec<u8>> {
        let mut tensors = Tensors::new();
        self.network.layout.store_weights(&self.weights, &mut tensors, "denoiser");
        if let Some(Recommender { network, weights, .. }) = &self.recommender {
            network.layout.store_weights(weights, &mut tensors, "confidence");
        }
        let header = Header {
            kind: KIND.into(),
            network: self.network.config,
            sampling: self.sampling,
            calibration: self.recommender.as_ref().map(|recommender| recommender.calibration),
            domain: self.domain.clone(),
        };
        tensors::encode_tensors_as(MODEL_FORMAT, &header, &tensors, storage)
    }
}
