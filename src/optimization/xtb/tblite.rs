//! The C API of tblite, as in its headers `tblite/*.h`.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use libloading::Library;

use super::library::{Handle, declare_functions, lock_mutex, read_message};
use super::{Calculation, Molecule, SCF_ACCURACY, ScfParameters, XtbMethod};
use crate::chemistry::Unit;
use crate::optimization::Evaluation;

/// 0.7.0, as `10000 * major + 100 * minor + patch`. Earlier versions have other signatures.
const MIN_VERSION: c_int = 700;
/// In Hartree/K, the value that tblite uses.
const BOLTZMANN_CONSTANT: f64 = 3.166_808_578_545_117e-6;
/// Values of `tblite_solvation_param` and `tblite_ref_solvation_state`.
const ALPB_GFN1: c_int = 11;
const ALPB_GFN2: c_int = 12;
const SOLVATION_FREE_ENERGY: c_int = 1;

#[rustfmt::skip]
pub const SOLVENTS: [&str; 24] = [
    "acetone", "acetonitrile", "aniline", "benzaldehyde", "benzene", "ch2cl2", "chcl3", "cs2", "dioxane", "dmf",
    "dmso", "ethanol", "ether", "ethylacetate", "furane", "hexadecane", "hexane", "methanol", "nitromethane",
    "octanol", "phenol", "thf", "toluene", "water",
];

/// Serialises the set-up, in which gfortran keeps string lengths in static variables.
static SETUP_LOCK: Mutex<()> = Mutex::new(());

declare_functions! {
    Version,
    get_version = "tblite_get_version": fn() -> c_int;
}

declare_functions! {
    Functions,
    new_error = "tblite_new_error": fn() -> Handle;
    delete_error = "tblite_delete_error": fn(*mut Handle);
    check_error = "tblite_check_error": fn(Handle) -> c_int;
    get_error = "tblite_get_error": fn(Handle, *mut c_char, *const c_int);
    clear_error = "tblite_clear_error": fn(Handle);
    new_context = "tblite_new_context": fn() -> Handle;
    delete_context = "tblite_delete_context": fn(*mut Handle);
    check_context = "tblite_check_context": fn(Handle) -> c_int;
    get_context_error = "tblite_get_context_error": fn(Handle, *mut c_char, *const c_int);
    set_verbosity = "tblite_set_context_verbosity": fn(Handle, c_int);
    set_logger = "tblite_set_context_logger": fn(Handle, extern "C" fn(Handle, *mut c_char, c_int, Handle), Handle);
    new_structure = "tblite_new_structure":
        fn(Handle, c_int, *const c_int, *const [f64; 3], *const f64, *const c_int, *const f64, *const bool) -> Handle;
    delete_structure = "tblite_delete_structure": fn(*mut Handle);
    update_geometry = "tblite_update_structure_geometry": fn(Handle, Handle, *const [f64; 3], *const f64);
    new_gfn1_calculator = "tblite_new_gfn1_calculator": fn(Handle, Handle, *const c_void) -> Handle;
    new_gfn2_calculator = "tblite_new_gfn2_calculator": fn(Handle, Handle, *const c_void) -> Handle;
    delete_calculator = "tblite_delete_calculator": fn(*mut Handle);
    set_accuracy = "tblite_set_calculator_accuracy": fn(Handle, Handle, f64);
    set_max_iterations = "tblite_set_calculator_max_iter": fn(Handle, Handle, c_int);
    set_damping = "tblite_set_calculator_mixer_damping": fn(Handle, Handle, f64);
    set_temperature = "tblite_set_calculator_temperature": fn(Handle, Handle, f64);
    new_spin_polarization = "tblite_new_spin_polarization": fn(Handle, Handle, Handle, f64) -> Handle;
    new_solvation = "tblite_new_alpb_solvation_solvent": fn(Handle, Handle, *const c_char, c_int, c_int) -> Handle;
    push_container = "tblite_calculator_push_back": fn(Handle, Handle, *mut Handle);
    new_result = "tblite_new_result": fn() -> Handle;
    delete_result = "tblite_delete_result": fn(*mut Handle);
    run_single_point = "tblite_get_singlepoint": fn(Handle, Handle, Handle, Handle);
    get_energy = "tblite_get_result_energy": fn(Handle, Handle, *mut f64);
    get_gradient = "tblite_get_result_gradient": fn(Handle, Handle, *mut [f64; 3]);
    get_orbital_count = "tblite_get_result_number_of_orbitals": fn(Handle, Handle, *mut c_int);
    get_occupations = "tblite_get_result_orbital_occupations": fn(Handle, Handle, *mut f64);
}

impl Functions {
    /// `None` if `library` is not tblite; an error if it is an unsupported version.
    pub fn load(library: &Library) -> Option<Result<Self, String>> {
        // SAFETY: the function takes no argument and returns a constant.
        let version = unsafe { (Version::resolve(library).ok()?.get_version)() };
        if version < MIN_VERSION {
            return Some(Err(format!(
                "it is tblite 0.{}, but 0.{} or later is needed",
                version / 100,
                MIN_VERSION / 100
            )));
        }
        Some(Self::resolve(library).map_err(|error| error.to_string()))
    }
}

extern "C" fn discard_log_message(_error: Handle, _message: *mut c_char, _length: c_int, _user_data: Handle) {
}

pub struct TbliteCalculation {
    functions: &'static Functions,
    error: Handle,
    context: Handle,
    structure: Handle,
    calculator: Handle,
    result: Handle,
}

// SAFETY: the handles own heap objects that no other instance shares, and are not tied to a thread.
unsafe impl Send for TbliteCalculation {}

