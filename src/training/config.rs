//! The TOML file that describes a training run.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::checkpoint::{STAGES, get_checkpoint_path};
use crate::error::{Error, Result, bail};
use crate::io::check_outputs;
use crate::io::tensors::Storage;
use crate::models::diffusion;
use crate::models::model_file::BuiltIn;
use crate::models::pair::NetworkConfig;

const DEFAULT_REPLAY_WEIGHT: f32 = 1.0;

/// The configuration of a training run. `docs/training.md` describes each key.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub output: PathBuf,
    /// A model to fine-tune: a file, or the name of a built-in one.
    pub start_from: Option<PathBuf>,
    #[serde(default)]
    pub seed: u64,
    #[serde(default = "get_default_held_out")]
    pub held_out: f64,
    /// In fine-tuning, the weight of the distillation loss that preserves the starting model; 0 disables it.
    pub replay: Option<f32>,
    pub data: Vec<DataSource>,
    pub network: Option<NetworkConfig>,
    /// Replaces `network`, to train a diffusion model.
    pub diffusion: Option<diffusion::LeftNetConfig>,
    /// For a diffusion model's confidence network.
    pub labels: Option<Labels>,
    /// For a diffusion model: further training reactions, labelled by the built-in pair model.
    pub distillation: Option<Distillation>,
    /// How a diffusion model's file stores its weight matrices.
    #[serde(default)]
    pub storage: Storage,
    #[serde(default)]
    pub geometry: Stage,
    #[serde(default)]
    pub confidence: Stage,
    /// The TOML file, if the configuration was read from one.
    #[serde(skip)]
    pub(super) path: Option<PathBuf>,
}

fn get_default_held_out() -> f64 {
    0.08
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DataSource {
    pub path: PathBuf,
    /// The sampling probability of each of its reactions, relative to those of other files.
    #[serde(default = "get_default_weight")]
    pub weight: f64,
    /// An attribution, stored in the model's metadata.
    pub credit: Option<String>,
}

fn get_default_weight() -> f64 {
    1.0
}

/// The samples that a diffusion model's confidence network is trained on.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Labels {
    pub reactions: usize,
    /// Samples per reaction.
    pub samples: usize,
    /// Regress each sample's RMSD, instead of classifying it against the threshold.
    pub regress: bool,
}

impl Default for Labels {
    fn default() -> Self {
        Self { reactions: 1000, samples: 8, regress: false }
    }
}

/// The pairs of isomers that the built-in pair model labels for a diffusion model.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Distillation {
    /// How many pairs are tried; those without a confident one-step guess are discarded.
    pub reactions: usize,
    /// As [`DataSource::weight`], for a reaction whose guess has a confidence of 1.
    pub weight: f64,
}

impl Default for Distillation {
    fn default() -> Self {
        Self { reactions: 20_000, weight: 0.4 }
    }
}

/// The settings for training one network. Omitted ones take the stage's defaults.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Stage {
    pub steps: Option<u64>,
    pub batch: Option<usize>,
    pub learning_rate: Option<f32>,
    pub weight_decay: Option<f32>,
    pub dropout: Option<f32>,
    pub input_noise: Option<f64>,
    pub averaging: Option<f32>,
    pub checkpoint_every: Option<u64>,
}

/// A [`Stage`] with its defaults filled in.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Schedule {
    pub steps: u64,
    pub batch: usize,
    pub learning_rate: f32,
    pub weight_decay: f32,
    pub dropout: f32,
    pub input_noise: f64,
    /// The decay rate of the weights' exponential moving average; 0 disables it.
    #[serde(skip_serializing_if = "is_zero")]
    pub averaging: f32,
    /// Not part of a checkpoint's settings, since it does not change the optimizer's trajectory.
    #[serde(skip)]
    pub checkpoint_every: u64,
}

fn is_zero(value: &f32) -> bool {
    *value == 0.0
}

