//! `lrng bytes`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Stdio};

use base64ct::{Base64, Encoding};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::{Ended, lrng, run, shell};

#[track_caller]
fn assert_random(bytes: &[u8], len: usize) {
    assert_eq!(bytes.len(), len);
    let blocks: HashSet<_> = bytes.chunks_exact(16).collect();
    assert_eq!(blocks.len(), len / 16);
    assert!(!blocks.contains(&[0; 16][..]));
}

fn interrupt(child: &Child) {
    kill_process(Pid::from_child(child), Signal::INT).unwrap();
}

/// A new terminal: the side that a person reads, and the side that a program writes to.
fn terminal() -> (File, File) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).and(unlockpt(&screen)).unwrap();
    let name = ptsname(&screen, Vec::new()).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
    let line = rustix::fs::open(&*name, flags, rustix::fs::Mode::empty()).unwrap();
    (screen.into(), line.into())
}

#[test]
fn each_encoding_has_exactly_the_size_on_any_number_of_threads() {
    for (size, len) in [("0", 0), ("32", 32), ("192k", 196_608), ("1 MB", 1_000_000)] {
        for threads in [1, 3] {
            let output = |flag| {
                run(&mut lrng(&format!(
                    "bytes {size} --threads {threads} {flag}"
                )))
                .quiet_output()
            };
            let line = |flag| {
                String::from_utf8(output(flag))
                    .unwrap()
                    .strip_suffix('\n')
                    .unwrap()
                    .to_owned()
            };
            assert_random(&output(""), len);
            assert_random(&base16ct::lower::decode_vec(line("--hex")).unwrap(), len);
            assert_random(
                Base64::decode(line("--base64"), &mut vec![0; len]).unwrap(),
                len,
            );
        }
    }
}

#[test]
fn every_profile_and_drng_gives_its_own_bytes() {
    let drngs = lrng::DrngKind::ALL
        .iter()
        .map(|kind| format!("--drng {kind}"));
    let profiles = ["standard", "Independent", "SP800-90C"].map(|name| format!("--profile {name}"));
    let draw = |option| run(&mut lrng(&format!("bytes 32 {option}"))).quiet_output();
    assert_random(
        &drngs.chain(profiles).flat_map(draw).collect::<Vec<_>>(),
        9 * 32,
    );
    run(&mut lrng("bytes 32 --profile sp800-90c --drng chacha20"))
        .assert_fails(2, "does not allow chacha20");
}

#[test]
fn a_closed_pipe_ends_a_stream_quietly_and_a_sized_run_with_an_error() {
    let closed_early = |line| -> Ended {
        let mut child = lrng(line).spawn().unwrap();
        child
            .stdout
            .take()
            .unwrap()
            .read_exact(&mut [0; 500_000])
            .unwrap();
        child.wait_with_output().unwrap().into()
    };
    closed_early("bytes").quiet_output();
    closed_early("bytes --hex --threads 4").quiet_output();
    closed_early("bytes 1G").assert_fails(1, "stopped at byte offset");
}

#[test]
fn a_file_is_private_and_is_overwritten_only_by_force() {
    let dir = tempfile::tempdir().unwrap();
    let (key, here) = (dir.path().join("key"), |line| {
        run(lrng(line).current_dir(&dir))
    });
    let mode = || fs::metadata(&key).unwrap().permissions().mode() & 0o777;
    here("bytes -o key").assert_fails(2, "must name a device or a pipe");
    assert!(!key.exists());
    here("bytes 4k -o key").quiet_output();
    let first = fs::read(&key).unwrap();
    assert_random(&first, 4096);
    assert_eq!(mode(), 0o600);

    here("bytes 32 -o key").assert_fails(2, "--force");
    here("bytes -o key --force").assert_fails(2, "give a SIZE");
    here("bytes 1,5k -o key --force").assert_fails(2, "is not a size");
    assert_eq!(fs::read(&key).unwrap(), first);

    fs::set_permissions(&key, fs::Permissions::from_mode(0o644)).unwrap();
    here("bytes 32 -o key --force").quiet_output();
    assert_random(&[first, fs::read(&key).unwrap()].concat(), 4096 + 32);
    assert_eq!(mode(), 0o600);

    symlink("elsewhere", dir.path().join("link")).unwrap();
    here("bytes 32 -o link").assert_fails(2, "cannot create link");
    here("bytes 32 -o .").assert_fails(2, "cannot open .");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_reports_the_offset() {
    run(&mut lrng("bytes -o /dev/full")).assert_fails(1, "stopped at byte offset 0: No space");
}

#[test]
fn a_limit_on_file_sizes_reports_the_offset() {
    let dir = tempfile::tempdir().unwrap();
    let ended = run(shell("ulimit -f 100; lrng bytes 1M >big").current_dir(&dir));
    let written = fs::metadata(dir.path().join("big")).unwrap().len();
    ended.assert_fails(1, &format!("offset {written}: File too large"));
}

#[test]
fn ctrl_c_reports_where_the_output_ends() {
    let mut child = lrng("bytes 1T --threads 2").spawn().unwrap();
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0; 1000])
        .unwrap();
    interrupt(&child);
    let ended = Ended::from(child.wait_with_output().unwrap());
    ended.assert_fails(
        130,
        &format!("offset {}: interrupted", 1000 + ended.out.len()),
    );
}

#[test]
fn ctrl_c_ends_a_write_that_nobody_reads() {
    let mut child = lrng("bytes").spawn().unwrap();
    let mut unread = child.stdout.take().unwrap();
    unread.read_exact(&mut [0]).unwrap();
    interrupt(&child);
    Ended::from(child.wait_with_output().unwrap()).assert_fails(130, "interrupted");
}

#[test]
fn a_terminal_gets_text_and_never_raw_bytes() {
    let (mut screen, line) = terminal();
    let to_terminal = |words| run(lrng(words).stdout(line.try_clone().unwrap()));
    to_terminal("bytes 32").assert_fails(2, "is a terminal");
    to_terminal("bytes 32 -o /dev/stdout").assert_fails(2, "is a terminal");
    to_terminal("bytes 4 --hex").quiet_output();
    let mut shown = [0; 8];
    screen.read_exact(&mut shown).unwrap();
    assert!(shown.iter().all(u8::is_ascii_hexdigit));
}

#[test]
fn a_long_run_shows_progress_on_a_terminal() {
    let (mut screen, line) = terminal();
    let mut command = lrng("bytes 1000T");
    command
        .env("TERM", "xterm")
        .stdout(Stdio::null())
        .stderr(line);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("of 1000.00 TiB") {
        let mut byte = [0];
        screen.read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    interrupt(&child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
