//! A pair model's weights and metadata, and their serialization.

use serde::{Deserialize, Serialize};

use super::barrier::BarrierDomain;
use super::confidence::ConfidenceHead;
use super::network::{Network, NetworkConfig};
use crate::error::Result;
use crate::io::tensors;
use crate::io::tensors::{MODEL_FORMAT, Tensors};
use crate::models::training_domain::TrainingDomain;
use crate::tensor::Weights;

/// The `kind` key of the model file.
pub const KIND: &str = "pair";

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    network: NetworkConfig,
    #[serde(flatten)]
    coverage: TrainingDomain,
    barriers: Option<BarrierDomain>,
}

pub struct PairModel {
    pub network: Network,
    pub weights: Weights,
    pub head: ConfidenceHead,
    pub head_weights: Weights,
    pub domain: TrainingDomain,
    /// `None` if the model has no calibrated barrier.
    pub barriers: Option<BarrierDomain>,
}

impl PairModel {
    pub fn from_parts(header: serde_json::Value, tensors: &Tensors) -> Result<Self> {
        let Header { network, coverage, barriers, .. } =
            serde_json::from_value(header).map_err(tensors::make_corrupt_file_error)?;
        let (network, head) =
            (Network::new(network).map_err(tensors::make_corrupt_file_error)?, ConfidenceHead::default());
        let weights = network.layout.load_weights(tensors, "geometry")?;
        let head_weights = head.layout.load_weights(tensors, "confidence")?;
        Ok(Self { network, weights, head, head_weights, domain: coverage, barriers })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut tensors = Tensors::new();
        self.network.layout.store_weights(&self.weights, &mut tensors, "geometry");
        self.head.layout.store_weights(&self.head_weights, &mut tensors, "confidence");
        let header = Header {
            kind: KIND.into(),
            network: self.network.config,
            coverage: self.domain.clone(),
            barriers: self.barriers.clone(),
        };
        tensors::encode_tensors(MODEL_FORMAT, &header, &tensors)
    }
}
