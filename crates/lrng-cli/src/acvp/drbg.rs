//! The functional test of the three DRBGs. CTR_DRBG runs on the AES kernel that the generator uses.

use anyhow::{Context, bail, ensure};
use lrng_core::drng::{AesBackend, CtrDrbg, DrngError, HashDrbg, HmacDrbg};
use lrng_simd::Aes256;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::response::{Answer, Budget};
use super::{Reply, answer_each, json, sha, unhex};

/// The longest request of SP 800-90A, in bits.
const MAX_RETURNED_BITS: usize = 1 << 19;

#[derive(Clone, Copy)]
pub(super) enum Mechanism {
    Ctr,
    Hash,
    Hmac,
}

impl Mechanism {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "ctrdrbg" => Some(Self::Ctr),
            "hashdrbg" => Some(Self::Hash),
            "hmacdrbg" => Some(Self::Hmac),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Group<'a> {
    mode: String,
    der_func: Option<bool>,
    pred_resistance: bool,
    returned_bits_len: usize,
    /// Absent or 0 where the counter is the whole block.
    counter_field_len: Option<u64>,
    #[serde(borrow)]
    tests: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test<'a> {
    entropy_input: &'a str,
    #[serde(default)]
    nonce: &'a str,
    #[serde(default)]
    perso_string: &'a str,
    #[serde(borrow)]
    other_input: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step<'a> {
    intended_use: &'a str,
    #[serde(default)]
    additional_input: &'a str,
    #[serde(default)]
    entropy_input: &'a str,
}

/// The operations of SP 800-90A, which the three types share by name.
trait Drbg {
    fn instantiate(&mut self, entropy: &[u8], nonce: &[u8], perso: &[u8]) -> Result<(), DrngError>;
    fn reseed(&mut self, entropy: &[u8], additional: &[u8]) -> Result<(), DrngError>;
    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError>;
}

macro_rules! forward {
    ($($drbg:ty),*) => {$(
        impl Drbg for $drbg {
            fn instantiate(&mut self, e: &[u8], n: &[u8], p: &[u8]) -> Result<(), DrngError> {
                <$drbg>::instantiate(self, e, n, p)
            }
            fn reseed(&mut self, entropy: &[u8], additional: &[u8]) -> Result<(), DrngError> {
                <$drbg>::reseed(self, entropy, additional)
            }
            fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
                <$drbg>::generate(self, out, additional)
            }
        }
    )*};
}

forward!(CtrDrbg<Aes256>, HashDrbg, HmacDrbg);

/// Answers a group.
pub(super) fn reply(
    mechanism: Mechanism,
    group: &RawValue,
    budget: &Budget,
) -> anyhow::Result<Reply> {
    let group: Group<'_> = json::parse(group)?;
    let (mode, bits) = (&group.mode, group.returned_bits_len);
    let shown = json::quote(mode);
    let lacks = |what: String, only: &str| {
        Ok(Reply::Lacks(format!(
            "{what} is not supported, only {only}"
        )))
    };
    let mut drbg: Box<dyn Drbg> = match (mechanism, sha::named(mode)) {
        (Mechanism::Ctr, _) if !mode.eq_ignore_ascii_case("AES-256") => {
            return lacks(format!("mode {shown}"), "AES-256");
        }
        (Mechanism::Ctr, _) => match (group.counter_field_len, group.der_func) {
            (Some(len), _) if len != 0 && len != 128 => {
                return lacks(format!("counterFieldLen {len}"), "128");
            }
            (_, Some(true)) => Box::new(CtrDrbg::new(Aes256::UNKEYED)),
            (_, Some(false)) => Box::new(CtrDrbg::without_df(Aes256::UNKEYED)),
            (_, None) => bail!("missing field `derFunc`"),
        },
        (Mechanism::Hash, Some(hash)) => Box::new(HashDrbg::new(hash)),
        (Mechanism::Hmac, Some(hash)) => Box::new(HmacDrbg::new(hash)),
        (_, None) => return lacks(format!("mode {shown}"), "SHA2-256 and SHA2-512"),
    };
    if bits % 8 != 0 || bits > MAX_RETURNED_BITS {
        return lacks(
            format!("returnedBitsLen {bits}"),
            "whole bytes up to 2^19 bits",
        );
    }
    answer_each(group.tests, budget, |test: Test<'_>| {
        answer(drbg.as_mut(), &group, &test, budget).map(Answer::ReturnedBits)
    })
}

/// The output of the last request.
fn answer(
    drbg: &mut dyn Drbg,
    group: &Group<'_>,
    test: &Test<'_>,
    budget: &Budget,
) -> anyhow::Result<Vec<u8>> {
    let entropy = unhex("entropyInput", test.entropy_input)?;
    let nonce = unhex("nonce", test.nonce)?;
    let perso = unhex("persoString", test.perso_string)?;
    drbg.instantiate(&entropy, &nonce, &perso)
        .with_context(|| {
            let [entropy, nonce, perso] = [&entropy, &nonce, &perso].map(|input| input.len() * 8);
            format!("entropyInput, nonce and persoString of {entropy}, {nonce} and {perso} bits")
        })?;

    let mut returned = None;
    json::for_each("otherInput", test.other_input, |_, step| {
        let step: Step<'_> = json::parse(step)?;
        budget.keep(group.returned_bits_len / 8)?;
        let entropy = unhex("entropyInput", step.entropy_input)?;
        let additional = unhex("additionalInput", step.additional_input)?;
        let lengths = || {
            let [entropy, additional] = [&entropy, &additional].map(|input| input.len() * 8);
            format!("entropyInput and additionalInput of {entropy} and {additional} bits")
        };
        let purpose = step.intended_use;
        if purpose.eq_ignore_ascii_case("reSeed") {
            return drbg.reseed(&entropy, &additional).with_context(lengths);
        }
        ensure!(
            purpose.eq_ignore_ascii_case("generate"),
            "intendedUse is {}, not reSeed or generate",
            json::quote(purpose)
        );
        let out = returned.insert(vec![0; group.returned_bits_len / 8]);
        let result = match group.pred_resistance {
            // SP 800-90A 9.3.1: the additional input goes into the reseed, and is then dropped.
            true => (drbg.reseed(&entropy, &additional)).and_then(|()| drbg.generate(out, &[])),
            false => drbg.generate(out, &additional),
        };
        result.with_context(lengths)
    })?;
    returned.context("otherInput has no generate step")
}
