//! Systems that are cropped to a core before the network sees them.

use itertools::Itertools;
use oard::{Options, Reaction, Structure};

use crate::support::*;

/// A straight alkane with a fluorine on carbon `site`. Its carbons come first.
fn build_fluoroalkane(carbons: usize, site: usize) -> Structure {
    let [c, h, f] = ["C", "H", "F"].map(|symbol| symbol.parse().unwrap());
    let get_sign = |k: usize| if k.is_multiple_of(2) { 1.0 } else { -1.0 };
    let carbon = |k: usize| Point::new(1.26 * k as f64, 0.44 * get_sign(k), 0.0);
    let substituents = (0..carbons).cartesian_product([1.0, -1.0]).map(|(k, face)| {
        let (element, length) = if (k, face) == (site, 1.0) { (f, 1.39) } else { (h, 1.09) };
        (element, carbon(k) + length * Point::new(0.0, 0.58 * get_sign(k), 0.81 * face))
    });
    let caps = [(0, -0.89), (carbons - 1, 0.89)]
        .map(|(k, x)| (h, carbon(k) + Point::new(x, -0.63 * get_sign(k), 0.0)));
    build_structure((0..carbons).map(|k| (c, carbon(k))).chain(substituents).chain(caps))
}

fn build_fluorine_shift(carbons: usize) -> Reaction {
    let product = shuffle_atoms(&build_fluoroalkane(carbons, carbons / 3 + 1), &mut create_rng(0));
    Reaction::new(build_fluoroalkane(carbons, carbons / 3), product, None, None).unwrap()
}

#[test]
fn a_long_chain_reacts_at_one_site_and_keeps_its_conformer_elsewhere() {
    for carbons in [30, 166] {
        let (reaction, site) = (build_fluorine_shift(carbons), carbons / 3);
        let (guess, reactant) = (generate_first_guess(&reaction), reaction.reactant());
        let reacting = guess.broken.iter().chain(&guess.formed).flatten().filter(|&&atom| atom < carbons);
        assert_eq!(reacting.copied().unique().sorted().collect_vec(), [site, site + 1]);

        let is_far = |&[i, _]: &[usize; 2]| i.abs_diff(site) > 2;
        let spans = (0..carbons - 3).map(|k| [k, k + 3]).filter(|[i, _]| i.abs_diff(site) > 12);
        for [i, j] in list_bonds(reactant).into_iter().filter(is_far).chain(spans) {
            assert!((guess.structure.distance(i, j) - reactant.distance(i, j)).abs() < 0.04, "{i}-{j}");
        }
    }
}

#[test]
fn a_side_chain_has_the_conformer_of_one_endpoint() {
    for (id, chain) in [("aryl-claisen", 10..19), ("tautomerisation", 4..13)] {
        let reaction = read_reaction_from_set("tests/data/large.xyz", id);
        let guess = generate_first_guess(&reaction);
        let select_chain = |structure: &Structure| permute_atoms(structure, &chain.clone().collect_vec());
        let endpoints =
            [reaction.reactant(), &permute_atoms(reaction.product(), &guess.mapping)].map(select_chain);
        let nearest = endpoints
            .iter()
            .map(|endpoint| compute_rmsd(endpoint, &select_chain(&guess.structure)))
            .fold(f64::MAX, f64::min);
        assert!(
            nearest < 0.3 * compute_rmsd(&endpoints[0], &endpoints[1]),
            "{id}: {nearest} of {}",
            compute_rmsd(&endpoints[0], &endpoints[1])
        );
    }
}

#[test]
fn a_cropped_guess_is_the_same_in_both_directions() {
    let forward = read_named_reaction("steroid");
    let backward = replace_endpoints(&forward, forward.product().clone(), forward.reactant().clone());
    assert!(
        compute_rmsd(
            &generate_first_guess(&forward).structure,
            &permute_atoms(
                &generate_first_guess(&backward).structure,
                &generate_first_guess(&forward).mapping
            )
        ) < 0.05
    );
}

#[test]
fn a_distortion_outside_the_core_lowers_the_confidence() {
    let reaction = build_fluorine_shift(40);
    let guess = generate_first_guess(&reaction);
    let confidence = |ts: &Structure| MODEL.confidence(&reaction, ts, &Options::default()).unwrap();
    let chain_end = get_points(&guess.structure)[39];
    let stretched = transform_positions(&guess.structure, |_, point| {
        point + Point::z() * if (point - chain_end).norm() < 12.0 { 6.0 } else { 0.0 }
    });
    approx::assert_abs_diff_eq!(confidence(&guess.structure), guess.confidence, epsilon = 0.05);
    assert!(confidence(&stretched) < 0.2 * guess.confidence);
}

#[test]
fn an_order_that_changes_hundreds_of_bonds_is_refused() {
    let reactant = build_fluoroalkane(100, 3);
    let order = (0..302).map(|atom| if atom < 100 { atom * 37 % 100 } else { atom }).collect_vec();
    let reaction = Reaction::new(reactant.clone(), permute_atoms(&reactant, &order), None, None).unwrap();
    assert!(
        get_error_message(&reaction, &build_mapping_options(oard::Mapping::Given))
            .contains("differ too much for one step")
    );
}

/// The corners of a truncated icosahedron, with bonds of 1.42 Å.
fn build_fullerene() -> Vec<Point> {
    let golden = (1.0 + 5f64.sqrt()) / 2.0;
    let corners =
        [[0.0, 1.0, 3.0 * golden], [1.0, 2.0 + golden, 2.0 * golden], [golden, 2.0, 2.0 * golden + 1.0]];
    let images = itertools::iproduct!(corners, 0..3, 0..8).map(|(corner, shift, signs)| {
        Point::from_fn(|axis, _| {
            corner[(axis + shift) % 3] * if signs >> axis & 1 == 1 { -0.71 } else { 0.71 }
        })
    });
    images.unique_by(|point| point.map(|x| (100.0 * x).round() as i32)).collect()
}

#[test]
fn a_fullerene_spectator_maps_to_itself() {
    let ([c, h], cage) = (["C", "H"].map(|symbol| symbol.parse().unwrap()), build_fullerene());
    let build_endpoint = |hydrogen: f64| {
        let molecule = [(h, hydrogen), (c, 0.0), ("N".parse().unwrap(), 1.16)]
            .map(|(element, x)| (element, Point::new(x, 9.0, 0.0)));
        build_structure(cage.iter().map(|&point| (c, point)).chain(molecule))
    };
    for seed in 0..4 {
        let guess = generate_first_guess(
            &Reaction::new(
                build_endpoint(-1.07),
                shuffle_atoms(&build_endpoint(2.16), &mut create_rng(seed)),
                None,
                None,
            )
            .unwrap(),
        );
        assert_eq!((guess.broken, guess.formed), (vec![[60, 61]], vec![[60, 62]]));
    }
}
