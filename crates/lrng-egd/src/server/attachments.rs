//! The attached guests, and the file that keeps them across a restart.
//!
//! The file is in the state directory if the daemon has one, and otherwise beside the control
//! socket. A daemon with a state directory also reads the file beside the control socket, and then
//! moves its guests.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::control::Attachment;
use crate::files;

/// More than 10,000 guests take, even with the longest names.
const MAX_FILE: u64 = 64 << 20;

/// Later versions must read this file, so a field that is added needs `#[serde(default)]`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Attachments {
    #[serde(skip)]
    file: Option<PathBuf>,
    /// A file beside the control socket whose guests have yet to be moved to `file`.
    #[serde(skip)]
    old_file: Option<PathBuf>,
    #[serde(rename = "guests")]
    pub list: Vec<Attachment>,
}

impl Attachments {
    /// Reads the files that belong to this control socket, and changes none of them.
    pub(super) fn load(control: Option<&Path>, state_dir: Option<&Path>) -> Result<Self> {
        let Some(control) = control else {
            ensure!(
                state_dir.is_none(),
                "a state directory holds attached guests, so it needs a control socket"
            );
            return Ok(Self::default());
        };
        let beside = std::path::absolute(control)?.with_extension("attached.json");
        let mut all = Self {
            list: read(&beside)?,
            file: Some(beside.clone()),
            old_file: None,
        };
        let Some(dir) = state_dir else {
            return Ok(all);
        };
        files::create_in(dir).context("cannot keep the attached guests")?;
        if is_same_dir(dir, parent(&beside)) {
            return Ok(all);
        }
        let name = beside
            .file_name()
            .context("the control socket has no name")?;
        let file = std::path::absolute(dir)?.join(name);
        // If both files exist, the one beside the control socket was written last: by a daemon that
        // ran without the state directory after the move.
        let mut kept = read(&file)?;
        let names: HashSet<_> = all.list.iter().map(|guest| &guest.name).collect();
        kept.retain(|guest| !names.contains(&guest.name));
        all.list.extend(kept);
        all.file = Some(file);
        if beside.exists() {
            files::check_removable(&beside)?;
            all.old_file = Some(beside);
        }
        Ok(all)
    }

    /// Moves the guests to the state directory. The old file must go before any command is taken,
    /// or a guest that was detached would come back from it.
    pub(super) fn migrate(&mut self) -> Result<()> {
        let Some(old) = self.old_file.take() else {
            return Ok(());
        };
        self.save_if(|| Ok(()))?;
        fs::remove_file(&old)
            .with_context(|| format!("cannot remove the old file of attached guests, {old:?}"))?;
        sync_directory_of(&old);
        log::info!("the attached guests were moved from {old:?} to the state directory");
        Ok(())
    }

    /// The same, less the guest of this name.
    pub(super) fn without(&self, name: &str) -> Self {
        let mut rest = self.clone();
        rest.list.retain(|attachment| attachment.name != name);
        rest
    }

    /// Whether there are guests whose file has been deleted.
    pub(super) fn is_lost(&self) -> bool {
        !self.list.is_empty() && self.file.as_ref().is_some_and(|file| !file.exists())
    }

    /// Writes a new file to the disk. If `confirm` then succeeds, replaces the old file in one step.
    pub(super) fn save_if(&self, confirm: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(file) = &self.file else {
            return confirm();
        };
        let failure = || format!("cannot save the attached guests in {file:?}");
        let write = || {
            let mut new = files::create_in(parent(file))?;
            new.write_all(&serde_json::to_vec_pretty(self)?)?;
            new.as_file().sync_all()?;
            anyhow::Ok(new)
        };
        let new = write().with_context(failure)?;
        confirm()?;
        let replaced = new.persist(file).map(drop).map_err(|failed| failed.error);
        replaced.with_context(failure)?;
        sync_directory_of(file);
        Ok(())
    }
}

/// The change has been made by now, so a failure cannot refuse it.
fn sync_directory_of(file: &Path) {
    if let Err(error) = File::open(parent(file)).and_then(|dir| dir.sync_all()) {
        log::warn!("a power cut may undo the change to {file:?}: {error}");
    }
}

/// The guests in `file`. One that is absent or empty has none.
fn read(file: &Path) -> Result<Vec<Attachment>> {
    let read = || {
        let found = match fs::metadata(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            found => found?,
        };
        ensure!(found.is_file(), "it is no regular file");
        ensure!(found.len() <= MAX_FILE, "it is larger than 64 MiB");
        let text = fs::read_to_string(file)?;
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            log::warn!("{file:?} is empty, so it holds no attached guests");
            return Ok(Vec::new());
        }
        Ok(serde_json::from_str::<Attachments>(text)?.list)
    };
    read().with_context(|| format!("cannot read the attached guests in {file:?}"))
}

fn parent(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

fn is_same_dir(a: &Path, b: &Path) -> bool {
    let inode = |dir| fs::metadata(dir).ok().map(|dir| (dir.dev(), dir.ino()));
    inode(a) == inode(b)
}
