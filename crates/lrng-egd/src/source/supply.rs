//! The threads that keep a pool's bytes ready.
//!
//! One thread makes them ready, from the generator or straight from an outside source. A second
//! feeds the generator from an outside source, so that the generator goes on when that stalls.
//! While nothing is drawn, both wake only to check that their source still works. They end soon
//! after the [`Supply`] is dropped.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use lrng::Generator;
use lrng_core::EntropyBits;
use mio::Waker;
use zeroize::{Zeroize, Zeroizing};

use super::condition::Condition;
use super::inbox::{Digest, Inbox};
use super::{Batch, Outside, Ready, Recipe};
use crate::shaper::PLENTY;

/// Bytes generated at a time. A refill begins when there is room for as many.
const REFILL: usize = 32 * 1024;
const _: () = assert!(Ready::CAPACITY - REFILL > 2 * PLENTY && Batch::MAX_LEN <= REFILL);

/// The pause after an error.
const RETRY: Duration = Duration::from_secs(1);

/// A generator takes this many outside bytes after a refill: two seeds at the default rate.
const FEED: usize = 128;

/// The least and the most time between two feeds.
const FEED_PAUSE: Duration = Duration::from_millis(100);
const FEED_INTERVAL: Duration = Duration::from_secs(60);

/// How long the first refill waits for the first feed.
const FIRST_FEED: Duration = Duration::from_secs(1);

const POISONED: &str = "a thread of the pool panicked";

struct State {
    ready: Ready,
    inbox: Inbox,
    condition: Condition,
    refills: u64,
    /// Whether a thread sleeps until there is room for a refill.
    wants_room: bool,
    closed: bool,
}

/// Why a thread has woken.
enum Task {
    Refill,
    Check,
}

struct Shared {
    pool: String,
    state: Mutex<State>,
    changed: Condvar,
    waker: Arc<Waker>,
}

/// A running source.
pub(crate) struct Supply {
    shared: Arc<Shared>,
    generator: Option<Arc<Generator>>,
}

impl Supply {
    /// Starts the source of `pool`. It wakes `waker` whenever it adds to few ready bytes.
    pub(crate) fn start(pool: &str, recipe: &Recipe, waker: Arc<Waker>) -> Result<Self> {
        let (ready, mut condition) = (Ready::new(), Condition::default());
        condition.has_outside = recipe.origin().is_some();
        let state = State {
            ready,
            inbox: Inbox::new(),
            condition,
            refills: 0,
            wants_room: false,
            closed: false,
        };
        let shared = Shared {
            pool: pool.into(),
            state: state.into(),
            changed: Condvar::new(),
            waker,
        };
        let mut supply = Self {
            shared: shared.into(),
            generator: None,
        };
        match recipe.clone() {
            Recipe::Passed(origin, rate) => {
                supply.spawn(move |shared| shared.pass(Outside::passthrough(origin, rate)))?;
            }
            Recipe::Generated {
                profile,
                drng,
                outside,
            } => {
                let config = lrng::Config::new().profile(profile);
                let config = drng.into_iter().fold(config, lrng::Config::drng);
                let generator = Arc::new(Generator::new(config)?);
                supply.generator = Some(generator.clone());
                let is_fed = outside.is_some();
                if let Some((origin, rate)) = outside {
                    let (generator, outside) = (generator.clone(), Outside::new(origin, rate));
                    supply.spawn(move |shared| shared.feed(&generator, outside))?;
                } else {
                    // The first client finds bytes ready, and a generator that cannot seed is refused.
                    supply
                        .shared
                        .refill(&generator, &mut Zeroizing::new(vec![0; REFILL]))?;
                }
                supply.shared.note(&generator);
                supply.spawn(move |shared| shared.generate(&generator, is_fed))?;
            }
        }
        Ok(supply)
    }

    fn spawn(&self, job: impl FnOnce(&Shared) + Send + 'static) -> Result<()> {
        let shared = self.shared.clone();
        let thread = thread::Builder::new()
            .name("source".into())
            .spawn(move || job(&shared));
        thread.map(drop).context("cannot start a thread")
    }

    /// Lends the ready bytes, which do not change meanwhile.
    pub(crate) fn with_ready<T>(&self, draw: impl FnOnce(&mut Ready) -> T) -> T {
        let mut state = self.shared.lock();
        let drawn = draw(&mut state.ready);
        if state.wants_room && state.ready.room() >= REFILL {
            state.wants_room = false;
            self.shared.changed.notify_all();
        }
        drawn
    }

