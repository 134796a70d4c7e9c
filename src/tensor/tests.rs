//! Tests every operation on every backend, against naive arithmetic and finite differences.

use rand::RngExt;

use super::*;
use crate::random::create_rng;

const WIDTH: usize = 32;

struct Fixture {
    #[cfg_attr(not(feature = "torch"), expect(dead_code))]
    layout: Layout,
    layers: [LayerId; 4],
    weights: Weights,
    pairs: Pairs,
    input: Matrix,
    mask: Matrix,
}

fn sample_matrix(rows: usize, width: usize, seed: u64) -> Matrix {
    let (mut matrix, mut rng) = (Matrix::zeros(rows, width), create_rng(seed, 0));
    matrix.values_mut().fill_with(|| rng.random_range(-1.0..1.0));
    matrix
}

/// Systems of different sizes, the last of which has only some of its pairs.
fn create_mixed_pairs() -> Pairs {
    let mut pairs = Pairs::complete([5, 2]);
    pairs.push(7, Pairs::enumerate_pairs(7).filter(|(i, j)| j - i < 3));
    pairs
}

impl Fixture {
    fn new() -> Self {
        let mut layout = Layout::default();
        let shapes = [[WIDTH, WIDTH], [WIDTH, WIDTH], [WIDTH, WIDTH], [WIDTH / 2, WIDTH]];
        let layers = shapes.map(|shape| layout.add_layer("layer", shape, 1.0, Role::Hidden));
        let mut weights = layout.sample_weights(&mut create_rng(1, 0));
        weights.layers.iter_mut().for_each(|layer| layer.bias = sample_matrix(1, WIDTH, 2));
        let pairs = create_mixed_pairs();
        let [input, mask] = [3, 4].map(|seed| sample_matrix(pairs.list.len(), WIDTH, seed));
        Self { layout, layers, weights, pairs, input, mask }
    }

    /// Uses each operation.
    fn run_forward<B: TensorBackend>(&self, backend: &mut B) -> Result<B::Tensor> {
        let x = backend.upload_matrix(self.input.clone())?;
        let z = backend.apply_linear(self.layers[0], &x, None)?;
        let y = backend.apply_layer_norm(&z)?;
        let gate = backend.apply_linear(self.layers[1], &y, None)?;
        let edges = backend.apply_gate(&y, &gate)?;
        let atoms = backend.gather_diagonal(&y, &self.pairs)?;
        let via = backend.apply_linear(self.layers[2], &atoms, None)?;
        let triangles = backend.multiply_triangles(&edges, &via, &self.pairs)?;
        let ends = backend.broadcast_atoms(&via, &self.pairs)?;
        let z = backend.apply_linear(self.layers[3], &triangles, Some(&ends))?;
        let z = backend.apply_silu(&z)?;
        let z = backend.apply_mask(&z, self.mask.clone())?;
        backend.pool_systems(&z, &self.pairs)
    }

    fn get_output_gradient(&self) -> Matrix {
        sample_matrix(self.pairs.systems.len(), WIDTH, 5)
    }

    fn run_backward<L: AutodiffBackend>(&self, mut backend: L) -> L {
        let output = self.run_forward(&mut backend).unwrap();
        backend.backward(vec![(output, self.get_output_gradient())]).unwrap();
        backend
    }

    fn compute_native_gradient(&self) -> Weights {
        self.run_backward(Tape::new(&self.weights, &transpose_weights(&self.weights))).into_gradient()
    }
}

fn compute_dot_product(a: &Matrix, b: &Matrix) -> f32 {
    a.values().iter().zip(b.values()).map(|(a, b)| a * b).sum()
}

