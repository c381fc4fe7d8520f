//! The counter behind a series of time stamps: its width and its direction.
//!
//! Whatever the user has not stated is found from the stamps. Values that no counter explains are
//! refused, because the differences of anything at all would pass for noise.

use std::fmt;

use anyhow::ensure;
use lrng_core::ClockSpec;

/// How many deltas are looked at to learn how long one usually is.
const PROBE_LEN: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// From 8 to 64.
    pub bits: u8,
    pub counts_down: bool,
}

impl Counter {
    pub const UP_64: Self = Self {
        bits: 64,
        counts_down: false,
    };

    /// The refusal of values that [`explains`](Self::explains) accepts, given as something else.
    pub const MISTAKEN: &str =
        "the values move one way, as a counter's do; --stamps reads time stamps";

    /// Whether values that were given as samples or deltas are really a counter's readings.
    pub fn explains(values: &[u64]) -> bool {
        let moves_one_way = |counter: Self| {
            let (backwards, moving) = counter.count_backwards(values);
            2 * moving > values.len() && backwards <= 1 + moving / 100
        };
        values.len() >= 100 && Self::find(values, None, false).is_ok_and(moves_one_way)
    }

    /// The counter that gave `stamps`. `bits` and `counts_down` are what the user has stated.
    pub fn find(stamps: &[u64], bits: Option<u8>, counts_down: bool) -> anyhow::Result<Self> {
        let used = (u64::BITS - stamps.iter().fold(0xff, |all, it| all | it).leading_zeros()) as u8;
        let mut counter = Self {
            bits: bits.unwrap_or(64),
            counts_down,
        };
        // On a narrow counter, a delta may rightly be any part of the range.
        let is_narrow = bits.is_some_and(|bits| bits < 64 && bits <= used);
        let (backwards, moving) = counter.count_backwards(stamps);
        counter.counts_down |= 2 * backwards > moving;
        if bits.is_none() && counter.wraps_at(used, stamps) {
            counter.bits = used;
        }

        // One stretch backwards is a fault of the clock. Many show that there is no clock,
        // unless they undo little of its advance, as when the stamps of several CPUs are merged.
        let (mut turns, mut was_backwards) = (0, false);
        let mut travel = [0_u128; 2];
        for delta in counter.deltas(stamps).filter(|&it| it != 0) {
            turns += usize::from(counter.is_backwards(delta) && !was_backwards);
            was_backwards = counter.is_backwards(delta);
            travel[usize::from(was_backwards)] += u128::from(delta.unsigned_abs());
        }
        ensure!(
            is_narrow || turns <= 1 + moving / 100 || travel[1] < travel[0] / 10,
            "these are not time stamps: they turn backwards at {turns} of their {moving} changes"
        );

        // Long steps down are also longer steps up, so only short ones show the direction.
        let is_long = |&delta: &i64| delta >> (counter.bits - 3) > 0;
        if counter.counts_down != counts_down
            && 2 * counter.deltas(stamps).filter(is_long).count() > moving
        {
            ensure!(
                is_narrow,
                "the stamps wrap so often that their direction is unclear, unless --counts-down states it"
            );
            counter.counts_down = false;
        }
        Ok(counter)
    }

    /// The counts between each stamp and the next. Only a 64-bit counter gives negative ones.
    pub fn deltas(self, stamps: &[u64]) -> impl Iterator<Item = i64> {
        stamps.windows(2).map(move |two| {
            let (from, to) = (
                two[usize::from(self.counts_down)],
                two[usize::from(!self.counts_down)],
            );
            (to.wrapping_sub(from) & u64::MAX >> (64 - self.bits)) as i64
        })
    }

    /// Whether a delta is over half the range.
    pub fn is_backwards(self, delta: i64) -> bool {
        delta >> (self.bits - 1) != 0
    }

    pub fn spec(self) -> ClockSpec {
        let spec = if self.counts_down {
            ClockSpec::down
        } else {
            ClockSpec::up
        };
        spec(self.bits).expect("the width is from 8 to 64")
    }

    /// Tells the user what was found, or assumed, beyond the options that they gave.
    pub fn warning(self, stamps: &[u64], bits: Option<u8>, counts_down: bool) -> Option<String> {
        let (backwards, moving) = self.count_backwards(stamps);
        let is_stated = self.bits == bits.unwrap_or(64) && self.counts_down == counts_down;
        (!is_stated || 100 * backwards > 99 * moving).then(|| {
            format!("the stamps are read as those of a {self}; --counter-bits and --counts-down say otherwise")
        })
    }