impl TbliteCalculation {
    pub fn new(
        functions: &'static Functions,
        molecule: &Molecule,
        coordinates: &[[f64; 3]],
    ) -> Result<Self, String> {
        let _lock = lock_mutex(&SETUP_LOCK);
        let Molecule { atomic_numbers, charge, unpaired_count, method, solvent } = molecule;
        let (new_calculator, solvation_model) = match method {
            XtbMethod::Gfn1 => (functions.new_gfn1_calculator, ALPB_GFN1),
            XtbMethod::Gfn2 => (functions.new_gfn2_calculator, ALPB_GFN2),
        };
        // SAFETY: each handle is checked before it is used, `coordinates` has one row for each atomic number,
        // and the null pointers are optional arguments.
        unsafe {
            let mut this = Self {
                functions,
                error: (functions.new_error)(),
                context: (functions.new_context)(),
                structure: null_mut(),
                calculator: null_mut(),
                result: (functions.new_result)(),
            };
            (functions.set_verbosity)(this.context, 0);
            (functions.set_logger)(this.context, discard_log_message, null_mut());
            this.structure = (functions.new_structure)(
                this.error,
                atomic_numbers.len() as c_int,
                atomic_numbers.as_ptr(),
                coordinates.as_ptr(),
                charge,
                unpaired_count,
                null(),
                null(),
            );
            this.take_error()?;
            this.calculator = new_calculator(this.context, this.structure, null());
            this.take_error()?;
            (functions.set_accuracy)(this.context, this.calculator, SCF_ACCURACY);
            // Without spin polarisation most radical reactions have no barrier.
            if *unpaired_count > 0 {
                let mut container =
                    (functions.new_spin_polarization)(this.context, this.structure, this.calculator, 1.0);
                this.take_error()?;
                (functions.push_container)(this.context, this.calculator, &mut container);
            }
            if let Some(solvent) = solvent {
                let mut container = (functions.new_solvation)(
                    this.error,
                    this.structure,
                    solvent.as_ptr(),
                    solvation_model,
                    SOLVATION_FREE_ENERGY,
                );
                this.take_error()?;
                (functions.push_container)(this.context, this.calculator, &mut container);
            }
            this.take_error()?;
            Ok(this)
        }
    }

    /// Returns and clears the pending errors.
    fn take_error(&self) -> Result<(), String> {
        let Self { functions, error, context, .. } = *self;
        let mut messages = Vec::new();
        // SAFETY: both handles are live, and `read_message` passes a buffer with its capacity.
        unsafe {
            if (functions.check_error)(error) != 0 {
                messages
                    .push(read_message(|buffer, capacity| (functions.get_error)(error, buffer, capacity)));
                (functions.clear_error)(error);
            }
            while (functions.check_context)(context) != 0 {
                messages.push(read_message(|buffer, capacity| {
                    (functions.get_context_error)(context, buffer, capacity)
                }));
            }
        }
        if messages.is_empty() { Ok(()) } else { Err(format!("tblite: {}", messages.join("; "))) }
    }
}

impl Calculation for TbliteCalculation {
    fn run_scf(&mut self, coordinates: &[[f64; 3]], parameters: ScfParameters) -> Result<Evaluation, String> {
        let Self { functions, error, context, structure, calculator, result } = *self;
        let (mut energy, mut gradient) = (0.0, vec![[0.0; 3]; coordinates.len()]);
        // SAFETY: the handles are live, and `coordinates` and `gradient` have one row for each atom.
        unsafe {
            (functions.set_temperature)(context, calculator, BOLTZMANN_CONSTANT * parameters.temperature);
            (functions.set_damping)(context, calculator, parameters.damping);
            (functions.set_max_iterations)(context, calculator, parameters.max_iteration_count);
            (functions.update_geometry)(error, structure, coordinates.as_ptr(), null());
            self.take_error()?;
            (functions.run_single_point)(context, structure, calculator, result);
            self.take_error()?;
            (functions.get_energy)(error, result, &mut energy);
            (functions.get_gradient)(error, result, gradient.as_mut_ptr());
        }
        self.take_error()?;
        Ok(Evaluation::new(energy, &gradient, Unit::Bohr))
    }

    fn discard_wavefunction(&mut self) {
        // SAFETY: the handle is live, and is replaced at once.
        unsafe {
            (self.functions.delete_result)(&mut self.result);
            self.result = (self.functions.new_result)();
        }
    }

    fn read_occupations(&self) -> Vec<f64> {
        let mut orbital_count = 0;
        // SAFETY: the handles are live, and the buffer has the shape [2][orbital_count] that tblite fills.
        let occupations = unsafe {
            (self.functions.get_orbital_count)(self.error, self.result, &mut orbital_count);
            let mut occupations = vec![0.0; 2 * orbital_count as usize];
            (self.functions.get_occupations)(self.error, self.result, occupations.as_mut_ptr());
            occupations
        };
        let (alpha, beta) = occupations.split_at(orbital_count as usize);
        alpha.iter().zip(beta).map(|(alpha, beta)| alpha + beta).collect()
    }
}

impl Drop for TbliteCalculation {
    fn drop(&mut self) {
        // SAFETY: each handle is live or null, which the delete functions accept.
        unsafe {
            (self.functions.delete_result)(&mut self.result);
            (self.functions.delete_calculator)(&mut self.calculator);
            (self.functions.delete_structure)(&mut self.structure);
            (self.functions.delete_context)(&mut self.context);
            (self.functions.delete_error)(&mut self.error);
        }
    }
}
