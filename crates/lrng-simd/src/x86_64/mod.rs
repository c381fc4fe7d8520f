//! The x86-64 kernels.
//!
//! The commonest generate operations are one block of assembly from `fused`, and on VAES so is any
//! of 8 or more whole batches. Other requests go in steps. Their keystream comes from the widest
//! loop that fits: 16 blocks on VAES, 8 on AES-NI, then up to 4.
//!
//! `fused` counts in 32 bits and the other wide code in 64, and each declines a run in which its
//! count would wrap. The narrow loop carries through all 128 bits and takes whatever is left. That
//! choice is the only branch on a secret. `fused` declines one 4 KiB request in 2^24. The timing of
//! that request shows that its counter was about to wrap, but nothing of a key, and the request
//! then replaces the counter.
//!
//! The kernels are assembly, because a compiler may spill the operands of intrinsics to the
//! stack. The Rust here handles only addresses and lengths. Each assembly block reads its secrets
//! from memory, writes its results to memory and zeroes the registers that it used, so that
//! nothing is left behind at any optimisation level.

#[macro_use]
mod text;

mod aes_ni;
mod cpu;
mod fused;
mod vaes;

use lrng_core::drng::DrngError;
use zeroize::Zeroize;

pub(crate) use self::cpu::Cpu;

const BLOCK_LEN: usize = 16;

type Block = [u8; BLOCK_LEN];

/// Aligned, as the memory operands of SSE instructions must be, and for moves of two at a time.
#[repr(C, align(32))]
struct RoundKeys([Block; 15]);

/// A schedule in the making. Round keys come in pairs, so it has one too many.
#[repr(C, align(32))]
struct Spare([Block; 16]);

#[repr(C, align(16))]
struct Expansion {
    /// A `pshufb` operand: RotWord of the last word, in every word.
    rotate_last: [u32; 4],
    /// The round constants, each in a first word.
    rcon: [[u32; 4]; 7],
}

static EXPANSION: Expansion = Expansion {
    rotate_last: [u32::from_le_bytes([13, 14, 15, 12]); 4],
    rcon: [
        [1, 0, 0, 0],
        [2, 0, 0, 0],
        [4, 0, 0, 0],
        [8, 0, 0, 0],
        [16, 0, 0, 0],
        [32, 0, 0, 0],
        [64, 0, 0, 0],
    ],
};

/// A `pshufb` operand that turns a big-endian counter into two little-endian halves, and back.
static REVERSE: Block = [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0];

/// A place in the keystream: `skip` blocks after `counter`. Only the assembly adds them.
#[derive(Clone, Copy)]
struct Position<'a> {
    keys: &'a RoundKeys,
    counter: &'a Block,
    skip: usize,
}

impl Position<'_> {
    fn after(self, blocks: usize) -> Self {
        let skip = self.skip + blocks;
        Self { skip, ..self }
    }
}

/// The key schedule of every tuned kernel.
pub(crate) struct Schedule {
    keys: RoundKeys,
    /// The update's three blocks during `generate_in_steps`, and otherwise zeros.
    next: [Block; 3],
    /// The next key's schedule during a long `generate`, and otherwise zeros.
    spare: Spare,
    keyed: bool,
}

impl Schedule {
    pub(crate) const UNKEYED: Self = Self {
        keys: RoundKeys([[0; BLOCK_LEN]; 15]),
        next: [[0; BLOCK_LEN]; 3],
        spare: Spare([[0; BLOCK_LEN]; 16]),
        keyed: false,
    };

    pub(crate) fn set_key(&mut self, cpu: Cpu, key: &[u8; 32]) {
        aes_ni::set_key(cpu.aes_ni, &mut self.keys, key);
        self.keyed = true;
    }

    pub(crate) fn keystream(
        &self,
        cpu: Cpu,
        counter: &Block,
        out: &mut [u8],
    ) -> Result<(), DrngError> {
        self.require_key()?;
        let keys = &self.keys;
        fill(
            cpu,
            Position {
                keys,
                counter,
                skip: 0,
            },
            out,
        );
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
        if !self.generate_at_once(cpu, v, out, provided) {
            self.generate_in_steps(cpu, v, out, provided);
        }
        Ok(())
    }

