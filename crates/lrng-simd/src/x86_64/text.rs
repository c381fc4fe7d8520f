//! Assembly text that serves both encodings: SSE where the operand `{avx}` is 0, and AVX where it
//! is 1. Code that uses 256-bit registers cannot hold SSE instructions, which would stall it.

/// Joins pieces of assembly.
macro_rules! lines {
    ($($line:expr),+ $(,)?) => { concat!($($line, "\n"),+) };
}

/// One text for AVX, and another for SSE.
macro_rules! avx_or_sse {
    ($avx:expr, $sse:expr $(,)?) => {
        lines!(".if {avx}", $avx, ".else", $sse, ".endif")
    };
}

/// An instruction that combines two operands. The result replaces the first, or goes to `$to`.
macro_rules! op {
    ($name:literal, $first:literal, $second:literal) => {
        avx_or_sse!(
            concat!("v", $name, " ", $first, ", ", $first, ", ", $second),
            concat!($name, " ", $first, ", ", $second),
        )
    };
    ($name:literal, $first:literal, $second:literal => $to:literal) => {
        avx_or_sse!(
            concat!("v", $name, " ", $to, ", ", $first, ", ", $second),
            concat!(
                "movdqa ", $to, ", ", $first, "\n", $name, " ", $to, ", ", $second
            ),
        )
    };
}

/// An instruction that has the same operands in both encodings.
macro_rules! mov {
    ($instruction:expr) => {
        avx_or_sse!(concat!("v", $instruction), $instruction)
    };
}

/// Turns the round key in `xmm0` or `xmm1` into the one two rounds on, given the other register's
/// key (FIPS 197, 5.2). `xmm2` and `xmm3` are scratch, and `{constants}` is the address of
/// [`EXPANSION`](super::EXPANSION). `$rcon` is the offset of a round constant in that.
///
/// When all four columns are equal, ShiftRows does nothing and `aesenclast` is SubWord and an XOR.
/// That is much quicker than `aeskeygenassist`. A round constant that is XORed into the first word
/// alone reaches the others with it.
macro_rules! next_round_key {
    (xmm0, $rcon:literal) => {
        lines!(
            op!("pshufb", "xmm1", "[{constants}]" => "xmm2"),
            avx_or_sse!(
                concat!("vpxor xmm0, xmm0, [{constants} + ", $rcon, "]"),
                concat!("pxor xmm0, [{constants} + ", $rcon, "]"),
            ),
            next_round_key!(@finish "xmm0"),
        )
    };
    (xmm1) => {
        lines!(mov!("pshufd xmm2, xmm0, 0xff"), next_round_key!(@finish "xmm1"))
    };
    (@finish $key:literal) => {
        lines!(
            op!("pslldq", $key, "4" => "xmm3"),
            op!("pxor", $key, "xmm3"),
            op!("pslldq", $key, "8" => "xmm3"),
            op!("pxor", $key, "xmm3"),
            avx_or_sse!(
                concat!("vaesenclast ", $key, ", xmm2, ", $key),
                concat!("aesenclast xmm2, ", $key, "\nmovdqa ", $key, ", xmm2"),
            ),
        )
    };
}

/// Writes the schedule of the key in `xmm0` and `xmm1` to `{keys}`.
macro_rules! expand_key {
    () => {
        lines!(
            mov!("movdqa [{keys}], xmm0"),
            mov!("movdqa [{keys} + 16], xmm1"),
            ".irp pair, 1,2,3,4,5,6,7",
            next_round_key!(xmm0, r"16 * \pair"),
            mov!(r"movdqa [{keys} + 32 * \pair], xmm0"),
            r".if \pair < 7",
            next_round_key!(xmm1),
            mov!(r"movdqa [{keys} + 32 * \pair + 16], xmm1"),
            ".endif",
            ".endr",
        )
    };
}
