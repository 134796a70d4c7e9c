//! `oard score`

use std::path::{Path, PathBuf};

use oard::Result;

use crate::arguments::{ModelArguments, ReactionArguments, check_paths};
use crate::console::{STANDARD_STREAM, print_result};

#[derive(clap::Args)]
pub struct Command {
    /// The reactant, the product, and last the geometry to score, in the reactant's atom order
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Write JSON instead of a number
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reaction: ReactionArguments,
    #[command(flatten)]
    model: ModelArguments,
}

impl Command {
    pub fn run(self) -> Result<()> {
        check_paths(&[Path::new(STANDARD_STREAM)], &self.reaction.list_inputs(&self.files, &self.model))?;
        let (ts_file, endpoint_files) = self.files.split_last().expect("clap requires a file");
        let reaction = self.reaction.read_reaction(endpoint_files)?;
        let ts = oard::io::read_structure(ts_file)?;
        let options = self.reaction.add_bond_constraints(self.model.build_options(1));
        let confidence = self.model.load_model()?.confidence(&reaction, &ts, &options)?;
        print_result(&match self.json {
            true => format!("{}\n", serde_json::json!({ "confidence": confidence })),
            false => format!("{confidence:.6}\n"),
        })
    }
}
