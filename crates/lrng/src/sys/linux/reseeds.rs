//! The kernel's generation word, which changes each time that its generator is reseeded.
//!
//! The vDSO's `getrandom` reads this word to learn when to fetch a new key. The kernel reseeds
//! about once a minute, and also when a `vmgenid` device reports that the virtual machine has been
//! copied. So the word tells any process of a restore, with no privilege.
//!
//! Where the word lies is no stable interface. One address is tried: the start of the page that
//! Linux 6.15 gave to the generator's data. Older kernels keep the word among the clock's data,
//! which moves when the process enters a time namespace, so their layout is refused. The word is
//! trusted only while it equals the generation that the vDSO records in a state of ours.

use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicUsize, compiler_fence};

use super::vdso::{self, Reader};
use super::{family, page_size};
use crate::sys::counter::Word;

/// How many pages below the vDSO's code the generator's page begins.
const PAGES_BELOW: usize = if cfg!(target_arch = "x86_64") { 4 } else { 2 };

/// The words of the smallest page.
const WORDS: usize = 4096 / size_of::<usize>();

/// The word's address. It is null until the search has a result, and `REFUSED` after any doubt.
static WORD: AtomicPtr<AtomicUsize> = AtomicPtr::new(null_mut());
const REFUSED: *mut AtomicUsize = core::ptr::dangling_mut();

/// The word, if it has been found and is still trusted. Its value is never 0.
#[inline]
pub(crate) fn word() -> Option<Word<'static>> {
    let address = WORD.load(Acquire);
    // SAFETY: any other address is in the vDSO's data, which stays mapped, and has been probed.
    (address > REFUSED).then(|| Word::new(unsafe { &*address }))
}

/// Looks for the word, unless an earlier search had a result. It never waits. While the kernel's
/// generator is not ready there is no result, and a later call looks again.
#[inline(never)]
pub(crate) fn seek() {
    if WORD.load(Acquire).is_null() {
        _ = WORD.compare_exchange(null_mut(), search(), AcqRel, Acquire);
    }
}

fn search() -> *mut AtomicUsize {
    match vdso::generation_by_trial() {
        None => return REFUSED,
        Some(0) => return null_mut(),
        Some(_) => {}
    }
    // SAFETY: `getauxval` has no preconditions.
    let code = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
    let page = code.wrapping_sub(PAGES_BELOW * page_size()) as *mut AtomicUsize;
    // A sandbox can give any answer, so the probe must also be seen to fail where it should.
    if probe(page.cast()) != libc::EAGAIN || probe(null()) != libc::EFAULT {
        return REFUSED;
    }
    // SAFETY: the kernel has just read from this page on our behalf, and it is aligned.
    let [word, ready, rest @ ..] = unsafe { &*page.cast::<[AtomicUsize; WORDS]>() };
    let alone = ready.load(Relaxed) == 1 && rest.iter().all(|other| other.load(Relaxed) == 0);
    match alone && agrees(Word::new(word), vdso::generation_by_trial) {
        true => page,
        false => REFUSED,
    }
}

/// Has the kernel read from `address`, and returns the error: `EAGAIN` if it could, and `EFAULT`
/// if a read of ours would raise a signal, as it does in some of the vDSO's other pages.
fn probe(address: *const u32) -> i32 {
    // The call expects a value that the word does not have, and would not wait even if it had.
    let (operation, expected) = (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, u32::MAX);
    let limit = family::timespec(0);
    // SAFETY: the call only reads, and checks the address itself.
    match unsafe { libc::syscall(libc::SYS_futex, address, operation, expected, &limit) } {
        0 => 0,
        _ => errno::errno().0,
    }
}

/// Whether the vDSO records the value of `word` as its generation. A reseed, a fork or a shortage
/// of memory can spoil one comparison, so there are several. A reader with no state cannot object.
#[inline]
fn agrees(word: Word<'_>, generation: impl Fn() -> Option<usize>) -> bool {
    (0..4).any(|_| {
        let recorded = generation();
        compiler_fence(SeqCst);
        recorded.is_none_or(|recorded| recorded != 0 && recorded == word.read())
    })
}

/// Checks the word against `reader`'s state, and gives it up for good if they disagree.
#[inline]
pub(crate) fn confirm(reader: &Reader) {
    if word().is_some_and(|word| !agrees(word, || reader.generation())) {
        WORD.store(REFUSED, Release);
    }
}