impl Stage {
    pub(super) fn resolve_schedule(self, defaults: Schedule) -> Result<Schedule> {
        let schedule = Schedule {
            steps: self.steps.unwrap_or(defaults.steps),
            batch: self.batch.unwrap_or(defaults.batch),
            learning_rate: self.learning_rate.unwrap_or(defaults.learning_rate),
            weight_decay: self.weight_decay.unwrap_or(defaults.weight_decay),
            dropout: self.dropout.unwrap_or(defaults.dropout),
            input_noise: self.input_noise.unwrap_or(defaults.input_noise),
            averaging: self.averaging.unwrap_or(defaults.averaging),
            checkpoint_every: self.checkpoint_every.unwrap_or(defaults.checkpoint_every),
        };
        check_range("steps", schedule.steps as f64, 0.0, 1e9)?;
        check_range("batch", schedule.batch as f64, 1.0, 65536.0)?;
        check_range("learning_rate", schedule.learning_rate.into(), 1e-9, 1.0)?;
        check_range("weight_decay", schedule.weight_decay.into(), 0.0, 1.0)?;
        check_range("dropout", schedule.dropout.into(), 0.0, 0.75)?;
        check_range("input_noise", schedule.input_noise, 0.0, 0.5)?;
        check_range("averaging", schedule.averaging.into(), 0.0, 0.99999)?;
        check_range("checkpoint_every", schedule.checkpoint_every as f64, 1.0, 1e9)?;
        Ok(schedule)
    }
}

fn check_range(key: &str, value: f64, min: f64, max: f64) -> Result<()> {
    if !(min..=max).contains(&value) {
        bail!("{key} is {value}, but must be from {min} to {max}");
    }
    Ok(())
}

impl Config {
    /// Reads a TOML file, or standard input for `-`. The paths in it are relative to its directory.
    pub fn read(path: &Path) -> Result<Self> {
        let text = if path == "-" {
            std::io::read_to_string(std::io::stdin())
        } else {
            std::fs::read_to_string(path)
        };
        let text = text.map_err(Error::file(path))?;
        let parsed =
            toml::from_str(&text).map_err(|error| Error::Input(error.to_string()).within(path.display()));
        let mut config: Self = parsed?;
        config.path = Some(path.to_owned());
        let directory = path.parent().unwrap_or(Path::new(""));
        let start_from = config.start_from.iter_mut().filter(|start| BuiltIn::named(start).is_none());
        for path in config
            .data
            .iter_mut()
            .map(|source| &mut source.path)
            .chain(start_from)
            .chain([&mut config.output])
        {
            *path = directory.join(&path);
        }
        Ok(config)
    }

    /// Checks that the output and its checkpoints can be written, and that none of them is an input.
    pub(super) fn check_paths(&self) -> Result<()> {
        let checkpoints = STAGES.map(|stage| get_checkpoint_path(&self.output, stage));
        let outputs = [&self.output].into_iter().chain(&checkpoints);
        let start_file = self.start_from.iter().filter(|start| BuiltIn::named(start).is_none());
        let inputs = self.data.iter().map(|source| &source.path).chain(start_file).chain(&self.path);
        check_outputs(
            &outputs.map(PathBuf::as_path).collect_vec(),
            &inputs.map(PathBuf::as_path).collect_vec(),
        )
    }

    /// 0 when training from scratch.
    pub(super) fn get_replay_weight(&self) -> f32 {
        if self.start_from.is_some() { self.replay.unwrap_or(DEFAULT_REPLAY_WEIGHT) } else { 0.0 }
    }

    pub(super) fn check_values(&self) -> Result<()> {
        if self.data.is_empty() {
            bail!("there is no [[data]] to train on");
        }
        if let Some(Labels { reactions, samples, .. }) = self.labels {
            check_range("reactions", reactions as f64, 1.0, 1e6)?;
            check_range("samples", samples as f64, 1.0, 100.0)?;
        }
        if let Some(Distillation { reactions, weight }) = self.distillation {
            check_range("reactions", reactions as f64, 1.0, 1e6)?;
            check_range("weight", weight, 1e-6, 1e6)?;
        }
        if self.start_from.is_none() && self.replay.is_some_and(|weight| weight != 0.0) {
            bail!("replay preserves the model in start_from, but there is no start_from");
        }
        check_range("replay", self.get_replay_weight().into(), 0.0, 1000.0)?;
        check_range("held_out", self.held_out, 0.0, 0.5)?;
        self.data.iter().try_for_each(|source| check_range("weight", source.weight, 1e-6, 1e6))
    }
}
