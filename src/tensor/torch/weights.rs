//! A network's parameters as one flat tensor on a device.

use std::sync::{Mutex, PoisonError};

use tch::Tensor;

use super::backend::Torch;
use super::placement::{resolve_device, upload_tensor};
use crate::error::Result;
use crate::tensor::{Device, Layout, Weights};

/// Weights on a device, shared by any number of threads.
pub struct TorchWeights {
    device: tch::Device,
    /// Input and output count of each layer.
    layer_shapes: Vec<[i64; 2]>,
    /// tch's handles are not `Sync`, although the storage that they refer to is.
    shared_backend: Mutex<Torch>,
}

impl TorchWeights {
    pub fn new(layout: &Layout, weights: &Weights, device: Device) -> Result<Self> {
        let device = resolve_device(device)?;
        let parameters = upload_tensor(&layout.flatten_weights(weights), &[-1], device)?;
        let layer_shapes: Vec<_> =
            layout.layers.iter().map(|spec| [spec.inputs as i64, spec.outputs as i64]).collect();
        let shared_backend = Mutex::new(Torch::new(parameters, &layer_shapes)?);
        Ok(Self { device, layer_shapes, shared_backend })
    }

    pub fn device(&self) -> tch::Device {
        self.device
    }

    /// All parameters, ordered as by [`Layout::flatten_weights`]. Every backend of these weights
    /// shares the tensor's storage, and so sees an in-place update.
    pub fn get_parameters(&self) -> Tensor {
        self.shared_backend.lock().unwrap_or_else(PoisonError::into_inner).parameters.shallow_clone()
    }

    /// A backend for inference.
    pub fn create_backend(&self) -> Torch {
        self.shared_backend.lock().unwrap_or_else(PoisonError::into_inner).share_weights()
    }

    /// A backend that accumulates its own gradient.
    pub fn create_autodiff_backend(&self) -> Result<Torch> {
        Torch::new(self.get_parameters().f_detach()?.f_set_requires_grad(true)?, &self.layer_shapes)
    }
}
