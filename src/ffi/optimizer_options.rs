//! The options of a geometry optimization.

use std::ptr;

use itertools::Itertools;

use super::inputs::{oard_system, read_bonds, read_count, read_optional_count, read_system};
use super::pointers::{borrow_array, borrow_optional_array};
use super::status::{ApiResult, guard_call, oard_status, reject_argument};
use super::versioned_struct::VersionedStruct;
use crate::chemistry::Point;
use crate::optimization::{Constraint, Coordinate, GradientTolerance, Hessian, Settings, Target};
use crate::{Structure, Unit};

/// A first-order saddle.
pub const OARD_TARGET_SADDLE: i32 = 0;
pub const OARD_TARGET_MINIMUM: i32 = 1;

/// An internal coordinate that an optimization holds constant.
#[repr(C)]
pub struct oard_constraint {
    /// 2 for a distance, 3 for an angle at the middle atom, 4 for a dihedral angle.
    pub atom_count: i32,
    /// Atom indices, of which the first `atom_count` are used.
    pub atoms: [i32; 4],
    /// Nonzero: move the starting geometry to `value` first. Zero: keep the starting geometry's value.
    pub has_value: i32,
    /// In the length unit, or in degrees.
    pub value: f64,
}

/// Options for an optimization. Initialize them with `oard_optimizer_options_init`.
#[repr(C)]
pub struct oard_optimizer_options {
    pub size: usize,
    /// Default `OARD_TARGET_SADDLE`.
    pub target: i32,
    /// The limit on gradient evaluations, including failed ones. Default 0: 200.
    pub max_gradients: i32,
    /// The convergence threshold for the largest gradient component, in Hartree per length unit.
    /// Default 0: 0.00045 Hartree/Bohr.
    pub gradient_tolerance: f64,
    /// Convergence also requires that the next step moves no atom further than this length. Default 0: off.
    pub displacement_tolerance: f64,
    /// The search fails once a changing bond differs from its starting length by this length. Default 0: off.
    pub max_bond_drift: f64,
    /// The Cartesian direction that a saddle search follows uphill, `[atoms][3]`, such as that of
    /// `oard_guess_mode`. Default NULL: the lowest mode.
    pub mode: *const [f64; 3],
    /// The starting Hessian, `[3 * atoms][3 * atoms]`, in Hartree per squared length unit. It is trusted
    /// as computed. Default NULL: a model Hessian, corrected by one gradient for each changing bond.
    pub hessian: *const f64,
    pub changing_bond_count: usize,
    /// The bonds that break or form, `[changing_bond_count][2]`, as atom indices.
    pub changing_bonds: *const [i32; 2],
    pub frozen_atom_count: usize,
    /// The indices of atoms that don't move, `[frozen_atom_count]`.
    pub frozen_atoms: *const i32,
    pub constraint_count: usize,
    /// `[constraint_count]`.
    pub constraints: *const oard_constraint,
}

impl VersionedStruct for oard_optimizer_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        target: OARD_TARGET_SADDLE,
        max_gradients: 0,
        gradient_tolerance: 0.0,
        displacement_tolerance: 0.0,
        max_bond_drift: 0.0,
        mode: ptr::null(),
        hessian: ptr::null(),
        changing_bond_count: 0,
        changing_bonds: ptr::null(),
        frozen_atom_count: 0,
        frozen_atoms: ptr::null(),
        constraint_count: 0,
        constraints: ptr::null(),
    };
}

/// Sets the defaults. Call it as `oard_optimizer_options_init(&options, sizeof options)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn oard_optimizer_options_init(
    options: *mut oard_optimizer_options,
    size: usize,
) -> oard_status {
    // SAFETY: the pointer contract.
    guard_call(|| unsafe { VersionedStruct::initialize(options, size) })
}

