//! The configuration of stereocenters and double bonds in a guess.

use itertools::Itertools;
use oard::{Mapping, NoteCode, Options, Structure};

use crate::support::*;

/// The sign of the volume in `structure` at each atom that has four neighbors in `before` and no `changed` bond.
fn compute_chiralities(structure: &Structure, before: &Structure, changed: &[[usize; 2]]) -> Vec<bool> {
    let bonds = list_bonds(before);
    let unchanged_atoms = (0..before.elements().len()).filter(|atom| !changed.concat().contains(atom));
    let neighbors = |atom: usize| {
        bonds.iter().filter(|bond| bond.contains(&atom)).map(|[i, j]| i + j - atom).collect_array()
    };
    unchanged_atoms
        .filter_map(neighbors)
        .map(|neighbors| compute_signed_volume(structure, neighbors) > 0.0)
        .collect()
}

#[test]
fn unchanged_centers_keep_the_chirality_of_the_reactant_in_every_guess() {
    for (id, guesses) in [("chiral", 6), ("trans", 6), ("steroid", 1)] {
        let given = read_named_reaction(id);
        for reaction in [
            replace_endpoints(
                &given,
                create_mirror_image(given.reactant()),
                create_mirror_image(given.product()),
            ),
            given,
        ] {
            for guess in
                MODEL.generate(&reaction, &build_options(|options| options.guesses = guesses)).unwrap()
            {
                let (reactant, changed) = (reaction.reactant(), [guess.broken, guess.formed].concat());
                assert_eq!(
                    compute_chiralities(&guess.structure, reactant, &changed),
                    compute_chiralities(reactant, reactant, &changed),
                    "{id}"
                );
            }
        }
    }
}

#[test]
fn an_unchanged_double_bond_stays_trans() {
    for guess in
        MODEL.generate(&read_named_reaction("trans"), &build_options(|options| options.guesses = 4)).unwrap()
    {
        assert!(guess.structure.distance(0, 3) > 3.7);
    }
}

#[test]
fn a_reacting_center_inverts_or_retains_as_the_endpoints_show() {
    // Carbon 0 keeps atoms 3, 4 and its hydrogen; bromine 1 leaves and chlorine 2 enters.
    let is_retention = |id| {
        let reaction = read_named_reaction(id);
        let hydrogen = list_bonds(reaction.reactant()).into_iter().rfind(|bond| bond[0] == 0).unwrap()[1];
        let ts = generate_first_guess(&reaction).structure;
        compute_signed_volume(&ts, [3, 4, hydrogen, 1]) * compute_signed_volume(&ts, [3, 4, hydrogen, 2])
            > 0.0
    };
    assert!(!is_retention("sn2"));
    assert!(is_retention("sn2-retention"));

    let ts = generate_first_guess(&read_named_reaction("identity-sn2")).structure;
    assert!(ts.distance(1, 2) > 0.98 * (ts.distance(0, 1) + ts.distance(0, 2)), "backside attack");
}

#[test]
fn a_mirror_image_product_is_mirrored_with_a_note() {
    let reaction = read_named_reaction("chiral");
    let (expected, guess) = (
        generate_first_guess(&reaction),
        generate_first_guess(&replace_product(&reaction, create_mirror_image(reaction.product()))),
    );
    assert!(has_note(&guess, NoteCode::ProductMirrored) && !has_note(&expected, NoteCode::ProductMirrored));
    assert!(
        get_points(&guess.structure)
            .iter()
            .zip(get_points(&expected.structure))
            .all(|(a, b)| (a - b).norm() < 0.02)
    );

    let achiral = read_named_reaction("trans");
    assert!(!has_note(
        &generate_first_guess(&replace_product(&achiral, create_mirror_image(achiral.product()))),
        NoteCode::ProductMirrored
    ));
}

#[test]
fn another_stereoisomer_is_refused_with_the_atoms_named() {
    assert!(
        get_error_message(&read_named_reaction("epimer"), &Options::default())
            .contains("differs from the reactant at C2 (")
    );
    assert!(
        get_error_message(&read_named_reaction("trans-to-cis"), &build_mapping_options(Mapping::Search))
            .contains("at C2=C3 (")
    );
}

#[test]
fn a_non_minimal_mapping_is_used_if_the_minimal_one_gives_another_stereoisomer() {
    let reaction = read_reaction_from_set("tests/data/stereo-fallback.xyz", "xtb-206a5c65f5b9-0");
    let guess = generate_first_guess_with(&reaction, &build_mapping_options(Mapping::Search));
    assert_eq!((guess.broken.len(), guess.formed.len()), (2, 2));

    assert!(guess.notes.iter().any(|note| note.message.contains("another stereoisomer")));
}
