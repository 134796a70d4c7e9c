//! An auxiliary loss that trains each atom to attend to the same atom in the other two objects.
//!
//! The network is given no atom mapping, and the denoising loss alone is a weak signal for inferring
//! one. Training data has the mapping, so the attention is supervised directly.

use tch::{Kind, Reduction, Tensor};

use crate::error::Result;
use crate::models::diffusion::batch::Batch;
use crate::models::diffusion::leftnet::gather_other_objects;

/// The weight of one atom's cross-entropy, for one layer and one other object.
const LOSS_WEIGHT: f64 = 0.15;
/// The attention at a probability of ½. It is positive so that each of three equivalent hydrogens
/// still passes SiLU.
const ATTENTION_OFFSET: f64 = 3.0;

/// The sum over `batch`, whose objects have one atom order. `attention` has one tensor per layer.
pub fn compute_correspondence_loss(batch: &Batch, attention: &[Tensor]) -> Result<Tensor> {
    let atom_count = batch.atom_mask.size()[2];
    let is_same_atom = Tensor::f_eye(atom_count, (Kind::Float, batch.atom_mask.device()))?
        .f_repeat([2, 1])?
        .f_unsqueeze(-1)?;
    // An object that starts from pure noise has no identifiable atoms.
    let is_identifiable =
        batch.atom_mask.f_mul(&batch.is_known.f_logical_or(&batch.is_anchored)?)?.f_to_kind(Kind::Float)?;
    let node_counts = batch.atom_mask.f_sum_dim_intlist(&[1i64, 2][..], true, Kind::Float)?;
    let node_weights = is_identifiable.f_mul_scalar(LOSS_WEIGHT / 2.0)?.f_div(&node_counts)?;
    let edge_weights =
        gather_other_objects(&is_identifiable)?.f_unsqueeze(3)?.f_mul(&node_weights.f_unsqueeze(2)?)?;
    // The first layer is left out: its receptive field is too small to identify an atom.
    let supervised = Tensor::f_stack(&attention[usize::from(attention.len() > 1)..], 0)?;
    let logits = supervised.f_to_kind(Kind::Float)?.f_sub_scalar(ATTENTION_OFFSET)?;
    let labels = is_same_atom.f_expand_as(&logits)?;
    let cross_entropies =
        logits.f_binary_cross_entropy_with_logits(&labels, None::<Tensor>, None, Reduction::None)?;
    Ok(cross_entropies.f_mul(&edge_weights)?.f_sum(Kind::Double)?)
}
