//! A reaction under one atom mapping: the model's input for it, and the way back from the model's
//! geometry to a guess with all atoms.

use itertools::Itertools;

use super::cropping::{self, MAX_CORE_ATOMS, MAX_NETWORK_ATOMS};
use super::diagnostics::collect_notes;
use super::guess::Guess;
use super::parameters::PARAMETERS;
use super::periphery::Periphery;
use super::reacting_state::{Spectator, infer_reacting_state};
use super::spectators;
use crate::chemistry::{Bond, Endpoint, Point, Reaction, State, StatedState, Structure, gather};
use crate::conformers::side_chains::copy_side_chain_conformers;
use crate::error::{Result, bail};
use crate::geometry::alignment;
use crate::mapping::{Mapper, MappingCandidate};
use crate::models::input::{Level, ModelInput};
use crate::models::training_domain::TrainingDomain;

pub struct MappedReaction {
    pub candidate: MappingCandidate,
    /// The reacting molecules or, after cropping, their core.
    pub input: ModelInput,
    /// The reactant index of each atom of `input`.
    pub atoms: Vec<usize>,
    /// The reactant indices of all atoms of the reacting molecules.
    reacting_atoms: Vec<usize>,
    /// The reactant indices of each spectator molecule.
    pub spectators: Vec<Vec<usize>>,
    /// What cropping removed.
    periphery: Option<Periphery>,
    /// The confidence factor for the choice of the side chains' conformers.
    side_chain_factor: f64,
}

impl MappedReaction {
    /// `state` is that of the whole system, spectators included.
    pub fn new(mapper: &Mapper, candidate: MappingCandidate, state: State, use_placement: bool) -> Self {
        let (reactant, product) = (&mapper.reactant, &mapper.map_product(&candidate));
        let (atoms, spectators) = spectators::partition_molecules(reactant, product);
        let endpoints = [reactant, product].map(|endpoint| endpoint.select_atoms(&atoms));
        let describe_spectator = |atoms: &Vec<usize>| {
            let reaction = &mapper.reaction;
            let charge = reaction
                .find_stated_charge(atoms)
                .or_else(|| reaction.find_stated_product_charge(&gather(&candidate.permutation, atoms)));
            let stated = StatedState { charge, multiplicity: reaction.find_stated_multiplicity(atoms) };
            Spectator { molecule: reactant.select_atoms(atoms), stated }
        };
        let state = infer_reacting_state(
            &endpoints[0],
            &spectators.iter().map(describe_spectator).collect_vec(),
            state,
        );
        let uses_placement = endpoints.each_ref().map(|endpoint| use_placement && endpoint.is_complex());
        Self {
            candidate,
            input: ModelInput { uses_placement, ..ModelInput::new(endpoints, state, Level::Dft) },
            reacting_atoms: atoms.clone(),
            atoms,
            spectators,
            periphery: None,
            side_chain_factor: 1.0,
        }
    }

    /// Crops the inputs and gives their side chains one conformer, as the pair network expects.
    /// `reference` is a geometry to be scored, in the reactant's atom order, which selects that conformer.
    pub fn prepare_for_network(
        mut reactions: Vec<Self>,
        reactant: &Endpoint,
        reference: Option<&[Point]>,
    ) -> Result<Vec<Self>> {
        if reactions.iter().any(|mapped| mapped.atoms.len() > MAX_NETWORK_ATOMS) {
            Self::crop_to_common_core(&mut reactions, reactant)?;
        }
        reactions.iter_mut().for_each(|mapped| mapped.copy_side_chains(reference));
        Ok(reactions)
    }

    /// The factor on the confidence of `structure`, which has all atoms, for what the confidence head
    /// does not see: the periphery, the side chains' conformers, and more bond changes than in training.
    pub fn compute_confidence_factor(&self, structure: &Structure) -> f64 {
        let parameters = &PARAMETERS.confidence;
        let excess_changes = self.candidate.changes.count().saturating_sub(parameters.max_trained_changes);
        let periphery_factor = self.periphery.as_ref().map_or(1.0, |periphery| {
            periphery.compute_confidence_factor(&gather(&structure.positions, &self.reacting_atoms))
        });
        periphery_factor
            * self.side_chain_factor
            * parameters.excess_change_factor.powi(excess_changes as i32)
    }

