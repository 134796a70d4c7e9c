//! Converts published checkpoints and reaction data to oard's model files and reaction sets.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::error::{Error, Result, bail};
use crate::io::datasets::entry::{Sink, reject_split};
use crate::io::datasets::{directories, hdf5, pickled_set};
use crate::io::{OutputFile, check_outputs, write_whole};
use crate::models::diffusion::lightning;

/// In bytes; about twenty times the size of the OA-ReactDiff pickles.
const MAX_PICKLE_SIZE: u64 = 1 << 30;

/// The options of a conversion to a reaction set.
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportOptions<'a> {
    /// The split of Transition1x to read.
    pub split: Option<&'a str>,
    /// The level of theory to record, instead of the input's own.
    pub level: Option<&'a str>,
}

/// A summary of the file that was written.
#[derive(Debug)]
#[non_exhaustive]
pub enum Imported {
    Model { parameters: usize },
    Reactions { source: String, count: usize, unknown_level_count: usize },
}

/// Converts a checkpoint, an HDF5 file, a pickle or a directory. A file's format is detected from its
/// first bytes. An invalid reaction is passed to `report_skipped`.
pub fn import(
    input: &Path,
    output: &Path,
    options: Option<ImportOptions>,
    report_skipped: impl FnMut(Error),
) -> Result<Imported> {
    convert_input(input, output, options.unwrap_or_default(), report_skipped)
        .map_err(|error| error.within(input.display()))
}

fn convert_input(
    input: &Path,
    output: &Path,
    ImportOptions { split, level }: ImportOptions,
    report_skipped: impl FnMut(Error),
) -> Result<Imported> {
    if level.is_some_and(|level| level.trim().is_empty() || level.contains(char::is_control)) {
        bail!("--level must be one line of text, such as wB97X/6-31G(d)");
    }
    if input.is_dir() {
        reject_split(split)?;
        let reactions = directories::find_reactions(input)?;
        check_outputs(
            &[output],
            &reactions.values().flatten().flatten().map(PathBuf::as_path).collect_vec(),
        )?;
        return write_reaction_set(output, level, report_skipped, |sink| {
            directories::read_reactions(&reactions, sink)
        });
    }
    check_outputs(&[output], &[input])?;
    let open_input = || File::open(input).map_err(Error::file(input));
    let read_prefix = |max_length: u64| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        open_input()?.take(max_length).read_to_end(&mut bytes).map_err(Error::file(input))?;
        Ok(bytes)
    };
    match read_prefix(4)?[..] {
        [b'P', b'K', 3, 4] if split.or(level).is_some() => {
            bail!("--split and --level do not apply to a checkpoint")
        }
        [b'P', b'K', 3, 4] => {
            let model = lightning::read_checkpoint(BufReader::new(open_input()?))?;
            write_whole(output, &model.to_bytes()?)?;
            Ok(Imported::Model { parameters: model.network.layout.count_parameters() })
        }
        [0x89, b'H', b'D', b'F'] => {
            write_reaction_set(output, level, report_skipped, |sink| hdf5::read_reactions(input, split, sink))
        }
        // The PROTO opcode of a pickle, and its protocol version.
        [0x80, 2..=5, ..] if input.metadata().is_ok_and(|file| file.len() > MAX_PICKLE_SIZE) => {
            bail!("a pickle may have at most {MAX_PICKLE_SIZE} bytes")
        }
        [0x80, 2..=5, ..] => write_reaction_set(output, level, report_skipped, |sink| {
            pickled_set::read_reactions(&read_prefix(MAX_PICKLE_SIZE)?, split, sink)
        }),
        [b'v', b'e', b'r', b's'] => {
            bail!("this looks like a Git LFS pointer: fetch the file with `git lfs pull`")
        }
        _ => bail!("the input is not a PyTorch checkpoint, an HDF5 file, a pickle or a directory"),
    }
}

/// `read_reactions` returns a description of its source.
fn write_reaction_set(
    output: &Path,
    level: Option<&str>,
    mut report_skipped: impl FnMut(Error),
    read_reactions: impl FnOnce(&mut Sink) -> Result<String>,
) -> Result<Imported> {
    let mut file = OutputFile::create(output)?;
    let (mut count, mut unknown_level_count) = (0, 0);
    let source = read_reactions(&mut |id, entry| {
        match entry {
            Ok(mut entry) => {
                entry.level = level.map(str::to_owned).or(entry.level);
                file.write(entry.format_frames(id).as_bytes())?;
                count += 1;
                unknown_level_count += usize::from(entry.level.is_none());
            }
            Err(error) => report_skipped(error.within(format_args!("reaction {id}"))),
        }
        Ok(())
    })?;
    if count == 0 {
        bail!("no valid reaction was found, reading the input as {source}");
    }
    file.commit()?;
    Ok(Imported::Reactions { source, count, unknown_level_count })
}
