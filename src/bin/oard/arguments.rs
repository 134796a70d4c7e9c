//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use oard::{Backend, BuiltIn, Device, Error, Mapping, Model, Options, Reaction, Result};

use crate::console::is_standard_stream;

/// Reactions per thread in one call to the model: enough to balance the load, with bounded memory.
const REACTIONS_PER_THREAD: usize = 128;

/// Checks the paths of a command before it starts work: standard input is read at most once, and each
/// output can be created and overwrites neither an input nor another output.
pub fn check_paths(outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    if inputs.iter().filter(|input| is_standard_stream(input)).count() > 1 {
        return Err(Error::Input("`-` (standard input) is given for more than one input file".into()));
    }
    oard::io::check_outputs(outputs, inputs)
}

/// Returns the file that `--model` names, or `None` for a built-in model.
pub fn get_model_file(model: Option<&Path>) -> Option<&Path> {
    model.filter(|&name| BuiltIn::named(name).is_none())
}

#[derive(Args)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareArguments {
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    pub device: Device,
    /// auto, native or torch
    #[arg(long, default_value = "auto")]
    pub backend: Backend,
    /// Number of threads across reactions and samples; 0 is one per core
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub threads: usize,
}

impl HardwareArguments {
    /// Loads `model`, which is a file or the name of a built-in model.
    pub fn load_model(&self, model: Option<&Path>, default: BuiltIn) -> Result<Model> {
        match (model.map_or(Some(default), BuiltIn::named), model.is_some_and(is_standard_stream)) {
            (Some(built_in), _) => Model::load_built_in(built_in, self.device, self.backend),
            (None, true) => Model::load(Some(Path::new("/dev/stdin")), self.device, self.backend),
            (None, false) => Model::load(model, self.device, self.backend),
        }
    }

    /// Returns `--threads`, with 0 replaced by the number of cores.
    pub fn get_thread_count(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            thread_count => thread_count,
        }
    }

    /// Returns the number of reactions to pass to the model in one call.
    pub fn get_chunk_size(&self) -> usize {
        REACTIONS_PER_THREAD.saturating_mul(self.get_thread_count())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Diffusion model")]
pub struct SamplingArguments {
    /// Number of samples to rank [default: 8, or 64 for explore]
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// Denoising steps per sample [default: the model's]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Number of times that each block of steps is denoised [default: the model's]
    #[arg(long, value_name = "N")]
    resamplings: Option<usize>,
    /// Steps per resampled block [default: the model's]
    #[arg(long, value_name = "N")]
    jump: Option<usize>,
}

impl SamplingArguments {
    pub fn apply_to(&self, options: &mut Options) {
        options.samples = self.samples;
        options.steps = self.steps;
        options.resamplings = self.resamplings;
        options.jump = self.jump;
    }
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArguments {
    /// A model file, or a built-in model: pair or diffusion [default: pair]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
    /// Atom mapping: given uses the input order, search ignores it, auto uses it if it is one plausible step
    #[arg(long, default_value = "auto")]
    mapping: Mapping,
    /// Use the relative placement of an endpoint's molecules, for a complex that you have built
    #[arg(long)]
    use_placement: bool,
    /// Random seed for the conformers of later guesses and for the diffusion model's samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    sampling: SamplingArguments,
    #[command(flatten)]
    pub hardware: HardwareArguments,
}

impl ModelArguments {
    pub fn load_model(&self) -> Result<Model> {
        self.hardware.load_model(self.model.as_deref(), BuiltIn::Pair)
    }

    /// Returns the model's file, which is an input of the command, or `None` for a built-in model.
    pub fn get_file(&self) -> Option<&Path> {
        get_model_file(self.model.as_deref())
    }

    pub fn build_options(&self, guess_count: usize) -> Options {
        let mut options = Options::default();
        options.guesses = guess_count;
        options.mapping = self.mapping;
        options.use_placement = self.use_placement;
        options.seed = self.seed;
        options.threads = self.hardware.threads;
        self.sampling.apply_to(&mut options);
        options
    }
}

/// The options that describe one reaction. Each command declares its own positional files.
#[derive(Args)]
#[command(next_help_heading = "Reaction")]
pub struct ReactionArguments {
    /// The reactant as one or more files; atoms are numbered through the files in order
    #[arg(short, long, value_name = "FILE", num_args = 1.., requires = "product")]
    reactant: Vec<PathBuf>,
    /// The product as one or more files
    #[arg(short, long, value_name = "FILE", num_args = 1.., requires = "reactant")]
    product: Vec<PathBuf>,
    /// The total charge [default: from the files, or 0]
    #[arg(long, allow_negative_numbers = true)]
    charge: Option<i32>,
    /// The spin multiplicity [default: from the files, or the lowest]
    #[arg(long)]
    multiplicity: Option<u32>,
    /// A bond that must form, as reactant atom numbers from 1; may be repeated
    #[arg(long = "form", value_name = "I-J", value_parser = parse_bond, value_delimiter = ',')]
    forming: Vec<[usize; 2]>,
    /// A bond that must break
    #[arg(long = "break", value_name = "I-J", value_parser = parse_bond, value_delimiter = ',')]
    breaking: Vec<[usize; 2]>,
}

impl ReactionArguments {
    /// `positional_files` are the reactant and the product, one file with both, or none.
    pub fn read_reaction(&self, positional_files: &[PathBuf]) -> Result<Reaction> {
        let (reactants, products) = match (positional_files.len(), self.reactant.is_empty()) {
            (1 | 2, true) => positional_files.split_at(1),
            (0, false) => (&self.reactant[..], &self.product[..]),
            _ => {
                let usage = "give the reaction as R.xyz P.xyz, as one file with both frames, or as -r FILE... -p FILE...";
                return Err(Error::Input(usage.into()));
            }
        };
        oard::io::read_reaction(reactants, products, self.charge, self.multiplicity)
    }

    /// Lists every file that a command on one reaction reads.
    pub fn list_inputs<'a>(
        &'a self,
        positional_files: &'a [PathBuf],
        model: &'a ModelArguments,
    ) -> Vec<&'a Path> {
        let geometries = positional_files.iter().chain(&self.reactant).chain(&self.product);
        geometries.map(PathBuf::as_path).chain(model.get_file()).collect()
    }

    /// Adds `--form` and `--break` to `options`.
    pub fn add_bond_constraints(&self, mut options: Options) -> Options {
        options.forming.clone_from(&self.forming);
        options.breaking.clone_from(&self.breaking);
        options
    }
}

/// Parses `I-J`, with atom numbers from 1, into indices from 0.
fn parse_bond(text: &str) -> std::result::Result<[usize; 2], &'static str> {
    let parse_index = |number: &str| number.trim().parse::<usize>().ok()?.checked_sub(1);
    let atoms = text.split_once('-').and_then(|(i, j)| Some([parse_index(i)?, parse_index(j)?]));
    atoms.ok_or("expected two atom numbers from 1, such as 3-4")
}
