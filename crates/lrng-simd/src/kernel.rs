//! The kernels, and which of them this CPU can run.

use core::fmt;

use crate::tuned::Cpu;

/// An implementation of AES-256 in counter mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u8)]
pub enum Kernel {
    /// RustCrypto's, for any CPU. It leaves keys and output in dead stack frames.
    Portable = 0,
    /// AES-NI on x86-64, up to 12 blocks at a time.
    AesNi,
    /// VAES with AVX2 on x86-64, up to 24 blocks at a time.
    Vaes,
    /// VAES with AVX-512, on x86-64 CPUs from Zen 4 and Sapphire Rapids on.
    Vaes512,
    /// Armv8's AES instructions on AArch64, 8 blocks at a time.
    Armv8,
}

impl Kernel {
    /// Every kernel, whether or not this CPU can run it. Those of one CPU are slowest first.
    pub const ALL: &[Self] = &[
        Self::Portable,
        Self::AesNi,
        Self::Vaes,
        Self::Vaes512,
        Self::Armv8,
    ];

    /// The fastest kernel that this CPU can run. Only the first call asks the CPU.
    #[inline]
    pub fn best() -> Self {
        let mut tuned = [Self::Vaes512, Self::Vaes, Self::AesNi, Self::Armv8].into_iter();
        let best = tuned.find(|&kernel| Cpu::detect(kernel).is_some());
        best.unwrap_or(Self::Portable)
    }

    /// `portable`, `aes-ni`, `vaes`, `vaes-512` or `armv8`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::AesNi => "aes-ni",
            Self::Vaes => "vaes",
            Self::Vaes512 => "vaes-512",
            Self::Armv8 => "armv8",
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Whether the best kernel runs on AES instructions, as the portable one does on 32-bit x86 CPUs
/// that have them.
pub fn has_aes_instructions() -> bool {
    Kernel::best() != Kernel::Portable || aes::hardware_accelerated()
}
