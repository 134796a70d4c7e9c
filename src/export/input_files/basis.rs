//! Basis sets in each program's spelling, and their effective core potentials (ECPs).

use itertools::Itertools;

use super::{Program, parse_keyword};
use crate::chemistry::{Element, Structure};
use crate::error::{Result, bail};

/// After krypton, def2 basis sets describe only the electrons outside an ECP.
const LAST_ALL_ELECTRON_PERIOD: usize = 4;

/// The def2 basis sets that Gaussian 16 has: the standard suffix, and Gaussian's.
const GAUSSIAN_DEF2_SUFFIXES: [(&str, &str); 9] = [
    ("SV", "SV"),
    ("SV(P)", "SVPP"),
    ("SVP", "SVP"),
    ("TZV", "TZV"),
    ("TZVP", "TZVP"),
    ("TZVPP", "TZVPP"),
    ("QZV", "QZV"),
    ("QZVP", "QZVP"),
    ("QZVPP", "QZVPP"),
];

/// Converts `name` to the spelling of `program`. An unknown name is kept.
pub fn parse_basis(name: &str, program: Program) -> Result<String> {
    let name = parse_keyword("basis", name)?;
    let upper_case = name.to_uppercase();
    let def2_suffix = upper_case.strip_prefix("DEF2").map(|suffix| suffix.trim_start_matches(['-', '_']));
    let known = GAUSSIAN_DEF2_SUFFIXES
        .into_iter()
        .find(|&(standard, gaussian)| def2_suffix == Some(standard) || def2_suffix == Some(gaussian));
    Ok(match (program, known, def2_suffix) {
        (Program::Cp2k, ..) if !upper_case.contains("GTH") => {
            bail!("cp2k needs a basis made for GTH pseudopotentials, such as TZV2P-MOLOPT-GTH, not {name}")
        }
        (Program::Gaussian, Some((_, suffix)), _) => format!("Def2{suffix}"),
        (Program::Gaussian, None, _) if upper_case.contains("DEF2") => bail!(
            "the basis {name} is not built into gaussian: use {}, or for diffuse functions aug-cc-pVTZ or 6-311+G(d,p)",
            GAUSSIAN_DEF2_SUFFIXES.map(|(standard, _)| format!("def2-{standard}")).join(", ")
        ),
        (_, Some((suffix, _)), _) => format!("def2-{suffix}"),
        (_, None, Some(suffix)) => format!("def2-{}", &name[name.len() - suffix.len()..]),
        // NWChem's library has Pople basis sets only under their starred names.
        (Program::NwChem, ..) if upper_case.starts_with("6-31") => {
            upper_case.replace("(D,P)", "**").replace("(D)", "*")
        }
        _ => name,
    })
}

/// Returns def2-SVP or its nearest equivalent, with diffuse functions for an anion.
pub fn select_default_basis(program: Program, structure: &Structure, charge: i32) -> String {
    match (program, charge < 0) {
        (Program::Cp2k, _) => "DZVP-MOLOPT-SR-GTH",
        (Program::Gaussian, false) => "Def2SVP",
        // Gaussian has no def2 basis set with diffuse functions, and 6-31+G(d,p) ends at krypton.
        (Program::Gaussian, true) if list_heavy_elements(structure).is_empty() => "6-31+G(d,p)",
        (Program::Gaussian, true) => "Def2TZVP",
        (_, false) => "def2-SVP",
        (_, true) => "def2-SVPD",
    }
    .into()
}

/// Lists the elements of `structure` that need def2's ECP. Refuses a `basis` whose ECP is unknown.
pub fn list_ecp_elements(basis: &str, structure: &Structure) -> Result<Vec<Element>> {
    let elements = list_heavy_elements(structure);
    if !elements.is_empty() && !["def2", "minix"].iter().any(|family| basis.to_lowercase().contains(family)) {
        let elements = elements.iter().join(", ");
        bail!(
            "oard does not know which core potential goes with {basis} for {elements}: choose a def2 basis"
        );
    }
    Ok(elements)
}

fn list_heavy_elements(structure: &Structure) -> Vec<Element> {
    let elements = structure.elements.iter().copied();
    elements.filter(|element| element.period() > LAST_ALL_ELECTRON_PERIOD).unique().collect()
}
