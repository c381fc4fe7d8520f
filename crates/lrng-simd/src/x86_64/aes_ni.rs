//! AES-NI for a request that goes in steps: the key expansion, a loop of 8 blocks, and short runs.

#![allow(unsafe_code)]

use core::arch::asm;

use zeroize::Zeroize;

use super::cpu::AesNi;
use super::{BLOCK_LEN, Block, EXPANSION, Position, REVERSE, RoundKeys};

/// Blocks in flight: two AES units with a latency of four cycles.
const BATCH: usize = 8;

/// Runs `$load`, which leaves a key in `xmm0` and `xmm1`, and expands that into `$keys`.
macro_rules! expand {
    ($keys:expr, [$($load:literal),+ $(,)?], $($operands:tt)+) => {
        asm!(
            $($load,)+
            expand_key!(),
            ".irp r, 0,1,2,3",
                r"pxor xmm\r, xmm\r",
            ".endr",
            avx = const 0,
            keys = in(reg) $keys,
            constants = in(reg) &EXPANSION,
            $($operands)+
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _,
            options(nostack, preserves_flags),
        )
    };
}

/// Replaces `keys` with the schedule of `key`.
pub(super) fn set_key(_: AesNi, keys: &mut RoundKeys, key: &[u8; 32]) {
    // SAFETY: the token proves the instructions. The block reads the 32 bytes of `key` and writes
    // the 15 blocks of `keys`, which are aligned.
    unsafe {
        expand!(
            keys,
            ["movdqu xmm0, [{key}]", "movdqu xmm1, [{key} + 16]"],
            key = in(reg) key,
        );
    }
}

/// Makes `next` XOR `provided` the new key and `v`, and zeroes `next`.
#[inline(always)]
pub(super) fn rekey(
    _: AesNi,
    keys: &mut RoundKeys,
    v: &mut Block,
    next: &mut [Block; 3],
    provided: &[u8; 48],
) {
    // SAFETY: the token proves the instructions. The block touches three blocks each of `next` and
    // `provided` and one of `v`, with unaligned moves, and the 15 aligned blocks of `keys`.
    unsafe {
        expand!(
            keys,
            [
                "pxor xmm4, xmm4",
                ".irp r, 0,1,2",
                    r"movdqu xmm\r, [{next} + 16 * \r]",
                    r"movdqu xmm3, [{provided} + 16 * \r]",
                    r"pxor xmm\r, xmm3",
                    r"movdqu [{next} + 16 * \r], xmm4",
                ".endr",
                "movdqu [{v}], xmm2",
            ],
            v = in(reg) v,
            next = in(reg) next,
            provided = in(reg) provided,
        );
    }
}

/// Fills as many whole batches of `out` as there are, or none if the counter's low half would
/// wrap. Returns the number of blocks written.
#[inline(always)]
pub(super) fn batches(_: AesNi, at: Position<'_>, out: &mut [Block]) -> usize {
    let mut count = out.len() - out.len() % BATCH;
    if count == 0 {
        return 0;
    }
    let range = out[..count].as_mut_ptr_range();
    // SAFETY: the token proves the instructions. The block reads the counter, `REVERSE` and the
    // aligned round keys, and writes `range`, which is one or more whole batches.
    unsafe {
        asm!(
            "mov {low}, [{counter} + 8]",
            "bswap {low}",
            "add {low}, {last}",
            "mov {low:e}, 0",
            "cmovc {count}, {low}",
            "jc 3f",

            "movdqu xmm9, [{reverse}]",
            "movdqu xmm8, [{counter}]",
            "pshufb xmm8, xmm9",
            "movq xmm10, {skip}",
            "paddq xmm8, xmm10",
            "movq xmm10, {one}",

            "2:",
            "movdqa xmm11, [{keys}]",
            ".irp r, 0,1,2,3,4,5,6,7",
                r"movdqa xmm\r, xmm8",
                "paddq xmm8, xmm10",
                r"pshufb xmm\r, xmm9",
                r"pxor xmm\r, xmm11",
            ".endr",
            ".irp round, 1,2,3,4,5,6,7,8,9,10,11,12,13",
                r"movdqa xmm11, [{keys} + 16 * \round]",
                ".irp r, 0,1,2,3,4,5,6,7",
                    r"aesenc xmm\r, xmm11",
                ".endr",
            ".endr",
            "movdqa xmm11, [{keys} + 16 * 14]",
            ".irp r, 0,1,2,3,4,5,6,7",
                r"aesenclast xmm\r, xmm11",
                r"movdqu [{out} + 16 * \r], xmm\r",
            ".endr",
            "add {out}, 16 * 8",
            "cmp {out}, {end}",
            "jb 2b",

            ".irp r, 0,1,2,3,4,5,6,7,8,11",
                r"pxor xmm\r, xmm\r",
            ".endr",
            "3:",
            keys = in(reg) at.keys,
            counter = in(reg) at.counter,
            skip = in(reg) at.skip,
            last = in(reg) at.skip + count - 1,
            one = in(reg) 1u64,
            reverse = in(reg) &REVERSE,
            out = inout(reg) range.start => _,
            end = in(reg) range.end,
            count = inout(reg) count,
            low = out(reg) _,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            options(nostack),
        );
    }
    count
}

