//! The generator for one secret.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use lrng::rand_core::Rng;
use lrng::{Config, DrngKind, Error, SecretRng, SourceError};
use rand::distr::{Alphanumeric, SampleString};

use crate::copies::{freeze_cycle_counter, in_copies, same_os_bytes};
use crate::fakes::{self, Calls, assert_distinct};
use crate::process::{Child, Log};

tests! {
    one_fill_serves_any_amount_on_every_drng,
    tokens_differ_between_copies_that_nothing_reports,
    a_child_never_repeats_a_generator_that_it_inherits,
    without_a_seed_there_is_no_generator,
    its_debug_text_holds_nothing,
}

fn one_fill_serves_any_amount_on_every_drng() {
    static READS: AtomicUsize = AtomicUsize::new(0);
    static REFUSES: AtomicBool = AtomicBool::new(false);
    for kind in DrngKind::ALL.iter().map(Some).chain([None]) {
        Child::fork(|| {
            let config = Config::new().replace_os(fakes::source(|out| {
                READS.fetch_add(1, SeqCst);
                assert!(!REFUSES.load(SeqCst));
                fakes::sound_bytes(out)
            }));
            lrng::init(match kind {
                Some(&kind) => config.drng(kind),
                None => config.custom_drng(Calls::default().factory()),
            })
            .unwrap();
            let before = READS.load(SeqCst);
            let (mut rng, mut all) = (SecretRng::new().unwrap(), Vec::new());
            assert_eq!(READS.load(SeqCst), before + 1, "{kind:?}");
            // Not even a reseed that is due makes it ask again.
            lrng::add_data(b"written").unwrap();
            REFUSES.store(true, SeqCst);
            for len in (0..300).chain([4095, 4096, 4097, 70_000]) {
                let mut bytes = vec![0; len];
                rng.fill_bytes(&mut bytes);
                all.extend(bytes);
                all.extend(rng.next_u32().to_ne_bytes());
                all.extend(rng.next_u64().to_ne_bytes());
            }
            assert_distinct(&all.windows(16).flatten().copied().collect::<Vec<_>>());
            assert!(!all.windows(6).any(|run| run == [0; 6]), "{kind:?}");
        })
        .join();
    }
}

fn tokens_differ_between_copies_that_nothing_reports() {
    crate::cpu_word::require_word();
    lrng::init(same_os_bytes()).unwrap();
    freeze_cycle_counter();
    assert_distinct(&in_copies(|log| {
        let token = Alphanumeric.sample_string(&mut SecretRng::new().unwrap(), 32);
        log.push(token.as_bytes());
    }));
}

fn a_child_never_repeats_a_generator_that_it_inherits() {
    let log = Log::new();
    for drawn_before in [0, 1000] {
        let mut rng = SecretRng::new().unwrap();
        // The first generator is the process's first use of lrng, and is untouched at the fork.
        if drawn_before > 0 {
            rng.fill_bytes(&mut vec![0; drawn_before]);
        }
        let mut draw = |after_another_draw: bool| {
            if after_another_draw {
                log.draw();
            }
            log.push(&[rng.next_u64(), 0].map(u64::to_ne_bytes).concat());
            let mut long = [0; 512];
            rng.fill_bytes(&mut long);
            log.push(&long);
        };
        for after_another_draw in [false, false, true] {
            Child::fork(|| draw(after_another_draw)).join();
            Child::raw_clone(|| draw(after_another_draw)).join();
        }
        draw(false);
    }
    let rng = std::cell::RefCell::new(SecretRng::new().unwrap());
    assert_distinct(&in_copies(|log| {
        lrng::notify_copied();
        log.push(
            &[rng.borrow_mut().next_u64(), 0]
                .map(u64::to_ne_bytes)
                .concat(),
        );
    }));
    log.assert_distinct();
}

fn without_a_seed_there_is_no_generator() {
    static STARVED: AtomicBool = AtomicBool::new(false);
    let os = fakes::source(|out| match STARVED.load(SeqCst) {
        true => Err(SourceError::Unavailable),
        false => fakes::sound_bytes(out),
    });
    lrng::init(Config::new().replace_os(os)).unwrap();
    let mut inherited = SecretRng::new().unwrap();
    STARVED.store(true, SeqCst);
    Child::fork(|| {
        assert!(matches!(SecretRng::new(), Err(Error::NotSeeded(_))));
        // A caller that catches the panic gets no bytes at the next try either.
        for _ in 0..3 {
            assert!(catch_unwind(AssertUnwindSafe(|| inherited.next_u64())).is_err());
        }
        STARVED.store(false, SeqCst);
        assert_ne!(inherited.next_u64(), inherited.next_u64());
    })
    .join();
}

fn its_debug_text_holds_nothing() {
    let text = format!("{:?}", SecretRng::new().unwrap());
    assert_eq!(text, "SecretRng { .. }");
}
