//! The TOML file's tables as they are written.

use lrng_core::{ParseRateError, Rate};
use serde::Deserialize;
use toml::Spanned;

use crate::{Address, Mode};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tables {
    pub metrics: Option<Spanned<Address>>,
    #[serde(default)]
    pub allow_remote: bool,
    #[serde(default)]
    pub pool: Vec<Pool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pool {
    pub name: Spanned<String>,
    pub source: Option<Spanned<String>>,
    pub passthrough: Option<Spanned<bool>>,
    pub entropy_rate: Option<Spanned<EntropyRate>>,
    pub profile: Option<Spanned<String>>,
    pub drng: Option<Spanned<String>>,
    pub rate: Option<Bytes>,
    pub burst: Option<Bytes>,
    pub owner: Option<Spanned<String>>,
    pub mode: Option<Mode>,
    pub allow_remote: Option<bool>,
    #[serde(default)]
    pub class: Vec<Class>,
    #[serde(default)]
    pub guest: Vec<Guest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Class {
    pub name: Spanned<String>,
    pub parent: Option<Spanned<String>>,
    pub rate: Spanned<Bytes>,
    pub ceil: Option<Spanned<Bytes>>,
    pub burst: Option<Bytes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Guest {
    pub name: Spanned<String>,
    pub class: Option<Spanned<String>>,
    pub listen: Option<Spanned<Address>>,
    pub connect: Option<Spanned<Address>>,
    pub qemu: Option<bool>,
    pub trusted: Option<Spanned<bool>>,
    pub max_connections: Option<Spanned<usize>>,
    pub owner: Option<Spanned<String>>,
    pub mode: Option<Mode>,
    pub allow_remote: Option<bool>,
}

/// A rate or a burst, small enough for the shaper's arithmetic.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct Bytes(pub u64);

impl TryFrom<toml::Value> for Bytes {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::Integer(bytes @ 1..=0x100_0000_0000) => Ok(Self(bytes as u64)),
            _ => Err("write a whole number of bytes from 1 to 2^40, without quotes or a unit"),
        }
    }
}

/// Bits in each byte: a number, or in quotes a fraction too.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) struct EntropyRate(pub Rate);

impl TryFrom<toml::Value> for EntropyRate {
    type Error = ParseRateError;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(bits) => bits.to_string(),
            toml::Value::Float(bits) => bits.to_string(),
            _ => String::new(),
        };
        text.parse().map(Self)
    }
}
