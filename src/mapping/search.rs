//! Branch and bound over the heavy atoms, for the matchings with the fewest bond changes.
//!
//! A hydrogen gained or lost counts as one change. The search is exact while its budget lasts, and
//! returns each matching once, up to the product's symmetry. All indices are [`Skeleton`] vertices.

use std::cmp::Reverse;

use itertools::{Either, Itertools};

use super::skeleton::Skeleton;
use crate::chemistry::{Bond, DISCONNECTED};

/// The number of atom assignments that one search may evaluate: about 0.1 s.
const ASSIGNMENT_BUDGET: usize = 4_000_000;
const MAX_MATCHINGS: usize = 256;
/// The lower bound does not distinguish hydrogen counts above this.
const MAX_HYDROGEN_COUNT: usize = 4;
/// Above this many heavy atoms, delocalized changes can tie in numbers that exhaust [`MAX_MATCHINGS`].
/// Changes within [`LOCAL_RADIUS`] bonds of each molecule's first visited atom are then searched first.
const LOCAL_SEARCH_THRESHOLD: usize = 32;
const LOCAL_RADIUS: u16 = 5;

/// The product vertex of each reactant vertex.
pub type Matching = Vec<usize>;

/// Returns the matchings with the fewest changes, then those with up to `max_extra_changes` more.
/// Each of `fixed_pairs` is bonded in the product exactly if it is in the reactant.
pub fn find_matchings(
    skeletons: [&Skeleton; 2],
    fixed_pairs: &[Bond],
    max_extra_changes: i32,
) -> Vec<Matching> {
    let mut search = Search::new(skeletons, fixed_pairs);
    let count_bonds =
        |skeleton: &Skeleton| skeleton.graph.bonds().count() + skeleton.hydrogens.concat().len();
    let max_changes = skeletons.into_iter().map(count_bonds).sum::<usize>() as i32;
    // Iterative deepening on the change count.
    let mut limit = search.partial.get_lower_bound();
    while search.matchings.is_empty() && search.budget > 0 && limit <= max_changes {
        if skeletons[0].vertex_count() > LOCAL_SEARCH_THRESHOLD {
            search.run(limit, Strategy::Local);
        }
        search.run(limit, Strategy::Exhaustive);
        limit += 1;
    }
    if search.matchings.is_empty() {
        search.budget = ASSIGNMENT_BUDGET;
        search.run(max_changes, Strategy::Anytime);
    } else if max_extra_changes > 0 {
        search.budget = ASSIGNMENT_BUDGET / 4;
        search.run(limit - 1 + max_extra_changes, Strategy::Exhaustive);
    }
    search.matchings.into_iter().unique().collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Collects every matching within the limit.
    Exhaustive,
    /// Allows changes only within [`LOCAL_RADIUS`].
    Local,
    /// Keeps only the best matching so far, and lowers the limit below it.
    Anytime,
}

struct Search<'a> {
    partial: PartialMatching<'a>,
    fixed_pairs: &'a [Bond],
    /// The order in which reactant atoms are assigned.
    visit_order: Vec<usize>,
    /// For each reactant atom, whether [`Strategy::Local`] allows changes at it.
    is_local: Vec<bool>,
    /// The largest change count that is accepted.
    limit: i32,
    strategy: Strategy,
    /// The remaining assignments.
    budget: usize,
    matchings: Vec<Matching>,
}

