//! The disagreement of a geometry with the predictions for other atom mappings. It is an input of
//! the confidence head, whose weights depend on the constants here.

use itertools::Itertools;

use crate::chemistry::Element;
use crate::tensor::Pairs;

/// Softmax temperatures of the mapping penalties, in logits: one sharp weighting and one flat one.
const TEMPERATURES: [f64; 2] = [1.0, 4.0];
/// Limit on a log weight, so that its exponential is finite.
const MAX_LOG_WEIGHT: f64 = 30.0;
/// The difference in Å assigned to two spectra of different atom counts.
const INCOMPARABLE_DIFFERENCE: f64 = 1.0;

/// The distances of a geometry in Å, sorted within each element pair. It is invariant to the atom order.
#[derive(Clone)]
pub struct DistanceSpectrum(Vec<f32>);

impl DistanceSpectrum {
    /// `distances` are in the order of [`Pairs::enumerate_pairs`].
    pub fn new(elements: &[Element], distances: impl Iterator<Item = f32>) -> Self {
        let entries = Pairs::enumerate_pairs(elements.len()).zip(distances).filter(|((i, j), _)| i != j).map(
            |((i, j), distance)| ((elements[i].min(elements[j]), elements[i].max(elements[j])), distance),
        );
        let sorted = entries.sorted_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        Self(sorted.map(|(_, distance)| distance).collect())
    }

    /// The mean absolute difference in Å.
    fn compute_difference(&self, other: &Self) -> f64 {
        if self.0.len() != other.0.len() {
            return INCOMPARABLE_DIFFERENCE;
        }
        self.0.iter().zip(&other.0).map(|(a, b)| f64::from((a - b).abs())).sum::<f64>() / self.0.len() as f64
    }
}

/// The trunk's prediction for one mapping.
#[derive(Clone)]
pub struct AlternativeMapping {
    pub spectrum: DistanceSpectrum,
    /// The negative log odds of the mapping, up to a constant for the reaction.
    pub penalty: f64,
}

impl AlternativeMapping {
    /// How much farther `geometry` is from the `alternatives` than from this mapping, in Å, as a
    /// probability-weighted mean at each of the [`TEMPERATURES`].
    pub fn compute_disagreement(&self, alternatives: &[Self], geometry: &DistanceSpectrum) -> [f32; 2] {
        let own_difference = self.spectrum.compute_difference(geometry);
        let compute_excess =
            |other: &Self| (other.spectrum.compute_difference(geometry) - own_difference).max(0.0);
        let excesses = alternatives.iter().map(compute_excess).collect_vec();
        TEMPERATURES.map(|temperature| {
            let compute_weight =
                |other: &Self| ((self.penalty - other.penalty) / temperature).min(MAX_LOG_WEIGHT).exp();
            let (mut weighted_sum, mut weight_sum) = (0.0, 1.0);
            for (weight, excess) in alternatives.iter().map(compute_weight).zip(&excesses) {
                weighted_sum += weight * excess;
                weight_sum += weight;
            }
            (weighted_sum / weight_sum) as f32
        })
    }
}
