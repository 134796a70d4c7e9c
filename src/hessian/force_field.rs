//! The redundant internal coordinates of a geometry, each with a harmonic force constant.
//!
//! The form follows Lindh et al., Chem. Phys. Lett. 241, 423 (1995): every force constant decays
//! exponentially with the lengths of its bonds, so partial bonds need no special case. The gap of two
//! atoms is their distance minus the sum of their covalent radii.
//!
//! The constants minimise the squared logarithms of the eigenvalues of `M⁻¹ H` over the GFN2-xTB Hessians `H`
//! of 132 saddles and minima of training reactions. `CHANGING_STRETCH_DECAY` and `MORSE_EXPONENT` minimise
//! the gradient count of saddle searches on those reactions.

use itertools::Itertools;

use super::primitives::{Primitive, compute_bond_vector};
use super::system::System;
use crate::chemistry::angles::compute_signed_volume;
use crate::chemistry::{Bond, Element, Point, enumerate_atom_pairs};

/// Atoms are bonded below this multiple of the sum of their covalent radii.
const MAX_BOND_RATIO: f64 = 1.27;
/// In Å: up to this gap, two atoms with no common neighbour have a partial bond, with bends and torsions.
const MAX_PARTIAL_BOND_GAP: f64 = 0.75;
/// In Å: non-bonded pairs get a stretch term up to this gap.
const MAX_CONTACT_GAP: f64 = 2.3;
/// In Å: a shorter distance counts as this gap, which is that of a triple bond.
const MIN_GAP: f64 = -0.35;

/// In Hartree/Å², for a bond with no gap whose covalent radii sum to 1 Å.
const STRETCH: f64 = 1.3;
/// The stretch constant falls with this power of the sum of the covalent radii.
const STRETCH_SIZE_EXPONENT: f64 = 1.75;
/// In 1/Å: decay of the stretch constant with the gap.
const STRETCH_DECAY: f64 = 5.8;
/// In Hartree/Å² at no gap, and its decay in 1/Å, for a changing bond.
const CHANGING_STRETCH: f64 = 0.58;
const CHANGING_STRETCH_DECAY: f64 = 3.8;
/// The same for two atoms with a common neighbour, and the factor for each that is hydrogen.
const GEMINAL: f64 = 1.08;
const GEMINAL_DECAY: f64 = 2.68;
const GEMINAL_HYDROGEN_FACTOR: f64 = 1.3;
/// The same for other non-bonded pairs.
const CONTACT: f64 = 0.54;
const CONTACT_DECAY: f64 = 3.0;
/// In 1/Å: the Morse exponent of every stretch coordinate.
const MORSE_EXPONENT: f64 = 1.1;

/// In Hartree/rad², for an angle between single bonds.
const BEND: f64 = 0.12;
/// In 1/Å: decay of the bend constant with the positive gap of each bond.
const BEND_DECAY: f64 = 1.6;
/// Factors on the bend constant: for each terminal hydrogen, at a metal, in a three-membered ring, and
/// for a straight angle.
const BEND_HYDROGEN_FACTOR: f64 = 0.82;
const BEND_METAL_FACTOR: f64 = 0.07;
const BEND_RING_FACTOR: f64 = 0.5;
const BEND_STRAIGHT_FACTOR: f64 = 0.6;
/// The cosine below which an angle is treated as straight (150°).
const STRAIGHT_COSINE: f64 = -0.866;
/// The cosine above which an angle gets no term (25°).
const ACUTE_COSINE: f64 = 0.9;

/// In Hartree/rad², summed over the dihedral angles about a single bond.
const TORSION: f64 = 0.0097;
/// In 1/Å: decay of the torsion constant with a negative and with a positive gap of the central bond.
const TORSION_SHORT_DECAY: f64 = 13.0;
const TORSION_DECAY: f64 = 1.5;
/// In Å: the gap of a double bond, at which the torsion constant is largest.
const MIN_TORSION_GAP: f64 = -0.15;
/// In 1/Å: decay of the torsion constant with the positive gap of each outer bond.
const TORSION_OUTER_DECAY: f64 = 2.0;
/// Factors on the torsion constant: for each central atom with a changing bond, and if either has four
/// or more neighbours.
const TORSION_REACTIVE_FACTOR: f64 = 1.9;
const TORSION_SATURATED_FACTOR: f64 = 0.44;
/// The squared sine of a bond angle below which its dihedral angles are dropped (18° from straight).
const MIN_TORSION_SINE_SQUARED: f64 = 0.1;
/// The squared sine of a bond angle above which its dihedral angles have their full force constant.
const FULL_TORSION_SINE_SQUARED: f64 = 0.6;
/// In Hartree/rad², for the pyramidalisation of an atom with three neighbours.
const OUT_OF_PLANE: f64 = 0.028;
/// The volume spanned by three unit vectors at a tetrahedral atom.
const TETRAHEDRAL_VOLUME: f64 = 0.77;

