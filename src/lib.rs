//! Transition-state guesses from a reactant and a product.
//!
//! ```
//! use oard::{Model, Options, Reaction, Structure, Unit};
//!
//! let elements = ["H", "C", "N"].map(|symbol| symbol.parse().unwrap()).to_vec();
//! let hcn = [[-1.07, 0.0, 0.0], [0.0, 0.0, 0.0], [1.15, 0.0, 0.0]];
//! let hnc = [[2.17, 0.0, 0.0], [0.0, 0.0, 0.0], [1.17, 0.0, 0.0]];
//! let reactant = Structure::new(elements.clone(), &hcn, Unit::Angstrom)?;
//! let product = Structure::new(elements, &hnc, Unit::Angstrom)?;
//! let reaction = Reaction::new(reactant, product, None, None)?;
//!
//! let guesses = Model::built_in()?.generate(&reaction, &Options::default())?;
//! assert_eq!(guesses[0].formed, [[0, 2]]);
//! assert!(guesses[0].structure.distance(0, 2) < 1.7);
//! # Ok::<(), oard::Error>(())
//! ```

mod chemistry;
mod conformers;
mod error;
#[doc(hidden)]
pub mod evaluation;
mod export;
mod ffi;
mod geometry;
mod hessian;
#[cfg(feature = "import")]
#[doc(hidden)]
pub mod import;
pub mod io;
mod mapping;
mod models;
pub mod optimization;
mod pipeline;
mod random;
mod reaction_path;
pub mod search;
mod tensor;
mod threads;
mod training;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod workload;

pub use chemistry::{Element, MAX_ATOMS, Reaction, State, StatedState, StatedStructure, Structure, Unit};
pub use error::{Error, Result};
pub use mapping::Mapping;
pub use models::model_file::BuiltIn;
pub use models::pair::Barrier;
pub use pipeline::exploration::{Discovery, Exploration, Start};
pub use pipeline::guess::{Guess, MAX_GUESSES, Note, NoteCode, Options};
pub use pipeline::model::Model;
pub use tensor::{Backend, Device};
#[doc(hidden)]
pub use threads::create_thread_pool;

/// What a quantum chemistry code needs beside the guess: its endpoints, mode, path and input files.
///
/// ```
/// use oard::handover::Handover;
/// use oard::{Model, Options};
///
/// let reactant = "examples/geometries/ethyl-formate.xyz".into();
/// let product = "examples/geometries/ethylene-and-formic-acid.xyz".into();
/// let reaction = oard::io::read_reaction(&[reactant], &[product], None, None)?;
/// let guess = Model::built_in()?.generate(&reaction, &Options::default())?.remove(0);
///
/// let handover = Handover::new(&reaction, &guess)?;
/// let path = handover.path(9)?;
/// assert_eq!(path.images[0], handover.ends()[0]);
/// assert_eq!(path.images[path.ts], guess.structure);
/// # Ok::<(), oard::Error>(())
/// ```
pub mod handover {
    pub use crate::export::input_files::{DeckOptions, InputFiles, Program};
    pub use crate::reaction_path::{Handover, MAX_IMAGES, ReactionPath};
}

/// Training and fine-tuning of either kind of model.
pub mod train {
    pub use crate::training::*;
}
