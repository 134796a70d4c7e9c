//! The matrix product, for matrices small enough to need no packing.

use pulp::Simd;

use crate::tensor::Matrix;

/// The left factor of a product.
#[derive(Clone, Copy)]
pub enum Left<'a> {
    Plain(&'a Matrix),
    Transposed(&'a Matrix),
}

pub(super) struct Factors<'a> {
    left: &'a [f32],
    row_stride: usize,
    depth_stride: usize,
    right: &'a Matrix,
}

/// `sum += left · right`.
#[pulp::with_simd(multiply_add = pulp::Arch::new())]
#[inline(always)]
pub fn multiply_add_with<S: Simd>(simd: S, sum: &mut Matrix, left: Left<'_>, right: &Matrix) {
    let (left, depth, row_stride, depth_stride) = match left {
        Left::Plain(matrix) => (matrix.values(), matrix.width(), matrix.width(), 1),
        Left::Transposed(matrix) => (matrix.values(), matrix.row_count(), 1, matrix.width()),
    };
    assert!(right.row_count() == depth && sum.width() == right.width());
    Factors { left, row_stride, depth_stride, right }.add_to(simd, sum.values_mut());
}

impl<'a> Factors<'a> {
    /// `left` is row-major, with one column for each row of `right`.
    #[inline(always)]
    pub(super) fn from_rows(left: &'a [f32], right: &'a Matrix) -> Self {
        Self { left, row_stride: right.row_count(), depth_stride: 1, right }
    }

    #[inline(always)]
    pub(super) fn add_to<S: Simd>(&self, simd: S, sum: &mut [f32]) {
        let rows = sum.len() / self.right.width();
        assert_eq!(self.left.len(), rows * self.right.row_count());
        let sum = S::as_mut_simd_f32s(sum).0;
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                6.. => multiply_strip::<S, 6>(simd, sum, self, row),
                4.. => multiply_strip::<S, 4>(simd, sum, self, row),
                2.. => multiply_strip::<S, 2>(simd, sum, self, row),
                _ => multiply_strip::<S, 1>(simd, sum, self, row),
            };
        }
    }
}

/// Accumulates `ROWS` rows from `row` on, in tiles as wide as the registers allow, and returns `ROWS`.
#[inline(always)]
fn multiply_strip<S: Simd, const ROWS: usize>(
    simd: S,
    sum: &mut [S::f32s],
    factors: &Factors,
    row: usize,
) -> usize {
    let (mut column, width) = (0, factors.right.width() / S::F32_LANES);
    while column < width {
        column += match width - column {
            3 | 6 if S::REGISTER_COUNT >= 32 => multiply_tile::<S, ROWS, 3>(simd, sum, factors, row, column),
            4.. if S::REGISTER_COUNT >= 32 => multiply_tile::<S, ROWS, 4>(simd, sum, factors, row, column),
            2.. => multiply_tile::<S, ROWS, 2>(simd, sum, factors, row, column),
            _ => multiply_tile::<S, ROWS, 1>(simd, sum, factors, row, column),
        };
    }
    ROWS
}

#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
fn multiply_tile<S: Simd, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    sum: &mut [S::f32s],
    factors: &Factors,
    row: usize,
    column: usize,
) -> usize {
    let &Factors { left, row_stride, depth_stride, right } = factors;
    let (depth, width, right) =
        (right.row_count(), right.width() / S::F32_LANES, S::as_simd_f32s(right.values()).0);
    let mut tile = [[simd.splat_f32s(0.0); COLUMNS]; ROWS];
    for r in 0..ROWS {
        tile[r].copy_from_slice(&sum[(row + r) * width + column..][..COLUMNS]);
    }
    for k in 0..depth {
        // SAFETY: `k` is below the row count of `right`, and `multiply_strip` keeps the columns within its width.
        let right = unsafe { right.get_unchecked(k * width + column..k * width + column + COLUMNS) };
        for r in 0..ROWS {
            // SAFETY: `add_to` asserted that `left` has rows × depth elements, and keeps `row + r` below rows.
            let factor =
                simd.splat_f32s(unsafe { *left.get_unchecked((row + r) * row_stride + k * depth_stride) });
            for c in 0..COLUMNS {
                tile[r][c] = simd.mul_add_e_f32s(factor, right[c], tile[r][c]);
            }
        }
    }
    for r in 0..ROWS {
        sum[(row + r) * width + column..][..COLUMNS].copy_from_slice(&tile[r]);
    }
    COLUMNS
}
