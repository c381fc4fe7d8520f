// SPDX-License-Identifier: GPL-2.0

//! `/proc/lrng_type`: one `name: value` a line.

use kernel::{bindings, seq_file::SeqFile};
use lrng_core::health::Health;
use lrng_core::{EntropyBits, SeedLevel};

use super::system::Server;
use crate::generator::Generator;

/// # Safety
///
/// Only as the file's show function.
#[no_mangle]
unsafe extern "C" fn lrng_rs_status_show(file: *mut bindings::seq_file, for_root: bool) {
    // SAFETY: the generator outlives the file, which procfs lends.
    let (generator, file) = unsafe { (Generator::get(), SeqFile::from_raw(file)) };
    show(generator, file, for_root);
}

fn show(generator: &Generator, file: &SeqFile, for_root: bool) {
    macro_rules! line {
        ($($line:tt)+) => { file.call_printf(format_args!("{}\n", format_args!($($line)+))) };
    }

    let policy = generator.policy();
    let level = generator
        .node_reports()
        .next()
        .map_or(SeedLevel::Unseeded, |(level, _)| level);
    line!("profile: {}", policy.profile());
    line!("drng: {}", generator.drng_name());
    line!("hash: {}", policy.hash);
    line!("security strength: {}", EntropyBits::STRENGTH);
    line!("seed level: {level}");
    match generator.first_full_seed() {
        Some(age) => line!("first full seed: {age:.0?} after loading"),
        None => line!("first full seed: not yet"),
    }
    line!(
        "self-tests: {}",
        if generator.self_test_passed() {
            "passed"
        } else {
            "failed"
        }
    );
    line!("system interfaces: {}", Server::current().name());
    line!("generation: {}", generator.generation.get());

    let (jitter, cpu) = generator.source_health();
    line!("jitter: {jitter}");
    line!("cpu generator: {}", cpu.map_or("unavailable", Health::name));
    line!("auxiliary pool: {}", generator.aux_credit());
    line!("atomic drng: {}", generator.atomic_level());
    for (index, (level, seeds)) in generator.node_reports().enumerate() {
        line!("node {index}: {level}, {seeds} seeds");
    }
    for (index, (health, credit, counts)) in generator.cpu_reports().enumerate() {
        // Live counts would give away the timing of someone else's keys.
        if !for_root {
            line!("cpu {index}: {health}");
            continue;
        }
        line!(
            "cpu {index}: {health}, {} bits, {} tested, {} untested, {} input, {} failures, {} lost",
            credit.get(),
            counts.tested,
            counts.untested,
            counts.input,
            counts.failures,
            counts.lost,
        );
    }
}
