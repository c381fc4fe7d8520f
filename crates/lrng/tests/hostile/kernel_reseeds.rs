//! The kernel's generation word, as a sign of a restore.
//!
//! A test may not reseed this machine's kernel. So it maps a page of its own over the vDSO's data,
//! in its own process, and the vDSO and the library then both read the generation that it sets.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use lrng::rand_core::Rng;
use lrng::{Config, Error, Generator, SnapshotCounter};

use crate::copies::{COPIES, freeze_cycle_counter, in_copies, page, same_os_bytes};
use crate::fakes::{Call, Calls, assert_distinct};
use crate::memory::own_mappings;
use crate::process::{Child, Log, skip};
use crate::system::{answer, trap};

tests! {
    a_recent_kernel_is_watched,
    a_reseed_drops_the_buffer_and_earns_no_credit,
    a_reseed_brings_os_bytes_to_a_thread_that_has_no_cpu_word,
    a_reseed_reaches_the_root_once,
    a_word_that_the_vdso_does_not_follow_is_given_up,
    a_page_of_another_layout_is_not_watched,
    a_probe_that_a_sandbox_answers_proves_nothing,
    a_kernel_that_is_not_ready_is_watched_once_it_is,
    only_a_buffered_draw_makes_the_probe,
    it_is_no_snapshot_counter_and_gives_way_to_one,
    entering_a_time_namespace_leaves_the_word_in_place,
}

/// The generation, whether the kernel is ready, and the rest of the page.
type Page = [AtomicUsize; 512];

/// The start and length of the vDSO's data, if this kernel is known to have the word in it.
fn require_recent_kernel() -> (usize, usize) {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let mut numbers = release
        .split(['.', '-'])
        .map(|part| part.parse().unwrap_or(0));
    let is_recent = (numbers.next(), numbers.next()) >= (Some(6), Some(15));
    // SAFETY: `getauxval` has no preconditions.
    let has_vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } != 0;
    let data = own_mappings().into_iter().find(|at| at.name == "[vvar]");
    match data.filter(|_| is_recent && has_vdso && cfg!(target_arch = "x86_64")) {
        Some(data) => (data.range.start, data.range.len()),
        None => skip("this needs Linux 6.15 or later on x86-64"),
    }
}

/// With zeros for the clock's data, the vDSO asks the kernel for the time.
fn own_page() -> &'static Page {
    let (start, len) = require_recent_kernel();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
    // SAFETY: only the vDSO and the library read this range, and its third page is the generator's.
    let page: &Page = unsafe {
        if libc::mmap(start as _, len, access, flags, -1, 0) == libc::MAP_FAILED {
            skip("this kernel seals the vDSO's data");
        }
        &*((start + 2 * 4096) as *const Page)
    };
    page[0].store(7, SeqCst);
    page[1].store(1, SeqCst);
    page
}

fn require_no_counter() {
    Child::fork(|| {
        if lrng::status().snapshot_counter.is_some() {
            skip("this machine has a snapshot counter, which takes the word's place");
        }
    })
    .join();
}

fn start(config: Config) {
    require_no_counter();
    lrng::init(config).unwrap();
}

fn is_watched() -> bool {
    lrng::status().watches_kernel_reseeds
}

fn a_recent_kernel_is_watched() {
    require_recent_kernel();
    start(Config::new());
    (0..100).for_each(|_| lrng::rng().fill_bytes(&mut [0; 1000]));
    assert!(is_watched());
    Child::raw_clone(|| {
        lrng::rng().next_u32();
        assert!(is_watched());
    })
    .join();
}

fn a_reseed_drops_the_buffer_and_earns_no_credit() {
    let page = own_page();
    start(Config::new());
    let repeated = in_copies(Log::draw_buffered);
    assert_eq!(repeated, repeated[..16].repeat(COPIES));
    let word = |log: &Log| {
        log.push(&[lrng::rng().next_u64(), 0].map(u64::to_ne_bytes).concat());
    };
    let after_fill = |log: &Log| {
        lrng::fill(&mut [0; 16]).unwrap();
        log.draw_buffered();
    };
    for draw in [Log::draw_buffered, word, after_fill] {
        assert_distinct(&in_copies(|log| {
            page[0].fetch_add(1, SeqCst);
            draw(log);
            let status = lrng::status();
            assert_eq!((status.seeds, status.watches_kernel_reseeds), (1, true));
        }));
    }
}

