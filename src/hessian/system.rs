//! The atoms of an optimisation and the directions in which they may not move.

use std::f64::consts::PI;

use itertools::Itertools;
use nalgebra::Matrix6;

use super::primitives::Primitive;
use super::{Matrix, Vector};
use crate::chemistry::{Bond, Element, Point, check_atom_count, enumerate_atom_pairs, make_bond};
use crate::error::{Result, bail};
use crate::geometry::alignment::center_points;

/// In Å²/rad²: a molecule is linear if the squared displacements of a rotation sum to less than this.
/// That is 0.05 Å off the axis, which a search to the default tolerance can leave.
const MIN_RIGID_NORM_SQUARED: f64 = 2.5e-3;
/// A rigid motion leaves the frozen atoms in place if their squared displacements sum to less than this.
const MAX_FROZEN_NORM_SQUARED: f64 = 1e-4;

/// An internal coordinate, by the indices of its atoms counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinate {
    /// In Å.
    Distance([usize; 2]),
    /// At the middle atom, in radians.
    Angle([usize; 3]),
    /// In radians, with the IUPAC sign.
    Dihedral([usize; 4]),
}

impl Coordinate {
    pub fn compute_value(self, positions: &[Point]) -> f64 {
        self.to_primitive().compute_row(positions).value
    }

    /// The constraint that holds this coordinate at its value in `positions`.
    pub fn hold_at(self, positions: &[Point]) -> Constraint {
        Constraint { coordinate: self, value: self.compute_value(positions) }
    }

    pub(crate) fn to_primitive(self) -> Primitive {
        match self {
            Self::Distance(atoms) => Primitive::Stretch { atoms, reference: 0.0, decay: 0.0 },
            Self::Angle(atoms) => Primitive::Bend { atoms },
            Self::Dihedral(atoms) => Primitive::Torsion { atoms },
        }
    }
}

/// An internal coordinate that is held at `value`, in Å or radians.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constraint {
    pub coordinate: Coordinate,
    pub value: f64,
}

/// Everything about an optimisation that the model Hessian depends on, except the positions.
#[derive(Clone, Debug)]
pub struct System {
    pub elements: Vec<Element>,
    /// Pairs that count as bonded at any distance, sorted.
    pub changing_bonds: Vec<Bond>,
    /// Shape `[atom_count]`.
    pub is_frozen: Vec<bool>,
    pub constraints: Vec<Constraint>,
}

fn check_indices(name: &str, atoms: &[usize], atom_count: usize) -> Result<()> {
    if let Some(atom) = atoms.iter().find(|&&atom| atom >= atom_count) {
        bail!("{name} has the atom index {atom} (counted from 0), but there are {atom_count} atoms");
    }
    if !atoms.iter().all_unique() {
        bail!("{name} repeats an atom in {atoms:?} (counted from 0)");
    }
    Ok(())
}

/// Checks that the parameter `name` has one finite vector for each atom.
pub fn check_points(name: &str, points: &[Point], atom_count: usize) -> Result<()> {
    if points.len() != atom_count {
        bail!("{name} has {} rows, but there are {atom_count} atoms", points.len());
    }
    if let Some(atom) = points.iter().position(|point| !point.norm_squared().is_finite()) {
        bail!("{name} is not finite for the atom with index {atom} (counted from 0)");
    }
    Ok(())
}

/// Checks that `positions` has one position of a usable magnitude for each atom.
pub fn check_coordinates(positions: &[Point], atom_count: usize) -> Result<()> {
    /// In Å: beyond it, rounding errors exceed the finite-difference steps.
    const MAX_COORDINATE: f64 = 1e7;
    check_points("positions", positions, atom_count)?;
    if let Some(atom) = positions.iter().position(|position| position.amax() > MAX_COORDINATE) {
        bail!("positions exceeds {MAX_COORDINATE:e} Å for the atom with index {atom} (counted from 0)");
    }
    Ok(())
}

