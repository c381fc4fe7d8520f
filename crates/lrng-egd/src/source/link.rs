//! An open device or FIFO, or a connection to an EGD server.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::event::PollFlags;
use rustix::io::ioctl_fionread;
use rustix::termios;
use zeroize::Zeroizing;

use super::reader::Order;
use super::upstream::Upstream;
use super::{Origin, Stall};
use crate::net;

/// The longest that a read waits.
const PATIENCE: Duration = Duration::from_millis(200);

/// How long a FIFO may have no writer before that is an error.
const WRITER_TIMEOUT: Duration = Duration::from_secs(1);

/// `/dev/hwrng` always polls as readable, so an empty read is followed by this pause.
const DEVICE_PAUSE: Duration = Duration::from_millis(10);

/// What a serial port is taken to have buffered. `FIONREAD` shows only the first 4 KiB of that.
const SERIAL_BACKLOG: u64 = 64 * 1024;

/// The result of one read.
pub(super) struct Delivery {
    /// Empty if nothing came within a short time.
    pub bytes: Zeroizing<Vec<u8>>,
    /// How many more bytes may wait in the kernel, and so can be read even if the source has died.
    pub backlog: u64,
}

/// A source that is opened when it is first read, and again after an error.
pub(super) struct Link {
    origin: Origin,
    open: Option<Channel>,
}

enum Channel {
    Device(File),
    Serial(File),
    Fifo(File),
    Server(Upstream),
}

impl Link {
    pub(super) fn new(origin: Origin) -> Self {
        Self { origin, open: None }
    }

    pub(super) fn read(&mut self, order: Order) -> Result<Delivery> {
        let mut channel = match self.open.take() {
            Some(channel) if !order.reopen => channel,
            old => self.reopen(old)?,
        };
        let mut bytes = Zeroizing::new(vec![0; order.len]);
        let mut len = channel.read(&mut bytes, PATIENCE)?;
        if len.is_none() && channel.is_fifo() {
            // The next writer may have made a new FIFO at the same path.
            channel = self.reopen(Some(channel))?;
            len = channel.read(&mut bytes, WRITER_TIMEOUT)?;
        }
        let Some(len) = len else {
            ensure!(channel.is_fifo(), "its data came to an end");
            self.open = Some(channel);
            bail!(Stall::NoWriter);
        };
        bytes.truncate(len);
        let backlog = channel.backlog()?;
        self.open = Some(channel);
        Ok(Delivery { bytes, backlog })
    }

    /// A device or a server may allow one user at a time, so it is closed first. A FIFO is closed
    /// last, since a moment without a reader would lose its bytes and kill its writer by SIGPIPE.
    fn reopen(&self, old: Option<Channel>) -> Result<Channel> {
        let _fifo = old.filter(Channel::is_fifo);
        match &self.origin {
            Origin::Device(path) => open_file(path),
            Origin::Server(address) => Upstream::connect(address).map(Channel::Server),
        }
    }
}

impl Channel {
    fn is_fifo(&self) -> bool {
        matches!(self, Self::Fifo(_))
    }

    /// Reads what comes within `timeout`, which may be nothing. `None` is the end of the data.
    fn read(&mut self, out: &mut [u8], timeout: Duration) -> Result<Option<usize>> {
        match self {
            Self::Device(file) | Self::Serial(file) => {
                if !net::wait(&*file, PollFlags::IN, timeout)? {
                    return Ok(Some(0));
                }
                let len = received(file.read(out))?;
                if len == Some(0) {
                    thread::sleep(DEVICE_PAUSE);
                }
                Ok(len)
            }
            Self::Fifo(file) => {
                // Only a read shows that a FIFO has never had a writer.
                net::wait(&*file, PollFlags::IN, timeout)?;
                let len = received(file.read(out))?;
                // Its mode may have changed since it was opened.
                check_file(&file.metadata()?)?;
                Ok(len)
            }
            Self::Server(upstream) => {
                upstream.ask(out.len())?;
                net::wait(upstream.socket(), PollFlags::IN, timeout)?;
                received(upstream.read(out))
            }
        }
    }

    fn backlog(&self) -> Result<u64> {
        Ok(match self {
            Self::Device(_) => 0,
            Self::Serial(_) => SERIAL_BACKLOG,
            Self::Fifo(file) => ioctl_fionread(file)?,
            Self::Server(upstream) => ioctl_fionread(upstream.socket())?,
        })
    }
}

fn received(read: io::Result<usize>) -> Result<Option<usize>> {
    match read {
        Ok(0) => Ok(None),
        Err(error) if net::is_transient(&error) => Ok(Some(0)),
        read => Ok(Some(read?)),
    }
}

/// Refuses a file that must not be a source.
pub(super) fn check_file(file: &Metadata) -> Result<()> {
    let kind = file.file_type();
    // Any other kind of file would give the same bytes each time that it is opened.
    ensure!(
        kind.is_char_device() || kind.is_fifo(),
        "it is no character device or FIFO"
    );
    ensure!(
        !kind.is_fifo() || file.mode() & libc::S_IWOTH == 0,
        "every user can write to this FIFO, and so choose its bytes"
    );
    Ok(())
}

fn open_file(path: &Path) -> Result<Channel> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    check_file(&metadata)?;
    if metadata.file_type().is_fifo() {
        return Ok(Channel::Fifo(file));
    }
    if !termios::isatty(&file) {
        return Ok(Channel::Device(file));
    }
    // Many USB generators are serial ports, whose line editing would drop and rewrite bytes.
    let mut settings = termios::tcgetattr(&file)?;
    settings.make_raw();
    termios::tcsetattr(&file, termios::OptionalActions::Flush, &settings)?;
    Ok(Channel::Serial(file))
}
