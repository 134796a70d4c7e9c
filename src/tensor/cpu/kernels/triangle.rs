//! The triangle product: for each channel, a product of two atom-by-atom matrices.

use pulp::Simd;

use crate::tensor::pairs::System;
use crate::tensor::{Matrix, Pairs};

/// A dense matrix is padded to a multiple of this, the longer side of a register tile.
const TILE_SIZE: usize = 4;

/// An atom-by-atom matrix of SIMD vectors, with one channel per lane.
struct DenseMatrix<S: Simd> {
    size: usize,
    entries: Vec<S::f32s>,
}

#[derive(Clone, Copy)]
enum Order {
    Plain,
    Transposed,
}

impl<S: Simd> DenseMatrix<S> {
    #[inline(always)]
    fn zeros(simd: S, system: &System) -> Self {
        let size = system.atoms.len().next_multiple_of(TILE_SIZE);
        Self { size, entries: vec![simd.splat_f32s(0.0); size * size] }
    }

    #[inline(always)]
    fn get_mut(&mut self, i: usize, j: usize) -> &mut S::f32s {
        &mut self.entries[i * self.size + j]
    }

    /// Sets entry (i, k) to `edges_ik + via_k`, for the channels of vector `column`.
    #[inline(always)]
    fn scatter_rows(
        &mut self,
        simd: S,
        [edges, via]: [&Matrix; 2],
        column: usize,
        pairs: &Pairs,
        system: &System,
    ) {
        let first_atom = system.atoms.start;
        for (row, i, j) in pairs.enumerate_rows(system) {
            let edge = load_vector::<S>(edges, row, column);
            *self.get_mut(i, j) = simd.add_f32s(edge, load_vector::<S>(via, first_atom + j, column));
            *self.get_mut(j, i) = simd.add_f32s(edge, load_vector::<S>(via, first_atom + i, column));
        }
    }

    /// The adjoint of [`Self::scatter_rows`].
    #[inline(always)]
    fn gather_gradients(
        &mut self,
        simd: S,
        [edges, via]: [&mut Matrix; 2],
        column: usize,
        pairs: &Pairs,
        system: &System,
    ) {
        let first_atom = system.atoms.start;
        for (row, i, j) in pairs.enumerate_rows(system) {
            let forward = *self.get_mut(i, j);
            let backward = if i == j { simd.splat_f32s(0.0) } else { *self.get_mut(j, i) };
            add_vector(simd, edges, row, column, simd.add_f32s(forward, backward));
            add_vector(simd, via, first_atom + j, column, forward);
            add_vector(simd, via, first_atom + i, column, backward);
        }
    }

    /// Sets `self` to `left · right`, with the inner index below `atom_count`.
    #[inline(always)]
    fn set_product(&mut self, simd: S, left: &Self, right: &Self, order: Order, atom_count: usize) {
        match S::REGISTER_COUNT {
            32.. => self.set_tiles::<TILE_SIZE>(simd, [left, right], order, atom_count),
            _ => self.set_tiles::<{ TILE_SIZE / 2 }>(simd, [left, right], order, atom_count),
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
    fn set_tiles<const COLUMNS: usize>(
        &mut self,
        simd: S,
        [left, right]: [&Self; 2],
        order: Order,
        atom_count: usize,
    ) {
        let size = self.size;
        assert!(left.size == size && right.size == size && atom_count <= size);
        let (depth_stride, column_stride) = match order {
            Order::Plain => (size, 1),
            Order::Transposed => (1, size),
        };
        for i in (0..size).step_by(TILE_SIZE) {
            for j in (0..size).step_by(COLUMNS) {
                let mut tile = [[simd.splat_f32s(0.0); COLUMNS]; TILE_SIZE];
                for k in 0..atom_count {
                    for r in 0..TILE_SIZE {
                        for c in 0..COLUMNS {
                            // SAFETY: all three indices are below `size`, a multiple of `TILE_SIZE`,
                            // and each square has `side²` entries.
                            let (a, b) = unsafe {
                                let a = left.entries.get_unchecked((i + r) * size + k);
                                (a, right.entries.get_unchecked(k * depth_stride + (j + c) * column_stride))
                            };
                            tile[r][c] = simd.mul_add_e_f32s(*a, *b, tile[r][c]);
                        }
                    }
                }
                for r in 0..TILE_SIZE {
                    self.entries[(i + r) * size + j..][..COLUMNS].copy_from_slice(&tile[r]);
                }
            }
        }
    }
}

#[inline(always)]
fn load_vector<S: Simd>(matrix: &Matrix, row: usize, column: usize) -> S::f32s {
    S::as_simd_f32s(matrix.values()).0[row * (matrix.width() / S::F32_LANES) + column]
}

#[inline(always)]
fn add_vector<S: Simd>(simd: S, matrix: &mut Matrix, row: usize, column: usize, term: S::f32s) {
    let index = row * (matrix.width() / S::F32_LANES) + column;
    let sum = &mut S::as_mut_simd_f32s(matrix.values_mut()).0[index];
    *sum = simd.add_f32s(*sum, term);
}

#[pulp::with_simd(multiply_triangles = pulp::Arch::new())]
#[inline(always)]
pub fn multiply_triangles_with<S: Simd>(simd: S, inputs: [&Matrix; 2], pairs: &Pairs) -> Matrix {
    let mut result = Matrix::zeros(inputs[0].row_count(), inputs[0].width() / 2);
    let half_width = result.width() / S::F32_LANES;
    for system in &pairs.systems {
        let [mut a, mut b, mut product] = [(); 3].map(|()| DenseMatrix::zeros(simd, system));
        for column in 0..half_width {
            a.scatter_rows(simd, inputs, column, pairs, system);
            b.scatter_rows(simd, inputs, half_width + column, pairs, system);
            product.set_product(simd, &a, &b, Order::Transposed, system.atoms.len());
            for (row, i, j) in pairs.enumerate_rows(system) {
                add_vector(
                    simd,
                    &mut result,
                    row,
                    column,
                    simd.add_f32s(*product.get_mut(i, j), *product.get_mut(j, i)),
                );
            }
        }
    }
    result
}

/// The gradients at `inputs`, given `gradient` at the result.
#[pulp::with_simd(backpropagate_triangles = pulp::Arch::new())]
#[inline(always)]
pub fn backpropagate_triangles_with<S: Simd>(
    simd: S,
    gradient: &Matrix,
    inputs: [&Matrix; 2],
    pairs: &Pairs,
) -> [Matrix; 2] {
    let mut gradients = inputs.map(Matrix::zeros_like);
    let half_width = gradient.width() / S::F32_LANES;
    for system in &pairs.systems {
        let [mut output_gradient, mut factor, mut product] =
            [(); 3].map(|()| DenseMatrix::zeros(simd, system));
        for column in 0..half_width {
            for (row, i, j) in pairs.enumerate_rows(system) {
                let entry = load_vector::<S>(gradient, row, column);
                *output_gradient.get_mut(i, j) = entry;
                *output_gradient.get_mut(j, i) = if i == j { simd.add_f32s(entry, entry) } else { entry };
            }
            for (target_column, factor_column) in
                [(column, half_width + column), (half_width + column, column)]
            {
                factor.scatter_rows(simd, inputs, factor_column, pairs, system);
                product.set_product(simd, &output_gradient, &factor, Order::Plain, system.atoms.len());
                product.gather_gradients(simd, gradients.each_mut(), target_column, pairs, system);
            }
        }
    }
    gradients
}
