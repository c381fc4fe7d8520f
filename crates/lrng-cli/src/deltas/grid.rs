//! Finds the step by which a clock really advances.
//!
//! A whole step divides every delta. A step that is no whole number, such as 24.45, leaves deltas
//! in narrow clusters (24 and 25, 48 and 49, 73 and 74), evenly spaced. Each cluster then becomes
//! one value, even if the step could not be measured. Below a step of 3 the clusters touch, and a
//! fractional step goes unseen.

use std::ops::RangeInclusive;

use num_integer::Integer;

/// Rounding down or up gives two neighbouring values, and some counters add one to keep two
/// readings apart.
const WIDEST_CLUSTER: u64 = 3;

/// The share of deltas that must lie in such clusters.
const CLUSTERED: f64 = 0.99;

/// The share of gaps between clusters that must be whole steps.
const EVEN: f64 = 0.9;

pub(super) struct Grid {
    /// The greatest common divisor of the deltas.
    unit: i64,
    /// The step, in units.
    pitch: f64,
    /// The centre of the heaviest cluster, in units.
    anchor: f64,
    /// Each cluster's values in units, and its number of steps. Empty if none is merged.
    clusters: Vec<(RangeInclusive<i64>, i64)>,
}

/// A run of consecutive values.
struct Cluster {
    lowest: i64,
    highest: i64,
    count: f64,
    /// The sum of its deltas' distances from `lowest`.
    moment: f64,
}

impl Cluster {
    fn centre(&self) -> f64 {
        self.lowest as f64 + self.moment / self.count
    }
}

impl Grid {
    /// `deltas` are sorted.
    pub(super) fn find(deltas: &[i64]) -> Self {
        let divisor = (deltas.iter()).fold(0, |all: u64, delta| all.gcd(&delta.unsigned_abs()));
        let unit = i64::try_from(divisor).unwrap_or(1).max(1);
        let clusters = clusters(deltas, unit);
        let heaviest = clusters.iter().max_by(|a, b| a.count.total_cmp(&b.count));
        let mut grid = Self {
            unit,
            pitch: 1.0,
            anchor: heaviest.map_or(0.0, Cluster::centre),
            clusters: Vec::new(),
        };
        if are_rounded(&clusters) {
            grid.pitch = pitch(&clusters).unwrap_or(1.0);
            let merge = |it: &Cluster| (it.lowest..=it.highest, grid.nearest_step(it.centre()));
            grid.clusters = clusters.iter().map(merge).collect();
        }
        grid
    }

    /// Counted from the heaviest cluster, an error in the pitch shows only far out in the tails.
    fn nearest_step(&self, units: f64) -> i64 {
        ((self.anchor / self.pitch).round() + ((units - self.anchor) / self.pitch).round()) as i64
    }

    /// The counts in one step.
    pub(super) fn step(&self) -> f64 {
        self.unit as f64 * self.pitch
    }

    /// Whether a fractional step too small to be seen could have rounded the deltas.
    pub(super) fn may_hide_rounding(&self) -> bool {
        self.clusters.is_empty() && self.unit.unsigned_abs() < WIDEST_CLUSTER
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.unit == other.unit && (self.pitch / other.pitch - 1.0).abs() < 0.001
    }

    /// A delta in steps.
    pub(super) fn steps(&self, delta: i64) -> i64 {
        let units = delta / self.unit;
        let below = (self.clusters).partition_point(|(values, _)| *values.end() < units);
        match self.clusters.get(below) {
            Some((values, steps)) if values.contains(&units) => *steps,
            _ if self.clusters.is_empty() => units,
            _ => self.nearest_step(units as f64),
        }
    }
}

fn clusters(deltas: &[i64], unit: i64) -> Vec<Cluster> {
    let values: Vec<i64> = deltas.iter().map(|delta| delta / unit).collect();
    let runs = values.chunk_by(|a, b| a.abs_diff(*b) <= 1);
    runs.map(|run| Cluster {
        lowest: run[0],
        highest: run[run.len() - 1],
        count: run.len() as f64,
        moment: run.iter().map(|it| it.abs_diff(run[0]) as f64).sum(),
    })
    .collect()
}

/// Whether the values are what rounding makes of a few steps, as far as their clusters show.
fn are_rounded(clusters: &[Cluster]) -> bool {
    let narrow = |it: &&Cluster| it.highest.abs_diff(it.lowest) < WIDEST_CLUSTER;
    let clustered: f64 = clusters.iter().filter(narrow).map(|it| it.count).sum();
    let all: f64 = clusters.iter().map(|it| it.count).sum();
    let heaviest = clusters.iter().map(|it| it.count).fold(0.0, f64::max);
    // A delta or two beside one cluster show no step, and that cluster may be all the noise.
    all - heaviest > 2.0 && clustered >= CLUSTERED * all
}

