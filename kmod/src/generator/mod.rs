// SPDX-License-Identifier: GPL-2.0

//! All state of the module: the parts of `lrng_core`, each under its lock.
//!
//! Locks are taken in this order, and those of the last step in any context:
//!
//! 1. `schedule` or `ready_chain`
//! 2. One of `readers`
//! 3. `seeder`, which makes seeding attempts take turns
//! 4. One node
//! 5. `pools`
//! 6. One collector
//! 7. The atomic DRNG or `device_data`
//!
//! A read takes only its own CPU's lock until the generation changes, and an interrupt takes none.
//! What must reach every DRNG at once, from any context, goes through [`Notices`].

mod aes;
mod atomic;
mod collectors;
mod control;
mod engine;
mod generation;
mod input;
mod instance;
mod key_erasure;
mod output;
mod seeder;
#[cfg(CONFIG_LRNG)]
pub(crate) mod staging;
mod worker;

use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use core::time::Duration;

use kernel::sync::{poll::PollCondVar, Mutex, MutexGuard};
use kernel::{new_mutex, new_poll_condvar, prelude::*};
use lrng_core::drng::DrngKind;
use lrng_core::{HashKind, Hasher, Policy, SeedLevel, SeedState, Seeding, Trigger};

use crate::os::cpu_local::CpuLocal;
use crate::os::irq_lock::{new_irq_lock, IrqLock};
use crate::os::memory::{for_each_cpu, on_node, WipedBox};
use crate::os::notifier::{AsyncFiles, ReadyChain};
use crate::os::{self, ffi};
use atomic::{AtomicCpu, AtomicDrng};
use collectors::CpuCollectors;
use engine::{CpuEngine, Engine};
use generation::GenerationPage;
use instance::{Instance, Local, Notices};
use seeder::Seeder;
use worker::Schedule;

pub(crate) use engine::DrngChoice;
pub(crate) use output::{Quality, Wait};

/// What the module parameters ask for.
pub(crate) struct Settings<'a> {
    pub(crate) policy: Policy,
    pub(crate) drng: DrngChoice<'a>,
    #[cfg(CONFIG_LRNG_DEBUGFS)]
    pub(crate) record_first: bool,
}

/// A NUMA node's DRNG.
type Node = Instance<Engine>;

/// The DRNG from which one CPU serves callers that may sleep.
type Reader = Pin<WipedBox<Mutex<Local<CpuEngine>>>>;

/// The generator.
#[pin_data]
pub(crate) struct Generator {
    /// Never empty. The first serves for any that lacks a full seed.
    nodes: KVec<Pin<WipedBox<Mutex<Node>>>>,
    /// One for each possible CPU.
    readers: KVec<Reader>,
    atomic_cpus: CpuLocal<AtomicCpu>,
    collectors: CpuCollectors,
    notices: Notices,
    #[pin]
    atomic: IrqLock<WipedBox<AtomicDrng>>,
    #[pin]
    seeder: Mutex<WipedBox<Seeder>>,
    #[pin]
    pools: Mutex<WipedBox<Seeding>>,
    /// Data from contexts that cannot sleep for `pools`, until the next seed.
    #[pin]
    device_data: IrqLock<Hasher>,
    #[pin]
    schedule: Mutex<Schedule>,
    #[pin]
    ready_chain: Mutex<ReadyChain>,
    pub(crate) async_files: AsyncFiles,
    /// Signalled when a seed level or the pools' credit has changed. Goes with the first node's lock.
    #[pin]
    pub(crate) changed: PollCondVar,
    /// Whether some DRNG lacks a full seed, so that new credit should wake the worker.
    hungry: AtomicBool,
    /// Prediction-resistant readers, who also want to hear of new credit.
    fresh_readers: AtomicU32,
    self_test_failed: AtomicBool,
    /// Set once the DRNG of early boot has retired. The kernel is told of no seed before that,
    /// since its callers would not get bytes that depend on the seed.
    #[cfg(CONFIG_LRNG)]
    pub(crate) serves_kernel: AtomicBool,
    /// `poll` reports room to write while the pools hold fewer bits than this.
    pub(crate) write_wakeup_threshold: AtomicU32,
    /// For the values that never change, in contexts that cannot sleep for `pools`.
    pub(crate) policy_at_load: Policy,
    pub(crate) generation: GenerationPage,
    #[pin]
    pub(crate) load_id: Mutex<Option<[u8; 16]>>,
    #[cfg(CONFIG_LRNG_DEBUGFS)]
    #[pin]
    pub(crate) taps: crate::noise::taps::Taps,
    loaded_at: Duration,
}

