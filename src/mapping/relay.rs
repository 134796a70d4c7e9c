//! A proton transfer relayed by the hydroxyl group of a spectator, such as water or an alcohol.

use itertools::Itertools;

use super::bond_changes::has_lone_pair;
use super::candidate::MappingCandidate;
use crate::chemistry::{Element, Endpoint};

/// Returns the permutation in which the nearest spectator hydroxyl accepts the proton that `direct`
/// transfers to or from a heteroatom, and donates its own, which must be the same isotope.
pub fn find_relay_permutation(reactant: &Endpoint, direct: &MappingCandidate) -> Option<Vec<usize>> {
    let (structure, elements) = (&reactant.structure, &reactant.structure.elements);
    let mut transfers = direct.changes.find_hydrogen_transfers(reactant).into_iter();
    let proton = transfers
        .find(|transfer| {
            has_lone_pair(elements[transfer.donor]) || has_lone_pair(elements[transfer.acceptor])
        })?
        .hydrogen;

    let is_hydroxyl =
        |atom: usize| matches!(*reactant.graph.neighbors(atom), [oxygen] if elements[oxygen].symbol() == "O");
    let is_spectator =
        |atom: usize| !direct.changes.atoms().any(|reacting| reactant.is_same_molecule(atom, reacting));
    let relayed_proton = elements
        .iter()
        .positions(|&element| element == Element::H)
        .filter(|&atom| is_hydroxyl(atom) && is_spectator(atom))
        .filter(|&atom| structure.mass_numbers()[atom] == structure.mass_numbers()[proton])
        .min_by(|&a, &b| structure.distance(a, proton).total_cmp(&structure.distance(b, proton)))?;
    let mut permutation = direct.permutation.clone();
    permutation.swap(proton, relayed_proton);
    Some(permutation)
}
