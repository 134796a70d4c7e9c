//! The reverse-communication optimizer.

use std::ffi::{CString, c_char};
use std::sync::{Mutex, MutexGuard};

use super::inputs::{oard_system, oard_unit, read_unit};
use super::optimizer_options::{OptimizationInput, oard_optimizer_options};
use super::pointers::{
    borrow_array, borrow_optional_array, borrow_output, borrow_value, create_handle, free_handle,
    lock_handle, reset_handle_output, write_array,
};
use super::potential::{HostPotential, oard_potential};
use super::status::{
    ApiResult, guard_call, guard_call_with_callbacks, oard_status, reject_argument, to_c_string,
};
use crate::Unit;
use crate::optimization::{
    Evaluation, Failure, Optimizer, PotentialError, Status, convert_to_points, convert_to_unit,
};

/// The optimizer needs the energy and the gradient at its current coordinates.
pub const OARD_OPTIMIZER_RUNNING: i32 = 0;
pub const OARD_OPTIMIZER_CONVERGED: i32 = 1;
/// It ended without convergence, for the reason in `oard_optimizer_progress.message`.
pub const OARD_OPTIMIZER_FAILED: i32 = 2;
/// A callback stopped `oard_run_optimizer`. The optimizer can continue, and can be saved.
pub const OARD_OPTIMIZER_STOPPED: i32 = 3;

/// In Å: how far the host's coordinates may be from the requested ones, which allows for rounding in files.
const MAX_COORDINATE_MISMATCH: f64 = 1e-4;

/// A search for a saddle or a minimum in which the host runs the loop. It serves one call at a time.
/// Equal inputs give equal geometries, so each MPI rank on the same processor type may keep its own copy.
pub struct oard_optimizer(Mutex<OptimizerEntry>);

struct OptimizerEntry {
    optimizer: Optimizer,
    unit: Unit,
    failure_message: CString,
}

/// The state of an optimizer.
#[repr(C)]
pub struct oard_optimizer_progress {
    /// An `OARD_OPTIMIZER` constant.
    pub status: i32,
    /// The number of atoms.
    pub atoms: usize,
    /// The number of evaluations so far, including failed ones.
    pub gradient_count: usize,
    /// At the last accepted geometry, in Hartree; 0 before the first.
    pub energy: f64,
    /// The largest gradient component there, without frozen atoms and constraint forces, in Hartree per
    /// length unit; 0 before the first.
    pub max_gradient: f64,
    /// Why it failed, or an empty string. It is valid until the next call with this optimizer.
    pub message: *const c_char,
}

impl oard_optimizer {
    fn create(optimizer: Optimizer, unit: Unit) -> *mut Self {
        create_handle(Self(Mutex::new(OptimizerEntry {
            optimizer,
            unit,
            failure_message: CString::default(),
        })))
    }
}

impl OptimizerEntry {
    fn get_status(&self) -> i32 {
        match self.optimizer.status() {
            Status::Running => OARD_OPTIMIZER_RUNNING,
            Status::Converged => OARD_OPTIMIZER_CONVERGED,
            Status::Failed(Failure::Stopped) => OARD_OPTIMIZER_STOPPED,
            Status::Failed(_) => OARD_OPTIMIZER_FAILED,
        }
    }

    /// The saved form of a stopped search is a running one.
    fn resume_if_stopped(&mut self) -> ApiResult<()> {
        if self.get_status() == OARD_OPTIMIZER_STOPPED {
            self.optimizer = Optimizer::from_bytes(&self.optimizer.to_bytes())?;
        }
        Ok(())
    }

    fn check_coordinates(&self, coordinates: &[[f64; 3]]) -> ApiResult<()> {
        let requested = self.optimizer.positions();
        if coordinates.len() != requested.len() {
            let (atom_count, expected_count) = (coordinates.len(), requested.len());
            return reject_argument(format!("atoms is {atom_count}, but the optimizer has {expected_count}"));
        }
        let positions = convert_to_points(coordinates, self.unit);
        let is_match = |atom: &usize| (positions[*atom] - requested[*atom]).norm() <= MAX_COORDINATE_MISMATCH;
        match (0..positions.len()).find(|atom| !is_match(atom)) {
            None => Ok(()),
            Some(atom) => reject_argument(format!(
                "coordinates differ at atom {} from those that the optimizer requested: evaluate the gradient at its coordinates",
                atom + 1
            )),
        }
    }
}

unsafe fn lock_optimizer<'a>(optimizer: *const oard_optimizer) -> ApiResult<MutexGuard<'a, OptimizerEntry>> {
    // SAFETY: the pointer contract.
    lock_handle(&unsafe { borrow_value(optimizer, "optimizer") }?.0, "optimizer")
}

/// Starts a search from the geometry of `system`. `options` may be NULL. `oard_get_optimizer_coordinates`
/// returns the first geometry to evaluate. Free the result with `oard_free_optimizer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_create_optimizer(
    system: *const oard_system,
    options: *const oard_optimizer_options,
    optimizer: *mut *mut oard_optimizer,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let optimizer = reset_handle_output(optimizer, "optimizer")?;
        let OptimizationInput { structure, unit, settings } = OptimizationInput::read(system, options)?;
        let created = Optimizer::new(structure.elements(), &structure.positions, &settings)?;
        *optimizer = oard_optimizer::create(created, unit);
        Ok(())
    })
}

