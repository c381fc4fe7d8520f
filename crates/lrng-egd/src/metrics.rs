//! A report in Prometheus's text format.
//!
//! Each line is written as it is made. Prometheus's libraries first build every sample in memory,
//! which for thousands of guests takes many times the size of the page.

use std::io::{self, Write};
use std::iter;

use crate::report::{Class, Guest, Pool, Report, Source, UnservedGuest};

/// A name, its help and its value, if it has one. Names that end in `_total` are counters.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

fn count(value: u64) -> Option<f64> {
    Some(value as f64)
}

#[rustfmt::skip]
const DAEMON: &[Metric<Report>] = &[
    ("last_reload_successful", "0 if the last reload was refused.", |r| count(r.reload_problem.is_none().into())),
    ("last_reload_success_timestamp_seconds", "When the configuration in force was read.", |r| count(r.loaded_at?)),
    ("unserved_guests", "Attached guests that cannot be served.", |r| count(r.unserved_guests.len() as u64)),
    ("dropped_log_lines_total", "Log lines that could not be written.", |r| count(r.dropped_log_lines)),
];

#[rustfmt::skip]
const POOL: &[Metric<Pool>] = &[
    ("running", "1 unless the pool is stopped.", |p| count(p.running.into())),
    ("source_up", "1 while the source works.", |p| count((p.running && p.problem.is_none()).into())),
    ("rate_bytes_per_second", "The configured total.", |p| count(p.rate?)),
    ("ready_bytes", "Bytes ready to be served.", |p| count(p.ready_bytes)),
    ("served_bytes_total", "Bytes served.", |p| count(p.served_bytes)),
    ("source_bytes_total", "Healthy bytes from the outside source.", |p| count(p.source_bytes)),
    ("health_failures_total", "Failed health tests.", |p| count(p.health_failures)),
    ("seed_age_seconds", "Time since the last sufficient seed.", |p| p.seed_age_seconds),
];

#[rustfmt::skip]
const SOURCE: &[Metric<Source>] = &[
    ("up", "0 while this source has failed.", |s| count((!s.has_failed()).into())),
    ("failures_total", "Failures of this source.", |s| count(s.failures)),
];

#[rustfmt::skip]
const CLASS: &[Metric<Class>] = &[
    ("rate_bytes_per_second", "The guaranteed rate.", |c| count(c.rate)),
    ("ceil_bytes_per_second", "The ceiling.", |c| count(c.ceil?)),
    ("served_bytes_total", "Bytes served, to subclasses too.", |c| count(c.served_bytes)),
];

#[rustfmt::skip]
const GUEST: &[Metric<Guest>] = &[
    ("up", "1 while new clients can connect.", |g| count(g.problem.is_none().into())),
    ("connections", "Open connections.", |g| count(g.connections)),
    ("waiting_requests", "Requests in the queue.", |g| count(g.waiting_requests)),
    ("connects_total", "Connections made.", |g| count(g.totals.connects)),
    ("requests_total", "Requests of any kind.", |g| count(g.totals.requests)),
    ("served_bytes_total", "Bytes served.", |g| count(g.totals.served_bytes)),
    ("wait_seconds_total", "Time that requests were queued.", |g| Some(g.totals.wait_seconds)),
    ("added_bytes_total", "Bytes mixed in from the guest.", |g| count(g.totals.added_bytes)),
    ("claimed_bits_total", "Entropy claimed, if it is trusted.", |g| count(g.totals.claimed_bits)),
    ("protocol_errors_total", "Unknown commands.", |g| count(g.totals.protocol_errors)),
];

#[rustfmt::skip]
const UNSERVED: &[Metric<UnservedGuest>] = &[
    ("unserved", "1 for an attached guest that cannot be served.", |_| count(1)),
];

pub(crate) fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let pools = report.pools.iter();
    let sources = pools
        .clone()
        .flat_map(|pool| (pool.sources.iter()).map(|source| ([&*pool.name, &source.name], source)));
    let classes = pools
        .clone()
        .flat_map(|pool| (pool.classes.iter()).map(|class| ([&*class.name, &pool.name], class)));
    let guests = pools.clone().flat_map(|pool| {
        (pool.guests.iter()).map(|guest| ([or_empty(&guest.class), &guest.name, &pool.name], guest))
    });
    let unserved = (report.unserved_guests.iter()).map(|guest| {
        (
            [or_empty(&guest.class), &guest.name, or_empty(&guest.pool)],
            guest,
        )
    });
    let pools = pools.map(|pool| ([&*pool.name], pool));
    families(out, "lrng", DAEMON, [], iter::once(([], report)))?;
    families(out, "lrng_pool", POOL, ["pool"], pools)?;
    families(out, "lrng_source", SOURCE, ["pool", "source"], sources)?;
    families(out, "lrng_class", CLASS, ["class", "pool"], classes)?;
    let labels = ["class", "guest", "pool"];
    families(out, "lrng_guest", GUEST, labels, guests)?;
    families(out, "lrng_guest", UNSERVED, labels, unserved)
}

fn or_empty(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or("")
}

/// Writes each metric that has a value in some row. A row comes with the values of its `labels`.
fn families<'a, T: 'a, const N: usize>(
    out: &mut impl Write,
    prefix: &str,
    metrics: &[Metric<T>],
    labels: [&str; N],
    rows: impl Iterator<Item = ([&'a str; N], &'a T)> + Clone,
) -> io::Result<()> {
    for (name, help, value) in metrics {
        let name = format!("{prefix}_{name}");
        let samples = rows
            .clone()
            .filter_map(|(names, row)| Some((names, value(row)?)));
        for (index, (names, value)) in samples.enumerate() {
            if index == 0 {
                let kind = if name.ends_with("_total") {
                    "counter"
                } else {
                    "gauge"
                };
                writeln!(out, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            }
            out.write_all(name.as_bytes())?;
            for (index, (label, text)) in labels.iter().zip(names).enumerate() {
                write!(out, "{}{label}=", if index == 0 { '{' } else { ',' })?;
                write_quoted(out, text)?;
            }
            writeln!(out, "{} {value}", if N == 0 { "" } else { "}" })?;
        }
    }
    Ok(())
}

fn write_quoted(out: &mut impl Write, text: &str) -> io::Result<()> {
    if !text.contains(['\\', '"', '\n']) {
        return write!(out, "\"{text}\"");
    }
    let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
    write!(out, "\"{}\"", escaped.replace('\n', r"\n"))
}
