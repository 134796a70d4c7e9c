//! The bond rule, and the graph of bonds that it gives.

use std::collections::VecDeque;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::{Element, Structure};

/// The path length between atoms of different molecules.
pub const DISCONNECTED: u16 = u16::MAX;

/// Two zero-based atom indices in ascending order.
pub type Bond = (usize, usize);

pub fn make_bond(i: usize, j: usize) -> Bond {
    (i.min(j), i.max(j))
}

/// Every pair of atom indices `(i, j)` with `i < j < atom_count`, in lexicographic order.
pub fn enumerate_atom_pairs(atom_count: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..atom_count).flat_map(move |i| (i + 1..atom_count).map(move |j| (i, j)))
}

/// Two atoms are bonded below this multiple of the sum of their covalent radii.
pub const BOND_RADIUS_FACTOR: f64 = 1.25;
/// In Å. H₂ and F₂ are long for their radii, and would dissociate at some levels of theory without it.
const DIATOMIC_MARGIN: f64 = 0.12;

/// In Å.
pub fn sum_covalent_radii(a: Element, b: Element) -> f64 {
    a.radius() + b.radius()
}

/// The longest distance in Å at which two atoms count as bonded.
pub fn get_max_bond_length(a: Element, b: Element) -> f64 {
    let margin = if a == b && [Element::H, Element::F].contains(&a) { DIATOMIC_MARGIN } else { 0.0 };
    BOND_RADIUS_FACTOR * sum_covalent_radii(a, b) + margin
}

/// An undirected graph with one vertex for each atom and one edge for each bond.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BondGraph {
    /// Adjacency lists, each in ascending order.
    neighbors: Vec<Vec<usize>>,
}

impl BondGraph {
    pub fn from_structure(structure: &Structure) -> Self {
        Self::from_distance_limit(structure, get_max_bond_length)
    }

    pub fn from_distance_limit(structure: &Structure, limit: impl Fn(Element, Element) -> f64) -> Self {
        let elements = &structure.elements;
        let is_bonded = |&(i, j): &Bond| structure.distance(i, j) < limit(elements[i], elements[j]);
        Self::new(structure.atom_count(), enumerate_atom_pairs(structure.atom_count()).filter(is_bonded))
    }

    pub fn new(atom_count: usize, bonds: impl IntoIterator<Item = Bond>) -> Self {
        let mut neighbors = vec![Vec::new(); atom_count];
        for (i, j) in bonds {
            neighbors[i].push(j);
            neighbors[j].push(i);
        }
        for list in &mut neighbors {
            list.sort_unstable();
            list.dedup();
        }
        Self { neighbors }
    }

    pub fn len(&self) -> usize {
        self.neighbors.len()
    }

    pub fn neighbors(&self, atom: usize) -> &[usize] {
        &self.neighbors[atom]
    }

    pub fn are_bonded(&self, i: usize, j: usize) -> bool {
        self.neighbors[i].contains(&j)
    }