impl Generator {
    /// A generator with no key, after its self-tests.
    pub(crate) fn new(settings: &Settings<'_>) -> Result<Pin<WipedBox<Self>>> {
        let policy = &settings.policy;
        let pools = new_pools(policy)?;
        control::test_pipeline()?;
        WipedBox::try_pin_init(
            try_pin_init!(Self {
                nodes: new_nodes(settings)?,
                readers: new_readers()?,
                atomic_cpus: CpuLocal::new(AtomicCpu::new)?,
                collectors: CpuCollectors::new(policy)?,
                notices: Notices::new(),
                atomic <- new_irq_lock!(AtomicDrng::boxed(policy.limits)?, c"lrng_atomic"),
                seeder <- new_mutex!(Seeder::boxed(policy)?, "lrng_seeder"),
                pools <- new_mutex!(pools, "lrng_pools"),
                device_data <- new_irq_lock!(Hasher::new(HashKind::Sha256), c"lrng_device_data"),
                schedule <- new_mutex!(Schedule::default(), "lrng_schedule"),
                ready_chain <- new_mutex!(ReadyChain::default(), "lrng_ready_chain"),
                async_files: AsyncFiles::default(),
                changed <- new_poll_condvar!("lrng_changed"),
                hungry: AtomicBool::new(true),
                fresh_readers: AtomicU32::new(0),
                self_test_failed: AtomicBool::new(false),
                #[cfg(CONFIG_LRNG)]
                serves_kernel: AtomicBool::new(false),
                write_wakeup_threshold: AtomicU32::new(0),
                policy_at_load: *policy,
                generation: GenerationPage::new()?,
                load_id <- new_mutex!(None, "lrng_load_id"),
                #[cfg(CONFIG_LRNG_DEBUGFS)]
                taps <- crate::noise::taps::Taps::new(settings.record_first),
                loaded_at: os::now(),
            }),
            GFP_KERNEL,
        )
    }

    /// The running generator, for callbacks that carry no pointer.
    ///
    /// # Safety
    ///
    /// The caller must be reached through something that is registered only while a [`Running`]
    /// exists, and must not keep the result beyond its own return.
    pub(crate) unsafe fn get() -> &'static Self {
        // SAFETY: `Running` keeps the pointer valid, and by the contract one exists.
        unsafe { &*RUNNING.load(Ordering::Acquire) }
    }

    /// Locks a node, and brings it up to date.
    fn node(&self, index: usize) -> MutexGuard<'_, Node> {
        let mut node = self.nodes[index].lock();
        node.catch_up(&self.notices);
        if node.state.level() < SeedLevel::Full && !self.hungry.swap(true, Ordering::Relaxed) {
            worker::kick();
        }
        node
    }
}

#[inline(never)]
fn new_pools(policy: &Policy) -> Result<WipedBox<Seeding>> {
    let pools = Seeding::new(*policy).map_err(|error| refuse(error.into()))?;
    Ok(on_node(os::node())?.write(pools))
}

#[inline(never)]
fn new_readers() -> Result<KVec<Reader>> {
    for_each_cpu(|room| {
        let local = Local::new(CpuEngine::new(DrngKind::ChaCha20));
        Ok(room.write_pin_init(new_mutex!(local, "lrng_cpu_drng"))?)
    })
}

fn new_nodes(settings: &Settings<'_>) -> Result<KVec<Pin<WipedBox<Mutex<Node>>>>> {
    let mut nodes = KVec::new();
    for index in 0..node_count() as usize {
        let state = if index == 0 {
            SeedState::new()
        } else {
            SeedState::full_only()
        };
        let engine = Engine::new(settings.drng, &settings.policy, index)?;
        let node = Instance::new(engine, state, settings.policy.limits);
        let node = on_node(index)?.write_pin_init(new_mutex!(node, "lrng_node"))?;
        nodes.push(node, GFP_KERNEL)?;
    }
    Ok(nodes)
}

/// How many DRNGs there are besides the atomic one: one for each possible NUMA node.
pub(crate) fn node_count() -> u32 {
    ffi::lrng_c_node_count()
}

/// Logs why the core refused a setting or failed a test, and gives the error number for that.
fn refuse(error: lrng_core::Error) -> Error {
    log!(pr_err, "{error}");
    match error {
        lrng_core::Error::Policy(_) => EINVAL,
        _ => EIO,
    }
}

static RUNNING: AtomicPtr<Generator> = AtomicPtr::new(ptr::null_mut());

/// Owns the one generator, and its work items.
///
/// # Invariants
///
/// `RUNNING` points to the generator.
pub(crate) struct Running(Pin<WipedBox<Generator>>);

impl Running {
    /// Gives the first DRNG and the atomic one a key, so that there is always output.
    pub(crate) fn start(generator: Pin<WipedBox<Generator>>) -> Result<Self> {
        // SAFETY: there is one generator in the module's life, so no work item is in use yet.
        unsafe { ffi::lrng_c_worker_start() };
        // INVARIANT: the box is pinned, and freed only after `drop`.
        RUNNING.store(ptr::from_ref(&*generator).cast_mut(), Ordering::Release);
        let running = Self(generator);
        running.0.reseed_with_atomic(Trigger::Requested)?;
        worker::kick();
        Ok(running)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        ffi::lrng_c_worker_stop();
        RUNNING.store(ptr::null_mut(), Ordering::Release);
    }
}
