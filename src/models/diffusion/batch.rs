//! Reactions as dense tensors: `[reactions, 3 objects, atoms, …]`, padded to the largest.

use itertools::Itertools;
use tch::{Kind, Tensor};

use super::anchors::ANCHOR_NOISE_SCALE;
use super::config::LeftNetConfig;
use super::layers::{ATOM_FEATURES, ELEMENTS};
use crate::chemistry::{BondGraph, Element, Point, Structure};
use crate::error::Result;
use crate::tensor::upload_tensor;

/// The index of the transition state among the objects; the reactant is 0 and the product 2.
pub const TS: usize = 1;

/// A reactant, a transition state or a product.
#[derive(Clone, Debug)]
pub struct Object {
    pub structure: Structure,
    /// Whether the structure is an input; otherwise it is generated.
    pub is_known: bool,
    /// The positions about which it is diffused, in Å; `None` for the origin.
    pub anchor: Option<Vec<Point>>,
}

pub type Objects = [Object; 3];

impl Object {
    pub fn new_known(structure: &Structure) -> Self {
        Self { structure: structure.clone(), is_known: true, anchor: None }
    }

    pub fn new_generated(structure: &Structure) -> Self {
        Self { structure: structure.clone(), is_known: false, anchor: None }
    }

    /// A positive label for each atom. Atoms with one label form a group, which is masked and centered together.
    fn label_groups(&self, config: &LeftNetConfig) -> Vec<f64> {
        let mut labels = vec![1.0; self.structure.atom_count()];
        if self.is_known && config.free_molecules {
            for (molecule, label) in
                BondGraph::from_structure(&self.structure).find_molecules().into_iter().zip(1..)
            {
                molecule.into_iter().for_each(|atom| labels[atom] = label.into());
            }
        }
        labels
    }
}

/// Tensors are float64, except for those named `is_…`, which are boolean. B is the number of reactions, and
/// N the padded atom count.
pub struct Batch {
    /// The atom count of each reaction.
    pub atom_counts: Vec<usize>,
    /// `[B, 3, N, ATOM_FEATURES]`
    pub atoms: Tensor,
    /// `[B, 3, N, 3]`, in Å, with each group centered.
    pub positions: Tensor,
    /// `[B, 3, N, 1]`: 1 for an atom and 0 for padding.
    pub atom_mask: Tensor,
    /// `[B, 3, 1, 1]`
    pub is_known: Tensor,
    /// `[B, 3, 1, 1]`
    pub is_anchored: Tensor,
    /// positions = `origins` + `scales`·u, in Å, where u is the diffused variable.
    origins: Tensor,
    scales: Tensor,
    /// `[B, 3, N, N]`
    pub is_same_group: Tensor,
    centering: Tensor,
}

impl Batch {
    pub fn new(reactions: &[Objects], config: &LeftNetConfig, device: tch::Device) -> Result<Self> {
        let atom_counts = reactions.iter().map(|objects| objects[TS].structure.atom_count()).collect_vec();
        let objects = || reactions.iter().flatten();
        let encode_atoms =
            |object: &Object| object.structure.elements.iter().flat_map(encode_element).collect();
        let flatten_positions =
            |object: &Object| object.structure.positions.iter().flatten().copied().collect();
        let labels = upload_padded(objects().map(|object| object.label_groups(config)), 1, device)?;
        let is_atom = labels.f_gt(0.0)?;
        let is_same_group = labels.f_eq_tensor(&labels.f_transpose(2, 3)?)?.f_logical_and(&is_atom)?;
        let atom_mask = is_atom.f_to_kind(Kind::Double)?;
        let centering = atom_mask
            .f_squeeze_dim(3)?
            .f_diag_embed(0, 2, 3)?
            .f_sub(&create_averaging_matrix(&is_same_group)?)?;
        let upload_mask = |predicate: fn(&Object) -> bool| {
            upload_tensor(&objects().map(predicate).collect_vec(), &[-1, 3, 1, 1], device)
        };
        let is_anchored = upload_mask(|object| object.anchor.is_some())?;
        let flatten_origins = |object: &Object| match &object.anchor {
            Some(anchor) => anchor.iter().flatten().copied().collect(),
            None => vec![0.0; 3 * object.structure.atom_count()],
        };
        Ok(Self {
            atom_counts,
            atoms: upload_padded(objects().map(encode_atoms), ATOM_FEATURES, device)?,
            positions: centering.f_matmul(&upload_padded(objects().map(flatten_positions), 3, device)?)?,
            atom_mask,
            is_known: upload_mask(|object| object.is_known)?,
            origins: centering.f_matmul(&upload_padded(objects().map(flatten_origins), 3, device)?)?,
            scales: is_anchored
                .f_to_kind(Kind::Double)?
                .f_mul_scalar(ANCHOR_NOISE_SCALE - 1.0)?
                .f_add_scalar(1.0)?,
            is_anchored,
            is_same_group,
            centering,
        })
    }

    /// Subtracts each group's mean from `vectors`, `[B, 3, N, 3]`, and zeroes the padding.
    pub fn center_groups(&self, vectors: &Tensor) -> Result<Tensor> {
        Ok(self.centering.f_matmul(&vectors.f_to_kind(Kind::Double)?)?)
    }

    /// The diffused variable u of `self.positions`.
    pub fn compute_variables(&self) -> Result<Tensor> {
        Ok(self.positions.f_sub(&self.origins)?.f_div(&self.scales)?)
    }

    /// The positions, in Å, for values of the diffused variable.
    pub fn convert_to_positions(&self, variables: &Tensor) -> Result<Tensor> {
        Ok(self.origins.f_addcmul(variables, &self.scales)?)
    }

    /// Copies `positions` to the host, without the padding.
    pub fn download_positions(&self, positions: &Tensor) -> Result<Vec<[Vec<Point>; 3]>> {
        let values = Vec::<f64>::try_from(&positions.f_flatten(0, -1)?)?;
        let points = values.chunks(3).map(Point::from_column_slice).collect_vec();
        let padded_length = points.len() / (3 * self.atom_counts.len());
        let strip_padding = |(points, &atom_count): (&[Point], &usize)| {
            [0, 1, 2].map(|object| points[object * padded_length..][..atom_count].to_vec())
        };
        Ok(points.chunks(3 * padded_length).zip(&self.atom_counts).map(strip_padding).collect())
    }
}

/// The matrix that maps each row's value to the mean of its group.
pub fn create_averaging_matrix(is_same_group: &Tensor) -> Result<Tensor> {
    let is_member = is_same_group.f_to_kind(Kind::Double)?;
    Ok(is_member.f_div(&is_member.f_sum_dim_intlist(-1, true, None)?.f_clamp_min(1.0)?)?)
}

/// A `[B, 3, N, width]` tensor from `width` values per atom of each object, padded with zeros.
pub fn upload_padded(
    objects: impl Iterator<Item = Vec<f64>>,
    width: usize,
    device: tch::Device,
) -> Result<Tensor> {
    let objects = objects.collect_vec();
    let padded_length = objects.iter().map(Vec::len).max().unwrap_or(0);
    let values = objects
        .into_iter()
        .flat_map(|values| values.into_iter().pad_using(padded_length, |_| 0.0))
        .collect_vec();
    let shape = [-1, 3, (padded_length / width) as i64, width as i64];
    upload_tensor(&values, &shape, device)
}

fn encode_element(element: &Element) -> impl Iterator<Item = f64> {
    let number = element.number();
    ELEMENTS.into_iter().map(move |encoded| u8::from(encoded == number)).chain([number]).map(f64::from)
}
