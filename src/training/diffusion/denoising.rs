//! The objective of the noise network.

use itertools::Itertools;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::Beta;
use rayon::prelude::*;
use tch::{Kind, Tensor};

use super::correspondence::compute_correspondence_loss;
use super::dataset::{BucketSampler, TrainingReaction};
use super::losses::{Loss, Losses, ShardedLoss, evaluate_examples};
use crate::error::Result;
use crate::models::diffusion::anchors::{compute_displacements, compute_skip_and_gain};
use crate::models::diffusion::batch::{Batch, Objects, TS, upload_padded};
use crate::models::diffusion::leftnet::{Input, Precision, Prediction};
use crate::models::diffusion::sampler::sample_noise;
use crate::models::diffusion::{Level, NoiseNetwork, Sampling};
use crate::random::create_rng;
use crate::tensor::{Device, Layout, Torch, Weights, upload_tensor};
use crate::training::optimizer::Optimizer;
use crate::training::run::{Objective, Run, Trainer};
use crate::training::selection::compute_weighted_mean;
use crate::training::torch_trainer::TorchTrainer;

/// The probability that the reactant is known, and that both endpoints are.
const KNOWN_PROBABILITIES: [f64; 2] = [0.86, 0.7];
/// Loss weights of the reactant, the transition state and the product.
const OBJECT_WEIGHTS: [f64; 3] = [1.0, 2.0, 1.0];
/// The probability of using an available anchor. The rest trains sampling without one.
const ANCHOR_PROBABILITY: f64 = 0.97;
/// With this probability, a velocity network's time is drawn from a beta distribution that peaks where
/// bonds are decided, and otherwise uniformly.
const BETA_TIME_PROBABILITY: f64 = 0.7;
/// Parameters of that distribution, without and with an anchor.
const BETA_TIME_PARAMETERS: [(f64, f64); 2] = [(2.0, 4.0), (3.5, 1.0)];
/// An anchored network's loss is √(mean squared error + this), so that outliers do not dominate.
const CHARBONNIER_OFFSET: f64 = 0.1;
/// The network's vectors grow multiplicatively and overflow on rare inputs. A mean squared error above
/// this has no gradient.
const MAX_SQUARED_ERROR: f64 = 1e4;
const MAX_VALIDATION_EXAMPLES: usize = 600;
/// Weights have regressed if their loss on the replay validation set exceeds the initial one by this factor.
const MAX_REGRESSION_RATIO: f64 = 1.05;

pub struct DenoisingObjective<'a> {
    network: &'a NoiseNetwork,
    training: &'a [TrainingReaction],
    held_out: &'a [TrainingReaction],
    /// Maximum standard deviation of the noise on known endpoints, in Å.
    input_noise: f64,
    device: Device,
    levels: Vec<Level>,
    sampler: BucketSampler,
    /// Reactions outside the training data, and the initial weights' loss on them.
    regression_baseline: Option<(&'a [TrainingReaction], f64)>,
}

pub struct DenoisingExample {
    objects: Objects,
    level: Level,
    /// For each object of an anchored network, its flattened [`compute_displacements`].
    displacements: Option<[Vec<f64>; 3]>,
    noise_rng: ChaCha8Rng,
}

pub struct DenoisingBatch {
    batch: Batch,
    /// `[B, 3, N, 3]`, in Å.
    noised_positions: Tensor,
    /// `[B, 1, 1, 1]`
    time: Tensor,
    /// `[B, 3, N, 3]`
    target: Tensor,
    /// `[B, 3, N, 1]`, normalized so that a weighted sum over coordinates is a mean.
    loss_weights: Tensor,
}

