//! What a scenario works with: guests, and the count of checks.

use std::time::Instant;

use anyhow::Result;

use super::guest::{Extras, Guest};
use super::initramfs::Image;
use super::kernel::Kernel;

/// Runs checks and prints their results.
pub struct Bench<'a> {
    /// The kernel that the guests boot.
    pub kernel: &'a Kernel,
    /// What the guests boot.
    pub image: &'a Image,
    /// How often to restore each snapshot.
    pub restores: u32,
    /// A plain guest that checks share, since a boot takes longer than most of them.
    shared: Option<Guest>,
    passed: u32,
    failed: u32,
}

/// What a passed check has to say beside its name: nothing, or something that it measured.
pub trait Note {
    /// The text, which may be empty.
    fn text(self) -> String;
}

impl Note for () {
    fn text(self) -> String {
        String::new()
    }
}

impl Note for String {
    fn text(self) -> String {
        format!(": {self}")
    }
}

impl<'a> Bench<'a> {
    /// A bench with no guest yet.
    pub fn new(kernel: &'a Kernel, image: &'a Image, restores: u32) -> Self {
        Self {
            kernel,
            image,
            restores,
            shared: None,
            passed: 0,
            failed: 0,
        }
    }

    /// Runs a check in the shared guest, with none of our modules loaded. The check must leave the
    /// guest as it found it but for those; if it fails, the next one gets a new guest.
    pub fn check<N: Note>(&mut self, name: &str, check: impl FnOnce(&mut Guest) -> Result<N>) {
        let (image, mut shared) = (self.image, self.shared.take());
        self.check_alone(name, || {
            let mut guest = shared
                .take()
                .map_or_else(|| Guest::boot(image, &Extras::default()), Ok)?;
            let note = check_and_unload(&mut guest, check)?;
            shared = Some(guest);
            Ok(note)
        });
        self.shared = shared;
    }

    /// Runs a check in a guest of the scenario's own, with none of our modules loaded.
    pub fn check_in<N: Note>(
        &mut self,
        guest: &mut Guest,
        name: &str,
        check: impl FnOnce(&mut Guest) -> Result<N>,
    ) {
        self.check_alone(name, || check_and_unload(guest, check));
    }

    /// Returns whether `name` is skipped, and says so, because the guests boot a small kernel. Such
    /// a kernel has no sockets, no I/O accounting and none of what systemd needs.
    pub fn skips_on_small_kernel(&self, name: &str) -> bool {
        let is_small = self.kernel.modules.is_none();
        if is_small {
            println!("skipped         {name}: it needs Debian's kernel");
        }
        is_small
    }

    /// Runs a check that needs no guest, or that boots its own.
    pub fn check_alone<N: Note>(&mut self, name: &str, check: impl FnOnce() -> Result<N>) {
        let start = Instant::now();
        let result = check();
        let seconds = start.elapsed().as_secs_f32();
        match result {
            Ok(note) => {
                self.passed += 1;
                println!("ok     {seconds:5.1} s  {name}{}", note.text());
            }
            Err(error) => {
                self.failed += 1;
                println!("FAILED {seconds:5.1} s  {name}\n{error:#}");
            }
        }
    }

    /// Prints the totals, and returns whether every check passed.
    pub fn finish(self) -> bool {
        println!("{} passed, {} failed", self.passed, self.failed);
        self.failed == 0
    }
}

/// A complaint of the kernel's fails any check, and explains a failure best.
fn check_and_unload<N>(
    guest: &mut Guest,
    check: impl FnOnce(&mut Guest) -> Result<N>,
) -> Result<N> {
    let result = check(guest).and_then(|note| guest.unload().map(|()| note));
    guest.expect_quiet_console().and(result)
}
