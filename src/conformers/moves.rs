//! The conformational moves of a transition state. Each keeps all bond lengths, the changing bonds'
//! included, and the configuration of every stereocenter and double bond of both endpoints. A ring
//! flap may change a ring angle by a few degrees; the other moves keep all bond angles.

use std::f64::consts::{PI, TAU};

use itertools::Itertools;
use nalgebra::Rotation3;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::topology::{BondType, Topology};
use super::torsions::create_bond_rotation;
use crate::chemistry::angles::{compute_dihedral, compute_direction, compute_signed_volume};
use crate::chemistry::{Bond, BondGraph, DISCONNECTED, Element, Point, gather};
use crate::geometry::alignment;

/// Larger rings are not puckered.
const MAX_RING_SIZE: usize = 12;
/// A ring move must displace a ring atom by this many Å, or the ring is planar there.
const MIN_RING_DISPLACEMENT: f64 = 0.15;
/// The largest deviation in Å of a 1,3-distance in a ring from the input geometry: about 5° of angle.
const MAX_RING_ANGLE_ERROR: f64 = 0.07;
/// The largest deviation, as a cosine (20°), of the dihedral about a ring bond that is not single.
const MIN_RIGID_DIHEDRAL_COSINE: f64 = 0.94;
/// An atom with three neighbors is pyramidal above this signed volume. A tetrahedral one has 0.77.
pub const MIN_PYRAMIDAL_VOLUME: f64 = 0.4;

/// An acyclic bond with substituents on both atoms.
pub struct Rotor {
    /// From the fixed fragment to the moving one.
    pub bond: Bond,
    pub bond_type: BondType,
    /// The smaller of the two fragments.
    pub moving_atoms: Vec<usize>,
    /// Whether one end is a group such as CH₃ or CF₃, whose staggered conformers are identical.
    pub is_symmetric_top: bool,
}

impl Rotor {
    pub fn find_all(topology: &Topology) -> Vec<Self> {
        let graph = &topology.graph;
        let is_symmetric_top = |atom: usize, other: usize| {
            let substituents = topology.list_substituents(atom, other).collect_vec();
            substituents.len() == 3
                && substituents
                    .iter()
                    .all(|&member| graph.neighbors(member).len() == 1 && !topology.is_reacting[member])
                && substituents.iter().map(|&member| topology.elements()[member]).all_equal()
        };
        let create_rotor = |(i, j): Bond| {
            let bond_type = topology.classify_bond((i, j));
            if bond_type == BondType::Double || [i, j].iter().any(|&atom| graph.neighbors(atom).len() == 1) {
                return None;
            }
            let (beyond_j, beyond_i) =
                graph.find_fragment_beyond(i, j).zip(graph.find_fragment_beyond(j, i))?;
            let (bond, moving_atoms) =
                if beyond_j.len() <= beyond_i.len() { ((i, j), beyond_j) } else { ((j, i), beyond_i) };
            Some(Self {
                bond,
                bond_type,
                moving_atoms,
                is_symmetric_top: is_symmetric_top(i, j) || is_symmetric_top(j, i),
            })
        };
        graph.bonds().filter_map(create_rotor).collect()
    }

    /// `angle` is in radians.
    pub fn rotate(&self, positions: &mut [Point], angle: f64) {
        let rotate = create_bond_rotation(positions, self.bond, angle);
        self.moving_atoms.iter().for_each(|&atom| positions[atom] = rotate(positions[atom]));
    }

    fn rotate_at_random(&self, positions: &mut [Point], rng: &mut impl Rng) {
        let angles = match self.bond_type {
            BondType::Conjugated => &[PI][..],
            _ => &[TAU / 3.0, -TAU / 3.0, PI],
        };
        self.rotate(positions, *angles.choose(rng).expect("the list is not empty"));
    }
}

/// A pyramidal nitrogen that takes no part in the reaction, with an acyclic substituent.
struct Amine {
    nitrogen: usize,
    fixed_neighbors: [usize; 2],
    /// The smallest acyclic substituent, with the atom that is bonded to the nitrogen first.
    moving_atoms: Vec<usize>,
}

impl Amine {
    fn find(topology: &Topology, positions: &[Point], nitrogen: usize) -> Option<Self> {
        let neighbors: [usize; 3] = topology.graph.neighbors(nitrogen).try_into().ok()?;
        let is_invertible = topology.elements()[nitrogen] == Element::N
            && !topology.is_reacting[nitrogen]
            && neighbors
                .iter()
                .all(|&neighbor| topology.classify_bond((nitrogen, neighbor)) != BondType::Double)
            && compute_signed_volume(positions, nitrogen, neighbors).abs() > MIN_PYRAMIDAL_VOLUME;
        let fragments = neighbors
            .into_iter()
            .filter_map(|neighbor| topology.graph.find_fragment_beyond(nitrogen, neighbor));
        let moving_atoms = fragments.filter(|_| is_invertible).min_by_key(Vec::len)?;
        let fixed_neighbors = topology.list_substituents(nitrogen, moving_atoms[0]).collect_array()?;
        Some(Self { nitrogen, fixed_neighbors, moving_atoms })
    }

