//! How notices and new keys reach the shared DRNGs and each CPU's own.

use loom::sync::{Arc, Mutex};
use loom::thread;
use lrng_core::drng::ChaCha20Drng;
use lrng_core::health::Noise;
use lrng_core::{
    Collector, Drng, EntropyBits, Policy, Profile, ReseedLimits, Seed, SeedLevel, SeedState,
    Seeding, SourceId, Trigger,
};

use crate::instance::{DrawnSeed, Instance, Local, Notice, Notices};
use crate::os;

type Shared = Instance<ChaCha20Drng>;

fn unseeded() -> Shared {
    Instance::new(ChaCha20Drng::new(), SeedState::new(), ReseedLimits::DEFAULT)
}

/// A node whose full seed rests on the auxiliary pool. It is built on a thread of the host's, since
/// loom's stacks are too small for a seeding attempt.
fn seeded() -> Box<Shared> {
    let build = || {
        let (mut node, policy) = (Box::new(unseeded()), Policy::new(Profile::Kernel));
        let mut pools = Seeding::new(policy).unwrap();
        let mut events: Collector = Collector::new(Noise::Samples, None, policy.hash);
        pools.add_entropy(&[7; 32], EntropyBits::STRENGTH);
        let mut seed = Seed::new(pools.request(&node.state, Trigger::Requested));
        let Instance { state, drng, .. } = &mut *node;
        pools
            .seed(&mut seed, &mut events, state, drng, os::now())
            .unwrap();
        assert_eq!(node.state.level(), SeedLevel::Full);
        node
    };
    std::thread::spawn(build).join().unwrap()
}

fn local_of(node: &mut Shared, notices: &Notices) -> Local<ChaCha20Drng> {
    let mut local = Local::new(ChaCha20Drng::new());
    node.catch_up(notices);
    local.seed_from(node);
    local
}

#[test]
fn a_cpu_that_is_seeded_during_a_copy_does_not_stay_current() {
    loom::model(|| {
        let (mut node, notices) = (seeded(), Arc::new(Notices::new()));
        assert!(local_of(&mut node, &notices).is_current(&notices));
        let interrupt = thread::spawn({
            let notices = notices.clone();
            move || notices.post(Notice::Reseed(Trigger::Copied))
        });
        let local = local_of(&mut node, &notices);
        interrupt.join().unwrap();

        assert!(!local.is_current(&notices));
        assert!(!local_of(&mut node, &notices).is_current(&notices));
        assert_eq!(node.due(), Some(Trigger::Copied));
    });
}

#[test]
fn a_cpu_is_current_only_with_the_key_that_a_stir_made() {
    loom::model(|| {
        let first_bytes = |local: &mut Local<ChaCha20Drng>| {
            let mut out = [0; 16];
            local.child.generate(&mut out, &[]).unwrap();
            out
        };
        let shared = Arc::new((Mutex::new(seeded()), Notices::new()));
        let unstirred = first_bytes(&mut local_of(&mut seeded(), &shared.1));
        let stir = thread::spawn({
            let shared = shared.clone();
            move || {
                shared.0.lock().unwrap().drng.seed(b"fork").unwrap();
                shared.1.advance();
            }
        });
        let mut local = local_of(&mut shared.0.lock().unwrap(), &shared.1);
        stir.join().unwrap();
        assert!(!local.is_current(&shared.1) || first_bytes(&mut local) != unstirred);
    });
}

#[test]
fn no_notice_is_lost_among_others() {
    loom::model(|| {
        let (mut node, notices) = (seeded(), Arc::new(Notices::new()));
        let senders = [
            Notice::Failed(SourceId::Cpu),
            Notice::Reseed(Trigger::Written),
        ]
        .map(|notice| {
            let notices = notices.clone();
            thread::spawn(move || notices.post(notice))
        });
        node.catch_up(&notices);
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
        node.catch_up(&notices);
        assert_eq!(node.due(), Some(Trigger::Written));
    });
}

#[test]
fn with_an_interval_of_zero_no_cpu_is_ever_current() {
    loom::model(|| {
        let (mut node, notices) = (seeded(), Notices::new());
        node.limits.interval = std::time::Duration::ZERO;
        assert!(!local_of(&mut node, &notices).is_current(&notices));
    });
}

#[test]
fn a_cpu_s_operations_make_its_node_due() {
    loom::model(|| {
        let (mut node, notices) = (seeded(), Notices::new());
        node.limits.operations = 3;
        let mut local = local_of(&mut node, &notices);
        for _ in 0..3 {
            assert!(local.is_current(&notices));
            local.child.generate(&mut [0; 16], &[]).unwrap();
        }
        assert!(!local.is_current(&notices) && node.due().is_none());
        local.charge(&mut node);
        assert_eq!(node.due(), Some(Trigger::Limit));
    });
}

/// Two copies of a machine have drawn the same seed, and each then stirs in its own ID.
#[test]
fn a_reseed_of_the_atomic_drng_keeps_a_stir_that_came_just_before() {
    let next_bytes = |id: &[u8]| {
        let (mut node, mut atomic, mut seed) = (seeded(), unseeded(), DrawnSeed::new());
        seed.draw(&mut node).unwrap();
        atomic.drng.seed(id).unwrap();
        atomic.take_seed(&mut seed, &mut node).unwrap();
        let mut out = [0; 16];
        atomic
            .state
            .generate(&mut atomic.drng, &mut out, &[])
            .unwrap();
        out
    };
    assert_eq!(next_bytes(b"one copy"), next_bytes(b"one copy"));
    assert_ne!(next_bytes(b"one copy"), next_bytes(b"the other"));
}
