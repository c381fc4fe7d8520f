//! The assembly for Armv8's AES instructions. Its pieces share their registers:
//!
//! | Register | Holds |
//! | --- | --- |
//! | `v0` to `v7` | The blocks in flight, or the key expansion |
//! | `v8`, `v31` | The wide loop's step, and its counter as two native halves |
//! | `v16` to `v30` | The round keys |
//! | `x9`, `x10` | The high and low halves of the output's counter |
//! | `x11`, `x12` | The same for the update's counter |

#![allow(unsafe_code)]

use core::arch::asm;
use core::ptr::from_mut;

use super::{BLOCK_LEN, Block, Cpu, RoundKeys};

/// Blocks in flight: four AES units with a latency of two cycles.
pub(super) const BATCH: usize = 8;

/// Runs `$body`, and zeroes every register that it may have given a secret.
macro_rules! run {
    ([$($body:expr),+ $(,)?], $($operands:tt)+) => {
        asm!(
            ".arch_extension aes",
            $($body,)+
            ".irp r, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
                r"movi v\r\().2d, #0",
            ".endr",
            ".irp r, 9,10,11,12",
                r"mov x\r, #0",
            ".endr",
            $($operands)+
            out("x9") _, out("x10") _, out("x11") _, out("x12") _,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _,
            out("v4") _, out("v5") _, out("v6") _, out("v7") _, out("v8") _,
            out("v16") _, out("v17") _, out("v18") _, out("v19") _,
            out("v20") _, out("v21") _, out("v22") _, out("v23") _,
            out("v24") _, out("v25") _, out("v26") _, out("v27") _,
            out("v28") _, out("v29") _, out("v30") _, out("v31") _,
            options(nostack),
        )
    };
}

