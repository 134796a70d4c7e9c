//! When the input atom order is kept, and which mappings the search finds.

use itertools::Itertools;
use oard::io::Reference;
use oard::{Mapping, NoteCode, Options, Reaction, Structure};
use proptest::prelude::*;

use crate::support::*;

/// An all-anti alkane whose carbon `site` bears a hydroxyl group.
fn build_alcohol(carbons: usize, site: usize) -> Structure {
    let [c, h, o] = ["C", "H", "O"].map(|symbol| symbol.parse().unwrap());
    let get_sign = |k: usize| if k.is_multiple_of(2) { 1.0 } else { -1.0 };
    let carbon = |k: usize| Point::new(1.26 * k as f64, 0.44 * get_sign(k), 0.0);
    let mut atoms = (0..carbons).map(|k| (c, carbon(k))).collect_vec();
    for (k, face) in (0..carbons).cartesian_product([1.0, -1.0]) {
        let outward = Point::new(0.0, 0.58 * get_sign(k), 0.81 * face);
        if k == site && face > 0.0 {
            atoms.extend([
                (o, carbon(k) + 1.42 * outward),
                (h, carbon(k) + 1.42 * outward + Point::new(0.0, 0.93 * get_sign(k), -0.2)),
            ]);
        } else {
            atoms.push((h, carbon(k) + 1.09 * outward));
        }
    }
    atoms.push((h, carbon(0) + Point::new(-0.89, -0.63, 0.0)));
    atoms.push((h, carbon(carbons - 1) + Point::new(0.89, -0.63 * get_sign(carbons - 1), 0.0)));
    build_structure(atoms)
}

/// The broken and the formed bonds of the first guess, and whether its mapping is the given one.
fn find_changes(reaction: &Reaction, options: &Options) -> (Vec<[usize; 2]>, Vec<[usize; 2]>, bool) {
    let guess = generate_first_guess_with(reaction, options);
    (guess.broken, guess.formed, guess.mapping_given)
}

#[test]
fn a_plausible_order_is_kept_though_fewer_changes_are_possible() {
    let auto = Options::default();
    assert_eq!(find_changes(&read_named_reaction("cope"), &auto), (vec![[2, 3]], vec![[0, 5]], true));
    assert_eq!(find_changes(&read_named_reaction("identity-sn2"), &auto), (vec![[0, 1]], vec![[0, 2]], true));
    assert_eq!(
        find_changes(&read_named_reaction("water-relay"), &auto),
        (vec![[2, 4], [3, 5]], vec![[0, 5], [3, 4]], true)
    );
}

#[test]
fn search_ignores_the_given_order() {
    let (broken, formed, given) =
        find_changes(&read_named_reaction("water-relay"), &build_mapping_options(Mapping::Search));
    assert_eq!((broken.len(), formed.len(), given), (1, 1, false));
}

#[test]
fn an_implausible_order_is_kept_only_in_given_mode() {
    let reaction = read_named_reaction("chiral");
    let expected = generate_first_guess(&reaction);
    let mut order = expected.mapping.clone();
    // One hydrogen each of the far methyl group and of the amino group.
    let find_hydrogen =
        |atom: usize| list_bonds(reaction.reactant()).into_iter().rfind(|bond| bond[0] == atom).unwrap()[1];
    order.swap(find_hydrogen(0), find_hydrogen(4));
    let arbitrary = replace_product(&reaction, permute_atoms(reaction.product(), &order));
    assert_eq!(find_changes(&arbitrary, &Options::default()), (expected.broken, expected.formed, false));

    let exact = generate_first_guess_with(&arbitrary, &build_mapping_options(Mapping::Given));
    assert!(exact.mapping_given && exact.mapping.is_sorted() && exact.broken.len() == 3);
    assert!(
        get_error_message(&reaction, &build_mapping_options(Mapping::Given))
            .contains("atom 1 is C in the reactant and O in the product")
    );
}

#[test]
fn hydrogens_listed_in_the_order_of_their_carbons_are_not_a_mapping() {
    for (id, min_count) in
        [("e2-hydroxide", 3), ("decarboxylation", 3), ("hydroboration", 3), ("hydrogen-abstraction", 2)]
    {
        let reaction = read_reaction_from_set("tests/data/textbook.xyz", id);
        let count_changes = |options: Options| {
            find_changes(&reaction, &options).0.len() + find_changes(&reaction, &options).1.len()
        };
        assert_eq!(
            (count_changes(Options::default()), count_changes(build_mapping_options(Mapping::Given))),
            (min_count, min_count + 2),
            "{id}"
        );
    }
}

#[test]
fn the_order_of_equivalent_hydrogens_does_not_affect_the_guess() {
    let reaction = read_named_reaction("cope");
    let expected = generate_first_guess(&reaction).structure;
    // The hydrogens follow the six carbons, in their carbons' order.
    for swaps in [[6, 7], [9, 10], [11, 12], [14, 15]].into_iter().powerset() {
        let mut order = (0..16).collect_vec();
        let product = reaction.product();
        let is_geminal =
            |[i, j]: &&[usize; 2]| (0..6).any(|k| product.distance(k, *i).max(product.distance(k, *j)) < 1.2);
        swaps.iter().filter(is_geminal).for_each(|&[i, j]| order.swap(i, j));
        let permuted = replace_product(&reaction, permute_atoms(product, &order));
        assert!(compute_rmsd(&generate_first_guess(&permuted).structure, &expected) < 0.02, "{swaps:?}");
    }
}

