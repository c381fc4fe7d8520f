//! `OSSL_PARAM`: a list of named values, in which the asker owns the room for each answer.

#![allow(unsafe_code)]

use core::ffi::{CStr, c_char, c_uint, c_void};
use core::{iter, ptr};

/// The data types of OSSL_PARAM(3) that are used here.
pub const INTEGER: c_uint = 1;
pub const UNSIGNED: c_uint = 2;
pub const STRING: c_uint = 4;
pub const STRING_POINTER: c_uint = 6;

/// One entry of a list.
///
/// # Invariants
///
/// `key` is a C string, except in the last entry. `data` is null or writable: for a pointer if the
/// type is [`STRING_POINTER`], and otherwise for `size` bytes.
#[repr(C)]
pub struct Param {
    key: *const c_char,
    data_type: c_uint,
    data: *mut c_void,
    size: usize,
    returned: usize,
}

// SAFETY: `data` is written only through `&mut self`, and the key never is.
unsafe impl Sync for Param {}

impl Param {
    pub const END: Self = Self {
        key: ptr::null(),
        ..Self::offer(c"", 0)
    };

    /// An entry that only describes a value which can be asked for.
    pub const fn offer(key: &'static CStr, data_type: c_uint) -> Self {
        // SAFETY: the data is null.
        unsafe { Self::ask(key, data_type, ptr::null_mut::<()>()) }
    }

    /// An entry that asks for a value to be written to `answer`.
    ///
    /// # Safety
    ///
    /// `answer` is null, or suits `data_type` and outlives the entry's use.
    pub const unsafe fn ask<T>(key: &'static CStr, data_type: c_uint, answer: *mut T) -> Self {
        Self {
            key: key.as_ptr(),
            data_type,
            data: answer.cast(),
            size: size_of::<T>(),
            returned: usize::MAX,
        }
    }

    /// The entries of a list, each with its key.
    ///
    /// # Safety
    ///
    /// `list` is null, or a list that nothing else uses during `'a`.
    #[inline]
    pub unsafe fn entries<'a>(
        mut list: *mut Self,
    ) -> impl Iterator<Item = (&'a [u8], &'a mut Self)> {
        iter::from_fn(move || {
            // SAFETY: passed on to the caller. No entry past the last is read.
            unsafe {
                let entry = list.as_mut().filter(|entry| !entry.key.is_null())?;
                list = list.add(1);
                Some((CStr::from_ptr(entry.key).to_bytes(), entry))
            }
        })
    }

    /// Answers with a number, and returns whether the asker's type holds it.
    #[inline]
    pub fn set_number(&mut self, value: u32) -> bool {
        match (self.data_type, self.size) {
            (INTEGER | UNSIGNED, _) if self.data.is_null() => {
                self.returned = size_of::<u32>();
                true
            }
            (INTEGER | UNSIGNED, 8) => self.set_integer::<u64>(value),
            (UNSIGNED, 4) => self.set_integer::<u32>(value),
            (INTEGER, 4) => self.set_integer::<i32>(value),
            (UNSIGNED, 2) => self.set_integer::<u16>(value),
            (INTEGER, 2) => self.set_integer::<i16>(value),
            (UNSIGNED, 1) => self.set_integer::<u8>(value),
            (INTEGER, 1) => self.set_integer::<i8>(value),
            _ => false,
        }
    }

    #[inline]
    fn set_integer<T: TryFrom<u32>>(&mut self, value: u32) -> bool {
        self.returned = size_of::<T>();
        // SAFETY: `set_number` has checked that `data` is not null, and has the size of a `T`.
        let write = |value| unsafe { self.data.cast::<T>().write_unaligned(value) };
        T::try_from(value).map(write).is_ok()
    }

    /// Answers with a copy of `text`, and returns whether the asker left room for it.
    pub fn set_text(&mut self, text: &str) -> bool {
        if self.data_type != STRING {
            return false;
        }
        self.returned = text.len();
        let data = self.data.cast::<u8>();
        if data.is_null() || self.size < text.len() {
            return data.is_null();
        }
        // SAFETY: `data` has `size` bytes, and no more than that are written.
        unsafe {
            data.copy_from_nonoverlapping(text.as_ptr(), text.len());
            if self.size > text.len() {
                data.add(text.len()).write(0);
            }
        }
        true
    }

    /// Answers with the address of `text`, and returns whether that is what was asked for.
    pub fn set_pointer(&mut self, text: &'static CStr) -> bool {
        if self.data_type != STRING_POINTER {
            return false;
        }
        self.returned = text.count_bytes();
        if !self.data.is_null() {
            // SAFETY: with this type, `data` has room for a pointer.
            unsafe {
                self.data
                    .cast::<*const c_char>()
                    .write_unaligned(text.as_ptr())
            };
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer<T: Default>(data_type: c_uint, set: impl Fn(&mut Param) -> bool) -> Option<T> {
        let mut room = T::default();
        // SAFETY: the room outlives the entry.
        let fits = set(&mut unsafe { Param::ask(c"key", data_type, &raw mut room) });
        fits.then_some(room)
    }

    #[test]
    fn a_number_is_given_whole_or_refused() {
        let number = |value| move |param: &mut Param| param.set_number(value);
        assert_eq!(answer(INTEGER, number(u32::MAX)), Some(0xffff_ffff_i64));
        assert_eq!(answer(UNSIGNED, number(u32::MAX)), Some(u32::MAX));
        assert_eq!(answer::<i32>(INTEGER, number(u32::MAX)), None);
        assert_eq!(answer(UNSIGNED, number(256)), Some(256_u16));
        assert_eq!(answer::<u8>(UNSIGNED, number(256)), None);
        assert_eq!(answer::<u64>(STRING, number(1)), None);
    }

    #[test]
    fn text_is_given_whole_or_refused() {
        let text = |param: &mut Param| param.set_text("abc");
        assert_eq!(answer(STRING, text), Some(*b"abc\0"));
        assert_eq!(answer(STRING, text), Some(*b"abc"));
        assert_eq!(answer::<[u8; 2]>(STRING, text), None);
        assert_eq!(answer::<u64>(STRING_POINTER, text), None);
    }
}
