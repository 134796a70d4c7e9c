//! The extreme eigenpairs of `H v = λ M v` for a quasi-Newton Hessian `H` and the model Hessian `M`.
//!
//! Most eigenvalues lie near 1, so a small Krylov subspace resolves the others.

use itertools::Itertools;

use super::model::ModelHessian;
use super::{Matrix, Vector};

const MAX_DIMENSION: usize = 16;
/// A vector is linearly dependent if orthogonalisation leaves less than this fraction of its norm.
const MIN_NORM_FRACTION: f64 = 1e-5;

#[derive(Clone, Debug)]
pub struct RitzPair {
    /// The curvature relative to the model's.
    pub value: f64,
    /// Normalised so that `vectorᵀ M vector = 1`.
    pub vector: Vector,
    /// `M vector`.
    pub dual: Vector,
}

/// A subspace with an `M`-orthonormal basis.
#[derive(Clone, Debug, Default)]
pub struct Subspace {
    pub vectors: Vec<Vector>,
    duals: Vec<Vector>,
}

impl Subspace {
    /// The part of `vector` outside the subspace, normalised, or `None` if there is none.
    pub fn orthonormalize(&self, model: &ModelHessian, mut vector: Vector) -> Option<Vector> {
        let mut removed_norm_squared = 0.0;
        for (basis_vector, dual) in self.vectors.iter().zip(&self.duals) {
            let overlap = dual.dot(&vector);
            vector.axpy(-overlap, basis_vector, 1.0);
            removed_norm_squared += overlap * overlap;
        }
        let norm = model.compute_norm(&vector);
        (norm > MIN_NORM_FRACTION * removed_norm_squared.sqrt()).then(|| vector / norm)
    }

    /// Appends a result of [`Self::orthonormalize`].
    pub fn push(&mut self, model: &ModelHessian, vector: Vector) {
        self.duals.push(&model.matrix * &vector);
        self.vectors.push(vector);
    }

    /// The Hessian in the basis of the subspace, symmetrised, from its `products` with the basis vectors.
    pub fn project_hessian(&self, products: &[Vector]) -> Matrix {
        let size = self.vectors.len();
        Matrix::from_fn(size, size, |i, j| self.vectors[i].dot(&products[j])).symmetric_part()
    }
}

/// The sum of `vectors`, which is not empty, weighted by `coefficients`.
pub fn combine_vectors(vectors: &[Vector], coefficients: &Vector) -> Vector {
    let mut sum = Vector::zeros(vectors[0].len());
    vectors.iter().zip(coefficients).for_each(|(vector, &coefficient)| sum.axpy(coefficient, vector, 1.0));
    sum
}

/// The eigenvalues and eigenvectors of a symmetric matrix, in ascending order.
pub fn diagonalize_matrix(matrix: Matrix) -> Vec<(f64, Vector)> {
    /// Bounds the time spent on a matrix with values that are not finite.
    const MAX_ITERATIONS_PER_ROW: usize = 100;
    let max_iterations = MAX_ITERATIONS_PER_ROW * matrix.nrows();
    if matrix.is_empty() {
        return Vec::new();
    }
    let Some(eigen) = matrix.try_symmetric_eigen(f64::EPSILON, max_iterations) else { return Vec::new() };
    let vectors = eigen.eigenvectors.column_iter().map(|column| column.clone_owned());
    eigen.eigenvalues.iter().copied().zip(vectors).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect()
}

/// The Ritz pairs in the block Krylov subspace of `start_vectors`, in ascending order.
pub fn find_ritz_pairs(hessian: &Matrix, model: &ModelHessian, start_vectors: Vec<Vector>) -> Vec<RitzPair> {
    let (mut subspace, mut products) = (Subspace::default(), Vec::new());
    let mut candidates = std::collections::VecDeque::from(start_vectors);
    while subspace.vectors.len() < MAX_DIMENSION.min(model.count_degrees_of_freedom())
        && let Some(candidate) = candidates.pop_front()
    {
        if let Some(vector) = subspace.orthonormalize(model, model.project(candidate)) {
            let product = hessian * &vector;
            candidates.push_back(model.solve(&product));
            subspace.push(model, vector);
            products.push(product);
        }
    }
    let to_pair = |(value, coefficients): (f64, Vector)| RitzPair {
        value,
        vector: combine_vectors(&subspace.vectors, &coefficients),
        dual: combine_vectors(&subspace.duals, &coefficients),
    };
    diagonalize_matrix(subspace.project_hessian(&products)).into_iter().map(to_pair).collect()
}
