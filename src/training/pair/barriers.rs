//! Decides whether a run trains on DFT barriers, and calibrates or withdraws the barrier estimate.

use itertools::Itertools;
use rayon::prelude::*;

use crate::error::Result;
use crate::models::input::Level;
use crate::models::pair::barrier::{BarrierDomain, decode_barrier};
use crate::models::pair::{Barrier, Batch, PairModel};
use crate::tensor::Native;
use crate::training::data_loader::{Dataset, Example};

/// The fewest held-out DFT barriers that calibrate the uncertainty; its standard error is then 18%.
pub const MIN_CALIBRATION_COUNT: usize = 30;
/// The most training barriers that are compared with the starting model's estimates.
const MAX_COMPARISON_COUNT: usize = 300;
/// Barriers agree with a model if their errors, in units of its uncertainty, have a mean and a mean
/// magnitude within these limits, plus `TOLERANCE_FACTOR` / √count (about three standard errors).
const MAX_MEAN_ERROR: f64 = 0.25;
const MAX_MEAN_ABSOLUTE_ERROR: f64 = 1.25;
const TOLERANCE_FACTOR: f64 = 4.0;
/// The estimate is withdrawn if training has moved it, on average, by more than this times its uncertainty.
const MAX_DRIFT: f64 = 1.0;

/// A network's forward DFT barrier, in kcal/mol.
struct BarrierPrediction {
    height: f64,
    /// The Laplace scale of the error, before calibration.
    scale: f64,
    /// `None` outside the model's barrier domain.
    estimate: Option<Barrier>,
}

fn predict_barriers(model: &PairModel, examples: &[&Example]) -> Result<Vec<BarrierPrediction>> {
    let predict_barrier = |Example { input, .. }: &Example| {
        let batch = Batch::new(&mut Native(&model.weights), &model.network, &[(input, false)], None)?;
        let get_output = |output| batch.trunk.get_global_output(&batch.pass.pairs, 0, output);
        let (height, scale) = decode_barrier(get_output, Level::Dft);
        let estimate = model.barriers.as_ref().and_then(|domain| domain.estimate_barrier(input, get_output));
        Ok(BarrierPrediction { height: height.into(), scale: scale.into(), estimate })
    };
    examples.par_iter().copied().map(predict_barrier).collect()
}

/// The examples that have a forward DFT barrier, and those barriers in kcal/mol.
pub fn collect_dft_barriers(examples: &[Example]) -> (Vec<&Example>, Vec<f64>) {
    let dft_examples = examples.iter().filter(|example| example.input.level == Level::Dft);
    dft_examples.filter_map(|example| Some((example, example.energies.barriers[0]?))).unzip()
}

/// Whether the data's DFT barriers agree with `model` where it gives an estimate. If they do not, they
/// are at another level of theory or from another reference state.
pub fn are_barriers_consistent(model: &PairModel, data: &Dataset) -> Result<bool> {
    let (examples, barriers) = collect_dft_barriers(&data.training);
    let stride = examples.len().div_ceil(MAX_COMPARISON_COUNT).max(1);
    let predictions = predict_barriers(model, &examples.into_iter().step_by(stride).collect_vec())?;
    let errors = predictions
        .iter()
        .zip(barriers.iter().step_by(stride))
        .filter_map(|(prediction, barrier)| {
            prediction.estimate.map(|estimate| (barrier - estimate.height) / estimate.uncertainty)
        })
        .collect_vec();
    let count = errors.len() as f64;
    let tolerance = TOLERANCE_FACTOR * count.sqrt();
    Ok(errors.iter().sum::<f64>().abs() <= MAX_MEAN_ERROR * count + tolerance
        && errors.iter().map(|error| error.abs()).sum::<f64>() <= MAX_MEAN_ABSOLUTE_ERROR * count + tolerance)
}

/// The starting model's barrier domain, with the uncertainty widened by how far training has moved the
/// estimates of `examples`. `None` if they have moved too far, or if none of them is in the domain.
pub fn recalibrate_for_drift(
    start: &PairModel,
    model: &PairModel,
    examples: &[&Example],
) -> Result<Option<BarrierDomain>> {
    let Some(mut domain) = start.barriers.clone() else {
        return Ok(None);
    };
    let (mut uncertainty_sum, mut drift_sum, mut scale_sum) = (0.0, 0.0, 0.0);
    for (before, after) in predict_barriers(start, examples)?.iter().zip(predict_barriers(model, examples)?) {
        if let Some(estimate) = before.estimate {
            uncertainty_sum += estimate.uncertainty;
            drift_sum += (after.height - estimate.height).abs();
            scale_sum += after.scale;
        }
    }
    // The drift is taken to be independent of the starting model's error, so the two add in quadrature.
    domain.calibration = (f64::hypot(uncertainty_sum, drift_sum) / scale_sum) as f32;
    Ok((drift_sum < MAX_DRIFT * uncertainty_sum).then_some(domain))
}

/// Extends `domain` by the training reactions that have a DFT barrier, and raises its calibration
/// factor to that of the held-out ones.
pub fn extend_domain(mut domain: BarrierDomain, model: &PairModel, data: &Dataset) -> Result<BarrierDomain> {
    let (examples, barriers) = collect_dft_barriers(&data.held_out);
    let predictions = predict_barriers(model, &examples)?;
    let errors = predictions
        .iter()
        .zip(&barriers)
        .map(|(prediction, barrier)| (prediction.height - barrier).abs() / prediction.scale);
    domain.calibration = domain.calibration.max((errors.sum::<f64>() / barriers.len() as f64) as f32);
    collect_dft_barriers(&data.training).0.iter().for_each(|example| domain.add_example(&example.input));
    Ok(domain)
}
