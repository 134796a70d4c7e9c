//! With the exact denoiser of a Gaussian, the sampler must recover that Gaussian in each mode.

use itertools::Itertools;
use nalgebra::{Matrix3, Vector3};
use tch::Tensor;

use crate::chemistry::{Element, Point, Structure};
use crate::error::Result;
use crate::models::diffusion::batch::{Batch, Object};
use crate::models::diffusion::sampler::{Denoiser, sample_positions};
use crate::models::diffusion::schedule::Curve;
use crate::models::diffusion::{LeftNetConfig, Level, Sampling};
use crate::random::create_rng;

const SAMPLE_COUNT: usize = 800;
/// Each object is two atoms at ±u/√2. Each coordinate of u has this covariance among the objects.
const COVARIANCE: Matrix3<f64> = Matrix3::new(1.0, 0.6, 0.3, 0.6, 1.2, 0.7, 0.3, 0.7, 1.5);
/// The coordinates of u in the known objects.
const KNOWN_COORDINATES: Vector3<f64> = Vector3::new(1.5, 0.0, 1.0);
const MODES: [[bool; 3]; 3] = [[true, false, true], [true, false, false], [false; 3]];

struct ExactDenoiser {
    is_clean: [bool; 3],
}

impl Denoiser for ExactDenoiser {
    fn has_clean_endpoints(&self) -> bool {
        self.is_clean.contains(&true)
    }

    fn predict_noise(&self, _: &Batch, positions: &Tensor, level: Level) -> Result<Tensor> {
        let diagonal = |clean, noised| {
            Matrix3::from_diagonal(
                &self.is_clean.map(|is_object_clean| if is_object_clean { clean } else { noised }).into(),
            )
        };
        let (alpha, sigma) = (diagonal(1.0, level.alpha), diagonal(0.0, level.sigma));
        let mixing = sigma * (alpha * COVARIANCE * alpha + sigma * sigma).try_inverse().unwrap();
        let mixing = Tensor::from_slice(mixing.transpose().as_slice()).view([3, 3]);
        Ok(mixing.matmul(&positions.flatten(2, 3)).view_as(positions))
    }
}

/// The largest errors of the samples' mean and covariance.
fn compute_moment_errors(is_known: [bool; 3], is_clean: bool, sampling: Sampling) -> (f64, f64) {
    let objects = [0, 1, 2].map(|object| {
        let position = Point::repeat(KNOWN_COORDINATES[object] / 2f64.sqrt());
        let structure = Structure::from_parts(vec![Element::H; 2], vec![position, -position]);
        Object { structure, is_known: is_known[object], anchor: None }
    });
    let batch =
        Batch::new(&vec![objects; SAMPLE_COUNT], &LeftNetConfig::authors(4, 1, 2), tch::Device::Cpu).unwrap();
    let mut rngs = (0..SAMPLE_COUNT as u64).map(|index| create_rng(1, index)).collect_vec();
    let denoiser = ExactDenoiser { is_clean: is_known.map(|is_known| is_known && is_clean) };
    let samples = batch
        .download_positions(&sample_positions(&denoiser, &batch, &sampling, &mut rngs).unwrap())
        .unwrap();
    let draws = samples
        .iter()
        .cartesian_product(0..3)
        .map(|(objects, axis)| Vector3::from_fn(|object, _| 2f64.sqrt() * objects[object][0][axis]))
        .collect_vec();
    let mean = draws.iter().sum::<Vector3<f64>>() / draws.len() as f64;
    let covariance =
        draws.iter().map(|u| (u - mean) * (u - mean).transpose()).sum::<Matrix3<f64>>() / draws.len() as f64;

    let observation = Matrix3::from_diagonal(&is_known.map(f64::from).into());
    let gain = COVARIANCE
        * observation
        * (observation * COVARIANCE * observation + Matrix3::identity() - observation).try_inverse().unwrap();
    (
        (mean - gain * KNOWN_COORDINATES).amax(),
        (covariance - (COVARIANCE - gain * observation * COVARIANCE)).amax(),
    )
}

#[test]
fn clean_endpoints_give_the_conditional_gaussian() {
    for (is_known, curve) in MODES.into_iter().cartesian_product([Curve::Cosine, Curve::Polynomial(2.0)]) {
        let (mean, covariance) =
            compute_moment_errors(is_known, true, Sampling { curve, steps: 250, ..Sampling::STRIDED });
        assert!(mean < 0.07 && covariance < 0.11, "{is_known:?}: {mean} {covariance}");
    }
}

#[test]
fn noised_endpoints_give_the_conditional_gaussian_with_resampling() {
    for is_known in &MODES[..2] {
        let (mean, covariance) = compute_moment_errors(*is_known, false, Sampling::AUTHORS);
        let (mean_without, _) =
            compute_moment_errors(*is_known, false, Sampling { resamplings: 1, ..Sampling::AUTHORS });
        assert!(
            mean < 0.12 && covariance < 0.15 && mean_without > 2.0 * mean,
            "{is_known:?}: {mean} {covariance} {mean_without}"
        );
    }
}
