//! Reading geometry files.

use std::ffi::c_char;
use std::ptr;

use super::annotations::{oard_annotations, oard_state, serialize_molecule_states};
use super::inputs::{oard_structure, oard_system, oard_unit, read_unit};
use super::owned::{Buffers, Owned};
use super::pointers::{borrow_array, borrow_output, require_path, reset_handle_output, write_array};
use super::status::{ApiResult, guard_call, oard_status};
use crate::{StatedState, StatedStructure, Structure, io};

fn list_atomic_numbers(structure: &Structure) -> Vec<i32> {
    structure.elements().iter().map(|element| element.number().into()).collect()
}

fn apply_overrides(mut stated: StatedStructure, overrides: StatedState) -> crate::Result<StatedStructure> {
    if overrides.multiplicity.is_some() {
        stated.state.multiplicity = overrides.multiplicity;
    } else if overrides.charge.is_some() && stated.state.multiplicity.is_some() {
        // Another charge can invalidate the file's multiplicity.
        stated.state.multiplicity = Some(stated.resolve_state(overrides)?.multiplicity);
    }
    if overrides.charge.is_some() && overrides.charge != stated.state.charge {
        stated.state.charge = overrides.charge;
        stated.molecule_charges.clear();
    }
    Ok(stated)
}

unsafe fn read_into_handle(
    unit: oard_unit,
    overrides: *const oard_state,
    system: &mut *mut oard_system,
    read: impl FnOnce(StatedState) -> crate::Result<StatedStructure>,
) -> ApiResult<()> {
    let length_unit = read_unit(unit, "unit")?;
    // SAFETY: the pointer contract.
    let overrides = unsafe { overrides.as_ref() }.copied().unwrap_or_default().read("overrides")?;
    let stated = apply_overrides(read(overrides)?, overrides)?;
    let (structure, mut buffers) = (&stated.structure, Buffers::default());
    let mass_numbers = structure.mass_numbers().iter().map(|&number| i32::from(number));
    let view = oard_system {
        structure: oard_structure {
            atoms: structure.atom_count(),
            numbers: buffers.store_array(list_atomic_numbers(structure)),
            coordinates: buffers.store_array(structure.coordinates(length_unit)),
        },
        unit,
        annotations: oard_annotations {
            state: oard_state::new(stated.state),
            mass_numbers: if structure.has_isotopes() {
                buffers.store_array(mass_numbers)
            } else {
                ptr::null()
            },
            molecule_states: serialize_molecule_states(&stated)
                .map_or(ptr::null(), |text| buffers.store_string(&text)),
        },
    };
    *system = Owned::create(view, buffers, ());
    Ok(())
}

/// Reads a file of one geometry, in any supported format, with the charge, multiplicity and isotopes
/// that it states. The coordinates are converted to `unit`. Free the result with `oard_free_system`.
///
/// A value that `overrides` states replaces the file's; `overrides` may be NULL. An ambiguous charge or
/// spin in the file is an error unless it is overridden.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_read_structure(
    path: *const c_char,
    unit: oard_unit,
    overrides: *const oard_state,
    system: *mut *mut oard_system,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (system, path) = (reset_handle_output(system, "system")?, require_path(path, "path")?);
        read_into_handle(unit, overrides, system, |overrides| io::read_stated_structure(path, overrides))
    })
}

/// `oard_read_structure` for a file's content in memory, `content[length]`. `name` stands for the path:
/// its extension selects the format, and messages quote it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_parse_structure(
    name: *const c_char,
    content: *const c_char,
    length: usize,
    unit: oard_unit,
    overrides: *const oard_state,
    system: *mut *mut oard_system,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (system, name) = (reset_handle_output(system, "system")?, require_path(name, "name")?);
        let bytes = borrow_array(content.cast::<u8>(), length, "content")?.to_vec();
        read_into_handle(unit, overrides, system, |overrides| {
            io::parse_stated_structure(name, bytes, overrides)
        })
    })
}

/// Frees a system from `oard_read_structure` or `oard_parse_structure`, with its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_free_system(system: *mut oard_system) {
    // SAFETY: the pointer contract: `read_into_handle` created it with these types.
    unsafe { Owned::<_, ()>::free(system) }
}

/// Reads only the geometry of a file, and drops its charge, spin and isotopes, which
/// `oard_read_structure` keeps. It fills `numbers[capacity]` and, in `unit`, `coordinates[capacity][3]`,
/// and sets `*atoms` to the atom count. A capacity of `OARD_MAX_ATOMS` always suffices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_read_xyz(
    path: *const c_char,
    unit: oard_unit,
    capacity: usize,
    numbers: *mut i32,
    coordinates: *mut [f64; 3],
    atoms: *mut usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (unit, atoms) = (read_unit(unit, "unit")?, borrow_output(atoms, "atoms")?);
        let structure = io::read_structure(require_path(path, "path")?)?;
        atoms.write(structure.atom_count());
        write_array(numbers, capacity, "numbers", &list_atomic_numbers(&structure))?;
        write_array(coordinates, capacity, "coordinates", &structure.coordinates(unit))
    })
}
