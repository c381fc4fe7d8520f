//! The transform of Burrows and Wheeler (*A Block-sorting Lossless Data Compression Algorithm*,
//! 1994), for a text of short words with a space after each.
//!
//! Only the rotations that start at a word are sorted, with one symbol for each word. Any other
//! rotation is the tail of a word followed by one of those, so a counting sort by tail places it.

use std::ops::Range;

use foldhash::HashMap;

use super::SPACE;

/// The bits that hold a word's position. A block has at most 250,000 words.
const POSITION_BITS: u32 = 18;
const POSITION: u64 = (1 << POSITION_BITS) - 1;

/// Up to eight digits, four bits each, with the first in the highest. Words compare as their text
/// does. The longest has six digits: the two pieces that meet where a block wraps around.
type Word = u32;

/// The character before each rotation of `block`, in the rotations' sorted order.
pub(super) fn last_column(block: &[u8]) -> Vec<u8> {
    let Some(space) = block.iter().position(|&it| it == SPACE) else {
        return by_comparison(block);
    };
    let (mut words, mut word, mut shift) = (Vec::new(), 0, Word::BITS);
    for &character in block[space + 1..].iter().chain(&block[..=space]) {
        if character == SPACE {
            words.push(word);
            (word, shift) = (0, Word::BITS);
        } else {
            shift -= 4;
            word |= Word::from(character) << shift;
        }
    }
    let vocabulary = number_in_order(&mut words);

    // For each word, its tails from the whole word to the empty one, and the character before each.
    let (mut tails, mut before, mut spans) = (Vec::new(), Vec::new(), Vec::new());
    for &word in &vocabulary {
        let (start, mut tail) = (tails.len(), word);
        tails.push(tail);
        before.push(SPACE);
        while tail != 0 {
            before.push((tail >> (Word::BITS - 4)) as u8);
            tail <<= 4;
            tails.push(tail);
        }
        spans.push(start..tails.len());
    }
    let mut next = vec![0; number_in_order(&mut tails).len() + 1];
    let mut uses = vec![0; vocabulary.len()];
    words.iter().for_each(|&word| uses[word as usize] += 1);
    for (span, uses) in spans.iter().zip(uses) {
        for &tail in &tails[span.clone()] {
            next[tail as usize + 1] += uses;
        }
    }
    (1..next.len()).for_each(|tail| next[tail] += next[tail - 1]);

    let mut column = vec![SPACE; block.len()];
    for start in sorted_rotations(&words, vocabulary.len()) {
        let word = words[start.checked_sub(1).unwrap_or(words.len() - 1)];
        for at in spans[word as usize].clone() {
            let place = &mut next[tails[at] as usize];
            column[*place] = before[at];
            *place += 1;
        }
    }
    column
}

/// The plain way, for a last block that is only the end of a number.
fn by_comparison(block: &[u8]) -> Vec<u8> {
    let twice = block.repeat(2);
    let mut rotations = Vec::from_iter(twice.windows(block.len()).take(block.len()));
    rotations.sort_unstable();
    rotations.iter().map(|it| it[block.len() - 1]).collect()
}

/// Replaces each word by its rank among the distinct ones, and returns those in order.
fn number_in_order(words: &mut [Word]) -> Vec<Word> {
    let mut ranks = HashMap::<Word, u32>::default();
    for &word in &*words {
        ranks.entry(word).or_default();
    }
    let mut distinct = Vec::from_iter(ranks.keys().copied());
    distinct.sort_unstable();
    ranks.extend(distinct.iter().copied().zip(0..));
    words.iter_mut().for_each(|word| *word = ranks[word]);
    distinct
}

/// The start of each rotation of `symbols`, in sorted order.
///
/// One sort by as many symbols as fit beside a position settles noise. What still ties is sorted
/// by the rank of what follows, which doubles the depth each time (Larsson and Sadakane, *Faster
/// suffix sorting*, 2007).
fn sorted_rotations(symbols: &[u32], alphabet: usize) -> impl Iterator<Item = usize> {
    let len = symbols.len();
    let bits = alphabet.max(2).next_power_of_two().ilog2();
    let mut depth = ((u64::BITS - POSITION_BITS) / bits) as usize;
    let mask = (1 << (depth as u32 * bits)) - 1;
    let keys = symbols.iter().cycle().scan(0, |key: &mut u64, &symbol| {
        *key = (*key << bits | u64::from(symbol)) & mask;
        Some(*key)
    });
    let entries = keys.skip(depth - 1).zip(0..len as u64);
    let mut entries = Vec::from_iter(entries.map(|(key, start)| key << POSITION_BITS | start));

    let mut ranks = vec![0_u32; len];
    let mut ties = Vec::new();
    refine(&mut entries, 0..len, &mut ranks, &mut ties);
    while !ties.is_empty() && depth < len {
        for tie in std::mem::take(&mut ties) {
            for entry in &mut entries[tie.clone()] {
                let start = *entry & POSITION;
                let later = start as usize + depth;
                let rank = ranks[if later < len { later } else { later - len }];
                *entry = u64::from(rank) << POSITION_BITS | start;
            }
            refine(&mut entries, tie, &mut ranks, &mut ties);
        }
        depth *= 2;
    }
    entries.into_iter().map(|it| (it & POSITION) as usize)
}

/// Sorts the entries in `range` by their keys, ranks them, and notes those that tie.
fn refine(
    entries: &mut [u64],
    range: Range<usize>,
    ranks: &mut [u32],
    ties: &mut Vec<Range<usize>>,
) {
    let mut first = range.start;
    let entries = &mut entries[range];
    entries.sort_unstable_by_key(|entry| entry >> POSITION_BITS);
    for equal in entries.chunk_by(|a, b| a >> POSITION_BITS == b >> POSITION_BITS) {
        for entry in equal {
            ranks[(entry & POSITION) as usize] = first as u32;
        }
        if equal.len() > 1 {
            ties.push(first..first + equal.len());
        }
        first += equal.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::varied_sequences;

    #[test]
    fn sorting_words_equals_sorting_every_rotation_wherever_a_block_is_cut() {
        for (name, sequence) in [19, 60, 700].into_iter().flat_map(varied_sequences) {
            let text = super::super::spell(&sequence.symbols);
            for (head, tail) in (0..16).map(|cuts| (cuts / 4, cuts % 4)) {
                let block = &text[head..text.len() - tail];
                assert_eq!(last_column(block), by_comparison(block), "{name}");
            }
        }
    }
}
