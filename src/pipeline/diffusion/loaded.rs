//! A diffusion model on a device, with the model that scores its samples.

use itertools::Itertools;
use rayon::prelude::*;

use crate::chemistry::{Reaction, Structure};
use crate::error::Result;
use crate::models::diffusion::batch::{Object, Objects};
use crate::models::diffusion::file::DiffusionModel;
use crate::models::diffusion::layers::check_atoms;
use crate::models::diffusion::schedule::Sampling;
use crate::models::pair::PairModel;
use crate::pipeline::guess::Options;
use crate::random::create_rng;
use crate::tensor::{Device, Native, TorchWeights};

/// A sample with a larger coordinate, in Å, has diverged.
const MAX_COORDINATE: f64 = 1e7;

/// Its methods must run in a thread pool that oard owns.
pub struct LoadedDiffusionModel {
    pub(super) model: DiffusionModel,
    weights: TorchWeights,
    scorer: Scorer,
}

enum Scorer {
    Recommender(Box<TorchWeights>),
    /// For a model with no confidence network.
    Pair(Box<PairModel>),
}

impl LoadedDiffusionModel {
    pub fn new(
        model: DiffusionModel,
        device: Device,
        load_pair_model: impl FnOnce() -> Result<PairModel>,
    ) -> Result<Self> {
        let scorer = match &model.recommender {
            Some(recommender) => Scorer::Recommender(Box::new(TorchWeights::new(
                &recommender.network.layout,
                &recommender.weights,
                device,
            )?)),
            None => Scorer::Pair(Box::new(load_pair_model()?)),
        };
        Ok(Self { weights: TorchWeights::new(&model.network.layout, &model.weights, device)?, model, scorer })
    }

    /// `sample_count` samples of each reaction, without those that diverged.
    pub(super) fn sample_reactions(
        &self,
        reactions: &[Objects],
        sample_count: usize,
        options: &Options,
    ) -> Result<Vec<Vec<Objects>>> {
        reactions.iter().try_for_each(|objects| check_atoms(&objects[0].structure.elements))?;
        // Without a known object there is no anchor, and resampling has nothing to condition on.
        let has_known_object = reactions.iter().flatten().any(|object| object.is_known);
        let defaults = self.model.sampling;
        let steps = if has_known_object {
            defaults.steps
        } else {
            defaults.steps.max(Sampling::STRIDED.steps).min(defaults.timesteps)
        };
        let sampling = Sampling {
            steps: options.steps.unwrap_or(steps),
            resamplings: options.resamplings.unwrap_or(defaults.resamplings),
            jump: options.jump.unwrap_or(defaults.jump),
            ..defaults
        };
        sampling.check_values()?;
        let sampling = if has_known_object { sampling } else { Sampling { resamplings: 1, ..sampling } };

        let draws = reactions.iter().cartesian_product(0..sample_count);
        let requests = draws
            .map(|(objects, sample_index)| {
                (
                    self.model.network.prepare_objects(objects, sample_index),
                    create_rng(options.seed, sample_index as u64),
                )
            })
            .collect_vec();
        let is_finite = |objects: &&Objects| {
            objects
                .iter()
                .flat_map(|object| object.structure.positions.iter().flatten())
                .all(|x| x.abs() < MAX_COORDINATE)
        };
        let samples = self.model.network.sample_objects(&self.weights, &sampling, &requests)?;
        Ok(samples
            .chunks(sample_count)
            .map(|samples| samples.iter().filter(is_finite).cloned().collect())
            .collect())
    }

    /// The confidence of each transition state, which is in its reactant's atom order.
    pub(super) fn score_samples(&self, reactions: &[(&Reaction, &Structure)]) -> Result<Vec<f64>> {
        match (&self.scorer, &self.model.recommender) {
            (Scorer::Recommender(weights), Some(recommender)) => {
                let create_objects = |(reaction, ts): &(&Reaction, &Structure)| {
                    [
                        Object::new_known(&reaction.reactant),
                        Object::new_generated(ts),
                        Object::new_known(&reaction.product),
                    ]
                };
                let outputs = recommender
                    .network
                    .score_reactions(weights, &reactions.iter().map(create_objects).collect_vec())?;
                let confidences =
                    outputs.into_iter().zip(reactions).map(|(output, (_, ts))| match ts.check_positions() {
                        Ok(()) if output.is_finite() => recommender.calibration.compute_probability(output),
                        _ => 0.0,
                    });
                Ok(confidences.collect())
            }
            (Scorer::Pair(pair), _) => {
                let score = |(reaction, ts): &(&Reaction, &Structure)| {
                    ts.check_positions()?;
                    pair.score(&mut Native(&pair.weights), reaction, ts, &Options::default())
                };
                // A geometry that the pair model rejects, such as one with overlapping atoms, scores 0.
                Ok(reactions.par_iter().map(|reaction| score(reaction).unwrap_or(0.0)).collect())
            }
            (Scorer::Recommender(_), None) => unreachable!("the scorer was created from the recommender"),
        }
    }
}
