//! VAES: a loop of 8 registers with two blocks in each or, with AVX-512, of 4 with four, and a
//! whole request that is made of such batches.
//!
//! The pieces of assembly here share their registers:
//!
//! | `ymm` | Holds |
//! | --- | --- |
//! | 0 to 7 | The blocks in flight. Between batches, 0 is scratch |
//! | 8, 9, 10 | The next two counters, little-endian; `REVERSE`; the counters' step |
//! | 11 | A round key |
//! | 12, 13, 14, 15 | The new key's latest two round keys; scratch; the round constant |
//!
//! The wide loop uses all of `zmm` 0 to 3 and 8 to 10, and keeps the round keys in 16 to 30. Where
//! the AES units are no wider, it gains by its fewer instructions, most when the core is shared.

#![allow(unsafe_code)]

use core::arch::asm;
use core::ptr::from_mut;

use super::cpu::Vaes;
use super::{BLOCK_LEN, Block, EXPANSION, Position, REVERSE, RoundKeys, Spare};

/// Blocks in flight: two AES units, two blocks wide, with a latency of four cycles.
const BATCH: usize = 16;

/// The pairs of round keys that follow from a key.
const PAIRS: usize = 7;

/// The bytes of as many batches as have a pair between each two.
pub(super) const SHORTEST_GENERATE: usize = (PAIRS + 1) * BATCH * BLOCK_LEN;

/// What the two counters of a register start with, and what they step by.
static LANES: [[u64; 4]; 2] = [[0, 0, 1, 0], [2, 0, 2, 0]];

/// Runs `$body` with the counters at the block `$skip` after `$counter`, zeroes the registers, and
/// gives `true`. If the counter's low half would wrap by the block `$last`, it only gives `false`.
/// `{free}` is a register for `$body`, and `{wide}` says whether it may use AVX-512.
macro_rules! from_counter {
    (
        $wide:literal, $counter:expr, $skip:expr, $last:expr,
        [$($body:expr),+ $(,)?], $($operands:tt)+
    ) => {{
        let ran: usize;
        asm!(
            "mov {free}, [{counter} + 8]",
            "bswap {free}",
            "add {free}, {last}",
            "mov {free:e}, 0",
            "jc 3f",

            "vbroadcasti128 ymm9, [{reverse}]",
            "vbroadcasti128 ymm8, [{counter}]",
            "vpshufb ymm8, ymm8, ymm9",
            "vmovq xmm10, {skip}",
            "vinserti128 ymm10, ymm10, xmm10, 1",
            "vpaddq ymm10, ymm10, [{lanes}]",
            "vpaddq ymm8, ymm8, ymm10",
            "vmovdqu ymm10, [{lanes} + 32]",
            $($body,)+
            ".irp r, 0,1,2,3,4,5,6,7,8,11,12,13,14",
                r"vpxor xmm\r, xmm\r, xmm\r",
            ".endr",
            ".if {wide}",
                ".irp r, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30",
                    r"vpxord xmm\r, xmm\r, xmm\r",
                ".endr",
            ".endif",
            "vzeroupper",
            "mov {free:e}, 1",
            "3:",
            wide = const $wide as u8,
            counter = in(reg) $counter,
            skip = in(reg) $skip,
            last = in(reg) $last,
            reverse = in(reg) &REVERSE,
            lanes = in(reg) &LANES,
            free = out(reg) ran,
            $($operands)+
            // `vzeroupper` changes the first 16.
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            out("xmm16") _, out("xmm17") _, out("xmm18") _, out("xmm19") _,
            out("xmm20") _, out("xmm21") _, out("xmm22") _, out("xmm23") _,
            out("xmm24") _, out("xmm25") _, out("xmm26") _, out("xmm27") _,
            out("xmm28") _, out("xmm29") _, out("xmm30") _,
            options(nostack),
        );
        ran != 0
    }};
}

/// [`from_counter`] on the widest registers that the token `$cpu` allows.
macro_rules! widest {
    ($cpu:expr, $($arguments:tt)+) => {
        if $cpu.has_512_bits() {
            from_counter!(true, $($arguments)+)
        } else {
            from_counter!(false, $($arguments)+)
        }
    };
}

