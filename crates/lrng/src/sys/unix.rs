//! Mappings, signal masks, thread exit and time on Unix.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use core::time::Duration;

use super::pages::FORKS;
use super::{Advice, os, outside};

/// A new private mapping of zeros.
pub(super) fn map(len: usize) -> Option<(NonNull<u8>, Advice)> {
    watch_forks();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let start = map_with(len, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1)?;
    // SAFETY: the mapping was made just above, and holds nothing yet.
    Some((start, unsafe { os::advise(start, len) }))
}

/// `mmap` at an address of the system's choosing.
pub(super) fn map_with(len: usize, access: i32, flags: i32, file: i32) -> Option<NonNull<u8>> {
    // SAFETY: without MAP_FIXED, no memory that is in use can be replaced.
    let start = unsafe { libc::mmap(null_mut(), len, access, flags & !libc::MAP_FIXED, file, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// # Safety
///
/// The range is a whole mapping, which is not used again.
pub(super) unsafe fn unmap(start: *mut u8, len: usize) {
    // SAFETY: passed on to the caller.
    unsafe { libc::munmap(start.cast(), len) };
}

/// Makes the front of a mapping inaccessible, and returns whether it could. It maps over it, since
/// users' sandboxes allow `mmap` and need not allow `mprotect`.
///
/// # Safety
///
/// The range is whole pages of a mapping of ours, which nothing uses.
pub(super) unsafe fn forbid(start: *mut u8, len: usize) -> bool {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
    // SAFETY: passed on to the caller.
    unsafe { libc::mmap(start.cast(), len, libc::PROT_NONE, flags, -1, 0) == start.cast() }
}

/// Gives the advice of [`map`] again, for a mapping that came from there.
pub(super) fn advise_again(start: *mut u8, len: usize) {
    let _errno = KeptErrno::new();
    if let Some(start) = NonNull::new(start) {
        // SAFETY: the owner of such a mapping expects a fork to wipe it.
        unsafe { os::advise(start, len) };
    }
}

/// This process's id, unless a sandbox denies the call.
#[cold]
pub(super) fn process_id() -> Option<usize> {
    // SAFETY: `getpid` has no preconditions.
    let id = outside(|| unsafe { libc::getpid() });
    usize::try_from(id).ok().filter(|&id| id != 0)
}

/// Has the C library report each fork. In the child, every lock and secret is then out of date.
fn watch_forks() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        crate::process::root().count_copy();
        crate::process::advance_generation();
    }

    if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
        // SAFETY: the handler only adds to atomics, which is allowed in any child.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

pub(super) fn timespec(nanoseconds: i32) -> libc::timespec {
    // SAFETY: zeros are a valid `timespec`, which has private padding on some systems.
    let mut time: libc::timespec = unsafe { core::mem::zeroed() };
    time.tv_nsec = nanoseconds as _;
    time
}

/// Sleeps for a moment, if the system allows that. The standard library's `sleep` would panic if
/// the call were denied, and would repeat one that is interrupted for ever.
pub(super) fn nap() {
    // The call is a cancellation point, and a draw is none.
    let cancellable = allow_cancellation(false);
    // SAFETY: the first pointer is to a time, and the second may be null.
    unsafe { libc::nanosleep(&timespec(50_000), null_mut()) };
    allow_cancellation(cancellable);
}

/// Holds back this thread's signals until it is dropped, except those that a fault raises. It
/// holds back `pthread_cancel` too, which would end the thread in `open` with a lock held.
pub(crate) struct BlockedSignals(Option<Mask>, bool);

/// The front of a signal set, which holds every signal. Linux's whole set has 128 bytes, and each
/// frame that moved one would take that much of the caller's stack.
type Mask = [u8; if cfg!(target_os = "linux") && SET_LEN > 16 {
    16
} else {
    SET_LEN
}];
const SET_LEN: usize = size_of::<libc::sigset_t>();

/// Returns whether the thread could be cancelled before.
fn allow_cancellation(allow: bool) -> bool {
    #[cfg(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple"))]
    {
        unsafe extern "C" {
            safe fn pthread_setcancelstate(new: i32, old: &mut i32) -> i32;
        }
        const ENABLE: i32 = cfg!(target_vendor = "apple") as i32;
        let mut old = 1 - ENABLE;
        pthread_setcancelstate(if allow { ENABLE } else { 1 - ENABLE }, &mut old);
        old == ENABLE
    }
    #[cfg(not(any(target_os = "linux", target_os = "freebsd", target_vendor = "apple")))]
    allow
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
use libc::{pthread_sigmask as change_mask, sigfillset as fill_set};

/// As `sigfillset`, but with glibc's own signals too. It sends one to every thread at a `setuid`,
/// and that handler must not run on our stack either.
///
/// # Safety
///
/// `set` is writable.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe fn fill_set(set: *mut libc::sigset_t) {
    // SAFETY: passed on to the caller. Any bits are a valid set.
    unsafe { set.write_bytes(0xff, 1) };
}

/// As `pthread_sigmask`, which would take glibc's own signals out again.
///
/// # Safety
///
/// `new` points to a set, and `old` is null or writable.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
unsafe fn change_mask(how: i32, new: *const libc::sigset_t, old: *mut libc::sigset_t) -> i32 {
    // The kernel's set has a bit for each signal.
    let len = (libc::SIGRTMAX() as usize).div_ceil(8);
    let _errno = KeptErrno::new();
    // SAFETY: passed on to the caller. The kernel's set is no longer than glibc's.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, how, new, old, len) as i32 }
}

impl BlockedSignals {
    #[inline(never)]
    pub(crate) fn new() -> Self {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        let (mut new, mut old) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both pointers are to signal sets, for which zeros are valid. A mask is no longer.
        let mask = unsafe {
            fill_set(new.as_mut_ptr());
            for fault in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
                libc::sigdelset(new.as_mut_ptr(), fault);
            }
            let error = change_mask(libc::SIG_BLOCK, new.as_ptr(), old.as_mut_ptr());
            (error == 0).then(|| old.as_ptr().cast::<Mask>().read())
        };
        Self(mask, allow_cancellation(false))
    }

    /// Whether the system agreed. A sandbox may deny the call.
    #[allow(dead_code, reason = "only a system that switches stacks asks")]
    pub(super) fn are_blocked(&self) -> bool {
        self.0.is_some()
    }
}

impl Drop for BlockedSignals {
    #[inline(never)]
    fn drop(&mut self) {
        allow_cancellation(self.1);
        if let Some(mask) = self.0 {
            let mut old = MaybeUninit::<libc::sigset_t>::zeroed();
            // SAFETY: this rebuilds the set that the system returned.
            unsafe {
                old.as_mut_ptr().cast::<Mask>().write(mask);
                change_mask(libc::SIG_SETMASK, old.as_ptr(), null_mut());
            }
        }
        compiler_fence(AcqRel);
    }
}

/// Puts `errno` back when it is dropped, for a draw that interrupted code which is about to read it.
pub(crate) struct KeptErrno(errno::Errno);

impl KeptErrno {
    #[inline]
    pub(crate) fn new() -> Self {
        Self(errno::errno())
    }
}

impl Drop for KeptErrno {
    #[inline]
    fn drop(&mut self) {
        errno::set_errno(self.0);
    }
}

/// The thread-exit key plus one, 0 before there is one, or `UNLOADED`.
static EXIT_KEY: AtomicUsize = AtomicUsize::new(0);
const UNLOADED: usize = usize::MAX;

/// Has [`crate::thread::release`] called when this thread ends, and returns whether it will be.
///
/// Rust's own thread-local destructors would use the allocator, and would not run at all if the
/// first draw came from the destructor of a key.
pub(crate) fn call_at_thread_exit() -> bool {
    make_exit_key();
    match EXIT_KEY.load(Acquire) {
        0 | UNLOADED => false,
        // SAFETY: the key exists. Its value only has to be other than null.
        key => unsafe { libc::pthread_setspecific((key - 1) as _, core::ptr::dangling()) == 0 },
    }
}

/// Makes the key early, since glibc allocates for each thread's value of any but its first 32. It
/// may also allocate to register a fork handler, and takes a lock for that.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn prepare() {
        make_exit_key();
        watch_forks();
    }
    prepare
};

