//! `oard ts`

use std::path::PathBuf;

use oard::handover::Handover;
use oard::{Error, Guess, Reaction, Result};
use serde_json::Value;

use crate::arguments::{ModelArguments, ReactionArguments};
use crate::console::print_message;
use crate::export::{ExportArguments, Results};
use crate::report;

#[derive(clap::Args)]
pub struct Command {
    /// The reactant and the product, or one file with both; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Return up to this many distinct guesses, best first
    #[arg(long, value_name = "K", default_value_t = 1)]
    guesses: usize,
    #[command(flatten)]
    export: ExportArguments,
    #[command(flatten)]
    reaction: ReactionArguments,
    #[command(flatten)]
    model: ModelArguments,
}

impl Command {
    pub fn run(self) -> Result<()> {
        if self.export.input_file.solvent.is_some() && self.export.input_file.write.is_none() {
            return Err(Error::Input(
                "--solvent needs --write: a guess does not depend on the solvent".into(),
            ));
        }
        let inputs = self.reaction.list_inputs(&self.files, &self.model);
        self.export.check_outputs(&inputs)?;
        let reaction = self.reaction.read_reaction(&self.files)?;
        let options = self.reaction.add_bond_constraints(self.model.build_options(self.guesses));
        let guesses = self.model.load_model()?.generate(&reaction, &options)?;
        print_message(report::describe_guesses(&reaction, &guesses));
        self.export.write_results(&reaction, &RankedGuesses { reaction: &reaction, guesses }, &inputs)
    }
}

struct RankedGuesses<'a> {
    reaction: &'a Reaction,
    guesses: Vec<Guess>,
}

impl Results for RankedGuesses<'_> {
    fn count(&self) -> usize {
        self.guesses.len()
    }

    fn format_xyz(&self) -> String {
        self.guesses.iter().map(|guess| report::format_guess_xyz(None, self.reaction, guess)).collect()
    }

    fn format_json(&self) -> Value {
        report::format_guesses_json(self.reaction, &self.guesses)
    }

    fn create_handover(&self, index: usize) -> Result<Handover> {
        Handover::new(self.reaction, &self.guesses[index])
    }
}
