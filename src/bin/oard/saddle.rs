//! `oard saddle`

use std::path::PathBuf;

use oard::handover::Handover;
use oard::optimization::{DifferenceScheme, Xtb, XtbSettings, compute_hessian, convert_to_points};
use oard::search::{Attempt, SearchOptions, SearchResult};
use oard::{Error, Model, Options, Reaction, Result, Unit};
use rayon::prelude::*;
use serde_json::Value;

use crate::arguments::{ModelArguments, ReactionArguments};
use crate::console::print_message;
use crate::export::{ExportArguments, Results};
use crate::output_format::OutputFormat;
use crate::{batch, energy_profile, report, saddle_report};

/// Searches per thread between two writes of a batch's output: enough to balance the load.
const SEARCHES_PER_THREAD: usize = 16;

#[derive(clap::Args)]
pub struct Command {
    /// The reactant and the product, or one file with both; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Return up to this many distinct confirmed saddles, lowest first
    #[arg(long, value_name = "K", default_value_t = 1)]
    guesses: usize,
    /// Search only from this geometry, which is in the reactant's atom order
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Also plot the energy along each saddle's path, as SVG
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    search: SearchArguments,
    #[command(flatten)]
    export: ExportArguments,
    #[command(flatten)]
    reaction: ReactionArguments,
    #[command(flatten)]
    model: ModelArguments,
}

/// The limits of a search, which `oard batch --saddle` shares.
#[derive(clap::Args)]
#[command(next_help_heading = "Saddle search")]
#[group(id = "search_limits")]
struct SearchArguments {
    /// The most guesses to start from [default: 16]
    #[arg(long, value_name = "N")]
    max_candidates: Option<usize>,
    /// The most conformers of the lowest saddle to try; 0 for none [default: 24]
    #[arg(long, value_name = "N")]
    max_conformers: Option<usize>,
    /// End a search with what it has after this many gradients
    #[arg(long, value_name = "N")]
    max_gradients: Option<usize>,
    /// End at the first confirmed saddle, which need not be the lowest
    #[arg(long)]
    first: bool,
}

impl SearchArguments {
    fn build_options(&self) -> SearchOptions {
        let mut options = SearchOptions::default();
        options.max_candidates = self.max_candidates.unwrap_or(options.max_candidates);
        options.max_conformers = self.max_conformers.unwrap_or(options.max_conformers);
        options.max_gradients = self.max_gradients;
        options.stop_at_first = self.first;
        options
    }
}

#[derive(clap::Args)]
#[command(mut_group("search_limits", |group| group.requires("saddle")))]
pub struct BatchArguments {
    /// Search for confirmed GFN2-xTB saddles, as `oard saddle` does
    #[arg(long)]
    pub saddle: bool,
    /// An implicit solvent for --saddle, such as water, thf or toluene
    #[arg(long, value_name = "NAME", requires = "saddle")]
    solvent: Option<String>,
    #[command(flatten)]
    search: SearchArguments,
}

impl BatchArguments {
    pub fn search_batch(&self, command: &batch::Command, model: &Model, options: &Options) -> Result<()> {
        let (search_options, solvent) = (&self.search.build_options(), self.solvent.as_deref());
        // A fault that every reaction would report ends the run at once.
        options.check()?;
        search_options.check()?;
        let hydrogen = XtbSettings::new(oard::State { charge: 0, multiplicity: 2 });
        Xtb::new(&[oard::Element::H], &XtbSettings { solvent: self.solvent.clone(), ..hydrogen })?;

        let mut single_threaded = options.clone();
        single_threaded.threads = 1;
        let search = XtbSearch { model, options: &single_threaded, search_options, solvent };
        let pool = oard::create_thread_pool(options.threads)?;
        let search_one = |reaction: &&Reaction| search.run(reaction, &mut |_| ());
        command.process_reactions(
            SEARCHES_PER_THREAD * command.model.hardware.get_thread_count(),
            |reactions| Ok(pool.install(|| reactions.par_iter().with_max_len(1).map(search_one).collect())),
            |id, reaction, found| saddle_report::format_saddles_xyz(Some(id), reaction, &found),
        )
    }
}

