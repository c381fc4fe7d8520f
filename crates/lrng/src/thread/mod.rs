//! The thread generator: a DRNG and a buffer in pages of the thread's own.
//!
//! A signal handler can interrupt any instruction here, and can draw or fork. A handler that draws
//! finds the thread's [`Gate`] shut, and goes to the root. A fork wipes the slot under the
//! interrupted call, so every path checks that the slot is current *after* producing its bytes,
//! and produces them again if not.

#![allow(unsafe_code)]

#[cfg_attr(
    all(
        feature = "static-tls",
        target_arch = "x86_64",
        target_pointer_width = "64",
        target_os = "linux",
        target_env = "gnu"
    ),
    path = "address_static.rs"
)]
mod address;
mod buffer;
mod engine;
mod gate;
mod registry;
mod stacks;
mod uptime;

use core::cell::Cell;
use core::mem::ManuallyDrop;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use self::buffer::{Buffer, Bytes};
use self::engine::Engine;
use self::gate::{Busy, Gate};
use self::registry::Entry;
use self::stacks::Preference;
use crate::process::{self, GENERATION};
use crate::root::{Freshness, Mark, Root};
use crate::sys::counter::Word;
use crate::sys::{self, Advised, Pages, Stack, os};
use crate::{AesKernel, DrngKind, Error};

/// From this length on, generating in place is quicker than copying and erasing.
const BYPASS_LEN: usize = 2048;

/// What a thread keeps in memory that a fork leaves alone.
///
/// # Invariants
///
/// `slot` is null, or the start of `pages`. Once the gate has been open there is a slot. Only the
/// call that has shut the gate touches the slot or any other field, so a signal handler never
/// shares a `Cell` with the call that it interrupted. All-zero bytes are the value that a thread
/// starts with.
#[repr(C, align(16))]
struct Local {
    gate: Gate,
    slot: Cell<*mut Slot>,
    /// A word whose change makes the buffer out of date: the snapshot counter, or else the kernel's
    /// generation word.
    watched: Cell<Option<Word<'static>>>,
    /// Its value before the buffer was filled.
    seen: Cell<usize>,
    /// The root's mark when the slot was seeded.
    mark: Cell<Mark>,
    pages: Cell<Option<Pages>>,
    entry: Cell<Option<&'static Entry>>,
    os: os::Reader,
    stack: Preference,
}

/// All-zero bytes are a valid slot that is neither built nor current.
#[repr(C)]
struct Slot {
    /// [`GENERATION`] as it was before the engine was seeded, or 0. It is one more than that if
    /// there is a watched word, so that a short draw without one learns both from one load.
    generation: AtomicUsize,
    /// The pages' token, if the slot is this process's.
    built: AtomicUsize,
    advised: Advised,
    bytes: Bytes,
    engine: Engine,
}

const _: () = assert!(size_of::<Slot>() <= 8 << 10 && !core::mem::needs_drop::<Local>());

// SAFETY: the compiler checks the value of a constant, and so proves that zeros are valid.
const _: ManuallyDrop<(Local, Slot)> = unsafe { core::mem::zeroed() };

/// Fills `out` from the buffer, if that holds enough and is current.
#[inline(always)]
pub(crate) fn take(out: &mut [u8]) -> bool {
    let local = Local::get();
    if out.is_empty() {
        return true;
    }
    let Some(claim) = local.gate.claim() else {
        return false;
    };
    // SAFETY: the gate was open, so there is a slot. This call has shut it.
    let slot = unsafe { &mut *local.slot.get() };
    if slot.bytes.take(claim.left(), out).is_none() {
        claim.leave();
        return false;
    }
    compiler_fence(SeqCst);
    let ahead = (slot.generation.load(Relaxed)).wrapping_sub(GENERATION.load(Relaxed));
    let current = ahead == 0
        // SAFETY: the slot's generation is raised by one only once `watched` has been set.
        || ahead == 1 && unsafe { local.watched.get().unwrap_unchecked() }.read() == local.seen.get();
    claim.took(out.len());
    current
}

