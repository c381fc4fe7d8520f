//! The chi-square tests of SP 800-90B 5.2.1 to 5.2.4: are neighbours independent, and is the
//! distribution the same throughout?

use statrs::function::gamma::checked_gamma_ur;

use super::{IidEvidence, IidTest, SIGNIFICANCE};
use crate::input::Sequence;
use crate::stats::histogram;

/// The least count that a bin must expect.
const LEAST_EXPECTED: f64 = 5.0;

/// The longest tuple of bits that the test of independence counts.
const LONGEST_TUPLE: usize = 11;

/// The stretches that the test of goodness of fit compares.
const STRETCHES: usize = 10;

pub(super) fn independence(sequence: &Sequence) -> IidTest {
    let (statistic, freedom) = match sequence.is_binary() {
        true => independence_of_bits(sequence),
        false => independence_of_pairs(sequence),
    };
    judge("chi_square_independence", statistic, freedom)
}

fn independence_of_pairs(sequence: &Sequence) -> (f64, usize) {
    let (shares, pairs) = (shares(sequence), sequence.symbols.chunks_exact(2));
    let count = pairs.len() as f64;
    let after = |first: f64| shares.iter().map(move |second| first * second * count);
    let bins = Bins::pooled(shares.iter().copied().flat_map(after).collect());
    let outcomes = pairs.map(|it| usize::from(it[0]) * sequence.alphabet + usize::from(it[1]));
    let freedom = bins.expected.len().saturating_sub(sequence.alphabet);
    (bins.statistic(outcomes), freedom)
}

fn independence_of_bits(sequence: &Sequence) -> (f64, usize) {
    let (shares, len) = (shares(sequence), sequence.len());
    let rarer = shares[0].min(shares[1]);
    let fills_each_bin = |&m: &usize| rarer.powi(m as i32) * (len / m) as f64 >= LEAST_EXPECTED;
    let Some(m) = (2..=LONGEST_TUPLE).rfind(fills_each_bin) else {
        return (0.0, 0);
    };
    let expect = |tuple: usize| {
        let ones = tuple.count_ones() as i32;
        shares[1].powi(ones) * shares[0].powi(m as i32 - ones) * (len / m) as f64
    };
    let bins = Bins::apart((0..1 << m).map(expect).collect());
    let number = |bits: &[u8]| bits.iter().fold(0, |all, &bit| all << 1 | usize::from(bit));
    let tuples = sequence.symbols.chunks_exact(m).map(number);
    (bins.statistic(tuples), (1 << m) - 2)
}

pub(super) fn goodness_of_fit(sequence: &Sequence) -> IidTest {
    let len = sequence.len() / STRETCHES;
    let expected = shares(sequence).iter().map(|p| p * len as f64).collect();
    let bins = match sequence.is_binary() {
        true => Bins::apart(expected),
        false => Bins::pooled(expected),
    };
    let stretches = sequence.symbols.chunks_exact(len).take(STRETCHES);
    let statistic = stretches.map(|it| bins.statistic(it.iter().map(|&symbol| symbol.into())));
    let freedom = (STRETCHES - 1) * (bins.expected.len() - 1);
    judge("chi_square_goodness_of_fit", statistic.sum(), freedom)
}

/// Each symbol's share. It is a sum and not a quotient because NIST's tool rounds that way, and
/// rounding orders the pairs whose expected counts are equal.
fn shares(sequence: &Sequence) -> Vec<f64> {
    let each = 1.0 / sequence.len() as f64;
    let counts = histogram(&sequence.symbols).into_iter();
    let share = |count| std::iter::repeat_n(each, count).sum();
    counts.take(sequence.alphabet).map(share).collect()
}

fn judge(name: &'static str, statistic: f64, freedom: usize) -> IidTest {
    // The function is undefined where either argument is 0.
    let p_value = checked_gamma_ur(freedom as f64 / 2.0, statistic / 2.0).unwrap_or(1.0);
    IidTest {
        name,
        statistic,
        evidence: IidEvidence::ChiSquare { freedom, p_value },
        passed: (freedom > 0).then_some(p_value >= SIGNIFICANCE),
    }
}

struct Bins {
    of_outcome: Vec<usize>,
    expected: Vec<f64>,
}

impl Bins {
    /// A bin for each outcome.
    fn apart(expected: Vec<f64>) -> Self {
        Self {
            of_outcome: (0..expected.len()).collect(),
            expected,
        }
    }

    /// Fills bins with the outcomes, rarest first, until each expects enough.
    fn pooled(outcomes: Vec<f64>) -> Self {
        let mut order = Vec::from_iter(0..outcomes.len());
        order.sort_by(|&a, &b| outcomes[a].total_cmp(&outcomes[b]));
        let (mut of_outcome, mut expected) = (vec![0; outcomes.len()], Vec::new());
        let mut open = 0.0;
        for outcome in order {
            of_outcome[outcome] = expected.len();
            open += outcomes[outcome];
            if open >= LEAST_EXPECTED {
                expected.push(std::mem::take(&mut open));
            }
        }
        // What is left over joins the last bin.
        let last = expected.pop().unwrap_or(0.0) + open;
        for bin in &mut of_outcome {
            *bin = expected.len().min(*bin);
        }
        expected.push(last);
        Self {
            of_outcome,
            expected,
        }
    }

    fn statistic(&self, outcomes: impl Iterator<Item = usize>) -> f64 {
        let mut counts = vec![0_u32; self.expected.len()];
        outcomes.for_each(|outcome| counts[self.of_outcome[outcome]] += 1);
        let term =
            |(count, expected): (u32, &f64)| (f64::from(count) - expected).powi(2) / expected;
        counts.into_iter().zip(&self.expected).map(term).sum()
    }
}
