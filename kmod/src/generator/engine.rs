// SPDX-License-Identifier: GPL-2.0

//! The algorithm behind a node's DRNG: one of the core's, or one of the kernel crypto API (paper 2.11).
//! Each CPU's DRNG follows its node's choice among the core's.

use kernel::{prelude::*, str::CString};
use lrng_core::drng::{AesBackend, DrngError, DrngKind};
use lrng_core::{self_test, Drng, Policy};
use zeroize::Zeroizing;

use super::{aes::KernelAes, key_erasure::KeyErasure, refuse};
use crate::os::crypto_api::CryptoRng;
use crate::os::memory::{on_node, scrubbed, WipedBox, DEEP};

type BuiltinDrng = lrng_core::drng::BuiltinDrng<KernelAes>;

/// What marks a name as the crypto API's.
const CRYPTO_PREFIX: &str = "crypto:";

/// The seed lengths of a generator that is driven by its seed alone (paper 2.11).
const SEED_LENS: [usize; 3] = [32, 48, 64];

/// A DRNG by name.
#[derive(Clone, Copy)]
pub(crate) enum DrngChoice<'a> {
    Builtin(DrngKind),
    CryptoApi(&'a str),
}

impl<'a> DrngChoice<'a> {
    pub(crate) fn from_name(name: &'a str) -> Option<Self> {
        match name.split_at_checked(CRYPTO_PREFIX.len()) {
            Some((prefix, name)) if prefix.eq_ignore_ascii_case(CRYPTO_PREFIX) => {
                Some(Self::CryptoApi(name))
            }
            _ => DrngKind::from_name(name).map(Self::Builtin),
        }
    }
}

/// A DRNG that has passed its self-test. It overwrites the stack that its output passed through.
pub(super) enum Engine {
    Builtin(WipedBox<BuiltinDrng>),
    CryptoApi(CryptoDrng),
}

impl Engine {
    /// A keyless DRNG in the memory of `node`, if `policy` allows it.
    pub(super) fn new(choice: DrngChoice<'_>, policy: &Policy, node: usize) -> Result<Self> {
        match choice {
            DrngChoice::Builtin(kind) => {
                policy
                    .check_drng(kind)
                    .map_err(|error| refuse(error.into()))?;
                Ok(Self::Builtin(tested(kind, node)?))
            }
            DrngChoice::CryptoApi(name) => {
                policy
                    .check_custom_drng()
                    .map_err(|error| refuse(error.into()))?;
                Ok(Self::CryptoApi(CryptoDrng::new(name, node)?))
            }
        }
    }

    /// Its algorithm, unless it is the crypto API's. Those may sleep, and so stay with the node.
    pub(super) fn kind(&self) -> Option<DrngKind> {
        match self {
            Self::Builtin(drng) => Some(drng.kind()),
            Self::CryptoApi(_) => None,
        }
    }
}

impl Drng for Engine {
    fn name(&self) -> &str {
        match self {
            Self::Builtin(drng) => drng.name(),
            Self::CryptoApi(drng) => drng.name(),
        }
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
        match self {
            Self::Builtin(drng) => drng.seed(seed),
            Self::CryptoApi(drng) => drng.seed(seed),
        }
    }

    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        scrubbed::<DEEP, _>(|| match self {
            Self::Builtin(drng) => drng.generate(out, additional),
            Self::CryptoApi(drng) => drng.generate(out, additional),
        })
    }
}

/// The algorithm behind the DRNG from which one CPU serves reads.
pub(super) struct CpuEngine {
    chacha20: KeyErasure,
    /// Serves unless its kind is ChaCha20.
    other: BuiltinDrng,
}

impl CpuEngine {
    pub(super) const fn new(kind: DrngKind) -> Self {
        Self {
            chacha20: KeyErasure::new(true),
            other: BuiltinDrng::chained(kind, KernelAes::UNKEYED),
        }
    }

    /// Erases its keys and changes to `kind`, unless it is of that kind. A seed must follow.
    #[inline(never)]
    pub(super) fn select(&mut self, kind: DrngKind) {
        if kind != self.other.kind() {
            *self = Self::new(kind);
        }
    }
}

impl Drng for CpuEngine {
    fn name(&self) -> &str {
        self.other.name()
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
        match self.other.kind() {
            DrngKind::ChaCha20 => self.chacha20.seed(seed),
            _ => self.other.seed(seed),
        }
    }

    #[inline(always)]
    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        match self.other.kind() {
            DrngKind::ChaCha20 => self.chacha20.generate(out, additional),
            _ => scrubbed::<DEEP, _>(|| self.other.generate(out, additional)),
        }
    }
}

/// Not inlined, so that its callers do not run on top of a whole DRNG on the stack.
#[inline(never)]
fn keyless(kind: DrngKind, node: usize, chained: bool) -> Result<WipedBox<BuiltinDrng>> {
    Ok(on_node(node)?.write(match chained {
        true => BuiltinDrng::chained(kind, KernelAes::UNKEYED),
        false => BuiltinDrng::new(kind),
    }))
}

/// A keyless built-in DRNG, after its known-answer test.
pub(super) fn tested(kind: DrngKind, node: usize) -> Result<WipedBox<BuiltinDrng>> {
    // A CPU's CTR_DRBG runs without the derivation function, and so has answers of its own.
    if kind == DrngKind::CtrAes256 {
        self_test::drng(&mut *keyless(kind, node, true)?).map_err(refuse)?;
    }
    let mut drng = keyless(kind, node, false)?;
    self_test::drng(&mut *drng).map_err(refuse)?;
    Ok(drng)
}

/// A generator of the crypto API, made to keep the contract of [`Drng`].
///
/// That API promises little: a reset forgets earlier seeds, additional input may be ignored, and
/// the state may give away past output. So an HMAC_DRBG holds the entropy, and derives a seed of
/// the right length for each operation, after which the generator is reset to a constant.
pub(super) struct CryptoDrng {
    rng: CryptoRng,
    seeds: WipedBox<BuiltinDrng>,
    name: CString,
}

impl CryptoDrng {
    fn new(name: &str, node: usize) -> Result<Self> {
        let rng = CryptoRng::new(&CString::try_from_fmt(format_args!("{name}"))?)
            .inspect_err(|_| log!(pr_err, "the crypto API offers no generator named {name:?}"))?;
        if !SEED_LENS.contains(&rng.seed_len()) {
            log!(
                pr_err,
                "{name} takes a seed of {} bytes, not 32, 48 or 64",
                rng.seed_len()
            );
            return Err(EINVAL);
        }
        Ok(Self {
            rng,
            seeds: tested(DrngKind::HmacSha512, node)?,
            name: CString::try_from_fmt(format_args!("{CRYPTO_PREFIX}{name}"))?,
        })
    }
}

impl Drng for CryptoDrng {
    fn name(&self) -> &str {
        self.name.to_str().unwrap_or(CRYPTO_PREFIX)
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
        self.seeds.seed(seed)
    }

    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
        // Not all one byte, since some generators refuse a key that equals their other input.
        let constant: [u8; 64] = core::array::from_fn(|index| index as u8);
        let mut seed = Zeroizing::new(constant);
        let len = self.rng.seed_len();
        self.seeds.generate(&mut seed[..len], additional)?;
        let generated = self
            .rng
            .reset(&seed[..len])
            .and_then(|()| self.rng.generate(out));
        let erased = self.rng.reset(&constant[..len]);
        generated.and(erased).map_err(|_| DrngError::Failed)
    }
}
