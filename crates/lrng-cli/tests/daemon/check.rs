//! `lrng serve --check` against a real start.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, geteuid, kill_process};

use crate::limits::lrng_with_descriptors;
use crate::process::LRNG;

/// Checks and then starts the daemon in `dir`. Returns both errors, unless both succeed.
fn refusals(lrng: impl Fn() -> Command, dir: &Path, words: &str) -> Option<[String; 2]> {
    let serve = || {
        let mut serve = lrng();
        serve
            .args(["serve", "--config", "f"])
            .args(words.split_whitespace());
        serve.current_dir(dir).env_remove("NOTIFY_SOCKET");
        serve
    };
    let files = dir.read_dir().unwrap().count();
    let check = serve().arg("--check").output().unwrap();
    assert_eq!(dir.read_dir().unwrap().count(), files);
    let mut daemon = serve().stderr(Stdio::piped()).spawn().unwrap();
    let mut log = String::new();
    for line in BufReader::new(daemon.stderr.take().unwrap()).lines() {
        let line = line.unwrap();
        if line.starts_with("serving") {
            kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
        }
        log += &line;
    }
    let started = daemon.wait().unwrap();
    assert_eq!(check.status.code(), started.code(), "{check:?}, {log}");
    (!started.success()).then(|| [String::from_utf8(check.stderr).unwrap(), log])
}

fn listening(addresses: &[&str]) -> String {
    let guest = |(name, at)| format!("[[pool.guest]]\nname = '{name}'\nlisten = '{at}'\n");
    let guests: String = addresses.iter().enumerate().map(guest).collect();
    format!("[[pool]]\nname = 'p'\n{guests}")
}

#[test]
fn both_refuse_the_same_files_for_the_same_cause() {
    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name);
    let set_mode = |name, mode| fs::set_permissions(path(name), Permissions::from_mode(mode));
    set_mode("", 0o777).unwrap();
    fs::create_dir(path("closed")).unwrap();
    set_mode("closed", 0o555).unwrap();
    symlink(".", path("link")).unwrap();
    fs::write(path("empty.attached.json"), "").unwrap();
    fs::write(path("bad.attached.json"), "{").unwrap();
    let _live = UnixListener::bind(path("live")).unwrap();
    drop(UnixListener::bind(path("dead")).unwrap());
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let [taken, mapped, any] =
        ["127.0.0.1", "[::ffff:127.0.0.1]", "0.0.0.0"].map(|ip| format!("tcp:{ip}:{port}"));
    // Root may do anything, so it runs the command as nobody. That user may be unable to reach the
    // build directory, and gets the program as its standard input.
    let lrng = || {
        let mut lrng = Command::new("/proc/self/fd/0");
        lrng.stdin(File::open(LRNG).unwrap());
        if geteuid().is_root() {
            lrng.uid(65534).gid(65534);
        }
        lrng
    };
    let good = listening(&["unix:a"]);
    #[rustfmt::skip]
    let cases = [
        (good.clone(), "", None),
        (good.clone(), "--control empty.sock", None),
        (listening(&["unix:dead"]), "", None),
        (good.clone(), "--control bad.sock", Some("cannot read the attached guests")),
        (good.clone(), "--control closed/c", Some("Permission denied")),
        (good.clone(), "--state-dir closed", Some("Permission denied")),
        (good.clone(), "--state-dir absent", Some("No such file")),
        (good.clone() + "owner = '0'", "", Some("cannot set the socket's owner")),
        (format!("metrics = 'unix:link/a'\n{good}"), "", Some("is the same socket")),
        (listening(&["unix:a", "unix:link/a"]), "", Some("is the same socket")),
        (listening(&["unix:a", "unix:closed/../a"]), "", Some("is the same socket")),
        (listening(&[&taken, &mapped]), "", Some("is the same socket")),
        (listening(&[&taken, &any]) + "allow_remote = true", "", Some("is the same socket")),
        (listening(&["unix:link/control.sock"]), "", Some("is the control socket")),
        (listening(&["unix:closed/a"]), "", Some("Permission denied")),
        (listening(&["unix:a/"]), "", Some("names a directory")),
        (listening(&["unix:live"]), "", Some("another process is listening")),
        (listening(&[&taken]), "", Some("in use")),
    ];
    for (config, words, cause) in cases {
        fs::write(path("f"), &config).unwrap();
        for name in ["f", "empty.attached.json", "bad.attached.json"] {
            set_mode(name, 0o644).unwrap();
        }
        match (refusals(lrng, dir.path(), words), cause) {
            (None, None) => {}
            (Some(errors), Some(cause)) if errors.iter().all(|it| it.contains(cause)) => {}
            (errors, _) => panic!("{config} {words}: {errors:?}"),
        }
    }
}

#[test]
fn both_need_the_same_number_of_descriptors() {
    let dir = tempfile::tempdir().unwrap();
    let addresses = Vec::from_iter((0..20).map(|name| format!("unix:{name}")));
    let config = listening(&Vec::from_iter(addresses.iter().map(String::as_str)));
    fs::write(
        dir.path().join("f"),
        format!("metrics = 'unix:m'\n{config}"),
    )
    .unwrap();
    for error in refusals(|| lrng_with_descriptors(33), dir.path(), "").unwrap() {
        assert!(error.contains("need 34 file descriptors"), "{error}");
    }
    // Descriptors that the test has inherited count too.
    assert!(
        (34..64).any(|limit| refusals(|| lrng_with_descriptors(limit), dir.path(), "").is_none())
    );
}
