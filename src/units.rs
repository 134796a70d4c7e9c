//! Energy conversion factors (CODATA 2018, with the thermochemical calorie).

pub const KCAL_PER_HARTREE: f64 = 627.509_474_06;
