//! Guesses as XYZ, as JSON and as text. All three number atoms from 1.

use itertools::Itertools;
use oard::handover::{Handover, ReactionPath};
use oard::io::format_frame;
use oard::{Barrier, Guess, Reaction, Structure, Unit};
use serde_json::{Value, json};

fn get_mapping_origin(guess: &Guess) -> &'static str {
    if guess.mapping_given { "given" } else { "found" }
}

/// Formats bonds for an XYZ comment line, as in `1-11,4-12`.
pub fn format_bonds(bonds: &[[usize; 2]]) -> String {
    bonds.iter().map(|[i, j]| format!("{}-{}", i + 1, j + 1)).join(",")
}

/// Returns `{"atoms", "length"}` for each bond, with its length in `structure` in Å.
pub fn format_bonds_json(structure: &Structure, bonds: &[[usize; 2]]) -> Value {
    bonds
        .iter()
        .map(|&[i, j]| json!({ "atoms": [i + 1, j + 1], "length": structure.distance(i, j) }))
        .collect()
}

pub fn format_guess_xyz(id: Option<&str>, reaction: &Reaction, guess: &Guess) -> String {
    let format_barrier = |get_value: fn(Barrier) -> f64| {
        guess.barrier.map(|barrier| format!("{:.2}", get_value(barrier))).unwrap_or_default()
    };
    let fields = [
        ("role", "ts".to_owned()),
        ("confidence", format!("{:.6}", guess.confidence)),
        ("barrier_estimate", format_barrier(|barrier| barrier.height)),
        ("barrier_uncertainty", format_barrier(|barrier| barrier.uncertainty)),
        ("charge", reaction.state().charge.to_string()),
        ("multiplicity", reaction.state().multiplicity.to_string()),
        ("mapping", get_mapping_origin(guess).to_owned()),
        ("broken", format_bonds(&guess.broken)),
        ("formed", format_bonds(&guess.formed)),
        ("notes", guess.notes.iter().map(|note| note.code.name()).join(",")),
    ];
    let present_fields =
        fields.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (*key, value.as_str()));
    format_frame(&guess.structure, &id.map(|id| ("id", id)).into_iter().chain(present_fields).collect_vec())
}

/// Formats an endpoint or a path image, with the reaction's charge and multiplicity.
pub fn format_structure_xyz(reaction: &Reaction, structure: &Structure, role: &str) -> String {
    let (charge, multiplicity) =
        (reaction.state().charge.to_string(), reaction.state().multiplicity.to_string());
    format_frame(structure, &[("role", role), ("charge", &charge), ("multiplicity", &multiplicity)])
}

pub fn format_path_xyz(reaction: &Reaction, path: &ReactionPath) -> String {
    let get_role = |index: usize| match index {
        0 => "reactant",
        _ if index == path.ts => "ts",
        _ if index + 1 == path.images.len() => "product",
        _ => "image",
    };
    let images = path.images.iter().enumerate();
    images.map(|(index, image)| format_structure_xyz(reaction, image, get_role(index))).collect()
}

pub fn format_guesses_json(reaction: &Reaction, guesses: &[Guess]) -> Value {
    let format_guess = |guess: &Guess| {
        let handover = Handover::new(reaction, guess).ok();
        let get_endpoint = |index: usize| {
            handover.as_ref().map(|handover| handover.ends()[index].coordinates(Unit::Angstrom))
        };
        let barrier = guess
            .barrier
            .map(|barrier| json!({ "height": barrier.height, "uncertainty": barrier.uncertainty }));
        let notes =
            guess.notes.iter().map(|note| json!({ "code": note.code.name(), "message": note.message }));
        json!({
            "confidence": guess.confidence,
            "barrier": barrier,
            "coordinates": guess.structure.coordinates(Unit::Angstrom),
            "mapping": guess.mapping.iter().map(|atom| atom + 1).collect_vec(),
            "mapping_origin": get_mapping_origin(guess),
            "broken": format_bonds_json(&guess.structure, &guess.broken),
            "formed": format_bonds_json(&guess.structure, &guess.formed),
            "notes": notes.collect_vec(),
            "mode": handover.as_ref().map(Handover::mode),
            "reactant": get_endpoint(0),
            "product": get_endpoint(1),
        })
    };
    json!({
        "elements": reaction.reactant().elements().iter().map(|element| element.symbol()).collect_vec(),
        "charge": reaction.state().charge,
        "multiplicity": reaction.state().multiplicity,
        "guesses": guesses.iter().map(format_guess).collect_vec(),
    })
}

/// Returns a line with the formula, the charge and the multiplicity.
pub fn describe_reaction(reaction: &Reaction) -> String {
    let (formula, state) = (reaction.reactant().formula(), reaction.state());
    format!("{formula}, charge {}, multiplicity {}", state.charge, state.multiplicity)
}

/// Returns an indented line for each changing bond, with its length in `ts`.
pub fn describe_bond_changes(ts: &Structure, broken: &[[usize; 2]], formed: &[[usize; 2]]) -> Vec<String> {
    let describe_bond = |verb: &str, &[i, j]: &[usize; 2]| {
        format!("  {verb} {}-{} at {:.2} Å", ts.label(i), ts.label(j), ts.distance(i, j))
    };
    let broken = broken.iter().map(|bond| describe_bond("breaks", bond));
    broken.chain(formed.iter().map(|bond| describe_bond("forms ", bond))).collect()
}

/// Returns the summary that `oard ts` prints on standard error.
pub fn describe_guesses(reaction: &Reaction, guesses: &[Guess]) -> String {
    let mut lines = vec![describe_reaction(reaction)];
    for (guess, number) in guesses.iter().zip(1..) {
        let (confidence, origin) = (guess.confidence, get_mapping_origin(guess));
        lines.push(format!("guess {number}: confidence {confidence:.2}, atom mapping {origin}"));
        lines.extend(describe_bond_changes(&guess.structure, &guess.broken, &guess.formed));
        lines.extend(guess.barrier.map(|Barrier { height, uncertainty, .. }| {
            format!("  barrier about {height:.0} ± {:.0} kcal/mol", uncertainty.ceil())
        }));
        lines.extend(
            guess.notes.iter().map(|note| format!("  note ({}): {}", note.code.name(), note.message)),
        );
    }
    lines.join("\n")
}
