//! From time stamps to the samples that are assessed: deltas, in steps of the clock.
//!
//! A stamp is mostly the stamp before it, and what a coarse clock adds in rounding is no noise.
//! Neither may count as entropy.

mod grid;

use std::fmt;
use std::str::FromStr;

use crate::stamps::Counter;
use grid::Grid;

/// A stray lies further from its neighbour than this many times the span of the usual deltas.
const STRAY_DISTANCE: u64 = 8;

/// The times between stamps.
pub struct Deltas {
    /// Each delta, in steps. One is negative where the clock ran backwards.
    pub steps: Vec<i64>,
    /// The counts in one step.
    pub step: f64,
    /// Bits a sample that may still be rounding. It picks one of two values, so that is 0 or 1.
    pub rounding_bits: f64,
    backwards: usize,
    /// How many strays were given the median's value.
    replaced: usize,
}

impl Deltas {
    /// The deltas within each of `rows` of stamps, one row after another.
    pub fn within<'a>(
        rows: impl IntoIterator<Item = &'a [u64]>,
        counter: Counter,
        most_replaced: usize,
    ) -> Self {
        let deltas = rows.into_iter().flat_map(|row| counter.deltas(row));
        Self::new(deltas.collect(), most_replaced)
    }

    /// From deltas in counts. Strays stay as they are if there are more than `most_replaced`.
    pub fn new(mut deltas: Vec<i64>, most_replaced: usize) -> Self {
        let mut sorted = deltas.clone();
        sorted.sort_unstable();
        let backwards = sorted.partition_point(|&delta| delta < 0);
        let usual = without_strays(&sorted);
        let mut grid = Grid::find(usual);

        // Where the noise fills a byte, a stray is a sample like any other. Where it is narrower,
        // one stray would widen every sample, and so change the estimates.
        let (strays, mut replaced) = (sorted.len() - usual.len(), 0);
        if let [lowest, .., highest] = *usual
            && strays <= most_replaced
            && grid.steps(lowest).abs_diff(grid.steps(highest)) < 256
        {
            replaced = strays;
            let is_stray = |delta: &&mut i64| !(lowest..=highest).contains(*delta);
            (deltas.iter_mut().filter(is_stray)).for_each(|it| *it = usual[usual.len() / 2]);
        } else if strays > 0 {
            // Strays that leave the step as it is help to measure it.
            let of_all = Grid::find(&sorted);
            if of_all.agrees_with(&grid) {
                grid = of_all;
            }
        }
        for delta in &mut deltas {
            *delta = grid.steps(*delta);
        }
        Self {
            steps: deltas,
            step: grid.step(),
            rounding_bits: u8::from(grid.may_hide_rounding()).into(),
            backwards,
            replaced,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let (backwards, replaced, all) = (self.backwards, self.replaced, self.steps.len());
        let backwards = (backwards > 0)
            .then(|| format!("the clock runs backwards in {backwards} of {all} deltas"));
        let replaced = (replaced > 0).then(|| {
            format!("{replaced} of {all} deltas lie far from all others, and count as the median")
        });
        backwards.into_iter().chain(replaced)
    }

    pub fn samples(&self, mask: Mask) -> Vec<u8> {
        let bits = self.steps.iter().map(|&steps| steps as u64);
        bits.map(|value| mask.pick(value)).collect()
    }
}

/// Leaves out the few deltas that a pause or a damaged stamp puts far from all others. They are at
/// most two, and one in a thousand, at each end.
fn without_strays(sorted: &[i64]) -> &[i64] {
    if sorted.len() < 100 {
        return sorted;
    }
    let spare = 2 + sorted.len() / 1000;
    let (mut low, mut high) = (spare, sorted.len() - 1 - spare);
    let distance = |from: usize, to: usize| sorted[from].abs_diff(sorted[to]);
    loop {
        let reach = match distance(low, high) {
            // The rare values are all the noise that there is.
            0 => u64::MAX,
            span => span.saturating_mul(STRAY_DISTANCE),
        };
        let below = low.checked_sub(1).map(|next| distance(next, low));
        let above = (high + 1 < sorted.len()).then(|| distance(high, high + 1));
        let nearest = below.into_iter().chain(above).min();
        match nearest.filter(|&gap| gap <= reach) {
            None => return &sorted[low..=high],
            gap if gap == below => low -= 1,
            _ => high += 1,
        }
    }
}

/// One to eight bits of a value, which make a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mask(u64);

impl Mask {
    /// The lowest `bits`, from 1 to 8.
    pub const fn low(bits: u8) -> Self {
        Self((1 << bits) - 1)
    }

    pub const fn width(self) -> u8 {
        self.0.count_ones() as u8
    }

    pub const fn is_within(self, bytes: usize) -> bool {
        self.0.ilog2() < 8 * bytes as u32
    }

    /// Packs the chosen bits of `value` together, in their order.
    pub fn pick(self, value: u64) -> u8 {
        let (mut sample, mut left) = (0, self.0);
        for place in 0..self.width() {
            sample |= ((value >> left.trailing_zeros()) as u8 & 1) << place;
            left &= left - 1;
        }
        sample
    }
}

/// Only with its base, as `10` could mean any of three masks.
impl FromStr for Mask {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bits = match text.trim().to_ascii_lowercase().split_at_checked(2) {
            Some(("0x", digits)) => u64::from_str_radix(digits, 16).ok(),
            Some(("0b", digits)) => u64::from_str_radix(digits, 2).ok(),
            _ => None,
        };
        let bits = bits.ok_or("expected a number that starts with 0x or 0b, such as 0x0f")?;
        let fits = (1..=8).contains(&bits.count_ones());
        fits.then_some(Self(bits))
            .ok_or("a mask has 1 to 8 bits set")
    }
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#04x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_packs_its_bits_in_order() {
        let pick = |mask: &str, value| mask.parse::<Mask>().unwrap().pick(value);
        assert_eq!(pick("0xFF", 0x1234), 0x34);
        assert_eq!(pick("0xf0f0", 0x1234), 0x13);
        assert_eq!(pick("0b101", 0b110), 0b10);
        assert_eq!(pick("0x8000000000000001", 1 << 63), 0b10);
        for text in ["", "15", "ff", "0x", "0x0", "0x1ff", "0b2", "é"] {
            assert!(text.parse::<Mask>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_stray_changes_neither_the_step_nor_the_other_samples() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (step, values) in [(100, 2), (100, 4), (2, 3), (2, 2000), (1, 2), (26, 40)] {
            let clean = Vec::from_iter((0..5000).map(|_| step * (30 + rng.i64(0..values))));
            let expected = Deltas::new(clean.clone(), 1);
            for stray in [10_000_000, 10_000_037, -55_555_555, i64::MAX, i64::MIN] {
                let found = Deltas::new([&clean[..], &[stray]].concat(), 1);
                assert_eq!(found.steps[..5000], expected.steps, "{step} {stray}");
                assert_eq!(found.step, step as f64);
                assert_eq!(found.rounding_bits, expected.rounding_bits);
                assert_eq!(expected.steps.contains(&found.steps[5000]), values < 256);
            }
        }
    }

    #[test]
    fn no_delta_spans_two_rows() {
        let rows: [&[u64]; 2] = [&[10, 20, 40, 70], &[u64::MAX - 9, 30, 10]];
        let deltas = Deltas::within(rows, Counter::UP_64, 0);
        assert_eq!((deltas.steps, deltas.step), (vec![1, 2, 3, 4, -2], 10.0));
    }
}
