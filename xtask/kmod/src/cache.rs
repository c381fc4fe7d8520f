//! Downloads, the toolchain and kernel trees, kept outside the checkout and shared by all checkouts.
//!
//! Each is a *stage*: a directory, a log, a lock, and a stamp that is written last and holds the
//! recipe. A stage without the right stamp was interrupted or is out of date, and starts again from
//! an empty directory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, io};

use anyhow::{Context, Result, anyhow};

use super::host;

/// How much of a failed stage's log the error shows.
const LOG_TAIL_LINES: usize = 30;

/// The cache directory.
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// Opens `lrng/kmod` in the user's cache directory.
    pub fn open() -> Result<Self> {
        let base = env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute())
            .or_else(|| Some(env::home_dir()?.join(".cache")))
            .context("no home directory: set XDG_CACHE_HOME")?;
        Self::at(base.join("lrng/kmod"))
    }

    /// Opens a cache in another directory.
    pub fn at(root: PathBuf) -> Result<Self> {
        fs::create_dir_all(&root).with_context(|| format!("cannot create {}", root.display()))?;
        Ok(Self { root })
    }

    /// The directory that holds every stage.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the directory of the stage `name`, after running `make` on it unless it is complete.
    pub fn stage(
        &self,
        name: &str,
        recipe: &str,
        make: impl FnOnce(&Path, &File) -> Result<()>,
    ) -> Result<PathBuf> {
        let dir = self.root.join(name);
        let [stamp, log] = ["done", "log"].map(|kind| self.root.join(format!("{name}.{kind}")));
        let _lock = lock(&self.root.join(format!("{name}.lock")))?;
        if dir.is_dir() && fs::read_to_string(&stamp).is_ok_and(|made| made == recipe) {
            return Ok(dir);
        }

        eprintln!("preparing {name}, once (log: {})", log.display());
        let start = Instant::now();
        match fs::remove_file(&stamp) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => host::empty_dir(&dir)?,
        }
        make(&dir, &File::create(&log)?)
            .map_err(|error| anyhow!("{}\ncannot prepare {name}: {error:#}", tail(&log)))?;
        fs::write(&stamp, recipe)?;
        eprintln!("prepared {name} in {} s", start.elapsed().as_secs());
        Ok(dir)
    }
}

/// Holds `path` against other runs of the xtask until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
    if file.try_lock().is_err() {
        eprintln!("waiting for another run that holds {}", path.display());
        file.lock()?;
    }
    Ok(file)
}

fn tail(log: &Path) -> String {
    let text = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use anyhow::bail;

    use super::*;

    fn touch(name: &'static str) -> impl FnOnce(&Path, &File) -> Result<()> {
        move |dir, _| Ok(fs::write(dir.join(name), "")?)
    }

    #[test]
    fn a_stage_runs_again_only_for_a_new_recipe() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let cache = Cache::at(scratch.path().into())?;
        let dir = cache.stage("linux-7.3", "a", touch("first"))?;
        cache.stage("linux-7.3", "a", touch("second"))?;
        assert!(dir.join("first").exists() && !dir.join("second").exists());
        cache.stage("linux-7.3", "b", touch("third"))?;
        assert!(!dir.join("first").exists() && dir.join("third").exists());
        Ok(())
    }

    #[test]
    fn a_failed_stage_shows_its_log_and_is_never_taken_for_complete() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let cache = Cache::at(scratch.path().into())?;
        cache.stage("s", "old", touch("whole"))?;
        let failure = cache.stage("s", "new", |dir, mut log| {
            fs::write(dir.join("half"), "")?;
            writeln!(log, "disk full")?;
            bail!("make failed")
        });
        let message = failure.unwrap_err().to_string();
        assert_eq!(message, "disk full\ncannot prepare s: make failed");

        let dir = cache.stage("s", "old", touch("again"))?;
        assert!(dir.join("again").exists() && !dir.join("half").exists());
        Ok(())
    }
}
