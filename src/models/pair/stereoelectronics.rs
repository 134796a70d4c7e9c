//! The geometric arrangements that orbital overlap favors. They decide between permutations of
//! symmetry-equivalent atoms, which endpoints in unrelated conformers leave undetermined.

use itertools::{Itertools, iproduct};

use crate::chemistry::angles::{compute_dihedral, compute_direction};
use crate::chemistry::{Bond, BondGraph, DISCONNECTED, Element, Endpoint, Point, gather};
use crate::geometry::springs::PenaltySum;
use crate::mapping::BondChanges;

/// Displacement in Å for the forward-difference gradient of the penalty.
const FINITE_DIFFERENCE_STEP: f64 = 1e-6;

/// All angles are in degrees.
#[derive(Clone, Copy, Debug)]
pub struct ArrangementParameters {
    /// The smallest nucleophile–carbon–leaving group angle that counts as backside attack.
    pub min_backside_angle: f64,
    /// The smallest H–C–C–X dihedral that counts as anti.
    pub min_anti_dihedral: f64,
    /// The smallest ring dihedral of a chair. A boat or twist-boat has a smaller one.
    pub min_chair_dihedral: f64,
    /// A backside angle or anti dihedral is restrained to at least this. Distances determine an
    /// angle near 180° poorly, and their errors can only reduce it.
    pub restrained_angle: f64,
    /// Stiffness of that restraint, on the squared cosine.
    pub stiffness: f64,
}

#[derive(Clone, Copy)]
pub enum Arrangement {
    /// SN2: the leaving atom, the carbon and the nucleophile.
    Backside([usize; 3]),
    /// E2 with a separate base: the proton, the β and α carbons, and the leaving atom.
    Anti([usize; 4]),
    /// The ring of a [3,3] sigmatropic shift.
    Chair([usize; 6]),
}

impl Arrangement {
    /// Recognizes the reaction type from the bond changes. A step and its reverse give the same result.
    pub fn find_favored([reactant, product]: &[Endpoint; 2]) -> Option<Self> {
        let BondChanges { broken, formed } = BondChanges::from_graphs(&reactant.graph, &product.graph);
        let matcher = PatternMatcher {
            union: reactant.graph.union(&product.graph),
            elements: &reactant.structure.elements,
        };
        match (&broken[..], &formed[..]) {
            (&[broken], &[formed]) => matcher
                .match_substitution(broken, formed)
                .or_else(|| matcher.match_sigmatropic_shift(broken, formed)),
            (&[first, second], &[other]) | (&[other], &[first, second]) => matcher
                .match_elimination([first, second], other)
                .or_else(|| matcher.match_elimination([second, first], other)),
            _ => None,
        }
    }

    pub fn is_satisfied(&self, positions: &[Point], parameters: &ArrangementParameters) -> bool {
        let compute_absolute_dihedral = |atoms| {
            let [cosine, sine] = compute_dihedral(positions, atoms);
            sine.atan2(cosine).abs().to_degrees()
        };
        match *self {
            Self::Backside(atoms) => {
                let [leaving, center, entering] = atoms.map(|atom| positions[atom]);
                compute_direction(center, leaving).dot(&compute_direction(center, entering))
                    < parameters.min_backside_angle.to_radians().cos()
            }
            Self::Anti(atoms) => compute_absolute_dihedral(atoms) > parameters.min_anti_dihedral,
            Self::Chair(ring) => ring
                .into_iter()
                .circular_tuple_windows()
                .all(|(a, b, c, d)| compute_absolute_dihedral([a, b, c, d]) > parameters.min_chair_dihedral),
        }
    }

