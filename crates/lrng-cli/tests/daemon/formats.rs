//! Holds the names in what the commands print and read to `interface/formats.txt`.
//!
//! What that file lists is a promise. After an addition, `UPDATE_EXPECT=1 cargo test -p lrng-cli`
//! rewrites it.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::monitoring::with_unserved_guest;
use crate::process::LRNG;

/// Each optional field has a value somewhere, and each metric a row.
const CONFIG: &str = "[[pool]]\nname = 'p'\nrate = 9\n\
    class = [{name = 'a', rate = 9}, {name = 'b', rate = 9, parent = 'a'}]\n\
    guest = [{name = 'a', class = 'b', listen = 'unix:a'}, {name = 'b', connect = 'unix:b'}]";

/// The tables of the configuration, and a file that ends inside each.
const TABLES: [(&str, &str); 4] = [
    ("", ""),
    ("pool.", "[[pool]]"),
    ("pool.class.", "[[pool]]\n[[pool.class]]"),
    ("pool.guest.", "[[pool]]\n[[pool.guest]]"),
];

/// Adds the path of each field that has no fields of its own.
fn fields(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(object) => {
            for (name, value) in object {
                fields(&format!("{path}.{name}"), value, found);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for item in items {
                fields(&format!("{path}[]"), item, found);
            }
        }
        _ => drop(found.insert(path.into())),
    }
}

/// A metric's name and labels.
fn metric(row: &str) -> Option<String> {
    let (name, labels) = row
        .split_once(['{', ' '])
        .filter(|(name, _)| *name != "#")?;
    let labels = labels
        .split(',')
        .filter_map(|it| Some(it.split_once('=')?.0));
    Some(Vec::from_iter([name].into_iter().chain(labels)).join(" "))
}

#[test]
fn json_fields_metrics_and_configuration_keys_are_as_listed() {
    let daemon = with_unserved_guest(CONFIG);
    let mut noise = fastrand::Rng::with_seed(1);
    let samples = Vec::from_iter((0..10_000).map(|_| noise.u8(..4)));
    fs::write(daemon.path("samples"), samples).unwrap();
    // Equal rows end the restart test early.
    fs::write(daemon.path("rows"), [0, 1].repeat(500_000)).unwrap();
    fs::write(daemon.path("stuck"), "1\n".repeat(100)).unwrap();
    let run = |line: &str| daemon.manager(LRNG).args(line.split(' ')).output().unwrap();

    let mut listing = String::new();
    let mut list = |title: &str, names: BTreeSet<String>| {
        listing += &format!("{title}\n");
        listing.extend(names.iter().map(|name| format!("    {name}\n")));
    };
    for line in [
        "status --json",
        "health stuck --json",
        "assess samples --rate 1 --json",
        "assess rows --restart 1 --rate 1 --json",
        "assess samples --iid --json",
        "conditioning --n-in 8 --n-out 8 --h-in 1 --json",
        "pool list --json",
        "pool check --json",
    ] {
        let (report, mut found) = (serde_json::from_slice(&run(line).stdout), BTreeSet::new());
        fields("", &report.expect(line), &mut found);
        list(&format!("lrng {line}"), found);
    }
    let metrics = daemon.pool(&["metrics"]).unwrap();
    list("metrics", metrics.lines().filter_map(metric).collect());

    // The refusal of an unknown key names the known ones.
    let keys = TABLES.iter().flat_map(|(table, start)| {
        fs::write(daemon.path("f"), format!("{start}\nunknown = 1")).unwrap();
        let refusal = String::from_utf8(run("serve --check --config f").stderr).unwrap();
        let known = refusal.split_once("expected").expect(&refusal).1.split('`');
        Vec::from_iter(known.skip(1).step_by(2).map(|key| format!("{table}{key}")))
    });
    list("configuration", keys.collect());

    expect_test::expect_file![concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/interface/formats.txt"
    )]
    .assert_eq(&listing);
}