    /// Returns `false`, and does nothing, if no one block of assembly takes the request.
    /// Those blocks are over 10 KiB together, too much for each caller to have a copy.
    #[inline(never)]
    fn generate_at_once(
        &mut self,
        cpu: Cpu,
        v: &mut Block,
        out: &mut [u8],
        provided: &[u8; 48],
    ) -> bool {
        let (keys, spare) = (&mut self.keys, &mut self.spare);
        let long = out.len() == fused::LONG_LEN;
        match cpu.vaes {
            Some(vaes) if out.len() > fused::SHORT_LEN && (!long || vaes.has_512_bits()) => {
                vaes::generate(vaes, keys, spare, v, out, provided)
            }
            _ => {
                let request = fused::Request {
                    keys,
                    spare,
                    v,
                    out,
                    provided,
                };
                fused::generate(cpu, request)
            }
        }
    }

    #[inline(never)]
    fn generate_in_steps(&mut self, cpu: Cpu, v: &mut Block, out: &mut [u8], provided: &[u8; 48]) {
        let start = Position {
            keys: &self.keys,
            counter: v,
            skip: 1,
        };
        // The update's blocks follow the output in the keystream, but are computed first. The CPU
        // can then begin the key expansion, one long dependency chain, under the last batch.
        let end = start.after(out.len().div_ceil(BLOCK_LEN));
        aes_ni::few::<3>(cpu.aes_ni, end, &mut self.next);
        fill(cpu, start, out);
        aes_ni::rekey(cpu.aes_ni, &mut self.keys, v, &mut self.next, provided);
    }

    /// All that it handles is public, so it may compare and copy freely.
    #[inline(never)]
    pub(crate) fn long_requests_agree(cpu: Cpu) -> bool {
        let provided = core::array::from_fn(|i| i as u8);
        let [mut at_once, mut in_steps] = [Self::UNKEYED; 2];
        let mut outputs = [[0; fused::LONG_LEN]; 2];
        let mut counters = [REVERSE; 2];
        at_once.set_key(cpu, &[0x5a; 32]);
        in_steps.set_key(cpu, &[0x5a; 32]);
        let lengths = [
            fused::SHORT_LEN - 1,
            fused::SHORT_LEN,
            vaes::SHORTEST_GENERATE,
            fused::LONG_LEN,
        ];
        lengths.into_iter().all(|len| {
            let ran = at_once.generate(cpu, &mut counters[0], &mut outputs[0][..len], &provided);
            in_steps.generate_in_steps(cpu, &mut counters[1], &mut outputs[1][..len], &provided);
            ran.is_ok()
                && outputs[0] == outputs[1]
                && counters[0] == counters[1]
                && at_once.keys.0 == in_steps.keys.0
        })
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

#[inline(always)]
fn fill(cpu: Cpu, start: Position<'_>, out: &mut [u8]) {
    let (blocks, tail) = out.as_chunks_mut();
    let mut done = 0;
    if let Some(vaes) = cpu.vaes {
        done += vaes::batches(vaes, start, blocks);
    }
    done += aes_ni::batches(cpu.aes_ni, start.after(done), &mut blocks[done..]);

    for group in blocks[done..].chunks_mut(4) {
        let at = start.after(done);
        match group.len() {
            1 => aes_ni::few::<1>(cpu.aes_ni, at, group),
            2 => aes_ni::few::<2>(cpu.aes_ni, at, group),
            3 => aes_ni::few::<3>(cpu.aes_ni, at, group),
            _ => aes_ni::few::<4>(cpu.aes_ni, at, group),
        }
        done += group.len();
    }
    if !tail.is_empty() {
        aes_ni::part(cpu.aes_ni, start.after(done), tail);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kernel;

    #[test]
    fn no_second_copy_of_a_key_outlasts_a_generate() {
        for cpu in Kernel::ALL.iter().filter_map(|&kernel| Cpu::detect(kernel)) {
            for len in [0, 32, 2048, 4095, 4096] {
                let mut schedule = Schedule::UNKEYED;
                schedule.set_key(cpu, &[1; 32]);
                let out = &mut [0; 4096][..len];
                schedule.generate(cpu, &mut [2; 16], out, &[3; 48]).unwrap();
                assert_eq!(schedule.spare.0, [[0; BLOCK_LEN]; 16], "{len} bytes");
                assert_eq!(schedule.next, [[0; BLOCK_LEN]; 3], "{len} bytes");
            }
        }
    }
}
