//! Sorts the suffixes of a sequence and measures the prefixes that neighbours share.
//!
//! Suffixes are compared a machine word at a time, and in noise one word nearly always settles
//! it. Longer matches resume from a bound, which keeps the total linear: if the suffix at `i`
//! shares `n` symbols with its sorted successor, the one at `i + d` shares at least `n - d` with
//! its own. Only every 32nd bound is stored (Kärkkäinen, Manzini and Puglisi, *Permuted
//! longest-common-prefix array*, 2009).

use crate::input::Sequence;

/// The distance between the positions whose shared length is stored.
const SPACING: usize = 32;

/// Suffixes whose first words are fetched in one tight loop, so that their cache misses overlap.
const BATCH: usize = 1024;

/// For each suffix in sorted order, the symbols that it shares with the next; for the last, 0.
pub(crate) fn shared_prefixes(sequence: &Sequence) -> Vec<u32> {
    let (_, sorted) = divsufsort::sort(&sequence.symbols).into_parts();
    // The order, and then the result, reuse the one large allocation.
    let mut sorted: Vec<u32> = sorted.into_iter().map(i32::cast_unsigned).collect();
    // The empty suffix, as the successor of the last, shares nothing with it.
    let empty = sequence.len() as u32;
    let successor = |sorted: &[u32], rank: usize| *sorted.get(rank + 1).unwrap_or(&empty);
    let text = Packed::new(sequence);

    let mut stored = vec![0; sequence.len().div_ceil(SPACING)];
    for (rank, &start) in sorted.iter().enumerate() {
        if (start as usize).is_multiple_of(SPACING) {
            stored[start as usize / SPACING] = successor(&sorted, rank);
        }
    }
    let mut shared = 0_usize;
    for (start, entry) in (0..).step_by(SPACING).zip(&mut stored) {
        shared = text.shared(start, *entry as usize, shared.saturating_sub(SPACING));
        *entry = shared as u32;
    }

    let mut words = Vec::with_capacity(BATCH + 1);
    for first in (0..sorted.len()).step_by(BATCH) {
        let ranks = first..sorted.len().min(first + BATCH);
        words.clear();
        words.extend(
            sorted[ranks.clone()]
                .iter()
                .map(|&start| text.word(start as usize)),
        );
        words.push(text.word(successor(&sorted, ranks.end - 1) as usize));
        for (rank, pair) in ranks.zip(words.windows(2)) {
            let [start, next] = [sorted[rank], successor(&sorted, rank)].map(|s| s as usize);
            let mut shared = text.matching(pair[0], pair[1]);
            if shared == text.symbols_per_word() {
                let bound = (stored[start / SPACING] as usize).saturating_sub(start % SPACING);
                shared = text.shared(start, next, shared.max(bound));
            }
            sorted[rank] = shared.min(sequence.len() - start.max(next)) as u32;
        }
    }
    sorted
}

/// A sequence at one bit a symbol if it is binary, else at eight, lowest bits first.
struct Packed {
    bytes: Vec<u8>,
    len: usize,
    /// log2 of the bits per symbol.
    shift: u32,
}

impl Packed {
    /// The bits that an 8-byte load yields wherever in its first byte they start.
    const WORD_BITS: usize = 56;

    fn new(sequence: &Sequence) -> Self {
        let pack = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit);
        let (mut bytes, shift) = if sequence.is_binary() {
            (sequence.symbols.chunks(8).map(pack).collect(), 0)
        } else {
            (sequence.symbols.clone(), 3)
        };
        bytes.extend([0; 8]);
        Self {
            bytes,
            len: sequence.len(),
            shift,
        }
    }

    fn word(&self, position: usize) -> u64 {
        let bit = position << self.shift;
        let mut word = [0; 8];
        word.copy_from_slice(&self.bytes[bit / 8..][..8]);
        u64::from_le_bytes(word) >> (bit % 8)
    }

    fn symbols_per_word(&self) -> usize {
        Self::WORD_BITS >> self.shift
    }

    /// The symbols that two words have in common before they differ.
    fn matching(&self, a: u64, b: u64) -> usize {
        (a ^ b | 1 << Self::WORD_BITS).trailing_zeros() as usize >> self.shift
    }

    /// The length of the common prefix of two suffixes, which is known to be `at_least`.
    fn shared(&self, a: usize, b: usize, at_least: usize) -> usize {
        let limit = self.len - a.max(b);
        let mut shared = at_least;
        while shared < limit {
            let more = self.matching(self.word(a + shared), self.word(b + shared));
            shared += more;
            if more < self.symbols_per_word() {
                break;
            }
        }
        shared.min(limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::varied_sequences;

    #[test]
    fn lengths_equal_those_from_sorting_slices() {
        let lengths = (19..140).chain([1000, 3001]);
        for (name, sequence) in lengths.flat_map(varied_sequences) {
            let symbols = &sequence.symbols;
            let mut suffixes: Vec<_> = (0..symbols.len()).map(|i| &symbols[i..]).collect();
            suffixes.sort();
            suffixes.push(&[]);
            let expected: Vec<_> = suffixes
                .windows(2)
                .map(|s| s[0].iter().zip(s[1]).take_while(|(a, b)| a == b).count() as u32)
                .collect();
            assert_eq!(shared_prefixes(&sequence), expected, "{name}");
        }
    }
}
