//! Samples of the noise network with their errors: the training data of the confidence network.

use itertools::Itertools;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::dataset::TrainingReaction;
use crate::chemistry::{Point, Structure};
use crate::error::Result;
use crate::geometry::alignment;
use crate::io::tensors::{Tensor, Tensors, make_corrupt_file_error};
use crate::models::diffusion::DiffusionModel;
use crate::models::diffusion::batch::{Object, TS};
use crate::random::create_rng;
use crate::tensor::TorchWeights;
use crate::training::checkpoint::Checkpoint;
use crate::training::config::Labels;
use crate::training::job::Job;
use crate::training::{Event, Progress};

/// Reactions sampled between checkpoints.
const CPU_CHECKPOINT_INTERVAL: usize = 50;
const GPU_CHECKPOINT_INTERVAL: usize = 4000;

pub struct LabeledReaction<'a> {
    pub reaction: &'a TrainingReaction,
    /// Each sample, with its per-atom RMSD from the reaction's transition state in Å.
    pub samples: Vec<(Structure, f64)>,
}

/// Labels up to `labels.reactions` reactions. The held-out ones come first, since the noise network's
/// errors on them are those of real use.
pub fn label_samples<'a>(
    job: &mut Job,
    model: &DiffusionModel,
    [training, held_out]: [&'a [TrainingReaction]; 2],
    labels: Labels,
    checkpoint: &Checkpoint,
) -> Result<Vec<LabeledReaction<'a>>> {
    let seed = !job.config.seed;
    let shuffle_reactions = |reactions: &'a [TrainingReaction]| {
        let mut reactions = reactions.iter().collect_vec();
        reactions.shuffle(&mut create_rng(seed, 0));
        reactions
    };
    let mut reactions = [shuffle_reactions(held_out), shuffle_reactions(training)].concat();
    reactions.truncate(labels.reactions);

    let weights = TorchWeights::new(&model.network.layout, &model.weights, job.resources.device)?;
    let interval = if weights.device().is_cuda() { GPU_CHECKPOINT_INTERVAL } else { CPU_CHECKPOINT_INTERVAL };
    // One tensor, [samples, atoms, 3], per reaction, named by its index in `reactions`.
    let mut sample_tensors = checkpoint.read(|_, tensors| Ok(tensors.clone()))?.unwrap_or_default();
    let mut labeled = Vec::new();
    for indices in (0..reactions.len()).collect_vec().chunks(interval) {
        let missing_indices = indices
            .iter()
            .copied()
            .filter(|index| !sample_tensors.contains_key(&index.to_string()))
            .sorted_by_key(|&index| reactions[index].atom_count())
            .collect_vec();
        let create_request = |(index, sample_index): (usize, usize)| {
            let TrainingReaction { reactant, product, .. } = reactions[index];
            let objects =
                [Object::new_known(reactant), Object::new_generated(reactant), Object::new_known(product)];
            let stream = 1 + index * labels.samples + sample_index;
            (model.network.prepare_objects(&objects, sample_index), create_rng(seed, stream as u64))
        };
        let draws = missing_indices.iter().copied().cartesian_product(0..labels.samples).collect_vec();
        let requests: Vec<_> = draws.into_par_iter().map(create_request).collect();
        let samples = model.network.sample_objects(&weights, &model.sampling, &requests)?;
        for (&index, samples) in missing_indices.iter().zip(samples.chunks(labels.samples)) {
            let coordinates =
                samples.iter().flat_map(|objects| objects[TS].structure.positions.iter().flatten());
            // A checkpoint holds finite values only; a sample that overflowed is stored as collapsed.
            let values =
                coordinates.map(|&x| x as f32).map(|x| if x.is_finite() { x } else { 0.0 }).collect();
            let shape = vec![labels.samples, reactions[index].atom_count(), 3];
            sample_tensors.insert(index.to_string(), Tensor { shape, values });
        }
        let measured =
            indices.par_iter().map(|&index| measure_samples(reactions[index], &sample_tensors, index));
        labeled.extend(measured.collect::<Result<Vec<_>>>()?);
        if !missing_indices.is_empty() {
            checkpoint.write(labeled.len() as u64, &sample_tensors)?;
            (job.report)(Event::Step(describe_progress(&labeled, reactions.len())));
        }
    }
    Ok(labeled)
}

fn measure_samples<'a>(
    reaction: &'a TrainingReaction,
    sample_tensors: &Tensors,
    index: usize,
) -> Result<LabeledReaction<'a>> {
    let (Tensor { shape, values }, atom_count) = (&sample_tensors[&index.to_string()], reaction.atom_count());
    if shape.get(1..) != Some(&[atom_count, 3]) || values.is_empty() {
        return Err(make_corrupt_file_error(format_args!(
            "tensor {index} has shape {shape:?}, but its reaction has {atom_count} atoms"
        )));
    }
    let measure_sample = |values: &[f32]| {
        let positions = values.chunks(3).map(|xyz| Point::from_fn(|axis, _| xyz[axis].into())).collect();
        let sample = reaction.ts.with_positions(positions);
        let error =
            alignment::compute_minimum_rmsd(&sample.elements, &sample.positions, &reaction.ts.positions);
        (sample, error)
    };
    Ok(LabeledReaction { reaction, samples: values.chunks(3 * atom_count).map(measure_sample).collect() })
}

fn describe_progress(labeled: &[LabeledReaction], reaction_count: usize) -> Progress {
    let errors = labeled.iter().flat_map(|reaction| &reaction.samples).map(|(_, error)| error).collect_vec();
    Progress {
        stage: "samples",
        measure: "mean per-atom RMSD in Å",
        step: labeled.len() as u64,
        steps: reaction_count as u64,
        training_error: errors.iter().copied().sum::<f64>() / errors.len() as f64,
        validation_error: None,
        saved: true,
    }
}
