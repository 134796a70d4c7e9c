//! Geometries with known errors, to train the confidence head on: the model's own guesses, noised
//! transition states, and decoys.
//!
//! Held-out reactions calibrate the head, but are too few to learn the causes of failure from. Training
//! reactions supply those, and are flagged so that the head can correct for their smaller errors.

use std::ops::Range;

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::chemistry::{Point, gather};
use crate::conformers::torsions;
use crate::error::Result;
use crate::geometry::alignment;
use crate::mapping::{Mapper, Mapping};
use crate::models::pair::PairModel;
use crate::models::pair::confidence::ConfidenceFeatures;
use crate::pipeline::ranking::{ScoredMapping, find_best_fitting_mapping, list_alternatives, score_mappings};
use crate::pipeline::shortlist::build_cropped_reactions;
use crate::random::{add_gaussian_noise, create_rng, sample_log_uniform};
use crate::tensor::{Matrix, Native};
use crate::training::data_loader::{Dataset, Example};

/// Training reactions sampled with replacement; duplicates are then removed.
const TRAINING_SAMPLE_COUNT: usize = 16_000;
/// The sampling weight of each kind of geometry, relative to a first guess.
const SECOND_MAPPING_WEIGHT: f64 = 0.15;
const RANDOM_TORSIONS_WEIGHT: f64 = 0.7;
const SAMPLED_CONFORMER_WEIGHT: f64 = 0.1;
const DECOY_WEIGHT: f64 = 0.1;
/// In Å: the standard deviation of the noise on the closest decoy, and its ranges for the others.
const MIN_DECOY_NOISE: f64 = 0.02;
const DECOY_NOISE_RANGES: [(f64, f64); 3] = [(0.03, 0.15), (0.15, 0.3), (0.3, 1.0)];
/// The factors by which a decoy is uniformly compressed or expanded.
const COMPRESSION_RANGE: Range<f64> = 0.6..0.85;
const EXPANSION_RANGE: Range<f64> = 1.15..1.6;
/// The position of an interpolated decoy, from 0 at the reactant to 1 at the product.
const INTERPOLATION_RANGE: Range<f64> = 0.3..0.7;

pub struct LabelledGeometry {
    pub features: ConfidenceFeatures,
    /// Per atom, in Å. Infinite for a geometry that is not a transition state of the reaction.
    pub rmsd: f64,
    pub weight: f64,
    /// Whether the geometry network was trained on the reaction.
    pub is_training_reaction: bool,
}

/// The labelled geometries of each held-out reaction.
pub fn label_held_out_reactions(
    model: &PairModel,
    data: &Dataset,
    seed: u64,
) -> Result<Vec<Vec<LabelledGeometry>>> {
    let label_reaction = |(index, example): (usize, &Example)| {
        let rng = &mut create_rng(!seed, 1 + index as u64);
        let mut geometries = label_guesses(model, example, Mapping::Auto, Some((data, rng)))?;
        geometries.extend(label_guesses(model, example, Mapping::Search, None)?);
        let mut randomized = example.clone();
        torsions::randomize_torsions(&mut randomized.input.endpoints, rng);
        let guesses = label_guesses(model, &randomized, Mapping::Auto, None)?.into_iter();
        geometries.extend(guesses.map(|guess| LabelledGeometry { weight: RANDOM_TORSIONS_WEIGHT, ..guess }));
        geometries.iter_mut().for_each(|geometry| geometry.weight *= example.weight.sqrt());
        Ok(geometries)
    };
    data.held_out.par_iter().enumerate().map(label_reaction).collect()
}

/// The first guesses for a sample of the training reactions.
pub fn label_training_reactions(
    model: &PairModel,
    data: &Dataset,
    seed: u64,
) -> Result<Vec<LabelledGeometry>> {
    let rng = &mut create_rng(!seed, 0);
    let indices = (0..TRAINING_SAMPLE_COUNT).map(|_| data.sample_index(rng)).unique().collect_vec();
    let label_reaction = |&index: &usize| {
        label_guesses(model, &data.training[index], [Mapping::Auto, Mapping::Search][index % 2], None)
    };
    let guesses: Vec<_> = indices.par_iter().map(label_reaction).collect::<Result<_>>()?;
    Ok(guesses
        .into_iter()
        .flatten()
        .map(|guess| LabelledGeometry { is_training_reaction: true, ..guess })
        .collect())
}

/// The first guess, under the default options, of each example that has a mapping.
pub fn label_first_guesses(model: &PairModel, examples: &[&Example]) -> Result<Vec<LabelledGeometry>> {
    let label_reaction = |example: &&Example| label_guesses(model, example, Mapping::Auto, None);
    let guesses: Vec<_> = examples.par_iter().map(label_reaction).collect::<Result<_>>()?;
    Ok(guesses.into_iter().flatten().collect())
}

