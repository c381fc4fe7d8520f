// SPDX-License-Identifier: GPL-2.0

//! `/dev/lrng`, which waits for a full seed, and `/dev/lrng-urandom`, which never does.
//!
//! The `kernel` crate's misc devices have no `poll`, `fasync`, `splice` or file mode, so these are
//! made from the bindings. An open file or a mapping holds the module, and with it the generator.

use core::sync::atomic::{AtomicBool, Ordering};

use kernel::bindings::{self, file, file_operations, iov_iter, kiocb};
use kernel::iov::{IovIterDest, IovIterSource};
use kernel::sync::poll::PollTable;
use kernel::{error::to_result, fs::File, mm::virt::VmaNew, prelude::*, types::Opaque};

use super::{ioctl::ioctl, transfer, Origin};
use crate::generator::{Generator, Quality, Wait};
use crate::os::{ffi, to_status};

/// Set once loading can no longer fail. A file opened before that could outlive the module.
static OPEN_FOR_USE: AtomicBool = AtomicBool::new(false);

/// Both devices.
pub(crate) struct Devices {
    _both: [Device; 2],
}

impl Devices {
    /// # Safety
    ///
    /// The generator must run until the result is dropped, and loading must not fail afterwards.
    pub(crate) unsafe fn register(module: &'static ThisModule) -> Result<Self> {
        let urandom = file_operations {
            owner: module.as_ptr(),
            open: Some(open),
            read_iter: Some(read_urandom),
            write_iter: Some(write),
            unlocked_ioctl: Some(control),
            compat_ioctl: bindings::compat_ptr_ioctl,
            fasync: Some(fasync),
            llseek: Some(bindings::noop_llseek),
            splice_read: Some(bindings::copy_splice_read),
            splice_write: Some(bindings::iter_file_splice_write),
            ..Default::default()
        };
        let random = file_operations {
            read_iter: Some(read),
            poll: Some(poll),
            mmap: Some(mmap),
            ..urandom
        };
        let devices = [
            Device::register(c"lrng", random)?,
            Device::register(c"lrng-urandom", urandom)?,
        ];
        OPEN_FOR_USE.store(true, Ordering::Release);
        Ok(Self { _both: devices })
    }
}

/// # Invariants
///
/// `misc` is registered, and points to `_operations`.
struct Device {
    misc: Pin<KBox<Opaque<bindings::miscdevice>>>,
    _operations: KBox<file_operations>,
}

// SAFETY: any task may deregister a device.
unsafe impl Send for Device {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for Device {}

impl Device {
    fn register(name: &'static CStr, operations: file_operations) -> Result<Self> {
        let operations = KBox::new(operations, GFP_KERNEL)?;
        let misc = bindings::miscdevice {
            minor: bindings::MISC_DYNAMIC_MINOR as c_int,
            name: name.as_char_ptr(),
            fops: &*operations,
            mode: 0o666,
            ..Default::default()
        };
        let misc = KBox::pin(Opaque::new(misc), GFP_KERNEL)?;
        // SAFETY: both boxes live until the device is deregistered.
        to_result(unsafe { bindings::misc_register(misc.get()) })?;
        // INVARIANT: just registered.
        Ok(Self {
            misc,
            _operations: operations,
        })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: registered, by the invariant.
        unsafe { bindings::misc_deregister(self.misc.get()) };
    }
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn open(_: *mut bindings::inode, file: *mut file) -> c_int {
    // SAFETY: the file is ours to set up.
    unsafe { ffi::lrng_c_allow_nowait(file) };
    if OPEN_FOR_USE.load(Ordering::Acquire) {
        0
    } else {
        ENODEV.to_errno()
    }
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn read(request: *mut kiocb, to: *mut iov_iter) -> isize {
    // SAFETY: the open file holds the module; the VFS lends that file and a destination.
    let (generator, file, to) = unsafe {
        (
            Generator::get(),
            File::from_raw_file((*request).ki_filp),
            IovIterDest::from_raw(to),
        )
    };
    // SAFETY: the VFS lends the request.
    let wait = match unsafe { ffi::lrng_c_may_wait(request) } {
        true => Wait::Interruptibly,
        false => Wait::Never,
    };
    let quality = if file.flags() & bindings::O_SYNC == bindings::O_SYNC {
        Quality::Fresh(wait)
    } else {
        Quality::Seeded(wait)
    };
    to_status(transfer::read(generator, to, quality))
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn read_urandom(_: *mut kiocb, to: *mut iov_iter) -> isize {
    // SAFETY: the open file holds the module; the VFS lends a destination.
    let (generator, to) = unsafe { (Generator::get(), IovIterDest::from_raw(to)) };
    to_status(transfer::read(generator, to, Quality::Insecure))
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn write(_: *mut kiocb, from: *mut iov_iter) -> isize {
    // SAFETY: the open file holds the module; the VFS lends a source.
    let (generator, from) = unsafe { (Generator::get(), IovIterSource::from_raw(from)) };
    to_status(transfer::write(generator, Origin::Own, from))
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn control(_: *mut file, request: c_uint, argument: c_ulong) -> c_long {
    // SAFETY: the open file holds the module.
    to_status(ioctl(unsafe { Generator::get() }, Origin::Own, request, argument).map(|()| 0))
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn poll(file: *mut file, table: *mut bindings::poll_table) -> bindings::__poll_t {
    const READABLE: u32 = bindings::POLLIN | bindings::POLLRDNORM;
    const WRITABLE: u32 = bindings::POLLOUT | bindings::POLLWRNORM;
    // SAFETY: the open file holds the module; the VFS lends that file and a table.
    let (generator, file, table) = unsafe {
        (
            Generator::get(),
            File::from_raw_file(file),
            PollTable::from_raw(table),
        )
    };
    table.register_wait(file, &generator.changed);
    let threshold = generator.write_wakeup_threshold.load(Ordering::Relaxed);
    if !generator.is_ready() {
        WRITABLE
    } else if threshold > 0 && generator.available().get() < threshold {
        READABLE | WRITABLE
    } else {
        READABLE
    }
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn mmap(_: *mut file, area: *mut bindings::vm_area_struct) -> c_int {
    // SAFETY: the open file holds the module; the area is being set up.
    let (generator, area) = unsafe { (Generator::get(), VmaNew::from_raw(area)) };
    to_status(generator.generation.map(area).map(|()| 0)) as c_int
}

/// # Safety
///
/// Only as an operation of these devices.
unsafe extern "C" fn fasync(descriptor: c_int, file: *mut file, on: c_int) -> c_int {
    // SAFETY: the open file holds the module, and this is that file's `fasync` operation.
    unsafe { Generator::get().async_files.update(descriptor, file, on) }
}
