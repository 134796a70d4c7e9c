//! The library and the program, as their users see them.

mod accuracy;
mod backends;
mod bad_input;
mod barriers;
mod command_line;
mod diffusion;
mod files;
mod fine_tuning;
mod guesses;
mod import;
mod isotopes;
mod large;
mod mapping;
mod saddle_command;
mod saddle_search;
mod spectators;
mod stereochemistry;
mod support;
mod symmetry;
mod textbook;
mod training;