#[test]
fn the_order_of_a_reaction_path_is_kept_for_equivalent_atoms_too() {
    let references = read_references(REACTIONS);
    let is_kept = |reference: &&Reference| generate_first_guess(&reference.reaction).mapping.is_sorted();
    let kept_count = references.iter().filter(is_kept).count();
    assert!(kept_count * 10 >= references.len() * 9, "{kept_count} of {}", references.len());
}

#[test]
fn hydrogen_replacement_on_a_carbon_needs_atom_order_evidence() {
    let deliberate = read_reaction_from_set("tests/data/traded-hydrogens.xyz", "xtb-15cb522190bf-0");
    let expected = (vec![[0, 8], [4, 14]], vec![[0, 14], [1, 8], [2, 4]], true);
    assert_eq!(find_changes(&deliberate, &Options::default()), expected);

    // Swapping the hydrogens of an unchanged CH₂ removes the evidence.
    let mut order = (0..18).collect_vec();
    order.swap(15, 16);
    let arbitrary = replace_product(&deliberate, permute_atoms(deliberate.product(), &order));
    let (broken, formed, given) = find_changes(&arbitrary, &Options::default());
    assert_eq!((broken.len() + formed.len(), given), (3, false));
}

#[test]
fn alternative_mechanisms_are_noted_and_listed() {
    let guesses = MODEL
        .generate(&read_named_reaction("claisen"), &build_options(|options| options.guesses = 2))
        .unwrap();
    assert!(has_note(&guesses[0], NoteCode::RivalMechanism));
    assert_eq!(
        guesses.iter().map(|guess| guess.formed[0]).collect_vec(),
        [[0, 5], [2, 5]],
        "[3,3] before [1,3]"
    );
    assert!(!has_note(&generate_first_guess(&read_named_reaction("chiral")), NoteCode::RivalMechanism));
}

#[test]
fn bond_constraints_select_the_mechanism() {
    let constrain = |forming: &[[usize; 2]], breaking: &[[usize; 2]]| {
        build_options(|options| (options.forming, options.breaking) = (forming.to_vec(), breaking.to_vec()))
    };
    for bond in [[0, 5], [2, 5]] {
        assert_eq!(
            find_changes(&read_named_reaction("claisen"), &constrain(&[bond], &[])),
            (vec![[2, 3]], vec![bond], false)
        );
    }
    let cope = read_named_reaction("cope");
    let unmapped = replace_product(&cope, shuffle_atoms(cope.product(), &mut create_rng(1)));
    assert_eq!(
        find_changes(&unmapped, &constrain(&[[5, 0]], &[[2, 3]])),
        (vec![[2, 3]], vec![[0, 5]], false)
    );
    for hydrogen in 8..11 {
        assert!(
            find_changes(&read_example_reaction(), &constrain(&[], &[[4, hydrogen]]))
                .0
                .contains(&[4, hydrogen])
        );
    }
    assert!(get_error_message(&cope, &constrain(&[[0, 1]], &[])).contains("1-2, is already a bond"));
    assert!(get_error_message(&cope, &constrain(&[], &[[0, 5]])).contains("1-6, is not a bond"));
    assert!(get_error_message(&cope, &constrain(&[[0, 16]], &[])).contains("from 1 to 16"));
}

#[test]
fn identical_endpoints_are_refused() {
    let same = Reaction::new(read_geometry(REACTANT), read_geometry(REACTANT), None, None).unwrap();
    assert!(get_error_message(&same, &Options::default()).contains("same structure"));
}

#[test]
fn molecules_of_a_hundred_atoms_are_mapped() {
    let steroid = read_named_reaction("steroid");
    let (broken, formed, _) = find_changes(
        &replace_product(&steroid, shuffle_atoms(steroid.product(), &mut create_rng(1))),
        &Options::default(),
    );
    assert_eq!((broken.len(), formed.len()), (2, 1));

    let shift = Reaction::new(
        build_alcohol(35, 17),
        shuffle_atoms(&build_alcohol(35, 18), &mut create_rng(2)),
        None,
        None,
    )
    .unwrap();
    let (broken, formed, _) = find_changes(&shift, &Options::default());
    assert!(broken.len() <= 2 && formed.len() <= 2, "{broken:?} {formed:?}");
}

proptest! {
    #![proptest_config(create_seeded_config(48))]

    #[test]
    fn a_found_mapping_gives_the_product_by_no_more_changes_than_the_true_one(index: prop::sample::Index, seed: u64) {
        let reaction = index.get(&read_references(REACTIONS)).reaction.clone();
        let product = shuffle_atoms(reaction.product(), &mut create_rng(seed));
        let guess = generate_first_guess_with(&replace_product(&reaction, product.clone()), &build_mapping_options(Mapping::Search));

        let (before, mapped) = (list_bonds(reaction.reactant()), permute_atoms(&product, &guess.mapping));
        prop_assert_eq!(mapped.elements(), reaction.reactant().elements());
        prop_assert!(guess.mapping.iter().all_unique());
        let after = before.iter().filter(|bond| !guess.broken.contains(bond)).chain(&guess.formed);
        prop_assert_eq!(after.copied().sorted().collect_vec(), list_bonds(&mapped));

        let true_changes = before.iter().chain(&list_bonds(reaction.product())).counts().values().filter(|&&count| count == 1).count();
        prop_assert!(guess.broken.len() + guess.formed.len() <= true_changes);
    }
}
