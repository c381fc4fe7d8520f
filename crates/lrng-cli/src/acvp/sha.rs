//! The tests of the hash that conditions the pools: functional, Monte Carlo and large data
//! (Celi, *ACVP Secure Hash Algorithm (SHA) JSON Specification*).

use anyhow::{Context, ensure};
use lrng_core::{HashKind, Hasher};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::response::{Answer, Budget};
use super::{Reply, answer_each, json, unhex};
use crate::progress;

/// A Monte Carlo test reports this many digests, with `CHAIN` hashes for each.
const CHECKPOINTS: usize = 100;
const CHAIN: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group<'a> {
    mct_version: Option<String>,
    #[serde(borrow)]
    tests: &'a RawValue,
}

#[derive(Deserialize)]
struct Test<'a> {
    msg: &'a str,
    /// In bits. An empty message may be written as `00`.
    len: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LargeTest<'a> {
    #[serde(borrow)]
    large_msg: Expansion<'a>,
}

/// Lengths are in bits.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Expansion<'a> {
    content: &'a str,
    content_length: usize,
    full_length: u64,
    expansion_technique: &'a str,
}

/// The hash that ACVP calls `name`.
pub(super) fn named(name: &str) -> Option<HashKind> {
    match name.to_ascii_uppercase().as_str() {
        "SHA2-256" => Some(HashKind::Sha256),
        "SHA2-512" => Some(HashKind::Sha512),
        _ => None,
    }
}

pub(super) fn reply(
    hash: HashKind,
    test_type: &str,
    group: &RawValue,
    budget: &Budget,
) -> anyhow::Result<Reply> {
    let Group { mct_version, tests } = json::parse(group)?;
    let lacks = |what: &str, name: &str, only: &str| {
        let name = json::quote(name);
        Ok(Reply::Lacks(format!(
            "{what} {name} is not supported, only {only}"
        )))
    };
    if let Some(bits) = partial_byte(tests)? {
        return Ok(Reply::Lacks(format!(
            "a message of {bits} bits is not supported, only whole bytes"
        )));
    }
    match test_type.to_ascii_uppercase().as_str() {
        "AFT" => answer_each(tests, budget, |test: Test<'_>| {
            let message = message(("msg", test.msg), ("len", test.len))?;
            Ok(Answer::Digest(digest(hash, [&message[..]])))
        }),
        "MCT" => {
            let version = mct_version.as_deref().unwrap_or("standard");
            let is_alternate = version.eq_ignore_ascii_case("alternate");
            if !is_alternate && !version.eq_ignore_ascii_case("standard") {
                return lacks("mctVersion", version, "standard and alternate");
            }
            answer_each(tests, budget, |test: Test<'_>| {
                let seed = message(("msg", test.msg), ("len", test.len))?;
                budget.keep(seed.len() + CHECKPOINTS * hash.digest_len())?;
                // A short message costs as much as a few blocks, for its padding and its digest.
                budget.hash((CHECKPOINTS * CHAIN) as u64 * (seed.len() as u64 + 512))?;
                Ok(Answer::MonteCarlo(MonteCarlo {
                    hash,
                    seed,
                    is_alternate,
                }))
            })
        }
        "LDT" => answer_each(tests, budget, |test: LargeTest<'_>| {
            LargeMessage::new(hash, &test.large_msg, budget).map(Answer::Large)
        }),
        _ => lacks("test type", test_type, "AFT, MCT and LDT"),
    }
}

/// The first message length that is no whole number of bytes.
fn partial_byte(tests: &RawValue) -> anyhow::Result<Option<u64>> {
    #[derive(Deserialize)]
    struct Length {
        len: u64,
    }
    let mut found = None;
    json::for_each("tests", tests, |_, test| {
        // Whatever else is wrong with a test case is reported when it is answered.
        let bits = Length::deserialize(test).ok().map(|it| it.len);
        found = found.or(bits.filter(|bits| bits % 8 != 0));
        ensure!(
            test.get().starts_with('{'),
            "an entry of tests is no object"
        );
        Ok(())
    })?;
    Ok(found)
}

/// A message from its digits and its length in bits, each given with the name of its field.
fn message((field, digits): (&str, &str), (name, len): (&str, usize)) -> anyhow::Result<Vec<u8>> {
    let mut message = unhex(field, digits)?;
    let bits = message.len() * 8;
    ensure!(
        len == 0 || len == bits,
        "{name} is {len}, but {field} has {bits} bits"
    );
    message.truncate(len / 8);
    message.shrink_to_fit();
    Ok(message)
}

fn digest<'a>(hash: HashKind, parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut hasher = Hasher::new(hash);
    parts.into_iter().for_each(|part| hasher.update(part));
    hasher.finish(&mut [0; 64]).to_vec()
}

pub(super) struct MonteCarlo {
    hash: HashKind,
    seed: Vec<u8>,
    /// Whether each message is cut, or padded with zeros, to the first seed's length.
    is_alternate: bool,
}

impl MonteCarlo {
    pub(super) fn checkpoints(&self) -> impl Iterator<Item = Vec<u8>> {
        let (mut seed, mut message) = (self.seed.clone(), Vec::new());
        (0..CHECKPOINTS).map(move |_| {
            let mut latest = [seed.clone(), seed.clone(), seed.clone()];
            for _ in 0..CHAIN {
                message.clear();
                latest.iter().for_each(|it| message.extend_from_slice(it));
                if self.is_alternate {
                    message.resize(self.seed.len(), 0);
                }
                latest[0] = digest(self.hash, [&message[..]]);
                latest.rotate_left(1);
            }
            [_, _, seed] = latest;
            seed.clone()
        })
    }
}

/// `content` again and again, to `len` bytes.
pub(super) struct LargeMessage {
    hash: HashKind,
    content: Vec<u8>,
    len: u64,
}

impl LargeMessage {
    fn new(hash: HashKind, given: &Expansion<'_>, budget: &Budget) -> anyhow::Result<Self> {
        let technique = given.expansion_technique;
        ensure!(
            technique.eq_ignore_ascii_case("repeating"),
            "expansionTechnique is {}, not repeating",
            json::quote(technique)
        );
        let content = message(
            ("content", given.content),
            ("contentLength", given.content_length),
        )?;
        ensure!(!content.is_empty(), "content is empty");
        let len = given
            .full_length
            .is_multiple_of(8)
            .then_some(given.full_length / 8);
        let len = len.context("fullLength is not whole bytes")?;
        budget.keep(content.len())?;
        budget.hash(len)?;
        Ok(Self { hash, content, len })
    }

    pub(super) fn digest(&self) -> Vec<u8> {
        let piece_len = self.len.clamp(1, 1 << 20) as usize;
        let piece = self.content.repeat(piece_len.div_ceil(self.content.len()));
        let pieces = self.len.div_ceil(piece.len() as u64);
        let part = |number: u64| {
            let left = self.len - number * piece.len() as u64;
            &piece[..left.min(piece.len() as u64) as usize]
        };
        let bar = progress::bar("hashing, in MiB", pieces as usize);
        digest(self.hash, bar.wrap_iter(0..pieces).map(part))
    }
}
