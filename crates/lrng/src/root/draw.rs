//! Output straight from the root, for an owned generator and for calls that a thread's cannot serve.

use core::sync::atomic::AtomicBool;

use lrng_core::Trigger;
use lrng_core::drng::MAX_REQUEST;
use lrng_core::internal::SourceSet;

use super::sources::Failed;
use super::{Depth, Freshness, Mark, Root, Secrets};
use crate::source::Additional;
use crate::sys::{KeptErrno, cpu, os};
use crate::{Config, Error, SourceId};

/// The most that is served between two looks at the clock, and on one set of additional input.
pub(crate) const STRETCH: usize = 16 * MAX_REQUEST;

impl Root {
    /// Fills `out`, or zeroes it and says why not.
    pub(crate) fn fill(&self, out: &mut [u8], freshness: Freshness) -> Result<(), Error> {
        self.fill_by(out, |root, out| root.generate(out, freshness))
    }

    pub(crate) fn fill_prediction_resistant(&self, out: &mut [u8]) -> Result<(), Error> {
        self.fill_by(out, |root, out| {
            root.seeded(Some(Trigger::Requested), |secrets| {
                let len = secrets
                    .state
                    .generate_prediction_resistant(&mut secrets.drng, out);
                Ok((len.map_err(Error::from_core)?, secrets.mark))
            })
        })
    }

    /// Fills the front of `out`, and returns how much of it and under which mark.
    fn generate(&self, out: &mut [u8], freshness: Freshness) -> Result<(usize, Mark), Error> {
        let mut additional = Additional::new();
        let before = self.secrets.is_built().then(|| self.mark());
        self.freshen(
            &mut additional,
            freshness,
            false,
            cpu::cycles(),
            os::getrandom,
        )?;
        let len = out.len().min(STRETCH);
        let generate = |secrets: &mut Secrets| {
            additional.test_cpu_word(&mut secrets.words);
            let (mut done, mut additional) = (0, &additional.bytes[..]);
            // The input was gathered before a copy, or before a seed that it adds nothing to.
            if before != Some(secrets.mark) {
                return Ok((0, secrets.mark));
            }
            for chunk in out[..len].chunks_mut(MAX_REQUEST) {
                let generated = secrets.state.generate(&mut secrets.drng, chunk, additional);
                generated.map_err(Error::from_core)?;
                (done, additional) = (done + chunk.len(), &[]);
                if done < len && secrets.due().is_some() {
                    break;
                }
            }
            Ok((done, secrets.mark))
        };
        self.seeded(None, generate)
    }

    fn fill_by(
        &self,
        out: &mut [u8],
        step: impl Fn(&Self, &mut [u8]) -> Result<(usize, Mark), Error>,
    ) -> Result<(), Error> {
        let _errno = KeptErrno::new();
        let result = match self.fill_in_steps(out, &step) {
            Err(Error::Reentered) => self.one_shot(|root| root.fill_in_steps(out, &step)),
            other => other,
        };
        result.inspect_err(|_| out.fill(0))
    }

    /// Starts over whenever the state turns out to have been copied, so that no part of `out` is
    /// also in another copy's.
    fn fill_in_steps(
        &self,
        out: &mut [u8],
        step: &impl Fn(&Self, &mut [u8]) -> Result<(usize, Mark), Error>,
    ) -> Result<(), Error> {
        let (mut done, mut first) = (0, Mark::NONE);
        while done < out.len() {
            let (len, mark) = step(self, &mut out[done..])?;
            if done == 0 {
                first = mark;
            }
            let copied = !self.secrets.is_built() || self.mark() != first;
            done = if copied { 0 } else { done + len };
        }
        Ok(())
    }

    /// Serves a nested call from a root of its own, under the same policy. That has none of the
    /// user's sources, clock or DRNG, since one of them may be the caller.
    #[cold]
    #[inline(never)]
    fn one_shot(&self, work: impl FnOnce(&Self) -> Result<(), Error>) -> Result<(), Error> {
        let mut config = Config::new().policy(self.policy());
        (config.drng, config.aes_kernel) = (self.builtin_drng(), self.config.aes_kernel);
        config.jitter_deadline = self.config.jitter_deadline;
        let mut failed = SourceSet::EMPTY;
        for (source, same) in [
            (SourceId::Jitter, true),
            (SourceId::Os, self.config.os.is_none()),
            (SourceId::Cpu, self.config.cpu.is_none()),
        ] {
            if same && self.failed.get().contains(source) {
                failed.insert(source);
            }
        }
        let root = Self {
            counter_sought: AtomicBool::new(true),
            failed: Failed::new(failed),
            ..Self::new(config)
        };
        let _depth = Depth::Outside.assume();
        work(&root)
    }
}
