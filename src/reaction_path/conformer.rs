//! An endpoint's molecules in the conformer of the transition state.
//!
//! A path to another conformer would rotate groups through each other. Instead, the transition state
//! is relaxed until each rigid fragment (an atom with its neighbors, or a multiple bond with its
//! substituents) has the shape that it has in the given endpoint. That keeps the endpoint's bond
//! lengths, angles and stereochemistry, and leaves torsions and ring puckers to the transition state.

use itertools::{Itertools, iproduct};
use nalgebra::{DMatrix, Rotation3, Unit};

use super::CONTACT_GAP;
use crate::chemistry::angles::{compute_dihedral, compute_direction, compute_signed_volume};
use crate::chemistry::{BondGraph, Element, Endpoint, Point, Structure, gather, sum_covalent_radii};
use crate::geometry::alignment::{compute_rmsd, superimpose};
use crate::geometry::lbfgs::{Coordinates, minimize, to_matrix, to_points};
use crate::geometry::springs::PenaltySum;

/// The stiffness of the tether to the transition state in each stage, relative to 1 for a fragment.
const TETHER_SCHEDULE: [f64; 3] = [0.1, 0.02, 0.003];
/// The stiffness of a nonbonded contact, relative to 1 for a fragment.
const CONTACT_STIFFNESS: f64 = 0.1;
/// The closest approach of atoms three bonds apart, in Å beyond their covalent radii, as in s-cis butadiene.
const VICINAL_CONTACT_GAP: f64 = 1.3;
/// In Å: how much shorter than a usual contact a hydrogen bond may be.
const MAX_CONTACT_REDUCTION: f64 = 0.7;
/// The largest RMSD of a fragment from its template, in Å, at which the relaxation has succeeded.
const MAX_FRAGMENT_RMSD: f64 = 0.1;
/// The given geometry is kept unless relaxation changes a dihedral angle by this many degrees, or
/// lowers its RMSD from the transition state by this many Å.
const MIN_DIHEDRAL_CHANGE: f64 = 60.0;
const MIN_RMSD_GAIN: f64 = 0.3;
/// A dihedral angle is ill-defined if the product of the sines of its two bond angles is below this.
const MIN_SINE_PRODUCT: f64 = 0.5;
/// The largest signed volume of the three bond directions of a planar atom (0.77 if tetrahedral).
const MAX_PLANAR_VOLUME: f64 = 0.25;

/// Returns the coordinates of the molecule `given` in the conformer of `ts`, which has the same atoms.
/// `other_graph` has their bonds in the other endpoint. Returns `None` if the given conformer already
/// is that one, or if the molecule cannot adopt it.
pub fn adopt_conformer(given: &Endpoint, other_graph: &BondGraph, ts: &Structure) -> Option<Vec<Point>> {
    if has_inverted_center(given, &ts.positions) {
        return None;
    }
    let fragments = build_fragments(given, &ts.positions);
    let contacts = compute_contacts(given, other_graph, ts);
    let cutoff = contacts.max();
    let mut x = to_matrix(&ts.positions);
    for tether_stiffness in TETHER_SCHEDULE {
        let compute_cost = |x: &Coordinates| {
            let positions = to_points(x);
            let mut strain = PenaltySum::new(&positions);
            for fragment in &fragments {
                // The fit minimizes this cost, so its own derivative does not contribute to the gradient.
                for (&atom, target) in fragment.atoms.iter().zip(fragment.fit_template(&positions)) {
                    strain.add_tether(atom, target, 1.0);
                }
            }
            for (atom, &target) in ts.positions.iter().enumerate() {
                strain.add_tether(atom, target, tether_stiffness);
            }
            strain.add_repulsion(cutoff, |pair| contacts[pair], CONTACT_STIFFNESS);
            (strain.cost, to_matrix(&strain.gradient))
        };
        minimize(&mut x, compute_cost, |step| *step *= 0.25);
    }
    let relaxed = given.structure.with_positions(to_points(&x));
    let is_valid =
        fragments.iter().all(|fragment| fragment.compute_misfit(&relaxed.positions) < MAX_FRAGMENT_RMSD)
            && BondGraph::from_structure(&relaxed) == given.graph;
    let compute_ts_rmsd =
        |positions: &[Point]| compute_rmsd(&superimpose(positions, &ts.positions), &ts.positions);
    let is_closer = compute_ts_rmsd(given.positions()) - compute_ts_rmsd(&relaxed.positions) > MIN_RMSD_GAIN;
    (is_valid && (is_closer || has_different_dihedral(given, &relaxed.positions)))
        .then_some(relaxed.positions)
}

/// Atoms that keep the shape of `template`, up to rotation and translation.
struct Fragment {
    atoms: Vec<usize>,
    template: Vec<Point>,
}

impl Fragment {
    /// Takes `centers` and their neighbors, as they are in `given`.
    fn new(given: &Endpoint, centers: &[usize]) -> Self {
        let neighbors = centers.iter().flat_map(|&center| given.graph.neighbors(center));
        let atoms = centers.iter().chain(neighbors).copied().unique().collect_vec();
        Self { template: gather(given.positions(), &atoms), atoms }
    }

    fn fit_template(&self, positions: &[Point]) -> Vec<Point> {
        superimpose(&self.template, &gather(positions, &self.atoms))
    }

