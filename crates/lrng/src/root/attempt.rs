//! The core's seeding procedure, with this host's locks around its three steps.
//!
//! One thread at a time has the turn to seed. It takes the lock of the secrets to begin and to
//! finish, and asks the sources in between. Other threads that need a seed wait until the turn is
//! over, and then use the seed that it brought, or share its error.
//!
//! The turn blocks the thread's signals. So a seed that waits long for jitter is gathered over
//! several turns, and any thread may go on with it.

use lrng_core::internal::{self, SourceSet};
use lrng_core::{Seed, Trigger};

use super::depth::Inside;
use super::{Depth, Root, Secrets, Seeder};
use crate::sys::{self, Held, Stack, os, scrubbed};
use crate::{Error, SeedLevel, process};

/// How a call for the turn ended.
enum Turn<R> {
    Served(R),
    /// This thread had the turn, and must look again whether a seed is due.
    Unserved,
    /// Another thread had it.
    Waited,
}

impl Root {
    /// Runs `work` under the lock on a fully seeded DRNG, after a seeding attempt if one is due.
    /// With a `demand`, the attempt is always made, and `work` runs only if its seed counts.
    pub(crate) fn seeded<R>(
        &self,
        demand: Option<Trigger>,
        mut work: impl FnMut(&mut Secrets) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mut attempts_before_wait = None;
        loop {
            let mut attempts = 0;
            let served = self.lock(|secrets| {
                secrets.self_test_if_due(self)?;
                secrets.follow_kernel(self)?;
                if demand.is_none() && secrets.due().is_none() {
                    return work(secrets).map(Some);
                }
                attempts = secrets.ledger.attempts;
                let another_tried = attempts_before_wait.is_some_and(|before| before != attempts);
                match secrets.ledger.problem {
                    Some(error) if another_tried && !secrets.is_full() => Err(error),
                    _ => Ok(None),
                }
            })?;
            if let Some(result) = served {
                return Ok(result);
            }
            let turn = self.take_turn(demand, &mut work);
            self.announce();
            attempts_before_wait = match turn? {
                Turn::Served(result) => return Ok(result),
                Turn::Unserved => None,
                Turn::Waited => Some(attempts),
            };
        }
    }

    fn take_turn<R>(
        &self,
        demand: Option<Trigger>,
        work: &mut impl FnMut(&mut Secrets) -> Result<R, Error>,
    ) -> Result<Turn<R>, Error> {
        if self.config.os.is_none() {
            os::await_kernel();
        }
        let Some(mut turn) = Depth::Sources.lock_or_wait(&self.seeder)? else {
            return Ok(Turn::Waited);
        };
        Ok(match self.gather(&mut turn, demand)? {
            true => self
                .finish_and_work(&mut turn.held, demand, work)?
                .map_or(Turn::Unserved, Turn::Served),
            false => Turn::Unserved,
        })
    }

    /// Begins an attempt or goes on with one, and returns whether its seed is complete.
    #[inline(never)]
    fn gather(
        &self,
        turn: &mut Inside<'_, Seeder>,
        demand: Option<Trigger>,
    ) -> Result<bool, Error> {
        let request = self.lock(|secrets| {
            let trigger = secrets.due().max(demand);
            Ok(trigger.map(|trigger| secrets.seeding.request(&secrets.state, trigger)))
        })?;
        // Whoever had the turn before may have seeded.
        let Some(request) = &request else {
            return Ok(false);
        };
        // Only the thread whose turn it is takes this lock, so it is free.
        let mut memory = (self.jitter_memory.try_lock(&turn.depth.signals)).unwrap_or(None);
        let memory = memory.as_mut().map(Held::bytes);
        let gather = |seeder: &mut Seeder| Ok(seeder.gather(self, request, memory));
        let complete = turn.held.run(Stack::Root, || Ok(Seeder::new(self)), gather);
        complete.unwrap_or(Ok(false))
    }

    #[inline(never)]
    fn finish_and_work<R>(
        &self,
        turn: &mut Held<'_, Seeder>,
        demand: Option<Trigger>,
        work: &mut impl FnMut(&mut Secrets) -> Result<R, Error>,
    ) -> Result<Option<R>, Error> {
        self.lock(|secrets| {
            secrets.self_test_if_due(self)?;
            // After a fork there is none, since the parent has that seed too.
            let Some(seed) = turn.value().and_then(Seeder::seed) else {
                return Ok(None);
            };
            let was_full = secrets.is_full();
            let shortfall = self.finish(secrets, seed)?;
            // A level that has just fallen needs a first seed, which this attempt did not aim at.
            if secrets.due() == Some(Trigger::Copied) || was_full && !secrets.is_full() {
                return Ok(None);
            }
            secrets.ledger.attempts += 1;
            match shortfall {
                Some(error) if demand.is_some() || !secrets.is_full() => Err(error),
                _ => work(secrets).map(Some),
            }
        })
    }

    /// Seeds the DRNG, and returns why the seed did not count if it had to.
    fn finish(&self, secrets: &mut Secrets, seed: &mut Seed) -> Result<Option<Error>, Error> {
        let Secrets {
            seeding,
            state,
            drng,
            events,
            ledger,
            ..
        } = secrets;
        let finish = || internal::finish(seeding, seed, events, state, drng, sys::uptime());
        let report = scrubbed(Stack::Root, finish)
            .map_err(|error| *ledger.problem.insert(Error::from_core(error)))?;
        events.set_fully_seeded(state.level() == SeedLevel::Full);
        self.failed.note(&report);
        // A thread's seed may rest on a source that the root's newer one does not.
        if report.failed != SourceSet::EMPTY {
            process::advance_generation();
        }
        let shortfall = crate::Shortfall::of(&report, &self.config).map(Error::NotSeeded);
        ledger.record(&report, shortfall);
        Ok(shortfall)
    }
}
