//! Runs the network on a batch of reactions and decodes its outputs to distance estimates.

use itertools::{Itertools, izip};

use super::distances::{DistanceEstimate, GlobalOutput, ReferenceDistances};
use super::engine::{Call, Engine};
use super::network::{Dropout, ForwardPass, Network, Outputs};
use crate::chemistry::Point;
use crate::error::Result;
use crate::models::input::ModelInput;
use crate::tensor::{Matrix, Pairs};

/// The result of the trunk or of the refiner, with one row for each atom pair of the batch.
pub struct Prediction<T> {
    pub outputs: Outputs<T>,
    /// A host copy of `outputs.distances`.
    values: Matrix,
    sources: Vec<ReferenceDistances>,
    pub estimates: Vec<DistanceEstimate>,
}

impl<T> Prediction<T> {
    fn new((outputs, values): (Outputs<T>, Matrix), sources: Vec<ReferenceDistances>) -> Self {
        let estimates = sources
            .iter()
            .enumerate()
            .map(|(row, sources)| sources.decode_estimate(values.row(row)))
            .collect();
        Self { outputs, values, sources, estimates }
    }

    /// Sums `output` over the atoms of the reaction at index `system` of the batch.
    pub fn get_global_output(&self, pairs: &Pairs, system: usize, output: GlobalOutput) -> f32 {
        let rows = &pairs.diagonal[pairs.systems[system].atoms.clone()];
        rows.iter().map(|&row| self.values.row(row)[output.get_column()]).sum()
    }

    /// A zero matrix with the shape of the outputs.
    pub fn create_zero_gradient(&self) -> Matrix {
        Matrix::zeros_like(&self.values)
    }

    /// Returns the gradient of the distance loss with respect to the outputs, and the sum over
    /// reactions of their mean absolute distance error in Å. `labels` has each reaction with its true
    /// transition state. Each reaction's loss is divided by its atom count, so that large ones do not dominate.
    pub fn compute_loss_gradient(&self, pairs: &Pairs, labels: &[(&ModelInput, &[Point])]) -> (Matrix, f64) {
        let inputs = labels.iter().map(|(input, _)| *input).collect_vec();
        self.compute_gradient(pairs, &inputs, |system, _, [i, j]| {
            let ts = labels[system].1;
            DistanceEstimate { distance: (ts[i] - ts[j]).norm() as f32, scale: 0.0 }
        })
    }

    /// As [`Self::compute_loss_gradient`], with another network's estimate for each row as the target.
    pub fn compute_distillation_gradient(
        &self,
        pairs: &Pairs,
        inputs: &[&ModelInput],
        teacher_estimates: &[DistanceEstimate],
    ) -> (Matrix, f64) {
        self.compute_gradient(pairs, inputs, |_, row, _| teacher_estimates[row])
    }

    /// `get_target` takes the system index, the row index and the two atom indices.
    fn compute_gradient(
        &self,
        pairs: &Pairs,
        inputs: &[&ModelInput],
        get_target: impl Fn(usize, usize, [usize; 2]) -> DistanceEstimate,
    ) -> (Matrix, f64) {
        let mut gradient = self.create_zero_gradient();
        let mut error_sum = 0.0;
        for (index, (system, input)) in pairs.systems.iter().zip(inputs).enumerate() {
            for (row, i, j) in pairs.enumerate_rows(system).filter(|(_, i, j)| i != j) {
                let error = self.sources[row].write_loss_gradient(
                    self.values.row(row),
                    get_target(index, row, [i, j]),
                    get_loss_weight(input, i, j) / input.atom_count() as f32,
                    gradient.row_mut(row),
                );
                error_sum += f64::from(error) / (system.rows.len() - input.atom_count()) as f64;
            }
        }
        (gradient, error_sum)
    }
}

/// The relative weight of a pair in the distance loss. It is highest where an error costs most
/// energy: retained bonds, then changing bonds and retained angles.
fn get_loss_weight(input: &ModelInput, i: usize, j: usize) -> f32 {
    match input.endpoints.each_ref().map(|endpoint| endpoint.graph_distances[(i, j)]) {
        [1, 1] => 4.0,
        [1, _] | [_, 1] | [2, 2] => 2.0,
        _ => 1.0,
    }
}

/// Writes into `gradient` the derivative of a loss with respect to a [`GlobalOutput`] of the reaction
/// at index `system`.
pub fn set_global_output_gradient(
    gradient: &mut Matrix,
    pairs: &Pairs,
    system: usize,
    output: GlobalOutput,
    derivative: f32,
) {
    for &row in &pairs.diagonal[pairs.systems[system].atoms.clone()] {
        gradient.row_mut(row)[output.get_column()] = derivative;
    }
}

/// A batch of reactions with the trunk's result, on which the refiner can run any number of times.
pub struct Batch<'a, T> {
    network: &'a Network,
    inputs: Vec<&'a ModelInput>,
    pub pass: ForwardPass,
    pub trunk: Prediction<T>,
}

impl<'a, T> Batch<'a, T> {
    /// Runs the trunk. Each input comes with a flag that selects the backward direction.
    pub fn new(
        engine: &mut impl Engine<State = T>,
        network: &'a Network,
        directed_inputs: &[(&'a ModelInput, bool)],
        dropout: Option<Dropout>,
    ) -> Result<Self> {
        let inputs = directed_inputs.iter().map(|(input, _)| *input).collect_vec();
        let features = directed_inputs.iter().map(|(input, backward)| input.compute_features(*backward));
        let (atoms, pairs, sources): (Vec<_>, Vec<_>, Vec<_>) =
            features.map(|features| (features.atoms, features.pairs, features.sources)).multiunzip();
        let mut pass =
            ForwardPass { pairs: Pairs::complete(inputs.iter().map(|input| input.atom_count())), dropout };
        let call = Call::Trunk { atoms: Matrix::stack(atoms), pairs: Matrix::stack(pairs) };
        let outputs = engine.run(network, &mut pass, call)?;
        Ok(Self { network, inputs, pass, trunk: Prediction::new(outputs, sources.concat()) })
    }

    /// Runs the refiner on one geometry for each input, given with its assumed error in Å.
    pub fn refine(
        &mut self,
        engine: &mut impl Engine<State = T>,
        geometries: &[(&[Point], f32)],
    ) -> Result<Prediction<T>> {
        let (mut features, mut sources) = (Vec::new(), Vec::new());
        let Prediction { estimates, sources: trunk_sources, outputs, .. } = &self.trunk;
        for (input, system, &(positions, noise)) in izip!(&self.inputs, &self.pass.pairs.systems, geometries)
        {
            features.push(input.compute_geometry_features(positions, noise, &estimates[system.rows.clone()]));
            sources.extend(self.pass.pairs.enumerate_rows(system).map(|(row, i, j)| {
                trunk_sources[row]
                    .for_refiner(estimates[row].distance, (positions[i] - positions[j]).norm() as f32)
            }));
        }
        let call = Call::Refiner { geometry: Matrix::stack(features), trunk: &outputs.state };
        Ok(Prediction::new(engine.run(self.network, &mut self.pass, call)?, sources))
    }
}
