//! The outputs of a command on one reaction: its results as XYZ or JSON, and for one of them a DFT
//! input file, the path, the endpoints and a depiction.

use std::path::{Path, PathBuf};

use oard::handover::{DeckOptions, Handover, InputFiles, Program};
use oard::{Error, Reaction, Result};
use serde_json::Value;

use crate::arguments::check_paths;
use crate::console::{STANDARD_STREAM, print_message};
use crate::output_format::{OutputFormat, strip_gzip_extension};
use crate::report;

/// The ranked results of a command: guesses or saddles.
pub trait Results {
    fn count(&self) -> usize;
    /// One frame for each result.
    fn format_xyz(&self) -> String;
    fn format_json(&self) -> Value;
    /// Builds the saddle-search input of the result at `index`, which is less than `count()`.
    fn create_handover(&self, index: usize) -> Result<Handover>;
    /// The path and the text of each output of the command's own, for the result at `index`.
    fn format_extra_outputs(&self, _index: usize) -> Result<Vec<(PathBuf, String)>> {
        Ok(Vec::new())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
#[command(group = clap::ArgGroup::new("exported").args(["write", "path", "ends", "picture"]).multiple(true))]
pub struct ExportArguments {
    /// The output file; .json selects JSON, and .gz compresses
    #[arg(short, long, value_name = "FILE", default_value = STANDARD_STREAM)]
    output: PathBuf,
    /// Write JSON instead of XYZ
    #[arg(long)]
    json: bool,
    /// Also write the path from the reactant through the transition state to the product, as XYZ
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// Number of frames in the path, including both endpoints and the transition state
    #[arg(long, value_name = "N", default_value_t = 11, requires = "path")]
    images: usize,
    /// Also write both endpoints as XYZ, in the transition state's atom order and orientation
    #[arg(long, num_args = 2, value_names = ["REACTANT", "PRODUCT"], action = clap::ArgAction::Set)]
    ends: Vec<PathBuf>,
    /// Also draw the reactant, the transition state and the product, as SVG
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    /// The result that --write, --path, --ends and --picture use, from 1
    #[arg(long, value_name = "N", default_value_t = 1, requires = "exported")]
    pick: usize,
    #[command(flatten)]
    pub input_file: InputFileArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "DFT input file")]
pub struct InputFileArguments {
    /// Write a saddle search instead of XYZ: orca, gaussian, nwchem, qchem, cp2k, psi4 or pyscf
    #[arg(long, value_name = "PROGRAM", conflicts_with = "json")]
    pub write: Option<Program>,
    /// The method, with -d3bj, -d3 or -d4 for dispersion [default: pbe0-d3bj; pbe-d3bj in CP2K]
    #[arg(long, requires = "write")]
    method: Option<String>,
    /// The basis set [default: def2-SVP, with diffuse functions for an anion; DZVP-MOLOPT-SR-GTH in CP2K]
    #[arg(long, requires = "write")]
    basis: Option<String>,
    /// An implicit solvent, such as water, thf or toluene
    #[arg(long, value_name = "NAME")]
    pub solvent: Option<String>,
    /// The number of cores that the job runs on
    #[arg(long, value_name = "N", requires = "write")]
    cores: Option<u32>,
    /// The memory of the whole job, such as 16GB or 8000MB
    #[arg(long, value_name = "SIZE", value_parser = parse_memory, requires = "write")]
    memory: Option<u64>,
    /// End the job after the frequencies, without the intrinsic reaction coordinate
    #[arg(long, requires = "write")]
    no_irc: bool,
}

impl InputFileArguments {
    /// The job is named after the file `output`.
    fn build_options(&self, output: &Path) -> DeckOptions {
        let mut options = DeckOptions::default();
        options.method.clone_from(&self.method);
        options.basis.clone_from(&self.basis);
        options.solvent.clone_from(&self.solvent);
        (options.cores, options.memory_mb) = (self.cores, self.memory);
        options.irc = !self.no_irc;
        if let Some(stem) = strip_gzip_extension(output).file_stem() {
            options.name = stem.to_string_lossy().into_owned();
        }
        options
    }
}

/// Parses a size with a unit into MB, at 1000 MB per GB so that it never exceeds a scheduler's limit.
fn parse_memory(text: &str) -> std::result::Result<u64, &'static str> {
    const MAX_MEMORY_MB: f64 = 1e9;
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.trim().to_lowercase().as_str() {
        "m" | "mb" | "mib" => 1.0,
        "g" | "gb" | "gib" => 1e3,
        "t" | "tb" | "tib" => 1e6,
        _ => f64::NAN,
    };
    match number.trim().parse::<f64>().map(|number| number * scale) {
        Ok(size @ 1.0..=MAX_MEMORY_MB) => Ok(size.round() as u64),
        _ => Err("expected a positive size with the unit MB, GB or TB, such as 16GB"),
    }
}