/// Takes the `energy` and `gradient[atoms][3]` at `coordinates[atoms][3]`, which must be the optimizer's
/// current ones, and replaces `coordinates` with the next geometry. Sets `*status` to an `OARD_OPTIMIZER`
/// constant; once that is not `OARD_OPTIMIZER_RUNNING`, `coordinates` is the last accepted geometry.
///
/// A NULL `gradient` reports a failed calculation, after which the step is shortened. `surrogate` may be
/// NULL; otherwise the next geometry is searched on that cheaper potential, corrected to the gradients so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_step_optimizer(
    optimizer: *mut oard_optimizer,
    atoms: usize,
    coordinates: *mut [f64; 3],
    energy: f64,
    gradient: *const [f64; 3],
    surrogate: *const oard_potential,
    status: *mut i32,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call_with_callbacks(|context| unsafe {
        let (entry, status) = (&mut *lock_optimizer(optimizer)?, borrow_output(status, "status")?);
        entry.resume_if_stopped()?;
        entry.check_coordinates(borrow_array(coordinates, atoms, "coordinates")?)?;
        let (optimizer, unit) = (&mut entry.optimizer, entry.unit);
        let result = borrow_optional_array(gradient, atoms, "gradient")?
            .map(|gradient| Evaluation::new(energy, gradient, unit))
            .ok_or_else(|| PotentialError::Failed("the host reported a failure".into()));
        match HostPotential::new_optional(surrogate, "surrogate", optimizer.elements(), unit, context)? {
            Some(mut surrogate) => optimizer.step_with_surrogate(result, &mut surrogate)?,
            None => optimizer.step(result)?,
        };
        status.write(entry.get_status());
        write_array(coordinates, atoms, "coordinates", &convert_to_unit(entry.optimizer.positions(), unit))
    })
}

/// Runs the loop of `oard_step_optimizer` on `potential`, until the search ends or a callback stops it.
/// `surrogate` may be NULL. `oard_get_optimizer_progress` returns the outcome.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_run_optimizer(
    optimizer: *mut oard_optimizer,
    potential: *const oard_potential,
    surrogate: *const oard_potential,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call_with_callbacks(|context| unsafe {
        let entry = &mut *lock_optimizer(optimizer)?;
        entry.resume_if_stopped()?;
        let (optimizer, unit) = (&mut entry.optimizer, entry.unit);
        let mut potential = HostPotential::new(potential, "potential", optimizer.elements(), unit, context)?;
        match HostPotential::new_optional(surrogate, "surrogate", optimizer.elements(), unit, context)? {
            Some(mut surrogate) => optimizer.run_with_surrogate(&mut potential, &mut surrogate),
            None => optimizer.run(&mut potential),
        };
        Ok(())
    })
}

/// Copies to `coordinates[capacity][3]` the geometry to evaluate next or, once the search has converged or
/// failed, the last accepted geometry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_get_optimizer_coordinates(
    optimizer: *const oard_optimizer,
    capacity: usize,
    coordinates: *mut [f64; 3],
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let entry = lock_optimizer(optimizer)?;
        let mut positions = entry.optimizer.positions().to_vec();
        if entry.get_status() == OARD_OPTIMIZER_STOPPED {
            positions = Optimizer::from_bytes(&entry.optimizer.to_bytes())?.positions().to_vec();
        }
        write_array(coordinates, capacity, "coordinates", &convert_to_unit(&positions, entry.unit))
    })
}

/// Fills `*progress`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_get_optimizer_progress(
    optimizer: *const oard_optimizer,
    progress: *mut oard_optimizer_progress,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let entry = &mut *lock_optimizer(optimizer)?;
        entry.failure_message = match entry.optimizer.status() {
            Status::Failed(failure) => to_c_string(&failure.to_string()),
            _ => CString::default(),
        };
        borrow_output(progress, "progress")?.write(oard_optimizer_progress {
            status: entry.get_status(),
            atoms: entry.optimizer.elements().len(),
            gradient_count: entry.optimizer.gradient_count(),
            energy: entry.optimizer.sample().map_or(0.0, |sample| sample.evaluation.energy),
            max_gradient: entry.optimizer.compute_max_gradient(entry.unit).unwrap_or(0.0),
            message: entry.failure_message.as_ptr(),
        });
        Ok(())
    })
}

/// Sets `*length` to the size in bytes of the optimizer's whole state, and copies the state to
/// `buffer[capacity]`. If `buffer` is NULL, it only sets `*length`. Later releases can restore the state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_save_optimizer(
    optimizer: *const oard_optimizer,
    capacity: usize,
    buffer: *mut u8,
    length: *mut usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let bytes = lock_optimizer(optimizer)?.optimizer.to_bytes();
        borrow_output(length, "length")?.write(bytes.len());
        if buffer.is_null() { Ok(()) } else { write_array(buffer, capacity, "buffer", &bytes) }
    })
}

/// Creates an optimizer from the state that `oard_save_optimizer` wrote to `buffer[length]`. Its inputs and
/// outputs are in `unit`. Free it with `oard_free_optimizer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_restore_optimizer(
    buffer: *const u8,
    length: usize,
    unit: oard_unit,
    optimizer: *mut *mut oard_optimizer,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (optimizer, unit) = (reset_handle_output(optimizer, "optimizer")?, read_unit(unit, "unit")?);
        *optimizer =
            oard_optimizer::create(Optimizer::from_bytes(borrow_array(buffer, length, "buffer")?)?, unit);
        Ok(())
    })
}

/// Frees an optimizer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_free_optimizer(optimizer: *mut oard_optimizer) {
    // SAFETY: the pointer contract.
    unsafe { free_handle(optimizer) }
}
