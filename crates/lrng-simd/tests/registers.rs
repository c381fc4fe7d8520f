//! What the tuned kernels leave in the vector registers.

#![cfg(all(target_arch = "x86_64", target_pointer_width = "64"))]
#![allow(unsafe_code)]

mod common;

use std::arch::x86_64::_xsave64;
use std::hint::black_box;
use std::io::Write;

use lrng_core::drng::AesBackend;
use lrng_simd::{Aes256, Kernel, clear_vector_registers};

/// Room for every vector register, as `xsave` lays them out.
#[repr(C, align(64))]
struct Registers([u8; 4096]);

/// The parts of SSE, AVX and AVX-512.
const VECTORS: u64 = 0b1100_0110;

/// The registers after `work`.
fn left_by(work: impl FnOnce()) -> Box<Registers> {
    let mut registers = Box::new(Registers([0; 4096]));
    clear_vector_registers();
    work();
    // SAFETY: the caller has checked for the instruction. The last of those parts ends at byte 2,688.
    unsafe { _xsave64(registers.0.as_mut_ptr().cast(), VECTORS) };
    registers
}

#[test]
fn nothing_that_stays_in_a_register_depends_on_a_secret() {
    if !is_x86_feature_detected!("xsave") {
        // Past the harness's capture.
        return writeln!(std::io::stderr(), "SKIPPED: this CPU lacks xsave").unwrap();
    }
    let mut tuned = common::kernels();
    tuned.retain(|&kernel| kernel != Kernel::Portable);
    for kernel in tuned {
        for len in [0, 20, 32, 128, 256, 1000, 2048, 4096] {
            let (mut aes, mut out) = (Aes256::new(kernel).unwrap(), vec![0; len]);
            let [one, other] = [1, 2].map(|secret| {
                let (key, mut v, provided) = black_box(([secret; 32], [secret; 16], [secret; 48]));
                left_by(|| {
                    aes.set_key(&key);
                    aes.generate(&mut v, &mut out, &provided).unwrap();
                })
            });
            assert!(one.0 == other.0, "{kernel}, {len} bytes");
        }
    }
}
