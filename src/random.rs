//! Seeded random numbers that are identical on every platform.

use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::chemistry::Point;

/// Creates the generator for one of the independent streams of `seed`.
pub fn create_rng(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(stream);
    rng
}

/// Returns `positions` with Gaussian noise of `standard_deviation` (Å) added to each coordinate.
pub fn add_gaussian_noise(positions: &[Point], standard_deviation: f64, rng: &mut impl Rng) -> Vec<Point> {
    positions
        .iter()
        .map(|position| position + standard_deviation * Point::from_fn(|_, _| rng.sample(StandardNormal)))
        .collect()
}

/// Samples a value in `low..high` whose logarithm is uniformly distributed.
pub fn sample_log_uniform(low: f64, high: f64, rng: &mut impl Rng) -> f64 {
    rng.random_range(low.ln()..high.ln()).exp()
}
