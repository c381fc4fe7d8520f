//! Which of the LRNG's locks each CPU takes, as kprobes on the two lock functions see it.
//! Each probe records the caller, which tells the LRNG's calls from others, and the lock's address.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::guest::Guest;
use crate::loaded::SYSCTLS;

const TRACING: &str = "/sys/kernel/tracing";

/// Fails if two CPUs take a common lock while they read `device` and the atomic DRNG.
pub fn expect_none_shared(guest: &mut Guest, device: &str) -> Result<String> {
    guest.run(&format!(
        "mount -t tracefs tracefs {TRACING} && cd {TRACING} && \
         echo 'p:lrng/mutex mutex_lock $stack0:symbol %di' >kprobe_events && \
         echo 'p:lrng/spinlock lrng_c_lock $stack0:symbol %di' >>kprobe_events"
    ))?;
    // After a write, each CPU's DRNGs need a new seed. This shows that a shared lock is found.
    // Built in, it is the start of a reader's process that takes the seed.
    let [first, second] = locks_taken(guest, device, "echo data >/dev/lrng", "sh|taskset|dd")?;
    ensure!(
        !first.is_disjoint(&second),
        "even a reseed shows no shared lock"
    );

    // The work item may have reseeded the atomic DRNG since, so this round can still take seeds.
    locks_taken(guest, device, ":", "dd")?;
    let [first, second] = locks_taken(guest, device, ":", "dd")?;
    ensure!(
        first.len() == 1 && second.len() == 1 && first != second,
        "one took {first:?}, and the other {second:?}"
    );
    Ok("each takes one of its own".into())
}

/// The addresses of the locks that these `programs` take on each CPU, from the command `first`
/// until the readers have ended.
fn locks_taken(
    guest: &mut Guest,
    device: &str,
    first: &str,
    programs: &str,
) -> Result<[BTreeSet<String>; 2]> {
    let read = "taskset -c $cpu dd if=$file of=/dev/null bs=16 count=20 2>/dev/null";
    let trace = guest.run(&format!(
        "cd {TRACING}; echo >trace; echo 1 >events/lrng/enable; {first}; \
         for cpu in 0 1; do for file in {device} {SYSCTLS}/uuid; do {read} & done; done; wait; \
         echo 0 >events/lrng/enable; awk '$1 ~ /^({programs})-/ && index($0, \"lrng\") {{ print $2, $NF }}' trace | sort -u"
    ))?;
    let mut taken = [BTreeSet::new(), BTreeSet::new()];
    for line in trace.lines() {
        let (cpu, lock) = line
            .split_once(' ')
            .with_context(|| format!("unexpected {line:?}"))?;
        taken[usize::from(cpu != "[000]")].insert(lock.into());
    }
    Ok(taken)
}
