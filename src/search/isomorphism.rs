//! Graph isomorphisms that preserve stereochemistry.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::chemistry::BondGraph;

/// The most atom assignments that one search tries. Color refinement leaves few choices, so only a
/// failing search over many symmetric substituents reaches it.
const MAX_ASSIGNMENTS: usize = 200_000;

/// A bond graph with one color for each atom. Atoms that an isomorphism may exchange share a color.
pub struct ColoredGraph {
    pub graph: BondGraph,
    pub colors: Vec<u64>,
}

impl ColoredGraph {
    /// `labels` identify each atom's element and isotope.
    pub fn new(graph: BondGraph, labels: Vec<u64>) -> Self {
        Self { colors: graph.compute_symmetry_classes(labels), graph }
    }

    /// Whether `atom` has two equivalent terminal neighbors, as a CH₂ group has.
    pub fn has_equivalent_terminals(&self, atom: usize) -> bool {
        let terminals = self.graph.neighbors(atom).iter().filter(|&&next| self.is_terminal(next));
        !terminals.map(|&next| self.colors[next]).all_unique()
    }

    fn is_terminal(&self, atom: usize) -> bool {
        self.graph.neighbors(atom).len() == 1
    }
}

/// A condition on the images of some atoms, such as the sign of their signed volume.
pub trait Condition {
    fn list_atoms(&self) -> Vec<usize>;
    /// `images[atom]` is valid for each of [`list_atoms`](Self::list_atoms).
    fn is_met(&self, images: &[usize]) -> bool;
}

/// For each atom of `source`, its image in `target` under an isomorphism that meets every condition.
/// An atom maps to its own index wherever the search can choose.
///
/// No condition may depend on the order of equivalent terminal atoms: they are not permuted.
pub fn find_isomorphism<C: Condition>(
    source: &ColoredGraph,
    target: &ColoredGraph,
    conditions: &[C],
) -> Option<Vec<usize>> {
    if !source.colors.iter().sorted_unstable().eq(target.colors.iter().sorted_unstable()) {
        return None;
    }
    let order = order_atoms(&source.graph);
    let mut depths = vec![0; order.len()];
    order.iter().enumerate().for_each(|(depth, &atom)| depths[atom] = depth);
    let mut conditions_by_depth = vec![Vec::new(); order.len()];
    for condition in conditions {
        let depth = condition.list_atoms().into_iter().map(|atom| depths[atom]).max().unwrap_or(0);
        conditions_by_depth[depth].push(condition);
    }
    let mut search = Backtracking {
        source,
        target,
        images: vec![0; order.len()],
        is_used: vec![false; order.len()],
        order,
        depths,
        conditions_by_depth,
        remaining_assignments: MAX_ASSIGNMENTS,
    };
    search.extend(0).then_some(search.images)
}

/// Breadth first within each molecule, the largest molecule first, so that a mismatched stereocenter
/// fails before solvent molecules multiply the choices.
fn order_atoms(graph: &BondGraph) -> Vec<usize> {
    let molecules = graph.find_molecules().into_iter().sorted_by_key(|atoms| Reverse(atoms.len()));
    let order_molecule = |atoms: Vec<usize>| {
        let root = atoms.iter().copied().max_by_key(|&atom| graph.neighbors(atom).len());
        let distances = graph.compute_distances_from(root);
        atoms.into_iter().sorted_by_key(move |&atom| distances[atom])
    };
    molecules.flat_map(order_molecule).collect()
}

struct Backtracking<'a, C> {
    source: &'a ColoredGraph,
    target: &'a ColoredGraph,
    order: Vec<usize>,
    /// The index of each source atom in `order`.
    depths: Vec<usize>,
    /// The conditions whose last atom is assigned at each depth.
    conditions_by_depth: Vec<Vec<&'a C>>,
    images: Vec<usize>,
    is_used: Vec<bool>,
    remaining_assignments: usize,
}

impl<C: Condition> Backtracking<'_, C> {
    fn extend(&mut self, depth: usize) -> bool {
        let Some(&atom) = self.order.get(depth) else {
            return true;
        };
        for image in self.list_images(atom, depth) {
            let Some(remaining) = self.remaining_assignments.checked_sub(1) else {
                return false;
            };
            self.remaining_assignments = remaining;
            (self.images[atom], self.is_used[image]) = (image, true);
            let conditions = &self.conditions_by_depth[depth];
            if conditions.iter().all(|condition| condition.is_met(&self.images)) && self.extend(depth + 1) {
                return true;
            }
            self.is_used[image] = false;
        }
        false
    }

    fn list_images(&self, atom: usize, depth: usize) -> Vec<usize> {
        let assigned = self.source.graph.neighbors(atom).iter().filter(|&&next| self.depths[next] < depth);
        let neighbor_images = assigned.map(|&next| self.images[next]).collect_vec();
        let mut images = match neighbor_images.first() {
            Some(&parent) => self.target.graph.neighbors(parent).to_vec(),
            None => (0..self.order.len()).collect(),
        };
        images.retain(|&image| {
            !self.is_used[image]
                && self.target.colors[image] == self.source.colors[atom]
                && neighbor_images.iter().all(|&next| self.target.graph.are_bonded(image, next))
        });
        // Taking another atom's own index would displace that atom too.
        let is_reserved = |image: usize| {
            self.depths[image] > depth && self.source.colors[image] == self.source.colors[atom]
        };
        images.sort_by_key(|&image| (image != atom, is_reserved(image)));
        if self.source.is_terminal(atom) && !neighbor_images.is_empty() {
            images.truncate(1);
        }
        images
    }
}
