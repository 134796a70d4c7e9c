//! Distillation from the built-in pair model: model-labelled reactions between similar isomers.
//!
//! A training set has many more pairs of isomers one step apart than it has reactions. The pair model
//! supplies the atom mapping and the transition state of each such pair.

use std::collections::{BTreeMap, HashSet};

use itertools::{EitherOrBoth, Itertools};
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::dataset::TrainingReaction;
use crate::chemistry::{BondGraph, Endpoint, Point, Reaction, State};
use crate::error::Result;
use crate::io::tensors::{Tensor, Tensors, make_corrupt_file_error};
use crate::mapping::Mapping;
use crate::random::create_rng;
use crate::training::checkpoint::Checkpoint;
use crate::training::config::Distillation;
use crate::training::data_loader::{Dataset, Example};
use crate::{Model, NoteCode, Options};

/// A guess with a lower confidence is discarded.
const MIN_CONFIDENCE: f64 = 0.25;
/// A guess that breaks and forms more bonds in total is discarded.
const MAX_BOND_CHANGES: usize = 6;
/// The weights, in the distance between two isomers, of atom environments of radius 1 and 2 bonds.
const ENVIRONMENT_WEIGHTS: [usize; 2] = [2, 1];
/// The checkpoint's only tensor: the concatenated [`Label::to_values`].
const LABELS_TENSOR: &str = "labels";

/// Sorted symmetry classes: equal for endpoints with isomorphic bond graphs.
type SpeciesKey = Vec<u64>;

/// The endpoints of the training set that have one bond graph and one electronic state.
struct Species<'a> {
    key: SpeciesKey,
    geometries: Vec<&'a Endpoint>,
    /// Sorted hashes of the atom environments, for each radius.
    fingerprints: [Vec<u64>; 2],
    is_one_molecule: bool,
}

impl<'a> Species<'a> {
    fn new(key: SpeciesKey, geometries: Vec<&'a Endpoint>) -> Self {
        let Endpoint { structure, graph, .. } = geometries[0];
        let mut colors = structure.elements.iter().map(|element| u64::from(element.number())).collect_vec();
        let fingerprints = ENVIRONMENT_WEIGHTS.map(|_| {
            colors = graph.refine_colors(&colors);
            colors.iter().copied().sorted_unstable().collect()
        });
        Self { key, fingerprints, is_one_molecule: graph.find_molecules().len() == 1, geometries }
    }

    /// The weighted count of atom environments that `other` lacks.
    fn compute_distance(&self, other: &Self) -> usize {
        let count_unmatched = |radius: usize| {
            let merged =
                self.fingerprints[radius].iter().merge_join_by(&other.fingerprints[radius], Ord::cmp);
            merged.filter(EitherOrBoth::is_left).count()
        };
        ENVIRONMENT_WEIGHTS.iter().enumerate().map(|(radius, weight)| weight * count_unmatched(radius)).sum()
    }
}

fn compute_species_key(endpoint: &Endpoint) -> SpeciesKey {
    endpoint.compute_symmetry_classes().into_iter().sorted_unstable().collect()
}

/// Two isomers to be labelled, each in its own atom order.
struct Candidate<'a> {
    endpoints: [&'a Endpoint; 2],
    state: State,
}

/// Up to `count` pairs of isomers, the most similar first, that no reaction of `data` connects.
fn select_candidates(data: &Dataset, count: usize, seed: u64) -> Vec<Candidate<'_>> {
    let compute_keys = |example: &Example| example.input.endpoints.each_ref().map(compute_species_key);
    let known_pairs: HashSet<_> = data.training.iter().chain(&data.held_out).map(compute_keys).collect();
    let mut isomer_groups = BTreeMap::<_, BTreeMap<SpeciesKey, Vec<_>>>::new();
    for example in &data.training {
        let State { charge, multiplicity } = example.input.state;
        for endpoint in &example.input.endpoints {
            let group =
                isomer_groups.entry((endpoint.structure.formula(), charge, multiplicity)).or_default();
            group.entry(compute_species_key(endpoint)).or_default().push(endpoint);
        }
    }

    let rank_pairs = |((_, charge, multiplicity), group): (_, BTreeMap<_, _>)| {
        let isomers = group.into_iter().map(|(key, geometries)| Species::new(key, geometries)).collect_vec();
        let mut priorities = BTreeMap::<[usize; 2], f64>::new();
        for (index, species) in isomers.iter().enumerate() {
            let neighbors = (0..isomers.len())
                .filter(|&other| {
                    other != index && (species.is_one_molecule || isomers[other].is_one_molecule)
                })
                .sorted_by_cached_key(|&other| species.compute_distance(&isomers[other]));
            // A frequent species is usually a stable one, as users' reactants are, so it gets more partners.
            let frequency_factor = (species.geometries.len() as f64).sqrt();
            for (other, rank) in neighbors.zip(1u32..) {
                let priority = priorities.entry([index.min(other), index.max(other)]).or_insert(f64::MAX);
                *priority = priority.min(f64::from(rank) / frequency_factor);
            }
        }
        let rng = &mut create_rng(seed, isomers.len() as u64);
        let create_candidate = |(indices, priority): ([usize; 2], f64)| {
            let [first, second] = indices.map(|index| &isomers[index]);
            let is_known = [[first, second], [second, first]]
                .iter()
                .any(|pair| known_pairs.contains(&pair.map(|species| species.key.clone())));
            let endpoints = [*first.geometries.choose(rng)?, *second.geometries.choose(rng)?];
            (!is_known).then_some((priority, Candidate { endpoints, state: State { charge, multiplicity } }))
        };
        priorities.into_iter().filter_map(create_candidate).collect_vec()
    };
    let mut ranked: Vec<_> = isomer_groups.into_par_iter().flat_map_iter(rank_pairs).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().take(count).map(|(_, candidate)| candidate).collect()
}

