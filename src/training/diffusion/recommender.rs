//! The objective of the confidence network, as a classifier or a regressor, and its calibration.

use std::collections::HashMap;

use itertools::Itertools;
use nalgebra::{Matrix2, Vector2};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use tch::{Kind, Reduction, Tensor};

use super::dataset::{BucketSampler, TrainingReaction};
use super::labeling::LabeledReaction;
use super::losses::{Loss, Losses, ShardedLoss, evaluate_examples};
use crate::chemistry::Structure;
use crate::error::Result;
use crate::geometry::alignment::{self, SUCCESS_RMSD};
use crate::models::diffusion::batch::{Batch, Objects, TS, create_averaging_matrix};
use crate::models::diffusion::leftnet::Precision;
use crate::models::diffusion::{Calibration, ConfidenceNetwork};
use crate::random::{add_gaussian_noise, create_rng, sample_log_uniform};
use crate::tensor::{Device, Layout, Torch, TorchWeights, Weights, upload_tensor};
use crate::training::optimizer::Optimizer;
use crate::training::run::{Objective, Run, Trainer};
use crate::training::torch_trainer::TorchTrainer;

/// The regression target is ln(`SUCCESS_RMSD` / error) divided by this.
const LOG_ERROR_SCALE: f64 = 0.25;
/// The error is clamped to this range, in Å per atom.
const ERROR_RANGE: (f64, f64) = (0.08, 3.0);
/// This many consecutive examples are geometries of one reaction.
const GROUP_SIZE: usize = 4;
/// The weight of the regression residuals after each reaction's mean is subtracted. Only these
/// differences affect the ranking; the mean is the difficulty of the reaction.
const RANKING_WEIGHT: f64 = 3.0;
/// The probability of replacing a sample with a noised reference transition state: the reaction's own,
/// so that accurate geometries are never scarce, or an isomeric reaction's.
const REFERENCE_PROBABILITY: f64 = 0.12;
/// The range of that noise's standard deviation, in Å.
const REFERENCE_NOISE: (f64, f64) = (0.005, 0.08);
const CALIBRATION_ITERATIONS: usize = 200;
/// The lower bound of p(1 − p) in the calibration's Hessian, which damps steps from saturated outputs.
const MIN_CALIBRATION_CURVATURE: f64 = 0.05;
/// A slope that is not positive would reverse the ranking.
const MIN_CALIBRATION_SLOPE: f64 = 0.01;

pub struct RecommenderObjective<'a> {
    network: &'a ConfidenceNetwork,
    is_regressor: bool,
    device: Device,
    training: Vec<LabeledReaction<'a>>,
    validation: Vec<RecommenderExample>,
    sampler: BucketSampler,
    reactions_by_formula: HashMap<String, Vec<&'a TrainingReaction>>,
}

pub struct RecommenderExample {
    objects: Objects,
    /// Per-atom RMSD in Å.
    error: f64,
    reaction_index: usize,
}

pub struct RecommenderBatch {
    batch: Batch,
    /// `[B]`: the regression target, which is positive for a success.
    targets: Tensor,
    /// `[B, B]`: maps each value to the mean over the examples of its reaction.
    reaction_averaging: Tensor,
}

impl<'a> RecommenderObjective<'a> {
    /// `training` must not be empty.
    pub fn new(
        network: &'a ConfidenceNetwork,
        [training, mut validation]: [Vec<LabeledReaction<'a>>; 2],
        is_regressor: bool,
        device: Device,
    ) -> Self {
        validation.sort_by_key(|labeled| labeled.reaction.atom_count());
        let mut validation_examples = Vec::new();
        for (reaction_index, LabeledReaction { reaction, samples }) in validation.into_iter().enumerate() {
            let rng = &mut create_rng(0, reaction_index as u64);
            validation_examples.extend(samples.into_iter().map(|(ts, error)| RecommenderExample {
                objects: reaction.augment(&ts, 0.0, rng),
                error,
                reaction_index,
            }));
        }
        let reactions = training.iter().map(|labeled| labeled.reaction);
        let sampler = BucketSampler::new(reactions.clone()).expect("the training set is not empty");
        let reactions_by_formula = reactions.into_group_map_by(|reaction| reaction.ts.formula());
        Self {
            network,
            is_regressor,
            device,
            training,
            validation: validation_examples,
            sampler,
            reactions_by_formula,
        }
    }

    /// One example of the reaction per generator, with distinct samples as far as there are enough.
    fn create_group(&self, draws: &[(usize, ChaCha8Rng)]) -> Vec<RecommenderExample> {
        let (reaction_index, mut rng) = draws[0].clone();
        let LabeledReaction { reaction, samples } = &self.training[reaction_index];
        let samples = samples.sample(&mut rng, draws.len()).collect_vec();
        let create_example = |&sample: &&(Structure, f64)| {
            let (ts, error) = if rng.random_bool(REFERENCE_PROBABILITY) {
                self.sample_reference(reaction, &mut rng)
            } else {
                sample.clone()
            };
            RecommenderExample { objects: reaction.augment(&ts, 0.0, &mut rng), error, reaction_index }
        };
        samples.iter().cycle().take(draws.len()).map(create_example).collect()
    }

    /// A noised transition state of `reaction` or of an isomeric one, and its error for `reaction`.
    fn sample_reference(&self, reaction: &TrainingReaction, rng: &mut ChaCha8Rng) -> (Structure, f64) {
        let isomer = self.reactions_by_formula[&reaction.ts.formula()].choose(rng);
        let source = isomer.copied().filter(|_| rng.random()).unwrap_or(reaction);
        let noise = sample_log_uniform(REFERENCE_NOISE.0, REFERENCE_NOISE.1, rng);
        let ts = source.ts.with_positions(add_gaussian_noise(&source.ts.positions, noise, rng));
        let [guess, reference] = [&ts, &reaction.ts].map(sort_atoms_by_element);
        (ts, alignment::compute_minimum_rmsd(&reference.elements, &guess.positions, &reference.positions))
    }

    /// Logistic regression of the validation samples' success on the outputs, by Newton's method. A unit
    /// Gaussian prior at the identity keeps it finite if the labels are few or all equal.
    pub fn fit_calibration(&self, weights: &Weights) -> Result<Calibration> {
        let reactions = self.validation.iter().map(|example| example.objects.clone()).collect_vec();
        let weights = TorchWeights::new(&self.network.layout, weights, self.device)?;
        let outputs = self.network.score_reactions(&weights, &reactions)?;
        let identity = Vector2::new(1.0, 0.0);
        let mut coefficients = identity;
        for _ in 0..CALIBRATION_ITERATIONS {
            let calibration = Calibration { slope: coefficients.x, offset: coefficients.y };
            let (mut gradient, mut hessian) = (coefficients - identity, Matrix2::identity());
            for (&output, example) in
                outputs.iter().zip(&self.validation).filter(|(output, _)| output.is_finite())
            {
                let (features, probability) =
                    (Vector2::new(output, 1.0), calibration.compute_probability(output));
                gradient += (probability - f64::from(u8::from(example.error < SUCCESS_RMSD))) * features;
                let curvature = (probability * (1.0 - probability)).max(MIN_CALIBRATION_CURVATURE);
                hessian += curvature * features * features.transpose();
            }
            coefficients -= hessian.lu().solve(&gradient).unwrap_or_default();
        }
        Ok(Calibration { slope: coefficients.x.max(MIN_CALIBRATION_SLOPE), offset: coefficients.y })
    }
}

fn sort_atoms_by_element(structure: &Structure) -> Structure {
    let order = (0..structure.atom_count()).sorted_by_key(|&atom| structure.elements[atom]);
    structure.select_atoms(&order.collect_vec())
}

impl Loss for RecommenderObjective<'_> {
    type Example = RecommenderExample;
    type Batch = RecommenderBatch;

