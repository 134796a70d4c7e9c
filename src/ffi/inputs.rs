//! Structures, reactions and index arrays in the caller's memory layout.

use super::annotations::{oard_annotations, oard_reaction_annotations, oard_state};
use super::pointers::{borrow_array, borrow_output, borrow_value, write_array};
use super::status::{ApiResult, guard_call, oard_status, reject_argument};
use crate::chemistry::check_atom_count;
use crate::{Element, Error, Reaction, Start, State, StatedState, StatedStructure, Structure, Unit};

/// The maximum number of atoms in a structure.
pub const OARD_MAX_ATOMS: usize = 500;
const _: () = assert!(OARD_MAX_ATOMS == crate::MAX_ATOMS);

/// A length unit: `OARD_ANGSTROM` or `OARD_BOHR`. There is no default, so 0 is an error.
pub type oard_unit = i32;
pub const OARD_ANGSTROM: oard_unit = 1;
pub const OARD_BOHR: oard_unit = 2;

/// One geometry of one or more molecules. The caller keeps ownership of the arrays.
#[repr(C)]
pub struct oard_structure {
    /// The number of atoms.
    pub atoms: usize,
    /// Atomic numbers, `[atoms]`.
    pub numbers: *const i32,
    /// Cartesian coordinates, `[atoms][3]`, in the unit of the reaction or system.
    pub coordinates: *const [f64; 3],
}

/// A reactant and a product with the same atoms, in any order.
#[repr(C)]
pub struct oard_reaction {
    pub reactant: oard_structure,
    pub product: oard_structure,
    /// The length unit of every input and output for this reaction.
    pub unit: oard_unit,
    /// The total charge. 0 defers to `oard_options.annotations`, and is otherwise neutral.
    pub charge: i32,
    /// 2S + 1. 0 defers to `oard_options.annotations`, and is otherwise the lowest that the charge
    /// allows; a neutral radical must state it.
    pub multiplicity: i32,
}

/// One geometry with its stated charge, spin and isotopes.
#[repr(C)]
pub struct oard_system {
    pub structure: oard_structure,
    /// The length unit of every input and output for this system.
    pub unit: oard_unit,
    pub annotations: oard_annotations,
}

pub(super) fn read_unit(unit: oard_unit, name: &str) -> ApiResult<Unit> {
    match unit {
        OARD_ANGSTROM => Ok(Unit::Angstrom),
        OARD_BOHR => Ok(Unit::Bohr),
        _ => reject_argument(format!("{name} is {unit}, but must be OARD_ANGSTROM or OARD_BOHR")),
    }
}

pub(super) fn read_count(value: i32, name: &str) -> ApiResult<usize> {
    usize::try_from(value).or_else(|_| reject_argument(format!("{name} has {value}, but cannot be negative")))
}

/// `None` for 0, which selects the default.
pub(super) fn read_optional_count(value: i32, name: &str) -> ApiResult<Option<usize>> {
    Ok(Some(read_count(value, name)?).filter(|&count| count > 0))
}

pub(super) unsafe fn read_bonds(
    bonds: *const [i32; 2],
    count: usize,
    name: &str,
) -> ApiResult<Vec<[usize; 2]>> {
    // SAFETY: the pointer contract.
    let bonds = unsafe { borrow_array(bonds, count, name) }?;
    bonds.iter().map(|&[i, j]| Ok([read_count(i, name)?, read_count(j, name)?])).collect()
}

impl oard_structure {
    pub(super) unsafe fn read(&self, name: &str, unit: Unit) -> ApiResult<Structure> {
        // SAFETY: the pointer contract: both arrays have `atoms` entries.
        let (elements, coordinates) = unsafe {
            let elements = self.read_elements(name)?;
            (elements, borrow_array(self.coordinates, self.atoms, &format!("{name}.coordinates"))?)
        };
        Ok(Structure::new(elements, coordinates, unit).map_err(|error| error.within(name))?)
    }

