//! Lowers a fine-tuned model's confidence where it is more overconfident than the starting model's.

use itertools::Itertools;

use super::labelling::label_first_guesses;
use crate::error::Result;
use crate::models::pair::PairModel;
use crate::models::pair::confidence::{RMSD_THRESHOLDS, sigmoid};
use crate::tensor::Native;
use crate::training::data_loader::Example;

/// The standard deviation of the Gaussian prior on a logit offset, which keeps a few reactions from deciding it.
const OFFSET_PRIOR_DEVIATION: f64 = 0.7;
const MAX_OFFSET: f64 = 16.0;
const BISECTION_STEPS: usize = 24;
/// The most held-out reactions that are guessed.
const MAX_REACTIONS: usize = 300;

/// Adds an offset of at most 0 to the confidence logits of `model`, and returns it. It is the smallest
/// correction that leaves `model` no more overconfident than `start` on both sets of reactions.
pub fn recalibrate_confidence(
    start: &PairModel,
    model: &mut PairModel,
    replay_validation: &[Example],
    held_out: &[Example],
) -> Result<f64> {
    let replay_offset =
        fit_logit_offset(model, replay_validation)? - fit_logit_offset(start, replay_validation)?;
    // On the data's own chemistry, a starting model that was underconfident may become more confident.
    let held_out_offset = fit_logit_offset(model, held_out)? - fit_logit_offset(start, held_out)?.min(0.0);
    let offset = replay_offset.min(held_out_offset).min(0.0);
    let output_layer = model.head_weights.layers.last_mut().expect("the head has an output layer");
    output_layer.bias.row_mut(0)[..RMSD_THRESHOLDS.len()].iter_mut().for_each(|bias| *bias += offset as f32);
    Ok(offset)
}

/// The maximum a posteriori offset on all logits of the first guesses; negative if `model` is overconfident.
fn fit_logit_offset(model: &PairModel, examples: &[Example]) -> Result<f64> {
    let examples = examples.iter().step_by(examples.len().div_ceil(MAX_REACTIONS).max(1)).collect_vec();
    let mut labelled_logits = Vec::new();
    for guess in label_first_guesses(model, &examples)? {
        let logits = model.head.compute_logits(&mut Native(&model.head_weights), &[&guess.features])?;
        let labels = RMSD_THRESHOLDS.map(|threshold| guess.rmsd < threshold);
        labelled_logits.extend(logits.row(0).iter().copied().zip(labels));
    }
    Ok(fit_offset(&labelled_logits))
}

/// The labels of one guess are correlated, so together they count as one observation.
fn fit_offset(labelled_logits: &[(f32, bool)]) -> f64 {
    let compute_gradient = |offset: f64| {
        let residuals =
            labelled_logits.iter().map(|&(logit, label)| sigmoid(logit + offset as f32) - f64::from(label));
        residuals.sum::<f64>() / RMSD_THRESHOLDS.len() as f64 + offset / OFFSET_PRIOR_DEVIATION.powi(2)
    };
    let (mut lower, mut upper) = (-MAX_OFFSET, MAX_OFFSET);
    for _ in 0..BISECTION_STEPS {
        let midpoint = f64::midpoint(lower, upper);
        *if compute_gradient(midpoint) > 0.0 { &mut upper } else { &mut lower } = midpoint;
    }
    f64::midpoint(lower, upper)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn offset_matches_the_observed_frequency_and_shrinks_for_few_labels() {
        let create_labels = |count: usize| (0..count).map(|index| (2.0, index % 2 == 0)).collect_vec();
        assert_abs_diff_eq!(fit_offset(&create_labels(100_000)), -2.0, epsilon = 0.01);
        assert!((-0.5..0.0).contains(&fit_offset(&create_labels(14))));
        assert_abs_diff_eq!(fit_offset(&[]), 0.0, epsilon = 1e-5);
    }
}
