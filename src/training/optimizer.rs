//! The optimizer: Muon for the hidden weight matrices, and Adam for all other parameters.

use itertools::izip;
use rayon::prelude::*;

use super::config::Schedule;
use crate::error::Result;
use crate::io::tensors::Tensors;
use crate::tensor::{LANES, LayerSpec, Layout, Left, Matrix, Role, Weights, multiply_add};

/// Steps over which the learning rate rises linearly from zero.
const WARMUP_STEPS: f32 = 50.0;
/// Final fraction of the steps, over which the learning rate decays linearly to zero.
const DECAY_FRACTION: f32 = 0.7;
/// The batch-mean gradient is clipped to this Euclidean norm.
pub const MAX_GRADIENT_NORM: f32 = 1.0;
/// Nesterov momentum coefficient of Muon (Jordan et al., 2024).
pub const MUON_MOMENTUM: f32 = 0.95;
/// Coefficients of x, x³ and x⁵ in Muon's Newton–Schulz iteration (Jordan et al., 2024).
pub const NEWTON_SCHULZ_COEFFICIENTS: [f32; 3] = [3.4445, -4.7750, 2.0315];
pub const NEWTON_SCHULZ_ITERATIONS: usize = 5;
pub const NEWTON_SCHULZ_EPSILON: f32 = 1e-7;
/// Decay rates of Adam's first and second moments (Kingma and Ba, 2015).
pub const ADAM_BETAS: (f32, f32) = (0.9, 0.98);
pub const ADAM_EPSILON: f32 = 1e-8;
/// Adam's learning rate divided by Muon's.
const ADAM_LEARNING_RATE_RATIO: f32 = 0.25;
/// The moving average gives step t a weight of at least (1 + n) / (t + n), with this n, so that the
/// initial weights decay polynomially (Shamir and Zhang, 2013).
const AVERAGING_ORDER: f32 = 8.0;

/// The scalars of one step that follow from the schedule.
#[derive(Clone, Copy)]
pub struct StepSizes {
    /// Muon's.
    pub learning_rate: f32,
    /// Adam's learning rate, times the bias correction of its moments.
    pub adam_step_size: f32,
    /// The weight of the new weights in their moving average.
    pub averaging_fraction: f32,
}

impl StepSizes {
    pub fn new(schedule: &Schedule, completed_steps: u64) -> Self {
        let remaining_fraction = 1.0 - completed_steps as f32 / schedule.steps as f32;
        let (step, (beta1, beta2)) = ((completed_steps + 1) as f32, ADAM_BETAS);
        let learning_rate =
            schedule.learning_rate * (step / WARMUP_STEPS).min(remaining_fraction / DECAY_FRACTION).min(1.0);
        Self {
            learning_rate,
            adam_step_size: ADAM_LEARNING_RATE_RATIO * learning_rate * (1.0 - beta2.powf(step)).sqrt()
                / (1.0 - beta1.powf(step)),
            averaging_fraction: (1.0 - schedule.averaging)
                .max((1.0 + AVERAGING_ORDER) / (step + AVERAGING_ORDER)),
        }
    }
}

/// The factor on a layer's orthogonalized update: √(outputs / inputs) of its padded matrix, or 1 if larger.
pub fn compute_muon_scale(spec: &LayerSpec) -> f32 {
    let [inputs, outputs] = [spec.inputs, spec.outputs].map(|size| size.next_multiple_of(LANES) as f32);
    (outputs / inputs).max(1.0).sqrt()
}

/// The weights being trained and the optimizer's state.
#[derive(Clone)]
pub struct Optimizer {
    pub weights: Weights,
    pub first_moments: Weights,
    pub second_moments: Weights,
    /// Exponential moving average of the weights, if `Schedule::averaging` is positive.
    pub average: Option<Weights>,
    pub completed_steps: u64,
}

impl Optimizer {
    pub fn new(weights: Weights, schedule: &Schedule) -> Self {
        let zeros = Weights::zeros_like(&weights);
        let average = (schedule.averaging > 0.0).then(|| weights.clone());
        Self { weights, first_moments: zeros.clone(), second_moments: zeros, average, completed_steps: 0 }
    }

    /// Restores the state from the tensors of a checkpoint.
    pub fn from_tensors(
        tensors: &Tensors,
        completed_steps: u64,
        layout: &Layout,
        schedule: &Schedule,
    ) -> Result<Self> {
        let load_weights = |prefix| layout.load_weights(tensors, prefix);
        Ok(Self {
            weights: load_weights("weights")?,
            first_moments: load_weights("first_moments")?,
            second_moments: load_weights("second_moments")?,
            average: (schedule.averaging > 0.0).then(|| load_weights("average")).transpose()?,
            completed_steps,
        })
    }

