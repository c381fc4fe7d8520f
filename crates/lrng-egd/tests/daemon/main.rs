//! A server in this process, and its clients on real sockets.

#![cfg(target_os = "linux")]

mod fairness;
mod faults;
mod harness;
mod management;
mod protocol;
mod sources;
mod state;
