//! PDB files (wwPDB format 3.3), whose fields are in fixed columns.

use std::collections::HashMap;
use std::ops::Range;

use super::atom_list::{AtomList, Nuclide};
use super::line_reader::{LineReader, parse_integer, parse_position};
use super::periodic::Cell;
use super::state_comment::ParsedState;
use super::{Geometry, check_not_drawing, collect_geometries, find_first_nonblank};
use crate::chemistry::{Element, StatedState, Unit, count_electrons};
use crate::error::{Result, bail};

// Zero-based column ranges of ATOM and HETATM records.
const RECORD_NAME: Range<usize> = 0..6;
const ATOM_NAME: Range<usize> = 12..16;
const ALTERNATE_LOCATION: Range<usize> = 16..17;
const RESIDUE_NAME: Range<usize> = 17..20;
/// The chain, the residue number and the insertion code.
const RESIDUE_ID: Range<usize> = 21..27;
const POSITION: [Range<usize>; 3] = [30..38, 38..46, 46..54];
/// The element (columns 77–78) and the charge (79–80), which some programs shift by a column.
const ELEMENT_AND_CHARGE: Range<usize> = 75..81;
// Those of CRYST1 records.
const CELL_LENGTHS: [Range<usize>; 3] = [6..15, 15..24, 24..33];
const CELL_ANGLES: [Range<usize>; 3] = [33..40, 40..47, 47..54];
const SPACE_GROUP: Range<usize> = 55..66;

/// Residues in which every element has a one-letter symbol.
const AMINO_ACIDS: &str = "ALA ARG ASN ASP CYS GLN GLU GLY HIS ILE LEU LYS MET PHE PRO SER THR TRP TYR VAL";
/// In Å. The format prescribes a unit cube for a structure that has no cell.
const PLACEHOLDER_CELL_LENGTH: f64 = 1.0;
/// In bytes. Further title text is ignored.
const MAX_TITLE_LENGTH: usize = 4096;

pub fn detect(lines: &[String]) -> bool {
    let is_mmcif = lines.iter().any(|line| line.starts_with("loop_"));
    let has_header = find_first_nonblank(lines).is_some_and(|line| line.starts_with("HEADER "));
    let is_atom = |line: &String| {
        ["ATOM", "HETATM"].iter().any(|name| get_field(line, RECORD_NAME).eq_ignore_ascii_case(name))
    };
    !is_mmcif && (has_header || lines.iter().any(is_atom))
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    let mut header = Header::default();
    collect_geometries(|| read_model(reader, &mut header))
}

/// The records that apply to every model.
#[derive(Default)]
struct Header {
    cell: Option<Cell>,
    title: String,
    /// Whether this is an entry of the Protein Data Bank, whose prose says nothing of the electronic state.
    is_deposited: bool,
}

fn read_model(reader: &mut LineReader, header: &mut Header) -> Result<Option<Geometry>> {
    let (mut atoms, mut formal_charges) = (AtomList::default(), Vec::new());
    // The first alternate location of each residue, which is the one that is kept.
    let mut locations = HashMap::new();
    while let Some(line) = reader.read_nonblank_line()? {
        let result = match get_field(&line, RECORD_NAME).to_uppercase().as_str() {
            "ATOM" | "HETATM" => {
                let location = get_field(&line, ALTERNATE_LOCATION);
                let residue = get_field(&line, RESIDUE_ID).to_owned();
                if !location.is_empty()
                    && locations.entry(residue).or_insert_with(|| location.to_owned()) != location
                {
                    continue;
                }
                parse_atom(&line, &mut atoms).map(|charge| formal_charges.push(charge))
            }
            "ENDMDL" | "END" | "MODEL" if !atoms.is_empty() => break,
            "CRYST1" => parse_cell(&line).map(|cell| header.cell = cell),
            "EXPDTA" => {
                header.is_deposited = true;
                continue;
            }
            "TITLE" | "COMPND" | "REMARK" if header.title.len() < MAX_TITLE_LENGTH => {
                header.title += line.get(RECORD_NAME.end..).unwrap_or_default();
                continue;
            }
            _ => continue,
        };
        result.map_err(|error| reader.locate_error(error))?;
    }
    if atoms.is_empty() {
        return Ok(None);
    }
    let mut structure = atoms.into_structure(Unit::Angstrom)?;
    if let Some(cell) = &header.cell {
        structure = cell.unwrap_molecules(&structure)?;
    }
    check_not_drawing(&structure)?;
    // Most programs leave the charge columns blank, so blank columns state nothing.
    let formal_charge = formal_charges.iter().any(|&charge| charge != 0).then(|| formal_charges.iter().sum());
    let title = std::mem::take(&mut header.title);
    let title = if header.is_deposited { "" } else { &title };
    let state = ParsedState::from_title(title, count_electrons(&structure, 0), formal_charge);
    let mut geometry = Geometry::new(structure, state);
    if let Some(charge) = formal_charge {
        geometry.state.merge_charge(charge, "the atoms' charges");
        geometry.set_formal_charges(&formal_charges);
    }
    Ok(Some(geometry))
}

