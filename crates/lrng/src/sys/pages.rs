//! Memory for secrets, and the word by which its owner notices a fork.
//!
//! The owner stores the [`token`](Pages::token) in the pages when it builds their content, and
//! trusts the content only while the two are equal. Where a fork wipes the pages, the stored word
//! becomes 0. Elsewhere the token holds the process id. It always holds a count of the forks that
//! the C library has reported, which is a second guard if the system has lost its advice to wipe.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::family;
use super::lock::ID_BITS;
use crate::{Error, ForkProtection};

/// The inaccessible bytes below a stack: a whole number of pages on any system.
pub(super) const GUARD_LEN: usize = 64 << 10;

/// The forks that the C library has reported in this process's ancestry.
pub(super) static FORKS: AtomicUsize = AtomicUsize::new(0);

/// How often the process has been restored in a way that can drop the advice on its mappings.
static RESTORES: AtomicUsize = AtomicUsize::new(0);

static SOME_NOT_WIPED: AtomicBool = AtomicBool::new(false);
static SOME_DUMPED: AtomicBool = AtomicBool::new(false);

/// The weakest fork protection of any mapping so far, and whether all are left out of core dumps.
pub(crate) fn protections() -> (ForkProtection, bool) {
    let fork = match (cfg!(unix), SOME_NOT_WIPED.load(Relaxed)) {
        (false, _) => ForkProtection::NotNeeded,
        (true, false) => ForkProtection::WipeOnFork,
        (true, true) => ForkProtection::ProcessId,
    };
    (fork, !SOME_DUMPED.load(Relaxed))
}

/// A word that is not 0, and tells this process from a child of `vfork` that shares its memory. It
/// is the same for both where a fork wipes our pages, since both then use one state.
pub(crate) fn state_owner() -> usize {
    let id = SOME_NOT_WIPED.load(Relaxed).then(family::process_id);
    id.flatten().unwrap_or(usize::MAX)
}

/// Has the advice on each mapping given again before its next use. An older CRIU restores a
/// process without it.
pub(crate) fn advice_may_be_lost() {
    RESTORES.fetch_add(1, Relaxed);
}

/// The count of restores when a mapping was last advised. It starts as zeros.
pub(crate) struct Advised(AtomicUsize);

impl Advised {
    /// `len` is the length of `pages`.
    pub(crate) fn renew(&self, pages: Pages, len: usize) {
        let restores = RESTORES.load(Relaxed);
        if self.0.load(Relaxed) != restores {
            family::advise_again(pages.start(), len);
            self.0.store(restores, Relaxed);
        }
    }
}

/// The address of a page-aligned private mapping that began as zeros. It fits in one word, whose
/// lowest bit is set if a fork leaves the content as it is.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Pages(NonNull<u8>);

impl Pages {
    pub(crate) fn map(len: usize) -> Result<Self, Error> {
        let (start, advice) = family::map(len).ok_or(Error::Memory)?;
        let survives = cfg!(unix) && !advice.wiped_on_fork;
        if survives {
            SOME_NOT_WIPED.store(true, Relaxed);
        }
        if !advice.left_out_of_dumps {
            SOME_DUMPED.store(true, Relaxed);
        }
        Ok(Self(start.map_addr(|start| start | usize::from(survives))))
    }

    /// As [`map`](Self::map), but the first [`GUARD_LEN`] bytes are inaccessible.
    pub(super) fn map_guarded(len: usize) -> Result<Self, Error> {
        let pages = Self::map(len)?;
        // SAFETY: the mapping was made just above, and is given up if it cannot be guarded.
        unsafe {
            if !family::forbid(pages.start(), GUARD_LEN) {
                pages.unmap(len);
                return Err(Error::Memory);
            }
        }
        Ok(pages)
    }

    /// # Safety
    ///
    /// `len` is what was given to [`map`](Self::map), and the memory is not used again.
    pub(crate) unsafe fn unmap(self, len: usize) {
        // SAFETY: passed on to the caller.
        unsafe { family::unmap(self.start(), len) }
    }

    #[inline]
    pub(crate) fn start(self) -> *mut u8 {
        self.0.as_ptr().map_addr(|word| word & !1)
    }

    /// Whether a forked child would find the content as the parent left it.
    #[inline]
    pub(crate) fn survive_fork(self) -> bool {
        self.0.addr().get() & 1 != 0
    }

    /// A word that is never 0, and that the pages of a forked child do not hold.
    #[inline]
    pub(crate) fn token(self) -> Result<usize, Error> {
        let id = match self.survive_fork() {
            true => family::process_id().ok_or(Error::Memory)?,
            false => 0,
        };
        // Linux's ids have 22 bits at most, and those of other systems fewer.
        Ok((FORKS.load(Relaxed) << ID_BITS) ^ (id << 1) | 1)
    }

    pub(crate) fn into_word(self) -> *mut u8 {
        self.0.as_ptr()
    }

    #[inline]
    pub(crate) fn from_word(word: *mut u8) -> Option<Self> {
        NonNull::new(word).map(Self)
    }
}
