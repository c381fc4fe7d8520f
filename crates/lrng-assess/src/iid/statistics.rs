//! The 19 statistics of SP 800-90B 5.1, each a function of the samples in some order.

use std::cell::OnceCell;

use super::bzip2;
use crate::stats::histogram;

pub(super) type Statistic = fn(&Arrangement<'_>) -> f64;

/// In the standard's order. The last, compression, costs more than all the others together.
pub(super) const ALL: [(&str, Statistic); 19] = [
    ("excursion", |it| it.excursion()),
    ("directional_runs", |it| it.directions().count as f64),
    ("longest_directional_run", |it| {
        it.directions().longest as f64
    }),
    ("increases_or_decreases", |it| {
        it.directions().majority as f64
    }),
    ("median_runs", |it| it.sides().count as f64),
    ("longest_median_run", |it| it.sides().longest as f64),
    ("average_collision", |it| it.collisions().average),
    ("maximum_collision", |it| it.collisions().longest as f64),
    ("periodicity_1", |it| it.periodicity(1)),
    ("periodicity_2", |it| it.periodicity(2)),
    ("periodicity_8", |it| it.periodicity(8)),
    ("periodicity_16", |it| it.periodicity(16)),
    ("periodicity_32", |it| it.periodicity(32)),
    ("covariance_1", |it| it.covariance(1)),
    ("covariance_2", |it| it.covariance(2)),
    ("covariance_8", |it| it.covariance(8)),
    ("covariance_16", |it| it.covariance(16)),
    ("covariance_32", |it| it.covariance(32)),
    ("compression", |it| bzip2::compressed_len(it.samples) as f64),
];

/// What no shuffle changes.
#[derive(Clone, Copy)]
pub(super) struct Population {
    sum: i64,
    /// The least value that counts as above the median. Of two values, it is the greater.
    upper: u8,
    is_binary: bool,
}

impl Population {
    pub(super) fn of(samples: &[u8]) -> Self {
        let counts = histogram(samples);
        let values = Vec::from_iter((0..=u8::MAX).filter(|&it| counts[usize::from(it)] > 0));
        let mut up_to = 0;
        let passes_the_middle = |value: &u8| {
            up_to += counts[usize::from(*value)];
            up_to > samples.len() / 2
        };
        Self {
            sum: samples.iter().map(|&it| i64::from(it)).sum(),
            upper: match values[..] {
                [_, greater] => greater,
                _ => values.iter().copied().find(passes_the_middle).unwrap_or(0),
            },
            is_binary: values.len() == 2,
        }
    }
}

/// The samples in one order. What several statistics share is worked out once, if one asks for it.
pub(super) struct Arrangement<'a> {
    samples: &'a [u8],
    population: Population,
    bytes: OnceCell<Vec<u8>>,
    weights: OnceCell<Vec<u8>>,
    directions: OnceCell<Runs>,
    sides: OnceCell<Runs>,
    collisions: OnceCell<Collisions>,
}

impl<'a> Arrangement<'a> {
    pub(super) fn new(samples: &'a [u8], population: Population) -> Self {
        Self {
            samples,
            population,
            bytes: OnceCell::new(),
            weights: OnceCell::new(),
            directions: OnceCell::new(),
            sides: OnceCell::new(),
            collisions: OnceCell::new(),
        }
    }

    /// The samples, but for binary ones the standard's conversion II: each eight as a byte.
    fn bytes(&self) -> &[u8] {
        if !self.population.is_binary {
            return self.samples;
        }
        let is_one = |sample: u8| u8::from(sample == self.population.upper);
        let pack = |eight: &[u8]| {
            eight.iter().fold(0, |all, &it| all << 1 | is_one(it)) << (8 - eight.len())
        };
        (self.bytes).get_or_init(|| self.samples.chunks(8).map(pack).collect())
    }

    /// The samples, but for binary ones the standard's conversion I: the ones in each eight.
    fn weights(&self) -> &[u8] {
        if !self.population.is_binary {
            return self.samples;
        }
        let ones = |byte: &u8| byte.count_ones() as u8;
        (self.weights).get_or_init(|| self.bytes().iter().map(ones).collect())
    }

    /// In units of 1/len until the end, so that equal excursions compare as equal.
    fn excursion(&self) -> f64 {
        let len = self.samples.len() as i64;
        let (mut away, mut furthest) = (0, 0);
        for &sample in self.samples {
            away += i64::from(sample) * len - self.population.sum;
            furthest = i64::max(furthest, away.abs());
        }
        furthest as f64 / len as f64
    }

