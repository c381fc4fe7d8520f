//! Finds out what the daemon's user may do in a directory.

use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// Creates a private file in `dir`, which is removed when it is dropped.
pub(crate) fn create_in(dir: &Path) -> Result<NamedTempFile> {
    // `NamedTempFile::new_in` would put the file's random name into the error.
    let create = |path: &Path| -> io::Result<fs::File> {
        let mut options = fs::File::options();
        options.write(true).create_new(true).mode(0o600).open(path)
    };
    let created = tempfile::Builder::new().make_in(dir, create);
    created.with_context(|| format!("cannot use the directory {dir:?}"))
}

/// Fails if `path` is another user's file in a directory with the sticky bit, such as `/tmp`.
pub(crate) fn check_removable(path: &Path) -> Result<()> {
    let dir = fs::metadata(path.parent().unwrap_or(path))?;
    let owners = [0, dir.uid(), fs::symlink_metadata(path)?.uid()];
    ensure!(
        dir.mode() & libc::S_ISVTX == 0 || owners.contains(&uzers::get_effective_uid()),
        "{path:?} cannot be removed, because it belongs to another user"
    );
    Ok(())
}
