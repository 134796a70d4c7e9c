//! Diffusion about a known endpoint, the anchor, instead of about the origin.
//!
//! From pure noise, the network must rebuild a whole molecule from the scalars that pass between objects,
//! which takes GPU-days to learn. From an anchor it only predicts displacements. This is a change of
//! variables, u = (x − anchor) / `ANCHOR_NOISE_SCALE`, so the network, the schedule and the sampler are
//! unchanged, and the endpoints still need no atom mapping.

use tch::Tensor;

use super::batch::{Batch, Objects};
use crate::chemistry::{BondGraph, Point, Structure, gather};
use crate::error::Result;
use crate::geometry::alignment;

/// The standard deviation of the noise about the anchor, in Å. It leaves the anchor's bonds recognizable.
pub const ANCHOR_NOISE_SCALE: f64 = 0.15;
/// The typical displacement of one coordinate from the anchor to the transition state, in Å.
const DISPLACEMENT_SCALE: f64 = 0.45;

/// The indices of the known endpoints that are one molecule. With any other anchor, the result would
/// depend on the placement of its molecules.
fn find_anchor_candidates(objects: &Objects) -> Vec<usize> {
    let is_one_molecule = |&endpoint: &usize| {
        objects[endpoint].is_known
            && BondGraph::from_structure(&objects[endpoint].structure).find_molecules().len() == 1
    };
    [0, 2].into_iter().filter(is_one_molecule).collect()
}

/// Anchors the generated objects on a known endpoint, if one qualifies; `sample_index` alternates between
/// two. They take the anchor's atom order, which a training target must already have.
pub fn anchor_objects(mut objects: Objects, sample_index: usize) -> Objects {
    let candidates = find_anchor_candidates(&objects);
    if let Some(index) = sample_index.checked_rem(candidates.len()) {
        let anchor = objects[candidates[index]].structure.clone();
        for object in objects.iter_mut().filter(|object| !object.is_known) {
            object.structure =
                anchor.with_positions(alignment::superimpose(&object.structure.positions, &anchor.positions));
            object.anchor = Some(anchor.positions.clone());
        }
    }
    objects
}

/// A velocity network estimates the clean u as `skip`·z + `gain`·output, where z is the noised u. For an
/// anchored object, the output is the remaining displacement, scaled to about unit variance.
pub fn compute_skip_and_gain(batch: &Batch, alpha: &Tensor, sigma: &Tensor) -> Result<(Tensor, Tensor)> {
    let residual_scale =
        alpha.f_sub_scalar(1.0)?.f_mul_scalar(DISPLACEMENT_SCALE / ANCHOR_NOISE_SCALE)?.f_hypot(sigma)?;
    Ok((
        alpha.f_ones_like()?.f_where_self(&batch.is_anchored, alpha)?,
        residual_scale.f_where_self(&batch.is_anchored, &sigma.f_neg()?)?,
    ))
}

/// The target output for `endpoint` as the anchor of `ts`, which has the same atom order: each molecule's
/// displacements after superposition, in units of `DISPLACEMENT_SCALE`.
pub fn compute_displacements(endpoint: &Structure, ts: &Structure) -> Vec<Point> {
    let mut displacements = vec![Point::zeros(); endpoint.atom_count()];
    for molecule in BondGraph::from_structure(endpoint).find_molecules() {
        let superimposed = alignment::superimpose(
            &gather(&ts.positions, &molecule),
            &gather(&endpoint.positions, &molecule),
        );
        molecule.into_iter().zip(superimposed).for_each(|(atom, position)| {
            displacements[atom] = (position - endpoint.positions[atom]) / DISPLACEMENT_SCALE
        });
    }
    displacements
}
