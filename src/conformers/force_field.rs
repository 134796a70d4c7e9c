//! A minimal energy function that ranks the conformers of a transition state: Lennard-Jones terms,
//! hydrogen bonds and torsions. Energies are in kcal/mol and lengths in Å.
//!
//! The constants are typical force-field magnitudes, set by judgement and not fitted. The energy only
//! selects candidates for a real potential.

use itertools::{Itertools, iproduct};

use super::moves::{MIN_PYRAMIDAL_VOLUME, Rotor};
use super::topology::{BondType, Topology};
use crate::chemistry::angles::{compute_dihedral, compute_signed_volume};
use crate::chemistry::{Bond, Element, Point, enumerate_atom_pairs, make_bond};

/// The Lennard-Jones minimum lies this far beyond the sum of the covalent radii.
const CONTACT_GAP: f64 = 2.1;
/// Well depths by the number of hydrogens in the pair.
const WELL_DEPTHS: [f64; 3] = [0.1, 0.05, 0.02];
/// Factor on the well depth of atoms three bonds apart.
const ONE_FOUR_FACTOR: f64 = 0.5;
/// The minimum of a hydrogen bond beyond the covalent radii (1.97 Å for H···O), and its depth.
const HYDROGEN_BOND_GAP: f64 = 1.0;
const HYDROGEN_BOND_DEPTH: f64 = 2.5;
/// The minimum between a hydrogen-bond donor and an acceptor, beyond the covalent radii.
const DONOR_ACCEPTOR_GAP: f64 = 1.5;
/// Two atoms clash when nearer than this fraction of their minimum, and nearer than in the input geometry.
const CLASH_FRACTION: f64 = 0.72;

/// Rotational barriers: between two tetrahedral atoms, with one lone-pair atom, and next to a π system.
const ALKANE_BARRIER: f64 = 2.8;
const HETEROATOM_BARRIER: f64 = 1.5;
const ALLYLIC_BARRIER: f64 = 0.8;
/// The cost of a 90° twist between two conjugated atoms, for a single bond and for one like an amide's.
const CONJUGATION_BARRIER: f64 = 4.0;
const AMIDE_BARRIER: f64 = 15.0;
/// The energy of an E ester or acid above the Z conformer.
const ESTER_PREFERENCE: f64 = 5.0;

/// `depth·((r₀/r)¹² − 2·(r₀/r)⁶)`.
#[derive(Clone, Copy)]
struct PairTerm {
    pair: Bond,
    /// r₀².
    squared_minimum: f64,
    depth: f64,
}

/// `v₁·(1 − cos φ)/2 + v₂·sin²φ + v₃·(1 + cos 3φ)/2`.
#[derive(Clone, Copy)]
struct TorsionTerm {
    atoms: [usize; 4],
    amplitudes: [f64; 3],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hybridization {
    Tetrahedral,
    /// A two-coordinate chalcogen or a pyramidal pnictogen.
    LonePair,
    Trigonal,
}

pub struct ForceField {
    pairs: Vec<PairTerm>,
    torsions: Vec<TorsionTerm>,
}

impl ForceField {
    /// `positions` determine which atoms are planar.
    pub fn new(topology: &Topology, positions: &[Point]) -> Self {
        let pairs = enumerate_atom_pairs(positions.len()).filter(|&pair| topology.graph_distances[pair] >= 3);
        Self {
            pairs: pairs.map(|pair| create_pair_term(topology, pair)).collect(),
            torsions: topology
                .graph
                .bonds()
                .flat_map(|bond| create_torsion_terms(topology, positions, bond))
                .collect(),
        }
    }

    /// Keeps only the terms that a rotation of `rotor` changes.
    pub fn select_rotor_terms(&self, rotor: &Rotor, atom_count: usize) -> Self {
        let mut is_moving = vec![false; atom_count];
        rotor.moving_atoms.iter().for_each(|&atom| is_moving[atom] = true);
        let bond = make_bond(rotor.bond.0, rotor.bond.1);
        Self {
            pairs: self
                .pairs
                .iter()
                .copied()
                .filter(|term| is_moving[term.pair.0] != is_moving[term.pair.1])
                .collect(),
            torsions: self
                .torsions
                .iter()
                .copied()
                .filter(|term| (term.atoms[1], term.atoms[2]) == bond)
                .collect(),
        }
    }

    pub fn compute_energy(&self, positions: &[Point]) -> f64 {
        let compute_pair_energy = |&PairTerm { pair: (i, j), squared_minimum, depth }: &PairTerm| {
            let sixth_power = (squared_minimum / (positions[i] - positions[j]).norm_squared()).powi(3);
            depth * sixth_power * (sixth_power - 2.0)
        };
        let compute_torsion_energy = |&TorsionTerm { atoms, amplitudes: [v1, v2, v3] }: &TorsionTerm| {
            let [x, y] = compute_dihedral(positions, atoms);
            let cosine = x / (x * x + y * y).sqrt().max(1e-9);
            let triple_cosine = cosine * (4.0 * cosine * cosine - 3.0);
            0.5 * v1 * (1.0 - cosine) + v2 * (1.0 - cosine * cosine) + 0.5 * v3 * (1.0 + triple_cosine)
        };
        self.pairs.iter().map(compute_pair_energy).sum::<f64>()
            + self.torsions.iter().map(compute_torsion_energy).sum::<f64>()
    }

