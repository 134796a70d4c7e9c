//! The heavy-atom graph of an endpoint, with the hydrogens as attributes of its vertices.
//!
//! Only the hydrogens of the most frequent isotope are attributes. Any other is a vertex, like a heavy
//! atom, so that it can map only to its own isotope.

use std::cmp::Reverse;

use itertools::Itertools;
use nalgebra::DMatrix;

use crate::chemistry::{BondGraph, Element, Structure, gather};

/// Atom environments are compared for radii of 0 to this many bonds, exclusive.
const ENVIRONMENT_COUNT: usize = 8;

/// Vertices are indices into `atoms`. Hydrogens keep their indices in the endpoint.
pub struct Skeleton {
    /// The endpoint index of each heavy atom, in ascending order.
    pub atoms: Vec<usize>,
    /// The element and the mass number, which is 0 for an unlabeled atom.
    pub nuclides: Vec<(Element, u16)>,
    pub graph: BondGraph,
    pub graph_distances: DMatrix<u16>,
    /// The hydrogens of each vertex. A bridging hydrogen belongs to its nearest heavy atom.
    pub hydrogens: Vec<Vec<usize>>,
    /// The molecules that have only hydrogens: H₂ or H.
    pub free_hydrogens: Vec<Vec<usize>>,
    /// For each radius, a hash of each vertex's environment within that many bonds.
    pub environments: Vec<Vec<u64>>,
    pub symmetry_classes: Vec<u64>,
}

impl Skeleton {
    pub fn new(structure: &Structure, full_graph: &BondGraph) -> Self {
        let all_nuclides =
            structure.elements.iter().copied().zip(structure.mass_numbers().iter().copied()).collect_vec();
        let hydrogen_counts =
            all_nuclides.iter().copied().filter(|&(element, _)| element == Element::H).counts();
        let most_frequent = hydrogen_counts
            .into_iter()
            .max_by_key(|&(nuclide, count)| (count, Reverse(nuclide)))
            .map(|(nuclide, _)| nuclide);
        let (all_hydrogens, atoms): (Vec<_>, Vec<_>) =
            (0..structure.atom_count()).partition(|&atom| Some(all_nuclides[atom]) == most_frequent);
        let (mut hydrogens, mut unattached) = (vec![Vec::new(); atoms.len()], Vec::new());
        // Bridging hydrogens come first in both endpoints, so that they are paired with each other.
        for &hydrogen in
            all_hydrogens.iter().sorted_by_key(|&&hydrogen| Reverse(full_graph.neighbors(hydrogen).len()))
        {
            let vertices =
                full_graph.neighbors(hydrogen).iter().filter_map(|atom| atoms.binary_search(atom).ok());
            let get_distance = |vertex: &usize| structure.distance(hydrogen, atoms[*vertex]);
            match vertices.min_by(|a, b| get_distance(a).total_cmp(&get_distance(b))) {
                Some(vertex) => hydrogens[vertex].push(hydrogen),
                None => unattached.push(hydrogen),
            }
        }
        let free_molecules = full_graph.select_atoms(&unattached).find_molecules();
        let free_hydrogens = free_molecules.iter().map(|molecule| gather(&unattached, molecule)).collect();

        let (nuclides, graph) = (gather(&all_nuclides, &atoms), full_graph.select_atoms(&atoms));
        let compute_color = |(&(element, mass_number), hydrogens): (&(Element, u16), &Vec<usize>)| {
            u64::from(mass_number) << 32 | u64::from(element.number()) << 16 | hydrogens.len() as u64
        };
        let colors = nuclides.iter().zip(&hydrogens).map(compute_color).collect_vec();
        let environments = itertools::iterate(colors.clone(), |colors| graph.refine_colors(colors))
            .take(ENVIRONMENT_COUNT)
            .collect();
        Self {
            atoms,
            nuclides,
            graph_distances: graph.compute_distance_matrix(),
            hydrogens,
            free_hydrogens,
            environments,
            symmetry_classes: graph.compute_symmetry_classes(colors),
            graph,
        }
    }

    pub fn vertex_count(&self) -> usize {
        self.atoms.len()
    }

    /// The number of radii for which `vertex` has the same environment as `partner` in `other`.
    pub fn compute_similarity(&self, vertex: usize, other: &Self, partner: usize) -> usize {
        let environments = self.environments.iter().zip(&other.environments);
        environments.take_while(|(own, others)| own[vertex] == others[partner]).count()
    }
}
