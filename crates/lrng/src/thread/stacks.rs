//! The stacks on which threads run a DRNG that would leave its key on theirs.
//!
//! The threads share them, so that an idle thread holds none. There are as many as there have been
//! such threads at one time, up to a limit.

use core::cell::Cell;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Error;
use crate::sys::{BlockedSignals, Locked, Stack};

const MOST: usize = 128;

static STACKS: [Locked<()>; MOST] = [const { Locked::new() }; MOST];

/// The threads that have used a stack, and have not ended.
static USERS: AtomicUsize = AtomicUsize::new(0);

/// The stack that a thread tries first, plus one. It is 0 until the thread first needs one.
pub(super) struct Preference(Cell<u8>);

impl Preference {
    pub(super) const fn new() -> Self {
        Self(Cell::new(0))
    }

    /// Runs `work` on a free stack. The result is `None` if a fork came in between.
    pub(super) fn run<R>(
        &self,
        work: impl FnOnce() -> Result<R, Error>,
    ) -> Option<Result<R, Error>> {
        // Only the first use of a preference can map a stack, so that later draws need no such system call.
        if self.0.get() == 0 {
            self.0.set((USERS.fetch_add(1, Relaxed) % MOST) as u8 + 1);
        }
        let first = usize::from(self.0.get() - 1);
        loop {
            let signals = BlockedSignals::new();
            let others = (0..MOST).filter(|&at| at != first && STACKS[at].is_mapped());
            let mut busy = None;
            for at in [first].into_iter().chain(others) {
                match STACKS[at].try_lock(&signals) {
                    Ok(Some(mut held)) => {
                        self.0.set(at as u8 + 1);
                        return held.run(Stack::Drng, || Ok(()), |()| work());
                    }
                    Ok(None) => busy = Some(at),
                    Err(_) => {}
                }
            }
            drop(signals);
            match busy {
                Some(at) => STACKS[at].wait(),
                None => return Some(Err(Error::Memory)),
            }
        }
    }

    /// To be called when the thread ends.
    pub(super) fn release(&self) {
        if self.0.replace(0) != 0 {
            USERS.fetch_sub(1, Relaxed);
        }
    }
}