/// The spacing of the clusters, if that is even.
fn pitch(clusters: &[Cluster]) -> Option<f64> {
    // A gap weighs as much as its lighter side, so that a stray value has little say.
    let gap = |two: &[Cluster]| {
        let weight = two[0].count.min(two[1].count);
        (two[1].centre() - two[0].centre(), weight)
    };
    let mut gaps: Vec<(f64, f64)> = clusters.windows(2).map(gap).collect();
    gaps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total: f64 = gaps.iter().map(|&(_, weight)| weight).sum();

    // Nearly the smallest gap is taken for one step. Each gap that fits then refines it.
    let mut below = 0.0;
    let &(mut pitch, _) = gaps.iter().find(|&&(_, weight)| {
        below += weight;
        below > (1.0 - EVEN) * total
    })?;
    let (mut length, mut steps, mut even) = (0.0, 0.0, 0.0);
    for &(gap, weight) in &gaps {
        let whole = (gap / pitch).round();
        // A cluster of a single delta is off centre by up to one unit.
        if whole >= 1.0 && (gap - whole * pitch).abs() <= (pitch / 3.0).min(2.0) {
            (length, steps) = (length + weight * gap, steps + weight * whole);
            pitch = length / steps;
            even += weight;
        }
    }
    (even >= EVEN * total).then_some(pitch)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(deltas: &[i64]) -> Grid {
        let mut sorted = deltas.to_vec();
        sorted.sort_unstable();
        Grid::find(&sorted)
    }

    /// `count` waits of a number of steps in `range`, and their deltas on a clock with `step`.
    fn timed(step: f64, range: std::ops::Range<i64>, count: usize) -> (Vec<i64>, Vec<i64>) {
        let mut rng = fastrand::Rng::with_seed(step.to_bits());
        let waits: Vec<i64> = (0..count).map(|_| rng.i64(range.clone())).collect();
        let reading = |now: i64| (now as f64 * step) as i64;
        let deltas = waits.iter().scan(0, |now, wait| {
            *now += wait;
            Some(reading(*now) - reading(*now - wait))
        });
        (waits.clone(), deltas.collect())
    }

    #[test]
    fn every_wait_is_recovered_on_whole_and_fractional_steps() {
        let fractions = [3.1, 3.7, 4.5, 10.01, 24.45, 25.99, 41.6667, 279.365];
        for step in [1.0, 2.0, 3.0, 26.0, 100.0, 256.0]
            .into_iter()
            .chain(fractions)
        {
            for range in [0..2, 120..122, 100..140, 50..2000] {
                let (waits, deltas) = timed(step, range.clone(), 100_000);
                let grid = find(&deltas);
                let found = grid.step();
                assert!(
                    (found / step - 1.0).abs() < 0.01,
                    "{step} {range:?}: {found}"
                );
                let mut pairs = deltas.iter().zip(&waits).map(|(&d, w)| grid.steps(d) - w);
                let shift = pairs.next().unwrap();
                assert!(pairs.all(|it| it == shift), "{step} {range:?}");
            }
        }
    }

    #[test]
    fn a_fractional_step_is_found_beneath_a_whole_one() {
        let (_, deltas) = timed(12.3, 100..140, 10_000);
        let doubled: Vec<i64> = deltas.iter().map(|delta| 2 * delta).collect();
        assert!((find(&doubled).step() - 24.6).abs() < 0.05);
    }

    #[test]
    fn rounding_is_removed_where_the_step_is_unclear() {
        // 120, 122 and 125 steps of 24.45.
        let deltas = [2934, 2935, 2982, 2983, 3056, 3057];
        let grid = find(&deltas);
        let steps = deltas.map(|delta| grid.steps(delta));
        assert!(steps.chunk_by(i64::eq).map(<[i64]>::len).eq([2, 2, 2]));
    }

    #[test]
    fn stray_values_do_not_hide_the_step() {
        for step in [2.0, 24.45, 100.0] {
            let (_, mut deltas) = timed(step, 100..140, 100_000);
            let mut rng = fastrand::Rng::with_seed(1);
            deltas.extend((0..50).map(|_| rng.i64(-100_000..100_000)));
            deltas.extend([i64::MIN, i64::MAX]);
            assert!((find(&deltas).step() - step).abs() < 0.05, "{step}");
        }
    }

    #[test]
    fn scattered_values_on_a_fine_clock_show_no_step() {
        for end in [20_000, 100_000, 1 << 20, 1 << 30] {
            let (_, deltas) = timed(1.0, 0..end, 5000);
            assert_eq!(find(&deltas).step(), 1.0, "{end}");
        }
    }

    #[test]
    fn degenerate_deltas_keep_their_values() {
        for deltas in [&[][..], &[0, 0], &[1], &[i64::MIN], &[100, 101, 102, 103]] {
            let grid = find(deltas);
            assert!(deltas.iter().all(|&delta| grid.steps(delta) == delta));
        }
    }
}
