//! What the daemon says of itself. `lrng pool --json` prints these types as they are.
//!
//! After an upgrade, a new `lrng pool` reads an old daemon's report. So a field that is added needs
//! `#[serde(default)]`.

use serde::{Deserialize, Serialize};

use crate::{Address, Endpoint};

/// The daemon's state at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// Every pool, in the file's order.
    pub pools: Vec<Pool>,
    /// The attached guests that the daemon remembers but cannot serve, by name.
    #[serde(default)]
    pub unserved_guests: Vec<UnservedGuest>,
    /// Where the metrics are served, if they are.
    #[serde(default)]
    pub metrics_address: Option<Address>,
    /// When the configuration in force was read, in seconds since 1970.
    #[serde(default)]
    pub loaded_at: Option<u64>,
    /// Why the last reload was refused, if it was.
    #[serde(default)]
    pub reload_problem: Option<String>,
    /// Log lines that were dropped because standard error did not take them.
    #[serde(default)]
    pub dropped_log_lines: u64,
}

impl Report {
    /// The guest of this name.
    pub fn guest(&self, name: &str) -> Option<&Guest> {
        let mut guests = self.pools.iter().flat_map(|pool| &pool.guests);
        guests.find(|guest| guest.name == name)
    }

    /// The figures in Prometheus's text format.
    pub fn metrics(&self) -> anyhow::Result<String> {
        let mut text = Vec::new();
        crate::metrics::write(self, &mut text)?;
        Ok(String::from_utf8(text)?)
    }
}

/// A source and those who share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pool {
    /// Its name.
    pub name: String,
    /// Its source, as the file would name it.
    pub source: String,
    /// Whether it serves an outside source's own bytes.
    pub passthrough: bool,
    /// False once it is stopped.
    pub running: bool,
    /// What is wrong with its source now.
    pub problem: Option<String>,
    /// Its limit in bytes a second.
    pub rate: Option<u64>,
    /// Bytes that are ready to be served.
    pub ready_bytes: u64,
    /// Bytes served to its guests, past and present.
    pub served_bytes: u64,
    /// Bytes of an outside source that passed the health tests since the pool started.
    pub source_bytes: u64,
    /// Failed health tests since the pool started.
    pub health_failures: u64,
    /// The time since its generator's last sufficient seed. A passthrough pool has no generator.
    #[serde(default)]
    pub seed_age_seconds: Option<f64>,
    /// Its generator's own sources, and its outside source. A stopped pool has none.
    #[serde(default)]
    pub sources: Vec<Source>,
    /// Its classes, in the file's order.
    pub classes: Vec<Class>,
    /// Its guests, by name.
    pub guests: Vec<Guest>,
}

/// One of a pool's sources of entropy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// `os`, `cpu`, `jitter` or `outside`.
    pub name: String,
    /// `starting`, `healthy` or `failed`.
    pub health: String,
    /// Its failures since the pool started.
    pub failures: u64,
}

impl Source {
    /// Whether it has failed, and has not recovered.
    pub fn has_failed(&self) -> bool {
        self.health == lrng_core::health::Health::Failed.name()
    }
}

/// An attached guest that does not fit the configuration, or whose socket cannot be opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnservedGuest {
    /// Its name.
    pub name: String,
    /// The pool that it asked for.
    pub pool: Option<String>,
    /// The class that it asked for.
    pub class: Option<String>,
    /// Why it is not served.
    pub problem: String,
}

/// A share of a pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Class {
    /// Its name.
    pub name: String,
    /// The class that it is part of.
    pub parent: Option<String>,
    /// Its guaranteed bytes a second.
    pub rate: u64,
    /// The most bytes a second that it can get.
    pub ceil: Option<u64>,
    /// Bytes served to it and its subclasses.
    pub served_bytes: u64,
}

/// Whoever is at the other end of one socket.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guest {
    /// Its name.
    pub name: String,
    /// Its class.
    pub class: Option<String>,
    /// Its socket.
    #[serde(flatten)]
    pub endpoint: Endpoint,
    /// Whether it gets bytes as it connects.
    pub qemu: bool,
    /// Whether the entropy that it claims is credited.
    pub trusted: bool,
    /// Whether it was attached, and so is not in the file.
    pub attached: bool,
    /// Why a new client cannot connect to it now.
    #[serde(default)]
    pub problem: Option<String>,
    /// Its open connections.
    pub connections: u64,
    /// Those of them with a request that waits.
    pub waiting_requests: u64,
    /// Its totals.
    #[serde(flatten)]
    pub totals: Totals,
}

/// What a guest has done since it was added.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// Connections made.
    pub connects: u64,
    /// Requests of any kind.
    pub requests: u64,
    /// Random bytes served.
    pub served_bytes: u64,
    /// The time that its requests spent in the queue.
    pub wait_seconds: f64,
    /// Bytes from it that were mixed in.
    pub added_bytes: u64,
    /// The entropy that it claimed for them, if it is trusted. What a pool cannot hold is lost.
    pub claimed_bits: u64,
    /// Connections that were closed for an unknown command.
    pub protocol_errors: u64,
}
