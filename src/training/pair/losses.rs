//! What the supervised loss and the distillation loss share: the forward pass and the validation error.

use itertools::Itertools;
use rayon::prelude::*;

use super::augmentation::AugmentedExample;
use crate::error::Result;
use crate::models::pair::{Batch, Dropout, Engine, Network, Prediction};
use crate::tensor::{Native, Weights};
use crate::training::data_loader::Example;

/// The batch with the trunk's prediction, and the refiner's prediction.
type Predictions<'a, T> = (Batch<'a, T>, Prediction<T>);

/// Runs the trunk on each example's input, and the refiner on its noised transition state.
pub fn run_forward_pass<'a, E: Engine>(
    engine: &mut E,
    network: &'a Network,
    examples: &'a [AugmentedExample],
    dropout: Option<Dropout>,
) -> Result<Predictions<'a, E::State>> {
    let inputs = examples.iter().map(|example| (&example.input, example.is_backward)).collect_vec();
    let mut batch = Batch::new(engine, network, &inputs, dropout)?;
    let geometries = examples.iter().map(|example| (&example.noised_ts[..], example.ts_noise)).collect_vec();
    let refined = batch.refine(engine, &geometries)?;
    Ok((batch, refined))
}

/// The trunk's mean absolute distance error in Å on each example, with the example's weight. The
/// examples alternate between the two directions.
pub fn compute_distance_errors(
    network: &Network,
    weights: &Weights,
    examples: &[Example],
) -> Result<Vec<(f64, f64)>> {
    let compute_error = |(index, example): (usize, &Example)| {
        let batch = Batch::new(&mut Native(weights), network, &[(&example.input, index % 2 == 1)], None)?;
        let (_, error) =
            batch.trunk.compute_loss_gradient(&batch.pass.pairs, &[(&example.input, &example.ts)]);
        Ok((error, example.weight))
    };
    examples.par_iter().enumerate().map(compute_error).collect()
}
