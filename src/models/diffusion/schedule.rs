//! Noise schedules, and the order in which sampling passes through their levels.

use std::f64::consts::FRAC_PI_2;
use std::iter::{once, repeat_n};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::config::LeftNetConfig;
use crate::error::{Result, bail};

/// The lower bound of α² at one timestep divided by α² at the previous one, as in the authors' program.
const MIN_SIGNAL_RATIO: f64 = 0.001;
/// The lower bound of α² and of σ² on a polynomial curve, as in the authors' program.
const POLYNOMIAL_SIGNAL_FLOOR: f64 = 1e-5;
/// The offset s of the cosine schedule (Nichol and Dhariwal, 2021).
const COSINE_OFFSET: f64 = 0.008;
/// Denoising steps from an anchor; more do not lower the error.
const ANCHORED_STEPS: usize = 12;
const MAX_NETWORK_CALLS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Curve {
    Cosine,
    /// With this power.
    Polynomial(f64),
}

/// At one level, noised positions are `alpha`·positions + `sigma`·noise.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// From 0 to 1.
    pub time: f64,
    pub alpha: f64,
    pub sigma: f64,
}

impl Level {
    /// The scale factor and the standard deviation of the added noise that take `lower` to this level.
    pub fn compute_transition_from(self, lower: Self) -> (f64, f64) {
        let alpha = self.alpha / lower.alpha;
        (alpha, (1.0 - alpha * alpha).sqrt())
    }
}

impl Curve {
    /// The levels 0 to `timesteps`.
    pub fn compute_levels(self, timesteps: usize) -> Vec<Level> {
        let last_timestep = timesteps as f64;
        let (raw_signals, floor) = match self {
            Self::Cosine => {
                let angle = |k| {
                    (k as f64 / (last_timestep + 1.0) + COSINE_OFFSET) / (1.0 + COSINE_OFFSET) * FRAC_PI_2
                };
                ((0..=timesteps + 1).map(|k| angle(k).cos().powi(2)).collect_vec(), 0.0)
            }
            Self::Polynomial(power) => {
                let retained_signal =
                    (0..=timesteps).map(|k| (1.0 - (k as f64 / last_timestep).powf(power)).powi(2));
                (once(1.0).chain(retained_signal).collect(), POLYNOMIAL_SIGNAL_FLOOR)
            }
        };
        let mut retained_signal = 1.0;
        let create_level = |(k, pair): (usize, &[f64])| {
            retained_signal *= (pair[1] / pair[0]).clamp(MIN_SIGNAL_RATIO, 1.0);
            let signal = (1.0 - 2.0 * floor) * retained_signal + floor;
            Level { time: k as f64 / last_timestep, alpha: signal.sqrt(), sigma: (1.0 - signal).sqrt() }
        };
        raw_signals.windows(2).enumerate().map(create_level).collect()
    }
}

/// How a model is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub curve: Curve,
    pub timesteps: usize,
    /// How many of the timesteps are visited, evenly spaced.
    pub steps: usize,
    /// How many times each segment of `jump` steps is denoised, if an endpoint is known.
    pub resamplings: usize,
    pub jump: usize,
}

/// One change of level.
#[derive(Clone, Copy, Debug)]
pub enum Transition {
    Denoise { from: Level, to: Level },
    Renoise { from: Level, to: Level },
}

impl Sampling {
    /// The schedule that models are trained with, strided.
    pub const STRIDED: Self =
        Self { curve: Curve::Cosine, timesteps: 5000, steps: 50, resamplings: 1, jump: 5 };
    /// As in the authors' evaluation: 1,411 network calls.
    pub const AUTHORS: Self =
        Self { curve: Curve::Polynomial(2.5), timesteps: 150, steps: 150, resamplings: 10, jump: 10 };

    /// About 50 network calls, or fewer from an anchor. Noised endpoints condition a sample only through
    /// resampling; clean ones need none.
    pub fn select_default(config: &LeftNetConfig) -> Self {
        let steps = if config.anchored { ANCHORED_STEPS } else { Self::STRIDED.steps };
        if config.clean_ends {
            Self { steps, ..Self::STRIDED }
        } else {
            Self { steps: 30, resamplings: 2, ..Self::STRIDED }
        }
    }

    pub fn check_values(&self) -> Result<()> {
        let Self { curve, timesteps, steps, resamplings, jump } = *self;
        if matches!(curve, Curve::Polynomial(power) if !(1.0..=4.0).contains(&power))
            || timesteps > MAX_NETWORK_CALLS
        {
            bail!("the noise schedule {curve:?} of {timesteps} timesteps is out of range");
        }
        if !(1..=timesteps).contains(&steps) {
            bail!("steps is {steps}, but must be from 1 to {timesteps} for this model");
        }
        if resamplings == 0
            || !(1..=MAX_NETWORK_CALLS).contains(&jump)
            || resamplings > MAX_NETWORK_CALLS / steps
        {
            bail!(
                "resamplings and jump must be at least 1, and a sample at most {MAX_NETWORK_CALLS} network calls"
            );
        }
        Ok(())
    }

    /// The lengths of the runs of denoising steps. A renoising by `jump` steps follows each but the last.
    pub fn compute_run_lengths(&self) -> Vec<usize> {
        let Self { steps, resamplings, jump, .. } = *self;
        let segment_count = steps.div_ceil(jump) - 1;
        if resamplings == 1 || segment_count == 0 {
            return vec![steps];
        }
        let first_run_lengths =
            once(steps - (segment_count - 1) * jump).chain(repeat_n(2 * jump, segment_count - 1));
        first_run_lengths
            .flat_map(|first| once(first).chain(repeat_n(jump, resamplings - 2)))
            .chain([jump])
            .collect()
    }

    /// The visited levels in ascending order, and the transitions from the highest to the lowest.
    pub fn plan_transitions(&self) -> (Vec<Level>, Vec<Transition>) {
        let all_levels = self.curve.compute_levels(self.timesteps);
        let levels =
            (0..=self.steps).map(|step| all_levels[step * self.timesteps / self.steps]).collect_vec();
        let (mut level_index, mut transitions) = (self.steps, Vec::new());
        for (index, run_length) in self.compute_run_lengths().into_iter().enumerate() {
            if index > 0 {
                transitions.push(Transition::Renoise {
                    from: levels[level_index],
                    to: levels[level_index + self.jump],
                });
                level_index += self.jump;
            }
            transitions.extend(
                (level_index - run_length..level_index)
                    .rev()
                    .map(|to| Transition::Denoise { from: levels[to + 1], to: levels[to] }),
            );
            level_index -= run_length;
        }
        (levels, transitions)
    }
}
