//! Resolution of the total charge and the spin multiplicity, for every interface.

use std::ops::Range;

use itertools::Itertools;

use super::{BondGraph, Element, Structure};
use crate::error::{Result, bail};

/// The total charge and the spin multiplicity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub charge: i32,
    pub multiplicity: u32,
}

/// The charge and the multiplicity as a file or a caller states them. `None` is "not stated", which is not 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatedState {
    pub charge: Option<i32>,
    pub multiplicity: Option<u32>,
}

impl StatedState {
    /// Fills the values that are not stated from `fallback`.
    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            charge: self.charge.or(fallback.charge),
            multiplicity: self.multiplicity.or(fallback.multiplicity),
        }
    }
}

/// A geometry of one or more molecules, with the electronic state that its source states.
#[derive(Clone, Debug, PartialEq)]
pub struct StatedStructure {
    pub structure: Structure,
    pub state: StatedState,
    /// The atom indices and charge of each molecule or fragment whose charge the source states separately.
    pub(crate) molecule_charges: Vec<(Vec<usize>, i32)>,
    /// The multiplicities of separate molecules, which are coupled if `state.multiplicity` is `None`.
    pub(crate) molecule_multiplicities: Vec<u32>,
}

impl StatedStructure {
    pub fn new(structure: Structure, state: StatedState) -> Self {
        Self { structure, state, molecule_charges: Vec::new(), molecule_multiplicities: Vec::new() }
    }

    /// Joins and validates the parts of one endpoint, and resolves its state as `Reaction::from_stated` does.
    pub fn join(parts: &[Self], overrides: StatedState) -> Result<(Structure, State)> {
        let structure = Self::join_structures(parts)?;
        structure.check_endpoint()?;
        let state = resolve_state([parts, parts], overrides)?.state;
        check_multiplicity(&structure, state)?;
        Ok((structure, state))
    }

    /// Resolves the state of one geometry that need not be an endpoint, such as a transition state.
    pub(crate) fn resolve_state(&self, overrides: StatedState) -> Result<State> {
        self.structure.check_ts_unit()?;
        let state = resolve_state([std::slice::from_ref(self); 2], overrides)?.state;
        check_multiplicity(&self.structure, state)?;
        Ok(state)
    }

    pub(super) fn join_structures(parts: &[Self]) -> Result<Structure> {
        Structure::join(&parts.iter().map(|part| part.structure.clone()).collect_vec())
    }

    /// Whether the part can be taken as neutral if it states no charge: an odd electron count needs a stated spin.
    fn is_neutral_plausible(&self) -> bool {
        let unpaired_count = i64::from(self.state.multiplicity.unwrap_or(1)) - 1;
        (count_electrons(&self.structure, 0) - unpaired_count) % 2 == 0
    }
}

/// The result of [`resolve_state`].
pub(super) struct Resolution {
    pub state: State,
    /// The message of a note, if the multiplicity had to be assumed.
    pub multiplicity_assumption: Option<String>,
    /// For the reactant and the product: atom indices in the joined endpoint, and their total charge.
    pub molecule_charges: [Vec<(Vec<usize>, i32)>; 2],
    /// The atom indices and the multiplicity of each reactant part that states one.
    pub part_multiplicities: Vec<(Vec<usize>, u32)>,
}

/// Decides the state from the parts of the reactant and of the product, which have the same atoms.
/// The caller checks that a stated multiplicity fits the electron count.
pub(super) fn resolve_state(
    endpoints: [&[StatedStructure]; 2],
    overrides: StatedState,
) -> Result<Resolution> {
    let neutral_count: i64 = endpoints[0].iter().map(|part| count_electrons(&part.structure, 0)).sum();
    let charge = match overrides.charge {
        Some(charge) => charge,
        None => resolve_charge(endpoints, overrides.multiplicity.is_some(), neutral_count)?,
    };
    let electron_count = neutral_count - i64::from(charge);
    if !(1..=2 * neutral_count + 1).contains(&electron_count) {
        bail!("{} cannot have a charge of {charge}", format_formula(endpoints[0])?);
    }
    let part_charges = endpoints.map(|parts| distribute_charge(parts, charge));
    let (multiplicity, multiplicity_assumption) = match overrides.multiplicity {
        Some(multiplicity) => (multiplicity, None),
        None => {
            let [reactant, product] = [0, 1].map(|index| {
                let (parts, charges) = (endpoints[index], &part_charges[index]);
                let spins = couple_parts(parts, charges, electron_count)?;
                // An overriding charge that adds or removes an electron invalidates the stated multiplicity.
                let is_obsolete = overrides.charge.is_some()
                    && sum_stated_charges(parts).is_some_and(|stated| stated != charge)
                    && (spins.lowest - electron_count) % 2 != 0;
                (!is_obsolete).then_some(spins)
            });
            resolve_multiplicity([reactant, product], endpoints, charge, electron_count)?
        }
    };
    let molecule_charges = [0, 1].map(|index| list_molecule_charges(endpoints[index], &part_charges[index]));
    let reactant_parts = endpoints[0].iter().zip(list_atom_ranges(endpoints[0]));
    let part_multiplicities = reactant_parts
        .filter_map(|(part, atoms)| Some((atoms.collect(), part.state.multiplicity?)))
        .collect();
    Ok(Resolution {
        state: State { charge, multiplicity },
        multiplicity_assumption,
        molecule_charges,
        part_multiplicities,
    })
}

