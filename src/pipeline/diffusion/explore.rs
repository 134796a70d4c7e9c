//! Exploration: samples whole reactions from a reactant alone, or from a formula.

use itertools::Itertools;
use rayon::prelude::*;

use super::atom_order::{
    assign_atom_order, compute_intramolecular_proximity, compute_proximity, match_chirality,
};
use super::loaded::LoadedDiffusionModel;
use crate::chemistry::valence::has_valid_valences;
use crate::chemistry::{BondGraph, Endpoint, Point, Reaction, State, Structure, count_electrons};
use crate::error::{Result, bail};
use crate::geometry::alignment;
use crate::mapping::{BondChanges, Mapper, Mapping, MappingCandidate};
use crate::models::diffusion::batch::{Object, Objects};
use crate::models::diffusion::layers::check_atoms;
use crate::pipeline::exploration::{Discovery, Exploration, Start};
use crate::pipeline::guess::Options;
use crate::pipeline::mapped_reaction::MappedReaction;

const DEFAULT_SAMPLE_COUNT: usize = 64;
const NEUTRAL_SINGLET: State = State { charge: 0, multiplicity: 1 };

/// A sampled reaction in one atom order.
struct SampledReaction {
    reaction: Reaction,
    ts: Structure,
    changes: BondChanges,
}

impl LoadedDiffusionModel {
    pub fn explore(&self, start: &Start, options: &Options) -> Result<Exploration> {
        let reactant = match start {
            Start::Reactant(reactant) => {
                reactant.check_unit()?;
                Object::new_known(reactant)
            }
            Start::Formula(elements) => Object::new_generated(&Structure::from_parts(
                elements.clone(),
                vec![Point::zeros(); elements.len()],
            )),
        };
        check_atoms(&reactant.structure.elements)?;
        if count_electrons(&reactant.structure, 0) % 2 == 1 {
            bail!(
                "{} has an odd electron count, and only neutral closed-shell reactions are explored",
                reactant.structure.formula()
            );
        }
        let sampled = options.samples.unwrap_or(DEFAULT_SAMPLE_COUNT);
        let mut samples = self.sample_reactions(&[create_objects(&reactant)], sampled, options)?.concat();
        if self.model.network.config.anchored && !reactant.is_known {
            // An anchored model is far more accurate with a known reactant, so a second pass starts from
            // the valid endpoints of the first.
            let select_valid_endpoint = |[reactant, _, product]: &Objects| {
                let endpoint = [reactant, product].into_iter().filter(|endpoint| is_valid_endpoint(endpoint));
                endpoint
                    .min_by_key(|endpoint| {
                        BondGraph::from_structure(&endpoint.structure).find_molecules().len()
                    })
                    .map(|endpoint| create_objects(&Object::new_known(&endpoint.structure)))
            };
            samples = self
                .sample_reactions(
                    &samples.iter().filter_map(select_valid_endpoint).collect_vec(),
                    1,
                    options,
                )?
                .concat();
        }
        samples.retain(|[reactant, _, product]| {
            (reactant.is_known || is_valid_endpoint(reactant)) && is_valid_endpoint(product)
        });

        let reactions: Vec<_> = samples.par_iter().filter_map(SampledReaction::new).collect();
        let confidences =
            self.score_samples(&reactions.iter().map(|sample| (&sample.reaction, &sample.ts)).collect_vec())?;
        let sample_counts = reactions.iter().counts_by(SampledReaction::compute_mechanism_key);
        let ranked = reactions.into_iter().zip(confidences).sorted_by(|a, b| b.1.total_cmp(&a.1));
        let distinct = ranked.unique_by(|(sample, _)| sample.compute_mechanism_key()).take(options.guesses);
        let discoveries: Vec<_> = distinct
            .map(|(sample, confidence)| {
                self.create_discovery(sample_counts[&sample.compute_mechanism_key()], sample, confidence)
            })
            .try_collect()?;
        if discoveries.is_empty() {
            bail!(
                "none of {sampled} samples is a one-step reaction with valid valences: request more samples, or use another seed"
            );
        }
        Ok(Exploration { discoveries, sampled, sane: samples.len() })
    }

    fn create_discovery(
        &self,
        samples: usize,
        SampledReaction { reaction, ts, changes }: SampledReaction,
        confidence: f64,
    ) -> Result<Discovery> {
        let mapper = Mapper::new(&reaction, Mapping::Given, &[], &[])?;
        let candidate = MappingCandidate::new((0..ts.atom_count()).collect(), changes);
        let mapped = MappedReaction::new(&mapper, candidate, reaction.state, false);
        let ts = mapped.assemble_structure(&reaction.reactant, &ts.select_atoms(&mapped.atoms).positions)?;
        let guess = mapped.create_guess(&reaction, &mapper.reactant, &self.model.domain, ts, confidence);
        Ok(Discovery { reaction, guess, samples })
    }
}

fn create_objects(reactant: &Object) -> Objects {
    let unknown = Object::new_generated(&reactant.structure);
    [reactant.clone(), unknown.clone(), unknown]
}

fn is_valid_endpoint(endpoint: &Object) -> bool {
    endpoint.structure.check_positions().is_ok()
        && has_valid_valences(&Endpoint::new(endpoint.structure.clone()))
}

impl SampledReaction {
    /// `None` unless the sample is one step to another compound that preserves the other stereo elements.
    fn new([reactant, ts, product]: &Objects) -> Option<Self> {
        let reactant = Endpoint::new(reactant.structure.clone());
        let reactant_proximity = compute_intramolecular_proximity(&reactant);
        ts.structure.check_positions().ok()?;
        let (ts, _) = assign_atom_order(&ts.structure, &reactant.structure, &reactant_proximity);
        let (product, _) = assign_atom_order(
            &product.structure,
            &reactant.structure,
            &((reactant_proximity + compute_proximity(&ts)) / 2.0),
        );
        let product_graph = Endpoint::new(product.clone()).graph;
        let changes = BondChanges::from_graphs(&reactant.graph, &product_graph);
        let [(ts, ts_keeps_stereo), (product, keeps_stereo)] =
            [ts, product].map(|endpoint| match_chirality(&endpoint, &reactant, &product_graph));
        let product =
            product.with_positions(alignment::superimpose(&product.positions, reactant.positions()));
        let is_new = compute_species_key(&reactant) != compute_species_key(&Endpoint::new(product.clone()));
        (is_new && ts_keeps_stereo && keeps_stereo && changes.is_one_step(&reactant)).then_some(Self {
            reaction: Reaction::from_parts(reactant.structure, product, NEUTRAL_SINGLET),
            ts,
            changes,
        })
    }

    /// Equal for samples with one mechanism between the same compounds, in either direction.
    fn compute_mechanism_key(&self) -> Vec<(Vec<u64>, Vec<[u64; 2]>)> {
        let compute_endpoint_key = |endpoint: &Structure| {
            let endpoint = Endpoint::new(endpoint.clone());
            let bonds = self
                .changes
                .compute_mechanism_key(&endpoint.compute_symmetry_classes())
                .into_iter()
                .map(|(_, classes)| classes);
            (compute_species_key(&endpoint), bonds.sorted().collect())
        };
        [&self.reaction.reactant, &self.reaction.product]
            .into_iter()
            .map(compute_endpoint_key)
            .sorted()
            .collect()
    }
}

/// Equal for endpoints with isomorphic bond graphs.
fn compute_species_key(endpoint: &Endpoint) -> Vec<u64> {
    endpoint.compute_symmetry_classes().into_iter().sorted().collect()
}
