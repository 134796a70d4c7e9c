//! The layout of the network's outputs, their decoding to a distance with an uncertainty, and the
//! distance loss. The constants here define the outputs: changing one invalidates the stored weights.

use crate::models::input::Level;
use crate::tensor::LANES;

/// Output columns per pair: 0 is the log stretch, 1 the log scale, 2 to 5 the logits of the
/// [`Sources`], and 6 to 11 the [`GlobalOutput`]s. The rest are padding.
pub const OUTPUT_WIDTH: usize = LANES;

const STRETCH_COLUMN: usize = 0;
const LOG_SCALE_COLUMN: usize = 1;
const FIRST_SOURCE_COLUMN: usize = 2;
const SOURCE_COUNT: usize = 4;

/// The distance is the mixture of the sources times `exp(STRETCH_GAIN·output)`.
const STRETCH_GAIN: f32 = 0.2;
/// ln(b / Å) is the output plus this offset, clamped to the range below.
const LOG_SCALE_OFFSET: f32 = -2.0;
const MIN_LOG_SCALE: f32 = -6.5;
const MAX_LOG_SCALE: f32 = 1.0;
/// Limit on the magnitude of a source's logit, so that its exponential is finite.
const MAX_SOURCE_LOGIT: f32 = 30.0;

/// An output of the trunk for a whole reaction. It is a sum over atoms rather than a mean, so that
/// the contribution of the reaction center does not vanish in a large molecule.
#[derive(Clone, Copy, Debug)]
pub enum GlobalOutput {
    /// The logit that the atom mapping is the true one.
    Preference,
    Barrier(Level),
    BarrierScale(Level),
    /// The logit that such a step had a DFT barrier label in training.
    Familiarity,
}

impl GlobalOutput {
    /// The output column.
    pub fn get_column(self) -> usize {
        match self {
            Self::Preference => 6,
            Self::Barrier(level) => 7 + level as usize,
            Self::BarrierScale(level) => 9 + level as usize,
            Self::Familiarity => 11,
        }
    }
}

/// A distance and the scale b of its Laplace-distributed error, both in Å.
#[derive(Clone, Copy, Debug)]
pub struct DistanceEstimate {
    pub distance: f32,
    pub scale: f32,
}

impl DistanceEstimate {
    /// The inverse-scale-weighted mean of two estimates. Their difference adds to the scale.
    pub fn combine(self, other: Self) -> Self {
        let scale_sum = self.scale + other.scale;
        Self {
            distance: (self.distance * other.scale + other.distance * self.scale) / scale_sum,
            scale: 0.5 * (scale_sum + (self.distance - other.distance).abs()),
        }
    }
}

/// Pairs up the estimates of a batch that holds one reaction forward and then backward.
pub fn zip_directions(
    estimates: &[DistanceEstimate],
) -> impl Iterator<Item = (DistanceEstimate, DistanceEstimate)> {
    let (forward, backward) = estimates.split_at(estimates.len() / 2);
    forward.iter().copied().zip(backward.iter().copied())
}

/// The reference distances in Å from which a pair's estimate is mixed, with their prior weights.
#[derive(Clone, Copy, Debug)]
pub struct ReferenceDistances {
    distances: [f32; SOURCE_COUNT],
    priors: [f32; SOURCE_COUNT],
}

impl ReferenceDistances {
    /// The distances in the two endpoints, where known, and one estimated from the bond graph.
    pub fn for_trunk(endpoint_distances: [Option<f32>; 2], graph_estimate: f32) -> Self {
        let [before, after] = endpoint_distances.map(|distance| distance.unwrap_or(0.0));
        let [has_before, has_after] = endpoint_distances.map(|distance| distance.is_some().into());
        Self { distances: [before, after, graph_estimate, 0.0], priors: [has_before, has_after, 0.2, 0.0] }
    }

    /// The distances in the two endpoints, the trunk's estimate, and the distance in the current geometry.
    pub fn for_refiner(&self, trunk_distance: f32, current_distance: f32) -> Self {
        Self {
            distances: [self.distances[0], self.distances[1], trunk_distance, current_distance],
            priors: [0.2 * self.priors[0], 0.2 * self.priors[1], 1.0, 0.3],
        }
    }

