//! Training and fine-tuning of the pair and diffusion models.

mod checkpoint;
mod config;
mod data_loader;
#[cfg(feature = "torch")]
mod diffusion;
mod job;
mod optimizer;
mod pair;
mod replay_set;
mod run;
mod selection;
#[cfg(feature = "torch")]
mod torch_optimizer;
#[cfg(feature = "torch")]
mod torch_trainer;

pub use self::config::{Config, DataSource, Distillation, Labels, Stage};
use self::job::Job;
pub use self::run::Progress;
use crate::error::{Error, Result, bail};
pub use crate::io::tensors::Storage;
use crate::io::write_whole;
pub use crate::models::diffusion::LeftNetConfig as DiffusionShape;
use crate::models::model_file::ModelFile;
pub use crate::models::pair::NetworkConfig as Shape;
use crate::tensor::{Backend, Device};
use crate::threads;

/// The hardware that training runs on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    pub device: Device,
    pub backend: Backend,
    /// 0 for one per core. On the native backend, the result does not depend on it.
    pub threads: usize,
}

/// A progress report to the caller of [`train`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// An invalid reaction was skipped.
    Skipped(Error),
    Read {
        training: usize,
        held_out: usize,
    },
    /// Guesses are being generated and labelled, to train the confidence head.
    Labelling,
    Step(Progress),
    /// A message for the user, such as which checkpoint was selected or what was recalibrated.
    Note(String),
}

/// Trains the model that `config` describes and writes it, resuming from any checkpoints beside it.
pub fn train(config: &Config, resources: Resources, report: &mut (dyn FnMut(Event) + Send)) -> Result<()> {
    config.check_values()?;
    config.check_paths()?;
    let start = config.start_from.as_deref().map(ModelFile::read).transpose()?;
    let is_diffusion =
        start.as_ref().map_or(config.diffusion.is_some(), |model| matches!(model, ModelFile::Diffusion(_)));
    if (config.distillation.is_some() || config.storage != Storage::Float32) && !is_diffusion {
        bail!("[distillation] and storage are for a diffusion model, but this is a pair model");
    }
    let job = &mut Job::new(config, resources, report)?;
    let bytes = threads::create_thread_pool(resources.threads)?.install(|| match start {
        Some(ModelFile::Pair(model)) => pair::train(job, Some(*model))?.to_bytes(),
        None if config.diffusion.is_none() => pair::train(job, None)?.to_bytes(),
        #[cfg(feature = "torch")]
        Some(ModelFile::Diffusion(model)) => diffusion::train(job, Some(*model))?.to_bytes_as(config.storage),
        #[cfg(feature = "torch")]
        None => diffusion::train(job, None)?.to_bytes_as(config.storage),
        #[cfg(not(feature = "torch"))]
        _ => Err(crate::tensor::make_missing_torch_error("the diffusion model")),
    })?;
    write_whole(&config.output, &bytes)
}
