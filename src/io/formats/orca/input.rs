//! ORCA input: `* xyz`, `* int`, `* gzmt`, `* xyzfile` and `%coords`.

use std::path::Path;

use itertools::Itertools;

use super::{BlockHeader, parse_label, strip_comments};
use crate::chemistry::{StatedState, Structure, Unit};
use crate::error::{Error, Result, bail};
use crate::io::formats::line_reader::{LineReader, parse_float, parse_integer, parse_position, split_tokens};
use crate::io::formats::z_matrix::CenterList;
use crate::io::formats::{Geometry, MAX_GEOMETRIES, pdb, xyz};

pub fn detect(lines: &[String]) -> bool {
    lines.iter().any(|line| BlockHeader::parse(&strip_comments(line)).is_some() || is_coords_block(line))
}

fn is_coords_block(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('%')
        .is_some_and(|name| name.trim_start().to_lowercase().starts_with("coords"))
}

/// A geometry whose unit is not known until the end of its job, since keyword lines may follow it.
enum Coordinates {
    Inline(CenterList),
    External(Structure),
}

pub fn read(reader: &mut LineReader, _: StatedState) -> Result<Vec<Geometry>> {
    let (mut blocks, mut unit) = (Vec::new(), Unit::Angstrom);
    while blocks.len() < MAX_GEOMETRIES
        && let Some(line) = reader.read_nonblank_line()?
    {
        let line = strip_comments(&line);
        if let Some(keywords) = line.trim_start().strip_prefix('!') {
            if keywords.split_whitespace().any(|keyword| keyword.eq_ignore_ascii_case("bohrs")) {
                unit = Unit::Bohr;
            }
        } else if is_coords_block(&line) {
            let block =
                read_coords_block(reader, &line, &mut unit).map_err(|error| reader.locate_error(error))?;
            blocks.extend(block);
        } else if let Some(BlockHeader { coordinate_type, state, file_name }) = BlockHeader::parse(&line) {
            let coordinates = match (coordinate_type.strip_suffix("file"), file_name) {
                (None, _) => read_centers(reader, &coordinate_type, "*").map(Coordinates::Inline),
                (Some(format), Some(name)) => {
                    read_external_file(&reader.path, format, &name).map(Coordinates::External)
                }
                // A later job continues from the result of the one before.
                (Some(_), None) => continue,
            };
            blocks.push((coordinates.map_err(|error| reader.locate_error(error))?, state));
        }
    }
    let to_geometry = |(coordinates, state)| match coordinates {
        Coordinates::Inline(centers) => Ok(Geometry::new(centers.into_structure(unit)?, state)),
        Coordinates::External(structure) => Ok(Geometry::new(structure, state)),
    };
    blocks.into_iter().map(to_geometry).collect()
}

/// `name` is relative to the directory of the input file.
fn read_external_file(input_path: &Path, format: &str, name: &str) -> Result<Structure> {
    let path = input_path.parent().unwrap_or(Path::new("")).join(name);
    let read = match format {
        "xyz" => xyz::read,
        "pdb" => pdb::read,
        _ => bail!("* {format}file is not supported: give the job's output file"),
    };
    // A device or a pipe could block.
    if !path.metadata().map_err(Error::file(&path))?.is_file() {
        bail!("{} is not a regular file", path.display());
    }
    let geometries = read(&mut LineReader::open(&path)?, StatedState::default());
    match geometries.map_err(|error| error.within(path.display()))?.into_iter().exactly_one() {
        Ok(geometry) => Ok(geometry.into_structure()),
        Err(_) => bail!("{} must have exactly one geometry", path.display()),
    }
}

