//! The mapping policy: when the input atom order is kept, and when the search replaces it.

use std::cell::LazyCell;

use itertools::Itertools;

use super::atom_order_evidence::{count_evidence_bits, has_generated_hydrogen_order};
use super::bond_changes::BondChanges;
use super::candidate::{MappingCandidate, resolve_equivalent_atoms};
use super::enumeration::{self, BondChangeCandidate};
use super::{Mapping, constraints, relay};
use crate::chemistry::{Endpoint, Point, Reaction, Structure, gather};
use crate::error::{Result, bail};
use crate::geometry::alignment;

/// A non-minimal mapping has at most this many bond changes above the minimum.
const MAX_EXTRA_CHANGES: i32 = 2;
/// An input order with at most this many bond changes is kept without a search.
const MAX_CHANGES_WITHOUT_SEARCH: usize = 2;
/// The most bond changes of a degenerate rearrangement: in the input order, and in a search.
const MAX_GIVEN_DEGENERATE_CHANGES: usize = 8;
const MAX_SEARCHED_DEGENERATE_CHANGES: i32 = 4;
/// With more bond changes than this, no further mapping is an elementary step.
const MAX_CHANGES_WITH_FALLBACK: usize = 8;
/// Two conformers with a lower RMSD in Å are identical.
const SAME_CONFORMER_RMSD: f64 = 0.05;

pub struct Mapper {
    pub reaction: Reaction,
    pub reactant: Endpoint,
    /// In its input order.
    pub product: Endpoint,
    mode: Mapping,
    /// The bond changes that every mapping must include.
    constraints: BondChanges,
}

impl Mapper {
    /// `forming` and `breaking` are bond constraints, as reactant indices from 0.
    pub fn new(
        reaction: &Reaction,
        mode: Mapping,
        forming: &[[usize; 2]],
        breaking: &[[usize; 2]],
    ) -> Result<Self> {
        let [reactant, product] =
            [&reaction.reactant, &reaction.product].map(|structure| Endpoint::new(structure.clone()));
        let constraints = constraints::validate_constraints(&reactant, forming, breaking)?;
        Ok(Self { reaction: reaction.clone(), reactant, product, mode, constraints })
    }

    /// The candidates of the input order, or else those with the fewest bond changes, by ascending
    /// mismatch between the product and `reference`: the reactant's positions, or a transition state's.
    pub fn find_candidates(&self, reference: &[Point]) -> Result<Vec<MappingCandidate>> {
        if self.mode == Mapping::Given {
            return self.keep_exact_order(self.get_given_order()?);
        }
        let given = self.get_given_order().ok().filter(|_| self.mode == Mapping::Auto);
        let minimal = match &given {
            Some(given) if given.changes.count() <= MAX_CHANGES_WITHOUT_SEARCH => None,
            _ => enumeration::search_bond_changes(self.endpoints(), &self.constraints, 0).into_iter().next(),
        };
        let evidence_bits = LazyCell::new(|| count_evidence_bits(self.endpoints()));
        let keeps_given = given.as_ref().is_some_and(|given| {
            minimal.as_ref().is_none_or(|minimal| {
                let is_deliberate = !has_generated_hydrogen_order(self.endpoints()) && *evidence_bits > 0;
                given.changes.is_plausible(&self.reactant, minimal[0].changes.count(), is_deliberate)
            })
        });
        let change_count = minimal.as_ref().map_or(0, |minimal| minimal[0].changes.count());
        let preferred = match minimal {
            _ if keeps_given => self.find_given_candidates(reference, *evidence_bits),
            Some(minimal) => resolve_equivalent_atoms(self.endpoints(), &minimal, false, reference),
            None => bail!("no mapping to this product forms and breaks the specified bonds"),
        };
        let candidates = match preferred {
            Err(error) if change_count <= MAX_CHANGES_WITH_FALLBACK => {
                self.find_stereo_fallback(reference).ok_or(error)?
            }
            preferred => preferred?,
        };
        if !candidates.iter().any(|candidate| self.is_identity(candidate)) {
            return Ok(candidates);
        }
        // The endpoints are the same structure, so the step must exchange equivalent atoms.
        match given {
            Some(given) if given.changes.count() == 0 => self.keep_exact_order(given),
            Some(given) if given.changes.count() <= MAX_GIVEN_DEGENERATE_CHANGES => {
                self.find_given_candidates(reference, *evidence_bits)
            }
            _ => self.find_degenerate_rearrangement(reference),
        }
    }

