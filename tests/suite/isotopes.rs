//! Isotopes map to themselves, and do not affect the network.

use itertools::Itertools;
use oard::{Guess, Mapping, NoteCode, Options, Reaction, Structure};
use proptest::prelude::*;
use rand::RngExt;

use crate::support::*;

/// Sets the mass number of each of `atoms`.
fn label_atoms(structure: &Structure, atoms: &[usize], mass_number: u16) -> Structure {
    let mut mass_numbers = structure.mass_numbers().to_vec();
    atoms.iter().for_each(|&atom| mass_numbers[atom] = mass_number);
    structure.clone().with_mass_numbers(&mass_numbers).unwrap()
}

fn label_reaction(reaction: &Reaction, [before, after]: [&[usize]; 2], mass_number: u16) -> Reaction {
    replace_endpoints(
        reaction,
        label_atoms(reaction.reactant(), before, mass_number),
        label_atoms(reaction.product(), after, mass_number),
    )
}

fn preserves_isotopes(reaction: &Reaction, guess: &Guess) -> bool {
    let mapped = guess.mapping.iter().map(|&atom| reaction.product().mass_numbers()[atom]).collect_vec();
    mapped == reaction.reactant().mass_numbers() && mapped == guess.structure.mass_numbers()
}

#[test]
fn deuterium_is_transferred_only_if_the_product_shows_it() {
    // Reactant atom 8 is on the methyl group. Product atom 2 is on ethylene, and 9 on the oxygen.
    for (product_atom, is_transferred) in [(2, false), (9, true)] {
        let reaction = label_reaction(&read_example_reaction(), [&[8], &[product_atom]], 2);
        for mode in [Mapping::Auto, Mapping::Search] {
            let guesses = MODEL
                .generate(&reaction, &build_options(|options| (options.mapping, options.guesses) = (mode, 4)))
                .unwrap();
            assert!(guesses.iter().all(|guess| preserves_isotopes(&reaction, guess)));
            assert_eq!((guesses[0].broken.len(), guesses[0].broken.contains(&[4, 8])), (2, is_transferred));
            assert!(
                compute_rmsd(&guesses[0].structure, &read_geometry(SADDLE)) < 0.15
                    && guesses[0].barrier.is_some()
            );
        }
    }
}

#[test]
fn an_order_that_changes_an_isotope_is_not_a_mapping() {
    // The input order maps atom 0 to itself, but the product has the label on atom 1.
    let reaction = label_reaction(&read_named_reaction("cope"), [&[0], &[1]], 13);
    assert!(
        get_error_message(&reaction, &build_mapping_options(Mapping::Given))
            .contains("atom 1 is C-13 in the reactant and C in the product")
    );
    let guess = generate_first_guess(&reaction);
    assert!(!guess.mapping_given && preserves_isotopes(&reaction, &guess));
}

#[test]
fn a_label_reveals_a_degenerate_rearrangement() {
    let reaction = label_reaction(&read_named_reaction("cope"), [&[0], &[0]], 13);
    let guess = generate_first_guess_with(&reaction, &build_mapping_options(Mapping::Search));
    assert!(preserves_isotopes(&reaction, &guess) && guess.formed.len() == 1 && guess.broken == [[2, 3]]);
}

#[test]
fn a_chd_group_is_a_stereocenter() {
    let reaction = read_named_reaction("steroid");
    let (guess, reactant_bonds) = (generate_first_guess(&reaction), list_bonds(reaction.reactant()));
    let reacting_atoms = [guess.broken, guess.formed].concat().concat();
    let is_hydrogen = |atom: usize| reaction.reactant().elements()[atom].symbol() == "H";
    let find_methylene = |carbon: usize| {
        let hydrogens = reactant_bonds.iter().filter(|bond| bond[0] == carbon && is_hydrogen(bond[1]));
        hydrogens.map(|bond| bond[1]).collect_array::<2>()
    };
    let is_remote =
        |&atom: &usize| reacting_atoms.iter().all(|&other| reaction.reactant().distance(atom, other) > 5.0);
    let [first, second] = (0..guess.mapping.len()).filter(is_remote).find_map(find_methylene).unwrap();
    let label = |partner: usize| label_reaction(&reaction, [&[first], &[guess.mapping[partner]]], 2);
    assert!(!has_note(&generate_first_guess(&label(first)), NoteCode::ProductMirrored));
    assert!(get_error_message(&label(second), &Options::default()).contains("another stereoisomer"));
}

#[test]
fn a_fully_deuterated_reaction_has_the_geometry_of_the_unlabeled_one() {
    let unlabeled = read_example_reaction();
    let [before, after] = [unlabeled.reactant(), unlabeled.product()].map(|structure| {
        structure.elements().iter().positions(|element| element.symbol() == "H").collect_vec()
    });
    assert!(
        compute_rmsd(
            &generate_first_guess(&label_reaction(&unlabeled, [&before, &after], 2)).structure,
            &generate_first_guess(&unlabeled).structure
        ) < 0.01
    );
}

proptest! {
    #![proptest_config(create_seeded_config(48))]

    #[test]
    fn random_labels_map_to_themselves(index: prop::sample::Index, seed: u64) {
        let (reaction, rng) = (index.get(&read_references(REACTIONS)).reaction.clone(), &mut create_rng(seed));
        let sample_label = |element: &oard::Element| match element.symbol() {
            "H" => [0, 0, 2, 3][rng.random_range(0..4)],
            "C" => [0, 0, 13][rng.random_range(0..3)],
            _ => 0,
        };
        let labels = reaction.reactant().elements().iter().map(sample_label).collect_vec();
        let [reactant, product] = [reaction.reactant(), reaction.product()].map(|structure| structure.clone().with_mass_numbers(&labels).unwrap());
        let labeled = replace_endpoints(&reaction, reactant, product);
        let [found, given] = [Mapping::Search, Mapping::Given].map(|mode| generate_first_guess_with(&labeled, &build_mapping_options(mode)));
        prop_assert!(preserves_isotopes(&labeled, &found));
        prop_assert!(found.broken.len() + found.formed.len() <= given.broken.len() + given.formed.len());
    }
}
