//! Every benchmark under criterion, one side after another.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use lrng::AesKernel;
use lrng_benches::{Group, Pace, SYS_RNG, collector, drngs, generators, startup};

fn main() {
    startup::serve_parent();
    // Short runs, so that a bare `cargo bench` takes minutes. The command line can lengthen them.
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .sample_size(30)
        .nresamples(2000)
        .configure_from_args();
    let groups = (generators::groups(AesKernel::best()).into_iter())
        .chain(startup::groups(None))
        .chain([collector::group()])
        // These come late, since they leave the process's generator switched.
        .chain(drngs::groups());
    groups.for_each(|group| run(&mut criterion, group));
    // This comes last, since the snapshot counter stays on.
    #[cfg(target_os = "linux")]
    run(
        &mut criterion,
        generators::watched(lrng::Config::new(), env!("CARGO_TARGET_TMPDIR").as_ref()),
    );
}

fn run(criterion: &mut Criterion, mut group: Group) {
    // A filter for the system call then selects what it is compared with, too.
    if group.sides.iter().any(|side| side.name == SYS_RNG) {
        group.name += ", beside OsRng";
    }
    let mut timed = criterion.benchmark_group(group.name);
    if !group.out.is_empty() {
        timed.throughput(Throughput::Bytes(group.out.len() as u64));
    }
    if group.pace == Pace::Processes {
        timed.sampling_mode(SamplingMode::Flat).sample_size(10);
        // Criterion plans by the reported time, which leaves out starting the process.
        timed
            .warm_up_time(Duration::from_millis(10))
            .measurement_time(Duration::from_millis(500));
    }
    for mut side in group.sides {
        timed.bench_function(side.name, |bencher| {
            bencher.iter_custom(|iterations| (side.time)(&mut group.out, iterations));
        });
    }
}
