//! The update rule of [`Optimizer`] on flat LibTorch tensors, with no host synchronization.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use tch::{Kind, Tensor};

use super::config::Schedule;
use super::optimizer::{
    ADAM_BETAS, ADAM_EPSILON, MAX_GRADIENT_NORM, MUON_MOMENTUM, NEWTON_SCHULZ_COEFFICIENTS,
    NEWTON_SCHULZ_EPSILON, NEWTON_SCHULZ_ITERATIONS, Optimizer, StepSizes, compute_muon_scale,
};
use crate::error::Result;
use crate::tensor::{Layout, Role, TorchWeights, Weights, upload_tensor};

/// All tensors but the Muon ones are ordered as by [`Layout::flatten_weights`].
pub struct TorchOptimizer {
    /// Shares its storage with the [`TorchWeights`] being trained.
    parameters: Tensor,
    first_moments: Tensor,
    second_moments: Tensor,
    average: Option<Tensor>,
    completed_steps: u64,
    /// True for the parameters that Muon updates.
    is_muon: Tensor,
    /// `[matrices, shorter side, longer side]` of each group of hidden matrices with one shape.
    muon_group_shapes: Vec<[i64; 3]>,
    /// The parameter index and the [`compute_muon_scale`] of each element of those groups.
    muon_indices: Tensor,
    muon_scales: Tensor,
}

impl TorchOptimizer {
    /// Copies the state of `optimizer` to the device of `weights`, which must hold its weights.
    pub fn upload(optimizer: &Optimizer, weights: &TorchWeights, layout: &Layout) -> Result<Self> {
        let mut groups = BTreeMap::<[usize; 2], Vec<(i64, f32)>>::new();
        let mut is_muon = Vec::new();
        for spec in &layout.layers {
            let (offset, inputs, outputs) = (is_muon.len(), spec.inputs, spec.outputs);
            is_muon.resize(offset + inputs * outputs, spec.role == Role::Hidden);
            is_muon.resize(is_muon.len() + outputs, false);
            if spec.role == Role::Hidden {
                let (shape, strides) = if inputs <= outputs {
                    ([inputs, outputs], [outputs, 1])
                } else {
                    ([outputs, inputs], [1, outputs])
                };
                let scale = compute_muon_scale(spec);
                let elements = iproduct!(0..shape[0], 0..shape[1])
                    .map(|(row, column)| ((offset + row * strides[0] + column * strides[1]) as i64, scale));
                groups.entry(shape).or_default().extend(elements);
            }
        }
        let muon_group_shapes = groups
            .iter()
            .map(|(&[rows, columns], elements)| {
                [elements.len() / (rows * columns), rows, columns].map(|size| size as i64)
            })
            .collect();
        let (muon_indices, muon_scales): (Vec<_>, Vec<_>) = groups.into_values().flatten().unzip();

        let device = weights.device();
        let upload_weights =
            |weights: &Weights| upload_tensor(&layout.flatten_weights(weights), &[-1], device);
        Ok(Self {
            parameters: weights.get_parameters(),
            first_moments: upload_weights(&optimizer.first_moments)?,
            second_moments: upload_weights(&optimizer.second_moments)?,
            average: optimizer.average.as_ref().map(upload_weights).transpose()?,
            completed_steps: optimizer.completed_steps,
            is_muon: upload_tensor(&is_muon, &[-1], device)?,
            muon_group_shapes,
            muon_indices: upload_tensor(&muon_indices, &[muon_indices.len() as i64], device)?,
            muon_scales: upload_tensor(&muon_scales, &[muon_scales.len() as i64], device)?,
        })
    }

    /// Copies the state to the host, which waits for the device.
    pub fn download(&self, layout: &Layout) -> Result<Optimizer> {
        let download_weights = |tensor: &Tensor| -> Result<Weights> {
            Ok(layout.unflatten_weights(&Vec::<f32>::try_from(tensor)?))
        };
        Ok(Optimizer {
            weights: download_weights(&self.parameters)?,
            first_moments: download_weights(&self.first_moments)?,
            second_moments: download_weights(&self.second_moments)?,
            average: self.average.as_ref().map(download_weights).transpose()?,
            completed_steps: self.completed_steps,
        })
    }

