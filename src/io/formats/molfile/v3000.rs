//! The V3000 connection table.

use std::collections::HashMap;

use super::read_table_line;
use super::table::{Atom, Table};
use crate::error::{Result, bail};
use crate::io::formats::atom_list::parse_position_and_nuclide;
use crate::io::formats::line_reader::{LineReader, parse_float, parse_integer, split_tokens};

/// In bytes, for a line with its continuations.
const MAX_ENTRY_LENGTH: usize = 1 << 16;

pub fn read_table(reader: &mut LineReader) -> Result<Table> {
    let (mut table, mut block, mut counts) = (Table::default(), String::new(), None);
    // An atom's index in the file is an arbitrary label; this maps it to the one-based position.
    let mut numbers = HashMap::new();
    while let Some(entry) = read_entry(reader)? {
        match (block.as_str(), &split_tokens(&entry)[..]) {
            (_, ["COUNTS", atoms, bonds, ..]) => {
                counts = Some([parse_integer(atoms)?, parse_integer(bonds)?])
            }
            (_, ["BEGIN", name, ..]) => block = (*name).to_owned(),
            (_, ["END", ..]) => block.clear(),
            ("ATOM", [index, element, x, y, z, properties @ ..]) => {
                table.add_atom(parse_atom([x, y, z, element], properties)?)?;
                numbers.insert(parse_integer::<usize>(index)?, table.atoms.len());
            }
            ("BOND", [_, bond_type, i, j, ..]) => {
                let number = |index| {
                    parse_integer(index).map(|index: usize| numbers.get(&index).copied().unwrap_or(0))
                };
                table.add_bond([number(i)?, number(j)?], parse_integer(bond_type)?)?;
            }
            ("ATOM" | "BOND", _) => bail!("{:.60?} is too short for its block", entry.trim()),
            _ => {}
        }
    }
    if counts != Some([table.atoms.len(), table.bonds.len()]) {
        bail!(
            "the record has {} atoms and {} bonds, which is not what its COUNTS say",
            table.atoms.len(),
            table.bonds.len()
        );
    }
    Ok(table)
}

/// What follows `M  V30`, with its continuation lines; `None` at `M  END`.
fn read_entry(reader: &mut LineReader) -> Result<Option<String>> {
    let mut entry = String::new();
    while entry.len() < MAX_ENTRY_LENGTH {
        let line = read_table_line(reader)?;
        if split_tokens(&line).starts_with(&["M", "END"]) {
            return Ok(None);
        }
        let text =
            line.split_once("V30").map_or("", |(_, text)| text.strip_prefix(' ').unwrap_or(text)).trim_end();
        match text.strip_suffix('-') {
            Some(start) => entry += start,
            None => return Ok(Some(entry + text)),
        }
    }
    bail!("the line is continued too often")
}

fn parse_atom(tokens: [&str; 4], properties: &[&str]) -> Result<Atom> {
    let ((element, mut mass_number), position) = parse_position_and_nuclide(&tokens)?;
    let property = |key: &str| properties.iter().find_map(|token| token.strip_prefix(key)).unwrap_or("0");
    if mass_number == 0 {
        mass_number = parse_float(property("MASS="))?.round() as u16;
    }
    // A valence of 0 is not stated, and −1 stands for 0.
    let valence =
        Some(parse_integer::<i32>(property("VAL="))?).filter(|&code| code != 0).map(|code| code.max(0));
    Ok(Atom {
        nuclide: (element, mass_number),
        position,
        charge: parse_integer(property("CHG="))?,
        radical: parse_integer(property("RAD="))?,
        valence,
    })
}