    fn get_channel_count(&self) -> usize {
        self.network.config.channels
    }

    fn count_atoms(example: &RecommenderExample) -> usize {
        example.objects[TS].structure.atom_count()
    }

    fn sample_examples(&self, rngs: &[ChaCha8Rng], device: tch::Device) -> Vec<RecommenderExample> {
        let draws = self.sampler.sample_indices(rngs, device);
        draws.par_chunks(GROUP_SIZE).flat_map_iter(|draws| self.create_group(draws)).collect()
    }

    fn create_batch(&self, examples: &[RecommenderExample], device: tch::Device) -> Result<RecommenderBatch> {
        let reactions = examples.iter().map(|example| example.objects.clone()).collect_vec();
        let targets = examples.iter().map(|example| {
            (SUCCESS_RMSD / example.error.clamp(ERROR_RANGE.0, ERROR_RANGE.1)).ln() / LOG_ERROR_SCALE
        });
        let reaction_indices = examples.iter().map(|example| example.reaction_index as i64).collect_vec();
        let reaction_indices = upload_tensor(&reaction_indices, &[-1, 1], device)?;
        Ok(RecommenderBatch {
            batch: Batch::new(&reactions, &self.network.config, device)?,
            targets: upload_tensor(&targets.collect_vec(), &[-1], device)?,
            reaction_averaging: create_averaging_matrix(
                &reaction_indices.f_eq_tensor(&reaction_indices.f_tr()?)?,
            )?,
        })
    }

    fn compute_losses(&self, backend: &Torch, batch: &RecommenderBatch) -> Result<Losses> {
        let RecommenderBatch { batch, targets, reaction_averaging } = batch;
        let precision = Precision::select_fastest(backend.device());
        let outputs = self.network.predict(backend, batch, precision)?.f_to_kind(Kind::Double)?;
        if !self.is_regressor {
            let labels = targets.f_gt(0.0)?.f_to_kind(Kind::Double)?;
            let reported =
                outputs.f_binary_cross_entropy_with_logits(&labels, None::<Tensor>, None, Reduction::None)?;
            return Ok(Losses { reported, auxiliary: None });
        }
        let residuals = outputs.f_sub(targets)?;
        let ranking_loss =
            residuals.f_smooth_l1_loss(&reaction_averaging.f_mv(&residuals)?, Reduction::Sum, 1.0)?;
        Ok(Losses {
            reported: outputs.f_smooth_l1_loss(targets, Reduction::None, 1.0)?,
            auxiliary: Some(ranking_loss.f_mul_scalar(RANKING_WEIGHT)?),
        })
    }
}

impl Objective for RecommenderObjective<'_> {
    const NAMES: (&'static str, &'static str) = ("confidence", "loss");

    fn get_layout(&self) -> &Layout {
        &self.network.layout
    }

    fn create_trainer<'a>(&'a self, run: &'a Run, optimizer: Optimizer) -> Result<Box<dyn Trainer + 'a>> {
        Ok(Box::new(TorchTrainer::new(ShardedLoss(self), self.get_layout(), run, &optimizer, self.device)?))
    }

    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>> {
        let losses = evaluate_examples(self, self.get_layout(), weights, self.device, &self.validation)?;
        Ok(losses.into_iter().map(|loss| (loss, 1.0)).collect())
    }
}
