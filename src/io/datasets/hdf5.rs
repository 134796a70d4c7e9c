//! The HDF5 files of Transition1x and RGD1.

use std::path::Path;

use hdf5_reader::group::Group;
use hdf5_reader::{Datatype, Hdf5File};
use itertools::Itertools;

use super::arrays::Scalar;
use super::entry::{Entry, Sink, TRANSITION1X_ENERGY_KEY, TRANSITION1X_ROLES, reject_split};
use crate::error::{Error, Result, bail};
use crate::units::KCAL_PER_HARTREE;

/// Zhao et al., Sci. Data 10, 145 (2023).
const RGD1_LEVEL: &str = "B3LYP-D3/TZVP";
/// Transition1x's splits. The first one present is the default, so the test set is read only on request.
const SPLITS: [&str; 4] = ["train", "data", "val", "test"];
/// The most values in one dataset; far more than one geometry has.
const MAX_DATASET_LENGTH: u64 = 1 << 20;
/// The number of top-level groups that are inspected to recognize RGD1.
const DETECTION_GROUP_COUNT: usize = 10;

/// Returns a description of the source.
pub fn read_reactions(path: &Path, split: Option<&str>, sink: &mut Sink) -> Result<String> {
    let groups = Hdf5File::open(path).and_then(|file| file.root_group()?.groups()).map_err(convert_error)?;
    let find_group = |name: &str| groups.iter().find(|group| group.name() == name);
    if let Some(default_split) = SPLITS.into_iter().find_map(find_group) {
        let Some(group) = split
            .map_or(Some(default_split), |split| find_group(if split == "all" { "data" } else { split }))
        else {
            bail!("there is no such split: this file has {}", groups.iter().map(Group::name).join(", "));
        };
        for formula in group.groups().map_err(convert_error)? {
            for reaction in formula.groups().map_err(convert_error)? {
                sink(&format!("{}-{}", formula.name(), reaction.name()), read_transition1x_entry(&reaction))?;
            }
        }
        return Ok(format!("the split {} of Transition1x", group.name()));
    }
    if !groups.iter().take(DETECTION_GROUP_COUNT).any(|group| group.dataset("TSG").is_ok()) {
        bail!(
            "this HDF5 file has the layout of neither Transition1x (data/FORMULA/RXN/) nor RGD1_CHNO.h5 (RXN/TSG)"
        );
    }
    reject_split(split)?;
    groups.iter().try_for_each(|reaction| sink(reaction.name(), read_rgd1_entry(reaction)))?;
    Ok("RGD1".into())
}

fn read_transition1x_entry(reaction: &Group) -> Result<Entry> {
    let groups: Vec<_> =
        TRANSITION1X_ROLES.iter().map(|role| reaction.group(role).map_err(convert_error)).try_collect()?;
    let read_positions = |role_index: usize| read_dataset(&groups[role_index], "positions");
    let atomic_numbers =
        read_dataset(&groups[0], "atomic_numbers").or_else(|_| read_dataset(reaction, "atomic_numbers"))?;
    let entry =
        Entry::from_arrays(&atomic_numbers, [&read_positions(0)?, &read_positions(1)?, &read_positions(2)?])?;
    let energies =
        std::array::from_fn(|role_index| read_scalar(&groups[role_index], TRANSITION1X_ENERGY_KEY));
    Ok(entry.with_transition1x_labels(energies))
}

/// `RG` and `PG` are unoptimized, as the authors' parse_data.py states; their DFT geometries are in
/// another file. `R_E` is therefore used only for the barrier, and not as the energy of a frame.
fn read_rgd1_entry(reaction: &Group) -> Result<Entry> {
    let read_array = |name| read_dataset(reaction, name);
    let entry = Entry::from_arrays(
        &read_array("elements")?,
        [&read_array("RG")?, &read_array("TSG")?, &read_array("PG")?],
    )?;
    let energies = read_scalar(reaction, "TS_E").zip(read_scalar(reaction, "R_E"));
    let barrier = energies.map(|(ts, reactant)| (ts - reactant) * KCAL_PER_HARTREE);
    Ok(Entry { level: Some(RGD1_LEVEL.into()), has_optimized_endpoints: false, barrier, ..entry })
}

/// The first value of a dataset, if it exists.
fn read_scalar(group: &Group, name: &str) -> Option<f64> {
    read_dataset(group, name).ok()?.first().copied()
}

fn read_dataset(group: &Group, name: &str) -> Result<Vec<f64>> {
    let dataset = group.dataset(name).map_err(convert_error)?;
    let scalar = match *dataset.dtype() {
        _ if dataset.num_elements().map_err(convert_error)? > MAX_DATASET_LENGTH => None,
        Datatype::FloatingPoint { size, .. } => Some(Scalar::Float(size.into())),
        Datatype::FixedPoint { size, .. } => Some(Scalar::Signed(size.into())),
        _ => None,
    };
    let bytes = scalar.map(|_| dataset.read_native_bytes()).transpose().map_err(convert_error)?;
    let values = scalar.zip(bytes).and_then(|(scalar, bytes)| scalar.decode_values(&bytes));
    values.ok_or_else(|| {
        Error::Input(format!("{name} is not a numeric array of at most {MAX_DATASET_LENGTH} values"))
    })
}

fn convert_error(cause: hdf5_reader::error::Error) -> Error {
    Error::Input(format!("HDF5: {cause}"))
}
