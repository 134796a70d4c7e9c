//! An endpoint's molecules, placed around a guess.

use itertools::Itertools;
use nalgebra::{DMatrix, Quaternion, UnitQuaternion};

use super::conformer::adopt_conformer;
use super::{CONTACT_GAP, compute_proximity_weights};
use crate::chemistry::{
    BondGraph, Endpoint, Point, Structure, gather, get_max_bond_length, sum_covalent_radii,
};
use crate::geometry::alignment;
use crate::geometry::lbfgs::{Coordinates, minimize, to_matrix, to_points};
use crate::geometry::springs::PenaltySum;

/// The closest approach of a spectator that is this close in the guess, in Å beyond the longest bond.
const SPECTATOR_GAP: f64 = 0.2;
/// The stiffness of a contact, relative to 1 for the tether of a whole molecule.
const CONTACT_STIFFNESS: f64 = 30.0;
/// In Å: how much closer than their contact distance two atoms may be without clashing.
const CONTACT_TOLERANCE: f64 = 0.15;
/// In Å: the step by which a clashing molecule is translated.
const SEPARATION_STEP: f64 = 0.1;
/// An atom's weight in the fit to the guess falls by this factor with each bond from the reaction
/// center, so that the reacting atoms face each other even if the periphery does not fit.
const WEIGHT_DECAY: f64 = 0.3;
const MIN_WEIGHT: f64 = 0.005;

/// Places the molecules of `given` around `ts`. `graph` has the bonds of `given`, and `other_graph`
/// those of the other endpoint. Reacting molecules take the conformer of `ts`; all others stay rigid.
pub fn assemble_endpoint(
    given: &Structure,
    graph: &BondGraph,
    other_graph: &BondGraph,
    ts: &Structure,
) -> Structure {
    let mut molecules = graph.find_molecules();
    molecules.sort_by_key(|molecule| std::cmp::Reverse(molecule.len()));
    let mut positions = ts.positions.clone();
    for atoms in &molecules {
        let (molecule, target) = (Endpoint::new(given.select_atoms(atoms)), ts.select_atoms(atoms));
        let conformer = match is_spectator(atoms, graph, other_graph) {
            true => None,
            false => adopt_conformer(&molecule, &other_graph.select_atoms(atoms), &target),
        };
        let placed =
            alignment::superimpose(conformer.as_deref().unwrap_or(molecule.positions()), &target.positions);
        atoms.iter().zip(placed).for_each(|(&atom, position)| positions[atom] = position);
    }
    if molecules.len() > 1 {
        let proximity = compute_proximity_weights(graph, other_graph, WEIGHT_DECAY);
        let weights = proximity.iter().map(|weight| weight + MIN_WEIGHT).collect();
        let contacts = compute_contacts(&molecules, graph, other_graph, ts);
        let complex = Complex { molecules, contacts, weights, ts };
        // Molecules that approach from outside cannot become interlocked.
        complex.separate_molecules(&mut positions);
        complex.dock_molecules(&mut positions);
        complex.separate_molecules(&mut positions);
    }
    given.with_positions(positions)
}

/// Whether none of the bonds of `molecule` changes.
fn is_spectator(molecule: &[usize], graph: &BondGraph, other_graph: &BondGraph) -> bool {
    molecule.iter().all(|&atom| graph.neighbors(atom) == other_graph.neighbors(atom))
}

/// Returns the minimum distance of each atom pair in Å: zero within a molecule.
fn compute_contacts(
    molecules: &[Vec<usize>],
    graph: &BondGraph,
    other_graph: &BondGraph,
    ts: &Structure,
) -> DMatrix<f64> {
    let mut contacts = DMatrix::zeros(ts.atom_count(), ts.atom_count());
    for [first, second] in molecules.iter().array_combinations() {
        let has_spectator = [first, second].iter().any(|molecule| is_spectator(molecule, graph, other_graph));
        for (&i, &j) in first.iter().cartesian_product(second) {
            let (a, b) = (ts.elements[i], ts.elements[j]);
            let default = sum_covalent_radii(a, b) + CONTACT_GAP;
            let target = if has_spectator { default.min(ts.distance(i, j)) } else { default };
            let contact = target.max(get_max_bond_length(a, b) + SPECTATOR_GAP);
            (contacts[(i, j)], contacts[(j, i)]) = (contact, contact);
        }
    }
    contacts
}

/// The molecules of one endpoint, as rigid bodies.
struct Complex<'a> {
    /// The atoms of each molecule, largest first.
    molecules: Vec<Vec<usize>>,
    contacts: DMatrix<f64>,
    /// Each atom's weight in the fit to `ts`.
    weights: Vec<f64>,
    ts: &'a Structure,
}