fn a_reseed_brings_os_bytes_to_a_thread_that_has_no_cpu_word() {
    let page = own_page();
    start(Config::new().replace_cpu(crate::fakes::script(|call| Some(crate::fakes::noise(call)))));
    freeze_cycle_counter();
    let refill = |log: &Log| {
        let mut long = [0; 4096];
        lrng::rng().fill_bytes(&mut long);
        log.push(&long[..16]);
    };
    let repeated = in_copies(refill);
    assert_eq!(repeated, repeated[..16].repeat(COPIES));
    assert_distinct(&in_copies(|log| {
        page[0].fetch_add(1, SeqCst);
        refill(log);
    }));
}

fn a_reseed_reaches_the_root_once() {
    let (page, calls) = (own_page(), Calls::default());
    let config = Config::new().custom_drng(calls.factory());
    start(config.cpu_word_per_request(false));
    let has_word = Generator::new(Config::new())
        .unwrap()
        .status()
        .fill_mixes_cpu_word;
    lrng::rng().next_u32();
    calls.take();

    page[0].fetch_add(1, SeqCst);
    lrng::rng().next_u32();
    let [
        Call::Generate { additional, .. },
        Call::Generate { len: 4096, .. },
    ] = &calls.take()[..]
    else {
        panic!("expected new input, and then a new buffer");
    };
    assert_distinct(&additional[..32]);
    assert_eq!(additional[32..40] != [0; 8], has_word);
    lrng::rng().fill_bytes(&mut [0; 4096]);
    assert_eq!(calls.take().len(), 1);
}

fn a_word_that_the_vdso_does_not_follow_is_given_up() {
    let page = own_page();
    start(Config::new());
    lrng::rng().next_u32();
    assert!(is_watched());
    // The vDSO now passes each call to the kernel, and records no generation.
    page[1].store(0, SeqCst);
    page[0].fetch_add(1, SeqCst);
    lrng::rng().next_u32();
    assert!(!is_watched());
    page[1].store(1, SeqCst);
    lrng::reseed().unwrap();
    lrng::rng().next_u32();
    assert!(!is_watched());
}

fn a_page_of_another_layout_is_not_watched() {
    let page = own_page();
    for (shared, watched) in [(None, true), (Some(2), false), (Some(511), false)] {
        Child::fork(|| {
            shared.inspect(|&at| page[at].store(1, SeqCst));
            start(Config::new());
            lrng::rng().next_u32();
            assert_eq!(is_watched(), watched, "{shared:?}");
        })
        .join();
    }
}

fn a_probe_that_a_sandbox_answers_proves_nothing() {
    require_recent_kernel();
    for error in [0, libc::EAGAIN, libc::EFAULT, libc::EPERM] {
        Child::fork(|| {
            answer(libc::SYS_futex, error);
            start(Config::new());
            lrng::rng().next_u32();
            assert!(!is_watched(), "{error}");
        })
        .join();
    }
}

fn a_kernel_that_is_not_ready_is_watched_once_it_is() {
    let page = own_page();
    page[1].store(0, SeqCst);
    start(Config::new());
    assert!(!is_watched());
    page[1].store(1, SeqCst);
    lrng::rng().next_u32();
    assert!(is_watched());
}

fn only_a_buffered_draw_makes_the_probe() {
    require_recent_kernel();
    require_no_counter();
    trap(libc::SYS_futex);
    lrng::fill(&mut [0; 32]).unwrap();
    let buffered = Child::fork(|| _ = lrng::rng().next_u32()).wait();
    assert_eq!(buffered.signal(), Some(libc::SIGSYS));
}

fn it_is_no_snapshot_counter_and_gives_way_to_one() {
    require_recent_kernel();
    start(Config::new());
    assert_eq!(
        (is_watched(), lrng::status().snapshot_counter),
        (true, None)
    );
    let required = Generator::new(Config::new().require_snapshot_counter());
    assert_eq!(required.err(), Some(Error::NoSnapshotCounter));
    let file = page(&[]);
    for config in [
        Config::new().snapshot_counter(SnapshotCounter::SysGenId, &file),
        Config::new().without_snapshot_counter(),
        same_os_bytes(),
    ] {
        let status = Generator::new(config).unwrap().status();
        assert!(!status.watches_kernel_reseeds);
    }
}

fn entering_a_time_namespace_leaves_the_word_in_place() {
    const CLONE_NEWTIME: libc::c_int = 0x80;
    require_recent_kernel();
    start(Config::new());
    lrng::rng().next_u32();
    // SAFETY: this process has one thread, and only its children enter the new namespaces.
    if unsafe { libc::unshare(libc::CLONE_NEWUSER | CLONE_NEWTIME) } != 0 {
        skip("this system gives no time namespace");
    }
    Child::fork(|| {
        (0..10).for_each(|_| lrng::rng().fill_bytes(&mut [0; 1000]));
        assert!(is_watched());
    })
    .join();
}
