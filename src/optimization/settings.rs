//! What an optimisation searches for, and when it ends.

use crate::chemistry::{Bond, Element, Point, Unit};
use crate::error::{Result, bail};
use crate::hessian::{Constraint, Hessian, System, check_points, check_positions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Minimum,
    /// A first-order saddle.
    Saddle,
}

/// A bound on the largest Cartesian component of the gradient. Frozen atoms, constraint forces, and the
/// net force and torque are left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GradientTolerance(pub(crate) f64);

impl GradientTolerance {
    /// `value` is in Hartree per `unit`.
    pub fn new(value: f64, unit: Unit) -> Self {
        Self(value / unit.in_angstrom())
    }

    /// The bound in Hartree per `unit`.
    pub fn to_value(self, unit: Unit) -> f64 {
        self.0 * unit.in_angstrom()
    }

    pub(crate) fn check(self) -> Result<()> {
        if !(self.0.is_finite() && self.0 > 0.0) {
            bail!("gradient_tolerance is {} Hartree/Bohr, but must be positive", self.to_value(Unit::Bohr));
        }
        Ok(())
    }
}

/// 4.5e-4 Hartree/Bohr, as in Gaussian and geomeTRIC.
impl Default for GradientTolerance {
    fn default() -> Self {
        Self::new(4.5e-4, Unit::Bohr)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub target: Target,
    /// The pairs of atoms whose bonds break or form.
    pub changing_bonds: Vec<Bond>,
    /// The Cartesian direction in which a saddle search goes uphill, of any length. Without it the
    /// search follows the lowest mode.
    pub mode: Option<Vec<Point>>,
    /// The Hessian at the starting geometry, in place of the model Hessian.
    pub hessian: Option<Hessian>,
    pub frozen_atoms: Vec<usize>,
    /// The starting geometry is first moved to satisfy them, without an energy.
    pub constraints: Vec<Constraint>,
    pub gradient_tolerance: GradientTolerance,
    /// In Å: if given, the next step must also move no atom further than this.
    pub displacement_tolerance: Option<f64>,
    /// The limit on evaluations, the failed ones included.
    pub max_gradient_count: usize,
    /// In Å: if given, the search fails once a changing bond is this far from its starting length.
    pub max_bond_drift: Option<f64>,
}

impl Settings {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            changing_bonds: Vec::new(),
            mode: None,
            hessian: None,
            frozen_atoms: Vec::new(),
            constraints: Vec::new(),
            gradient_tolerance: GradientTolerance::default(),
            displacement_tolerance: None,
            max_gradient_count: 200,
            max_bond_drift: None,
        }
    }

    /// Checks the settings against `elements` and `positions`.
    pub(crate) fn build_system(&self, elements: &[Element], positions: &[Point]) -> Result<System> {
        let system = System::new(elements, &self.changing_bonds, &self.frozen_atoms, &self.constraints)?;
        check_positions(positions, elements.len())?;
        if let Some(mode) = &self.mode {
            check_points("mode", mode, elements.len())?;
        }
        if let Some(hessian) = self.hessian.as_ref().filter(|hessian| hessian.atom_count() != elements.len())
        {
            bail!("hessian is for {} atoms, but there are {}", hessian.atom_count(), elements.len());
        }
        self.gradient_tolerance.check()?;
        let lengths = [
            ("displacement_tolerance", self.displacement_tolerance),
            ("max_bond_drift", self.max_bond_drift),
        ];
        for (name, length) in lengths {
            if let Some(length) = length.filter(|length| length.is_nan() || *length <= 0.0) {
                bail!("{name} is {length} Å, but must be positive");
            }
        }
        if self.max_gradient_count == 0 {
            bail!("max_gradient_count is 0, but must be at least 1");
        }
        Ok(system)
    }
}
