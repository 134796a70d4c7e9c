//! The input of either model: two endpoints in one atom order, and the electronic state.

use crate::chemistry::{Element, Endpoint, State};

/// Substrings of the names of semiempirical methods, in lower case.
const SEMIEMPIRICAL_NAMES: [&str; 7] = ["xtb", "gfn", "dftb", "am1", "pm3", "pm6", "pm7"];

/// The level of theory of a transition state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// DFT or better.
    #[default]
    Dft,
    Semiempirical,
}

impl Level {
    /// Classifies the `level` field of a reaction set.
    pub fn from_name(name: Option<&str>) -> Self {
        let name = name.unwrap_or_default().to_lowercase();
        let is_semiempirical = SEMIEMPIRICAL_NAMES.iter().any(|substring| name.contains(substring));
        if is_semiempirical { Self::Semiempirical } else { Self::Dft }
    }
}

#[derive(Clone, Debug)]
pub struct ModelInput {
    /// The reactant and the product, in the same atom order.
    pub endpoints: [Endpoint; 2],
    /// For each endpoint, whether its intermolecular distances are meaningful.
    pub uses_placement: [bool; 2],
    pub state: State,
    pub level: Level,
    /// For each atom, the number of its bonds that cropping removed.
    pub cut_bond_counts: Vec<usize>,
}

impl ModelInput {
    pub fn new(endpoints: [Endpoint; 2], state: State, level: Level) -> Self {
        let cut_bonds = vec![0; endpoints[0].atom_count()];
        Self { endpoints, uses_placement: [false; 2], state, level, cut_bond_counts: cut_bonds }
    }

    /// Keeps only `atoms`, which must include every atom whose bonds change.
    pub fn crop(&self, atoms: &[usize]) -> Self {
        let endpoints = self.endpoints.each_ref().map(|endpoint| endpoint.select_atoms(atoms));
        let count_cut_bonds = |(index, &atom): (usize, &usize)| {
            self.endpoints[0].graph.neighbors(atom).len() - endpoints[0].graph.neighbors(index).len()
        };
        Self { cut_bond_counts: atoms.iter().enumerate().map(count_cut_bonds).collect(), endpoints, ..*self }
    }

    pub fn atom_count(&self) -> usize {
        self.endpoints[0].atom_count()
    }

    pub fn elements(&self) -> &[Element] {
        &self.endpoints[0].structure.elements
    }

    /// The sum of two atoms' covalent radii, in Å.
    pub fn sum_radii(&self, i: usize, j: usize) -> f32 {
        (self.elements()[i].radius() + self.elements()[j].radius()) as f32
    }

    /// A distance in Å in the reactant (0) or the product (1), or `None` if it depends on an
    /// arbitrary placement of molecules.
    pub fn get_known_distance(&self, endpoint_index: usize, i: usize, j: usize) -> Option<f32> {
        let endpoint = &self.endpoints[endpoint_index];
        (self.uses_placement[endpoint_index] || endpoint.is_same_molecule(i, j))
            .then(|| endpoint.structure.distance(i, j) as f32)
    }
}
