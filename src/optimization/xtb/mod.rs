//! GFN-xTB as a [`Potential`], from tblite or libxtb loaded at run time.

mod library;
mod libxtb;
mod tblite;

use std::ffi::CString;

use itertools::Itertools;

use super::potential::{Evaluation, Potential, PotentialError, convert_to_unit};
use crate::chemistry::{Element, Point, State, Unit, check_atom_count};
use crate::error::{Error, bail};
use crate::hessian::check_positions;
pub use library::{XtbBackend, XtbLibrary};

/// The factor on the SCF thresholds, which gives gradients to about 2e-5 Hartree/Bohr. Ten times that
/// would save only a tenth of the time.
const SCF_ACCURACY: f64 = 1.0;
/// In kelvin: the electronic temperature of GFN-xTB.
const ELECTRONIC_TEMPERATURE: f64 = 300.0;

/// The parameters of one SCF.
#[derive(Clone, Copy)]
struct ScfParameters {
    /// In kelvin.
    temperature: f64,
    /// The fraction of the new density that the mixer takes. libxtb ignores it.
    damping: f64,
    max_iteration_count: i32,
}

const DEFAULT_SCF: ScfParameters =
    ScfParameters { temperature: ELECTRONIC_TEMPERATURE, damping: 0.4, max_iteration_count: 80 };
