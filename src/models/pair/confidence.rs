//! The confidence head: the probability that a geometry is near the true transition state.
//!
//! Its features are the predicted uncertainties of the trunk and the refiner, and the residuals of
//! the geometry against their estimates. It reads no hidden state, so that it stays usable when
//! they are fine-tuned. The numbers in the features define the head's input: changing one
//! invalidates the stored weights.

use itertools::{Itertools, izip};

use super::distances::{DistanceEstimate, zip_directions};
use super::features::RowWriter;
use crate::chemistry::{Element, Point};
use crate::error::Result;
use crate::geometry::alignment::SUCCESS_RMSD;
use crate::models::input::ModelInput;
use crate::tensor::{LANES, LayerId, Layout, Matrix, Native, Pairs, Role, TensorBackend, Weights};

/// Per-atom RMSDs in Å. Output k is the logit that the error is under threshold k. The auxiliary
/// thresholds give more training signal per reaction than the reported one alone.
pub const RMSD_THRESHOLDS: [f64; 7] = [0.07, 0.11, 0.16, 0.24, SUCCESS_RMSD, 0.5, 0.75];
const SUCCESS_INDEX: usize = 4;

const INPUT_WIDTH: usize = 48;
const HIDDEN_WIDTH: usize = 64;

/// The head's input for one geometry.
pub struct ConfidenceFeatures {
    atom_count: usize,
    /// Shape `[pair_count, INPUT_WIDTH]`. The rows of the diagonal pairs are zero.
    rows: Matrix,
}

impl ConfidenceFeatures {
    /// `trunk` and `refined` each hold the estimates of both directions. `disagreement` is the excess
    /// misfit of the geometry to alternative mappings, in Å, at two temperatures.
    pub fn new(
        input: &ModelInput,
        positions: &[Point],
        [trunk, refined]: [&[DistanceEstimate]; 2],
        mapping_logit: f32,
        disagreement: [f32; 2],
    ) -> Self {
        let enumerate_estimates = || {
            izip!(Pairs::enumerate_pairs(input.atom_count()), zip_directions(trunk), zip_directions(refined))
        };
        let get_distance = |i: usize, j: usize| (positions[i] - positions[j]).norm() as f32;
        let count_bonded_endpoints = |i: usize, j: usize| {
            input.endpoints.iter().filter(|endpoint| endpoint.graph.are_bonded(i, j)).count()
        };
        // A maximum, because a few wrong bonds would vanish in the mean over a large molecule's pairs.
        let compute_max_bond_error = |endpoint_count: usize| {
            let bonds =
                enumerate_estimates().filter(|&((i, j), ..)| count_bonded_endpoints(i, j) == endpoint_count);
            let errors = bonds.map(|((i, j), (forward, backward), _)| {
                (get_distance(i, j) / forward.combine(backward).distance).ln().abs()
            });
            errors.fold(0.0, f32::max)
        };
        let atom_count = input.atom_count() as f32;
        let global_features = [
            encode_length(compute_max_bond_error(1)),
            encode_length(compute_max_bond_error(2)),
            encode_length(5.0 * disagreement[0]),
            encode_length(5.0 * disagreement[1]),
            (mapping_logit / atom_count).tanh(),
            (atom_count / 14.0).ln().min(2.0) / 2.0,
        ];

        // A few displaced atoms dominate an RMSD, so each atom's mean scale and residual are features too.
        let mut atom_means = vec![[0.0; 2]; input.atom_count()];
        for ((i, j), (forward, backward), _) in enumerate_estimates().filter(|((i, j), ..)| i != j) {
            let DistanceEstimate { distance: expected, scale } = forward.combine(backward);
            for atom in [i, j] {
                atom_means[atom][0] += scale / atom_count;
                atom_means[atom][1] += (get_distance(i, j) - expected).abs() / atom_count;
            }
        }

        let mut rows = Matrix::zeros(trunk.len() / 2, INPUT_WIDTH);
        for (index, ((i, j), trunk, refined)) in
            enumerate_estimates().enumerate().filter(|(_, ((i, j), ..))| i != j)
        {
            let mut row = RowWriter(rows.row_mut(index));
            let distance = get_distance(i, j);
            for (forward, backward) in [trunk, refined] {
                let DistanceEstimate { distance: expected, scale } = forward.combine(backward);
                let residual = (distance - expected).abs();
                row.push_all([encode_length(scale), scale.tanh(), encode_length(residual), residual.tanh()]);
                row.push(encode_length((forward.distance - backward.distance).abs()));
            }
            let endpoint_offsets = (0..2)
                .filter_map(|endpoint_index| input.get_known_distance(endpoint_index, i, j))
                .map(|known| encode_length((distance - known).abs()));
            let (min_offset, max_offset) =
                endpoint_offsets.clone().minmax().into_option().unwrap_or_default();
            row.push_all([min_offset, max_offset, endpoint_offsets.count() as f32 / 2.0]);
            row.push_one_hot(3, count_bonded_endpoints(i, j));
            row.push_one_hot(3, [i, j].iter().filter(|&&atom| input.elements()[atom] == Element::H).count());
            let [before, after] = input.endpoints.each_ref().map(|endpoint| endpoint.graph_distances[(i, j)]);
            row.push_one_hot(4, usize::from(before.min(after)) - 1);
            row.push((distance / input.sum_radii(i, j)).ln().clamp(-1.0, 2.5) / 2.0);
            for (a, b) in atom_means[i].into_iter().zip(atom_means[j]) {
                row.push_all([encode_length(a.min(b)), encode_length(a.max(b))]);
            }
            row.push_all(global_features);
        }
        Self { atom_count: input.atom_count(), rows }
    }
}

