//! The lock that `EVP_RAND_enable_locking` turns on, as OpenSSL does for its primary generator.
//!
//! OpenSSL takes and releases it in separate calls, and holds it for the length of a reseed. If
//! another thread forks in that time, the child has a lock that nobody will release. So the lock
//! records the holder's process id, and another process takes it over. That is sound because all
//! that the lock guards is atomic, and lrng looks after its own state in a child.

#![allow(unsafe_code)]

use core::ffi::c_int;
use core::ptr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Set when a thread may be asleep on the lock. No process id has this bit.
const WAITERS: u32 = 1 << 31;

/// Holds 0 when free, and otherwise the holder's process id, perhaps with [`WAITERS`].
#[derive(Default)]
pub struct Lock(AtomicU32);

impl Lock {
    pub fn acquire(&self) {
        let mut ours = std::process::id();
        loop {
            let seen = self.0.load(Relaxed);
            let held = seen & !WAITERS == ours & !WAITERS;
            let new = if held { seen | WAITERS } else { ours };
            if self
                .0
                .compare_exchange(seen, new, Acquire, Relaxed)
                .is_err()
            {
                continue;
            }
            if !held {
                return;
            }
            self.futex(libc::FUTEX_WAIT, new);
            // Others may still be asleep, and only this thread now knows that.
            ours |= WAITERS;
        }
    }

    pub fn release(&self) {
        if self.0.swap(0, Release) & WAITERS != 0 {
            self.futex(libc::FUTEX_WAKE, 1);
        }
    }

    fn futex(&self, operation: c_int, value: u32) {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        let no_timeout = ptr::null::<libc::timespec>();
        // SAFETY: the address is that of a live, aligned word, which the kernel only reads.
        unsafe {
            libc::syscall(
                libc::SYS_futex,
                self.0.as_ptr(),
                operation,
                value,
                no_timeout,
            )
        };
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn one_thread_holds_it_at_a_time() {
        let (lock, count) = (Lock::default(), AtomicU32::new(0));
        let add = || {
            for _ in 0..50 {
                lock.acquire();
                let before = count.load(Relaxed);
                thread::yield_now();
                count.store(before + 1, Relaxed);
                lock.release();
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(add)));
        assert_eq!(count.into_inner(), 200);
    }

    #[test]
    fn a_child_takes_it_over_from_its_parent() {
        let parent = std::process::id() + 1;
        let lock = Lock(AtomicU32::new(parent | WAITERS));
        lock.acquire();
        assert_eq!(lock.0.into_inner(), std::process::id());
    }
}
