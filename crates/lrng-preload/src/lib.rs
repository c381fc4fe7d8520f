//! The C library's random calls, served by lrng under `LD_PRELOAD`. Linux only.
//! This crate promises no Rust API.
//!
//! A program that calls these expects no buffer that a snapshot could repeat, so none is used.
//! Nor does it expect lrng's failures, so the kernel serves any call that lrng cannot, unless the
//! user has chosen a [`profile`] that does not trust the kernel.
//! A call that succeeds leaves `errno` as it was. Every function is `extern "C"`, so a panic
//! aborts and never unwinds into the caller.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

mod arc4random;
mod getrandom;
mod kernel;
mod profile;