#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub primitive: Primitive,
    /// In Hartree/Å² or Hartree/rad².
    pub force_constant: f64,
}

struct TermBuilder<'a> {
    system: &'a System,
    positions: &'a [Point],
    neighbors: Vec<Vec<usize>>,
    terms: Vec<Term>,
}

pub fn build_terms(system: &System, positions: &[Point]) -> Vec<Term> {
    let neighbors = vec![Vec::new(); positions.len()];
    let mut builder = TermBuilder { system, positions, neighbors, terms: Vec::new() };
    builder.find_bonds();
    builder.add_stretches();
    for atom in 0..positions.len() {
        builder.add_bends(atom);
        builder.add_torsions(atom);
        builder.add_out_of_plane(atom);
    }
    builder.terms
}

impl TermBuilder<'_> {
    fn sum_radii(&self, i: usize, j: usize) -> f64 {
        self.system.elements[i].radius() + self.system.elements[j].radius()
    }

    /// The distance in Å beyond the sum of the covalent radii.
    fn compute_gap(&self, i: usize, j: usize) -> f64 {
        ((self.positions[i] - self.positions[j]).norm() - self.sum_radii(i, j)).max(MIN_GAP)
    }

    /// In Å: the sum of the positive gaps of two bonds.
    fn sum_elongations(&self, bonds: [(usize, usize); 2]) -> f64 {
        bonds.iter().map(|&(i, j)| self.compute_gap(i, j).max(0.0)).sum()
    }

    fn compute_cosine(&self, a: usize, centre: usize, b: usize) -> f64 {
        compute_bond_vector(self.positions, centre, a)
            .0
            .dot(&compute_bond_vector(self.positions, centre, b).0)
    }

    /// 1 for a bent angle, falling to 0 where a dihedral angle through it becomes singular.
    fn compute_torsion_damping(&self, a: usize, centre: usize, b: usize) -> f64 {
        let sine_squared = 1.0 - self.compute_cosine(a, centre, b).powi(2);
        ((sine_squared - MIN_TORSION_SINE_SQUARED) / (FULL_TORSION_SINE_SQUARED - MIN_TORSION_SINE_SQUARED))
            .clamp(0.0, 1.0)
    }

    fn count_hydrogens(&self, atoms: [usize; 2]) -> i32 {
        atoms.iter().filter(|&&atom| self.system.elements[atom] == Element::H).count() as i32
    }

    /// How many of `atoms` have a changing bond.
    fn count_reactive_atoms(&self, atoms: [usize; 2]) -> i32 {
        let bonds = &self.system.changing_bonds;
        atoms.iter().filter(|&&atom| bonds.iter().any(|&(i, j)| i == atom || j == atom)).count() as i32
    }

    /// Whether `atom` is an s, d or f block metal, whose bonds have little direction.
    fn is_metal(&self, atom: usize) -> bool {
        let element = self.system.elements[atom];
        element.period() > 1 && element.valence_electrons().is_none_or(|count| count <= 2)
    }

    fn is_within_bond_length(&self, i: usize, j: usize) -> bool {
        self.compute_gap(i, j) < (MAX_BOND_RATIO - 1.0) * self.sum_radii(i, j)
    }

    fn have_common_neighbor(&self, i: usize, j: usize) -> bool {
        self.neighbors[i].iter().any(|atom| self.neighbors[j].contains(atom))
    }

    fn add_bond(&mut self, (i, j): Bond) {
        self.neighbors[i].push(j);
        self.neighbors[j].push(i);
    }

    fn find_bonds(&mut self) {
        let mut close_pairs = Vec::new();
        for (i, j) in enumerate_atom_pairs(self.positions.len()) {
            if self.is_within_bond_length(i, j) || self.system.changing_bonds.contains(&(i, j)) {
                self.add_bond((i, j));
            } else if self.compute_gap(i, j) < MAX_PARTIAL_BOND_GAP {
                close_pairs.push((i, j));
            }
        }
        close_pairs.retain(|&(i, j)| !self.have_common_neighbor(i, j));
        close_pairs.into_iter().for_each(|bond| self.add_bond(bond));
    }

    fn add_stretches(&mut self) {
        for (i, j) in enumerate_atom_pairs(self.positions.len()) {
            let gap = self.compute_gap(i, j);
            let force_constant = if self.system.changing_bonds.contains(&(i, j)) {
                CHANGING_STRETCH * (-CHANGING_STRETCH_DECAY * gap).exp()
            } else if self.is_within_bond_length(i, j) {
                STRETCH * self.sum_radii(i, j).powf(-STRETCH_SIZE_EXPONENT) * (-STRETCH_DECAY * gap).exp()
            } else if gap > MAX_CONTACT_GAP {
                continue;
            } else if self.have_common_neighbor(i, j) {
                GEMINAL
                    * GEMINAL_HYDROGEN_FACTOR.powi(self.count_hydrogens([i, j]))
                    * (-GEMINAL_DECAY * gap).exp()
            } else {
                CONTACT * (-CONTACT_DECAY * gap).exp()
            };
            let reference = (self.positions[i] - self.positions[j]).norm();
            self.terms.push(Term {
                primitive: Primitive::Stretch { atoms: [i, j], reference, decay: MORSE_EXPONENT },
                force_constant,
            });
        }
    }

    fn add_bends(&mut self, centre: usize) {
        let centre_factor = if self.is_metal(centre) { BEND_METAL_FACTOR } else { 1.0 };
        for [&a, &b] in self.neighbors[centre].iter().array_combinations() {
            let force_constant = BEND
                * BEND_HYDROGEN_FACTOR.powi(self.count_hydrogens([a, b]))
                * centre_factor
                * if self.neighbors[a].contains(&b) { BEND_RING_FACTOR } else { 1.0 }
                * (-BEND_DECAY * self.sum_elongations([(a, centre), (b, centre)])).exp();
            let (atoms, cosine) = ([a, centre, b], self.compute_cosine(a, centre, b));
            if cosine < STRAIGHT_COSINE {
                let [u, v] = [a, b].map(|atom| compute_bond_vector(self.positions, centre, atom).0);
                let line = (u - v).normalize();
                let any_normal = || line.cross(&Point::ith(line.iamin(), 1.0)).normalize();
                let in_plane = (u + v).try_normalize(1e-6).unwrap_or_else(any_normal);
                // In a bent group the motion out of the plane is a rotation, which costs no energy.
                let straightness = ((cosine - STRAIGHT_COSINE) / (-1.0 - STRAIGHT_COSINE)).powi(4);
                for (axis, weight) in [(in_plane, 1.0), (line.cross(&in_plane), straightness)] {
                    let force_constant = weight * BEND_STRAIGHT_FACTOR * force_constant;
                    self.terms
                        .push(Term { primitive: Primitive::LinearBend { atoms, axis }, force_constant });
                }
            } else if cosine < ACUTE_COSINE {
                self.terms.push(Term { primitive: Primitive::Bend { atoms }, force_constant });
            }
        }
    }

    /// Adds the dihedral angles about each bond from atom `b` to an atom of higher index.
    fn add_torsions(&mut self, b: usize) {
        for &c in self.neighbors[b]
            .iter()
            .filter(|&&c| c > b && !self.is_metal(b) && !self.is_metal(c))
            .collect_vec()
        {
            let weigh_substituents = |inner: usize, other: usize| {
                let substituents = self.neighbors[inner].iter().filter(|&&atom| atom != other);
                let weigh = |&atom: &usize| {
                    let decay = (-TORSION_OUTER_DECAY * self.compute_gap(atom, inner).max(0.0)).exp();
                    (atom, decay * self.compute_torsion_damping(atom, inner, other))
                };
                substituents.map(weigh).filter(|&(_, weight)| weight > 0.0).collect_vec()
            };
            let (first, last) = (weigh_substituents(b, c), weigh_substituents(c, b));
            let gap = self.compute_gap(b, c).max(MIN_TORSION_GAP);
            let decay = if gap < 0.0 { TORSION_SHORT_DECAY } else { TORSION_DECAY };
            let is_saturated = self.neighbors[b].len().max(self.neighbors[c].len()) >= 4;
            let total = TORSION
                * TORSION_REACTIVE_FACTOR.powi(self.count_reactive_atoms([b, c]))
                * if is_saturated { TORSION_SATURATED_FACTOR } else { 1.0 }
                * (-decay * gap).exp();
            let pairs = first.iter().cartesian_product(&last).filter(|((a, _), (d, _))| a != d);
            for (&(a, first_weight), &(d, last_weight)) in pairs {
                let force_constant = total * first_weight * last_weight / (first.len() * last.len()) as f64;
                self.terms
                    .push(Term { primitive: Primitive::Torsion { atoms: [a, b, c, d] }, force_constant });
            }
        }
    }

    /// Adds three improper dihedral angles, so that the term is independent of the atom order.
    fn add_out_of_plane(&mut self, centre: usize) {
        let &[a, b, c] = self.neighbors[centre].as_slice() else { return };
        // Bends have no derivative by the pyramidalisation of a planar atom, and suffice for a pyramidal one.
        let has_lone_pair = self.system.elements[centre].valence_electrons().is_none_or(|count| count > 4);
        let pyramidalization = compute_signed_volume(self.positions, centre, [a, b, c]) / TETRAHEDRAL_VOLUME;
        let weight = if has_lone_pair { (1.0 - pyramidalization.powi(2)).max(0.0) } else { 1.0 };
        for [a, b, c] in [[a, b, c], [b, c, a], [c, a, b]] {
            let damping = weight
                * self.compute_torsion_damping(a, centre, b)
                * self.compute_torsion_damping(c, centre, b);
            if damping > 0.0 {
                let primitive = Primitive::Torsion { atoms: [a, centre, b, c] };
                self.terms.push(Term { primitive, force_constant: damping * OUT_OF_PLANE / 3.0 });
            }
        }
    }
}
