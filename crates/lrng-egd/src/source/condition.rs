//! How a pool's sources are doing.
//!
//! The sources' own threads write it. So the event loop can read it without calling a generator,
//! whose lock may be held by a slow seeding.

use std::time::{Duration, Instant};

use lrng::{SourceId, Status};
use lrng_core::health::Health;

use super::Outside;

/// A generator is checked at every [`Outside::CHECK_INTERVAL`]. It hangs if that is long overdue.
const GENERATOR_TIMEOUT: Duration = Outside::CHECK_INTERVAL.saturating_add(Outside::TIMEOUT);

/// One of a pool's sources.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SourceHealth {
    /// `os`, `cpu`, `jitter` or `outside`.
    pub name: &'static str,
    /// The outside source counts as failed whenever it has an error.
    pub health: Health,
    pub failures: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Condition {
    pub(super) generator_error: Option<String>,
    pub(super) outside_error: Option<String>,
    pub health_failures: u64,
    /// The bytes of the outside source that passed the health tests.
    pub outside_bytes: u64,
    pub(super) has_outside: bool,
    generator: Option<GeneratorState>,
}

#[derive(Clone)]
struct GeneratorState {
    seen_at: Instant,
    seed_age: Option<Duration>,
    sources: Vec<SourceHealth>,
}

impl Condition {
    pub(crate) fn error(&self) -> Option<&str> {
        let hangs = (self.generator.as_ref())
            .is_some_and(|generator| generator.seen_at.elapsed() > GENERATOR_TIMEOUT);
        (hangs.then_some("its generator does not answer"))
            .or(self.generator_error.as_deref())
            .or(self.outside_error.as_deref())
    }

    /// The time since the generator's last full seed, if there is a generator and it has had one.
    pub(crate) fn seed_age(&self) -> Option<Duration> {
        let generator = self.generator.as_ref()?;
        Some(generator.seed_age? + generator.seen_at.elapsed())
    }

    /// The generator's sources that this machine has, and then the outside source.
    pub(crate) fn sources(&self) -> impl Iterator<Item = SourceHealth> {
        let outside = self.has_outside.then_some(SourceHealth {
            name: "outside",
            health: match (&self.outside_error, self.outside_bytes) {
                (Some(_), _) => Health::Failed,
                (None, 0) => Health::Starting,
                (None, _) => Health::Healthy,
            },
            failures: self.health_failures,
        });
        let own = self.generator.iter().flat_map(|state| &state.sources);
        own.copied().chain(outside)
    }

    pub(super) fn note_generator(&mut self, status: &Status, now: Instant) {
        let present = status.sources.iter().filter(|s| s.interface != "none");
        let sources = present.filter_map(|source| {
            Some(SourceHealth {
                name: match source.id {
                    SourceId::Os => "os",
                    SourceId::Cpu => "cpu",
                    SourceId::Jitter => "jitter",
                    _ => return None,
                },
                health: source.health,
                failures: source.failures,
            })
        });
        self.generator = Some(GeneratorState {
            seen_at: now,
            seed_age: status.seed_age,
            sources: sources.collect(),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generator_that_was_last_seen_long_ago_hangs_and_its_seed_ages() {
        let generator = lrng::Generator::new(lrng::Config::new()).unwrap();
        generator.reseed().unwrap();
        let mut condition = Condition::default();
        assert_eq!((condition.error(), condition.seed_age()), (None, None));

        condition.note_generator(&generator.status(), Instant::now());
        assert_eq!(condition.error(), None);
        let os = condition.sources().next().unwrap();
        assert_eq!(
            (os.name, os.health, os.failures),
            ("os", Health::Healthy, 0)
        );

        condition.note_generator(&generator.status(), Instant::now() - 2 * GENERATOR_TIMEOUT);
        assert_eq!(condition.error(), Some("its generator does not answer"));
        assert!(condition.seed_age().unwrap() >= 2 * GENERATOR_TIMEOUT);
    }
}
