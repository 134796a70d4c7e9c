//! The V2000 connection table. It is read by tokens, so that changed spacing does no harm, and by columns
//! where numbers run together.

use itertools::Itertools;

use super::read_table_line;
use super::table::{Atom, Table};
use crate::chemistry::check_atom_count;
use crate::error::{Result, bail};
use crate::io::formats::atom_list::parse_position_and_nuclide;
use crate::io::formats::line_reader::{LineReader, parse_integer, split_tokens};

/// In the atom block's charge field, where other codes are this minus the charge.
const RADICAL_CODE: i32 = 4;
/// In its valence field.
const ZERO_VALENCE_CODE: i32 = 15;
/// Token indices in an atom line.
const MASS_DIFFERENCE_FIELD: usize = 4;
const CHARGE_FIELD: usize = 5;
const VALENCE_FIELD: usize = 9;
/// The column widths of a coordinate, and of a count or an atom number.
const COORDINATE_WIDTH: usize = 10;
const INTEGER_WIDTH: usize = 3;

pub fn read_table(reader: &mut LineReader, counts_line: &str) -> Result<Table> {
    let [atom_count, bond_count, _] = parse_leading_integers(counts_line)?;
    check_atom_count(atom_count)?;
    let mut table = Table::default();
    for _ in 0..atom_count {
        table.add_atom(parse_atom(&read_table_line(reader)?)?)?;
    }
    for _ in 0..bond_count {
        let [i, j, bond_type] = parse_leading_integers(&read_table_line(reader)?)?;
        table.add_bond([i, j], bond_type)?;
    }
    let mut are_charges_superseded = false;
    loop {
        match split_tokens(&read_table_line(reader)?)[..] {
            ["M", "END", ..] => return Ok(table),
            ["M", property @ ("CHG" | "RAD" | "ISO"), _, ref entries @ ..] => {
                // Either CHG or RAD supersedes all charges and radicals of the atom block.
                if property != "ISO" && !std::mem::replace(&mut are_charges_superseded, true) {
                    table.atoms.iter_mut().for_each(|atom| (atom.charge, atom.radical) = (0, 0));
                }
                for (number, value) in entries.iter().tuples() {
                    let atom = table.get_atom(parse_integer(number)?)?;
                    match property {
                        "CHG" => atom.charge = parse_integer(value)?,
                        "RAD" => atom.radical = parse_integer(value)?,
                        _ => atom.nuclide.1 = parse_integer(value)?,
                    }
                }
            }
            _ => {}
        }
    }
}

pub fn is_atom_line(line: &str) -> bool {
    let tokens = split_atom_line(line);
    tokens.len() > 3
        && tokens[..3].iter().all(|token| token.contains('.'))
        && tokens[3].starts_with(char::is_alphabetic)
        && parse_position_and_nuclide(&tokens).is_ok()
}

fn split_atom_line(line: &str) -> Vec<&str> {
    let tokens = split_tokens(line);
    let has_merged_numbers = tokens.iter().take(2).any(|token| token.matches('.').count() > 1);
    let columns =
        (0..3).map(|axis| line.get(axis * COORDINATE_WIDTH..(axis + 1) * COORDINATE_WIDTH).map(str::trim));
    match (has_merged_numbers, columns.collect::<Option<Vec<_>>>()) {
        (true, Some(coordinates)) => [coordinates, split_tokens(&line[3 * COORDINATE_WIDTH..])].concat(),
        _ => tokens,
    }
}

fn parse_atom(line: &str) -> Result<Atom> {
    let tokens = split_atom_line(line);
    let ((element, mut mass_number), position) = parse_position_and_nuclide(&tokens)?;
    let parse_field =
        |index: usize| tokens.get(index).map_or(Ok(0), |token| parse_integer::<i16>(token).map(i32::from));
    let mass_difference = parse_field(MASS_DIFFERENCE_FIELD)?;
    if mass_difference != 0 && mass_number == 0 {
        mass_number = (element.mass().round() + f64::from(mass_difference)) as u16;
    }
    let (charge, radical) = match parse_field(CHARGE_FIELD)? {
        RADICAL_CODE => (0, 2),
        code @ 1..=7 => ((RADICAL_CODE - code) as i8, 0),
        _ => (0, 0),
    };
    let valence = match parse_field(VALENCE_FIELD)? {
        ZERO_VALENCE_CODE => Some(0),
        code => (code > 0).then_some(code),
    };
    Ok(Atom { nuclide: (element, mass_number), position, charge, radical, valence })
}

/// The first three fields. From 100 on, the second runs into the first.
fn parse_leading_integers(line: &str) -> Result<[usize; 3]> {
    let mut tokens = split_tokens(line);
    if let Some((first, second)) =
        tokens.first().and_then(|token| token.split_at_checked(token.len().checked_sub(INTEGER_WIDTH)?))
        && !first.is_empty()
    {
        tokens.splice(..1, [first, second]);
    }
    let [first, second, ref rest @ ..] = tokens[..] else {
        bail!("expected three numbers, but found {:.60?}", line.trim());
    };
    Ok([
        parse_integer(first)?,
        parse_integer(second)?,
        rest.first().and_then(|token| token.parse().ok()).unwrap_or(0),
    ])
}
