//! Temporary files, their removal when the process is terminated, and their atomic renaming.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::{Error, Result};

/// The path of every live [`TemporaryFile`].
static REGISTRY: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn lock_registry() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the temporary files of all uncommitted outputs, then calls `terminate`, which should end
/// the process. Until it returns, no other thread can create or commit an output.
///
/// The library installs no signal handler: a program calls this from its signal-handling thread.
pub fn remove_temporary_files(terminate: impl FnOnce()) {
    let registry = lock_registry();
    for path in registry.iter() {
        let _ = fs::remove_file(path);
    }
    terminate();
}

/// A hidden file that is removed on drop, unless it has been renamed.
pub struct TemporaryFile(PathBuf);

impl TemporaryFile {
    /// Calls `create` with an unused path in the directory of `target`, which is absolute.
    pub fn create_beside<T>(
        target: &Path,
        create: impl FnMut(&Path) -> io::Result<T>,
    ) -> io::Result<(T, Self)> {
        let mut registry = lock_registry();
        let directory = target.parent().unwrap_or(target);
        let file =
            tempfile::Builder::new().prefix(".oard-").disable_cleanup(true).make_in(directory, create)?;
        let (created, path) = file.into_parts();
        registry.insert(path.to_path_buf());
        Ok((created, Self(path.to_path_buf())))
    }
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        let mut registry = lock_registry();
        let _ = fs::remove_file(&self.0);
        registry.remove(&self.0);
    }
}

/// Renames each temporary file to its target. If one rename fails, the earlier ones are rolled back.
pub fn rename_all(renames: Vec<(TemporaryFile, PathBuf)>) -> Result<()> {
    // The last rename is never rolled back, so its target needs no backup.
    let backups = renames[..renames.len().saturating_sub(1)]
        .iter()
        .map(|(_, target)| create_backup(target).map_err(Error::file(target)))
        .collect::<Result<Vec<_>>>()?;
    // The lock delays termination by a signal until all renames are done. It is released before
    // `backups` and `renames` are dropped.
    let _registry = lock_registry();
    for (index, (temporary, target)) in renames.iter().enumerate() {
        if let Err(cause) = fs::rename(&temporary.0, target) {
            for ((_, replaced), backup) in renames[..index].iter().zip(&backups) {
                let _ = match backup {
                    Some(backup) => fs::rename(&backup.0, replaced),
                    None => fs::remove_file(replaced),
                };
            }
            return Err(Error::file(target)(cause));
        }
    }
    Ok(())
}

/// Returns a second link to `target` (a copy where links are unsupported), or `None` if it is absent.
fn create_backup(target: &Path) -> io::Result<Option<TemporaryFile>> {
    if !target.exists() {
        return Ok(None);
    }
    if let Ok(((), link)) = TemporaryFile::create_beside(target, |path| fs::hard_link(target, path)) {
        return Ok(Some(link));
    }
    let (_, copy) = TemporaryFile::create_beside(target, |path| fs::File::create_new(path))?;
    fs::copy(target, &copy.0)?;
    Ok(Some(copy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_rename_rolls_back_the_earlier_ones() {
        let directory = tempfile::tempdir().unwrap();
        let [existing, new, blocked] = ["existing", "new", "blocked"].map(|name| directory.path().join(name));
        fs::write(&existing, "old").unwrap();
        fs::create_dir(&blocked).unwrap();
        let renames = [&existing, &new, &blocked].map(|target| {
            (TemporaryFile::create_beside(target, |path| fs::write(path, "new")).unwrap().1, target.clone())
        });

        assert!(rename_all(renames.into()).unwrap_err().to_string().contains("blocked"));
        assert_eq!(fs::read_to_string(&existing).unwrap(), "old");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
    }
}
