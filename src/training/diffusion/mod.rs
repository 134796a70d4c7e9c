//! Trains a diffusion model: the noise network first, then the confidence network on its samples.

mod correspondence;
mod dataset;
mod denoising;
mod distillation;
mod labeling;
mod losses;
mod recommender;

use itertools::{Either, Itertools};
use serde_json::{Value, json};

use self::dataset::TrainingReaction;
use self::denoising::DenoisingObjective;
use self::recommender::RecommenderObjective;
use super::Event;
use super::config::Schedule;
use super::data_loader::{Dataset, Example};
use super::job::{Job, compute_checksum};
use super::replay_set::ReplaySet;
use super::selection::SelectionPolicy;
use crate::error::{Result, bail};
use crate::models::diffusion::{
    ConfidenceNetwork, DiffusionModel, NoiseNetwork, Recommender, Sampling, check_atoms,
};
use crate::models::training_domain::TrainingDomain;
use crate::random::create_rng;

const FROM_SCRATCH: Schedule = Schedule {
    steps: 20_000,
    batch: 32,
    learning_rate: 0.006,
    weight_decay: 0.02,
    dropout: 0.0,
    input_noise: 0.03,
    averaging: 0.998,
    checkpoint_every: 500,
};
const FINE_TUNING: Schedule =
    Schedule { steps: 1000, learning_rate: 0.001, checkpoint_every: 200, ..FROM_SCRATCH };
const CONFIDENCE: Schedule = Schedule {
    steps: 1500,
    learning_rate: 0.002,
    input_noise: 0.0,
    averaging: 0.99,
    checkpoint_every: 250,
    ..FROM_SCRATCH
};
/// With fewer held-out reactions, fine-tuning keeps the model's recommender unless `[confidence]` sets `steps`.
const MIN_HELD_OUT_TO_RETRAIN_RECOMMENDER: usize = 200;
/// Fine-tuning on fewer reactions does not extend the model's training domain.
const MIN_REACTIONS_TO_EXTEND_DOMAIN: usize = 30;
/// Without distillation, one labeled reaction in this many validates and calibrates the recommender.
const VALIDATION_STRIDE: usize = 8;

pub fn train(job: &mut Job, start: Option<DiffusionModel>) -> Result<DiffusionModel> {
    let (config, is_fresh) = (job.config, start.is_none());
    let device = job.resources.backend.select_diffusion_device(job.resources.device)?;
    let (denoising_schedule, confidence_schedule) =
        job.resolve_schedules(if is_fresh { FROM_SCRATCH } else { FINE_TUNING }, CONFIDENCE)?;
    if config.network.is_some() || denoising_schedule.dropout + confidence_schedule.dropout > 0.0 {
        bail!("[network] and dropout are for a pair model, but this is a diffusion model");
    }
    let mut model = match start {
        Some(model)
            if config.diffusion.is_some_and(|network_config| network_config != model.network.config) =>
        {
            bail!("[diffusion] differs from that of the model in start_from: remove it")
        }
        Some(model) => model,
        None => {
            let network = NoiseNetwork::new(config.diffusion.unwrap_or_default())?;
            let weights = network.sample_weights(&mut create_rng(config.seed, 0));
            let sampling = Sampling::select_default(&network.config);
            DiffusionModel {
                network,
                weights,
                sampling,
                recommender: None,
                domain: TrainingDomain::default(),
            }
        }
    };
    let data = job.read_data(|reaction| check_atoms(&reaction.reactant.elements), false)?;
    let (mut training, held_out) = (convert_examples(&data.training), convert_examples(&data.held_out));
    if let Some(distillation) = config.distillation {
        let checkpoint =
            job.create_checkpoint("distillation", json!(distillation.reactions), &data, [&Value::Null; 2]);
        let distilled = distillation::distill_reactions(&data, distillation, config.seed, &checkpoint)?;
        let percentage = 100.0 / (1.0 + sum_weights(&training) / sum_weights(&distilled));
        job.report_note(format!(
            "distillation: {} reactions labelled by the pair model make up {percentage:.0}% of the examples",
            distilled.len()
        ));
        training.extend(distilled);
    }

    // A checkpoint of version 0.1.0 is finished as that version would have finished it.
    let is_guarded = !is_fresh && job.defaults_version > 1;
    let mut replay_validation = Vec::new();
    let replay_start = training.len();
    if is_guarded && config.get_replay_weight() > 0.0 {
        replay_validation = add_replay_reactions(&mut training, config.get_replay_weight().into())?;
    }
    let mut objective = DenoisingObjective::new(
        &model.network,
        [&training, &held_out],
        denoising_schedule.input_noise,
        device,
    );
    if denoising_schedule.steps > 0 {
        objective.set_regression_baseline(&replay_validation, &model.weights)?;
    }
    let initial_checksum = (!is_fresh).then(|| compute_checksum(&model.weights));
    let start_id =
        config.distillation.map_or(json!(initial_checksum), |settings| json!([initial_checksum, settings]));
    let policy = if is_guarded { SelectionPolicy::Best } else { SelectionPolicy::Last };
    let origin = [&json!(model.network.config), &start_id];
    let selection =
        job.run_stage(&objective, denoising_schedule, &data, origin, model.weights.clone(), policy)?;
    model.weights = selection.weights;

    // The recommender scores geometries, whichever noise network sampled them, so it stays valid.
    let keeps_recommender = is_guarded
        && model.recommender.is_some()
        && config.confidence.steps.is_none()
        && (selection.step == 0 || held_out.len() < MIN_HELD_OUT_TO_RETRAIN_RECOMMENDER);
    if confidence_schedule.steps > 0 && !keeps_recommender {
        let reactions = [&training[..replay_start], &held_out];
        model.recommender = Some(train_recommender(job, &model, &data, reactions, confidence_schedule)?);
    }
    if selection.step > 0 && is_guarded && data.training.len() < MIN_REACTIONS_TO_EXTEND_DOMAIN {
        data.record_sources(&mut model.domain, config);
    } else if selection.step > 0 {
        data.record_domain(&mut model.domain, config);
    }
    Ok(model)
}

