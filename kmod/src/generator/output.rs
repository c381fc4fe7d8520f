// SPDX-License-Identifier: GPL-2.0

//! Reads for callers that may sleep, and waiting until they are allowed.
//!
//! A read is served by its CPU's own DRNG, which the node's DRNG seeds. The node serves it directly
//! if it lacks a full seed, is due for a reseed at every read, or is the crypto API's.

use core::sync::atomic::Ordering;

use kernel::sync::{CondVarTimeoutResult, MutexGuard};
use kernel::time::{msecs_to_jiffies, Msecs};
use kernel::{prelude::*, types::ScopeGuard};
use lrng_core::drng::MAX_REQUEST;
use lrng_core::{serving_instance, SeedLevel, Trigger};

use super::engine::CpuEngine;
use super::instance::Local;
use super::key_erasure::NONCE_LEN;
use super::seeder::Attempt;
use super::{Generator, Node};
use crate::os::memory::{erase, scrubbed, DEEP};
use crate::os::{self, ffi};

/// How long a prediction-resistant reader sleeps before it asks the sources again unprompted.
const FRESH_RETRY: Msecs = 1000;

/// What a read must have behind it.
#[derive(Clone, Copy)]
pub(crate) enum Quality {
    /// Whatever seed there is.
    Insecure,
    /// A full seed.
    Seeded(Wait),
    /// A seed of its own with at least as many bits as the read.
    Fresh(Wait),
}

/// What a read does while it lacks that.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// Fails with `EAGAIN`.
    Never,
    /// Sleeps, or fails with `ERESTARTSYS` after a signal.
    Interruptibly,
}

impl Generator {
    /// Fills the front of `out`, which is not empty, by one generate operation. Returns its length.
    #[inline(always)]
    pub(crate) fn read(&self, out: &mut [u8], quality: Quality) -> Result<usize> {
        let len = out.len().min(MAX_REQUEST);
        let out = &mut out[..len];
        if !matches!(quality, Quality::Fresh(_)) && self.self_test_passed() {
            // The task may move to another CPU. It then keeps this DRNG until the read is done.
            let mut local = self.readers[os::cpu()].lock();
            if local.is_current(&self.notices) {
                let result = with_divergence(|additional| local.child.generate(out, additional));
                return result.map(|()| len).map_err(|_| EIO);
            }
        }
        self.read_shared(out, quality)
    }

    #[cold]
    #[inline(never)]
    fn read_shared(&self, out: &mut [u8], quality: Quality) -> Result<usize> {
        match quality {
            Quality::Insecure => self.generate(out, false),
            Quality::Seeded(wait) => loop {
                match self.generate(out, true) {
                    Err(error) if error == EAGAIN => self.await_seed(wait)?,
                    result => break result,
                }
            },
            Quality::Fresh(wait) => self.generate_fresh(out, wait),
        }
    }

    /// Seeds this CPU's DRNG and serves `out` from it, or else serves `out` from the node.
    fn generate(&self, out: &mut [u8], needs_seed: bool) -> Result<usize> {
        self.check_self_test()?;
        let mut local = self.readers[os::cpu()].lock();
        let mut guard = self.serving_node(&mut local)?;
        if let Some(kind) = guard.drng.kind().filter(|_| guard.due().is_none()) {
            local.child.drng.select(kind);
            if scrubbed::<DEEP, _>(|| local.seed_from(&mut guard)) {
                drop(guard);
                let result = with_divergence(|additional| local.child.generate(out, additional));
                return result.map(|()| out.len()).map_err(|_| EIO);
            }
        }
        let Node { state, drng, .. } = &mut *guard;
        let result = with_divergence(|additional| match needs_seed {
            true => state.generate(drng, out, additional),
            false => state.generate_insecure(drng, out, additional),
        });
        match result {
            Ok(()) => Ok(out.len()),
            Err(lrng_core::Error::NotSeeded) if needs_seed => Err(EAGAIN),
            Err(_) => Err(EIO),
        }
    }