/// Fills `out`, which is `N` blocks, 4 at most. The counter carries through all 128 bits.
#[inline(always)]
pub(super) fn few<const N: usize>(_: AesNi, at: Position<'_>, out: &mut [Block]) {
    assert!(out.len() == N && N <= 4);
    // SAFETY: the token proves the instructions. The block reads the counter, `REVERSE` and the
    // aligned round keys, and writes `N` blocks, which `out` has.
    unsafe {
        asm!(
            "mov {high}, [{counter}]",
            "mov {low}, [{counter} + 8]",
            "bswap {high}",
            "bswap {low}",
            "add {low}, {skip}",
            "movdqu xmm4, [{reverse}]",
            ".irp r, 0,1,2,3", r".if \r < {n}",
                "adc {high}, 0",
                r"movq xmm\r, {low}",
                r"pinsrq xmm\r, {high}, 1",
                r"pshufb xmm\r, xmm4",
                r"pxor xmm\r, [{keys}]",
                "add {low}, 1",
            ".endif", ".endr",
            ".irp round, 1,2,3,4,5,6,7,8,9,10,11,12,13",
                r"movdqa xmm4, [{keys} + 16 * \round]",
                ".irp r, 0,1,2,3", r".if \r < {n}",
                    r"aesenc xmm\r, xmm4",
                ".endif", ".endr",
            ".endr",
            ".irp r, 0,1,2,3", r".if \r < {n}",
                r"aesenclast xmm\r, [{keys} + 16 * 14]",
                r"movdqu [{out} + 16 * \r], xmm\r",
                r"pxor xmm\r, xmm\r",
            ".endif", ".endr",
            "pxor xmm4, xmm4",
            "xor {high:e}, {high:e}",
            "xor {low:e}, {low:e}",
            n = const N,
            keys = in(reg) at.keys,
            counter = in(reg) at.counter,
            skip = in(reg) at.skip,
            reverse = in(reg) &REVERSE,
            out = in(reg) out.as_mut_ptr(),
            high = out(reg) _,
            low = out(reg) _,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _,
            options(nostack),
        );
    }
}

/// Fills `out` with the front of one block.
pub(super) fn part(cpu: AesNi, at: Position<'_>, out: &mut [u8]) {
    let mut block = [[0; BLOCK_LEN]];
    few::<1>(cpu, at, &mut block);
    // SAFETY: both buffers hold the bytes that are copied, and the direction flag is clear on entry
    // to any assembly block. Unlike `memcpy`, this passes no byte through a register.
    unsafe {
        asm!(
            "rep movsb",
            inout("rsi") block.as_ptr() => _,
            inout("rdi") out.as_mut_ptr() => _,
            inout("rcx") out.len().min(BLOCK_LEN) => _,
            options(nostack, preserves_flags),
        );
    }
    block.as_flattened_mut().zeroize();
}