impl ExportArguments {
    /// Refuses unusable outputs. Call it before the computation, so that none is wasted.
    pub fn check_outputs(&self, inputs: &[&Path]) -> Result<()> {
        self.check_outputs_with(inputs, &[])
    }

    /// Like [`check_outputs`](Self::check_outputs), with the option, format and path of each of the
    /// command's own outputs.
    pub fn check_outputs_with(
        &self,
        inputs: &[&Path],
        extra_outputs: &[(&str, OutputFormat, &Path)],
    ) -> Result<()> {
        if let OutputFormat::InputFile(program) = self.select_format()? {
            self.input_file.build_options(&self.output).check(program)?;
        }
        let mut outputs = vec![self.output.as_path()];
        for &(option, format, path) in extra_outputs {
            format.check_extension(option, path)?;
            outputs.push(path);
        }
        for (option, format, paths) in [
            ("--path", OutputFormat::Xyz, self.path.as_slice()),
            ("--ends", OutputFormat::Xyz, &self.ends),
            ("--picture", OutputFormat::Svg, self.picture.as_slice()),
        ] {
            for path in paths {
                format.check_extension(option, path)?;
                outputs.push(path);
            }
        }
        check_paths(&outputs, inputs)
    }

    /// Writes all requested outputs, or none of them.
    pub fn write_results(&self, reaction: &Reaction, results: &impl Results, inputs: &[&Path]) -> Result<()> {
        let mut outputs = match self.needs_handover() {
            true => self.format_exports(reaction, &self.pick_handover(results)?)?,
            false => Vec::new(),
        };
        outputs.extend(results.format_extra_outputs(self.pick - 1)?);
        match self.select_format()? {
            OutputFormat::InputFile(_) => {}
            OutputFormat::Json => outputs.push((self.output.clone(), format!("{}\n", results.format_json()))),
            _ => outputs.push((self.output.clone(), results.format_xyz())),
        }
        check_paths(&outputs.iter().map(|(path, _)| path.as_path()).collect::<Vec<_>>(), inputs)?;
        oard::io::write_outputs(&outputs)
    }

    fn select_format(&self) -> Result<OutputFormat> {
        OutputFormat::select(&self.output, self.json, self.input_file.write)
    }

    fn needs_handover(&self) -> bool {
        self.input_file.write.is_some()
            || self.path.is_some()
            || self.picture.is_some()
            || !self.ends.is_empty()
    }

    fn pick_handover(&self, results: &impl Results) -> Result<Handover> {
        let (pick, count) = (self.pick, results.count());
        if !(1..=count).contains(&pick) {
            return Err(Error::Input(format!(
                "--pick {pick} is not from 1 to {count}, the number of results: see --guesses"
            )));
        }
        if count > 1 {
            print_message(format_args!("exporting result {pick} of {count}; --pick selects another"));
        }
        results.create_handover(pick - 1)
    }

    /// Returns the input file, and its companion files if the output is a file that has a directory.
    fn format_input_files(&self, handover: &Handover, program: Program) -> Result<Vec<(PathBuf, String)>> {
        let options = self.input_file.build_options(&self.output);
        let InputFiles { input, companions, .. } = handover.input_files(program, &options)?;
        if !companions.is_empty() && !oard::io::is_regular_output(&self.output) {
            print_message(format_args!(
                "{} reads a Hessian only from a second file: with -o FILE, the job skips its first Hessian",
                program.name()
            ));
            return Ok(vec![(self.output.clone(), handover.deck(program, &options)?)]);
        }
        let companions = companions.into_iter().map(|(name, text)| (self.output.with_file_name(name), text));
        Ok(companions.chain([(self.output.clone(), input)]).collect())
    }

    /// Returns the path and the text of each output that is derived from `handover`.
    fn format_exports(&self, reaction: &Reaction, handover: &Handover) -> Result<Vec<(PathBuf, String)>> {
        let mut outputs = Vec::new();
        if let Some(program) = self.input_file.write {
            outputs.extend(self.format_input_files(handover, program)?);
        }
        if let Some(path) = &self.path {
            outputs.push((path.clone(), report::format_path_xyz(reaction, &handover.path(self.images)?)));
        }
        for ((path, endpoint), role) in self.ends.iter().zip(handover.ends()).zip(["reactant", "product"]) {
            outputs.push((path.clone(), report::format_structure_xyz(reaction, endpoint, role)));
        }
        if let Some(path) = &self.picture {
            outputs.push((path.clone(), handover.picture()));
        }
        Ok(outputs)
    }
}
