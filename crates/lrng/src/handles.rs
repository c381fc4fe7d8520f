//! The generators as `rand_core` types.

use core::convert::Infallible;

use rand_core::{TryCryptoRng, TryRng};

use crate::root::Freshness;
use crate::{Error, Generator, SecretRng, thread};

/// A handle on the current thread's generator, for wherever `rand::rng()` is used.
///
/// ```
/// use rand::{Rng, seq::SliceRandom};
///
/// let mut rng = lrng::rng();
/// let id: u64 = rng.next_u64();
/// let mut deck: Vec<u8> = (0..52).collect();
/// deck.shuffle(&mut rng);
/// ```
#[inline]
#[must_use]
pub const fn rng() -> ThreadRng {
    ThreadRng(())
}

/// A handle, from [`rng`], on the buffered generator of whichever thread uses it.
///
/// It has no size and no state, so it can be copied, sent to other threads and kept across an
/// `.await`.
///
/// # Panics
///
/// A draw panics, with the cause, if the profile's sources give no full seed. Call
/// [`init`](crate::init) first to get that as an error.
///
/// # Security
///
/// - **Fork.** A child of `fork` or `clone` has no key, and seeds before its first byte.
/// - **Snapshots.** A restore is noticed at once if [`status`](crate::status) shows a snapshot
///   counter, or if you call [`notify_copied`](crate::notify_copied). It is noticed a little late
///   if [the kernel reports it](crate::Status::watches_kernel_reseeds). Otherwise up to 4 KiB for
///   each thread repeats in every copy. So make keys with [`fill`](crate::fill), and tokens with
///   [`SecretRng`].
/// - **Signals.** A handler may draw, and never gets the bytes of the call that it interrupted.
/// - **Memory disclosure.** Bytes are erased as they are served, and their key is gone before
///   that. Someone who reads the state learns the buffer and what follows until the next reseed.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadRng(());

impl ThreadRng {
    #[inline(always)]
    fn bytes(out: &mut [u8]) {
        if !thread::take(out) {
            Self::refill(out);
        }
    }

    #[inline(always)]
    fn word<const LEN: usize>() -> [u8; LEN] {
        let mut word = [0; LEN];
        if thread::take(&mut word) {
            word
        } else {
            Self::refill_word()
        }
    }

    /// Has its own array, so that the fast path's can stay in a register.
    #[cold]
    #[inline(never)]
    fn refill_word<const LEN: usize>() -> [u8; LEN] {
        let mut word = [0; LEN];
        Self::refill(&mut word);
        let served = word;
        zeroize::Zeroize::zeroize(&mut word);
        served
    }

    #[inline(never)]
    fn refill(out: &mut [u8]) {
        if let Err(error) = thread::fill(out, Freshness::Cpu) {
            panic!("lrng cannot give random bytes: {error}");
        }
    }
}

impl TryRng for ThreadRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(u32::from_ne_bytes(Self::word()))
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from_ne_bytes(Self::word()))
    }

    #[inline]
    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        Self::bytes(out);
        Ok(())
    }
}

impl TryCryptoRng for ThreadRng {}

/// [`fill`](crate::fill) as a `rand_core` type, for wherever `SysRng` (once `OsRng`) is used.
///
/// ```
/// use rand::{SeedableRng, rngs::StdRng};
///
/// let seeded = StdRng::try_from_rng(&mut lrng::FreshRng)?;
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Security
///
/// As for [`fill`](crate::fill).
#[derive(Clone, Copy, Debug, Default)]
pub struct FreshRng;

impl FreshRng {
    fn fill(&self, out: &mut [u8]) -> Result<(), Error> {
        crate::fill(out)
    }
}

/// Implements one version's fallible traits over the type's own `fill`.
macro_rules! fallible {
    ($rng:ty, $try_rng:path, $try_crypto:path) => {
        impl $try_rng for $rng {
            type Error = Error;

            fn try_next_u32(&mut self) -> Result<u32, Error> {
                let mut word = [0; 4];
                self.fill(&mut word).map(|()| u32::from_ne_bytes(word))
            }

            fn try_next_u64(&mut self) -> Result<u64, Error> {
                let mut word = [0; 8];
                self.fill(&mut word).map(|()| u64::from_ne_bytes(word))
            }

            fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Error> {
                self.fill(out)
            }
        }

        impl $try_crypto for $rng {}
    };
}

fallible!(FreshRng, TryRng, TryCryptoRng);
fallible!(Generator, TryRng, TryCryptoRng);
fallible!(&Generator, TryRng, TryCryptoRng);

#[cfg(feature = "rand_core_09")]
mod v09 {
    use rand_core::Rng;
    use rand_core_09::{CryptoRng, RngCore, TryCryptoRng, TryRngCore};

    use super::{Error, FreshRng, Generator, SecretRng, ThreadRng};

    macro_rules! infallible {
        ($($rng:ty),+) => {$(
            impl RngCore for $rng {
                #[inline]
                fn next_u32(&mut self) -> u32 {
                    Rng::next_u32(self)
                }

                #[inline]
                fn next_u64(&mut self) -> u64 {
                    Rng::next_u64(self)
                }

                #[inline]
                fn fill_bytes(&mut self, out: &mut [u8]) {
                    Rng::fill_bytes(self, out);
                }
            }

            impl CryptoRng for $rng {}
        )+};
    }

    infallible!(ThreadRng, SecretRng);

    fallible!(FreshRng, TryRngCore, TryCryptoRng);
    fallible!(Generator, TryRngCore, TryCryptoRng);
    fallible!(&Generator, TryRngCore, TryCryptoRng);
}

/// This version has one trait for both kinds, whose other methods panic as `OsRng`'s do.
#[cfg(feature = "rand_core_06")]
mod v06 {
    use core::num::NonZeroU32;

    use rand_core::{Rng, TryRng, UnwrapErr};
    use rand_core_06::{CryptoRng, Error, RngCore};

    use super::{FreshRng, Generator, SecretRng, ThreadRng};

    /// Without its `std` feature, that version's error is only a number.
    const FAILED: NonZeroU32 = NonZeroU32::new(Error::CUSTOM_START).unwrap();

    macro_rules! implement {
        ($($rng:ty),+) => {$(
            impl RngCore for $rng {
                #[inline]
                fn next_u32(&mut self) -> u32 {
                    UnwrapErr(self).next_u32()
                }

                #[inline]
                fn next_u64(&mut self) -> u64 {
                    UnwrapErr(self).next_u64()
                }

                #[inline]
                fn fill_bytes(&mut self, out: &mut [u8]) {
                    UnwrapErr(self).fill_bytes(out);
                }

                fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Error> {
                    TryRng::try_fill_bytes(self, out).map_err(|_| FAILED.into())
                }
            }

            impl CryptoRng for $rng {}
        )+};
    }

    implement!(ThreadRng, SecretRng, FreshRng, Generator, &Generator);
}
