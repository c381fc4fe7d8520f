//! A generator for one secret that takes many draws, such as a token.
//!
//! One `fill` gives it a short stock of bytes and a seed. Most secrets need only the stock. A
//! longer one goes on from a DRNG of the process's kind, which is made from the seed.

use core::convert::Infallible;
use core::fmt;

use lrng_core::drng::{BuiltinDrng, CHAIN_SEED_LEN, MAX_REQUEST};
use lrng_core::self_test;
use lrng_simd::Aes256;
use rand_core::{TryCryptoRng, TryRng};
use zeroize::Zeroize;

use crate::root::{Mark, Root, Witness};
use crate::{AesKernel, Drng, DrngKind, Error, process, thread};

/// `rand` takes 4 bytes for each character of a token, so this is enough for about 50.
const STOCK: usize = 256 - CHAIN_SEED_LEN;

/// An infallible generator for one secret. One [`fill`](crate::fill) seeds it, and it is erased
/// when it is dropped.
///
/// ```
/// use rand::distr::{Alphanumeric, SampleString};
///
/// let token = Alphanumeric.sample_string(&mut lrng::SecretRng::new()?, 32);
/// # assert_eq!(token.len(), 32);
/// # Ok::<(), lrng::Error>(())
/// ```
///
/// # Panics
///
/// Only a copy of the process can panic, if it needs a `fill` of its own and that fails.
///
/// # Security
///
/// Make a new one for each secret. Each then differs between copies of a virtual machine as `fill`
/// does, whereas one that exists when the snapshot is taken can repeat. It does take a new `fill`
/// in a forked child, and after [`notify_copied`](crate::notify_copied).
///
/// Bytes are erased as they are served. The rest is on the heap until the drop, so it appears in
/// core dumps, and a signal handler must not make one.
pub struct SecretRng(Box<State>);

/// The DRNG of a long secret, and the AES implementation that it would use.
type Expander = (BuiltinDrng<Aes256>, AesKernel);

/// It is boxed so that moving the generator leaves no copy behind.
struct State {
    /// The seed and then the stock, which is served from its end.
    bytes: [u8; CHAIN_SEED_LEN + STOCK],
    /// The stock's unserved bytes.
    left: usize,
    /// Made when the first stock runs out. The seed is erased then.
    drng: Option<Box<Option<Expander>>>,
    /// The root that the `fill` came from.
    root: &'static Root,
    /// [`Mark::NONE`] means that there is no usable seed, and each draw is then a `fill` of its own.
    /// That is so after a failed seed, and within the building of the root, when a fork would go
    /// unnoticed.
    mark: Mark,
    /// Stands in for the mark in the draw of a word.
    witness: Option<Witness<'static>>,
}

impl SecretRng {
    /// Takes one [`fill`](crate::fill).
    ///
    /// # Errors
    ///
    /// Fails if that does.
    #[inline]
    pub fn new() -> Result<Self, Error> {
        let mut state = State::unseeded();
        state.seed()?;
        Ok(Self(state))
    }

    #[inline(always)]
    fn word<const LEN: usize>(&mut self) -> [u8; LEN] {
        let mut word = [0; LEN];
        match self.0.take(&mut word) && self.0.witness.as_ref().is_some_and(Witness::holds) {
            true => word,
            false => self.long_word(),
        }
    }

    /// Has its own array, so that the fast path's can stay in a register.
    #[cold]
    #[inline(never)]
    fn long_word<const LEN: usize>(&mut self) -> [u8; LEN] {
        let mut word = [0; LEN];
        self.0.fill(&mut word);
        let served = word;
        word.zeroize();
        served
    }
}

impl State {
    /// This has a frame of its own, so that the room for a `State` is free again during the `fill`.
    #[inline(never)]
    fn unseeded() -> Box<Self> {
        Box::new(Self {
            bytes: [0; _],
            left: 0,
            drng: None,
            root: process::root(),
            mark: Mark::NONE,
            witness: None,
        })
    }