impl oard_constraint {
    fn read(&self, positions: &[Point], unit: Unit) -> ApiResult<Constraint> {
        let read_atom = |index: usize| match usize::try_from(self.atoms[index]) {
            Ok(atom) if atom < positions.len() => Ok(atom),
            _ => reject_argument(format!(
                "options.constraints has the atom index {}, but there are {} atoms",
                self.atoms[index],
                positions.len()
            )),
        };
        let (coordinate, value) = match self.atom_count {
            2 => (Coordinate::Distance([read_atom(0)?, read_atom(1)?]), self.value * unit.in_angstrom()),
            3 => (Coordinate::Angle([read_atom(0)?, read_atom(1)?, read_atom(2)?]), self.value.to_radians()),
            4 => {
                let atoms = [read_atom(0)?, read_atom(1)?, read_atom(2)?, read_atom(3)?];
                (Coordinate::Dihedral(atoms), self.value.to_radians())
            }
            count => {
                return reject_argument(format!("options.constraints has atom_count {count}, not 2, 3 or 4"));
            }
        };
        Ok(if self.has_value == 0 { coordinate.hold_at(positions) } else { Constraint { coordinate, value } })
    }
}

/// `None` for 0, which selects the default. `value` is in Hartree per `unit`.
pub(super) fn read_gradient_tolerance(value: f64, unit: Unit) -> Option<GradientTolerance> {
    (value != 0.0).then(|| GradientTolerance::new(value, unit))
}

/// The arguments that every optimization and vibrational analysis takes.
pub(super) struct OptimizationInput {
    pub structure: Structure,
    pub unit: Unit,
    pub settings: Settings,
}

impl OptimizationInput {
    pub unsafe fn read(
        system: *const oard_system,
        options: *const oard_optimizer_options,
    ) -> ApiResult<Self> {
        // SAFETY: the pointer contract.
        let ((stated, unit), raw) =
            unsafe { (read_system(system)?, VersionedStruct::read_or_default(options, "options")?) };
        let (structure, atom_count) = (&stated.structure, stated.structure.atom_count());
        // SAFETY: the pointer contract.
        let (mode, hessian, changing_bonds, frozen_atoms, constraints) = unsafe {
            (
                borrow_optional_array(raw.mode, atom_count, "options.mode")?,
                borrow_optional_array(raw.hessian, (3 * atom_count).pow(2), "options.hessian")?,
                read_bonds(raw.changing_bonds, raw.changing_bond_count, "options.changing_bonds")?,
                borrow_array(raw.frozen_atoms, raw.frozen_atom_count, "options.frozen_atoms")?,
                borrow_array(raw.constraints, raw.constraint_count, "options.constraints")?,
            )
        };
        let defaults = Settings::new(match raw.target {
            OARD_TARGET_SADDLE => Target::Saddle,
            OARD_TARGET_MINIMUM => Target::Minimum,
            other => {
                return reject_argument(format!("options.target is {other}, not an OARD_TARGET constant"));
            }
        });
        let read_length = |value: f64| (value != 0.0).then(|| value * unit.in_angstrom());
        let settings = Settings {
            changing_bonds: changing_bonds.into_iter().map(|[i, j]| (i, j)).collect(),
            mode: mode.map(|rows| rows.iter().copied().map(Point::from).collect()),
            hessian: hessian.map(|values| Hessian::new(atom_count, values, unit)).transpose()?,
            frozen_atoms: frozen_atoms
                .iter()
                .map(|&atom| read_count(atom, "options.frozen_atoms"))
                .try_collect()?,
            constraints: constraints.iter().map(|raw| raw.read(&structure.positions, unit)).try_collect()?,
            gradient_tolerance: read_gradient_tolerance(raw.gradient_tolerance, unit).unwrap_or_default(),
            displacement_tolerance: read_length(raw.displacement_tolerance),
            max_gradient_count: read_optional_count(raw.max_gradients, "options.max_gradients")?
                .unwrap_or(defaults.max_gradient_count),
            max_bond_drift: read_length(raw.max_bond_drift),
            ..defaults
        };
        Ok(Self { structure: stated.structure, unit, settings })
    }
}
