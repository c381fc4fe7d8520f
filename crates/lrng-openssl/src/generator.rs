//! What each call of provider-rand(7) asks of lrng.
//!
//! A context holds no key and no buffer. Each request goes to the process's generator, which is
//! what notices a fork or a restore. OpenSSL's primary, public and private generators thus differ
//! only in their counts, and a context never draws from its parent. Data from the caller is mixed
//! in with no credit, even if the caller calls it entropy.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use zeroize::Zeroizing;

use crate::failure::Failure;
use crate::provider::Provider;

/// The security strength in bits.
pub const STRENGTH: u32 = 256;
const STRENGTH_BYTES: usize = STRENGTH as usize / 8;

/// The algorithms that the provider offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    /// `LRNG`, which takes the place of OpenSSL's DRBGs.
    Generator,
    /// `LRNG-SEED`, which seeds them. Its seeds always come from a reseed of their own.
    SeedSource,
}

/// The values of `EVP_RAND_get_state`.
pub enum State {
    Uninitialised = 0,
    Ready = 1,
    Error = 2,
}

/// What one request must meet, and what it mixes in.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub strength: u32,
    pub prediction_resistance: bool,
    pub additional: &'a [u8],
}

/// The state of one `EVP_RAND_CTX`.
pub struct Generator<'a> {
    pub provider: &'a Provider,
    algorithm: Algorithm,
    instantiated: AtomicBool,
    /// Counts instantiations and reseeds. A child DRBG reseeds when it sees a change.
    pub reseeds: AtomicU32,
    /// Counts the requests that were served, which shows whether `RAND_bytes` comes this way.
    pub requests: AtomicU32,
}

impl<'a> Generator<'a> {
    pub fn new(provider: &'a Provider, algorithm: Algorithm) -> Self {
        Self {
            provider,
            algorithm,
            instantiated: AtomicBool::new(false),
            reseeds: AtomicU32::new(0),
            requests: AtomicU32::new(0),
        }
    }

    pub fn instantiate(&self, request: Request<'_>) -> Result<(), Failure> {
        check_strength(request.strength)?;
        // If a seed source fails here, OpenSSL 3 silently seeds from the operating system instead.
        // So it is first tried when a seed is asked for, where a failure reaches the program.
        if self.algorithm == Algorithm::Generator {
            self.probe()?;
        }
        if request.prediction_resistance || !request.additional.is_empty() {
            self.provider.start()?;
            mix(request.additional)?;
        }
        if request.prediction_resistance {
            reseed_at_full_strength()?;
        }
        self.reseeds.fetch_add(1, Relaxed);
        self.instantiated.store(true, Relaxed);
        Ok(())
    }

    pub fn uninstantiate(&self) {
        self.instantiated.store(false, Relaxed);
    }

    #[inline]
    pub fn is_instantiated(&self) -> bool {
        self.instantiated.load(Relaxed)
    }

    pub fn state(&self) -> State {
        match self.is_instantiated() {
            false => State::Uninitialised,
            true => self.probe().map_or(State::Error, |()| State::Ready),
        }
    }

    /// Does all that `request` asks for before its first byte.
    #[inline]
    pub fn prepare(&self, request: Request<'_>) -> Result<(), Failure> {
        self.begin(request)?;
        if request.prediction_resistance {
            reseed_at_full_strength()?;
        }
        Ok(())
    }

    /// Serves a request that has been [prepared](Self::prepare).
    #[inline]
    pub fn generate(&self, out: &mut [u8]) -> Result<(), Failure> {
        lrng::fill(out)?;
        // A context that threads share is locked, so the addition need not be one step.
        let served = self.requests.load(Relaxed);
        self.requests.store(served.wrapping_add(1), Relaxed);
        Ok(())
    }

    pub fn reseed(&self, entropy: &[u8], request: Request<'_>) -> Result<(), Failure> {
        self.begin(request)?;
        mix(entropy)?;
        match request.prediction_resistance {
            true => reseed_at_full_strength()?,
            false => lrng::reseed()?,
        }
        self.reseeds.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Fills `out` with a seed for a child DRBG. Here the request's strength is the entropy that
    /// the seed must hold, which may be more than one state of lrng's DRNG has.
    pub fn seed(&self, out: &mut [u8], request: Request<'_>) -> Result<(), Failure> {
        let strength = request.strength.min(STRENGTH);
        self.begin(Request {
            strength,
            ..request
        })?;
        let live = request.prediction_resistance || self.algorithm == Algorithm::SeedSource;
        match live || request.strength > STRENGTH {
            true => lrng::fill_prediction_resistant(out)?,
            false => lrng::fill(out)?,
        }
        self.provider.seeds_given.fetch_add(1, Relaxed);
        Ok(())
    }

    #[inline]
    fn begin(&self, request: Request<'_>) -> Result<(), Failure> {
        if !self.is_instantiated() {
            return Err(Failure::NotInstantiated);
        }
        check_strength(request.strength)?;
        self.provider.start()?;
        mix(request.additional)
    }

    /// Finds out whether lrng can serve, by drawing a byte.
    fn probe(&self) -> Result<(), Failure> {
        self.provider.start()?;
        Ok(lrng::fill(&mut [0])?)
    }
}

#[inline]
fn check_strength(asked: u32) -> Result<(), Failure> {
    match asked <= STRENGTH {
        true => Ok(()),
        false => Err(Failure::Strength(asked)),
    }
}

#[inline]
fn mix(data: &[u8]) -> Result<(), Failure> {
    match data {
        [] => Ok(()),
        _ => Ok(lrng::add_data(data)?),
    }
}

/// Makes every thread's next byte depend on [`STRENGTH`] bits of new entropy.
///
/// A plain reseed counts with half of that. A prediction-resistant draw takes as much as it gives,
/// but only into the root, and the reseed after it hands the root's new state on to the threads.
#[cold]
fn reseed_at_full_strength() -> Result<(), lrng::Error> {
    lrng::fill_prediction_resistant(&mut *Zeroizing::new([0; STRENGTH_BYTES]))?;
    lrng::reseed()
}
