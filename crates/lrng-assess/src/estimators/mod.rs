//! The estimators of SP 800-90B 6.3.1 to 6.3.6, which derive a probability from a statistic.
//!
//! Each reads at least [`MIN_SAMPLES`](crate::MIN_SAMPLES) symbols, and returns bits per symbol.

pub(crate) mod collision;
pub(crate) mod compression;
pub(crate) mod lrs;
pub(crate) mod markov;
pub(crate) mod mcv;
pub(crate) mod repeats;
pub(crate) mod suffixes;
pub(crate) mod t_tuple;
