//! Whether the minimum at the end of a downhill path holds the user's compounds.

use itertools::Itertools;

use super::isomorphism::{ColoredGraph, Condition, find_isomorphism};
use crate::chemistry::stereochemistry::StereoElement;
use crate::chemistry::{Bond, BondGraph, Element, Endpoint, Structure, get_max_bond_length};

/// A bond longer than this fraction of the bond rule's limit may be a contact in a pre-reaction
/// complex, such as that between a halogen atom and a double bond.
const CONTACT_FRACTION: f64 = 0.92;

/// Which bonds to metals tell compounds apart. Coordination differs between levels of theory and
/// between a complex and its separate parts, so a comparison uses the fewest bonds that still show the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum MetalBonds {
    None,
    /// For each ligand with an odd electron count (alkyl, hydride, halide), its shortest bond.
    Covalent,
    All,
}

/// The reactant and the product of one mapped reaction, in one atom order.
pub struct Compounds {
    metal_bonds: MetalBonds,
    pub graphs: [ColoredGraph; 2],
    /// The stereocenters and C=C bonds of each, with their signs.
    stereo_elements: [Vec<(StereoElement, bool)>; 2],
}

/// How a minimum's atoms correspond to those of the reactant or the product.
pub struct Correspondence {
    /// The minimum's atom for each of the user's atoms.
    pub images: Vec<usize>,
    /// The minimum's bonds, in its own atom order.
    pub graph: BondGraph,
    /// Whether some short contacts had to be read as no bonds, as in a π complex.
    pub has_contacts: bool,
}

impl Compounds {
    pub fn new(endpoints: &[Structure; 2]) -> Self {
        let endpoints = endpoints.clone().map(Endpoint::new);
        let reduce =
            |metal_bonds| endpoints.each_ref().map(|it| reduce_graph(&it.structure, &it.graph, metal_bonds));
        let shows_step = |&metal_bonds: &MetalBonds| !reduce(metal_bonds).iter().all_equal();
        let choices = [MetalBonds::None, MetalBonds::Covalent, MetalBonds::All];
        let metal_bonds = choices.into_iter().find(shows_step).unwrap_or(MetalBonds::None);
        let graphs = reduce(metal_bonds).map(|graph| color_graph(&endpoints[0].structure, graph));
        let stereo_elements = [0, 1].map(|index| list_stereo_elements(&endpoints[index], &graphs[index]));
        Self { metal_bonds, graphs, stereo_elements }
    }

    /// Whether the step changes no bond: a rotation, an inversion or a ring flip.
    pub fn is_conformational(&self) -> bool {
        self.graphs[0].graph == self.graphs[1].graph
    }

    /// Whether the reactant and the product have the same constitution.
    pub fn is_degenerate(&self) -> bool {
        self.graphs.iter().map(|it| it.colors.iter().sorted_unstable().collect_vec()).all_equal()
    }

    /// The bonds of `structure` that a comparison uses.
    pub fn perceive_bonds(&self, structure: &Structure) -> BondGraph {
        reduce_graph(structure, &BondGraph::from_structure(structure), self.metal_bonds)
    }

    pub fn perceive_colored_graph(&self, structure: &Structure) -> ColoredGraph {
        color_graph(structure, self.perceive_bonds(structure))
    }

    /// Matches `minimum` with the reactant (`endpoint` 0) or the product (1), stereochemistry included.
    pub fn match_compounds(&self, endpoint: usize, minimum: &Structure) -> Option<Correspondence> {
        self.match_elements(endpoint, minimum, &self.stereo_elements[endpoint])
    }

    /// As [`match_compounds`](Self::match_compounds), by the bonds alone.
    pub fn match_constitution(&self, endpoint: usize, minimum: &Structure) -> Option<Correspondence> {
        self.match_elements(endpoint, minimum, &[])
    }

    fn match_elements(
        &self,
        endpoint: usize,
        minimum: &Structure,
        stereo_elements: &[(StereoElement, bool)],
    ) -> Option<Correspondence> {
        let minimum = &Endpoint::new(minimum.clone());
        let conditions = stereo_elements.iter().map(|&(element, sign)| SameSign { element, sign, minimum });
        let conditions = conditions.collect_vec();
        let graphs = [minimum.graph.clone(), remove_contacts(minimum)].into_iter().dedup();
        graphs
            .map(|graph| reduce_graph(&minimum.structure, &graph, self.metal_bonds))
            .zip([false, true])
            .find_map(|(graph, has_contacts)| {
                let target = color_graph(&minimum.structure, graph);
                let images = find_isomorphism(&self.graphs[endpoint], &target, &conditions)?;
                Some(Correspondence { images, graph: target.graph, has_contacts })
            })
    }
}