/// The pair model's answer for one candidate.
struct Label {
    candidate_index: usize,
    confidence: f64,
    is_product_mirrored: bool,
    /// The product atom that each reactant atom becomes.
    mapping: Vec<usize>,
    ts_positions: Vec<Point>,
}

impl Label {
    /// `None` unless the candidate is one confident step in which every molecule takes part.
    fn predict(model: &Model, candidate_index: usize, candidate: &Candidate) -> Option<Self> {
        let [reactant, product] = candidate.endpoints.map(|endpoint| endpoint.structure.clone());
        let reaction = Reaction::from_parts(reactant, product, candidate.state);
        let options = Options { mapping: Mapping::Search, ..Options::default() };
        let guess = model.generate(&reaction, &options).ok()?.into_iter().next()?;
        let has_note = |code| guess.notes.iter().any(|note| note.code == code);
        let product_graph = BondGraph::from_structure(&reaction.product.select_atoms(&guess.mapping));
        let is_accepted = guess.confidence >= MIN_CONFIDENCE
            && guess.broken.len() + guess.formed.len() <= MAX_BOND_CHANGES
            && !has_note(NoteCode::NotOneStep)
            && candidate.endpoints[0].graph.union(&product_graph).find_molecules().len() == 1;
        is_accepted.then(|| Self {
            candidate_index,
            confidence: guess.confidence,
            is_product_mirrored: has_note(NoteCode::ProductMirrored),
            mapping: guess.mapping.clone(),
            ts_positions: guess.structure.positions.clone(),
        })
    }

    /// The three scalar fields, the mapping, and the coordinates in Å.
    fn to_values(&self) -> Vec<f32> {
        let scalars =
            [self.candidate_index as f32, self.confidence as f32, u8::from(self.is_product_mirrored).into()];
        let coordinates = self.ts_positions.iter().flatten().map(|&x| x as f32);
        scalars.into_iter().chain(self.mapping.iter().map(|&atom| atom as f32)).chain(coordinates).collect()
    }

    /// Consumes one label from the start of `values`; `None` if it does not fit its candidate.
    fn from_values(values: &mut &[f32], candidates: &[Candidate]) -> Option<Self> {
        let &[candidate_index, confidence, is_mirrored] = values.split_off(..3)? else { return None };
        let atom_count = candidates.get(candidate_index as usize)?.endpoints[0].atom_count();
        let mapping = values.split_off(..atom_count)?.iter().map(|&atom| atom as usize).collect_vec();
        let coordinates = values.split_off(..3 * atom_count)?.chunks(3);
        mapping.iter().all(|&atom| atom < atom_count).then(|| Self {
            candidate_index: candidate_index as usize,
            confidence: confidence.into(),
            is_product_mirrored: is_mirrored > 0.0,
            mapping,
            ts_positions: coordinates.map(|xyz| Point::from_fn(|axis, _| xyz[axis].into())).collect(),
        })
    }

    fn into_reaction(self, candidates: &[Candidate], weight: f64) -> TrainingReaction {
        let [reactant, product] =
            candidates[self.candidate_index].endpoints.map(|endpoint| &endpoint.structure);
        let product = product.select_atoms(&self.mapping);
        TrainingReaction {
            reactant: reactant.clone(),
            ts: reactant.with_positions(self.ts_positions),
            product: if self.is_product_mirrored { product.mirrored() } else { product },
            weight: weight * self.confidence,
        }
    }
}

/// The model-labelled reactions. Their labels are read from `checkpoint`, or computed and written to it.
pub fn distill_reactions(
    data: &Dataset,
    distillation: Distillation,
    seed: u64,
    checkpoint: &Checkpoint,
) -> Result<Vec<TrainingReaction>> {
    let candidates = select_candidates(data, distillation.reactions, seed);
    let values = match checkpoint.read(|_, tensors| Ok(tensors.get(LABELS_TENSOR).cloned()))?.flatten() {
        Some(tensor) => tensor.values,
        None => {
            let model = Model::built_in()?;
            let labels = candidates
                .par_iter()
                .enumerate()
                .with_max_len(16)
                .filter_map(|(index, candidate)| Label::predict(&model, index, candidate));
            let values: Vec<f32> = labels.flat_map_iter(|label| label.to_values()).collect();
            let tensor = Tensor { shape: vec![values.len()], values: values.clone() };
            checkpoint.write(candidates.len() as u64, &Tensors::from([(LABELS_TENSOR.into(), tensor)]))?;
            values
        }
    };
    let (mut remaining, mut reactions) = (&values[..], Vec::new());
    while !remaining.is_empty() {
        let label = Label::from_values(&mut remaining, &candidates)
            .ok_or_else(|| make_corrupt_file_error("a distillation label does not match its reaction"))?;
        reactions.push(label.into_reaction(&candidates, distillation.weight));
    }
    Ok(reactions)
}
