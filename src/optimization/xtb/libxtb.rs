//! The C API of libxtb, as in its header `xtb.h`.

use std::ffi::{c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use libloading::Library;

use super::library::{Handle, declare_functions, lock_mutex, read_message};
use super::{Calculation, Molecule, SCF_ACCURACY, ScfParameters, XtbMethod};
use crate::chemistry::Unit;
use crate::optimization::Evaluation;

/// `XTB_VERBOSITY_MUTED`.
const MUTED: c_int = 0;

#[rustfmt::skip]
pub const SOLVENTS: [&str; 14] = [
    "acetone", "acetonitrile", "benzene", "ch2cl2", "chcl3", "cs2", "dmf", "dmso", "ether", "hexane", "methanol",
    "thf", "toluene", "water",
];

/// libxtb keeps parameters and timers in global variables, so one thread at a time may compute.
static LIBRARY_LOCK: Mutex<()> = Mutex::new(());

declare_functions! {
    Functions,
    new_environment = "xtb_newEnvironment": fn() -> Handle;
    delete_environment = "xtb_delEnvironment": fn(*mut Handle);
    check_environment = "xtb_checkEnvironment": fn(Handle) -> c_int;
    get_error = "xtb_getError": fn(Handle, *mut c_char, *const c_int);
    set_verbosity = "xtb_setVerbosity": fn(Handle, c_int);
    new_molecule = "xtb_newMolecule": fn(
        Handle, *const c_int, *const c_int, *const [f64; 3], *const f64, *const c_int, *const f64, *const bool
    ) -> Handle;
    delete_molecule = "xtb_delMolecule": fn(*mut Handle);
    update_molecule = "xtb_updateMolecule": fn(Handle, Handle, *const [f64; 3], *const f64);
    new_calculator = "xtb_newCalculator": fn() -> Handle;
    delete_calculator = "xtb_delCalculator": fn(*mut Handle);
    load_gfn1 = "xtb_loadGFN1xTB": fn(Handle, Handle, Handle, *const c_char);
    load_gfn2 = "xtb_loadGFN2xTB": fn(Handle, Handle, Handle, *const c_char);
    set_solvent = "xtb_setSolvent": fn(Handle, Handle, *const c_char, *const c_int, *const f64, *const c_int);
    set_accuracy = "xtb_setAccuracy": fn(Handle, Handle, f64);
    set_max_iterations = "xtb_setMaxIter": fn(Handle, Handle, c_int);
    set_temperature = "xtb_setElectronicTemp": fn(Handle, Handle, f64);
    new_results = "xtb_newResults": fn() -> Handle;
    delete_results = "xtb_delResults": fn(*mut Handle);
    run_single_point = "xtb_singlepoint": fn(Handle, Handle, Handle, Handle);
    get_energy = "xtb_getEnergy": fn(Handle, Handle, *mut f64);
    get_gradient = "xtb_getGradient": fn(Handle, Handle, *mut [f64; 3]);
    get_orbital_count = "xtb_getNao": fn(Handle, Handle, *mut c_int);
    get_occupations = "xtb_getOrbitalOccupations": fn(Handle, Handle, *mut f64);
}

impl Functions {
    /// `None` if `library` is not libxtb.
    pub fn load(library: &Library) -> Option<Self> {
        Self::resolve(library).ok()
    }
}

pub struct LibxtbCalculation {
    functions: &'static Functions,
    environment: Handle,
    molecule: Handle,
    calculator: Handle,
    results: Handle,
}

// SAFETY: the handles own heap objects that no other instance shares, and are not tied to a thread.
unsafe impl Send for LibxtbCalculation {}

impl LibxtbCalculation {
    pub fn new(
        functions: &'static Functions,
        molecule: &Molecule,
        coordinates: &[[f64; 3]],
    ) -> Result<Self, String> {
        let _lock = lock_mutex(&LIBRARY_LOCK);
        let Molecule { atomic_numbers, charge, unpaired_count, method, solvent } = molecule;
        let load_method = match method {
            XtbMethod::Gfn1 => functions.load_gfn1,
            XtbMethod::Gfn2 => functions.load_gfn2,
        };
        // SAFETY: each handle is checked before it is used, `coordinates` has one row for each atomic number,
        // and the null pointers are optional arguments.
        unsafe {
            let mut this = Self {
                functions,
                environment: (functions.new_environment)(),
                molecule: null_mut(),
                calculator: (functions.new_calculator)(),
                results: (functions.new_results)(),
            };
            (functions.set_verbosity)(this.environment, MUTED);
            this.molecule = (functions.new_molecule)(
                this.environment,
                &(atomic_numbers.len() as c_int),
                atomic_numbers.as_ptr(),
                coordinates.as_ptr(),
                charge,
                unpaired_count,
                null(),
                null(),
            );
            this.take_error()?;
            load_method(this.environment, this.molecule, this.calculator, null());
            this.take_error()?;
            (functions.set_accuracy)(this.environment, this.calculator, SCF_ACCURACY);
            if let Some(solvent) = solvent {
                (functions.set_solvent)(
                    this.environment,
                    this.calculator,
                    solvent.as_ptr(),
                    null(),
                    null(),
                    null(),
                );
            }
            this.take_error()?;
            Ok(this)
        }
    }

    /// Returns and clears the pending errors.
    fn take_error(&self) -> Result<(), String> {
        let Self { functions, environment, .. } = *self;
        // SAFETY: the handle is live, and `read_message` passes a buffer with its capacity.
        unsafe {
            if (functions.check_environment)(environment) == 0 {
                return Ok(());
            }
            let message =
                read_message(|buffer, capacity| (functions.get_error)(environment, buffer, capacity));
            Err(format!("libxtb: {message}"))
        }
    }
}

impl Calculation for LibxtbCalculation {
    fn run_scf(&mut self, coordinates: &[[f64; 3]], parameters: ScfParameters) -> Result<Evaluation, String> {
        let _lock = lock_mutex(&LIBRARY_LOCK);
        let Self { functions, environment, molecule, calculator, results } = *self;
        let (mut energy, mut gradient) = (0.0, vec![[0.0; 3]; coordinates.len()]);
        // SAFETY: the handles are live, and `coordinates` and `gradient` have one row for each atom.
        unsafe {
            (functions.set_temperature)(environment, calculator, parameters.temperature);
            (functions.set_max_iterations)(environment, calculator, parameters.max_iteration_count);
            (functions.update_molecule)(environment, molecule, coordinates.as_ptr(), null());
            self.take_error()?;
            (functions.run_single_point)(environment, molecule, calculator, results);
            self.take_error()?;
            (functions.get_energy)(environment, results, &mut energy);
            (functions.get_gradient)(environment, results, gradient.as_mut_ptr());
        }
        self.take_error()?;
        Ok(Evaluation::new(energy, &gradient, Unit::Bohr))
    }

    fn discard_wavefunction(&mut self) {
        // SAFETY: the handle is live, and is replaced at once.
        unsafe {
            (self.functions.delete_results)(&mut self.results);
            self.results = (self.functions.new_results)();
        }
    }

    fn read_occupations(&self) -> Vec<f64> {
        let mut orbital_count = 0;
        // SAFETY: the handles are live, and the buffer has one value for each orbital.
        unsafe {
            (self.functions.get_orbital_count)(self.environment, self.results, &mut orbital_count);
            let mut occupations = vec![0.0; orbital_count as usize];
            (self.functions.get_occupations)(self.environment, self.results, occupations.as_mut_ptr());
            occupations
        }
    }
}

impl Drop for LibxtbCalculation {
    fn drop(&mut self) {
        // SAFETY: each handle is live or null, which the delete functions accept.
        unsafe {
            (self.functions.delete_results)(&mut self.results);
            (self.functions.delete_calculator)(&mut self.calculator);
            (self.functions.delete_molecule)(&mut self.molecule);
            (self.functions.delete_environment)(&mut self.environment);
        }
    }
}
