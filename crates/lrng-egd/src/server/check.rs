//! Finds out whether the daemon could start, without disturbing one that is running.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use mio::{Poll, Waker};

use super::attachments::Attachments;
use super::token::Target;
use super::{Server, control_address};
use crate::control::{self, Command};
use crate::descriptors::{self, Reserve};
use crate::source::Supply;
use crate::{Config, Endpoint};

/// The descriptors that `lrng serve` opens before it starts the server.
const SIGNAL_PIPE: usize = 2;

impl Server {
    /// Fails where [`Server::new`] would, and for a source or a peer that is the wrong kind of
    /// file. Returns warnings. It leaves no file behind, and opens no outside source.
    pub fn check(mut config: Config, control: Option<&Path>) -> Result<Vec<String>> {
        let address = control.map(control_address).transpose()?;
        config.check_distinct(address.as_ref())?;
        let running = control.and_then(|socket| control::send(socket, &Command::Report).ok());
        config.check_files(address.as_ref(), running.as_ref())?;
        let mut warnings = Vec::new();
        for attachment in &Attachments::load(control, config.state_dir.as_deref())?.list {
            if let Err(error) = config.attach(attachment) {
                let name = &attachment.name;
                warnings.push(format!(
                    "the attached guest {name:?} does not fit: {error:#}"
                ));
            }
        }
        warnings.extend(descriptors::check_limit(&config)?);

        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), Target::Daemon.into())?);
        let listeners = (config.guests.all().iter())
            .filter(|guest| !guest.attached && matches!(guest.endpoint, Endpoint::Listen(_)));
        let sockets = listeners.count() + control.iter().len() + config.metrics.iter().len();
        let reserve = Reserve::of(&config).left_by_listeners;
        descriptors::check_room(poll.registry(), SIGNAL_PIPE + sockets, reserve)?;

        // A pool without an outside source starts only if its generator can be seeded.
        for (index, pool) in config.pools.iter().enumerate() {
            let is_repeat = (config.pools[..index].iter()).any(|other| other.recipe == pool.recipe);
            if pool.recipe.origin().is_none() && !is_repeat {
                Supply::start(&pool.name, &pool.recipe, waker.clone())
                    .with_context(|| pool.place.clone())?;
            }
        }
        Ok(warnings)
    }
}