    /// Rotates the moving substituent to the other side of the plane of the nitrogen and its fixed neighbors.
    fn invert(&self, positions: &mut [Point]) -> Option<()> {
        let origin = positions[self.nitrogen];
        let [a, b] = self.fixed_neighbors.map(|atom| positions[atom] - origin);
        let bond = positions[self.moving_atoms[0]] - origin;
        let rotation = Rotation3::rotation_between(&bond, &reflect(bond, a.cross(&b).try_normalize(1e-6)?))?;
        self.moving_atoms
            .iter()
            .for_each(|&atom| positions[atom] = origin + rotation * (positions[atom] - origin));
        Some(())
    }
}

struct Ring {
    /// In cyclic order.
    atoms: Vec<usize>,
    /// For each ring atom, the atoms of its substituents, or `None` if one leads back to the ring.
    substituents: Vec<Option<Vec<usize>>>,
    /// For each ring atom, whether its bond to the next is single.
    is_single: Vec<bool>,
}

impl Ring {
    /// Finds the smallest ring through each single bond, with 4 to [`MAX_RING_SIZE`] atoms.
    fn find_all(topology: &Topology) -> Vec<Self> {
        let graph = &topology.graph;
        let find_smallest_ring = |bond @ (i, j): Bond| {
            let opened = BondGraph::new(graph.len(), graph.bonds().filter(|&other| other != bond));
            let distances = opened.compute_distances_from([j]);
            let step_toward_j = |&atom: &usize| {
                opened.neighbors(atom).iter().copied().find(|&next| distances[next] < distances[atom])
            };
            std::iter::successors(Some(i), step_toward_j).collect_vec()
        };
        graph
            .bonds()
            .filter(|&(i, j)| {
                topology.classify_bond((i, j)) == BondType::Single
                    && graph.find_fragment_beyond(i, j).is_none()
            })
            .map(find_smallest_ring)
            .filter(|atoms| (4..=MAX_RING_SIZE).contains(&atoms.len()))
            .unique_by(|atoms| atoms.iter().copied().sorted().collect_vec())
            .map(|atoms| Self::new(topology, atoms))
            .collect()
    }

    fn new(topology: &Topology, atoms: Vec<usize>) -> Self {
        let bonds = atoms.iter().copied().circular_tuple_windows().collect_vec();
        let is_ring_bond = |&(i, j): &Bond| bonds.contains(&(i, j)) || bonds.contains(&(j, i));
        let opened =
            BondGraph::new(topology.graph.len(), topology.graph.bonds().filter(|bond| !is_ring_bond(bond)));
        let find_substituents = |&atom: &usize| {
            let distances = opened.compute_distances_from([atom]);
            let connected = distances
                .into_iter()
                .positions(|distance| (1..DISCONNECTED).contains(&distance))
                .collect_vec();
            connected.iter().all(|member| !atoms.contains(member)).then_some(connected)
        };
        let is_single = bonds.iter().map(|&bond| topology.classify_bond(bond) == BondType::Single).collect();
        Self { substituents: atoms.iter().map(find_substituents).collect(), is_single, atoms }
    }

    /// The cyclic index at `offset` from `index`.
    fn offset_index(&self, index: usize, offset: isize) -> usize {
        (index as isize + offset).rem_euclid(self.atoms.len() as isize) as usize
    }

    /// Reflects the ring atoms, which negates every ring dihedral: a chair becomes the other chair.
    fn invert(&self, positions: &mut [Point], input: &[Point]) -> Option<()> {
        let old = gather(positions, &self.atoms);
        let centroid = alignment::compute_centroid(&old);
        let area: Point =
            old.iter().circular_tuple_windows().map(|(a, b)| (a - centroid).cross(&(b - centroid))).sum();
        let normal = area.try_normalize(1e-6)?;
        let new = old.iter().map(|position| centroid + reflect(position - centroid, normal)).collect_vec();
        self.move_ring_atoms(positions, input, &new)
    }

    /// Reflects one ring atom through the plane of the four around it: a chair becomes a boat.
    fn flap(&self, positions: &mut [Point], input: &[Point], index: usize) -> Option<()> {
        let mut ring = gather(positions, &self.atoms);
        let [a, b, c, d] = [-2, -1, 1, 2].map(|offset| ring[self.offset_index(index, offset)]);
        let normal = (c - b).cross(&(a + d - 2.0 * b)).try_normalize(1e-6)?;
        ring[index] = b + reflect(ring[index] - b, normal);
        self.move_ring_atoms(positions, input, &ring)
    }

