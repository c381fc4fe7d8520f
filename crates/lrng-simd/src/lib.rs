//! Tuned AES-256 kernels for the LRNG's CTR_DRBG, chosen at run time.
//!
//! [`Aes256`] is an [`AesBackend`](lrng_core::drng::AesBackend) that uses VAES or AES-NI on
//! x86-64, the AES instructions on AArch64, and RustCrypto's AES on every other CPU.
//!
//! ```
//! use lrng_core::drng::{BuiltinDrng, DrngKind};
//! use lrng_simd::{Aes256, Kernel};
//!
//! let mut drng = BuiltinDrng::<Aes256>::new(DrngKind::CtrAes256);
//! assert_eq!(drng.backend(), Kernel::best().name());
//! assert_eq!(lrng_core::self_test::drng(&mut drng), Ok(()));
//! ```
//!
//! This crate serves `lrng` and promises no stable API, except that [`Kernel`] is
//! `lrng::AesKernel`.

#![no_std]

mod backend;
mod kernel;
mod registers;

#[cfg(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    target_pointer_width = "64"
))]
#[path = "x86_64/mod.rs"]
mod tuned;
#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little",
    target_pointer_width = "64"
))]
#[path = "aarch64/mod.rs"]
mod tuned;
#[cfg(not(all(
    any(
        all(target_arch = "x86_64", target_feature = "sse2"),
        all(target_arch = "aarch64", target_feature = "neon")
    ),
    target_endian = "little",
    target_pointer_width = "64"
)))]
#[path = "untuned.rs"]
mod tuned;

pub use backend::Aes256;
pub use kernel::{Kernel, has_aes_instructions};
pub use registers::clear_vector_registers;
