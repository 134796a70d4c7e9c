//! Gives each side chain the same conformer in both endpoints. Given two conformers, the network
//! would predict their mean, which is neither.
//!
//! Training applies the same step, so the constants here define the network's input.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::chemistry::angles::compute_direction;
use crate::chemistry::{Element, Endpoint, Point, gather};
use crate::geometry::alignment;

/// A smaller group has only torsions that move hydrogens, which are left to the network.
const MIN_HEAVY_ATOMS: usize = 3;
/// A side chain is copied only if that moves one of its atoms by more than this many Å.
const MIN_DISPLACEMENT: f64 = 0.7;
/// Anchor atoms at an angle with a lower cosine (above 154°) do not determine a rotation about their bond.
const MIN_ANCHOR_COSINE: f64 = -0.9;
/// Makes the molecule count outweigh any sum of distances in Å.
const MOLECULE_COUNT_PENALTY: f64 = 1e9;

/// A group that has no reacting atom and is attached to the rest by one bond.
struct SideChain {
    atoms: Vec<usize>,
    /// The attachment atom outside the group, the group's first atom, and that atom's other neighbors.
    anchors: Vec<usize>,
}

/// Copies each side chain from one endpoint to the other, and returns the sum of the squared
/// displacements in Å².
///
/// The source is the endpoint that is nearer to `reference`, if that is given. Otherwise it is the
/// one with fewer molecules, whose groups are known to fit together, or else the more extended one.
pub fn copy_side_chain_conformers(endpoints: &mut [Endpoint; 2], reference: Option<&[Point]>) -> f64 {
    let side_chains = find_side_chains(endpoints);
    let score_source = |endpoint: &Endpoint| -> f64 {
        let pairs = side_chains
            .iter()
            .flat_map(|chain| chain.atoms.iter().chain(&chain.anchors[..1]).array_combinations());
        let distances = pairs.map(|[&i, &j]| (i, j, endpoint.structure.distance(i, j)));
        match reference {
            Some(reference) => -distances
                .map(|(i, j, distance)| (distance - (reference[i] - reference[j]).norm()).abs())
                .sum::<f64>(),
            None => {
                distances.map(|(.., distance)| distance).sum::<f64>()
                    - MOLECULE_COUNT_PENALTY * endpoint.graph.find_molecules().len() as f64
            }
        }
    };
    let source = usize::from(score_source(&endpoints[1]) > score_source(&endpoints[0]));

    let mut squared_displacement = 0.0;
    for SideChain { atoms, anchors } in &side_chains {
        let [from, to] = [source, 1 - source].map(|index| endpoints[index].positions());
        let transform = alignment::fit_rigid_transform(&gather(from, anchors), &gather(to, anchors));
        let shift = to[anchors[1]] - transform(&from[anchors[1]]);
        let copied = atoms.iter().map(|&atom| transform(&from[atom]) + shift).collect_vec();
        let displacements =
            atoms.iter().zip(&copied).map(|(&atom, position)| (to[atom] - position).norm()).collect_vec();
        if displacements.iter().any(|&length| length > MIN_DISPLACEMENT) {
            squared_displacement += displacements.iter().map(|length| length * length).sum::<f64>();
            let positions = &mut endpoints[1 - source].structure.positions;
            atoms.iter().zip(copied).for_each(|(&atom, position)| positions[atom] = position);
        }
    }
    squared_displacement
}

/// Finds the side chains that are not part of a larger one.
fn find_side_chains([reactant, product]: &[Endpoint; 2]) -> Vec<SideChain> {
    let graph = reactant.graph.union(&product.graph);
    let center_distances = reactant.graph.compute_distances_from_changes(&product.graph);
    let is_heavy = |atom: &&usize| reactant.structure.elements[**atom] != Element::H;
    let find_side_chain = |(inner, outer): (usize, usize)| {
        let atoms = graph.find_fragment_beyond(inner, outer)?;
        let substituents = graph.neighbors(outer).iter().copied().filter(|&atom| atom != inner).collect_vec();
        let get_direction =
            |to: usize| compute_direction(reactant.positions()[outer], reactant.positions()[to]);
        let is_valid = substituents
            .iter()
            .any(|&atom| get_direction(atom).dot(&get_direction(inner)) > MIN_ANCHOR_COSINE)
            && atoms.iter().all(|&atom| center_distances[atom] > 0)
            && atoms.iter().filter(is_heavy).count() >= MIN_HEAVY_ATOMS;
        is_valid.then(|| SideChain { atoms, anchors: [vec![inner, outer], substituents].concat() })
    };
    let outward_bonds = graph
        .bonds()
        .flat_map(|(i, j)| [(i, j), (j, i)])
        .filter(|&(i, j)| center_distances[i] < center_distances[j]);
    let mut maximal: Vec<SideChain> = Vec::new();
    for chain in outward_bonds.filter_map(find_side_chain).sorted_by_key(|chain| Reverse(chain.atoms.len())) {
        if !maximal.iter().any(|larger| larger.atoms.contains(&chain.atoms[0])) {
            maximal.push(chain);
        }
    }
    maximal
}
