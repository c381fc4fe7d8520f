//! `cargo xtask kmod compare --check`: the LRNG's instructions as a multiple of the stock
//! generator's, each against its limit, as a module and built in.
//!
//! Under QEMU's `-icount` every instruction takes one nanosecond of the guest's time, so the counts
//! do not depend on the host or its load. RDRAND counts as one instruction though it takes hundreds
//! of cycles, so each line also says how many words of it a call asks for.

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::guest::{Extras, Guest};
use crate::initramfs::{self, Image};
use crate::intree::{self, Purpose};
use crate::kernel::Kernel;
use crate::loaded::{PARAMETERS, WELL_FED, number_before};
use crate::locks;

/// The parameters of `kmod/tests/lrng_cost.c`.
const COST: &str = "/sys/module/lrng_cost/parameters";

/// The DRNG, the length of a read, and the greatest ratio that passes.
const READS: [(&str, u32, f64); 5] = [
    ("chacha20", 16, 1.0),
    ("chacha20", 64, 1.0),
    ("chacha20", 256, 1.0),
    ("chacha20", 4096, 0.6),
    ("ctr-aes256", 4096, 0.25),
];

/// A whole number of both generators' batches of words.
const CALLS: u32 = 2400;

/// A sixth of a reseed interval at 1,000 interrupts a second. The pool is refilled once in that
/// time, as it is once in a whole interval, so the average is if anything too high.
const INTERRUPTS: u32 = 100_000;

/// With one node, the CPUs would share any lock that is a node's.
macro_rules! counted {
    ($more:literal) => {
        Extras {
            qemu: ["-icount", "shift=0"].map(String::from).into(),
            kernel: concat!("tsc_early_khz=1000000 numa=off ", $more),
            ..Extras::default()
        }
    };
}

/// Checks the module on `debian`, and the LRNG built into `plain` if that is given. Returns whether
/// every check passed.
pub fn run(debian: &Kernel, plain: Option<&Kernel>) -> Result<bool> {
    let image = initramfs::pack(debian, &[])?;
    let mut bench = Bench::new(debian, &image, 0);
    let mut compare = |title: String, rivals: Result<Rivals>| {
        println!("-- {title}");
        if let Err(error) = rivals.and_then(|mut rivals| rivals.check(&mut bench)) {
            bench.check_alone("the comparison runs to its end", || Err::<(), _>(error));
        }
    };
    let title = format!("the module, on Linux {}", debian.release);
    compare(title, Rivals::module(&image));
    if let Some(plain) = plain {
        let title = format!("built into Linux {}", plain.release);
        compare(title, Rivals::built_in(plain));
    }
    Ok(bench.finish())
}

/// The guests in which the two generators run.
struct Rivals {
    ours: Guest,
    /// A kernel with the LRNG built in has no stock generator, so that runs in a guest of its own.
    stock: Option<Guest>,
}

impl Rivals {
    fn module(image: &Image) -> Result<Self> {
        let mut ours = Guest::boot(image, &counted!(""))?;
        ours.load(&format!("{WELL_FED} event_rate=1"))?;
        Ok(Self { ours, stock: None })
    }

    /// The CPU's generator brings the full seeds, since jitter has none with this clock.
    fn built_in(plain: &Kernel) -> Result<Self> {
        let image = initramfs::pack(&intree::build(plain, Purpose::Counting)?, &[])?;
        let extras = counted!("setcpuid=rdseed lrng.cpu_credit=256 lrng.jitter_credit=0");
        let mut stock = Guest::boot(&image.with_kernel(plain), &extras)?;
        stock.insert("lrng_cost.ko")?;
        Ok(Self {
            ours: Guest::boot(&image, &extras)?,
            stock: Some(stock),
        })
    }

