//! The report for a terminal.

use std::io::{self, Write};

use super::iid;
use super::report::{Report, UNMEASURED};

pub(super) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    for (label, value) in report.facts().into_iter().chain(report.evidence()) {
        writeln!(out, "{label:<13}{value}")?;
    }

    let tests = iid::table(report);
    if !tests.is_empty() {
        writeln!(out)?;
        for [name, statistic, evidence, result] in
            [iid::HEADINGS.map(String::from)].iter().chain(&tests)
        {
            writeln!(out, "{name:<36}{statistic:>13}  {evidence:<34}{result}")?;
        }
    }

    writeln!(out, "\nestimator    form       per bit  per sample")?;
    for figure in report.figures() {
        let (name, form, per_sample) = (figure.name, figure.form, figure.per_sample);
        let per_bit = (figure.per_bit).map_or(String::new(), |bits| format!("{bits:.6}"));
        let mark = if figure.lowest { "  <- lowest" } else { "" };
        writeln!(
            out,
            "{name:<13}{form:<10}{per_bit:>8}{per_sample:>12.6}{mark}"
        )?;
    }

    if report.data.is_live() {
        writeln!(
            out,
            "\n{:<13}{:<30}{:<8}margin",
            "profile", "jitter makes", "rate"
        )?;
        for &claim in &report.claims {
            let (name, stake, rate) = (claim.name(), claim.stake(), claim.rate.to_string());
            writeln!(out, "{name:<13}{stake:<30}{rate:<8}{}", report.judge(claim))?;
        }
        writeln!(out, "{UNMEASURED}")?;
    }
    writeln!(out, "\n{}", report.verdict())
}
