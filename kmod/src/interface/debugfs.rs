// SPDX-License-Identifier: GPL-2.0

//! `/sys/kernel/debug/lrng/`: root's view of the [taps](crate::noise::taps), one number a line.

use core::fmt::Write;
use core::ptr;
use core::sync::atomic::{AtomicBool, Ordering};

use kernel::bindings::{self, file, file_operations, inode};
use kernel::sync::Mutex;
use kernel::uaccess::{UserSlice, UserSliceWriter};
use kernel::{new_mutex, prelude::*, str::Formatter};

use crate::generator::Generator;
use crate::noise::faults;
use crate::noise::taps::{Next, Recorder};
use crate::os::{self, to_status};

/// How often a reader looks for more. Waking it from the interrupt would disturb what it measures.
const POLL_MSECS: c_uint = 20;

/// A file that shows a recorder.
struct Stream {
    name: &'static CStr,
    recorder: fn(&Generator) -> &Recorder,
    /// Whether it records exactly while it is open.
    live: bool,
    open: AtomicBool,
}

static STREAMS: [Stream; 3] = [
    Stream::new(c"raw_stamps", |generator| &generator.taps.stamps, true),
    Stream::new(
        c"first_stamps",
        |generator| &generator.taps.first_stamps,
        false,
    ),
    Stream::new(c"irq_cycles", |generator| &generator.taps.cycles, true),
];

impl Stream {
    const fn new(name: &'static CStr, recorder: fn(&Generator) -> &Recorder, live: bool) -> Self {
        Self {
            name,
            recorder,
            live,
            open: AtomicBool::new(false),
        }
    }
}

struct Operations(file_operations);

// SAFETY: the table never changes.
unsafe impl Sync for Operations {}

// Rust's name for this symbol differs between Linux 7.2 and 7.3.
#[cfg(MODULE)]
unsafe extern "C" {
    static mut __this_module: c_void;
}

static OPERATIONS: Operations = Operations(file_operations {
    #[cfg(MODULE)]
    owner: (&raw mut __this_module).cast(),
    open: Some(open),
    read: Some(read),
    release: Some(release),
    ..pin_init::zeroed()
});

/// The directory. As is usual for debugfs, a failure to make it is not an error.
pub(crate) struct Directory(*mut bindings::dentry);

// SAFETY: any task may remove the directory.
unsafe impl Send for Directory {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Directory {}

impl Directory {
    /// # Safety
    ///
    /// The generator must run until the result is dropped, and loading must not fail afterwards.
    pub(crate) unsafe fn create() -> Self {
        // SAFETY: names, streams and operations are static, and each counter is static or the
        // generator's. debugfs takes an error pointer for a parent.
        unsafe {
            let dir = bindings::debugfs_create_dir(c"lrng".as_char_ptr(), ptr::null_mut());
            for stream in &STREAMS {
                let (name, data) = (stream.name.as_char_ptr(), ptr::from_ref(stream).cast_mut());
                bindings::debugfs_create_file_full(
                    name,
                    0o400,
                    dir,
                    data.cast(),
                    ptr::null(),
                    &OPERATIONS.0,
                );
            }
            for (name, counter) in [
                (c"freeze_clock", &Generator::get().taps.frozen_for),
                (c"freeze_jitter", &faults::JITTER_FROZEN_FOR),
                (c"loop_cpu", &faults::CPU_PERIOD),
            ] {
                let counter = counter.as_ptr().cast();
                bindings::debugfs_create_atomic_t(name.as_char_ptr(), 0o600, dir, counter);
            }
            Self(dir)
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // SAFETY: it came from `debugfs_create_dir`.
        unsafe { bindings::debugfs_remove(self.0) };
    }
}

/// The one open file of a stream.
struct Reader {
    stream: &'static Stream,
    recorder: &'static Recorder,
    /// The current line, of which `line[sent..len]` has yet to be read.
    line: [u8; 21],
    sent: usize,
    len: usize,
}

impl Reader {
    fn open(stream: &'static Stream, generator: &'static Generator) -> Result<Self> {
        if stream.open.swap(true, Ordering::Acquire) {
            return Err(EBUSY);
        }
        let recorder = (stream.recorder)(generator);
        if stream.live {
            recorder.restart(u64::MAX);
        }
        Ok(Self {
            stream,
            recorder,
            line: [0; 21],
            sent: 0,
            len: 0,
        })
    }

    fn read(&mut self, mut to: UserSliceWriter, may_wait: bool) -> Result<usize> {
        let room = to.len();
        while !to.is_empty() {
            if self.sent == self.len {
                match self.recorder.next() {
                    Next::Value(value) => self.begin_line(value)?,
                    Next::End => break,
                    _ if to.len() < room => break,
                    Next::Overflowed => return Err(EOVERFLOW),
                    Next::NotYet if !may_wait => return Err(EAGAIN),
                    Next::NotYet if os::interrupted() => return Err(ERESTARTSYS),
                    // SAFETY: a read may sleep.
                    Next::NotYet => _ = unsafe { bindings::msleep_interruptible(POLL_MSECS) },
                }
            }
            let len = to.len().min(self.len - self.sent);
            to.write_slice(&self.line[self.sent..][..len])?;
            self.sent += len;
        }
        Ok(room - to.len())
    }

    fn begin_line(&mut self, value: u64) -> Result {
        let mut line = Formatter::new(&mut self.line);
        writeln!(line, "{value}")?;
        (self.sent, self.len) = (0, line.bytes_written());
        Ok(())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.stream.live {
            self.recorder.restart(0);
        }
        self.stream.open.store(false, Ordering::Release);
    }
}

/// # Safety
///
/// Only as an operation of a stream's file.
unsafe extern "C" fn open(inode: *mut inode, file: *mut file) -> c_int {
    // SAFETY: the file was made with a stream for its data, and holds the module while it is open.
    let (stream, generator) = unsafe { (&*(*inode).i_private.cast(), Generator::get()) };
    let reader = Reader::open(stream, generator)
        .and_then(|reader| KBox::pin_init(new_mutex!(reader, "lrng_reader"), GFP_KERNEL));
    match reader {
        // SAFETY: the file is ours to set up. The box is not moved out of before `release`.
        Ok(reader) => unsafe {
            (*file).private_data = KBox::into_raw(Pin::into_inner_unchecked(reader)).cast();
            bindings::stream_open(inode, file)
        },
        Err(error) => error.to_errno(),
    }
}

/// # Safety
///
/// Only as an operation of a stream's file.
unsafe extern "C" fn read(file: *mut file, to: *mut c_char, len: usize, _: *mut i64) -> isize {
    // SAFETY: `open` left a reader there.
    let (reader, flags) = unsafe {
        (
            &*(*file).private_data.cast::<Mutex<Reader>>(),
            (*file).f_flags,
        )
    };
    let to = UserSlice::new(UserPtr::from_ptr(to.cast()), len).writer();
    // A second thread on the same file could otherwise wait for ever, deaf to signals.
    let reader = reader.try_lock().ok_or(EBUSY);
    to_status(reader.and_then(|mut reader| reader.read(to, flags & bindings::O_NONBLOCK == 0)))
}

/// # Safety
///
/// Only as an operation of a stream's file.
unsafe extern "C" fn release(_: *mut inode, file: *mut file) -> c_int {
    // SAFETY: `open` left this box there, and nothing uses the file any more.
    drop(unsafe { KBox::from_raw((*file).private_data.cast::<Mutex<Reader>>()) });
    0
}