    /// Completes `geometry`, which has the atoms of `input`, with the periphery and the spectators.
    /// The result is superimposed on the reactant's largest reacting molecule, or on all of them if
    /// their placement is used.
    pub fn assemble_structure(&self, reactant: &Structure, geometry: &[Point]) -> Result<Structure> {
        let (endpoint, geometry) = match &self.periphery {
            Some(periphery) => (&periphery.endpoints[0], &periphery.reattach(geometry)?[..]),
            None => (&self.input.endpoints[0], geometry),
        };
        let anchors = match self.input.uses_placement[0] {
            true => (0..endpoint.atom_count()).collect(),
            false => {
                endpoint.graph.find_molecules().into_iter().rev().max_by_key(Vec::len).unwrap_or_default()
            }
        };
        let transform = alignment::fit_rigid_transform(
            &gather(geometry, &anchors),
            &gather(&reactant.positions, &gather(&self.reacting_atoms, &anchors)),
        );
        let mut structure = reactant.clone();
        for (&atom, position) in self.reacting_atoms.iter().zip(geometry) {
            structure.positions[atom] = transform(position);
        }

        let mut placed_atoms = self.reacting_atoms.clone();
        for spectator in &self.spectators {
            spectators::resolve_clashes(&mut structure, reactant, spectator, &placed_atoms);
            placed_atoms.extend(spectator);
        }
        Ok(structure)
    }

    /// `structure` is from [`Self::assemble_structure`], and `domain` is that of the model that made it.
    pub fn create_guess(
        &self,
        reaction: &Reaction,
        reactant: &Endpoint,
        domain: &TrainingDomain,
        structure: Structure,
        confidence: f64,
    ) -> Guess {
        let to_arrays = |bonds: &[Bond]| bonds.iter().map(|&bond| bond.into()).collect();
        Guess {
            structure,
            confidence,
            mapping: self.candidate.permutation.clone(),
            mapping_given: self.candidate.is_given,
            broken: to_arrays(&self.candidate.changes.broken),
            formed: to_arrays(&self.candidate.changes.formed),
            notes: collect_notes(domain, reaction, reactant, self, confidence),
            barrier: None,
        }
    }

    /// Crops every reaction to the core of the first, so that their scores are comparable, and drops
    /// those whose reaction center is not inside it.
    fn crop_to_common_core(reactions: &mut Vec<Self>, reactant: &Endpoint) -> Result<()> {
        let find_center =
            |mapped: &Self| gather(&mapped.atoms, &cropping::find_reaction_center(&mapped.input.endpoints));
        let is_in_core =
            cropping::select_core_atoms(reactant, &find_center(&reactions[0]), MAX_NETWORK_ATOMS);
        let core_size = is_in_core.iter().filter(|&&is_in_core| is_in_core).count();
        if core_size > MAX_CORE_ATOMS {
            bail!(
                "the reactant and the product differ too much for one step: {} bonds would change, in a core of {core_size} atoms (the limit is {MAX_CORE_ATOMS})",
                reactions[0].candidate.changes.count(),
            );
        }
        let is_interior = |&atom: &usize| {
            is_in_core[atom] && reactant.graph.neighbors(atom).iter().all(|&other| is_in_core[other])
        };
        reactions.retain(|mapped| find_center(mapped).iter().all(is_interior));
        for mapped in reactions {
            let core = mapped.atoms.iter().positions(|&atom| is_in_core[atom]).collect_vec();
            if core.len() < mapped.atoms.len() {
                let cropped = mapped.input.crop(&core);
                let uncropped = std::mem::replace(&mut mapped.input, cropped);
                mapped.atoms = gather(&mapped.atoms, &core);
                mapped.periphery = Some(Periphery::new(uncropped.endpoints, core));
            }
        }
        Ok(())
    }

    fn copy_side_chains(&mut self, reference: Option<&[Point]>) {
        let reference = reference.map(|positions| gather(positions, &self.atoms));
        let squared_displacement =
            copy_side_chain_conformers(&mut self.input.endpoints, reference.as_deref());
        // With equal molecule counts, either endpoint is as likely to have the right conformer.
        if self.input.endpoints.iter().map(|endpoint| endpoint.graph.find_molecules().len()).all_equal() {
            let sigma = PARAMETERS.confidence.side_chain_rmsd;
            self.side_chain_factor =
                0.5 + 0.5 * (-squared_displacement / (self.atoms.len() as f64 * sigma * sigma)).exp();
        }
    }
}
