//! Random augmentation of a reaction: direction, conformers, noise, cropping and a wrong mapping.

use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::chemistry::{Point, gather};
use crate::conformers::{side_chains, torsions};
use crate::mapping::{Mapper, Mapping, MappingCandidate};
use crate::models::input::{Level, ModelInput};
use crate::pipeline::cropping;
use crate::pipeline::shortlist::select_shortlist;
use crate::random::{add_gaussian_noise, sample_log_uniform};
use crate::training::data_loader::Example;

/// Probability that the input includes the relative placement of a complex's molecules.
const PLACEMENT_PROBABILITY: f64 = 0.2;
/// Probability that a reaction of any level is presented as DFT, so that chemistry known only from a
/// semiempirical method is also learned for the DFT level.
const LEVEL_MASKING_PROBABILITY: f64 = 0.25;
/// Probability that the endpoints' torsions are randomized.
const TORSION_RANDOMIZATION_PROBABILITY: f64 = 0.3;
/// In kcal/mol above the reaction's lowest transition state. Random conformers should map to the lowest
/// one, so the endpoints of a transition state above this keep their torsions.
const MAX_RELATIVE_ENERGY: f64 = 1.5;
/// Probability that an endpoint gets coordinate noise. Noise-free endpoints teach exact bond lengths.
const INPUT_NOISE_PROBABILITY: f64 = 0.6;
/// A reaction is cropped to an atom count sampled from this range, since cost grows as its cube.
const CROP_SIZE_RANGE: (f64, f64) = (24.0, cropping::MAX_NETWORK_ATOMS as f64);
/// In Å: the range of the standard deviation of the noise that the refiner learns to remove.
const REFINER_NOISE_RANGE: (f64, f64) = (0.05, 1.5);
/// Probability that an example includes a wrong atom mapping, to be ranked below the true one.
const WRONG_MAPPING_PROBABILITY: f64 = 0.4;

pub struct AugmentedExample {
    pub input: ModelInput,
    pub wrongly_mapped_input: Option<ModelInput>,
    /// Whether the network runs from the product to the reactant.
    pub is_backward: bool,
    pub ts: Vec<Point>,
    /// The reaction's true level, which `input` may mask.
    pub level: Level,
    /// In kcal/mol, in the direction of `is_backward`.
    pub barrier: Option<f32>,
    pub noised_ts: Vec<Point>,
    /// In Å: the standard deviation of the noise in `noised_ts`.
    pub ts_noise: f32,
}

pub struct Augmenter<'a> {
    examples: &'a [Example],
    /// For each example, the product permutations that the mapping search shortlists beside the true one.
    wrong_permutations: Vec<Vec<Vec<usize>>>,
    /// In Å: the largest standard deviation of the noise on the endpoints.
    max_input_noise: f64,
}

impl<'a> Augmenter<'a> {
    pub fn new(examples: &'a [Example], max_input_noise: f64) -> Self {
        let wrong_permutations = examples.par_iter().map(find_wrong_permutations).collect();
        Self { examples, wrong_permutations, max_input_noise }
    }

    pub fn get_example_count(&self) -> usize {
        self.examples.len()
    }

    pub fn augment_example(&self, index: usize, rng: &mut ChaCha8Rng) -> AugmentedExample {
        let Example { input, ts, energies, .. } = &self.examples[index];
        let (mut input, mut ts, level) = (input.clone(), ts.clone(), input.level);
        let is_backward: bool = rng.random();

        let has_random_torsions = energies.above_lowest.unwrap_or(0.0) < MAX_RELATIVE_ENERGY
            && rng.random_bool(TORSION_RANDOMIZATION_PROBABILITY);
        if has_random_torsions {
            torsions::randomize_torsions(&mut input.endpoints, rng);
        }
        for (endpoint, uses_placement) in input.endpoints.iter_mut().zip(&mut input.uses_placement) {
            *uses_placement =
                !has_random_torsions && rng.random_bool(PLACEMENT_PROBABILITY) && endpoint.is_complex();
            if rng.random_bool(INPUT_NOISE_PROBABILITY) {
                let noise = self.max_input_noise * rng.random::<f64>();
                endpoint.structure.positions = add_gaussian_noise(endpoint.positions(), noise, rng);
            }
        }
        if rng.random_bool(LEVEL_MASKING_PROBABILITY) {
            input.level = Level::Dft;
        }

        let wrong_permutation =
            self.wrong_permutations[index].choose(rng).filter(|_| rng.random_bool(WRONG_MAPPING_PROBABILITY));
        let [reactant, product] = &input.endpoints;
        let mut wrongly_mapped_input = wrong_permutation.map(|permutation| ModelInput {
            endpoints: [reactant.clone(), product.select_atoms(permutation)],
            ..input.clone()
        });
        let max_atoms = sample_log_uniform(CROP_SIZE_RANGE.0, CROP_SIZE_RANGE.1, rng) as usize;
        if input.atom_count() > max_atoms {
            let reaction_center = cropping::find_reaction_center(&input.endpoints);
            let is_core_atom = cropping::select_core_atoms(reactant, &reaction_center, max_atoms);
            let core_atoms = is_core_atom.iter().positions(|&is_core| is_core).collect_vec();
            (input, ts, wrongly_mapped_input) = (input.crop(&core_atoms), gather(&ts, &core_atoms), None);
        }
        for input in wrongly_mapped_input.iter_mut().chain([&mut input]) {
            side_chains::copy_side_chain_conformers(&mut input.endpoints, None);
        }
        let ts_noise = sample_log_uniform(REFINER_NOISE_RANGE.0, REFINER_NOISE_RANGE.1, rng);
        AugmentedExample {
            input,
            wrongly_mapped_input,
            is_backward,
            noised_ts: add_gaussian_noise(&ts, ts_noise, rng),
            ts,
            level,
            barrier: energies.barriers[usize::from(is_backward)].map(|height| height as f32),
            ts_noise: ts_noise as f32,
        }
    }
}

fn find_wrong_permutations(example: &Example) -> Vec<Vec<usize>> {
    let Ok(mapper) = Mapper::new(&example.to_reaction(), Mapping::Search, &[], &[]) else {
        return Vec::new();
    };
    let shortlist =
        select_shortlist(&mapper, mapper.find_candidates(mapper.reactant.positions()).unwrap_or_default());
    // The true mapping, with the atoms outside the reaction center assigned as the search assigns them.
    let true_mapping = mapper.find_given_core_candidate();
    let classes = mapper.reactant.compute_symmetry_classes();
    let is_wrong = |candidate: &MappingCandidate| {
        !candidate.is_mirrored
            && true_mapping
                .as_ref()
                .is_some_and(|mapping| !mapping.is_symmetry_equivalent(candidate, &classes))
    };
    shortlist.into_iter().filter(is_wrong).map(|candidate| candidate.permutation).collect()
}