/// Comes before the first batch: makes four counters of the two, and loads the round keys.
macro_rules! widen {
    () => {
        r"
        .if {wide}
            vbroadcasti32x4 zmm9, [{reverse}]
            vpaddq ymm0, ymm8, ymm10
            vinserti64x4 zmm8, zmm8, ymm0, 1
            vpaddq ymm10, ymm10, ymm10
            vinserti64x4 zmm10, zmm10, ymm10, 1
            .irp key, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
                vbroadcasti32x4 zmm\key, [{keys} + 16 * (\key - 16)]
            .endr
        .endif
        "
    };
}

/// Writes one batch to `{out}` and advances that. Jumps back to the label 2 until it is `{end}`.
macro_rules! batch {
    () => {
        r"
        .if {wide}
            .irp r, 0,1,2,3
                vpshufb zmm\r, zmm8, zmm9
                vpaddq zmm8, zmm8, zmm10
                vpxorq zmm\r, zmm\r, zmm16
            .endr
            .irp key, 17,18,19,20,21,22,23,24,25,26,27,28,29
                .irp r, 0,1,2,3
                    vaesenc zmm\r, zmm\r, zmm\key
                .endr
            .endr
            .irp r, 0,1,2,3
                vaesenclast zmm\r, zmm\r, zmm30
                vmovdqu64 [{out} + 64 * \r], zmm\r
            .endr
        .else
            vbroadcasti128 ymm11, [{keys}]
            .irp r, 0,1,2,3,4,5,6,7
                vpshufb ymm\r, ymm8, ymm9
                vpaddq ymm8, ymm8, ymm10
                vpxor ymm\r, ymm\r, ymm11
            .endr
            .irp round, 1,2,3,4,5,6,7,8,9,10,11,12,13
                vbroadcasti128 ymm11, [{keys} + 16 * \round]
                .irp r, 0,1,2,3,4,5,6,7
                    vaesenc ymm\r, ymm\r, ymm11
                .endr
            .endr
            vbroadcasti128 ymm11, [{keys} + 16 * 14]
            .irp r, 0,1,2,3,4,5,6,7
                vaesenclast ymm\r, ymm\r, ymm11
                vmovdqu [{out} + 32 * \r], ymm\r
            .endr
        .endif
        add {out}, 32 * 8
        cmp {out}, {end}
        jb 2b
        "
    };
}

/// Encrypts three blocks from the counters in `$from` and XORs `{provided}` into them. The third
/// becomes the new `{counter}`, and the first two begin the expansion of the new key.
macro_rules! next_state {
    ($from:literal) => {
        concat!(
            concat!("vpaddq xmm14, x", $from, ", xmm10\n"),
            concat!("vpshufb ymm12, y", $from, ", ymm9"),
            r"
            vpshufb xmm14, xmm14, xmm9
            vbroadcasti128 ymm11, [{keys}]
            vpxor ymm12, ymm12, ymm11
            vpxor xmm14, xmm14, xmm11
            .irp round, 1,2,3,4,5,6,7,8,9,10,11,12,13
                vbroadcasti128 ymm11, [{keys} + 16 * \round]
                vaesenc ymm12, ymm12, ymm11
                vaesenc xmm14, xmm14, xmm11
            .endr
            vbroadcasti128 ymm11, [{keys} + 16 * 14]
            vaesenclast ymm12, ymm12, ymm11
            vaesenclast xmm14, xmm14, xmm11
            vpxor ymm12, ymm12, [{provided}]
            vpxor xmm14, xmm14, [{provided} + 32]
            vmovdqu [{counter}], xmm14
            vextracti128 xmm13, ymm12, 1
            vmovdqu xmm15, [{constants} + 16]
            "
        )
    };
}

