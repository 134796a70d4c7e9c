//! Trains a pair model's objectives on either backend.

use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::error::Result;
use crate::tensor::{AutodiffBackend, Device, Layout, Tape, Weights, transpose_weights};
use crate::training::optimizer::Optimizer;
use crate::training::run::{Objective, Run, StepOutcome, Trainer};

/// Examples per shard. It is fixed, so that the order of summation is independent of the thread count.
const SHARD_SIZE: usize = 8;

/// An [`Objective`] whose loss is written once, against [`AutodiffBackend`].
pub trait PairObjective: Sync {
    /// See [`Objective::NAMES`].
    const NAMES: (&'static str, &'static str);

    fn get_layout(&self) -> &Layout;
    /// The LibTorch device, or `None` for the native backend.
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    fn get_torch_device(&self) -> Option<Device>;
    /// Samples one example per generator, backpropagates their loss, and returns their summed error.
    fn accumulate_gradient(&self, backend: &mut impl AutodiffBackend, rngs: &[ChaCha8Rng]) -> Result<f64>;
    /// See [`Objective::compute_validation_errors`].
    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>>;
    /// See [`Objective::detect_regression`].
    fn detect_regression(&self, _weights: &Weights) -> Result<bool> {
        Ok(false)
    }
}

impl<T: PairObjective> Objective for T {
    const NAMES: (&'static str, &'static str) = <T as PairObjective>::NAMES;

    fn get_layout(&self) -> &Layout {
        PairObjective::get_layout(self)
    }

    fn create_trainer<'a>(&'a self, run: &'a Run, optimizer: Optimizer) -> Result<Box<dyn Trainer + 'a>> {
        #[cfg(feature = "torch")]
        if let Some(device) = self.get_torch_device() {
            use crate::training::torch_trainer::TorchTrainer;
            let (loss, layout) = (torch::ShardedLoss(self), PairObjective::get_layout(self));
            return Ok(Box::new(TorchTrainer::new(loss, layout, run, &optimizer, device)?));
        }
        Ok(Box::new(NativeTrainer { objective: self, run, optimizer }))
    }

    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>> {
        PairObjective::compute_validation_errors(self, weights)
    }

    fn detect_regression(&self, weights: &Weights) -> Result<bool> {
        PairObjective::detect_regression(self, weights)
    }
}

struct NativeTrainer<'a, T> {
    objective: &'a T,
    run: &'a Run,
    optimizer: Optimizer,
}

impl<T: PairObjective> NativeTrainer<'_, T> {
    /// The gradient and the error of one example per generator, summed in a fixed order.
    fn compute_gradient(&self, rngs: &[ChaCha8Rng]) -> Result<(Weights, f64)> {
        let weights = &self.optimizer.weights;
        let transposed = transpose_weights(weights);
        let compute_shard = |rngs: &[ChaCha8Rng]| {
            let mut tape = Tape::new(weights, &transposed);
            // One example at a time, so that its activations stay in the CPU cache.
            let errors = rngs.chunks(1).map(|rng| self.objective.accumulate_gradient(&mut tape, rng));
            let error = errors.sum::<Result<f64>>()?;
            Ok((tape.into_gradient(), error))
        };
        let shards: Vec<_> = rngs.par_chunks(SHARD_SIZE).map(compute_shard).collect::<Result<_>>()?;
        let add_shard = |(mut gradient, error): (Weights, f64), shard: (Weights, f64)| {
            gradient.add_scaled(1.0, &shard.0);
            (gradient, error + shard.1)
        };
        Ok(shards.into_iter().reduce(add_shard).expect("a batch is never empty"))
    }
}

impl<T: PairObjective> Trainer for NativeTrainer<'_, T> {
    fn run_step(&mut self, step: u64, _must_finish: bool) -> Result<Vec<StepOutcome>> {
        let (gradient, error_sum) = self.compute_gradient(&self.run.create_step_rngs(step))?;
        if !gradient.norm().is_finite() {
            self.optimizer.completed_steps = step;
            return Ok(vec![StepOutcome::Skipped]);
        }
        self.optimizer.apply_gradient(
            gradient,
            PairObjective::get_layout(self.objective),
            &self.run.schedule,
        );
        Ok(vec![StepOutcome::Applied { error_sum }])
    }

    fn copy_optimizer(&self) -> Result<Optimizer> {
        Ok(self.optimizer.clone())
    }
}

#[cfg(feature = "torch")]
mod torch {
    use rand_chacha::ChaCha8Rng;
    use tch::Tensor;

    use super::{PairObjective, SHARD_SIZE};
    use crate::error::Result;
    use crate::tensor::{Torch, upload_tensor};
    use crate::training::torch_trainer::TorchLoss;

    /// Examples per shard on CUDA. A shard's features and loss are computed on the host, while the
    /// kernels of other shards run; a smaller one would be bound by its kernel launches.
    const CUDA_SHARD_SIZE: usize = 128;

    pub struct ShardedLoss<'a, T>(pub &'a T);

    impl<T: PairObjective> TorchLoss for ShardedLoss<'_, T> {
        type Shard = Vec<ChaCha8Rng>;
        const HAS_HOST_WORK: bool = true;

        fn prepare_shards(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Result<Vec<Self::Shard>> {
            let shard_size = if device.is_cuda() { CUDA_SHARD_SIZE } else { SHARD_SIZE };
            Ok(rngs.chunks(shard_size).map(<[_]>::to_vec).collect())
        }

        fn backpropagate_shard(&self, backend: &mut Torch, rngs: Self::Shard) -> Result<Tensor> {
            let error = self.0.accumulate_gradient(backend, &rngs)?;
            upload_tensor(&[error], &[], backend.device())
        }
    }
}
