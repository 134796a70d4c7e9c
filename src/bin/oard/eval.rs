//! `oard eval`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use oard::evaluation::{Outcome, Summary, plot_error_against_confidence, plot_error_distribution};
use oard::io::{Frame, Frames, ReactionSet, Reference};
use oard::{Error, Result};

use crate::arguments::{ModelArguments, check_paths};
use crate::console::{STANDARD_STREAM, create_progress_bar, print_message, print_result};
use crate::output_format::OutputFormat;

/// Metrics are printed with four decimals.
const ROUNDING_SCALE: f64 = 1e4;

#[derive(clap::Args)]
pub struct Command {
    /// A reaction set with role=ts frames; - is standard input
    set: PathBuf,
    /// Evaluate the first guess for each id in this file, instead of running the model
    #[arg(value_name = "GUESSES")]
    guesses: Option<PathBuf>,
    /// Evaluate each id's closest guess in that file, instead of its first
    #[arg(long, requires = "guesses")]
    closest: bool,
    /// Also plot the fraction of guesses within each RMSD, as SVG
    #[arg(long, value_name = "FILE")]
    plot_errors: Option<PathBuf>,
    /// Also plot the RMSD of the guesses above each confidence, as SVG
    #[arg(long, value_name = "FILE")]
    plot_confidence: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
}

impl Command {
    pub fn run(self) -> Result<()> {
        self.check_outputs()?;
        let outcomes = match &self.guesses {
            Some(guesses) => evaluate_file(&self.set, guesses, if self.closest { usize::MAX } else { 1 })?,
            None => self.evaluate_model(&ReactionSet::open(&self.set)?.references()?)?,
        };
        // The metrics are printed first, so that they survive a plot that cannot be drawn.
        print_result(&format_summary(&Summary::of(&outcomes)))?;
        let mut plots = Vec::new();
        if let Some(path) = self.plot_errors {
            plots.push((path, plot_error_distribution(&outcomes)?));
        }
        if let Some(path) = self.plot_confidence {
            plots.push((path, plot_error_against_confidence(&outcomes)?));
        }
        oard::io::write_outputs(&plots)
    }

    fn check_outputs(&self) -> Result<()> {
        let mut outputs = vec![Path::new(STANDARD_STREAM)];
        for (option, path) in
            [("--plot-errors", &self.plot_errors), ("--plot-confidence", &self.plot_confidence)]
        {
            if let Some(path) = path {
                OutputFormat::Svg.check_extension(option, path)?;
                outputs.push(path);
            }
        }
        let inputs = [Some(self.set.as_path()), self.guesses.as_deref(), self.model.get_file()];
        check_paths(&outputs, &inputs.into_iter().flatten().collect_vec())
    }

    fn evaluate_model(&self, references: &[Reference]) -> Result<Vec<Outcome>> {
        let (model, options) = (self.model.load_model()?, self.model.build_options(1));
        let progress_bar = create_progress_bar(Some(references.len() as u64));
        let mut outcomes = Vec::new();
        for chunk in references.chunks(self.model.hardware.get_chunk_size()) {
            let reactions = chunk.iter().map(|reference| &reference.reaction).collect_vec();
            let results = model.generate_batch(&reactions, &options, options.threads)?;
            for (reference, guesses) in chunk.iter().zip(results) {
                if let Err(error) = &guesses {
                    progress_bar
                        .suspend(|| print_message(format_args!("reaction {}: {error}", reference.id)));
                }
                let first_guess = guesses.iter().flatten().next();
                let prediction = first_guess.map(|guess| (&guess.structure, guess.confidence));
                let barrier = first_guess.and_then(|guess| guess.barrier).map(|barrier| barrier.height);
                let outcome = Outcome::new(reference.reaction.reactant(), &reference.ts, prediction);
                outcomes.push(outcome.with_barrier(reference.energies.barriers[0], barrier));
                progress_bar.inc(1);
            }
        }
        Ok(outcomes)
    }
}

fn format_summary(summary: &Summary) -> String {
    let mut json = serde_json::json!(summary);
    let values = json.as_object_mut().into_iter().flat_map(|metrics| metrics.values_mut());
    for value in values.filter(|value| value.is_f64()) {
        *value = value.as_f64().map(|metric| (metric * ROUNDING_SCALE).round() / ROUNDING_SCALE).into();
    }
    format!("{json:#}\n")
}

/// Evaluates the closest of each reaction's first `max_guesses` guesses. The set needs no products.
fn evaluate_file(set_path: &Path, guesses_path: &Path, max_guesses: usize) -> Result<Vec<Outcome>> {
    let (set, mut guesses) = (read_frames_by_id(set_path)?, read_frames_by_id(guesses_path)?);
    let mut evaluate_reaction = |id: &str, mut frames: Vec<Frame>| {
        let reactant = take_unique_frame(&mut frames, "reactant")?.structure?;
        let ts_frame = take_unique_frame(&mut frames, "ts")?;
        let (barrier, reference) = (ts_frame.fields.number("barrier"), ts_frame.structure?);
        let evaluate_guess = |Frame { fields, structure, .. }| {
            let confidence = fields.number("confidence").unwrap_or(f64::NAN);
            let guess =
                structure.inspect_err(|error| print_message(format_args!("guess {id}: {error}"))).ok()?;
            let outcome = Outcome::new(&reactant, &reference, Some((&guess, confidence)));
            Some(outcome.with_barrier(barrier, fields.number("barrier_estimate")))
        };
        let guesses = guesses.remove(id).into_iter().flatten().filter(|frame| has_role(frame, "ts"));
        let closest =
            guesses.take(max_guesses).filter_map(evaluate_guess).min_by(|a, b| a.rmsd.total_cmp(&b.rmsd));
        Ok(closest.unwrap_or_else(|| Outcome::new(&reactant, &reference, None)))
    };
    set.into_iter()
        .map(|(id, frames)| {
            let add_context =
                |error: Error| error.within(format_args!("{}: reaction {id}", set_path.display()));
            evaluate_reaction(&id, frames).map_err(add_context)
        })
        .collect()
}

/// A frame without a role is a transition state.
fn has_role(frame: &Frame, role: &str) -> bool {
    frame.fields.get("role").unwrap_or("ts").eq_ignore_ascii_case(role)
}

fn take_unique_frame(frames: &mut Vec<Frame>, role: &str) -> Result<Frame> {
    let mut matches = frames.extract_if(.., |frame| has_role(frame, role));
    match (matches.next(), matches.next()) {
        (Some(frame), None) => Ok(frame),
        (Some(first), Some(second)) => Err(Error::Input(format!(
            "the id is repeated: the frames at lines {} and {} both have role={role}",
            first.line, second.line
        ))),
        (None, _) => Err(Error::Input(format!("no frame has role={role}"))),
    }
}

/// Refuses a frame without an id, which could not be counted, and a file without a transition state.
fn read_frames_by_id(path: &Path) -> Result<BTreeMap<String, Vec<Frame>>> {
    let mut frames_by_id = BTreeMap::<_, Vec<_>>::new();
    for frame in Frames::open(path)? {
        let frame = frame?;
        let Some(id) = frame.fields.get("id") else {
            let missing_id = || Error::Input(format!("the frame at line {} has no id=", frame.line));
            return Err(frame.structure.err().unwrap_or_else(missing_id).within(path.display()));
        };
        frames_by_id.entry(id.to_owned()).or_default().push(frame);
    }
    if !frames_by_id.values().flatten().any(|frame| has_role(frame, "ts")) {
        return Err(Error::Input(format!("{}: no frame has both an id= and role=ts", path.display())));
    }
    Ok(frames_by_id)
}
