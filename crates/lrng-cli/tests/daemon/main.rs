//! `lrng serve` and `lrng pool` as processes. `cargo xtask kmod test` has `feed` and `monitor`,
//! which need a kernel of their own.

#![cfg(target_os = "linux")]

mod check;
mod formats;
mod hook;
mod limits;
mod log;
mod monitoring;
mod outside;
mod pool;
mod process;
mod serve;
