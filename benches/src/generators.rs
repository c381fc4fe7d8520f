//! Speed of output on the default DRNG, beside the peers.

use lrng::{AesKernel, Config, SecretRng};
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::SysRng;
use rand::{Rng, TryRng};

use crate::{Group, SYS_RNG, limit, threads};

const SIZES: [(&str, usize); 6] = [
    ("16 B", 16),
    ("32 B", 32),
    ("256 B", 256),
    ("4 KiB", 4 << 10),
    ("64 KiB", 64 << 10),
    ("1 MiB", 1 << 20),
];

/// Words, requests of each size, tokens and threads, in a process whose generator runs on `kernel`.
#[must_use]
pub fn groups(kernel: AesKernel) -> Vec<Group> {
    let mut groups = vec![u32s("u32"), u64s("u64")];
    groups.extend(SIZES.map(|(name, len)| bytes(name, len, kernel)));
    groups.extend([token(), threads::group(kernel)]);
    groups
}

fn u32s(name: &str) -> Group {
    let (mut group, mut kept) = (Group::new(name, 0), rand::rng());
    group.add_value("lrng::rng", || lrng::rng().next_u32());
    group.add_value("rand::rng", move || kept.next_u32());
    group.add_value("rand::random", rand::random::<u32>);
    group.add_value(SYS_RNG, || SysRng.try_next_u32());
    group
}

fn u64s(name: &str) -> Group {
    let (mut group, mut kept) = (Group::new(name, 0), rand::rng());
    group.add_value("lrng::rng", || lrng::rng().next_u64());
    group.add_value("rand::rng", move || kept.next_u64());
    group.add_value(SYS_RNG, || SysRng.try_next_u64());
    group
}

/// Requests of `len` bytes to lrng's two calls and to the system call.
#[must_use]
pub fn beside_os(name: &str, len: usize) -> Group {
    let mut group = Group::new(name, len);
    group.add("lrng::rng", |out| lrng::rng().fill_bytes(out));
    group.add("lrng::fill", |out| lrng::fill(out).unwrap());
    group.add(SYS_RNG, |out| SysRng.try_fill_bytes(out).unwrap());
    group
}

fn bytes(name: &str, len: usize, kernel: AesKernel) -> Group {
    let (mut group, mut kept) = (beside_os(name, len), rand::rng());
    group.add("rand::rng", move |out| kept.fill_bytes(out));
    if let Some(rounds) = limit::rounds(kernel).filter(|_| len >= 4096) {
        group.add("AES rounds alone", move |out| rounds(out.len()));
    }
    #[cfg(feature = "c-peers")]
    {
        group.add("aws-lc-rs", |out| aws_lc_rs::rand::fill(out).unwrap());
        group.add("OpenSSL", |out| openssl::rand::rand_bytes(out).unwrap());
    }
    #[cfg(target_os = "linux")]
    if let Some(getrandom) = crate::vdso::getrandom() {
        group.add("vDSO getrandom", getrandom);
    }
    group
}

/// The README's recipe for a token, with the making and dropping of its `String`.
fn token() -> Group {
    let mut group = Group::new("token", 32);
    group.add_value("SecretRng, 32 characters", || {
        Alphanumeric.sample_string(&mut SecretRng::new().unwrap(), 32)
    });
    group.add("lrng::fill, 32 B", |out| lrng::fill(out).unwrap());
    group
}

/// Configures the process to leave the CPU's word out, and returns the requests that pay most for
/// that word.
#[must_use]
pub fn without_word(config: Config, kernel: AesKernel) -> Vec<Group> {
    lrng::init(config.cpu_word_per_request(false)).unwrap();
    let mut groups = vec![u32s("u32, no CPU word"), u64s("u64, no CPU word")];
    let without = |(size, len)| bytes(&format!("{size}, no CPU word"), len, kernel);
    groups.extend([SIZES[1], SIZES[3]].map(without));
    groups
}

/// Configures the process to compare a snapshot counter, which is a file in `dir`, and returns the
/// draws that pay most for that.
#[cfg(target_os = "linux")]
#[must_use]
pub fn watched(config: Config, dir: &std::path::Path) -> Group {
    let counter = dir.join("snapshot-counter");
    std::fs::write(&counter, [0; 4096]).unwrap();
    lrng::init(config.snapshot_counter(lrng::SnapshotCounter::SysGenId, counter)).unwrap();
    u32s("u32, snapshot counter")
}
