//! Shared secrets that a fork cannot leave locked or half written, with a stack to work on them.
//!
//! One mapping holds a guard region, the stack above it, and then the lock and the value. A fork
//! wipes all of it, so a child finds neither the value nor the frames that were working on it.

use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use super::counter::Word;
use super::lock::{Lock, is_dead};
use super::pages::{Advised, GUARD_LEN};
use super::{BlockedSignals, KeptErrno, Pages, Stack, scrubbed, stack};
use crate::Error;

/// How often a thread looks at a held lock before it goes to sleep.
const SPINS: u32 = 100;

/// A value behind a lock, in [`Pages`] of its own, with a stack of `STACK` bytes. It is built on
/// first use, and again in a forked child, where the old one is never dropped.
pub(crate) struct Locked<T, const STACK: usize = { stack::LEN }> {
    first: AtomicPtr<u8>,
    owns: PhantomData<T>,
}

/// # Invariants
///
/// `value` is initialised while `built` equals the token. Only the thread that has stored the
/// token in `lock` touches `value` or the stack. All-zero bytes satisfy both.
#[repr(C)]
struct Content<T> {
    lock: Lock,
    built: AtomicUsize,
    /// The token of the process that uses this mapping.
    owner: AtomicUsize,
    /// Null, or the mapping for a process that cannot use this one. See [`Locked::mapping`].
    next: AtomicPtr<u8>,
    advised: Advised,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: the lock gives the value to one thread at a time.
unsafe impl<T: Send, const STACK: usize> Sync for Locked<T, STACK> {}

impl<T, const STACK: usize> Locked<T, STACK> {
    const CONTENT_AT: usize = if STACK == 0 { 0 } else { GUARD_LEN + STACK };
    const LEN: usize = Self::CONTENT_AT + size_of::<Content<T>>();

    pub(crate) const fn new() -> Self {
        Self {
            first: AtomicPtr::new(null_mut()),
            owns: PhantomData,
        }
    }

    /// Takes the lock, unless another thread keeps it for longer than a short spin. The signals
    /// must stay blocked until the result is dropped.
    pub(crate) fn try_lock(&self, signals: &BlockedSignals) -> Result<Option<Held<'_, T>>, Error> {
        let (pages, token) = self.mapping()?;
        let content = self.content(pages);
        let acquired = (0..SPINS).any(|_| {
            content.lock.try_acquire(token) || {
                core::hint::spin_loop();
                false
            }
        });
        if !acquired {
            return Ok(None);
        }
        let switches = STACK > 0 && stack::may_switch(signals);
        let held = Held {
            pages,
            token,
            content,
            stack: switches.then(|| pages.start().wrapping_add(GUARD_LEN)),
        };
        content.advised.renew(pages, Self::LEN);
        Ok(Some(held))
    }

    /// Sleeps until the lock has been released. It may return sooner.
    pub(crate) fn wait(&self) {
        let _errno = KeptErrno::new();
        if let Ok((pages, token)) = self.mapping() {
            self.content(pages).lock.wait(token);
        }
    }

    pub(crate) fn is_mapped(&self) -> bool {
        self.mappings().next().is_some()
    }

    /// Whether the value has been built in this process.
    #[inline]
    pub(crate) fn is_built(&self) -> bool {
        self.mappings().any(|pages| self.is_built_in(pages))
    }

    /// A word that any fork wipes, and its value while this process has built the content. There is
    /// none where a fork leaves the pages as they are.
    #[inline]
    pub(crate) fn fork_witness(&self) -> Option<(Word<'_>, usize)> {
        let pages = self
            .mappings()
            .next()
            .filter(|pages| !pages.survive_fork())?;
        Some((Word::new(&self.content(pages).built), pages.token().ok()?))
    }

    /// Gives the system its advice on the pages again, if that may have been lost.
    pub(crate) fn renew_advice(&self) {
        (self.mappings()).for_each(|pages| self.content(pages).advised.renew(pages, Self::LEN));
    }

    fn is_built_in(&self, pages: Pages) -> bool {
        pages.token() == Ok(self.content(pages).built.load(Relaxed))
    }

    fn mappings(&self) -> impl Iterator<Item = Pages> {
        let follow = |link: &AtomicPtr<u8>| Pages::from_word(link.load(Acquire));
        core::iter::successors(follow(&self.first), move |&at| {
            follow(&self.content(at).next)
        })
    }

    /// This process's mapping, and its token.
    ///
    /// It is the first, unless forks are noticed by the process id and the C library has reported
    /// none. A child of a raw `clone` then cannot tell itself from a child of `vfork`, whose parent
    /// still uses the same memory. So it leaves the first mapping alone, and takes a later one
    /// whose lock is free.
    fn mapping(&self) -> Result<(Pages, usize), Error> {
        let mut link = &self.first;
        loop {
            let pages = Self::follow_or_map(link)?;
            let (content, token) = (self.content(pages), pages.token()?);
            let owner = content.owner.load(Relaxed);
            if owner == token {
                return Ok((pages, token));
            }
            let is_spare = !core::ptr::eq(link, &self.first) && content.lock.is_held_by(0);
            if is_dead(owner, token) || is_spare {
                _ = content
                    .owner
                    .compare_exchange(owner, token, Relaxed, Relaxed);
            } else {
                link = &content.next;
            }
        }
    }

