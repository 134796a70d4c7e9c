//! A linear layer fused with its residual and activation. It works on blocks of rows that stay in the
//! L1 cache, so that the result is written to memory once.

use itertools::izip;
use pulp::Simd;

use super::product::Factors;
use super::rowwise::compute_sigmoid;
use crate::tensor::weights::Layer;
use crate::tensor::{Matrix, Pairs};

/// A multiple of the 6 rows of a register tile.
const BLOCK_ROWS: usize = 24;

/// The term that is added to `x·W + b`.
#[derive(Clone, Copy)]
pub enum Residual<'a> {
    None,
    Rows(&'a Matrix),
    /// For each pair, the sum of its two atoms' rows.
    AtomSum(&'a Matrix, &'a Pairs),
}

/// The function applied to that sum.
#[derive(Clone, Copy)]
pub enum Activation<'a> {
    None,
    Silu,
    /// The sigmoid of the sum, times this matrix.
    Gate(&'a Matrix),
}

#[pulp::with_simd(apply_linear = pulp::Arch::new())]
#[inline(always)]
pub fn apply_linear_with<S: Simd>(
    simd: S,
    layer: &Layer,
    x: &Matrix,
    residual: Residual<'_>,
    activation: Activation<'_>,
) -> Matrix {
    let (bias, width) = (layer.bias.values(), layer.bias.width());
    let mut y = Matrix::with_row_capacity(x.row_count(), width);
    for (block_index, x) in x.values().chunks(BLOCK_ROWS * x.width()).enumerate() {
        let rows = block_index * BLOCK_ROWS..block_index * BLOCK_ROWS + x.len() / layer.weight.row_count();
        for row in rows.clone() {
            match residual {
                Residual::None => y.push_row(&layer.bias, 0),
                Residual::Rows(residual) => {
                    y.push_row(residual, row);
                    y.row_mut(row).iter_mut().zip(bias).for_each(|(y, bias)| *y += bias);
                }
                Residual::AtomSum(atoms, pairs) => {
                    let (i, j) = pairs.list[row];
                    y.push_row(atoms, i);
                    izip!(y.row_mut(row), atoms.row(j), bias)
                        .for_each(|(y, second_atom, bias)| *y = *y + second_atom + bias);
                }
            }
        }
        let block = &mut y.values_mut()[rows.start * width..];
        Factors::from_rows(x, &layer.weight).add_to(simd, block);
        match activation {
            Activation::None => {}
            Activation::Silu => block.iter_mut().for_each(|y| *y *= compute_sigmoid(*y)),
            Activation::Gate(values) => {
                block
                    .iter_mut()
                    .zip(&values.values()[rows.start * width..])
                    .for_each(|(y, values)| *y = values * compute_sigmoid(*y));
            }
        }
    }
    y
}