    /// The device through which programs read the LRNG.
    fn device(&self) -> &'static str {
        match self.stock {
            Some(_) => "/dev/random",
            None => "/dev/lrng",
        }
    }

    fn guests(&mut self) -> impl Iterator<Item = &mut Guest> {
        [&mut self.ours].into_iter().chain(&mut self.stock)
    }

    fn check(&mut self, bench: &mut Bench<'_>) -> Result<()> {
        self.ours.await_full_node(0)?;
        self.ours.insert("lrng_cost.ko")?;

        for (drng, len, limit) in READS {
            let name = format!("a read of {len} bytes, {drng}");
            bench.check_alone(&name, || self.read(drng, len, limit));
        }
        bench.check_alone("two CPUs that read together share no lock", || {
            let device = self.device();
            (self.ours).run(&format!("echo chacha20 >{PARAMETERS}/drng"))?;
            locks::expect_none_shared(&mut self.ours, device)
        });
        // The count is one for all CPUs, so nothing else may run meanwhile.
        for guest in self.guests() {
            guest.run("echo 0 >/sys/devices/system/cpu/cpu1/online")?;
        }
        for (name, job) in [
            ("get_random_u32", "word"),
            ("get_random_bytes of 32 bytes", "bytes"),
        ] {
            bench.check_alone(name, || {
                let [in_call, _] = self.costs(job, CALLS)?;
                let line = format!("echo our-{job} >{COST}/run");
                in_call.judge(1.0, cpu_words(&mut self.ours, &line, CALLS)?)
            });
        }
        let ([in_handler, in_all], words) = self.interrupts()?;
        bench.check_alone("an interrupt, in the handler", || {
            in_handler.judge(1.0, words)
        });
        bench.check_alone("an interrupt with its deferred work", || {
            in_all.judge(3.0, words)
        });
        self.guests().try_for_each(Guest::expect_quiet_console)
    }

    /// Generators in two guests are each set against `/dev/zero`, which costs the same in both.
    fn read(&mut self, drng: &str, len: u32, limit: f64) -> Result<String> {
        let speed = |guest: &mut Guest, devices: &str| -> Result<f64> {
            Ok((guest.run(&format!("lrng-guest speed {devices} {len}"))?).parse()?)
        };
        let line = format!("dd if={} of=/dev/null bs={len} count=100", self.device());
        let ours = &mut self.ours;
        ours.run(&format!("echo {drng} >{PARAMETERS}/drng"))?;
        let ratio = match &mut self.stock {
            None => 1.0 / speed(ours, "/dev/lrng /dev/random")?,
            Some(stock) => {
                let devices = "/dev/random /dev/zero";
                speed(stock, devices)? / speed(ours, devices)?
            }
        };
        judge(ratio, limit, cpu_words(ours, &line, 100)?)
    }

    /// Also makes sure that the collector did its whole work: it stayed healthy, tested stamps
    /// until its pool was full again, and lost none.
    fn interrupts(&mut self) -> Result<([Cost; 2], f64)> {
        let guest = &mut self.ours;
        // This passes the start-up test, on other choices than the measurement's.
        guest.run(&format!("cd {COST}; echo 1 >seed; echo {CALLS} >rounds"))?;
        let words = cpu_words(guest, &format!("echo our-interrupt >{COST}/run"), CALLS)?;
        // A reseed empties the pool.
        guest.run(&format!("echo 2 >{COST}/seed"))?;
        guest.reseed(0, 1)?;
        let counts = |guest: &mut Guest| -> Result<[u64; 4]> {
            let line = guest.status("cpu 0")?;
            ensure!(line.starts_with("healthy"), "the collector is {line}");
            let [a, b, c, d] =
                ["bits", "tested", "untested", "lost"].map(|unit| number_before(&line, unit));
            Ok([a?, b?, c?, d?])
        };
        let before = counts(guest)?;
        let costs = self.costs("interrupt", INTERRUPTS)?;
        let after = counts(&mut self.ours)?;
        let [tested, untested, lost] = [1, 2, 3].map(|index| after[index] - before[index]);
        let all_taken = tested + untested >= INTERRUPTS.into() && lost == 0;
        ensure!(
            before[0] < 128 && after[0] == 256 && all_taken,
            "bits, tested, untested and lost went from {before:?} to {after:?}"
        );
        Ok((costs, words))
    }

    /// What `job` costs inside the call, and with the work that it defers.
    fn costs(&mut self, job: &str, rounds: u32) -> Result<[Cost; 2]> {
        let ours = instructions(&mut self.ours, &format!("our-{job}"), rounds)?;
        let guest = self.stock.as_mut().unwrap_or(&mut self.ours);
        let stock = instructions(guest, &format!("stock-{job}"), rounds)?;
        Ok([0, 1].map(|index| Cost {
            ours: ours[index],
            stock: stock[index],
        }))
    }
}

/// The instructions of one call.
#[derive(Clone, Copy)]
struct Cost {
    ours: f64,
    stock: f64,
}

impl Cost {
    fn judge(self, limit: f64, words: f64) -> Result<String> {
        let counts = format!("{:.0} instructions against {:.0}", self.ours, self.stock);
        ensure!(self.ours > 0.0 && self.stock > 0.0, "{counts}");
        let verdict = judge(self.ours / self.stock, limit, words).context(counts.clone())?;
        Ok(format!("{verdict}; {counts}"))
    }
}

/// The mean count inside one call of `job` and in one whole round, less those of an empty call.
fn instructions(guest: &mut Guest, job: &str, rounds: u32) -> Result<[f64; 2]> {
    let mut measure = |job: &str| -> Result<[f64; 2]> {
        let line =
            format!("cd {COST}; echo {rounds} >rounds && echo {job} >run && cat in_call in_all");
        let counts = guest.run(&line)?;
        let (in_call, in_all) = counts.split_once('\n').context("a count is missing")?;
        Ok([in_call.parse()?, in_all.parse()?])
    };
    let (busy, idle) = (measure(job)?, measure("nothing")?);
    Ok([0, 1].map(|index| (busy[index] - idle[index]) / f64::from(rounds)))
}

/// The words of RDRAND for each of the `calls` that a line of shell makes.
fn cpu_words(guest: &mut Guest, line: &str, calls: u32) -> Result<f64> {
    let words: f64 = guest
        .run(&format!(
            "cd {COST}; echo 1 >count_words && {line} 2>/dev/null && echo 0 >count_words && cat cpu_words"
        ))?
        .parse()?;
    Ok(words / f64::from(calls))
}

fn judge(ratio: f64, limit: f64, words: f64) -> Result<String> {
    let text = format!("{ratio:.2} of stock's (at most {limit}), with {words:.3} CPU words");
    ensure!(ratio <= limit, "{text}");
    Ok(text)
}