    /// As [`Optimizer::apply_gradient`]. Returns a boolean scalar on the device: whether the gradient's
    /// norm is finite. If it is not, only the step count changes.
    pub fn apply_gradient(&mut self, gradient: &Tensor, schedule: &Schedule) -> Result<Tensor> {
        let sizes = StepSizes::new(schedule, self.completed_steps);
        self.completed_steps += 1;
        let norm = gradient.f_square()?.f_sum(Kind::Float)?.f_sqrt()?;
        let is_finite = norm.f_isfinite()?;
        let divisor = norm.f_div_scalar(f64::from(MAX_GRADIENT_NORM))?.f_clamp_min(schedule.batch as f64)?;
        let gradient = gradient.f_div(&divisor)?;

        let muon_momentum = self.first_moments.f_mul_scalar(f64::from(MUON_MOMENTUM))?.f_add(&gradient)?;
        let adam_momentum = self.first_moments.f_lerp(&gradient, f64::from(1.0 - ADAM_BETAS.0))?;
        let first_moments = muon_momentum.f_where_self(&self.is_muon, &adam_momentum)?;
        let squares = gradient.f_square()?.f_masked_fill(&self.is_muon, 0.0)?;
        let second_moments = self.second_moments.f_lerp(&squares, f64::from(1.0 - ADAM_BETAS.1))?;

        let denominator = second_moments.f_sqrt()?.f_add_scalar(f64::from(ADAM_EPSILON))?;
        let mut update = first_moments.f_mul_scalar(f64::from(sizes.adam_step_size))?.f_div(&denominator)?;
        if !self.muon_group_shapes.is_empty() {
            let nesterov = muon_momentum.f_mul_scalar(f64::from(MUON_MOMENTUM))?.f_add(&gradient)?;
            let decay = self
                .parameters
                .f_index_select(0, &self.muon_indices)?
                .f_mul_scalar(f64::from(schedule.weight_decay))?;
            let muon_update = decay.f_addcmul(&self.orthogonalize_groups(&nesterov)?, &self.muon_scales)?;
            update = update.f_index_copy(
                0,
                &self.muon_indices,
                &muon_update.f_mul_scalar(f64::from(sizes.learning_rate))?,
            )?;
        }

        let parameters = self.parameters.f_sub(&update)?;
        let commit = |state: &mut Tensor, next: Tensor| state.f_copy_(&next.f_where_self(&is_finite, state)?);
        if let Some(average) = &mut self.average {
            let next = average.f_lerp(&parameters, f64::from(sizes.averaging_fraction))?;
            commit(average, next)?;
        }
        commit(&mut self.parameters, parameters)?;
        commit(&mut self.first_moments, first_moments)?;
        commit(&mut self.second_moments, second_moments)?;
        Ok(is_finite)
    }

    /// The orthogonalized hidden matrices of `direction`, ordered as `muon_indices`.
    fn orthogonalize_groups(&self, direction: &Tensor) -> Result<Tensor> {
        let sizes = self.muon_group_shapes.iter().map(|shape| shape.iter().product::<i64>()).collect_vec();
        let groups = direction.f_index_select(0, &self.muon_indices)?.f_split_with_sizes(sizes, 0)?;
        let orthogonalized = groups
            .iter()
            .zip(&self.muon_group_shapes)
            .map(|(group, &shape)| Ok(orthogonalize_matrices(&group.f_view(shape)?)?.f_view([-1])?));
        Ok(Tensor::f_cat(&orthogonalized.collect::<Result<Vec<_>>>()?, 0)?)
    }
}

/// Maps the singular values of each matrix of `[count, rows, columns]`, rows ≤ columns, to about 1.
fn orthogonalize_matrices(matrices: &Tensor) -> Result<Tensor> {
    let [linear, cubic, quintic] = NEWTON_SCHULZ_COEFFICIENTS.map(f64::from);
    let norms = matrices.f_norm_scalaropt_dim(2, [1, 2], true)?;
    let mut matrices = matrices.f_div(&norms.f_add_scalar(f64::from(NEWTON_SCHULZ_EPSILON))?)?;
    for _ in 0..NEWTON_SCHULZ_ITERATIONS {
        let gram = matrices.f_bmm(&matrices.f_transpose(1, 2)?)?;
        let polynomial = gram.f_baddbmm(&gram, &gram, cubic, quintic)?;
        matrices = matrices.f_baddbmm(&polynomial, &matrices, linear, 1.0)?;
    }
    Ok(matrices)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::create_rng;
    use crate::tensor::get_test_device;

    #[test]
    fn steps_match_the_host_optimizer_and_skip_a_non_finite_gradient() {
        let mut layout = Layout::default();
        for (shape, role) in [
            ([24, 40], Role::Hidden),
            ([5, 7], Role::InputOrOutput),
            ([40, 24], Role::Hidden),
            ([16, 16], Role::Hidden),
        ] {
            layout.add_layer("layer", shape, 1.0, role);
        }
        let schedule = Schedule {
            steps: 5,
            batch: 4,
            learning_rate: 0.5,
            weight_decay: 0.5,
            dropout: 0.0,
            input_noise: 0.0,
            averaging: 0.9,
            checkpoint_every: 1,
        };
        let rng = &mut create_rng(1, 0);
        let mut host = Optimizer::new(layout.sample_weights(rng), &schedule);
        let weights = TorchWeights::new(&layout, &host.weights, get_test_device()).unwrap();
        let mut on_device = TorchOptimizer::upload(&host, &weights, &layout).unwrap();

        // The scales put the gradient's norm on both sides of the clipping threshold.
        for scale in [0.01, 1.0, f32::NAN, 0.02] {
            let values = (0..weights.get_parameters().numel())
                .map(|_| scale * rand::RngExt::random_range(rng, -1.0..1.0f32))
                .collect_vec();
            let gradient = upload_tensor(&values, &[-1], weights.device()).unwrap();
            let is_finite = on_device.apply_gradient(&gradient, &schedule).unwrap();
            assert_eq!(is_finite.int64_value(&[]) == 1, scale.is_finite());
            if scale.is_finite() {
                host.apply_gradient(layout.unflatten_weights(&values), &layout, &schedule);
            } else {
                host.completed_steps += 1;
            }
        }
        let actual = on_device.download(&layout).unwrap();
        assert_eq!(actual.completed_steps, host.completed_steps);
        let states = [&actual, &host].map(|optimizer| {
            let Optimizer { weights, first_moments, second_moments, .. } = optimizer;
            [weights, first_moments, second_moments, optimizer.get_final_weights()]
                .map(|state| layout.flatten_weights(state))
                .concat()
        });
        approx::assert_relative_eq!(states[0][..], states[1][..], epsilon = 1e-6, max_relative = 1e-4);
    }
}
