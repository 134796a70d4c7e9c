//! The frame, ranking, confidence and notes of guesses.

use itertools::Itertools;
use oard::{NoteCode, Options, Reaction, Structure};
use rand::RngExt;

use crate::support::*;

fn compute_max_displacement(a: &Structure, b: &Structure, atoms: std::ops::Range<usize>) -> f64 {
    atoms.map(|atom| (get_points(a)[atom] - get_points(b)[atom]).norm()).fold(0.0, f64::max)
}

fn build_water(at: Point) -> Structure {
    transform_positions(&parse_structure("O 0 0 0; H 0.96 0 0; H -0.24 0.93 0"), |_, point| point + at)
}

#[test]
fn the_example_is_guessed_near_its_saddle_point() {
    let guess = generate_first_guess(&read_example_reaction());
    assert!(compute_rmsd(&guess.structure, &read_geometry(SADDLE)) < 0.15);
    assert!(guess.confidence > 0.7);
}

#[test]
fn a_guess_has_the_atom_order_of_the_reactant_and_is_superimposed_on_it() {
    let reaction = read_named_reaction("chiral");
    let reactant =
        scatter_molecules(&shuffle_atoms(reaction.reactant(), &mut create_rng(1)), &mut create_rng(2));
    let guess =
        generate_first_guess(&replace_endpoints(&reaction, reactant.clone(), reaction.product().clone()));
    assert_eq!(guess.structure.elements(), reactant.elements());
    let (from, to) = (get_points(&reactant), get_points(&guess.structure));
    let translation: Point = from.iter().zip(&to).map(|(from, to)| to - from).sum();
    let rotation: Point = from.iter().zip(&to).map(|(from, to)| from.cross(to)).sum();
    assert!(
        translation.norm() < 1e-6 && rotation.norm() < 1e-6,
        "an optimal superposition has no net translation or rotation"
    );
}

#[test]
fn further_guesses_are_distinct_ranked_and_do_not_change_the_first() {
    let reaction = read_named_reaction("claisen");
    let guesses = MODEL.generate(&reaction, &build_options(|options| options.guesses = 5)).unwrap();
    assert_eq!(guesses.len(), 5);
    assert_eq!(guesses[0].structure, generate_first_guess(&reaction).structure);
    assert!(guesses.is_sorted_by(|a, b| a.confidence >= b.confidence));
    assert!(guesses.iter().array_combinations().all(|[a, b]| compute_rmsd(&a.structure, &b.structure) > 0.2));
}

#[test]
fn results_are_bitwise_independent_of_threads_and_batch() {
    let references = read_references(REACTIONS);
    let reactions = references.iter().map(|reference| &reference.reaction).take(8).collect_vec();
    let options = build_options(|options| (options.guesses, options.seed) = (3, 7));
    let get_results = |guesses: oard::Result<Vec<oard::Guess>>| {
        guesses.unwrap().into_iter().map(|g| (g.structure, g.confidence)).collect_vec()
    };
    let expected =
        reactions.iter().map(|reaction| get_results(MODEL.generate(reaction, &options))).collect_vec();
    for threads in [1, 3] {
        let reversed = reactions.iter().rev().copied().collect_vec();
        let batch = MODEL.generate_batch(&reversed, &options, threads).unwrap();
        assert_eq!(batch.into_iter().rev().map(get_results).collect_vec(), expected);
    }
}

#[test]
fn the_seed_determines_the_sampled_conformers() {
    let all = |seed| {
        let guesses = MODEL.generate(
            &read_named_reaction("chiral"),
            &build_options(|options| (options.guesses, options.seed) = (8, seed)),
        );
        guesses.unwrap().into_iter().map(|guess| guess.structure).collect_vec()
    };
    let (one, other) = (all(1), all(2));
    assert!(one[0] == other[0] && one != other);
}

