//! Detection of duplicate geometries, up to symmetry.

use itertools::Itertools;

use crate::chemistry::{Bond, Element, Endpoint, Point, Structure, enumerate_atom_pairs};
use crate::geometry::alignment;

/// Two geometries are duplicates if the root of the summed squared displacements is under this many Å.
/// Unlike an RMSD, the sum does not hide a moved group in a large molecule.
const MAX_DUPLICATE_DISPLACEMENT: f64 = 0.8;
/// Above this atom count, the superposition starts only from the given atom order.
const MAX_ATOMS_FOR_GLOBAL_ALIGNMENT: usize = 40;

/// Whether two geometries of the same atoms are equal up to rigid transforms, reflection and
/// permutations within each element.
pub fn is_duplicate(a: &Structure, b: &Structure) -> bool {
    let compute_rmsd = if a.atom_count() <= MAX_ATOMS_FOR_GLOBAL_ALIGNMENT {
        alignment::compute_minimum_rmsd
    } else {
        alignment::compute_local_minimum_rmsd
    };
    compute_rmsd(&a.elements, &a.positions, &b.positions) * (a.atom_count() as f64).sqrt()
        < MAX_DUPLICATE_DISPLACEMENT
}

/// Two distances match if they differ by less than this many Å plus this fraction of their length.
const ABSOLUTE_TOLERANCE: f64 = 0.15;
const RELATIVE_TOLERANCE: f64 = 0.06;

/// Computes a [`Fingerprint`] for each conformer of one transition state.
pub struct ConformerComparator {
    /// The compared atom pairs, in groups that graph symmetry may permute.
    pair_groups: Vec<Vec<Bond>>,
}

/// Distances in Å that are invariant to rigid transforms, reflection and permutations of equivalent atoms.
#[derive(Clone)]
pub struct Fingerprint(Vec<f64>);

impl ConformerComparator {
    /// `endpoints` are in the atom order of the conformers. Hydrogens that stay on carbon are ignored.
    pub fn new([reactant, product]: [&Endpoint; 2]) -> Self {
        let [before, after] = [reactant, product].map(Endpoint::compute_symmetry_classes);
        let graph = reactant.graph.union(&product.graph);
        let classes = graph
            .compute_symmetry_classes(before.iter().zip(after).map(|(a, b)| a.rotate_left(1) ^ b).collect());
        let (elements, graph_distances) = (&reactant.structure.elements, graph.compute_distance_matrix());
        let is_compared = |atom: usize| {
            let stays_on_carbon = matches!(*graph.neighbors(atom), [carbon] if elements[carbon] == Element::C)
                && reactant.graph.neighbors(atom) == product.graph.neighbors(atom);
            elements[atom] != Element::H || !stays_on_carbon
        };
        let get_key = |&(i, j): &Bond| {
            (classes[i].min(classes[j]), classes[i].max(classes[j]), graph_distances[(i, j)])
        };
        let pairs = enumerate_atom_pairs(graph.len())
            .filter(|&(i, j)| is_compared(i) && is_compared(j))
            .sorted_by_key(get_key);
        Self { pair_groups: pairs.chunk_by(get_key).into_iter().map(|(_, group)| group.collect()).collect() }
    }

    pub fn compute_fingerprint(&self, positions: &[Point]) -> Fingerprint {
        let mut distances = Vec::new();
        for group in &self.pair_groups {
            let start = distances.len();
            distances.extend(group.iter().map(|&(i, j)| (positions[i] - positions[j]).norm()));
            distances[start..].sort_unstable_by(f64::total_cmp);
        }
        Fingerprint(distances)
    }
}

impl Fingerprint {
    /// Whether two fingerprints from one comparator describe the same conformer.
    pub fn matches(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(a, b)| (a - b).abs() < ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * a.min(*b))
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{PI, TAU};
    use std::path::Path;

    use super::*;
    use crate::conformers::torsions::create_bond_rotation;

    #[test]
    fn symmetry_operations_give_duplicates_and_other_rotations_do_not() {
        // O0=C1–O2–C3–C4, with the methyl hydrogens 8 to 10.
        let ester = crate::io::read_structure(Path::new("examples/geometries/ethyl-formate.xyz")).unwrap();
        let endpoint = Endpoint::new(ester.clone());
        let rotate_bond = |(i, j): Bond, angle: f64| {
            let (mut positions, rotate) =
                (ester.positions.clone(), create_bond_rotation(&ester.positions, (i, j), angle));
            endpoint
                .graph
                .find_fragment_beyond(i, j)
                .unwrap()
                .into_iter()
                .for_each(|atom| positions[atom] = rotate(positions[atom]));
            ester.with_positions(positions)
        };
        let comparator = ConformerComparator::new([&endpoint; 2]);
        let compare = |other: &Structure| {
            let [a, b] =
                [&ester, other].map(|structure| comparator.compute_fingerprint(&structure.positions));
            [a.matches(&b), is_duplicate(&ester, other)]
        };
        assert_eq!(compare(&ester.mirrored()), [true; 2]);
        assert_eq!(compare(&rotate_bond((3, 4), TAU / 3.0)), [true; 2]);
        assert_eq!(compare(&rotate_bond((2, 3), TAU / 3.0)), [false; 2]);
        assert_eq!(compare(&rotate_bond((1, 2), PI)), [false; 2]);
    }
}
