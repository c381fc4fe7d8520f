//! Time stamps of interrupts. The module records, and credits none, while its file is open.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, ensure};

use crate::progress;
use crate::values::Text;

/// The module's file, within debugfs.
pub(super) const STAMPS: &str = "lrng/raw_stamps";

pub(super) fn record(debugfs: &Path, len: usize) -> anyhow::Result<Vec<u64>> {
    let path = debugfs.join(STAMPS);
    let name = path.display().to_string();
    let file = File::open(&path).map_err(explain);
    let file = file.with_context(|| format!("cannot open {name}"))?;

    let progress = progress::bar("waiting for interrupts", len);
    progress.tick();
    let lines = progress.wrap_iter(Text::stamps(file).take(len));
    let stamps: Vec<u64> = lines.collect::<anyhow::Result<_>>().map_err(|error| {
        match error.downcast_ref().and_then(io::Error::raw_os_error) {
            Some(libc::EOVERFLOW) => anyhow::anyhow!(
                "{name}: interrupts came faster than they were read, which left a gap"
            ),
            _ => error.context(name.clone()),
        }
    })?;
    ensure!(
        stamps.len() == len,
        "{name} ended after {} of {len} stamps",
        stamps.len()
    );
    Ok(stamps)
}

fn explain(error: io::Error) -> anyhow::Error {
    let cause = match error.kind() {
        ErrorKind::NotFound => {
            "it needs debugfs mounted, and the module built with its debugfs files"
        }
        ErrorKind::PermissionDenied => "only root may read it",
        ErrorKind::ResourceBusy => "it takes one reader at a time",
        _ => return error.into(),
    };
    anyhow::Error::new(error).context(cause)
}
