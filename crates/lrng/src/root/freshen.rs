//! The uncredited input that keeps copies of a virtual machine apart between two seeds.

use core::sync::atomic::Ordering::Relaxed;

use zeroize::Zeroizing;

use super::{Depth, Root, Secrets};
use crate::source::{Additional, request_word};
use crate::sys::counter::Word;
use crate::sys::{cpu, os};
use crate::{CpuWord, Error, NoiseSource, Profile};

/// What a request mixes in before its first byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// The cycle counter and a CPU word or, where that is [left out](CpuWord), OS bytes instead.
    Cpu,
    /// The cycle counter, new bytes from the operating system, and the word unless it is left out.
    CpuAndOs,
    /// As `Cpu`, but never from a buffer. The caller adds the operating system's bytes itself.
    CpuUnbuffered,
}

impl Root {
    /// Gathers one request's input. After the kernel has `reseeded`, that is all there is to be had.
    ///
    /// `read_os` asks the real operating system. If that refuses, the request takes a CPU word
    /// whatever the settings say, and goes on from a DRNG that is fully seeded all the same.
    #[inline]
    pub(crate) fn freshen(
        &self,
        additional: &mut Additional,
        freshness: Freshness,
        reseeded: bool,
        cycles: u64,
        read_os: impl FnOnce(&mut [u8]) -> bool,
    ) -> Result<(), Error> {
        let is_fill = freshness == Freshness::CpuAndOs;
        let leaves_word_out = self.leaves_word_out.load(Relaxed);
        let asks_os = is_fill || reseeded || leaves_word_out && freshness == Freshness::Cpu;
        let has_os_bytes = match &self.config.os {
            _ if !asks_os => false,
            Some(os) => self.read_replaced_os(os, additional.os_bytes())?,
            // A checkpoint of the process may hold the vDSO's key, and then only the kernel can help.
            None if leaves_word_out && !self.config.seeks_counter => {
                os::getrandom(additional.os_bytes())
            }
            None => read_os(additional.os_bytes()),
        };
        if is_fill && !has_os_bytes {
            self.fills_without_os.fetch_add(1, Relaxed);
        }
        let follows_os = has_os_bytes || freshness == Freshness::CpuUnbuffered;
        let left_out = follows_os && !reseeded && leaves_word_out;
        additional.stamp(cycles, self.config.cpu.is_none() && !left_out);
        Ok(())
    }

    #[cold]
    fn read_replaced_os(&self, os: &dyn NoiseSource, out: &mut [u8]) -> Result<bool, Error> {
        // Taking the lock is what checks the source after a fork.
        self.lock(|_| Ok(()))?;
        let _depth = Depth::Sources.enter()?;
        Ok(os.read(out) == Ok(out.len()))
    }

    /// Why requests do without a CPU word, if they do. The counter must have been sought.
    pub(super) fn word_left_out(&self) -> Option<CpuWord> {
        match self.config.cpu_word_per_request {
            _ if self.config.policy.profile() == Profile::Sp80090c => None,
            Some(true) => None,
            Some(false) => Some(CpuWord::SwitchedOff),
            None => (self.counter.is_vmclock_generation() && request_word::is_slow())
                .then_some(CpuWord::LeftToCounter),
        }
    }

    pub(super) fn cpu_word(&self) -> CpuWord {
        match self.word_left_out() {
            Some(reason) => reason,
            None if self.config.cpu.is_some() || !request_word::are_sound() => CpuWord::Unavailable,
            None if request_word::is_slow() => CpuWord::Slow,
            None => CpuWord::Mixed,
        }
    }

    /// Whether this root has a use for the kernel's generation word. A snapshot counter is a better
    /// signal, and a program that has replaced the OS generator has asked not to rely on it.
    #[inline]
    fn wants_reseed_word(&self) -> bool {
        self.config.seeks_counter && self.config.os.is_none() && self.counter.word().is_none()
    }

    /// Looks for the kernel's generation word, if that is of use and has not been decided yet.
    ///
    /// The search makes system calls that a sandbox may not expect. So a program that only calls
    /// `fill`, which has no buffer to drop, never causes one.
    pub(crate) fn seek_reseed_word(&self) {
        if self.wants_reseed_word() {
            os::reseeds::seek();
        }
    }

    /// The kernel's generation word, if this root watches it.
    #[inline]
    pub(crate) fn reseed_word(&self) -> Option<Word<'static>> {
        os::reseeds::word().filter(|_| self.wants_reseed_word())
    }
}

impl Secrets {
    /// Mixes new input into the root's DRNG if the kernel has reseeded since it last did so.
    ///
    /// Most reseeds are routine, so this earns no credit, takes none away, and waits for no source.
    #[inline]
    pub(super) fn follow_kernel(&mut self, root: &Root) -> Result<(), Error> {
        match root.reseed_word().map(Word::read) {
            // A DRNG that is due may be unable to generate. It is stirred after its seed.
            Some(reading) if reading != self.kernel_reseeds && self.due().is_none() => {
                self.stir(root)?;
                self.kernel_reseeds = reading;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[cold]
    fn stir(&mut self, root: &Root) -> Result<(), Error> {
        let (mut additional, mut unused) = (Additional::new(), Zeroizing::new([0; 16]));
        let cycles = cpu::cycles();
        root.freshen(&mut additional, Freshness::Cpu, true, cycles, os::getrandom)?;
        additional.test_cpu_word(&mut self.words);
        let generated = (self.state).generate(&mut self.drng, &mut *unused, &additional.bytes);
        generated.map_err(Error::from_core)
    }
}
