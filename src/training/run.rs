//! The training loop, shared by all networks.

use rand_chacha::ChaCha8Rng;

use super::checkpoint::Checkpoint;
use super::config::Schedule;
use super::optimizer::Optimizer;
use super::selection::Selection;
use crate::error::{Result, bail};
use crate::random::create_rng;
use crate::tensor::{Layout, Weights};

/// A batch with a non-finite gradient is skipped. This many consecutive ones mean divergence.
const MAX_CONSECUTIVE_OVERFLOWS: u64 = 3;

/// The loss that one stage minimizes, and its validation.
pub trait Objective {
    /// The stage's name, and a description of its error metric.
    const NAMES: (&'static str, &'static str);

    fn get_layout(&self) -> &Layout;
    /// A trainer that continues from the state of `optimizer`.
    fn create_trainer<'a>(&'a self, run: &'a Run, optimizer: Optimizer) -> Result<Box<dyn Trainer + 'a>>;
    /// The error and the weight of each validation example.
    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>>;
    /// Whether `weights` are less accurate than the starting model outside the training data, which
    /// excludes them from checkpoint selection.
    fn detect_regression(&self, _weights: &Weights) -> Result<bool> {
        Ok(false)
    }
}

/// Computes gradients and applies them, on one backend.
pub trait Trainer {
    /// Starts `step`, which follows the previous one, and returns the outcomes not yet returned, in order.
    /// The latest ones may be deferred to a later call, unless `must_finish`.
    fn run_step(&mut self, step: u64, must_finish: bool) -> Result<Vec<StepOutcome>>;
    /// The state after the last step, on the host.
    fn copy_optimizer(&self) -> Result<Optimizer>;
}

pub enum StepOutcome {
    /// `error_sum` is over the examples of the batch.
    Applied { error_sum: f64 },
    /// The gradient was not finite.
    Skipped,
}

/// The state of a stage after one step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    pub stage: &'static str,
    /// The metric of the two errors.
    pub measure: &'static str,
    pub step: u64,
    pub steps: u64,
    /// The mean since the last checkpoint.
    pub training_error: f64,
    /// Measured at each checkpoint.
    pub validation_error: Option<f64>,
    /// Whether a checkpoint was written at this step.
    pub saved: bool,
}

/// The training of one network.
pub struct Run {
    pub schedule: Schedule,
    pub checkpoint: Checkpoint,
    pub seed: u64,
}

impl Run {
    /// One generator for each example of the batch at `step`.
    pub fn create_step_rngs(&self, step: u64) -> Vec<ChaCha8Rng> {
        let batch = self.schedule.batch as u64;
        (step * batch..(step + 1) * batch).map(|stream| create_rng(self.seed, stream)).collect()
    }

    /// Trains from the checkpoint if it exists, and otherwise from `initial_weights`. Each checkpoint's
    /// weights are offered to `selection`.
    pub fn train<O: Objective>(
        &self,
        objective: &O,
        initial_weights: Weights,
        selection: &mut Selection,
        report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let Schedule { steps, batch, checkpoint_every, .. } = self.schedule;
        let layout = objective.get_layout();
        let restored = self.checkpoint.read(|completed_steps, tensors| {
            let optimizer = Optimizer::from_tensors(tensors, completed_steps, layout, &self.schedule)?;
            selection.restore(objective, tensors)?;
            selection.evaluate_candidate(objective, optimizer.get_final_weights(), completed_steps)?;
            Ok(optimizer)
        })?;
        let optimizer = restored.unwrap_or_else(|| Optimizer::new(initial_weights, &self.schedule));
        let mut finished_steps = optimizer.completed_steps;
        let mut trainer = objective.create_trainer(self, optimizer)?;

        let (mut total_error, mut example_count, mut overflow_count) = (0.0, 0, 0);
        let first_step = finished_steps + 1;
        for step in first_step..=steps {
            let saved = step % checkpoint_every == 0 || step == steps;
            // The step after a checkpoint is finished too, so that there is a training error to report.
            for outcome in trainer.run_step(step, saved || example_count == 0)? {
                finished_steps += 1;
                match outcome {
                    StepOutcome::Applied { error_sum } => {
                        total_error += error_sum;
                        example_count += batch;
                        overflow_count = 0;
                    }
                    StepOutcome::Skipped => overflow_count += 1,
                }
                if overflow_count == MAX_CONSECUTIVE_OVERFLOWS.min(finished_steps) {
                    bail!("training diverged at step {finished_steps}: lower the learning_rate");
                }
            }

            let training_error = total_error / example_count as f64;
            let mut validation_error = None;
            if saved {
                let optimizer = trainer.copy_optimizer()?;
                validation_error =
                    selection.evaluate_candidate(objective, optimizer.get_final_weights(), step)?;
                let mut tensors = optimizer.to_tensors(layout);
                selection.store(layout, &mut tensors, step);
                self.checkpoint.write(step, &tensors)?;
                (total_error, example_count) = (0.0, 0);
            }
            let (stage, measure) = O::NAMES;
            report(Progress { stage, measure, step, steps, training_error, validation_error, saved });
        }
        Ok(())
    }
}