    pub fn bonds(&self) -> impl Iterator<Item = Bond> + '_ {
        let bonds_from = |i| self.neighbors(i).iter().filter(move |&&j| i < j).map(move |&j| (i, j));
        (0..self.len()).flat_map(bonds_from)
    }

    /// The bonds that `other` lacks.
    pub fn find_bonds_absent_from(&self, other: &Self) -> Vec<Bond> {
        self.bonds().filter(|&(i, j)| !other.are_bonded(i, j)).collect()
    }

    /// The atoms whose neighbors differ in `other`.
    pub fn find_changed_atoms(&self, other: &Self) -> Vec<usize> {
        (0..self.len()).filter(|&atom| self.neighbors(atom) != other.neighbors(atom)).collect()
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::new(self.len(), self.bonds().chain(other.bonds()))
    }

    /// The subgraph induced by `atoms`, renumbered by index in that slice.
    pub fn select_atoms(&self, atoms: &[usize]) -> Self {
        let mut new_indices = vec![None; self.len()];
        for (index, &atom) in atoms.iter().enumerate() {
            new_indices[atom] = Some(index);
        }
        Self::new(atoms.len(), self.bonds().filter_map(|(i, j)| new_indices[i].zip(new_indices[j])))
    }

    /// For each atom, the length in bonds of the shortest path to any source, or `DISCONNECTED`.
    pub fn compute_distances_from(&self, sources: impl IntoIterator<Item = usize>) -> Vec<u16> {
        let mut distances = vec![DISCONNECTED; self.len()];
        let mut queue: VecDeque<usize> = sources.into_iter().inspect(|&atom| distances[atom] = 0).collect();
        while let Some(atom) = queue.pop_front() {
            for &next in self.neighbors(atom) {
                if distances[next] == DISCONNECTED {
                    distances[next] = distances[atom] + 1;
                    queue.push_back(next);
                }
            }
        }
        distances
    }

    /// For each atom, the distance in the union of both graphs to the nearest atom whose bonds differ in `other`.
    pub fn compute_distances_from_changes(&self, other: &Self) -> Vec<u16> {
        self.union(other).compute_distances_from(self.find_changed_atoms(other))
    }

    /// The connected component of `outer`, with `outer` first, after removing its bond to `inner`;
    /// `None` if that bond is in a ring.
    pub fn find_fragment_beyond(&self, inner: usize, outer: usize) -> Option<Vec<usize>> {
        let (mut atoms, mut visited, mut cursor) = (vec![outer], vec![false; self.len()], 0);
        visited[outer] = true;
        while let Some(&atom) = atoms.get(cursor) {
            let successors = self.neighbors(atom).iter().filter(|&&next| (atom, next) != (outer, inner));
            atoms.extend(successors.filter(|&&next| !std::mem::replace(&mut visited[next], true)));
            cursor += 1;
        }
        (!visited[inner]).then_some(atoms)
    }

    /// The shortest-path length in bonds between every two atoms.
    pub fn compute_distance_matrix(&self) -> DMatrix<u16> {
        let columns = (0..self.len()).flat_map(|atom| self.compute_distances_from([atom]));
        DMatrix::from_vec(self.len(), self.len(), columns.collect())
    }

    /// The connected components, each as atom indices in ascending order.
    pub fn find_molecules(&self) -> Vec<Vec<usize>> {
        let mut visited = vec![false; self.len()];
        let mut molecules = Vec::new();
        while let Some(first) = visited.iter().position(|&is_visited| !is_visited) {
            let atoms = self
                .compute_distances_from([first])
                .into_iter()
                .positions(|distance| distance != DISCONNECTED);
            molecules.push(atoms.inspect(|&atom| visited[atom] = true).collect());
        }
        molecules
    }

    /// One iteration of Weisfeiler–Leman color refinement: hashes each color with the multiset of its
    /// neighbors' colors. The result is independent of the atom order, so it is comparable between graphs.
    pub fn refine_colors(&self, colors: &[u64]) -> Vec<u64> {
        let recolor = |(atom, &color): (usize, &u64)| {
            let neighbor_hashes = self.neighbors(atom).iter().map(|&next| mix_hash(!colors[next]));
            neighbor_hashes.fold(mix_hash(color), u64::wrapping_add)
        };
        colors.iter().enumerate().map(recolor).collect()
    }

    /// Refines `colors` until the partition is stable. Symmetry-equivalent atoms get the same color.
    pub fn compute_symmetry_classes(&self, mut colors: Vec<u64>) -> Vec<u64> {
        let mut previous_count = 0;
        loop {
            colors = self.refine_colors(&colors);
            let class_count = colors.iter().sorted_unstable().dedup().count();
            if class_count <= std::mem::replace(&mut previous_count, class_count) {
                return colors;
            }
        }
    }
}

/// The SplitMix64 finalizer. Colors order the mapping search, so they must be the same in every build.
fn mix_hash(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