#[test]
fn the_confidence_depends_on_the_scored_geometry() {
    let reaction = read_example_reaction();
    let score = |ts: &Structure| MODEL.confidence(&reaction, ts, &Options::default()).unwrap();
    let guess = generate_first_guess(&reaction);
    approx::assert_abs_diff_eq!(score(&guess.structure), guess.confidence, epsilon = 0.02);
    assert!(score(&read_geometry(SADDLE)) > 0.7);

    assert!(score(reaction.reactant()) < 0.1);
    assert!(score(&permute_atoms(reaction.product(), &guess.mapping)) < 0.1);
    let rng = &mut create_rng(3);
    assert!(
        score(&transform_positions(&read_geometry(SADDLE), |_, point| point
            + Point::from_fn(|_, _| rng.random_range(-0.5..0.5))))
            < 0.2
    );
}

#[test]
fn an_isomeric_reactions_transition_state_scores_low() {
    let references = read_references(REACTIONS);
    let isomers = references
        .iter()
        .permutations(2)
        .filter(|pair| pair[0].ts.formula() == pair[1].ts.formula())
        .collect_vec();
    assert!(isomers.len() >= 6);
    for pair in isomers {
        // The k-th atom of each element maps to the k-th of that element.
        let by_element = |ts: &Structure| (0..ts.elements().len()).sorted_by_key(|&atom| ts.elements()[atom]);
        let order =
            by_element(&pair[0].ts).zip(by_element(&pair[1].ts)).sorted().map(|(_, atom)| atom).collect_vec();
        let confidence = MODEL
            .confidence(&pair[0].reaction, &permute_atoms(&pair[1].ts, &order), &Options::default())
            .unwrap();
        assert!(confidence < 0.2, "{} scores {confidence} for {}", pair[1].id, pair[0].id);
    }
}

#[test]
fn low_confidence_is_noted() {
    let guesses = MODEL
        .generate(&read_named_reaction("claisen"), &build_options(|options| options.guesses = 10))
        .unwrap();
    let guesses = guesses.into_iter().chain([generate_first_guess(&read_example_reaction())]).collect_vec();
    assert_eq!(guesses.iter().map(|guess| guess.confidence < 0.5).unique().count(), 2);
    assert!(guesses.iter().all(|guess| has_note(guess, NoteCode::LowConfidence) == (guess.confidence < 0.5)));
}

#[test]
fn an_unseen_element_or_charge_gets_a_valid_guess_and_a_note() {
    let (reactant, product) = (
        parse_structure("H -1.07 0 0; C 0 0 0; Te 1.95 0 0"),
        parse_structure("H 2.3 1.6 0; C 0 0 0; Te 2.0 0 0"),
    );
    let guess = generate_first_guess(&Reaction::new(reactant, product, Some(3), None).unwrap());
    let note = guess.notes.iter().find(|note| note.code == NoteCode::OutsideTraining).unwrap();
    assert!(note.message.contains("Te, charge 3"), "{}", note.message);
    assert!((1.7..2.4).contains(&guess.structure.distance(1, 2)));
    assert!(!has_note(&generate_first_guess(&read_example_reaction()), NoteCode::OutsideTraining));
}

#[test]
fn two_separate_steps_are_noted() {
    assert!(has_note(&generate_first_guess(&read_named_reaction("two-steps")), NoteCode::NotOneStep));
    for id in ["cope", "claisen", "water-relay", "sn2"] {
        assert!(!has_note(&generate_first_guess(&read_named_reaction(id)), NoteCode::NotOneStep), "{id}");
    }
}

#[test]
fn the_state_is_a_neutral_singlet_unless_stated() {
    assert_eq!(
        (read_example_reaction().state().charge, read_example_reaction().state().multiplicity),
        (0, 1)
    );
    let radical = read_named_reaction("abstraction");
    let state = |charge, multiplicity| {
        let reaction =
            Reaction::new(radical.reactant().clone(), radical.product().clone(), charge, multiplicity);
        reaction
            .map(|reaction| (reaction.state().charge, reaction.state().multiplicity))
            .map_err(|error| error.to_string())
    };
    assert!(state(None, None).unwrap_err().contains("odd electron count"));
    assert!(state(None, Some(1)).unwrap_err().contains("multiplicity 1 is impossible"));
    assert_eq!(state(Some(-1), None), Ok((-1, 1)));
    assert_eq!(state(None, Some(2)), Ok((0, 2)));
}

