//! The C ABI. `include/oard.h` is generated from this module, doc comments included.
//!
//! Every `unsafe fn` here has one precondition, the header's pointer contract: a pointer is NULL or
//! valid for the shape that its doc comment states.

#![expect(non_camel_case_types, reason = "these are the names in the C header")]

mod annotations;
mod files;
mod float_environment;
mod guesses;
mod inputs;
mod model;
mod optimizer;
mod optimizer_options;
mod options;
mod owned;
mod pointers;
mod potential;
mod reaction_path;
mod saddle;
mod search;
mod status;
mod versioned_struct;
mod vibrations;
