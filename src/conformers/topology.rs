//! The bonds of a transition state, classified by how freely they rotate.

use nalgebra::DMatrix;

use crate::chemistry::{Bond, BondGraph, Element, Endpoint};

/// A bond between two unsaturated atoms is double if it is shorter than this fraction of the sum of
/// the covalent radii: 1.32 Å for C–N, which separates imines from amides.
const MAX_DOUBLE_BOND_FRACTION: f64 = 0.895;

/// Ordered from the most flexible to the most rigid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BondType {
    /// It breaks or forms.
    Changing,
    Single,
    /// It has partial double-bond character and a heteroatom, as in an amide. It may flip by 180°.
    Conjugated,
    /// It is double in at least one endpoint, so a rotation would change that endpoint's configuration.
    Double,
}

pub struct Topology<'a> {
    endpoints: [&'a Endpoint; 2],
    /// The bonds of either endpoint.
    pub graph: BondGraph,
    pub graph_distances: DMatrix<u16>,
    /// For each atom, whether one of its bonds changes.
    pub is_reacting: Vec<bool>,
}

impl<'a> Topology<'a> {
    /// The endpoints have the same atom order.
    pub fn new(endpoints @ [reactant, product]: [&'a Endpoint; 2]) -> Self {
        let graph = reactant.graph.union(&product.graph);
        let is_reacting = (0..graph.len())
            .map(|atom| reactant.graph.neighbors(atom) != product.graph.neighbors(atom))
            .collect();
        Self { endpoints, graph_distances: graph.compute_distance_matrix(), graph, is_reacting }
    }

    pub fn elements(&self) -> &'a [Element] {
        &self.endpoints[0].structure.elements
    }

    /// The neighbors of `atom` other than `excluded`.
    pub fn list_substituents(&self, atom: usize, excluded: usize) -> impl Iterator<Item = usize> + Clone {
        self.graph.neighbors(atom).iter().copied().filter(move |&neighbor| neighbor != excluded)
    }

    /// The more rigid of the bond's types in the two endpoints.
    pub fn classify_bond(&self, (i, j): Bond) -> BondType {
        if !self.endpoints.iter().all(|endpoint| endpoint.graph.are_bonded(i, j)) {
            return BondType::Changing;
        }
        let [a, b] = [i, j].map(|atom| self.elements()[atom]);
        let [before, after] = self.endpoints.map(|endpoint| {
            let is_saturated = [i, j].iter().any(|&atom| endpoint.graph.neighbors(atom).len() >= 4);
            let length_fraction = endpoint.structure.distance(i, j) / (a.radius() + b.radius());
            if is_saturated || endpoint.is_single_bond(i, j) {
                BondType::Single
            } else if length_fraction < MAX_DOUBLE_BOND_FRACTION || [a, b] == [Element::C; 2] {
                BondType::Double
            } else {
                BondType::Conjugated
            }
        });
        before.max(after)
    }
}
