//! OpenSSL 3's Hash_DRBG and HMAC_DRBG, which the `openssl` crate links but does not wrap.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use lrng::DrngKind;

const STRENGTH: c_uint = 256;

/// `OSSL_PARAM`.
#[repr(C)]
struct Param {
    key: *const c_char,
    data_type: c_uint,
    data: *mut c_void,
    data_size: usize,
    return_size: usize,
}

unsafe extern "C" {
    fn OSSL_PARAM_construct_utf8_string(
        key: *const c_char,
        text: *const c_char,
        len: usize,
    ) -> Param;
    fn OSSL_PARAM_construct_uint(key: *const c_char, value: *mut c_uint) -> Param;
    safe fn OSSL_PARAM_construct_end() -> Param;
    fn EVP_RAND_fetch(
        library: *mut c_void,
        name: *const c_char,
        query: *const c_char,
    ) -> *mut c_void;
    fn EVP_RAND_free(algorithm: *mut c_void);
    fn EVP_RAND_CTX_new(algorithm: *mut c_void, parent: *mut c_void) -> *mut c_void;
    fn EVP_RAND_CTX_free(context: *mut c_void);
    fn EVP_RAND_instantiate(
        context: *mut c_void,
        strength: c_uint,
        prediction_resistance: c_int,
        personalization: *const u8,
        personalization_len: usize,
        params: *const Param,
    ) -> c_int;
    fn EVP_RAND_generate(
        context: *mut c_void,
        out: *mut u8,
        len: usize,
        strength: c_uint,
        prediction_resistance: c_int,
        additional: *const u8,
        additional_len: usize,
    ) -> c_int;
}

/// An instantiated `EVP_RAND_CTX` at its fastest: it takes no lock and never reseeds.
pub(crate) struct Drbg(*mut c_void);

impl Drbg {
    pub(crate) fn new(kind: DrngKind) -> Self {
        let (algorithm, digest) = match kind {
            DrngKind::HashSha256 => (c"HASH-DRBG", c"SHA256"),
            DrngKind::HashSha512 => (c"HASH-DRBG", c"SHA512"),
            DrngKind::HmacSha256 => (c"HMAC-DRBG", c"SHA256"),
            DrngKind::HmacSha512 => (c"HMAC-DRBG", c"SHA512"),
            _ => panic!("{kind} is not built on a hash"),
        };
        openssl::init();
        let mut never = 0;
        // SAFETY: the declarations are those of `evp.h` and `params.h`. The list of parameters is
        // terminated, and what it points to outlives the call, which only reads it. The context
        // holds its own reference to the algorithm.
        unsafe {
            let text = |key: &CStr, text: &'static CStr| {
                OSSL_PARAM_construct_utf8_string(key.as_ptr(), text.as_ptr(), 0)
            };
            let params = [
                text(c"digest", digest),
                text(c"mac", c"HMAC"),
                OSSL_PARAM_construct_uint(c"reseed_requests".as_ptr(), &raw mut never),
                OSSL_PARAM_construct_uint(c"reseed_time_interval".as_ptr(), &raw mut never),
                OSSL_PARAM_construct_end(),
            ];
            let algorithm = EVP_RAND_fetch(null_mut(), algorithm.as_ptr(), null());
            let context = EVP_RAND_CTX_new(algorithm, null_mut());
            EVP_RAND_free(algorithm);
            assert!(!context.is_null(), "OpenSSL has no {kind}");
            let done = EVP_RAND_instantiate(context, STRENGTH, 0, null(), 0, params.as_ptr());
            assert_eq!(done, 1, "OpenSSL cannot instantiate {kind}");
            Self(context)
        }
    }

    pub(crate) fn generate(&mut self, out: &mut [u8]) {
        let (start, len) = (out.as_mut_ptr(), out.len());
        // SAFETY: the context is live, and `out` has room for `len` bytes.
        let done = unsafe { EVP_RAND_generate(self.0, start, len, STRENGTH, 0, null(), 0) };
        assert_eq!(done, 1, "OpenSSL refused a request");
    }
}

impl Drop for Drbg {
    fn drop(&mut self) {
        // SAFETY: `new` made the context, and nothing else holds it.
        unsafe { EVP_RAND_CTX_free(self.0) }
    }
}
