//! Turbomole `coord` files, with the additions of xtb.

use super::atom_list::{AtomList, parse_position_and_nuclide};
use super::line_reader::{LineReader, parse_float, parse_integer, split_tokens};
use super::state_comment::ParsedState;
use super::{Geometry, collect_geometries};
use crate::chemistry::{StatedState, Structure, Unit, count_electrons};
use crate::error::{Result, bail};

pub fn detect(lines: &[String]) -> bool {
    lines
        .iter()
        .any(|line| line.split_whitespace().next().is_some_and(|name| name.eq_ignore_ascii_case("$coord")))
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    collect_geometries(|| read_groups(reader))
}

/// The geometry up to the next `$end`, or `None` at the end of the file.
fn read_groups(reader: &mut LineReader) -> Result<Option<Geometry>> {
    let (mut atoms, mut unit, mut group) = (AtomList::default(), None, String::new());
    let (mut statements, mut atoms_group) = (String::new(), String::new());
    while let Some(line) = reader.read_nonblank_line()? {
        let line = line.split('#').next().unwrap_or_default().to_lowercase();
        let tokens = split_tokens(&line);
        if let Some(name) = tokens.first().filter(|token| token.starts_with('$')) {
            group = (*name).to_owned();
        }
        match tokens[..] {
            ["$end", ..] => break,
            ["$coord", ..] if unit.is_some() => {
                bail!("line {}: a second $coord comes before $end", reader.line_number)
            }
            ["$coord", ref options @ ..] => unit = Some(parse_unit(options)?),
            ["$periodic", dimensions, ..] if dimensions != "0" => {
                bail!("the system is periodic, but oard takes only molecules")
            }
            ["$chrg" | "$charge", charge, ..] if parse_float(charge).is_ok() => {
                statements += &format!(" charge={charge} ")
            }
            ["$spin", unpaired, ..] => statements += &format!(" unpaired={unpaired} "),
            _ if group == "$eht" || group == "$title" => statements += &line,
            _ if group == "$atoms" => atoms_group += &line,
            [_, ..] if group == "$coord" => {
                let atom = parse_position_and_nuclide(&tokens);
                atom.and_then(|(nuclide, position)| atoms.push(nuclide, position))
                    .map_err(|error| reader.locate_error(error))?;
            }
            _ => {}
        }
    }
    match unit {
        None if group.is_empty() => Ok(None),
        None => bail!("there is no $coord group"),
        Some(_) if group == "$coord" => bail!("cut off: no $end follows the atoms"),
        Some(unit) => {
            let structure = apply_masses(atoms.into_structure(unit)?, &atoms_group)
                .map_err(|error| error.within("$atoms"))?;
            let state = ParsedState::from_title(&statements, count_electrons(&structure, 0), None);
            Ok(Some(Geometry::new(structure, state)))
        }
    }
}

fn parse_unit(options: &[&str]) -> Result<Unit> {
    let has_option = |prefix: &str| options.iter().any(|option| option.starts_with(prefix));
    if has_option("file") {
        bail!("its $coord group names another file: give that one");
    }
    if has_option("frac") {
        bail!("its coordinates are fractional, but oard takes only molecules");
    }
    Ok(if has_option("ang") { Unit::Angstrom } else { Unit::Bohr })
}

/// Applies the entries of an `$atoms` group such as `h 2,4-5 \ mass =2.014`.
fn apply_masses(structure: Structure, group: &str) -> Result<Structure> {
    let mut mass_numbers = structure.mass_numbers().to_vec();
    let mut atom_numbers = "";
    for line in group.lines() {
        if let [symbol, list, ..] = split_tokens(line)[..]
            && symbol.len() <= 2
        {
            atom_numbers = list.trim_end_matches('\\');
        }
        let Some((_, value)) = line.split_once("mass") else { continue };
        let mass =
            parse_float(value.replace(['=', '\\'], " ").split_whitespace().next().unwrap_or_default())?;
        for range in atom_numbers.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            for number in parse_integer::<usize>(first)?..=parse_integer(last)? {
                let Some(element) = structure.elements.get(number.wrapping_sub(1)) else {
                    bail!("there is no atom {number}");
                };
                mass_numbers[number - 1] = element.find_mass_number(mass)?;
            }
        }
    }
    structure.with_mass_numbers(&mass_numbers)
}
