//! Superposition of point sets (the Kabsch algorithm), and RMSDs. All lengths are in Å.

use itertools::{Itertools, iproduct};
use nalgebra::Matrix3;

use crate::chemistry::{Element, Point, gather};

/// Per-atom RMSD in Å below which a guess counts as correct, and to which every confidence refers.
/// It is 0.2·√3: the OA-ReactDiff paper's 0.2 Å, which averages over coordinates instead of atoms.
pub const SUCCESS_RMSD: f64 = 0.346_410_161_513_775_5;

/// Iteration limit of the SVD, so that it terminates on coordinates that are not finite.
const MAX_SVD_ITERATIONS: usize = 200;
/// Assignment cost in Å² that prevents atoms of different elements from being paired.
const ELEMENT_MISMATCH_COST: f64 = 1e6;
/// Rounds of alternating assignment and superposition from each starting orientation.
const ASSIGNMENT_ROUNDS: usize = 2;

pub fn compute_centroid(points: &[Point]) -> Point {
    points.iter().sum::<Point>() / points.len() as f64
}

/// Translates `points` so that their centroid is the origin.
pub fn center_points(points: &[Point]) -> Vec<Point> {
    let centroid = compute_centroid(points);
    points.iter().map(|point| point - centroid).collect()
}

/// Returns the rotation and translation, without reflection, that superimposes `moving` on `target`.
pub fn fit_rigid_transform(moving: &[Point], target: &[Point]) -> impl Fn(&Point) -> Point + use<> {
    let (moving_centroid, target_centroid) = (compute_centroid(moving), compute_centroid(target));
    let rotation = fit_orthogonal_matrix(&center_points(moving), &center_points(target), false);
    move |point| rotation * (point - moving_centroid) + target_centroid
}

/// Returns `moving` after the rigid transform that minimizes its RMSD from `target`.
pub fn superimpose(moving: &[Point], target: &[Point]) -> Vec<Point> {
    moving.iter().map(fit_rigid_transform(moving, target)).collect()
}

/// The root mean square distance between corresponding points, without superposition.
pub fn compute_rmsd(a: &[Point], b: &[Point]) -> f64 {
    let squared_sum: f64 = a.iter().zip(b).map(|(a, b)| (a - b).norm_squared()).sum();
    (squared_sum / a.len() as f64).sqrt()
}

/// The per-atom RMSD, minimized over rigid transforms, reflection and permutations within each element.
///
/// The search is local, from 50 orientations: the fits of all atoms and of the heavy atoms in the
/// given order, and the 48 alignments of the principal axes.
pub fn compute_minimum_rmsd(elements: &[Element], moving: &[Point], target: &[Point]) -> f64 {
    let (moving, target) = (center_points(moving), center_points(target));
    let heavy_atoms = elements.iter().positions(|&element| element != Element::H).collect_vec();
    let fitted_orientations = [
        fit_orthogonal_matrix(&moving, &target, true),
        fit_orthogonal_matrix(&gather(&moving, &heavy_atoms), &gather(&target, &heavy_atoms), true),
    ];
    let (moving_axes, target_axes) = (compute_principal_axes(&moving), compute_principal_axes(&target));
    let axis_orientations = iproduct!((0..3).permutations(3), 0..8).map(|(axis_order, sign_bits)| {
        let get_sign = |row: usize| if sign_bits >> row & 1 == 1 { -1.0 } else { 1.0 };
        let signed_permutation =
            Matrix3::from_fn(|row, column| if axis_order[row] == column { get_sign(row) } else { 0.0 });
        target_axes * signed_permutation * moving_axes.transpose()
    });
    fitted_orientations
        .into_iter()
        .chain(axis_orientations)
        .map(|orientation| minimize_rmsd_from(orientation, elements, &moving, &target))
        .fold(f64::INFINITY, f64::min)
}

/// An upper bound on [`compute_minimum_rmsd`] that starts only from the given atom order.
pub fn compute_local_minimum_rmsd(elements: &[Element], moving: &[Point], target: &[Point]) -> f64 {
    let (moving, target) = (center_points(moving), center_points(target));
    minimize_rmsd_from(fit_orthogonal_matrix(&moving, &target, true), elements, &moving, &target)
}

/// The orthogonal matrix that minimizes the RMSD of `moving` from `target`, both centered.
fn fit_orthogonal_matrix(moving: &[Point], target: &[Point], allow_reflection: bool) -> Matrix3<f64> {
    let covariance: Matrix3<f64> = moving.iter().zip(target).map(|(m, t)| t * m.transpose()).sum();
    let svd = covariance.try_svd(true, true, f64::EPSILON, MAX_SVD_ITERATIONS);
    let Some((mut u, v_t)) = svd.and_then(|svd| svd.u.zip(svd.v_t)) else {
        return Matrix3::identity();
    };
    if !allow_reflection && (u * v_t).determinant() < 0.0 {
        u.column_mut(2).neg_mut();
    }
    u * v_t
}

/// Alternates assignment and superposition of two centered point sets, starting from `orientation`.
fn minimize_rmsd_from(
    mut orientation: Matrix3<f64>,
    elements: &[Element],
    moving: &[Point],
    target: &[Point],
) -> f64 {
    let transform = |points: &[Point], matrix: Matrix3<f64>| points.iter().map(|p| matrix * p).collect_vec();
    let mut moving = moving.to_vec();
    for _ in 0..ASSIGNMENT_ROUNDS {
        moving = permute_to_nearest(elements, &transform(&moving, orientation), target);
        orientation = fit_orthogonal_matrix(&moving, target, true);
    }
    compute_rmsd(&transform(&moving, orientation), target)
}

/// Permutes `moving` within each element to minimize its squared distance from `target`.
fn permute_to_nearest(elements: &[Element], moving: &[Point], target: &[Point]) -> Vec<Point> {
    let compute_cost = |(i, j): (usize, usize)| {
        let mismatch_cost = if elements[i] == elements[j] { 0.0 } else { ELEMENT_MISMATCH_COST };
        (target[i] - moving[j]).norm_squared() + mismatch_cost
    };
    let atom_count = elements.len();
    let costs = iproduct!(0..atom_count, 0..atom_count).map(compute_cost).collect();
    match lsap::solve(atom_count, atom_count, &costs, false) {
        Ok((_, permutation)) => gather(moving, &permutation),
        Err(_) => moving.to_vec(),
    }
}

/// The eigenvectors of the second-moment matrix of centered points, as columns.
fn compute_principal_axes(points: &[Point]) -> Matrix3<f64> {
    points.iter().map(|point| point * point.transpose()).sum::<Matrix3<f64>>().symmetric_eigen().eigenvectors
}