    /// Sets the ring atoms to `new`, and moves the substituents of each rigidly with its two ring bonds.
    /// Returns `None` and changes nothing if that would distort the `input` geometry.
    fn move_ring_atoms(&self, positions: &mut [Point], input: &[Point], new: &[Point]) -> Option<()> {
        let (old, input) = (gather(positions, &self.atoms), gather(input, &self.atoms));
        let get_angle_indices = |index| [-1, 0, 1].map(|offset| self.offset_index(index, offset));
        let is_affected =
            |index: usize| get_angle_indices(index).iter().any(|&member| old[member] != new[member]);
        let is_allowed = |index: usize| {
            let dihedral @ [previous, _, next, _] =
                [-1, 0, 1, 2].map(|offset| self.offset_index(index, offset));
            let [before, after] = [&input[..], new].map(|ring| (ring[previous] - ring[next]).norm());
            let [[c1, s1], [c2, s2]] = [&input[..], new].map(|ring| compute_dihedral(ring, dihedral));
            let keeps_dihedral = c1 * c2 + s1 * s2 >= MIN_RIGID_DIHEDRAL_COSINE * c1.hypot(s1) * c2.hypot(s2);
            let is_bent = compute_direction(old[index], old[previous])
                .cross(&compute_direction(old[index], old[next]))
                .norm()
                > 0.2;
            (before - after).abs() < MAX_RING_ANGLE_ERROR
                && (self.is_single[index] || keeps_dihedral)
                && (!is_affected(index)
                    || self.substituents[index].as_ref().is_some_and(|atoms| atoms.is_empty() || is_bent))
        };
        let is_new_pucker = old.iter().zip(new).any(|(old, new)| (old - new).norm() > MIN_RING_DISPLACEMENT);
        if !is_new_pucker || !(0..self.atoms.len()).all(is_allowed) {
            return None;
        }
        for index in (0..self.atoms.len()).filter(|&index| is_affected(index)) {
            let frame = get_angle_indices(index);
            let transform = alignment::fit_rigid_transform(&gather(&old, &frame), &gather(new, &frame));
            let shift = new[index] - transform(&old[index]);
            self.substituents[index]
                .iter()
                .flatten()
                .for_each(|&atom| positions[atom] = transform(&positions[atom]) + shift);
            positions[self.atoms[index]] = new[index];
        }
        Some(())
    }
}

/// Reflects `vector` through the plane with the unit normal `normal`.
fn reflect(vector: Point, normal: Point) -> Point {
    vector - 2.0 * vector.dot(&normal) * normal
}

/// The degrees of freedom that give a new conformer.
pub struct MoveSet<'a> {
    input: &'a [Point],
    rotors: Vec<&'a Rotor>,
    amines: Vec<Amine>,
    rings: Vec<Ring>,
}

impl<'a> MoveSet<'a> {
    /// `input` is the geometry whose bond angles are kept.
    pub fn new(topology: &Topology, rotors: &'a [Rotor], input: &'a [Point]) -> Self {
        let mut rings = Ring::find_all(topology);
        rings.retain(|ring| {
            ring.invert(&mut input.to_vec(), input).is_some()
                || (0..ring.atoms.len()).any(|index| ring.flap(&mut input.to_vec(), input, index).is_some())
        });
        Self {
            input,
            rotors: rotors.iter().filter(|rotor| !rotor.is_symmetric_top).collect(),
            amines: (0..input.len()).filter_map(|atom| Amine::find(topology, input, atom)).collect(),
            rings,
        }
    }

    pub fn count_degrees_of_freedom(&self) -> usize {
        self.rotors.len() + self.amines.len() + self.rings.len()
    }

    /// Changes one degree of freedom, chosen uniformly. There must be at least one. A ring for which
    /// no move is allowed in this conformer stays as it is.
    pub fn apply_random_move(&self, positions: &mut [Point], rng: &mut impl Rng) {
        let index = rng.random_range(0..self.count_degrees_of_freedom());
        if let Some(rotor) = self.rotors.get(index) {
            rotor.rotate_at_random(positions, rng);
        } else if let Some(amine) = self.amines.get(index - self.rotors.len()) {
            amine.invert(positions);
        } else {
            let ring = &self.rings[index - self.rotors.len() - self.amines.len()];
            if rng.random() && ring.invert(positions, self.input).is_some() {
                return;
            }
            let first = rng.random_range(0..ring.atoms.len());
            (0..ring.atoms.len())
                .find_map(|offset| ring.flap(positions, self.input, (first + offset) % ring.atoms.len()));
        }
    }
}
