//! Structures and reactions from geometry files.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::formats::{Geometry, LineReader, read_geometries};
use crate::chemistry::{Reaction, StatedState, StatedStructure, Structure};
use crate::error::{Result, bail};

/// Reads a file of one geometry in any supported format, or standard input for the path `-`.
/// It ignores the charge and multiplicity that the file states; [`read_stated_structure`] returns them.
pub fn read_structure(path: &Path) -> Result<Structure> {
    read_single_geometry(LineReader::open(path)?, StatedState::default()).map(Geometry::into_structure)
}

/// Reads a file of one geometry with the charge and multiplicity that it states.
///
/// An ambiguous statement is an error, unless `overrides` has that value; it then counts as not stated.
/// The result never contains the overrides: pass them to [`Reaction::from_stated`] too.
pub fn read_stated_structure(path: &Path, overrides: StatedState) -> Result<StatedStructure> {
    read_single_stated(LineReader::open(path)?, overrides)
}

/// As [`read_stated_structure`], for a file's contents in memory. `name` names it in error messages.
pub(crate) fn parse_stated_structure(
    name: &Path,
    bytes: Vec<u8>,
    overrides: StatedState,
) -> Result<StatedStructure> {
    read_single_stated(LineReader::from_stream(std::io::Cursor::new(bytes), name)?, overrides)
}

/// Reads a reaction whose endpoints are each one or more files, or, with no product files, one file
/// with both. A charge or multiplicity given here overrides what the files state.
pub fn read_reaction(
    reactants: &[PathBuf],
    products: &[PathBuf],
    charge: Option<i32>,
    multiplicity: Option<u32>,
) -> Result<Reaction> {
    if reactants.iter().chain(products).filter(|path| path.as_os_str() == "-").count() > 1 {
        bail!("standard input (-) can be read only once: give it alone, with both geometries in it");
    }
    let overrides = StatedState { charge, multiplicity };
    let read_part = |path: &PathBuf| {
        let part = read_stated_structure(path, overrides)?;
        // `Reaction::from_stated` checks this too, but cannot name the file.
        part.structure.check_endpoint().map_err(|error| error.within(path.display()))?;
        Ok(part)
    };
    let read_parts = |paths: &[PathBuf]| paths.iter().map(read_part).collect::<Result<Vec<_>>>();
    let [reactant, product] = match (reactants, products) {
        ([path], []) => read_both_endpoints(path, overrides)?.map(|part| vec![part]),
        _ => [read_parts(reactants)?, read_parts(products)?],
    };
    Reaction::from_stated(&reactant, &product, overrides)
}

fn read_single_stated(reader: LineReader, overrides: StatedState) -> Result<StatedStructure> {
    let path = reader.path.clone();
    read_single_geometry(reader, overrides)?
        .into_stated(overrides)
        .map_err(|error| error.within(path.display()))
}

fn read_single_geometry(reader: LineReader, overrides: StatedState) -> Result<Geometry> {
    let path = reader.path.clone();
    match read_geometries(reader, overrides)?.into_iter().exactly_one() {
        Ok(geometry) => Ok(geometry),
        Err(_) => bail!("{}: the file has several frames: keep only the one that you mean", path.display()),
    }
}

fn read_both_endpoints(path: &Path, overrides: StatedState) -> Result<[StatedStructure; 2]> {
    let mut geometries = read_geometries(LineReader::open(path)?, overrides)?;
    geometries.retain(|geometry| geometry.role.as_deref() != Some("ts"));
    geometries.sort_by_key(|geometry| geometry.role.as_deref() == Some("product"));
    let Some([reactant, product]) = geometries.into_iter().collect_array() else {
        bail!("{}: a file given alone must have two frames, the reactant and the product", path.display());
    };
    let resolve =
        |geometry: Geometry| geometry.into_stated(overrides).map_err(|error| error.within(path.display()));
    Ok([resolve(reactant)?, resolve(product)?])
}
