//! The tables of figures and verdicts, in Markdown.

use super::Times;
use super::targets::{self, Machine, NEW_PROCESS, Row, THREADS};

/// For a row that this CPU or system cannot run, or that cannot be forced as was asked.
const SKIPPED: &str = "skipped";

const COLLECTOR: &str = "collector, 3000 events";

const DRNGS: [&str; 6] = [
    "ctr-aes256",
    "chacha20",
    "hash-sha256",
    "hash-sha512",
    "hmac-sha256",
    "hmac-sha512",
];

/// Two benchmarks' times from one round.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Pair {
    ours: f64,
    peer: f64,
}

impl Pair {
    fn ratio(self) -> f64 {
        self.peer / self.ours
    }

    /// From the rounds with the lowest, the middle and the highest ratio.
    fn spread(rounds: &[Times], group: &str, ours: &str, peer: &str) -> Option<[Self; 3]> {
        let pair = |times: &Times| {
            let time = |name| times.get(&format!("{group}/{name}")).copied();
            let (ours, peer) = time(ours).zip(time(peer))?;
            Some(Self { ours, peer })
        };
        let mut all: Vec<_> = rounds.iter().filter_map(pair).collect();
        all.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
        Some([*all.first()?, all[(all.len() - 1) / 2], *all.last()?])
    }
}

pub(super) fn print(
    machine: &Machine,
    rounds: &[Times],
    medians: &Times,
    command_kib: Option<u64>,
) {
    println!("{machine}\n");
    print_ratios(machine, rounds);
    print_limits(rounds, medians, command_kib);
    print_drngs(medians);
    println!("\n| Benchmark | Time |\n| --- | --- |");
    let mut all: Vec<_> = medians.iter().collect();
    all.sort_by_key(|&(name, _)| name);
    all.into_iter()
        .for_each(|(name, &time)| println!("| {name} | {} |", duration(time)));
}

fn print_ratios(machine: &Machine, rounds: &[Times]) {
    println!("| Work | Ours | Peer | Times as fast | Range | Target | Met |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for row in targets::rows(machine) {
        println!("{}", ratio_line(row, rounds));
    }
}

fn ratio_line((group, ours, peer, mut target): Row, rounds: &[Times]) -> String {
    let mut asked = target.map_or("none".to_owned(), |target| target.to_string());
    let Some([low, middle, high]) = Pair::spread(rounds, group, ours, peer) else {
        return format!("| {group} | {ours} | {peer} | {SKIPPED} | | {asked} | |");
    };
    let bare = Pair::spread(rounds, THREADS, "bare kernel on 2", "bare kernel on 1");
    if let (THREADS, Some([_, bare, _])) = (group, bare) {
        asked += &format!(", or the bare kernel's {:.2}", bare.ratio());
        target = target.map(|target| target.min(bare.ratio()));
    }
    format!(
        "| {group} | {ours}, {} | {peer}, {} | {:.2} | {:.2} to {:.2} | {asked} | {} |",
        duration(middle.ours),
        duration(middle.peer),
        middle.ratio(),
        low.ratio(),
        high.ratio(),
        target.map_or("", |target| met(middle.ratio() >= target)),
    )
}

fn print_limits(rounds: &[Times], medians: &Times, command_kib: Option<u64>) {
    println!("\n| Work | Takes | Limit | Met |\n| --- | --- | --- | --- |");
    let row = |work: &str, taken: Option<f64>, most: f64, show: fn(f64) -> String| match taken {
        Some(taken) => {
            let verdict = met(taken <= most);
            println!("| {work} | {} | {} | {verdict} |", show(taken), show(most));
        }
        None => println!("| {work} | {SKIPPED} | {} | |", show(most)),
    };
    let event = Pair::spread(rounds, COLLECTOR, "cycle", "every health test");
    let event = event.map(|[_, middle, _]| middle.ratio());
    row("One event into a collector", event, 90.0, |cycles| {
        format!("{cycles:.0} cycles")
    });
    let first = medians.get(&format!("{NEW_PROCESS}/standard")).copied();
    row("First byte in a new process", first, 500_000.0, duration);
    let mib = command_kib.map(|kib| kib as f64 / 1024.0);
    row("Memory of `lrng bytes 4GiB`", mib, 16.0, |mib| {
        format!("{mib:.1} MiB")
    });
}

/// Each DRNG through `lrng::rng()`.
fn print_drngs(medians: &Times) {
    println!("\n| DRNG | 32 B | 64 KiB |\n| --- | --- | --- |");
    for drng in DRNGS {
        let time = |size| medians[&format!("{drng}, {size}/lrng::rng")];
        let (short, bulk) = (duration(time("32 B")), 65_536.0 / time("64 KiB"));
        println!("| `{drng}` | {short} | {bulk:.2} GB/s |");
    }
}

fn met(met: bool) -> &'static str {
    if met { "yes" } else { "**no**" }
}

/// Three significant digits.
fn duration(nanoseconds: f64) -> String {
    let step = (nanoseconds.log10() / 3.0).clamp(0.0, 3.0) as usize;
    let value = nanoseconds / 1000f64.powi(step as i32);
    let decimals = 2usize.saturating_sub(value.log10() as usize);
    format!("{value:.decimals$} {}", ["ns", "µs", "ms", "s"][step])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_never_mixes_rounds() {
        let rounds = [(1.0, 9.0), (4.0, 8.0), (10.0, 30.0)]
            .map(|(ours, peer)| Times::from([("g/a".into(), ours), ("g/b".into(), peer)]));
        let spread = Pair::spread(&rounds, "g", "a", "b").unwrap();
        assert_eq!(spread.map(Pair::ratio), [2.0, 3.0, 9.0]);
        assert_eq!(Pair::spread(&rounds, "g", "a", "absent"), None);
    }

    #[test]
    fn only_a_measured_row_with_a_target_gets_a_verdict() {
        let rounds = [Times::from([("g/a".into(), 500.0), ("g/b".into(), 1250.0)])];
        let line = |peer, target| ratio_line(("g", "a", peer, target), &rounds);
        assert_eq!(
            line("b", Some(2.5)),
            "| g | a, 500 ns | b, 1.25 µs | 2.50 | 2.50 to 2.50 | 2.5 | yes |"
        );
        assert!(line("b", Some(2.6)).ends_with("| 2.6 | **no** |"));
        assert!(line("b", None).ends_with("| none |  |"));
        assert_eq!(line("c", Some(1.0)), "| g | a | c | skipped | | 1 | |");
    }
}
