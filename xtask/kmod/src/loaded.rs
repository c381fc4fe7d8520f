//! Loading the module in a guest, and looking at it there.

use anyhow::{Context, Result, ensure};

use super::guest::Guest;

/// Parameters with which no source is credited, so that only the check can bring a seed.
pub const STARVED: &str = "event_rate=0 jitter_credit=0 cpu_credit=0";

/// Parameters with which only device interrupts are credited.
pub const INTERRUPTS_ONLY: &str = "jitter_credit=0 cpu_credit=0";

/// Parameters with which every seeding attempt gets a full seed, from the stock generator.
pub const WELL_FED: &str = "event_rate=0 jitter_credit=0 os_credit=256";

/// The module's parameters.
pub const PARAMETERS: &str = "/sys/module/lrng/parameters";

/// The module's sysctls.
pub const SYSCTLS: &str = "/proc/sys/kernel/lrng";

/// The built-in DRNGs.
pub const DRNGS: [&str; 6] = [
    "ctr-aes256",
    "hash-sha256",
    "hash-sha512",
    "hmac-sha256",
    "hmac-sha512",
    "chacha20",
];

impl Guest {
    /// Loads the module as users build it.
    pub fn load(&mut self, parameters: &str) -> Result<()> {
        self.insert(&format!("lrng.ko {parameters}"))
    }

    /// Loads the module, and waits until both nodes are fully seeded.
    pub fn load_seeded(&mut self, parameters: &str) -> Result<()> {
        self.load(parameters)?;
        self.await_full_seed()
    }

    /// Loads a file of `/modules`, whose name may be followed by parameters.
    pub fn insert(&mut self, module: &str) -> Result<()> {
        self.run(&format!(
            "insmod /modules/{module} || {{ dmesg | tail -n 5; false; }}"
        ))
        .map(drop)
    }

    /// Unloads all of our modules, and clears the kernel's log.
    pub fn unload(&mut self) -> Result<()> {
        let ours =
            "lrng_livepatch lrng_caller lrng_cost lrng_residue lrng lrng_neighbour lrng_stock_cost";
        let unload =
            format!("for m in {ours}; do [ ! -e /sys/module/$m/refcnt ] || rmmod $m || exit; done");
        self.run(&format!("{unload}; dmesg -c >/dev/null"))
            .map(drop)
    }

    /// Waits until both nodes are fully seeded.
    pub fn await_full_seed(&mut self) -> Result<()> {
        self.wait_until("[ $(grep -c '^node .: full' /proc/lrng_type) = 2 ]")
    }

    /// Waits until one node is. The log would not do: it has a rate limit.
    pub fn await_full_node(&mut self, node: u32) -> Result<()> {
        self.wait_until(&format!("grep -q '^node {node}: full' /proc/lrng_type"))
    }

    /// Has a disk interrupt `cpu` about `count` times.
    pub fn interrupt(&mut self, cpu: u32, count: u32) -> Result<()> {
        self.run(&format!("lrng-guest interrupt {cpu} {count}"))
            .map(drop)
    }

    /// Has the node of `cpu` make `count` regular seeding attempts.
    pub fn reseed(&mut self, cpu: u32, count: u32) -> Result<()> {
        let interval = format!("{SYSCTLS}/urandom_min_reseed_secs");
        let read =
            format!("taskset -c {cpu} dd if=/dev/lrng-urandom of=/dev/null bs=16 count={count}");
        self.run(&format!(
            "echo 0 >{interval} && {read} && echo 600 >{interval}"
        ))
        .map(drop)
    }

    /// What an interrupt costs a build with the debugfs files, over 500 of a disk.
    pub fn median_interrupt_cycles(&mut self) -> Result<u64> {
        let record = "exec 3</sys/kernel/debug/lrng/irq_cycles; lrng-guest interrupt 0 500";
        let median = self.run(&format!(
            "{record}; head -n 500 <&3 | sort -n | sed -n 250p"
        ))?;
        Ok(median.parse()?)
    }

    /// The value of one line of `/proc/lrng_type`.
    pub fn status(&mut self, name: &str) -> Result<String> {
        let status = self.run("cat /proc/lrng_type")?;
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value
            .map(String::from)
            .with_context(|| format!("no line {name:?} in\n{status}"))
    }

    /// Fails unless a line of `/proc/lrng_type` has this value, up to the first comma.
    pub fn expect_status(&mut self, name: &str, expected: &str) -> Result<()> {
        let value = self.status(name)?;
        ensure!(
            value.split(',').next() == Some(expected),
            "{name} is {value:?}, not {expected:?}"
        );
        Ok(())
    }

    /// The number before `unit` in a line of `/proc/lrng_type`.
    pub fn count(&mut self, name: &str, unit: &str) -> Result<u64> {
        number_before(&self.status(name)?, unit)
    }

    /// The first line of the kernel's log that has `text` in it, once there is one.
    pub fn await_log(&mut self, text: &str) -> Result<String> {
        let search = format!("dmesg | grep -F -m 1 '{text}'");
        self.wait_until(&search)?;
        self.run(&search)
    }
}

/// The number that stands before the word `unit` in `text`.
pub fn number_before(text: &str, unit: &str) -> Result<u64> {
    let words: Vec<_> = text.split([' ', ',', '(', ')']).collect();
    let number = words
        .windows(2)
        .find(|pair| pair[1] == unit)
        .and_then(|pair| pair[0].parse().ok());
    number.with_context(|| format!("no number of {unit} in {text:?}"))
}
