//! Exact copies of the generator, as a restored snapshot makes them, with files as counters.

use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use lrng::{Config, Error, Generator, SeedLevel, SnapshotCounter, SourceError};
use tempfile::NamedTempFile;

use crate::copies::{
    COPIES, DISRUPTION_MARKER, GENERATION, VMCLOCK, in_copies, page, same_os_bytes, vmclock_with,
};
use crate::fakes::{self, Call, Calls, assert_distinct};
use crate::process::{Child, Log};
use crate::system::answer;

tests! {
    with_no_signal_the_buffer_repeats_and_fill_diverges,
    each_counter_makes_copies_diverge,
    a_page_that_is_no_valid_vmclock_is_not_watched,
    a_vmclock_is_watched_by_one_field,
    an_unfinished_vmclock_update_is_given_up_without_sleeping,
    a_program_may_do_without_a_counter,
    telling_the_library_makes_copies_diverge,
    a_starved_restore_takes_the_new_input_and_claims_no_reseed,
}

fn assert_buffer_repeats() {
    let repeated = in_copies(Log::draw_buffered);
    assert_eq!(repeated, repeated[..16].repeat(COPIES));
}

fn with_no_signal_the_buffer_repeats_and_fill_diverges() {
    lrng::init(same_os_bytes()).unwrap();
    let owned = Generator::new(same_os_bytes()).unwrap();
    assert_buffer_repeats();
    assert_distinct(&in_copies(Log::draw_fresh));
    assert_distinct(&in_copies(|log| {
        let mut block = [0; 16];
        owned.fill(&mut block).unwrap();
        log.push(&block);
    }));
}

fn watch_vmclock(file: &NamedTempFile) -> Result<Generator, Error> {
    Generator::new(Config::new().snapshot_counter(SnapshotCounter::VmClock, file))
}

fn each_counter_makes_copies_diverge() {
    type Encode = fn(u8) -> Vec<u8>;
    let le64: Encode = |n| u64::from(n).to_le_bytes().into();
    // Magic, size, version with no clock, and sequence count, as QEMU sets them.
    let qemu = page(&[(0, 0x4b4c_4356), (4, 4096), (8, 0xff_0001), (12, 2)]);
    let layouts: [(_, _, _, Encode); 4] = [
        (SnapshotCounter::VmClock, page(&VMCLOCK), GENERATION, le64),
        (SnapshotCounter::VmClock, qemu, DISRUPTION_MARKER, le64),
        (SnapshotCounter::SysGenId, page(&[]), 0, |n| {
            u32::from(n).to_ne_bytes().into()
        }),
        (SnapshotCounter::KernelModule, page(&[]), 0, |n| {
            u64::from(n).to_ne_bytes().into()
        }),
    ];
    for (layout, file, offset, encode) in layouts {
        Child::fork(|| {
            let set = |value| file.as_file().write_all_at(&encode(value), offset).unwrap();
            lrng::init(same_os_bytes().snapshot_counter(layout, file.path())).unwrap();
            assert_eq!(lrng::status().snapshot_counter, Some(layout));
            assert_buffer_repeats();
            // Zero is a value like any other, in either direction.
            for (before, after) in [(0, 1), (1, 0)] {
                set(before);
                assert_distinct(&in_copies(|log| {
                    let seeds = lrng::status().seeds;
                    set(after);
                    log.draw_buffered();
                    assert_eq!(lrng::status().seeds, seeds + 1);
                    set(before);
                }));
            }
        })
        .join();
    }
}

fn a_page_that_is_no_valid_vmclock_is_not_watched() {
    let watch = |file: &NamedTempFile| watch_vmclock(file).err();
    assert_eq!(watch(&page(&VMCLOCK)), None);
    for flaw in [(0, 0x4b4c_4357), (4, 31), (12, 3)] {
        let flawed = vmclock_with(flaw);
        assert_eq!(watch(&flawed), Some(Error::NoSnapshotCounter), "{flaw:?}");
    }
    assert_eq!(
        watch(&NamedTempFile::new().unwrap()),
        Some(Error::NoSnapshotCounter)
    );
}

fn a_vmclock_is_watched_by_one_field() {
    for (file, watched) in [
        (page(&VMCLOCK), GENERATION),
        // The flag is missing, or the structure is too short to hold the generation.
        (vmclock_with((24, 1 << 7)), DISRUPTION_MARKER),
        (vmclock_with((4, 111)), DISRUPTION_MARKER),
        (vmclock_with((4, 32)), DISRUPTION_MARKER),
    ] {
        let generator = watch_vmclock(&file).unwrap();
        for changed in [DISRUPTION_MARKER, GENERATION] {
            let before = generator.status().seeds;
            file.as_file().write_all_at(&[1], changed).unwrap();
            generator.fill(&mut [0; 16]).unwrap();
            let reseeded = generator.status().seeds > before;
            assert_eq!(reseeded, changed == watched, "{changed} and {watched}");
        }
    }
}

fn an_unfinished_vmclock_update_is_given_up_without_sleeping() {
    let odd_sequence = vmclock_with((12, 3));
    for error in [libc::EPERM, libc::EINTR] {
        Child::fork(|| {
            answer(libc::SYS_clock_nanosleep, error);
            answer(libc::SYS_nanosleep, error);
            let watched = watch_vmclock(&odd_sequence);
            assert_eq!(watched.err(), Some(Error::NoSnapshotCounter));
        })
        .join();
    }
}

fn a_program_may_do_without_a_counter() {
    let file = page(&[]);
    let watching = Config::new().snapshot_counter(SnapshotCounter::SysGenId, &file);
    let refused = Generator::new(watching.without_snapshot_counter());
    assert_eq!(refused.err(), Some(Error::NoSnapshotCounter));
    // Any attempt to open one would end the process.
    crate::system::trap(libc::SYS_openat);
    lrng::init(Config::new().without_snapshot_counter()).unwrap();
    assert_eq!(lrng::status().snapshot_counter, None);
}

fn telling_the_library_makes_copies_diverge() {
    lrng::init(same_os_bytes()).unwrap();
    assert_distinct(&in_copies(|log| {
        lrng::notify_copied();
        log.draw_buffered();
    }));
}

fn a_starved_restore_takes_the_new_input_and_claims_no_reseed() {
    static STARVED: AtomicBool = AtomicBool::new(false);
    const NEW_INPUT: [u8; 32] = *b"new input that earns no credit..";
    let os = fakes::source(|out| match STARVED.load(SeqCst) {
        false => fakes::sound_bytes(out),
        true => {
            out[..32].copy_from_slice(&NEW_INPUT);
            Err(SourceError::Unavailable)
        }
    });
    let (log, calls) = (Log::new(), Calls::default());
    lrng::init(Config::new().replace_os(os).custom_drng(calls.factory())).unwrap();
    log.draw_buffered();
    lrng::add_entropy(&[1; 32], lrng::EntropyBits::new(256)).unwrap();
    calls.take();

    STARVED.store(true, SeqCst);
    lrng::notify_copied();
    log.draw_buffered();
    let [Call::Seed(seed), Call::Generate { .. }] = &calls.take()[..] else {
        panic!("expected a seed, and then a new buffer");
    };
    assert!(seed.windows(32).any(|window| window == NEW_INPUT));
    let status = lrng::status();
    assert_eq!((status.level, status.seeds), (SeedLevel::Full, 1));
    assert!(matches!(status.problem, Some(Error::NotSeeded(_))));
}
