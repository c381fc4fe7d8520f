//! Where a pool's bytes come from. Sources run on threads of their own, so that a slow one delays
//! only the guests that wait for it.

mod condition;
mod inbox;
mod link;
mod outside;
mod reader;
mod ready;
mod supply;
mod upstream;
mod watchdog;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use lrng_core::drng::DrngKind;
use lrng_core::{Profile, Rate};

pub use outside::{Batch, Outside, Stall};
pub(crate) use ready::Ready;
pub(crate) use supply::Supply;

use crate::Address;

/// A source outside this process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A character device, such as `/dev/hwrng`, or a FIFO.
    Device(PathBuf),
    /// An EGD server.
    Server(Address),
}

impl Origin {
    /// Reads a source as users write it. The name of the process's `own` source gives `None`.
    pub fn parse(text: &str, own: &str) -> Result<Option<Self>> {
        Ok(match text.trim() {
            text if text.eq_ignore_ascii_case(own) => None,
            text if text.starts_with(['/', '.']) => Some(Self::Device(text.into())),
            text if text.contains(':') => Some(Self::Server(text.parse()?)),
            _ => bail!(
                "{text:?} is no source: write {own}, the path of a device or FIFO, unix:PATH or tcp:IP:PORT"
            ),
        })
    }

    /// Refuses a path that leads to an unfit file. One that is absent may yet appear.
    pub(crate) fn check_kind(&self) -> Result<()> {
        if let Self::Device(path) = self
            && let Ok(file) = path.metadata()
        {
            link::check_file(&file).with_context(|| format!("source {path:?}"))?;
        }
        Ok(())
    }

    /// The same source with a relative path taken from `dir`.
    pub(crate) fn relative_to(&self, dir: &Path) -> Result<Self> {
        Ok(match self {
            Self::Device(path) => Self::Device(dir.join(path)),
            Self::Server(address) => Self::Server(address.relative_to(dir)?),
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Device(path) => path.display().fmt(f),
            Self::Server(address) => address.fmt(f),
        }
    }
}

/// How a pool makes its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Recipe {
    /// An LRNG instance, which an outside source may feed.
    Generated {
        profile: Profile,
        drng: Option<DrngKind>,
        outside: Option<(Origin, Rate)>,
    },
    /// An outside source's own bytes.
    Passed(Origin, Rate),
}

impl Recipe {
    /// The `source` of a pool that has no outside one.
    pub(crate) const OWN_SOURCE: &str = "lrng";

    pub(crate) fn is_passthrough(&self) -> bool {
        matches!(self, Self::Passed(..))
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        match self {
            Self::Generated { outside, .. } => outside.as_ref().map(|(origin, _)| origin),
            Self::Passed(origin, _) => Some(origin),
        }
    }
}

impl Default for Recipe {
    fn default() -> Self {
        Self::Generated {
            profile: Profile::default(),
            drng: None,
            outside: None,
        }
    }
}
