//! The record of what each source gave, and the status that is made from it.

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use lrng_core::internal::{Parts, Report, index_of};

use super::Root;
use super::events::Unannounced;
use crate::health::Health;
use crate::source::CPU;
use crate::sys::{self, cpu, os};
use crate::{
    AesKernel, Cause, CpuWord, Drng, EntropyBits, Error, NoiseSource, SeedLevel, SourceId,
    SourceStatus, Status,
};

pub(super) struct Ledger {
    pub(super) problem: Option<Error>,
    /// Seeding attempts whose result stands, since their thread did not try again at once.
    pub(super) attempts: u64,
    pub(super) news: Unannounced,
    totals: Totals,
}

#[derive(Clone, Copy)]
struct Totals {
    seeds: u64,
    credit: EntropyBits,
    accounts: [Account; Parts::LEN],
}

#[derive(Clone, Copy)]
struct Account {
    failures: u64,
    credit: EntropyBits,
    health: Health,
}

impl Totals {
    const NONE: Self = Self {
        seeds: 0,
        credit: EntropyBits::ZERO,
        accounts: [Account {
            failures: 0,
            credit: EntropyBits::ZERO,
            health: Health::Starting,
        }; Parts::LEN],
    };
}

impl Ledger {
    pub(super) const EMPTY: Self = Self {
        problem: None,
        attempts: 0,
        news: Unannounced::NONE,
        totals: Totals::NONE,
    };

    pub(super) fn record(&mut self, report: &Report, shortfall: Option<Error>) {
        if report.outcome.counted || shortfall.is_some() {
            self.problem = shortfall;
        }
        self.totals.seeds += u64::from(report.outcome.counted);
        self.totals.credit = report.outcome.credit;
        (self.totals.accounts.iter_mut()).for_each(|account| account.credit = EntropyBits::ZERO);
        for (source, part) in report.parts.iter() {
            let short = matches!(part.cause, Some(Cause::Unavailable | Cause::ShortRead));
            let account = &mut self.totals.accounts[index_of(source)];
            account.credit = part.credit;
            account.failures += match source {
                SourceId::Jitter => report.jitter.failures.into(),
                _ => u64::from(part.failed || short),
            };
            if let Some(cause) = part.cause.filter(|_| part.failed) {
                self.news.source_failed(source, cause);
            }
            self.set_health(source, part.health);
        }
    }

    /// Records a failure that came between two seeds.
    pub(super) fn record_failure(&mut self, source: SourceId, cause: Cause) {
        self.totals.accounts[index_of(source)].failures += 1;
        self.news.source_failed(source, cause);
    }

    pub(super) fn set_health(&mut self, source: SourceId, health: Health) {
        self.totals.accounts[index_of(source)].health = health;
        if health == Health::Healthy {
            self.news.source_is_healthy(source);
        }
    }
}

/// What the status takes from under the lock.
struct Glimpse {
    level: SeedLevel,
    problem: Option<Error>,
    seed_age: Option<Duration>,
    backend: &'static str,
    totals: Totals,
}

impl Root {
    pub(crate) fn status(&self) -> Status {
        let mut drng = String::new();
        let glimpse = self.glimpse(&mut drng).unwrap_or_else(|error| {
            "none".clone_into(&mut drng);
            Glimpse {
                level: SeedLevel::Unseeded,
                problem: Some(error),
                seed_age: None,
                backend: "none",
                totals: Totals::NONE,
            }
        });
        let (fork_protection, excluded_from_core_dumps) = sys::protections();
        let cpu_word = self.cpu_word();
        self.seek_reseed_word();
        Status {
            level: glimpse.level,
            problem: glimpse.problem,
            policy: self.policy(),
            drng,
            backend: glimpse.backend,
            seeds: glimpse.totals.seeds,
            last_seed_credit: glimpse.totals.credit,
            seed_age: glimpse.seed_age,
            sources: self.source_statuses(&glimpse.totals),
            failed_aes_kernel: self.fallback_kernel().map(|_| AesKernel::best()),
            uses_callers_stack: sys::uses_callers_stack(),
            fork_protection,
            excluded_from_core_dumps,
            snapshot_counter: self.counter.layout(),
            watches_kernel_reseeds: self.reseed_word().is_some(),
            fill_mixes_cpu_word: matches!(cpu_word, CpuWord::Mixed | CpuWord::Slow),
            cpu_word,
            fills_without_os: self.fills_without_os.load(Relaxed) as u64,
        }
    }

    /// Also writes the DRNG's name to `name`. Room for that is made outside the lock, since an
    /// allocator may itself be waiting to draw.
    fn glimpse(&self, name: &mut String) -> Result<Glimpse, Error> {
        let mut len = 16;
        loop {
            name.reserve(len);
            let glimpse = self.lock(|secrets| {
                let drng = secrets.drng.name();
                len = drng.len();
                Ok((len <= name.capacity()).then(|| {
                    name.push_str(drng);
                    Glimpse {
                        level: secrets.state.level(),
                        problem: secrets.ledger.problem,
                        seed_age: secrets.state.seed_age(sys::uptime()),
                        backend: (secrets.drng.builtin()).map_or("custom", |drng| drng.backend()),
                        totals: secrets.ledger.totals,
                    }
                }))
            })?;
            if let Some(glimpse) = glimpse {
                return Ok(glimpse);
            }
        }
    }

    fn source_statuses(&self, totals: &Totals) -> Vec<SourceStatus> {
        let config = &self.config;
        let os = config.os.as_ref().map_or_else(os::interface, |_| "custom");
        let instruction = crate::raw::cpu_instruction().unwrap_or("none");
        let cpu = config.cpu.as_ref().map_or(instruction, |_| "custom");
        let cpu_health = match &config.cpu {
            Some(cpu) => cpu.get().map_or(Health::Failed, |cpu| cpu.health()),
            None => CPU.health(),
        };
        let clock = config.clock.as_ref().map_or(cpu::CLOCK, |_| "custom");
        let built_in = [
            (SourceId::Os, "os", os),
            (SourceId::Cpu, "cpu", cpu),
            (SourceId::Jitter, "jitter", clock),
            (SourceId::Events, "events", "add_event"),
            (SourceId::Auxiliary, "auxiliary", "add_entropy"),
        ];
        let added = (0..).zip(config.sources.iter().take(crate::Config::MAX_SOURCES));
        let added =
            added.map(|(number, (source, _))| (SourceId::Added(number), source.name(), "custom"));
        let status = |(id, name, interface): (SourceId, &str, &'static str)| {
            let account = totals.accounts[index_of(id)];
            SourceStatus {
                id,
                name: name.to_owned(),
                interface,
                health: match id {
                    _ if self.failed.get().contains(id) => Health::Failed,
                    SourceId::Cpu => cpu_health,
                    SourceId::Auxiliary => Health::Healthy,
                    _ => account.health,
                },
                credit: account.credit,
                failures: if interface == "none" {
                    0
                } else {
                    account.failures
                },
            }
        };
        built_in.into_iter().chain(added).map(status).collect()
    }
}
