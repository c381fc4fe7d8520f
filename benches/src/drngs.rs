//! Each DRNG, bare and behind `lrng::rng()`, beside another implementation of it.

use chacha20::cipher::{KeyIvInit, StreamCipherCore};
use lrng::{Drng, DrngKind};
use lrng_core::drng::{BuiltinDrng, ChaCha20Drng};
use rand::Rng;

use crate::{Group, time};

/// Timing these leaves the process's generator switched to another DRNG.
#[must_use]
pub fn groups() -> Vec<Group> {
    let mut groups = vec![chacha20()];
    for &kind in DrngKind::ALL {
        groups.push(requests(kind, "32 B", 32));
        groups.push(requests(kind, "64 KiB", 64 << 10));
    }
    groups
}

fn requests(kind: DrngKind, size: &str, len: usize) -> Group {
    let mut group = Group::new(format!("{kind}, {size}"), len);
    group.add_timed("lrng::rng", move |out, iterations| {
        if lrng::status().drng != kind.name() {
            lrng::switch_drng(kind).unwrap();
        }
        time(iterations, out, &mut |out| lrng::rng().fill_bytes(out))
    });
    if matches!(kind, DrngKind::CtrAes256 | DrngKind::ChaCha20) {
        return group;
    }

    // A short draw from `lrng::rng()` only copies from its buffer. This makes a whole request.
    let mut drng: BuiltinDrng = BuiltinDrng::new(kind);
    drng.seed(&[1; 48]).unwrap();
    group.add("DRBG", move |out| drng.generate(out, &[]).unwrap());
    #[cfg(feature = "c-peers")]
    {
        let mut peer = crate::evp_rand::Drbg::new(kind);
        group.add("OpenSSL", move |out| peer.generate(out));
    }
    group
}

fn chacha20() -> Group {
    let (mut group, mut drng) = (Group::new("ChaCha20, 4 KiB", 4096), ChaCha20Drng::new());
    Drng::seed(&mut drng, &[1; 48]).unwrap();
    group.add("DRNG", move |out| {
        Drng::generate(&mut drng, out, &[]).unwrap()
    });
    // The crate's quickest way: whole blocks written, with nothing to XOR them into.
    type Core = chacha20::ChaChaCore<chacha20::R20, chacha20::variants::Ietf>;
    group.add("chacha20 crate", |out| {
        let blocks = chacha20::cipher::Array::slice_as_chunks_mut(out).0;
        Core::new(&[1; 32].into(), &[0; 12].into()).write_keystream_blocks(blocks);
    });
    group
}
