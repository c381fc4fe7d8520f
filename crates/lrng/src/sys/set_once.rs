//! A value that is set once, with no lock that a fork could leave held.

use core::marker::PhantomData;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

/// A value that is set once, by one store, and then lives as long as the process.
pub(crate) struct SetOnce<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T: Send + Sync> SetOnce<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or a box that `set` has leaked, or a static.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Sets the value without allocating, unless there is one already.
    pub(crate) fn set_static(&self, value: &'static T) {
        let new = core::ptr::from_ref(value).cast_mut();
        _ = self.0.compare_exchange(null_mut(), new, AcqRel, Acquire);
    }

    /// Returns whether `value` was the first.
    pub(crate) fn set(&self, value: Box<T>) -> bool {
        let new = Box::into_raw(value);
        let race = self.0.compare_exchange(null_mut(), new, AcqRel, Acquire);
        if race.is_err() {
            // SAFETY: the pointer came from the box above, and was never shared.
            drop(unsafe { Box::from_raw(new) });
        }
        race.is_ok()
    }
}
