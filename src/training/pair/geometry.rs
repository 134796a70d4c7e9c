//! The objective of the geometry stage: the trunk and the refiner predict the transition state's
//! distances, and the trunk also ranks atom mappings and predicts the barrier.

use itertools::Itertools;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::augmentation::Augmenter;
use super::distillation::Distillation;
use super::gradient::PairObjective;
use super::losses::{compute_distance_errors, run_forward_pass};
use crate::error::Result;
use crate::models::input::Level;
use crate::models::pair::confidence::sigmoid;
use crate::models::pair::{Batch, Dropout, GlobalOutput, Network, barrier, set_global_output_gradient};
use crate::tensor::{AutodiffBackend, Device, Layout, Weights};
use crate::training::data_loader::Dataset;

/// Weight of the mapping cross-entropy, relative to the distance loss.
const RANKING_LOSS_WEIGHT: f32 = 0.15;

pub struct GeometryObjective<'a> {
    pub network: &'a Network,
    pub data: &'a Dataset,
    /// Over `data.training`.
    pub augmenter: Augmenter<'a>,
    pub dropout_rate: f32,
    pub torch_device: Option<Device>,
    /// Whether the loss includes the DFT barrier and the logit that a step has one.
    pub trains_dft_barriers: bool,
    pub distillation: Option<Distillation<'a>>,
}

impl PairObjective for GeometryObjective<'_> {
    const NAMES: (&'static str, &'static str) = ("geometry", "mean distance error in Å");

    fn get_layout(&self) -> &Layout {
        &self.network.layout
    }

    fn get_torch_device(&self) -> Option<Device> {
        self.torch_device
    }

    fn accumulate_gradient(&self, backend: &mut impl AutodiffBackend, rngs: &[ChaCha8Rng]) -> Result<f64> {
        let mut rngs = rngs.to_vec();
        let examples = rngs
            .iter_mut()
            .map(|rng| self.augmenter.augment_example(self.data.sample_index(rng), rng))
            .collect_vec();
        let rate = self.dropout_rate;
        let mut create_dropout =
            || (rate > 0.0).then(|| Dropout { rate, rng: ChaCha8Rng::from_rng(&mut rngs[0]) });
        let (batch, refined) = run_forward_pass(backend, self.network, &examples, create_dropout())?;

        let pairs = &batch.pass.pairs;
        let targets = examples.iter().map(|example| (&example.input, &example.ts[..])).collect_vec();
        let (mut trunk_gradient, error) = batch.trunk.compute_loss_gradient(pairs, &targets);
        let (refiner_gradient, _) = refined.compute_loss_gradient(pairs, &targets);
        let mut gradients = vec![(refined.outputs.distances, refiner_gradient)];

        for (system, example) in examples.iter().enumerate() {
            if self.trains_dft_barriers || example.level != Level::Dft {
                let get_output = |output| batch.trunk.get_global_output(pairs, system, output);
                for (output, slope) in
                    barrier::compute_loss_gradients(get_output, example.level, example.barrier)
                {
                    set_global_output_gradient(&mut trunk_gradient, pairs, system, output, slope);
                }
            }
        }

        let wrong_inputs = examples
            .iter()
            .filter_map(|example| Some((example.wrongly_mapped_input.as_ref()?, example.is_backward)))
            .collect_vec();
        if !wrong_inputs.is_empty() {
            let wrong = Batch::new(backend, self.network, &wrong_inputs, create_dropout())?;
            let mut wrong_gradient = wrong.trunk.create_zero_gradient();
            let (wrong_pairs, output) = (&wrong.pass.pairs, GlobalOutput::Preference);
            let systems = examples.iter().positions(|example| example.wrongly_mapped_input.is_some());
            for (wrong_system, system) in systems.enumerate() {
                let logit_difference = wrong.trunk.get_global_output(wrong_pairs, wrong_system, output)
                    - batch.trunk.get_global_output(pairs, system, output);
                let slope = RANKING_LOSS_WEIGHT * sigmoid(logit_difference) as f32;
                set_global_output_gradient(&mut wrong_gradient, wrong_pairs, wrong_system, output, slope);
                set_global_output_gradient(&mut trunk_gradient, pairs, system, output, -slope);
            }
            gradients.push((wrong.trunk.outputs.distances, wrong_gradient));
        }
        gradients.push((batch.trunk.outputs.distances, trunk_gradient));
        backend.backward(gradients)?;
        if let Some(distillation) = &self.distillation {
            distillation.accumulate_gradient(backend, self.network, &mut rngs, self.trains_dft_barriers)?;
        }
        Ok(error)
    }

    fn compute_validation_errors(&self, weights: &Weights) -> Result<Vec<(f64, f64)>> {
        compute_distance_errors(self.network, weights, &self.data.held_out)
    }

    fn detect_regression(&self, weights: &Weights) -> Result<bool> {
        self.distillation
            .as_ref()
            .map_or(Ok(false), |distillation| distillation.detect_regression(self.network, weights))
    }
}