    /// The candidates with up to [`MAX_EXTRA_CHANGES`] bond changes above the minimum.
    pub fn find_non_minimal_candidates(&self, reference: &[Point]) -> Vec<MappingCandidate> {
        let candidates = self.search_non_minimal(MAX_EXTRA_CHANGES, reference).flatten();
        candidates.map(|candidate| MappingCandidate { has_alternative: true, ..candidate }).collect()
    }

    /// The candidates in which a spectator relays the proton transfer of `direct`, if there are any.
    pub fn find_relay_candidates(&self, direct: &MappingCandidate) -> Vec<MappingCandidate> {
        relay::find_relay_permutation(&self.reactant, direct)
            .map(|permutation| BondChangeCandidate::new(self.endpoints(), permutation))
            .filter(|relayed| self.mode != Mapping::Given && relayed.changes.contains_all(&self.constraints))
            .and_then(|relayed| {
                resolve_equivalent_atoms(self.endpoints(), &[relayed], false, self.reactant.positions()).ok()
            })
            .unwrap_or_default()
    }

    /// The input order, with only the atoms beyond the neighbors of the reacting atoms permuted.
    pub fn find_given_core_candidate(&self) -> Option<MappingCandidate> {
        let given = self.get_given_order().ok()?;
        let candidates =
            resolve_equivalent_atoms(self.endpoints(), &[given], true, self.reactant.positions()).ok()?;
        let core_atoms = self.select_atoms_by_center_distance(|distance| distance <= 1);
        candidates.into_iter().find(|candidate| candidate.keeps_indices(&core_atoms))
    }

    /// The product in the reactant's atom order.
    pub fn map_product(&self, candidate: &MappingCandidate) -> Endpoint {
        let mapped = self.product.select_atoms(&candidate.permutation);
        if candidate.is_mirrored { mapped.to_mirror_image() } else { mapped }
    }

    fn endpoints(&self) -> [&Endpoint; 2] {
        [&self.reactant, &self.product]
    }

    /// The identity permutation, if it preserves elements and isotopes, and satisfies the constraints.
    fn get_given_order(&self) -> Result<BondChangeCandidate> {
        let (before, after) = (&self.reactant.structure, &self.product.structure);
        let get_nuclide =
            |structure: &Structure, atom: usize| (structure.elements[atom], structure.mass_numbers()[atom]);
        if let Some(atom) =
            (0..before.atom_count()).find(|&atom| get_nuclide(before, atom) != get_nuclide(after, atom))
        {
            let [before, after] = [before, after].map(|structure| match get_nuclide(structure, atom) {
                (element, 0) => element.to_string(),
                (element, mass_number) => format!("{element}-{mass_number}"),
            });
            let number = atom + 1;
            bail!(
                "the given atom order is not a mapping: atom {number} is {before} in the reactant and {after} in the product"
            );
        }
        let given = BondChangeCandidate::new(self.endpoints(), (0..before.atom_count()).collect());
        if !given.changes.contains_all(&self.constraints) {
            bail!("the given atom order does not form and break the specified bonds");
        }
        Ok(given)
    }

    /// The mechanism of the input order, under each distinct permutation of equivalent atoms.
    fn find_given_candidates(
        &self,
        reference: &[Point],
        evidence_bits: usize,
    ) -> Result<Vec<MappingCandidate>> {
        let variants = enumeration::enumerate_given_variants(self.endpoints(), &self.constraints);
        let mut candidates = resolve_equivalent_atoms(self.endpoints(), &variants, true, reference)?;
        // Groups adjacent to the reaction center may rotate during the step, so the input order is
        // trusted two bonds out. Elsewhere, an order that disagrees with the geometry is accidental.
        let checked_atoms = self.select_atoms_by_center_distance(|distance| distance != 2);
        if evidence_bits > 0
            && let Some(intended) =
                candidates.iter_mut().find(|candidate| candidate.keeps_indices(&checked_atoms))
        {
            intended.permutation = variants[0].permutation.clone();
            intended.atom_order_evidence = evidence_bits;
        }
        Ok(candidates)
    }