/// A stereo element keeps its sign in the minimum, or has none there.
struct SameSign<'a> {
    element: StereoElement,
    sign: bool,
    minimum: &'a Endpoint,
}

impl Condition for SameSign<'_> {
    fn list_atoms(&self) -> Vec<usize> {
        self.element.atoms().into_iter().chain(self.element.central_atoms()).collect()
    }

    fn is_met(&self, images: &[usize]) -> bool {
        self.element.permute(images).compute_sign(self.minimum) != Some(!self.sign)
    }
}

fn list_stereo_elements(endpoint: &Endpoint, graph: &ColoredGraph) -> Vec<(StereoElement, bool)> {
    let can_be_stereogenic = |&atom: &usize| {
        !endpoint.structure.elements[atom].is_metal() && !graph.has_equivalent_terminals(atom)
    };
    StereoElement::find_all(endpoint)
        .into_iter()
        .filter(|element| {
            !element.is_labile(endpoint, true) && element.central_atoms().iter().all(can_be_stereogenic)
        })
        .filter_map(|element| Some((element, element.compute_sign(endpoint)?)))
        .collect()
}

fn color_graph(structure: &Structure, graph: BondGraph) -> ColoredGraph {
    let nuclides = structure.elements.iter().zip(structure.mass_numbers());
    let labels =
        nuclides.map(|(element, &mass_number)| u64::from(element.number()) | u64::from(mass_number) << 8);
    ColoredGraph::new(graph, labels.collect())
}

/// A bond's length as a fraction of the bond rule's limit.
fn compute_stretch(structure: &Structure, (i, j): Bond) -> f64 {
    structure.distance(i, j) / get_max_bond_length(structure.elements[i], structure.elements[j])
}

/// The bonds without the longest ones, and without the longer bond of a hydrogen between two nonmetals.
fn remove_contacts(Endpoint { structure, graph, .. }: &Endpoint) -> BondGraph {
    let is_hydrogen_bond = |hydrogen: usize, acceptor: usize| {
        let is_closer = |&donor: &usize| {
            !structure.elements[donor].is_metal()
                && compute_stretch(structure, (hydrogen, donor))
                    < compute_stretch(structure, (hydrogen, acceptor))
        };
        structure.elements[hydrogen] == Element::H && graph.neighbors(hydrogen).iter().any(is_closer)
    };
    let is_kept = |&(i, j): &Bond| {
        compute_stretch(structure, (i, j)) < CONTACT_FRACTION
            && !is_hydrogen_bond(i, j)
            && !is_hydrogen_bond(j, i)
    };
    BondGraph::new(graph.len(), graph.bonds().filter(is_kept))
}

fn reduce_graph(structure: &Structure, graph: &BondGraph, metal_bonds: MetalBonds) -> BondGraph {
    let involves_metal =
        |&(i, j): &Bond| structure.elements[i].is_metal() || structure.elements[j].is_metal();
    let ligands = BondGraph::new(graph.len(), graph.bonds().filter(|bond| !involves_metal(bond)));
    let find_covalent_bond = |atoms: Vec<usize>| {
        let elements = || atoms.iter().map(|&atom| structure.elements[atom]);
        let is_radical = elements().map(|element| u32::from(element.number())).sum::<u32>() % 2 == 1;
        graph
            .bonds()
            .filter(|bond| involves_metal(bond) && (atoms.contains(&bond.0) || atoms.contains(&bond.1)))
            .min_by(|&a, &b| compute_stretch(structure, a).total_cmp(&compute_stretch(structure, b)))
            .filter(|_| is_radical && !elements().any(Element::is_metal))
    };
    match metal_bonds {
        MetalBonds::None => ligands,
        MetalBonds::Covalent => {
            let covalent = ligands.find_molecules().into_iter().filter_map(find_covalent_bond);
            BondGraph::new(graph.len(), ligands.bonds().chain(covalent))
        }
        MetalBonds::All => graph.clone(),
    }
}
