//! Shares entropy among virtual machines, so that a greedy guest cannot starve the others.
//!
//! The design is Peter Krempa's virtentropyd (2013).
//!
//! **This crate promises no Rust API.** It is the body of `lrng serve`: what is public here is so
//! for the `lrng` command alone, and can change in any release.
//!
//! ```text
//! generator, device   thread   ready     shaper: whose   event     EGD over a
//! or EGD server     ---------> bytes ---> turn is it? ---> loop ---> socket per guest
//! ```
//!
//! One thread owns every socket and every shaper, and never waits for a peer or a source. A guest
//! is throttled by delay alone: QEMU copes with neither a short reply nor a hang-up.

#![cfg(target_os = "linux")]
#![forbid(unsafe_code)]
#![warn(unreachable_pub)]

mod address;
mod config;
pub mod control;
mod descriptors;
mod files;
pub mod libvirt;
pub mod logging;
mod metrics;
mod net;
mod protocol;
pub mod report;
mod server;
mod shaper;
mod source;

pub use address::{Address, Endpoint};
pub use config::Config;
pub use net::Mode;
pub use server::{Handle, Server};
pub use source::{Batch, Origin, Outside, Stall};