/// Maps a length in Å to a logarithmic scale: about −0.6 at 0, 0 at 0.1, and 1 at 5 or more.
fn encode_length(length: f32) -> f32 {
    ((length.min(5.0) + 0.01) / 0.11).ln() / 4.0
}

#[derive(Clone, Copy, Debug)]
pub struct ConfidencePrediction {
    /// The probability that the per-atom RMSD is under [`SUCCESS_RMSD`].
    pub confidence: f64,
    /// The mean logit over all [`THRESHOLDS`]. Unlike the confidence, it does not saturate among good guesses.
    pub score: f64,
}

/// A perceptron on each atom pair, a mean over the pairs, and a perceptron on that mean.
pub struct ConfidenceHead {
    pub layout: Layout,
    pair_layers: [LayerId; 2],
    pooled_layer: LayerId,
    output_layer: LayerId,
}

impl Default for ConfidenceHead {
    fn default() -> Self {
        let mut layout = Layout::default();
        Self {
            pair_layers: [
                layout.add_layer("input", [INPUT_WIDTH, HIDDEN_WIDTH], 1.0, Role::Hidden),
                layout.add_layer("pair", [HIDDEN_WIDTH, HIDDEN_WIDTH], 1.0, Role::Hidden),
            ],
            pooled_layer: layout.add_layer("pooled", [HIDDEN_WIDTH, HIDDEN_WIDTH], 1.0, Role::Hidden),
            output_layer: layout.add_layer("output", [HIDDEN_WIDTH, LANES], 0.0, Role::InputOrOutput),
            layout,
        }
    }
}

impl ConfidenceHead {
    /// Returns shape `[batch.len(), LANES]`, whose leading columns are the logits of the [`THRESHOLDS`].
    pub fn compute_logits<B: TensorBackend>(
        &self,
        backend: &mut B,
        batch: &[&ConfidenceFeatures],
    ) -> Result<B::Tensor> {
        let apply_layer = |backend: &mut B, layer: LayerId, x: &B::Tensor| {
            backend.apply_linear(layer, x, None).and_then(|x| backend.apply_silu(&x))
        };
        let mut x =
            backend.upload_matrix(Matrix::stack(batch.iter().map(|features| features.rows.clone())))?;
        for layer in self.pair_layers {
            x = apply_layer(backend, layer, &x)?;
        }
        let x =
            backend.pool_systems(&x, &Pairs::complete(batch.iter().map(|features| features.atom_count)))?;
        let x = apply_layer(backend, self.pooled_layer, &x)?;
        backend.apply_linear(self.output_layer, &x, None)
    }

    pub fn predict(&self, weights: &Weights, features: &ConfidenceFeatures) -> Result<ConfidencePrediction> {
        let logits = self.compute_logits(&mut Native(weights), &[features])?;
        let logits = &logits.row(0)[..RMSD_THRESHOLDS.len()];
        let score = f64::from(logits.iter().sum::<f32>()) / logits.len() as f64;
        Ok(ConfidencePrediction { confidence: sigmoid(logits[SUCCESS_INDEX]), score })
    }
}

pub fn sigmoid(logit: f32) -> f64 {
    1.0 / (1.0 + f64::from(-logit).exp())
}
