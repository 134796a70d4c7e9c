//! Mechanisms in which a third atom relays a hydrogen: it takes the transferred one and gives up its own, as
//! a water, an acid or a neighboring hydroxyl group can.

use itertools::{Itertools, iproduct};

use super::candidate::Candidate;
use super::docking::find_spectators;
use super::problem::Problem;
use super::result::Source;
use crate::chemistry::{Bond, BondGraph, Element, Endpoint, Structure, make_bond};
use crate::mapping::{BondChanges, HydrogenTransfer};
use crate::{Mapping, Options};

/// The most pairs of a transferred hydrogen and a lent one that are tried for one mechanism.
const MAX_RELAY_COUNT: usize = 4;
/// The guesses for each pair: a carboxylic acid, for one, may take the hydrogen on either oxygen.
const GUESSES_PER_RELAY: usize = 2;

impl Problem<'_> {
    /// The step from the reactant to `product`, which has its atom order, with one hydrogen passed through a
    /// spectator or a heteroatom, or with `include_chain` through a neighboring carbon. The candidates are
    /// numbered from `first_number`.
    pub fn generate_relays(
        &self,
        product: &Structure,
        include_chain: bool,
        first_number: usize,
    ) -> Vec<Candidate> {
        let reactant = Endpoint::new(self.reaction.reactant().clone());
        let (elements, classes) = (self.elements(), reactant.compute_symmetry_classes());
        let changes = BondChanges::from_graphs(&reactant.graph, &BondGraph::from_structure(product));
        let transfers = changes.find_hydrogen_transfers(&reactant);
        let spectator_atoms = find_spectators(&reactant.structure, &changes.bonds().collect_vec()).concat();
        let is_on_carbon = |carrier: usize| elements[carrier] == Element::C;
        let is_beside_transfer = |carrier: usize| {
            let mut ends = transfers.iter().flat_map(|transfer| [transfer.donor, transfer.acceptor]);
            ends.any(|atom| reactant.graph.are_bonded(atom, carrier))
        };
        let can_be_lent = |&(hydrogen, carrier): &(usize, usize)| {
            !changes.bonds().any(|(i, j)| i == hydrogen || j == hydrogen)
                && (!is_on_carbon(carrier)
                    || spectator_atoms.contains(&carrier)
                    || include_chain && is_beside_transfer(carrier))
        };
        let measure_distance = |hydrogen: usize| {
            transfers.first().map_or(0.0, |transfer| reactant.structure.distance(hydrogen, transfer.hydrogen))
        };
        let lent_hydrogens = elements
            .iter()
            .positions(|&element| element == Element::H)
            .filter_map(|hydrogen| Some((hydrogen, *reactant.graph.neighbors(hydrogen).first()?)))
            .filter(can_be_lent)
            .sorted_by(|a, b| {
                is_on_carbon(a.1)
                    .cmp(&is_on_carbon(b.1))
                    .then(measure_distance(a.0).total_cmp(&measure_distance(b.0)))
            })
            .unique_by(|&(hydrogen, _)| classes[hydrogen]);
        let pairs = iproduct!(lent_hydrogens.collect_vec(), &transfers)
            .filter(|&((_, carrier), transfer)| carrier != transfer.donor && carrier != transfer.acceptor);

        let to_arrays = |bonds: Vec<Bond>| bonds.into_iter().map(Into::into).collect();
        let generate = |((lent, carrier), &HydrogenTransfer { hydrogen: moved, acceptor, .. }): (
            (usize, usize),
            &HydrogenTransfer,
        )| {
            // The mapper decides which atom takes the transferred hydrogen.
            let kept = changes.formed.iter().copied().filter(|&bond| bond != make_bond(moved, acceptor));
            let options = Options {
                guesses: GUESSES_PER_RELAY,
                mapping: Mapping::Search,
                forming: to_arrays(kept.chain([make_bond(lent, acceptor)]).collect()),
                breaking: to_arrays([&changes.broken[..], &[make_bond(lent, carrier)]].concat()),
                ..self.options.clone()
            };
            self.model.generate_guesses(self.reaction, &options, false).unwrap_or_default()
        };
        let guesses = pairs.take(MAX_RELAY_COUNT).flat_map(generate);
        let create =
            |(guess, number)| Candidate::from_guess(Source::Relay(number), self.reaction, &guess).ok();
        guesses.zip(first_number..).filter_map(create).collect()
    }
}