/// The first guess and, given `decoy_source`, also the second mapping's guess, a sampled conformer and
/// decoys. Empty if the reaction has no mapping.
fn label_guesses(
    model: &PairModel,
    example: &Example,
    mapping: Mapping,
    decoy_source: Option<(&Dataset, &mut ChaCha8Rng)>,
) -> Result<Vec<LabelledGeometry>> {
    let (reaction, engine) = (example.to_reaction(), &mut Native(&model.weights));
    let mapper = Mapper::new(&reaction, mapping, &[], &[])?;
    let candidates = mapper.find_candidates(mapper.reactant.positions());
    let Ok(mapped_reactions) =
        candidates.and_then(|candidates| build_cropped_reactions(&mapper, candidates, reaction.state, false))
    else {
        return Ok(Vec::new());
    };
    let mut mappings = score_mappings(engine, &model.network, &mapped_reactions)?;
    let alternatives = list_alternatives(&mappings);
    let label_geometry =
        |mapping: &mut ScoredMapping<Matrix>, positions: &[Point], is_wrong: bool, weight: f64| {
            let rmsd = if is_wrong {
                f64::INFINITY
            } else {
                let reference = gather(&example.ts, &mapping.reaction.atoms);
                alignment::compute_minimum_rmsd(mapping.reaction.input.elements(), positions, &reference)
            };
            mapping
                .compute_confidence_features(&mut Native(&model.weights), positions, &alternatives)
                .map(|features| LabelledGeometry { features, rmsd, weight, is_training_reaction: false })
        };

    let first_guess = mappings[0].sampler.predict_geometry(engine)?;
    let mut geometries = vec![label_geometry(&mut mappings[0], &first_guess, false, 1.0)?];
    if let Some((data, rng)) = decoy_source {
        if let Some(second_mapping) = mappings.get_mut(1) {
            let guess = second_mapping.sampler.predict_geometry(engine)?;
            geometries.push(label_geometry(second_mapping, &guess, false, SECOND_MAPPING_WEIGHT)?);
        }
        let conformer = mappings[0].sampler.sample_geometry(engine, rng)?;
        geometries.push(label_geometry(&mut mappings[0], &conformer, false, SAMPLED_CONFORMER_WEIGHT)?);
        for (decoy, is_wrong) in sample_decoys(example, data, rng) {
            let (mapping, positions) = find_best_fitting_mapping(&mut mappings, &decoy);
            geometries.push(label_geometry(mapping, &positions, is_wrong, DECOY_WEIGHT)?);
        }
    }
    Ok(geometries)
}

/// Geometries that the model did not generate, each with whether it is wrong regardless of its RMSD.
fn sample_decoys(example: &Example, data: &Dataset, rng: &mut ChaCha8Rng) -> Vec<(Vec<Point>, bool)> {
    let Example { input, ts, .. } = example;
    let mut decoys = vec![(ts.clone(), false), (add_gaussian_noise(ts, MIN_DECOY_NOISE, rng), false)];
    for (min_noise, max_noise) in DECOY_NOISE_RANGES {
        decoys.push((add_gaussian_noise(ts, sample_log_uniform(min_noise, max_noise, rng), rng), false));
    }
    let scale_range = if rng.random() { COMPRESSION_RANGE } else { EXPANSION_RANGE };
    let scale = rng.random_range(scale_range);
    decoys.push((ts.iter().map(|position| position * scale).collect(), true));

    let endpoints =
        input.endpoints.each_ref().map(|endpoint| alignment::superimpose(endpoint.positions(), ts));
    let fraction = rng.random_range(INTERPOLATION_RANGE);
    let interpolated = endpoints[0].iter().zip(&endpoints[1]).map(|(from, to)| from.lerp(to, fraction));
    decoys.push((interpolated.collect(), false));
    decoys.extend(endpoints.map(|endpoint| (endpoint, true)));

    // Transition states of isomeric reactions; those of the same reactant are the hardest negatives.
    let isomers =
        data.training.iter().filter(|other| other.input.elements() == input.elements() && other.ts != *ts);
    let (same_reactant, other_reactant): (Vec<_>, Vec<_>) =
        isomers.partition(|other| other.input.endpoints[0].graph == input.endpoints[0].graph);
    for other in same_reactant.sample(rng, 2).chain(other_reactant.sample(rng, 1)) {
        let is_same_step =
            other.input.endpoints.iter().zip(&input.endpoints).all(|(a, b)| a.graph == b.graph);
        decoys.push((other.ts.clone(), !is_same_step));
    }
    decoys
}
