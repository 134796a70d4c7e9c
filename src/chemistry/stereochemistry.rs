//! The chirality of centers and the configuration of double bonds.

use super::angles::compute_direction;
use super::{BondGraph, Element, Endpoint, Point, sum_covalent_radii};

/// A bond shorter than this fraction of the sum of its covalent radius_sum is double: 1.36 Å between carbons.
const MAX_DOUBLE_BOND_RATIO: f64 = 0.895;
/// The smallest triple product of unit bond vectors that defines a sign. The ideal values are 3.08 for
/// four substituents and 0.77 for three.
const MIN_TETRAHEDRAL_VOLUME: f64 = 1.0;
const MIN_PYRAMIDAL_VOLUME: f64 = 0.5;
/// The smallest scaled dihedral cosine that defines cis or trans. It is 0.75 for an ideal alkene.
const MIN_DIHEDRAL_COSINE: f64 = 0.4;

/// A stereocenter or double bond, whose configuration is the sign of a function of four atom positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StereoElement {
    /// `corners` are the neighbors of `atom`; for a lone pair the last corner is `atom` itself.
    Centre { atom: usize, corners: [usize; 4] },
    /// The atoms of a dihedral angle about the bond.
    DoubleBond([usize; 4]),
}

impl StereoElement {
    /// Each tetrahedral center and double bond of an endpoint, whether or not its substituents differ.
    pub fn find_all(endpoint: &Endpoint) -> Vec<Self> {
        let Endpoint { structure, graph, .. } = endpoint;
        let find_center = |atom: usize| {
            // Amines invert freely; phosphines and sulfoxides don't.
            let corners = match *graph.neighbors(atom) {
                [a, b, c, d] => [a, b, c, d],
                [a, b, c] if structure.elements[atom].period() > 2 => [a, b, c, atom],
                _ => return None,
            };
            Some(Self::Centre { atom, corners })
        };
        let find_substituent = |atom: usize, other: usize| {
            let neighbors = graph.neighbors(atom);
            neighbors.iter().copied().find(|&next| next != other && neighbors.len() <= 3)
        };
        let find_double_bond =
            |(i, j)| Some(Self::DoubleBond([find_substituent(i, j)?, i, j, find_substituent(j, i)?]));
        let candidates = (0..endpoint.atom_count())
            .filter_map(find_center)
            .chain(graph.bonds().filter_map(find_double_bond));
        candidates.filter(|stereo| stereo.compute_sign(endpoint).is_some()).collect()
    }

    pub fn atoms(self) -> [usize; 4] {
        let (Self::Centre { corners: atoms, .. } | Self::DoubleBond(atoms)) = self;
        atoms
    }

    /// The stereocenter twice, or the two atoms of the bond.
    pub fn central_atoms(self) -> [usize; 2] {
        match self {
            Self::Centre { atom, .. } => [atom, atom],
            Self::DoubleBond([_, i, j, _]) => [i, j],
        }
    }

    pub fn permute(self, permutation: &[usize]) -> Self {
        match self {
            Self::Centre { atom, corners } => {
                Self::Centre { atom: permutation[atom], corners: corners.map(|k| permutation[k]) }
            }
            Self::DoubleBond(atoms) => Self::DoubleBond(atoms.map(|k| permutation[k])),
        }
    }

    /// Whether its central atoms have the same neighbors in both graphs.
    pub fn is_unchanged(self, before: &BondGraph, after: &BondGraph) -> bool {
        self.central_atoms().iter().all(|&atom| before.neighbors(atom) == after.neighbors(atom))
    }

    /// Whether its configuration can invert in one elementary step, given whether that step changes bonds.
    pub fn is_labile(self, endpoint: &Endpoint, bonds_change: bool) -> bool {
        match self {
            Self::Centre { atom, corners } => !bonds_change && corners[3] == atom,
            Self::DoubleBond([_, i, j, _]) => {
                !bonds_change || [i, j].iter().any(|&k| endpoint.structure.elements[k] != Element::C)
            }
        }
    }

    /// `None` for a planar center, or for a bond that is single, twisted or has a linear bond angle.
    pub fn compute_sign(self, endpoint: &Endpoint) -> Option<bool> {
        let positions = endpoint.positions();
        let (value, threshold) = match self {
            Self::Centre { atom, corners } => {
                let unit = corners.map(|corner| compute_direction(positions[atom], positions[corner]));
                (
                    compute_volume(unit).0,
                    if corners[3] == atom { MIN_PYRAMIDAL_VOLUME } else { MIN_TETRAHEDRAL_VOLUME },
                )
            }
            Self::DoubleBond(atoms @ [_, i, j, _]) => {
                let radius_sum =
                    sum_covalent_radii(endpoint.structure.elements[i], endpoint.structure.elements[j]);
                let is_double = endpoint.structure.distance(i, j) < MAX_DOUBLE_BOND_RATIO * radius_sum;
                (
                    if is_double { super::angles::compute_dihedral(positions, atoms)[0] } else { 0.0 },
                    MIN_DIHEDRAL_COSINE,
                )
            }
        };
        (value.abs() > threshold).then_some(value > 0.0)
    }

    /// A differentiable function with the configuration's sign, and its gradient at each of the four atoms.
    pub fn compute_measure(self, points: [Point; 4]) -> (f64, [Point; 4]) {
        match self {
            Self::Centre { .. } => compute_volume(points),
            Self::DoubleBond(_) => compute_normal_product(points),
        }
    }
}

fn compute_volume([a, b, c, d]: [Point; 4]) -> (f64, [Point; 4]) {
    let (u, v, w) = (b - a, c - a, d - a);
    let [gradient_b, gradient_c, gradient_d] = [v.cross(&w), w.cross(&u), u.cross(&v)];
    (u.dot(&gradient_b), [-(gradient_b + gradient_c + gradient_d), gradient_b, gradient_c, gradient_d])
}

/// The dot product of the normals at the bond's two atoms: positive for cis.
fn compute_normal_product([a, i, j, b]: [Point; 4]) -> (f64, [Point; 4]) {
    let (axis, first_bond, second_bond) = (j - i, a - i, b - j);
    let gradient_first = axis.norm_squared() * second_bond - axis.dot(&second_bond) * axis;
    let gradient_second = axis.norm_squared() * first_bond - axis.dot(&first_bond) * axis;
    let gradient_axis = 2.0 * first_bond.dot(&second_bond) * axis
        - axis.dot(&second_bond) * first_bond
        - axis.dot(&first_bond) * second_bond;
    (
        first_bond.dot(&gradient_first),
        [gradient_first, -gradient_first - gradient_axis, gradient_axis - gradient_second, gradient_second],
    )
}
