//! A beam search over the permutations of symmetry-equivalent atoms. Among the permutations with the
//! same bond changes, it finds those that preserve stereochemistry and change the distances least.

use std::collections::HashMap;

use itertools::{Itertools, repeat_n};
use nalgebra::DMatrix;

use crate::chemistry::angles::compute_signed_volume;
use crate::chemistry::stereochemistry::StereoElement;
use crate::chemistry::{BondGraph, Endpoint, Point, compute_distance_matrix, gather};

/// Weight in the mismatch of inversion at a reacting atom. It is small because it only breaks the tie
/// between inversion and retention, which have the same distances.
const INVERSION_WEIGHT: f64 = 0.02;
/// Distances are raised to this many Å before their logarithm is taken.
const MIN_DISTANCE: f64 = 0.5;
/// Factors on the beam width: within a neighbor group, where pruning could drop every entry of the
/// correct chirality, and between the groups of the reaction center.
const WITHIN_GROUP_WIDTH_FACTOR: usize = 24;
const CENTER_WIDTH_FACTOR: usize = 4;
/// Outside the center, one assignment of the center may fill at most this fraction of the beam, as a divisor.
const DIVERSITY_DIVISOR: usize = 4;

#[derive(Clone)]
pub struct ScoredPermutation {
    /// The product index of each reactant atom.
    pub permutation: Vec<usize>,
    /// The unchanged centers and double bonds that have the opposite configuration in the product.
    pub inverted: Vec<StereoElement>,
    /// The sum of squared changes of the intramolecular log distances.
    pub mismatch: f64,
}

pub struct PermutationSearch<'a> {
    reactant: &'a Endpoint,
    product: &'a Endpoint,
    /// Those of the reactant.
    stereo_elements: Vec<StereoElement>,
    /// ln(d / Å) in the reference geometry and in the product.
    log_distances: [DMatrix<f64>; 2],
    /// For each product atom, the atoms of its symmetry class.
    equivalent_atoms: Vec<Vec<usize>>,
}

impl<'a> PermutationSearch<'a> {
    /// The product's distances are compared with those of `reference`, which is in the reactant's atom order.
    pub fn new(reactant: &'a Endpoint, product: &'a Endpoint, reference: &[Point]) -> Self {
        let classes = product.compute_symmetry_classes();
        let equivalent_atoms =
            classes.iter().map(|class| classes.iter().positions(|other| other == class).collect()).collect();
        let log_distances = [reference, product.positions()].map(|positions| {
            compute_distance_matrix(positions).map(|distance| distance.max(MIN_DISTANCE).ln())
        });
        Self {
            reactant,
            product,
            stereo_elements: StereoElement::find_all(reactant),
            log_distances,
            equivalent_atoms,
        }
    }