impl<'a> DenoisingObjective<'a> {
    pub fn new(
        network: &'a NoiseNetwork,
        [training, held_out]: [&'a [TrainingReaction]; 2],
        input_noise: f64,
        device: Device,
    ) -> Self {
        let sampler = BucketSampler::new(training).expect("the data loader rejects an empty training set");
        let levels = Sampling::STRIDED.curve.compute_levels(Sampling::STRIDED.timesteps);
        Self { network, training, held_out, input_noise, device, levels, sampler, regression_baseline: None }
    }

    /// Makes [`Objective::detect_regression`] compare with the loss of `initial_weights` on `reactions`.
    pub fn set_regression_baseline(
        &mut self,
        reactions: &'a [TrainingReaction],
        initial_weights: &Weights,
    ) -> Result<()> {
        let loss = compute_weighted_mean(&self.evaluate_reactions(reactions, initial_weights)?);
        self.regression_baseline = loss.map(|loss| (reactions, loss));
        Ok(())
    }

    /// The loss and the weight of evenly spaced reactions, with the same noise at every call.
    fn evaluate_reactions(
        &self,
        reactions: &[TrainingReaction],
        weights: &Weights,
    ) -> Result<Vec<(f64, f64)>> {
        let stride = reactions.len().div_ceil(MAX_VALIDATION_EXAMPLES).max(1);
        let reactions =
            reactions.iter().step_by(stride).sorted_by_key(|reaction| reaction.atom_count()).collect_vec();
        let examples = reactions
            .iter()
            .zip(0..)
            .map(|(reaction, index)| self.create_example(reaction, create_rng(0, index)));
        let losses =
            evaluate_examples(self, &self.network.layout, weights, self.device, &examples.collect_vec())?;
        Ok(losses.into_iter().zip(reactions.iter().map(|reaction| reaction.weight)).collect())
    }

    fn create_example(&self, reaction: &TrainingReaction, mut rng: ChaCha8Rng) -> DenoisingExample {
        let mut objects = reaction.augment(&reaction.ts, self.input_noise, &mut rng);
        let uniform: f64 = rng.random();
        [objects[0].is_known, objects[2].is_known] =
            KNOWN_PROBABILITIES.map(|probability| uniform < probability);
        if rng.random_bool(ANCHOR_PROBABILITY) {
            objects = self.network.prepare_objects(&objects, rng.random_range(0..2));
        }
        let (alpha, beta) = BETA_TIME_PARAMETERS[usize::from(objects[TS].anchor.is_some())];
        let time = if self.network.config.velocity && rng.random_bool(BETA_TIME_PROBABILITY) {
            rng.sample(Beta::new(alpha, beta).expect("both parameters are positive"))
        } else {
            rng.random()
        };
        let level = self.levels[((time * self.levels.len() as f64) as usize).min(self.levels.len() - 1)];
        let displacements = self.network.config.anchored.then(|| {
            objects.each_ref().map(|object| {
                compute_displacements(&object.structure, &objects[TS].structure)
                    .iter()
                    .flatten()
                    .copied()
                    .collect()
            })
        });
        DenoisingExample { objects, level, displacements, noise_rng: rng }
    }
}

impl Loss for DenoisingObjective<'_> {
    type Example = DenoisingExample;
    type Batch = DenoisingBatch;

    fn get_channel_count(&self) -> usize {
        self.network.config.channels
    }

    fn count_atoms(example: &DenoisingExample) -> usize {
        example.objects[TS].structure.atom_count()
    }

