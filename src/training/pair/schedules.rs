//! The default schedules of the pair model's two stages.

use crate::training::config::Schedule;
use crate::training::job::Job;

const FROM_SCRATCH: Schedule = Schedule {
    steps: 20_000,
    batch: 32,
    learning_rate: 0.008,
    weight_decay: 0.1,
    dropout: 0.1,
    input_noise: 0.05,
    averaging: 0.0,
    checkpoint_every: 1000,
};
/// `steps` and `checkpoint_every` are replaced according to the size of the data.
const FINE_TUNING: Schedule =
    Schedule { batch: 16, learning_rate: 0.001, weight_decay: 0.0, dropout: 0.05, ..FROM_SCRATCH };
/// For resuming a checkpoint of oard 0.1.0.
const FINE_TUNING_VERSION_1: Schedule =
    Schedule { steps: 1000, learning_rate: 0.002, checkpoint_every: 200, ..FROM_SCRATCH };
const CONFIDENCE: Schedule = Schedule {
    steps: 10_000,
    batch: 64,
    learning_rate: 0.003,
    dropout: 0.0,
    input_noise: 0.0,
    checkpoint_every: 2000,
    ..FROM_SCRATCH
};
/// Fine-tuning takes this times the square root of the training reaction count in steps.
const FINE_TUNING_STEP_FACTOR: f64 = 10.0;
/// A longer fine-tuning run with replay takes half the learning rate. At the full rate, 214 steps raised
/// the median RMSD on the starting model's chemistry by 8%.
const MAX_FULL_RATE_STEPS: u64 = 100;
const FINE_TUNING_CHECKPOINT_COUNT: u64 = 5;

pub fn get_geometry_defaults(job: &Job, training_count: usize) -> Schedule {
    match job.config.start_from {
        None => FROM_SCRATCH,
        Some(_) if job.defaults_version == 1 => FINE_TUNING_VERSION_1,
        Some(_) => {
            let default_steps = (FINE_TUNING_STEP_FACTOR * (training_count as f64).sqrt()).round() as u64;
            let steps = job.config.geometry.steps.unwrap_or(default_steps);
            let checkpoint_every =
                steps.div_ceil(FINE_TUNING_CHECKPOINT_COUNT).clamp(1, FROM_SCRATCH.checkpoint_every);
            let is_long_replay = steps > MAX_FULL_RATE_STEPS && job.config.get_replay_weight() > 0.0;
            let learning_rate = FINE_TUNING.learning_rate * if is_long_replay { 0.5 } else { 1.0 };
            Schedule { steps, checkpoint_every, learning_rate, ..FINE_TUNING }
        }
    }
}

/// With replay the head is kept by default: training it on the new data alone would lose its
/// calibration on all other chemistry.
pub fn get_confidence_defaults(job: &Job) -> Schedule {
    let keeps_head = job.config.get_replay_weight() > 0.0 && job.defaults_version > 1;
    Schedule { steps: if keeps_head { 0 } else { CONFIDENCE.steps }, ..CONFIDENCE }
}