    /// Locks the node that serves this CPU, after any reseed that is due once the node has taken
    /// over the operations of `local`.
    fn serving_node(&self, local: &mut Local<CpuEngine>) -> Result<MutexGuard<'_, Node>> {
        let own = os::node().min(self.nodes.len() - 1);
        let mut index = serving_instance(own, self.node(own).state.level());
        local.charge(&mut self.node(index));
        loop {
            let node = self.node_after_due_reseed(index)?;
            let serving = serving_instance(index, node.state.level());
            // News of a copy can overtake a reseed, whose input both copies then share.
            if serving == index && node.due() != Some(Trigger::Copied) {
                return Ok(node);
            }
            index = serving;
        }
    }

    /// The first node does these for all: the pools are shared anyway.
    fn generate_fresh(&self, out: &mut [u8], wait: Wait) -> Result<usize> {
        self.fresh_readers.fetch_add(1, Ordering::SeqCst);
        let _leave = ScopeGuard::new(|| _ = self.fresh_readers.fetch_sub(1, Ordering::Relaxed));
        loop {
            self.check_self_test()?;
            self.await_seed(wait)?;
            let mut seeder = self.seeder.lock();
            // These readers spend credit as soon as there is enough for a reseed, so a timed reseed
            // would never find any. A node that has gone short is therefore served first.
            let starved = (1..self.nodes.len()).find(|&index| self.node(index).overdue);
            let mut attempt =
                self.attempt(&mut seeder, starved.unwrap_or(0), Trigger::Requested)?;
            drop(seeder);
            if starved.is_some() {
                let Attempt {
                    node,
                    counted,
                    unfinished,
                } = attempt;
                drop(node);
                match wait {
                    _ if counted => {}
                    Wait::Never => return Err(EAGAIN),
                    Wait::Interruptibly => self.await_credit(&mut self.node(0), unfinished)?,
                }
                continue;
            }
            let Node { state, drng, .. } = &mut *attempt.node;
            match state.generate_prediction_resistant(drng, out) {
                Ok(len) => return Ok(len),
                Err(lrng_core::Error::NotSeeded) if wait == Wait::Never => return Err(EAGAIN),
                Err(lrng_core::Error::NotSeeded) => {}
                Err(_) => return Err(EIO),
            }
            self.await_credit(&mut attempt.node, attempt.unfinished)?;
        }
    }

    /// Sleeps between two attempts, and only briefly if jitter was `unfinished` in the last.
    fn await_credit(&self, first: &mut MutexGuard<'_, Node>, unfinished: bool) -> Result {
        self.sleep(first, if unfinished { 1 } else { FRESH_RETRY })
    }

    /// Returns once the first node is fully seeded, and with it the atomic DRNG.
    pub(crate) fn await_seed(&self, wait: Wait) -> Result {
        let mut first = self.node(0);
        while first.state.level() < SeedLevel::Full {
            if wait == Wait::Never {
                return Err(EAGAIN);
            }
            if self.changed.wait_interruptible_freezable(&mut first) {
                return Err(ERESTARTSYS);
            }
            first.catch_up(&self.notices);
        }
        Ok(())
    }

    /// Unless the first node is fully seeded, sleeps until something changes or `limit` is over.
    #[cfg(not(CONFIG_LRNG))]
    pub(crate) fn await_seed_briefly(&self, limit: Msecs) -> Result {
        let mut first = self.node(0);
        if first.state.level() < SeedLevel::Full {
            self.sleep(&mut first, limit)?;
        }
        Ok(())
    }

    fn sleep(&self, first: &mut MutexGuard<'_, Node>, limit: Msecs) -> Result {
        match self
            .changed
            .wait_interruptible_timeout(first, msecs_to_jiffies(limit))
        {
            CondVarTimeoutResult::Signal { .. } => Err(ERESTARTSYS),
            _ => Ok(()),
        }
    }

    /// Whether a blocking read would be served now.
    pub(crate) fn is_ready(&self) -> bool {
        self.await_seed(Wait::Never).is_ok()
    }

    fn check_self_test(&self) -> Result {
        if self.self_test_passed() {
            Ok(())
        } else {
            Err(EIO)
        }
    }
}

/// Uncredited input to each read, by which two copies of one machine part even if nothing has told
/// them: the cycle counter, and a word of the CPU's generator where there is one.
///
/// It is lent to `read` where it was gathered, since a move would leave a copy on the stack.
#[inline(always)]
pub(super) fn with_divergence<R>(read: impl FnOnce(&[u8]) -> R) -> R {
    let mut words = [0, os::cycles() as c_ulong];
    ffi::lrng_c_cpu_random(&mut words[0]);
    // All of the CPU's word, and the low half of the counter.
    let result = read(&words.as_bytes()[..NONCE_LEN]);
    erase(words.as_mut_bytes());
    result
}
