//! The endpoints, the reaction mode and the path.

use std::sync::LazyLock;

use itertools::Itertools;
use oard::handover::{Handover, MAX_IMAGES};
use oard::{Guess, NoteCode, Reaction, Structure};
use proptest::prelude::*;

use crate::support::*;

const TEXTBOOK: [&str; 10] = [
    "cope",
    "identity-sn2",
    "sn2",
    "sn2-retention",
    "water-relay",
    "claisen",
    "chiral",
    "two-steps",
    "abstraction",
    "steroid",
];

/// Linear and planar molecules, single atoms, and a step that changes no bond.
pub fn list_edge_cases() -> Vec<(String, Reaction)> {
    let ammonia = parse_structure("N 0 0 0.38; H 0.94 0 0; H -0.47 0.814 0; H -0.47 -0.814 0");
    let inverted = transform_positions(&ammonia, |_, point| Point::new(point.x, point.y, -point.z));
    let endpoints = [
        ("linear", "H -1.07 0 0; C 0 0 0; N 1.15 0 0", "H 2.17 0 0; C 0 0 0; N 1.17 0 0", 1),
        ("exchange", "H 0 0 0; H 0.74 0 0; H 5 0 0", "H -5 0 0; H 0 0 0; H 0.74 0 0", 2),
        ("atoms", "H 0 0 0; Cl 6 0 0", "H 0 0 0; Cl 1.28 0 0", 1),
        (
            "planar",
            "C 0 0 0; O 1.2 0 0; H -0.58 0.94 0; H -0.58 -0.94 0",
            "C 0 0 0; O 1.13 0 0; H -4 0.37 0; H -4 -0.37 0",
            1,
        ),
    ];
    let build_reaction = |(name, reactant, product, multiplicity): (&str, _, _, _)| {
        (
            name.to_owned(),
            Reaction::new(parse_structure(reactant), parse_structure(product), None, Some(multiplicity))
                .unwrap(),
        )
    };
    let inversion = ("inversion".to_owned(), Reaction::new(ammonia, inverted, None, None).unwrap());
    endpoints.into_iter().map(build_reaction).chain([inversion]).collect()
}

struct Fixture {
    name: String,
    reaction: Reaction,
    guess: Guess,
    handover: Handover,
}

impl Fixture {
    fn new((name, reaction): (String, Reaction)) -> Self {
        let guess = generate_first_guess(&reaction);
        Self { handover: Handover::new(&reaction, &guess).unwrap(), name, reaction, guess }
    }
}

static FIXTURES: LazyLock<Vec<Fixture>> = LazyLock::new(|| {
    let computed = read_references(REACTIONS).into_iter().map(|reference| (reference.id, reference.reaction));
    let textbook = TEXTBOOK.map(|name| (name.to_owned(), read_named_reaction(name)));
    computed.chain(textbook).chain(list_edge_cases()).map(Fixture::new).collect()
});

fn compute_rmsd_in_place(a: &Structure, b: &Structure) -> f64 {
    let squares = get_points(a).into_iter().zip(get_points(b)).map(|(a, b)| (a - b).norm_squared());
    (squares.sum::<f64>() / a.elements().len() as f64).sqrt()
}

fn sum_radii(structure: &Structure, [i, j]: [usize; 2]) -> f64 {
    structure.elements()[i].radius() + structure.elements()[j].radius()
}

fn list_pairs(structure: &Structure) -> impl Iterator<Item = [usize; 2]> {
    (0..structure.elements().len()).array_combinations()
}

/// Compares the bond graph, bond lengths and 1–3 distances, and the chirality of each tetrahedral atom.
fn assert_same_molecules(name: &str, endpoint: &Structure, given: &Structure) {
    let given_bonds = list_bonds(given);
    assert_eq!(
        (endpoint.elements(), list_bonds(endpoint)),
        (given.elements(), given_bonds.clone()),
        "{name}"
    );
    for center in 0..given.elements().len() {
        let incident = given_bonds.iter().filter(|bond| bond.contains(&center));
        let neighbors = incident.map(|[i, j]| i + j - center).collect_vec();
        let get_change = |i: usize, j: usize| (endpoint.distance(i, j) - given.distance(i, j)).abs();
        assert!(neighbors.iter().all(|&atom| get_change(center, atom) < 0.03), "{name}: {center}");
        assert!(
            neighbors.iter().array_combinations().all(|[&i, &j]| get_change(i, j) < 0.1),
            "{name}: {center}"
        );
        if let Ok(atoms) = <[usize; 4]>::try_from(neighbors) {
            assert!(
                (compute_signed_volume(endpoint, atoms) / compute_signed_volume(given, atoms) - 1.0).abs()
                    < 0.1,
                "{name}: {center}"
            );
        }
    }
}

