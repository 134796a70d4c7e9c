//! Gaussian output: the last geometry, with its charge, multiplicity and isotopes.

use std::collections::HashMap;

use super::{AtomLine, PERIODIC_MESSAGE};
use crate::chemistry::{Element, MAX_ATOMS, StatedState, Unit};
use crate::error::{Result, bail};
use crate::io::formats::Geometry;
use crate::io::formats::atom_list::AtomList;
use crate::io::formats::line_reader::{LineReader, parse_float, parse_integer, parse_position, split_tokens};

const TABLE_TITLES: [&str; 3] = ["Input orientation:", "Standard orientation:", "Z-Matrix orientation:"];
/// The rules and column headings between a table's title and its rows.
const TABLE_HEADER_LINE_COUNT: usize = 4;
/// In the "Atomic Number" column.
const TRANSLATION_VECTOR: i64 = -2;
/// In the "Atomic Type" column.
const GHOST_TYPE: &str = "1000";
/// Up to bromine, Gaussian's default isotope is the most abundant one, so another mass is a label.
const MAX_LABELED_ATOMIC_NUMBER: u8 = 35;

pub fn detect(lines: &[String]) -> bool {
    let markers =
        ["Entering Gaussian System", "Entering Link 1 =", "Gaussian, Inc.", "This is part of the Gaussian"];
    lines
        .iter()
        .any(|line| markers.iter().chain(&TABLE_TITLES).any(|marker| line.trim_start().starts_with(marker)))
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    let (mut table, mut state) = (Vec::new(), StatedState::default());
    // By atom index.
    let mut mass_numbers = HashMap::new();
    while let Some(line) = reader.read_line()? {
        let text = line.trim_start();
        let result = if TABLE_TITLES.iter().any(|title| text.starts_with(title)) {
            read_table(reader).map(|rows| table = rows)
        } else if text.starts_with("Symbolic Z-matrix:") {
            mass_numbers.clear();
            Ok(())
        } else if let Some(total) = parse_state_line(text) {
            state = total;
            read_echoed_isotopes(reader, &mut mass_numbers)
        } else if text.starts_with("Atom ")
            && let [_, number, "has", "atomic", "number", element, "and", "mass", mass] =
                split_tokens(text)[..]
            && let Ok(element) = element.parse::<Element>()
            && element.number() <= MAX_LABELED_ATOMIC_NUMBER
            && let Ok(mass_number) = parse_float(mass).and_then(|mass| element.find_mass_number(mass))
        {
            parse_integer::<usize>(number)
                .map(|number| _ = mass_numbers.insert(number.wrapping_sub(1), mass_number))
        } else {
            Ok(())
        };
        result.map_err(|error| reader.locate_error(error))?;
    }
    let mut atoms = AtomList::default();
    for (line_number, row) in &table {
        let mass_number = mass_numbers.get(&atoms.len()).copied().unwrap_or(0);
        parse_row(row, mass_number, &mut atoms)
            .map_err(|error| error.within(format_args!("line {line_number}")))?;
    }
    if atoms.is_empty() {
        bail!("the Gaussian output has no \"Input orientation\" or \"Standard orientation\" table");
    }
    Ok(vec![Geometry::new(atoms.into_structure(Unit::Angstrom)?, state)])
}

/// Parses `Charge = 0 Multiplicity = 1` if it describes the whole system, not a fragment or an ONIOM model.
fn parse_state_line(line: &str) -> Option<StatedState> {
    let text = line.strip_prefix("Charge")?.replace('=', " ");
    let [charge, "Multiplicity", multiplicity, ref scope @ ..] = split_tokens(&text)[..] else { return None };
    let is_whole_system = scope.is_empty() || scope.contains(&"supermolecule") || scope.contains(&"real");
    let (charge, multiplicity) = (charge.parse().ok()?, multiplicity.parse().ok()?);
    is_whole_system.then_some(StatedState { charge: Some(charge), multiplicity: Some(multiplicity) })
}

/// Reads `(Iso=…)` from the molecule specification that follows the charge lines.
fn read_echoed_isotopes(reader: &mut LineReader, mass_numbers: &mut HashMap<usize, u16>) -> Result<()> {
    let mut atom_count = 0;
    loop {
        let line = reader.read_line()?;
        let text = line.as_deref().unwrap_or_default().trim();
        if text.starts_with("Charge") || text.starts_with("Redundant internal") {
            continue;
        }
        let is_end = text.is_empty() || text.contains(':') || atom_count > MAX_ATOMS;
        match AtomLine::parse(text).ok().filter(|_| !is_end).map(|atom| atom.nuclide) {
            Some(Some((_, mass_number))) => {
                mass_numbers.extend((mass_number != 0).then_some((atom_count, mass_number)));
                atom_count += 1;
            }
            Some(None) => {}
            None => {
                reader.unread_line(line);
                return Ok(());
            }
        }
    }
}

/// The numbered rows of a table. They are parsed only if it is the last one.
fn read_table(reader: &mut LineReader) -> Result<Vec<(usize, String)>> {
    let mut rows = Vec::new();
    for _ in 0..TABLE_HEADER_LINE_COUNT {
        reader.read_nonblank_line()?;
    }
    loop {
        match reader.read_nonblank_line()? {
            None => bail!("cut off: the file ends inside its last geometry"),
            Some(line) if line.trim_start().starts_with("--") => return Ok(rows),
            Some(_) if rows.len() == 4 * MAX_ATOMS => {
                bail!("the geometry has more atoms than the limit of {MAX_ATOMS}")
            }
            Some(line) => rows.push((reader.line_number, line)),
        }
    }
}

fn parse_row(row: &str, mass_number: u16, atoms: &mut AtomList) -> Result<()> {
    // Gaussian 94 has no column for the atomic type.
    let [_, atomic_number, ref atomic_type @ .., x, y, z] = split_tokens(row)[..] else {
        bail!("expected an atomic number and three coordinates, but found {:.60?}", row.trim());
    };
    match parse_integer(atomic_number)? {
        TRANSLATION_VECTOR => bail!("{PERIODIC_MESSAGE}"),
        ..=0 => Ok(()),
        _ if atomic_type == [GHOST_TYPE] => Ok(()),
        number => atoms.push((Element::from_number(number)?, mass_number), parse_position([x, y, z])?),
    }
}
