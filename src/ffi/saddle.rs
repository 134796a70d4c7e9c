//! A verified saddle from a starting geometry, and its intrinsic reaction coordinate (IRC).

use std::ffi::c_char;

use super::inputs::{list_masses, oard_system, read_optional_count};
use super::optimizer_options::{OptimizationInput, oard_optimizer_options, read_gradient_tolerance};
use super::owned::{Buffers, Owned};
use super::pointers::{borrow_output, reset_handle_output};
use super::potential::{HostPotential, oard_potential};
use super::status::{guard_call, guard_call_with_callbacks, oard_status, reject_argument};
use super::versioned_struct::VersionedStruct;
use crate::optimization::{
    Failure, IrcControl, IrcDirection, IrcEnd, IrcSettings, Potential, Saddle, Sample, convert_to_unit,
    find_saddle, follow_irc, verify_saddle,
};
use crate::{Element, Unit};

/// Along the saddle's `mode`.
pub const OARD_IRC_FORWARD: i32 = 1;
/// Against the saddle's `mode`.
pub const OARD_IRC_REVERSE: i32 = 2;

/// A stationary point with exactly one imaginary frequency. The library owns it and its arrays.
#[repr(C)]
pub struct oard_saddle {
    /// The size of this struct in bytes. Later releases may append fields.
    pub size: usize,
    /// The number of atoms.
    pub atoms: usize,
    /// `[atoms][3]`, in the system's unit.
    pub coordinates: *const [f64; 3],
    /// In Hartree.
    pub energy: f64,
    /// The magnitude of the imaginary frequency, in 1/cm.
    pub imaginary_wavenumber: f64,
    /// The imaginary mode as a normalized Cartesian displacement, `[atoms][3]`, oriented as `options->mode`.
    pub mode: *const [f64; 3],
}

/// What `oard_follow_irc` needs beside the public fields.
struct SaddleContext {
    saddle: Saddle,
    elements: Vec<Element>,
    unit: Unit,
}

/// Options for `oard_follow_irc`. Initialize them with `oard_irc_options_init`.
#[repr(C)]
pub struct oard_irc_options {
    pub size: usize,
    /// The limit on the gradients of the path. Default 0: 60.
    pub max_gradients: i32,
    /// The limit on the gradients of the minimization after it. Default 0: 200.
    pub max_minimization_gradients: i32,
    /// The convergence threshold of that minimization, in Hartree per length unit. Default 0: 0.00045
    /// Hartree/Bohr.
    pub gradient_tolerance: f64,
    /// The longest step, in length units times the square root of a dalton. Default 0: 0.8 Å √Da.
    pub max_step: f64,
}

/// One direction of an IRC, with the minimum at its end. The library owns it and its arrays.
#[repr(C)]
pub struct oard_irc {
    /// The size of this struct in bytes. Later releases may append fields.
    pub size: usize,
    /// The number of atoms.
    pub atoms: usize,
    /// The number of points on the path, of which the first is the saddle.
    pub point_count: usize,
    /// `[point_count][atoms][3]`, in the system's unit.
    pub path: *const [f64; 3],
    /// `[point_count]`, in Hartree.
    pub energies: *const f64,
    /// From the saddle, `[point_count]`, in length units times the square root of a dalton.
    pub arc_lengths: *const f64,
    /// The lowest geometry of the minimization after the path, `[atoms][3]`.
    pub endpoint: *const [f64; 3],
    /// In Hartree.
    pub endpoint_energy: f64,
    /// The number of evaluations, including failed ones.
    pub gradient_count: usize,
    /// Empty if the minimization converged, and otherwise the reason why it did not.
    pub failure: *const c_char,
}

impl VersionedStruct for oard_irc_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        max_gradients: 0,
        max_minimization_gradients: 0,
        gradient_tolerance: 0.0,
        max_step: 0.0,
    };
}

/// Sets the defaults. Call it as `oard_irc_options_init(&options, sizeof options)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_irc_options_init(options: *mut oard_irc_options, size: usize) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe { VersionedStruct::initialize(options, size) })
}

/// The body of `oard_optimize_saddle` and `oard_verify_saddle`.
unsafe fn create_saddle(
    system: *const oard_system,
    potential: *const oard_potential,
    options: *const oard_optimizer_options,
    output: *mut *mut oard_saddle,
    gradient_count: *mut usize,
    search: fn(&mut HostPotential, &OptimizationInput) -> Result<Saddle, Failure>,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call_with_callbacks(|context| unsafe {
        let output = reset_handle_output(output, "saddle")?;
        let gradient_count = borrow_output(gradient_count, "gradient_count")?.write(0);
        let input = OptimizationInput::read(system, options)?;
        let (elements, unit) = (input.structure.elements().to_vec(), input.unit);
        let mut potential = HostPotential::new(potential, "potential", &elements, unit, context)?;
        let result = search(&mut potential, &input);
        *gradient_count = potential.gradient_count;
        let (saddle, mut buffers) = (result?, Buffers::default());
        let view = oard_saddle {
            size: size_of::<oard_saddle>(),
            atoms: elements.len(),
            coordinates: buffers.store_array(convert_to_unit(&saddle.sample.positions, unit)),
            energy: saddle.sample.evaluation.energy,
            imaginary_wavenumber: -saddle.mode.wavenumber,
            mode: buffers.store_array(saddle.mode.displacement.iter().map(|&row| row.into())),
        };
        *output = Owned::create(view, buffers, SaddleContext { saddle, elements, unit });
        Ok(())
    })
}