    /// Keeps a client's data for the generator, and returns whether there is one.
    pub(crate) fn add(&self, data: &[u8], credit: EntropyBits) -> bool {
        if self.generator.is_some() {
            self.shared.lock().inbox.add(data, credit);
        }
        self.generator.is_some()
    }

    pub(crate) fn condition(&self) -> Condition {
        self.shared.lock().condition.clone()
    }
}

impl Drop for Supply {
    fn drop(&mut self) {
        if let Ok(mut state) = self.shared.state.lock() {
            state.closed = true;
            state.ready.erase();
        }
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(POISONED)
    }

    /// Sleeps until `done` or for `limit`. This and the next return whether to go on.
    fn wait(&self, limit: Duration, mut done: impl FnMut(&mut State) -> bool) -> bool {
        let waits = |state: &mut State| !state.closed && !done(state);
        !self
            .changed
            .wait_timeout_while(self.lock(), limit, waits)
            .expect(POISONED)
            .0
            .closed
    }

    fn pause(&self, time: Duration) -> bool {
        self.wait(time, |_| false)
    }

    /// Sleeps until there is room for a refill, or for `limit`.
    fn wait_for_room(&self, limit: Duration) -> Option<Task> {
        let mut has_room = false;
        let goes_on = self.wait(limit, |state| {
            has_room = state.ready.room() >= REFILL;
            state.wants_room = !has_room;
            has_room
        });
        goes_on.then_some(if has_room { Task::Refill } else { Task::Check })
    }

    /// Makes as many of `bytes` ready as there is room for. Only a check can bring too many.
    fn store(&self, bytes: &[u8]) {
        let mut state = self.lock();
        let was_low = state.ready.len() < PLENTY;
        let len = bytes.len().min(state.ready.room());
        state.ready.push(&bytes[..len]);
        state.refills += 1;
        drop(state);
        self.changed.notify_all();
        if was_low && let Err(error) = self.waker.wake() {
            log::error!("pool {:?}: cannot wake the server: {error}", self.pool);
        }
    }

    /// Records an error or its end, and logs it if that is news.
    fn report(&self, slot: fn(&mut Condition) -> &mut Option<String>, error: Option<&Error>) {
        let error = error.map(|error| format!("{error:#}"));
        let before = std::mem::replace(slot(&mut self.lock().condition), error.clone());
        match error {
            _ if error == before => {}
            Some(error) => log::warn!("pool {:?}: {error}", self.pool),
            None => log::info!("pool {:?}: the source works again", self.pool),
        }
    }

    fn note(&self, generator: &Generator) {
        let status = generator.status();
        (self.lock().condition).note_generator(&status, Instant::now());
    }

    fn refill(&self, generator: &Generator, buffer: &mut [u8]) -> Result<()> {
        let mut digest = Digest::new([0; _]);
        let credit = self.lock().inbox.take(&mut digest, Instant::now());
        if let Some(credit) = credit {
            generator.add_entropy(&*digest, credit)?;
        }
        generator.fill(buffer)?;
        self.store(buffer);
        buffer.zeroize();
        Ok(())
    }

    fn generate(&self, generator: &Generator, is_fed: bool) {
        if is_fed {
            let was_tried = |c: &Condition| c.outside_bytes > 0 || c.outside_error.is_some();
            self.wait(FIRST_FEED, |state| was_tried(&state.condition));
        }
        let mut buffer = Zeroizing::new(vec![0; REFILL]);
        while let Some(task) = self.wait_for_room(Outside::CHECK_INTERVAL) {
            let error = match task {
                Task::Refill => self.refill(generator, &mut buffer).err(),
                // A draw makes the generator reseed when that is due, or say why it cannot serve.
                Task::Check => (generator.fill(&mut *Zeroizing::new([0])).err()).map(Error::from),
            };
            self.note(generator);
            self.report(|condition| &mut condition.generator_error, error.as_ref());
            if error.is_some() {
                self.pause(RETRY);
            }
        }
    }

