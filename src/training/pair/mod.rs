//! Trains a pair model: the geometry network, then its confidence head, then their calibration.

mod augmentation;
mod barriers;
mod confidence;
mod distillation;
mod geometry;
mod gradient;
mod growth;
mod labelling;
mod losses;
mod recalibration;
mod schedules;

use itertools::Itertools;
use serde_json::json;

use self::augmentation::Augmenter;
use self::barriers::{MIN_CALIBRATION_COUNT, collect_dft_barriers};
use self::confidence::ConfidenceObjective;
use self::distillation::Distillation;
use self::geometry::GeometryObjective;
use super::Event;
use super::config::{Config, Schedule};
use super::data_loader::Dataset;
use super::job::{Job, compute_checksum};
use super::replay_set::ReplaySet;
use super::selection::SelectionPolicy;
use crate::error::{Result, bail};
use crate::models::pair::confidence::ConfidenceHead;
use crate::models::pair::{Network, PairModel};
use crate::models::training_domain::TrainingDomain;
use crate::random::create_rng;

/// With fewer held-out reactions, fine-tuning does not train the confidence head.
const MIN_HELD_OUT_FOR_CONFIDENCE: usize = 200;
/// With fewer training reactions, fine-tuning does not extend the training domain, so that guesses for
/// new elements, charges or sizes keep their `outside_training` note.
const MIN_REACTIONS_FOR_DOMAIN: usize = 30;

pub fn train(job: &mut Job, start: Option<PairModel>) -> Result<PairModel> {
    let (config, start) = (job.config, start.as_ref());
    let torch_device = job.resources.backend.select_torch_device(job.resources.device)?;
    if config.diffusion.is_some() || config.labels.is_some() {
        bail!("[diffusion] and [labels] are for a diffusion model, but this is a pair model");
    }
    let mut model = initialize_model(config, start)?;
    let data = job.read_data(|_| Ok(()), start.is_none() && config.confidence.steps != Some(0))?;
    let (geometry_schedule, confidence_schedule) = job.resolve_schedules(
        schedules::get_geometry_defaults(job, data.training.len()),
        schedules::get_confidence_defaults(job),
    )?;
    let replay_set = start.map(|_| ReplaySet::load()).transpose()?;
    let fine_tuning = start.zip(replay_set.as_ref());
    let replay_weight = config.get_replay_weight();
    let replay = fine_tuning.filter(|_| replay_weight > 0.0);

    let can_calibrate_barriers = collect_dft_barriers(&data.held_out).0.len() >= MIN_CALIBRATION_COUNT;
    let trains_dft_barriers = match replay {
        Some((teacher, _)) => should_train_barriers(job, teacher, &data, can_calibrate_barriers)?,
        None => true,
    };
    let objective = GeometryObjective {
        network: &model.network,
        data: &data,
        augmenter: Augmenter::new(&data.training, geometry_schedule.input_noise),
        dropout_rate: geometry_schedule.dropout,
        torch_device,
        trains_dft_barriers,
        distillation: replay
            .map(|(teacher, replay_set)| Distillation::new(teacher, replay_set, replay_weight))
            .transpose()?,
    };
    let origin = [&json!(model.network.config), &json!(start.map(|_| compute_checksum(&model.weights)))];
    let policy = if start.is_some() { SelectionPolicy::Best } else { SelectionPolicy::Last };
    let selection =
        job.run_stage(&objective, geometry_schedule, &data, origin, model.weights.clone(), policy)?;
    if selection.step == 0 && geometry_schedule.steps > 0 {
        return Ok(model);
    }
    model.weights = selection.weights;

    if confidence_schedule.steps > 0
        && (start.is_none() || data.held_out.len() >= MIN_HELD_OUT_FOR_CONFIDENCE)
    {
        train_confidence_head(job, &mut model, &data, confidence_schedule, policy)?;
    }
    let has_new_barriers = trains_dft_barriers && can_calibrate_barriers;
    if let Some((start, replay_set)) = fine_tuning {
        let offset =
            recalibration::recalibrate_confidence(start, &mut model, &replay_set.validation, &data.held_out)?;
        job.report_note(format!("confidence: recalibrated by {offset:.2} in log odds"));

        // Without replay, new barriers replace the starting model's, and so does their domain.
        model.barriers = None;
        if start.barriers.is_some() && (replay.is_some() || !has_new_barriers) {
            let examples = replay_set.validation.iter().chain(&data.held_out).collect_vec();
            model.barriers = barriers::recalibrate_for_drift(start, &model, &examples)?;
            job.report_note(match model.barriers {
                Some(_) => "barriers: kept the starting model's estimate, and recalibrated its uncertainty",
                None => "barriers: withdrew the starting model's estimate, which is no longer calibrated",
            });
        }
    }
    if has_new_barriers {
        model.barriers =
            Some(barriers::extend_domain(model.barriers.clone().unwrap_or_default(), &model, &data)?);
    }
    if start.is_none() || data.training.len() >= MIN_REACTIONS_FOR_DOMAIN {
        data.record_domain(&mut model.domain, config);
    } else {
        data.record_sources(&mut model.domain, config);
    }
    Ok(model)
}

/// A random model, or a copy of `start` that is grown to the size in `config`.
fn initialize_model(config: &Config, start: Option<&PairModel>) -> Result<PairModel> {
    let shape = config.network.or(start.map(|start| start.network.config)).unwrap_or_default();
    let (network, head) = (Network::new(shape)?, ConfidenceHead::default());
    let rng = &mut create_rng(config.seed, 0);
    let weights = match start {
        None => network.layout.sample_weights(rng),
        Some(start) if start.network.config == shape => start.weights.clone(),
        Some(start) => growth::grow_weights(&start.network, &start.weights, &network, rng)?,
    };
    Ok(PairModel {
        head_weights: start
            .map_or_else(|| head.layout.sample_weights(rng), |start| start.head_weights.clone()),
        domain: start.map_or_else(TrainingDomain::default, |start| start.domain.clone()),
        barriers: start.and_then(|start| start.barriers.clone()),
        network,
        weights,
        head,
    })
}

/// With replay, DFT barriers are trained on only if they can be calibrated and agree with the teacher's.
fn should_train_barriers(
    job: &mut Job,
    teacher: &PairModel,
    data: &Dataset,
    can_calibrate: bool,
) -> Result<bool> {
    if can_calibrate && barriers::are_barriers_consistent(teacher, data)? {
        return Ok(true);
    }
    if can_calibrate {
        job.report_note(
            "barriers: not trained on, as they disagree with the starting model's level of theory or \
             reference state. Set replay = 0 to replace its estimate with them",
        );
    } else if !collect_dft_barriers(&data.training).0.is_empty() {
        job.report_note(format!(
            "barriers: not trained on, as calibration needs {MIN_CALIBRATION_COUNT} held-out reactions with a DFT barrier"
        ));
    }
    Ok(false)
}

fn train_confidence_head(
    job: &mut Job,
    model: &mut PairModel,
    data: &Dataset,
    schedule: Schedule,
    policy: SelectionPolicy,
) -> Result<()> {
    (job.report)(Event::Labelling);
    let held_out = labelling::label_held_out_reactions(model, data, job.config.seed)?;
    let training = labelling::label_training_reactions(model, data, job.config.seed)?;
    if let Some(objective) = ConfidenceObjective::new(&model.head, held_out, training) {
        let origin = [&json!(model.network.config), &json!(compute_checksum(&model.weights))];
        let initial_weights = model.head_weights.clone();
        model.head_weights =
            job.run_stage(&objective, schedule, data, origin, initial_weights, policy)?.weights;
    }
    Ok(())
}