#[test]
fn a_spectator_keeps_its_position_and_does_not_affect_the_geometry() {
    let plain = read_example_reaction();
    let reactant =
        Structure::join(&[plain.reactant().clone(), build_water(Point::new(1.0, 2.0, 6.0))]).unwrap();
    let product =
        Structure::join(&[build_water(Point::new(-30.0, 0.0, 0.0)), plain.product().clone()]).unwrap();
    let guess = generate_first_guess(&replace_endpoints(&plain, reactant.clone(), product));
    assert_eq!(compute_max_displacement(&guess.structure, &reactant, 11..14), 0.0);
    assert!(
        compute_max_displacement(&guess.structure, &generate_first_guess(&plain).structure, 0..11) < 0.02
    );
}

#[test]
fn a_clashing_spectator_is_moved_away() {
    let (forward, ts) = (read_example_reaction(), generate_first_guess(&read_example_reaction()));
    let backward = |extra: &[Structure]| {
        let endpoint = |structure: &Structure| {
            Structure::join(&[std::slice::from_ref(structure), extra].concat()).unwrap()
        };
        generate_first_guess(&replace_endpoints(
            &forward,
            endpoint(forward.product()),
            endpoint(forward.reactant()),
        ))
    };
    // The position in the guess of the second molecule's carbonyl oxygen.
    let clash_position = get_points(&backward(&[]).structure)[ts.mapping[0]];
    let guess = backward(&[build_water(clash_position + Point::new(0.0, 0.0, 0.3))]).structure;
    assert!((0..11).cartesian_product(11..14).all(|(i, j)| guess.distance(i, j) > 1.4));
}

#[test]
fn the_placement_is_used_only_with_use_placement() {
    let reaction = read_named_reaction("water-relay");
    let water_atoms = |endpoint: &Structure| {
        list_bonds(endpoint).into_iter().filter(|bond| bond.contains(&3)).flatten().collect_vec()
    };
    let complex = |endpoint: &Structure, height: f64| {
        let (atoms, at) = (water_atoms(endpoint), get_points(endpoint));
        let normal = (at[0] - at[1]).cross(&(at[2] - at[1])).normalize();
        transform_positions(endpoint, |atom, point| {
            if atoms.contains(&atom) { point - at[3] + at[1] + height * normal } else { point }
        })
    };
    let guess = |height, use_placement| {
        let reaction = replace_endpoints(
            &reaction,
            complex(reaction.reactant(), height),
            complex(reaction.product(), height),
        );
        generate_first_guess_with(&reaction, &build_options(|options| options.use_placement = use_placement))
            .structure
    };
    assert!(compute_rmsd(&guess(3.0, false), &guess(4.0, false)) < 0.01);
    assert!(compute_rmsd(&guess(3.0, true), &guess(4.0, true)) > 0.02);
}

proptest::proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn random_atoms_give_finite_guesses_or_an_input_error(count in 1..10usize, seed: u64) {
        let rng = &mut create_rng(seed);
        let elements = (0..count).map(|_| ["H", "H", "H", "C", "C", "O", "S", "Li", "Fe"][rng.random_range(0..9)].parse().unwrap()).collect_vec();
        let mut build_random_structure = || {
            // Lattice sites make lines, planes and exact ties.
            let sites = rand::seq::index::sample(rng, 27, count).into_iter();
            build_structure(elements.iter().copied().zip(sites.map(|k| 1.4 * Point::new((k % 3) as f64, (k / 3 % 3) as f64, (k / 9) as f64))))
        };
        let reaction = Reaction::new(build_random_structure(), build_random_structure(), Some(0), None);
        match reaction.and_then(|reaction| MODEL.generate(&reaction, &build_options(|options| options.guesses = 2))) {
            Err(error) => assert!(matches!(error, oard::Error::Input(_)), "{error}"),
            Ok(guesses) => for guess in guesses {
                assert!(get_points(&guess.structure).iter().all(|point| point.norm() < 100.0) && (0.0..=1.0).contains(&guess.confidence));
            },
        }
    }
}