    /// Hands a batch to `sink` if one comes, and keeps the pool's condition up to date. `fed` is
    /// the generator that has been credited with earlier batches.
    fn draw(
        &self,
        outside: &mut Outside,
        len: usize,
        fed: Option<&Generator>,
        sink: impl Fn(&Batch) -> Result<()>,
    ) -> usize {
        let (passed, failures) = (outside.passed(), outside.failures());
        let drawn = outside.read(len).and_then(|batch| match batch.bytes.len() {
            0 => Ok(0),
            len => sink(&batch).map(|()| len),
        });
        if matches!(drawn, Ok(0)) && outside.passed() == passed {
            return 0;
        }
        let len = *drawn.as_ref().unwrap_or(&0);
        // The source may have gone bad some time before a test could tell.
        let failed = outside.failures() > failures;
        if let Some(Err(error)) = fed
            .filter(|_| failed)
            .map(lrng::internal::added_entropy_failed)
        {
            log::error!(
                "pool {:?}: cannot void the source's credit: {error}",
                self.pool
            );
        }
        let mut state = self.lock();
        state.condition.outside_bytes = outside.passed();
        state.condition.health_failures = outside.failures();
        if failed {
            state.ready.erase();
        }
        drop(state);
        self.report(
            |condition| &mut condition.outside_error,
            drawn.as_ref().err(),
        );
        self.changed.notify_all();
        if drawn.is_err() {
            self.pause(if outside.has_failed() {
                Duration::MAX
            } else {
                RETRY
            });
        }
        len
    }

    fn pass(&self, mut outside: Outside) {
        while let Some(task) = self.wait_for_room(outside.time_to_check()) {
            let len = match task {
                Task::Refill => REFILL,
                Task::Check => outside.check_len(),
            };
            self.draw(&mut outside, len, None, |batch| {
                self.store(&batch.bytes);
                Ok(())
            });
        }
    }

    fn feed(&self, generator: &Generator, mut outside: Outside) {
        let add = |batch: &Batch| Ok(generator.add_entropy(&batch.bytes, batch.credit)?);
        let mut fed = 0;
        while !self.lock().closed {
            fed += self.draw(&mut outside, FEED, Some(generator), add);
            if fed >= FEED {
                fed = 0;
                self.watch_until_next_feed(generator, &mut outside);
            }
        }
    }

    /// Only checks the source, until there has been a refill or the feed interval is over.
    fn watch_until_next_feed(&self, generator: &Generator, outside: &mut Outside) {
        let (refills, feed_at) = (self.lock().refills, Instant::now() + FEED_INTERVAL);
        let was_refilled = |state: &mut State| state.refills != refills;
        self.pause(FEED_PAUSE);
        while self.wait(outside.time_to_check(), was_refilled) {
            if outside.time_to_check().is_zero() {
                self.draw(outside, outside.check_len(), Some(generator), |_| Ok(()));
            }
            if was_refilled(&mut self.lock()) || Instant::now() >= feed_at {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::inbox::PAUSE;
    use super::*;

    #[test]
    fn added_data_reseeds_the_generator_but_only_once_in_a_pause() {
        let poll = mio::Poll::new().unwrap();
        let waker = Waker::new(poll.registry(), mio::Token(0)).unwrap();
        let supply = Supply::start("p", &Recipe::default(), waker.into()).unwrap();
        let seeds = || supply.generator.as_ref().unwrap().status().seeds;
        let (before, started) = (seeds(), Instant::now());
        for _ in 0..20 {
            assert!(supply.add(b"x", EntropyBits::ZERO));
            supply.with_ready(|ready| ready.take(&mut vec![0; ready.len()]));
            let is_full = |state: &mut State| state.ready.room() < REFILL;
            supply.shared.wait(Duration::from_secs(60), is_full);
        }
        let reseeds = seeds() - before;
        // A busy machine only loosens the bound.
        let most = 1 + started.elapsed().div_duration_f64(PAUSE) as u64;
        assert!((1..=most).contains(&reseeds), "{reseeds} of {most}");
    }

    #[test]
    fn a_failure_voids_the_credit_that_the_generator_still_holds() {
        let poll = mio::Poll::new().unwrap();
        let waker = Waker::new(poll.registry(), mio::Token(0)).unwrap();
        let shared = Supply::start("p", &Recipe::default(), waker.into())
            .unwrap()
            .shared
            .clone();
        let generator = Generator::new(lrng::Config::new()).unwrap();
        for (device, credit) in [("/dev/urandom", 100), ("/dev/zero", 0)] {
            generator
                .add_entropy(&[7; 32], EntropyBits::new(100))
                .unwrap();
            let origin = super::super::Origin::Device(device.into());
            let mut outside = Outside::new(origin, Outside::DEFAULT_RATE);
            shared.draw(&mut outside, FEED, Some(&generator), |_| Ok(()));
            generator.reseed().unwrap();
            let sources = generator.status().sources;
            let pool = sources.iter().find(|source| source.name == "auxiliary");
            assert_eq!(pool.unwrap().credit.get(), credit, "{device}");
        }
    }
}
