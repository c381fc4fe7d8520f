//! Changes what runs. All that can fail comes first, so a change is made whole or not at all.
//!
//! A pool is known by its name and a guest by its endpoint. Those that stay keep their source and
//! their connections, whatever else changes about them.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use anyhow::{Context, Error, Result, anyhow};

use super::admin::{AdminSocket, Requester, Service};
use super::attachments::Attachments;
use super::token::Target;
use super::{Guest, Pool, Server};
use crate::config::Held;
use crate::descriptors::{self, Reserve};
use crate::net::{self, Listener};
use crate::report::UnservedGuest;
use crate::source::Supply;
use crate::{Address, Config, Endpoint, config};

/// What a change is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change<'a> {
    /// The start, or a reload.
    Load,
    Attach(&'a str),
    Detach,
}

/// What was opened for a change. Dropping it undoes that.
struct Prepared {
    supplies: Vec<Option<Supply>>,
    /// The guests at new endpoints.
    new_guests: Vec<(config::Guest, Option<Listener>)>,
    metrics: Option<AdminSocket>,
}

/// Why attached guests cannot be served, by their names.
type Refusals = HashMap<String, Error>;

impl Server {
    /// Runs `config` with `attachments`.
    ///
    /// A saved attachment that does not fit never keeps the daemon from starting. It is reported as
    /// unserved, and tried again at each change. But no change may cut off an attached guest that
    /// is being served.
    pub(super) fn apply(
        &mut self,
        config: Config,
        attachments: Attachments,
        change: Change,
        requester: &Requester,
    ) -> Result<()> {
        let specs = self.guests.iter().map(|(_, guest)| &guest.spec);
        let served: HashSet<&str> = (specs.filter(|spec| spec.attached))
            .map(|spec| spec.name.as_str())
            .collect();
        let is_needed = |name: &str| served.contains(name) || change == Change::Attach(name);
        let mut whole = config.clone();
        // The optional ones come last, so that they take no served guest's address.
        let (needed, optional): (Vec<_>, _) =
            (attachments.list.iter()).partition(|attachment| is_needed(&attachment.name));
        for attachment in needed {
            let name = &attachment.name;
            whole.attach(attachment).with_context(|| match change {
                Change::Attach(_) => format!("cannot attach guest {name:?}"),
                _ => format!("the attached guest {name:?} would be cut off"),
            })?;
        }
        if change != Change::Detach {
            whole.check_distinct(self.control.as_ref().map(AdminSocket::address))?;
        }
        let mut refusals = Refusals::new();
        for attachment in optional {
            if let Err(error) = whole.attach(attachment) {
                refusals.insert(attachment.name.clone(), error);
            }
        }
        if change == Change::Load
            && let Some(warning) = descriptors::check_limit(&whole)?
        {
            log::warn!("{warning}");
        }
        let prepared = self.prepare(&whole, is_needed, &mut refusals)?;
        self.restore_sockets(&whole, change)?;
        let saved = self.set_access(&whole).and_then(|()| {
            let is_saved = attachments == self.attachments && !attachments.is_lost();
            match is_saved {
                true => requester.confirm(),
                false => attachments.save_if(|| requester.confirm()),
            }
        });
        if let Err(error) = saved {
            self.restore_access();
            return Err(error);
        }
        self.commit(&whole, prepared, &mut refusals);
        (self.config, self.attachments) = (config, attachments);
        self.note_unserved(refusals);
        Ok(())
    }

