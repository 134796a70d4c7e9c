//! The trunk's barrier outputs: their decoding, their loss, and the domain in which they are calibrated.

use serde::{Deserialize, Serialize};

use super::confidence::sigmoid;
use super::distances::GlobalOutput;
use crate::chemistry::Element;
use crate::models::input::{Level, ModelInput};
use crate::models::training_domain::TrainingDomain;

/// The barrier in kcal/mol is `HEIGHT_OFFSET + HEIGHT_UNIT·output`.
const HEIGHT_OFFSET: f32 = 50.0;
const HEIGHT_UNIT: f32 = 10.0;
/// Its Laplace scale in kcal/mol is `HEIGHT_UNIT·exp(LOG_SCALE_GAIN·output)`, with the exponent
/// clamped to ±`MAX_LOG_SCALE`.
const LOG_SCALE_GAIN: f32 = 0.2;
const MAX_LOG_SCALE: f32 = 4.0;
/// Loss weights, relative to the distance loss.
const HEIGHT_LOSS_WEIGHT: f32 = 0.35;
const LABEL_PRESENCE_LOSS_WEIGHT: f32 = 0.03;
/// Limit on |error| / scale in the gradient of the scale, so that outliers do not dominate it.
const MAX_NORMALIZED_ERROR: f32 = 10.0;
/// The lowest predicted probability of a DFT label at which a barrier is reported. It is well under
/// 0.5 because a nearly thermoneutral step is labelled in only one of its two directions.
const MIN_LABEL_PROBABILITY: f64 = 0.1;

/// An estimate of a transition state's energy above the reactant, in kcal/mol.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Barrier {
    pub height: f64,
    /// The expected absolute error. 95% of errors should be under three times this.
    pub uncertainty: f64,
}

/// Returns the barrier and the scale of its Laplace-distributed error, both in kcal/mol.
pub fn decode_barrier(get_output: impl Fn(GlobalOutput) -> f32, level: Level) -> (f32, f32) {
    let log_scale =
        (LOG_SCALE_GAIN * get_output(GlobalOutput::BarrierScale(level))).clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE);
    (HEIGHT_OFFSET + HEIGHT_UNIT * get_output(GlobalOutput::Barrier(level)), HEIGHT_UNIT * log_scale.exp())
}

/// The gradient of the loss with respect to each output. `label` is the barrier in kcal/mol at
/// `level`, if the reaction has one.
pub fn compute_loss_gradients(
    get_output: impl Fn(GlobalOutput) -> f32,
    level: Level,
    label: Option<f32>,
) -> Vec<(GlobalOutput, f32)> {
    let mut gradients = Vec::new();
    if level == Level::Dft {
        let residual = sigmoid(get_output(GlobalOutput::Familiarity)) as f32 - f32::from(label.is_some());
        gradients.push((GlobalOutput::Familiarity, LABEL_PRESENCE_LOSS_WEIGHT * residual));
    }
    if let Some(label) = label {
        let (height, scale) = decode_barrier(&get_output, level);
        // As in the distance loss, the factor √scale keeps the most certain examples from dominating.
        let weight = HEIGHT_LOSS_WEIGHT * (scale / HEIGHT_UNIT).sqrt();
        let normalized_error = ((height - label).abs() / scale).min(MAX_NORMALIZED_ERROR);
        gradients
            .push((GlobalOutput::Barrier(level), weight * HEIGHT_UNIT / scale * (height - label).signum()));
        gradients
            .push((GlobalOutput::BarrierScale(level), weight * LOG_SCALE_GAIN * (1.0 - normalized_error)));
    }
    gradients
}

/// The reactions for which a model was trained on barriers at the DFT level or better. The field
/// names are keys of the model file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BarrierDomain {
    coverage: TrainingDomain,
    most_heavy_atoms: usize,
    /// The largest molecule count of a reactant. A file without it has `coverage.most_molecules`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    most_reactant_molecules: Option<usize>,
    /// The mean of |error| / predicted scale on held-out reactions.
    pub calibration: f32,
}

impl BarrierDomain {
    /// Extends the domain to include `input`.
    pub fn add_example(&mut self, input: &ModelInput) {
        self.most_reactant_molecules =
            Some(self.get_max_reactant_molecules().max(count_reactant_molecules(input)));
        self.coverage.add_example(input);
        self.most_heavy_atoms = self.most_heavy_atoms.max(count_heavy_atoms(input));
    }

    /// Returns `None` outside the domain. `get_output` reads the trunk's forward direction.
    ///
    /// Data sets often label only the uphill direction, so the trunk also predicts whether a step
    /// like this one had a label.
    pub fn estimate_barrier(
        &self,
        input: &ModelInput,
        get_output: impl Fn(GlobalOutput) -> f32,
    ) -> Option<Barrier> {
        let (height, scale) = decode_barrier(&get_output, Level::Dft);
        let is_in_domain = self.coverage.list_violations(input).is_empty()
            && count_heavy_atoms(input) <= self.most_heavy_atoms
            && count_reactant_molecules(input) <= self.get_max_reactant_molecules()
            && sigmoid(get_output(GlobalOutput::Familiarity)) > MIN_LABEL_PROBABILITY;
        (is_in_domain && height > 0.0)
            .then(|| Barrier { height: height.into(), uncertainty: (self.calibration * scale).into() })
    }

    fn get_max_reactant_molecules(&self) -> usize {
        self.most_reactant_molecules.unwrap_or(self.coverage.most_molecules)
    }
}

fn count_reactant_molecules(input: &ModelInput) -> usize {
    input.endpoints[0].graph.find_molecules().len()
}

fn count_heavy_atoms(input: &ModelInput) -> usize {
    input.elements().iter().filter(|&&element| element != Element::H).count()
}
