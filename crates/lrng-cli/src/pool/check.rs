//! `lrng pool check`: finds in a report what an operator must see to.

use lrng_egd::report::Report;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Verdict {
    pub healthy: bool,
    problems: Vec<String>,
}

impl Verdict {
    pub(super) fn of(report: &Report) -> Self {
        let mut problems = Vec::new();
        for pool in &report.pools {
            let mut add = |problem: &str| problems.push(format!("pool {:?}: {problem}", pool.name));
            match &pool.problem {
                _ if !pool.running => add("it is stopped"),
                Some(problem) => add(problem),
                None => {}
            }
            for source in pool.sources.iter().filter(|source| source.has_failed()) {
                add(&format!("its {} source has failed", source.name));
            }
        }
        problems.extend(guest_problems(report));
        if let Some(problem) = &report.reload_problem {
            problems.push(format!("the last reload was refused: {problem}"));
        }
        Self {
            healthy: problems.is_empty(),
            problems,
        }
    }

    /// The first line can stand alone, since monitoring systems often show no more.
    pub(super) fn text(&self) -> String {
        match self.problems.as_slice() {
            [] => "healthy\n".into(),
            [problem] => format!("{problem}\n"),
            all => format!("{} problems\n{}\n", all.len(), all.join("\n")),
        }
    }
}

/// One line for each guest that a client cannot reach.
pub(super) fn guest_problems(report: &Report) -> impl Iterator<Item = String> {
    let guests = report.pools.iter().flat_map(|pool| &pool.guests);
    let guests = guests.filter_map(|guest| Some((&guest.name, guest.problem.as_ref()?)));
    let unserved = (report.unserved_guests.iter()).map(|guest| (&guest.name, &guest.problem));
    (guests.chain(unserved))
        .map(|(name, problem)| format!("guest {name:?} is not served: {problem}"))
}