impl<'a> Search<'a> {
    fn new(skeletons: [&'a Skeleton; 2], fixed_pairs: &'a [Bond]) -> Self {
        let (visit_order, distances) = (compute_visit_order(skeletons), &skeletons[0].graph_distances);
        let is_local = |atom: usize| {
            let mut distances = visit_order.iter().map(|&visited| distances[(visited, atom)]);
            distances.find(|&distance| distance != DISCONNECTED) <= Some(LOCAL_RADIUS)
        };
        Self {
            partial: PartialMatching::new(skeletons),
            fixed_pairs,
            is_local: (0..visit_order.len()).map(is_local).collect(),
            visit_order,
            limit: 0,
            strategy: Strategy::Exhaustive,
            budget: ASSIGNMENT_BUDGET,
            matchings: Vec::new(),
        }
    }

    fn run(&mut self, limit: i32, strategy: Strategy) {
        (self.limit, self.strategy) = (limit, strategy);
        self.extend_matching(0);
    }

    fn extend_matching(&mut self, depth: usize) {
        let Some(&atom) = self.visit_order.get(depth) else {
            if self.strategy == Strategy::Anytime {
                self.limit = self.partial.get_lower_bound() - 1;
                self.matchings.clear();
            }
            self.matchings.push(self.partial.partners[0].iter().flatten().copied().collect());
            return;
        };
        let mut explored: Vec<usize> = Vec::new();
        for (lower_bound, _, partner) in self.list_branches(atom) {
            if lower_bound > self.limit || self.budget == 0 || self.matchings.len() >= MAX_MATCHINGS {
                return;
            }
            if !explored.iter().any(|&other| self.partial.are_interchangeable(partner, other)) {
                explored.push(partner);
                self.partial.assign(atom, partner);
                self.extend_matching(depth + 1);
                self.partial.unassign(atom, partner);
            }
        }
    }

    /// The feasible partners of `atom`, as sorted tuples of lower bound, similarity and partner.
    fn list_branches(&mut self, atom: usize) -> Vec<(i32, Reverse<usize>, usize)> {
        let [reactant, product] = self.partial.skeletons;
        let allows_changes = self.strategy != Strategy::Local || self.is_local[atom];
        let limit = if allows_changes { self.limit } else { self.partial.get_lower_bound() };
        let partners = match self.partial.find_required_neighbor(atom, limit) {
            Some(neighbor) => Either::Left(product.graph.neighbors(neighbor).iter().copied()),
            None => Either::Right(0..product.vertex_count()),
        };
        let mut branches = Vec::new();
        for partner in partners.filter(|&partner| product.nuclides[partner] == reactant.nuclides[atom]) {
            if self.partial.partners[1][partner].is_none() {
                self.budget = self.budget.saturating_sub(1);
                self.partial.assign(atom, partner);
                let lower_bound = self.partial.get_lower_bound();
                if lower_bound <= limit
                    && self.fixed_pairs.iter().all(|&pair| self.partial.is_unchanged(pair))
                {
                    branches.push((
                        lower_bound,
                        Reverse(reactant.compute_similarity(atom, product, partner)),
                        partner,
                    ));
                }
                self.partial.unassign(atom, partner);
            }
        }
        branches.sort_unstable();
        branches
    }
}

/// Orders the reactant's atoms outward from those least similar to any product atom. Once the
/// allowed changes are used there, all further assignments are forced.
fn compute_visit_order([reactant, product]: [&Skeleton; 2]) -> Vec<usize> {
    // Ties go to the atom with the fewest best partners, which branches least.
    let find_best_similarity = |atom| {
        let best = (0..product.vertex_count())
            .map(|partner| reactant.compute_similarity(atom, product, partner))
            .max_set();
        (best[0], best.len())
    };
    let mut unvisited = (0..reactant.vertex_count()).collect_vec();
    let similarities = unvisited.iter().copied().map(find_best_similarity).collect_vec();
    let mut visited_neighbor_counts = vec![0; unvisited.len()];
    // Remaining ties are breadth-first, so that rings close early and prune wrong assignments.
    let mut discovery_times = vec![usize::MAX; unvisited.len()];
    let mut order = Vec::new();
    while let Some(index) = unvisited.iter().position_min_by_key(|&atom| {
        (Reverse(visited_neighbor_counts[atom]), similarities[atom], discovery_times[atom])
    }) {
        let atom = unvisited.remove(index);
        for &neighbor in reactant.graph.neighbors(atom) {
            visited_neighbor_counts[neighbor] += 1;
            discovery_times[neighbor] = discovery_times[neighbor].min(order.len());
        }
        order.push(atom);
    }
    order
}

/// A partial matching with an incrementally updated lower bound on its change count. Arrays of two
/// are indexed by endpoint: 0 for the reactant and 1 for the product.
struct PartialMatching<'a> {
    skeletons: [&'a Skeleton; 2],
    /// For each atom, its partner in the other endpoint.
    partners: [Vec<Option<usize>>; 2],
    /// For each atom, the number of its neighbors that have no partner.
    unmatched_degrees: [Vec<i32>; 2],
    /// The changes among matched atoms, plus those forced by differences in their unmatched degrees.
    matched_changes: i32,
    /// Bonds among unmatched atoms: the reactant's count minus the product's.
    bond_surplus: i32,
    /// By atomic number and k, unmatched atoms with over k hydrogens: the reactant's count minus the product's.
    hydrogen_surplus: Vec<[i32; MAX_HYDROGEN_COUNT]>,
    /// The sum of the magnitudes in `hydrogen_surplus`.
    hydrogen_changes: i32,
}

/// The sign with which each endpoint contributes to a surplus.
const SURPLUS_SIGNS: [i32; 2] = [1, -1];

impl<'a> PartialMatching<'a> {
    fn new(skeletons: [&'a Skeleton; 2]) -> Self {
        let vertex_count = skeletons[0].vertex_count();
        let [reactant_bonds, product_bonds] = skeletons.map(|skeleton| skeleton.graph.bonds().count() as i32);
        let mut partial = Self {
            skeletons,
            partners: skeletons.map(|_| vec![None; vertex_count]),
            unmatched_degrees: skeletons.map(|skeleton| {
                (0..vertex_count).map(|atom| skeleton.graph.neighbors(atom).len() as i32).collect()
            }),
            matched_changes: 0,
            bond_surplus: reactant_bonds - product_bonds,
            hydrogen_surplus: vec![[0; MAX_HYDROGEN_COUNT]; usize::from(u8::MAX)],
            hydrogen_changes: 0,
        };
        for (endpoint, atom) in (0..2).cartesian_product(0..vertex_count) {
            partial.update_hydrogen_surplus(endpoint, atom, 1);
        }
        partial
    }

    fn get_lower_bound(&self) -> i32 {
        self.matched_changes + self.bond_surplus.abs() + self.hydrogen_changes
    }

    fn assign(&mut self, atom: usize, partner: usize) {
        self.update_unmatched_counts(0, atom, 1);
        self.update_unmatched_counts(1, partner, 1);
        self.matched_changes += self.compute_assignment_cost(atom, partner);
        (self.partners[0][atom], self.partners[1][partner]) = (Some(partner), Some(atom));
    }

    fn unassign(&mut self, atom: usize, partner: usize) {
        (self.partners[0][atom], self.partners[1][partner]) = (None, None);
        self.matched_changes -= self.compute_assignment_cost(atom, partner);
        self.update_unmatched_counts(1, partner, -1);
        self.update_unmatched_counts(0, atom, -1);
    }

    fn compute_assignment_cost(&self, atom: usize, partner: usize) -> i32 {
        let [reactant, product] = self.skeletons;
        let count_lost_bonds = |endpoint: usize, atom: usize, partner: usize| {
            let neighbors = self.skeletons[endpoint].graph.neighbors(atom).iter();
            let mapped_neighbors = neighbors.filter_map(|&neighbor| self.partners[endpoint][neighbor]);
            mapped_neighbors
                .filter(|&neighbor| !self.skeletons[1 - endpoint].graph.are_bonded(partner, neighbor))
                .count()
        };
        let hydrogen_changes = reactant.hydrogens[atom].len().abs_diff(product.hydrogens[partner].len());
        (count_lost_bonds(0, atom, partner) + count_lost_bonds(1, partner, atom) + hydrogen_changes) as i32
            + (self.unmatched_degrees[0][atom] - self.unmatched_degrees[1][partner]).abs()
    }

    /// Removes `atom` from the unmatched atoms if `delta` is 1, and restores it if `delta` is −1.
    fn update_unmatched_counts(&mut self, endpoint: usize, atom: usize, delta: i32) {
        self.update_hydrogen_surplus(endpoint, atom, -delta);
        self.bond_surplus -= delta * SURPLUS_SIGNS[endpoint] * self.unmatched_degrees[endpoint][atom];
        for &neighbor in self.skeletons[endpoint].graph.neighbors(atom) {
            if let Some(partner) = self.partners[endpoint][neighbor] {
                let surplus = self.unmatched_degrees[endpoint][neighbor]
                    - self.unmatched_degrees[1 - endpoint][partner];
                self.matched_changes += (surplus - delta).abs() - surplus.abs();
            }
            self.unmatched_degrees[endpoint][neighbor] -= delta;
        }
    }

    fn update_hydrogen_surplus(&mut self, endpoint: usize, atom: usize, delta: i32) {
        let skeleton = self.skeletons[endpoint];
        let surpluses = &mut self.hydrogen_surplus[usize::from(skeleton.nuclides[atom].0.number())];
        for surplus in surpluses.iter_mut().take(skeleton.hydrogens[atom].len()) {
            self.hydrogen_changes -= surplus.abs();
            *surplus += delta * SURPLUS_SIGNS[endpoint];
            self.hydrogen_changes += surplus.abs();
        }
    }

    /// Finds a product atom to which the partner of `atom` must be bonded. Any other partner would
    /// break one bond and force another to form, which exceeds `limit`.
    fn find_required_neighbor(&self, atom: usize, limit: i32) -> Option<usize> {
        let get_partner_without_surplus = |&neighbor: &usize| {
            self.partners[0][neighbor]
                .filter(|&partner| self.unmatched_degrees[0][neighbor] <= self.unmatched_degrees[1][partner])
        };
        let mut neighbors = self.skeletons[0].graph.neighbors(atom).iter();
        neighbors.find_map(get_partner_without_surplus).filter(|_| limit - self.get_lower_bound() < 2)
    }

    /// Whether a reactant pair is bonded in both endpoints or in neither, or is not yet matched.
    fn is_unchanged(&self, (i, j): Bond) -> bool {
        let [reactant, product] = self.skeletons;
        let partners = self.partners[0][i].zip(self.partners[0][j]);
        partners.is_none_or(|(p, q)| reactant.graph.are_bonded(i, j) == product.graph.are_bonded(p, q))
    }

    /// Whether two product atoms are symmetry-equivalent and equidistant from every matched atom.
    fn are_interchangeable(&self, a: usize, b: usize) -> bool {
        let (product, distances) = (self.skeletons[1], &self.skeletons[1].graph_distances);
        let mut matched_atoms = self.partners[1].iter().positions(Option::is_some);
        // Color refinement does not distinguish the 6-6 and 5-6 bonds of a fullerene, but the distances
        // of all atoms from both ends of the bond do.
        let compute_distance_profile = |atom: usize| {
            let parent =
                product.graph.neighbors(atom).iter().find(|&&neighbor| self.partners[1][neighbor].is_some());
            let get_distances =
                |other: usize| [atom, *parent.unwrap_or(&atom)].map(|end| distances[(other, end)]);
            (0..product.vertex_count()).map(get_distances).sorted_unstable().collect_vec()
        };
        product.symmetry_classes[a] == product.symmetry_classes[b]
            && matched_atoms.all(|atom| distances[(atom, a)] == distances[(atom, b)])
            && compute_distance_profile(a) == compute_distance_profile(b)
    }
}