    fn sample_examples(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Vec<DenoisingExample> {
        let draws = self.sampler.sample_indices(rngs, device).into_par_iter();
        draws.map(|(index, rng)| self.create_example(&self.training[index], rng)).collect()
    }

    fn create_batch(&self, examples: &[DenoisingExample], device: tch::Device) -> Result<DenoisingBatch> {
        let config = &self.network.config;
        let batch = Batch::new(
            &examples.iter().map(|example| example.objects.clone()).collect_vec(),
            config,
            device,
        )?;
        let mut noise_rngs = examples.iter().map(|example| example.noise_rng.clone()).collect_vec();
        let noise = sample_noise(&batch, &mut noise_rngs, 1)?.remove(0);
        let upload_levels = |get_value: fn(&Level) -> f64| {
            let values = examples.iter().map(|example| get_value(&example.level)).collect_vec();
            upload_tensor(&values, &[-1, 1, 1, 1], device)
        };
        let (alpha, sigma) = (upload_levels(|level| level.alpha)?, upload_levels(|level| level.sigma)?);

        let clean = batch.compute_variables()?;
        let mut noised = clean.f_mul(&alpha)?.f_addcmul(&noise, &sigma)?;
        let mut loss_weights = batch.atom_mask.f_mul(&upload_tensor(&OBJECT_WEIGHTS, &[3, 1, 1], device)?)?;
        let mut target = noise;
        if config.velocity {
            let (skip, gain) = compute_skip_and_gain(&batch, &alpha, &sigma)?;
            target = clean.f_sub(&noised.f_mul(&skip)?)?.f_div(&gain)?;
        }
        if config.clean_ends {
            noised = clean.f_where_self(&batch.is_known, &noised)?;
            let mut is_ignored = batch.is_known.shallow_clone();
            if config.anchored {
                // The outputs of clean endpoints are computed anyway. Where both are known, each
                // predicts its displacement to the transition state, as an auxiliary task.
                let displacements =
                    examples.iter().flat_map(|example| example.displacements.iter().flatten());
                target = upload_padded(displacements.cloned(), 3, device)?
                    .f_where_self(&batch.is_known, &target)?;
                is_ignored = is_ignored.f_logical_and(&batch.is_known.f_narrow(1, 2, 1)?.f_logical_not()?)?;
            }
            loss_weights = loss_weights.f_masked_fill(&is_ignored, 0.0)?;
        }
        let coordinate_weight =
            loss_weights.f_sum_dim_intlist(&[1i64, 2][..], true, None)?.f_mul_scalar(3.0)?;
        Ok(DenoisingBatch {
            noised_positions: batch.convert_to_positions(&noised)?,
            time: upload_levels(|level| level.time)?,
            target,
            loss_weights: loss_weights.f_div(&coordinate_weight)?,
            batch,
        })
    }

    fn compute_losses(&self, backend: &Torch, batch: &DenoisingBatch) -> Result<Losses> {
        let DenoisingBatch { batch, noised_positions, time, target, loss_weights } = batch;
        let precision = Precision::select_fastest(backend.device());
        let input = Input { batch, positions: noised_positions, time, precision };
        let Prediction { vectors, attention } = self.network.predict(backend, &input)?;
        let squared_errors = vectors.f_sub(target)?.f_square()?.f_mul(loss_weights)?;
        let mean_squared_error = squared_errors
            .f_sum_dim_intlist(&[1i64, 2, 3][..], false, Kind::Double)?
            .f_clamp_max(MAX_SQUARED_ERROR)?;
        if !self.network.config.anchored {
            return Ok(Losses { reported: mean_squared_error, auxiliary: None });
        }
        Ok(Losses {
            reported: mean_squared_error.f_add_scalar(CHARBONNIER_OFFSET)?.f_sqrt()?,
            auxiliary: Some(compute_correspondence_loss(batch, &attention)?),
        })
    }
}

impl Objective for DenoisingObjective<'_> {
    const NAMES: (&'static str, &'static str) = ("geometry", "denoising loss");

    fn get_layout(&self) -> &Layout {
        &self.network.layout
    }

    fn create_trainer<'a>(&'a self, run: &'a Run, optimizer: Optimizer) -> Result<Box<dyn Trainer + 'a>> {
        Ok(Box::new(TorchTrainer::new(ShardedLoss(self), self.get_layout(), run, &optimizer, self.device)?))
    }

    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>> {
        self.evaluate_reactions(self.held_out, weights)
    }

    fn detect_regression(&self, weights: &Weights) -> Result<bool> {
        let Some((reactions, initial_loss)) = self.regression_baseline else {
            return Ok(false);
        };
        let loss = compute_weighted_mean(&self.evaluate_reactions(reactions, weights)?);
        Ok(!loss.is_some_and(|loss| loss <= MAX_REGRESSION_RATIO * initial_loss))
    }
}
