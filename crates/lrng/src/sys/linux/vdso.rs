//! The vDSO's `getrandom`, which needs a small state for each thread.
//!
//! The states lie in one mapping of the kind that the kernel asks for, and are handed out by a
//! bitmap. A thread that gets none makes the system call.

use core::cell::Cell;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

use super::{family, page_size};

type Getrandom = unsafe extern "C" fn(*mut u8, usize, u32, *mut u8, usize) -> isize;

const STATES: usize = 4096;

static TAKEN: [AtomicU32; STATES / 32] = [const { AtomicU32::new(0) }; STATES / 32];
static ABSENT: AtomicBool = AtomicBool::new(false);
static FUNCTION: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static STATE_LEN: AtomicUsize = AtomicUsize::new(0);
/// Published last: once it is set, so are `FUNCTION` and `STATE_LEN`.
static MAPPING: AtomicPtr<u8> = AtomicPtr::new(null_mut());

/// The distance between states of `len` bytes. Each call writes to its state, so two threads' states
/// must not share a cache line, or the pair of lines that some CPUs fetch together.
const fn stride(len: usize) -> usize {
    len.next_multiple_of(128)
}

pub(super) fn is_usable() -> bool {
    if MAPPING.load(Acquire).is_null() && !ABSENT.load(Relaxed) && set_up().is_none() {
        ABSENT.store(true, Relaxed);
    }
    !MAPPING.load(Acquire).is_null()
}

/// Finds the function, and returns a state's size and the access and flags to map states with.
/// Threads may race here, and store the same values.
#[cold]
fn terms() -> Option<[u32; 3]> {
    #[cfg(all(
        any(target_arch = "x86_64", target_arch = "aarch64"),
        target_pointer_width = "64"
    ))]
    if function().is_none() {
        FUNCTION.store(super::symbol::getrandom()?.cast_mut(), Relaxed);
    }

    let mut terms = [0u32; 16];
    // SAFETY: with these arguments the function only fills in its 16 words of terms.
    let error = unsafe { function()?(null_mut(), 0, 0, terms.as_mut_ptr().cast(), usize::MAX) };
    terms.first_chunk().copied().filter(|_| error == 0)
}

/// Threads may race here, and one's mapping wins.
#[cold]
fn set_up() -> Option<()> {
    let [state_len, access, flags] = terms()?;
    let per_page = page_size().checked_div(stride(state_len as usize))?;
    if per_page == 0 {
        return None;
    }
    STATE_LEN.store(state_len as usize, Relaxed);
    let len = STATES.div_ceil(per_page) * page_size();
    let new = family::map_with(len, access as i32, flags as i32, -1)?.as_ptr();
    if (MAPPING.compare_exchange(null_mut(), new, AcqRel, Acquire)).is_err() {
        // SAFETY: the mapping was never shared.
        unsafe { family::unmap(new, len) };
    }
    Some(())
}

#[inline]
fn function() -> Option<Getrandom> {
    // SAFETY: the pointer is null or the vDSO's `getrandom`, which has this signature.
    unsafe { core::mem::transmute::<*mut u8, Option<Getrandom>>(FUNCTION.load(Relaxed)) }
}

/// The size of a state since Linux 6.11, and the place of its generation after the batch and key.
const KNOWN_LEN: usize = 144;
const GENERATION_AT: usize = 128;

/// Has the vDSO bring `state` up to date without waiting, and returns the kernel's generation as
/// recorded there. That is 0 if the kernel gave no key.
///
/// # Safety
///
/// `state` is [`KNOWN_LEN`] aligned bytes within one page that nothing else uses, and holds zeros
/// or what earlier calls left.
#[inline]
unsafe fn generation_in(state: *mut u8) -> usize {
    function().map_or(0, |getrandom| {
        // SAFETY: passed on to the caller.
        unsafe {
            getrandom(&mut 0, 1, libc::GRND_NONBLOCK, state, KNOWN_LEN);
            state.add(GENERATION_AT).cast::<usize>().read_volatile()
        }
    })
}

/// The generation that a call records in a state which is then thrown away, so that nothing need be
/// mapped. It is `None` if there is no such function, or its state has another size than is known.
pub(super) fn generation_by_trial() -> Option<usize> {
    #[repr(align(256))]
    struct State([u8; KNOWN_LEN]);

    terms().filter(|&[state_len, ..]| state_len as usize == KNOWN_LEN)?;
    let mut state = State([0; _]);
    // SAFETY: the alignment keeps the state within one page.
    let generation = unsafe { generation_in(state.0.as_mut_ptr()) };
    zeroize::Zeroize::zeroize(&mut state.0);
    Some(generation)
}

/// One thread's way to the kernel's generator. It is not re-entrant, and starts as zeros.
pub(crate) struct Reader {
    /// Null, or the state numbered `index`, whose bit in `TAKEN` this reader has set.
    state: Cell<*mut u8>,
    index: Cell<u16>,
    asked: Cell<bool>,
}

impl Reader {
    #[inline]
    pub(crate) fn read(&self, out: &mut [u8]) -> bool {
        let served = self.state().zip(function()).map(|(state, getrandom)| {
            // SAFETY: `out` is writable. The state is this thread's alone, within one page, and
            // of the size and kind of memory that the kernel asked for.
            unsafe {
                getrandom(
                    out.as_mut_ptr(),
                    out.len(),
                    0,
                    state,
                    STATE_LEN.load(Relaxed),
                )
            }
        });
        served == Some(out.len() as isize) || super::getrandom(out)
    }

    /// The generation that a call records in this reader's state, or `None` if it has no state.
    /// [`generation_by_trial`] must have given one before.
    #[inline]
    pub(super) fn generation(&self) -> Option<usize> {
        // SAFETY: the state is this thread's alone, and the trial has shown its size.
        self.state().map(|state| unsafe { generation_in(state) })
    }

    #[inline]
    fn state(&self) -> Option<*mut u8> {
        if !self.asked.get() {
            self.take_state();
        }
        Some(self.state.get()).filter(|state| !state.is_null())
    }

    /// Gives the state up for another thread. It holds nothing that was served.
    pub(crate) fn release(&self) {
        if !self.state.replace(null_mut()).is_null() {
            let index = usize::from(self.index.get());
            TAKEN[index / 32].fetch_and(!(1 << (index % 32)), Release);
        }
    }

    #[cold]
    fn take_state(&self) {
        self.asked.set(true);
        if !is_usable() {
            return;
        }
        let take_lowest = |bits: u32| bits.checked_add(1).map(|carried| bits | carried);
        let Some(index) = TAKEN.iter().enumerate().find_map(|(at, word)| {
            let before = word.fetch_update(Acquire, Relaxed, take_lowest).ok()?;
            Some(32 * at + before.trailing_ones() as usize)
        }) else {
            return;
        };
        let len = stride(STATE_LEN.load(Relaxed));
        let per_page = page_size() / len;
        let offset = index / per_page * page_size() + index % per_page * len;
        self.index.set(index as u16);
        self.state.set(MAPPING.load(Acquire).wrapping_add(offset));
    }
}
