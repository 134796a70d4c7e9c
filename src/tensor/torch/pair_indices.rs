//! A [`Pairs`] as index tensors on a device.

use itertools::Itertools;
use tch::Tensor;

use super::placement::upload_tensor;
use crate::error::Result;
use crate::tensor::Pairs;

/// For the triangle product, each system occupies a dense square of slots (i, k), padded to the
/// atom count of the largest system.
pub(super) struct PairIndices {
    pub pairs: Pairs,
    pub padded_atom_count: i64,
    /// The row (i, i) of each atom.
    pub diagonal_rows: Tensor,
    /// The atoms i and j of each row.
    pub row_atoms: [Tensor; 2],
    /// The slots (i, j) and (j, i) of each row.
    pub row_slots: [Tensor; 2],
    /// The row of each slot. An empty slot has the row count, which addresses an appended zero row.
    pub slot_rows: Tensor,
    /// The atom k of each slot. An empty slot has the atom count, likewise.
    pub slot_atoms: Tensor,
}

impl PairIndices {
    pub fn new(pairs: &Pairs, device: tch::Device) -> Result<Self> {
        let size = pairs.systems.iter().map(|system| system.atoms.len()).max().unwrap_or(0);
        let slot_count = pairs.systems.len() * size * size;
        let mut slot_rows = vec![pairs.list.len(); slot_count];
        let mut slot_atoms = vec![pairs.diagonal.len(); slot_count];
        let mut row_slots = [Vec::new(), Vec::new()];
        for (system_index, system) in pairs.systems.iter().enumerate() {
            for (row, i, j) in pairs.enumerate_rows(system) {
                for (slots, (i, k)) in row_slots.iter_mut().zip([(i, j), (j, i)]) {
                    let slot = (system_index * size + i) * size + k;
                    (slot_rows[slot], slot_atoms[slot]) = (row, system.atoms.start + k);
                    slots.push(slot);
                }
            }
        }
        let (first_atoms, second_atoms): (Vec<_>, Vec<_>) = pairs.list.iter().copied().unzip();
        Ok(Self {
            pairs: pairs.clone(),
            padded_atom_count: size as i64,
            diagonal_rows: upload_indices(&pairs.diagonal, device)?,
            row_atoms: [upload_indices(&first_atoms, device)?, upload_indices(&second_atoms, device)?],
            row_slots: [upload_indices(&row_slots[0], device)?, upload_indices(&row_slots[1], device)?],
            slot_rows: upload_indices(&slot_rows, device)?,
            slot_atoms: upload_indices(&slot_atoms, device)?,
        })
    }
}

fn upload_indices(indices: &[usize], device: tch::Device) -> Result<Tensor> {
    upload_tensor(&indices.iter().map(|&index| index as i64).collect_vec(), &[-1], device)
}
