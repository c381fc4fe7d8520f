//! An outside source behind the core's health tests, with each byte as one sample.

use std::fmt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use lrng_core::health::{Health, STARTUP_SAMPLES};
use lrng_core::internal::Escrow;
use lrng_core::{EntropyBits, Rate};
use zeroize::{Zeroize, Zeroizing};

use super::Origin;
use super::link::{Delivery, Link};
use super::reader::{Order, Reader};
use super::watchdog::{self, Watchdog};

/// The most bytes of one read.
const MAX_READ: usize = 4096;

/// The least bytes that a check asks for: enough for the repetition count test at the default rate.
const CHECK_READ: usize = 64;

/// The time that any read is given, however long the source has been silent.
const MIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The error of a source that is there but gives no bytes.
#[derive(Clone, Copy, Debug)]
pub enum Stall {
    /// It has given nothing for [`Outside::TIMEOUT`].
    Silent,
    /// It is a FIFO that no process has open for writing.
    NoWriter,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Silent => write!(
                f,
                "it has given nothing for {} s",
                Outside::TIMEOUT.as_secs()
            ),
            Self::NoWriter => f.write_str("it has no writer"),
        }
    }
}

impl std::error::Error for Stall {}

/// Bytes that passed the health tests, erased when dropped.
pub struct Batch {
    /// The bytes, as the source gave them.
    pub bytes: Zeroizing<Vec<u8>>,
    /// What they earned.
    pub credit: EntropyBits,
}

impl Batch {
    /// The most bytes of one batch: a read, after a start-up test that was all but over.
    pub const MAX_LEN: usize = MAX_READ + STARTUP_SAMPLES as usize;
}

const _: () = assert!(Escrow::LOOKAHEAD <= STARTUP_SAMPLES);

/// Reads a device, a FIFO or an EGD server, and opens it again after an error or a hang.
pub struct Outside {
    origin: Origin,
    reader: Option<Reader>,
    watchdog: Watchdog,
    /// Whether the source hangs, so that the next read opens it again.
    hangs: bool,
    escrow: Escrow,
    /// The bytes that the escrow has not released yet. It never outgrows its allocation.
    held: Zeroizing<Vec<u8>>,
    /// How many of those came during a start-up test that has not passed yet.
    unproven: usize,
    passed: u64,
    failures: u64,
}

impl Outside {
    /// The entropy in each byte, unless the user names a rate: half of what a byte can hold.
    pub const DEFAULT_RATE: Rate = Rate::new(4, 1).unwrap();

    /// A source that is read for this long and gives nothing has hung.
    pub const TIMEOUT: Duration = watchdog::TIMEOUT;

    /// The time between two checks of a working source.
    pub(crate) const CHECK_INTERVAL: Duration = watchdog::INTERVAL;

    /// A reader that opens `origin` when it is first read. `rate` sets the tests' cutoffs too.
    ///
    /// It holds the newest bytes back until more have passed the tests, so that nothing which the
    /// source gave just before a failure is credited.
    pub fn new(origin: Origin, rate: Rate) -> Self {
        Self::with(origin, Escrow::new(rate, Escrow::LOOKAHEAD))
    }

    /// A reader that holds nothing back after its start-up test, for bytes that are not credited.
    pub(crate) fn passthrough(origin: Origin, rate: Rate) -> Self {
        Self::with(origin, Escrow::new(rate, 0))
    }

    fn with(origin: Origin, escrow: Escrow) -> Self {
        Self {
            origin,
            reader: None,
            watchdog: Watchdog::new(Instant::now()),
            hangs: false,
            escrow,
            held: Zeroizing::new(Vec::with_capacity(Batch::MAX_LEN)),
            unproven: 0,
            passed: 0,
            failures: 0,
        }
    }

    /// Reads up to `len` bytes, for about a second at most unless the source hangs.
    ///
    /// The batch is empty if nothing came, and during a start-up test, whose bytes come later.
    /// A failed health test is an error, and every byte that was still held is erased.
    pub fn read(&mut self, len: usize) -> Result<Batch> {
        let read = self.try_read(len);
        if read.is_err() {
            self.watchdog = Watchdog::new(Instant::now());
        }
        if self.has_failed() {
            self.reader = None;
        }
        read.with_context(|| format!("source {:?}", self.origin.to_string()))
    }

    /// The time until the source must be read to see whether it still works, even if its bytes are
    /// not needed. While this is zero, go on reading [`check_len`](Self::check_len) bytes.
    pub fn time_to_check(&self) -> Duration {
        (self.watchdog.check_at()).saturating_duration_since(Instant::now())
    }

