//! The ring between an interrupt and the work item that drains it.

use loom::sync::Arc;
use loom::thread;

use crate::ring::{Event, Ring};

fn stamps<const LEN: usize>(ring: &Ring<LEN>) -> Vec<u64> {
    let stamp = |event| match event {
        Event::Candidate(stamp) => stamp,
        _ => panic!("an event has changed its kind"),
    };
    ring.drain().map(stamp).collect()
}

#[test]
fn each_event_arrives_once_and_in_order_or_is_counted_as_lost() {
    loom::model(|| {
        let ring = Arc::new(Ring::<2>::default());
        let interrupts = thread::spawn({
            let ring = ring.clone();
            move || (1..=4).for_each(|stamp| _ = ring.push(Event::Candidate(stamp)))
        });
        let mut seen = [stamps(&ring), stamps(&ring)].concat();
        interrupts.join().unwrap();
        seen.extend(stamps(&ring));

        assert_eq!(seen[..2], [1, 2]);
        assert!(seen.is_sorted_by(|a, b| a < b), "{seen:?}");
        assert_eq!(seen.len() as u64 + ring.lost(), 4, "{seen:?}");
    });
}

#[test]
fn events_keep_their_kind_and_value() {
    const STAMP: u64 = u64::MAX >> 2;
    loom::model(|| {
        let ring = Ring::<4>::default();
        for event in [
            Event::Candidate(STAMP),
            Event::Untested(1),
            Event::Input(u32::MAX),
            Event::Forged(0),
        ] {
            ring.push(event);
        }
        assert!(matches!(
            ring.drain().collect::<Vec<_>>()[..],
            [
                Event::Candidate(STAMP),
                Event::Untested(1),
                Event::Input(u32::MAX),
                Event::Forged(0)
            ]
        ));
        assert!(ring.drain().is_empty());
    });
}

#[test]
fn a_drain_is_asked_for_from_a_whole_batch_on() {
    loom::model(|| {
        let ring = Ring::<8>::default();
        ring.set_batch(2);
        let wakes = |event, count| {
            let wakes: Vec<_> = (0..count).map(|_| ring.push(event)).collect();
            ring.drain().for_each(drop);
            wakes
        };
        assert_eq!(wakes(Event::Candidate(1), 3), [false, true, true]);
        assert_eq!(wakes(Event::Untested(1), 4), [false, false, false, true]);
        assert_eq!(wakes(Event::Forged(1), 1), [true]);
        assert_eq!(wakes(Event::Input(1), 9)[7..], [true, true]);
        assert_eq!(ring.lost(), 1);
    });
}
