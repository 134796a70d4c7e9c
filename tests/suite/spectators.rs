//! Molecules that take no part in the reaction: their charge, their spin and their note.

use oard::{Guess, NoteCode, Reaction, StatedState, StatedStructure, Structure};

use crate::support::*;

const WATER: &str = "O 0 0 20; H 0.96 0 20; H -0.24 0.93 20";
const SULFATE: &str =
    "S 0 0 30; O 0.86 0.86 30.86; O -0.86 -0.86 30.86; O -0.86 0.86 29.14; O 0.86 -0.86 29.14";
const DIOXYGEN: &str = "O 0 0 20; O 0 0 21.21";

/// The example reaction with `spectators` in both endpoints, and the given total state.
fn add_spectators(spectators: &[&str], charge: i32, multiplicity: Option<u32>) -> Reaction {
    let join = |path| {
        let parts =
            [read_geometry(path)].into_iter().chain(spectators.iter().map(|atoms| parse_structure(atoms)));
        Structure::join(&parts.collect::<Vec<_>>()).unwrap()
    };
    Reaction::new(join(REACTANT), join(PRODUCT), Some(charge), multiplicity).unwrap()
}

/// The network's outputs depend on the charge and the spin, so equal confidences imply equal states.
#[track_caller]
fn assert_is_neutral_singlet_guess(guess: &Guess, description: &str) {
    assert!(
        (guess.confidence - generate_first_guess(&read_example_reaction()).confidence).abs() < 1e-4,
        "{description}"
    );
}

#[test]
fn a_spectator_keeps_its_charge_and_spin() {
    for (spectator, charge, multiplicity) in [
        ("Ag 0 0 20", 1, 1),
        ("Cu 0 0 20", 1, 1),
        ("Zn 0 0 20", 2, 1),
        ("Pd 0 0 20", 0, 1),
        (SULFATE, -2, 1),
        (DIOXYGEN, 0, 3),
        ("N 0 0 20; O 0 0 21.15", 0, 2),
        ("O 0 0 20; H 0 0 20.97", -1, 1),
        ("O 0 0 20; H 0 0 20.97", 0, 2),
    ] {
        assert_is_neutral_singlet_guess(
            &generate_first_guess(&add_spectators(&[spectator], charge, Some(multiplicity))),
            spectator,
        );
    }
    assert_is_neutral_singlet_guess(
        &generate_first_guess(&add_spectators(&["Zn 0 0 -20", SULFATE], 0, None)),
        "ZnSO4",
    );
}

#[test]
fn the_charge_that_a_file_states_is_used() {
    let guess_with_charges = |ester_charge: i32, dioxygen_charge: i32| {
        let state_charge = |structure, charge| {
            StatedStructure::new(structure, StatedState { charge: Some(charge), multiplicity: None })
        };
        let [reactant, product] = [REACTANT, PRODUCT].map(|path| {
            [
                state_charge(read_geometry(path), ester_charge),
                state_charge(parse_structure(DIOXYGEN), dioxygen_charge),
            ]
        });
        generate_first_guess(&Reaction::from_stated(&reactant, &product, StatedState::default()).unwrap())
    };
    assert_is_neutral_singlet_guess(&guess_with_charges(0, -1), "superoxide");
    assert!(
        (guess_with_charges(-1, 0).confidence - generate_first_guess(&read_example_reaction()).confidence)
            .abs()
            > 1e-3
    );
}

#[test]
fn spectators_are_named_and_there_is_no_barrier_beside_them() {
    let far_water = "O 0 0 -20; H 0.96 0 -20; H -0.24 0.93 -20";
    for (spectators, charge, expected) in [
        (&["O 0 0 20; H 0 0 20.97"][..], -1, "leaves out HO (at O12),"),
        (&["H 0 0 20"], 1, "leaves out H (at H12),"),
        (&[WATER, "Pd 0 0 40", far_water], 0, "leaves out 2 × H2O, Pd (at Pd15),"),
    ] {
        let guess = generate_first_guess(&add_spectators(spectators, charge, None));
        let note = guess.notes.iter().find(|note| note.code == NoteCode::Spectator).unwrap();
        assert!(note.message.contains(expected) && guess.barrier.is_none(), "{}", note.message);
    }
    assert!(!has_note(&generate_first_guess(&read_example_reaction()), NoteCode::Spectator));
    assert!(!has_note(&generate_first_guess(&read_named_reaction("water-relay")), NoteCode::Spectator));
}

#[test]
fn an_assumed_multiplicity_is_noted() {
    let has_assumption = |multiplicity| {
        has_note(
            &generate_first_guess(&add_spectators(&[DIOXYGEN], 0, multiplicity)),
            NoteCode::MultiplicityAssumed,
        )
    };
    assert!(has_assumption(None) && !has_assumption(Some(3)));
    assert!(!has_note(&generate_first_guess(&read_example_reaction()), NoteCode::MultiplicityAssumed));
}
