//! Pickles in the layout of OA-ReactDiff's Transition1x files: one dictionary of columns per role.

use itertools::Itertools;

use super::arrays::{as_list, read_numbers, read_rows};
use super::entry::{Entry, Sink, TRANSITION1X_ENERGY_KEY, TRANSITION1X_ROLES};
use super::pickle::{Pickle, Value};
use crate::chemistry::MAX_ATOMS;
use crate::error::{Error, Result, bail};

const MAX_REACTIONS: usize = 10_000_000;

/// Returns a description of the source.
pub fn read_reactions(bytes: &[u8], split: Option<&str>, sink: &mut Sink) -> Result<String> {
    let pickle = Pickle::parse(bytes)?;
    let root = pickle.get_root();
    let get_column = |role: &str, key: &str| root.get(role).and_then(|columns| columns.get(key));
    let make_missing_error = |role: &str, key: &str| {
        Error::Input(format!("not an OA-ReactDiff data set: there are no numbers under [{role:?}][{key:?}]"))
    };
    let atom_counts = get_column("reactant", "num_atoms")
        .and_then(|column| read_numbers(column, MAX_REACTIONS))
        .ok_or_else(|| make_missing_error("reactant", "num_atoms"))?;
    let reaction_count = atom_counts.len();
    let read_column = |role, key| {
        get_column(role, key)
            .and_then(|column| read_rows(column, reaction_count, 3 * MAX_ATOMS))
            .ok_or_else(|| make_missing_error(role, key))
    };
    // The column "charges" holds nuclear charges.
    let get_atomic_numbers = read_column("reactant", "charges")?;
    let position_columns: Vec<_> =
        TRANSITION1X_ROLES.into_iter().map(|role| read_column(role, "positions")).try_collect()?;
    let energy_key = root.get("reactant").and_then(find_energy_key);
    let energy_columns = TRANSITION1X_ROLES.map(|role| read_column(role, energy_key?).ok());

    // Each published file holds all reactions, and lists those of its own split in "use_ind".
    let split_indices = root.get("use_ind").and_then(|indices| read_numbers(indices, reaction_count));
    let (indices, description) = match (split, split_indices) {
        (Some(split), _) if split != "all" => bail!("a pickle has only its own split, and the split `all`"),
        (None, Some(indices)) => {
            (indices.iter().map(|&index| index as usize).unique().collect(), "those in use_ind")
        }
        _ => ((0..reaction_count).collect_vec(), "all"),
    };
    let read_entry = |index: usize| {
        let atomic_numbers = get_atomic_numbers(index)
            .zip(atom_counts.get(index))
            .and_then(|(padded, &count)| padded.get(..count as usize).map(<[f64]>::to_vec));
        let positions: Option<Vec<_>> = position_columns.iter().map(|get_row| get_row(index)).collect();
        let (Some(atomic_numbers), Some(positions)) = (atomic_numbers, positions) else {
            bail!("its charges or positions are missing or not numeric");
        };
        let entry = Entry::from_arrays(&atomic_numbers, [&positions[0], &positions[1], &positions[2]])?;
        let energies =
            energy_columns.each_ref().map(|column| column.as_ref()?(index)?.into_iter().exactly_one().ok());
        Ok(match energy_key {
            Some(TRANSITION1X_ENERGY_KEY) => entry.with_transition1x_labels(energies),
            // The unit of any other column is unknown, so it gives no barrier.
            _ => Entry { level: energy_key.and_then(parse_level), energies, ..entry },
        })
    };
    for index in indices {
        let get_label =
            |key| get_column("reactant", key).and_then(as_list)?.get_item(index).and_then(Value::as_text);
        let id = match ["formula", "rxn"].map(get_label) {
            [Some(formula), Some(name)] => format!("{formula:.99}-{name:.99}"),
            _ => format!("reaction-{index}"),
        };
        sink(&id, read_entry(index))?;
    }
    Ok(format!("an OA-ReactDiff pickle, {description}"))
}

/// The key `energy` or `METHOD_BASIS.energy`, if there is exactly one. Several would leave it open which
/// level the geometries are at.
fn find_energy_key(columns: Value<'_>) -> Option<&str> {
    columns.list_keys()?.filter(|key| *key == "energy" || key.ends_with(".energy")).exactly_one().ok()
}

/// `METHOD/BASIS` from `METHOD_BASIS.energy`.
fn parse_level(energy_key: &str) -> Option<String> {
    let level = energy_key
        .strip_suffix(".energy")
        .filter(|level| !level.is_empty() && !level.contains(char::is_control))?;
    Some(format!("{level:.99}").replacen('_', "/", 1))
}