    /// The RMSD in Å of `positions` from the template.
    fn compute_misfit(&self, positions: &[Point]) -> f64 {
        compute_rmsd(&self.fit_template(positions), &gather(positions, &self.atoms))
    }

    fn mirror(&self) -> Self {
        Self { atoms: self.atoms.clone(), template: self.template.iter().map(|point| -point).collect() }
    }
}

/// Where a fragment has several equivalent shapes, the one nearest to `ts` is taken.
fn build_fragments(given: &Endpoint, ts: &[Point]) -> Vec<Fragment> {
    let (graph, positions) = (&given.graph, given.positions());
    let select_nearest = |shapes: Vec<Fragment>| {
        shapes.into_iter().min_by(|a, b| a.compute_misfit(ts).total_cmp(&b.compute_misfit(ts)))
    };
    let mut fragments = Vec::new();
    for atom in 0..graph.len() {
        let fragment = Fragment::new(given, &[atom]);
        // Amines, radicals and carbanions invert freely; phosphines and sulfoxides do not.
        if graph.neighbors(atom).len() == 3 && given.structure.elements[atom].period() == 2 {
            fragments.extend(select_nearest(vec![fragment.mirror(), fragment]));
        } else if graph.neighbors(atom).len() > 1 {
            fragments.push(fragment);
        }
    }

    let is_planar = |atom: usize| match *graph.neighbors(atom) {
        [_, _] => true,
        [a, b, c] => compute_signed_volume(positions, atom, [a, b, c]).abs() < MAX_PLANAR_VOLUME,
        _ => false,
    };
    let (single_bonds, multiple_bonds): (Vec<_>, Vec<_>) = graph
        .bonds()
        .filter(|&(i, j)| is_planar(i) && is_planar(j))
        .partition(|&(i, j)| given.is_single_bond(i, j));
    // Adjacent multiple bonds, as in an allene or an aromatic ring, form one fragment.
    let pi_systems = BondGraph::new(graph.len(), multiple_bonds).find_molecules();
    fragments
        .extend(pi_systems.iter().filter(|atoms| atoms.len() > 1).map(|atoms| Fragment::new(given, atoms)));
    // A conjugated single bond keeps its twist out of the plane, but may be s-cis or s-trans.
    for (i, j) in single_bonds {
        let fragment = Fragment::new(given, &[i, j]);
        let half_turn = Rotation3::from_axis_angle(
            &Unit::new_unchecked(compute_direction(positions[i], positions[j])),
            std::f64::consts::PI,
        );
        let rotate = |&atom: &usize| match graph.are_bonded(atom, j) {
            true => positions[j] + half_turn * (positions[atom] - positions[j]),
            false => positions[atom],
        };
        let rotated =
            Fragment { atoms: fragment.atoms.clone(), template: fragment.atoms.iter().map(rotate).collect() };
        fragments.extend(select_nearest(vec![fragment.mirror(), rotated.mirror(), fragment, rotated]));
    }
    fragments
}

/// Returns the minimum distance of each atom pair in Å: zero for atoms within two bonds.
fn compute_contacts(given: &Endpoint, other_graph: &BondGraph, ts: &Structure) -> DMatrix<f64> {
    let (graph_distances, elements) = (given.graph.compute_distance_matrix(), &ts.elements);
    DMatrix::from_fn(ts.atom_count(), ts.atom_count(), |i, j| {
        let gap = match graph_distances[(i, j)] {
            0..=2 => return 0.0,
            3 => VICINAL_CONTACT_GAP,
            _ => CONTACT_GAP,
        };
        let contact =
            (sum_covalent_radii(elements[i], elements[j]) + gap).min(given.structure.distance(i, j));
        // A contact to hydrogen in the transition state may stay. A changing bond must open, but between
        // hydrogen and a heteroatom only to a hydrogen bond.
        let pair = [elements[i], elements[j]];
        let is_hydrogen_bond =
            [Element::N, Element::O, Element::F].iter().any(|acceptor| pair.contains(acceptor));
        let may_stay = pair.contains(&Element::H) && (is_hydrogen_bond || !other_graph.are_bonded(i, j));
        if may_stay { contact.min(ts.distance(i, j).max(contact - MAX_CONTACT_REDUCTION)) } else { contact }
    })
}

/// Whether a four-coordinate atom of `given` has the opposite configuration in `ts`.
fn has_inverted_center(given: &Endpoint, ts: &[Point]) -> bool {
    (0..given.graph.len()).any(|atom| match *given.graph.neighbors(atom) {
        [a, b, c, d] => {
            let [before, after] =
                [given.positions(), ts].map(|positions| compute_signed_volume(positions, a, [b, c, d]));
            before.abs() > MAX_PLANAR_VOLUME && before * after < 0.0
        }
        _ => false,
    })
}

fn has_different_dihedral(given: &Endpoint, positions: &[Point]) -> bool {
    let has_rotated = |atoms: [usize; 4]| {
        let [before, after] = [given.positions(), positions]
            .map(|positions| nalgebra::Vector2::from(compute_dihedral(positions, atoms)));
        before.norm() > MIN_SINE_PRODUCT && before.angle(&after).to_degrees() > MIN_DIHEDRAL_CHANGE
    };
    given.graph.bonds().any(|(i, j)| {
        iproduct!(given.graph.neighbors(i), given.graph.neighbors(j))
            .any(|(&a, &b)| a != j && b != i && has_rotated([a, i, j, b]))
    })
}
