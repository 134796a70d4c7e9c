//! Confirmed saddles as XYZ, as JSON and as text. All three number atoms from 1.

use itertools::Itertools;
use oard::io::format_frame;
use oard::optimization::{Xtb, XtbBackend};
use oard::search::{Attempt, ConfirmedSaddle, Intermediate};
use oard::{Reaction, Unit};
use serde_json::{Value, json};

use crate::report::{describe_bond_changes, format_bonds, format_bonds_json};
use crate::saddle::LabeledResult;

/// The level of theory as reaction sets name it, such as `spgfn2-xtb/alpb-water`.
pub fn format_level(xtb: &Xtb, solvent: Option<&str>) -> String {
    let method = if xtb.is_spin_polarized() { "spgfn2-xtb" } else { "gfn2-xtb" };
    let solvation = if xtb.library().backend() == XtbBackend::Tblite { "alpb" } else { "gbsa" };
    solvent.map_or(method.to_owned(), |solvent| format!("{method}/{solvation}-{}", solvent.to_lowercase()))
}

pub fn format_saddles_xyz(id: Option<&str>, reaction: &Reaction, found: &LabeledResult) -> String {
    let LabeledResult { result, level } = found;
    let format_saddle = |saddle: &ConfirmedSaddle| {
        let fields = [
            ("role", "ts".to_owned()),
            ("level", level.clone()),
            ("charge", reaction.state().charge.to_string()),
            ("multiplicity", reaction.state().multiplicity.to_string()),
            ("energy", format!("{:.6}", saddle.energy)),
            ("barrier", format!("{:.2}", saddle.barrier)),
            ("reverse_barrier", format!("{:.2}", saddle.reverse_barrier)),
            ("imaginary", format!("{:.0}", saddle.imaginary_wavenumber)),
            ("broken", format_bonds(&saddle.broken)),
            ("formed", format_bonds(&saddle.formed)),
            ("gradients", result.gradient_count.to_string()),
            ("notes", result.notes.iter().map(|note| note.name()).join(",")),
        ];
        let present_fields =
            fields.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (*key, value.as_str()));
        format_frame(
            &saddle.structure,
            &id.map(|id| ("id", id)).into_iter().chain(present_fields).collect_vec(),
        )
    };
    result.saddles.iter().map(format_saddle).collect()
}

pub fn format_saddles_json(reaction: &Reaction, LabeledResult { result, level }: &LabeledResult) -> Value {
    let format_saddle = |saddle: &ConfirmedSaddle| {
        json!({
            "energy": saddle.energy,
            "barrier": saddle.barrier,
            "reverse_barrier": saddle.reverse_barrier,
            "imaginary": saddle.imaginary_wavenumber,
            "coordinates": saddle.structure.coordinates(Unit::Angstrom),
            "broken": format_bonds_json(&saddle.structure, &saddle.broken),
            "formed": format_bonds_json(&saddle.structure, &saddle.formed),
            "mode": saddle.mode,
            "reactant": saddle.endpoints[0].coordinates(Unit::Angstrom),
            "product": saddle.endpoints[1].coordinates(Unit::Angstrom),
            "profile": saddle.path.iter().map(|point| [point.coordinate, point.energy]).collect_vec(),
            "source": saddle.source.to_string(),
        })
    };
    let format_intermediate = |intermediate: &Intermediate| {
        json!({
            "description": intermediate.to_string(),
            "energy": intermediate.energy,
            "saddle_energies": intermediate.saddle_energies,
            "coordinates": intermediate.structure.coordinates(Unit::Angstrom),
        })
    };
    let format_attempt = |attempt: &Attempt| {
        json!({
            "source": attempt.source.to_string(),
            "outcome": attempt.outcome.to_string(),
            "energy": attempt.energy,
            "gradients": attempt.gradient_count,
        })
    };
    json!({
        "elements": reaction.reactant().elements().iter().map(|element| element.symbol()).collect_vec(),
        "charge": reaction.state().charge,
        "multiplicity": reaction.state().multiplicity,
        "level": level,
        "gradients": result.gradient_count,
        "saddles": result.saddles.iter().map(format_saddle).collect_vec(),
        "intermediates": result.intermediates.iter().map(format_intermediate).collect_vec(),
        "notes": result.notes.iter().map(|note| json!({ "code": note.name(), "message": note.to_string() })).collect_vec(),
        "attempts": result.attempts.iter().map(format_attempt).collect_vec(),
    })
}

/// Returns the summary that `oard saddle` prints on standard error.
pub fn describe_saddles(LabeledResult { result, level }: &LabeledResult) -> String {
    let mut lines = Vec::new();
    for (saddle, number) in result.saddles.iter().zip(1..) {
        let ConfirmedSaddle { barrier, reverse_barrier, imaginary_wavenumber, source, .. } = saddle;
        lines.push(format!(
            "saddle {number}: confirmed at {level}, from {source}, {imaginary_wavenumber:.0}i cm⁻¹"
        ));
        lines.extend(describe_bond_changes(&saddle.structure, &saddle.broken, &saddle.formed));
        lines.push(format!("  barrier {barrier:.1} kcal/mol, reverse {reverse_barrier:.1}"));
    }
    lines.extend(result.notes.iter().map(|note| format!("note ({}): {note}", note.name())));
    lines.join("\n")
}
