//! The commonest requests, each with its key change in one block of assembly, on AES-NI or on
//! 256-bit VAES: a short one of up to 32 bytes, and a long one of exactly 4 KiB.
//!
//! The update function's three blocks follow the output in the keystream, but are encrypted first,
//! together with the output's first blocks. A long request then expands the new key a pair of round
//! keys at a time between its batches, which hides that long dependency chain.
//!
//! Every vector instruction can take a turn from the AES units, so counters are made cheaply. Only
//! their last word counts. One register holds that word for three blocks beside the word before it,
//! so one addition, byte swap and XOR with the first round key serve all three. A shuffle then
//! completes each block.
//!
//! `\v` is `xmm`, with one block in a register, or `ymm`, with two.
//!
//! | Register | Holds |
//! | --- | --- |
//! | 0 to 11 | The blocks in flight. Between batches, 0 to 3 expand the key |
//! | 12 | A round key, or the last words of three blocks |
//! | 13 | Words 3, 3, 3 and 2 of the next three counters, little-endian |
//! | 14 | The counter XOR the first round key, for its words 0 and 1 |
//! | 15 | Words 3, 3, 3 and 2 of the first round key |

#![allow(unsafe_code)]

use core::arch::asm;
use core::ptr::from_mut;

use lrng_core::drng::MAX_REQUEST;

use super::cpu::Cpu;
use super::{BLOCK_LEN, Block, EXPANSION, RoundKeys, Spare};

/// Registers in flight. Two AES units with a latency of four cycles need 8, and the rest let them
/// make up for a lost turn.
const BATCH: usize = 12;

/// The most bytes in a short request.
pub(super) const SHORT_LEN: usize = 32;

/// The bytes in a long request.
pub(super) const LONG_LEN: usize = MAX_REQUEST;

/// Operands for register 13, which is two lanes of four words.
#[repr(C, align(32))]
struct Counting {
    /// For `pshufb`: reverses the bytes of each word.
    swap: [u32; 8],
    /// How far the first three registers' blocks are from `v`.
    first: [u32; 8],
    /// What moves on by one, two and three registers.
    steps: [[u32; 8]; 3],
}

/// What depends on the width of a register.
struct Width<const BLOCKS: usize>;

impl<const BLOCKS: usize> Width<BLOCKS> {
    const BYTES: usize = BLOCKS * BLOCK_LEN;
    /// The registers that hold the update's blocks.
    const UPDATE: usize = 3usize.div_ceil(BLOCKS);
    /// The output in a long request's first batch, which is what whole batches leave over.
    const HEAD_LEN: usize = {
        let (batches, head) = (
            LONG_LEN / Self::BYTES / BATCH,
            LONG_LEN / Self::BYTES % BATCH,
        );
        // Each of the 7 pairs of round keys follows a batch.
        assert!(LONG_LEN.is_multiple_of(Self::BYTES) && batches >= 7);
        assert!(Self::UPDATE + head <= BATCH);
        head * Self::BYTES
    };

    const COUNTING: &Counting = &{
        let n = BLOCKS as u32;
        let (a, b, c, d) = (0x0001_0203, 0x0405_0607, 0x0809_0a0b, 0x0c0d_0e0f);
        const fn step(by: u32) -> [u32; 8] {
            [by, by, by, 0, by, by, by, 0]
        }
        Counting {
            swap: [a, b, c, d, a, b, c, d],
            first: [1, 1 + n, 1 + 2 * n, 0, 2, 2 + n, 2 + 2 * n, 0],
            steps: [step(n), step(2 * n), step(3 * n)],
        }
    };
}

/// Loads one block into every lane of a register.
macro_rules! broadcast {
    ($operands:literal) => {
        avx_or_sse!(
            concat!("vbroadcasti128 ", $operands),
            concat!("movdqu ", $operands),
        )
    };
}

/// Fills the registers from `$from` up to `$to` with the next counters, XOR the first round key.
macro_rules! counters {
    ($from:literal, $to:literal) => {
        lines!(
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11",
            concat!(r".if (\r >= ", $from, r") && (\r < ", $to, ")"),
            concat!(r".if (\r - ", $from, ") % 3 == 0"),
            op!("pshufb", r"\v\()13", "[{counting}]" => r"\v\()12"),
            op!("pxor", r"\v\()12", r"\v\()15"),
            concat!(".if ", $to, r" - \r == 1"),
            op!("paddd", r"\v\()13", "[{counting} + 64]"),
            concat!(".elseif ", $to, r" - \r == 2"),
            op!("paddd", r"\v\()13", "[{counting} + 96]"),
            ".else",
            op!("paddd", r"\v\()13", "[{counting} + 128]"),
            ".endif",
            op!("shufps", r"\v\()14", r"\v\()12, 0x34" => r"\v\r"),
            concat!(r".elseif (\r - ", $from, ") % 3 == 1"),
            op!("shufps", r"\v\()14", r"\v\()12, 0x74" => r"\v\r"),
            ".else",
            op!("shufps", r"\v\()14", r"\v\()12, 0xb4" => r"\v\r"),
            ".endif",
            ".endif",
            ".endr",
        )
    };
}

