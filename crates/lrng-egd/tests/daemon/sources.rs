//! Pools that draw on a device or on another EGD server.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use lrng_egd::control::Command;
use rustix::fs::{CWD, Mode, chmod, mkfifoat};
use tempfile::TempDir;

use crate::harness::*;

/// An EGD server whose bytes the test writes by hand.
struct Upstream {
    listener: UnixListener,
    source: String,
    _dir: TempDir,
}

impl Upstream {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let path = dir.path().join("upstream");
        let source = format!("source = 'unix:{}'", path.display());
        Self {
            listener: UnixListener::bind(path).unwrap(),
            source,
            _dir: dir,
        }
    }

    fn accept(&self) -> UnixStream {
        let (mut stream, _) = self.listener.accept().unwrap();
        let mut request = [0; 2];
        stream.read_exact(&mut request).unwrap();
        assert_eq!(request[0], 2);
        stream
    }

    fn passed_through(&self) -> Daemon {
        Daemon::start(&pool(
            &format!("{}\npassthrough = true", self.source),
            &[("a", "")],
        ))
    }
}

fn random(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    lrng::Generator::new(lrng::Config::new())
        .unwrap()
        .fill(&mut bytes)
        .unwrap();
    bytes
}

#[test]
fn passthrough_is_byte_for_byte_and_survives_the_source_s_restart() {
    let (upstream, data) = (Upstream::new(), random(4000));
    let daemon = upstream.passed_through();
    let client = &daemon.connect("a");
    for half in data.chunks(2000) {
        let mut link = upstream.accept();
        link.write_all(half).unwrap();
        assert_eq!(ask(client, &[2, 250].repeat(8), 2000), half);
        assert_eq!(daemon.pool().problem, None);
        drop(link);
        eventually(|| daemon.pool().problem.is_some());
    }
}

#[test]
fn a_server_gets_large_requests_only_after_it_has_been_fast() {
    let upstream = Upstream::new();
    let daemon = upstream.passed_through();
    let (mut link, _) = upstream.listener.accept().unwrap();
    let (mut noise, mut lengths) = (fastrand::Rng::with_seed(1), Vec::new());
    while lengths.last() != Some(&255) {
        let len = ask(&link, &[], 2)[1];
        let reply = Vec::from_iter((0..len).map(|_| noise.u8(..)));
        link.write_all(&reply).unwrap();
        lengths.push(len);
    }
    // At a byte a second, a request for 16 bytes would already count as a hang.
    assert_eq!(lengths[..512], [8; 512]);
    assert_eq!(daemon.pool().problem, None);
}

#[test]
fn a_source_that_goes_bad_loses_its_ready_bytes_until_it_passes_again() {
    let (upstream, fresh) = (Upstream::new(), random(1500));
    let daemon = upstream.passed_through();
    let mut link = upstream.accept();
    link.write_all(&random(2000)).unwrap();
    eventually(|| daemon.pool().ready_bytes == 2000);
    link.write_all(&[0; 12]).unwrap();
    eventually(|| daemon.pool().health_failures == 1);
    assert_eq!(ask(daemon.connect("a"), &[1, 255], 1), [0]);
    link.write_all(&fresh).unwrap();
    assert_eq!(ask(daemon.connect("a"), &[2, 255], 255), fresh[..255]);
}

#[test]
fn a_permanent_failure_lasts_until_the_pool_is_started_anew() {
    let (upstream, fresh) = (Upstream::new(), random(1500));
    let daemon = upstream.passed_through();
    let (mut link, client) = (upstream.accept(), &daemon.connect("a"));
    link.write_all(&[&[0xff; 100], &fresh[..]].concat())
        .unwrap();
    eventually(|| {
        daemon
            .pool()
            .problem
            .is_some_and(|error| error.contains("permanent"))
    });
    ask(client, &[2, 255], 0);
    daemon.send(Command::Reload).unwrap();
    assert!(is_silent(client));
    daemon.send(Command::Stop("p".into())).unwrap();
    daemon.send(Command::Start("p".into())).unwrap();
    let mut link = upstream.accept();
    link.write_all(&fresh).unwrap();
    assert_eq!(ask(client, &[], 255), fresh[..255]);
}

#[test]
fn a_fed_generator_serves_none_of_the_source_s_bytes_and_outlasts_it() {
    let (upstream, data) = (Upstream::new(), random(1024));
    let daemon = Daemon::start(&pool(&upstream.source, &[("a", "")]));
    let mut link = upstream.accept();
    link.write_all(&data).unwrap();
    let served = ask(daemon.connect("a"), &[2, 255].repeat(1000), 255_000);
    assert!(!served.windows(16).any(|window| window == &data[..16]));
    eventually(|| daemon.pool().source_bytes == 1024);
}

#[test]
fn a_useless_source_is_reported_and_only_a_generator_serves_without_it() {
    let dir = TempDir::new().unwrap();
    let open_fifo = dir.path().join("fifo");
    mkfifoat(CWD, &open_fifo, Mode::empty()).unwrap();
    chmod(&open_fifo, Mode::from(0o622)).unwrap();
    for (source, cause) in [
        (open_fifo.to_str().unwrap(), "every user can write"),
        ("/dev/zero", "repetition count"),
        ("/dev/null", "came to an end"),
        ("./egd.toml", "no character device"),
        ("./absent", "No such file"),
        ("unix:absent", "No such file"),
    ] {
        for passthrough in [false, true] {
            let settings = format!("source = '{source}'\npassthrough = {passthrough}");
            let daemon = Daemon::start(&pool(&settings, &[("a", "")]));
            eventually(|| {
                daemon
                    .pool()
                    .problem
                    .is_some_and(|error| error.contains(cause))
            });
            let client = &daemon.connect("a");
            ask(client, &[2, 32], 0);
            if passthrough {
                assert!(is_silent(client), "{source}");
            } else {
                ask(client, &[], 32);
            }
        }
    }
}

#[test]
fn a_device_is_passed_through() {
    let daemon = Daemon::start(&pool(
        "source = '/dev/urandom'\npassthrough = true",
        &[("a", "")],
    ));
    ask(daemon.connect("a"), &[2, 255].repeat(1000), 255_000);
    assert!(daemon.pool().source_bytes >= 255_000);
}