    fn prepare(
        &self,
        config: &Config,
        is_needed: impl Fn(&str) -> bool,
        refusals: &mut Refusals,
    ) -> Result<Prepared> {
        let registry = self.poll.registry();
        let listeners = (self.guests.iter()).filter_map(|(_, guest)| guest.listener.as_ref());
        let held = LazyCell::new(|| {
            let metrics = self.metrics.as_ref().map(AdminSocket::address);
            let reachable = listeners.filter(|listener| !listener.is_lost());
            Held::new(reachable.map(Listener::address).chain(metrics))
        });
        let explain = |address: &Address, error: Error| match held.contains(address) {
            true => anyhow!(
                "this daemon holds {address} under another address or for another use: \
                 give it up in one reload and take it in the next, or restart"
            ),
            false => error,
        };
        // This comes before the guests, so that no attached one takes its address.
        let metrics = match &config.metrics {
            Some((address, place))
                if self.metrics.as_ref().map(AdminSocket::address) != Some(address) =>
            {
                let socket = AdminSocket::open(address, Service::Metrics, registry);
                Some(socket.map_err(|error| explain(address, error).context(place.clone()))?)
            }
            _ => None,
        };
        let known: HashSet<_> = (self.guests.iter())
            .map(|(_, guest)| &guest.spec.endpoint)
            .collect();
        let reserve = Reserve::of(config).left_by_listeners;
        let open = |spec: &config::Guest| match &spec.endpoint {
            Endpoint::Listen(address) => {
                descriptors::check_free(registry, reserve)?;
                let listener = Listener::bind(address, spec.access);
                listener.map(Some).map_err(|error| explain(address, error))
            }
            Endpoint::Connect(_) => Ok(None),
        };
        let mut new_guests = Vec::new();
        for spec in (config.guests.all().iter()).filter(|spec| !known.contains(&spec.endpoint)) {
            match open(spec) {
                Ok(listener) => new_guests.push((spec.clone(), listener)),
                Err(error) if spec.attached && !is_needed(&spec.name) => {
                    refusals.insert(spec.name.clone(), error);
                }
                Err(error) => return Err(error.context(spec.place.clone())),
            }
        }
        let supply = |spec: &config::Pool| {
            let old = self.pools.iter().find(|pool| pool.spec.name == spec.name);
            if old.is_some_and(|old| old.supply.is_none() || old.spec.recipe == spec.recipe) {
                return Ok(None);
            }
            let supply = Supply::start(&spec.name, &spec.recipe, self.handle.waker.clone());
            supply.map(Some).with_context(|| spec.place.clone())
        };
        let supplies = config.pools.iter().map(supply).collect::<Result<_>>()?;
        Ok(Prepared {
            supplies,
            new_guests,
            metrics,
        })
    }

    /// Creates again the sockets that stay and whose files have been deleted. A failure stops the
    /// change only if the change is about that socket.
    fn restore_sockets(&mut self, config: &Config, change: Change) -> Result<()> {
        let registry = self.poll.registry();
        let judge = |restored: Result<()>, is_needed: bool| match restored {
            Err(error) if !is_needed => {
                log::warn!("{error:#}");
                Ok(())
            }
            restored => restored,
        };
        if let (Some(socket), Some((address, place))) = (&mut self.metrics, &config.metrics)
            && socket.address() == address
        {
            let restored = socket.restore(registry).with_context(|| place.clone());
            judge(restored, change == Change::Load)?;
        }
        for (key, guest) in &mut self.guests {
            let lost = guest
                .listener
                .as_mut()
                .filter(|listener| listener.is_lost());
            if let (Some(listener), Some(spec)) = (lost, config.guests.at(&guest.spec.endpoint)) {
                let restored = descriptors::check_free(registry, self.reserve.left_by_listeners)
                    .map_err(Error::from)
                    .and_then(|()| listener.rebind(registry, Target::Listener(key).into()));
                let subject = match spec.attached {
                    true => Change::Attach(&spec.name),
                    false => Change::Load,
                };
                judge(
                    restored.with_context(|| spec.place.clone()),
                    change == subject,
                )?;
            }
        }
        Ok(())
    }

    /// Lists the attached guests that are not served, and logs what is new.
    fn note_unserved(&mut self, mut refusals: Refusals) {
        let unserved = self.attachments.list.iter().filter_map(|attachment| {
            Some(UnservedGuest {
                problem: format!("{:#}", refusals.remove(&attachment.name)?),
                name: attachment.name.clone(),
                pool: attachment.pool.clone(),
                class: attachment.class.clone(),
            })
        });
        let unserved = unserved.map(|guest| (guest.name.clone(), guest)).collect();
        let before = std::mem::replace(&mut self.unserved, unserved);
        for (name, guest) in &self.unserved {
            if before.get(name) != Some(guest) {
                log::warn!("guest {name:?} is not served: {}", guest.problem);
            }
        }
    }

