//! Placements for spectators that the user gave no position beside the reacting molecules.

use itertools::{Itertools, iproduct};
use nalgebra::{Quaternion, UnitQuaternion};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::chemistry::{Bond, BondGraph, Element, Point, Structure, gather};
use crate::geometry::alignment::center_points;
use crate::random::create_rng;

/// In Å: a molecule further than this from all others was given no position.
const MAX_CONTACT_DISTANCE: f64 = 5.0;
/// In Å beyond the covalent radii: the closest approach in a hydrogen bond or to a metal, and otherwise.
const POLAR_GAP: f64 = 0.9;
const NONPOLAR_GAP: f64 = 1.7;
/// In Å: the length over which the attraction of a pair falls by a factor of e, beyond its closest approach.
const ATTRACTION_RANGE: f64 = 0.5;
/// The attraction of a nonpolar pair, relative to a polar one.
const NONPOLAR_ATTRACTION: f64 = 0.08;
/// Each placement is the best of this many random ones.
const TRIALS_PER_PLACEMENT: usize = 40;

/// The molecules of `reactant` that have none of `changing_bonds`.
pub fn find_spectators(reactant: &Structure, changing_bonds: &[Bond]) -> Vec<Vec<usize>> {
    let mut molecules = BondGraph::from_structure(reactant).find_molecules();
    molecules.retain(|atoms| !changing_bonds.iter().any(|(i, j)| atoms.contains(i) || atoms.contains(j)));
    molecules
}

/// Up to `count` copies of `positions` in which every spectator that is isolated in `reactant` lies in
/// contact with the other molecules. There are none if no spectator is isolated.
pub fn dock_spectators(
    reactant: &Structure,
    positions: &[Point],
    changing_bonds: &[Bond],
    count: usize,
    seed: u64,
) -> Vec<Vec<Point>> {
    let all_atoms = 0..positions.len();
    let mut spectators = find_spectators(reactant, changing_bonds);
    spectators.retain(|atoms| {
        iproduct!(atoms, all_atoms.clone())
            .all(|(&i, j)| atoms.contains(&j) || reactant.distance(i, j) > MAX_CONTACT_DISTANCE)
    });
    if spectators.is_empty() || changing_bonds.is_empty() {
        return Vec::new();
    }
    let (contacts, rng) = (Contacts::new(reactant), &mut create_rng(seed, 0));
    let dock_all = |_| {
        let mut docked = positions.to_vec();
        let mut host =
            all_atoms.clone().filter(|atom| !spectators.iter().flatten().contains(atom)).collect_vec();
        for atoms in &spectators {
            let trials =
                (0..TRIALS_PER_PLACEMENT).map(|_| contacts.place_at_random(&docked, &host, atoms, rng));
            let (_, placement) = trials.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are trials");
            atoms.iter().zip(placement).for_each(|(&atom, position)| docked[atom] = position);
            host.extend(atoms);
        }
        docked
    };
    (0..count).map(dock_all).collect()
}

struct Contacts<'a> {
    elements: &'a [Element],
    /// Hydrogens on an acceptor, and metals.
    is_donor: Vec<bool>,
    /// Atoms with lone pairs.
    is_acceptor: Vec<bool>,
}

impl<'a> Contacts<'a> {
    fn new(structure: &'a Structure) -> Self {
        let (elements, graph) = (structure.elements(), BondGraph::from_structure(structure));
        let is_acceptor = elements.iter().map(|element| element.valence_electrons() >= Some(5)).collect_vec();
        let is_donor = |(atom, &element): (usize, &Element)| {
            element.is_metal()
                || element == Element::H && graph.neighbors(atom).iter().any(|&next| is_acceptor[next])
        };
        Self { elements, is_donor: elements.iter().enumerate().map(is_donor).collect(), is_acceptor }
    }

    /// The closest approach of two atoms in Å, and their attraction there.
    fn get_contact(&self, i: usize, j: usize) -> (f64, f64) {
        let is_polar = self.is_donor[i] && self.is_acceptor[j] || self.is_donor[j] && self.is_acceptor[i];
        // The heavy atoms of a hydrogen bond are closer than a nonpolar contact.
        let gap = match (is_polar, self.is_acceptor[i] && self.is_acceptor[j]) {
            (true, _) => POLAR_GAP,
            (false, true) => POLAR_GAP.midpoint(NONPOLAR_GAP),
            (false, false) => NONPOLAR_GAP,
        };
        let attraction = if is_polar { 1.0 } else { NONPOLAR_ATTRACTION };
        (self.elements[i].radius() + self.elements[j].radius() + gap, attraction)
    }

    /// Moves the randomly rotated `guest` along a random line toward a random atom of `host` until they touch.
    /// Returns the attraction and the guest's positions.
    fn place_at_random(
        &self,
        positions: &[Point],
        host: &[usize],
        guest: &[usize],
        rng: &mut impl Rng,
    ) -> (f64, Vec<Point>) {
        let rotation = UnitQuaternion::from_quaternion(Quaternion::from(
            [(); 4].map(|()| rng.sample::<f64, _>(StandardNormal)),
        ));
        let direction = Point::from_fn(|_, _| rng.sample(StandardNormal)).normalize();
        let target = positions[*host.choose(rng).expect("some atoms react")];
        let centered = center_points(&gather(positions, guest));
        let start = centered.iter().map(|point| target + rotation * point).collect_vec();
        let list_pairs = || {
            iproduct!(0..guest.len(), host)
                .map(|(index, &atom)| (index, atom, self.get_contact(guest[index], atom)))
        };
        // The largest shift along the line at which some pair is at its closest approach.
        let shifts = list_pairs().map(|(index, atom, (contact, _))| {
            let offset = positions[atom] - start[index];
            let along = offset.dot(&direction);
            along + (contact * contact - offset.norm_squared() + along * along).sqrt()
        });
        // The root is NaN for a pair that never comes that close, and `max` passes over it.
        let shift = shifts.fold(0.0, f64::max);
        let placed = start.iter().map(|point| point + shift * direction).collect_vec();
        let attractions = list_pairs().map(|(index, atom, (contact, attraction))| {
            attraction * ((contact - (placed[index] - positions[atom]).norm()) / ATTRACTION_RANGE).exp()
        });
        (attractions.sum(), placed)
    }
}