    /// The bytes that the next read of a check should ask for.
    pub fn check_len(&self) -> usize {
        (self.watchdog.wanted()).clamp(CHECK_READ as u64, MAX_READ as u64) as usize
    }

    /// How many bytes have passed the health tests.
    pub(crate) fn passed(&self) -> u64 {
        self.passed
    }

    /// How many health tests have failed.
    pub(crate) fn failures(&self) -> u64 {
        self.failures
    }

    /// Whether the source failed permanently, so that every read fails.
    pub fn has_failed(&self) -> bool {
        self.escrow.health() == Health::Failed
    }

    fn try_read(&mut self, len: usize) -> Result<Batch> {
        if self.has_failed() {
            bail!("it failed a health test permanently");
        }
        let order = Order {
            len: len.clamp(1, MAX_READ),
            reopen: std::mem::take(&mut self.hangs),
        };
        let delivery = self.fetch(order)?;
        let now = Instant::now();
        let Some(delivery) = delivery.filter(|delivery| !delivery.bytes.is_empty()) else {
            self.hangs = self.watchdog.time_left(now).is_zero();
            return match self.hangs {
                true => Err(Stall::Silent.into()),
                false => self.test(&[]),
            };
        };
        self.watchdog.note_bytes(delivery.bytes.len() as u64);
        let batch = self.test(&delivery.bytes)?;
        // A check goes on through a start-up test, so that a recovery is seen too.
        if self.escrow.health() == Health::Healthy {
            self.watchdog.try_end_check(delivery.backlog, now);
        }
        Ok(batch)
    }

    /// Gives `None` if the source blocks.
    fn fetch(&mut self, order: Order) -> Result<Option<Delivery>> {
        let timeout = self.watchdog.time_left(Instant::now()).max(MIN_TIMEOUT);
        if self.reader.is_none() {
            let mut link = Link::new(self.origin.clone());
            self.reader = Reader::start(&self.origin, move |order| link.read(order))?;
        }
        let Some(reader) = &mut self.reader else {
            thread::sleep(MIN_TIMEOUT);
            return Ok(None);
        };
        reader.read(order, timeout)
    }

    fn test(&mut self, bytes: &[u8]) -> Result<Batch> {
        let release = self.escrow.add(bytes).map_err(|failure| {
            (self.failures, self.unproven) = (self.failures + 1, 0);
            self.held.zeroize();
            anyhow!("{failure}")
        })?;
        self.unproven += bytes.len();
        if self.escrow.health() == Health::Healthy {
            self.passed += std::mem::take(&mut self.unproven) as u64;
        }
        self.held.extend_from_slice(bytes);
        let bytes = Zeroizing::new(self.held.drain(..release.len).collect());
        self.held.spare_capacity_mut().zeroize();
        Ok(Batch {
            bytes,
            credit: release.credit,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outside() -> Outside {
        Outside::passthrough(Origin::Device("/dev/zero".into()), Outside::DEFAULT_RATE)
    }

    /// Noise in which no byte is zero or repeats its neighbour. Each length has its own.
    fn lively(len: usize) -> Vec<u8> {
        let (mut rng, mut byte) = (fastrand::Rng::with_seed(len as u64), 0);
        let next = |_| {
            byte = (byte + rng.u16(1..255)) % 255;
            byte as u8 + 1
        };
        (0..len).map(next).collect()
    }

    #[test]
    fn start_up_bytes_are_held_back_and_then_all_released() {
        let (mut outside, data) = (outside(), lively(1100));
        assert!(outside.test(&data[..1023]).unwrap().bytes.is_empty());
        let batch = outside.test(&data[1023..]).unwrap();
        assert_eq!(*batch.bytes, data);
        assert_eq!(batch.credit.get(), 4 * 1100);
    }

    #[test]
    fn bytes_that_were_thrown_away_earn_nothing() {
        let mut outside = outside();
        outside.test(&lively(2000)).unwrap();
        assert!(outside.test(&[vec![0; 10], lively(1000)].concat()).is_err());
        let batch = outside.test(&lively(100)).unwrap();
        assert_eq!((batch.bytes.len(), batch.credit.get()), (100, 400));
        assert_eq!(outside.failures(), 1);
    }

    #[test]
    fn a_constant_device_fails_for_good() {
        let mut outside = outside();
        let error = format!("{:#}", outside.read(64).err().unwrap());
        assert!(
            error.contains("permanent failure of the repetition count"),
            "{error}"
        );
        assert!(outside.has_failed() && outside.read(64).is_err());
    }
}
