//! An ordinary user's process that lives through a snapshot, with no counter to tell it so.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use lrng::Config;
use rand::Rng;

/// Fills the buffer of `lrng::rng()`, waits for a word in `go`, and writes its next bytes to
/// `drawn`. A `blind` process does not watch the kernel's reseeds.
pub fn await_restore(go: &Path, drawn: &Path, blind: bool) -> Result<()> {
    if blind {
        lrng::init(Config::new().without_snapshot_counter())?;
    }
    lrng::rng().next_u64();
    let status = lrng::status();
    ensure!(status.snapshot_counter.is_none(), "there is a counter");
    ensure!(status.watches_kernel_reseeds != blind, "{status:?}");
    println!("waiting");

    fs::read(go)?;
    let mut bytes = [0; 16];
    lrng::rng().fill_bytes(&mut bytes);
    Ok(fs::write(drawn, hex::encode(bytes))?)
}
