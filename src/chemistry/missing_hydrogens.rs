//! Detection of missing hydrogens from bond lengths and bond angles.
//!
//! The geometry around a carbon shows its hybridization, and hence how many of its valences are unused. A
//! radical has one such valence and a carbene two; a molecule without its hydrogens has more.

use itertools::Itertools;

use super::angles::compute_direction;
use super::{BondGraph, Element, Structure, sum_covalent_radii};
use crate::error::{Result, bail};

// Bond lengths, as fractions of the sum of the covalent radii.
/// Triple bonds are shorter: 1.28 Å between carbons.
const MIN_DOUBLE_BOND_RATIO: f64 = 0.845;
/// Conjugated single bonds to an NH group, as in pyrrole, are longer: 1.35 Å between C and N.
const MIN_CONJUGATED_BOND_RATIO: f64 = 0.92;
/// 1.44 Å between carbons.
const MIN_SINGLE_BOND_RATIO: f64 = 0.945;
/// Bonds of sp³ atoms are longer (1.47 Å between carbons), and those of carbynes such as CF shorter.
const MIN_SATURATED_BOND_RATIO: f64 = 0.965;
/// No carbyne has a bond this long: 1.51 Å between carbons.
const MIN_METHYL_BOND_RATIO: f64 = 0.995;

/// In degrees. A carbon with two neighbors at a wider angle is sp-hybridized.
const MIN_LINEAR_ANGLE: f64 = 145.0;
/// In degrees. A carbon with three neighbors whose angles add up to less is pyramidal.
const MAX_PYRAMIDAL_ANGLE_SUM: f64 = 345.0;

/// The most unused valences that a molecule without any C–H bond may have: those of a carbene or a diradical.
const MAX_FREE_VALENCES_WITHOUT_CH: usize = 2;
/// The most that a molecule with C–H bonds may have: those of a dicarbene.
const MAX_FREE_VALENCES_WITH_CH: usize = 4;
/// The most atoms that the error message lists.
const MAX_LISTED_ATOMS: usize = 5;

/// Rejects a structure with a molecule that has more unused valences than a radical, carbene or ion has.
pub fn check_hydrogens(structure: &Structure) -> Result<()> {
    let (graph, elements) = (BondGraph::from_structure(structure), &structure.elements);
    let analysis = ValenceAnalysis { structure, graph: &graph, has_hydrogen: elements.contains(&Element::H) };
    let is_bonded_to_hydrogen =
        |atom: usize| graph.neighbors(atom).iter().any(|&next| elements[next] == Element::H);
    for atoms in graph.find_molecules() {
        let has_ch_bond =
            atoms.iter().any(|&atom| elements[atom] == Element::C && is_bonded_to_hydrogen(atom));
        let limit = if has_ch_bond { MAX_FREE_VALENCES_WITH_CH } else { MAX_FREE_VALENCES_WITHOUT_CH };
        let free_valence_count: usize = atoms.iter().map(|&atom| analysis.count_free_valences(atom)).sum();
        // Force fields lengthen the bonds of heteroatoms too much for those to be evidence alone.
        let has_unsaturated_carbon =
            atoms.iter().any(|&atom| elements[atom] == Element::C && analysis.count_free_valences(atom) > 0);
        if has_unsaturated_carbon && free_valence_count > limit
            || atoms.iter().any(|&atom| analysis.is_bare_methyl(atom))
        {
            let sites = atoms.iter().filter(|&&atom| analysis.count_free_valences(atom) > 0);
            bail!(
                "hydrogens are missing, as at {}, judging by the bond lengths and angles: add all hydrogens",
                sites.take(MAX_LISTED_ATOMS).map(|&atom| structure.label(atom)).join(", ")
            );
        }
    }
    Ok(())
}

struct ValenceAnalysis<'a> {
    structure: &'a Structure,
    graph: &'a BondGraph,
    has_hydrogen: bool,
}

