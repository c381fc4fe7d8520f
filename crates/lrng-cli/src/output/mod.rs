//! Every file that a subcommand writes, and every reason to refuse one.
//!
//! [`Output::open`] comes before the work, so that a bad name fails at once, and changes nothing.
//! [`Output::begin`] gives a [`Writer`]. For a regular file, that writes a [`Draft`], and only
//! [`commit`] puts the draft in the file's place. Disks, pipes and devices are written directly.

mod distinct;
mod draft;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::console::Blocking;
use crate::interrupt;
pub use distinct::Distinct;
pub use draft::{Draft, PRIVATE, create_directory};

/// What a command is about to write.
#[derive(Clone, Copy)]
pub struct Request {
    /// Random bytes may be keys, so their file is private. Only they can go to a disk.
    pub random: bool,
    /// Whether it goes on for as long as the output takes it.
    pub endless: bool,
    /// Unless it is text, the options that would make it so.
    pub text_needs: Option<&'static str>,
    pub force: bool,
}

impl Request {
    /// For a recording or a report, in text.
    pub fn text(force: bool) -> Self {
        Self {
            random: false,
            endless: false,
            text_needs: None,
            force,
        }
    }
}

/// An output that has passed every check, and has not been written yet.
pub struct Output {
    name: String,
    request: Request,
    place: Place,
}

enum Place {
    NewFile(PathBuf),
    OldFile(PathBuf),
    Disk(File),
    /// A pipe, a character device, or whatever the shell has opened as standard output.
    Stream(File),
}

impl Output {
    /// Opens `path`, or standard output for `-`.
    pub fn open(path: &Path, request: Request) -> Result<Self> {
        if path == Path::new("-") {
            return Self::standard(request);
        }
        let name = name(path);
        // On Linux, O_EXCL without O_CREAT claims a block device, and fails if it or one of its
        // partitions is mounted or otherwise claimed. It has no effect on other files.
        let flags = libc::O_EXCL | libc::O_NOCTTY;
        let open = || File::options().write(true).custom_flags(flags).open(path);
        let file = match interrupt::may_stall(open) {
            Ok(file) => file,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Self::create(path, name, request);
            }
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                bail!("{name} is mounted or busy, and is left as it is")
            }
            Err(error) => return Err(error).context(format!("cannot open {name}")),
        };
        let found = file.metadata()?;
        let place = if found.is_file() {
            ensure!(!request.endless, "{name} is a file, so give a SIZE");
            // An empty file has nothing to lose, but it may be another user's, who would get a key.
            let is_free = found.len() == 0 && !request.random;
            ensure!(
                request.force || is_free,
                "{name} exists; --force overwrites it"
            );
            Place::OldFile(path.to_owned())
        } else if found.file_type().is_block_device() {
            ensure!(
                request.random && request.text_needs.is_some(),
                "{name} is a block device, which takes only raw random bytes"
            );
            ensure!(
                request.force,
                "{name} is a block device; --force overwrites it"
            );
            Place::Disk(file)
        } else {
            Place::Stream(file)
        };
        Self::new(name, request, place)
    }

    pub fn standard(request: Request) -> Result<Self> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        ensure!(
            !file.metadata()?.file_type().is_block_device(),
            "standard output is a block device; name it with -o, which checks that it is not in use"
        );
        Self::new(name(Path::new("-")), request, Place::Stream(file))
    }

    fn create(path: &Path, name: String, request: Request) -> Result<Self> {
        ensure!(
            !request.endless,
            "{name} does not exist; with no SIZE, -o must name a device or a pipe"
        );
        ensure!(
            !path.is_symlink(),
            "cannot create {name}: it is a symbolic link to a file that does not exist"
        );
        ensure!(
            !path.as_os_str().as_bytes().ends_with(b"/"),
            "cannot create {name}: it names a directory"
        );
        // This draft only tests the directory. If it were kept, SIGKILL would leave it behind.
        Draft::beside(path, PRIVATE, false).with_context(|| format!("cannot create {name}"))?;
        Self::new(name, request, Place::NewFile(path.to_owned()))
    }

    fn new(name: String, request: Request, place: Place) -> Result<Self> {
        if let (Some(options), Place::Stream(file)) = (request.text_needs, &place) {
            ensure!(
                !file.is_terminal(),
                "{name} is a terminal; use {options}, or send the raw bytes elsewhere"
            );
        }
        Ok(Self {
            name,
            request,
            place,
        })
    }

    /// How much to write: the size that was `asked` for, or without one, all that a disk holds.
    pub fn fit(&mut self, asked: Option<u64>) -> Result<Option<u64>> {
        let Place::Disk(disk) = &mut self.place else {
            return Ok(asked);
        };
        let (name, capacity) = (&self.name, disk.seek(SeekFrom::End(0))?);
        disk.rewind()?;
        ensure!(capacity > 0, "{name} has no medium, or a size of 0");
        let size = asked.unwrap_or(capacity);
        ensure!(
            size <= capacity,
            "{name} holds {capacity} bytes, not {size}"
        );
        Ok(Some(size))
    }

    pub fn begin(self) -> Result<Writer> {
        let (name, Request { random, force, .. }) = (self.name, self.request);
        let mode = if random { PRIVATE } else { 0o666 };
        let sink = match self.place {
            Place::NewFile(path) => Draft::beside(&path, mode, force).map(Sink::Draft),
            Place::OldFile(path) => Draft::over(&path, random).map(Sink::Draft),
            Place::Disk(file) | Place::Stream(file) => Ok(Sink::Direct(file)),
        };
        let sink = sink.with_context(|| format!("cannot write {name}"))?;
        Ok(Writer { name, sink })
    }

    /// Writes and syncs a whole result, and leaves it to be committed together with others.
    pub fn stage(self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Writer> {
        let writer = self.begin()?;
        let write = || {
            let mut out = BufWriter::new(&writer);
            content(&mut out)?;
            out.flush()?;
            anyhow::Ok(writer.sync()?)
        };
        write().with_context(|| format!("cannot write {}", writer.name))?;
        Ok(writer)
    }

    pub fn stage_bytes(self, content: &[u8]) -> Result<Writer> {
        self.stage(|out| Ok(out.write_all(content)?))
    }

    /// Writes and commits a whole result.
    pub fn write(self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        commit(vec![self.stage(content)?])
    }
}