    /// Adds the penalty on a backside angle or anti dihedral below `restrained_angle`. A chair has none.
    pub fn add_penalty(&self, strain: &mut PenaltySum, parameters: &ArrangementParameters) {
        let atoms = match self {
            Self::Backside(atoms) => &atoms[..],
            Self::Anti(atoms) => atoms,
            Self::Chair(_) => return,
        };
        let max_cosine = parameters.restrained_angle.to_radians().cos();
        let compute_penalty = |points: &[Point]| {
            let cosine = match *points {
                [a, b, c] => compute_direction(b, a).dot(&compute_direction(b, c)),
                _ => {
                    let [cosine, sine] = compute_dihedral(points, [0, 1, 2, 3]);
                    cosine / cosine.hypot(sine).max(1e-9)
                }
            };
            parameters.stiffness * (cosine - max_cosine).max(0.0).powi(2)
        };
        let points = gather(strain.positions, atoms);
        let penalty = compute_penalty(&points);
        for ((index, &atom), axis) in iproduct!(atoms.iter().enumerate(), 0..3) {
            let mut displaced = points.clone();
            displaced[index][axis] += FINITE_DIFFERENCE_STEP;
            strain.gradient[atom][axis] += (compute_penalty(&displaced) - penalty) / FINITE_DIFFERENCE_STEP;
        }
        strain.cost += penalty;
    }
}

struct PatternMatcher<'a> {
    /// The bonds of either endpoint.
    union: BondGraph,
    elements: &'a [Element],
}

fn list_orientations((i, j): Bond) -> [Bond; 2] {
    [(i, j), (j, i)]
}

impl PatternMatcher<'_> {
    fn match_substitution(&self, broken: Bond, formed: Bond) -> Option<Arrangement> {
        let mut orientations = iproduct!(list_orientations(broken), list_orientations(formed));
        orientations.find_map(|((center, leaving), (attacked, entering))| {
            let is_match = center == attacked
                && self.is_carbon_of_degree(center, 5)
                && self.is_separated_by([leaving, entering], center);
            is_match.then_some(Arrangement::Backside([leaving, center, entering]))
        })
    }

    fn match_elimination(
        &self,
        [proton_bond, leaving_bond]: [Bond; 2],
        base_bond: Bond,
    ) -> Option<Arrangement> {
        let mut orientations = iproduct!(
            list_orientations(proton_bond),
            list_orientations(leaving_bond),
            list_orientations(base_bond)
        );
        orientations.find_map(|((beta, proton), (alpha, leaving), (abstracted, base))| {
            let is_match = abstracted == proton
                && self.elements[proton] == Element::H
                && self.union.are_bonded(alpha, beta)
                && self.is_carbon_of_degree(alpha, 4)
                && self.is_carbon_of_degree(beta, 4)
                && self.is_separated_by([base, leaving], proton);
            is_match.then_some(Arrangement::Anti([proton, beta, alpha, leaving]))
        })
    }

    fn match_sigmatropic_shift(&self, (a, b): Bond, formed: Bond) -> Option<Arrangement> {
        let find_unsaturated_bridge = |i: usize, j: usize| {
            let mut neighbors = self.union.neighbors(i).iter().copied();
            neighbors.find(|&k| self.union.neighbors(k).len() <= 3 && self.union.are_bonded(k, j))
        };
        let find_ring =
            |(c, d): Bond| Some([a, find_unsaturated_bridge(a, c)?, c, d, find_unsaturated_bridge(b, d)?, b]);
        let mut rings = list_orientations(formed).into_iter().filter_map(find_ring);
        rings.find(|ring| ring.iter().all_unique()).map(Arrangement::Chair)
    }

    fn is_carbon_of_degree(&self, atom: usize, degree: usize) -> bool {
        self.elements[atom] == Element::C && self.union.neighbors(atom).len() == degree
    }

    /// Whether every path from i to j passes through `separator`, so that no ring constrains them.
    fn is_separated_by(&self, [i, j]: [usize; 2], separator: usize) -> bool {
        let bonds = self.union.bonds().filter(|&(a, b)| a != separator && b != separator);
        BondGraph::new(self.union.len(), bonds).compute_distances_from([i])[j] == DISCONNECTED
    }
}
