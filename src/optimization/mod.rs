//! Minima, saddles and reaction paths on any [`Potential`].
//!
//! [`Optimizer`] is a reverse-communication state machine; [`optimize`] drives it with a potential.
//! [`find_saddle`] also verifies the result, and [`follow_irc`] descends from it. [`Xtb`] is GFN2-xTB.
//!
//! Positions are in Å, energies in Hartree, gradients in Hartree/Å and masses in daltons. Values in Bohr
//! enter and leave only through functions that take a [`Unit`](crate::Unit). Atom indices count from 0.

mod irc;
mod optimizer;
mod potential;
mod saddle;
mod saved_state;
mod settings;
mod surrogate;
mod trust_region;
mod verification;
mod xtb;

pub use crate::hessian::{
    Constraint, Coordinate, DifferenceScheme, Hessian, NormalMode, compute_guess_hessian,
};
pub use irc::{IrcControl, IrcDirection, IrcEnd, IrcPath, IrcSettings, follow_irc};
pub use optimizer::{Optimizer, Status, optimize};
pub use potential::{
    CountingPotential, Evaluation, Failure, Potential, PotentialError, Sample, convert_to_points,
    convert_to_unit,
};
pub use settings::{GradientTolerance, Settings, Target};
pub use verification::{
    Saddle, compute_hessian, compute_normal_modes, find_lowest_modes, find_saddle, get_standard_masses,
    verify_saddle,
};
pub use xtb::{Xtb, XtbBackend, XtbLibrary, XtbMethod, XtbSettings};

/// A position in Å, or a vector on one atom.
pub type Point = nalgebra::Vector3<f64>;