/// An output that is being written. It is unbuffered, so no copy of random bytes outlives a write.
#[must_use = "a file is left as it was unless its writer is committed"]
pub struct Writer {
    pub name: String,
    sink: Sink,
}

enum Sink {
    Draft(Draft),
    Direct(File),
}

impl Writer {
    /// Whether dropping this takes back what was written.
    pub fn is_draft(&self) -> bool {
        matches!(self.sink, Sink::Draft(_))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(&self.sink, Sink::Direct(file) if file.is_terminal())
    }

    /// Waits until what was written is on its medium, if it has one.
    pub fn sync(&self) -> io::Result<()> {
        let file = match &self.sink {
            Sink::Draft(draft) => draft.file(),
            Sink::Direct(file) => file,
        };
        let kind = file.metadata()?.file_type();
        if kind.is_file() || kind.is_block_device() {
            file.sync_all()?;
        }
        Ok(())
    }
}

impl Write for &Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &self.sink {
            Sink::Draft(draft) => Write::write(&mut &*draft, bytes),
            Sink::Direct(file) => Blocking(file).write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Puts the synced drafts in their files' places. No signal ends the process between two of them.
pub fn commit(writers: Vec<Writer>) -> Result<()> {
    if !writers.iter().any(Writer::is_draft) {
        return Ok(());
    }
    let hold = interrupt::hold()?;
    for Writer { name, sink } in writers {
        if let Sink::Draft(draft) = sink {
            (draft.commit(&hold)).with_context(|| format!("cannot write {name}"))?;
        }
    }
    Ok(())
}

/// What messages call the output.
fn name(path: &Path) -> String {
    match path == Path::new("-") {
        true => "standard output".into(),
        false => path.display().to_string(),
    }
}
