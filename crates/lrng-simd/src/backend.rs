//! The backend, which sends each call to a tuned kernel or to the portable code.

use core::fmt;

use lrng_core::drng::{AesBackend, DrngError, PortableAes};

use crate::Kernel;
use crate::tuned::{Cpu, Schedule};

/// AES-256 on one [`Kernel`]. [`UNKEYED`](AesBackend::UNKEYED) uses the best that the CPU has.
///
/// # Security
///
/// A tuned kernel leaves no key, round key, counter or output on the stack or in a register, and
/// a new key overwrites every round key of the old one. [`Kernel::Portable`] promises only the
/// latter: overwrite the stack and call [`clear_vector_registers`](crate::clear_vector_registers)
/// after it.
///
/// All-zero bytes are a valid value with no key. The proof that the CPU can run a kernel comes
/// from a process-wide cache on each call, so no wipe can select a missing instruction.
pub struct Aes256 {
    /// `None` asks for the best.
    kernel: Option<Kernel>,
    tuned: Schedule,
    portable: PortableAes,
}

// With no room for a tag, a zero byte can only be `Some(Kernel::Portable)`.
const _: () = assert!(size_of::<Option<Kernel>>() == 1);

impl Aes256 {
    /// A keyless backend on `kernel`, or `None` if this CPU cannot run that.
    pub fn new(kernel: Kernel) -> Option<Self> {
        let runs = kernel == Kernel::Portable || Cpu::detect(kernel).is_some();
        runs.then(|| Self::on(Some(kernel)))
    }

    const fn on(kernel: Option<Kernel>) -> Self {
        Self {
            kernel,
            tuned: Schedule::UNKEYED,
            portable: PortableAes::UNKEYED,
        }
    }

    /// The kernel in use.
    #[inline]
    pub fn kernel(&self) -> Kernel {
        self.kernel.unwrap_or_else(Kernel::best)
    }

    /// The self-test of the kernel's code for lengths that the core's known answers do not reach,
    /// long ones above all: whether it agrees with the code that they do reach.
    pub fn long_requests_agree(&self) -> bool {
        Cpu::detect(self.kernel()).is_none_or(Schedule::long_requests_agree)
    }
}

impl AesBackend for Aes256 {
    const UNKEYED: Self = Self::on(None);

    fn name(&self) -> &'static str {
        self.kernel().name()
    }

    fn set_key(&mut self, key: &[u8; 32]) {
        match Cpu::detect(self.kernel()) {
            Some(cpu) => self.tuned.set_key(cpu, key),
            None => self.portable.set_key(key),
        }
    }

    fn keystream(&self, counter: &[u8; 16], out: &mut [u8]) -> Result<(), DrngError> {
        match Cpu::detect(self.kernel()) {
            Some(cpu) => self.tuned.keystream(cpu, counter, out),
            None => self.portable.keystream(counter, out),
        }
    }

    fn clear(&mut self) {
        self.tuned.clear();
        self.portable.clear();
    }

    #[inline]
    fn generate(
        &mut self,
        v: &mut [u8; 16],
        out: &mut [u8],
        provided: &[u8; 48],
    ) -> Result<(), DrngError> {
        match Cpu::detect(self.kernel()) {
            Some(cpu) => self.tuned.generate(cpu, v, out, provided),
            None => self.portable.generate(v, out, provided),
        }
    }
}

impl fmt::Debug for Aes256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aes256")
            .field("kernel", &self.kernel())
            .finish_non_exhaustive()
    }
}
