// SPDX-License-Identifier: GPL-2.0

//! Moving bytes between the generator and user memory. No lock is held while user memory is touched.

use kernel::iov::{IovIterDest, IovIterSource};
use kernel::prelude::*;
use lrng_core::drng::MAX_REQUEST;
use lrng_core::{Condenser, EntropyBits, HashKind};
use zeroize::Zeroizing;

use super::{system, Origin};
use crate::generator::{Generator, Quality, Wait};
use crate::os;
use crate::os::memory::{erase, scrubbed, zeroed_without_waiting, DEEP};

/// Transfers up to this size go through the stack.
const SMALL: usize = 256;

/// Reads up to this size take a shorter path, since most are for one key.
const KEY_SIZED: usize = 64;

/// Serves a read. As on `/dev/random`, a fault or a signal after the first byte makes it short.
pub(super) fn read(
    generator: &Generator,
    to: &mut IovIterDest<'_>,
    quality: Quality,
) -> Result<usize> {
    if (1..=KEY_SIZED).contains(&to.len()) && !matches!(quality, Quality::Fresh(_)) {
        let mut buffer = [0; KEY_SIZED];
        let len = generator.read(&mut buffer[..to.len()], quality);
        let copied = len.map(|len| to.copy_to_iter(&buffer[..len]));
        erase(&mut buffer);
        return copied.and_then(|copied| if copied > 0 { Ok(copied) } else { Err(EFAULT) });
    }
    read_in_parts(generator, to, quality)
}

#[inline(never)]
fn read_in_parts(
    generator: &Generator,
    to: &mut IovIterDest<'_>,
    mut quality: Quality,
) -> Result<usize> {
    if let Quality::Seeded(wait) | Quality::Fresh(wait) = quality {
        if to.is_empty() {
            generator.await_seed(wait)?;
        }
    }
    in_parts(to.len(), |buffer| {
        let len = generator.read(buffer, quality)?;
        // With bytes to show, a lost seed ends the read. Fresh seeds are worth waiting for.
        if let Quality::Seeded(wait) = &mut quality {
            *wait = Wait::Never;
        }
        Ok((to.copy_to_iter(&buffer[..len]), len))
    })
}

/// Mixes in what was written, uncredited.
pub(super) fn write(
    generator: &Generator,
    origin: Origin,
    from: &mut IovIterSource<'_>,
) -> Result<usize> {
    in_parts(from.len(), |buffer| {
        let copied = take(origin, from, buffer);
        if copied > 0 {
            generator.add_entropy(&buffer[..copied], EntropyBits::ZERO);
        }
        Ok((copied, buffer.len()))
    })
}

/// Mixes in `len` bytes with `claimed` credit, or fails with `EFAULT` and credits nothing.
///
/// The data is condensed first, and enters the pool in one piece with its credit. Part by part it
/// could reach a DRNG before the credit came, and be spent twice.
pub(super) fn write_credited(
    generator: &Generator,
    origin: Origin,
    from: &mut IovIterSource<'_>,
    len: usize,
    claimed: EntropyBits,
) -> Result {
    scrubbed::<DEEP, _>(|| {
        let mut data = Condenser::new(HashKind::Sha512);
        let written = in_parts(from.len(), |buffer| {
            let copied = take(origin, from, buffer);
            data.add_entropy(&buffer[..copied], EntropyBits::ZERO);
            Ok((copied, buffer.len()))
        })?;
        if written != len {
            return Err(EFAULT);
        }
        let mut digest = Zeroizing::new([0; 64]);
        data.add_credit(claimed);
        let (digest, credit) = data.finish(&mut digest);
        generator.add_entropy(digest, credit);
        Ok(())
    })
}

/// Copies what was written into `buffer`, and returns its length.
fn take(origin: Origin, from: &mut IovIterSource<'_>, buffer: &mut [u8]) -> usize {
    let copied = from.copy_from_iter(buffer);
    if origin == Origin::System {
        system::share_with_stock(&buffer[..copied]);
    }
    copied
}

/// Calls `step` with a buffer until `total` bytes have moved. It returns how many it moved, and how
/// many it meant to.
fn in_parts(
    total: usize,
    mut step: impl FnMut(&mut [u8]) -> Result<(usize, usize)>,
) -> Result<usize> {
    // `getrandom(2)` never fails for want of memory, and neither does this: the parts get smaller.
    let mut large = (total > SMALL).then(|| zeroed_without_waiting(total.min(MAX_REQUEST)));
    let mut small;
    let buffer = match &mut large {
        Some(Ok(large)) => &mut large[..],
        _ => {
            small = [0; SMALL];
            &mut small[..total.min(SMALL)]
        }
    };

    let mut done = 0;
    let mut ending = Ok(());
    while done < total && ending.is_ok() {
        let len = buffer.len().min(total - done);
        ending = step(&mut buffer[..len]).and_then(|(moved, meant)| {
            done += moved;
            if moved < meant {
                Err(EFAULT)
            } else if done < total && os::interrupted() {
                Err(ERESTARTSYS)
            } else {
                Ok(())
            }
        });
    }
    erase(buffer);
    if done > 0 {
        Ok(done)
    } else {
        ending.map(|()| 0)
    }
}
