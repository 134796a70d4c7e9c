//! A reactant or a product with its bond graph.

use nalgebra::DMatrix;

use super::bond_graph::{DISCONNECTED, sum_covalent_radii};
use super::{BondGraph, Point, Structure};

/// In Å. Molecules whose closest atoms are further apart do not form a complex.
const MAX_CONTACT_DISTANCE: f64 = 5.0;
/// A bond longer than this fraction of the sum of its covalent radii is single.
const MIN_SINGLE_BOND_RATIO: f64 = 0.94;

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub structure: Structure,
    pub graph: BondGraph,
    pub graph_distances: DMatrix<u16>,
}

impl Endpoint {
    pub fn new(structure: Structure) -> Self {
        let graph = BondGraph::from_structure(&structure);
        Self { structure, graph_distances: graph.compute_distance_matrix(), graph }
    }

    /// The atoms with the given indices, in that order. Graph distances remain those of the full endpoint.
    pub fn select_atoms(&self, atoms: &[usize]) -> Self {
        let graph_distances =
            DMatrix::from_fn(atoms.len(), atoms.len(), |i, j| self.graph_distances[(atoms[i], atoms[j])]);
        Self {
            structure: self.structure.select_atoms(atoms),
            graph: self.graph.select_atoms(atoms),
            graph_distances,
        }
    }

    pub fn to_mirror_image(&self) -> Self {
        Self { structure: self.structure.mirrored(), ..self.clone() }
    }

    pub fn atom_count(&self) -> usize {
        self.structure.atom_count()
    }

    pub fn positions(&self) -> &[Point] {
        &self.structure.positions
    }

    pub fn is_same_molecule(&self, i: usize, j: usize) -> bool {
        self.graph_distances[(i, j)] != DISCONNECTED
    }

    /// Whether a bond is long enough to be rotatable.
    pub fn is_single_bond(&self, i: usize, j: usize) -> bool {
        let elements = &self.structure.elements;
        self.structure.distance(i, j) > MIN_SINGLE_BOND_RATIO * sum_covalent_radii(elements[i], elements[j])
    }

    /// A color for each atom, equal for atoms that are equivalent in the bond graph. Isotopes are distinct.
    pub fn compute_symmetry_classes(&self) -> Vec<u64> {
        let nuclides = self.structure.elements.iter().zip(self.structure.mass_numbers());
        let colors = nuclides
            .map(|(element, &mass_number)| u64::from(element.number()) | u64::from(mass_number) << 32);
        self.graph.compute_symmetry_classes(colors.collect())
    }

    /// Whether the molecules are in contact, so that their relative placement is informative.
    pub fn is_complex(&self) -> bool {
        BondGraph::from_distance_limit(&self.structure, |_, _| MAX_CONTACT_DISTANCE)
            .compute_distances_from([0])
            .iter()
            .all(|&distance| distance != DISCONNECTED)
    }
}
