//! A file's new content, which replaces the old only when it is complete.
//!
//! A draft is a temporary file in the same directory, and is renamed over the old file. Some files
//! cannot be replaced so, such as a mount point or one in a read-only directory. Their draft is
//! appended to the old content, and is moved to the start at the end. Either kind is taken back if
//! it is dropped, or at a signal.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::TempPath;
use zeroize::Zeroizing;

use crate::interrupt::{self, Hold, Undo};

/// The mode of a file that may hold a secret.
pub const PRIVATE: u32 = 0o600;

pub struct Draft {
    file: File,
    kind: Kind,
    undo: Undo,
}

enum Kind {
    Beside {
        temporary: TempPath,
        path: PathBuf,
        may_replace: bool,
    },
    Appended {
        old_len: u64,
    },
}

impl Draft {
    /// Starts a new file for `path`, with `mode` less the umask.
    pub fn beside(path: &Path, mode: u32, may_replace: bool) -> io::Result<Self> {
        let hold = interrupt::hold()?;
        let create =
            |name: &Path| (File::options().write(true).create_new(true).mode(mode)).open(name);
        // Unlike `tempfile_in`, this keeps the temporary name out of error messages.
        let (file, temporary) = (tempfile::Builder::new().prefix(".lrng-").suffix(".part"))
            .disable_cleanup(true)
            .make_in(directory_of(path), create)?
            .into_parts();
        let name = temporary.to_path_buf();
        Ok(Self {
            file,
            undo: Undo::new(&hold, || fs::remove_file(name)),
            kind: Kind::Beside {
                temporary,
                path: path.to_owned(),
                may_replace,
            },
        })
    }

    /// Starts new content for the regular file at `path`. The file keeps its owner, and unless it
    /// `is_secret`, its permissions.
    pub(super) fn over(path: &Path, is_secret: bool) -> io::Result<Self> {
        Self::successor(path, is_secret).or_else(|_| Self::appended(path, is_secret))
    }

    fn successor(path: &Path, is_secret: bool) -> io::Result<Self> {
        let path = follow_links(path)?;
        if is_mount_point(&path) {
            return Err(ErrorKind::ResourceBusy.into());
        }
        let draft = Self::beside(&path, PRIVATE, true)?;
        let (old, new) = (fs::metadata(&path)?, draft.file.metadata()?);
        if (old.uid(), old.gid()) != (new.uid(), new.gid()) {
            fchown(&draft.file, Some(old.uid()), Some(old.gid()))?;
        }
        if !is_secret {
            copy_access_list(&path, &draft.file)?;
            (draft.file).set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
        }
        Ok(draft)
    }

    fn appended(path: &Path, is_secret: bool) -> io::Result<Self> {
        let has_content = fs::metadata(path)?.len() > 0;
        let mut file = File::options().read(has_content).write(true).open(path)?;
        let (old, same_file) = (file.metadata()?, file.try_clone()?);
        let old_len = file.seek(SeekFrom::Start(old.len()))?;
        let hold = interrupt::hold()?;
        if is_secret {
            file.set_permissions(Permissions::from_mode(PRIVATE))?;
        }
        let undo = Undo::new(&hold, move || {
            if same_file.metadata()?.len() != old_len {
                same_file.set_len(old_len)?;
            }
            same_file.set_permissions(old.permissions())
        });
        let kind = Kind::Appended { old_len };
        Ok(Self { file, kind, undo })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts the new content in the place of the old, and syncs that change. The caller has synced
    /// [`file`](Self::file) already, since that can take too long to be done under a hold.
    pub fn commit(self, _: &Hold) -> io::Result<()> {
        match self.kind {
            Kind::Beside {
                temporary,
                path,
                may_replace,
            } => {
                rename(temporary, &path, may_replace)?;
                self.undo.cancel();
                sync_directory(directory_of(&path))
            }
            Kind::Appended { old_len } => {
                drop_start(&self.file, old_len)?;
                self.undo.cancel();
                self.file.sync_all()
            }
        }
    }
}

impl Write for &Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Without a hold, this could add to the old file after a signal has cut it back.
        let is_appended = matches!(self.kind, Kind::Appended { .. });
        let _hold = is_appended.then(interrupt::hold).transpose()?;
        (&self.file).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Creates `path` and its parents. The result removes again those that are still empty.
pub fn create_directory(path: &Path) -> io::Result<Undo> {
    let is_missing = |it: &&Path| *it != Path::new("") && !it.exists();
    let missing = Vec::from_iter(path.ancestors().filter(is_missing).map(Path::to_owned));
    let (hold, created) = (interrupt::hold()?, missing.clone());
    let undo = Undo::new(&hold, move || {
        created.iter().for_each(|it| drop(fs::remove_dir(it)));
        Ok(())
    });
    fs::create_dir_all(path)?;
    (missing.iter()).try_for_each(|it| sync_directory(directory_of(it)))?;
    Ok(undo)
}

pub(super) fn directory_of(path: &Path) -> &Path {
    (path.parent().filter(|it| *it != Path::new(""))).unwrap_or(Path::new("."))
}

fn sync_directory(path: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied};
    match File::open(path).and_then(|directory| directory.sync_all()) {
        // The directory may be written but not read, or its file system syncs no directories.
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput) => Ok(()),
        synced => synced,
    }
}

fn rename(temporary: TempPath, path: &Path, may_replace: bool) -> io::Result<()> {
    if may_replace {
        return Ok(temporary.persist(path)?);
    }
    match temporary.persist_noclobber(path) {
        // Some file systems have neither hard links nor an exclusive rename.
        Err(failed) if path.symlink_metadata().is_err() => Ok(failed.path.persist(path)?),
        renamed => Ok(renamed?),
    }
}

/// Removes the first `len` bytes of `file`, by moving the rest over them.
fn drop_start(file: &File, len: u64) -> io::Result<()> {
    if len == 0 {
        return Ok(());
    }
    let (mut buffer, mut moved) = (Zeroizing::new(vec![0; 1 << 16]), 0);
    loop {
        match file.read_at(&mut buffer, len + moved)? {
            0 => return file.set_len(moved),
            count => {
                file.write_all_at(&buffer[..count], moved)?;
                moved += count as u64;
            }
        }
    }
}

/// The name that must be replaced so that symbolic links to it stay links.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    // Linux itself follows no more than this many.
    for _ in 0..=40 {
        let Ok(target) = fs::read_link(&path) else {
            return Ok(path);
        };
        let directory = directory_of(&path).canonicalize()?;
        // Such a link, as behind /dev/stdout, stands for an open file. Whoever has that file open
        // would never see a new one of the same name.
        if directory.starts_with("/proc") {
            break;
        }
        path = directory.join(target);
    }
    Err(ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn is_mount_point(path: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

/// With an access control list, the mode alone would grant the group what was meant for others.
#[cfg(target_os = "linux")]
fn copy_access_list(old: &Path, new: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    const NAME: &str = "system.posix_acl_access";
    let mut list = vec![0; 1 << 16];
    match getxattr(old, NAME, &mut list[..]) {
        Ok(len) => fsetxattr(new, NAME, &list[..len], XattrFlags::empty())?,
        // The new file may have inherited a list from its directory.
        Err(_) => _ = fremovexattr(new, NAME),
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn is_mount_point(_: &Path) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn copy_access_list(_: &Path, _: &File) -> io::Result<()> {
    Ok(())
}
