//! What happens at a signal that ends the command, such as SIGINT, SIGTERM or SIGHUP.
//!
//! A command that writes files starts one thread to watch for these signals. That thread runs the
//! command's handler, if it has one, then runs every pending [`Undo`], and ends the process. It
//! waits while a [`Hold`] exists, so that a signal never leaves a file half replaced.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{PipeWriter, Read, Write};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{io, mem, ptr, thread};

use signal_hook::consts::signal::*;
use signal_hook::low_level;

/// The signals that a user, a terminal or a limit sends, and whose default action ends a process.
const ENDING: [c_int; 8] = [
    SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU,
];

/// After a signal, an output that takes nothing for this long is given up.
const STALL: Duration = Duration::from_secs(2);

type Action = Box<dyn FnOnce() + Send>;

static WATCHER: Mutex<Option<Arc<Watcher>>> = Mutex::new(None);
static HANDLER: Mutex<Option<Action>> = Mutex::new(None);
static HELD: Mutex<()> = Mutex::new(());

/// The action of each pending [`Undo`], in the order of their creation.
static PENDING: Mutex<BTreeMap<u64, Action>> = Mutex::new(BTreeMap::new());
static NEXT_UNDO: AtomicU64 = AtomicU64::new(0);

/// How many calls of [`may_stall`] have begun, and how many have returned.
static CALLS_BEGUN: AtomicU64 = AtomicU64::new(0);
static CALLS_ENDED: AtomicU64 = AtomicU64::new(0);

/// Makes a write past the limit on file sizes fail with an error, instead of ending the process.
/// Unlike an ignored signal, a handler is not passed on to a program that this one starts.
pub fn catch_file_size_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Runs `handler` at the first signal, on another thread. When it returns, or an output stalls,
/// the process exits with 128 plus the signal's number.
pub fn on_signal(handler: impl FnOnce() + Send + 'static) -> io::Result<()> {
    *lock(&HANDLER) = Some(Box::new(handler));
    // A shell script's background jobs start with SIGINT ignored, and can still be sent it.
    watch()?.add(SIGINT)
}

/// How signals reach the watching thread. The iterator of `signal_hook` would need a socket, which
/// a sandbox or a kernel without networking refuses.
struct Watcher {
    signal: Arc<AtomicUsize>,
    wake: PipeWriter,
}

impl Watcher {
    fn add(&self, signal: c_int) -> io::Result<()> {
        signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize)?;
        low_level::pipe::register(signal, self.wake.try_clone()?)?;
        // A signal between those two calls has woken nobody.
        if self.signal.load(SeqCst) != 0 {
            (&self.wake).write_all(&[0])?;
        }
        Ok(())
    }
}

/// Starts the watching thread, once. A signal that is ignored, as under `nohup`, stays ignored.
fn watch() -> io::Result<Arc<Watcher>> {
    let mut watcher = lock(&WATCHER);
    if let Some(watcher) = &*watcher {
        return Ok(watcher.clone());
    }
    let (mut woken, wake) = io::pipe()?;
    let signal = Arc::<AtomicUsize>::default();
    let new = Watcher {
        signal: signal.clone(),
        wake,
    };
    let wait = move || (woken.read_exact(&mut [0])).map(|()| end(signal.load(SeqCst) as c_int));
    not_ignored().try_for_each(|signal| new.add(signal))?;
    thread::Builder::new().name("signals".into()).spawn(wait)?;
    Ok(watcher.insert(new.into()).clone())
}

fn end(signal: c_int) {
    let handler = lock(&HANDLER).take();
    let was_handled = handler.map(run_until_stalled).is_some();
    // Both stay locked, so that no other thread touches a file before the process has ended.
    let (_hold, mut pending) = (lock(&HELD), lock(&PENDING));
    while let Some((_, undo)) = pending.pop_last() {
        undo();
    }
    if !was_handled {
        restore_defaults();
        // This returns only in the first process of a container, which the signal does not end.
        _ = low_level::raise(signal);
    }
    low_level::exit(128 + signal);
}

/// Returns when `handler` does, or once a call of [`may_stall`] has been blocked for [`STALL`].
fn run_until_stalled(handler: Action) {
    let (running, ended) = mpsc::channel::<()>();
    // If no thread can start, the sender is dropped here, and the wait below ends at once.
    _ = thread::Builder::new().spawn(move || {
        handler();
        drop(running);
    });
    loop {
        let begun = CALLS_BEGUN.load(SeqCst);
        let has_ended = ended.recv_timeout(STALL) != Err(mpsc::RecvTimeoutError::Timeout);
        if has_ended || CALLS_ENDED.load(SeqCst) < begun {
            return;
        }
    }
}

/// Makes a call that another program can block for ever, such as a write to a pipe.
pub fn may_stall<T>(call: impl FnOnce() -> T) -> T {
    CALLS_BEGUN.fetch_add(1, SeqCst);
    let result = call();
    CALLS_ENDED.fetch_add(1, SeqCst);
    result
}

/// From here on the signals end the process at once, whatever handled them before.
pub fn restore_defaults() {
    for signal in not_ignored() {
        // SAFETY: the default action runs no code in this process.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

fn not_ignored() -> impl Iterator<Item = c_int> {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    ENDING.into_iter().filter(|&signal| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction != libc::SIG_IGN
    })
}

/// Keeps a signal from ending the process until it is dropped. A thread may have only one.
pub struct Hold {
    _guard: MutexGuard<'static, ()>,
}

pub fn hold() -> io::Result<Hold> {
    watch()?;
    let _guard = lock(&HELD);
    Ok(Hold { _guard })
}

/// Takes back an unfinished change to the file system, when it is dropped or at a signal.
pub struct Undo(u64);

impl Undo {
    /// The change must be made under the same hold. A failure of `action` is not reported, since
    /// the error or the signal that ended the command matters more.
    pub fn new(_: &Hold, action: impl FnOnce() -> io::Result<()> + Send + 'static) -> Self {
        let number = NEXT_UNDO.fetch_add(1, SeqCst);
        lock(&PENDING).insert(number, Box::new(|| drop(action())));
        Self(number)
    }

    pub fn cancel(&self) {
        lock(&PENDING).remove(&self.0);
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        // The lock is kept, so that a signal does not end the process during the action.
        let mut pending = lock(&PENDING);
        if let Some(action) = pending.remove(&self.0) {
            action();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
