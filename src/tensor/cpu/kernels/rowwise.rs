//! Kernels that work on one element or one row at a time.

use itertools::izip;
use pulp::Simd;

use super::vectorized;
use crate::tensor::Matrix;

pub const NORM_EPSILON: f32 = 1e-5;

pub fn add_scaled(sum: &mut [f32], factor: f32, term: &[f32]) {
    vectorized! { sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term) }
}

/// For each `(target_row, source_row)`, adds row `source_row` of `source`, times `factor`, to row `target_row` of `sum`.
#[pulp::with_simd(add_rows = pulp::Arch::new())]
#[inline(always)]
pub fn add_rows_with<S: Simd, M: Iterator<Item = (usize, usize)>>(
    simd: S,
    sum: &mut Matrix,
    factor: f32,
    source: &Matrix,
    row_pairs: M,
) {
    let factor = simd.splat_f32s(factor);
    for (target_row, source_row) in row_pairs {
        for (sum, &term) in S::as_mut_simd_f32s(sum.row_mut(target_row))
            .0
            .iter_mut()
            .zip(S::as_simd_f32s(source.row(source_row)).0)
        {
            *sum = simd.mul_add_e_f32s(factor, term, *sum);
        }
    }
}

pub fn multiply_elements(product: &mut Matrix, factor: &Matrix) {
    vectorized! { product.values_mut().iter_mut().zip(factor.values()).for_each(|(product, factor)| *product *= factor) }
}

/// Branch-free, so that it vectorizes. The absolute error is at most 2e-7.
#[inline(always)]
pub(super) fn compute_sigmoid(x: f32) -> f32 {
    // Adding 1.5·2²³ rounds to an integer, which is left in the low mantissa bits.
    const ROUNDING_OFFSET: f32 = 12_582_912.0;
    let exponent = (-x * std::f32::consts::LOG2_E).clamp(-40.0, 40.0);
    let rounded = exponent + ROUNDING_OFFSET;
    let t = (exponent - (rounded - ROUNDING_OFFSET)) * std::f32::consts::LN_2;
    let series =
        1.0 + t * (1.0 + t * (0.5 + t * (1.0 / 6.0 + t * (1.0 / 24.0 + t * (1.0 / 120.0 + t / 720.0)))));
    1.0 / (1.0 + f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23)))
}

pub fn apply_gate(x: &Matrix, gate: &Matrix) -> Matrix {
    let mut y = Matrix::zeros_like(x);
    vectorized! {
        for (y, x, &gate) in izip!(y.values_mut(), x.values(), gate.values()) {
            *y = x * compute_sigmoid(gate);
        }
    }
    y
}

/// Replaces `gradient`, at the output of [`apply_gate`], with that at `x`, and returns that at `gate`.
pub fn backpropagate_gate(gradient: &mut Matrix, x: &Matrix, gate: &Matrix) -> Matrix {
    let mut gate_gradient = Matrix::zeros_like(x);
    vectorized! {
        for (gate_gradient, gradient, x, &gate) in izip!(gate_gradient.values_mut(), gradient.values_mut(), x.values(), gate.values()) {
            let activation = compute_sigmoid(gate);
            *gradient *= activation;
            *gate_gradient = *gradient * x * (1.0 - activation);
        }
    }
    gate_gradient
}

#[inline(always)]
fn compute_mean<S: Simd>(simd: S, width: usize, vectors: impl Iterator<Item = S::f32s>) -> f32 {
    let mut sum = simd.splat_f32s(0.0);
    for vector in vectors {
        sum = simd.add_f32s(sum, vector);
    }
    simd.reduce_sum_f32s(sum) * (1.0 / width as f32)
}

/// Layer normalization of each row in place. Returns each row's inverse standard deviation.
#[pulp::with_simd(normalize_rows = pulp::Arch::new())]
#[inline(always)]
pub fn normalize_rows_with<S: Simd>(simd: S, x: &mut Matrix) -> Vec<f32> {
    let width = x.width();
    let mut inverse_deviations = vec![0.0; x.row_count()];
    // Separate passes keep the dependency chains short.
    for (row, factor) in x.values_mut().chunks_exact_mut(width).zip(&mut inverse_deviations) {
        let row = S::as_mut_simd_f32s(row).0;
        let mean = simd.splat_f32s(compute_mean(simd, width, row.iter().copied()));
        let mut squares = simd.splat_f32s(0.0);
        for vector in row {
            *vector = simd.sub_f32s(*vector, mean);
            squares = simd.mul_add_e_f32s(*vector, *vector, squares);
        }
        *factor = simd.reduce_sum_f32s(squares);
    }
    for factor in &mut inverse_deviations {
        *factor = 1.0 / (*factor / width as f32 + NORM_EPSILON).sqrt();
    }
    for (row, &factor) in x.values_mut().chunks_exact_mut(width).zip(&inverse_deviations) {
        for vector in S::as_mut_simd_f32s(row).0 {
            *vector = simd.mul_f32s(*vector, simd.splat_f32s(factor));
        }
    }
    inverse_deviations
}

/// Replaces `gradient`, at the normalized `y`, with that at the input of [`normalize_rows`].
#[pulp::with_simd(backpropagate_normalization = pulp::Arch::new())]
#[inline(always)]
pub fn backpropagate_normalization_with<S: Simd>(
    simd: S,
    gradient: &mut Matrix,
    y: &Matrix,
    inverse_deviations: &[f32],
) {
    let width = y.width();
    for (row, &factor) in inverse_deviations.iter().enumerate() {
        let (gradient, y) = (S::as_mut_simd_f32s(gradient.row_mut(row)).0, S::as_simd_f32s(y.row(row)).0);
        let mean = simd.splat_f32s(compute_mean(simd, width, gradient.iter().copied()));
        let mut dot_product = simd.splat_f32s(0.0);
        for (&gradient, &y) in gradient.iter().zip(y) {
            dot_product = simd.mul_add_e_f32s(gradient, y, dot_product);
        }
        let projection = simd.splat_f32s(-simd.reduce_sum_f32s(dot_product) / width as f32);
        for (gradient, &y) in gradient.iter_mut().zip(y) {
            let projected = simd.mul_add_e_f32s(projection, y, simd.sub_f32s(*gradient, mean));
            *gradient = simd.mul_f32s(projected, simd.splat_f32s(factor));
        }
    }
}
