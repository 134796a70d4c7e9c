//! Numerical operations on Cartesian coordinates that need no electronic energy.

pub mod alignment;
pub mod distance_geometry;
pub mod lbfgs;
pub mod springs;
pub mod stereo_restraints;
