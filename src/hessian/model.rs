//! The model Hessian `M = Bᵀ K B` of one geometry, and the curvilinear coordinates that it defines.
//!
//! `B` is Wilson's matrix of the force field's redundant internal coordinates and `K` holds their force
//! constants. `M` is positive definite: it is the preconditioner and the metric of every search.
//! Overall translation and rotation, constraints and frozen atoms are stiff directions in it, and are
//! projected out of every gradient.

use std::sync::Arc;

use itertools::{Itertools, izip};
use nalgebra::{Cholesky, Dyn};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::force_field::{Term, build_terms};
use super::primitives::Row;
use super::system::{System, extend_basis, orthogonalize};
use super::{Matrix, Vector, add_displacement, compute_max_atom_norm, flatten_points};
use crate::chemistry::Point;
use crate::error::{Result, bail};

/// In Hartree/Å², on every Cartesian coordinate: it connects molecules that are out of contact.
const CARTESIAN_STIFFNESS: f64 = 0.001;
/// In Hartree/Å², on overall translation and rotation. Away from a stationary point the true Hessian
/// shows rotations as negative modes.
const RIGID_STIFFNESS: f64 = 1.0;
/// In Hartree/Å² or Hartree/rad², on a constrained coordinate.
const CONSTRAINT_STIFFNESS: f64 = 200.0;
/// In Å or radians: the largest error of a constraint that counts as satisfied.
const CONSTRAINT_TOLERANCE: f64 = 1e-6;
/// In Å: the largest displacement of an atom in one iteration towards the constraints.
const MAX_CONSTRAINT_STEP: f64 = 0.2;
const MAX_CONSTRAINT_ITERATIONS: usize = 200;
/// In Å: the back-transformation to Cartesian coordinates ends at a correction below this.
const BACK_TRANSFORMATION_TOLERANCE: f64 = 1e-4;
const MAX_BACK_TRANSFORMATION_ITERATIONS: usize = 8;

#[derive(Clone, Debug)]
pub struct ModelHessian {
    pub system: Arc<System>,
    pub positions: Vec<Point>,
    /// The force field's terms, followed by one for each constraint.
    terms: Vec<Term>,
    rows: Vec<Row>,
    rigid_motions: Vec<Vector>,
    /// An orthonormal basis of the rigid motions and the constraint gradients.
    fixed_directions: Vec<Vector>,
    pub matrix: Matrix,
    factor: Cholesky<f64, Dyn>,
}

/// Maps vectors from one geometry to the next so that their internal-coordinate components are kept.
pub struct Transport<'a> {
    source: &'a ModelHessian,
    /// `B(target)ᵀ K B(source)`.
    overlap: Matrix,
    /// The factorisation of `B(target)ᵀ K B(target)`.
    target_factor: Cholesky<f64, Dyn>,
    /// The displacement from the source to the target, as a tangent vector at the target.
    pub step: Vector,
}

fn compute_rows(terms: &[Term], positions: &[Point]) -> Vec<Row> {
    terms.iter().map(|term| term.primitive.compute_row(positions)).collect()
}

/// `B(left)ᵀ K B(right)`, plus the Cartesian and rigid-motion terms.
fn assemble_matrix(
    system: &System,
    terms: &[Term],
    [left, right]: [&[Row]; 2],
    rigid_motions: &[Vector],
) -> Matrix {
    let dimension = 3 * system.elements.len();
    let mut matrix = Matrix::from_diagonal_element(dimension, dimension, CARTESIAN_STIFFNESS);
    let values = matrix.as_mut_slice();
    for (term, left_row, right_row) in izip!(terms, left, right) {
        let atoms = term.primitive.atoms();
        for (&j, right_derivative) in atoms.iter().zip(&right_row.derivatives) {
            for axis in 0..3 {
                let factor = term.force_constant * right_derivative[axis];
                let column = values[(3 * j + axis) * dimension..][..dimension].as_chunks_mut::<3>().0;
                for (&i, derivative) in atoms.iter().zip(&left_row.derivatives) {
                    let [x, y, z] = &mut column[i];
                    *x += factor * derivative.x;
                    *y += factor * derivative.y;
                    *z += factor * derivative.z;
                }
            }
        }
    }
    if !rigid_motions.is_empty() {
        let basis = Matrix::from_columns(rigid_motions);
        matrix.gemm(RIGID_STIFFNESS, &basis, &basis.transpose(), 1.0);
    }
    for index in system.iter_frozen_components() {
        matrix.fill_row(index, 0.0);
        matrix.fill_column(index, 0.0);
        matrix[(index, index)] = RIGID_STIFFNESS;
    }
    matrix
}

