//! A row-major `f32` matrix whose rows consist of whole, aligned SIMD vectors.

use bytemuck::{Pod, Zeroable};

use super::buffer_pool;

/// Every width is a multiple of this: the `f32` lanes of the widest vector, and of one cache line.
pub const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct CacheLine([f32; LANES]);

#[derive(Debug, PartialEq)]
pub struct Matrix {
    row_count: usize,
    width: usize,
    lines: Vec<CacheLine>,
}

impl Clone for Matrix {
    fn clone(&self) -> Self {
        let mut lines = buffer_pool::acquire_buffer(self.lines.len());
        lines.extend_from_slice(&self.lines);
        Self { lines, ..*self }
    }
}

impl Drop for Matrix {
    fn drop(&mut self) {
        buffer_pool::release_buffer(std::mem::take(&mut self.lines));
    }
}

impl Matrix {
    pub fn zeros(row_count: usize, width: usize) -> Self {
        let mut matrix = Self::with_row_capacity(row_count, width);
        matrix.row_count = row_count;
        matrix.lines.resize(row_count * width / LANES, CacheLine::zeroed());
        matrix
    }

    /// An empty matrix with capacity for `row_count` rows.
    pub fn with_row_capacity(row_count: usize, width: usize) -> Self {
        assert!(width > 0 && width.is_multiple_of(LANES), "width {width} is not a multiple of {LANES}");
        Self { row_count: 0, width, lines: buffer_pool::acquire_buffer(row_count * width / LANES) }
    }

    /// Appends a copy of row `row` of `source`, which has the same width.
    #[inline(always)]
    pub fn push_row(&mut self, source: &Self, row: usize) {
        let line_count = self.width / LANES;
        // A call to memcpy would cost more than this short copy.
        source.lines[row * line_count..][..line_count].iter().for_each(|&line| self.lines.push(line));
        self.row_count += 1;
    }

    pub fn zeros_like(other: &Self) -> Self {
        Self::zeros(other.row_count, other.width)
    }

    #[cfg(test)]
    pub fn from_values(width: usize, values: &[f32]) -> Self {
        let mut matrix = Self::zeros(values.len() / width, width);
        matrix.values_mut().copy_from_slice(values);
        matrix
    }

    /// The rows of all `parts` in order. There is at least one part, and all have one width.
    pub fn stack(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let mut stacked = Self::with_row_capacity(parts.iter().map(Self::row_count).sum(), parts[0].width);
        for part in &parts {
            assert_eq!(stacked.width, part.width);
            stacked.row_count += part.row_count;
            stacked.lines.extend_from_slice(&part.lines);
        }
        stacked
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn values(&self) -> &[f32] {
        bytemuck::cast_slice(&self.lines)
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let width = self.width;
        &mut self.values_mut()[row * width..][..width]
    }

    pub fn transpose(&self) -> Self {
        let mut result = Self::zeros(self.width, self.row_count);
        for (i, row) in self.values().chunks_exact(self.width).enumerate() {
            for (target, &value) in result.values_mut()[i..].iter_mut().step_by(self.row_count).zip(row) {
                *target = value;
            }
        }
        result
    }

    pub fn scale(&mut self, factor: f32) {
        self.values_mut().iter_mut().for_each(|value| *value *= factor);
    }

    pub fn add_scaled(&mut self, factor: f32, other: &Self) {
        super::cpu::kernels::add_scaled(self.values_mut(), factor, other.values());
    }

    pub fn norm_squared(&self) -> f32 {
        let mut sums = [0.0; LANES];
        for CacheLine(line) in &self.lines {
            sums.iter_mut().zip(line).for_each(|(sum, value)| *sum += value * value);
        }
        sums.iter().sum()
    }
}