/// Fills `out` whatever state the thread is in, or zeroes it and says why not. Only
/// [`Freshness::Cpu`] uses the buffer.
pub(crate) fn fill(out: &mut [u8], freshness: Freshness) -> Result<(), Error> {
    if out.is_empty() {
        return Ok(());
    }
    let _errno = sys::KeptErrno::new();
    let local = Local::get();
    let served = local.gate.begin().and_then(|mut busy| {
        let pages = local.pages.get().or_else(|| local.map(&mut busy))?;
        Some(local.serve(&mut busy, pages, out, freshness))
    });
    match served {
        // Built anew, since copying an `Error`'s odd bytes stalls the CPU.
        Some(Ok(())) => Ok(()),
        None | Some(Err(Error::Reentered)) => process::root().fill(out, freshness),
        Some(Err(error)) => {
            out.fill(0);
            Err(error)
        }
    }
}

/// Runs `work`, which uses a DRNG of `kind`, so that it leaves no secret on the caller's stack.
pub(crate) fn run_drng(
    kind: DrngKind,
    kernel: AesKernel,
    work: &mut dyn FnMut() -> Result<(), lrng_core::Error>,
) -> Result<(), Error> {
    match engine::keeps_secrets_in_registers(kind, kernel) {
        true => work().map_err(Error::from_core),
        false => on_own_stack(&mut || work().map_err(Error::from_core)),
    }
}

/// Runs `work`, which must not allocate, on one of lrng's stacks, and then overwrites its frames.
pub(crate) fn on_own_stack(work: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
    let (local, _errno) = (Local::get(), sys::KeptErrno::new());
    // The error leaves by a variable of its own. See `contained`.
    let mut result = None;
    let mut on = |stack: &Preference| {
        _ = stack.run(|| {
            result = Some(work().err());
            Ok(())
        });
    };
    match local.gate.begin() {
        Some(_busy) => on(&local.stack),
        // The thread is ending, or this call is inside another draw.
        None => {
            let borrowed = Preference::new();
            on(&borrowed);
            borrowed.release();
        }
    }
    // A `SecretRng` cannot fail, so without a stack of lrng's it uses the caller's.
    let failure = result.unwrap_or_else(|| sys::contained(Stack::Drng, work).err());
    failure.map_or(Ok(()), Err)
}

/// Gives the system its advice on this thread's slot again. Other threads do so at their next draw.
pub(crate) fn renew_advice() {
    let local = Local::get();
    if let (Some(_busy), Some(pages)) = (local.gate.begin(), local.pages.get()) {
        // SAFETY: there is a slot, and this call has shut the gate.
        let slot = unsafe { &*local.slot.get() };
        slot.advised.renew(pages, size_of::<Slot>());
    }
}

/// Erases and frees this thread's slot. Its later draws go to the root.
pub(crate) fn release() {
    let local = Local::get();
    local.gate.retire();
    local.os.release();
    local.stack.release();
    local.slot.set(null_mut());
    local.entry.take().inspect(|entry| entry.free());
    if let Some(pages) = local.pages.take() {
        // SAFETY: the thread is ending, so no call that used the slot will resume, and the gate
        // keeps new ones out.
        unsafe {
            clear(pages);
            pages.unmap(size_of::<Slot>());
        }
    }
}

/// Charges the root with the slot's operations, and erases the slot.
///
/// # Safety
///
/// `pages` holds a slot that nothing else refers to.
unsafe fn clear(pages: Pages) {
    // SAFETY: passed on to the caller.
    unsafe {
        let slot = &mut *pages.start().cast::<Slot>();
        if pages.token() == Ok(slot.built.load(Relaxed)) {
            slot.engine.charge(process::root());
        }
        erase(slot);
    }
}

/// # Safety
///
/// `slot` is a mapped slot that nothing else refers to.
unsafe fn erase(slot: *mut Slot) {
    // SAFETY: passed on to the caller. Zeros are a valid slot.
    unsafe {
        slot.write_bytes(0, 1);
        zeroize::optimization_barrier(&*slot);
    }
}