pub(super) fn check_multiplicity(structure: &Structure, State { charge, multiplicity }: State) -> Result<()> {
    let (electron_count, unpaired_count) = (count_electrons(structure, charge), i64::from(multiplicity) - 1);
    if !(0..=electron_count).contains(&unpaired_count) || unpaired_count % 2 != electron_count % 2 {
        bail!("multiplicity {multiplicity} is impossible with {electron_count} electrons (charge {charge})");
    }
    Ok(())
}

pub(crate) fn count_electrons(structure: &Structure, charge: i32) -> i64 {
    structure.elements.iter().map(|element| i64::from(element.number())).sum::<i64>() - i64::from(charge)
}

fn format_formula(parts: &[StatedStructure]) -> Result<String> {
    Ok(StatedStructure::join_structures(parts)?.formula())
}

/// `None` if no part states a charge.
fn sum_stated_charges(parts: &[StatedStructure]) -> Option<i32> {
    parts.iter().filter_map(|part| part.state.charge).reduce(i32::saturating_add)
}

/// The first part that states no charge and may be either an ion or a radical.
fn find_undetermined_part(parts: &[StatedStructure]) -> Option<&StatedStructure> {
    parts.iter().find(|part| part.state.charge.is_none() && !part.is_neutral_plausible())
}

fn resolve_charge(
    endpoints: [&[StatedStructure]; 2],
    has_multiplicity_override: bool,
    neutral_count: i64,
) -> Result<i32> {
    let undetermined_parts = endpoints.map(find_undetermined_part);
    let partial_sums = endpoints.map(sum_stated_charges);
    let totals = [0, 1].map(|index| partial_sums[index].filter(|_| undetermined_parts[index].is_none()));
    // With the multiplicity given, the parity check catches an ion that states no charge.
    let totals = if totals == [None, None] && has_multiplicity_override { partial_sums } else { totals };
    match totals {
        [Some(reactant), Some(product)] if reactant != product => {
            bail!("the reactant has charge {reactant} but the product has charge {product}")
        }
        [Some(charge), _] | [_, Some(charge)] => return Ok(charge),
        [None, None] => {}
    }
    let states_ion = endpoints.iter().copied().flatten().any(|part| part.state.charge.unwrap_or(0) != 0);
    let is_undetermined = match states_ion {
        true => true,
        false => neutral_count % 2 == 1 && undetermined_parts.iter().all(Option::is_some),
    };
    if is_undetermined
        && !has_multiplicity_override
        && let Some(part) = undetermined_parts.into_iter().flatten().next()
    {
        let (formula, electron_count) = (part.structure.formula(), count_electrons(&part.structure, 0));
        if let Some(multiplicity) = part.state.multiplicity {
            bail!(
                "multiplicity {multiplicity} is impossible with {electron_count} electrons (neutral {formula}): state its charge"
            );
        }
        bail!(
            "neutral {formula} has an odd electron count ({electron_count}): state the charge of an ion, or the multiplicity of a radical"
        );
    }
    Ok(0)
}

/// The charge of each part, where it is stated or follows from `total_charge`.
fn distribute_charge(parts: &[StatedStructure], total_charge: i32) -> Vec<Option<i32>> {
    let mut charges = parts.iter().map(|part| part.state.charge).collect_vec();
    let remainder = total_charge.saturating_sub(sum_stated_charges(parts).unwrap_or(0));
    let unstated = charges.iter().positions(Option::is_none).collect_vec();
    let undetermined = unstated.iter().copied().filter(|&i| !parts[i].is_neutral_plausible()).collect_vec();
    let carrier = match (&unstated[..], &undetermined[..]) {
        // An override contradicts the parts, whose charges then say nothing.
        ([], _) if remainder != 0 => return vec![None; parts.len()],
        (&[index], _) => Some(index),
        (_, &[index]) if remainder.unsigned_abs() <= 1 => Some(index),
        (_, []) if remainder == 0 => None,
        _ => return charges,
    };
    for index in unstated {
        charges[index] = Some(if carrier == Some(index) { remainder } else { 0 });
    }
    charges
}

