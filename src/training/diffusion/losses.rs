//! The interface of the two diffusion losses, and their evaluation in batches.

use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use tch::{Kind, Tensor};

use crate::error::Result;
use crate::models::diffusion::batching::BatchPolicy;
use crate::tensor::{Device, Layout, Torch, TorchWeights, Weights, disable_intraop_threads};
use crate::training::torch_trainer::TorchLoss;

pub trait Loss: Sync {
    type Example: Sync;
    /// Inputs and targets on the device.
    type Batch: Send;

    fn get_channel_count(&self) -> usize;
    fn count_atoms(example: &Self::Example) -> usize;
    /// One training example per generator.
    fn sample_examples(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Vec<Self::Example>;
    fn create_batch(&self, examples: &[Self::Example], device: tch::Device) -> Result<Self::Batch>;
    fn compute_losses(&self, backend: &Torch, batch: &Self::Batch) -> Result<Losses>;
}

pub struct Losses {
    /// `[examples]`, in float64.
    pub reported: Tensor,
    /// A float64 scalar that is minimized too, but not reported.
    pub auxiliary: Option<Tensor>,
}

/// Adapts a [`Loss`] to the trainer.
pub struct ShardedLoss<'a, L>(pub &'a L);

impl<L: Loss> TorchLoss for ShardedLoss<'_, L> {
    type Shard = L::Batch;
    const HAS_HOST_WORK: bool = false;

    fn prepare_shards(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Result<Vec<L::Batch>> {
        let examples = self.0.sample_examples(rngs, device);
        let policy = BatchPolicy { device, channels: self.0.get_channel_count() };
        let create_batch = |examples| {
            disable_intraop_threads();
            self.0.create_batch(examples, device)
        };
        policy.split_batches(&examples, L::count_atoms).into_par_iter().map(create_batch).collect()
    }

    fn backpropagate_shard(&self, backend: &mut Torch, shard: L::Batch) -> Result<Tensor> {
        let Losses { reported, auxiliary } = self.0.compute_losses(backend, &shard)?;
        let error = reported.f_sum(Kind::Double)?;
        auxiliary.iter().try_fold(error.shallow_clone(), |sum, term| sum.f_add(term))?.f_backward()?;
        Ok(error.f_detach()?)
    }
}

/// The reported loss of each example.
pub fn evaluate_examples<L: Loss>(
    loss: &L,
    layout: &Layout,
    weights: &Weights,
    device: Device,
    examples: &[L::Example],
) -> Result<Vec<f64>> {
    let weights = TorchWeights::new(layout, weights, device)?;
    let policy = BatchPolicy { device: weights.device(), channels: loss.get_channel_count() };
    let evaluate_batch = |examples: &[L::Example]| {
        let batch = loss.create_batch(examples, policy.device)?;
        Ok(Vec::<f64>::try_from(&loss.compute_losses(&weights.create_backend(), &batch)?.reported)?)
    };
    Ok(policy.map_batches(examples, L::count_atoms, evaluate_batch)?.concat())
}
