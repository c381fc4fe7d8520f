//! What the daemon is to run: pools, their classes and their guests, checked as a whole.

mod check;
mod classes;
mod file;
mod lines;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lrng::{DrngKind, Policy, Profile};

use crate::control::Attachment;
use crate::net::Access;
use crate::shaper::Shape;
use crate::source::{Origin, Recipe};
use crate::{Address, Endpoint, Mode};
pub(crate) use check::Held;

const MAX_FILE: u64 = 4 << 20;
const MAX_POOLS: usize = 64;
const MAX_GUESTS: usize = 10_000;
const MAX_NAME: usize = 255;

/// The connections of a guest that are served at once, by default and at most.
const CONNECTIONS: usize = 8;
const MAX_CONNECTIONS: usize = 1024;

/// A checked configuration.
#[derive(Clone, Debug)]
pub struct Config {
    file: Option<PathBuf>,
    /// Where relative paths start.
    dir: PathBuf,
    /// Where the attached guests are kept, if not beside the control socket.
    pub(crate) state_dir: Option<PathBuf>,
    pub(crate) metrics: Option<(Address, Place)>,
    pub(crate) pools: Vec<Pool>,
    pub(crate) guests: Guests,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Pool {
    pub name: String,
    pub place: Place,
    pub recipe: Recipe,
    pub shape: Shape,
    /// The defaults of its guests, which are all that attached guests go by.
    pub access: Access,
    pub allow_remote: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Guest {
    pub name: String,
    pub place: Place,
    /// An index into the pools, and one into that pool's classes.
    pub pool: usize,
    pub class: Option<usize>,
    pub endpoint: Endpoint,
    pub access: Access,
    pub qemu: bool,
    pub trusted: bool,
    pub max_connections: usize,
    pub attached: bool,
}

/// Guests of which no two share a name or an address.
#[derive(Clone, Debug, Default)]
pub(crate) struct Guests {
    all: Vec<Guest>,
    by_name: HashMap<String, usize>,
    by_address: HashMap<Address, usize>,
}

impl Guests {
    pub(crate) fn all(&self) -> &[Guest] {
        &self.all
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Guest> {
        self.by_name.get(name).map(|&index| &self.all[index])
    }

    pub(crate) fn at(&self, endpoint: &Endpoint) -> Option<&Guest> {
        let guest = &self.all[*self.by_address.get(endpoint.address())?];
        (guest.endpoint == *endpoint).then_some(guest)
    }

    fn push(&mut self, guest: Guest) -> Result<()> {
        let address = guest.endpoint.address();
        ensure!(
            self.all.len() < MAX_GUESTS,
            "there are more than {MAX_GUESTS} guests"
        );
        if let Some(other) = self.named(&guest.name) {
            bail!(
                "there is a guest {:?} already ({})",
                guest.name,
                other.place
            );
        }
        if let Some(other) = self.by_address.get(address).map(|&index| &self.all[index]) {
            bail!(
                "{address} belongs to guest {:?} ({})",
                other.name,
                other.place
            );
        }
        self.by_name.insert(guest.name.clone(), self.all.len());
        self.by_address.insert(address.clone(), self.all.len());
        self.all.push(guest);
        Ok(())
    }
}

/// Where something was configured, for messages.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place(String);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Config {
    /// Reads a TOML file. Its relative paths start at `dir`, or else at the file's directory.
    pub fn load(file: &Path, dir: Option<&Path>) -> Result<Self> {
        let mut text = String::new();
        File::open(file)
            .and_then(|opened| opened.take(MAX_FILE + 1).read_to_string(&mut text))
            .with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(
            text.len() as u64 <= MAX_FILE,
            "{} is larger than 4 MiB",
            file.display()
        );
        let absolute = std::path::absolute(file)?;
        let dir = dir
            .or(absolute.parent())
            .context("a file is in a directory")?;
        let config = resolve::parse(&text, file, &std::path::absolute(dir)?)?;
        Ok(Self {
            file: Some(absolute),
            ..config
        })
    }

    /// One pool without limits, and one guest that stands for every client of `socket`.
    pub fn single(
        socket: &Path,
        owner: Option<&str>,
        mode: Option<Mode>,
        qemu: bool,
    ) -> Result<Self> {
        let dir = std::env::current_dir()?;
        let (name, place) = (String::from("default"), Place("--socket".into()));
        let access = Access::default().with(owner, mode)?;
        let mut guests = Guests::default();
        guests.push(Guest {
            name: name.clone(),
            place: place.clone(),
            pool: 0,
            class: None,
            endpoint: Endpoint::Listen(Address::Unix(socket.into()).relative_to(&dir)?),
            access,
            qemu,
            trusted: false,
            max_connections: MAX_CONNECTIONS,
            attached: false,
        })?;
        let pools = vec![Pool {
            name,
            place,
            access,
            ..Pool::default()
        }];
        Ok(Self {
            file: None,
            dir,
            state_dir: None,
            metrics: None,
            pools,
            guests,
        })
    }

    /// Puts every pool that has a generator on this profile and DRNG.
    pub fn with_generator(mut self, profile: Profile, drng: Option<DrngKind>) -> Result<Self> {
        drng.map(|drng| Policy::new(profile).check_drng(drng))
            .transpose()?;
        for pool in &mut self.pools {
            if let Recipe::Generated {
                profile: its_profile,
                drng: its_drng,
                ..
            } = &mut pool.recipe
            {
                (*its_profile, *its_drng) = (profile, drng);
            }
        }
        Ok(self)
    }

    /// Keeps the attached guests in `state_dir`, if there is one.
    pub fn with_state_dir(self, state_dir: Option<PathBuf>) -> Self {
        Self { state_dir, ..self }
    }

    /// Where relative paths start.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The number of pools, classes and guests.
    pub fn counts(&self) -> [usize; 3] {
        let classes = self.pools.iter().map(|pool| pool.shape.classes.len()).sum();
        [self.pools.len(), classes, self.guests.all.len()]
    }

    /// What its file says now. Without a file it stays the same, and a reload only restores sockets.
    pub(crate) fn reread(&self) -> Result<Self> {
        let Some(file) = &self.file else {
            return Ok(self.clone());
        };
        // Reading a pipe could stall every guest.
        let is_special = file.metadata().is_ok_and(|found| !found.is_file());
        ensure!(
            !is_special,
            "{} is no regular file, so it cannot be read again",
            file.display()
        );
        Ok(Self::load(file, Some(&self.dir))?.with_state_dir(self.state_dir.clone()))
    }

    /// The pool of this name. The name may be left out if there is only one, or one is `default`.
    fn pool(&self, name: Option<&str>) -> Result<usize> {
        let wanted = name.unwrap_or("default");
        match self.pools.iter().position(|pool| pool.name == wanted) {
            Some(index) => Ok(index),
            None if name.is_none() && self.pools.len() == 1 => Ok(0),
            None => bail!("there is no pool {wanted:?}"),
        }
    }

    /// Adds a guest that is not in the file.
    pub(crate) fn attach(&mut self, attachment: &Attachment) -> Result<()> {
        let Attachment { name, qemu, .. } = attachment.clone();
        check_name(&name)?;
        let pool = self.pool(attachment.pool.as_deref())?;
        let class = self.pools[pool].class(attachment.class.as_deref())?;
        let endpoint = attachment
            .endpoint
            .clone()
            .map_or_else(|| own_socket(&name), Ok)?;
        self.add(Guest {
            place: Place(format!("attached guest {name:?}")),
            name,
            pool,
            class,
            endpoint: self.locate(endpoint, self.pools[pool].allow_remote)?,
            access: self.pools[pool].access,
            qemu,
            trusted: false,
            max_connections: CONNECTIONS,
            attached: true,
        })
    }

    fn locate(&self, endpoint: Endpoint, allow_remote: bool) -> Result<Endpoint> {
        check_reach(endpoint.address(), allow_remote)?;
        Ok(match endpoint {
            Endpoint::Listen(address) => Endpoint::Listen(address.relative_to(&self.dir)?),
            Endpoint::Connect(address) => Endpoint::Connect(address.relative_to(&self.dir)?),
        })
    }

    fn add(&mut self, guest: Guest) -> Result<()> {
        let (pool, address) = (&self.pools[guest.pool], guest.endpoint.address());
        let is_source = matches!(pool.recipe.origin(), Some(Origin::Server(a)) if a == address);
        ensure!(!is_source, "pool {:?} would be its own source", pool.name);
        let has_metrics = self
            .metrics
            .as_ref()
            .is_some_and(|(metrics, _)| metrics == address);
        ensure!(!has_metrics, "{address} serves the metrics");
        self.guests.push(guest)
    }
}

impl Pool {
    fn class(&self, name: Option<&str>) -> Result<Option<usize>> {
        let find = |name| {
            let class = self.shape.class_named(name);
            class.with_context(|| format!("pool {:?} has no class {name:?}", self.name))
        };
        name.map(find).transpose()
    }
}

/// The socket of a guest that names none.
fn own_socket(name: &str) -> Result<Endpoint> {
    ensure!(
        !name.contains('/'),
        "{name:?} cannot name a socket: give the guest an address"
    );
    Ok(Endpoint::Listen(Address::Unix(
        format!("{name}.sock").into(),
    )))
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        (1..=MAX_NAME).contains(&name.len()),
        "a name has 1 to {MAX_NAME} bytes"
    );
    Ok(())
}

fn check_reach(address: &Address, allow_remote: bool) -> Result<()> {
    ensure!(
        allow_remote || !address.is_remote(),
        "{address} is beyond loopback, with no encryption or login: set `allow_remote = true` if \
         the network is private"
    );
    Ok(())
}