    fn directions(&self) -> &Runs {
        let rises = || self.weights().windows(2).map(|two| two[0] <= two[1]);
        self.directions.get_or_init(|| Runs::of(rises()))
    }

    fn sides(&self) -> &Runs {
        let above = self.samples.iter().map(|&it| it >= self.population.upper);
        self.sides.get_or_init(|| Runs::of(above))
    }

    fn collisions(&self) -> &Collisions {
        self.collisions.get_or_init(|| Collisions::of(self.bytes()))
    }

    fn periodicity(&self, lag: usize) -> f64 {
        self.lagged_sum(lag, |a, b| u32::from(a == b))
    }

    fn covariance(&self, lag: usize) -> f64 {
        self.lagged_sum(lag, |a, b| u32::from(a) * u32::from(b))
    }

    fn lagged_sum(&self, lag: usize, term: impl Fn(u8, u8) -> u32) -> f64 {
        // This many products of two bytes fit in 32 bits, which the compiler adds as vectors.
        const BLOCK: usize = 1 << 16;
        let values = self.weights();
        let later = values.get(lag..).unwrap_or_default();
        let sum = |(early, late): (&[u8], &[u8])| {
            let terms = early.iter().zip(late).map(|(&a, &b)| term(a, b));
            f64::from(terms.sum::<u32>())
        };
        let blocks = values.chunks(BLOCK).zip(later.chunks(BLOCK));
        blocks.map(sum).fold(0.0, |all, block| all + block)
    }
}

/// The runs of equal signs in a sequence.
struct Runs {
    count: usize,
    longest: usize,
    /// How often the more common sign occurs.
    majority: usize,
}

impl Runs {
    fn of(signs: impl ExactSizeIterator<Item = bool>) -> Self {
        let len = signs.len();
        let (mut count, mut longest, mut run, mut positive) = (0, 0, 0, 0);
        let mut last = 2;
        // Noise makes every change of sign a coin toss, so none of them is a branch.
        for sign in signs.map(usize::from) {
            let changed = sign != last;
            count += usize::from(changed);
            run = std::hint::select_unpredictable(changed, 1, run + 1);
            longest = longest.max(run);
            positive += sign;
            last = sign;
        }
        Self {
            count,
            longest,
            majority: positive.max(len - positive),
        }
    }
}

/// The lengths of the consecutive stretches that each end at their first repeated value.
struct Collisions {
    average: f64,
    longest: usize,
}

impl Collisions {
    fn of(values: &[u8]) -> Self {
        // Positions count from 1, and `end` is that of the last collision.
        let mut last_seen = [0; 256];
        let (mut end, mut count, mut longest) = (0, 0_usize, 0);
        for (position, &value) in (1..).zip(values) {
            let collides = std::mem::replace(&mut last_seen[usize::from(value)], position) > end;
            let new_end = std::hint::select_unpredictable(collides, position, end);
            longest = longest.max(new_end - end);
            count += usize::from(collides);
            end = new_end;
        }
        Self {
            average: end as f64 / count.max(1) as f64,
            longest,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_cases_counted_by_hand() {
        let rising = [2, 2, 2, 5, 7, 7, 9, 3, 1, 4, 4];
        let mixed = [2, 1, 1, 2, 0, 1, 0, 1, 1, 2];
        // As bytes these are 0x8e and 0xc0, with 4 ones and 2.
        let bits = [9, 3, 3, 3, 9, 9, 9, 3, 9, 9];
        for (samples, name, expected) in [
            (&[2, 15, 4, 10, 9][..], "excursion", 6.0),
            (&rising, "directional_runs", 3.0),
            (&rising, "longest_directional_run", 6.0),
            (&rising, "increases_or_decreases", 8.0),
            (&[5, 15, 12, 1, 13, 9, 4], "median_runs", 5.0),
            (&[5, 15, 12, 1, 13, 9, 4], "longest_median_run", 2.0),
            (&mixed, "average_collision", 3.0),
            (&mixed, "maximum_collision", 4.0),
            (&mixed, "periodicity_2", 2.0),
            (&mixed, "periodicity_32", 0.0),
            (&[5, 2, 6, 10, 12, 3, 1], "covariance_2", 164.0),
            (&bits, "covariance_1", 8.0),
            (&bits, "median_runs", 5.0),
        ] {
            let (_, statistic) = ALL.iter().find(|it| it.0 == name).unwrap();
            let arrangement = Arrangement::new(samples, Population::of(samples));
            assert_eq!(statistic(&arrangement), expected, "{name}");
        }
    }
}