/// The indices that each part's atoms have in the joined endpoint.
fn list_atom_ranges(parts: &[StatedStructure]) -> impl Iterator<Item = Range<usize>> {
    parts.iter().scan(0, |end, part| {
        let start = std::mem::replace(end, *end + part.structure.atom_count());
        Some(start..*end)
    })
}

fn list_molecule_charges(parts: &[StatedStructure], charges: &[Option<i32>]) -> Vec<(Vec<usize>, i32)> {
    let mut entries = Vec::new();
    for ((part, &charge), atoms) in parts.iter().zip(charges).zip(list_atom_ranges(parts)) {
        let Some(charge) = charge else { continue };
        entries.push((atoms.clone().collect(), charge));
        if part.state.charge == Some(charge) {
            let offset = |indices: &[usize]| indices.iter().map(|index| atoms.start + index).collect();
            entries.extend(part.molecule_charges.iter().map(|(indices, charge)| (offset(indices), *charge)));
        }
    }
    entries
}

/// The values of 2S from `lowest` to `highest`, in steps of 2.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SpinRange {
    pub lowest: i64,
    pub highest: i64,
}

impl SpinRange {
    /// The Clebsch–Gordan series of several spins, which are given as multiplicities.
    pub fn from_coupling(multiplicities: &[u32]) -> Self {
        let spins = multiplicities.iter().map(|&multiplicity| i64::from(multiplicity) - 1);
        let (largest, highest) = (spins.clone().max().unwrap_or(0), spins.sum::<i64>());
        Self { lowest: (2 * largest - highest).max(highest % 2).min(highest), highest }
    }

    fn intersect(self, other: Self) -> Option<Self> {
        let range = Self { lowest: self.lowest.max(other.lowest), highest: self.highest.min(other.highest) };
        (range.lowest <= range.highest && (self.lowest - other.lowest) % 2 == 0).then_some(range)
    }

    fn format_multiplicities(self) -> String {
        match self.highest - self.lowest {
            ..=8 => (self.lowest..=self.highest).step_by(2).map(|spin| spin + 1).join(" or "),
            _ => format!("{} to {}", self.lowest + 1, self.highest + 1),
        }
    }
}

/// The total spins that the parts of one endpoint allow; `None` if what they state leaves the spin open.
fn couple_parts(
    parts: &[StatedStructure],
    charges: &[Option<i32>],
    electron_count: i64,
) -> Option<SpinRange> {
    let (mut multiplicities, mut unstated) = (Vec::new(), Vec::new());
    for (part, &charge) in parts.iter().zip(charges) {
        match (part.state.multiplicity, &part.molecule_multiplicities[..]) {
            (Some(multiplicity), _) => multiplicities.push(multiplicity),
            (None, []) => unstated.push((&part.structure, charge)),
            (None, molecules) => multiplicities.extend(molecules),
        }
    }
    if !unstated.is_empty() {
        if multiplicities.iter().all(|&multiplicity| multiplicity == 1) {
            return None;
        }
        // A part that states no spin has the lowest that its electron count allows.
        let is_radical = |&&(structure, charge): &&(&Structure, Option<i32>)| {
            charge.is_some_and(|charge| count_electrons(structure, charge) % 2 != 0)
        };
        multiplicities.extend(unstated.iter().filter(is_radical).map(|_| 2));
        let has_wrong_parity = (SpinRange::from_coupling(&multiplicities).highest - electron_count) % 2 != 0;
        if has_wrong_parity && unstated.iter().any(|(_, charge)| charge.is_none()) {
            multiplicities.push(2);
        }
    }
    Some(SpinRange::from_coupling(&multiplicities))
}