/// Checks `positions` as [`check_coordinates`] does, and that no two atoms overlap.
pub fn check_positions(positions: &[Point], atom_count: usize) -> Result<()> {
    /// In Å: closer atoms have no bond direction, and make an overlap matrix singular.
    const MIN_DISTANCE: f64 = 0.2;
    check_coordinates(positions, atom_count)?;
    let overlaps = |&(i, j): &Bond| (positions[i] - positions[j]).norm() < MIN_DISTANCE;
    if let Some((i, j)) = enumerate_atom_pairs(atom_count).find(overlaps) {
        bail!("positions has atoms {i} and {j} (counted from 0) less than {MIN_DISTANCE} Å apart");
    }
    Ok(())
}

impl System {
    pub fn new(
        elements: &[Element],
        changing_bonds: &[Bond],
        frozen_atoms: &[usize],
        constraints: &[Constraint],
    ) -> Result<Self> {
        let atom_count = elements.len();
        check_atom_count(atom_count)?;
        let mut is_frozen = vec![false; atom_count];
        for &atom in frozen_atoms {
            check_indices("frozen_atoms", &[atom], atom_count)?;
            is_frozen[atom] = true;
        }
        for &(i, j) in changing_bonds {
            check_indices("changing_bonds", &[i, j], atom_count)?;
        }
        for &Constraint { coordinate, value } in constraints {
            check_indices("constraints", coordinate.to_primitive().atoms(), atom_count)?;
            let is_in_range = match coordinate {
                Coordinate::Distance(_) => value > 0.0,
                Coordinate::Angle(_) => (0.0..=PI).contains(&value),
                Coordinate::Dihedral(_) => true,
            };
            if !(is_in_range && value.is_finite()) {
                bail!("constraints holds {coordinate:?} at {value}, which is out of range in Å or radians");
            }
        }
        let changing_bonds = changing_bonds.iter().map(|&(i, j)| make_bond(i, j)).sorted().dedup().collect();
        Ok(Self { elements: elements.to_vec(), changing_bonds, is_frozen, constraints: constraints.to_vec() })
    }

    /// The indices of the Cartesian components of the frozen atoms.
    pub fn iter_frozen_components(&self) -> impl Iterator<Item = usize> {
        self.is_frozen.iter().positions(|&is_frozen| is_frozen).flat_map(|atom| 3 * atom..3 * atom + 3)
    }

    pub fn zero_frozen_components(&self, vector: &mut Vector) {
        self.iter_frozen_components().for_each(|index| vector[index] = 0.0);
    }

    /// An orthonormal basis of the overall translations and rotations that move no frozen atom.
    pub fn compute_rigid_motions(&self, positions: &[Point]) -> Vec<Vector> {
        let offsets = center_points(positions);
        let generators = Matrix::from_fn(3 * positions.len(), 6, |row, column| {
            let axis = Point::ith(column % 3, 1.0);
            if column < 3 { axis[row % 3] } else { axis.cross(&offsets[row / 3])[row % 3] }
        });
        let mut frozen_overlap = Matrix6::zeros();
        for index in self.iter_frozen_components() {
            let row = generators.fixed_view::<1, 6>(index, 0);
            frozen_overlap += row.transpose() * row;
        }
        let eigen = frozen_overlap.symmetric_eigen();
        let mut motions = generators * eigen.eigenvectors;
        for index in eigen.eigenvalues.iter().positions(|&value| value >= MAX_FROZEN_NORM_SQUARED) {
            motions.column_mut(index).fill(0.0);
        }
        self.iter_frozen_components().for_each(|index| motions.fill_row(index, 0.0));
        let principal = Matrix6::from_fn(|i, j| motions.column(i).dot(&motions.column(j))).symmetric_eigen();
        let indices = principal.eigenvalues.iter().positions(|&value| value > MIN_RIGID_NORM_SQUARED);
        indices.map(|index| (&motions * principal.eigenvectors.column(index)).normalize()).collect()
    }
}

/// Removes from `vector` its components along the orthonormal `basis`.
pub fn orthogonalize(vector: &mut Vector, basis: &[Vector]) {
    for direction in basis {
        vector.axpy(-direction.dot(vector), direction, 1.0);
    }
}

/// Appends the part of `vector` that is orthogonal to `basis`, normalised, if its norm exceeds `min_norm`.
pub fn extend_basis(basis: &mut Vec<Vector>, mut vector: Vector, min_norm: f64) {
    orthogonalize(&mut vector, basis);
    basis.extend(vector.try_normalize(min_norm));
}
