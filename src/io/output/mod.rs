//! Atomic output: a file is replaced completely or not at all, and never if it is also an input.

mod destination;
mod temporary_file;

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;

use self::destination::{Destination, get_display_name};
pub use self::destination::{check_outputs, is_regular_output};
pub use self::temporary_file::remove_temporary_files;
use self::temporary_file::{TemporaryFile, rename_all};
use crate::error::{Error, Result};

/// An output that takes effect on [`commit`](Self::commit), and is discarded if it is dropped first.
///
/// A regular file is written under a temporary name and then renamed. Standard output (`-`), another
/// open descriptor (`/dev/stdout`, `/dev/fd/3`), a pipe and a device are written in place.
pub struct OutputFile {
    /// For error messages.
    name: PathBuf,
    writer: BufWriter<File>,
    /// Compresses into a buffer, which each write drains into `writer`.
    encoder: Option<GzEncoder<Vec<u8>>>,
    /// The temporary file and the path that it replaces; `None` for an output written in place.
    replacement: Option<(TemporaryFile, PathBuf)>,
}

impl OutputFile {
    /// Opens an output, which is compressed with gzip if `path` ends in `.gz` or `.svgz`.
    pub fn create(path: &Path) -> Result<Self> {
        let is_gzip = path
            .extension()
            .is_some_and(|extension| ["gz", "svgz"].iter().any(|name| extension.eq_ignore_ascii_case(name)));
        let encoder = is_gzip.then(|| GzEncoder::new(Vec::new(), flate2::Compression::default()));
        Ok(Self { encoder, ..Self::create_uncompressed(path)? })
    }

    fn create_uncompressed(path: &Path) -> Result<Self> {
        let name = get_display_name(path).to_owned();
        let open = || -> io::Result<_> {
            Ok(match Destination::resolve(path)? {
                Destination::StandardStream(file) => (file, None),
                Destination::Stream => (OpenOptions::new().append(true).open(path)?, None),
                Destination::RegularFile(target) => {
                    let (file, temporary) = create_replacement(&target)?;
                    (file, Some((temporary, target)))
                }
            })
        };
        let (file, replacement) = open().map_err(Error::file(&name))?;
        Ok(Self { name, writer: BufWriter::new(file), encoder: None, replacement })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let result = match &mut self.encoder {
            Some(encoder) => encoder
                .write_all(bytes)
                .and_then(|()| self.writer.write_all(&std::mem::take(encoder.get_mut()))),
            None => self.writer.write_all(bytes),
        };
        result.map_err(Error::file(&self.name))
    }

    /// Passes buffered bytes on, so that the reader of a stream sees them.
    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(Error::file(&self.name))
    }

    pub fn commit(self) -> Result<()> {
        rename_all(self.close()?.into_iter().collect())
    }

    /// Writes the remaining bytes to the disk, and returns the rename that is still to be done.
    fn close(mut self) -> Result<Option<(TemporaryFile, PathBuf)>> {
        let close = || -> io::Result<_> {
            if let Some(encoder) = self.encoder {
                self.writer.write_all(&encoder.finish()?)?;
            }
            self.writer.flush()?;
            if self.replacement.is_some() {
                self.writer.get_ref().sync_all()?;
            }
            Ok(self.replacement)
        };
        close().map_err(Error::file(&self.name))
    }
}

/// Creates the temporary file that will replace `target`, with the permissions of `target`.
fn create_replacement(target: &Path) -> io::Result<(File, TemporaryFile)> {
    let (file, temporary) = TemporaryFile::create_beside(target, |path| File::create_new(path))?;
    if let Ok(metadata) = fs::metadata(target) {
        // A rename would replace even a write-protected file.
        OpenOptions::new().write(true).open(target)?;
        file.set_permissions(metadata.permissions())?;
    }
    Ok((file, temporary))
}

/// Replaces the file at `path` with exactly `bytes`, whatever its extension.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = OutputFile::create_uncompressed(path)?;
    file.write(bytes)?;
    file.commit()
}

/// Writes each text to its path. If any write fails, no regular file is changed.
pub fn write_outputs(outputs: &[(PathBuf, String)]) -> Result<()> {
    let open = |(path, text)| Ok((OutputFile::create(path)?, text));
    let mut files: Vec<_> = outputs.iter().map(|(path, text)| open((path, text))).collect::<Result<_>>()?;
    // A write to a stream cannot be undone, so streams wait until the temporary files are complete.
    files.sort_by_key(|(file, _)| file.replacement.is_none());
    let mut renames = Vec::new();
    for (mut file, text) in files {
        file.write(String::as_bytes(text))?;
        renames.extend(file.close()?);
    }
    rename_all(renames)
}
