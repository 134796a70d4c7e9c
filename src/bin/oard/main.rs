//! The `oard` program.

mod arguments;
mod batch;
mod console;
mod energy_profile;
mod eval;
mod explore;
mod export;
mod import;
mod output_format;
mod report;
mod saddle;
mod saddle_report;
mod score;
mod signals;
mod train;
mod ts;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use oard::Error;

use crate::console::print_message;

/// Transition-state guesses from a reactant and a product.
#[derive(Parser)]
#[command(version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Guess the transition state of one reaction
    Ts(ts::Command),
    /// Search for confirmed GFN2-xTB saddles of one reaction
    Saddle(saddle::Command),
    /// Guess the transition states of a reaction set
    Batch(batch::Command),
    /// Print the confidence of a transition-state geometry
    Score(score::Command),
    /// Propose new reactions of a reactant or a formula
    Explore(explore::Command),
    /// Compare guesses with the reference transition states of a reaction set
    Eval(eval::Command),
    /// Train or fine-tune a model, or resume from a checkpoint
    Train(train::Command),
    /// Convert published checkpoints and reaction data
    Import(import::Command),
}

fn main() -> ExitCode {
    let command = CommandLine::parse().command;
    if let Err(error) = signals::install_cleanup_handler() {
        print_message(format_args!("warning: a signal may leave temporary files behind: {error}"));
    }
    let result = match command {
        Command::Ts(command) => command.run(),
        Command::Saddle(command) => command.run(),
        Command::Batch(command) => command.run(),
        Command::Score(command) => command.run(),
        Command::Explore(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Eval(command) => command.run(),
        Command::Train(command) => command.run(),
    };
    match result {
        Ok(()) => return ExitCode::SUCCESS,
        // The reader, such as `head`, closed the pipe on purpose.
        Err(Error::File { cause, .. }) if cause.kind() == ErrorKind::BrokenPipe => {}
        Err(error) => print_message(format_args!("error: {error}")),
    }
    ExitCode::FAILURE
}