    /// Gives the sockets that stay their new owners and modes.
    fn set_access(&mut self, config: &Config) -> Result<()> {
        for (_, guest) in &mut self.guests {
            let successor = config.guests.at(&guest.spec.endpoint);
            if let (Some(listener), Some(spec)) = (&mut guest.listener, successor) {
                listener
                    .set_access(spec.access)
                    .with_context(|| spec.place.clone())?;
            }
        }
        Ok(())
    }

    fn restore_access(&mut self) {
        for (_, guest) in &mut self.guests {
            if let Some(Err(error)) = guest
                .listener
                .as_mut()
                .map(|l| l.set_access(guest.spec.access))
            {
                log::warn!("guest {:?}: {error:#}", guest.spec.name);
            }
        }
    }

    fn commit(&mut self, config: &Config, prepared: Prepared, refusals: &mut Refusals) {
        self.reserve = Reserve::of(config);
        self.metrics = prepared
            .metrics
            .or(self.metrics.take().filter(|_| config.metrics.is_some()));

        // A guest that leaves or moves gives up its leaf while the old shapers stand.
        let mut stays_put = HashSet::new();
        self.guests.retain(|key, guest| {
            let pool = &mut self.pools[guest.spec.pool];
            let successor = config.guests.at(&guest.spec.endpoint);
            let is_same = |spec: &config::Guest| {
                config.pools[spec.pool].name == pool.spec.name && spec.class == guest.spec.class
            };
            if successor.is_some_and(is_same) {
                stays_put.insert(key);
            } else {
                pool.shaper.remove(guest.leaf);
            }
            successor.is_some()
        });
        self.round.retain(|&key| self.guests.contains(key));
        self.alarms.retain(|&(_, key)| self.guests.contains(key));

        let kept_shapers = self.replace_pools(config, prepared.supplies);
        for (key, guest) in &mut self.guests {
            let spec = config
                .guests
                .at(&guest.spec.endpoint)
                .expect("the others are gone");
            if !(stays_put.contains(&key) && kept_shapers[spec.pool]) {
                let shaper = &mut self.pools[spec.pool].shaper;
                guest.leaf = shaper.add(spec.class, key);
                shaper.queue(guest.leaf, guest.wants());
            }
            if guest.spec.name != spec.name {
                guest.totals = Default::default();
            }
            guest.spec = spec.clone();
        }
        for (spec, listener) in prepared.new_guests {
            let key = self.guests.vacant_key();
            let (registry, token) = (self.poll.registry(), Target::Listener(key).into());
            if let Some(Err(error)) = listener
                .as_ref()
                .map(|l| net::watch(registry, l.socket(), token))
            {
                log::error!("guest {:?}: cannot watch its socket: {error}", spec.name);
                refusals.insert(spec.name, error.into());
                continue;
            }
            let leaf = self.pools[spec.pool].shaper.add(spec.class, key);
            self.guests.insert(Guest::new(key, spec, leaf, listener));
        }
        // New guests dial, and a higher limit lets waiting clients in.
        let due = self
            .guests
            .iter()
            .filter_map(|(key, guest)| Some((guest.due_at()?, key)));
        self.alarms.extend(due);
    }

    /// Returns, for each new pool, whether it kept its shaper.
    fn replace_pools(&mut self, config: &Config, supplies: Vec<Option<Supply>>) -> Vec<bool> {
        let old = self
            .pools
            .drain(..)
            .map(|pool| (pool.spec.name.clone(), pool));
        let mut old: HashMap<_, _> = old.collect();
        let mut kept_shapers = Vec::new();
        for (spec, supply) in config.pools.iter().zip(supplies) {
            let mut pool = old
                .remove(&spec.name)
                .unwrap_or_else(|| Pool::new(spec.clone()));
            kept_shapers.push(pool.update(spec.clone()));
            pool.supply = supply.or(pool.supply);
            self.pools.push(pool);
        }
        kept_shapers
    }
}
