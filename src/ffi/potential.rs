//! Energy surfaces: the host's callback, or the built-in xTB.

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, MutexGuard};

use super::inputs::{oard_system, oard_unit, read_system, read_unit};
use super::pointers::{
    borrow_array, borrow_output, borrow_string, borrow_value, create_handle, free_handle, lock_handle,
    reset_handle_output, write_array,
};
use super::status::{ApiResult, CallContext, guard_call, oard_status, reject_argument};
use crate::chemistry::Point;
use crate::optimization::{
    Evaluation, Failure, Potential, PotentialError, Xtb, XtbSettings, convert_to_points, convert_to_unit,
};
use crate::{Element, State, StatedState, Unit};

/// The callback has set the energy and the gradient.
pub const OARD_CALLBACK_OK: i32 = 0;
/// The calculation failed at this geometry, and oard tries a shorter step. Any value other than
/// `OARD_CALLBACK_OK` and `OARD_CALLBACK_STOP` means this, as does a result that is not finite.
pub const OARD_CALLBACK_FAILED: i32 = 1;
/// The search must end, and return what it has.
pub const OARD_CALLBACK_STOP: i32 = 2;

/// Computes `*energy` in Hartree and `gradient[atoms][3]` (not the force) in Hartree per length unit, at
/// `coordinates[atoms][3]`, in the unit of the reaction or system. Returns an `OARD_CALLBACK` constant.
pub type oard_gradient_callback = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        atoms: usize,
        coordinates: *const [f64; 3],
        energy: *mut f64,
        gradient: *mut [f64; 3],
    ) -> i32,
>;

/// Announces that the next geometry is unrelated to the last, whose wavefunction is then no SCF guess.
pub type oard_reset_callback = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// Is called before each gradient. A nonzero result acts as `OARD_CALLBACK_STOP`.
pub type oard_stop_callback = Option<unsafe extern "C" fn(user_data: *mut c_void) -> i32>;

/// GFN2-xTB for one set of atoms and one electronic state, with its last wavefunction. It serves one
/// call at a time.
pub struct oard_xtb {
    elements: Vec<Element>,
    state: State,
    calculator: Mutex<Xtb>,
}

/// An energy surface: set either `callback` or `xtb`, and leave unused fields NULL.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct oard_potential {
    pub callback: oard_gradient_callback,
    /// The first argument of each callback.
    pub user_data: *mut c_void,
    /// From `oard_create_xtb`.
    pub xtb: *mut oard_xtb,
    pub reset_guess: oard_reset_callback,
    pub should_stop: oard_stop_callback,
}

impl oard_xtb {
    pub(super) fn new(elements: &[Element], state: State, solvent: Option<String>) -> ApiResult<Self> {
        let calculator = Xtb::new(elements, &XtbSettings { solvent, ..XtbSettings::new(state) })?;
        Ok(Self { elements: elements.to_vec(), state, calculator: Mutex::new(calculator) })
    }

    pub(super) fn check_state(&self, expected: State, name: &str) -> ApiResult<()> {
        if self.state != expected {
            return reject_argument(format!(
                "{name}.xtb has charge {} and multiplicity {}, but the reaction has charge {} and multiplicity {}",
                self.state.charge, self.state.multiplicity, expected.charge, expected.multiplicity
            ));
        }
        Ok(())
    }
}

/// An `oard_potential` for the duration of one C call.
pub(super) struct HostPotential<'a> {
    raw: &'a oard_potential,
    xtb: Option<MutexGuard<'a, Xtb>>,
    context: &'a CallContext<'a>,
    unit: Unit,
    /// The evaluations so far, including failed ones.
    pub gradient_count: usize,
}

impl<'a> HostPotential<'a> {
    pub unsafe fn new(
        potential: *const oard_potential,
        name: &str,
        elements: &[Element],
        unit: Unit,
        context: &'a CallContext<'a>,
    ) -> ApiResult<Self> {
        // SAFETY: the pointer contract.
        let raw = unsafe { borrow_value(potential, name) }?;
        // SAFETY: the pointer contract.
        let xtb = match (raw.callback, unsafe { raw.xtb.as_ref() }) {
            (Some(_), None) => None,
            (None, Some(xtb)) if xtb.elements == elements => Some(lock_handle(&xtb.calculator, "xtb")?),
            (None, Some(_)) => return reject_argument(format!("{name}.xtb was created for other atoms")),
            _ => return reject_argument(format!("{name} must have exactly one of callback and xtb")),
        };
        Ok(Self { raw, xtb, context, unit, gradient_count: 0 })
    }

