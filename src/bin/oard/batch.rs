//! `oard batch`

use std::path::PathBuf;
use std::str::FromStr;

use itertools::Itertools;
use oard::io::{OutputFile, ReactionSet, Record};
use oard::{Error, Guess, Reaction, Result};

use crate::arguments::{ModelArguments, check_paths};
use crate::console::{STANDARD_STREAM, create_progress_bar, print_message};
use crate::output_format::OutputFormat;
use crate::report;
use crate::saddle::BatchArguments;

#[derive(clap::Args)]
pub struct Command {
    /// Extended XYZ whose frames have id= and role=reactant or role=product; - is standard input
    input: PathBuf,
    /// The output file; .gz compresses
    #[arg(short, long, value_name = "FILE", default_value = STANDARD_STREAM)]
    output: PathBuf,
    /// Return up to this many distinct guesses for each reaction, best first
    #[arg(long, value_name = "K", default_value_t = 1)]
    pub guesses: usize,
    /// Process every Nth reaction, starting at the Ith, for a job array; I is 1 to N, or 0 to N-1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    #[command(flatten)]
    saddle: BatchArguments,
    #[command(flatten)]
    pub model: ModelArguments,
}

/// The reactions whose index in the set, modulo `count`, is `index`.
#[derive(Clone, Copy)]
struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(number, count)| number.parse::<usize>().ok().zip(count.parse().ok()));
        match numbers {
            Some((number, count)) if count > 0 && number <= count => {
                Ok(Self { index: number.checked_sub(1).unwrap_or(count - 1), count })
            }
            _ => Err("expected I/N with I at most N, such as 3/8"),
        }
    }
}

impl Command {
    pub fn run(self) -> Result<()> {
        let inputs = [self.input.as_path()].into_iter().chain(self.model.get_file()).collect_vec();
        OutputFormat::Xyz.check_extension("-o", &self.output)?;
        check_paths(&[&self.output], &inputs)?;

        let (model, options) = (self.model.load_model()?, self.model.build_options(self.guesses));
        if self.saddle.saddle {
            return self.saddle.search_batch(&self, &model, &options);
        }
        self.process_reactions(
            self.model.hardware.get_chunk_size(),
            |reactions| model.generate_batch(reactions, &options, options.threads),
            |id, reaction, guesses: Vec<Guess>| {
                guesses.iter().map(|guess| report::format_guess_xyz(Some(id), reaction, guess)).collect()
            },
        )
    }

    /// Streams this shard's reactions through `process_chunk`, which returns one result per reaction,
    /// and writes the frames that `format_result` makes from an id, a reaction and its result.
    ///
    /// A reaction that fails is reported and skipped. An unreadable or truncated input, or an outer
    /// error from `process_chunk`, ends the run and leaves the output file unchanged.
    pub fn process_reactions<T>(
        &self,
        chunk_size: usize,
        mut process_chunk: impl FnMut(&[&Reaction]) -> Result<Vec<Result<T>>>,
        format_result: impl Fn(&str, &Reaction, T) -> String,
    ) -> Result<()> {
        let is_selected = |(index, record): &(usize, Result<Record>)| {
            record.is_err() || index % self.shard.count == self.shard.index
        };
        let records =
            ReactionSet::open(&self.input)?.enumerate().filter(is_selected).map(|(_, record)| record);
        let mut output = OutputFile::create(&self.output)?;
        let progress_bar = create_progress_bar(None);
        let (mut success_count, mut failure_count) = (0, 0);
        for chunk in &records.chunks(chunk_size) {
            let records: Vec<Record> = chunk.try_collect()?;
            let reactions = records.iter().filter_map(|record| record.reaction.as_ref().ok()).collect_vec();
            let mut results = process_chunk(&reactions)?.into_iter();
            for Record { id, reaction, .. } in records {
                let frames = reaction.and_then(|reaction| {
                    let result = results.next().expect("process_chunk returns one result per reaction")?;
                    Ok(format_result(&id, &reaction, result))
                });
                match frames {
                    Ok(frames) => {
                        success_count += 1;
                        output.write(frames.as_bytes())?;
                    }
                    Err(error) => {
                        failure_count += 1;
                        progress_bar.suspend(|| print_message(format_args!("error: reaction {id}: {error}")));
                    }
                }
                progress_bar.inc(1);
            }
            output.flush()?;
        }
        if success_count > 0 || failure_count == 0 {
            output.commit()?;
        }
        match failure_count {
            0 => Ok(()),
            _ => Err(Error::Input(format!(
                "{failure_count} of {} reactions failed",
                success_count + failure_count
            ))),
        }
    }
}