#[test]
fn the_endpoints_are_the_given_compounds_near_the_guess_without_clashes() {
    for Fixture { name, reaction, guess, handover } in &*FIXTURES {
        let product = permute_atoms(reaction.product(), &guess.mapping);
        let product =
            if has_note(guess, NoteCode::ProductMirrored) { create_mirror_image(&product) } else { product };
        for (endpoint, given) in handover.ends().iter().zip([reaction.reactant(), &product]) {
            assert_same_molecules(name, endpoint, given);
            // The steroid's guess inverts a center of its reactant, which therefore keeps its conformer.
            assert!(compute_rmsd_in_place(endpoint, &guess.structure) < 2.0 || name == "steroid", "{name}");
            for pair @ [i, j] in list_pairs(endpoint) {
                let min_distance = given.distance(i, j).min(sum_radii(endpoint, pair) + 0.8) - 0.1;
                assert!(endpoint.distance(i, j) > min_distance, "{name}: {pair:?}");
            }
        }
    }
}

#[test]
fn molecules_in_the_conformer_of_the_guess_are_moved_rigidly_into_contact() {
    let Fixture { guess, handover, .. } = Fixture::new((String::new(), read_example_reaction()));
    let (endpoint, given) =
        (&handover.ends()[1], permute_atoms(read_example_reaction().product(), &guess.mapping));
    let mut molecule_labels = (0..given.elements().len()).collect_vec();
    for [i, j] in list_bonds(&given).repeat(given.elements().len()) {
        let label = molecule_labels[i].min(molecule_labels[j]);
        (molecule_labels[i], molecule_labels[j]) = (label, label);
    }
    for pair @ [i, j] in list_pairs(endpoint) {
        match molecule_labels[i] == molecule_labels[j] {
            true => assert!((endpoint.distance(i, j) - given.distance(i, j)).abs() < 1e-9, "{pair:?}"),
            false => assert!(endpoint.distance(i, j) > sum_radii(endpoint, pair) + 1.3, "{pair:?}"),
        }
    }
}

#[test]
fn extended_endpoints_fold_into_the_conformer_of_the_guess() {
    let Fixture { reaction, guess, handover, .. } = Fixture::new((
        String::new(),
        read_reaction_from_set("tests/handover/extended-claisen.xyz", "claisen"),
    ));
    let [[i, j], [k, l]] = [guess.formed[0], guess.broken[0]];
    let given_product = permute_atoms(reaction.product(), &guess.mapping);
    let [reactant, product] = handover.ends();
    assert!(reaction.reactant().distance(i, j) > 4.0 && reactant.distance(i, j) < 3.5);
    assert!(product.distance(k, l) < 3.5);
    assert_same_molecules("reactant", reactant, reaction.reactant());
    let is_mirrored = has_note(&guess, NoteCode::ProductMirrored);
    assert_same_molecules(
        "product",
        product,
        &if is_mirrored { create_mirror_image(&given_product) } else { given_product },
    );
    for endpoint in handover.ends() {
        assert!(compute_rmsd_in_place(endpoint, &guess.structure) < 1.0);
    }
}

#[test]
fn a_saddle_keeps_its_mode_and_its_path_is_resampled_evenly() {
    let Fixture { reaction, guess, handover, .. } = Fixture::new((String::new(), read_example_reaction()));
    let reversed_mode = handover.mode().into_iter().map(|row| row.map(|value| -3.0 * value)).collect_vec();
    let from_saddle = || {
        Handover::from_saddle(
            guess.structure.clone(),
            handover.ends().clone(),
            reaction.state(),
            &reversed_mode,
        )
        .unwrap()
    };
    assert!(
        from_saddle()
            .mode()
            .concat()
            .iter()
            .zip_eq(handover.mode().concat())
            .all(|(a, b)| (a - b).abs() < 1e-9)
    );

    let translate =
        |x: f64| transform_positions(&guess.structure, |_, point| point + Point::new(x, 0.0, 0.0));
    let images = [-2.0, -1.9, -1.9, 0.0, 0.1, 2.5, 4.0].map(translate).to_vec();
    let path = from_saddle().with_path(images.clone(), 3).unwrap().path(7).unwrap();
    assert_eq!(path.ts, 2);
    for (image, x) in path.images.iter().zip_eq(-2..=4) {
        assert!(compute_rmsd_in_place(image, &translate(x.into())) < 1e-9, "{x}");
    }
    assert!(from_saddle().with_path(images, 6).is_err());
    assert!(from_saddle().with_hessian(&[0.0; 9]).is_err());
}