/// A search on GFN2-xTB, with its settings.
struct XtbSearch<'a> {
    model: &'a Model,
    options: &'a Options,
    search_options: &'a SearchOptions,
    solvent: Option<&'a str>,
}

/// A search's result, and the `level` key that names its surface.
pub struct LabeledResult {
    pub result: SearchResult,
    pub level: String,
}

impl XtbSearch<'_> {
    fn create_potential(&self, reaction: &Reaction) -> Result<Xtb> {
        let solvent = self.solvent.map(str::to_owned);
        Xtb::new(
            reaction.reactant().elements(),
            &XtbSettings { solvent, ..XtbSettings::new(reaction.state()) },
        )
    }

    /// A search that confirms no saddle is an error.
    fn run(&self, reaction: &Reaction, report: &mut dyn FnMut(&Attempt)) -> Result<LabeledResult> {
        let mut xtb = self.create_potential(reaction)?;
        let result =
            self.model.find_ts(reaction, self.options, self.search_options, &mut xtb, None, report)?;
        if result.saddles.is_empty() {
            return Err(Error::Input(result.describe_failure()));
        }
        Ok(LabeledResult { result, level: saddle_report::format_level(&xtb, self.solvent) })
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        let mut inputs = self.reaction.list_inputs(&self.files, &self.model);
        inputs.extend(self.start.as_deref());
        let profile = self.profile.as_deref().map(|path| ("--profile", OutputFormat::Svg, path));
        self.export.check_outputs_with(&inputs, profile.as_slice())?;
        let reaction = self.reaction.read_reaction(&self.files)?;
        let mut search_options = self.search.build_options();
        search_options.start = self.start.as_deref().map(oard::io::read_structure).transpose()?;
        let search = XtbSearch {
            model: &self.model.load_model()?,
            options: &self.reaction.add_bond_constraints(self.model.build_options(self.guesses)),
            search_options: &search_options,
            solvent: self.export.input_file.solvent.as_deref(),
        };

        print_message(report::describe_reaction(&reaction));
        let found = search.run(&reaction, &mut |attempt| print_message(attempt))?;
        print_message(saddle_report::describe_saddles(&found));
        let results = ConfirmedSaddles { command: &self, reaction: &reaction, search: &search, found };
        self.export.write_results(&reaction, &results, &inputs)
    }
}

struct ConfirmedSaddles<'a> {
    command: &'a Command,
    reaction: &'a Reaction,
    search: &'a XtbSearch<'a>,
    found: LabeledResult,
}

impl Results for ConfirmedSaddles<'_> {
    fn count(&self) -> usize {
        self.found.result.saddles.len()
    }

    fn format_xyz(&self) -> String {
        saddle_report::format_saddles_xyz(None, self.reaction, &self.found)
    }

    fn format_json(&self) -> Value {
        saddle_report::format_saddles_json(self.reaction, &self.found)
    }

    fn create_handover(&self, index: usize) -> Result<Handover> {
        let saddle = &self.found.result.saddles[index];
        let (structure, state) = (&saddle.structure, self.reaction.state());
        let images = saddle.path.iter().map(|point| point.structure.clone()).collect();
        let handover =
            Handover::from_saddle(structure.clone(), saddle.endpoints.clone(), state, &saddle.mode)?
                .with_path(images, saddle.path_index)?;
        if self.command.export.input_file.write.is_none() {
            return Ok(handover);
        }
        let mut xtb = self.search.create_potential(self.reaction)?;
        let positions = convert_to_points(&structure.coordinates(Unit::Angstrom), Unit::Angstrom);
        let hessian =
            compute_hessian(&mut xtb, structure.elements(), &positions, &[], DifferenceScheme::Central)
                .map_err(|failure| Error::Input(format!("the xTB Hessian for --write failed: {failure}")))?;
        handover.with_hessian(&hessian.to_values(Unit::Bohr))
    }

    fn format_extra_outputs(&self, _index: usize) -> Result<Vec<(PathBuf, String)>> {
        let draw = |path: &PathBuf| {
            Ok((path.clone(), energy_profile::draw_profile(&self.found.result.saddles, &self.found.level)?))
        };
        self.command.profile.iter().map(draw).collect()
    }
}
