//! The chemistry that a model was trained on. The field names are keys of the model file.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::input::ModelInput;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrainingDomain {
    pub training_data: Vec<TrainingSet>,
    /// Element symbols.
    pub elements: BTreeSet<String>,
    pub charges: BTreeSet<i32>,
    pub multiplicities: BTreeSet<u32>,
    /// The largest atom count.
    pub most_atoms: usize,
    /// The largest molecule count of a reaction's less fragmented endpoint.
    pub most_molecules: usize,
}

/// One file of training reactions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainingSet {
    pub name: String,
    /// The reaction count.
    pub reactions: usize,
    /// The relative sampling weight.
    pub weight: f64,
    pub credit: Option<String>,
}

impl TrainingDomain {
    /// Extends the domain to include `input`.
    pub fn add_example(&mut self, input: &ModelInput) {
        self.elements.extend(input.elements().iter().unique().map(ToString::to_string));
        self.charges.insert(input.state.charge);
        self.multiplicities.insert(input.state.multiplicity);
        self.most_atoms = self.most_atoms.max(input.atom_count());
        self.most_molecules = self.most_molecules.max(count_min_molecules(input));
    }

    /// Describes each property of `input` that is outside the domain, as a phrase for a note.
    pub fn list_violations(&self, input: &ModelInput) -> Vec<String> {
        let symbols = input.elements().iter().unique().map(ToString::to_string);
        let (state, molecule_count) = (input.state, count_min_molecules(input));
        let checks = [
            (!self.charges.contains(&state.charge), format!("charge {}", state.charge)),
            (
                !self.multiplicities.contains(&state.multiplicity),
                format!("multiplicity {}", state.multiplicity),
            ),
            (input.atom_count() > self.most_atoms, format!("over {} atoms", self.most_atoms)),
            (molecule_count > self.most_molecules, format!("{molecule_count} molecules in both endpoints")),
            (input.endpoints[0].graph == input.endpoints[1].graph, "steps that change no bond".to_owned()),
        ];
        let violations = checks.into_iter().filter_map(|(is_violated, phrase)| is_violated.then_some(phrase));
        symbols.filter(|symbol| !self.elements.contains(symbol)).chain(violations).collect()
    }
}

/// The smaller of the two endpoints' molecule counts.
fn count_min_molecules(input: &ModelInput) -> usize {
    let [reactant_count, product_count] =
        input.endpoints.each_ref().map(|endpoint| endpoint.graph.find_molecules().len());
    reactant_count.min(product_count)
}
