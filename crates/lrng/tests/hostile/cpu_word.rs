//! When `fill` leaves the CPU word out, and what then keeps copies apart.
//!
//! The cycle counter is frozen, so copies differ only by the word or by the OS's bytes.

use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use lrng::internal::assume_slow_cpu_word;
use lrng::rand_core::Rng;
use lrng::{Config, CpuWord, Generator, Profile, SnapshotCounter, SourceError};

use crate::copies::{
    COPIES, GENERATION, VMCLOCK, freeze_cycle_counter, in_copies, page, same_os_bytes, vmclock_with,
};
use crate::fakes::{self, assert_distinct};
use crate::process::{Child, Log, skip};

tests! {
    the_word_is_left_out_only_where_status_says_so,
    without_the_word_copies_differ_whenever_the_os_bytes_do,
    without_the_word_the_real_os_parts_copies,
    a_request_that_the_os_refuses_takes_the_word,
    a_process_that_expects_a_checkpoint_asks_the_kernel_itself,
    without_a_slow_word_vmclock_parts_copies,
    a_refill_takes_the_word_or_else_os_bytes,
}

pub fn require_word() {
    if Generator::new(Config::new()).unwrap().status().cpu_word == CpuWord::Unavailable {
        skip("this CPU has no generator");
    }
}

fn all_alike(blocks: &[u8]) -> bool {
    blocks == blocks[..16].repeat(COPIES)
}

fn the_word_is_left_out_only_where_status_says_so() {
    use CpuWord::{LeftToCounter, Mixed, Slow, SwitchedOff};
    use Profile::{Independent, Sp80090c, Standard};
    use SnapshotCounter::{SysGenId, VmClock};

    require_word();
    let (generation, marker) = (page(&VMCLOCK), vmclock_with((24, 0)));
    let (vmclock, marker, sysgenid) = (
        Some((VmClock, &generation)),
        Some((VmClock, &marker)),
        Some((SysGenId, &generation)),
    );
    for (slow, counter, setting, profile, expected) in [
        (false, None, None, Standard, Mixed),
        (true, None, None, Standard, Slow),
        (false, vmclock, None, Standard, Mixed),
        (true, vmclock, None, Standard, LeftToCounter),
        (true, marker, None, Standard, Slow),
        (true, sysgenid, None, Standard, Slow),
        (true, vmclock, Some(true), Standard, Slow),
        (false, None, Some(false), Standard, SwitchedOff),
        (true, None, Some(false), Independent, SwitchedOff),
        (false, None, Some(false), Sp80090c, Mixed),
        (true, vmclock, None, Sp80090c, Slow),
    ] {
        let config = || {
            let mut config = same_os_bytes().profile(profile);
            config = match counter {
                Some((layout, file)) => config.snapshot_counter(layout, file),
                None => config.without_snapshot_counter(),
            };
            match setting {
                Some(setting) => config.cpu_word_per_request(setting),
                None => config,
            }
        };
        Child::fork(|| {
            let case = format!("{slow}, {setting:?}, {profile}, {expected}");
            assume_slow_cpu_word(slow);
            lrng::init(config()).unwrap();
            let (owned, status) = (Generator::new(config()).unwrap(), lrng::status());
            assert_eq!(status.cpu_word, expected, "{case}");
            assert_eq!(
                status.fill_mixes_cpu_word,
                [Mixed, Slow].contains(&expected)
            );
            freeze_cycle_counter();
            let of_owned = in_copies(|log| {
                let mut block = [0; 16];
                owned.fill(&mut block).unwrap();
                log.push(&block);
            });
            for blocks in [in_copies(Log::draw_fresh), of_owned] {
                assert_eq!(all_alike(&blocks), !status.fill_mixes_cpu_word, "{case}");
            }
        })
        .join();
    }
}

/// This is what makes `fill` at least as safe as `OsRng`, which would return those bytes.
fn without_the_word_copies_differ_whenever_the_os_bytes_do() {
    static COPY: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    // Each copy's OS differs from the others in one bit, and in another byte of the 32.
    let os = fakes::source(|out| {
        let len = fakes::sound_bytes(out)?;
        out[COPY.load(SeqCst) * 31 / (COPIES - 1)] ^= 1;
        Ok(len)
    });
    lrng::init(Config::new().replace_os(os).cpu_word_per_request(false)).unwrap();
    freeze_cycle_counter();
    assert!(all_alike(&in_copies(Log::draw_fresh)));
    assert_distinct(&in_copies(|log| {
        COPY.store(log.blocks(), SeqCst);
        log.draw_fresh();
    }));
}

fn without_the_word_the_real_os_parts_copies() {
    lrng::init(Config::new().cpu_word_per_request(false)).unwrap();
    freeze_cycle_counter();
    assert_distinct(&in_copies(Log::draw_fresh));
}

fn a_request_that_the_os_refuses_takes_the_word() {
    static REFUSES: AtomicBool = AtomicBool::new(false);
    require_word();
    let os = fakes::source(|out| match REFUSES.load(SeqCst) {
        true => Err(SourceError::Unavailable),
        false => fakes::sound_bytes(out),
    });
    lrng::init(Config::new().replace_os(os).cpu_word_per_request(false)).unwrap();
    freeze_cycle_counter();
    assert!(all_alike(&in_copies(Log::draw_fresh)));
    REFUSES.store(true, SeqCst);
    assert_distinct(&in_copies(Log::draw_fresh));
}

fn a_process_that_expects_a_checkpoint_asks_the_kernel_itself() {
    let config = Config::new().cpu_word_per_request(false);
    lrng::init(config.without_snapshot_counter()).unwrap();
    lrng::fill(&mut [0; 16]).unwrap();
    crate::system::deny(libc::SYS_getrandom);
    lrng::fill(&mut [0; 16]).unwrap();
    assert_eq!(lrng::status().fills_without_os, 1);
}

fn without_a_slow_word_vmclock_parts_copies() {
    require_word();
    let file = page(&VMCLOCK);
    let set = |value| file.as_file().write_all_at(&[value], GENERATION).unwrap();
    assume_slow_cpu_word(true);
    lrng::init(same_os_bytes().snapshot_counter(SnapshotCounter::VmClock, &file)).unwrap();
    assert_eq!(lrng::status().cpu_word, CpuWord::LeftToCounter);
    assert_distinct(&in_copies(|log| {
        let seeds = lrng::status().seeds;
        set(1);
        log.draw_fresh();
        assert_eq!(lrng::status().seeds, seeds + 1);
        set(0);
    }));
}

fn a_refill_takes_the_word_or_else_os_bytes() {
    require_word();
    for (config, alike) in [
        (same_os_bytes(), false),
        (same_os_bytes().cpu_word_per_request(false), true),
        (Config::new().cpu_word_per_request(false), false),
    ] {
        Child::fork(|| {
            lrng::init(config).unwrap();
            freeze_cycle_counter();
            let blocks = in_copies(|log| {
                let mut long = [0; 4096];
                lrng::rng().fill_bytes(&mut long);
                log.push(&long[..16]);
            });
            match alike {
                true => assert!(all_alike(&blocks)),
                false => assert_distinct(&blocks),
            }
        })
        .join();
    }
}
