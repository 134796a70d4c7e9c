//! Tests of `oard::optimization`. Only those in `xtb` need an xTB library.

mod frequencies;
mod irc;
mod saved_state;
mod searches;
mod surfaces;
mod xtb;
