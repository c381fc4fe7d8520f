//! Tries a source again after an error.

use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};

use super::source::Source;

const PAUSE: Duration = Duration::from_secs(1);

/// Repeats `attempt` until it succeeds, `waits` declines its error, or the source fails permanently.
/// Each new error is logged once, and so is the recovery.
pub(super) fn retry(
    source: &mut Source,
    waits: impl Fn(&Error) -> bool,
    mut attempt: impl FnMut(&mut Source) -> Result<()>,
) -> Result<()> {
    let mut reported = None;
    while let Err(error) = attempt(source) {
        if source.has_failed() || !waits(&error) {
            return Err(error);
        }
        let message = format!("{error:#}");
        if reported.as_ref() != Some(&message) {
            log::warn!("{}", reported.insert(message));
        }
        thread::sleep(PAUSE);
    }
    if reported.is_some() {
        log::info!("{source} works again");
    }
    Ok(())
}
