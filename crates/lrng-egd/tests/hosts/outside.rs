//! The two users of [`Outside`], on a mock EGD server: a fed pool of the daemon, and `lrng feed`.
//!
//! A running daemon does not show its generator's credit, and `lrng feed` writes to a kernel. So
//! each is put together here from the calls that it makes.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use lrng::{EntropyBits, Generator, Policy};
use lrng_egd::{Batch, Origin, Outside};
use tempfile::TempDir;

use crate::host::{Host, Kind, Need};
use crate::library;
use crate::rig::Rig;

pub static FED_POOL: Kind = Kind::new("fed_pool", start_pool, lacks);

pub static FEED: Kind = Kind {
    exports_credit: true,
    ..Kind::new("feed", start_feed, lacks)
};

/// Both ask for this many bytes at a time.
const READ: usize = 128;

fn lacks(need: Need) -> Option<&'static str> {
    match need {
        Need::Stream => None,
        Need::OnDemandSources => Some("it leaves jitter and the CPU to a `generator`"),
        Need::Twins => Some("it takes no events"),
        Need::Children | Need::OperationCount => Some("it has no child DRNGs"),
    }
}

/// An outside source, and the server that it reads from.
struct Upstream {
    outside: Outside,
    server: UnixStream,
    _dir: TempDir,
}

impl Upstream {
    fn new(policy: Policy) -> Self {
        let dir = TempDir::new().unwrap();
        let path = dir.path().join("upstream");
        let listener = UnixListener::bind(&path).unwrap();
        let origin = Origin::Server(format!("unix:{}", path.display()).parse().unwrap());
        let mut outside = Outside::new(origin, policy.event_rate.unwrap());
        // This read connects and asks. It gives up on the answer, which the next read takes.
        assert!(outside.read(READ).unwrap().bytes.is_empty());
        let (mut server, _) = listener.accept().unwrap();
        let mut requests = [0; READ / 4];
        server.read_exact(&mut requests).unwrap();
        assert_eq!(requests[..], [2, 8].repeat(READ / 8));
        Self {
            outside,
            server,
            _dir: dir,
        }
    }

    /// Has the server send `samples`, and passes on each batch, or `None` for a health failure.
    fn deliver(&mut self, samples: &[u8], mut sink: impl FnMut(Option<Batch>)) {
        for answer in samples.chunks(READ) {
            // The answer is there before the read, so that no read can run out of time.
            self.server.write_all(answer).unwrap();
            sink(self.outside.read(READ).ok());
        }
    }
}

struct FedPool(Upstream, Generator);

fn start_pool(policy: Policy, rig: &Rig) -> Box<dyn Host> {
    let generator = Generator::new(library::config(policy, rig)).unwrap();
    Box::new(FedPool(Upstream::new(policy), generator))
}

impl Host for FedPool {
    fn deliver(&mut self, samples: &[u8]) {
        self.0.deliver(samples, |batch| match batch {
            Some(batch) => self.1.add_entropy(&batch.bytes, batch.credit).unwrap(),
            None => lrng::internal::added_entropy_failed(&self.1).unwrap(),
        });
    }

    fn credit(&mut self) -> EntropyBits {
        self.1.reseed().unwrap();
        library::credit_of("auxiliary", &self.1.status())
    }
}

/// The second field is what a kernel would have been credited with.
struct Feed(Upstream, EntropyBits);

fn start_feed(policy: Policy, _: &Rig) -> Box<dyn Host> {
    Box::new(Feed(Upstream::new(policy), EntropyBits::ZERO))
}

impl Host for Feed {
    fn deliver(&mut self, samples: &[u8]) {
        self.0.deliver(samples, |batch| {
            self.1 += batch.map_or(EntropyBits::ZERO, |batch| batch.credit);
        });
    }

    fn credit(&mut self) -> EntropyBits {
        self.1
    }
}
