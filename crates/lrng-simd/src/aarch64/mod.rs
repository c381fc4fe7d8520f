//! The AArch64 kernel.
//!
//! Each operation is one block of assembly, because a compiler may spill the operands of intrinsics
//! to the stack. The block reads its secrets from memory, writes its results to memory and zeroes
//! the registers that it used, so that nothing is left behind at any optimisation level.
//!
//! A loop of 8 blocks counts in 64 bits, and declines a run in which the counter's low half wraps.
//! A loop of single blocks carries through all 128 bits and takes whatever is left. That choice,
//! made for one 4 KiB request in 2^56, is the only branch on a secret.

mod armv8;

use lrng_core::drng::DrngError;
use zeroize::Zeroize;

use crate::Kernel;

const BLOCK_LEN: usize = 16;

type Block = [u8; BLOCK_LEN];

cpufeatures::new!(has_aes, "aes");

/// A token that proves that the CPU has the AES instructions.
#[derive(Clone, Copy)]
pub(crate) struct Cpu(());

impl Cpu {
    /// `None` if `kernel` is not this one, or the CPU cannot run it.
    #[inline]
    pub(crate) fn detect(kernel: Kernel) -> Option<Self> {
        (kernel == Kernel::Armv8 && has_aes::get()).then_some(Self(()))
    }
}

#[repr(C, align(16))]
struct RoundKeys([Block; 15]);

/// The kernel's key schedule.
pub(crate) struct Schedule {
    keys: RoundKeys,
    keyed: bool,
}

impl Schedule {
    pub(crate) const UNKEYED: Self = Self {
        keys: RoundKeys([[0; BLOCK_LEN]; 15]),
        keyed: false,
    };

    pub(crate) fn set_key(&mut self, cpu: Cpu, key: &[u8; 32]) {
        armv8::set_key(cpu, &mut self.keys, key);
        self.keyed = true;
    }

    pub(crate) fn keystream(
        &self,
        cpu: Cpu,
        counter: &Block,
        out: &mut [u8],
    ) -> Result<(), DrngError> {
        self.require_key()?;
        armv8::keystream(cpu, &self.keys, counter, out);
        Ok(())
    }

    #[inline]
    pub(crate) fn generate(
        &mut self,
        cpu: Cpu,
        v: &mut Block,
        out: &mut [u8],
        provided: &[u8; 48],
    ) -> Result<(), DrngError> {
        self.require_key()?;
        armv8::generate(cpu, &mut self.keys, v, out, provided);
        Ok(())
    }

    /// Compares two batches with single blocks. All that it handles is public.
    #[inline(never)]
    pub(crate) fn long_requests_agree(cpu: Cpu) -> bool {
        let mut schedule = Self::UNKEYED;
        schedule.set_key(cpu, &[0x5a; 32]);
        let first = u128::from_be_bytes(core::array::from_fn(|i| i as u8));
        let mut blocks = [[0; BLOCK_LEN]; 2 * armv8::BATCH];
        let (mut v, out) = (first.to_be_bytes(), blocks.as_flattened_mut());
        let ran = schedule.generate(cpu, &mut v, out, &[0; 48]);
        schedule.set_key(cpu, &[0x5a; 32]);
        let agrees = |(block, counter): (&Block, u128)| {
            let mut single = [0; BLOCK_LEN];
            armv8::keystream(cpu, &schedule.keys, &counter.to_be_bytes(), &mut single);
            single == *block
        };
        ran.is_ok() && blocks.iter().zip(first + 1..).all(agrees)
    }

    pub(crate) fn clear(&mut self) {
        self.keys.0.as_flattened_mut().zeroize();
        self.keyed = false;
    }

    #[inline]
    fn require_key(&self) -> Result<(), DrngError> {
        self.keyed.then_some(()).ok_or(DrngError::NotInstantiated)
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        self.clear();
    }
}
