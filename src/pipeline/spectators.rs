//! Spectators: the molecules that take no part in a mechanism. The model does not see them.

use itertools::Itertools;

use super::parameters::{PARAMETERS, SpectatorParameters};
use crate::chemistry::{Endpoint, Point, Structure, gather};
use crate::geometry::alignment;
use crate::mapping::is_same_conformer;

/// Returns the sorted atoms of the reacting molecules, and the atoms of each spectator. If no bond
/// changes, the reacting molecules are those that change conformer.
pub fn partition_molecules(reactant: &Endpoint, product: &Endpoint) -> (Vec<usize>, Vec<Vec<usize>>) {
    let changed_atoms = reactant.graph.find_changed_atoms(&product.graph);
    let (reacting, spectators): (Vec<_>, Vec<_>) =
        reactant.graph.find_molecules().into_iter().partition(|molecule| match changed_atoms[..] {
            [] => !is_same_conformer(reactant, product, molecule),
            _ => molecule.iter().any(|atom| changed_atoms.contains(atom)),
        });
    (reacting.concat().into_iter().sorted().collect(), spectators)
}

/// Translates `spectator` away from the `obstacles` until every pair has the required clearance, or
/// about the distance that it has in `reactant`.
pub fn resolve_clashes(
    structure: &mut Structure,
    reactant: &Structure,
    spectator: &[usize],
    obstacles: &[usize],
) {
    let SpectatorParameters { clearance, approach_tolerance, translation_step } = PARAMETERS.spectators;
    let has_clash = |structure: &Structure| {
        spectator.iter().cartesian_product(obstacles).any(|(&i, &j)| {
            let contact_distance =
                structure.elements[i].radius() + structure.elements[j].radius() + clearance;
            structure.distance(i, j) < contact_distance.min(reactant.distance(i, j) - approach_tolerance)
        })
    };
    let [spectator_centroid, obstacle_centroid] =
        [spectator, obstacles].map(|atoms| alignment::compute_centroid(&gather(&structure.positions, atoms)));
    let direction = (spectator_centroid - obstacle_centroid).try_normalize(1e-6).unwrap_or(Point::z());
    while has_clash(structure) {
        spectator.iter().for_each(|&atom| structure.positions[atom] += translation_step * direction);
    }
}
