//! A thread's DRNG, which the root seeds.

use lrng_core::drng::{BuiltinDrng, MAX_REQUEST};
use lrng_core::internal::{Child, RequestWords};
use lrng_simd::Aes256;

use super::Local;
use super::uptime::Uptime;
use crate::root::{Freshness, Mark, Root, STRETCH};
use crate::source::Additional;
use crate::sys::counter::Word;
use crate::sys::{Stack, contained, cpu, os};
use crate::{AesKernel, DrngKind, Error};

/// It holds no pointer, and starts as all-zero bytes, which are a valid value that has no key.
pub(super) struct Engine {
    child: Child<BuiltinDrng<Aes256>>,
    runs: Runs,
    /// Whether output may wait in the buffer. With a greatest seed age it may not, since a draw
    /// from the buffer does not read the clock.
    pub(super) buffers: bool,
    /// Whether this thread has looked for the kernel's generation word since its last seed.
    pub(super) has_sought: bool,
    /// That word as it was before this DRNG last took bytes from the OS, or 0.
    kernel_reseeds: usize,
    uptime: Uptime,
    words: RequestWords,
}

/// Where a thread's output is made.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Runs {
    /// By its own DRNG, on a stack of ours, since its cipher or hash leaves secrets there.
    OnStack = 0,
    /// By its own DRNG, whose AES kernel keeps secrets in registers and clears those.
    InRegisters,
    /// By the root, which has the only instance of the user's DRNG.
    AtRoot,
}

pub(super) fn keeps_secrets_in_registers(kind: DrngKind, kernel: AesKernel) -> bool {
    kind == DrngKind::CtrAes256 && kernel != AesKernel::Portable
}

impl Engine {
    /// Hands the count of this DRNG's operations to the root, whose limits they count against.
    pub(super) fn charge(&mut self, root: &Root) {
        root.charge(self.child.take_operations());
    }

    /// Becomes a DRNG of the root's kind, with a seed from it. If this one has reached a limit,
    /// the root first reseeds from the sources.
    #[cold]
    #[inline(never)]
    pub(super) fn seed(&mut self, root: &Root, generation: usize) -> Result<Mark, Error> {
        self.charge(root);
        root.seeded(None, |secrets| {
            let limits = secrets.seeding.policy().limits;
            self.buffers = limits.max_seed_age.is_none();
            // A reading from before the root's seed would look like a clock that has gone back.
            self.uptime = Uptime::UNREAD;
            (self.has_sought, self.kernel_reseeds) = (false, 0);
            let (kind, aes) = (secrets.drng.builtin().map(BuiltinDrng::kind), root.aes()?);
            self.runs = match kind {
                None => Runs::AtRoot,
                Some(kind) if keeps_secrets_in_registers(kind, aes.kernel()) => Runs::InRegisters,
                Some(_) => Runs::OnStack,
            };
            self.child.drng = BuiltinDrng::chained(kind.unwrap_or(DrngKind::ChaCha20), aes);
            if kind.is_some() {
                let (parent, parent_drng) = (&mut secrets.state, &mut secrets.drng);
                let seed = || {
                    self.child
                        .seed_from(parent, parent_drng, limits, generation)
                };
                contained(Stack::Root, seed).map_err(Error::from_core)?;
            }
            Ok(secrets.mark)
        })
    }

    /// Fills `out`, with a new key after every [`MAX_REQUEST`] bytes.
    #[inline]
    pub(super) fn generate(
        &mut self,
        root: &Root,
        generation: usize,
        mut out: &mut [u8],
        freshness: Freshness,
        local: &Local,
    ) -> Result<(), Error> {
        let reseed_word = root.reseed_word();
        // A refill relies on that word. `fill` does not, since it asks the OS each time.
        if freshness == Freshness::Cpu && reseed_word.is_some() {
            os::reseeds::confirm(&local.os);
        }
        while !out.is_empty() {
            let mut cycles = cpu::cycles();
            let now = self.uptime.at(cycles);
            if self.runs != Runs::AtRoot && self.child.is_stale(generation, now) {
                self.seed(root, generation)?;
                cycles = cpu::cycles();
            }
            if self.runs == Runs::AtRoot {
                return root.fill(out, freshness);
            }
            let mut additional = Additional::new();
            let reading = reseed_word.map_or(0, Word::read);
            let reseeded = reading != self.kernel_reseeds;
            root.freshen(&mut additional, freshness, reseeded, cycles, |bytes| {
                local.os.read(bytes)
            })?;
            additional.test_cpu_word(&mut self.words);
            let runs = self.runs;
            let mut run = || self.run(out, &additional.bytes).map_err(Error::from_core);
            let done = match runs {
                Runs::InRegisters => run()?,
                _ => match Self::on_own_stack(local, &mut run) {
                    Err(Error::Memory) => return root.fill(out, freshness),
                    done => done?,
                },
            };
            if done > 0 {
                self.kernel_reseeds = reading;
            }
            out = &mut out[done..];
        }
        Ok(())
    }

    /// Returns what `run` does, or 0 if a fork kept it from running.
    #[inline(never)]
    fn on_own_stack(
        local: &Local,
        run: &mut dyn FnMut() -> Result<usize, Error>,
    ) -> Result<usize, Error> {
        // The count leaves by a variable of its own. See `contained`.
        let (mut done, mut failure) = (0, None);
        let ran = local.stack.run(|| {
            match run() {
                Ok(len) => done = len,
                Err(error) => failure = Some(error),
            }
            Ok(())
        });
        ran.transpose()?;
        failure.map_or(Ok(done), Err)
    }

    /// Fills the front of `out`, up to a stretch or a reseed limit, and returns how much that is.
    #[inline]
    fn run(&mut self, out: &mut [u8], mut additional: &[u8]) -> Result<usize, lrng_core::Error> {
        let mut done = 0;
        for chunk in out.chunks_mut(MAX_REQUEST) {
            self.child.generate(chunk, additional)?;
            (done, additional) = (done + chunk.len(), &[]);
            if done == STRETCH || self.child.is_used_up() {
                break;
            }
        }
        Ok(done)
    }
}