    /// How many deltas run backwards, and how many are not 0.
    fn count_backwards(self, stamps: &[u64]) -> (usize, usize) {
        let count = |(backwards, moving), delta| {
            (
                backwards + usize::from(self.is_backwards(delta)),
                moving + usize::from(delta != 0),
            )
        };
        self.deltas(stamps).fold((0, 0), count)
    }

    /// Whether wrapping at `bits` turns steps backwards into ordinary deltas. A quarter of them is
    /// enough, as the others may be restarts.
    fn wraps_at(self, bits: u8, stamps: &[u64]) -> bool {
        let mut forwards = Vec::from_iter(self.deltas(stamps).filter(|&it| it > 0).take(PROBE_LEN));
        forwards.sort_unstable();
        let Some(&longest) = forwards.last() else {
            return false;
        };
        let ordinary = 0..=longest.min(forwards[forwards.len() * 99 / 100].saturating_mul(4));
        let both = self
            .deltas(stamps)
            .zip(Self { bits, ..self }.deltas(stamps));
        let cured = both.filter(|(plain, wrapped)| *plain < 0 && ordinary.contains(wrapped));
        4 * cured.count() >= self.count_backwards(stamps).0.max(1)
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.counts_down { "down" } else { "up" };
        write!(f, "{}-bit counter that counts {direction}", self.bits)
    }
}

/// A file of stamps: one decimal number a line.
pub fn to_text(stamps: &[u64]) -> Vec<u8> {
    String::from_iter(stamps.iter().map(|stamp| format!("{stamp}\n"))).into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deltas() -> Vec<i64> {
        let mut rng = fastrand::Rng::with_seed(1);
        (0..5000).map(|_| rng.i64(90..110)).collect()
    }

    fn readings(modulus: i128, sign: i128) -> Vec<u64> {
        let later = deltas().into_iter().scan(0, |now, delta| {
            *now += i128::from(delta);
            Some(*now)
        });
        let reading = |now: i128| (sign * (now - 5000)).rem_euclid(modulus) as u64;
        std::iter::once(0).chain(later).map(reading).collect()
    }

    #[test]
    fn every_width_and_direction_gives_the_same_deltas_stated_or_not() {
        for bits in 10..=64 {
            for counts_down in [false, true] {
                let stamps = readings(1 << bits, if counts_down { -1 } else { 1 });
                for stated in [
                    (None, false),
                    (Some(bits), false),
                    (Some(bits), counts_down),
                ] {
                    let counter = Counter::find(&stamps, stated.0, stated.1).unwrap();
                    assert_eq!(counter, Counter { bits, counts_down });
                    assert!(counter.deltas(&stamps).eq(deltas()));
                }
            }
        }
    }

    #[test]
    fn the_direction_of_long_steps_is_not_guessed() {
        let (up, down) = (readings(128, 1), readings(256, -1));
        let up = Vec::from_iter(up.iter().map(|it| 2 * it));
        for (stamps, counts_down) in [(up, false), (down, true)] {
            assert!(Counter::find(&stamps, None, false).is_err());
            let counter = Counter::find(&stamps, Some(8), counts_down).unwrap();
            assert_eq!(
                counter,
                Counter {
                    bits: 8,
                    counts_down
                }
            );
        }
    }

    #[test]
    fn a_clock_that_runs_backwards_for_a_while_is_still_a_clock() {
        let mut stamps = Vec::from_iter((0..5000).map(|at| 100 * at));
        let mut merged = Vec::from_iter(stamps.iter().map(|it| it + 5000));
        (1..5000).step_by(10).for_each(|at| merged[at] -= 110);
        assert_eq!(Counter::find(&merged, None, false).unwrap(), Counter::UP_64);
        stamps[3000..4000].reverse();
        assert_eq!(Counter::find(&stamps, None, false).unwrap(), Counter::UP_64);
    }

    #[test]
    fn values_that_no_counter_explains_are_refused() {
        let mut rng = fastrand::Rng::with_seed(2);
        let random = Vec::from_iter((0..5000).map(|_| rng.u64(..)));
        let deltas = Vec::from_iter(deltas().iter().map(|&it| it as u64));
        let weak = Vec::from_iter((0..5000).map(|at| 3000 + u64::from(at % 500 == 9)));
        for (values, bits) in [
            (&random, None),
            (&random, Some(64)),
            (&deltas, None),
            (&deltas, Some(16)),
            (&weak, None),
            (&readings(1000, 1), None),
        ] {
            assert!(Counter::find(values, bits, false).is_err(), "{bits:?}");
        }
    }
}
