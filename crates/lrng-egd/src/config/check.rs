//! Holds a configuration against the file system and the control socket, and opens nothing.

use std::fs::{self, FileType};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Config, Place};
use crate::net::Listener;
use crate::source::Origin;
use crate::{Address, Endpoint};

impl Config {
    /// Finds the sockets that could not be opened with this `control` socket, and the paths that
    /// lead to the wrong kind of file. A source or a peer that is absent may yet appear.
    pub fn check(&self, control: Option<&Path>) -> Result<()> {
        if let Some(control) = control {
            let control = Address::Unix(control.into()).relative_to(Path::new("."))?;
            Listener::check(&control)?;
            self.check_clear_of(&control)?;
        }
        for (endpoint, place) in self.endpoints() {
            let checked = match &endpoint {
                Endpoint::Listen(address) => Listener::check(address),
                Endpoint::Connect(Address::Unix(path)) => {
                    check_kind(path, FileType::is_socket, "socket")
                }
                Endpoint::Connect(Address::Tcp(_)) => Ok(()),
            };
            checked.with_context(|| place.clone())?;
        }
        for pool in &self.pools {
            if let Some(origin) = pool.recipe.origin() {
                origin.check_kind().with_context(|| pool.place.clone())?;
            }
        }
        Ok(())
    }

    /// Refuses any use of the control socket's address, however it is spelled.
    pub(crate) fn check_clear_of(&self, control: &Address) -> Result<()> {
        let dir = |path: &Path| path.parent()?.canonicalize().ok();
        for (endpoint, place) in self.endpoints() {
            let address = endpoint.address();
            let is_control = matches!(
                (address, control),
                (Address::Unix(a), Address::Unix(b))
                    if a.file_name() == b.file_name() && dir(a) == dir(b)
            );
            ensure!(!is_control, "{place}: {address} is the control socket");
        }
        Ok(())
    }

    /// Every socket of the guests, the metrics and the sources.
    fn endpoints(&self) -> impl Iterator<Item = (Endpoint, &Place)> {
        let guests = self.guests.all().iter();
        let guests = guests.map(|guest| (guest.endpoint.clone(), &guest.place));
        let metrics = self.metrics.iter();
        let metrics = metrics.map(|(address, place)| (Endpoint::Listen(address.clone()), place));
        let sources = self
            .pools
            .iter()
            .filter_map(|pool| match pool.recipe.origin()? {
                Origin::Server(address) => Some((Endpoint::Connect(address.clone()), &pool.place)),
                Origin::Device(_) => None,
            });
        guests.chain(metrics).chain(sources)
    }
}

fn check_kind(path: &Path, is_right: fn(&FileType) -> bool, kind: &str) -> Result<()> {
    let is_wrong = fs::metadata(path).is_ok_and(|file| !is_right(&file.file_type()));
    ensure!(!is_wrong, "{path:?} is no {kind}");
    Ok(())
}