#[test]
fn products_match_naive_sums_for_every_tile_shape() {
    for (rows, width) in itertools::iproduct!(1..14, [16, 48, 112]) {
        let (left, right, initial) =
            (sample_matrix(rows, WIDTH, 1), sample_matrix(WIDTH, width, 2), sample_matrix(rows, width, 3));
        let (mut sum, mut gram) = (initial.clone(), Matrix::zeros(WIDTH, width));
        multiply_add(&mut sum, Left::Plain(&left), &right);
        multiply_add(&mut gram, Left::Transposed(&left), &initial);
        for (i, j) in itertools::iproduct!(0..rows, 0..width) {
            let expected: f32 = (0..WIDTH).map(|k| left.row(i)[k] * right.row(k)[j]).sum();
            approx::assert_abs_diff_eq!(sum.row(i)[j], initial.row(i)[j] + expected, epsilon = 1e-4);
            let expected: f32 = (0..rows).map(|k| left.row(k)[i] * initial.row(k)[j]).sum();
            approx::assert_abs_diff_eq!(gram.row(i)[j], expected, epsilon = 1e-4);
        }
    }
}

#[test]
fn triangle_product_matches_its_definition() {
    let pairs = create_mixed_pairs();
    let (edges, via) =
        (sample_matrix(pairs.list.len(), WIDTH, 1), sample_matrix(pairs.diagonal.len(), WIDTH, 2));
    let get_entry = |i: usize, k: usize, channel: usize| {
        let row = pairs.list.iter().position(|&pair| pair == (i.min(k), i.max(k)));
        row.map_or(0.0, |row| edges.row(row)[channel] + via.row(k)[channel])
    };
    let result = cpu::kernels::multiply_triangles([&edges, &via], &pairs);
    for ((row, &(i, j)), a) in itertools::iproduct!(pairs.list.iter().enumerate(), 0..WIDTH / 2) {
        let b = a + WIDTH / 2;
        let expected: f32 = (0..via.row_count())
            .map(|k| get_entry(i, k, a) * get_entry(j, k, b) + get_entry(j, k, a) * get_entry(i, k, b))
            .sum();
        approx::assert_abs_diff_eq!(result.row(row)[a], expected, epsilon = 1e-4);
    }
}

#[test]
fn sigmoid_is_accurate_and_saturates() {
    let gates: Vec<f32> = (0..320).map(|step| (step as f32 - 160.0).powi(3) / 2e4).collect();
    let result = cpu::kernels::apply_gate(
        &Matrix::from_values(WIDTH, &[1.0; 320]),
        &Matrix::from_values(WIDTH, &gates),
    );
    for (value, gate) in result.values().iter().zip(gates) {
        approx::assert_abs_diff_eq!(*value, 1.0 / (1.0 + (-gate).exp()), epsilon = 3e-7);
    }
}

#[test]
fn native_gradient_matches_finite_differences() {
    let fixture = Fixture::new();
    for (index, gradient) in fixture.compute_native_gradient().matrices().enumerate() {
        let direction = sample_matrix(gradient.row_count(), gradient.width(), 6);
        let loss = |step: f32| {
            let mut weights = fixture.weights.clone();
            weights.matrices_mut().nth(index).unwrap().add_scaled(step, &direction);
            compute_dot_product(
                &fixture.run_forward(&mut Native(&weights)).unwrap(),
                &fixture.get_output_gradient(),
            )
        };
        let finite_difference = (loss(1e-3) - loss(-1e-3)) / 2e-3;
        approx::assert_relative_eq!(
            compute_dot_product(gradient, &direction),
            finite_difference,
            max_relative = 0.01,
            epsilon = 5e-3
        );
    }
}

#[cfg(feature = "torch")]
#[test]
fn libtorch_matches_native_in_values_and_gradients() {
    let assert_close = |a: &Matrix, b: &Matrix| {
        approx::assert_relative_eq!(a.values(), b.values(), max_relative = 1e-4, epsilon = 2e-5)
    };
    let fixture = Fixture::new();
    let weights = TorchWeights::new(&fixture.layout, &fixture.weights, get_test_device()).unwrap();

    let mut torch = weights.create_backend();
    let output = fixture.run_forward(&mut torch).unwrap();
    assert_close(
        &torch.download_matrix(&output).unwrap(),
        &fixture.run_forward(&mut Native(&fixture.weights)).unwrap(),
    );
    let gradient = fixture.run_backward(weights.create_autodiff_backend().unwrap()).get_gradient().unwrap();
    let gradient = fixture.layout.unflatten_weights(&Vec::try_from(&gradient).unwrap());
    gradient
        .matrices()
        .zip(fixture.compute_native_gradient().matrices())
        .for_each(|(torch, native)| assert_close(torch, native));
}