    /// `None` for NULL.
    pub unsafe fn new_optional(
        potential: *const oard_potential,
        name: &str,
        elements: &[Element],
        unit: Unit,
        context: &'a CallContext<'a>,
    ) -> ApiResult<Option<Self>> {
        // SAFETY: the pointer contract.
        (!potential.is_null())
            .then(|| unsafe { Self::new(potential, name, elements, unit, context) })
            .transpose()
    }

    fn is_stop_requested(&self) -> bool {
        let mut result = 0;
        if let Some(should_stop) = self.raw.should_stop {
            // SAFETY: the host's function, called as the header declares it.
            self.context.host.run(|| result = unsafe { should_stop(self.raw.user_data) });
        }
        result != 0
    }

    fn run_callback(&self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        let callback = self.raw.callback.expect("a potential without xtb has a callback");
        let coordinates = convert_to_unit(positions, self.unit);
        let (mut energy, mut gradient) = (f64::NAN, vec![[0.0; 3]; coordinates.len()]);
        let mut status = OARD_CALLBACK_FAILED;
        self.context.host.run(|| {
            let (user_data, atom_count) = (self.raw.user_data, coordinates.len());
            // SAFETY: the host's function, called as the header declares it, with arrays of `atom_count` rows.
            status = unsafe {
                callback(user_data, atom_count, coordinates.as_ptr(), &raw mut energy, gradient.as_mut_ptr())
            };
        });
        match status {
            OARD_CALLBACK_OK => Ok(Evaluation::new(energy, &gradient, self.unit)),
            OARD_CALLBACK_STOP => {
                self.context.is_stopped.set(true);
                Err(PotentialError::Stopped)
            }
            _ => Err(PotentialError::Failed(format!("the callback returned {status}"))),
        }
    }
}

impl Potential for HostPotential<'_> {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        if self.context.is_stopped.get() || self.is_stop_requested() {
            self.context.is_stopped.set(true);
            return Err(PotentialError::Stopped);
        }
        self.gradient_count += 1;
        match &mut self.xtb {
            Some(xtb) => xtb.evaluate(positions),
            None => self.run_callback(positions),
        }
    }

    fn reset_guess(&mut self) {
        if let Some(xtb) = &mut self.xtb {
            xtb.reset_guess();
        }
        if let Some(reset_guess) = self.raw.reset_guess {
            // SAFETY: the host's function, called as the header declares it.
            self.context.host.run(|| unsafe { reset_guess(self.raw.user_data) });
        }
    }
}

/// Creates the GFN2-xTB potential for the atoms, charge and spin of `system`. `solvent` names an implicit
/// solvent, or is NULL for the gas phase. It loads tblite or libxtb, or the file that the environment
/// variable `OARD_XTB_LIBRARY` names. Free the result with `oard_free_xtb`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_create_xtb(
    system: *const oard_system,
    solvent: *const c_char,
    xtb: *mut *mut oard_xtb,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let xtb = reset_handle_output(xtb, "xtb")?;
        let stated = read_system(system)?.0;
        let state = stated.resolve_state(StatedState::default())?;
        let solvent = borrow_string(solvent).map(|name| name.to_string_lossy().into_owned());
        *xtb = create_handle(oard_xtb::new(stated.structure.elements(), state, solvent)?);
        Ok(())
    })
}

/// Computes `*energy` in Hartree and `gradient[atoms][3]` in Hartree per `unit`, at `coordinates[atoms][3]`
/// in `unit`. The SCF starts from the last wavefunction. If it fails, the status is `OARD_SEARCH_FAILED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_evaluate_xtb(
    xtb: *mut oard_xtb,
    unit: oard_unit,
    atoms: usize,
    coordinates: *const [f64; 3],
    energy: *mut f64,
    gradient: *mut [f64; 3],
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe {
        let (xtb, unit) = (borrow_value(xtb, "xtb")?, read_unit(unit, "unit")?);
        if atoms != xtb.elements.len() {
            return reject_argument(format!("atoms is {atoms}, but xtb has {}", xtb.elements.len()));
        }
        let positions = convert_to_points(borrow_array(coordinates, atoms, "coordinates")?, unit);
        let evaluation = lock_handle(&xtb.calculator, "xtb")?.evaluate(&positions).map_err(Failure::from)?;
        borrow_output(energy, "energy")?.write(evaluation.energy);
        write_array(gradient, atoms, "gradient", &evaluation.to_gradient(unit))
    })
}

/// Frees an xTB potential.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_free_xtb(xtb: *mut oard_xtb) {
    // SAFETY: the pointer contract.
    unsafe { free_handle(xtb) }
}
