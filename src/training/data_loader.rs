//! Reads the reactions of a run and splits them into training and held-out examples.

use crc32fast::Hasher;
use itertools::Itertools;
use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use super::config::Config;
use crate::chemistry::{Endpoint, Point, Reaction};
use crate::error::{Error, Result, bail};
use crate::io::{Energies, ReactionSet, Record, Reference};
use crate::models::input::{Level, ModelInput};
use crate::models::training_domain::{TrainingDomain, TrainingSet};

/// Checkpoint selection holds out at least one reaction in `SELECTION_STRIDE`, or `SELECTION_COUNT`
/// reactions if that is fewer.
const SELECTION_STRIDE: usize = 5;
const SELECTION_COUNT: usize = 40;

#[derive(Clone)]
pub struct Example {
    pub id: String,
    pub input: ModelInput,
    /// Transition-state positions in Å, in the atom order of `input`.
    pub ts: Vec<Point>,
    pub energies: Energies,
    /// The `level` field.
    level_name: Option<String>,
    /// Index of its file in `Config::data`.
    source_index: usize,
    /// Relative sampling probability.
    pub weight: f64,
}

pub struct Dataset {
    pub training: Vec<Example>,
    pub held_out: Vec<Example>,
    /// CRC-32 of the sampling weights, ids and coordinates. Checkpoints store both checksums, so
    /// their definitions are part of the file format.
    pub geometry_checksum: u32,
    /// CRC-32 of everything else that training reads.
    pub label_checksum: u32,
    sampling_distribution: WeightedIndex<f64>,
}

impl Dataset {
    /// An invalid reaction, or one that `check_reaction` rejects, is passed to `report_skipped`.
    ///
    /// With `is_for_selection`, a positive `held_out` is raised as far as checkpoint selection needs.
    pub fn read(
        config: &Config,
        is_for_selection: bool,
        check_reaction: impl Fn(&Reaction) -> Result<()>,
        mut report_skipped: impl FnMut(Error),
    ) -> Result<Self> {
        let mut examples = Vec::new();
        let (mut geometry_hasher, mut label_hasher) = (Hasher::new(), Hasher::new());
        for (source_index, source) in config.data.iter().enumerate() {
            geometry_hasher.update(&source.weight.to_le_bytes());
            for record in ReactionSet::open(&source.path)? {
                match Example::from_record(record?, &check_reaction) {
                    Ok(example) => {
                        example.hash_geometry(&mut geometry_hasher);
                        example.hash_labels(&mut label_hasher);
                        examples.push(Example { source_index, weight: source.weight, ..example });
                    }
                    Err(error) => report_skipped(error.within(source.path.display())),
                }
            }
        }

        let mut threshold = config.held_out;
        if is_for_selection && threshold > 0.0 {
            let min_count = (examples.len() / SELECTION_STRIDE).min(SELECTION_COUNT);
            let mut keys = examples.iter().map(Example::compute_split_key).sorted_by(f64::total_cmp);
            threshold = keys.nth(min_count).map_or(threshold, |key| key.max(threshold));
        }
        let (held_out, training): (Vec<_>, Vec<_>) =
            examples.into_iter().partition(|example| example.compute_split_key() < threshold);
        let sampling_distribution = WeightedIndex::new(training.iter().map(|example| example.weight))
            .map_err(|_| {
                Error::Input("no reaction is left to train on: each is invalid or held out".into())
            })?;
        Ok(Self {
            training,
            held_out,
            geometry_checksum: geometry_hasher.finalize(),
            label_checksum: label_hasher.finalize(),
            sampling_distribution,
        })
    }

    /// Extends `domain` by the training reactions and their files.
    pub fn record_domain(&self, domain: &mut TrainingDomain, config: &Config) {
        self.training.iter().for_each(|example| domain.add_example(&example.input));
        self.record_sources(domain, config);
    }

    /// Adds the files to `domain`, without extending the chemistry that it covers.
    pub fn record_sources(&self, domain: &mut TrainingDomain, config: &Config) {
        domain.training_data.extend(config.data.iter().enumerate().map(|(index, source)| TrainingSet {
            name: source.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            reactions: self.training.iter().filter(|example| example.source_index == index).count(),
            weight: source.weight,
            credit: source.credit.clone(),
        }));
    }

    /// Samples an index into `training`.
    pub fn sample_index(&self, rng: &mut impl Rng) -> usize {
        self.sampling_distribution.sample(rng)
    }
}

impl Example {
    /// An example of weight 1.
    pub fn from_record(record: Record, check_reaction: impl Fn(&Reaction) -> Result<()>) -> Result<Self> {
        let Reference { id, level, reaction, ts, energies, .. } = record.try_into()?;
        if reaction.reactant.elements != reaction.product.elements {
            bail!("reaction {id}: for training, the product must have its atoms in the reactant's order");
        }
        check_reaction(&reaction).map_err(|error| error.within(format_args!("reaction {id}")))?;
        let endpoints = [reaction.reactant, reaction.product].map(Endpoint::new);
        let input = ModelInput::new(endpoints, reaction.state, Level::from_name(level.as_deref()));
        Ok(Self { id, input, ts: ts.positions, energies, level_name: level, source_index: 0, weight: 1.0 })
    }

    pub fn to_reaction(&self) -> Reaction {
        let [reactant, product] = self.input.endpoints.each_ref().map(|endpoint| endpoint.structure.clone());
        Reaction::from_parts(reactant, product, self.input.state)
    }

    /// A uniform number in [0, 1] that depends only on the id, so that a held-out reaction remains
    /// held out when its model is fine-tuned.
    pub fn compute_split_key(&self) -> f64 {
        f64::from(crc32fast::hash(self.id.as_bytes())) / f64::from(u32::MAX)
    }

    fn hash_geometry(&self, hasher: &mut Hasher) {
        hasher.update(self.id.as_bytes());
        let positions = self.input.endpoints.iter().flat_map(Endpoint::positions).chain(&self.ts);
        positions.flatten().for_each(|coordinate| hasher.update(&coordinate.to_le_bytes()));
    }

    fn hash_labels(&self, hasher: &mut Hasher) {
        let atomic_numbers = self.input.elements().iter().map(|element| element.number()).collect_vec();
        let (state, energies) = (self.input.state, self.energies);
        let labels = serde_json::json!([
            atomic_numbers,
            self.input.endpoints.each_ref().map(|endpoint| endpoint.structure.mass_numbers()),
            state.charge,
            state.multiplicity,
            self.level_name,
            energies.barriers.map(|barrier| barrier.map(f64::to_bits)),
            energies.above_lowest.map(f64::to_bits),
        ]);
        hasher.update(labels.to_string().as_bytes());
    }
}
