//! What a root holds under its lock, and a forked child starts without.

use core::sync::atomic::Ordering::Relaxed;

use lrng_core::drng::BuiltinDrng;
use lrng_core::health::Noise;
use lrng_core::internal::{self, RequestWords};
use lrng_core::{Collector, SeedState, Seeding, Trigger, self_test};
use lrng_simd::Aes256;

use super::drng::{CustomDrng, RootDrng};
use super::report::Ledger;
use super::{Mark, Root, record_switch};
use crate::sys::counter::Word;
use crate::sys::{self, Stack, contained, cpu};
use crate::{
    AesKernel, ClockSpec, DrngKind, EntropyBits, Error, Profile, SeedLevel, SourceId, process,
};

pub(crate) struct Secrets {
    pub(crate) seeding: Seeding,
    pub(crate) state: SeedState,
    pub(crate) drng: RootDrng,
    /// The root's mark when `state` was last told of copies.
    pub(crate) mark: Mark,
    /// The kernel's generation word as it was before the DRNG last took bytes from the OS, or 0.
    pub(super) kernel_reseeds: usize,
    pub(super) events: Collector,
    pub(super) words: RequestWords,
    pub(super) ledger: Ledger,
}

impl Secrets {
    /// Empty pools and a keyless DRNG, which is taken from `custom` if the user's is in force.
    pub(super) fn new(root: &Root, custom: &mut Option<CustomDrng>) -> Result<Self, Error> {
        let (mut policy, kind) = (root.policy(), root.builtin_drng());
        policy.check()?;
        // The seed in use was made of samples that passed, and a program cannot wait for another.
        policy.failure_blocks.get_or_insert(false);
        // Without its seed instruction, the CPU is read through a DRNG of its own.
        if root.config.cpu.is_none() && !cpu::has_seed() {
            policy.cpu_credit = EntropyBits::ZERO;
        }
        let mut seeding = Seeding::new(policy)?;
        *internal::disabled_sources(&mut seeding) = root.failed.get();
        match kind {
            Some(kind) => policy.check_drng(kind)?,
            None => policy.check_custom_drng()?,
        }
        let mut events = Collector::new(
            Noise::Stamps(ClockSpec::UP_64),
            policy.event_rate,
            policy.hash,
        );
        if root.failed.get().contains(SourceId::Events) {
            events.disable();
        }
        Ok(Self {
            seeding,
            state: SeedState::full_only(),
            drng: RootDrng {
                builtin: BuiltinDrng::with_backend(kind.unwrap_or(DrngKind::ChaCha20), root.aes()?),
                custom: custom.take_if(|_| kind.is_none()),
                retired: None,
            },
            mark: root.mark(),
            kernel_reseeds: root.reseed_word().map_or(0, Word::read),
            events,
            words: RequestWords::new(),
            ledger: Ledger::EMPTY,
        })
    }

    /// Why a seed must be attempted before any output, if it must.
    pub(super) fn due(&self) -> Option<Trigger> {
        let limits = &self.seeding.policy().limits;
        self.state.due_or_unseeded(limits, sys::uptime())
    }

    pub(super) fn is_full(&self) -> bool {
        self.state.level() == SeedLevel::Full
    }

    pub(super) fn self_test_if_due(&mut self, root: &Root) -> Result<(), Error> {
        match root.self_tested.load(Relaxed) {
            true => Ok(()),
            false => self.self_test(root),
        }
    }

    /// Runs every known-answer test on what is in use. The seed is carried across.
    pub(super) fn self_test(&mut self, root: &Root) -> Result<(), Error> {
        root.self_tested.store(false, Relaxed);
        self_test::pipeline(self.seeding.policy().hash).map_err(Error::from_core)?;
        if let Some(kind) = self.drng.builtin().map(BuiltinDrng::kind) {
            self.switch_drng(root, kind)?;
        }
        root.self_tested.store(true, Relaxed);
        Ok(())
    }

    /// Moves the seed into a new DRNG that has passed its self-test.
    ///
    /// If the fastest AES kernel fails that, as under an emulator that gets its instructions wrong,
    /// the next one takes its place. A kernel that the user chose, or any under `sp800-90c`, stays.
    pub(super) fn switch_drng(&mut self, root: &Root, kind: DrngKind) -> Result<(), Error> {
        let config = &root.config;
        let may_fall_back = kind == DrngKind::CtrAes256
            && config.aes_kernel.is_none()
            && config.policy.profile() != Profile::Sp80090c;
        loop {
            let kernel = root.aes()?.kernel();
            let switched = self.switch_on(root, kind);
            let slower = AesKernel::ALL.iter().take_while(|&&other| other != kernel);
            match slower.filter(|&&other| Aes256::new(other).is_some()).last() {
                Some(next) if switched.is_err() && may_fall_back => {
                    record_switch(&root.fallback_kernel, AesKernel::ALL, next);
                    process::advance_generation();
                }
                _ => return switched.inspect_err(|_| root.self_tested.store(false, Relaxed)),
            }
        }
    }

    /// The new DRNG is tested as a thread and as the root run it. If it fails, the seed is lost.
    fn switch_on(&mut self, root: &Root, kind: DrngKind) -> Result<(), Error> {
        let (aes, for_root) = (root.aes()?, root.aes()?);
        let agree = kind != DrngKind::CtrAes256 || aes.long_requests_agree();
        let mut as_thread = BuiltinDrng::chained(kind, aes);
        let mut as_root = BuiltinDrng::with_backend(kind, for_root);
        let replace = |drng: &mut RootDrng| {
            if drng.custom.is_some() {
                core::mem::swap(&mut drng.custom, &mut drng.retired);
            }
            drng.builtin.reset(kind);
            core::mem::swap(&mut drng.builtin, &mut as_root);
            if !agree {
                return Err(lrng_core::Error::SelfTest(kind.name()));
            }
            self_test::drng(&mut as_thread)?;
            self_test::drng(&mut drng.builtin)
        };
        contained(Stack::Root, || self.state.switch(&mut self.drng, replace))
            .map_err(Error::from_core)
    }
}
