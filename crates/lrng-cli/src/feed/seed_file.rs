//! The file that carries a seed from one boot to the next.
//!
//! The old content seeds a DRNG. Its first output replaces the file, and only once that is on the
//! disk is more of it handed out. So a crash never has a seed used twice, and the new file tells
//! nothing about what was used.
//!
//! Whoever knew the old file can work out the new one. So the successor of a file that was not
//! private is marked by its mode, and earns no credit until the source has replaced it.

use std::fs::{File, Metadata, Permissions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use lrng_core::drng::{ChaCha20Drng, Drng};
use lrng_core::{HashKind, Hasher};
use zeroize::Zeroizing;

use crate::interrupt;
use crate::output::{Draft, PRIVATE};

const LEN: usize = 64;

/// A mode that does not count as private, though it lets nobody else read or write.
const EXPOSED: u32 = 0o610;

/// Gathers the input of a [`Stream`].
pub(super) struct Seed(Hasher);

impl Seed {
    pub(super) fn new() -> Self {
        Self(Hasher::new(HashKind::Sha512))
    }

    pub(super) fn absorb(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub(super) fn stream(&mut self) -> Result<Stream> {
        let mut stream = Stream(Box::new(ChaCha20Drng::new()));
        stream.0.seed(self.0.finish(&mut Zeroizing::new([0; _])))?;
        Ok(stream)
    }
}

/// Seeds of which none reveals another.
pub(super) struct Stream(Box<ChaCha20Drng>);

impl Stream {
    pub(super) fn next(&mut self) -> Result<Zeroizing<Vec<u8>>> {
        let mut bytes = Zeroizing::new(vec![0; LEN]);
        self.0.generate(&mut bytes, &[])?;
        Ok(bytes)
    }
}

/// A seed file that no other feeder touches until this is dropped.
pub(super) struct SeedFile {
    path: PathBuf,
    /// The lock is on the directory, since the file itself is replaced.
    dir: File,
}

impl SeedFile {
    pub(super) fn lock(path: &Path) -> Result<Self> {
        let lock = || {
            // Replacing a link would leave the used seed where the link led.
            let path = match path.canonicalize() {
                Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(path)?,
                resolved => resolved?,
            };
            let dir = File::open(path.parent().context("it is no file")?)?;
            dir.lock()?;
            anyhow::Ok(Self { path, dir })
        };
        lock().with_context(|| format!("cannot use the seed file {path:?}"))
    }

    /// Replaces the saved seed, and then returns a stream from it, if there was one.
    pub(super) fn take(&self, is_credited: bool) -> Result<Option<Stream>> {
        let saved = self.read(is_credited);
        let Some((mut seed, is_private)) =
            saved.with_context(|| format!("cannot use the seed file {:?}", self.path))?
        else {
            return Ok(None);
        };
        // It costs nothing, and sets apart the boots from one disk image.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        seed.absorb(&now.as_nanos().to_le_bytes());
        let mut stream = seed.stream()?;
        self.save(&mut stream, is_private)?;
        Ok(Some(stream))
    }

    /// The saved seed, and whether it is private.
    fn read(&self, is_credited: bool) -> Result<Option<(Seed, bool)>> {
        let mut file = match File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(&self.path)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is no regular file");
        // Tools that prepare disk images leave such files empty.
        if metadata.len() == 0 {
            return Ok(None);
        }
        ensure!(
            metadata.len() == LEN as u64,
            "it has {} bytes, and ours have {LEN}",
            metadata.len()
        );
        let is_private = is_private(&metadata);
        ensure!(
            is_private || !is_credited,
            "others can know its content, so it earns no credit: remove it"
        );

        let (mut bytes, mut seed) = (Zeroizing::new([0; LEN]), Seed::new());
        file.read_exact(&mut *bytes)?;
        seed.absorb(&*bytes);
        Ok(Some((seed, is_private)))
    }

    /// Saves a seed that comes from the source.
    pub(super) fn replace(&self, stream: &mut Stream) -> Result<()> {
        self.save(stream, true)
    }

    /// Saves the next seed of `stream`, and returns once that is on the disk.
    fn save(&self, stream: &mut Stream, is_secret: bool) -> Result<()> {
        let mut write = || {
            let new = Draft::beside(&self.path, PRIVATE, true)?;
            if !is_secret && is_private(&new.file().metadata()?) {
                (new.file()).set_permissions(Permissions::from_mode(EXPOSED))?;
            }
            (&new).write_all(&stream.next()?)?;
            new.file().sync_all()?;
            new.commit(&interrupt::hold()?)?;
            // A commit excuses a file system that cannot sync a directory. A seed must not.
            anyhow::Ok(self.dir.sync_all()?)
        };
        write().with_context(|| format!("cannot replace the seed file {:?}", self.path))
    }
}

fn is_private(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o077 == 0
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    fn saved(content: &[u8]) -> (tempfile::TempDir, PathBuf) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("seed");
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
        (dir, path)
    }

    fn take(path: &Path, is_credited: bool) -> Result<Option<Stream>> {
        SeedFile::lock(path)?.take(is_credited)
    }

    #[test]
    fn the_file_is_replaced_before_a_seed_is_given_and_through_a_link_too() {
        let (dir, path) = saved(&[7; LEN]);
        let link = dir.path().join("link");
        symlink(&path, &link).unwrap();
        let mut seen = vec![vec![7; LEN]];
        for name in [&path, &link] {
            let mut stream = take(name, false).unwrap().unwrap();
            for bytes in [fs::read(&path).unwrap(), stream.next().unwrap().to_vec()] {
                assert!(bytes.len() == LEN && !seen.contains(&bytes));
                seen.push(bytes);
            }
        }
    }

    #[test]
    fn what_comes_from_an_exposed_file_earns_no_credit_until_the_source_replaces_it() {
        let (_dir, path) = saved(&[7; LEN]);
        let mode = || fs::metadata(&path).unwrap().mode() & 0o777;
        for _ in 0..2 {
            assert!(take(&path, false).unwrap().is_some());
            assert!(take(&path, true).is_err());
            assert_eq!(mode() & 0o066, 0);
        }
        let mut fresh = Seed::new().stream().unwrap();
        SeedFile::lock(&path).unwrap().replace(&mut fresh).unwrap();
        for is_credited in [false, true, true] {
            assert!(take(&path, is_credited).unwrap().is_some());
            assert_eq!(mode(), 0o600);
        }
    }

    #[test]
    fn an_empty_or_absent_file_gives_no_seed_and_stays_so() {
        let (dir, path) = saved(&[]);
        assert!(take(&path, true).unwrap().is_none());
        assert!(take(&dir.path().join("absent"), true).unwrap().is_none());
        assert_eq!(
            (
                fs::read(path).unwrap().len(),
                dir.path().read_dir().unwrap().count()
            ),
            (0, 1)
        );
    }

    #[test]
    fn a_foreign_or_exposed_file_is_refused_and_kept() {
        for (content, cause) in [(&b"precious"[..], "has 8 bytes"), (&[7; LEN], "others can")] {
            let (_dir, path) = saved(content);
            let error = format!("{:#}", take(&path, true).err().unwrap());
            assert!(error.contains(cause), "{error}");
            assert_eq!(fs::read(path).unwrap(), content);
        }
    }
}