impl Complex<'_> {
    /// Translates each molecule away from the larger ones until it clashes with none of them.
    fn separate_molecules(&self, positions: &mut [Point]) {
        for (index, molecule) in self.molecules.iter().enumerate() {
            let pairs = molecule.iter().cartesian_product(self.molecules[..index].iter().flatten());
            let is_clash = |positions: &[Point], (&i, &j): (&usize, &usize)| {
                (positions[i] - positions[j]).norm() < self.contacts[(i, j)] - CONTACT_TOLERANCE
            };
            let clashes = pairs.clone().filter(|&pair| is_clash(positions, pair));
            let direction: Point = clashes.map(|(&i, &j)| self.ts.positions[i] - self.ts.positions[j]).sum();
            let direction = direction.try_normalize(1e-6).unwrap_or(Point::z());
            while pairs.clone().any(|pair| is_clash(positions, pair)) {
                molecule.iter().for_each(|&atom| positions[atom] += SEPARATION_STEP * direction);
            }
        }
    }

    /// Moves the molecules as close to their positions in the guess as the contacts allow.
    fn dock_molecules(&self, positions: &mut [Point]) {
        let bodies = self.molecules.iter().map(|atoms| RigidBody::new(atoms, positions)).collect_vec();
        let compute_positions = |x: &Coordinates| {
            let mut positions = vec![Point::zeros(); self.ts.atom_count()];
            for (body, (translation, rotation)) in bodies.iter().zip(to_points(x).into_iter().tuples()) {
                body.apply_transform(translation, rotation, &mut positions);
            }
            positions
        };
        let cutoff = self.contacts.max();
        let compute_cost = |x: &Coordinates| {
            let positions = compute_positions(x);
            let mut strain = PenaltySum::new(&positions);
            for molecule in &self.molecules {
                let total_weight: f64 = molecule.iter().map(|&atom| self.weights[atom]).sum();
                for &atom in molecule {
                    strain.add_tether(atom, self.ts.positions[atom], self.weights[atom] / total_weight);
                }
            }
            strain.add_repulsion(cutoff, |pair| self.contacts[pair], CONTACT_STIFFNESS);
            let gradient = bodies.iter().zip(to_points(x).into_iter().tuples()).flat_map(
                |(body, (translation, rotation))| {
                    body.project_gradient(translation, rotation, &positions, &strain.gradient)
                },
            );
            (strain.cost, to_matrix(&gradient.collect_vec()))
        };
        let mut x = Coordinates::zeros(2 * bodies.len());
        minimize(&mut x, compute_cost, |step| *step /= CONTACT_STIFFNESS);
        positions.copy_from_slice(&compute_positions(&x));
    }
}

/// A molecule with a translation and a rotation as its coordinates. Both are in Å: the rotation is a
/// Gibbs vector times `radius`.
struct RigidBody<'a> {
    atoms: &'a [usize],
    centroid: Point,
    /// The position of each atom relative to `centroid`.
    offsets: Vec<Point>,
    /// The longest offset plus 1 Å, so that it is positive for a single atom.
    radius: f64,
}

impl<'a> RigidBody<'a> {
    fn new(atoms: &'a [usize], positions: &[Point]) -> Self {
        let positions = gather(positions, atoms);
        let offsets = alignment::center_points(&positions);
        let radius = 1.0 + offsets.iter().map(Point::norm).fold(0.0, f64::max);
        Self { atoms, centroid: alignment::compute_centroid(&positions), offsets, radius }
    }

    fn apply_transform(&self, translation: Point, rotation: Point, positions: &mut [Point]) {
        let rotation = UnitQuaternion::from_quaternion(Quaternion::from_parts(1.0, rotation / self.radius));
        for (&atom, offset) in self.atoms.iter().zip(&self.offsets) {
            positions[atom] = self.centroid + translation + rotation * offset;
        }
    }

    /// Converts the Cartesian `gradient` to the gradient with respect to `translation` and `rotation`.
    fn project_gradient(
        &self,
        translation: Point,
        rotation: Point,
        positions: &[Point],
        gradient: &[Point],
    ) -> [Point; 2] {
        let center = self.centroid + translation;
        let torque: Point =
            self.atoms.iter().map(|&atom| (positions[atom] - center).cross(&gradient[atom])).sum();
        let gibbs = rotation / self.radius;
        let gibbs_gradient = 2.0 * (torque + torque.cross(&gibbs)) / (1.0 + gibbs.norm_squared());
        [self.atoms.iter().map(|&atom| gradient[atom]).sum(), gibbs_gradient / self.radius]
    }
}
