//! Counts repeated tuples of every length at once, for the t-tuple and LRS estimates.
//!
//! The occurrences of a tuple are neighbours among the sorted suffixes. One pass with a stack
//! visits each such group once, however many lengths it stands for, so long repeats cost no more
//! than short ones (Abouelhoda, Kurtz and Ohlebusch, *Replacing suffix trees with enhanced suffix
//! arrays*, 2004).
//!
//! A pass needs 20 bytes for each length, and a stuck source repeats at millions of lengths. So a
//! pass counts only one band of lengths. Noise needs a single pass, and no data more than `PASSES`.

use super::suffixes::shared_prefixes;
use super::{lrs, t_tuple};
use crate::input::Sequence;

/// It keeps a pass's memory under one byte for each symbol.
const PASSES: usize = 32;

/// The highest probabilities per symbol that the overlapping tuples of a sequence suggest.
pub(crate) struct Repeats {
    pub(super) symbols: usize,
    /// Over the lengths at which some tuple is common, by the t-tuple estimate's measure.
    pub(super) common: Option<f64>,
    /// Over the greater lengths at which a tuple still repeats, by the LRS estimate's measure.
    pub(super) rare: Option<f64>,
}

/// The overlapping tuples of one length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tuples {
    pub(super) length: usize,
    /// The number of places at which one can start.
    pub(super) places: usize,
    /// How often the most common one occurs.
    pub(super) top_count: u32,
    pub(super) equal_pairs: u64,
}

/// The sorted suffixes from rank `first` on that start with the same `length` symbols.
#[derive(Clone, Copy)]
struct Group {
    length: u32,
    first: u32,
}

impl Repeats {
    /// A tuple is common if it occurs `cutoff` times or more.
    pub(crate) fn count(sequence: &Sequence, cutoff: u32) -> Self {
        let shared = shared_prefixes(sequence);
        let (mut common, mut rare) = (None, None);
        for tuples in repeated(&shared, sequence.len().div_ceil(PASSES)) {
            let (highest, p) = match tuples.top_count >= cutoff {
                true => (&mut common, t_tuple::probability(tuples)),
                false => (&mut rare, lrs::probability(tuples)),
            };
            *highest = Some(highest.map_or(p, |before| p.max(before)));
        }
        Self {
            symbols: sequence.len(),
            common,
            rare,
        }
    }
}

/// The tuples of each length that repeats, shortest first, counted `band` lengths at a time.
fn repeated(shared: &[u32], band: usize) -> impl Iterator<Item = Tuples> {
    let longest = shared.iter().fold(0, |a, &b| a.max(b)) as usize;
    let bands = (0..longest).step_by(band);
    bands.flat_map(move |skipped| count_band(shared, skipped, band.min(longest - skipped)))
}

/// The tuples of the `lengths` lengths above `skipped`. Lengths within are relative to `skipped`.
fn count_band(shared: &[u32], skipped: usize, lengths: usize) -> impl Iterator<Item = Tuples> {
    let mut top_counts = vec![0_u32; lengths + 1];
    let mut equal_pairs = vec![0_u64; lengths + 1];

    let mut outer = Vec::new();
    let mut group = Group {
        length: 0,
        first: 0,
    };
    // `next` is what the suffix at `rank` shares with the one after it.
    for (rank, next) in (0..).zip(shared) {
        let next = next.saturating_sub(skipped as u32).min(lengths as u32);
        let mut first = rank;
        while group.length > next
            && let Some(parent) = outer.pop()
        {
            let Group { length, .. } = group;
            first = group.first;
            group = parent;

            let size = rank + 1 - first;
            let pairs = u64::from(size) * u64::from(size - 1) / 2;
            top_counts[length as usize] = top_counts[length as usize].max(size);
            // The pairs count from `length` down to where a larger group takes them over.
            // Entries hold differences for now, which may be negative.
            let [from, until] = [length, parent.length.max(next)].map(|l| l as usize);
            equal_pairs[from] = equal_pairs[from].wrapping_add(pairs);
            equal_pairs[until] = equal_pairs[until].wrapping_sub(pairs);
        }
        if group.length < next {
            outer.push(group);
            group = Group {
                length: next,
                first,
            };
        }
    }

    for length in (1..lengths).rev() {
        top_counts[length] = top_counts[length].max(top_counts[length + 1]);
        equal_pairs[length] = equal_pairs[length].wrapping_add(equal_pairs[length + 1]);
    }
    (1..=lengths).map(move |within| Tuples {
        length: skipped + within,
        places: shared.len() - (skipped + within) + 1,
        top_count: top_counts[within],
        equal_pairs: equal_pairs[within],
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::testing::varied_sequences;

    #[test]
    fn counts_equal_those_of_a_table_of_tuples_in_bands_of_any_width() {
        for (name, sequence) in [19, 64, 200].into_iter().flat_map(varied_sequences) {
            let tabulate = |length| {
                let mut table = HashMap::<_, u64>::new();
                for tuple in sequence.symbols.windows(length) {
                    *table.entry(tuple).or_default() += 1;
                }
                Tuples {
                    length,
                    places: sequence.len() - length + 1,
                    top_count: *table.values().max().unwrap() as u32,
                    equal_pairs: table.values().map(|n| n * (n - 1) / 2).sum(),
                }
            };
            let expected = Vec::from_iter((1..).map(tabulate).take_while(|it| it.top_count > 1));
            let shared = shared_prefixes(&sequence);
            for band in [1, 2, 7, 1000] {
                assert_eq!(Vec::from_iter(repeated(&shared, band)), expected, "{name}");
            }
        }
    }
}
