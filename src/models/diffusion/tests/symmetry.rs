//! The symmetries that the paper claims, on random weights.

use std::path::Path;

use nalgebra::Rotation3;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{DOUBLE, compute_relative_error, predict_vectors};
use crate::chemistry::{BondGraph, Point, gather};
use crate::io::read_structure;
use crate::models::diffusion::batch::{Object, Objects, TS};
use crate::models::diffusion::{LeftNetConfig, NoiseNetwork};
use crate::random::{add_gaussian_noise, create_rng};

const MAX_EQUAL_ERROR: f64 = 1e-7;
const MIN_DIFFERENT_ERROR: f64 = 1e-4;
const SEEDS: std::ops::Range<u64> = 0..3;

fn get_paper_config() -> LeftNetConfig {
    LeftNetConfig {
        channels: 16,
        layers: 2,
        radial: 8,
        clean_ends: false,
        velocity: false,
        anchored: false,
        ..LeftNetConfig::default()
    }
}

fn list_variants() -> [LeftNetConfig; 3] {
    [
        get_paper_config(),
        LeftNetConfig { clean_ends: true, velocity: true, ..get_paper_config() },
        LeftNetConfig::authors(16, 2, 8),
    ]
}

/// A reaction whose product is two molecules.
fn load_example(seed: u64) -> Objects {
    let mut objects = ["ethyl-formate", "ethyl-formate-ts", "ethylene-and-formic-acid"].map(|name| {
        let structure = read_structure(Path::new(&format!("examples/geometries/{name}.xyz"))).unwrap();
        Object::new_known(&structure.with_positions(add_gaussian_noise(
            &structure.positions,
            0.03,
            &mut create_rng(seed, 0),
        )))
    });
    objects[TS].is_known = false;
    objects
}

fn compute_outputs(config: LeftNetConfig, seed: u64, objects: &Objects) -> [Vec<Point>; 3] {
    let network = NoiseNetwork::new(config).unwrap();
    let rng = &mut create_rng(seed, 1);
    let mut weights = network.sample_weights(rng);
    weights.add_scaled(0.5, &network.layout.sample_weights(rng));
    predict_vectors(&network, &weights, std::slice::from_ref(objects), 0.3, DOUBLE).remove(0)
}

/// The relative error of equivariance under a random rigid transform of `atoms` of one object.
fn compute_equivariance_error(config: LeftNetConfig, seed: u64, object: usize, atoms: &[usize]) -> f64 {
    let rng = &mut create_rng(seed, 2);
    let [axis, shift] = [(); 2].map(|()| Point::from_fn(|_, _| rng.random_range(-2.0..2.0)));
    let (mut objects, rotation) = (load_example(seed), Rotation3::new(axis));
    let mut expected = compute_outputs(config, seed, &objects);
    for &atom in atoms {
        let position = &mut objects[object].structure.positions[atom];
        *position = rotation * *position + shift + Point::repeat(20.0);
        expected[object][atom] = rotation * expected[object][atom];
    }
    compute_relative_error(&compute_outputs(config, seed, &objects).concat(), &expected.concat())
}

#[test]
fn a_rigid_transform_of_one_object_rotates_only_its_output() {
    for (config, seed, object) in itertools::iproduct!(list_variants(), SEEDS, 0..3) {
        assert!(compute_equivariance_error(config, seed, object, &Vec::from_iter(0..11)) < MAX_EQUAL_ERROR);
    }
}

#[test]
fn each_molecule_of_a_known_endpoint_is_equivariant_separately() {
    for seed in SEEDS {
        let molecules = BondGraph::from_structure(&load_example(seed)[2].structure).find_molecules();
        assert_eq!(molecules.len(), 2);
        let [paper, velocity, authors] =
            list_variants().map(|config| compute_equivariance_error(config, seed, 2, &molecules[1]));
        assert!(
            paper < MAX_EQUAL_ERROR && velocity < MAX_EQUAL_ERROR && authors > MIN_DIFFERENT_ERROR,
            "{paper} {velocity} {authors}"
        );
    }
}

#[test]
fn reordering_an_objects_atoms_reorders_its_output() {
    for (config, seed, object) in itertools::iproduct!(list_variants(), SEEDS, 0..3) {
        // The authors' centering depends on the atom order if an object is over 10 Å wide, as this product is.
        if object == 2 && !config.free_molecules {
            continue;
        }
        let (mut objects, mut order) = (load_example(seed), Vec::from_iter(0..11));
        order.shuffle(&mut create_rng(seed, 3));
        let mut expected = compute_outputs(config, seed, &objects);
        objects[object].structure = objects[object].structure.select_atoms(&order);
        expected[object] = gather(&expected[object], &order);
        assert!(
            compute_relative_error(&compute_outputs(config, seed, &objects).concat(), &expected.concat())
                < MAX_EQUAL_ERROR
        );
    }
}

#[test]
fn swapping_the_endpoints_swaps_the_outputs_if_they_share_an_encoder() {
    for (config, seed) in itertools::iproduct!(list_variants(), SEEDS) {
        let mut objects = load_example(seed);
        let mut expected = compute_outputs(config, seed, &objects);
        objects.reverse();
        expected.reverse();
        let error =
            compute_relative_error(&compute_outputs(config, seed, &objects).concat(), &expected.concat());
        assert!(
            if config.shared_ends { error < MAX_EQUAL_ERROR } else { error > MIN_DIFFERENT_ERROR },
            "{error}"
        );
    }
}

#[test]
fn distorting_one_object_changes_all_three_outputs() {
    for (config, seed, object) in itertools::iproduct!(list_variants(), SEEDS, 0..3) {
        let mut objects = load_example(seed);
        let before = compute_outputs(config, seed, &objects);
        objects[object].structure.positions.iter_mut().for_each(|position| *position *= 0.9);
        let after = compute_outputs(config, seed, &objects);
        assert!(
            before
                .iter()
                .zip(&after)
                .all(|(before, after)| compute_relative_error(after, before) > 10.0 * MAX_EQUAL_ERROR)
        );
    }
}

#[test]
fn only_a_chiral_network_distinguishes_mirror_images() {
    for (config, seed) in itertools::iproduct!(list_variants(), SEEDS) {
        let mut objects = load_example(seed);
        let expected = crate::chemistry::mirrored(&compute_outputs(config, seed, &objects)[TS]);
        objects[TS].structure = objects[TS].structure.mirrored();
        let error = compute_relative_error(&compute_outputs(config, seed, &objects)[TS], &expected);
        assert!(if config.chiral { error > MIN_DIFFERENT_ERROR } else { error < MAX_EQUAL_ERROR }, "{error}");
    }
}
