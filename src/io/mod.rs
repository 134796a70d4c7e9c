//! Files: geometries, reaction sets and tensors.

pub(crate) mod datasets;
mod endpoints;
mod formats;
mod output;
pub(crate) mod tensors;

pub use datasets::reaction_set::{Energies, ReactionSet, Record, Reference};
pub(crate) use endpoints::parse_stated_structure;
pub use endpoints::{read_reaction, read_stated_structure, read_structure};
pub use formats::fields::Fields;
pub use formats::xyz::{Frame, Frames, format_frame};
#[doc(hidden)]
pub use output::{
    OutputFile, check_outputs, is_regular_output, remove_temporary_files, write_outputs, write_whole,
};
