//! The compression statistic of SP 800-90B 5.1.11: the length that Julian Seward's bzip2 gives to
//! the samples, written in decimal with a space between them.
//!
//! It takes nearly all of the IID tests' time, and only the length matters. So no stream is
//! written: [`transform`] sorts a block by its words, where a compressor must sort every byte, and
//! [`coding`] counts the bits that the result would take. The length equals bzip2 1.0's.
//!
//! bzip2 begins by shortening runs of four equal bytes. This text has none.

mod coding;
mod transform;

/// A block is full at this many bytes, at the level of 5 that NIST's tool uses.
const BLOCK_LEN: usize = 5 * 100_000 - 19;

/// The stream's signature, its end mark and its checksum.
const STREAM_BITS: usize = 32 + 48 + 32;

/// A block's mark and checksum, an unused flag, and the rank of its first rotation.
const BLOCK_BITS: usize = 48 + 32 + 1 + 24;

/// The text's characters are numbered in the order of ASCII: a space, and then the digits from 1.
const SPACE: u8 = 0;
const CHARACTERS: usize = 11;

pub(super) fn compressed_len(samples: &[u8]) -> usize {
    let text = spell(samples);
    let (mut rest, mut bits) = (&text[..], STREAM_BITS);
    while !rest.is_empty() {
        let block;
        (block, rest) = rest.split_at(block_len(rest));
        bits += BLOCK_BITS + coding::bits(&transform::last_column(block));
    }
    bits.div_ceil(8)
}

fn spell(samples: &[u8]) -> Vec<u8> {
    let words: [([u8; 4], usize); 256] = std::array::from_fn(|value| {
        let (mut word, digits) = ([SPACE; 4], value.to_string());
        for (character, digit) in word.iter_mut().zip(digits.bytes()) {
            *character = digit - b'0' + 1;
        }
        (word, digits.len() + 1)
    });
    let (mut text, mut len) = (vec![SPACE; 4 * samples.len()], 0);
    for &sample in samples {
        let (word, used) = words[usize::from(sample)];
        text[len..len + 4].copy_from_slice(&word);
        len += used;
    }
    text.truncate(len.saturating_sub(1));
    text
}

/// A block never ends within a run of equal bytes, nor just before the text's last byte.
fn block_len(text: &[u8]) -> usize {
    let end = (BLOCK_LEN..text.len() - 1).find(|&at| text[at] != text[at - 1]);
    end.unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noise that is easy to write again in another language.
    fn samples(len: usize, end: u64) -> Vec<u8> {
        let mut state = 1_u64;
        let mut next = || {
            state = state * 48_271 % 0x7fff_ffff;
            (state % end) as u8
        };
        (0..len).map(|_| next()).collect()
    }

    /// The lengths are those of `BZ2_bzBuffToBuffCompress` in bzip2 1.0.8, which NIST's tool calls.
    /// The longer texts end on each side of a block's edge.
    #[test]
    fn lengths_equal_those_of_bzip2() {
        for (len, end, expected) in [
            (19, 2, 44),
            (19, 256, 71),
            (150, 11, 118),
            (400, 256, 549),
            (1_000, 3, 275),
            (5_000, 120, 4_659),
            (3_000, 1, 44),
            (249_991, 2, 38_970),
            (249_992, 2, 38_995),
            (140_059, 256, 149_702),
            (140_060, 256, 149_573),
            (300_000, 223, 312_471),
        ] {
            assert_eq!(compressed_len(&samples(len, end)), expected, "{len} {end}");
        }
    }
}
