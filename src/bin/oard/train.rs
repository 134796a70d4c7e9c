//! `oard train`

use std::path::PathBuf;

use indicatif::ProgressBar;

use oard::Result;
use oard::train::{Config, Event, Progress, Resources};

use crate::arguments::HardwareArguments;
use crate::console::{create_progress_bar, print_message};

#[derive(clap::Args)]
pub struct Command {
    /// A TOML file; run it again to resume from its last checkpoint
    config: PathBuf,
    /// Fine-tune this model file, or the built-in `pair` or `diffusion`; overrides start_from
    #[arg(long, value_name = "PATH")]
    model: Option<PathBuf>,
    /// Overrides the configuration's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    hardware: HardwareArguments,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let mut config = Config::read(&self.config)?;
        config.start_from = self.model.or(config.start_from);
        config.seed = self.seed.unwrap_or(config.seed);

        let HardwareArguments { device, backend, threads } = self.hardware;
        let progress_bar = create_progress_bar(Some(0));
        oard::train::train(&config, Resources { device, backend, threads }, &mut |event| {
            if let Event::Step(progress) = &event {
                update_progress_bar(&progress_bar, progress);
            }
            if let Some(message) = describe_event(event) {
                progress_bar.suspend(|| print_message(message));
            }
        })?;
        progress_bar.suspend(|| print_message(format_args!("wrote {}", config.output.display())));
        Ok(())
    }
}

fn update_progress_bar(progress_bar: &ProgressBar, progress: &Progress) {
    progress_bar.set_length(progress.steps);
    progress_bar.set_position(progress.step);
    progress_bar.set_message(format!("{:.4}", progress.training_error));
    if progress_bar.prefix() != progress.stage {
        progress_bar.set_prefix(progress.stage);
        progress_bar.reset_eta();
    }
}

/// Returns the log line for `event`. Of the training steps, only those with a checkpoint have one.
fn describe_event(event: Event) -> Option<String> {
    Some(match event {
        Event::Skipped(error) => format!("skipped: {error}"),
        Event::Read { training, held_out } => {
            format!("{training} reactions to train on, {held_out} held out")
        }
        Event::Note(message) => message,
        Event::Labelling => "generating guesses to train the confidence head".into(),
        Event::Step(Progress {
            stage,
            measure,
            step,
            steps,
            training_error,
            validation_error,
            saved: true,
            ..
        }) => {
            let validation =
                validation_error.map(|error| format!(", {error:.4} in validation")).unwrap_or_default();
            format!("{stage} step {step}/{steps}: {measure} {training_error:.4} in training{validation}")
        }
        _ => return None,
    })
}