    /// The tensors of a checkpoint. Their names are part of the file format.
    pub fn to_tensors(&self, layout: &Layout) -> Tensors {
        let mut tensors = Tensors::new();
        layout.store_weights(&self.weights, &mut tensors, "weights");
        layout.store_weights(&self.first_moments, &mut tensors, "first_moments");
        layout.store_weights(&self.second_moments, &mut tensors, "second_moments");
        if let Some(average) = &self.average {
            layout.store_weights(average, &mut tensors, "average");
        }
        tensors
    }

    /// The weights to validate and write: the moving average if there is one.
    pub fn get_final_weights(&self) -> &Weights {
        self.average.as_ref().unwrap_or(&self.weights)
    }

    /// Takes one step. `gradient` is the sum over the `schedule.batch` examples of a batch.
    pub fn apply_gradient(&mut self, mut gradient: Weights, layout: &Layout, schedule: &Schedule) {
        let StepSizes { learning_rate, adam_step_size, averaging_fraction } =
            StepSizes::new(schedule, self.completed_steps);
        self.completed_steps += 1;
        let gradient_scale = 1.0 / (schedule.batch as f32).max(gradient.norm() / MAX_GRADIENT_NORM);
        gradient.matrices_mut().for_each(|matrix| matrix.scale(gradient_scale));

        let moments = (&mut self.first_moments.layers, &mut self.second_moments.layers);
        let layers = (&layout.layers, &mut self.weights.layers, gradient.layers, moments).into_par_iter();
        layers.for_each(|(spec, layer, gradient, (first, second))| {
            let bias_moments = [&mut first.bias, &mut second.bias];
            apply_adam_update(&mut layer.bias, &gradient.bias, bias_moments, adam_step_size);
            if spec.role == Role::Hidden {
                layer.weight.scale(1.0 - learning_rate * schedule.weight_decay);
                let step_size = learning_rate * compute_muon_scale(spec);
                apply_muon_update(&mut layer.weight, gradient.weight, &mut first.weight, step_size);
            } else {
                let weight_moments = [&mut first.weight, &mut second.weight];
                apply_adam_update(&mut layer.weight, &gradient.weight, weight_moments, adam_step_size);
            }
        });

        if let Some(average) = &mut self.average {
            let mut difference = self.weights.clone();
            difference.add_scaled(-1.0, average);
            average.add_scaled(averaging_fraction, &difference);
        }
    }
}

fn apply_adam_update(
    weight: &mut Matrix,
    gradient: &Matrix,
    [first_moment, second_moment]: [&mut Matrix; 2],
    step_size: f32,
) {
    let (beta1, beta2) = ADAM_BETAS;
    let entries =
        izip!(weight.values_mut(), gradient.values(), first_moment.values_mut(), second_moment.values_mut());
    for (weight, gradient, first, second) in entries {
        *first += (1.0 - beta1) * (gradient - *first);
        *second += (1.0 - beta2) * (gradient * gradient - *second);
        *weight -= step_size * *first / (second.sqrt() + ADAM_EPSILON);
    }
}

fn apply_muon_update(weight: &mut Matrix, mut gradient: Matrix, momentum: &mut Matrix, step_size: f32) {
    momentum.scale(MUON_MOMENTUM);
    momentum.add_scaled(1.0, &gradient);
    gradient.add_scaled(MUON_MOMENTUM, momentum);
    let update = if weight.width() > weight.row_count() {
        orthogonalize_matrix(gradient.transpose()).transpose()
    } else {
        orthogonalize_matrix(gradient)
    };
    weight.add_scaled(-step_size, &update);
}

/// Maps the singular values of `matrix`, which has at least as many rows as columns, to about 1.
fn orthogonalize_matrix(mut matrix: Matrix) -> Matrix {
    let [linear, cubic, quintic] = NEWTON_SCHULZ_COEFFICIENTS;
    matrix.scale(1.0 / (matrix.norm_squared().sqrt() + NEWTON_SCHULZ_EPSILON));
    for _ in 0..NEWTON_SCHULZ_ITERATIONS {
        let mut gram = Matrix::zeros(matrix.width(), matrix.width());
        multiply_add(&mut gram, Left::Transposed(&matrix), &matrix);
        let mut polynomial = Matrix::zeros_like(&gram);
        multiply_add(&mut polynomial, Left::Plain(&gram), &gram);
        polynomial.scale(quintic);
        polynomial.add_scaled(cubic, &gram);
        let mut next = matrix.clone();
        next.scale(linear);
        multiply_add(&mut next, Left::Plain(&matrix), &polynomial);
        matrix = next;
    }
    matrix
}