/// Factorises a sum of positive semidefinite terms and a positive diagonal. If rounding at a singular
/// geometry makes that fail, the identity stands in, and the search continues without a preconditioner.
fn factorize(matrix: Matrix) -> Cholesky<f64, Dyn> {
    let dimension = matrix.nrows();
    matrix.cholesky().unwrap_or_else(|| Cholesky::pack_dirty(Matrix::identity(dimension, dimension)))
}

impl ModelHessian {
    pub fn new(system: Arc<System>, positions: Vec<Point>) -> Self {
        let mut terms = build_terms(&system, &positions);
        terms.extend(system.constraints.iter().map(|constraint| Term {
            primitive: constraint.coordinate.to_primitive(),
            force_constant: CONSTRAINT_STIFFNESS,
        }));
        let rows = compute_rows(&terms, &positions);
        let rigid_motions = system.compute_rigid_motions(&positions);
        let matrix = assemble_matrix(&system, &terms, [&rows, &rows], &rigid_motions);
        let factor = factorize(matrix.clone());
        let mut fixed_directions = rigid_motions.clone();
        for index in terms.len() - system.constraints.len()..terms.len() {
            let mut normal = Vector::zeros(matrix.nrows());
            add_row(&mut normal, &terms[index], &rows[index], 1.0);
            system.zero_frozen_components(&mut normal);
            extend_basis(&mut fixed_directions, normal, CONSTRAINT_TOLERANCE);
        }
        Self { system, positions, terms, rows, rigid_motions, fixed_directions, matrix, factor }
    }

    /// The number of directions in which the atoms can move.
    pub fn count_degrees_of_freedom(&self) -> usize {
        self.matrix.nrows() - self.system.iter_frozen_components().count() - self.fixed_directions.len()
    }

    pub fn fixed_directions(&self) -> &[Vector] {
        &self.fixed_directions
    }

    /// Removes the components along frozen atoms, rigid motions and constraints.
    pub fn project(&self, mut vector: Vector) -> Vector {
        self.system.zero_frozen_components(&mut vector);
        orthogonalize(&mut vector, &self.fixed_directions);
        vector
    }

    /// `M⁻¹ force`.
    pub fn solve(&self, force: &Vector) -> Vector {
        self.factor.solve(force)
    }

    /// A pseudo-random displacement with equal expected model energy in every mode.
    pub fn draw_random_direction(&self, seed: u64) -> Vector {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        let mut noise = Vector::from_fn(self.matrix.nrows(), |_, _| generator.random_range(-1.0..1.0));
        self.factor.l_dirty().tr_solve_lower_triangular_unchecked_mut(&mut noise);
        self.project(noise)
    }

    /// `sqrt(stepᵀ M step)`, in square roots of a Hartree.
    pub fn compute_norm(&self, step: &Vector) -> f64 {
        step.dot(&(&self.matrix * step)).sqrt()
    }

    /// `Bᵀ K Δq` for the change `Δq` of all coordinates from this geometry to `positions`, with `B`
    /// taken from `rows`.
    fn compute_restoring_force(&self, rows: &[Row], positions: &[Point]) -> Vector {
        let displacement = flatten_points(positions) - flatten_points(&self.positions);
        let mut force = CARTESIAN_STIFFNESS * &displacement;
        for motion in &self.rigid_motions {
            force.axpy(RIGID_STIFFNESS * motion.dot(&displacement), motion, 1.0);
        }
        for (term, origin, row) in izip!(&self.terms, &self.rows, rows) {
            let change =
                term.primitive.subtract_values(term.primitive.compute_row(positions).value, origin.value);
            add_row(&mut force, term, row, term.force_constant * change);
        }
        self.system.zero_frozen_components(&mut force);
        force
    }

    /// The tangent vector that leads to `positions`: the inverse of [`Self::apply_step`].
    pub fn compute_tangent(&self, positions: &[Point]) -> Vector {
        self.solve(&self.compute_restoring_force(&self.rows, positions))
    }

    /// The Cartesian gradient of `slopeᵀ compute_tangent(positions)`.
    pub fn compute_tangent_gradient(&self, positions: &[Point], slope: &Vector) -> Vector {
        let response = self.solve(slope);
        let mut gradient = CARTESIAN_STIFFNESS * &response;
        for motion in &self.rigid_motions {
            gradient.axpy(RIGID_STIFFNESS * motion.dot(&response), motion, 1.0);
        }
        let response = response.as_slice().as_chunks::<3>().0;
        for (term, row) in self.terms.iter().zip(&self.rows) {
            let atoms = term.primitive.atoms().iter().zip(&row.derivatives);
            let strain: f64 =
                atoms.map(|(&atom, derivative)| derivative.dot(&Point::from(response[atom]))).sum();
            add_row(
                &mut gradient,
                term,
                &term.primitive.compute_row(positions),
                term.force_constant * strain,
            );
        }
        gradient
    }

