//! Timings inside one process. `scripts/bench` runs these among others.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Parser;
use itertools::Itertools;
use oard::io::{ReactionSet, read_reaction};
use oard::train::{Config, Resources, train};
use oard::{Backend, BuiltIn, Device, Model, Options, Reaction, Result};

/// Each prints one line of JSON.
#[derive(Parser)]
enum Timing {
    /// One call of the library, as `benches/call.c` times it
    Call { reactant: PathBuf, product: PathBuf },
    /// The trunk alone
    Network {
        atoms: usize,
        #[arg(long)]
        libtorch: bool,
    },
    /// A batch that repeats a set's reactions
    Batch {
        set: PathBuf,
        reactions: usize,
        #[arg(long, default_value = "cpu")]
        device: Device,
        #[arg(long, default_value_t = 1)]
        threads: usize,
        /// The built-in diffusion model, with its usual samples
        #[arg(long)]
        diffusion: bool,
    },
    /// Samples of the full-size diffusion network, with random weights, for a set's first reaction
    FullSize {
        set: PathBuf,
        samples: usize,
        /// As in the authors' evaluation, and not 4 calls
        #[arg(long)]
        all_calls: bool,
        #[arg(long, default_value = "cpu")]
        device: Device,
    },
}

/// The shortest time of `function` in seconds, over a second or three runs, whichever takes longer.
fn measure_min_seconds<T>(mut function: impl FnMut() -> Result<T>) -> Result<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed() < Duration::from_secs(1) {
        let run = Instant::now();
        function()?;
        times.push(run.elapsed().as_secs_f64());
    }
    Ok(times.into_iter().fold(f64::MAX, f64::min))
}

fn read_reactions(set: &Path) -> Result<Vec<Reaction>> {
    ReactionSet::open(set)?.map(|record| record?.reaction).collect()
}

/// A run of no steps writes the network as it starts.
fn create_full_size_model(device: Device) -> Result<Model> {
    let directory = tempfile::tempdir().map_err(oard::Error::file(&std::env::temp_dir()))?;
    let mut config = Config::read(Path::new("benches/full-size.toml"))?;
    config.output = directory.path().join("model");
    train(&config, Resources::default(), &mut |_| {})?;
    Model::load(Some(&config.output), device, Backend::Auto)
}

fn main() -> Result<()> {
    let mut options = Options::default();
    let metrics = match Timing::parse_from(std::env::args().filter(|argument| argument != "--bench")) {
        Timing::Call { reactant, product } => {
            let (model, reaction) = (Model::built_in()?, read_reaction(&[reactant], &[product], None, None)?);
            serde_json::json!({ "seconds": measure_min_seconds(|| model.generate(&reaction, &options))? })
        }
        Timing::Network { atoms, libtorch } => {
            let (operations, pass) = oard::workload::create_trunk_workload(atoms, libtorch)?;
            serde_json::json!({ "gflops": operations / measure_min_seconds(pass)? / 1e9 })
        }
        Timing::Batch { set, reactions: count, device, threads, diffusion } => {
            let which = if diffusion { BuiltIn::Diffusion } else { BuiltIn::Pair };
            let (model, set) = (Model::load_built_in(which, device, Backend::Auto)?, read_reactions(&set)?);
            let batch = set.iter().cycle().take(count).collect_vec();
            let seconds = measure_min_seconds(|| {
                model.generate_batch(&batch, &options, threads)?.into_iter().collect::<Result<Vec<_>>>()
            })?;
            serde_json::json!({ "reactions_per_second": count as f64 / seconds })
        }
        Timing::FullSize { set, samples, all_calls, device } => {
            let (model, reaction) = (create_full_size_model(device)?, read_reactions(&set)?.remove(0));
            let (steps, resamplings, calls) = if all_calls { (150, 10, 1411) } else { (3, 1, 4) };
            (options.steps, options.resamplings, options.jump) = (Some(steps), Some(resamplings), Some(10));
            options.samples = Some(samples);
            // An untrained network's samples diverge, and are rejected once they have been timed.
            let seconds = measure_min_seconds(|| {
                model.generate(&reaction, &options).map(drop).or_else(|error| match error {
                    oard::Error::Model(_) => Ok(()),
                    other => Err(other),
                })
            })? / samples as f64;
            serde_json::json!({ "seconds_per_sample": seconds, "seconds_per_call": seconds / f64::from(calls) })
        }
    };
    println!("{metrics}");
    Ok(())
}
