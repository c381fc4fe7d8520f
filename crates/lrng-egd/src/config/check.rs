//! Compares a configuration with the file system, the network and the control socket.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::net::IpAddr;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{Config, Place};
use crate::net::{self, Access, Listener};
use crate::report::Report;
use crate::source::Origin;
use crate::{Address, Endpoint};

/// A socket that the configuration names.
#[derive(Clone, Copy)]
struct Use<'a> {
    address: &'a Address,
    /// `None` if the daemon connects to the socket.
    access: Option<Access>,
    place: &'a Place,
}

/// The sockets on which a running daemon listens.
#[derive(Default)]
pub(crate) struct Held<'a> {
    entries: HashSet<(u64, u64, &'a OsStr)>,
    ports: HashMap<u16, Vec<IpAddr>>,
}

impl<'a> Held<'a> {
    /// `metrics` is the address that the new configuration names.
    fn of(daemon: &'a Report, metrics: Option<&'a Address>) -> Self {
        // A daemon of version 0.1.0 reports neither field, so its metrics may be anywhere.
        let metrics = match daemon.loaded_at {
            Some(_) => daemon.metrics_address.as_ref(),
            None => metrics,
        };
        let guests = daemon.pools.iter().flat_map(|pool| &pool.guests);
        let listeners = guests.filter(|guest| matches!(guest.endpoint, Endpoint::Listen(_)));
        Self::new((listeners.map(|guest| guest.endpoint.address())).chain(metrics))
    }

    pub(crate) fn new(addresses: impl Iterator<Item = &'a Address>) -> Self {
        let mut held = Self::default();
        for address in addresses {
            match address {
                Address::Unix(_) => held.entries.extend(directory_entry(address)),
                Address::Tcp(at) => held.ports.entry(at.port()).or_default().push(at.ip()),
            }
        }
        held
    }

    /// Whether `address` is one of the sockets, however it is spelled.
    pub(crate) fn contains(&self, address: &Address) -> bool {
        match address {
            Address::Unix(_) => {
                directory_entry(address).is_some_and(|it| self.entries.contains(&it))
            }
            Address::Tcp(at) => {
                let mut ips = self.ports.get(&at.port()).into_iter().flatten();
                ips.any(|&ip| overlaps(ip, at.ip()))
            }
        }
    }
}

impl Config {
    /// Finds the sockets that this process could not open, and the paths that lead to the wrong
    /// kind of file. A source or a peer that is absent may yet appear. The sockets of a daemon that
    /// is `running` count as free, since a restart gives them up.
    pub(crate) fn check_files(
        &self,
        control: Option<&Address>,
        running: Option<&Report>,
    ) -> Result<()> {
        let metrics = self.metrics.as_ref().map(|(address, _)| address);
        let held = running.map_or_else(Held::default, |daemon| Held::of(daemon, metrics));
        if let Some(control) = control {
            Listener::check(control, Access::default(), running.is_some())?;
        }
        for socket in self.sockets() {
            let checked = match (socket.address, socket.access) {
                (address, Some(access)) => Listener::check(address, access, held.contains(address)),
                (Address::Unix(path), None) => check_is_socket(path),
                (Address::Tcp(_), None) => Ok(()),
            };
            checked.with_context(|| socket.place.clone())?;
        }
        for pool in &self.pools {
            if let Some(origin) = pool.recipe.origin() {
                origin.check_kind().with_context(|| pool.place.clone())?;
            }
        }
        Ok(())
    }

    /// Refuses two listeners on one socket, and any use of the control socket, however their
    /// addresses are spelled.
    pub(crate) fn check_distinct(&self, control: Option<&Address>) -> Result<()> {
        let control = control.and_then(directory_entry);
        let (mut entries, mut ports) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for socket in self.sockets() {
            let Use { address, place, .. } = socket;
            let entry = directory_entry(address);
            ensure!(
                entry.is_none() || entry != control,
                "{place}: {address} is the control socket"
            );
            let rival = match address {
                _ if socket.access.is_none() => None,
                Address::Unix(_) => entry.and_then(|entry| entries.insert(entry, socket)),
                Address::Tcp(at) => {
                    let (others, ip) = (ports.entry(at.port()).or_default(), at.ip());
                    let rival = others
                        .iter()
                        .copied()
                        .find(|&(other, _)| overlaps(ip, other));
                    others.push((ip, socket));
                    rival.map(|(_, rival)| rival)
                }
            };
            if let Some(rival) = rival {
                bail!(
                    "{place}: {address} is the same socket as {} ({})",
                    rival.address,
                    rival.place
                );
            }
        }
        Ok(())
    }

    /// Every socket of the metrics, the guests and the sources.
    fn sockets(&self) -> impl Iterator<Item = Use<'_>> {
        let metrics = self.metrics.iter().map(|(address, place)| Use {
            address,
            access: Some(Access::default()),
            place,
        });
        let guests = self.guests.all().iter().map(|guest| Use {
            address: guest.endpoint.address(),
            access: matches!(guest.endpoint, Endpoint::Listen(_)).then_some(guest.access),
            place: &guest.place,
        });
        let sources = self
            .pools
            .iter()
            .filter_map(|pool| match pool.recipe.origin()? {
                Origin::Server(address) => Some(Use {
                    address,
                    access: None,
                    place: &pool.place,
                }),
                Origin::Device(_) => None,
            });
        metrics.chain(guests).chain(sources)
    }
}

/// The device and inode of a Unix socket's directory, and the socket's name in that directory.
fn directory_entry(address: &Address) -> Option<(u64, u64, &OsStr)> {
    let Address::Unix(path) = address else {
        return None;
    };
    let dir = fs::metadata(path.parent()?).ok()?;
    Some((dir.dev(), dir.ino(), path.file_name()?))
}

/// Whether listeners on `a` and `b` cannot have the same port.
fn overlaps(a: IpAddr, b: IpAddr) -> bool {
    let (a, b) = (a.to_canonical(), b.to_canonical());
    covers(a, b) || covers(b, a)
}

/// Whether a listener on `ip` takes the same port of `other`.
fn covers(ip: IpAddr, other: IpAddr) -> bool {
    let reaches = || ip.is_ipv4() == other.is_ipv4() || (ip.is_ipv6() && net::is_dual_stack());
    ip == other || (ip.is_unspecified() && reaches())
}

fn check_is_socket(path: &Path) -> Result<()> {
    let is_wrong = fs::metadata(path).is_ok_and(|file| !file.file_type().is_socket());
    ensure!(!is_wrong, "{path:?} is no socket");
    Ok(())
}
