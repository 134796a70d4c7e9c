//! One reader for each geometry format, and detection of the format from a file's contents.

mod atom_list;
pub mod fields;
mod gaussian;
mod line_reader;
mod mol2;
mod molfile;
mod orca;
mod pdb;
mod periodic;
mod state_comment;
mod turbomole;
pub mod xyz;
mod z_matrix;

use itertools::Itertools;

pub use self::line_reader::LineReader;
use self::state_comment::ParsedState;
use crate::chemistry::{BondGraph, Element, StatedState, StatedStructure, Structure};
use crate::error::{Result, bail};

/// A reader stops after this many geometries, which is enough to tell that there are too many for a reaction.
const MAX_GEOMETRIES: usize = 4;
/// The number of leading lines from which the format is detected.
const DETECTION_LINE_COUNT: usize = 2000;

/// One geometry of a file.
pub struct Geometry {
    /// Its `state` is unset until [`Geometry::into_stated`].
    stated: StatedStructure,
    state: ParsedState,
    /// `reactant`, `product` or `ts`, in lower case, if the file says.
    pub role: Option<String>,
}

impl Geometry {
    fn new(structure: Structure, state: impl Into<ParsedState>) -> Self {
        Self {
            stated: StatedStructure::new(structure, StatedState::default()),
            state: state.into(),
            role: None,
        }
    }

    pub fn into_structure(self) -> Structure {
        self.stated.structure
    }

    /// Fails if the file's charge or multiplicity is ambiguous, unless `overrides` replaces that value.
    pub fn into_stated(mut self, overrides: StatedState) -> Result<StatedStructure> {
        self.stated.state = self.state.resolve(overrides)?;
        Ok(self.stated)
    }

    /// Records each molecule's charge as the sum of its atoms' formal charges.
    fn set_formal_charges(&mut self, formal_charges: &[i32]) {
        let molecules = BondGraph::from_structure(&self.stated.structure).find_molecules();
        let sum_charges = |atoms: Vec<usize>| {
            let charge = atoms.iter().map(|&atom| formal_charges[atom]).sum();
            (atoms, charge)
        };
        self.stated.molecule_charges = molecules.into_iter().map(sum_charges).collect();
    }
}

struct Format {
    name: &'static str,
    /// Whether the leading lines of a file are in this format.
    detect: fn(&[String]) -> bool,
    /// Reads the geometries. The second argument has the caller's charge and multiplicity overrides.
    read: fn(&mut LineReader, StatedState) -> Result<Vec<Geometry>>,
}

/// In order of detection: formats with a distinctive marker come first.
const FORMATS: [Format; 9] = [
    Format { name: "Gaussian output", detect: gaussian::output::detect, read: gaussian::output::read },
    Format { name: "ORCA output", detect: orca::output::detect, read: orca::output::read },
    Format { name: "MOL and SDF", detect: molfile::detect, read: molfile::read },
    Format { name: "XYZ and extended XYZ", detect: xyz::detect, read: xyz::read },
    Format { name: "mol2", detect: mol2::detect, read: mol2::read },
    Format { name: "Turbomole coord", detect: turbomole::detect, read: turbomole::read },
    Format { name: "ORCA input", detect: orca::input::detect, read: orca::input::read },
    Format { name: "Gaussian input", detect: gaussian::input::detect, read: gaussian::input::read },
    Format { name: "PDB", detect: pdb::detect, read: pdb::read },
];

/// The first geometries of a file: at least one, and at most `MAX_GEOMETRIES`.
pub fn read_geometries(mut reader: LineReader, overrides: StatedState) -> Result<Vec<Geometry>> {
    let path = reader.path.clone();
    let mut read = || {
        let lines = reader.peek_lines(DETECTION_LINE_COUNT)?;
        let Some(first_line) = find_first_nonblank(&lines) else {
            bail!("the file is empty");
        };
        let Some(format) = FORMATS.iter().find(|format| (format.detect)(&lines)) else {
            bail!(
                "unknown file format (for XYZ, expected an atom count, but found {:?}). oard reads: {}",
                first_line.chars().take(40).collect::<String>(),
                FORMATS.iter().map(|format| format.name).sorted_by_key(|name| name.to_lowercase()).join(", ")
            );
        };
        let geometries = (format.read)(&mut reader, overrides)?;
        if geometries.is_empty() {
            bail!("the file has no geometry (it was read as {})", format.name);
        }
        Ok(geometries)
    };
    read().map_err(|error| error.within(path.display()))
}

fn find_first_nonblank(lines: &[String]) -> Option<&str> {
    lines.iter().map(|line| line.trim()).find(|line| !line.is_empty())
}

/// Calls `read_next` until it returns `None`, at most `MAX_GEOMETRIES` times.
fn collect_geometries(mut read_next: impl FnMut() -> Result<Option<Geometry>>) -> Result<Vec<Geometry>> {
    std::iter::from_fn(|| read_next().transpose()).take(MAX_GEOMETRIES).collect()
}

const DRAWING_MESSAGE: &str =
    "this is a flat 2D drawing, not a geometry: generate 3D coordinates, with hydrogens, and optimise them";

/// Rejects a structure that has z = 0 throughout although a carbon has four neighbors.
fn check_not_drawing(structure: &Structure) -> Result<()> {
    if structure.positions.iter().all(|position| position.z == 0.0) {
        let graph = BondGraph::from_structure(structure);
        let is_covalent = |atom: &&usize| !structure.elements[**atom].is_metal();
        let is_tetrahedral = |atom: usize| {
            structure.elements[atom] == Element::C
                && graph.neighbors(atom).iter().filter(is_covalent).count() >= 4
        };
        if (0..structure.atom_count()).any(is_tetrahedral) {
            bail!("{DRAWING_MESSAGE}");
        }
    }
    Ok(())
}