fn make_exit_key() {
    extern "C" fn release(_: *mut c_void) {
        crate::thread::release();
    }

    if EXIT_KEY.load(Acquire) == 0 {
        let mut key = 0;
        // SAFETY: `key` is writable, and is deleted again only if no one else has seen it.
        unsafe {
            if libc::pthread_key_create(&mut key, Some(release)) == 0
                && (EXIT_KEY.compare_exchange(0, key as usize + 1, AcqRel, Acquire)).is_err()
            {
                libc::pthread_key_delete(key);
            }
        }
    }
}

/// Keeps a thread that outlives `dlclose` from calling into code that is gone. Apple's systems
/// never unload a library that has thread-locals.
#[cfg(not(target_vendor = "apple"))]
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_UNLOAD: extern "C" fn() = {
    extern "C" fn delete_key() {
        if let key @ 1..UNLOADED = EXIT_KEY.swap(UNLOADED, AcqRel) {
            // SAFETY: the key exists, and the swap hides it from later callers.
            unsafe { libc::pthread_key_delete((key - 1) as _) };
        }
    }
    delete_key
};

/// Time on a clock that counts suspend, where the system has one.
#[inline]
pub(crate) fn uptime() -> Duration {
    // The vDSO makes a system call where it cannot read the clock itself.
    outside(read_uptime)
}

#[inline]
fn read_uptime() -> Duration {
    #[cfg(target_os = "linux")]
    const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    static REFUSALS: AtomicUsize = AtomicUsize::new(1);

    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a `timespec`, for which zeros are valid.
    let (error, time) = unsafe {
        (
            libc::clock_gettime(CLOCK, time.as_mut_ptr()),
            time.assume_init(),
        )
    };
    match error {
        0 => Duration::new(time.tv_sec as u64, time.tv_nsec as u32),
        // With no clock, a day passes at each reading, so that no limit is overrun.
        _ => Duration::from_secs((REFUSALS.fetch_add(1, Relaxed) as u64).wrapping_mul(86_400)),
    }
}