/// Optimizes the geometry of `system` to a saddle of `potential`, and verifies that it has exactly one
/// imaginary frequency, without a full Hessian. From a second-order saddle it continues downhill.
/// `options` may be NULL. If there is no such saddle, the status is `OARD_SEARCH_FAILED`. In any case
/// `*gradient_count` is set to the number of evaluations. Free the result with `oard_free_saddle`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_optimize_saddle(
    system: *const oard_system,
    potential: *const oard_potential,
    options: *const oard_optimizer_options,
    saddle: *mut *mut oard_saddle,
    gradient_count: *mut usize,
) -> oard_status {
    let search = |potential: &mut HostPotential, input: &OptimizationInput| {
        let structure = &input.structure;
        find_saddle(
            potential,
            structure.elements(),
            &list_masses(&input.structure),
            &structure.positions,
            &input.settings,
        )
    };
    // SAFETY: the pointer contract.
    unsafe { create_saddle(system, potential, options, saddle, gradient_count, search) }
}

/// `oard_optimize_saddle` for a geometry that is already stationary, which it neither moves nor tests for
/// convergence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_verify_saddle(
    system: *const oard_system,
    potential: *const oard_potential,
    options: *const oard_optimizer_options,
    saddle: *mut *mut oard_saddle,
    gradient_count: *mut usize,
) -> oard_status {
    let search = |potential: &mut HostPotential, input: &OptimizationInput| {
        let positions = input.structure.positions.clone();
        let sample = Sample { evaluation: potential.evaluate(&positions)?, positions };
        verify_saddle(
            potential,
            input.structure.elements(),
            &list_masses(&input.structure),
            &sample,
            &input.settings,
        )
    };
    // SAFETY: the pointer contract.
    unsafe { create_saddle(system, potential, options, saddle, gradient_count, search) }
}

/// Frees a saddle from `oard_optimize_saddle` or `oard_verify_saddle`, with its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_free_saddle(saddle: *mut oard_saddle) {
    // SAFETY: the pointer contract: `create_saddle` created it with these types.
    unsafe { Owned::<_, SaddleContext>::free(saddle) }
}

/// Follows the IRC from `saddle` in one `direction`, `OARD_IRC_FORWARD` or `OARD_IRC_REVERSE`, and then
/// minimizes. `saddle` is the pointer that the library returned, not a copy. `options` may be NULL. After a
/// failure or a stop request, the result holds the path so far. Free it with `oard_free_irc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_follow_irc(
    saddle: *const oard_saddle,
    potential: *const oard_potential,
    direction: i32,
    options: *const oard_irc_options,
    irc: *mut *mut oard_irc,
) -> oard_status {
    // SAFETY: the pointer contract: `create_saddle` created `saddle` with these types.
    guard_call_with_callbacks(|context| unsafe {
        let irc = reset_handle_output(irc, "irc")?;
        let SaddleContext { saddle, elements, unit } = Owned::borrow_context(saddle, "saddle")?;
        let direction = match direction {
            OARD_IRC_FORWARD => IrcDirection::Forward,
            OARD_IRC_REVERSE => IrcDirection::Reverse,
            other => return reject_argument(format!("direction is {other}, not an OARD_IRC constant")),
        };
        let (raw, defaults) =
            (oard_irc_options::read_or_default(options, "options")?, IrcSettings::default());
        let settings = IrcSettings {
            max_gradient_count: read_optional_count(raw.max_gradients, "options.max_gradients")?
                .unwrap_or(defaults.max_gradient_count),
            max_minimization_gradient_count: read_optional_count(
                raw.max_minimization_gradients,
                "options.max_minimization_gradients",
            )?
            .unwrap_or(defaults.max_minimization_gradient_count),
            minimization_tolerance: Some(
                read_gradient_tolerance(raw.gradient_tolerance, *unit).unwrap_or_default(),
            ),
            max_step: if raw.max_step == 0.0 { defaults.max_step } else { raw.max_step * unit.in_angstrom() },
            ..defaults
        };
        let mut potential = HostPotential::new(potential, "potential", elements, *unit, context)?;
        let path = follow_irc(&mut potential, saddle, direction, &settings, |_| IrcControl::Continue);
        let failure = match &path.end {
            IrcEnd::Failed(failure @ Failure::Input(_)) => return Err(failure.clone().into()),
            IrcEnd::Failed(failure) => failure.to_string(),
            _ => String::new(),
        };
        let mut buffers = Buffers::default();
        let view = oard_irc {
            size: size_of::<oard_irc>(),
            atoms: elements.len(),
            point_count: path.samples.len(),
            path: buffers
                .store_array(path.samples.iter().flat_map(|point| convert_to_unit(&point.positions, *unit))),
            energies: buffers.store_array(path.samples.iter().map(|point| point.evaluation.energy)),
            arc_lengths: buffers
                .store_array(path.arc_lengths.iter().map(|length| length / unit.in_angstrom())),
            endpoint: buffers.store_array(convert_to_unit(&path.last_sample().positions, *unit)),
            endpoint_energy: path.last_sample().evaluation.energy,
            gradient_count: potential.gradient_count,
            failure: buffers.store_string(&failure),
        };
        *irc = Owned::create(view, buffers, ());
        Ok(())
    })
}

/// Frees an IRC, with its arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_free_irc(irc: *mut oard_irc) {
    // SAFETY: the pointer contract: `oard_follow_irc` created it with these types.
    unsafe { Owned::<_, ()>::free(irc) }
}
