//! Directories of XYZ files, three per reaction.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::entry::{Entry, Sink};
use crate::error::{Error, Result, bail};
use crate::io::{Frames, read_reaction, read_structure};

/// The file stems of a reactant, a transition state and a product, apart from a number.
const ROLE_STEMS: [&[&str]; 3] = [&["r", "reactant"], &["ts", "transition_state"], &["p", "product"]];
const MAX_DEPTH: usize = 4;

/// For each reaction id, the files found for the reactant, the transition state and the product.
pub type ReactionFiles = BTreeMap<String, [Vec<PathBuf>; 3]>;

/// Groups files by their directory and the number in their name.
pub fn find_reactions(directory: &Path) -> Result<ReactionFiles> {
    let mut reactions = ReactionFiles::new();
    for path in list_files(directory, MAX_DEPTH)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let Some(stem) = name.strip_suffix(".xyz") else { continue };
        let role_stem = stem.trim_matches(|c: char| !c.is_alphabetic());
        if let Some(role_index) = ROLE_STEMS.iter().position(|stems| stems.contains(&role_stem)) {
            let subdirectory =
                path.parent().and_then(|parent| parent.strip_prefix(directory).ok()).unwrap_or(Path::new(""));
            let number = stem.replace(role_stem, "").trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
            let id = [subdirectory.to_string_lossy().into_owned(), number]
                .into_iter()
                .filter(|part| !part.is_empty())
                .join("-");
            reactions.entry(id).or_default()[role_index].push(path);
        }
    }
    Ok(reactions)
}

/// Returns a description of the source.
pub fn read_reactions(reactions: &ReactionFiles, sink: &mut Sink) -> Result<String> {
    for (id, files) in reactions {
        sink(if id.is_empty() { "reaction" } else { id }, read_entry(files))?;
    }
    Ok("a directory of r.xyz, ts.xyz and p.xyz files".into())
}

/// Keeps the `level`, `energy` and `barrier` fields of the files' comment lines.
fn read_entry(files @ [reactant, ts, product]: &[Vec<PathBuf>; 3]) -> Result<Entry> {
    if let Some((paths, stems)) = files.iter().zip(ROLE_STEMS).find(|(paths, _)| paths.len() != 1) {
        bail!("it has {} files named like {}.xyz, and needs one", paths.len(), stems[0]);
    }
    let entry = Entry::new(read_reaction(reactant, product, None, None)?, read_structure(&ts[0])?)?;
    let fields = files.each_ref().map(|paths| Some(Frames::open(&paths[0]).ok()?.next()?.ok()?.fields));
    let get_level = |role_index: usize| fields[role_index].as_ref()?.get("level");
    let get_number = |role_index: usize, key| fields[role_index].as_ref()?.number(key);
    Ok(Entry {
        level: get_level(1).or(get_level(0)).map(str::to_owned),
        energies: std::array::from_fn(|role_index| get_number(role_index, "energy")),
        barrier: get_number(1, "barrier"),
        ..entry
    })
}

fn list_files(directory: &Path, max_depth: usize) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in directory.read_dir().map_err(Error::file(directory))? {
        match entry.map_err(Error::file(directory))?.path() {
            path if !path.is_dir() => paths.push(path),
            path if max_depth > 0 => paths.extend(list_files(&path, max_depth - 1)?),
            _ => {}
        }
    }
    Ok(paths)
}