/// The lowest multiplicity that both endpoints allow, with a note's message if another one is plausible.
/// A triplet is preferred to a singlet if one endpoint allows both and the other has a molecule such as O₂.
fn resolve_multiplicity(
    spin_ranges: [Option<SpinRange>; 2],
    endpoints: [&[StatedStructure]; 2],
    charge: i32,
    electron_count: i64,
) -> Result<(u32, Option<String>)> {
    let range = match spin_ranges {
        [Some(reactant), Some(product)] => match reactant.intersect(product) {
            Some(range) => range,
            None => bail!(
                "the reactant has multiplicity {} but the product has multiplicity {}: state the multiplicity of the transition state",
                reactant.format_multiplicities(),
                product.format_multiplicities()
            ),
        },
        [Some(range), None] | [None, Some(range)] => range,
        [None, None] => {
            let multiplicity = 1 + (electron_count % 2) as u32;
            let reason = match multiplicity {
                1 => endpoints.into_iter().find_map(|parts| find_open_shell_evidence(parts, charge)),
                _ => Some(format!("the electron count ({electron_count}) is odd")),
            };
            let format_message = |reason| {
                format!(
                    "multiplicity {multiplicity} was assumed, since none is stated and {reason}: state it if it differs"
                )
            };
            return Ok((multiplicity, reason.map(format_message)));
        }
    };
    let is_triplet_preferred = range.lowest == 0
        && range.highest > 0
        && spin_ranges
            .iter()
            .zip(endpoints)
            .any(|(range, parts)| range.is_none() && count_unstated_triplets(parts) == 1);
    let multiplicity = if is_triplet_preferred { 3 } else { u32::try_from(range.lowest + 1).unwrap_or(0) };
    let message = (range.lowest < range.highest).then(|| {
        format!(
            "multiplicity {multiplicity} was assumed, but the molecules' spins can couple to {}: state it if it differs",
            range.format_multiplicities()
        )
    });
    Ok((multiplicity, message))
}

/// Molecules whose ground state is a triplet.
const TRIPLET_FORMULAS: [&str; 10] = ["O2", "S2", "OS", "O", "S", "C", "Si", "HN", "CH2", "HP"];

/// Whether a neutral molecule has a triplet ground state although its Lewis structure may not show it.
pub(crate) fn has_triplet_ground_state(molecule: &Structure) -> bool {
    molecule.atom_count() <= 3 && TRIPLET_FORMULAS.contains(&molecule.formula().as_str())
}

/// The number of molecules with a triplet ground state in the parts that state no spin and no net charge.
fn count_unstated_triplets(parts: &[StatedStructure]) -> usize {
    let is_unstated =
        |part: &&StatedStructure| part.state.multiplicity.is_none() && part.state.charge.unwrap_or(0) == 0;
    let formulas = parts.iter().filter(is_unstated).flat_map(|part| part.structure.molecular_formulas());
    formulas.filter(|formula| TRIPLET_FORMULAS.contains(&formula.as_str())).count()
}

/// Why an endpoint with an even electron count may not be a singlet.
fn find_open_shell_evidence(parts: &[StatedStructure], charge: i32) -> Option<String> {
    let mut radicals = Vec::new();
    let mut has_metal = false;
    for part in parts.iter().filter(|part| part.state.multiplicity.is_none()) {
        for atoms in BondGraph::from_structure(&part.structure).find_molecules() {
            let molecule = part.structure.select_atoms(&atoms);
            // Scandium and zinc have one common configuration each, d⁰ and d¹⁰.
            let has_open_d_shell = |element: &&Element| matches!(element.number(), 22..=29 | 58..=70);
            if let Some(metal) = molecule.elements.iter().find(has_open_d_shell) {
                return Some(format!("{metal} has several accessible spin states"));
            }
            if has_triplet_ground_state(&molecule) {
                return Some(format!("neutral {} has a triplet ground state", molecule.formula()));
            }
            has_metal |= molecule.elements.iter().any(|element| element.is_metal());
            if count_electrons(&molecule, 0) % 2 == 1 && part.state.charge.unwrap_or(0) == 0 {
                radicals.push(molecule.formula());
            }
        }
    }
    match &radicals[..] {
        [first, second, ..] if charge == 0 && !has_metal => {
            Some(format!("{first} and {second} are radicals unless they are ions"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coupling_equals_repeated_application_of_the_triangle_rule() {
        for multiplicities in std::iter::repeat_n(1..=5_u32, 4).multi_cartesian_product() {
            let couple = |spins: Vec<i64>, &multiplicity: &u32| {
                let added = i64::from(multiplicity) - 1;
                let totals = spins.iter().flat_map(|spin| ((spin - added).abs()..=spin + added).step_by(2));
                totals.sorted().dedup().collect()
            };
            let SpinRange { lowest, highest } = SpinRange::from_coupling(&multiplicities);
            assert_eq!(
                (lowest..=highest).step_by(2).collect_vec(),
                multiplicities.iter().fold(vec![0], couple)
            );
        }
    }
}