    /// The start of an exploration: a formula if `coordinates` is NULL, and otherwise a reactant.
    pub(super) unsafe fn read_start(&self, unit: Unit, annotations: &oard_annotations) -> ApiResult<Start> {
        let (start, charge, multiplicity) = if self.coordinates.is_null() {
            let stated = annotations.state.read("start")?;
            // SAFETY: the pointer contract.
            let elements = unsafe { self.read_elements("start") }?;
            (Start::Formula(elements), stated.charge.unwrap_or(0), stated.multiplicity.unwrap_or(1))
        } else {
            // SAFETY: the pointer contract.
            let stated = unsafe { annotations.annotate(self.read("start", unit)?, "start") }?;
            let (structure, state) = StatedStructure::join(&[stated], StatedState::default())?;
            (Start::Reactant(structure), state.charge, state.multiplicity)
        };
        if (charge, multiplicity) != (0, 1) {
            return Err(Error::Input(format!(
                "start has charge {charge} and multiplicity {multiplicity}, but exploration needs a neutral singlet"
            )).into());
        }
        Ok(start)
    }

    unsafe fn read_elements(&self, name: &str) -> ApiResult<Vec<Element>> {
        check_atom_count(self.atoms).map_err(|error| error.within(name))?;
        // SAFETY: the pointer contract: the array has `atoms` entries.
        let numbers = unsafe { borrow_array(self.numbers, self.atoms, &format!("{name}.numbers")) }?;
        let elements = numbers.iter().map(|&number| Element::from_number(number.into()));
        Ok(elements.collect::<crate::Result<_>>().map_err(|error| error.within(name))?)
    }
}

impl oard_reaction {
    /// `annotations` may be NULL.
    pub(super) unsafe fn read(
        &self,
        annotations: *const oard_reaction_annotations,
    ) -> ApiResult<(Reaction, Unit)> {
        let unit = read_unit(self.unit, "reaction.unit")?;
        // SAFETY: the pointer contract.
        let annotations = unsafe { annotations.as_ref() }.unwrap_or(&oard_reaction_annotations::NONE);
        let (charge, has_charge) = (self.charge, annotations.has_charge);
        let overrides =
            oard_state { charge, has_charge, multiplicity: self.multiplicity }.read("reaction")?;
        // SAFETY: the pointer contract.
        let (reactant, product) = unsafe {
            (
                annotations.reactant.annotate(self.reactant.read("reactant", unit)?, "reactant")?,
                annotations.product.annotate(self.product.read("product", unit)?, "product")?,
            )
        };
        Ok((Reaction::from_stated(&[reactant], &[product], overrides)?, unit))
    }
}

pub(super) unsafe fn read_system(system: *const oard_system) -> ApiResult<(StatedStructure, Unit)> {
    // SAFETY: the pointer contract.
    unsafe {
        let system = borrow_value(system, "system")?;
        let unit = read_unit(system.unit, "system.unit")?;
        Ok((system.annotations.annotate(system.structure.read("system", unit)?, "system")?, unit))
    }
}

/// Sets `*charge` and `*multiplicity` to the electronic state that every call uses for this reaction:
/// the values that `reaction` states, or else those that follow from `annotations`, which may be NULL.
/// A host passes them to its own electronic structure method.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_resolve_state(
    reaction: *const oard_reaction,
    annotations: *const oard_reaction_annotations,
    charge: *mut i32,
    multiplicity: *mut i32,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        write_state(borrow_value(reaction, "reaction")?.read(annotations)?.0.state(), charge, multiplicity)
    })
}

/// `oard_resolve_state` for one geometry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_resolve_system_state(
    system: *const oard_system,
    charge: *mut i32,
    multiplicity: *mut i32,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        write_state(read_system(system)?.0.resolve_state(StatedState::default())?, charge, multiplicity)
    })
}

/// Copies the atomic masses of `system` to `masses[capacity]`, in daltons: that of the isotope for a labeled
/// atom, and otherwise the standard atomic weight.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_get_masses(
    system: *const oard_system,
    capacity: usize,
    masses: *mut f64,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        write_array(masses, capacity, "masses", &list_masses(&read_system(system)?.0.structure))
    })
}

/// In daltons, with isotopes.
pub(super) fn list_masses(structure: &Structure) -> Vec<f64> {
    (0..structure.atom_count()).map(|atom| structure.mass(atom)).collect()
}

unsafe fn write_state(state: State, charge: *mut i32, multiplicity: *mut i32) -> ApiResult<()> {
    // SAFETY: the pointer contract.
    unsafe {
        borrow_output(charge, "charge")?.write(state.charge);
        borrow_output(multiplicity, "multiplicity")?.write(state.multiplicity.cast_signed());
    }
    Ok(())
}
