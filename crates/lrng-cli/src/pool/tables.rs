//! A report as tables for people.

use comfy_table::{Table, presets};
use lrng_egd::report::{Guest, Pool, Report};

use super::check;

pub(super) fn list(pools: &[Pool]) -> String {
    let head = ["POOL", "SOURCE", "RATE", "GUESTS", "SERVED", "STATE"];
    table(head, pools, |pool| {
        let state = match &pool.problem {
            _ if !pool.running => "stopped".into(),
            Some(problem) => format!("failing: {problem}"),
            None => "running".into(),
        };
        let source = match pool.passthrough {
            true => format!("{} (passthrough)", text(&pool.source)),
            false => text(&pool.source),
        };
        let (guests, served) = (pool.guests.len().to_string(), pool.served_bytes.to_string());
        [
            text(&pool.name),
            source,
            cell(pool.rate),
            guests,
            served,
            state,
        ]
    })
}

pub(super) fn show(pool: &Pool) -> String {
    let head = ["CLASS", "PARENT", "RATE", "CEIL", "SERVED"];
    let classes = table(head, &pool.classes, |class| {
        let parent = cell(class.parent.as_deref().map(text));
        let (rate, served) = (class.rate.to_string(), class.served_bytes.to_string());
        [text(&class.name), parent, rate, cell(class.ceil), served]
    });
    join([
        list(std::slice::from_ref(pool)),
        classes,
        guests(&pool.guests),
    ])
}

/// The guests that are not served, a line for each.
pub(super) fn problems(report: &Report) -> String {
    check::guest_problems(report)
        .map(|line| line + "\n")
        .collect()
}

/// Puts a blank line between the parts that are not empty.
pub(super) fn join(parts: impl IntoIterator<Item = String>) -> String {
    let mut tables = Vec::from_iter(parts);
    tables.retain(|table| !table.is_empty());
    tables.join("\n")
}

pub(super) fn guests(guests: &[Guest]) -> String {
    let head = [
        "GUEST",
        "CLASS",
        "SOCKET",
        "CONNECTIONS",
        "WAITING",
        "SERVED",
        "FLAGS",
    ];
    table(head, guests, |guest| {
        let flags = [
            (guest.attached, "attached"),
            (guest.qemu, "qemu"),
            (guest.trusted, "trusted"),
        ];
        let flags: Vec<_> = flags
            .iter()
            .filter_map(|&(is_set, flag)| is_set.then_some(flag))
            .collect();
        [
            text(&guest.name),
            cell(guest.class.as_deref().map(text)),
            guest.endpoint.to_string(),
            guest.connections.to_string(),
            guest.waiting_requests.to_string(),
            guest.totals.served_bytes.to_string(),
            flags.join(","),
        ]
    })
}

/// Empty if there is no row.
fn table<T, const N: usize>(
    head: [&str; N],
    rows: &[T],
    cells: impl Fn(&T) -> [String; N],
) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(head)
        .add_rows(rows.iter().map(cells));
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 1)));
    table.trim_fmt() + "\n"
}

/// Keeps a name from acting on the terminal.
fn text(name: &str) -> String {
    name.escape_debug().to_string()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
