//! System call filters and timer signals, for the calling process alone.

use std::mem::{MaybeUninit, zeroed};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use libc::{c_int, c_long, c_ulong};

use crate::process::skip;

#[cfg(any(target_arch = "x86", target_arch = "arm"))]
pub const MMAP: libc::c_long = libc::SYS_mmap2;
#[cfg(not(any(target_arch = "x86", target_arch = "arm")))]
pub const MMAP: libc::c_long = libc::SYS_mmap;

/// Makes `call` fail with `EPERM` in this thread and all that it starts.
pub fn deny(call: c_long) {
    answer(call, libc::EPERM);
}

/// Makes `call` do nothing and return this error, or succeed if that is 0.
pub fn answer(call: c_long, error: c_int) {
    filter(call, libc::SECCOMP_RET_ERRNO | error as u32);
}

/// Makes `call` raise `SIGSYS`.
pub fn trap(call: c_long) {
    filter(call, libc::SECCOMP_RET_TRAP);
}

fn filter(call: c_long, action: u32) {
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, call as u32, 1),
        step(libc::BPF_RET, action, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    let (yes, none): (c_ulong, c_ulong) = (1, 0);
    // SAFETY: the filter is valid, and the kernel copies it.
    let taken = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, yes, none, none, none) == 0
            && libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER as c_ulong,
                &filter,
            ) == 0
    };
    if !taken {
        skip("this system has no seccomp filters");
    }
}

/// Skips the test under qemu-user 7.2 for x86, where vector code in a handler would crash.
pub fn require_aligned_handlers() {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn probe(_: c_int) {
        // Not written, since that could be the instruction that crashes.
        let local = MaybeUninit::<u128>::uninit();
        ADDRESS.store((&raw const local).addr(), SeqCst);
    }
    // SAFETY: the handler only stores to an atomic.
    unsafe {
        libc::signal(libc::SIGUSR1, probe as *const () as libc::sighandler_t);
        libc::raise(libc::SIGUSR1);
    }
    if !ADDRESS.load(SeqCst).is_multiple_of(align_of::<u128>()) {
        skip("this system gives signal handlers a misaligned stack");
    }
}

/// Interrupts this thread with `handler`, once, each time that it is armed.
pub struct Timer(libc::timer_t);

impl Timer {
    pub fn new(handler: extern "C" fn(c_int)) -> Self {
        require_aligned_handlers();
        // SAFETY: zeros are a valid event, and each handler calls only what a handler may.
        unsafe {
            libc::signal(libc::SIGUSR1, handler as libc::sighandler_t);
            let (mut event, mut timer): (libc::sigevent, _) = (zeroed(), null_mut());
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_notify_thread_id = libc::gettid();
            event.sigev_signo = libc::SIGUSR1;
            assert_eq!(
                libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer),
                0
            );
            Self(timer)
        }
    }

    /// `after` is under a second.
    pub fn arm(&self, after: Duration) {
        self.repeat(after, Duration::ZERO);
    }

    /// Goes on interrupting with this period, which is under a second too.
    pub fn repeat(&self, after: Duration, period: Duration) {
        // SAFETY: the timer exists, and zeros are a valid setting.
        unsafe {
            let mut setting: libc::itimerspec = zeroed();
            setting.it_value.tv_nsec = after.subsec_nanos() as _;
            setting.it_interval.tv_nsec = period.subsec_nanos() as _;
            assert_eq!(libc::timer_settime(self.0, 0, &setting, null_mut()), 0);
        }
    }
}
