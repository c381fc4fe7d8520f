//! A running pool: its source, its shaper and its totals.

use std::time::Duration;

use lrng_core::EntropyBits;
use zeroize::Zeroizing;

use crate::shaper::{Leaf, Next, Shaper};
use crate::source::{Ready, Recipe, Supply};
use crate::{config, report};

/// Room for the bytes of one request.
pub(super) type Grant = Zeroizing<[u8; u8::MAX as usize]>;

pub(super) fn new_grant() -> Grant {
    Zeroizing::new([0; _])
}

pub(super) struct Pool {
    pub spec: config::Pool,
    /// `None` while the pool is stopped.
    pub supply: Option<Supply>,
    pub shaper: Shaper,
    served: u64,
    served_by_class: Vec<u64>,
}

impl Pool {
    pub(super) fn new(spec: config::Pool) -> Self {
        let (shaper, served_by_class) =
            (Shaper::new(&spec.shape), vec![0; spec.shape.classes.len()]);
        Self {
            spec,
            supply: None,
            shaper,
            served: 0,
            served_by_class,
        }
    }

    /// Takes on new settings. Returns whether the shaper stays, with its guests and their debts.
    pub(super) fn update(&mut self, spec: config::Pool) -> bool {
        let old = std::mem::replace(&mut self.spec, spec).shape;
        let shape = &self.spec.shape;
        if old != *shape {
            let served = |name| old.class_named(name).map_or(0, |i| self.served_by_class[i]);
            self.served_by_class = shape
                .classes
                .iter()
                .map(|class| served(&class.name))
                .collect();
            self.shaper = Shaper::new(shape);
        }
        old == *shape
    }

    fn with_ready<T>(&mut self, draw: impl FnOnce(&mut Shaper, &mut Ready) -> T) -> Option<T> {
        Some(
            self.supply
                .as_ref()?
                .with_ready(|ready| draw(&mut self.shaper, ready)),
        )
    }

    /// The bytes that a guest could have now.
    pub(super) fn available(&mut self, leaf: Leaf, now: Duration) -> usize {
        self.with_ready(|shaper, ready| shaper.available(leaf, ready.len(), now))
            .unwrap_or(0)
    }

    /// Fills as much of `out` as the guest can have now, unless that is under `least` bytes.
    pub(super) fn take(
        &mut self,
        leaf: Leaf,
        least: usize,
        out: &mut [u8],
        now: Duration,
    ) -> usize {
        let taken = self.with_ready(|shaper, ready| {
            let len = shaper.available(leaf, ready.len(), now).min(out.len());
            (len >= least.max(1)).then(|| {
                shaper.take(leaf, len, ready.len(), now);
                ready.take(&mut out[..len]);
                len
            })
        });
        taken.flatten().unwrap_or(0)
    }

    /// Whose turn it is. If it is a guest's, `out` begins with the bytes that it `wants`.
    pub(super) fn next(
        &mut self,
        wants: impl Fn(usize) -> usize,
        out: &mut Grant,
        now: Duration,
    ) -> Next {
        let next = self.with_ready(|shaper, ready| {
            let next = shaper.next(ready.len(), now);
            if let Next::Serve(guest) = next {
                ready.take(&mut out[..wants(guest)]);
            }
            next
        });
        next.unwrap_or(Next::Idle)
    }

    /// Whether `data` was mixed in.
    pub(super) fn add(&self, data: &[u8], credit: EntropyBits) -> bool {
        self.supply
            .as_ref()
            .is_some_and(|supply| supply.add(data, credit))
    }

    pub(super) fn count(&mut self, class: Option<usize>, bytes: u64) {
        self.served += bytes;
        self.spec
            .shape
            .lineage(class)
            .for_each(|class| self.served_by_class[class] += bytes);
    }

    pub(super) fn class_name(&self, class: Option<usize>) -> Option<String> {
        class.map(|class| self.spec.shape.classes[class].name.clone())
    }

    /// Its report, without the guests.
    pub(super) fn report(&self) -> report::Pool {
        let (recipe, supply) = (&self.spec.recipe, self.supply.as_ref());
        let condition = supply.map(Supply::condition).unwrap_or_default();
        let classes = self.spec.shape.classes.iter().zip(&self.served_by_class);
        let classes = classes.map(|(class, &served_bytes)| report::Class {
            name: class.name.clone(),
            parent: self.class_name(class.parent),
            rate: class.rate,
            ceil: class.ceil,
            served_bytes,
        });
        let sources = condition.sources().map(|source| report::Source {
            name: source.name.into(),
            health: source.health.name().into(),
            failures: source.failures,
        });
        report::Pool {
            name: self.spec.name.clone(),
            source: (recipe.origin()).map_or(Recipe::OWN_SOURCE.into(), ToString::to_string),
            passthrough: recipe.is_passthrough(),
            running: supply.is_some(),
            problem: condition.error().map(Into::into),
            rate: self.spec.shape.rate,
            ready_bytes: supply.map_or(0, |supply| supply.with_ready(|ready| ready.len() as u64)),
            served_bytes: self.served,
            source_bytes: condition.outside_bytes,
            health_failures: condition.health_failures,
            seed_age_seconds: condition.seed_age().map(|age| age.as_secs_f64()),
            sources: sources.collect(),
            classes: classes.collect(),
            guests: Vec::new(),
        }
    }
}