/// The trimmed text of the columns, of which a short line may lack some or all.
fn get_field(line: &str, columns: Range<usize>) -> &str {
    line.get(columns.start..columns.end.min(line.len())).unwrap_or_default().trim()
}

/// Adds the atom, and returns its formal charge.
fn parse_atom(line: &str, atoms: &mut AtomList) -> Result<i32> {
    if line.trim_end().len() < POSITION[2].end {
        bail!("the atom record is cut off, or its coordinates are not in columns 31 to 54");
    }
    let position = parse_position(POSITION.map(|columns| get_field(line, columns)))
        .map_err(|error| error.within("the coordinates must be in columns 31 to 54"))?;
    // A segment identifier ends in column 76.
    let has_segment = line.get(ELEMENT_AND_CHARGE.start - 1..ELEMENT_AND_CHARGE.start) != Some(" ");
    let tail = get_field(line, ELEMENT_AND_CHARGE.start + usize::from(has_segment)..ELEMENT_AND_CHARGE.end);
    let (symbol, charge) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
    let nuclide = if symbol.is_empty() { infer_nuclide(line)? } else { Element::parse_nuclide(symbol)? };
    atoms.push(nuclide, position)?;
    // Without a sign, the digits are a line number of the old format.
    let magnitude = charge.trim().trim_matches(['+', '-']);
    let sign = i32::from(charge.contains('+')) - i32::from(charge.contains('-'));
    Ok(if sign == 0 || magnitude.is_empty() {
        sign
    } else {
        sign * i32::from(parse_integer::<u8>(magnitude)?)
    })
}

/// The element from the atom name, in which a one-letter symbol is in column 14 and a two-letter one starts in 13.
fn infer_nuclide(line: &str) -> Result<Nuclide> {
    let name = get_field(line, ATOM_NAME);
    let letters: String =
        name.chars().skip_while(char::is_ascii_digit).take_while(char::is_ascii_alphabetic).take(2).collect();
    let first_letter = letters.get(..1).unwrap_or(name);
    let starts_in_column_13 = line.as_bytes()[ATOM_NAME.start].is_ascii_alphabetic();
    let is_hydrogen_name = name.len() == ATOM_NAME.len() && first_letter == "H";
    let is_amino_acid = AMINO_ACIDS.split(' ').any(|residue| residue == get_field(line, RESIDUE_NAME));
    let is_explicit = letters.ends_with(|c: char| c.is_ascii_lowercase())
        || name == get_field(line, RESIDUE_NAME)
        || ["CL", "BR"].contains(&letters.as_str());
    match Element::parse_nuclide(&letters) {
        Ok(nuclide) if letters.len() == 1 || is_explicit => Ok(nuclide),
        Ok(nuclide) if starts_in_column_13 && !is_hydrogen_name && !is_amino_acid => {
            // Programs that left-justify names write an α-carbon as calcium is written.
            if ["CA", "CD", "CE", "HE", "HG", "HO", "NA", "ND", "NE", "OS"].contains(&letters.as_str()) {
                bail!(
                    "the atom name {name:?} may be {} or {first_letter}: write the element in columns 77 and 78",
                    nuclide.0
                );
            }
            Ok(nuclide)
        }
        _ => Element::parse_nuclide(first_letter),
    }
}

/// `None` for a placeholder cell, and for a crystal with symmetry, whose molecules are given whole.
fn parse_cell(line: &str) -> Result<Option<Cell>> {
    let lengths = parse_position(CELL_LENGTHS.map(|columns| get_field(line, columns)))?;
    let angles = parse_position(CELL_ANGLES.map(|columns| get_field(line, columns)))?;
    let is_p1 = ["", "P1"].contains(&get_field(line, SPACE_GROUP).replace(' ', "").as_str());
    let is_cell = is_p1 && lengths.iter().all(|&length| length > PLACEHOLDER_CELL_LENGTH);
    is_cell.then(|| Cell::from_parameters(lengths, angles)).transpose()
}
