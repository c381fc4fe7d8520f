//! The module's lock-free parts, compiled for the host. Loom runs each test in every order of
//! events that the memory model allows.

mod generations;
mod rings;

// The kernel's own rustfmt formats these, and the module uses more of them than the tests do.
#[rustfmt::skip]
#[allow(dead_code)]
#[path = "../../../../kmod/src/generator/instance.rs"]
mod instance;
#[rustfmt::skip]
#[path = "../../../../kmod/src/noise/ring.rs"]
mod ring;

/// What those files need of `kmod/src/os`.
mod os {
    pub use loom::sync::atomic;

    /// The clock stands still.
    pub fn now() -> std::time::Duration {
        std::time::Duration::from_secs(1)
    }
}
