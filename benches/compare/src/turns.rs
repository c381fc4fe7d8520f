//! Times a group's sides in short turns.
//!
//! A shared host changes speed for seconds at a time. Every side has many turns within any such
//! stretch, so the change reaches all of them alike. A side's time is the lower quartile of its turns,
//! which drops those in which the process lost its CPU.

use std::time::Duration;

use lrng_benches::{Group, Pace, Side};

/// Each side's name, and its nanoseconds for one iteration.
pub fn times(mut group: Group) -> Vec<(String, f64)> {
    let (turn, turns) = match group.pace {
        Pace::Calls => (Duration::from_micros(300), 301),
        // Long enough to outlast the waking of a thread.
        Pace::Threads => (Duration::from_millis(10), 21),
        Pace::Processes => (Duration::ZERO, 21),
    };
    let out = &mut group.out;
    let mut sides: Vec<_> = (group.sides.into_iter())
        .map(|mut side| (iterations_in(turn, &mut side, out), side, Vec::new()))
        .collect();
    for _ in 0..turns {
        for (iterations, side, times) in &mut sides {
            times.push((side.time)(out, *iterations));
        }
    }
    let quartile = |(iterations, side, mut times): (u64, Side, Vec<Duration>)| {
        times.sort();
        let nanoseconds = times[turns / 4].as_nanos() as f64;
        (side.name, nanoseconds / iterations as f64)
    };
    sides.into_iter().map(quartile).collect()
}

/// How many iterations take `turn` or longer. Finding out warms the side up. The count is a power
/// of two, so that every turn of draws from a buffer has the same number of refills.
fn iterations_in(turn: Duration, side: &mut Side, out: &mut [u8]) -> u64 {
    let mut iterations = 1;
    // Three times over, since one may hold a first use or a lost CPU.
    while (0..3).any(|_| (side.time)(out, iterations) < turn) {
        iterations *= 2;
    }
    iterations
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use super::*;

    #[test]
    fn a_host_that_slows_down_and_stalls_leaves_the_ratio_alone() {
        // The host runs at a third of its speed from 60 ms on, and stalls in every seventh turn.
        let (now, calls) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
        let side = |name: &str, nanoseconds: u64| {
            let (now, calls) = (Rc::clone(&now), Rc::clone(&calls));
            let time = move |_: &mut [u8], iterations: u64| {
                let slowness = if now.get() < 60_000_000 { 1 } else { 3 };
                calls.set(calls.get() + 1);
                let stall = if calls.get() % 7 == 0 { 4_000_000 } else { 0 };
                let took = iterations * nanoseconds * slowness + stall;
                now.set(now.get() + took);
                Duration::from_nanos(took)
            };
            Side {
                name: name.to_owned(),
                time: Box::new(time),
            }
        };
        let group = Group {
            name: String::new(),
            out: Vec::new(),
            pace: Pace::Calls,
            sides: vec![side("quick", 10), side("slow", 250)],
        };
        let expected = [("quick".to_owned(), 30.0), ("slow".to_owned(), 750.0)];
        assert_eq!(times(group), expected);
    }
}