    /// The geometry reached by the tangent vector `step` along the internal coordinates, so that a
    /// rotating group keeps its shape.
    pub fn apply_step(&self, step: &Vector) -> Vec<Point> {
        let mut step = step.clone();
        self.system.zero_frozen_components(&mut step);
        let mut positions = add_displacement(&self.positions, &step);
        let mut previous_norm = f64::INFINITY;
        let mut previous_positions = positions.clone();
        for _ in 0..MAX_BACK_TRANSFORMATION_ITERATIONS {
            let correction = &step - self.compute_tangent(&positions);
            let norm = self.compute_norm(&correction);
            if !(norm < previous_norm && correction.amax() < step.amax()) {
                positions = previous_positions;
                break;
            }
            let corrected = add_displacement(&positions, &correction);
            (previous_norm, previous_positions) = (norm, std::mem::replace(&mut positions, corrected));
            if correction.amax() < BACK_TRANSFORMATION_TOLERANCE {
                break;
            }
        }
        // Removes the drift of the constraints, which is of third order in the step.
        for _ in 0..2 {
            if let Some(correction) = self.compute_constraint_correction(&positions) {
                positions = add_displacement(&positions, &correction);
            }
        }
        positions
    }

    /// The step of least model energy that satisfies the linearised constraints, or `None` if
    /// `positions` satisfies them already.
    fn compute_constraint_correction(&self, positions: &[Point]) -> Option<Vector> {
        let mut force = Vector::zeros(self.matrix.nrows());
        let mut is_satisfied = true;
        let first = self.terms.len() - self.system.constraints.len();
        for (constraint, term, row) in
            izip!(&self.system.constraints, &self.terms[first..], &self.rows[first..])
        {
            let error =
                term.primitive.subtract_values(constraint.value, term.primitive.compute_row(positions).value);
            is_satisfied &= error.abs() < CONSTRAINT_TOLERANCE;
            add_row(&mut force, term, row, term.force_constant * error);
        }
        self.system.zero_frozen_components(&mut force);
        (!is_satisfied).then(|| self.solve(&force))
    }

    /// The model at the nearest geometry that satisfies the constraints.
    pub fn satisfy_constraints(mut self) -> Result<Self> {
        for _ in 0..MAX_CONSTRAINT_ITERATIONS {
            let Some(step) = self.compute_constraint_correction(&self.positions) else { return Ok(self) };
            let scale = (MAX_CONSTRAINT_STEP / compute_max_atom_norm(&step)).min(1.0);
            let positions = add_displacement(&self.positions, &(scale * step));
            self = Self::new(self.system, positions);
        }
        let constraints = self.system.constraints.iter().map(|c| format!("{:?} = {}", c.coordinate, c.value));
        bail!("no geometry near the start satisfies the constraints {}", constraints.format(", "))
    }

    pub fn compute_transport(&self, target: &[Point]) -> Transport<'_> {
        let rows = compute_rows(&self.terms, target);
        let assemble =
            |right| assemble_matrix(&self.system, &self.terms, [&rows, right], &self.rigid_motions);
        let (overlap, target_factor) = (assemble(&self.rows), factorize(assemble(&rows)));
        let step = target_factor.solve(&self.compute_restoring_force(&rows, target));
        Transport { source: self, overlap, target_factor, step }
    }

    /// `Σ gᵢ ∂²qᵢ/∂x²`, where `gᵢ` are the internal components of `gradient`: the part of the Cartesian
    /// Hessian that comes from the rotation of the forces and is no curvature.
    pub fn compute_force_rotation(&self, gradient: &Vector) -> Matrix {
        /// In Å: the finite-difference step.
        const STEP: f64 = 1e-7;
        let unperturbed = self.compute_tangent_gradient(&self.positions, gradient);
        let compute_column = |index: usize| {
            let mut positions = self.positions.clone();
            positions[index / 3][index % 3] += STEP;
            (self.compute_tangent_gradient(&positions, gradient) - &unperturbed) / STEP
        };
        Matrix::from_columns(&(0..gradient.len()).map(compute_column).collect_vec())
    }
}

/// Adds `factor` times the Cartesian derivative of a term's coordinate to `vector`.
#[inline(always)]
fn add_row(vector: &mut Vector, term: &Term, row: &Row, factor: f64) {
    let components = vector.as_mut_slice().as_chunks_mut::<3>().0;
    for (&atom, derivative) in term.primitive.atoms().iter().zip(&row.derivatives) {
        let [x, y, z] = &mut components[atom];
        *x += factor * derivative.x;
        *y += factor * derivative.y;
        *z += factor * derivative.z;
    }
}

impl Transport<'_> {
    /// Transports each column, a displacement.
    pub fn map_displacements(&self, displacements: &Matrix) -> Matrix {
        self.target_factor.solve(&(&self.overlap * displacements))
    }

    /// Transports each column, a gradient.
    pub fn map_gradients(&self, gradients: &Matrix) -> Matrix {
        &self.overlap * self.source.factor.solve(gradients)
    }
}
