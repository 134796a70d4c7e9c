//! Selects the core of a large system: the atoms nearest to the reaction center, which are all that
//! the pair network sees. Training crops in the same way, so the constants here define its input.

use itertools::Itertools;

use crate::chemistry::{DISCONNECTED, Endpoint};

/// Reacting molecules with more atoms than this in total are cropped.
pub const MAX_NETWORK_ATOMS: usize = 64;
/// A larger core is refused. It implies dozens of bond changes, and the network's time is cubic in it.
pub const MAX_CORE_ATOMS: usize = 200;
/// The core includes every atom within this many bonds of the reaction center, whatever its size.
const MIN_CORE_RADIUS: u16 = 3;
/// The center of a step that changes no bond has at most this many atoms, each with at least this
/// fraction of the largest local distance change.
const MAX_CONFORMATIONAL_CENTER_ATOMS: usize = 8;
const MIN_CONFORMATIONAL_CHANGE_FRACTION: f64 = 0.8;

/// Returns a mask of the atoms within the largest graph distance of `center` that includes at most
/// `max_atoms` atoms, or within [`MIN_CORE_RADIUS`] if that is larger.
pub fn select_core_atoms(endpoint: &Endpoint, center: &[usize], max_atoms: usize) -> Vec<bool> {
    let distances = endpoint.graph.compute_distances_from(center.iter().copied());
    let first_excluded = distances.iter().sorted_unstable().nth(max_atoms).copied().unwrap_or(DISCONNECTED);
    distances.iter().map(|&distance| distance <= MIN_CORE_RADIUS || distance < first_excluded).collect()
}

/// The atoms whose bonds change or, if there are none, those whose distances within three bonds change most.
pub fn find_reaction_center([reactant, product]: &[Endpoint; 2]) -> Vec<usize> {
    let reacting_atoms = reactant.graph.find_changed_atoms(&product.graph);
    if !reacting_atoms.is_empty() {
        return reacting_atoms;
    }
    let compute_local_change = |i: usize| {
        let nearby = (0..reactant.atom_count()).filter(|&j| reactant.graph_distances[(i, j)] <= 3);
        nearby
            .map(|j| (reactant.structure.distance(i, j) - product.structure.distance(i, j)).abs())
            .sum::<f64>()
    };
    let changes = (0..reactant.atom_count()).map(compute_local_change).collect_vec();
    let max_change = changes.iter().copied().fold(0.0, f64::max);
    changes
        .iter()
        .positions(|&change| change >= MIN_CONFORMATIONAL_CHANGE_FRACTION * max_change)
        .sorted_by(|&a, &b| changes[b].total_cmp(&changes[a]))
        .take(MAX_CONFORMATIONAL_CENTER_ATOMS)
        .collect()
}
