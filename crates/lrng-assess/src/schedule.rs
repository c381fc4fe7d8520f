//! Runs the estimators in parallel.
//!
//! Each job reads one sequence and shares nothing with the others. Workers take jobs from a list
//! that has the slowest first; the calling thread collects the results and reports progress.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use crate::estimate::Outcome;
use crate::estimators::repeats::Repeats;
use crate::estimators::{collision, compression, lrs, markov, mcv, t_tuple};
use crate::input::Sequence;
use crate::predictors::{lag, lz78y, multi_mcw, multi_mmc};
use crate::{Estimate, Estimator, Form, Skipped};

/// How far an assessment has come. Estimators differ in cost, so steps are uneven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The steps finished: 0 in the first report and `total` in the last.
    pub done: usize,
    /// The steps in all, the same in every report.
    pub total: usize,
}

/// The results for one sequence, in the standard's order.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) estimates: Vec<Estimate>,
    pub(crate) skipped: Vec<Skipped>,
}

impl Findings {
    pub(crate) fn least(&self, ceiling: f64) -> f64 {
        let estimates = self.estimates.iter();
        estimates.fold(ceiling, |least, e| least.min(e.min_entropy))
    }
}

type Job = fn(&Sequence) -> Vec<(Estimator, Outcome)>;

/// Slowest first.
const JOBS: [Job; 6] = [
    |s| {
        let repeats = Repeats::count(s, t_tuple::CUTOFF);
        vec![
            (Estimator::TTuple, t_tuple::estimate(&repeats)),
            (Estimator::Lrs, lrs::estimate(&repeats)),
        ]
    },
    |s| vec![(Estimator::MultiMmc, Ok(multi_mmc::estimate(s)))],
    |s| vec![(Estimator::Lz78y, Ok(lz78y::estimate(s)))],
    |s| vec![(Estimator::MultiMcw, multi_mcw::estimate(s))],
    |s| vec![(Estimator::Lag, Ok(lag::estimate(s)))],
    |s| vec![(Estimator::Mcv, Ok(mcv::estimate(&s.symbols)))],
];

const BINARY_JOBS: [Job; 3] = [
    |s| vec![(Estimator::Compression, compression::estimate(&s.symbols))],
    |s| vec![(Estimator::Collision, Ok(collision::estimate(&s.symbols)))],
    |s| vec![(Estimator::Markov, Ok(markov::estimate(&s.symbols)))],
];

/// Runs the one estimator of the IID track, SP 800-90B 6.1, on each sequence.
pub(crate) fn run_iid(passes: &[(Form, &Sequence)]) -> Vec<Findings> {
    let find = |&(form, sequence): &(Form, &Sequence)| Findings {
        estimates: vec![Estimate {
            estimator: Estimator::Mcv,
            form,
            min_entropy: mcv::estimate(&sequence.symbols),
        }],
        skipped: Vec::new(),
    };
    passes.iter().map(find).collect()
}

/// Runs every estimator that applies on each sequence, and returns the findings in their order.
pub(crate) fn run(
    passes: &[(Form, &Sequence)],
    progress: &mut dyn FnMut(Progress),
) -> Vec<Findings> {
    let mut jobs = Vec::new();
    for (pass, &(_, sequence)) in passes.iter().enumerate() {
        let binary_jobs = BINARY_JOBS.iter().filter(|_| sequence.is_binary());
        let ranked = JOBS.iter().chain(binary_jobs).enumerate();
        jobs.extend(ranked.map(|(rank, job)| (rank, pass, sequence, job)));
    }
    jobs.sort_by_key(|&(rank, _, sequence, _)| (rank, Reverse(sequence.len())));

    let total = jobs.len();
    progress(Progress { done: 0, total });

    let next = AtomicUsize::new(0);
    let mut outcomes = Vec::new();
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        let (jobs, next) = (&jobs, &next);
        let work = move || {
            while let Some(&(_, pass, sequence, job)) =
                jobs.get(next.fetch_add(1, Ordering::Relaxed))
                && sender.send((pass, job(sequence))).is_ok()
            {}
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let started = (0..cores.min(total))
            .filter_map(|_| {
                thread::Builder::new()
                    .spawn_scoped(scope, work.clone())
                    .ok()
            })
            .count();
        if started == 0 {
            work();
        }
        // With it goes this thread's sender, so that the loop ends when the workers do.
        drop(work);
        for (done, (pass, found)) in (1..).zip(results) {
            outcomes.extend(found.into_iter().map(|outcome| (pass, outcome)));
            progress(Progress { done, total });
        }
    });

    outcomes.sort_by_key(|&(_, (estimator, _))| estimator);
    let mut findings: Vec<_> = passes.iter().map(|_| Findings::default()).collect();
    for (pass, (estimator, outcome)) in outcomes {
        let form = passes[pass].0;
        match outcome {
            Ok(min_entropy) => findings[pass].estimates.push(Estimate {
                estimator,
                form,
                min_entropy,
            }),
            Err(reason) => findings[pass].skipped.push(Skipped {
                estimator,
                form,
                reason,
            }),
        }
    }
    findings
}
