//! The objective of the confidence stage: binary cross-entropy on labelled geometries.

use itertools::Itertools;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use rand_chacha::ChaCha8Rng;

use super::gradient::PairObjective;
use super::labelling::LabelledGeometry;
use crate::error::Result;
use crate::models::pair::confidence::{ConfidenceHead, RMSD_THRESHOLDS, sigmoid};
use crate::tensor::{AutodiffBackend, Device, Layout, Matrix, Native, TensorBackend, Weights};

/// One held-out reaction in this many is used for validation.
const VALIDATION_STRIDE: usize = 10;
/// Index of the output that is added to all logits for a training reaction of the geometry network.
/// All other parameters are shared, which keeps the head from memorizing the few held-out reactions.
const TRAINING_OFFSET_INDEX: usize = RMSD_THRESHOLDS.len();
/// Lower bound on a probability inside the logarithm of the reported loss.
const MIN_PROBABILITY: f64 = 1e-9;

pub struct ConfidenceObjective<'a> {
    head: &'a ConfidenceHead,
    training: Vec<LabelledGeometry>,
    validation: Vec<LabelledGeometry>,
    sampling_distribution: WeightedIndex<f64>,
}

impl<'a> ConfidenceObjective<'a> {
    /// `held_out` has one list per held-out reaction, and `training` the geometries of training
    /// reactions. `None` if no geometry is left to train on.
    pub fn new(
        head: &'a ConfidenceHead,
        held_out: Vec<Vec<LabelledGeometry>>,
        mut training: Vec<LabelledGeometry>,
    ) -> Option<Self> {
        let mut validation = Vec::new();
        for (geometries, number) in held_out.into_iter().zip(1..) {
            if number % VALIDATION_STRIDE == 0 { &mut validation } else { &mut training }.extend(geometries);
        }
        let sampling_distribution =
            WeightedIndex::new(training.iter().map(|geometry| geometry.weight)).ok()?;
        Some(Self { head, training, validation, sampling_distribution })
    }

    /// Returns the logits, the loss gradient with respect to them, and the cross-entropy averaged
    /// over thresholds and summed over `batch`.
    fn compute_loss<B: TensorBackend>(
        &self,
        backend: &mut B,
        batch: &[&LabelledGeometry],
    ) -> Result<(B::Tensor, Matrix, f64)> {
        let features = batch.iter().map(|geometry| &geometry.features).collect_vec();
        let logits = self.head.compute_logits(backend, &features)?;
        let values = backend.download_matrix(&logits)?;
        let (mut gradient, mut loss) = (Matrix::zeros_like(&values), 0.0);
        for ((row, geometry), (column, threshold)) in
            batch.iter().enumerate().cartesian_product(RMSD_THRESHOLDS.iter().enumerate())
        {
            let label = f64::from(geometry.rmsd < *threshold);
            let offset =
                if geometry.is_training_reaction { values.row(row)[TRAINING_OFFSET_INDEX] } else { 0.0 };
            let residual = sigmoid(values.row(row)[column] + offset) - label;
            gradient.row_mut(row)[column] = residual as f32;
            if geometry.is_training_reaction {
                gradient.row_mut(row)[TRAINING_OFFSET_INDEX] += residual as f32;
            }
            loss -= (1.0 - residual.abs()).max(MIN_PROBABILITY).ln() / RMSD_THRESHOLDS.len() as f64;
        }
        Ok((logits, gradient, loss))
    }
}

impl PairObjective for ConfidenceObjective<'_> {
    const NAMES: (&'static str, &'static str) = ("confidence", "cross-entropy");

    fn get_layout(&self) -> &Layout {
        &self.head.layout
    }

    fn get_torch_device(&self) -> Option<Device> {
        None
    }

    fn accumulate_gradient(&self, backend: &mut impl AutodiffBackend, rngs: &[ChaCha8Rng]) -> Result<f64> {
        let sample_geometry =
            |rng: &ChaCha8Rng| &self.training[self.sampling_distribution.sample(&mut rng.clone())];
        let (logits, gradient, loss) =
            self.compute_loss(backend, &rngs.iter().map(sample_geometry).collect_vec())?;
        backend.backward(vec![(logits, gradient)])?;
        Ok(loss)
    }

    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>> {
        let compute_error = |geometry: &LabelledGeometry| {
            Ok((self.compute_loss(&mut Native(weights), &[geometry])?.2, geometry.weight))
        };
        self.validation.iter().map(compute_error).collect()
    }
}