#[test]
fn the_nucleophile_is_placed_opposite_the_leaving_group() {
    let Fixture { guess, handover, .. } = Fixture::new((String::new(), read_named_reaction("sn2")));
    assert_eq!((&guess.broken[..], &guess.formed[..]), (&[[0, 1]][..], &[[0, 2]][..]));
    for endpoint in handover.ends().each_ref().map(get_points) {
        assert!((endpoint[1] - endpoint[0]).angle(&(endpoint[2] - endpoint[0])).to_degrees() > 120.0);
    }
}

#[test]
fn a_mirrored_product_is_exported_with_the_reactants_chirality() {
    let reaction = read_named_reaction("chiral");
    let [plain, flipped] = [reaction.product().clone(), create_mirror_image(reaction.product())]
        .map(|product| Fixture::new((String::new(), replace_product(&reaction, product))));
    assert_ne!(
        has_note(&plain.guess, NoteCode::ProductMirrored),
        has_note(&flipped.guess, NoteCode::ProductMirrored)
    );
    assert!(compute_rmsd_in_place(&plain.handover.ends()[1], &flipped.handover.ends()[1]) < 0.01);
}

#[test]
fn a_spectator_keeps_its_position_in_the_guess() {
    let with_water = |endpoint: &Structure, x: f64| {
        let water = parse_structure("O 0 0 0.12; H 0 0.76 -0.47; H 0 -0.76 -0.47");
        Structure::join(&[
            endpoint.clone(),
            transform_positions(&water, |_, point| point + Point::new(x, 0.0, 0.0)),
        ])
        .unwrap()
    };
    let reaction = replace_endpoints(
        &read_example_reaction(),
        with_water(&read_geometry(REACTANT), 8.0),
        with_water(&read_geometry(PRODUCT), -30.0),
    );
    let Fixture { guess, handover, .. } = Fixture::new((String::new(), reaction));
    for image in handover.path(7).unwrap().images {
        assert!(
            (11..14)
                .all(|atom| (get_points(&image)[atom] - get_points(&guess.structure)[atom]).norm() < 0.05)
        );
    }
    assert!(handover.mode()[11..].iter().all(|&displacement| Point::from(displacement).norm() < 0.01));
}

#[test]
fn the_mode_is_a_unit_vibration_toward_the_product() {
    for Fixture { name, guess, handover, .. } in &*FIXTURES {
        let (mode, positions) =
            (handover.mode().into_iter().map(Point::from).collect_vec(), get_points(&guess.structure));
        assert!((mode.iter().map(Point::norm_squared).sum::<f64>() - 1.0).abs() < 1e-9, "{name}");
        assert!(mode.iter().sum::<Point>().norm() < 1e-6, "{name}");
        assert!(
            positions
                .iter()
                .zip(&mode)
                .map(|(position, displacement)| position.cross(displacement))
                .sum::<Point>()
                .norm()
                < 1e-6,
            "{name}"
        );

        let stretch =
            |&[i, j]: &[usize; 2]| (positions[i] - positions[j]).normalize().dot(&(mode[i] - mode[j]));
        let [broken, formed] =
            [&guess.broken, &guess.formed].map(|bonds| bonds.iter().map(stretch).sum::<f64>());
        assert!(broken - formed > 0.3 || name == "inversion", "{name}: {broken} {formed}");
        let [reactant, product] = handover.ends().each_ref().map(get_points);
        assert!(
            (0..mode.len()).map(|k| mode[k].dot(&(product[k] - reactant[k]))).sum::<f64>() > 0.0,
            "{name}"
        );
    }
}

