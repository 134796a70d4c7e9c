//! Elements, isotopes and Cartesian positions, with their validation.

use std::collections::BTreeMap;

use itertools::Itertools;
use nalgebra::{DMatrix, Vector3};

use super::Element;
use super::bond_graph::{BondGraph, get_max_bond_length, sum_covalent_radii};
use super::missing_hydrogens::check_hydrogens;
use crate::error::{Result, bail};

/// The maximum number of atoms in a structure.
pub const MAX_ATOMS: usize = 500;

/// CODATA 2022.
const ANGSTROM_PER_BOHR: f64 = 0.529_177_210_544;
/// In Å. A larger coordinate is more likely uninitialized memory than a position.
const MAX_COORDINATE: f64 = 1e6;
/// Two atoms overlap below this fraction of the sum of their covalent radii, or below `MIN_DISTANCE` in Å.
const MIN_RELATIVE_DISTANCE: f64 = 0.4;
const MIN_DISTANCE: f64 = 0.35;
/// Bonds are 0.65 to 0.9 of their maximum length; scaled from Å to Bohr by mistake, they are under this.
const MIN_MEDIAN_BOND_RATIO: f64 = 0.52;
/// Up to this atom count, a transition state may have no pair within bonding distance, as H₃ has.
const MAX_ATOMS_OF_BONDLESS_TS: usize = 4;
/// `Structure::join` translates a part that comes within this many Å of bonding to an earlier one.
const JOIN_MARGIN: f64 = 0.3;
/// The gap in Å along x that such a part is given.
const JOIN_GAP: f64 = 10.0;

/// A position in Å.
pub type Point = Vector3<f64>;

/// The unit of the coordinates that a caller passes. Inside oard all lengths are in Å.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Angstrom,
    Bohr,
}

impl Unit {
    pub fn in_angstrom(self) -> f64 {
        match self {
            Self::Angstrom => 1.0,
            Self::Bohr => ANGSTROM_PER_BOHR,
        }
    }
}

/// One geometry: an endpoint of one or more molecules, or a transition state.
#[derive(Clone, Debug, PartialEq)]
pub struct Structure {
    pub(crate) elements: Vec<Element>,
    pub(crate) positions: Vec<Point>,
    /// One for each atom; 0 if it is unlabeled.
    mass_numbers: Vec<u16>,
}

impl Structure {
    /// Rejects an atom count outside 1 to [`MAX_ATOMS`], coordinates that are not finite, and overlapping atoms.
    pub fn new(elements: Vec<Element>, coordinates: &[[f64; 3]], unit: Unit) -> Result<Self> {
        check_atom_count(elements.len())?;
        if coordinates.len() != elements.len() {
            bail!("{} elements but {} positions", elements.len(), coordinates.len());
        }
        let positions = coordinates.iter().map(|&xyz| Point::from(xyz) * unit.in_angstrom());
        let structure = Self::from_parts(elements, positions.collect());
        structure.check_positions()?;
        Ok(structure)
    }

    /// Builds a structure without isotope labels and without validation. `positions` are in Å.
    pub(crate) fn from_parts(elements: Vec<Element>, positions: Vec<Point>) -> Self {
        Self { mass_numbers: vec![0; elements.len()], elements, positions }
    }

    /// Labels isotopes: one mass number for each atom, where 0 or that of the most abundant isotope is no label.
    pub fn with_mass_numbers(mut self, mass_numbers: &[u16]) -> Result<Self> {
        if mass_numbers.len() != self.atom_count() {
            bail!("{} elements but {} mass numbers", self.atom_count(), mass_numbers.len());
        }
        for (atom, &mass_number) in mass_numbers.iter().enumerate() {
            let normalized = self.elements[atom].normalize_mass_number(mass_number);
            self.mass_numbers[atom] =
                normalized.map_err(|error| error.within(format_args!("atom {}", self.label(atom))))?;
        }
        Ok(self)
    }

    /// Concatenates molecules. One that would collide with those before it is translated along x,
    /// since separate files are usually each centered on the origin.
    pub fn join(parts: &[Self]) -> Result<Self> {
        check_atom_count(parts.iter().map(Self::atom_count).sum())?;
        let mut joined = parts[0].clone();
        for part in &parts[1..] {
            let collides = (0..joined.atom_count()).cartesian_product(0..part.atom_count()).any(|(i, j)| {
                let distance = (joined.positions[i] - part.positions[j]).norm();
                distance < get_max_bond_length(joined.elements[i], part.elements[j]) + JOIN_MARGIN
            });
            let max_x = joined.positions.iter().map(|p| p.x).fold(f64::MIN, f64::max);
            let min_x = part.positions.iter().map(|p| p.x).fold(f64::MAX, f64::min);
            let shift = Point::x() * if collides { max_x - min_x + JOIN_GAP } else { 0.0 };
            joined.elements.extend(&part.elements);
            joined.mass_numbers.extend(&part.mass_numbers);
            joined.positions.extend(part.positions.iter().map(|p| p + shift));
        }
        Ok(joined)
    }

    pub fn elements(&self) -> &[Element] {
        &self.elements
    }

    /// The mass number of each atom that is labeled as an isotope, and 0 for the others.
    pub fn mass_numbers(&self) -> &[u16] {
        &self.mass_numbers
    }

    pub fn has_isotopes(&self) -> bool {
        self.mass_numbers.iter().any(|&mass_number| mass_number != 0)
    }

