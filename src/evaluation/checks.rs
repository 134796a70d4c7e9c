//! Whether a guess keeps the connectivity and stereochemistry of its reaction. These rules define
//! published metrics, so they are independent of the stereochemistry code that generates guesses.

use crate::chemistry::{BOND_RADIUS_FACTOR, BondGraph, Element, Structure, sum_covalent_radii};

/// How many more of the reactant's bonds a guess may break than the reference does.
const MAX_EXTRA_BROKEN_BONDS: usize = 2;
/// In Å⁶. An atom is tetrahedral, with one chirality, in the reactant and the reference if the product
/// of its two triple products exceeds this.
const MIN_TRIPLE_PRODUCT_AGREEMENT: f64 = 16.0;
/// A guess whose triple product is below this fraction of the reactant's is flattened or inverted.
const MIN_TRIPLE_PRODUCT_RATIO: f64 = 0.25;
/// In Å: the longest C–C bond that counts as double.
const MAX_DOUBLE_BOND_LENGTH: f64 = 1.36;
/// A C=C bond is planar, with one configuration, in the reactant and the reference if the product of
/// its two dihedral cosines exceeds this.
const MIN_COSINE_AGREEMENT: f64 = 0.75;

/// The reactant, the reference transition state and the guess, in that order, with their bond graphs.
pub struct Comparison<'a> {
    structures: [&'a Structure; 3],
    graphs: [BondGraph; 3],
}

impl<'a> Comparison<'a> {
    pub fn new(structures: [&'a Structure; 3]) -> Self {
        // The published metrics use the bond rule without its additive tolerance.
        let get_max_length = |a, b| BOND_RADIUS_FACTOR * sum_covalent_radii(a, b);
        Self {
            structures,
            graphs: structures.map(|structure| BondGraph::from_distance_limit(structure, get_max_length)),
        }
    }

    /// Whether the guess has the reactant's atom order, judged by the number of bonds that it breaks.
    pub fn keeps_atom_order(&self) -> bool {
        let [reactant, reference, guess] = &self.graphs;
        let count_broken = |graph| reactant.find_bonds_absent_from(graph).len();
        count_broken(guess) <= count_broken(reference) + MAX_EXTRA_BROKEN_BONDS
    }

    /// Whether every tetrahedral atom and C=C bond outside the reaction center has the reactant's configuration.
    pub fn keeps_stereochemistry(&self) -> bool {
        let reactant = &self.graphs[0];
        !(0..reactant.len()).any(|atom| self.is_center_inverted(atom))
            && !reactant.bonds().any(|(i, j)| self.is_double_bond_isomerized(i, j))
    }

    /// Returns the neighbors of `atom` if they are the same in all three structures.
    fn get_unchanged_neighbors(&self, atom: usize) -> Option<&[usize]> {
        let [reactant, reference, guess] = self.graphs.each_ref().map(|graph| graph.neighbors(atom));
        (reactant == reference && reactant == guess).then_some(reactant)
    }

    fn is_center_inverted(&self, atom: usize) -> bool {
        let Some(&[a, b, c, d]) = self.get_unchanged_neighbors(atom) else {
            return false;
        };
        let [reactant, reference, guess] = self.structures.map(|structure| {
            let [u, v, w] = [b, c, d].map(|vertex| structure.positions[vertex] - structure.positions[a]);
            u.dot(&v.cross(&w))
        });
        reactant * reference > MIN_TRIPLE_PRODUCT_AGREEMENT && guess / reactant < MIN_TRIPLE_PRODUCT_RATIO
    }

    fn is_double_bond_isomerized(&self, i: usize, j: usize) -> bool {
        let find_substituent = |atom: usize| {
            let neighbors = self.get_unchanged_neighbors(atom)?;
            let is_trigonal_carbon = neighbors.len() == 3 && self.structures[0].elements[atom] == Element::C;
            neighbors.iter().copied().find(|&neighbor| is_trigonal_carbon && neighbor != i && neighbor != j)
        };
        let is_double =
            self.structures[..2].iter().all(|structure| structure.distance(i, j) < MAX_DOUBLE_BOND_LENGTH);
        let (Some(a), Some(b), true) = (find_substituent(i), find_substituent(j), is_double) else {
            return false;
        };
        let [reactant, reference, guess] = self.structures.map(|structure| {
            let x = &structure.positions;
            let [first_normal, second_normal] =
                [x[a] - x[i], x[b] - x[j]].map(|bond| (x[j] - x[i]).cross(&bond).normalize());
            first_normal.dot(&second_normal)
        });
        reactant * reference > MIN_COSINE_AGREEMENT && reactant * guess < 0.0
    }
}
