//! Hessians and harmonic frequencies.

use itertools::Itertools;

use super::guesses::{get_entry, oard_guesses};
use super::inputs::{list_masses, oard_system};
use super::optimizer_options::{OptimizationInput, oard_optimizer_options};
use super::pointers::{borrow_output, write_array};
use super::potential::{HostPotential, oard_potential};
use super::status::{guard_call, guard_call_with_callbacks, oard_status, reject_argument};
use crate::chemistry::Point;
use crate::optimization::{DifferenceScheme, compute_guess_hessian, compute_hessian, compute_normal_modes};

/// Copies an approximate Hessian of a guess to `hessian[3 * atoms][3 * atoms]`, in Hartree per squared
/// length unit. It has one negative eigenvalue, along the reaction mode, and needs no energy.
/// `capacity` is the array's number of values, at least `9 * atoms * atoms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_get_guess_hessian(
    guesses: *const oard_guesses,
    index: usize,
    capacity: usize,
    hessian: *mut f64,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let entry = get_entry(guesses, index)?;
        let (guess, structure) = (&entry.guess, &entry.guess.structure);
        let mode = entry.get_handover()?.mode().into_iter().map(Point::from).collect_vec();
        let bonds = guess.broken.iter().chain(&guess.formed).map(|&[i, j]| (i, j)).collect_vec();
        let matrix = compute_guess_hessian(structure.elements(), &structure.positions, &bonds, &mode)?;
        write_array(hessian, capacity, "hessian", &matrix.to_values(entry.unit))
    })
}

/// Computes the Hessian of `potential` at the geometry of `system` by finite differences, into
/// `hessian[3 * atoms][3 * atoms]`, which has `capacity` values. It takes two gradients per vibration if
/// `is_central` is nonzero, and otherwise one; `*gradient_count` is set to their number. Of `options`,
/// which may be NULL, it uses the frozen atoms, whose rows and columns are zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_compute_hessian(
    system: *const oard_system,
    potential: *const oard_potential,
    options: *const oard_optimizer_options,
    is_central: i32,
    capacity: usize,
    hessian: *mut f64,
    gradient_count: *mut usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call_with_callbacks(|context| unsafe {
        let gradient_count = borrow_output(gradient_count, "gradient_count")?.write(0);
        let OptimizationInput { structure, unit, settings } = OptimizationInput::read(system, options)?;
        let (elements, positions) = (structure.elements(), &structure.positions);
        // Validates the output array before any gradient is spent.
        write_array(hessian, capacity, "hessian", &vec![0.0; (3 * elements.len()).pow(2)])?;
        let mut potential = HostPotential::new(potential, "potential", elements, unit, context)?;
        let scheme = if is_central != 0 { DifferenceScheme::Central } else { DifferenceScheme::Forward };
        let result = compute_hessian(&mut potential, elements, positions, &settings.frozen_atoms, scheme);
        *gradient_count = potential.gradient_count;
        write_array(hessian, capacity, "hessian", &result?.to_values(unit))
    })
}

/// Diagonalizes `options->hessian` with the masses and the geometry of `system`, without translations,
/// rotations and `options->frozen_atoms`. Sets `*count` to the number of vibrations, at most `3 * atoms`, and
/// fills `wavenumbers[capacity]` in ascending order, in 1/cm and negative where imaginary, and
/// `modes[capacity][atoms][3]` with normalized Cartesian displacements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_compute_normal_modes(
    system: *const oard_system,
    options: *const oard_optimizer_options,
    capacity: usize,
    wavenumbers: *mut f64,
    modes: *mut [f64; 3],
    count: *mut usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let count = borrow_output(count, "count")?.write(0);
        let input = OptimizationInput::read(system, options)?;
        let (structure, settings, masses) =
            (&input.structure, &input.settings, list_masses(&input.structure));
        let Some(hessian) = &settings.hessian else {
            return reject_argument("options.hessian is NULL".into());
        };
        let (elements, positions) = (structure.elements(), &structure.positions);
        let normal_modes =
            compute_normal_modes(hessian, elements, &masses, positions, &settings.frozen_atoms)?;
        *count = normal_modes.len();
        let values = normal_modes.iter().map(|mode| mode.wavenumber).collect_vec();
        write_array(wavenumbers, capacity, "wavenumbers", &values)?;
        let rows =
            normal_modes.iter().flat_map(|mode| &mode.displacement).map(|&row| row.into()).collect_vec();
        write_array(modes, rows.len(), "modes", &rows)
    })
}
