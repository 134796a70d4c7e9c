//! The notes on a guess.

use itertools::Itertools;

use super::guess::{Note, NoteCode};
use super::mapped_reaction::MappedReaction;
use super::parameters::PARAMETERS;
use crate::chemistry::{Endpoint, Reaction, Structure};
use crate::models::training_domain::TrainingDomain;

pub fn collect_notes(
    domain: &TrainingDomain,
    reaction: &Reaction,
    reactant: &Endpoint,
    mapped: &MappedReaction,
    confidence: f64,
) -> Vec<Note> {
    let candidate = &mapped.candidate;
    let mut notes = Vec::new();
    let mut add_note = |code, message: String| notes.push(Note { code, message });
    let threshold = PARAMETERS.confidence.low_threshold;
    if confidence < threshold {
        // Rounded down, so that 0.499 is not printed as 0.50.
        let confidence = (100.0 * confidence).floor() / 100.0;
        add_note(
            NoteCode::LowConfidence,
            format!(
                "confidence {confidence:.2} is below {threshold}: request more guesses, or use a path method such as NEB"
            ),
        );
    }
    let violations = domain.list_violations(&mapped.input);
    if !violations.is_empty() {
        let violations = violations.join(", ");
        add_note(
            NoteCode::OutsideTraining,
            format!("the model was not trained on {violations}, so its confidence is unreliable too"),
        );
    }
    if !candidate.changes.is_one_step(reactant) {
        let count = candidate.changes.count();
        add_note(
            NoteCode::NotOneStep,
            format!(
                "{count} bonds change, too many or too far apart for one elementary step: look for an intermediate"
            ),
        );
    }
    if candidate.is_mirrored {
        add_note(
            NoteCode::ProductMirrored,
            "the product was given as its mirror image, and was mirrored to match the reactant".into(),
        );
    }
    if candidate.is_stereo_fallback {
        add_note(NoteCode::RivalMechanism, "the simplest mechanism gives another stereoisomer of the product, so this one was used: check the product's stereochemistry".into());
    } else if candidate.has_alternative {
        add_note(
            NoteCode::RivalMechanism,
            "another mechanism changes no more bonds: request more guesses, or specify the bonds to form"
                .into(),
        );
    }
    if let Err(error) = reaction.check_multiplicity() {
        add_note(NoteCode::ImpossibleSpin, error.to_string());
    }
    if let Some(message) = reaction.multiplicity_assumption() {
        add_note(NoteCode::MultiplicityAssumed, message.into());
    }
    if !mapped.spectators.is_empty() {
        let names = format_molecules(&reactant.structure, &mapped.spectators);
        add_note(
            NoteCode::Spectator,
            format!(
                "this mechanism leaves out {names}, so the guess ignores any catalysis and has no barrier estimate: to include a molecule, specify a bond that it forms"
            ),
        );
    }
    notes
}

/// Names a unique molecule by its formula and first atom, and counts the others: `2 × H2O, HO (at O8)`.
fn format_molecules(structure: &Structure, molecules: &[Vec<usize>]) -> String {
    let formulas = molecules.iter().map(|atoms| (structure.select_atoms(atoms).formula(), atoms[0]));
    let format_group = |(count, (formula, first_atom)): (usize, (String, usize))| match count {
        1 => format!("{formula} (at {})", structure.label(first_atom)),
        _ => format!("{count} × {formula}"),
    };
    formulas.sorted().dedup_by_with_count(|a, b| a.0 == b.0).map(format_group).join(", ")
}
