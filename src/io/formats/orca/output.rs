//! ORCA output: the last geometry, with its charge, multiplicity and isotopes.

use super::{BlockHeader, parse_label, strip_comments};
use crate::chemistry::{MAX_ATOMS, StatedState, Unit};
use crate::error::{Result, bail};
use crate::io::formats::Geometry;
use crate::io::formats::atom_list::AtomList;
use crate::io::formats::line_reader::{LineReader, parse_float, parse_position, split_tokens};

const COORDINATES_TITLE: &str = "CARTESIAN COORDINATES (ANGSTROEM)";
/// This table follows the coordinates, and has each center's nuclear charge and mass.
const NUCLEI_TITLE: &str = "CARTESIAN COORDINATES (A.U.)";
/// Up to bromine, ORCA's default mass is the standard weight, so another mass is an isotope label.
const MAX_LABELED_ATOMIC_NUMBER: u8 = 35;

pub fn detect(lines: &[String]) -> bool {
    lines.iter().any(|line| {
        line.trim_start().starts_with(COORDINATES_TITLE)
            || split_tokens(line) == ["*", "O", "R", "C", "A", "*"]
    })
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    let (mut coordinate_rows, mut nucleus_rows) = (Vec::new(), Vec::new());
    // Methods without an SCF section of ORCA's own, such as xTB, show the state only in the echoed input.
    let (mut scf_state, mut echoed_state) = (StatedState::default(), StatedState::default());
    while let Some(line) = reader.read_line()? {
        let text = line.trim_start();
        if text.starts_with(COORDINATES_TITLE) {
            coordinate_rows = read_table(reader)?;
        } else if text.starts_with(NUCLEI_TITLE) {
            nucleus_rows = read_table(reader)?;
        } else if text.starts_with(['T', 'M']) && text.contains("....") {
            match split_tokens(text)[..] {
                ["Total", "Charge", "Charge", _, charge] => scf_state.charge = charge.parse().ok(),
                ["Multiplicity", "Mult", _, multiplicity] => {
                    scf_state.multiplicity = multiplicity.parse().ok()
                }
                _ => {}
            }
        } else if let Some((_, echoed)) = text.strip_prefix('|').and_then(|text| text.split_once('>')) {
            let echoed = strip_comments(echoed).to_lowercase();
            match (BlockHeader::parse(&echoed), &split_tokens(&echoed.replace(['=', ';'], " "))[..]) {
                (Some(header), _) => echoed_state = header.state,
                (None, ["charge", charge]) if echoed_state.charge.is_none() => {
                    echoed_state.charge = charge.parse().ok()
                }
                (None, ["mult", value]) if echoed_state.multiplicity.is_none() => {
                    echoed_state.multiplicity = value.parse().ok()
                }
                _ => {}
            }
        }
    }
    nucleus_rows.retain(|(_, row)| row.trim_start().starts_with(|c: char| c.is_ascii_digit()));
    let mut atoms = AtomList::default();
    for (index, (line_number, row)) in coordinate_rows.iter().enumerate() {
        let nucleus_row = nucleus_rows.get(index).filter(|_| nucleus_rows.len() == coordinate_rows.len());
        parse_row(row, nucleus_row.map_or("", |(_, row)| row), &mut atoms)
            .map_err(|error| error.within(format_args!("line {line_number}")))?;
    }
    if atoms.is_empty() {
        bail!("the ORCA output has no {COORDINATES_TITLE:?} table");
    }
    Ok(vec![Geometry::new(atoms.into_structure(Unit::Angstrom)?, scf_state.or(echoed_state))])
}

/// The numbered lines from below a title's rule to the next blank line or rule.
fn read_table(reader: &mut LineReader) -> Result<Vec<(usize, String)>> {
    reader.read_nonblank_line()?;
    let mut rows = Vec::new();
    loop {
        match reader.read_line()? {
            None => bail!("cut off: the file ends inside its last geometry"),
            Some(line) if line.trim().is_empty() && !line.ends_with(['\n', '\r']) => {}
            Some(line) if line.trim().is_empty() || line.starts_with("--") => return Ok(rows),
            Some(_) if rows.len() == 4 * MAX_ATOMS => {
                bail!("the geometry has more atoms than the limit of {MAX_ATOMS}")
            }
            Some(line) => rows.push((reader.line_number, line)),
        }
    }
}

fn parse_row(row: &str, nucleus_row: &str, atoms: &mut AtomList) -> Result<()> {
    let [ref label @ .., x, y, z] = split_tokens(row)[..] else {
        bail!("expected an element and three coordinates, but found {:.60?}", row.trim());
    };
    let Some((element, mut mass_number)) = parse_label(&label.concat())? else { return Ok(()) };
    if let [_, _, nuclear_charge, _, mass, _, _, _] = split_tokens(&nucleus_row.replace('*', " "))[..] {
        // A ghost atom has no nuclear charge.
        if parse_float(nuclear_charge).is_ok_and(|charge| charge == 0.0) {
            return Ok(());
        }
        if element.number() <= MAX_LABELED_ATOMIC_NUMBER {
            mass_number =
                parse_float(mass).and_then(|mass| element.find_mass_number(mass)).unwrap_or(mass_number);
        }
    }
    atoms.push((element, mass_number), parse_position([x, y, z])?)
}
