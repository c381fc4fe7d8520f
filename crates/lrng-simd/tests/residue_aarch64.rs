//! What the AArch64 kernel leaves in the registers and below the stack pointer.

#![cfg(all(target_arch = "aarch64", target_os = "linux"))]
#![allow(unsafe_code)]

mod common;

use std::arch::asm;
use std::hint::black_box;

use lrng_core::drng::AesBackend;
use lrng_simd::{Aes256, Kernel, clear_vector_registers};

const STACK_LEN: usize = 16 << 10;

/// The 32 vector registers, `x0` to `x17`, and the dead part of the stack.
const RESIDUE_LEN: usize = 32 * 16 + 18 * 8 + STACK_LEN;

/// Writes to `residue` what `work` leaves behind.
#[inline(never)]
fn record(residue: &mut [u8; RESIDUE_LEN], work: &mut dyn FnMut()) {
    clear_vector_registers();
    // SAFETY: without `nostack`, the block owns the memory below the stack pointer, and a test's
    // thread has that much. It writes only declared registers.
    unsafe {
        asm!(
            "sub x0, sp, #{len}",
            "2:",
            "stp xzr, xzr, [x0], #16",
            "cmp sp, x0",
            "b.hi 2b",
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17",
            r"mov x\r, #0",
            ".endr",
            len = const STACK_LEN,
            clobber_abi("C"),
        );
    }
    work();
    // SAFETY: the same, and the block writes the `RESIDUE_LEN` bytes of `residue`.
    unsafe {
        asm!(
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            r"str q\r, [x20], #16",
            ".endr",
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17",
            r"str x\r, [x20], #8",
            ".endr",
            "sub x0, sp, #{len}",
            "2:",
            "ldr x1, [x0], #8",
            "str x1, [x20], #8",
            "cmp sp, x0",
            "b.hi 2b",
            len = const STACK_LEN,
            inout("x20") residue.as_mut_ptr() => _,
            clobber_abi("C"),
        );
    }
}

/// Whether two secrets leave different residues. Each is recorded by the same call.
fn residue_depends_on_the_secret(kernel: Kernel, len: usize) -> bool {
    let (mut aes, mut out) = (Aes256::new(kernel).unwrap(), vec![0; len]);
    let mut residue = [0; RESIDUE_LEN];
    let mut residues = Vec::new();
    for secret in black_box(vec![1, 2]) {
        let (key, mut v, provided) = ([secret; 32], [secret; 16], [secret; 48]);
        record(&mut residue, &mut || {
            aes.set_key(&key);
            aes.keystream(&v, &mut out).unwrap();
            aes.generate(&mut v, &mut out, &provided).unwrap();
        });
        residues.push(residue);
    }
    // A word that only counts the loop above, or points to its next secret, differs by less.
    let [one, other] = [0, 1].map(|run| residues[run].as_chunks::<8>().0);
    let differing = |(a, b): (&[u8; 8], &[u8; 8])| a.iter().zip(b).filter(|(a, b)| a != b).count();
    one.iter().zip(other).map(differing).any(|bytes| bytes >= 7)
}

/// The portable code does leave secrets, which shows that the search can find them.
#[test]
fn only_the_portable_code_leaves_a_secret_behind() {
    for kernel in common::kernels() {
        for len in [0, 20, 32, 128, 1000, 4096] {
            let leaves = residue_depends_on_the_secret(kernel, len);
            assert_eq!(leaves, kernel == Kernel::Portable, "{kernel}, {len} bytes");
        }
    }
}