    /// The atoms whose graph distance from the reacting atoms of the input order satisfies `predicate`.
    fn select_atoms_by_center_distance(&self, predicate: impl Fn(u16) -> bool) -> Vec<usize> {
        self.reactant
            .graph
            .compute_distances_from_changes(&self.product.graph)
            .into_iter()
            .positions(predicate)
            .collect()
    }

    fn keep_exact_order(&self, given: BondChangeCandidate) -> Result<Vec<MappingCandidate>> {
        // Permuting equivalent atoms distinguishes an inverted stereocenter from two swapped hydrogens.
        let resolved = resolve_equivalent_atoms(
            self.endpoints(),
            std::slice::from_ref(&given),
            true,
            self.reactant.positions(),
        )?;
        let candidate = MappingCandidate { permutation: given.permutation, ..resolved[0].clone() };
        if self.is_identity(&candidate) {
            bail!("the reactant and the product are the same structure, so nothing reacts");
        }
        Ok(vec![candidate])
    }

    /// The valid candidates for each bond-change count above the minimum, in ascending order.
    fn search_non_minimal(
        &self,
        max_extra_changes: i32,
        reference: &[Point],
    ) -> impl Iterator<Item = Vec<MappingCandidate>> {
        let groups = enumeration::search_bond_changes(self.endpoints(), &self.constraints, max_extra_changes);
        groups
            .into_iter()
            .skip(1)
            .filter_map(|group| resolve_equivalent_atoms(self.endpoints(), &group, false, reference).ok())
    }

    /// For when the preferred mappings give another stereoisomer: the plausible elementary steps with the
    /// fewest bond changes that give the product.
    ///
    /// A step that only adds changes to a minimal one, or that needs the mirror image, is excluded. Such
    /// steps exist for most products that were drawn with a wrong configuration.
    fn find_stereo_fallback(&self, reference: &[Point]) -> Option<Vec<MappingCandidate>> {
        let search = |max_extra_changes| {
            enumeration::search_bond_changes(self.endpoints(), &self.constraints, max_extra_changes)
        };
        let minimal = search(0).into_iter().next()?;
        let min_count = minimal[0].changes.count();
        let extends_minimal = |changes: &BondChanges| {
            min_count > 0
                && changes.count() > min_count
                && minimal.iter().any(|set| changes.contains_all(&set.changes))
        };
        let groups = search(if min_count == 0 { MAX_SEARCHED_DEGENERATE_CHANGES } else { MAX_EXTRA_CHANGES });
        let candidates = groups.into_iter().find_map(|mut group| {
            group.retain(|BondChangeCandidate { changes, .. }| {
                changes.is_one_step(&self.reactant)
                    && changes.is_plausible(&self.reactant, min_count, false)
                    && !extends_minimal(changes)
            });
            if group.is_empty() {
                return None;
            }
            resolve_equivalent_atoms(self.endpoints(), &group, false, reference)
                .ok()
                .filter(|candidates| !candidates[0].is_mirrored)
        })?;
        Some(
            candidates
                .into_iter()
                .map(|candidate| MappingCandidate { is_stereo_fallback: true, ..candidate })
                .collect(),
        )
    }

    fn find_degenerate_rearrangement(&self, reference: &[Point]) -> Result<Vec<MappingCandidate>> {
        let Some(candidates) = self.search_non_minimal(MAX_SEARCHED_DEGENERATE_CHANGES, reference).next()
        else {
            bail!(
                "the reactant and the product are the same structure: give both in one atom order that shows which atoms are exchanged"
            );
        };
        Ok(candidates)
    }

    /// Whether no bond and no conformer changes.
    fn is_identity(&self, candidate: &MappingCandidate) -> bool {
        candidate.changes.count() == 0 && {
            let (product, molecules) = (self.map_product(candidate), self.reactant.graph.find_molecules());
            molecules.iter().all(|molecule| is_same_conformer(&self.reactant, &product, molecule))
        }
    }
}

/// Whether `molecule`, which has the same bonds and atom order in both endpoints, also has the same conformer.
pub fn is_same_conformer(reactant: &Endpoint, product: &Endpoint, molecule: &[usize]) -> bool {
    let [before, after] = [reactant, product].map(|endpoint| gather(endpoint.positions(), molecule));
    alignment::compute_rmsd(&alignment::superimpose(&after, &before), &before) < SAME_CONFORMER_RMSD
}
