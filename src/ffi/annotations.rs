//! What a file or a caller states about a structure beside its geometry: charge, spin and isotopes.

use std::ffi::c_char;
use std::ptr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::pointers::{borrow_optional_array, borrow_string};
use super::status::{ApiResult, reject_argument};
use crate::{StatedState, StatedStructure, Structure};

/// A charge and a spin multiplicity, each stated or not. All zero states neither.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct oard_state {
    /// In units of the elementary charge.
    pub charge: i32,
    /// Nonzero if `charge` is stated. A nonzero `charge` counts as stated in any case.
    pub has_charge: i32,
    /// 2S + 1, or 0 if it is not stated.
    pub multiplicity: i32,
}

/// What is stated about one structure beside its geometry. All zero states nothing.
#[repr(C)]
pub struct oard_annotations {
    pub state: oard_state,
    /// Mass numbers of isotopes, `[atoms]`, with 0 for an unlabeled atom. It may be NULL.
    pub mass_numbers: *const i32,
    /// The charges and spins of single molecules, where a file states them: an opaque string from
    /// `oard_read_structure`, or NULL.
    pub molecule_states: *const c_char,
}

/// The annotations of both endpoints of an `oard_reaction`, whose own `charge` and `multiplicity`
/// override them where stated. Pass it in `oard_options.annotations`.
#[repr(C)]
pub struct oard_reaction_annotations {
    pub reactant: oard_annotations,
    pub product: oard_annotations,
    /// Nonzero if the reaction's `charge` is stated even though it is 0.
    pub has_charge: i32,
}

/// The JSON content of `oard_annotations.molecule_states`.
#[derive(Serialize, Deserialize)]
struct MoleculeStates {
    charges: Vec<(Vec<usize>, i32)>,
    multiplicities: Vec<u32>,
}

impl oard_state {
    pub(super) fn new(StatedState { charge, multiplicity }: StatedState) -> Self {
        Self {
            charge: charge.unwrap_or(0),
            has_charge: charge.is_some().into(),
            multiplicity: multiplicity.map_or(0, |value| value.try_into().unwrap_or(i32::MAX)),
        }
    }

    pub(super) fn read(self, name: &str) -> ApiResult<StatedState> {
        let Ok(multiplicity) = u32::try_from(self.multiplicity) else {
            return reject_argument(format!(
                "{name}.multiplicity is {}, but cannot be negative",
                self.multiplicity
            ));
        };
        Ok(StatedState {
            charge: (self.has_charge != 0 || self.charge != 0).then_some(self.charge),
            multiplicity: (multiplicity != 0).then_some(multiplicity),
        })
    }
}

impl oard_annotations {
    pub(super) const NONE: Self = Self {
        state: oard_state { charge: 0, has_charge: 0, multiplicity: 0 },
        mass_numbers: ptr::null(),
        molecule_states: ptr::null(),
    };

    pub(super) unsafe fn annotate(&self, mut structure: Structure, name: &str) -> ApiResult<StatedStructure> {
        let atom_count = structure.atom_count();
        // SAFETY: the pointer contract.
        let (mass_numbers, molecule_states) = unsafe {
            (borrow_optional_array(self.mass_numbers, atom_count, name)?, borrow_string(self.molecule_states))
        };
        if let Some(mass_numbers) = mass_numbers {
            let convert = |&value| {
                u16::try_from(value).or_else(|_| {
                    reject_argument(format!("{name}.mass_numbers has {value}, which is out of range"))
                })
            };
            let mass_numbers: Vec<u16> = mass_numbers.iter().map(convert).try_collect()?;
            structure = structure.with_mass_numbers(&mass_numbers).map_err(|error| error.within(name))?;
        }
        let mut stated = StatedStructure::new(structure, self.state.read(name)?);
        if let Some(text) = molecule_states {
            let is_valid = |states: &MoleculeStates| {
                states.charges.iter().flat_map(|(atoms, _)| atoms).all(|&atom| atom < atom_count)
                    && !states.multiplicities.contains(&0)
            };
            let Some(states) = serde_json::from_slice(text.to_bytes()).ok().filter(is_valid) else {
                return reject_argument(format!(
                    "{name}.molecule_states is not from oard_read_structure for these atoms"
                ));
            };
            (stated.molecule_charges, stated.molecule_multiplicities) =
                (states.charges, states.multiplicities);
        }
        Ok(stated)
    }
}

impl oard_reaction_annotations {
    pub(super) const NONE: Self =
        Self { reactant: oard_annotations::NONE, product: oard_annotations::NONE, has_charge: 0 };
}

/// `None` if the source states nothing about single molecules.
pub(super) fn serialize_molecule_states(stated: &StatedStructure) -> Option<String> {
    let states = MoleculeStates {
        charges: stated.molecule_charges.clone(),
        multiplicities: stated.molecule_multiplicities.clone(),
    };
    let is_empty = states.charges.is_empty() && states.multiplicities.is_empty();
    (!is_empty).then(|| serde_json::to_string(&states).expect("integers are valid JSON"))
}