impl Local {
    /// The calling thread's. It is not `Sync`, so the reference cannot leave the thread.
    #[inline(always)]
    fn get() -> &'static Self {
        // SAFETY: the address is that of a `Local` with no destructor, which lasts as long as the
        // thread.
        unsafe { &*address::of_local() }
    }

    /// Gives this thread a slot: that of an ended thread which had the same address, or a new one.
    #[cold]
    #[inline(never)]
    fn map(&self, busy: &mut Busy<'_>) -> Option<Pages> {
        if !sys::call_at_thread_exit() {
            busy.retire_afterwards();
            return None;
        }
        let entry = Entry::of(core::ptr::from_ref(self).addr())?;
        self.entry.set(Some(entry));
        // SAFETY: the thread that had these pages has ended.
        let left = entry.pages().inspect(|&pages| unsafe { clear(pages) });
        let pages = left.or_else(|| Pages::map(size_of::<Slot>()).ok())?;
        entry.set_pages(pages);
        // INVARIANT: the two are set together, and before the gate opens.
        self.pages.set(Some(pages));
        self.slot.set(pages.start().cast());
        if !pages.survive_fork() {
            busy.open_afterwards();
        }
        Some(pages)
    }

    #[inline]
    fn serve(
        &self,
        busy: &mut Busy<'_>,
        pages: Pages,
        out: &mut [u8],
        freshness: Freshness,
    ) -> Result<(), Error> {
        loop {
            let token = pages.token()?;
            // SAFETY: there is a slot, and this call has shut the gate.
            let slot = unsafe { &mut *self.slot.get() };
            if slot.built.load(Relaxed) != token {
                slot.build(token);
            }
            // Read first, so that a change during the seeding leaves the slot out of date.
            let generation = GENERATION.load(Acquire);
            let root = process::root();
            let result = slot.produce(self, &mut busy.left, root, generation, out, freshness);
            compiler_fence(SeqCst);
            if slot.built.load(Relaxed) != pages.token()? {
                continue;
            }
            result?;
            if root.mark() == self.mark.get() {
                return Ok(());
            }
        }
    }
}

impl Slot {
    #[cold]
    #[inline(never)]
    fn build(&mut self, token: usize) {
        // SAFETY: `&mut self` is the only reference.
        unsafe { erase(self) };
        compiler_fence(SeqCst);
        self.built.store(token, Relaxed);
        compiler_fence(SeqCst);
    }

    #[inline]
    fn produce(
        &mut self,
        local: &Local,
        left: &mut usize,
        root: &'static Root,
        generation: usize,
        out: &mut [u8],
        freshness: Freshness,
    ) -> Result<(), Error> {
        let engine = &mut self.engine;
        let mut buffer = Buffer {
            left,
            bytes: &mut self.bytes,
        };
        let ahead = self.generation.load(Relaxed).wrapping_sub(generation);
        if ahead > 1 || root.mark() != local.mark.get() {
            self.generation.store(0, Relaxed);
            buffer.clear();
            if let Some(pages) = local.pages.get() {
                self.advised.renew(pages, size_of::<Self>());
            }
            local.mark.set(engine.seed(root, generation)?);
        }
        if freshness == Freshness::Cpu && !core::mem::replace(&mut engine.has_sought, true) {
            root.seek_reseed_word();
        }
        // The counter's value comes from the mark, in case there has been a restore since.
        let (watched, reading) = match root.counter_word() {
            Some(counter) => (Some(counter), local.mark.get().restores),
            None => {
                let word = root.reseed_word();
                (word, word.map_or(0, Word::read))
            }
        };
        // INVARIANT: the two are set together, with the gate shut.
        local.watched.set(watched);
        (self.generation).store(generation.wrapping_add(watched.is_some().into()), Relaxed);
        if local.seen.replace(reading) != reading {
            buffer.clear();
        }
        let direct = freshness != Freshness::Cpu || out.len() >= BYPASS_LEN || !engine.buffers;
        let mut generate =
            |out: &mut [u8]| engine.generate(root, generation, out, freshness, local);
        if direct {
            generate(out)
        } else {
            buffer.take_or_refill(out, generate)
        }
    }
}
