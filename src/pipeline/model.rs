//! A loaded model on a device: the library's entry point.

use std::path::Path;

use rayon::prelude::*;

use super::exploration::{Exploration, Start};
use super::guess::{Guess, Options};
use crate::chemistry::{Reaction, Structure};
use crate::error::{Error, Result};
use crate::models::model_file::{BuiltIn, ModelFile};
use crate::models::pair::PairModel;
use crate::tensor::{Backend, BufferPoolGuard, Device, Native};
use crate::threads;

/// A trained model. Any number of threads may use one concurrently.
pub struct Model(Kind);

enum Kind {
    Native(Box<PairModel>),
    #[cfg(feature = "torch")]
    Torch(Box<PairModel>, Box<crate::models::pair::Pool>),
    #[cfg(feature = "torch")]
    Diffusion(Box<crate::pipeline::diffusion::LoadedDiffusionModel>),
}

impl Model {
    /// The default model, on the CPU.
    pub fn built_in() -> Result<Self> {
        Self::load(None, Device::Cpu, Backend::Auto)
    }

    /// Loads the model file at `path`, or the default model if `path` is `None`.
    pub fn load(path: Option<&Path>, device: Device, backend: Backend) -> Result<Self> {
        backend.select_torch_device(device)?;
        Self::new(path.map_or_else(|| BuiltIn::Pair.read(), ModelFile::open)?, device, backend)
    }

    /// Loads one of the models embedded in the library.
    pub fn load_built_in(built_in: BuiltIn, device: Device, backend: Backend) -> Result<Self> {
        Self::new(built_in.read()?, device, backend)
    }

    fn new(file: ModelFile, device: Device, backend: Backend) -> Result<Self> {
        Ok(Self(match (file, backend.select_torch_device(device)?) {
            (ModelFile::Pair(pair), None) => Kind::Native(pair),
            #[cfg(feature = "torch")]
            (ModelFile::Pair(pair), Some(device)) => {
                let weights = crate::tensor::TorchWeights::new(&pair.network.layout, &pair.weights, device)?;
                Kind::Torch(pair, Box::new(crate::models::pair::Pool::new(weights)))
            }
            #[cfg(feature = "torch")]
            (ModelFile::Diffusion(model), _) => {
                let (device, load_fallback_scorer) =
                    (backend.select_diffusion_device(device)?, || BuiltIn::Pair.read()?.into_pair_model());
                Kind::Diffusion(Box::new(threads::create_thread_pool(1)?.install(|| {
                    crate::pipeline::diffusion::LoadedDiffusionModel::new(
                        *model,
                        device,
                        load_fallback_scorer,
                    )
                })?))
            }
            #[cfg(not(feature = "torch"))]
            _ => return Err(crate::tensor::make_missing_torch_error("the diffusion model")),
        }))
    }

    /// Returns at least one guess and at most `options.guesses`, distinct and best first.
    pub fn generate(&self, reaction: &Reaction, options: &Options) -> Result<Vec<Guess>> {
        self.generate_guesses(reaction, options, true)
    }

    /// As [`generate`](Self::generate). Without `sample_conformers`, a pair model returns only the most
    /// likely geometry of each mapping, which is several times faster.
    pub(crate) fn generate_guesses(
        &self,
        reaction: &Reaction,
        options: &Options,
        sample_conformers: bool,
    ) -> Result<Vec<Guess>> {
        options.check()?;
        let _buffer_pool = BufferPoolGuard::start();
        match &self.0 {
            Kind::Native(pair) => {
                pair.generate(&mut Native(&pair.weights), reaction, options, sample_conformers)
            }
            #[cfg(feature = "torch")]
            Kind::Torch(pair, pool) => pair.generate(&mut &**pool, reaction, options, sample_conformers),
            #[cfg(feature = "torch")]
            Kind::Diffusion(_) => self.generate_batch(&[reaction], options, options.threads)?.remove(0),
        }
    }

    /// [`generate`](Self::generate) for each reaction, on `threads` threads (0: one for each core).
    pub fn generate_batch(
        &self,
        reactions: &[&Reaction],
        options: &Options,
        threads: usize,
    ) -> Result<Vec<Result<Vec<Guess>>>> {
        options.check()?;
        let generate = |reaction: &&Reaction| self.generate(reaction, options);
        let threads = match &self.0 {
            Kind::Native(_) => threads,
            #[cfg(feature = "torch")]
            Kind::Torch(_, pool) => threads::scale_thread_count(threads, pool.get_callers_per_core()),
            #[cfg(feature = "torch")]
            Kind::Diffusion(model) => {
                return threads::create_thread_pool(threads)?.install(|| model.generate(reactions, options));
            }
        };
        Ok(match threads {
            1 => reactions.iter().map(generate).collect(),
            _ => threads::create_thread_pool(threads)?
                .install(|| reactions.par_iter().with_max_len(1).map(generate).collect()),
        })
    }

    /// The probability that `ts`, in the reactant's atom order, lies within 0.346 Å per atom (RMSD)
    /// of the reaction's true transition state.
    pub fn confidence(&self, reaction: &Reaction, ts: &Structure, options: &Options) -> Result<f64> {
        let _buffer_pool = BufferPoolGuard::start();
        match &self.0 {
            Kind::Native(pair) => pair.score(&mut Native(&pair.weights), reaction, ts, options),
            #[cfg(feature = "torch")]
            Kind::Torch(pair, pool) => pair.score(&mut &**pool, reaction, ts, options),
            #[cfg(feature = "torch")]
            Kind::Diffusion(model) => {
                threads::create_thread_pool(1)?.install(|| model.score(reaction, ts, options))
            }
        }
    }

    /// At most `options.guesses` new reactions of a reactant or a formula. It needs a diffusion model.
    #[cfg_attr(not(feature = "torch"), expect(unused_variables))]
    pub fn explore(&self, start: &Start, options: &Options) -> Result<Exploration> {
        options.check()?;
        #[cfg(feature = "torch")]
        if let Kind::Diffusion(model) = &self.0 {
            return threads::create_thread_pool(options.threads)?.install(|| model.explore(start, options));
        }
        Err(Error::Input(
            "a pair model needs both a reactant and a product: explore with the diffusion model".into(),
        ))
    }
}
