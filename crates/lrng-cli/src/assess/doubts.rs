//! Signs that samples hold less than the estimators will find in them.
//!
//! The estimators look back a few samples, at 8 bits each. They miss what lies in the other bytes of
//! a wider value: the bytes of a 32-bit counter score as noise.

use crate::values::Format;

/// How many samples are looked at.
const PROBE_LEN: usize = 1 << 18;

/// A count must exceed four times its expectation by this much, which chance does not manage.
const BEYOND_CHANCE: f64 = 30.0;

/// The low byte of a counter, a polynomial or an LCG repeats after one of these many values.
const LOW_BYTE_PERIODS: [usize; 2] = [256, 2048];

/// Whether every n-th sample behaves unlike the others, as the bytes of wider values do.
pub(super) fn wider_values(samples: &[u8]) -> Option<String> {
    let samples = &samples[..samples.len().min(PROBE_LEN)];
    let shows = |&stride: &usize| {
        let later = samples.iter().skip(stride);
        let changes = Vec::from_iter(later.zip(samples).map(|(new, old)| new.wrapping_sub(*old)));
        let differs = || lanes_differ(samples, stride) || lanes_differ(&changes, stride);
        // Real noise may have a longer rhythm, so beyond 8 bytes only an exact loop counts.
        stride <= 8 && differs() || a_lane_loops(samples, stride)
    };
    (2..=16).find(shows).map(|stride| {
        format!(
            "it has a pattern every {stride} samples, as if its values were wider than they are read; \
             --format reads those, such as u16le or u32be, and --binary takes the samples as they are"
        )
    })
}

/// Whether one lane's most common value is far more common there than in the other lanes.
fn lanes_differ(samples: &[u8], stride: usize) -> bool {
    let mut lanes = vec![[0_u32; 256]; stride];
    for value in samples.chunks_exact(stride) {
        (lanes.iter_mut().zip(value)).for_each(|(lane, &byte)| lane[usize::from(byte)] += 1);
    }
    let len = (samples.len() / stride) as f64;
    lanes.iter().any(|lane| {
        let mode = (0..256).max_by_key(|&byte| lane[byte]).unwrap_or(0);
        let here = f64::from(lane[mode]);
        let everywhere = f64::from(lanes.iter().map(|it| it[mode]).sum::<u32>());
        let elsewhere = (everywhere - here) / (stride - 1) as f64;
        let stands_out = here >= len / 32.0 && here >= 4.0 * elsewhere + BEYOND_CHANCE;
        stands_out || len - elsewhere >= 4.0 * (len - here) + BEYOND_CHANCE
    })
}

fn a_lane_loops(samples: &[u8], stride: usize) -> bool {
    (0..stride).any(|first| {
        let lane = Vec::from_iter(samples.iter().skip(first).step_by(stride));
        let repeats_after = |period: usize| {
            let again = lane.get(period..).unwrap_or_default();
            let changes = again.windows(2).filter(|two| two[0] != two[1]);
            lane.starts_with(again) && changes.count() as f64 > BEYOND_CHANCE
        };
        LOW_BYTE_PERIODS.into_iter().any(repeats_after)
    })
}

/// Whether the values follow a polynomial, of which some higher bits would score as noise. In the
/// wrong byte order, those are the lowest bits.
pub(super) fn polynomial(values: &[u64], format: Format) -> Option<String> {
    let values = &values[..values.len().min(PROBE_LEN)];
    let swapped = |bytes: usize| {
        let swap = |value: &u64| value.swap_bytes() >> (64 - 8 * bytes);
        degree(values.iter().map(swap).collect())
    };
    let degree = degree(values.to_vec()).or_else(|| swapped(format.bytes()?))?;
    Some(format!(
        "its values follow a polynomial of degree {degree}, so they hold no entropy"
    ))
}

fn degree(mut differences: Vec<u64>) -> Option<usize> {
    const HIGHEST: usize = 8;
    let width = u64::MAX
        >> differences
            .iter()
            .fold(1, |all, it| all | it)
            .leading_zeros();
    (0..=HIGHEST).find(|_| {
        let next = differences
            .windows(2)
            .map(|two| two[1].wrapping_sub(two[0]) & width);
        differences = next.collect();
        differences.len() >= 100 && differences.iter().all(|&it| it == 0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_wider_values_are_noticed_in_either_order() {
        type Source = fn(u64, &mut fastrand::Rng) -> u64;
        let sources: [Source; 6] = [
            |at, _| at * 2_600_017,
            |at, _| at.wrapping_mul(0x9e37_79b9_7f4a_7c15),
            |at, _| at * at * at * 0x0101_0101 + at,
            |_, rng| 2046 + rng.u64(..5),
            |_, rng| rng.u64(..4096),
            |_, rng| u64::from(rng.u8(..) < 20),
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for (number, source) in sources.into_iter().enumerate() {
            for width in 2..=8 {
                let values = (0..3000).map(|at| source(at, &mut rng).to_le_bytes());
                let mut bytes = Vec::from_iter(values.flat_map(|it| it.into_iter().take(width)));
                assert!(wider_values(&bytes).is_some(), "{number} {width}");
                bytes.reverse();
                assert!(wider_values(&bytes).is_some(), "{number} {width}");
            }
        }
    }

    #[test]
    fn a_counter_of_over_64_bits_is_noticed() {
        const STEP: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        for width in 9..=16 {
            let values = (0..1000).map(|at| STEP.wrapping_mul(at).to_le_bytes());
            let bytes = Vec::from_iter(values.flat_map(|it| it.into_iter().take(width)));
            assert!(wider_values(&bytes).is_some(), "{width}");
        }
    }

    #[test]
    fn noise_of_any_bias_raises_no_doubt() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in [0, 19, 300, 5000, 100_000] {
            for (end, bias) in [(2, 0.0), (2, 0.999), (4, 0.85), (255, 0.0), (255, 0.5)] {
                let sample = |_| if rng.f64() < bias { 0 } else { rng.u8(..end) };
                let samples = Vec::from_iter((0..len).map(sample));
                assert_eq!(wider_values(&samples), None, "{len} {end} {bias}");
                let values = Vec::from_iter(samples.iter().map(|&it| 300 + u64::from(it)));
                let is_constant = samples.iter().all(|&it| it == 0);
                assert!(is_constant || polynomial(&values, Format::U16le).is_none());
            }
        }
    }
}
