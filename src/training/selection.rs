//! Checkpoint selection: which of a stage's weights are written to the model file.

use super::run::Objective;
use crate::error::Result;
use crate::io::tensors::{Tensor, Tensors};
use crate::tensor::{Layout, Weights};

/// Names of the checkpoint tensors that hold the selected weights and their step.
const WEIGHTS_PREFIX: &str = "selected";
const STEP_TENSOR: &str = "selected_step";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionPolicy {
    /// The final weights, for a network that starts untrained.
    Last,
    /// The lowest validation error among the initial weights and the checkpoints that have not
    /// regressed. Without validation examples, the last of those.
    Best,
}

/// The weights selected so far.
pub struct Selection {
    policy: SelectionPolicy,
    pub weights: Weights,
    /// 0 for the initial weights.
    pub step: u64,
    pub validation_error: Option<f64>,
    /// Measured only under [`SelectionPolicy::Best`].
    pub initial_error: Option<f64>,
    /// Whether any candidate was rejected by [`Objective::detect_regression`].
    pub has_regressed: bool,
}

impl Selection {
    pub fn new(policy: SelectionPolicy, objective: &impl Objective, weights: Weights) -> Result<Self> {
        let initial_error = match policy {
            SelectionPolicy::Last => None,
            SelectionPolicy::Best => compute_weighted_mean(&objective.compute_validation_errors(&weights)?),
        };
        Ok(Self {
            policy,
            weights,
            step: 0,
            validation_error: initial_error,
            initial_error,
            has_regressed: false,
        })
    }

    /// Selects `weights` if the policy prefers them, and returns their validation error.
    pub fn evaluate_candidate(
        &mut self,
        objective: &impl Objective,
        weights: &Weights,
        step: u64,
    ) -> Result<Option<f64>> {
        let error = compute_weighted_mean(&objective.compute_validation_errors(weights)?);
        let is_best_policy = self.policy == SelectionPolicy::Best;
        let is_improvement = error.zip(self.validation_error).is_none_or(|(error, lowest)| error < lowest);
        let has_regressed = is_best_policy && is_improvement && objective.detect_regression(weights)?;
        self.has_regressed |= has_regressed;
        if !is_best_policy || (is_improvement && !has_regressed) {
            self.weights.clone_from(weights);
            (self.step, self.validation_error) = (step, error);
        }
        Ok(error)
    }

    /// Adds the selected weights to the tensors of the checkpoint at `step`, unless they are the
    /// initial weights or the checkpoint's own.
    pub fn store(&self, layout: &Layout, tensors: &mut Tensors, step: u64) {
        if self.step != 0 && self.step != step {
            layout.store_weights(&self.weights, tensors, WEIGHTS_PREFIX);
            tensors.insert(STEP_TENSOR.into(), Tensor { shape: vec![1], values: vec![self.step as f32] });
        }
    }

    /// The inverse of [`store`](Self::store).
    pub fn restore(&mut self, objective: &impl Objective, tensors: &Tensors) -> Result<()> {
        if let Some(&step) = tensors.get(STEP_TENSOR).and_then(|tensor| tensor.values.first()) {
            let weights = objective.get_layout().load_weights(tensors, WEIGHTS_PREFIX)?;
            self.evaluate_candidate(objective, &weights, step as u64)?;
        }
        Ok(())
    }

    /// One sentence for the user on which weights were selected, and why.
    pub fn describe(&self) -> String {
        let errors = self.initial_error.zip(self.validation_error);
        match (self.step, errors) {
            (0, _) if self.has_regressed => "kept the starting weights: training raised the error on \
                other chemistry. Lower learning_rate or raise replay, or set replay = 0 to specialize"
                .into(),
            (0, _) => "kept the starting weights: no checkpoint has a lower validation error".into(),
            (step, Some((initial, selected))) => {
                format!(
                    "selected step {step}: validation error {selected:.4}, from {initial:.4} at the start"
                )
            }
            (step, None) => format!("selected step {step}, with no held-out reaction to validate it on"),
        }
    }
}

/// The mean of `(value, weight)` pairs; `None` if there are none.
pub fn compute_weighted_mean(values: &[(f64, f64)]) -> Option<f64> {
    let total_weight: f64 = values.iter().map(|(_, weight)| weight).sum();
    (total_weight > 0.0).then(|| values.iter().map(|(value, weight)| value * weight / total_weight).sum())
}
