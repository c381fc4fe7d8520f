//! Time stamps of the jitter source.

use std::io::Cursor;

use anyhow::ensure;
use lrng::raw::JitterRecorder;

use super::restarts;
use crate::progress;
use crate::values::Text;

/// Stamps that are taken without a pause: about two first seeds' worth.
///
/// When a health failure lengthens the workload, only the current stretch starts over. The earlier
/// ones stay, because the pool would have been credited for them.
const STRETCH: usize = 4096;

pub struct Recording {
    pub stamps: Vec<u64>,
    /// Memory writes in each sample, at the end.
    pub workload: u32,
    /// What the health tests found, if anything.
    pub warning: Option<String>,
}

pub fn record(len: usize) -> anyhow::Result<Recording> {
    let progress = progress::bar("recording", len);
    // Not zeros, whose pages would first be touched in mid-recording and add noise of their own.
    let mut stamps = vec![u64::MAX; len];
    let mut recorder = JitterRecorder::new();
    for stretch in stamps.chunks_mut(STRETCH) {
        ensure!(
            recorder.record(stretch) == stretch.len(),
            "the jitter source is too slow to record: a sample takes over a millisecond"
        );
        progress.inc(stretch.len() as u64);
    }
    let (workload, failures) = (recorder.workload(), recorder.failures());
    let warning = recorder.last_failure().map(|last| {
        format!(
            "health failures while recording: {failures}, ending with a workload of {workload} \
             writes; the last: {last}"
        )
    });
    Ok(Recording {
        stamps,
        workload,
        warning,
    })
}

/// The first `len` stamps of each of `restarts` new processes.
pub fn record_restarts(restarts: usize, len: usize) -> anyhow::Result<Vec<u64>> {
    restarts::gather(restarts, len, "--stamps", |text| {
        Text::stamps(Cursor::new(text)).collect()
    })
}
