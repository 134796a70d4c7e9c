//! One-sided restraints that keep the stereochemistry of the endpoints in a transition state.
//! Distances determine chirality only up to a reflection, and only weakly where they are uncertain.

use itertools::Itertools;

use super::springs::PenaltySum;
use crate::chemistry::stereochemistry::StereoElement;
use crate::chemistry::{BondGraph, Element, Endpoint, Point};

/// The penalty is `stiffness·max(0, min_fraction − m/m₀)²`, where m is the signed measure of a
/// stereo element and m₀ is its value in the endpoint.
#[derive(Clone, Copy, Debug)]
pub struct RestraintStrength {
    pub min_fraction: f64,
    pub stiffness: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct StereoRestraintParameters {
    /// For a center or double bond whose neighbors are the same in both endpoints.
    pub unchanged: RestraintStrength,
    /// For a reacting center that has exactly the bonds of one endpoint in the transition state.
    pub intact: RestraintStrength,
    /// For a center that loses or gains one group. Keeping the group on its face gives the inversion
    /// or retention that the endpoints show.
    pub substituted: RestraintStrength,
}

pub struct StereoRestraint {
    element: StereoElement,
    endpoint_measure: f64,
    strength: RestraintStrength,
}

impl StereoRestraint {
    /// `are_bonded` tells whether two atoms are expected to be bonded in the transition state.
    pub fn find_all(
        endpoints @ [reactant, product]: &[Endpoint; 2],
        are_bonded: impl Fn(usize, usize) -> bool,
        parameters: &StereoRestraintParameters,
    ) -> Vec<Self> {
        let mut restraints = Vec::new();
        for (endpoint, other, is_reactant) in [(reactant, product, true), (product, reactant, false)] {
            for element in StereoElement::find_all(endpoint) {
                let strength = match element {
                    _ if element.is_unchanged(&endpoint.graph, &other.graph) => {
                        (is_reactant && must_be_retained(element, endpoints)).then_some(parameters.unchanged)
                    }
                    StereoElement::Centre { atom, .. } => {
                        select_reacting_center_strength(atom, endpoint, &other.graph, &are_bonded, parameters)
                    }
                    StereoElement::DoubleBond(_) => None,
                };
                restraints
                    .extend(strength.map(|strength| Self::new(element, endpoint.positions(), strength)));
            }
        }
        restraints
    }

    /// Restrains `element` to the configuration that it has in `positions`.
    pub fn new(element: StereoElement, positions: &[Point], strength: RestraintStrength) -> Self {
        let (endpoint_measure, _) = element.compute_measure(element.atoms().map(|atom| positions[atom]));
        Self { element, endpoint_measure, strength }
    }

    /// The penalty and its gradient at the four atoms, or `None` if the restraint is satisfied.
    pub fn compute_penalty(&self, positions: &[Point]) -> Option<(f64, [Point; 4])> {
        let RestraintStrength { min_fraction, stiffness } = self.strength;
        let (measure, gradients) =
            self.element.compute_measure(self.element.atoms().map(|atom| positions[atom]));
        let violation = min_fraction - measure / self.endpoint_measure;
        let derivative = -2.0 * stiffness * violation / self.endpoint_measure;
        (violation > 0.0)
            .then(|| (stiffness * violation * violation, gradients.map(|gradient| derivative * gradient)))
    }

    pub fn add_penalty(&self, strain: &mut PenaltySum) {
        if let Some((penalty, gradients)) = self.compute_penalty(strain.positions) {
            strain.cost += penalty;
            for (atom, gradient) in self.element.atoms().into_iter().zip(gradients) {
                strain.gradient[atom] += gradient;
            }
        }
    }
}

/// Whether an unchanged element keeps the reactant's configuration. If the endpoints disagree on one
/// that cannot invert, its symmetry-equivalent substituents were numbered arbitrarily.
fn must_be_retained(element: StereoElement, [reactant, product]: &[Endpoint; 2]) -> bool {
    let is_labile = element.is_labile(reactant, reactant.graph != product.graph);
    element
        .compute_sign(product)
        .is_some_and(|sign| Some(sign) == element.compute_sign(reactant) || !is_labile)
}

fn select_reacting_center_strength(
    center: usize,
    endpoint: &Endpoint,
    other_graph: &BondGraph,
    are_bonded: impl Fn(usize, usize) -> bool,
    parameters: &StereoRestraintParameters,
) -> Option<RestraintStrength> {
    let graph = &endpoint.graph;
    let find_lost_neighbors = |before: &BondGraph, after: &BondGraph| {
        before.neighbors(center).iter().copied().filter(|&atom| !after.are_bonded(center, atom)).collect_vec()
    };
    let (leaving, entering) =
        (find_lost_neighbors(graph, other_graph), find_lost_neighbors(other_graph, graph));
    let is_bonded_to_center = |&atom: &usize| are_bonded(center, atom);
    if leaving.iter().all(is_bonded_to_center) && !entering.iter().any(is_bonded_to_center) {
        return Some(parameters.intact);
    }
    // A group in a 1,2-shift may cross the plane of the other substituents.
    let is_shifting = |group: usize| {
        let mut neighbors = graph.neighbors(center).iter();
        neighbors
            .any(|&neighbor| other_graph.are_bonded(group, neighbor) || graph.are_bonded(group, neighbor))
    };
    // The two faces of a CH₂ differ only by the numbering of its hydrogens, unless another group enters.
    let structure = &endpoint.structure;
    let hydrogens = graph.neighbors(center).iter().filter(|&&atom| structure.elements[atom] == Element::H);
    let has_distinct_hydrogens = hydrogens.map(|&atom| structure.mass_numbers()[atom]).all_unique();
    let has_distinct_faces = has_distinct_hydrogens || matches!(entering[..], [group] if !is_shifting(group));
    matches!(leaving[..], [group] if has_distinct_faces && !is_shifting(group))
        .then_some(parameters.substituted)
}
