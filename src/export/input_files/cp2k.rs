//! CP2K: the dimer method, started along the reaction mode, for an isolated molecule in a cubic cell.
//! An input has one run type, so a preprocessor variable switches it to frequencies.

use itertools::Itertools;

use super::job::{Job, Settings};
use super::{MAX_STEPS, include_if};
use crate::chemistry::State;
use crate::geometry::alignment;

/// The vacuum on each side in Å. The wavelet solver needs the density to vanish at the cell's faces.
const VACUUM: f64 = 5.0;
/// The percentage of each process's memory in which a hybrid functional may store its integrals.
const INTEGRAL_MEMORY_PERCENTAGE: u64 = 50;

pub fn format_input(job: &Job) -> String {
    let Job { settings, state: State { charge, multiplicity }, .. } = job;
    let (title, name, launcher) = (job.format_title(), &settings.name, format_launcher(settings));
    let atoms = job.format_atoms(|isotope| (isotope.mass_number.to_string(), String::new()));
    let open_shell = include_if(job.is_open_shell(), "    UKS\n");
    let (method, kinds) = (format_method(settings), format_kinds(job));
    let mode = job.handover.mode().iter().map(|[x, y, z]| format!("{x:18.6} {y:10.6} {z:10.6}")).join("\n");
    let half_width =
        alignment::center_points(&job.ts.positions).iter().map(|offset| offset.amax()).fold(0.0, f64::max);
    let edge = (2.0 * (half_width + VACUUM)).ceil();
    format!(
        "# {title}
{launcher}# Once it has converged, set this to 1 and run again. Exactly one frequency should be imaginary.
@SET FREQUENCIES 0

&GLOBAL
  PROJECT {name}
  PRINT_LEVEL LOW
@IF ${{FREQUENCIES}} == 0
  RUN_TYPE GEO_OPT
@ENDIF
@IF ${{FREQUENCIES}} == 1
  RUN_TYPE VIBRATIONAL_ANALYSIS
@ENDIF
&END GLOBAL

@IF ${{FREQUENCIES}} == 1
&EXT_RESTART
  RESTART_FILE_NAME {name}-1.restart
  RESTART_DEFAULT F
  RESTART_POS T
&END EXT_RESTART
@ENDIF

&MOTION
  &GEO_OPT
    TYPE TRANSITION_STATE
    OPTIMIZER CG
    MAX_ITER {steps}
    &CG
      &LINE_SEARCH
        TYPE 2PNT
      &END LINE_SEARCH
    &END CG
    &TRANSITION_STATE
      METHOD DIMER
      &DIMER
        DR [angstrom] 0.01
        ANGLE_TOLERANCE [deg] 4.0
        &ROT_OPT
          OPTIMIZER CG
          MAX_ITER 10
          &CG
            &LINE_SEARCH
              TYPE 2PNT
            &END LINE_SEARCH
          &END CG
        &END ROT_OPT
        &DIMER_VECTOR
{mode}
        &END DIMER_VECTOR
      &END DIMER
    &END TRANSITION_STATE
  &END GEO_OPT
&END MOTION

&FORCE_EVAL
  METHOD QUICKSTEP
  &DFT
    CHARGE {charge}
    MULTIPLICITY {multiplicity}
{open_shell}{method}    &SCF
      EPS_SCF 1E-7
      MAX_SCF 40
      &OT
        MINIMIZER DIIS
        PRECONDITIONER FULL_SINGLE_INVERSE
      &END OT
      &OUTER_SCF
        EPS_SCF 1E-7
        MAX_SCF 10
      &END OUTER_SCF
    &END SCF
  &END DFT
  &SUBSYS
    &CELL
      ABC {edge} {edge} {edge}
      PERIODIC NONE
    &END CELL
    &TOPOLOGY
      &CENTER_COORDINATES
      &END CENTER_COORDINATES
    &END TOPOLOGY
    &COORD
{atoms}
    &END COORD
{kinds}  &END SUBSYS
&END FORCE_EVAL
",
        // Conjugate gradients take more steps than a quasi-Newton search.
        steps = 2 * MAX_STEPS
    )
}