impl ValenceAnalysis<'_> {
    /// The number of hydrogens that the atom would need for a closed-shell neutral molecule of this geometry.
    fn count_free_valences(&self, atom: usize) -> usize {
        let (elements, neighbors) = (&self.structure.elements, self.graph.neighbors(atom));
        // Bonds to metals follow no simple valence rule.
        if neighbors.iter().any(|&next| elements[next].is_metal()) {
            return 0;
        }
        let ratio = |next: usize| self.compute_bond_ratio(atom, next);
        let is_terminal = |next: usize| self.graph.neighbors(next).len() == 1;
        match (elements[atom], neighbors) {
            (Element::C, &[next]) if elements[next] == Element::H => 0,
            // Force fields may give cyanide, isocyanides, carbon monoxide and acetylides a single bond length.
            (Element::C, &[next])
                if elements[next] == Element::N && (is_terminal(next) || self.is_linear(next)) =>
            {
                0
            }
            (Element::C, &[next])
                if elements[next] == Element::O && is_terminal(next) && self.has_hydrogen =>
            {
                0
            }
            (Element::C, &[next]) if self.is_linear(next) && self.has_hydrogen => 0,
            (Element::C, &[next]) if ratio(next) > MIN_SATURATED_BOND_RATIO => 3,
            // The end of a carbon chain, as in C₃, cannot be told from that of a cumulene.
            (Element::C, &[next]) if ratio(next) > MIN_DOUBLE_BOND_RATIO && !self.is_linear(next) => 2,
            (Element::C, &[next]) => usize::from(elements[next] == Element::C),
            (Element::C, &[_, _]) if self.is_linear(atom) => 0,
            (Element::C, &[a, b]) => 1 + usize::from(ratio(a).min(ratio(b)) > MIN_SINGLE_BOND_RATIO),
            (Element::C, &[a, b, c]) => {
                let angle_sum =
                    [[a, b], [b, c], [a, c]].map(|pair| self.compute_angle(atom, pair)).iter().sum::<f64>();
                let is_saturated = neighbors.iter().all(|&next| ratio(next) > MIN_SATURATED_BOND_RATIO);
                usize::from(is_saturated && angle_sum < MAX_PYRAMIDAL_ANGLE_SUM)
            }
            // Where there are hydrogens, a bare heteroatom is more likely a deprotonated site.
            _ if self.has_hydrogen => 0,
            (Element::N, &[a, b]) => usize::from(ratio(a).min(ratio(b)) > MIN_CONJUGATED_BOND_RATIO),
            (Element::N, &[next])
                if ratio(next) > MIN_DOUBLE_BOND_RATIO && !is_terminal(next) && !self.is_linear(next) =>
            {
                1 + usize::from(ratio(next) > MIN_SINGLE_BOND_RATIO)
            }
            (Element::O, &[next]) => usize::from(
                !is_terminal(next)
                    && [Element::C, Element::N].contains(&elements[next])
                    && ratio(next) > MIN_SINGLE_BOND_RATIO,
            ),
            _ => 0,
        }
    }

    /// Whether the atom is a carbon whose only bond is a full-length single bond to C, N or O.
    fn is_bare_methyl(&self, atom: usize) -> bool {
        let elements = &self.structure.elements;
        matches!(*self.graph.neighbors(atom), [next] if elements[atom] == Element::C && self.count_free_valences(atom) > 0
            && [Element::C, Element::N, Element::O].contains(&elements[next])
            && self.compute_bond_ratio(atom, next) > MIN_METHYL_BOND_RATIO)
    }

    fn is_linear(&self, atom: usize) -> bool {
        matches!(*self.graph.neighbors(atom), [a, b] if self.compute_angle(atom, [a, b]) > MIN_LINEAR_ANGLE)
    }

    fn compute_bond_ratio(&self, i: usize, j: usize) -> f64 {
        self.structure.distance(i, j)
            / sum_covalent_radii(self.structure.elements[i], self.structure.elements[j])
    }

    /// In degrees.
    fn compute_angle(&self, center: usize, neighbors: [usize; 2]) -> f64 {
        let positions = &self.structure.positions;
        let [a, b] = neighbors.map(|next| compute_direction(positions[center], positions[next]));
        a.angle(&b).to_degrees()
    }
}