/// Reads `%coords` up to the end of its atoms; `None` if it only sets options.
fn read_coords_block(
    reader: &mut LineReader,
    first_line: &str,
    unit: &mut Unit,
) -> Result<Option<(Coordinates, StatedState)>> {
    let (mut coordinate_type, mut state, mut centers) = ("xyz".to_owned(), StatedState::default(), None);
    let mut line = first_line.to_lowercase().replacen("coords", " ", 1);
    loop {
        let text = line.replace(['=', ';', '%'], " ");
        let mut tokens = text.split_whitespace();
        while let Some(keyword) = tokens.next() {
            let mut next_value = || tokens.next().unwrap_or_default();
            match keyword {
                "ctyp" => coordinate_type = next_value().to_owned(),
                "charge" => state.charge = Some(parse_integer(next_value())?),
                "mult" => state.multiplicity = Some(parse_integer(next_value())?),
                "unit" | "units" => {
                    *unit = if next_value().starts_with("bohr") { Unit::Bohr } else { Unit::Angstrom }
                }
                "coords" => centers = Some(read_centers(reader, &coordinate_type, "end")?),
                "pardef" => {
                    bail!("geometry parameters (pardef) are not supported: give the job's output file")
                }
                "end" => return Ok(centers.map(|centers| (Coordinates::Inline(centers), state))),
                _ => {}
            }
        }
        match reader.read_nonblank_line()? {
            Some(next_line) => line = strip_comments(&next_line).to_lowercase(),
            None => bail!("cut off: the %coords block has no end"),
        }
    }
}

fn read_centers(reader: &mut LineReader, coordinate_type: &str, terminator: &str) -> Result<CenterList> {
    let (mut centers, mut is_in_basis_block) = (CenterList::default(), false);
    while let Some(line) = reader.read_nonblank_line()? {
        // `$` freezes a coordinate. `:` and `>` may stand apart from their symbol.
        let text = strip_comments(&line).to_lowercase().replace(['$', '=', ','], " ").replace('*', " * ");
        let mut tokens = Vec::new();
        for token in split_tokens(&text) {
            // An atom's own basis set or ECP, as in `newgto "def2-TZVP" end`, may span lines.
            let opens_basis_block = ["new", "add"].iter().any(|prefix| token.starts_with(prefix));
            if is_in_basis_block || opens_basis_block {
                is_in_basis_block = token != "end";
            } else {
                tokens.push(token);
            }
        }
        let end = tokens.iter().position(|&token| token == terminator);
        add_center(&tokens[..end.unwrap_or(tokens.len())], coordinate_type, &mut centers)?;
        if end.is_some() {
            return Ok(centers);
        }
    }
    bail!("cut off: no {terminator:?} follows the atoms")
}

fn add_center(tokens: &[&str], coordinate_type: &str, centers: &mut CenterList) -> Result<()> {
    let Some((label, mut rest)) = tokens.split_first() else { return Ok(()) };
    let mut nuclide = parse_label(label)?;
    while let [suffix, after @ ..] = rest
        && suffix.starts_with([':', '>', '('])
    {
        nuclide = nuclide.filter(|_| !suffix.contains([':', '>']));
        rest = after;
    }
    let (values, options) =
        rest.split_at(rest.iter().position(|&token| matches!(token, "m" | "z")).unwrap_or(rest.len()));
    if let (Some((element, mass_number)), Some([_, mass])) =
        (&mut nuclide, options.array_windows().find(|[key, _]| *key == "m"))
    {
        *mass_number = element.find_mass_number(parse_float(mass)?)?;
    }
    let pairs = match (coordinate_type, values) {
        // A point charge or an embedding potential has its charge before its position.
        ("xyz" | "cart" | "cartesian", &[_, x, y, z]) if nuclide.is_none() => {
            return centers.push_cartesian(None, parse_position([x, y, z])?);
        }
        ("xyz" | "cart" | "cartesian", &[x, y, z, ..]) => {
            return centers.push_cartesian(nuclide, parse_position([x, y, z])?);
        }
        ("int" | "internal", &[a, b, c, length, angle, dihedral, ..]) => {
            vec![(a, length), (b, angle), (c, dihedral)]
        }
        ("gzmt", _) => values.iter().copied().take(6).tuples().collect(),
        _ => bail!(
            "{:.60?} is not an atom line of the coordinate type {coordinate_type:.20}",
            tokens.join(" ")
        ),
    };
    let mut references = Vec::new();
    for (index, (number, value)) in pairs.into_iter().enumerate().filter(|(_, (number, _))| *number != "0") {
        let value = parse_float(value)?;
        references.push((parse_integer(number)?, if index == 0 { value } else { value.to_radians() }));
    }
    centers.push_internal(nuclide, &references)
}
