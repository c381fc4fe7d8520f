//! Keeps a command from writing over its input, or two of its outputs to one file.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Result, ensure};

use super::draft::directory_of;
use super::{Output, Request};

/// The files that a command uses so far.
#[derive(Default)]
pub struct Distinct(Vec<Identity>);

/// What a file is under any of its names: its device and inode. A file that does not exist yet has
/// those of its directory, and a name.
#[derive(PartialEq)]
struct Identity(u64, u64, Option<OsString>);

impl Distinct {
    /// Adds an input. `-` is standard input.
    pub fn reads(&mut self, path: &Path) {
        // A terminal or a socket has two directions, so a write does not reach what is read.
        let found = metadata(path, io::stdin()).ok();
        let found = found.filter(|it| it.is_file() || it.file_type().is_fifo());
        self.0.extend(found.as_ref().map(Identity::of));
    }

    /// Adds an output. `-` is standard output.
    pub fn writes(&mut self, path: &Path) -> Result<()> {
        let (identity, is_exclusive) = match metadata(path, io::stdout()) {
            Ok(found) => (Identity::of(&found), found.is_file()),
            Err(_) => match fs::metadata(directory_of(path)) {
                Ok(it) => {
                    let name = path.file_name().map(OsString::from);
                    (Identity(it.dev(), it.ino(), name), true)
                }
                // Opening the output fails too, and names the cause.
                Err(_) => return Ok(()),
            },
        };
        ensure!(
            !self.0.contains(&identity),
            "{} would overwrite the input or another output",
            super::name(path)
        );
        self.0.extend(is_exclusive.then_some(identity));
        Ok(())
    }

    pub fn open(&mut self, path: &Path, request: Request) -> Result<Output> {
        self.writes(path)?;
        Output::open(path, request)
    }
}

impl Identity {
    fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino(), None)
    }
}

fn metadata(path: &Path, standard: impl AsFd) -> io::Result<Metadata> {
    match path == Path::new("-") {
        true => File::from(standard.as_fd().try_clone_to_owned()?).metadata(),
        false => fs::metadata(path),
    }
}
