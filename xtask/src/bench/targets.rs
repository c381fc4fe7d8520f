//! The speed targets, and which of them apply to a machine.

use std::fmt;

use anyhow::{Context, Result};

use self::Target::{Always, ByKernel, WithVaes};

pub(super) const SYS_RNG: &str = "OsRng (SysRng)";
pub(super) const THREADS: &str = "threads";
pub(super) const NEW_PROCESS: &str = "first byte, new process";
const RNG: &str = "lrng::rng";
const FILL: &str = "lrng::fill";
const LIMIT: &str = "AES rounds alone";

/// How many times as fast as its peer ours should be.
#[derive(Clone, Copy)]
enum Target {
    Always(f64),
    /// With VAES, and with AES-NI only.
    ByKernel(f64, f64),
    WithVaes(f64),
}

/// A group, our side in it, the peer's, and the target.
const RATIOS: &[(&str, &str, &str, Target)] = &[
    ("64 KiB", RNG, LIMIT, ByKernel(0.9, 0.85)),
    ("64 KiB", RNG, "rand::rng", ByKernel(4.5, 3.0)),
    ("64 KiB", RNG, "OpenSSL", ByKernel(2.0, 1.15)),
    ("64 KiB", RNG, "aws-lc-rs", WithVaes(2.0)),
    ("1 MiB", RNG, LIMIT, WithVaes(0.8)),
    ("1 MiB", RNG, "rand::rng", WithVaes(4.0)),
    ("1 MiB", RNG, "OpenSSL", WithVaes(2.0)),
    ("1 MiB", RNG, "aws-lc-rs", WithVaes(2.0)),
    ("32 B", RNG, "rand::rng", ByKernel(2.5, 2.0)),
    ("u32", RNG, "rand::rng", ByKernel(1.0, 1.0)),
    ("u32", RNG, "rand::random", WithVaes(2.0)),
    ("u64", RNG, "rand::rng", ByKernel(1.2, 1.2)),
    ("32 B", FILL, SYS_RNG, ByKernel(2.5, 1.5)),
    ("4 KiB", FILL, SYS_RNG, ByKernel(20.0, 16.0)),
    ("4 KiB", FILL, "vDSO getrandom", WithVaes(12.0)),
    (
        "token",
        "SecretRng, 32 characters",
        "lrng::fill, 32 B",
        Always(0.5),
    ),
    ("ChaCha20, 4 KiB", "DRNG", "chacha20 crate", Always(0.9)),
    ("hash-sha256, 32 B", "DRBG", "OpenSSL", Always(1.0)),
    ("hash-sha256, 64 KiB", RNG, "OpenSSL", Always(1.0)),
    ("hash-sha512, 32 B", "DRBG", "OpenSSL", Always(1.0)),
    ("hash-sha512, 64 KiB", RNG, "OpenSSL", Always(1.0)),
    ("hmac-sha256, 32 B", "DRBG", "OpenSSL", Always(1.0)),
    ("hmac-sha256, 64 KiB", RNG, "OpenSSL", Always(1.0)),
    ("hmac-sha512, 32 B", "DRBG", "OpenSSL", Always(1.0)),
    ("hmac-sha512, 64 KiB", RNG, "OpenSSL", Always(1.0)),
    (THREADS, "lrng::rng on 2", "lrng::rng on 1", Always(1.9)),
    (
        "4 GiB by command",
        "lrng bytes",
        "openssl rand",
        WithVaes(5.0),
    ),
    (
        "4 GiB by command",
        "lrng bytes",
        "/dev/urandom",
        WithVaes(20.0),
    ),
    (NEW_PROCESS, "standard", "aws-lc-rs", Always(100.0)),
    (NEW_PROCESS, "independent", "aws-lc-rs", Always(1.0)),
];

/// Groups of [`RATIOS`], and the same under `cpu_word_per_request(false)`.
const WITHOUT_WORD: [(&str, &str); 4] = [
    ("u32", "u32, no CPU word"),
    ("u64", "u64, no CPU word"),
    ("32 B", "32 B, no CPU word"),
    ("4 KiB", "4 KiB, no CPU word"),
];

/// A group, our side in it, the peer's, and the target on this machine if it has one.
pub(super) type Row = (&'static str, &'static str, &'static str, Option<f64>);

/// What the generator runs on, by its own report.
pub(super) struct Machine {
    kernel: String,
    pub(super) slow_word: bool,
}

impl Machine {
    /// Reads the names of `Status::backend` and `Status::cpu_word`.
    pub(super) fn parse(report: &str) -> Result<Self> {
        let (kernel, word) = (report.split_once('\t')).context("lrng-compare names no CPU word")?;
        Ok(Self {
            kernel: kernel.to_owned(),
            slow_word: matches!(word, "slow" | "left-to-counter"),
        })
    }

    fn pick(&self, target: Target) -> Option<f64> {
        match (target, &*self.kernel) {
            (Always(ratio), _)
            | (ByKernel(ratio, _) | WithVaes(ratio), "vaes" | "vaes-512")
            | (ByKernel(_, ratio), "aes-ni") => Some(ratio),
            _ => None,
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The targets are those for the `{}` kernel.", self.kernel)?;
        if self.slow_word {
            f.write_str(
                " The CPU's word is slow, so those of `lrng::fill` apply to \
                 `cpu_word_per_request(false)`.",
            )?;
        }
        Ok(())
    }
}

/// The table's rows. Each of `lrng::fill` is there with and without the CPU's word, and the word's
/// speed decides which of the two has the target. A slow word also shows both for short draws.
pub(super) fn rows(machine: &Machine) -> Vec<Row> {
    let mut rows = Vec::new();
    for &(group, ours, peer, target) in RATIOS {
        let target = machine.pick(target);
        match WITHOUT_WORD.iter().find(|pair| pair.0 == group) {
            Some(&(_, without_word)) if ours == FILL => rows.extend([
                (group, ours, peer, target.filter(|_| !machine.slow_word)),
                (
                    without_word,
                    ours,
                    peer,
                    target.filter(|_| machine.slow_word),
                ),
            ]),
            Some(&(_, without_word)) if machine.slow_word => rows.extend([
                (group, ours, peer, target),
                (without_word, ours, peer, None),
            ]),
            _ => rows.push((group, ours, peer, target)),
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_and_the_word_pick_the_targets() {
        let picked = |report| {
            let rows = rows(&Machine::parse(report).unwrap());
            [
                ("64 KiB", RNG, LIMIT),
                ("1 MiB", RNG, LIMIT),
                ("32 B", FILL, SYS_RNG),
                ("32 B, no CPU word", FILL, SYS_RNG),
                ("hash-sha256, 32 B", "DRBG", "OpenSSL"),
            ]
            .map(|wanted| {
                let row = rows.iter().find(|row| (row.0, row.1, row.2) == wanted);
                row.unwrap().3.unwrap_or(0.0)
            })
        };
        assert_eq!(picked("vaes\tmixed"), [0.9, 0.8, 2.5, 0.0, 1.0]);
        assert_eq!(picked("vaes-512\tslow"), [0.9, 0.8, 0.0, 2.5, 1.0]);
        assert_eq!(picked("aes-ni\tmixed"), [0.85, 0.0, 1.5, 0.0, 1.0]);
        assert_eq!(
            picked("aes-ni\tleft-to-counter"),
            [0.85, 0.0, 0.0, 1.5, 1.0]
        );
        assert_eq!(picked("portable\tunavailable"), [0.0, 0.0, 0.0, 0.0, 1.0]);
    }
}
