//! An OpenSSL provider that serves random bytes from [`lrng::fill`]. Linux only. This crate
//! promises no Rust API.
//!
//! OpenSSL calls `OSSL_provider_init`, and from then on each side knows the other only by tables
//! of function pointers. So nothing here links libcrypto or needs its headers, and one build serves
//! every release from 3.0 on.
//!
//! | Module | Job |
//! | --- | --- |
//! | `provider` | The entry point, and what OpenSSL asks of a provider as a whole |
//! | `rand` | The calls of provider-rand(7), turned from pointers into slices |
//! | `generator` | What each of those calls asks of lrng. It has no `unsafe` |
//! | `settings` | The configuration file's settings, and starting lrng with them |
//! | `failure` | The causes that reach OpenSSL's error queue |
//! | `dispatch`, `param`, `upcalls` | OpenSSL's two table formats, and the functions that it lends |
//! | `lock` | The lock of a shared context |

#![cfg(target_os = "linux")]

mod dispatch;
mod failure;
mod generator;
mod lock;
mod param;
mod provider;
mod rand;
mod settings;
mod upcalls;
