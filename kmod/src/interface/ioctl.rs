// SPDX-License-Identifier: GPL-2.0

//! The requests of random(4), with the checks and error codes of `/dev/random`.
//!
//! The stock generator reports a full pool from its first seed on, and lets nothing clear it. So
//! does this one in its place; its own devices show and clear the real credit.

use kernel::ioctl::{_IO, _IOR, _IOW};
use kernel::iov::IovIterSource;
use kernel::uaccess::{UserSlice, UserSliceReader};
use kernel::{bindings, error::to_result, prelude::*};
use lrng_core::EntropyBits;

use super::{system, transfer, Origin};
use crate::generator::Generator;

const TYPE: u32 = b'R' as u32;
const RNDGETENTCNT: u32 = _IOR::<c_int>(TYPE, 0);
const RNDADDTOENTCNT: u32 = _IOW::<c_int>(TYPE, 1);
const RNDADDENTROPY: u32 = _IOW::<PoolInfo>(TYPE, 3);
const RNDZAPENTCNT: u32 = _IO(TYPE, 4);
const RNDCLEARPOOL: u32 = _IO(TYPE, 6);
const RNDRESEEDCRNG: u32 = _IO(TYPE, 7);

/// The head of `struct rand_pool_info`: the claimed bits, and the length of the data that follows.
type PoolInfo = [c_int; 2];

pub(super) fn ioctl(
    generator: &Generator,
    origin: Origin,
    request: u32,
    argument: usize,
) -> Result {
    let user = |len| UserSlice::new(UserPtr::from_addr(argument), len);
    match request {
        RNDGETENTCNT => {
            let credit = match origin {
                Origin::Own => generator.available(),
                Origin::System => system::entropy_count(generator),
            };
            user(size_of::<c_int>()).writer().write(&credit.get())
        }
        RNDADDTOENTCNT => {
            require_admin()?;
            generator.add_credit(read_claim(&mut user(size_of::<c_int>()).reader())?);
            system::use_credit(generator);
            Ok(())
        }
        RNDADDENTROPY => {
            require_admin()?;
            let mut head = user(size_of::<PoolInfo>()).reader();
            let claimed = read_claim(&mut head)?;
            // A negative length is a huge one, as on `/dev/random`, and ends in a fault.
            let len = head.read::<c_int>()? as usize;
            let data = argument.wrapping_add(size_of::<PoolInfo>());
            add_entropy(generator, origin, data, len, claimed)?;
            system::use_credit(generator);
            Ok(())
        }
        RNDZAPENTCNT | RNDCLEARPOOL => {
            require_admin()?;
            if origin == Origin::Own {
                generator.void_pools();
            }
            Ok(())
        }
        RNDRESEEDCRNG => {
            require_admin()?;
            let ready = match origin {
                Origin::Own => generator.is_ready(),
                Origin::System => system::is_ready(),
            };
            if !ready {
                // Linux 7.2 has no constant for this error in Rust.
                return Err(Error::from_errno(-(bindings::ENODATA as c_int)));
            }
            generator.force_reseed()
        }
        _ => Err(EINVAL),
    }
}

fn require_admin() -> Result {
    // SAFETY: it looks only at the current task.
    let capable = unsafe { bindings::capable(bindings::CAP_SYS_ADMIN as c_int) };
    capable.then_some(()).ok_or(EPERM)
}

fn read_claim(reader: &mut UserSliceReader) -> Result<EntropyBits> {
    let bits = reader.read::<c_int>()?.try_into().map_err(|_| EINVAL)?;
    Ok(EntropyBits::new(bits))
}

fn add_entropy(
    generator: &Generator,
    origin: Origin,
    address: usize,
    len: usize,
    claimed: EntropyBits,
) -> Result {
    let mut iter = bindings::iov_iter::default();
    let direction = bindings::ITER_SOURCE as c_int;
    // SAFETY: it checks the user range, and writes to `iter` alone.
    to_result(unsafe { bindings::import_ubuf(direction, address as *mut c_void, len, &mut iter) })?;
    // SAFETY: `iter` is now a source, and is used in no other way.
    let data = unsafe { IovIterSource::from_raw(&mut iter) };
    transfer::write_credited(generator, origin, data, len, claimed)
}