/// The examples whose atoms the network can encode.
fn convert_examples(examples: &[Example]) -> Vec<TrainingReaction> {
    examples.iter().filter(|example| check_atoms(example.input.elements()).is_ok()).map_into().collect()
}

fn sum_weights(reactions: &[TrainingReaction]) -> f64 {
    reactions.iter().map(|reaction| reaction.weight).sum()
}

/// Appends the replay set, with `replay_weight` times the total weight of `training`, and returns its
/// validation reactions.
fn add_replay_reactions(
    training: &mut Vec<TrainingReaction>,
    replay_weight: f64,
) -> Result<Vec<TrainingReaction>> {
    let replay_set = ReplaySet::load()?;
    let replay = convert_examples(&replay_set.training);
    let weight = replay_weight * sum_weights(training) / replay.len() as f64;
    training.extend(replay.into_iter().map(|reaction| TrainingReaction { weight, ..reaction }));
    Ok(convert_examples(&replay_set.validation))
}

/// `reactions` are those for training and the held-out ones.
fn train_recommender(
    job: &mut Job,
    model: &DiffusionModel,
    data: &Dataset,
    reactions: [&[TrainingReaction]; 2],
    schedule: Schedule,
) -> Result<Recommender> {
    (job.report)(Event::Labelling);
    let (config, network_config) = (job.config, json!(model.network.config));
    let (labels, denoiser_checksum) =
        (config.labels.unwrap_or_default(), json!(compute_checksum(&model.weights)));
    let sample_settings = json!([labels.samples, model.sampling]);
    let checkpoint =
        job.create_checkpoint("samples", sample_settings, data, [&network_config, &denoiser_checksum]);
    let labeled = labeling::label_samples(job, model, reactions, labels, &checkpoint)?;

    // Model-labelled reactions must not calibrate. Where there are enough labeled reactions without the
    // held-out ones, which come first, those do.
    let held_out_count = reactions[1].len();
    let validates_on_held_out = config.distillation.is_some() && labeled.len() > 2 * held_out_count;
    let (training, validation) = labeled.into_iter().zip(1..).partition_map(|(reaction, number)| {
        let is_validation =
            if validates_on_held_out { number <= held_out_count } else { number % VALIDATION_STRIDE == 0 };
        if is_validation { Either::Right(reaction) } else { Either::Left(reaction) }
    });

    let network = ConfidenceNetwork::new(model.network.config)?;
    let initial_weights = network.create_weights_from_trunk(&model.weights, &mut create_rng(config.seed, 1));
    let objective =
        RecommenderObjective::new(&network, [training, validation], labels.regress, job.resources.device);
    let origin = [&network_config, &json!([denoiser_checksum, labels])];
    let weights =
        job.run_stage(&objective, schedule, data, origin, initial_weights, SelectionPolicy::Last)?.weights;
    let calibration = objective.fit_calibration(&weights)?;
    Ok(Recommender { network, weights, calibration })
}
