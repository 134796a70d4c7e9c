//! Joint denoising of reactant, transition state and product, with the known ones inpainted.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use tch::Tensor;

use super::batch::{Batch, upload_padded};
use super::schedule::{Level, Sampling, Transition};
use crate::error::Result;

/// The number of noise values per upload.
const NOISE_BLOCK_SIZE: usize = 1 << 22;

pub trait Denoiser {
    /// Whether the known objects are passed without noise.
    fn has_clean_endpoints(&self) -> bool;
    /// The estimate of the noise in the noised variables `z`.
    fn predict_noise(&self, batch: &Batch, z: &Tensor, level: Level) -> Result<Tensor>;
}

/// `count` draws of `[B, 3, N, 3]` Gaussian noise with each group centered, from each reaction's generator.
pub fn sample_noise(batch: &Batch, rngs: &mut [ChaCha8Rng], count: usize) -> Result<Vec<Tensor>> {
    let mut objects = Vec::new();
    for _ in 0..count {
        for (rng, &atom_count) in rngs.iter_mut().zip(&batch.atom_counts) {
            objects
                .extend([(); 3].map(|()| (0..3 * atom_count).map(|_| rng.sample(StandardNormal)).collect()));
        }
    }
    let draws = upload_padded(objects.into_iter(), 3, batch.positions.device())?.f_chunk(count as i64, 0)?;
    draws.iter().map(|draw| batch.center_groups(draw)).collect()
}

/// Samples the positions of all three objects. The known ones are returned unchanged.
pub fn sample_positions(
    denoiser: &impl Denoiser,
    batch: &Batch,
    sampling: &Sampling,
    rngs: &mut [ChaCha8Rng],
) -> Result<Tensor> {
    let (levels, transitions) = sampling.plan_transitions();
    let (mut remaining_count, mut buffered_noise) = (transitions.len() + 2, Vec::new());
    let mut next_noise = || -> Result<Tensor> {
        if buffered_noise.is_empty() {
            buffered_noise = sample_noise(
                batch,
                rngs,
                (NOISE_BLOCK_SIZE / batch.positions.numel()).clamp(1, remaining_count),
            )?;
            buffered_noise.reverse();
        }
        remaining_count -= 1;
        Ok(buffered_noise.pop().expect("a block holds a draw"))
    };
    let inpaint = |known: &Tensor, generated: &Tensor| known.f_where_self(&batch.is_known, generated);
    let predict_noise = |z: &Tensor, level| match denoiser.has_clean_endpoints() {
        true => denoiser.predict_noise(batch, &inpaint(&batch.positions, z)?, level),
        false => denoiser.predict_noise(batch, z, level),
    };

    let mut z = next_noise()?;
    for transition in transitions {
        let fresh_noise = next_noise()?;
        z = match transition {
            Transition::Denoise { from, to } => {
                let (alpha, sigma) = from.compute_transition_from(to);
                let noise_weight = -sigma * sigma / (alpha * from.sigma);
                let predicted = predict_noise(&z, from)?;
                let next = compute_weighted_sum(&[
                    (1.0 / alpha, &z),
                    (noise_weight, &predicted),
                    (sigma * to.sigma / from.sigma, &fresh_noise),
                ])?;
                inpaint(
                    &compute_weighted_sum(&[(to.alpha, &batch.positions), (to.sigma, &fresh_noise)])?,
                    &batch.center_groups(&next)?,
                )?
            }
            Transition::Renoise { from, to } => {
                let (alpha, sigma) = to.compute_transition_from(from);
                compute_weighted_sum(&[(alpha, &z), (sigma, &fresh_noise)])?
            }
        };
    }
    let Level { alpha, sigma, .. } = levels[0];
    let denoised = compute_weighted_sum(&[
        (1.0 / alpha, &z),
        (-sigma / alpha, &predict_noise(&z, levels[0])?),
        (sigma / alpha, &next_noise()?),
    ])?;
    Ok(inpaint(&batch.positions, &batch.convert_to_positions(&denoised)?)?)
}

/// The sum of weight × tensor over `terms`, which is not empty.
pub fn compute_weighted_sum(terms: &[(f64, &Tensor)]) -> Result<Tensor> {
    let first = terms[0].1.f_mul_scalar(terms[0].0)?;
    terms[1..].iter().try_fold(first, |sum, (weight, term)| Ok(sum.f_add(&term.f_mul_scalar(*weight)?)?))
}
