//! The time for each 64 KiB when threads share the work, beside the same for the bare AES kernel.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use lrng::AesKernel;
use lrng_core::drng::AesBackend;
use rand::Rng;

use crate::{Group, Pace};

pub(crate) fn group(kernel: AesKernel) -> Group {
    let generator = |out: &mut [u8]| lrng::rng().fill_bytes(out);
    let bare = move |out: &mut [u8]| {
        let mut aes = lrng_simd::Aes256::new(kernel).unwrap();
        aes.set_key(&[1; 32]);
        aes.keystream(&[0; 16], out).unwrap();
    };
    let mut group = Group::new("threads", 64 << 10);
    group.pace = Pace::Threads;
    for count in [1, 2] {
        group.add_timed(&format!("lrng::rng on {count}"), move |out, iterations| {
            share(count, out.len(), iterations, generator)
        });
        group.add_timed(
            &format!("bare kernel on {count}"),
            move |out, iterations| share(count, out.len(), iterations, bare),
        );
    }
    group
}

/// Has each of `count` threads make `iterations` requests, and returns one thread's share of the
/// time. That runs from the first start to the last end, so threads that take turns gain nothing.
fn share(count: u32, len: usize, iterations: u64, fill: impl Fn(&mut [u8]) + Sync) -> Duration {
    let start = Barrier::new(count as usize);
    let work = || {
        let mut out = vec![0; len];
        fill(&mut out);
        start.wait();
        let began = Instant::now();
        (0..iterations).for_each(|_| fill(black_box(&mut out)));
        (began, Instant::now())
    };
    let span = thread::scope(|scope| {
        let all: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        let spans = all.into_iter().map(|thread| thread.join().unwrap());
        spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    });
    let (began, ended) = span.unwrap();
    (ended - began) / count
}
