//! `oard explore`

use std::path::PathBuf;

use itertools::Itertools;
use oard::io::{format_frame, read_structure};
use oard::{BuiltIn, Discovery, Exploration, Options, Result, Start, Structure, Unit};
use serde_json::{Value, json};

use crate::arguments::{HardwareArguments, SamplingArguments, check_paths, get_model_file};
use crate::console::{STANDARD_STREAM, print_message};
use crate::output_format::OutputFormat;
use crate::report;

#[derive(clap::Args)]
pub struct Command {
    /// The reactant, a neutral closed-shell molecule of H, C, N, O and F; several files are joined
    #[arg(value_name = "FILE", required_unless_present = "formula")]
    files: Vec<PathBuf>,
    /// Generate the reactant too, with this formula, such as C2H4O
    #[arg(long, conflicts_with = "files")]
    formula: Option<String>,
    /// The output file; .json selects JSON, and .gz compresses
    #[arg(short, long, value_name = "FILE", default_value = STANDARD_STREAM)]
    output: PathBuf,
    /// Return up to this many distinct reactions, best first
    #[arg(long, value_name = "K", default_value_t = 10)]
    guesses: usize,
    /// Write JSON instead of a reaction set
    #[arg(long)]
    json: bool,
    /// A diffusion model file [default: the built-in one]
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
    /// Random seed for the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    sampling: SamplingArguments,
    #[command(flatten)]
    hardware: HardwareArguments,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let format = OutputFormat::select(&self.output, self.json, None)?;
        let inputs = self.files.iter().map(PathBuf::as_path).chain(get_model_file(self.model.as_deref()));
        check_paths(&[&self.output], &inputs.collect_vec())?;
        let start = match &self.formula {
            Some(formula) => Start::formula(formula)?,
            None => {
                let molecules: Vec<_> = self.files.iter().map(|path| read_structure(path)).try_collect()?;
                Start::Reactant(Structure::join(&molecules)?)
            }
        };
        let mut options = Options::default();
        (options.guesses, options.seed, options.threads) = (self.guesses, self.seed, self.hardware.threads);
        self.sampling.apply_to(&mut options);
        let model = self.hardware.load_model(self.model.as_deref(), BuiltIn::Diffusion)?;

        let Exploration { discoveries, sampled, sane: valid, .. } = model.explore(&start, &options)?;
        print_message(format_args!("{valid} of {sampled} samples have valid valences"));
        for (discovery, number) in discoveries.iter().zip(1..) {
            print_message(describe_discovery(discovery, number));
        }
        let text = if format == OutputFormat::Json {
            let reactions = discoveries.iter().map(format_discovery_json).collect_vec();
            format!("{}\n", json!({ "sampled": sampled, "sane": valid, "reactions": reactions }))
        } else {
            discoveries
                .iter()
                .zip(1..)
                .map(|(discovery, number)| format_discovery_xyz(discovery, number))
                .collect()
        };
        oard::io::write_outputs(&[(self.output, text)])
    }
}

fn describe_discovery(Discovery { reaction, guess, samples, .. }: &Discovery, number: usize) -> String {
    let [reactant, product] =
        [reaction.reactant(), reaction.product()].map(|endpoint| endpoint.molecular_formulas().join(" + "));
    let get_label = |atom: usize| guess.structure.label(atom);
    let describe_bonds = |verb: &str, bonds: &[[usize; 2]]| {
        let list = bonds.iter().map(|&[i, j]| format!("{}-{}", get_label(i), get_label(j))).join(" ");
        if bonds.is_empty() { String::new() } else { format!("; {verb} {list}") }
    };
    format!(
        "reaction {number}: {reactant} -> {product}{}{}; confidence {:.2}; sampled {samples}x",
        describe_bonds("breaks", &guess.broken),
        describe_bonds("forms", &guess.formed),
        guess.confidence,
    )
}

fn format_discovery_xyz(Discovery { reaction, guess, .. }: &Discovery, number: usize) -> String {
    let id = format!("{}-{number}", guess.structure.formula());
    let format_endpoint = |role, endpoint| {
        format_frame(endpoint, &[("id", &id), ("role", role), ("charge", "0"), ("multiplicity", "1")])
    };
    [
        format_endpoint("reactant", reaction.reactant()),
        report::format_guess_xyz(Some(&id), reaction, guess),
        format_endpoint("product", reaction.product()),
    ]
    .concat()
}

fn format_discovery_json(Discovery { reaction, guess, samples, .. }: &Discovery) -> Value {
    let mut json = report::format_guesses_json(reaction, std::slice::from_ref(guess));
    json["reactant"] = json!(reaction.reactant().coordinates(Unit::Angstrom));
    json["product"] = json!(reaction.product().coordinates(Unit::Angstrom));
    json["samples"] = (*samples).into();
    json
}