const DAMPED_SCF: ScfParameters = ScfParameters { damping: 0.15, max_iteration_count: 200, ..DEFAULT_SCF };
/// After a failed SCF: sequences that start from a fresh guess, each SCF restarting from the one before.
const SCF_RETRIES: [&[ScfParameters]; 2] = [
    &[DEFAULT_SCF],
    &[
        ScfParameters { temperature: 5000.0, ..DAMPED_SCF },
        ScfParameters { temperature: 1200.0, ..DAMPED_SCF },
        DAMPED_SCF,
    ],
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum XtbMethod {
    Gfn1,
    #[default]
    Gfn2,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct XtbSettings {
    pub state: State,
    pub method: XtbMethod,
    /// One of [`XtbLibrary::solvent_names`], in any letter case: ALPB with tblite, GBSA with libxtb.
    pub solvent: Option<String>,
    /// The OpenMP threads of one evaluation.
    pub thread_count: usize,
}

impl XtbSettings {
    /// GFN2-xTB in the gas phase, on one thread.
    pub fn new(state: State) -> Self {
        Self { state, method: XtbMethod::Gfn2, solvent: None, thread_count: 1 }
    }
}

/// What a library needs to set up a calculation.
struct Molecule {
    atomic_numbers: Vec<i32>,
    charge: f64,
    unpaired_count: i32,
    method: XtbMethod,
    solvent: Option<CString>,
}

/// The handles of one molecule in a library, with its last wavefunction. Coordinates are in Bohr.
trait Calculation: Send {
    fn run_scf(&mut self, coordinates: &[[f64; 3]], parameters: ScfParameters) -> Result<Evaluation, String>;
    fn discard_wavefunction(&mut self);
    /// The occupation of each spatial orbital in the last SCF, from 0 to 2.
    fn read_occupations(&self) -> Vec<f64>;
}

/// GFN-xTB for one set of atoms. Each SCF restarts from the last wavefunction, and a failed one is retried.
/// With tblite, open shells are spin-polarised. Instances on different threads are independent.
pub struct Xtb {
    library: &'static XtbLibrary,
    molecule: Molecule,
    thread_count: usize,
    calculation: Option<Box<dyn Calculation>>,
    has_wavefunction: bool,
}

/// Checks the parity of `state`, and that the valence basis can hold it.
fn check_state(elements: &[Element], State { charge, multiplicity }: State) -> Result<(), Error> {
    let sum =
        |count: fn(Element) -> usize| elements.iter().map(|&element| count(element) as i64).sum::<i64>();
    let (charge, unpaired_count) = (i64::from(charge), i64::from(multiplicity) - 1);
    let electron_count = sum(|element| element.number().into()) - charge;
    // A d or f block atom has 3 to 11 valence electrons, or 2 in group 12. No atom has more than s, p and d shells.
    let min_valence_count = sum(|element| element.valence_electrons().unwrap_or(2)) - charge;
    let max_valence_count = sum(|element| element.valence_electrons().unwrap_or(11)) - charge;
    let orbital_count = sum(|element| match element.number() {
        1 => 1,
        2..=9 => 4,
        _ => 9,
    });
    if !(0..=max_valence_count).contains(&unpaired_count)
        || min_valence_count + unpaired_count > 2 * orbital_count
        || (electron_count - unpaired_count) % 2 != 0
    {
        bail!(
            "xTB cannot have charge {charge} with multiplicity {multiplicity} ({electron_count} electrons)"
        );
    }
    Ok(())
}

impl Xtb {
    /// Uses the library of [`XtbLibrary::find`].
    pub fn new(elements: &[Element], settings: &XtbSettings) -> Result<Self, Error> {
        Self::with_library(XtbLibrary::find()?, elements, settings)
    }

    pub fn with_library(
        library: &'static XtbLibrary,
        elements: &[Element],
        settings: &XtbSettings,
    ) -> Result<Self, Error> {
        check_atom_count(elements.len())?;
        let atomic_numbers = elements.iter().map(|element| i32::from(element.number())).collect_vec();
        check_state(elements, settings.state)?;
        if settings.thread_count == 0 {
            bail!("thread_count is 0, but must be at least 1");
        }
        let solvent = settings.solvent.as_deref().map(|name| library.resolve_solvent(name)).transpose()?;
        let molecule = Molecule {
            atomic_numbers,
            charge: settings.state.charge.into(),
            unpaired_count: settings.state.multiplicity as i32 - 1,
            method: settings.method,
            solvent,
        };
        Ok(Self {
            library,
            molecule,
            thread_count: settings.thread_count,
            calculation: None,
            has_wavefunction: false,
        })
    }

    pub fn library(&self) -> &'static XtbLibrary {
        self.library
    }

    /// Whether the energy has the spin-polarisation term, as open shells have with tblite.
    pub fn is_spin_polarized(&self) -> bool {
        self.molecule.unpaired_count > 0 && self.library.backend() == XtbBackend::Tblite
    }

    /// The unpaired electrons beyond those of the multiplicity at the last evaluation, from the fractional
    /// orbital occupations: 0 for a normal molecule, 2 for a diradical that is computed as a singlet.
    pub fn count_excess_unpaired_electrons(&self) -> Option<f64> {
        let occupations = self.calculation.as_ref().filter(|_| self.has_wavefunction)?.read_occupations();
        let unpaired: f64 = occupations.iter().map(|&occupation| occupation.min(2.0 - occupation)).sum();
        Some(unpaired - f64::from(self.molecule.unpaired_count))
    }

    fn run_scf_with_retries(&mut self, coordinates: &[[f64; 3]]) -> Result<Evaluation, String> {
        let calculation = match &mut self.calculation {
            Some(calculation) => calculation,
            empty => empty.insert(self.library.create_calculation(&self.molecule, coordinates)?),
        };
        let mut run = |is_fresh: bool, sequence: &[ScfParameters]| {
            if is_fresh {
                calculation.discard_wavefunction();
            }
            let mut results = sequence.iter().map(|&parameters| calculation.run_scf(coordinates, parameters));
            let evaluation = results.try_fold(None, |_, result| result.map(Some))?;
            evaluation.filter(Evaluation::is_finite).ok_or_else(|| "the SCF result is not finite".to_owned())
        };
        let mut result = if self.has_wavefunction { run(false, &[DEFAULT_SCF]) } else { Err(String::new()) };
        for sequence in SCF_RETRIES {
            result = result.or_else(|_| run(true, sequence));
        }
        self.has_wavefunction = result.is_ok();
        result
    }
}

impl Potential for Xtb {
    fn evaluate(&mut self, positions: &[Point]) -> Result<Evaluation, PotentialError> {
        check_positions(positions, self.molecule.atomic_numbers.len())
            .map_err(|error| PotentialError::Failed(error.to_string()))?;
        let _thread_limit = self.library.limit_threads(self.thread_count);
        self.run_scf_with_retries(&convert_to_unit(positions, Unit::Bohr)).map_err(PotentialError::Failed)
    }

    fn reset_guess(&mut self) {
        self.has_wavefunction = false;
    }
}
