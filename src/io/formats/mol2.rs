//! Tripos mol2 files, with SYBYL, GAFF or AMBER atom types.

use std::collections::{HashMap, HashSet};

use super::atom_list::{AtomList, Nuclide};
use super::line_reader::{LineReader, parse_float, parse_integer, parse_position, split_tokens};
use super::state_comment::{ParsedState, round_sum};
use super::{Geometry, check_not_drawing, collect_geometries};
use crate::chemistry::{Element, MAX_ATOMS, StatedState, Unit, count_electrons};
use crate::error::{Result, bail};

/// The limit on the lines of one section: atoms with their lone pairs, bonds or attributes.
const MAX_SECTION_LINE_COUNT: usize = 8 * MAX_ATOMS;

/// The numbered lines of each section, by its name in upper case.
type Sections = HashMap<String, Vec<(usize, String)>>;

pub fn detect(lines: &[String]) -> bool {
    lines.iter().any(|line| parse_section_name(line).is_some())
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    collect_geometries(|| {
        let sections = read_sections(reader)?;
        (!sections.is_empty()).then(|| parse_molecule(&sections)).transpose()
    })
}

fn parse_section_name(line: &str) -> Option<String> {
    line.trim().to_uppercase().strip_prefix("@<TRIPOS>").map(str::to_owned)
}

/// Reads up to the start of the next molecule.
fn read_sections(reader: &mut LineReader) -> Result<Sections> {
    let (mut sections, mut name) = (Sections::new(), String::new());
    while let Some(line) = reader.read_nonblank_line()? {
        if let Some(next_name) = parse_section_name(&line) {
            if next_name == "MOLECULE" && !sections.is_empty() {
                reader.unread_line(Some(line));
                break;
            }
            name = next_name;
        } else if ["MOLECULE", "ATOM", "BOND", "UNITY_ATOM_ATTR"].contains(&name.as_str())
            && !line.trim_start().starts_with('#')
        {
            let lines = sections.entry(name.clone()).or_default();
            if lines.len() == MAX_SECTION_LINE_COUNT {
                bail!("the {name} section is too long for the limit of {MAX_ATOMS} atoms");
            }
            lines.push((reader.line_number, line));
        }
    }
    Ok(sections)
}

fn parse_molecule(sections: &Sections) -> Result<Geometry> {
    let get_lines = |name: &str| sections.get(name).map_or(&[][..], Vec::as_slice);
    let (header, atom_lines, bond_lines) = (get_lines("MOLECULE"), get_lines("ATOM"), get_lines("BOND"));
    // The counts follow the name, which may be blank or a number.
    let parse_counts = |(_, line): &(usize, String)| {
        line.split_whitespace().map(|token| token.parse().ok()).collect::<Option<Vec<usize>>>()
    };
    let Some(counts) = header.iter().take(2).rev().find_map(parse_counts) else {
        bail!("the MOLECULE section has no atom count");
    };
    let expected_bond_count = counts.get(1).copied().unwrap_or(0);
    if counts[0] != atom_lines.len() || bond_lines.len() < expected_bond_count {
        bail!(
            "cut off, or its counts are wrong: they say {} atoms and {expected_bond_count} bonds, but it has {} and {}",
            counts[0],
            atom_lines.len(),
            bond_lines.len()
        );
    }
    let bonded_ids: HashSet<&str> =
        bond_lines.iter().flat_map(|(_, line)| line.split_whitespace().skip(1).take(2)).collect();
    let (mut atoms, mut ids, mut partial_charge) = (AtomList::default(), Vec::new(), 0.0);
    for (line_number, line) in atom_lines {
        let mut parse_line = || {
            let [id, name, x, y, z, atom_type, ref optional @ ..] = split_tokens(line)[..] else {
                bail!("expected an id, a name, three coordinates and a type, but found {:.60?}", line.trim());
            };
            partial_charge += optional.get(2).map_or(Ok(0.0), |charge| parse_float(charge))?;
            let is_isolated = !bond_lines.is_empty() && !bonded_ids.contains(id) || atom_lines.len() == 1;
            // OPLS types, such as `opls_135`, and numeric ones do not name the element.
            let is_opaque = atom_type.contains('_') || !atom_type.starts_with(char::is_alphabetic);
            let atom_type =
                if is_opaque { name.trim_end_matches(|c: char| c.is_ascii_digit()) } else { atom_type };
            let Some(nuclide) = parse_atom_type(atom_type, is_isolated)? else { return Ok(()) };
            ids.push(id);
            atoms.push(nuclide, parse_position([x, y, z])?)
        };
        parse_line().map_err(|error| error.within(format_args!("line {line_number}")))?;
    }
    let structure = atoms.into_structure(Unit::Angstrom)?;
    check_not_drawing(&structure)?;

    let formal_charges = parse_formal_charges(get_lines("UNITY_ATOM_ATTR"), &ids)?;
    // Partial charges that add up to 0 state nothing: some charge models neutralize ions.
    let charge = match &formal_charges {
        Some(charges) => Some(charges.iter().sum()),
        None => round_sum(partial_charge).filter(|&charge| charge != 0),
    };
    let title: String = header
        .iter()
        .map(|(_, line)| line.as_str())
        .filter(|line| parse_counts(&(0, (*line).into())).is_none())
        .collect();
    let state = ParsedState::from_title(&title, count_electrons(&structure, 0), charge);
    let mut geometry = Geometry::new(structure, state);
    if let Some(charge) = charge {
        geometry.state.merge_charge(charge, "the atoms' charges");
    }
    if let Some(charges) = formal_charges {
        geometry.set_formal_charges(&charges);
    }
    Ok(geometry)
}

/// `None` for a lone pair or a dummy atom. `is_isolated` says that the atom has no bonds.
fn parse_atom_type(atom_type: &str, is_isolated: bool) -> Result<Option<Nuclide>> {
    let symbol = atom_type.split(['.', '+', '-']).next().unwrap_or_default();
    let lower = symbol.to_lowercase();
    if ["lp", "du", "ep"].contains(&lower.as_str()) {
        return Ok(None);
    }
    // Force-field types such as `ca`, `os` and `HO` start with their element, but spell another.
    let is_title_case = symbol != lower && symbol != symbol.to_uppercase();
    let is_symbol = is_title_case
        || is_isolated
        || atom_type.contains('.')
        || ["cl", "si", "se", "pt"].contains(&lower.as_str())
        || ["CU", "NI", "PD"].contains(&symbol)
        || !lower.starts_with(['c', 'h', 'n', 'o', 'p', 's']);
    Element::parse_nuclide(if is_symbol { symbol } else { &symbol[..1] }).map(Some)
}

/// Parses entries `id attribute_count` followed by `charge N`; `None` if there is no charge.
fn parse_formal_charges(lines: &[(usize, String)], ids: &[&str]) -> Result<Option<Vec<i32>>> {
    let (mut charges, mut atom) = (None, None);
    for (line_number, line) in lines {
        match (&split_tokens(line)[..], atom) {
            ([name, value], Some(index)) if name.eq_ignore_ascii_case("charge") => {
                let charge = parse_integer::<i8>(value)
                    .map_err(|error| error.within(format_args!("line {line_number}")))?;
                let charges: &mut Vec<i32> = charges.get_or_insert_with(|| vec![0; ids.len()]);
                charges[index] = charge.into();
            }
            ([id, _], _) if id.parse::<usize>().is_ok() => atom = ids.iter().position(|known| known == id),
            _ => {}
        }
    }
    Ok(charges)
}
