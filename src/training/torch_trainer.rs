//! Training steps on LibTorch. The weights, the gradient and the optimizer's state stay on the device,
//! and other threads prepare the next batch during each step.

use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use tch::Tensor;

use super::optimizer::Optimizer;
use super::run::{Run, StepOutcome, Trainer};
use super::torch_optimizer::TorchOptimizer;
use crate::error::Result;
use crate::tensor::{Device, Layout, Torch, TorchWeights, disable_intraop_threads};

/// On CUDA, the outcomes of this many steps are downloaded together, since each download waits for
/// the device.
const CUDA_OUTCOME_INTERVAL: usize = 16;

/// A loss whose batches are divided into shards, each with its own forward and backward pass.
pub trait TorchLoss: Sync {
    type Shard: Send;
    /// Whether shards run concurrently on CUDA too, as they do on the CPU. That pays where a pass
    /// includes work on the host, and multiplies the memory used.
    const HAS_HOST_WORK: bool;

    /// Samples one example per generator. It does not depend on the weights.
    fn prepare_shards(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Result<Vec<Self::Shard>>;
    /// Accumulates the gradient in `backend`, and returns the summed error as a float64 scalar.
    fn backpropagate_shard(&self, backend: &mut Torch, shard: Self::Shard) -> Result<Tensor>;
}

pub struct TorchTrainer<'a, L: TorchLoss> {
    loss: L,
    layout: &'a Layout,
    run: &'a Run,
    weights: TorchWeights,
    optimizer: TorchOptimizer,
    next_shards: Option<Vec<L::Shard>>,
    /// For each step not yet reported, its summed error and whether its gradient was finite.
    pending_outcomes: Vec<[Tensor; 2]>,
}

impl<'a, L: TorchLoss> TorchTrainer<'a, L> {
    pub fn new(
        loss: L,
        layout: &'a Layout,
        run: &'a Run,
        optimizer: &Optimizer,
        device: Device,
    ) -> Result<Self> {
        let weights = TorchWeights::new(layout, &optimizer.weights, device)?;
        let optimizer = TorchOptimizer::upload(optimizer, &weights, layout)?;
        Ok(Self { loss, layout, run, weights, optimizer, next_shards: None, pending_outcomes: Vec::new() })
    }
}

/// The gradient and the error, each summed over `shards` in order.
fn compute_gradient<L: TorchLoss>(
    loss: &L,
    weights: &TorchWeights,
    shards: Vec<L::Shard>,
) -> Result<[Tensor; 2]> {
    let compute_shard = |shard| {
        disable_intraop_threads();
        let mut backend = weights.create_autodiff_backend()?;
        let error = loss.backpropagate_shard(&mut backend, shard)?;
        Ok([backend.get_gradient()?, error])
    };
    let mut results: Vec<[Tensor; 2]> = if weights.device().is_cuda() && !L::HAS_HOST_WORK {
        shards.into_iter().map(compute_shard).collect::<Result<_>>()?
    } else {
        shards.into_par_iter().with_max_len(1).map(compute_shard).collect::<Result<_>>()?
    };
    let first = results.remove(0);
    results.iter().try_fold(first, |sums, terms| Ok([sums[0].f_add(&terms[0])?, sums[1].f_add(&terms[1])?]))
}

impl<L: TorchLoss> Trainer for TorchTrainer<'_, L> {
    fn run_step(&mut self, step: u64, must_finish: bool) -> Result<Vec<StepOutcome>> {
        let Self { loss, run, weights, optimizer, .. } = self;
        let device = weights.device();
        let prepare_step = |step| {
            disable_intraop_threads();
            loss.prepare_shards(&run.create_step_rngs(step), device)
        };
        let shards = self.next_shards.take().map_or_else(|| prepare_step(step), Ok)?;
        let update_weights = || -> Result<[Tensor; 2]> {
            disable_intraop_threads();
            let [gradient, error] = compute_gradient(loss, weights, shards)?;
            Ok([error, optimizer.apply_gradient(&gradient, &run.schedule)?])
        };
        let (outcome, next_shards) =
            rayon::join(update_weights, || (step < run.schedule.steps).then(|| prepare_step(step + 1)));
        self.pending_outcomes.push(outcome?);
        self.next_shards = next_shards.transpose()?;

        if device.is_cuda() && !must_finish && self.pending_outcomes.len() < CUDA_OUTCOME_INTERVAL {
            return Ok(Vec::new());
        }
        let download_outcome = |[error, is_finite]: [Tensor; 2]| {
            Ok(match is_finite.f_int64_value(&[])? {
                0 => StepOutcome::Skipped,
                _ => StepOutcome::Applied { error_sum: error.f_double_value(&[])? },
            })
        };
        self.pending_outcomes.drain(..).map(download_outcome).collect()
    }

    fn copy_optimizer(&self) -> Result<Optimizer> {
        self.optimizer.download(self.layout)
    }
}
