//! The report as one page, with no script and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::charts::{self, Bins};
use super::iid;
use super::report::{Report, UNMEASURED};
use crate::evidence;

pub(super) fn page(report: &Report) -> Markup {
    frame(&report.data.name, findings(report))
}

/// Both assessments of a bundle, under its one verdict.
pub(super) fn bundle(passed: bool, words: &str, reports: [&Report; 2], cutoffs: &Value) -> Markup {
    let content = html! {
        (verdict(Some(passed), words))
        @for (heading, report) in ["One process", "Restarts"].into_iter().zip(reports) {
            h1 { (heading) }
            (findings(report))
        }
        h1 { "Health tests" }
        div.pair {
            @for each in cutoffs.as_array().into_iter().flatten() {
                (table("Cutoffs", &evidence::facts(each)))
            }
        }
    };
    frame(&reports[0].data.name, content)
}

fn frame(source: &str, content: Markup) -> Markup {
    let title = format!("Entropy of {source}");
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { (title) }
                (content)
            }
        }
    }
}

fn verdict(passed: Option<bool>, words: &str) -> Markup {
    let (class, heading) = match passed {
        Some(true) => ("passed", "Passed"),
        Some(false) => ("failed", "Failed"),
        None => ("measured", "Measured"),
    };
    html! {
        div class={ "verdict " (class) } {
            strong { (heading) }
            p { (words) }
        }
    }
}

fn findings(report: &Report) -> Markup {
    let (data, tests) = (&report.data, iid::table(report));
    html! {
        (verdict(report.passed(), &report.verdict()))
        @for warning in &report.warnings {
            p.warning { "Warning: " (warning) "." }
        }
        @if data.is_live() { (credits(report)) }
        @if !tests.is_empty() {
            h2 { "IID tests" }
            table {
                tr { @for heading in iid::HEADINGS { th { (heading) } } }
                @for test in &tests {
                    tr { @for cell in test { td { (cell) } } }
                }
            }
        }

        h2 { "Estimates" }
        p.note {
            "Min-entropy in bits a sample, by NIST SP 800-90B. The lowest counts. "
            "An estimate can refute a claim of entropy, but cannot prove one."
        }
        div.wide { (charts::estimates(report)) }

        div.pair {
            (shape(&Bins::of(&data.samples), "samples", "sample, as the estimators read it"))
            @if let Some(deltas) = &data.deltas {
                (shape(&Bins::of(&deltas.steps), "whole deltas", "delta, in steps of the clock"))
            }
            (table("Data", &report.facts()))
            @let machine = if data.is_live() { "Machine" } else { "Machine that read the file" };
            (table(machine, &evidence::facts(&evidence::machine())))
        }
        (table("Evidence", &report.evidence()))
    }
}

fn shape(bins: &Bins, what: &str, unit: &str) -> Markup {
    html! {
        section {
            h2 { "Histogram of " (what) }
            (charts::histogram(bins, unit))
            p.note { (bins.caption()) }
        }
        section {
            h2 { "Lag plot of " (what) }
            (charts::lag_plot(bins, unit))
            p.note {
                "A stronger colour is more common. A diagonal or a pattern means that one value "
                "says something about the next."
            }
        }
    }
}

fn credits(report: &Report) -> Markup {
    html! {
        h2 { "Credit" }
        table {
            tr { th { "profile" } th { "jitter makes" } th { "bits a sample" } th { "margin" } }
            @for &claim in &report.claims {
                tr {
                    td { (claim.name()) }
                    td { (claim.stake()) }
                    td { (claim.rate) }
                    td.short[!report.covers(claim)] { (report.judge(claim)) }
                }
            }
        }
        p.note { (UNMEASURED) }
    }
}

fn table(heading: &str, facts: &[(impl AsRef<str>, String)]) -> Markup {
    html! {
        section {
            h2 { (heading) }
            table {
                @for (label, value) in facts {
                    tr { th scope="row" { (label.as_ref()) } td { (value) } }
                }
            }
        }
    }
}
