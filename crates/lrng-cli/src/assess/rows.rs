//! Cuts a recording into the restart test's rows.
//!
//! The test compares what follows each restart. Rows that are cut in the wrong places smear that
//! over many columns, and a source that starts the same way each time would pass. So the length is
//! the user's, or is found from the jumps between rows of stamps, or is checked against the columns.

use anyhow::{bail, ensure};
use lrng_assess::{RESTARTS, SAMPLES_PER_RESTART};

use crate::stamps::Counter;

const ADVICE: &str = "--row-length states how many values each restart gave";

pub(super) struct Matrix {
    /// `RESTARTS` rows of `row_len`.
    pub(super) values: Vec<u64>,
    pub(super) row_len: usize,
    pub(super) warning: Option<String>,
    /// Why the matrix can show a failure, but not a pass.
    pub(super) doubt: Option<String>,
}

/// `counter` is that of stamps, whose rows need one value more than they give samples.
pub(super) fn cut(
    values: &[u64],
    counter: Option<Counter>,
    stated: Option<u32>,
) -> anyhow::Result<Matrix> {
    let (total, needed) = (
        values.len(),
        SAMPLES_PER_RESTART + usize::from(counter.is_some()),
    );
    let deltas = counter.map(|it| Vec::from_iter(it.deltas(values)));
    let seen = match counter.zip(deltas.as_ref()) {
        Some((counter, deltas)) => between_jumps(deltas, counter, stated.is_none())?,
        None => None,
    };
    let stated = stated.map(|it| it as usize);
    if let Some((stated, seen)) = stated.zip(seen) {
        ensure!(
            stated == seen,
            "its stamps start anew every {seen} values, and not every {stated}"
        );
    }
    let known = stated.or(seen);
    let len = known.unwrap_or(match counter {
        Some(_) => needed.max(total / RESTARTS),
        None => needed,
    });
    let rows = total / len;
    ensure!(
        total.is_multiple_of(len) && (rows == RESTARTS || rows > RESTARTS && known.is_some()),
        "it has {total} values, in rows of {len}; the restart test needs {RESTARTS} rows of one \
         length, each of at least {needed} values, and {ADVICE}"
    );

    let mut doubt = (len < needed).then(|| {
        format!("its rows have {len} values, and a pass takes at least {needed}; {ADVICE}")
    });
    if known.is_none() {
        let symbol = |at: usize| deltas.as_ref().map_or(values[at], |it| it[at] as u64);
        doubt = lines_up_better(total, len, symbol).map(|other| {
            format!("its columns line up in rows of {other} values, and not of {len}; {ADVICE}")
        });
    }
    let row_len = len.min(needed);
    let kept = values
        .chunks(len)
        .take(RESTARTS)
        .flat_map(|row| &row[..row_len]);
    Ok(Matrix {
        values: kept.copied().collect(),
        row_len,
        warning: (rows > RESTARTS || len < needed).then(|| {
            format!("it has {rows} rows of {len} values, and the first {RESTARTS} are tested")
        }),
        doubt,
    })
}

/// The lengths into which `total` values could be cut.
fn row_lengths(total: usize) -> impl Iterator<Item = usize> {
    (100..=total / 100).filter(move |&len| total.is_multiple_of(len))
}

/// The distance between restarts, if the stamps show it: the clock runs backwards there, or else
/// pauses. Pauses are weaker evidence, and count only if `by_pauses`.
fn between_jumps(
    deltas: &[i64],
    counter: Counter,
    by_pauses: bool,
) -> anyhow::Result<Option<usize>> {
    const MANY: usize = RESTARTS / 10;
    let total = deltas.len() + 1;
    let backwards = deltas
        .iter()
        .filter(|&&it| counter.is_backwards(it))
        .count();
    // On a narrow counter, most steps backwards can be long deltas.
    let runs_back = (MANY..total / 50).contains(&backwards);
    if !runs_back && !by_pauses {
        return Ok(None);
    }
    let long = *deltas
        .to_vec()
        .select_nth_unstable(deltas.len() * 995 / 1000)
        .1;
    let is_jump = |delta: i64| counter.is_backwards(delta) || !runs_back && delta > long;

    // A multiple of the true length meets fewer of the jumps, and a fraction has more ends without one.
    let fit = |len: usize| {
        let ends = deltas.iter().skip(len - 1).step_by(len);
        let (all, jumps) = (ends.len(), ends.filter(|&&it| is_jump(it)).count());
        (4 * jumps >= all).then_some((jumps * jumps / all, jumps, len))
    };
    match row_lengths(total).filter_map(fit).max() {
        Some((_, jumps, len)) if !runs_back || 4 * jumps >= backwards => Ok(Some(len)),
        _ if runs_back && by_pauses => bail!(
            "its clock starts anew {backwards} times, at uneven distances; the restart test needs \
             rows of one length, and {ADVICE}"
        ),
        _ => Ok(None),
    }
}