    /// Whether `positions` has a clash that `input` does not have.
    pub fn has_new_clash(&self, positions: &[Point], input: &[Point]) -> bool {
        self.pairs.iter().any(|&PairTerm { pair: (i, j), squared_minimum, .. }| {
            let [squared_distance, squared_input] =
                [positions, input].map(|points| (points[i] - points[j]).norm_squared());
            squared_distance < CLASH_FRACTION.powi(2) * squared_minimum
                && squared_distance < 0.99 * squared_input
        })
    }
}

fn create_pair_term(topology: &Topology, pair @ (i, j): Bond) -> PairTerm {
    let (elements, graph) = (topology.elements(), &topology.graph);
    let is_polar_hydrogen = |atom: usize| {
        elements[atom] == Element::H
            && !topology.is_reacting[atom]
            && graph
                .neighbors(atom)
                .iter()
                .any(|&donor| [Element::N, Element::O, Element::F].contains(&elements[donor]))
    };
    let is_donor = |atom: usize| graph.neighbors(atom).iter().any(|&neighbor| is_polar_hydrogen(neighbor));
    // A leaving or entering halide is partly anionic.
    let is_acceptor = |atom: usize| match elements[atom] {
        Element::O => true,
        Element::N => graph.neighbors(atom).len() <= 2,
        element => element.valence_electrons() == Some(7) && topology.is_reacting[atom],
    };
    let is_acceptor_with =
        |predicate: &dyn Fn(usize) -> bool| predicate(i) && is_acceptor(j) || predicate(j) && is_acceptor(i);
    let depth = WELL_DEPTHS[[i, j].iter().filter(|&&atom| elements[atom] == Element::H).count()];
    let (gap, depth) = match topology.graph_distances[pair] {
        3 if is_acceptor_with(&is_polar_hydrogen) => (HYDROGEN_BOND_GAP, depth),
        3 => (CONTACT_GAP, ONE_FOUR_FACTOR * depth),
        _ if is_acceptor_with(&is_polar_hydrogen) => (HYDROGEN_BOND_GAP, HYDROGEN_BOND_DEPTH),
        _ if is_acceptor_with(&is_donor) => (DONOR_ACCEPTOR_GAP, depth),
        _ => (CONTACT_GAP, depth),
    };
    PairTerm { pair, squared_minimum: (elements[i].radius() + elements[j].radius() + gap).powi(2), depth }
}

/// Returns `None` for a terminal, linear or hypervalent atom, which has no torsional preference.
fn find_hybridization(topology: &Topology, positions: &[Point], atom: usize) -> Option<Hybridization> {
    let electrons = topology.elements()[atom].valence_electrons()?;
    match (topology.graph.neighbors(atom), electrons) {
        ([_, _, _, _], _) => Some(Hybridization::Tetrahedral),
        (&[a, b, c], 5..)
            if compute_signed_volume(positions, atom, [a, b, c]).abs() > MIN_PYRAMIDAL_VOLUME =>
        {
            Some(Hybridization::LonePair)
        }
        ([_, _], 6) => Some(Hybridization::LonePair),
        ([_, _, _], _) | ([_, _], 5) => Some(Hybridization::Trigonal),
        _ => None,
    }
}

fn create_torsion_terms(topology: &Topology, positions: &[Point], bond @ (i, j): Bond) -> Vec<TorsionTerm> {
    use Hybridization::{LonePair, Tetrahedral};
    let bond_type = topology.classify_bond(bond);
    let hybridizations =
        find_hybridization(topology, positions, i).zip(find_hybridization(topology, positions, j));
    let (Some((first, second)), BondType::Single | BondType::Conjugated) = (hybridizations, bond_type) else {
        return Vec::new();
    };
    let dihedrals = iproduct!(topology.list_substituents(i, j), topology.list_substituents(j, i))
        .map(|(a, b)| [a, i, j, b])
        .collect_vec();
    let is_double = |outer: usize, inner: usize| topology.classify_bond((outer, inner)) == BondType::Double;
    let is_carbonyl =
        |outer: usize, inner: usize| topology.elements()[outer] == Element::O && is_double(outer, inner);
    let weight = 1.0 / dihedrals.len() as f64;
    let create_term = |atoms @ [a, _, _, b]: [usize; 4]| {
        let amplitudes = match (first.min(second), first.max(second)) {
            (Tetrahedral, Tetrahedral) => [0.0, 0.0, weight * ALKANE_BARRIER],
            (Tetrahedral | LonePair, LonePair) => [0.0, 0.0, weight * HETEROATOM_BARRIER],
            // A substituent of the tetrahedral atom eclipses the double bond.
            (Tetrahedral, _) if is_double(a, i) || is_double(b, j) => {
                [0.0, 0.0, -2.0 * weight * ALLYLIC_BARRIER]
            }
            (Tetrahedral, _) => return None,
            _ => {
                let [has_oxygen_i, has_oxygen_j] = [i, j].map(|atom| topology.elements()[atom] == Element::O);
                let is_ester = is_carbonyl(a, i) && has_oxygen_j || is_carbonyl(b, j) && has_oxygen_i;
                let barrier =
                    if bond_type == BondType::Conjugated { AMIDE_BARRIER } else { CONJUGATION_BARRIER };
                [if is_ester { ESTER_PREFERENCE } else { 0.0 }, weight * barrier, 0.0]
            }
        };
        Some(TorsionTerm { atoms, amplitudes })
    };
    dihedrals.into_iter().filter_map(create_term).collect()
}