    /// Starts over from a new `fill`, which counts only if the mark is the same before and after it.
    /// The first `fill` of a process changes the mark, and so is made twice.
    #[inline]
    fn seed(&mut self) -> Result<(), Error> {
        (self.left, self.drng, self.root) = (0, None, process::root());
        (self.mark, self.witness) = (Mark::NONE, None);
        let mut mark = self.root.mark_in_this_process();
        loop {
            crate::fill(&mut self.bytes)?;
            if core::mem::replace(&mut mark, self.root.mark_in_this_process()) == mark {
                break;
            }
        }
        if mark != Mark::NONE {
            (self.left, self.mark, self.witness) = (STOCK, mark, self.root.witness(mark));
        }
        Ok(())
    }

    /// Fills `out` from the stock, if that holds enough.
    #[inline(always)]
    fn take(&mut self, out: &mut [u8]) -> bool {
        let from = self.left.wrapping_sub(out.len());
        // For a length that the compiler knows, this is one comparison.
        if STOCK.checked_sub(out.len()).is_none_or(|most| from > most) {
            return false;
        }
        let served = &mut self.bytes[CHAIN_SEED_LEN + from..][..out.len()];
        out.copy_from_slice(served);
        served.fill(0);
        self.left = from;
        true
    }

    /// Looks for a copy after producing the bytes, which also catches a fork in a signal handler.
    fn try_fill(&mut self, out: &mut [u8]) -> Result<(), Error> {
        loop {
            if self.mark == Mark::NONE {
                return crate::fill(out);
            }
            if !self.take(out) {
                self.expand(out)?;
            }
            if self.root.mark_in_this_process() == self.mark {
                return Ok(());
            }
            self.seed()?;
        }
    }

    fn fill(&mut self, out: &mut [u8]) {
        if let Err(error) = self.try_fill(out) {
            out.fill(0);
            panic!("lrng cannot give random bytes: {error}");
        }
    }

    /// Fills `out` and a new stock from the DRNG.
    #[cold]
    fn expand(&mut self, out: &mut [u8]) -> Result<(), Error> {
        let builtin = self.root.builtin_drng();
        // A user's DRNG has only the root's instance. The root tests every other kind itself.
        let (root, kind) = (self.root, builtin.unwrap_or(DrngKind::ChaCha20));
        let place = self.drng.get_or_insert_with(Box::default);
        let is_new = place.is_none();
        if is_new {
            thread::on_own_stack(&mut || make_drng(place, root, kind))?;
        }
        let (drng, kernel) = (**place).as_mut().expect("it was made above");
        let (seed, stock) = self.bytes.split_at_mut(CHAIN_SEED_LEN);
        let served = thread::run_drng(drng.kind(), *kernel, &mut || {
            if is_new {
                if builtin.is_none() {
                    self_test::drng(drng)?;
                }
                drng.seed(seed)?;
                seed.zeroize();
            }
            (out.chunks_mut(MAX_REQUEST)).try_for_each(|chunk| drng.generate(chunk, &[]))?;
            Ok(drng.generate(stock, &[])?)
        });
        // A DRNG that has failed may have no seed, and must not serve a caller that tries again.
        served.inspect_err(|_| (self.drng, self.mark, self.witness) = (None, Mark::NONE, None))?;
        self.left = STOCK;
        Ok(())
    }
}

/// A DRNG is copied several times on its way to the heap, which takes more stack than a draw may.
#[inline(never)]
fn make_drng(place: &mut Option<Expander>, root: &Root, kind: DrngKind) -> Result<(), Error> {
    let aes = root.aes()?;
    let kernel = aes.kernel();
    *place = Some((BuiltinDrng::chained(kind, aes), kernel));
    Ok(())
}

impl Drop for State {
    #[inline]
    fn drop(&mut self) {
        self.bytes.fill(0);
        zeroize::optimization_barrier(&self.bytes);
    }
}

impl TryRng for SecretRng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(u32::from_ne_bytes(self.word()))
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(u64::from_ne_bytes(self.word()))
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        self.0.fill(out);
        Ok(())
    }
}

impl TryCryptoRng for SecretRng {}

impl fmt::Debug for SecretRng {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretRng").finish_non_exhaustive()
    }
}
