//! Evidence that the input order of symmetry-equivalent atoms is deliberate, as it is for the two
//! endpoints of one reaction path.

use itertools::Itertools;

use crate::chemistry::stereochemistry::StereoElement;
use crate::chemistry::{Element, Endpoint};

/// Counts the unchanged centers and double bonds that have symmetry-equivalent substituents, such as
/// a CH₂, if all of them keep their configuration in the input order; otherwise returns 0.
///
/// Each does so always along a reaction path and with probability ½ by chance, so each is one bit.
pub fn count_evidence_bits([reactant, product]: [&Endpoint; 2]) -> usize {
    let classes = reactant.compute_symmetry_classes();
    let has_equivalent_substituents = |&atom: &usize| {
        !reactant.graph.neighbors(atom).iter().map(|&neighbor| classes[neighbor]).all_unique()
    };
    let is_informative = |element: &StereoElement| {
        element.is_unchanged(&reactant.graph, &product.graph)
            && !element.is_labile(reactant, true)
            && element.central_atoms().iter().any(has_equivalent_substituents)
    };
    let is_retained =
        |element: StereoElement| Some(element.compute_sign(product)? == element.compute_sign(reactant)?);
    let retained = StereoElement::find_all(reactant)
        .into_iter()
        .filter(is_informative)
        .filter_map(is_retained)
        .collect_vec();
    if retained.contains(&false) { 0 } else { retained.len() }
}

/// Whether both endpoints list their hydrogens in the order of the atoms that bear them. Programs
/// that add hydrogens do so, and may give every group the same configuration, which imitates evidence.
pub fn has_generated_hydrogen_order(endpoints: [&Endpoint; 2]) -> bool {
    endpoints.into_iter().all(|endpoint| {
        let hydrogens = endpoint.structure.elements.iter().positions(|&element| element == Element::H);
        hydrogens.filter_map(|hydrogen| endpoint.graph.neighbors(hydrogen).first()).is_sorted()
    })
}