    /// Among the permutations with the bond changes of `base`, returns the best for each assignment of
    /// the reaction center: by fewest inverted elements, then by mismatch.
    pub fn find_permutations(&self, base: &[usize], beam_width: usize) -> Vec<ScoredPermutation> {
        let product_graph = self.product.graph.select_atoms(base);
        let reacting_atoms = self.reactant.graph.find_changed_atoms(&product_graph);
        let traversal = Traversal::new(&self.reactant.graph.union(&product_graph), &reacting_atoms);
        let center_atoms = &traversal.atoms[..traversal.center_size];
        let mut depths = vec![0; base.len()];
        traversal.atoms.iter().enumerate().for_each(|(depth, &atom)| depths[atom] = depth);
        let get_last_depth = |element: &StereoElement| {
            element.atoms().iter().chain(&element.central_atoms()).map(|&atom| depths[atom]).max()
        };
        let elements_by_depth =
            self.find_fixed_elements(&product_graph).into_iter().into_group_map_by(get_last_depth);

        let mut beam =
            vec![ScoredPermutation { permutation: base.to_vec(), inverted: Vec::new(), mismatch: 0.0 }];
        for (depth, &atom) in traversal.atoms.iter().enumerate() {
            let assigned = &traversal.atoms[..depth];
            let completed_elements = elements_by_depth.get(&Some(depth)).map_or(&[][..], Vec::as_slice);
            let is_in_center = depth < traversal.center_size;
            let starts_spectator = !is_in_center
                && assigned.iter().all(|&other| !self.product.is_same_molecule(base[atom], base[other]));
            let mut expanded = Vec::new();
            for parent in beam {
                let mut partners =
                    self.find_partners(base, &parent.permutation, atom, assigned).collect_vec();
                // Identical spectators are interchangeable, so only the first is tried.
                if starts_spectator && let Some(&first) = partners.first() {
                    partners.retain(|&partner| self.product.is_same_molecule(first, partner));
                }
                for (mut child, partner) in repeat_n(parent, partners.len()).zip(partners) {
                    child.permutation[atom] = partner;
                    child.mismatch += self.compute_mismatch(&child.permutation, atom, assigned);
                    child.inverted.extend(
                        completed_elements
                            .iter()
                            .filter(|&&element| self.is_inverted(element, &child.permutation)),
                    );
                    expanded.push(child);
                }
            }
            beam = match (traversal.group_ends.contains(&depth), is_in_center) {
                (false, _) => prune_beam(expanded, &[], WITHIN_GROUP_WIDTH_FACTOR * beam_width),
                (true, true) => prune_beam(expanded, &[], CENTER_WIDTH_FACTOR * beam_width),
                (true, false) => prune_beam(expanded, center_atoms, beam_width / DIVERSITY_DIVISOR)
                    .into_iter()
                    .take(beam_width)
                    .collect(),
            };
        }
        if beam.is_empty() {
            return vec![self.score_permutation(base)];
        }
        for entry in &mut beam {
            entry.mismatch += INVERSION_WEIGHT
                * self.compute_inversion(&entry.permutation, &product_graph, &reacting_atoms);
        }
        prune_beam(beam, center_atoms, 1)
    }

    fn score_permutation(&self, permutation: &[usize]) -> ScoredPermutation {
        let atoms = (0..permutation.len()).collect_vec();
        let mismatch =
            atoms.iter().map(|&atom| self.compute_mismatch(permutation, atom, &atoms[..atom])).sum();
        let mut inverted = self.find_fixed_elements(&self.product.graph.select_atoms(permutation));
        inverted.retain(|&element| self.is_inverted(element, permutation));
        ScoredPermutation { permutation: permutation.to_vec(), inverted, mismatch }
    }

    /// The sum of squared changes of the signed volumes of the retained bonds at `reacting_atoms`.
    fn compute_inversion(
        &self,
        permutation: &[usize],
        product_graph: &BondGraph,
        reacting_atoms: &[usize],
    ) -> f64 {
        let compute_terms = |&atom: &usize| {
            let neighbors = self.reactant.graph.neighbors(atom).iter().copied();
            let retained = neighbors.filter(move |&neighbor| product_graph.are_bonded(atom, neighbor));
            retained.array_combinations().map(move |triple: [usize; 3]| {
                let before = compute_signed_volume(self.reactant.positions(), atom, triple);
                let mapped_triple = triple.map(|neighbor| permutation[neighbor]);
                (before - compute_signed_volume(self.product.positions(), permutation[atom], mapped_triple))
                    .powi(2)
            })
        };
        reacting_atoms.iter().flat_map(compute_terms).sum()
    }

    /// The product atoms to which `atom` can map while its graph distances to the `assigned` atoms stay
    /// as they are under `base`.
    fn find_partners(
        &self,
        base: &[usize],
        permutation: &[usize],
        atom: usize,
        assigned: &[usize],
    ) -> impl Iterator<Item = usize> {
        let distances = &self.product.graph_distances;
        let is_consistent = move |&partner: &usize| {
            assigned.iter().rev().all(|&other| {
                distances[(permutation[other], partner)] == distances[(base[other], base[atom])]
            })
        };
        self.equivalent_atoms[base[atom]].iter().copied().filter(is_consistent)
    }

