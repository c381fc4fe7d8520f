//! An open device or FIFO, or a connection to an EGD server.

use std::fs::{File, FileType};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::event::PollFlags;
use rustix::io::ioctl_fionread;
use rustix::termios;
use socket2::Socket;
use zeroize::Zeroizing;

use super::reader::Order;
use super::{Origin, Stall};
use crate::protocol::Request;
use crate::{Address, net};

/// The longest that a read waits.
const PATIENCE: Duration = Duration::from_millis(200);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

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
    Server {
        socket: Socket,
        /// Bytes that were asked for and have not come yet.
        owed: usize,
    },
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
            Origin::Server(address) => Ok(Channel::Server {
                socket: connect(address)?,
                owed: 0,
            }),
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
                received(file.read(out))
            }
            Self::Server { socket, owed } => {
                if *owed == 0 {
                    let mut requests = Vec::new();
                    for part in out.chunks(u8::MAX.into()) {
                        Request::Read(part.len() as u8).encode(&mut requests);
                    }
                    let sent = net::send(socket, &requests)?;
                    ensure!(sent == requests.len(), "it does not read requests");
                    *owed = out.len();
                }
                net::wait(&*socket, PollFlags::IN, timeout)?;
                let len = received(socket.read(out))?;
                // A server that takes us for QEMU sends more than we asked for.
                *owed = owed.saturating_sub(len.unwrap_or(0));
                Ok(len)
            }
        }
    }

    fn backlog(&self) -> Result<u64> {
        Ok(match self {
            Self::Device(_) => 0,
            Self::Serial(_) => SERIAL_BACKLOG,
            Self::Fifo(file) => ioctl_fionread(file)?,
            Self::Server { socket, .. } => ioctl_fionread(socket)?,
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

/// Any other kind of file would give the same bytes each time that it is opened.
pub(super) fn is_source(kind: FileType) -> bool {
    kind.is_char_device() || kind.is_fifo()
}

fn open_file(path: &Path) -> Result<Channel> {
    let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    let kind = file.metadata()?.file_type();
    ensure!(is_source(kind), "it is no character device or FIFO");
    if kind.is_fifo() {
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

fn connect(address: &Address) -> Result<Socket> {
    let socket = net::dial(address)?;
    ensure!(
        net::wait(&socket, PollFlags::OUT, CONNECT_TIMEOUT)?,
        "it does not answer"
    );
    socket
        .take_error()?
        .map_or(Ok(socket), |error| Err(error.into()))
}