/// CP2K takes its process count from the MPI launcher, and has no overall memory limit.
fn format_launcher(settings: &Settings) -> String {
    let cores = settings.cores.map(|cores| format!("# Run with: mpirun -np {cores} cp2k.psmp -i FILE\n"));
    let memory = settings.get_memory_per_core().map(|memory| format!("# Request {memory} MB per process.\n"));
    cores.into_iter().chain(memory).collect()
}

/// Returns the functional of the matching pseudopotentials, and the fraction of exact exchange.
fn get_functional_parameters(functional: &str) -> (&str, f64) {
    match functional {
        "PBE0" => ("PBE", 0.25),
        "B3LYP" => ("BLYP", 0.2),
        pure => (pure, 0.0),
    }
}

fn format_method(settings: &Settings) -> String {
    let Settings { method, solvent, .. } = settings;
    let functional = &method.keyword;
    if !method.takes_basis() {
        return format!("    &QS\n      METHOD {functional}\n    &END QS\n");
    }
    let (_, exchange_fraction) = get_functional_parameters(functional);
    let memory = settings.get_memory_per_core().map_or(String::new(), |memory| {
        let limit = memory * INTEGRAL_MEMORY_PERCENTAGE / 100;
        format!("        &MEMORY\n          MAX_MEMORY {limit}\n        &END MEMORY\n")
    });
    let exchange = include_if(
        exchange_fraction > 0.0,
        format!("      &HF\n        FRACTION {exchange_fraction}\n{memory}      &END HF\n"),
    );
    let dispersion_type = method.select_dispersion_text(["DFTD3", "DFTD3(BJ)", ""]);
    let dispersion = format!(
        "      &VDW_POTENTIAL
        POTENTIAL_TYPE PAIR_POTENTIAL
        &PAIR_POTENTIAL
          TYPE {dispersion_type}
          PARAMETER_FILE_NAME dftd3.dat
          REFERENCE_FUNCTIONAL {functional}
        &END PAIR_POTENTIAL
      &END VDW_POTENTIAL
"
    );
    let dispersion = include_if(method.dispersion.is_some(), dispersion);
    let solvent = solvent.map_or(String::new(), |solvent| {
        format!(
            "    &SCCS\n      METHOD ANDREUSSI\n      DIELECTRIC_CONSTANT {}\n      EPS_SCF 0.03\n    &END SCCS\n",
            solvent.permittivity
        )
    });
    format!(
        "    BASIS_SET_FILE_NAME BASIS_MOLOPT
    BASIS_SET_FILE_NAME GTH_BASIS_SETS
    POTENTIAL_FILE_NAME GTH_POTENTIALS
    &QS
      EPS_DEFAULT 1E-12
    &END QS
    &MGRID
      CUTOFF 500
      REL_CUTOFF 60
    &END MGRID
    &POISSON
      PERIODIC NONE
      POISSON_SOLVER WAVELET
    &END POISSON
    &XC
      &XC_FUNCTIONAL {functional}
      &END XC_FUNCTIONAL
{exchange}{dispersion}    &END XC
{solvent}"
    )
}

/// Returns a `&KIND` section for each element and each isotope that needs one.
fn format_kinds(job: &Job) -> String {
    let (potential, _) = get_functional_parameters(&job.settings.method.keyword);
    let basis = job
        .basis
        .as_ref()
        .map(|basis| format!("      BASIS_SET {basis}\n      POTENTIAL GTH-{potential}\n"))
        .unwrap_or_default();
    let format_kind = |(atom, element)| match job.get_isotope(atom) {
        Some(isotope) => format!(
            "    &KIND {element}{}\n      ELEMENT {element}\n      MASS {:.6}\n{basis}    &END KIND\n",
            isotope.mass_number, isotope.mass
        ),
        None => include_if(!basis.is_empty(), format!("    &KIND {element}\n{basis}    &END KIND\n")),
    };
    job.ts.elements.iter().enumerate().map(format_kind).unique().collect()
}