/// Encrypts the registers below `$to`. Those from `$stored` on are written to `{out}`.
macro_rules! encrypt {
    ($stored:literal, $to:literal) => {
        lines!(
            ".irp round, 1,2,3,4,5,6,7,8,9,10,11,12,13,14",
            broadcast!(r"\v\()12, [{keys} + 16 * \round]"),
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11",
            concat!(r".if \r < ", $to),
            r".if \round < 14",
            op!("aesenc", r"\v\r", r"\v\()12"),
            ".else",
            op!("aesenclast", r"\v\r", r"\v\()12"),
            concat!(r".if \r >= ", $stored),
            mov!(concat!(
                r"movdqu [{out} + {bytes} * (\r - ",
                $stored,
                r")], \v\r"
            )),
            ".endif",
            ".endif",
            ".endif",
            ".endr",
            ".endr",
        )
    };
}

/// Encrypts the update's blocks, which come `{blocks}` blocks after the output's first, and then
/// `{head}` registers of output. It writes the new `{counter}` and the registers from `$stored` on,
/// and leaves the new key in `xmm0` and `xmm1`.
macro_rules! first_batch {
    ($stored:literal) => {
        lines!(
            broadcast!(r"\v\()14, [{counter}]"),
            broadcast!(r"\v\()12, [{keys}]"),
            mov!(r"pshufd \v\()11, \v\()14, 0xbf"),
            mov!(r"pshufd \v\()15, \v\()12, 0xbf"),
            op!("pxor", r"\v\()14", r"\v\()12"),
            op!("pshufb", r"\v\()11", "[{counting}]"),
            mov!("movd xmm13, {blocks:e}"),
            mov!("pshufd xmm13, xmm13, 0x40"),
            avx_or_sse!("vinserti128 ymm13, ymm13, xmm13, 1", ""),
            op!("paddd", r"\v\()11", "[{counting} + 32]"),
            op!("paddd", r"\v\()13", r"\v\()11"),
            counters!("0", "{update}"),
            mov!(r"movdqa \v\()13, \v\()11"),
            counters!("{update}", "({update} + {head})"),
            encrypt!($stored, "({update} + {head})"),
            avx_or_sse!(
                lines!(
                    "vpxor ymm0, ymm0, [{provided}]",
                    "vpxor xmm12, xmm1, [{provided} + 32]",
                    "vextracti128 xmm1, ymm0, 1",
                    "vmovdqu [{counter}], xmm12",
                ),
                lines!(
                    ".irp r, 0,1,2",
                    r"movdqu xmm12, [{provided} + 16 * \r]",
                    r"pxor xmm\r, xmm12",
                    ".endr",
                    "movdqu [{counter}], xmm2",
                ),
            ),
        )
    };
}

/// Writes the first `{len}` bytes of a short request's output, a bit of that length at a time.
macro_rules! store_short {
    () => {
        lines!(
            avx_or_sse!("vextracti128 xmm4, ymm2, 1\nvmovdqa xmm3, xmm2", ""),
            "cmp {len:e}, 16",
            "jb 4f",
            mov!("movdqu [{out}], xmm3"),
            "cmp {len:e}, 32",
            "jb 2f",
            mov!("movdqu [{out} + 16], xmm4"),
            "jmp 5f",
            "2:",
            mov!("movdqa xmm3, xmm4"),
            "add {out}, 16",
            "4:",
            ".irp size, 8,4,2,1",
            r"test {len:e}, \size",
            "jz 6f",
            r".if \size == 8",
            mov!("movq qword ptr [{out}], xmm3"),
            r".elseif \size == 4",
            mov!("movd dword ptr [{out}], xmm3"),
            r".elseif \size == 2",
            mov!("pextrw word ptr [{out}], xmm3, 0"),
            ".else",
            mov!("pextrb byte ptr [{out}], xmm3, 0"),
            ".endif",
            op!("psrldq", "xmm3", r"\size"),
            r"add {out}, \size",
            "6:",
            ".endr",
            "5:",
        )
    };
}

/// Follows the first batch of a long request: makes batches until `{out}` is `{end}`, and expands
/// the new key into `{spare}` on the way. `{free}` is 16 times the number of the next pair.
macro_rules! later_batches {
    () => {
        lines!(
            mov!("movdqa [{spare}], xmm0"),
            mov!("movdqa [{spare} + 16], xmm1"),
            "add {out}, {bytes} * {head}",
            "mov {free:e}, 16",
            ".p2align 6",
            "2:",
            counters!("0", "{batch}"),
            encrypt!("0", "{batch}"),
            "add {out}, {bytes} * {batch}",
            "cmp {free:e}, 16 * 8",
            "jae 4f",
            mov!("movdqa xmm0, [{spare} + 2 * {free} - 32]"),
            mov!("movdqa xmm1, [{spare} + 2 * {free} - 16]"),
            next_round_key!(xmm0, "{free}"),
            next_round_key!(xmm1),
            mov!("movdqa [{spare} + 2 * {free}], xmm0"),
            mov!("movdqa [{spare} + 2 * {free} + 16], xmm1"),
            "add {free:e}, 16",
            "4:",
            "cmp {out}, {end}",
            "jb 2b",
        )
    };
}