    /// The terms of the mismatch between `atom` and each of `others`.
    fn compute_mismatch(&self, permutation: &[usize], atom: usize, others: &[usize]) -> f64 {
        let is_intramolecular = |&&other: &&usize| {
            self.reactant.is_same_molecule(other, atom)
                && self.product.is_same_molecule(permutation[other], permutation[atom])
        };
        let [reference, product] = &self.log_distances;
        let compute_term = |&other: &usize| {
            (reference[(other, atom)] - product[(permutation[other], permutation[atom])]).powi(2)
        };
        others.iter().filter(is_intramolecular).map(compute_term).sum()
    }

    /// The stereo elements that the step cannot invert. `product_graph` is in the reactant's atom order.
    fn find_fixed_elements(&self, product_graph: &BondGraph) -> Vec<StereoElement> {
        let changes_bonds = self.reactant.graph != *product_graph;
        let is_fixed = |element: &StereoElement| {
            element.is_unchanged(&self.reactant.graph, product_graph)
                && !element.is_labile(self.reactant, changes_bonds)
        };
        self.stereo_elements.iter().copied().filter(is_fixed).collect()
    }

    fn is_inverted(&self, element: StereoElement, permutation: &[usize]) -> bool {
        let product_sign = element.permute(permutation).compute_sign(self.product);
        product_sign.is_some_and(|sign| Some(sign) != element.compute_sign(self.reactant))
    }
}

/// Sorts `beam`, and keeps at most `max_count` entries for each assignment of `key_atoms`.
fn prune_beam(
    mut beam: Vec<ScoredPermutation>,
    key_atoms: &[usize],
    max_count: usize,
) -> Vec<ScoredPermutation> {
    beam.sort_by(|a, b| a.inverted.len().cmp(&b.inverted.len()).then(a.mismatch.total_cmp(&b.mismatch)));
    if beam.len() > max_count {
        let mut counts = HashMap::new();
        beam.retain(|entry| {
            let count = counts.entry(gather(&entry.permutation, key_atoms)).or_insert(0);
            *count += 1;
            *count <= max_count
        });
    }
    beam
}

/// The order in which atoms are assigned: depth-first from the reaction center. The neighbors of an
/// atom are consecutive, as one group, so that its chirality is determined early.
struct Traversal {
    atoms: Vec<usize>,
    /// The number of leading atoms that react or are bonded to a reacting atom.
    center_size: usize,
    /// The index in `atoms` of each group's last atom.
    group_ends: Vec<usize>,
}

impl Traversal {
    fn new(graph: &BondGraph, reacting_atoms: &[usize]) -> Self {
        let mut traversal = Self { atoms: Vec::new(), center_size: 0, group_ends: Vec::new() };
        let mut stack =
            reacting_atoms.iter().flat_map(|&atom| traversal.add_group(graph, atom)).collect_vec();
        traversal.center_size = traversal.atoms.len();
        while let Some(atom) =
            stack.pop().or_else(|| (0..graph.len()).find(|atom| !traversal.atoms.contains(atom)))
        {
            stack.extend(traversal.add_group(graph, atom));
        }
        traversal
    }

    /// Appends `atom` and its neighbors, and returns those that were not listed before.
    fn add_group(&mut self, graph: &BondGraph, atom: usize) -> Vec<usize> {
        let group = [atom].into_iter().chain(graph.neighbors(atom).iter().copied());
        let new_atoms = group.filter(|member| !self.atoms.contains(member)).collect_vec();
        self.atoms.extend(&new_atoms);
        self.group_ends.push(self.atoms.len() - 1);
        new_atoms
    }
}