    fn follow_or_map(link: &AtomicPtr<u8>) -> Result<Pages, Error> {
        loop {
            if let Some(pages) = Pages::from_word(link.load(Acquire)) {
                return Ok(pages);
            }
            let new = match STACK {
                0 => Pages::map(Self::LEN)?,
                _ => Pages::map_guarded(Self::LEN)?,
            };
            if (link.compare_exchange(null_mut(), new.into_word(), AcqRel, Acquire)).is_err() {
                // SAFETY: another thread's mapping won, and this one was never shared.
                unsafe { new.unmap(Self::LEN) };
            }
        }
    }

    fn content(&self, pages: Pages) -> &Content<T> {
        const { assert!(align_of::<T>() <= 4096 && (STACK == 0 || STACK == stack::LEN)) };
        // SAFETY: callers pass a mapping that `self` keeps until it is dropped. That is large and
        // aligned enough, and any bytes are a valid `Content`.
        unsafe { &*pages.start().add(Self::CONTENT_AT).cast() }
    }
}

impl<T, const STACK: usize> Drop for Locked<T, STACK> {
    fn drop(&mut self) {
        let mut next = Pages::from_word(*self.first.get_mut());
        while let Some(pages) = next {
            let _signals = BlockedSignals::new();
            let content = self.content(pages);
            next = Pages::from_word(content.next.load(Relaxed));
            // SAFETY: `&mut self` excludes every other user, the value is dropped only if it was
            // built in this process, and nothing follows the unmapping.
            unsafe {
                let value = &mut *content.value.get();
                if self.is_built_in(pages) {
                    value.assume_init_drop();
                }
                // Without a stack it holds no secret, and erasing it would only make it resident.
                if STACK > 0 || stack::LEN == 0 {
                    erase(value);
                }
                pages.unmap(Self::LEN);
            }
        }
    }
}

/// Writes the zeros in place, since a whole value of them might not fit the caller's stack.
fn erase<T>(value: &mut MaybeUninit<T>) {
    // SAFETY: any bytes are a valid `MaybeUninit`.
    unsafe { value.as_mut_ptr().write_bytes(0, 1) };
    zeroize::optimization_barrier(value);
}

/// The lock of a [`Locked`], held until this is dropped.
///
/// A user's source or DRNG may fork, and so may the handler of a signal that cannot be blocked.
/// The child then holds nothing, and each method here returns `None`.
pub(crate) struct Held<'a, T> {
    pages: Pages,
    token: usize,
    content: &'a Content<T>,
    /// The low end of the stack, unless the work must stay on the caller's.
    stack: Option<*mut u8>,
}

impl<T> Held<'_, T> {
    pub(crate) fn is_built(&self) -> bool {
        self.content.built.load(Relaxed) == self.token
    }

    /// The value, if it has been built.
    pub(crate) fn value(&mut self) -> Option<&mut T> {
        let current = self.pages.token() == Ok(self.token) && self.is_built();
        // SAFETY: this thread holds the lock, and `built` equals the token.
        current.then(|| unsafe { (*self.content.value.get()).assume_init_mut() })
    }

    /// Runs `work` on the value, on the value's own stack, and then overwrites that stack. If there
    /// is no value yet, `build` makes it there first.
    ///
    /// Both closures must pass each system call, and each call of the user's code, to
    /// [`outside`](super::outside).
    pub(crate) fn run<R>(
        &mut self,
        depth: Stack,
        build: impl FnOnce() -> Result<T, Error>,
        work: impl FnOnce(&mut T) -> Result<R, Error>,
    ) -> Option<Result<R, Error>> {
        let (content, token) = (self.content, self.token);
        let build_and_work = || {
            // SAFETY: this thread holds the lock.
            let value = unsafe { &mut *content.value.get() };
            if content.built.load(Relaxed) != token {
                // What a parent left here is erased, but not dropped: it may be half written.
                if content.built.swap(0, Relaxed) != 0 {
                    erase(value);
                }
                build_in(value, build)?;
                // INVARIANT: the value was written just above.
                content.built.store(token, Relaxed);
            }
            // SAFETY: `built` equals the token.
            work(unsafe { value.assume_init_mut() })
        };
        let still_held = || content.lock.is_held_by(token);
        if !still_held() {
            return None;
        }
        let work = || scrubbed(depth, build_and_work);
        match self.stack {
            // SAFETY: the stack has that length and a guard below it, this thread holds its lock,
            // and `try_lock` has checked that the signals are blocked.
            Some(low) => unsafe { stack::run(low, &still_held, work) },
            None => Some(work()),
        }
    }
}

/// Apart, so that the work that follows does not run below a whole value.
#[inline(never)]
fn build_in<T>(
    room: &mut MaybeUninit<T>,
    build: impl FnOnce() -> Result<T, Error>,
) -> Result<(), Error> {
    room.write(build()?);
    Ok(())
}

impl<const LEN: usize> Held<'_, [u8; LEN]> {
    /// Scratch memory, which needs no building.
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this thread holds the lock, and mapped memory is always initialised.
        unsafe { (*self.content.value.get()).assume_init_mut() }
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        self.content.lock.release(self.token);
    }
}
