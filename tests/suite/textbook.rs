//! Named reactions, checked against textbook geometries. Their endpoints are force-field molecules in unrelated
//! conformers, and none is in the training data. Atoms count from 0 in the reactant's SMILES, which
//! `tests/data/make_from_smiles.py` has.

use std::ops::RangeInclusive;

use itertools::Itertools;
use oard::{Guess, NoteCode, Reaction, Structure};
use rand::seq::SliceRandom;

use crate::support::*;

const PERMUTATION_COUNT: u64 = 4;

/// Permutes the hydrogens of each atom at random.
fn permute_hydrogens(structure: &Structure, seed: u64) -> Structure {
    let (rng, bonds) = (&mut create_rng(seed), list_bonds(structure));
    let mut order = (0..structure.elements().len()).collect_vec();
    let on_hydrogen = bonds.iter().filter(|[_, j]| structure.elements()[*j].symbol() == "H");
    for (_, hydrogens) in on_hydrogen.map(|&[i, j]| (i, j)).into_group_map().into_iter().sorted() {
        let mut permuted = hydrogens.clone();
        permuted.shuffle(rng);
        hydrogens.into_iter().zip(permuted).for_each(|(index, hydrogen)| order[index] = hydrogen);
    }
    permute_atoms(structure, &order)
}

/// The reaction as built, with its product shuffled, and mapped under several permutations of its hydrogens.
fn build_variants(id: &str) -> Vec<Reaction> {
    let built = read_reaction_from_set("tests/data/textbook.xyz", id);
    let mapped = permute_atoms(built.product(), &generate_first_guess(&built).mapping);
    let permute = |seed| {
        let reactant = permute_hydrogens(built.reactant(), seed);
        replace_endpoints(&built, reactant, permute_hydrogens(&mapped, PERMUTATION_COUNT + seed))
    };
    let unmapped = replace_product(&built, shuffle_atoms(built.product(), &mut create_rng(0)));
    (0..PERMUTATION_COUNT).map(permute).chain([unmapped, built.clone()]).collect()
}

fn guess_variants(id: &str) -> Vec<Guess> {
    build_variants(id).iter().map(generate_first_guess).collect()
}

fn compute_angle(structure: &Structure, atoms: [usize; 3]) -> f64 {
    let [a, b, c] = atoms.map(|atom| get_points(structure)[atom]);
    (a - b).angle(&(c - b)).to_degrees()
}

fn compute_dihedral(structure: &Structure, atoms: [usize; 4]) -> f64 {
    let [a, b, c, d] = atoms.map(|atom| get_points(structure)[atom]);
    let axis = (c - b).normalize();
    let (near, far) = (axis.cross(&(a - b)), axis.cross(&(d - c)));
    axis.dot(&near.cross(&far)).atan2(near.dot(&far)).to_degrees()
}

#[track_caller]
fn assert_within(id: &str, quantity: &str, value: f64, range: RangeInclusive<f64>) {
    assert!(range.contains(&value), "{id}: {quantity} is {value:.2}, not in {range:?}");
}

#[track_caller]
fn assert_lengths(id: &str, guess: &Guess, bonds: &[[usize; 2]], range: RangeInclusive<f64>) {
    for &[i, j] in bonds {
        assert_within(id, &format!("{i}-{j}"), guess.structure.distance(i, j), range.clone());
    }
}

/// The donor, the hydrogen and the acceptor of the only hydrogen transfer.
#[track_caller]
fn find_hydrogen_transfer(id: &str, guess: &Guess) -> [usize; 3] {
    let on_hydrogen = |bonds: &[[usize; 2]]| {
        let found = bonds.iter().filter(|[_, j]| guess.structure.elements()[*j].symbol() == "H");
        *found
            .exactly_one()
            .unwrap_or_else(|_| panic!("{id}: expected exactly one bond to hydrogen in {bonds:?}"))
    };
    let ([from, hydrogen], [to, _]) = (on_hydrogen(&guess.broken), on_hydrogen(&guess.formed));
    [from, hydrogen, to]
}

#[test]
fn sn2_is_a_backside_attack() {
    for (id, [nucleophile, carbon, leaving]) in [
        ("finkelstein", [0, 2, 1]),
        ("walden-inversion", [0, 2, 1]),
        ("kolbe-nitrile", [0, 3, 2]),
        ("menshutkin", [0, 6, 5]),
        ("williamson", [0, 5, 4]),
        ("epoxide-opening", [0, 4, 3]),
    ] {
        for guess in guess_variants(id) {
            assert_eq!(
                (&guess.formed[..], &guess.broken[..]),
                (&[[nucleophile, carbon]][..], &[[leaving, carbon]][..])
            );
            assert_within(
                id,
                "the attack",
                compute_angle(&guess.structure, [nucleophile, carbon, leaving]),
                155.0..=180.0,
            );
        }
    }
}

