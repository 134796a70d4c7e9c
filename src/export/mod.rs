//! Files for other programs and for people: DFT input files and depictions.

mod depiction;
pub mod input_files;
mod view;

use self::input_files::{DeckOptions, InputFiles, Program};
use crate::error::Result;
use crate::reaction_path::Handover;

impl Handover {
    /// Returns a self-contained input file for `program` that finds the saddle and verifies it.
    ///
    /// ORCA and NWChem read a Hessian only from a second file: see [`input_files`](Self::input_files).
    pub fn deck(&self, program: Program, options: &DeckOptions) -> Result<String> {
        Ok(input_files::write_input_files(self, program, options, false)?.input)
    }

    /// Like [`deck`](Self::deck), but the input may refer to companion files in its directory.
    pub fn input_files(&self, program: Program, options: &DeckOptions) -> Result<InputFiles> {
        input_files::write_input_files(self, program, options, true)
    }

    /// Draws the reactant, the transition state and the product as SVG, with the changing bonds marked.
    pub fn picture(&self) -> String {
        depiction::draw_reaction(self)
    }
}
