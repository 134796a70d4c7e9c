//! The state that the stages of one training run share.

use serde_json::{Value, json};

use super::checkpoint::{Checkpoint, STAGES, get_checkpoint_path, read_settings};
use super::config::{Config, Schedule};
use super::data_loader::Dataset;
use super::run::{Objective, Run};
use super::selection::{Selection, SelectionPolicy};
use super::{Event, Resources};
use crate::chemistry::Reaction;
use crate::error::{Result, bail};
use crate::tensor::Weights;

/// The version of the default settings. Version 1 is that of oard 0.1.0.
const DEFAULTS_VERSION: u64 = 2;

pub struct Job<'a> {
    pub config: &'a Config,
    pub resources: Resources,
    pub report: &'a mut (dyn FnMut(Event) + Send),
    /// The version of the defaults that the run started with, which a resumed run must keep.
    pub defaults_version: u64,
}

impl<'a> Job<'a> {
    pub fn new(
        config: &'a Config,
        resources: Resources,
        report: &'a mut (dyn FnMut(Event) + Send),
    ) -> Result<Self> {
        let mut stored =
            STAGES.iter().map(|stage| read_settings(&get_checkpoint_path(&config.output, stage)));
        let stored_settings = stored.find_map(Result::transpose).transpose()?;
        if stored_settings.as_ref().is_some_and(|settings| settings.get("labels").is_none()) {
            report(Event::Note(
                "the checkpoint is from oard 0.1.0 and has no checksum of the data labels: if barriers, \
                 energies, levels, charges or multiplicities have changed since, delete it"
                    .into(),
            ));
        }
        let defaults_version = stored_settings
            .map_or(DEFAULTS_VERSION, |settings| settings["defaults_version"].as_u64().unwrap_or(1));
        Ok(Self { config, resources, report, defaults_version })
    }

    pub fn report_note(&mut self, message: impl Into<String>) {
        (self.report)(Event::Note(message.into()));
    }

    /// The schedules of the two stages, given their defaults.
    pub fn resolve_schedules(
        &self,
        geometry: Schedule,
        confidence: Schedule,
    ) -> Result<(Schedule, Schedule)> {
        Ok((
            self.config.geometry.resolve_schedule(geometry).map_err(|error| error.within("[geometry]"))?,
            self.config
                .confidence
                .resolve_schedule(confidence)
                .map_err(|error| error.within("[confidence]"))?,
        ))
    }

    /// Reads the training sets. A reaction that `check_reaction` rejects is reported and skipped.
    pub fn read_data(
        &mut self,
        check_reaction: impl Fn(&Reaction) -> Result<()>,
        needs_held_out: bool,
    ) -> Result<Dataset> {
        let is_for_selection = self.config.start_from.is_some() && self.defaults_version > 1;
        let report_skipped = |error| (self.report)(Event::Skipped(error));
        let data = Dataset::read(self.config, is_for_selection, check_reaction, report_skipped)?;
        if needs_held_out && data.held_out.is_empty() {
            bail!("no reaction is held out to train the confidence head on: raise held_out, or add data");
        }
        (self.report)(Event::Read { training: data.training.len(), held_out: data.held_out.len() });
        Ok(data)
    }

    /// `origin` is the network's configuration, and a value that identifies its initial weights.
    pub fn create_checkpoint(
        &self,
        stage: &str,
        schedule: Value,
        data: &Dataset,
        origin: [&Value; 2],
    ) -> Checkpoint {
        let settings = json!({
            "data": data.geometry_checksum, "labels": data.label_checksum,
            "seed": self.config.seed, "held_out": self.config.held_out,
            "network": origin[0], "start_from": origin[1], "replay": self.config.get_replay_weight(),
            "schedule": schedule, "defaults_version": self.defaults_version,
        });
        Checkpoint { path: get_checkpoint_path(&self.config.output, stage), settings }
    }

    /// Trains one network, from its checkpoint if it exists and otherwise from `initial_weights`.
    pub fn run_stage<O: Objective>(
        &mut self,
        objective: &O,
        schedule: Schedule,
        data: &Dataset,
        origin: [&Value; 2],
        initial_weights: Weights,
        policy: SelectionPolicy,
    ) -> Result<Selection> {
        let stage = O::NAMES.0;
        let checkpoint = self.create_checkpoint(stage, json!(schedule), data, origin);
        let run = Run { schedule, checkpoint, seed: self.config.seed };
        let mut selection = Selection::new(policy, objective, initial_weights.clone())?;
        run.train(objective, initial_weights, &mut selection, &mut |step| (self.report)(Event::Step(step)))?;
        if policy == SelectionPolicy::Best && schedule.steps > 0 {
            self.report_note(format!("{stage}: {}", selection.describe()));
        }
        Ok(selection)
    }
}

/// CRC-32 of all weights and biases.
pub fn compute_checksum(weights: &Weights) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    weights.matrices().for_each(|matrix| hasher.update(bytemuck::cast_slice(matrix.values())));
    hasher.finalize()
}