/// The next pair of round keys: the steps of `next_round_key`, on the registers that are free here.
macro_rules! next_pair {
    () => {
        r"
        vpshufb xmm14, xmm13, [{constants}]
        vpxor xmm12, xmm12, xmm15
        vpaddd xmm15, xmm15, xmm15
        .irp key, xmm12,xmm13
            vpslldq xmm0, \key, 4
            vpxor \key, \key, xmm0
            vpslldq xmm0, \key, 8
            vpxor \key, \key, xmm0
            vaesenclast \key, xmm14, \key
            .ifc \key,xmm12
                vpshufd xmm14, xmm12, 0xff
            .endif
        .endr
        "
    };
}

/// Fills as many whole batches of `out` as there are, or none if the counter's low half would
/// wrap. Returns the number of blocks written.
#[inline(always)]
pub(super) fn batches(cpu: Vaes, at: Position<'_>, out: &mut [Block]) -> usize {
    let count = out.len() - out.len() % BATCH;
    if count == 0 {
        return 0;
    }
    let range = out[..count].as_mut_ptr_range();
    // SAFETY: the token proves the instructions. The block reads the counter, the round keys and
    // the tables, and writes `range`, which is one or more whole batches.
    let ran = unsafe {
        widest!(
            cpu, at.counter, at.skip, at.skip + count - 1,
            [widen!(), "2:", batch!()],
            keys = in(reg) at.keys,
            out = inout(reg) range.start => _,
            end = in(reg) range.end,
        )
    };
    if ran { count } else { 0 }
}

/// Fills `out` and runs the update function, with the new key expanded into `spare` on the way, a
/// pair of round keys between two batches. That hides the expansion, one long dependency chain.
///
/// Returns `false`, and does nothing, unless `out` is whole batches, [`SHORTEST_GENERATE`] bytes or
/// more, and the counter's low half does not wrap.
#[inline(always)]
pub(super) fn generate(
    cpu: Vaes,
    keys: &mut RoundKeys,
    spare: &mut Spare,
    v: &mut Block,
    out: &mut [u8],
    provided: &[u8; 48],
) -> bool {
    if !out.len().is_multiple_of(BATCH * BLOCK_LEN) || out.len() < SHORTEST_GENERATE {
        return false;
    }
    let (count, range) = (out.len() / BLOCK_LEN, out.as_mut_ptr_range());
    // SAFETY: as in `batches`. The block also reads the three blocks of `provided`, and writes `v`
    // and the 15 blocks of `keys`. Of `spare`, it writes two blocks and then `PAIRS` times two
    // more, which is all 16, before it goes back to their start.
    unsafe {
        widest!(
            cpu, from_mut(v), 1usize, count + 3,
            [
                // The update's blocks follow the output in the keystream.
                "vmovq xmm13, {count}",
                "vinserti128 ymm13, ymm13, xmm13, 1",
                "vpaddq ymm13, ymm13, ymm8",
                next_state!("mm13"),
                "vmovdqu [{spare}], ymm12",
                "lea {free}, [{spare} + 32 * {pairs}]",
                widen!(),
                // The first batch runs while those blocks are still on their way.
                "jmp 4f",

                "2:",
                "cmp {spare}, {free}",
                "jae 4f",
                "add {spare}, 32",
                next_pair!(),
                "vmovdqu [{spare}], xmm12",
                "vmovdqu [{spare} + 16], xmm13",
                "4:",
                batch!(),

                "sub {spare}, 32 * {pairs}",
                "vpxor xmm1, xmm1, xmm1",
                ".irp pair, 0,1,2,3,4,5,6",
                    r"vmovdqu ymm0, [{spare} + 32 * \pair]",
                    r"vmovdqu [{keys} + 32 * \pair], ymm0",
                ".endr",
                "vmovdqu [{keys} + 16 * 14], xmm12",
                ".irp pair, 0,1,2,3,4,5,6,7",
                    r"vmovdqu [{spare} + 32 * \pair], ymm1",
                ".endr",
            ],
            keys = in(reg) from_mut(keys),
            provided = in(reg) provided,
            constants = in(reg) &EXPANSION,
            count = in(reg) count,
            out = inout(reg) range.start => _,
            end = in(reg) range.end,
            spare = inout(reg) from_mut(spare) => _,
            pairs = const PAIRS,
        )
    }
}