/// Another row length at which one value crowds an early column far more than at `len`.
fn lines_up_better(total: usize, len: usize, symbol: impl Fn(usize) -> u64) -> Option<usize> {
    const COLUMNS: usize = 64;
    let top_share = |len: usize| {
        let share = |column: usize| {
            let mut symbols = Vec::from_iter((column..total).step_by(len).map(&symbol));
            symbols.sort_unstable();
            let top = symbols
                .chunk_by(u64::eq)
                .map(<[u64]>::len)
                .fold(0, usize::max);
            top as f64 / symbols.len() as f64
        };
        (0..COLUMNS).map(share).fold(0.0, f64::max)
    };
    let usual = top_share(len);
    // With fewer rows, chance would crowd a column.
    let others = row_lengths(total).filter(|other| total / other >= RESTARTS / 5);
    let better = others
        .map(|other| (top_share(other), other))
        .filter(|&(share, _)| {
            share > 1.5 * usual + 0.1 || usual < 0.85 && 1.0 - share < (1.0 - usual) / 4.0
        });
    // Of equal shares the first is kept, as the multiples of a length line up as well as it does.
    better
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows whose first delta is always the same. Each starts at 0, or `pause` after the last.
    fn stamps(rows: usize, len: usize, pause: Option<u64>) -> Vec<u64> {
        let (mut rng, mut now) = (fastrand::Rng::with_seed(1), 0);
        let stamp = |at: usize| {
            now = match at % len {
                0 => pause.map_or(0, |pause| now + pause + rng.u64(..200)),
                1 => now + 3111,
                _ => now + 3000 + rng.u64(..200),
            };
            now
        };
        (0..rows * len).map(stamp).collect()
    }

    #[test]
    fn rows_of_stamps_are_found_where_the_clock_restarts_or_pauses() {
        for (rows, len) in [(1000, 1001), (1001, 1000), (1024, 1000), (1250, 1024)] {
            for pause in [None, Some(1_000_000)] {
                let matrix = cut(&stamps(rows, len, pause), Some(Counter::UP_64), None).unwrap();
                assert_eq!(matrix.row_len, len.min(1001));
                assert_eq!(matrix.doubt.is_some(), len < 1001);
                let mut rows = matrix.values.chunks(matrix.row_len);
                assert!(rows.len() == 1000 && rows.all(|row| row[1] - row[0] == 3111));
            }
        }
    }

    #[test]
    fn rows_that_cannot_be_cut_rightly_are_refused() {
        let refusal = |stamps: &[u64], stated| {
            let error = cut(stamps, Some(Counter::UP_64), stated).err().unwrap();
            error.to_string()
        };
        assert!(refusal(&stamps(500, 2002, None), None).contains("in rows of 2002"));
        assert!(refusal(&stamps(1001, 1000, None), Some(1001)).contains("every 1000 values"));
        let uneven = [
            stamps(3, 1002, None),
            stamps(994, 1001, None),
            stamps(3, 1000, None),
        ];
        assert!(refusal(&uneven.concat(), None).contains("uneven"));
    }

    #[test]
    fn rows_without_a_seam_are_checked_by_their_columns() {
        let seamless = cut(&stamps(1001, 1000, Some(3000)), Some(Counter::UP_64), None);
        assert!(seamless.unwrap().doubt.unwrap().contains("rows of 1000"));

        let mut rng = fastrand::Rng::with_seed(1);
        for len in [800, 1000, 1250] {
            let sample = |at| if at % len == 2 { 7 } else { rng.u64(..16) };
            let doubt = cut(&Vec::from_iter((0..1_000_000).map(sample)), None, None)
                .unwrap()
                .doubt;
            assert_eq!(
                doubt.is_some_and(|it| it.contains(&format!("rows of {len} "))),
                len != 1000
            );
        }
    }
}
