//! Reads a prompt a piece at a time. A tree of small JSON values would take 60 times its text.

use std::fmt;

use anyhow::{Context, anyhow, ensure};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// The parser copies a string that has an escape, and quotes one that it did not expect. It also
/// keeps a byte for each open bracket. These limits bound that memory. ACVP's longest string has
/// 16,384 digits.
const MAX_HEX_LEN: usize = 16 << 20;
const MAX_STRING_LEN: usize = 1 << 20;
const MAX_DEPTH: usize = 128;

/// Checks that `text` is JSON, within the limits above.
pub(super) fn check(text: &[u8]) -> anyhow::Result<&RawValue> {
    let (mut bytes, mut depth) = (text.iter(), 0_usize);
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                let (mut len, mut limit) = (0, MAX_HEX_LEN);
                while let Some(&byte) = bytes.next().filter(|&&it| it != b'"') {
                    if byte == b'\\' {
                        bytes.next();
                    }
                    if !byte.is_ascii_hexdigit() {
                        limit = MAX_STRING_LEN;
                    }
                    len += 1;
                }
                ensure!(
                    len <= limit,
                    "a string is over the limit of {} MiB",
                    limit >> 20
                );
            }
            _ => {}
        }
        ensure!(depth <= MAX_DEPTH, "it nests over {MAX_DEPTH} levels deep");
    }
    Ok(serde_json::from_slice(text)?)
}

pub(super) fn parse<'a, T: Deserialize<'a>>(piece: &'a RawValue) -> anyhow::Result<T> {
    T::deserialize(piece).map_err(without_position)
}

/// A position would count from the start of the piece, and not of the file.
fn without_position(error: serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(&*message, |it| it.0);
    anyhow!("{cause:.200}")
}

/// A user's text, for a message.
pub(super) fn quote(text: &str) -> String {
    format!("{:?}", String::from_iter(text.chars().take(40)))
}

/// Visits each item of the array called `name`, with its number from 1. Returns how many it has.
pub(super) fn for_each<'a>(
    name: &str,
    array: &'a RawValue,
    visit: impl FnMut(usize, &'a RawValue) -> anyhow::Result<()>,
) -> anyhow::Result<usize> {
    struct Items<'e, F>(F, &'e mut anyhow::Result<()>);

    impl<'a, F: FnMut(usize, &'a RawValue) -> anyhow::Result<()>> Visitor<'a> for Items<'_, F> {
        type Value = usize;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<usize, A::Error> {
            let mut count = 0;
            while let Some(item) = items.next_element()? {
                count += 1;
                *self.1 = (self.0)(count, item);
                if self.1.is_err() {
                    return Err(de::Error::custom("the caller has the cause"));
                }
            }
            Ok(count)
        }
    }

    let mut visited = Ok(());
    let count = array.deserialize_seq(Items(visit, &mut visited));
    visited?;
    (count.map_err(without_position)).with_context(|| name.to_owned())
}
