//! The speed that no AES-256 can pass on a kernel's instructions: its 14 rounds, and nothing else.

#![allow(unsafe_code)]

use lrng::AesKernel;

/// A function that runs the rounds for so many bytes: on 128-bit registers for AES-NI, and on
/// 256-bit ones for either VAES kernel. `None` for other kernels, or if this CPU lacks `kernel`.
///
/// Ten registers are in flight. With eight, the AES units lose up to 6% to stalls.
pub(crate) fn rounds(kernel: AesKernel) -> Option<fn(usize)> {
    lrng_simd::Aes256::new(kernel)?;
    match kernel {
        #[cfg(target_arch = "x86_64")]
        AesKernel::AesNi => Some(|len| {
            // SAFETY: the CPU has the kernel's instructions, and only declared registers are written.
            unsafe {
                std::arch::asm!(
                    ".irp r, 0,1,2,3,4,5,6,7,8,9,10",
                    r"pcmpeqd xmm\r, xmm\r",
                    ".endr",
                    "2:",
                    ".rept 14",
                    ".irp r, 0,1,2,3,4,5,6,7,8,9",
                    r"aesenc xmm\r, xmm10",
                    ".endr",
                    ".endr",
                    "sub rcx, 10 * 16",
                    "ja 2b",
                    inout("rcx") len => _,
                    clobber_abi("sysv64"),
                    options(nomem, nostack),
                );
            }
        }),
        #[cfg(target_arch = "x86_64")]
        AesKernel::Vaes | AesKernel::Vaes512 => Some(|len| {
            // SAFETY: the CPU has the kernel's instructions, and only declared registers are written.
            unsafe {
                std::arch::asm!(
                    // Left as they were found, the registers cost Ice Lake half as much time again.
                    ".irp r, 0,1,2,3,4,5,6,7,8,9,10",
                    r"vpcmpeqd ymm\r, ymm\r, ymm\r",
                    ".endr",
                    "2:",
                    ".rept 14",
                    ".irp r, 0,1,2,3,4,5,6,7,8,9",
                    r"vaesenc ymm\r, ymm\r, ymm10",
                    ".endr",
                    ".endr",
                    "sub rcx, 10 * 32",
                    "ja 2b",
                    "vzeroupper",
                    inout("rcx") len => _,
                    clobber_abi("sysv64"),
                    options(nomem, nostack),
                );
            }
        }),
        _ => None,
    }
}
