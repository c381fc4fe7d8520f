//! Entropy pools: a running hash and a count of the credit that it holds.
//!
//! Mixing data in and crediting it are separate acts. Credit is limited by the digest's size;
//! data is never cut.

mod collector;
mod condenser;

pub use collector::{Collector, Collectors};
pub use condenser::Condenser;
use zeroize::Zeroizing;

use crate::hash::MAX_DIGEST_LEN;
use crate::{EntropyBits, HashKind, Hasher};

/// Room for a digest that is erased when it goes out of scope.
pub(crate) type Digest = Zeroizing<[u8; MAX_DIGEST_LEN]>;

pub(crate) fn empty_digest() -> Digest {
    Zeroizing::new([0; MAX_DIGEST_LEN])
}

/// Prefixes that keep a read's output apart from the state that it leaves.
const OUTPUT_DOMAIN: u8 = 0;
const STATE_DOMAIN: u8 = 1;

pub(crate) struct Pool {
    hasher: Hasher,
    credit: EntropyBits,
}

impl Pool {
    pub(crate) const fn new(hash: HashKind) -> Self {
        Self {
            hasher: Hasher::new(hash),
            credit: EntropyBits::ZERO,
        }
    }

    /// The most credit that a pool on this hash can hold.
    pub(crate) const fn capacity(hash: HashKind) -> EntropyBits {
        EntropyBits::in_bytes(hash.digest_len())
    }

    pub(crate) const fn credit(&self) -> EntropyBits {
        self.credit
    }

    pub(crate) fn is_full(&self) -> bool {
        self.credit >= Self::capacity(self.hasher.kind())
    }

    pub(crate) fn mix(&mut self, data: &[u8]) {
        self.hasher.update(data);
    }

    pub(crate) fn earn(&mut self, bits: EntropyBits) {
        self.credit = (self.credit + bits).min(Self::capacity(self.hasher.kind()));
    }

    pub(crate) fn void(&mut self) {
        self.credit = EntropyBits::ZERO;
    }

    /// Debits for up to `wanted` bits of output, and returns how many it covers. A hash gives out
    /// `margin` less than went in.
    pub(crate) fn debit(&mut self, wanted: EntropyBits, margin: EntropyBits) -> EntropyBits {
        if wanted == EntropyBits::ZERO {
            return wanted;
        }
        let taken = self.credit.min(wanted + margin);
        self.credit = self.credit.less(taken);
        taken.less(margin)
    }

    /// Derives an output and the next state by two separate hashes. In the paper (equation 2.4)
    /// the output is the next state, which leaves the last seed in memory.
    pub(crate) fn read<'a>(&mut self, out: &'a mut Digest) -> &'a [u8] {
        let (mut content, mut next) = (empty_digest(), empty_digest());
        let content = self.hasher.finish(&mut content);
        let output = self.derive(OUTPUT_DOMAIN, content, out);
        let next = self.derive(STATE_DOMAIN, content, &mut next);
        self.hasher.update(next);
        output
    }

    fn derive<'a>(&mut self, domain: u8, content: &[u8], out: &'a mut Digest) -> &'a [u8] {
        self.hasher.update(&[domain]);
        self.hasher.update(content);
        self.hasher.finish(out)
    }

    /// Moves the content to another hash, with as much credit as that can hold.
    pub(crate) fn set_hash(&mut self, hash: HashKind) {
        if hash != self.hasher.kind() {
            let mut content = empty_digest();
            let content = self.hasher.finish_and_switch(hash, &mut content);
            self.hasher.update(content);
            self.credit = self.credit.min(Self::capacity(hash));
        }
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest as _, Sha256};

    use super::*;

    #[test]
    fn a_read_leaves_a_state_that_is_not_its_output() {
        let derive = |domain: u8, message: &[u8]| {
            Sha256::new()
                .chain_update([domain])
                .chain_update(Sha256::digest(message))
                .finalize()
        };
        let mut pool = Pool::new(HashKind::Sha256);
        pool.mix(b"noise");
        assert_eq!(pool.read(&mut empty_digest()), &derive(0, b"noise")[..]);
        assert_eq!(
            pool.read(&mut empty_digest()),
            &derive(0, &derive(1, b"noise"))[..]
        );
    }
}
