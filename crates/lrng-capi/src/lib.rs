//! The functions of `include/lrng.h`, which is their documentation. This crate promises no
//! Rust API.
//!
//! They only translate. All are `extern "C"`, so a panic prints its cause and aborts, and never
//! unwinds into the caller. Their names begin with `lrng_`, which no other library's do.

#![allow(unsafe_code)]

mod below;
mod code;
mod control;
mod draw;
mod status;
