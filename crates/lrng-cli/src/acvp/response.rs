//! The response, and the limits on what a prompt may ask for.
//!
//! Answers are kept as bytes and become JSON only as they are written. Those that take long are
//! also computed only then, so a prompt that must be refused is refused at once.

use std::cell::Cell;

use anyhow::Context;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::sha::{LargeMessage, MonteCarlo};

/// What a prompt may still ask for, in bytes.
pub(super) struct Budget {
    output: Cell<usize>,
    hashing: Cell<u64>,
}

impl Budget {
    /// What any entry of the response counts as beyond its content, for the memory that holds it.
    pub(super) const ENTRY: usize = 256;

    pub(super) fn new() -> Self {
        Self {
            output: Cell::new(64 << 20),
            // A test session asks each of the two hashes for 15 GiB.
            hashing: Cell::new(64 << 30),
        }
    }

    pub(super) fn keep(&self, bytes: usize) -> anyhow::Result<()> {
        let left = self.output.get().checked_sub(bytes);
        let left = left.context("the prompt asks for over the limit of 64 MiB of output")?;
        self.output.set(left);
        Ok(())
    }

    pub(super) fn hash(&self, bytes: u64) -> anyhow::Result<()> {
        let left = self.hashing.get().checked_sub(bytes);
        let left = left.context("the prompt asks for over the limit of 64 GiB of hashing")?;
        self.hashing.set(left);
        Ok(())
    }
}

/// An element of the response's outer array.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Element {
    Header(Value),
    Set(Set),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Set {
    pub(super) vs_id: u64,
    pub(super) algorithm: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) is_sample: Option<bool>,
    pub(super) test_groups: Vec<Group>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Group {
    pub(super) tg_id: u64,
    pub(super) tests: Vec<Case>,
}

pub(super) struct Case {
    pub(super) id: u64,
    pub(super) answer: Answer,
}

pub(super) enum Answer {
    ReturnedBits(Vec<u8>),
    Digest(Vec<u8>),
    MonteCarlo(MonteCarlo),
    Large(LargeMessage),
}

impl Serialize for Case {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hex = |bytes: &[u8]| Value::from(base16ct::upper::encode_string(bytes));
        let (field, value) = match &self.answer {
            Answer::ReturnedBits(bytes) => ("returnedBits", hex(bytes)),
            Answer::Digest(digest) => ("md", hex(digest)),
            Answer::Large(message) => ("md", hex(&message.digest())),
            Answer::MonteCarlo(test) => {
                let results = test.checkpoints().map(|digest| json!({"md": hex(&digest)}));
                ("resultsArray", results.collect())
            }
        };
        let mut case = serializer.serialize_map(Some(2))?;
        case.serialize_entry("tcId", &self.id)?;
        case.serialize_entry(field, &value)?;
        case.end()
    }
}