    /// The mass in Da of the atom with this index: its isotope's, or the standard atomic weight.
    pub fn mass(&self, atom: usize) -> f64 {
        match self.mass_numbers[atom] {
            0 => self.elements[atom].mass(),
            mass_number => self.elements[atom].get_isotope_mass(mass_number),
        }
    }

    pub fn coordinates(&self, unit: Unit) -> Vec<[f64; 3]> {
        self.positions.iter().map(|p| (p / unit.in_angstrom()).into()).collect()
    }

    /// The distance in Å between the atoms with the zero-based indices `i` and `j`.
    pub fn distance(&self, i: usize, j: usize) -> f64 {
        (self.positions[i] - self.positions[j]).norm()
    }

    /// The symbol and one-based number of the atom with this zero-based index, such as `C1`.
    pub fn label(&self, atom: usize) -> String {
        format!("{}{}", self.elements[atom], atom + 1)
    }

    /// The formula in Hill order.
    pub fn formula(&self) -> String {
        let has_carbon = self.elements.contains(&Element::C);
        let mut counts = BTreeMap::new();
        for &element in &self.elements {
            let is_leading = has_carbon && [Element::C, Element::H].contains(&element);
            *counts.entry((!is_leading, element.symbol())).or_insert(0) += 1;
        }
        let format_term = |((_, symbol), count): ((bool, &str), usize)| match count {
            1 => symbol.to_owned(),
            _ => format!("{symbol}{count}"),
        };
        counts.into_iter().map(format_term).collect()
    }

    /// The formula of each molecule.
    pub fn molecular_formulas(&self) -> Vec<String> {
        BondGraph::from_structure(self)
            .find_molecules()
            .iter()
            .map(|atoms| self.select_atoms(atoms).formula())
            .collect()
    }

    pub(crate) fn atom_count(&self) -> usize {
        self.elements.len()
    }

    /// The atoms with the given indices, in that order.
    pub(crate) fn select_atoms(&self, atoms: &[usize]) -> Self {
        Self {
            elements: gather(&self.elements, atoms),
            positions: gather(&self.positions, atoms),
            mass_numbers: gather(&self.mass_numbers, atoms),
        }
    }

    pub(crate) fn with_positions(&self, positions: Vec<Point>) -> Self {
        Self { elements: self.elements.clone(), positions, mass_numbers: self.mass_numbers.clone() }
    }

    pub(crate) fn mirrored(&self) -> Self {
        self.with_positions(mirrored(&self.positions))
    }

    /// Rejects a reactant or product that is in the wrong unit or lacks its hydrogens.
    pub(crate) fn check_endpoint(&self) -> Result<()> {
        self.check_unit()?;
        check_hydrogens(self)
    }

    /// As [`Structure::check_unit`], but for a transition state, which may have no bonds if it is small.
    pub(crate) fn check_ts_unit(&self) -> Result<()> {
        if self.atom_count() > MAX_ATOMS_OF_BONDLESS_TS { self.check_unit() } else { Ok(()) }
    }

    /// Rejects coordinates in the wrong unit, which give either no bonds or bonds that are far too short.
    pub(crate) fn check_unit(&self) -> Result<()> {
        if self.atom_count() < 2 {
            return Ok(());
        }
        let ratio = |i, j| self.distance(i, j) / get_max_bond_length(self.elements[i], self.elements[j]);
        let find_min_ratio =
            |i| (0..self.atom_count()).filter(|&j| j != i).map(|j| ratio(i, j)).fold(f64::MAX, f64::min);
        let ratios = (0..self.atom_count()).map(find_min_ratio).sorted_by(f64::total_cmp).collect_vec();
        let median = ratios[self.atom_count() / 2];
        if ratios[0] > 1.0 && median * ANGSTROM_PER_BOHR < 1.0 {
            bail!("no two atoms are within bonding distance: are these Bohr given as Ångström?");
        }
        if median < MIN_MEDIAN_BOND_RATIO {
            bail!("the bonds are about half their usual length: are these Ångström given as Bohr?");
        }
        Ok(())
    }

    pub(crate) fn check_positions(&self) -> Result<()> {
        for (i, position) in self.positions.iter().enumerate() {
            if let Some(value) = position.iter().find(|x| x.is_nan() || x.abs() > MAX_COORDINATE) {
                bail!(
                    "atom {} has the coordinate {value:e}, which is not a finite number under {MAX_COORDINATE:e} Å",
                    self.label(i)
                );
            }
            for j in 0..i {
                let distance = self.distance(i, j);
                let radius_sum = sum_covalent_radii(self.elements[i], self.elements[j]);
                if distance < (MIN_RELATIVE_DISTANCE * radius_sum).max(MIN_DISTANCE) {
                    bail!(
                        "atoms {} and {} overlap: they are {distance:.2} Å apart",
                        self.label(j),
                        self.label(i)
                    );
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn check_atom_count(count: usize) -> Result<()> {
    match count {
        0 => bail!("there are no atoms"),
        1..=MAX_ATOMS => Ok(()),
        _ => bail!("{count} atoms is more than the limit of {MAX_ATOMS}"),
    }
}

pub(crate) fn gather<T: Copy>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| items[index]).collect()
}

/// The positions after inversion through the origin.
pub(crate) fn mirrored(positions: &[Point]) -> Vec<Point> {
    positions.iter().map(|p| -p).collect()
}

pub(crate) fn compute_distance_matrix(positions: &[Point]) -> DMatrix<f64> {
    DMatrix::from_fn(positions.len(), positions.len(), |i, j| (positions[i] - positions[j]).norm())
}