/// Loads `{keys}` and `{counter}`.
macro_rules! load {
    () => {
        r"
        ldp q16, q17, [{keys}]
        ldp q18, q19, [{keys}, #32]
        ldp q20, q21, [{keys}, #64]
        ldp q22, q23, [{keys}, #96]
        ldp q24, q25, [{keys}, #128]
        ldp q26, q27, [{keys}, #160]
        ldp q28, q29, [{keys}, #192]
        ldr q30, [{keys}, #224]
        ldp x9, x10, [{counter}]
        rev x9, x9
        rev x10, x10
        "
    };
}

/// Puts the next counters in the registers `$blocks`, with a carry through all 128 bits.
macro_rules! count {
    ($blocks:literal, $high:literal, $low:literal) => {
        concat!(
            concat!(".irp r, ", $blocks, "\n"),
            concat!(r"fmov d\r, ", $high, "\n"),
            concat!(r"mov v\r\().d[1], ", $low, "\n"),
            concat!(r"rev64 v\r\().16b, v\r\().16b", "\n"),
            concat!("adds ", $low, ", ", $low, ", #1\n"),
            concat!("adc ", $high, ", ", $high, ", xzr\n"),
            ".endr",
        )
    };
}

/// Encrypts the registers `$blocks`. Most cores run `aese` and an adjacent `aesmc` as one.
macro_rules! encrypt {
    ($blocks:literal) => {
        concat!(
            ".irp key, 16,17,18,19,20,21,22,23,24,25,26,27,28\n",
            concat!(".irp block, ", $blocks, "\n"),
            r"
                aese \block, v\key\().16b
                aesmc \block, \block
            .endr
            .endr
            ",
            concat!(".irp block, ", $blocks, "\n"),
            r"
                aese \block, v29.16b
                eor \block, \block, v30.16b
            .endr
            ",
        )
    };
}

/// Writes the schedule of the key in `v0` and `v1` to `{keys}` (FIPS 197, 5.2).
///
/// When all four columns are equal, ShiftRows does nothing, and `aese` with a key of zeros is
/// SubWord. `v4` is zeros, `v5` selects RotWord of the last word, and `v6` is the round constant.
macro_rules! expand {
    () => {
        r"
        movi v4.2d, #0
        mov w11, #0x0e0d
        movk w11, #0x0c0f, lsl #16
        dup v5.4s, w11
        movi v6.4s, #1
        .irp pair, 0,1,2,3,4,5,6
            stp q0, q1, [{keys}, #32 * \pair]
            tbl v2.16b, {{v1.16b}}, v5.16b
            aese v2.16b, v4.16b
            ext v3.16b, v4.16b, v0.16b, #12
            eor v0.16b, v0.16b, v3.16b
            ext v3.16b, v4.16b, v0.16b, #8
            eor v0.16b, v0.16b, v3.16b
            eor v0.16b, v0.16b, v6.16b
            eor v0.16b, v0.16b, v2.16b
            .if \pair < 6
                add v6.4s, v6.4s, v6.4s
                dup v2.4s, v0.s[3]
                aese v2.16b, v4.16b
                ext v3.16b, v4.16b, v1.16b, #12
                eor v1.16b, v1.16b, v3.16b
                ext v3.16b, v4.16b, v1.16b, #8
                eor v1.16b, v1.16b, v3.16b
                eor v1.16b, v1.16b, v2.16b
            .endif
        .endr
        str q0, [{keys}, #224]
        "
    };
}

/// Writes `{len}` bytes of keystream to `{out}`: whole batches unless the counter's low half would
/// wrap, then single blocks, then single bytes.
macro_rules! stream {
    () => {
        concat!(
            r"
            cmp {len}, #16 * 8
            b.lo 3f
            cmn x10, {len}, lsr #4
            b.cs 3f
            fmov d31, x9
            mov v31.d[1], x10
            mov x11, #1
            movi v8.2d, #0
            mov v8.d[1], x11
            2:
            .irp r, 0,1,2,3,4,5,6,7
                rev64 v\r\().16b, v31.16b
                add v31.2d, v31.2d, v8.2d
            .endr
            ",
            encrypt!("v0.16b,v1.16b,v2.16b,v3.16b,v4.16b,v5.16b,v6.16b,v7.16b"),
            r"
            st1 {{v0.16b-v3.16b}}, [{out}], #64
            st1 {{v4.16b-v7.16b}}, [{out}], #64
            sub {len}, {len}, #16 * 8
            cmp {len}, #16 * 8
            b.hs 2b
            mov x10, v31.d[1]

            3:
            cbz {len}, 6f
            4:
            ",
            count!("0", "x9", "x10"),
            "\n",
            encrypt!("v0.16b"),
            r"
            cmp {len}, #16
            b.lo 5f
            str q0, [{out}], #16
            subs {len}, {len}, #16
            b.ne 4b
            b 6f

            5:
            st1 {{v0.b}}[0], [{out}], #1
            ext v0.16b, v0.16b, v0.16b, #1
            subs {len}, {len}, #1
            b.ne 5b
            6:
            ",
        )
    };
}

/// Replaces `keys` with the schedule of `key`.
pub(super) fn set_key(_: Cpu, keys: &mut RoundKeys, key: &[u8; 32]) {
    // SAFETY: the token proves the instructions. The block reads the 32 bytes of `key` and writes
    // the 15 blocks of `keys`.
    unsafe {
        run!(
            ["ldp q0, q1, [{key}]", expand!()],
            key = in(reg) key,
            keys = in(reg) from_mut(keys),
        );
    }
}

/// Fills `out` with the encryptions of `counter` and the counters after it.
pub(super) fn keystream(_: Cpu, keys: &RoundKeys, counter: &Block, out: &mut [u8]) {
    // SAFETY: the token proves the instructions. The block reads `keys` and `counter`, and writes
    // the bytes of `out`, each loop only while as many remain as it stores.
    unsafe {
        run!(
            [load!(), stream!()],
            keys = in(reg) keys,
            counter = in(reg) counter,
            len = inout(reg) out.len() => _,
            out = inout(reg) out.as_mut_ptr() => _,
        );
    }
}

/// Fills `out` and runs the update function.
///
/// The old round keys stay in registers, so the new ones can be written before the output. The CPU
/// then runs their expansion, one long dependency chain, beside the first blocks.
pub(super) fn generate(
    _: Cpu,
    keys: &mut RoundKeys,
    v: &mut Block,
    out: &mut [u8],
    provided: &[u8; 48],
) {
    // SAFETY: as in `keystream`. The block also reads the three blocks of `provided`, and writes
    // `v` and the 15 blocks of `keys`.
    unsafe {
        run!(
            [
                load!(),
                "adds x10, x10, #1",
                "adc x9, x9, xzr",
                // The update's blocks follow the output in the keystream.
                "adds x12, x10, {blocks}",
                "adc x11, x9, xzr",
                count!("0,1,2", "x11", "x12"),
                encrypt!("v0.16b,v1.16b,v2.16b"),
                "ld1 {{v3.16b-v5.16b}}, [{provided}]",
                "eor v0.16b, v0.16b, v3.16b",
                "eor v1.16b, v1.16b, v4.16b",
                "eor v2.16b, v2.16b, v5.16b",
                "str q2, [{counter}]",
                expand!(),
                stream!(),
            ],
            keys = in(reg) from_mut(keys),
            counter = in(reg) from_mut(v),
            provided = in(reg) provided,
            blocks = in(reg) out.len().div_ceil(BLOCK_LEN),
            len = inout(reg) out.len() => _,
            out = inout(reg) out.as_mut_ptr() => _,
        );
    }
}
