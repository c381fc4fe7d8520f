//! The t-tuple estimate, SP 800-90B 6.3.5: the most common tuple of each length that has one.

use super::repeats::{Repeats, Tuples};
use crate::SkipReason;
use crate::estimate::Outcome;
use crate::stats::{min_entropy, upper_bound};

/// How often a tuple must occur for its frequency to count. Rarer ones are left to LRS.
pub(crate) const CUTOFF: u32 = 35;

/// The probability per symbol of the most common tuple of one length.
pub(super) fn probability(tuples: Tuples) -> f64 {
    let share = f64::from(tuples.top_count) / tuples.places as f64;
    share.powf(1.0 / tuples.length as f64)
}

pub(crate) fn estimate(repeats: &Repeats) -> Outcome {
    let p = repeats.common.ok_or(SkipReason::NoCommonValue {
        needed: CUTOFF as usize,
    })?;
    Ok(min_entropy(upper_bound(p, repeats.symbols)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::sequence;

    #[test]
    fn example_in_the_standard() {
        let repeats = Repeats::count(&sequence("220102012120121001000"), 3);
        assert!((estimate(&repeats).unwrap() - 0.273).abs() < 1e-3);
    }
}
