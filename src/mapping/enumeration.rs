//! Enumerates the distinct sets of bond changes that convert a reactant into a product.

use itertools::Itertools;

use super::bond_changes::BondChanges;
use super::skeleton::Skeleton;
use super::symmetry::PermutationSearch;
use super::{compute_beam_width, compute_item_limit, constraints, hydrogens, search};
use crate::chemistry::{Endpoint, gather};
use crate::geometry::alignment;

/// Budget, in atoms, for the number of permutations that are examined.
const PERMUTATION_BUDGET: usize = 1_000_000;
/// The heavy-atom search only counts hydrogens, so its minimum may undo a constraint on one. It then
/// allows this many more changes.
const HYDROGEN_CONSTRAINT_EXTRA_CHANGES: i32 = 2;

/// A set of bond changes, with one of the permutations that give it.
#[derive(Clone)]
pub struct BondChangeCandidate {
    /// The product index of each reactant atom.
    pub permutation: Vec<usize>,
    pub changes: BondChanges,
}

impl BondChangeCandidate {
    pub fn new([reactant, product]: [&Endpoint; 2], permutation: Vec<usize>) -> Self {
        let changes = BondChanges::from_graphs(&reactant.graph, &product.graph.select_atoms(&permutation));
        Self { permutation, changes }
    }
}

/// Returns the candidates that include `required` and have up to `max_extra_changes` changes above the
/// minimum, in non-empty groups of equal and ascending change count.
pub fn search_bond_changes(
    endpoints @ [reactant, product]: [&Endpoint; 2],
    required: &BondChanges,
    mut max_extra_changes: i32,
) -> Vec<Vec<BondChangeCandidate>> {
    let before = Skeleton::new(&reactant.structure, &constraints::apply_constraints(reactant, required));
    let after = Skeleton::new(&product.structure, &product.graph);
    let find_skeleton_index = |atom: usize| before.atoms.binary_search(&atom).ok();
    let fixed_pairs = required
        .bonds()
        .filter_map(|(i, j)| find_skeleton_index(i).zip(find_skeleton_index(j)))
        .collect_vec();
    if fixed_pairs.len() < required.count() {
        max_extra_changes += HYDROGEN_CONSTRAINT_EXTRA_CHANGES;
    }

    let matchings = search::find_matchings([&before, &after], &fixed_pairs, max_extra_changes);
    let permutations = matchings
        .iter()
        .flat_map(|matching| {
            hydrogens::enumerate_permutations([&before, &after], matching, reactant.atom_count())
        })
        .take(compute_item_limit(reactant.atom_count(), PERMUTATION_BUDGET));
    let candidates = keep_nearest_molecules(reactant, collect_distinct(endpoints, required, permutations));
    let groups = candidates.into_iter().into_group_map_by(|candidate| candidate.changes.count());
    groups.into_iter().sorted_by_key(|(count, _)| *count).map(|(_, group)| group).collect()
}

/// Returns the input order, followed by the same mechanism on symmetry-equivalent atoms of the reactant.
pub fn enumerate_given_variants(
    endpoints @ [reactant, product]: [&Endpoint; 2],
    required: &BondChanges,
) -> Vec<BondChangeCandidate> {
    let identity = (0..reactant.atom_count()).collect_vec();
    // The search permutes the atoms of its second endpoint, so it runs on the reverse reaction.
    let reverse_search = PermutationSearch::new(product, reactant, product.positions());
    let inverses = reverse_search
        .find_permutations(&identity, compute_beam_width(identity.len()))
        .into_iter()
        .map(|reverse| identity.iter().copied().sorted_by_key(|&atom| reverse.permutation[atom]).collect());
    collect_distinct(endpoints, required, [identity.clone()].into_iter().chain(inverses))
}

/// Keeps the first permutation of each set of bond changes that includes `required`.
fn collect_distinct(
    endpoints: [&Endpoint; 2],
    required: &BondChanges,
    permutations: impl Iterator<Item = Vec<usize>>,
) -> Vec<BondChangeCandidate> {
    permutations
        .map(|permutation| BondChangeCandidate::new(endpoints, permutation))
        .filter(|candidate| candidate.changes.contains_all(required))
        .unique_by(|candidate| candidate.changes.clone())
        .collect()
}

/// Where several identical molecules could react by one mechanism, keeps the candidates whose
/// reacting molecules are nearest to each other.
fn keep_nearest_molecules(
    reactant: &Endpoint,
    candidates: Vec<BondChangeCandidate>,
) -> Vec<BondChangeCandidate> {
    let molecules = reactant.graph.find_molecules();
    if molecules.len() <= 2 {
        return candidates;
    }
    let sum_centroid_distances = |changes: &BondChanges| -> f64 {
        let centroids = molecules
            .iter()
            .filter(|molecule| changes.atoms().any(|atom| molecule.contains(&atom)))
            .map(|molecule| alignment::compute_centroid(&gather(reactant.positions(), molecule)))
            .collect_vec();
        centroids.iter().array_combinations().map(|[a, b]| (a - b).norm()).sum()
    };
    let classes = reactant.compute_symmetry_classes();
    let separations = candidates
        .iter()
        .map(|candidate| {
            (candidate.changes.compute_mechanism_key(&classes), sum_centroid_distances(&candidate.changes))
        })
        .collect_vec();
    let min_separations = separations.iter().cloned().into_grouping_map().min_by(|_, a, b| a.total_cmp(b));
    candidates
        .into_iter()
        .zip(separations)
        .filter(|(_, (mechanism, separation))| *separation <= min_separations[mechanism])
        .map(|(candidate, _)| candidate)
        .collect()
}