    /// Decodes one pair's row of outputs.
    pub fn decode_estimate(&self, output: &[f32]) -> DistanceEstimate {
        let mixture = self.mix_distances(self.compute_mixture_weights(output));
        DistanceEstimate {
            distance: (STRETCH_GAIN * output[STRETCH_COLUMN]).exp() * mixture,
            scale: (output[LOG_SCALE_COLUMN] + LOG_SCALE_OFFSET).clamp(MIN_LOG_SCALE, MAX_LOG_SCALE).exp(),
        }
    }

    /// Writes the gradient of `weight·(|error|/b + ln b)·√b` with respect to `output`, and returns
    /// `|error|` in Å. The factor √b is treated as a constant; it keeps the most certain pairs from
    /// dominating the Laplace negative log-likelihood.
    ///
    /// The loss is averaged over the Laplace distribution `target`, whose scale is 0 for an exact label.
    pub fn write_loss_gradient(
        &self,
        output: &[f32],
        target: DistanceEstimate,
        weight: f32,
        gradient: &mut [f32],
    ) -> f32 {
        let DistanceEstimate { distance, scale } = self.decode_estimate(output);
        let error = distance - target.distance;
        let tail = if target.scale > 0.0 { (-error.abs() / target.scale).exp() } else { 0.0 };
        let log_distance_gradient = weight * error.signum() * (1.0 - tail) * distance / scale.sqrt();
        gradient[STRETCH_COLUMN] = STRETCH_GAIN * log_distance_gradient;

        let log_scale_gradient = weight * (1.0 - (error.abs() + tail * target.scale) / scale) * scale.sqrt();
        let log_scale = output[LOG_SCALE_COLUMN] + LOG_SCALE_OFFSET;
        let is_clamped =
            if log_scale_gradient > 0.0 { log_scale < MIN_LOG_SCALE } else { log_scale > MAX_LOG_SCALE };
        gradient[LOG_SCALE_COLUMN] = if is_clamped { 0.0 } else { log_scale_gradient };

        let mixture_weights = self.compute_mixture_weights(output);
        let mixture = self.mix_distances(mixture_weights);
        for (source, mixture_weight) in mixture_weights.into_iter().enumerate() {
            gradient[FIRST_SOURCE_COLUMN + source] =
                log_distance_gradient * mixture_weight * (self.distances[source] / mixture - 1.0);
        }
        error.abs()
    }

    /// The softmax of the source logits, weighted by the priors.
    fn compute_mixture_weights(&self, output: &[f32]) -> [f32; SOURCE_COUNT] {
        let weights: [f32; SOURCE_COUNT] = std::array::from_fn(|source| {
            let logit = output[FIRST_SOURCE_COLUMN + source].clamp(-MAX_SOURCE_LOGIT, MAX_SOURCE_LOGIT);
            self.priors[source] * logit.exp()
        });
        let sum: f32 = weights.iter().sum();
        weights.map(|weight| weight / sum)
    }

    fn mix_distances(&self, weights: [f32; SOURCE_COUNT]) -> f32 {
        weights.iter().zip(self.distances).map(|(weight, distance)| weight * distance).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gradient_matches_finite_differences() {
        let sources = ReferenceDistances::for_trunk([Some(1.5), Some(3.0)], 2.2).for_refiner(2.0, 2.6);
        let output = [0.3, -0.4, 0.2, -0.6, 0.1, 0.9];
        let constant_factor = sources.decode_estimate(&output).scale.sqrt();
        let compute_loss = |column: usize, step: f32| {
            let mut output = output;
            output[column] += step;
            let DistanceEstimate { distance, scale } = sources.decode_estimate(&output);
            ((distance - 1.9).abs() / scale + scale.ln()) * constant_factor
        };
        let mut gradient = [0.0; 6];
        sources.write_loss_gradient(
            &output,
            DistanceEstimate { distance: 1.9, scale: 0.0 },
            1.0,
            &mut gradient,
        );
        for (column, gradient) in gradient.into_iter().enumerate() {
            let expected = (compute_loss(column, 0.01) - compute_loss(column, -0.01)) / 0.02;
            approx::assert_abs_diff_eq!(gradient, expected, epsilon = 2e-3);
        }
    }
}