/// Moves the schedule in `{spare}` to `{keys}`, and leaves zeros.
macro_rules! take_spare {
    () => {
        lines!(
            op!("pxor", "xmm1", "xmm1"),
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            r".if {bytes} * (\r + 1) <= 16 * 15",
            mov!(r"movdqa \v\()0, [{spare} + {bytes} * \r]"),
            mov!(r"movdqa [{keys} + {bytes} * \r], \v\()0"),
            r".elseif {bytes} * \r < 16 * 15",
            mov!(r"movdqa xmm0, [{spare} + {bytes} * \r]"),
            mov!(r"movdqa [{keys} + {bytes} * \r], xmm0"),
            ".endif",
            r".if {bytes} * \r < 16 * 16",
            mov!(r"movdqa [{spare} + {bytes} * \r], \v\()1"),
            ".endif",
            ".endr",
        )
    };
}

/// Runs `$body`, whose first batch has `$head` bytes of output, zeroes the registers and gives
/// `true`. If the counter's last word would wrap, it only gives `false`.
macro_rules! run {
    ($v:literal, $width:ty, $request:ident, $head:expr, [$($body:expr),+], $($operands:tt)*) => {{
        let ran: usize;
        asm!(
            "mov {free:e}, [{counter} + 12]",
            "bswap {free:e}",
            "lea {free}, [{free} + {blocks} + 3]",
            "shr {free}, 32",
            "mov {free:e}, 0",
            "jnz 3f",
            concat!(".irp v, ", $v),
                $($body,)+
            ".endr",
            ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
                op!("pxor", r"xmm\r", r"xmm\r"),
            ".endr",
            avx_or_sse!("vzeroupper", ""),
            "mov {free:e}, 1",
            "3:",
            avx = const (<$width>::BYTES > BLOCK_LEN) as u8,
            bytes = const <$width>::BYTES,
            update = const <$width>::UPDATE,
            head = const $head / <$width>::BYTES,
            counting = in(reg) <$width>::COUNTING,
            constants = in(reg) &EXPANSION,
            keys = in(reg) from_mut($request.keys),
            counter = in(reg) from_mut($request.v),
            provided = in(reg) $request.provided,
            blocks = in(reg) $request.out.len().div_ceil(BLOCK_LEN),
            out = inout(reg) $request.out.as_mut_ptr() => _,
            free = out(reg) ran,
            $($operands)*
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nostack),
        );
        ran != 0
    }};
}

/// [`run`] in the form that suits the request's length, or `false` if none does.
macro_rules! run_any {
    ($v:literal, $width:ty, $request:ident) => {
        match $request.out.len() {
            0 => run!($v, $width, $request, 0, [first_batch!("{update}"), expand_key!()],),
            len @ 1..=SHORT_LEN => run!(
                $v, $width, $request, SHORT_LEN,
                [first_batch!("{batch}"), store_short!(), expand_key!()],
                batch = const BATCH,
                len = in(reg) len,
            ),
            LONG_LEN => run!(
                $v, $width, $request, <$width>::HEAD_LEN,
                [first_batch!("{update}"), later_batches!(), take_spare!()],
                batch = const BATCH,
                spare = in(reg) from_mut($request.spare),
                end = in(reg) $request.out.as_mut_ptr_range().end,
            ),
            _ => false,
        }
    };
}

/// The operands of a generate operation.
pub(super) struct Request<'a> {
    pub(super) keys: &'a mut RoundKeys,
    pub(super) spare: &'a mut Spare,
    pub(super) v: &'a mut Block,
    pub(super) out: &'a mut [u8],
    pub(super) provided: &'a [u8; 48],
}

/// Fills the request's output and runs the update function. Returns `false`, and does nothing, if
/// the request is neither short nor long, or the counter's last word would wrap.
#[inline(always)]
pub(super) fn generate(cpu: Cpu, request: Request<'_>) -> bool {
    // SAFETY: the tokens prove the instructions. Each block reads the aligned tables and the three
    // blocks of `provided`, and reads and writes `v`, the 15 aligned blocks of `keys` and the 16 of
    // `spare`. It writes `len` bytes, or a head and whole batches, which are all of `out`.
    unsafe {
        match cpu.vaes {
            Some(_) => run_any!("ymm", Width<2>, request),
            None => run_any!("xmm", Width<1>, request),
        }
    }
}
