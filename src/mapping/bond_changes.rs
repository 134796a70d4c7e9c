//! The bonds that a mapping breaks and forms, and whether they describe one elementary step.

use itertools::Itertools;

use crate::chemistry::{Bond, BondGraph, DISCONNECTED, Element, Endpoint};

/// The weighted change count of an elementary step is under this.
const MAX_WEIGHTED_CHANGES: f64 = 5.5;
/// The weight of a changing bond between a proton and a heteroatom. Any other has weight 1.
const ACIDIC_BOND_WEIGHT: f64 = 1.0 / 3.0;
/// A plausible input order has at most this many changes above the minimum.
const MAX_PLAUSIBLE_EXTRA_CHANGES: usize = 2;
/// A plausible degenerate exchange has at most this many changes.
const MAX_PLAUSIBLE_EXCHANGE_CHANGES: usize = 4;

/// Atom indices are the reactant's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BondChanges {
    pub broken: Vec<Bond>,
    pub formed: Vec<Bond>,
}

pub struct HydrogenTransfer {
    pub hydrogen: usize,
    pub donor: usize,
    pub acceptor: usize,
}

/// Whether an element of groups 15 to 18 can accept a proton on a lone pair.
pub fn has_lone_pair(element: Element) -> bool {
    element.valence_electrons() >= Some(5)
}

impl BondChanges {
    /// Both graphs have the same atom order.
    pub fn from_graphs(before: &BondGraph, after: &BondGraph) -> Self {
        Self { broken: before.find_bonds_absent_from(after), formed: after.find_bonds_absent_from(before) }
    }

    pub fn count(&self) -> usize {
        self.broken.len() + self.formed.len()
    }

    /// The broken bonds, then the formed ones.
    pub fn bonds(&self) -> impl Iterator<Item = Bond> {
        self.broken.iter().chain(&self.formed).copied()
    }

    /// Both atoms of each changing bond, with repeats.
    pub fn atoms(&self) -> impl Iterator<Item = usize> {
        self.bonds().flat_map(<[usize; 2]>::from)
    }

    pub fn contains_all(&self, other: &Self) -> bool {
        other.broken.iter().all(|bond| self.broken.contains(bond))
            && other.formed.iter().all(|bond| self.formed.contains(bond))
    }

    /// A key that is equal for changes that differ only in which symmetry-equivalent atoms react.
    pub fn compute_mechanism_key(&self, symmetry_classes: &[u64]) -> Vec<(bool, [u64; 2])> {
        let get_classes = |&(i, j): &Bond| {
            let (a, b) = (symmetry_classes[i], symmetry_classes[j]);
            [a.min(b), a.max(b)]
        };
        self.bonds().map(|bond| (self.formed.contains(&bond), get_classes(&bond))).sorted().collect()
    }

    /// The size of the transition state's ring: the largest of the smallest rings through each
    /// changing bond, or 0 if there is none.
    pub fn compute_ring_size(&self, reactant: &BondGraph) -> usize {
        let find_smallest_ring = |changing: Bond| {
            let other_bonds =
                reactant.bonds().chain(self.formed.iter().copied()).filter(|&bond| bond != changing);
            let distance =
                BondGraph::new(reactant.len(), other_bonds).compute_distances_from([changing.0])[changing.1];
            (distance != DISCONNECTED).then(|| usize::from(distance) + 1)
        };
        self.bonds().filter_map(find_smallest_ring).max().unwrap_or(0)
    }

    /// The largest graph distance between two reacting atoms of one molecule.
    pub fn compute_graph_diameter(&self, reactant: &Endpoint) -> u16 {
        let pairs = self.atoms().collect_vec().into_iter().array_combinations();
        let distances = pairs.map(|[i, j]| reactant.graph_distances[(i, j)]);
        distances.filter(|&distance| distance != DISCONNECTED).max().unwrap_or(0)
    }

    pub fn is_one_step(&self, reactant: &Endpoint) -> bool {
        self.compute_weighted_count(reactant) < MAX_WEIGHTED_CHANGES && self.has_connected_center(reactant)
    }

