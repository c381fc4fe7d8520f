//! Who may connect to a Unix socket.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use serde::Deserialize;

const MODE_HINT: &str = "a mode is octal digits in quotes, such as \"0660\"";

/// A file's permission bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Mode(u32);

impl Default for Mode {
    fn default() -> Self {
        Self(0o600)
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bits = u32::from_str_radix(text.trim().trim_start_matches("0o"), 8);
        bits.ok()
            .filter(|&bits| bits <= 0o777)
            .map(Self)
            .context(MODE_HINT)
    }
}

/// Only from a string: as a number, TOML's `0o660` cannot be told from a decimal 432.
impl TryFrom<toml::Value> for Mode {
    type Error = Error;

    fn try_from(value: toml::Value) -> Result<Self> {
        value.as_str().context(MODE_HINT)?.parse()
    }
}

/// A socket's owner and mode. By default only the daemon's user gets in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    user: Option<u32>,
    group: Option<u32>,
    mode: Mode,
}

impl Access {
    /// This access with whatever is given laid over it. An owner is `USER`, `USER:GROUP` or
    /// `:GROUP`, by name or number.
    pub(crate) fn with(mut self, owner: Option<&str>, mode: Option<Mode>) -> Result<Self> {
        if let Some(owner) = owner {
            let (user, group) = owner.split_once(':').unwrap_or((owner, ""));
            self.user = id("user", user, |name| {
                Some(uzers::get_user_by_name(name)?.uid())
            })?;
            self.group = id("group", group, |name| {
                Some(uzers::get_group_by_name(name)?.gid())
            })?;
        }
        self.mode = mode.unwrap_or(self.mode);
        Ok(self)
    }

    pub(super) fn apply(self, path: &Path) -> Result<()> {
        // The mode comes first, while the file is still the daemon's.
        fs::set_permissions(path, Permissions::from_mode(self.mode.0))
            .context("cannot set the socket's mode")?;
        let user = self.user.unwrap_or_else(uzers::get_effective_uid);
        lchown(path, Some(user), self.group).context("cannot set the socket's owner")
    }

    /// As [`apply`](Self::apply), and takes back a group that `before` had let in.
    pub(super) fn replace(mut self, before: Self, path: &Path) -> Result<()> {
        self.group = self
            .group
            .or(before.group.map(|_| uzers::get_effective_gid()));
        self.apply(path)
    }
}

fn id(kind: &str, name: &str, look_up: fn(&str) -> Option<u32>) -> Result<Option<u32>> {
    match name.trim() {
        "" => Ok(None),
        name => {
            let id = name.parse().ok().or_else(|| look_up(name));
            id.map(Some)
                .with_context(|| format!("there is no {kind} {name:?}"))
        }
    }
}