#[test]
fn the_mode_of_an_sn2_is_the_carbon_moving_between_the_halogens() {
    let Fixture { guess, handover, .. } = Fixture::new((String::new(), read_named_reaction("identity-sn2")));
    let ([leaving, entering], positions) = ([guess.broken[0], guess.formed[0]], get_points(&guess.structure));
    let carbon = *leaving.iter().find(|atom| entering.contains(atom)).unwrap();
    let axis = (positions[entering[0] + entering[1] - carbon] - positions[carbon]).normalize();
    assert!(Point::from(handover.mode()[carbon]).dot(&axis) > 0.6);
}

#[test]
fn a_path_is_smooth_keeps_its_bonds_and_has_no_clash() {
    // 45 images exceed the length of one elastic band. They also resolve the planar geometry of an
    // inverting carbon, whose bonds lengthen by up to 0.2 Å, so the two such paths are checked with 15.
    let has_no_inversion = |fixture: &&Fixture| !["chiral", "steroid"].contains(&fixture.name.as_str());
    let long_paths = FIXTURES.iter().filter(has_no_inversion).map(|fixture| (fixture, 45));
    for (Fixture { name, guess, handover, .. }, count) in
        FIXTURES.iter().map(|fixture| (fixture, 15)).chain(long_paths)
    {
        let (path, [reactant, product]) = (handover.path(count).unwrap(), handover.ends());
        let fixed = [reactant, &guess.structure, product];
        assert_eq!([0, path.ts, count - 1].map(|image| &path.images[image]), fixed, "{name}");

        let steps =
            path.images.iter().tuple_windows().map(|(a, b)| compute_rmsd_in_place(a, b)).collect_vec();
        let mean = steps.iter().sum::<f64>() / steps.len() as f64;
        assert!(steps.iter().all(|&step| step < 2.5 * mean), "{name}: {steps:?}");
        for (image, pair @ [i, j]) in path.images.iter().cartesian_product(list_pairs(reactant).collect_vec())
        {
            let lengths = fixed.map(|frame| frame.distance(i, j));
            let (shortest, longest) = lengths.into_iter().minmax().into_option().unwrap();
            let length = image.distance(i, j);
            assert!(
                length > shortest.min(sum_radii(image, pair) + 1.0) - 0.15,
                "{name}: {pair:?} {length} {lengths:?}"
            );
            assert!(
                longest > 1.25 * sum_radii(image, pair) || length < longest + 0.1,
                "{name}: {pair:?} {length} {lengths:?}"
            );
        }
    }
}

#[test]
fn invalid_arguments_are_refused() {
    let Fixture { guess, handover, .. } = &FIXTURES[0];
    for images in [0, 2, MAX_IMAGES + 1, usize::MAX] {
        assert!(handover.path(images).unwrap_err().to_string().contains("from 3 to 200"));
    }
    assert!(
        Handover::new(&read_named_reaction("cope"), guess)
            .unwrap_err()
            .to_string()
            .contains("not one of this reaction")
    );
    let mut repeated = generate_first_guess(&read_example_reaction());
    repeated.mapping[1] = repeated.mapping[0];
    assert!(Handover::new(&read_example_reaction(), &repeated).is_err());
}

proptest! {
    #![proptest_config(create_seeded_config(24))]

    #[test]
    fn a_path_has_the_requested_number_of_images(index in 0..20usize, images in 3..40usize) {
        let Fixture { guess, handover, .. } = &FIXTURES[index];
        let path = handover.path(images).unwrap();
        prop_assert_eq!(path.images.len(), images);
        prop_assert!((1..images - 1).contains(&path.ts) && path.images[path.ts] == guess.structure);
    }

    #[test]
    fn the_placement_of_the_products_molecules_has_no_effect(index in 0..20usize, seed: u64) {
        let Fixture { reaction, guess, handover, .. } = &FIXTURES[index];
        let scattered_reaction = replace_product(reaction, scatter_molecules(reaction.product(), &mut create_rng(seed)));
        let actual = Handover::new(&scattered_reaction, guess).unwrap();
        prop_assert!(compute_rmsd_in_place(&actual.ends()[1], &handover.ends()[1]) < 0.02);
        let overlap: f64 = actual.mode().concat().iter().zip(handover.mode().concat()).map(|(a, b)| a * b).sum();
        prop_assert!(overlap > 0.999);
    }
}
