//! The thread that makes an outside source's system calls.
//!
//! A driver can block a call in spite of `O_NONBLOCK`. Linux's `/dev/hwrng` does so while the
//! kernel's own thread waits for the hardware. With the calls on a thread of their own, the owner of
//! the source can give up waiting, and report the hang.
//!
//! A blocked call cannot be cancelled, and a second one would block too. So the source is opened
//! again only when the call has returned, even by a new owner, and blocked threads never pile up.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Origin;
use super::link::Delivery;

/// The threads that were in a call when their owner dropped them.
static ABANDONED: Mutex<Vec<(Origin, JoinHandle<()>)>> = Mutex::new(Vec::new());

/// One read, as the thread is to make it.
#[derive(Clone, Copy)]
pub(super) struct Order {
    pub len: usize,
    /// Whether the source is first opened again.
    pub reopen: bool,
}

pub(super) struct Reader {
    origin: Origin,
    orders: Sender<Order>,
    deliveries: Receiver<Result<Delivery>>,
    thread: Option<JoinHandle<()>>,
    /// Whether the thread is still in a call that ran out of time.
    is_blocked: bool,
}

impl Reader {
    /// Starts a thread that calls `read` for each order, unless an earlier thread is still blocked
    /// in `origin`.
    pub(super) fn start(
        origin: &Origin,
        mut read: impl FnMut(Order) -> Result<Delivery> + Send + 'static,
    ) -> Result<Option<Self>> {
        if abandoned().iter().any(|(blocked, _)| blocked == origin) {
            return Ok(None);
        }
        let (orders, inbox) = mpsc::channel();
        let (outbox, deliveries) = mpsc::channel();
        // It ends when either channel is closed.
        let work = move || _ = inbox.iter().try_for_each(|order| outbox.send(read(order)));
        let thread = thread::Builder::new().name("reader".into()).spawn(work);
        Ok(Some(Self {
            origin: origin.clone(),
            orders,
            deliveries,
            thread: Some(thread.context("cannot start a thread")?),
            is_blocked: false,
        }))
    }

    /// Has the thread read, and gives `None` if it is blocked for `timeout`.
    pub(super) fn read(&mut self, order: Order, timeout: Duration) -> Result<Option<Delivery>> {
        // The result of a call that ran out of time is thrown away.
        if self.is_blocked && self.receive(timeout)?.is_none() {
            return Ok(None);
        }
        self.orders
            .send(order)
            .ok()
            .context("its thread has ended")?;
        self.receive(timeout)?.transpose()
    }

    fn receive(&mut self, timeout: Duration) -> Result<Option<Result<Delivery>>> {
        let received = match self.deliveries.recv_timeout(timeout) {
            Err(RecvTimeoutError::Disconnected) => bail!("its thread has ended"),
            received => received.ok(),
        };
        self.is_blocked = received.is_none();
        Ok(received)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take().filter(|_| self.is_blocked) {
            abandoned().push((self.origin.clone(), thread));
        }
    }
}

/// Those of [`ABANDONED`] that have not ended yet.
fn abandoned() -> MutexGuard<'static, Vec<(Origin, JoinHandle<()>)>> {
    let mut threads = ABANDONED.lock().unwrap_or_else(PoisonError::into_inner);
    threads.retain(|(_, thread)| !thread.is_finished());
    threads
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: Duration = Duration::from_millis(10);
    const LONG: Duration = Duration::from_secs(60);

    const ORDER: Order = Order {
        len: 1,
        reopen: false,
    };

    /// A reader whose calls block until they are sent a byte to deliver.
    fn blocking(name: &str) -> Option<(Reader, Sender<u8>)> {
        let (sender, bytes) = mpsc::channel();
        let read = move |_| {
            Ok(Delivery {
                bytes: vec![bytes.recv()?].into(),
                backlog: 0,
            })
        };
        let reader = Reader::start(&Origin::Device(name.into()), read).unwrap();
        Some((reader?, sender))
    }

    #[test]
    fn a_blocked_call_is_given_up_and_reading_goes_on_when_it_returns() {
        let (mut reader, bytes) = blocking("/returns").unwrap();
        (0..3).for_each(|_| assert!(reader.read(ORDER, BRIEF).unwrap().is_none()));
        bytes.send(1).and(bytes.send(2)).unwrap();
        assert_eq!(*reader.read(ORDER, LONG).unwrap().unwrap().bytes, [2]);
    }

    #[test]
    fn a_source_gets_no_second_thread_while_the_first_is_blocked() {
        let (mut reader, bytes) = blocking("/blocks").unwrap();
        assert!(reader.read(ORDER, BRIEF).unwrap().is_none());
        drop(reader);
        assert!(blocking("/blocks").is_none() && blocking("/another").is_some());
        drop(bytes);
        let started = std::time::Instant::now();
        while blocking("/blocks").is_none() {
            assert!(started.elapsed() < LONG);
            thread::sleep(BRIEF);
        }
    }
}
