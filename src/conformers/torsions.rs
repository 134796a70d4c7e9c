//! Rotation about bonds, and its use as a training augmentation. The endpoints of a data set come
//! from the reaction path and so reveal the transition state's conformer, which users' endpoints do not.

use std::f64::consts::{PI, TAU};

use itertools::Itertools;
use nalgebra::{Rotation3, Unit};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::chemistry::{Bond, Element, Endpoint, Point};

/// The probability of rotating a bond that has reacting atoms on both sides.
const INNER_BOND_PROBABILITY: f64 = 0.6;
/// The probability of rotating a bond from a reacting atom to a substituent.
const SUBSTITUENT_BOND_PROBABILITY: f64 = 0.25;
/// The largest random offset, in radians, from a staggered or planar conformer.
const MAX_ANGLE_OFFSET: f64 = 0.3;
/// A rotation is rejected if it brings two atoms within this many Å beyond their covalent radii.
const MIN_CLEARANCE: f64 = 1.3;

/// Returns the right-handed rotation by `angle` radians about the axis from atom i to atom j.
pub fn create_bond_rotation(
    positions: &[Point],
    (i, j): Bond,
    angle: f64,
) -> impl Fn(Point) -> Point + use<> {
    let pivot = positions[j];
    let rotation = Rotation3::from_axis_angle(&Unit::new_normalize(pivot - positions[i]), angle);
    move |position| pivot + rotation * (position - pivot)
}

/// Rotates single bonds at the reaction center at random, independently in each endpoint.
pub fn randomize_torsions(endpoints: &mut [Endpoint; 2], rng: &mut impl Rng) {
    let reacting_atoms = endpoints[0].graph.find_changed_atoms(&endpoints[1].graph);
    let has_reacting_atom = |atoms: &[usize]| atoms.iter().any(|atom| reacting_atoms.contains(atom));
    for endpoint in endpoints {
        for (i, j) in endpoint.graph.bonds().collect_vec() {
            if !endpoint.is_single_bond(i, j)
                || [i, j].iter().any(|&atom| is_terminal_or_methyl(endpoint, atom))
            {
                continue;
            }
            let graph = &endpoint.graph;
            let Some((moving, fixed)) =
                graph.find_fragment_beyond(i, j).zip(graph.find_fragment_beyond(j, i))
            else {
                continue;
            };
            let probability =
                match (has_reacting_atom(&moving) && has_reacting_atom(&fixed), has_reacting_atom(&[i, j])) {
                    (true, _) => INNER_BOND_PROBABILITY,
                    (false, true) => SUBSTITUENT_BOND_PROBABILITY,
                    (false, false) => continue,
                };
            if rng.random_bool(probability) {
                // Repeated entries weight the choice.
                let angles = match [i, j].map(|atom| graph.neighbors(atom).len() == 4) {
                    [true, true] => &[TAU / 3.0, -TAU / 3.0][..],
                    [false, false] => &[PI, PI, PI, TAU / 3.0, -TAU / 3.0],
                    _ => &[PI, TAU / 3.0, -TAU / 3.0, TAU / 3.0, -TAU / 3.0],
                };
                let angle =
                    angles.choose(rng).unwrap_or(&PI) + rng.random_range(-MAX_ANGLE_OFFSET..MAX_ANGLE_OFFSET);
                rotate_unless_clashing(endpoint, (i, j), &moving, &fixed, angle);
            }
        }
    }
}

/// Whether a rotation about a bond to `atom` gives no new conformer.
fn is_terminal_or_methyl(endpoint: &Endpoint, atom: usize) -> bool {
    let neighbors = endpoint.graph.neighbors(atom);
    neighbors.len() <= 1
        || neighbors.iter().filter(|&&other| endpoint.structure.elements[other] == Element::H).count() >= 3
}

fn rotate_unless_clashing(
    endpoint: &mut Endpoint,
    bond: Bond,
    moving: &[usize],
    fixed: &[usize],
    angle: f64,
) {
    let (positions, elements) = (endpoint.positions(), &endpoint.structure.elements);
    let rotate = create_bond_rotation(positions, bond, angle);
    let rotated = moving.iter().map(|&atom| rotate(positions[atom])).collect_vec();
    let has_clash = moving.iter().zip(&rotated).cartesian_product(fixed).any(|((&i, position), &j)| {
        endpoint.graph_distances[(i, j)] > 3
            && (position - positions[j]).norm() < elements[i].radius() + elements[j].radius() + MIN_CLEARANCE
    });
    if !has_clash {
        moving
            .iter()
            .zip(rotated)
            .for_each(|(&atom, position)| endpoint.structure.positions[atom] = position);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::chemistry::enumerate_atom_pairs;
    use crate::io::ReactionSet;
    use crate::random::create_rng;

    #[test]
    fn randomized_torsions_keep_bond_lengths_and_angles() {
        let mut changed_count = 0;
        for (record, seed) in ReactionSet::open(Path::new("tests/data/reactions.xyz")).unwrap().zip(0..) {
            let reaction = record.unwrap().reaction.unwrap();
            let before = [reaction.reactant, reaction.product].map(Endpoint::new);
            let mut after = before.clone();
            randomize_torsions(&mut after, &mut create_rng(seed, 0));
            for (before, after) in before.iter().zip(&after) {
                changed_count += usize::from(before.structure != after.structure);
                for (i, j) in enumerate_atom_pairs(before.atom_count())
                    .filter(|&pair| before.graph_distances[pair] <= 2)
                {
                    assert!((before.structure.distance(i, j) - after.structure.distance(i, j)).abs() < 1e-9);
                }
            }
        }
        assert!(changed_count >= 5, "{changed_count}");
    }
}