#[test]
fn e2_is_anti_periplanar_from_a_gauche_reactant() {
    for (id, [leaving, alpha, beta]) in [("e2-hydroxide", [1, 2, 3]), ("e2-ethoxide", [3, 4, 5])] {
        for reaction in build_variants(id) {
            let guess = generate_first_guess(&reaction);
            let [from, proton, base] = find_hydrogen_transfer(id, &guess);
            assert_eq!((from, base), (beta, 0));
            let chain = [leaving, alpha, beta, proton];
            assert_within(
                id,
                "the reactant's torsion",
                compute_dihedral(reaction.reactant(), chain).abs(),
                40.0..=80.0,
            );
            assert_within(id, "the torsion", compute_dihedral(&guess.structure, chain).abs(), 150.0..=180.0);
            assert_within(
                id,
                "the angle at the proton",
                compute_angle(&guess.structure, [from, proton, base]),
                155.0..=180.0,
            );
        }
    }
}

#[test]
fn cope_and_claisen_are_three_three_shifts_through_a_chair() {
    for (id, ring) in [
        ("cope", [0, 1, 2, 6, 7, 8]),
        ("oxy-cope", [0, 1, 2, 6, 7, 8]),
        ("doering-roth", [0, 1, 2, 5, 8, 9]),
        ("claisen", [0, 1, 4, 5, 6, 8]),
        ("johnson-claisen", [0, 1, 4, 5, 6, 7]),
        ("aryl-claisen", [0, 7, 8, 9, 10, 11]),
    ] {
        for guess in guess_variants(id) {
            // The aryl ether's two ortho carbons are equivalent.
            let first = if id == "aryl-claisen" && guess.formed[0][0] == 6 { 6 } else { ring[0] };
            let ring = [&[first], &ring[1..]].concat();
            assert_eq!(
                (&guess.formed[..], &guess.broken[..]),
                (&[[first, ring[5]]][..], &[[ring[2], ring[3]]][..]),
                "{id}"
            );
            let torsions = ring.iter().copied().circular_tuple_windows();
            let torsions =
                torsions.map(|(a, b, c, d)| compute_dihedral(&guess.structure, [a, b, c, d])).collect_vec();
            let alternates =
                torsions.iter().circular_tuple_windows().all(|(a, b)| a * b < 0.0 && a.abs() > 30.0);
            assert!(alternates, "{id} is not a chair: {torsions:.0?}");
            assert_lengths(id, &guess, &guess.formed, 1.7..=2.5);
        }
    }
}

#[test]
fn endo_and_exo_are_kept() {
    let [bridge, substituent] = [4, 6];
    for diene in ["cyclopentadiene", "furan"] {
        for approach in ["endo", "exo"] {
            let id = &format!("{diene}-{approach}");
            for guess in guess_variants(id) {
                let distance = |atom| guess.structure.distance(atom, substituent);
                let lies_under_diene = distance(1).min(distance(2)) < distance(bridge);
                assert_eq!(lies_under_diene, approach == "endo", "{id}");
                assert_lengths(id, &guess, &guess.formed, 1.9..=2.6);
            }
        }
    }
}

#[test]
fn cycloadditions_form_both_bonds_at_once() {
    for (id, chain) in [("diels-alder", Some([0, 1, 3, 6])), ("huisgen", None)] {
        for guess in guess_variants(id) {
            assert_eq!((guess.formed.len(), guess.broken.len()), (2, 0), "{id}");
            assert_lengths(id, &guess, &guess.formed, 1.95..=2.5);
            match chain {
                Some(diene) => assert_within(
                    id,
                    "the diene",
                    compute_dihedral(&guess.structure, diene).abs(),
                    0.0..=20.0,
                ),
                None => {
                    assert_within(id, "the azide", compute_angle(&guess.structure, [0, 1, 2]), 125.0..=150.0)
                }
            }
        }
    }
}

#[test]
fn rings_open_and_close_at_the_usual_lengths() {
    for (id, bond, range) in [
        ("cyclobutene-opening", [0, 3], 2.0..=2.3),
        ("conrotatory-opening", [0, 5], 2.0..=2.3),
        ("hexatriene-closure", [0, 5], 2.05..=2.45),
        ("radical-5-exo", [0, 6], 2.05..=2.5),
    ] {
        for guess in guess_variants(id) {
            assert_eq!([&guess.broken[..], &guess.formed].concat(), [bond], "{id}");
            assert_lengths(id, &guess, &[bond], range.clone());
        }
    }
}

