//! A listening socket, and the life of its file.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mio::{Registry, Token};
use rustix::event::PollFlags;
use socket2::Socket;

use super::Access;
use crate::{Address, descriptors, files};

/// Connections that may wait to be accepted.
const BACKLOG: i32 = 1024;

/// Dropping it removes its file, unless another has taken that place.
pub(crate) struct Listener {
    socket: Socket,
    address: Address,
    access: Access,
    inode: Option<(u64, u64)>,
}

impl Listener {
    pub(crate) fn bind(address: &Address, access: Access) -> Result<Self> {
        Self::try_bind(address, access).with_context(|| refusal(address))
    }

    /// Finds what would stop [`bind`](Self::bind), and leaves nothing behind. An address that is in
    /// use passes if `may_be_in_use`.
    pub(crate) fn check(address: &Address, access: Access, may_be_in_use: bool) -> Result<()> {
        let check = || match address {
            Address::Unix(path) => {
                if has_socket(path)? && !may_be_in_use {
                    check_stale(address, path)?;
                }
                // A file of another name meets the same permissions as the socket will.
                access.apply(files::create_in(path.parent().unwrap_or(path))?.path())
            }
            Address::Tcp(_) => {
                let (socket, local) = super::open(address)?;
                socket.set_reuse_address(true)?;
                match socket.bind(&local) {
                    Err(error) if error.kind() == ErrorKind::AddrInUse && may_be_in_use => Ok(()),
                    bound => Ok(bound?),
                }
            }
        };
        check().with_context(|| refusal(address))
    }

    fn try_bind(address: &Address, access: Access) -> Result<Self> {
        let (socket, local) = super::open(address)?;
        match address {
            Address::Unix(path) if has_socket(path)? => {
                check_stale(address, path)?;
                fs::remove_file(path)?;
            }
            Address::Unix(_) => {}
            Address::Tcp(_) => socket.set_reuse_address(true)?,
        }
        socket.bind(&local)?;
        let mut listener = Self {
            socket,
            address: address.clone(),
            access,
            inode: None,
        };
        if let Address::Unix(path) = address {
            listener.inode = inode(path);
            // Nobody can connect before `listen`, so the umask never decides who gets in.
            access.apply(path)?;
        }
        listener.socket.listen(BACKLOG)?;
        Ok(listener)
    }

    pub(crate) fn socket(&self) -> &Socket {
        &self.socket
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    /// Whether its file has been deleted or replaced, so that no client can reach it.
    pub(crate) fn is_lost(&self) -> bool {
        matches!(&self.address, Address::Unix(path) if inode(path) != self.inode)
    }

    /// Replaces a lost socket. The connections that the old one accepted stay open.
    pub(crate) fn rebind(&mut self, registry: &Registry, token: Token) -> Result<()> {
        let new = Self::bind(&self.address, self.access)?;
        super::watch(registry, &new.socket, token)?;
        *self = new;
        log::info!("{} was missing, and has been created again", self.address);
        Ok(())
    }

    pub(crate) fn set_access(&mut self, access: Access) -> Result<()> {
        let before = std::mem::replace(&mut self.access, access);
        match &self.address {
            Address::Unix(path) if access != before && !self.is_lost() => {
                access.replace(before, path)
            }
            _ => Ok(()),
        }
    }

    /// The next connection, non-blocking, if one waits. It must leave `reserve` descriptors free.
    pub(crate) fn accept(&self, reserve: u64) -> io::Result<Option<Socket>> {
        if let Err(error) = descriptors::check_free(&self.socket, reserve) {
            let has_client = super::wait(&self.socket, PollFlags::IN, Duration::ZERO)?;
            return if has_client { Err(error) } else { Ok(None) };
        }
        loop {
            return match self
                .socket
                .accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)
            {
                Ok((socket, _)) => super::tune(&socket, &self.address).map(|()| Some(socket)),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) if super::is_transient(&error) => Ok(None),
                Err(error) => Err(error),
            };
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address
            && inode(path) == self.inode
        {
            // A file that stays is replaced at the next start.
            let _ = fs::remove_file(path);
        }
    }
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    fs::symlink_metadata(path)
        .ok()
        .map(|metadata| (metadata.dev(), metadata.ino()))
}

fn refusal(address: &Address) -> String {
    format!("cannot listen on {address}")
}

/// Whether there is a socket at `path`. It fails if there can be none.
fn has_socket(path: &Path) -> Result<bool> {
    let names_a_file = !path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let dir = path.parent().filter(|_| names_a_file);
    let dir = dir.context("the path names a directory")?;
    let found = fs::metadata(dir).with_context(|| format!("cannot use the directory {dir:?}"))?;
    ensure!(found.is_dir(), "{dir:?} is no directory");
    let Ok(metadata) = fs::symlink_metadata(path) else {
        return Ok(false);
    };
    ensure!(
        metadata.file_type().is_socket(),
        "a file that is no socket is in the way"
    );
    Ok(true)
}

/// Fails unless the socket at `path` was left by a process that has ended, and may be removed.
fn check_stale(address: &Address, path: &Path) -> Result<()> {
    match super::dial(address) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {}
        // libvirt gives a running guest's socket to QEMU's user, which locks the daemon out.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_bound(path)? => {}
        Err(error)
            if !super::is_transient(&error) && error.kind() != ErrorKind::PermissionDenied =>
        {
            bail!("cannot tell whether the socket that is there is in use: {error}")
        }
        _ => bail!("another process is listening there"),
    }
    files::check_removable(path)
}

/// Whether the kernel's table has a socket bound to `path`.
fn is_bound(path: &Path) -> Result<bool> {
    let table =
        fs::read("/proc/self/net/unix").context("cannot tell whether the socket is in use")?;
    let ending = [b" ", path.as_os_str().as_encoded_bytes()].concat();
    Ok(table
        .split(|&byte| byte == b'\n')
        .any(|row| row.ends_with(&ending)))
}
