//! A diffusion model's networks on a device.

use itertools::Itertools;
use rand_chacha::ChaCha8Rng;
use tch::{Kind, Tensor};

use super::anchors::{anchor_objects, compute_skip_and_gain};
use super::batch::{Batch, Object, Objects, TS};
use super::batching::BatchPolicy;
use super::layers::{ConfidenceNetwork, NoiseNetwork};
use super::leftnet::{Input, Precision};
use super::sampler;
use super::sampler::{Denoiser, compute_weighted_sum};
use super::schedule::{Level, Sampling};
use crate::error::Result;
use crate::tensor::{Torch, TorchWeights};

struct NetworkDenoiser<'a> {
    network: &'a NoiseNetwork,
    backend: Torch,
    precision: Precision,
}

impl Denoiser for NetworkDenoiser<'_> {
    fn has_clean_endpoints(&self) -> bool {
        self.network.config.clean_ends
    }

    fn predict_noise(&self, batch: &Batch, z: &Tensor, level: Level) -> Result<Tensor> {
        let [time, alpha, sigma] = [level.time, level.alpha, level.sigma]
            .map(|x| Tensor::f_full([1], x, (Kind::Double, z.device())));
        let input = Input {
            batch,
            positions: &batch.convert_to_positions(z)?,
            time: &time?,
            precision: self.precision,
        };
        let output = self.network.predict(&self.backend, &input)?.vectors;
        if !self.network.config.velocity {
            return Ok(output);
        }
        let (skip, gain) = compute_skip_and_gain(batch, &alpha?, &sigma?)?;
        compute_weighted_sum(&[
            (1.0 / level.sigma, z),
            (-level.alpha / level.sigma, &z.f_mul(&skip)?.f_addcmul(&output, &gain)?),
        ])
    }
}

impl NoiseNetwork {
    /// The network's input for sample `sample_index` of a reaction: anchored, if the network is.
    pub fn prepare_objects(&self, objects: &Objects, sample_index: usize) -> Objects {
        if self.config.anchored { anchor_objects(objects.clone(), sample_index) } else { objects.clone() }
    }

    /// Generates the unknown objects of each request, with noise from the request's generator.
    pub fn sample_objects(
        &self,
        weights: &TorchWeights,
        sampling: &Sampling,
        requests: &[(Objects, ChaCha8Rng)],
    ) -> Result<Vec<Objects>> {
        let device = weights.device();
        // A noise prediction needs float32, since the first steps amplify its rounding errors.
        let precision =
            if self.config.velocity { Precision::select_fastest(device) } else { Precision::SINGLE };
        let process_batch = |requests: &[(Objects, ChaCha8Rng)]| {
            let (mut reactions, mut rngs): (Vec<_>, Vec<_>) = requests.iter().cloned().unzip();
            let batch = Batch::new(&reactions, &self.config, device)?;
            let denoiser = NetworkDenoiser { network: self, backend: weights.create_backend(), precision };
            let sampled_positions = batch
                .download_positions(&sampler::sample_positions(&denoiser, &batch, sampling, &mut rngs)?)?;
            for (object, positions) in
                reactions.iter_mut().flatten().zip(sampled_positions.into_iter().flatten())
            {
                if let Object { is_known: false, structure, .. } = object {
                    structure.positions = positions;
                }
            }
            Ok(reactions)
        };
        let count_atoms = |(objects, _): &(Objects, _)| objects[TS].structure.atom_count();
        Ok(BatchPolicy { device, channels: self.config.channels }
            .map_batches(requests, count_atoms, process_batch)?
            .concat())
    }
}

impl ConfidenceNetwork {
    /// The network's output for each reaction.
    pub fn score_reactions(&self, weights: &TorchWeights, reactions: &[Objects]) -> Result<Vec<f64>> {
        let device = weights.device();
        let process_batch = |reactions: &[Objects]| {
            let batch = Batch::new(reactions, &self.config, device)?;
            let outputs = self.predict(&weights.create_backend(), &batch, Precision::SINGLE)?;
            Ok(Vec::<f64>::try_from(&outputs.f_to_kind(Kind::Double)?)?)
        };
        let outputs = BatchPolicy { device, channels: self.config.channels }.map_batches(
            reactions,
            |objects| objects[TS].structure.atom_count(),
            process_batch,
        )?;
        Ok(outputs.into_iter().flatten().collect_vec())
    }
}