#[test]
fn a_transferred_hydrogen_lies_between_donor_and_acceptor() {
    for (id, expected_atoms, changes, min_angle) in [
        ("hydrogen-shift-1-5", [0, 7], 2, 120.0),
        ("carbonyl-ene", [0, 6], 3, 135.0),
        ("ester-pyrolysis", [6, 0], 3, 150.0),
        ("decarboxylation", [0, 5], 3, 145.0),
        ("hydrogen-abstraction", [2, 0], 2, 165.0),
    ] {
        for guess in guess_variants(id) {
            let [from, hydrogen, to] = find_hydrogen_transfer(id, &guess);
            assert_eq!(
                ([from, to], guess.broken.len() + guess.formed.len()),
                (expected_atoms, changes),
                "{id}"
            );
            assert_lengths(id, &guess, &[[from, hydrogen], [to, hydrogen]], 1.0..=1.65);
            assert_within(
                id,
                "the angle",
                compute_angle(&guess.structure, [from, hydrogen, to]),
                min_angle..=180.0,
            );
        }
    }
}

#[test]
fn hydroboration_goes_through_a_planar_four_membered_ring() {
    let id = "hydroboration";
    for guess in guess_variants(id) {
        let [boron, hydrogen, carbon] = find_hydrogen_transfer(id, &guess);
        assert_eq!((boron, carbon), (0, 2));
        assert_lengths(id, &guess, &[[boron, 1]], 1.6..=2.0);
        assert_within(
            id,
            "the ring",
            compute_dihedral(&guess.structure, [hydrogen, boron, 1, carbon]).abs(),
            0.0..=25.0,
        );
    }
}

#[test]
fn symmetric_endpoints_give_an_asynchronous_guess_only_where_the_saddle_is() {
    let compute_length_ratio = |reactant: &str, product: &str| {
        let guess = generate_first_guess(
            &Reaction::new(parse_structure(reactant), parse_structure(product), None, None).unwrap(),
        );
        let lengths = guess.broken.iter().map(|&[i, j]| guess.structure.distance(i, j));
        let (short, long) = lengths.sorted_by(f64::total_cmp).collect_tuple().unwrap();
        long / short
    };
    let formaldehyde = compute_length_ratio(
        "C 0 0 0; O 0 0 1.2; H 0.94 0 -0.58; H -0.94 0 -0.58",
        "C 0 0 0; O 0 0 1.13; H 0.37 0 -4; H -0.37 0 -4",
    );
    assert_within("formaldehyde", "the ratio of its C–H bonds", formaldehyde, 1.05..=1.6);
    let diimide = compute_length_ratio(
        "N -0.62 0 4; N 0.62 0 4; H -1 0 3.04; H 1 0 3.04; C -0.665 0 0; C 0.665 0 0; \
         H -1.23 0.92 0; H -1.23 -0.92 0; H 1.23 0.92 0; H 1.23 -0.92 0",
        "N -0.55 0 5; N 0.55 0 5; H -1.16 0 1.02; H 1.16 0 1.02; C -0.765 0 0; C 0.765 0 0; \
         H -1.16 0.88 -0.51; H -1.16 -0.88 -0.51; H 1.16 0.88 -0.51; H 1.16 -0.88 -0.51",
    );
    assert_within("diimide reduction", "the ratio of its N–H bonds", diimide, 1.0..=1.01);
}

#[test]
fn a_spectator_water_is_offered_as_a_relay() {
    for (id, water) in [("keto-enol-with-water", 7), ("pyridone-with-water", 10)] {
        for reaction in build_variants(id) {
            let guesses = MODEL.generate(&reaction, &build_options(|options| options.guesses = 2)).unwrap();
            assert_eq!(guesses.iter().map(|guess| guess.formed.len()).collect_vec(), [1, 2], "{id}");
            let relay = &guesses[1];
            assert!(
                [&relay.broken, &relay.formed].iter().all(|bonds| bonds.iter().any(|bond| bond[0] == water))
            );
            assert_lengths(id, relay, &[&relay.broken[..], &relay.formed].concat(), 1.0..=1.7);
        }
    }
}

#[test]
fn only_a_two_step_reaction_gets_the_not_one_step_note() {
    assert!(
        guess_variants("imine-formation-and-cope").iter().all(|guess| has_note(guess, NoteCode::NotOneStep))
    );
    for id in ["cope", "e2-hydroxide", "huisgen", "carbonyl-ene"] {
        assert!(!guess_variants(id).iter().any(|guess| has_note(guess, NoteCode::NotOneStep)), "{id}");
    }
}
