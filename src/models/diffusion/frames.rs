//! The geometric inputs of LEFTNet: masks, distances and local frames, all in float64.
//!
//! Edge tensors are `[B, 3, j, i, …]`, for the edge (i, j) within one object.

use std::f64::consts::PI;

use tch::{Kind, Tensor};

use super::batch::{Batch, create_averaging_matrix};
use super::config::LeftNetConfig;
use crate::error::Result;

/// The radial cutoff of the authors' network, in Å.
const CUTOFF: f64 = 10.0;
/// Added to a length before division by it, in Å.
const EPSILON: f64 = 1e-6;

pub struct Frames {
    /// `[B, 3, N, N, 1]`: 1 for two different atoms, and 0 for the diagonal and padding.
    pub is_edge: Tensor,
    /// `[B, 3, N, N, 1]`, 0 where masked.
    pub distance: Tensor,
    /// `[B, 3, N, N, 1]`, 1 where masked and 0 where there is no edge.
    pub envelope: Tensor,
    /// As `envelope`, but 0 where masked or beyond the cutoff.
    pub radial_envelope: Tensor,
    /// Each edge's three axes, `[B, 3, N, N, 3]`, 0 where masked.
    pub axes: [Tensor; 3],
    /// `[B, 3, N, 3, 1]`: the unit vector from the group's centroid to each node.
    pub outward: Tensor,
    /// `[B, 3, N, 1]`: each node's coordinate along that vector, in Å.
    pub radius: Tensor,
    /// `[B, 1, 1, 1]`: the node count of each reaction.
    pub node_counts: Tensor,
}

impl Frames {
    pub fn new(batch: &Batch, positions: &Tensor, config: &LeftNetConfig) -> Result<Self> {
        let identity = Tensor::f_eye(positions.size()[2], (Kind::Bool, positions.device()))?;
        let is_off_diagonal = identity.f_logical_not()?;
        let is_within_cutoff =
            compute_lengths(&compute_differences(positions)?)?.f_squeeze_dim(-1)?.f_lt(CUTOFF)?;
        let is_linked = batch.is_same_group.f_logical_and(&is_within_cutoff)?;
        let x = match config.free_molecules {
            true => batch.center_groups(positions)?,
            false => positions
                .f_sub(&create_averaging_matrix(&label_groups_greedily(&is_linked)?)?.f_matmul(positions)?)?,
        };
        let to_edge_mask =
            |mask: Tensor| mask.f_logical_and(&is_off_diagonal)?.f_to_kind(Kind::Double)?.f_unsqueeze(-1);
        let (mask, is_edge) = (
            to_edge_mask(is_linked)?,
            to_edge_mask(batch.atom_mask.f_mul(&batch.atom_mask.f_transpose(2, 3)?)?)?,
        );

        let offsets = compute_differences(&x)?.f_mul(&mask)?;
        let distance = compute_lengths(&offsets)?;
        let normals = x.f_unsqueeze(2)?.f_linalg_cross(&x.f_unsqueeze(3)?, -1)?.f_mul(&mask)?;
        let (first, second) = (normalize_vectors(&offsets)?, normalize_vectors(&normals)?);
        let third = first.f_linalg_cross(&second, -1)?;
        let envelope = distance.f_mul_scalar(PI / CUTOFF)?.f_cos()?.f_add_scalar(1.0)?.f_mul_scalar(0.5)?;

        let node_counts = batch.atom_mask.f_sum_dim_intlist(&[1i64, 2][..], true, None)?;
        let outward = normalize_vectors(&x.f_mul(&node_counts.f_div(&node_counts.f_sub_scalar(1.0)?)?)?)?;
        Ok(Self {
            radial_envelope: envelope.f_mul(&mask)?.f_mul(&distance.f_lt(CUTOFF)?)?,
            envelope: envelope.f_mul(&is_edge)?,
            is_edge,
            distance,
            axes: [first, second, third],
            radius: x.f_mul(&outward)?.f_sum_dim_intlist(-1, true, None)?,
            outward: outward.f_unsqueeze(-1)?,
            node_counts,
        })
    }
}

/// x_i − x_j at `[j, i]`.
fn compute_differences(x: &Tensor) -> Result<Tensor> {
    Ok(x.f_unsqueeze(2)?.f_sub(&x.f_unsqueeze(3)?)?)
}

fn compute_lengths(vectors: &Tensor) -> Result<Tensor> {
    Ok(vectors.f_norm_scalaropt_dim(2, [-1], true)?)
}

fn normalize_vectors(vectors: &Tensor) -> Result<Tensor> {
    Ok(vectors.f_div(&compute_lengths(vectors)?.f_add_scalar(EPSILON)?)?)
}

/// The authors' grouping, as a same-group mask: each node in turn, if it has no label, gives a new label
/// to every node that it is linked to.
fn label_groups_greedily(is_linked: &Tensor) -> Result<Tensor> {
    let mut labels = is_linked.f_select(2, 0)?.f_to_kind(Kind::Int64)?;
    for node in 1..is_linked.size()[2] {
        let is_unlabeled = labels.f_narrow(2, node, 1)?.f_eq(0)?;
        labels =
            labels.f_masked_fill(&is_linked.f_select(2, node)?.f_logical_and(&is_unlabeled)?, node + 1)?;
    }
    Ok(labels.f_unsqueeze(2)?.f_eq_tensor(&labels.f_unsqueeze(3)?)?)
}