    /// Whether a user may have intended these changes, although `min_count` changes also give the
    /// product. `is_deliberate` says that the order of the hydrogens is not arbitrary.
    pub fn is_plausible(&self, reactant: &Endpoint, min_count: usize, is_deliberate: bool) -> bool {
        let (count, max_count) = (self.count(), min_count + MAX_PLAUSIBLE_EXTRA_CHANGES);
        let (is_degenerate, has_swap) = (min_count == 0, self.has_hydrogen_swap(reactant));
        let is_relay =
            self.compute_weighted_count(reactant) <= max_count as f64 && (is_degenerate || !has_swap);
        let is_exchange = is_degenerate && count <= MAX_PLAUSIBLE_EXCHANGE_CHANGES && !has_swap;
        let is_accidental =
            !is_degenerate && !is_deliberate && self.has_hydrogen_replacement_on_carbon(reactant);
        count <= min_count
            || !is_accidental
                && self.has_connected_center(reactant)
                && (count <= max_count || is_relay || is_exchange)
    }

    pub fn find_hydrogen_transfers(&self, reactant: &Endpoint) -> Vec<HydrogenTransfer> {
        let find_partner = |bonds: &[Bond], atom: usize| {
            bonds.iter().find(|bond| bond.0 == atom || bond.1 == atom).map(|bond| bond.0 + bond.1 - atom)
        };
        let find_transfer = |hydrogen| {
            let (donor, acceptor) =
                find_partner(&self.broken, hydrogen).zip(find_partner(&self.formed, hydrogen))?;
            Some(HydrogenTransfer { hydrogen, donor, acceptor })
        };
        reactant
            .structure
            .elements
            .iter()
            .positions(|&element| element == Element::H)
            .filter_map(find_transfer)
            .collect()
    }

    fn compute_weighted_count(&self, reactant: &Endpoint) -> f64 {
        let elements = &reactant.structure.elements;
        let is_acidic = |(i, j): Bond| {
            [(i, j), (j, i)]
                .iter()
                .any(|&(proton, base)| elements[proton] == Element::H && has_lone_pair(elements[base]))
        };
        self.bonds().map(|bond| if is_acidic(bond) { ACIDIC_BOND_WEIGHT } else { 1.0 }).sum()
    }

    /// Whether two atoms exchange hydrogens with each other, which is typical of an arbitrary order.
    fn has_hydrogen_swap(&self, reactant: &Endpoint) -> bool {
        let transfers = self.find_hydrogen_transfers(reactant);
        transfers.iter().array_combinations().any(|[a, b]| (a.donor, a.acceptor) == (b.acceptor, b.donor))
    }

    /// Whether a carbon loses one hydrogen and gains another. Few real steps do, but it is common
    /// between two files that each list their hydrogens in the order of their carbons.
    fn has_hydrogen_replacement_on_carbon(&self, reactant: &Endpoint) -> bool {
        let transfers = self.find_hydrogen_transfers(reactant);
        let mut pairs = transfers.iter().cartesian_product(&transfers);
        pairs.any(|(a, b)| a.donor == b.acceptor && reactant.structure.elements[a.donor] == Element::C)
    }

    /// Whether the changing bonds are connected, directly or through atoms with under four neighbors.
    fn has_connected_center(&self, reactant: &Endpoint) -> bool {
        let reacting_atoms = self.atoms().collect_vec();
        let is_conjugating =
            |atom: usize| reacting_atoms.contains(&atom) || reactant.graph.neighbors(atom).len() < 4;
        let bonds = reactant
            .graph
            .bonds()
            .filter(|&(i, j)| is_conjugating(i) && is_conjugating(j))
            .chain(self.bonds());
        let distances = BondGraph::new(reactant.atom_count(), bonds)
            .compute_distances_from(reacting_atoms.first().copied());
        reacting_atoms.iter().all(|&atom| distances[atom] != DISCONNECTED)
    }
}
