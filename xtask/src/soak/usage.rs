//! What the daemon holds, and whether that has grown.

use std::time::Duration;
use std::{fmt, fs, thread};

use anyhow::{Context, Result, ensure};

/// The verdict compares quarters of the run.
pub const MIN_ROUNDS: usize = 4;

/// What the allocator may add to the memory without a leak, in KiB.
const MEMORY_SLACK: u64 = 256;

#[derive(Clone, Copy)]
pub struct Usage {
    /// Resident and swapped memory that no file backs, in KiB.
    memory: u64,
    descriptors: u64,
    threads: u64,
}

impl Usage {
    /// The least in two seconds, since threads and connections that were ended take a moment to go.
    pub fn of(process: u32) -> Result<Self> {
        let mut least = Self::read(process)?;
        for _ in 0..10 {
            thread::sleep(Duration::from_millis(200));
            let now = Self::read(process)?;
            least.memory = least.memory.min(now.memory);
            least.descriptors = least.descriptors.min(now.descriptors);
            least.threads = least.threads.min(now.threads);
        }
        Ok(least)
    }

    fn read(process: u32) -> Result<Self> {
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            let number = line.and_then(|line| line.trim_end_matches("kB").trim().parse().ok());
            number.with_context(|| format!("the daemon's status has no {name}"))
        };
        // Only root may list this directory, because the daemon forbids core dumps.
        let descriptors = fs::metadata(format!("/proc/{process}/fd"))?.len();
        ensure!(descriptors > 0, "counting descriptors takes Linux 6.2");
        let (resident, swapped): (u64, u64) = (field("RssAnon:")?, field("VmSwap:")?);
        Ok(Self {
            memory: resident + swapped,
            descriptors,
            threads: field("Threads:")?,
        })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} KiB, {} descriptors, {} threads",
            self.memory, self.descriptors, self.threads
        )
    }
}

/// Fails if the last round has more descriptors or threads than the first, or if the median memory
/// of the last quarter is above that of the second. In the first quarter, the heap is still growing
/// to its working size.
pub fn judge(rounds: &[Usage]) -> Result<()> {
    let median = |rounds: &[Usage]| {
        let mut memory: Vec<_> = rounds.iter().map(|usage| usage.memory).collect();
        memory.sort_unstable();
        memory[memory.len() / 2]
    };
    let (quarter, first, last) = (rounds.len() / 4, rounds[0], rounds[rounds.len() - 1]);
    let early = median(&rounds[quarter..2 * quarter]);
    let late = median(&rounds[rounds.len() - quarter..]);
    println!("median memory: {early} KiB in the second quarter, {late} KiB in the last");
    ensure!(
        last.descriptors <= first.descriptors && last.threads <= first.threads,
        "the daemon has grown from {first} to {last}"
    );
    ensure!(
        late <= early + MEMORY_SLACK,
        "memory has grown by more than {MEMORY_SLACK} KiB"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_leak_of_any_kind_fails_an_hour_but_a_warm_up_does_not() {
        let passes = |[memory, descriptors, threads]: [u64; 3]| {
            let usage = |round: u64| Usage {
                memory: 1000 * round.min(10) + memory * round,
                descriptors: 2000 + descriptors * round / 59,
                threads: 9 + threads * round / 59,
            };
            judge(&(0..60).map(usage).collect::<Vec<_>>()).is_ok()
        };
        assert!(passes([0, 0, 0]));
        assert!(!passes([10, 0, 0]) && !passes([0, 1, 0]) && !passes([0, 0, 1]));
    }
}
