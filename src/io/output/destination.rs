//! What an output path refers to, and the check that no output overwrites an input.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::create_replacement;
use crate::error::{Error, Result, bail};

/// Linux's limit on the symbolic links in one path.
const MAX_SYMLINKS: usize = 40;

pub enum Destination {
    /// A duplicate of standard output or error. It shares the file offset and the append mode, so
    /// that a log file keeps its earlier and later lines.
    StandardStream(File),
    /// A pipe, a device or another open descriptor.
    Stream,
    /// An absolute path without symbolic links. The file need not exist.
    RegularFile(PathBuf),
}

impl Destination {
    pub fn resolve(path: &Path) -> io::Result<Self> {
        if is_dash(path) {
            return duplicate_descriptor(io::stdout()).map(Self::StandardStream);
        }
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(metadata) => {
                let is_same_file = |stream: &File| {
                    stream.metadata().is_ok_and(|other| FileId::new(&other) == FileId::new(&metadata))
                };
                let streams = [duplicate_descriptor(io::stdout()), duplicate_descriptor(io::stderr())];
                if let Some(stream) = streams.into_iter().flatten().find(is_same_file) {
                    return Ok(Self::StandardStream(stream));
                }
                if !metadata.is_file() {
                    return Ok(Self::Stream);
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(follow_symlinks(path)?.map_or(Self::Stream, Self::RegularFile))
    }
}

/// Whether `path` is, or will be, a regular file and not a stream.
pub fn is_regular_output(path: &Path) -> bool {
    matches!(Destination::resolve(path), Ok(Destination::RegularFile(_)))
}

/// Like `canonicalize`, but the final target may be absent. Returns `None` for an open descriptor.
fn follow_symlinks(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_SYMLINKS {
        let has_trailing_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (Some(parent), Some(name), false) = (path.parent(), path.file_name(), has_trailing_slash) else {
            return Err(ErrorKind::IsADirectory.into());
        };
        let directory = parent.canonicalize()?;
        if directory.ends_with("fd") && ["/proc", "/dev/fd"].iter().any(|root| directory.starts_with(root)) {
            return Ok(None);
        }
        let resolved = directory.join(name);
        match resolved.read_link() {
            Ok(target) => path = directory.join(target),
            Err(_) => return Ok(Some(resolved)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn get_display_name(output: &Path) -> &Path {
    if is_dash(output) { Path::new("standard output") } else { output }
}

fn duplicate_descriptor(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Equal for all hard links, symbolic links and descriptors of one file.
#[derive(PartialEq)]
enum FileId {
    Existing { device: u64, inode: u64 },
    Absent(PathBuf),
}

impl FileId {
    fn new(metadata: &Metadata) -> Self {
        Self::Existing { device: metadata.dev(), inode: metadata.ino() }
    }

    /// Returns `None` unless `path` is an existing regular file. `-` stands for `standard_stream`.
    fn find(path: &Path, standard_stream: impl AsFd) -> Option<Self> {
        let metadata = match is_dash(path) {
            true => duplicate_descriptor(standard_stream).and_then(|file| file.metadata()),
            false => fs::metadata(path),
        };
        metadata.ok().filter(Metadata::is_file).as_ref().map(Self::new)
    }
}

/// Checks, before the work starts, that each output can be created, is none of the `inputs`, and is
/// not the same file as another output. `-` is standard output in `outputs` and standard input in
/// `inputs`. Several outputs may share a pipe or a device.
pub fn check_outputs(outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    let input_ids = inputs.iter().filter_map(|&input| Some((FileId::find(input, io::stdin())?, input)));
    let input_ids = input_ids.collect_vec();
    let mut earlier_outputs: Vec<(&Path, Option<FileId>, bool)> = Vec::new();
    for &output in outputs {
        let name = get_display_name(output);
        let mut id = FileId::find(output, io::stdout());
        if let Some((_, input)) = input_ids.iter().find(|(input_id, _)| Some(input_id) == id.as_ref()) {
            let alias = if *input == output { String::new() } else { format!(" ({})", input.display()) };
            bail!("{} is an input{alias}, and would be overwritten: choose another output", name.display());
        }
        if let Destination::RegularFile(target) = Destination::resolve(output).map_err(Error::file(name))? {
            create_replacement(&target).map_err(Error::file(name))?;
            id = id.or(Some(FileId::Absent(target)));
        }
        let is_descriptor = is_dash(output) || matches!(follow_symlinks(output), Ok(None));
        let conflicts = |(other, other_id, other_is_descriptor): &(&Path, Option<FileId>, bool)| {
            let is_same_file = id.is_some() && id == *other_id && !(is_descriptor && *other_is_descriptor);
            is_same_file || (is_dash(output) && is_dash(other))
        };
        if earlier_outputs.iter().any(conflicts) {
            bail!("two results would both go to {}: give each its own file", name.display());
        }
        earlier_outputs.push((output, id, is_descriptor));
    }
    Ok(())
}
