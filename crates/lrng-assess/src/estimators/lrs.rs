//! The longest repeated substring estimate, SP 800-90B 6.3.6: the chance that two tuples are
//! equal, at each length that repeats but is too rare for the t-tuple estimate.

use super::repeats::{Repeats, Tuples};
use crate::SkipReason;
use crate::estimate::Outcome;
use crate::stats::{min_entropy, upper_bound};

/// The probability per symbol that two tuples of one length are equal.
pub(super) fn probability(tuples: Tuples) -> f64 {
    let places = tuples.places as u64;
    let share = tuples.equal_pairs as f64 / (places * (places - 1) / 2) as f64;
    share.powf(1.0 / tuples.length as f64)
}

pub(crate) fn estimate(repeats: &Repeats) -> Outcome {
    let p = repeats.rare.ok_or(SkipReason::NoLongRepeat)?;
    Ok(min_entropy(upper_bound(p, repeats.symbols)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_rounds_to, sequence};

    #[test]
    fn example_in_the_standard() {
        let repeats = Repeats::count(&sequence("220102012120121001000"), 3);
        assert_rounds_to(estimate(&repeats).unwrap(), 0.6146);
    }
}
