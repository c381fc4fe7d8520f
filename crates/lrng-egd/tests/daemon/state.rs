//! The state directory, and the move of attached guests into it.

use std::fs;

use lrng_egd::control::{Attachment, Command};
use tempfile::TempDir;

use crate::harness::*;

const FILE: &str = "control.attached.json";

fn attach(daemon: &Daemon, name: &str, qemu: bool) {
    let attachment = Attachment {
        name: name.into(),
        qemu,
        ..Attachment::default()
    };
    daemon.send(Command::Replace(attachment)).unwrap();
}

fn names(daemon: &Daemon) -> Vec<String> {
    Vec::from_iter(daemon.pool().guests.into_iter().map(|guest| guest.name))
}

#[test]
fn guests_move_to_the_state_directory_and_a_detached_one_stays_away() {
    let (mut daemon, state) = (Daemon::start(&pool("", &[])), TempDir::new().unwrap());
    attach(&daemon, "a", false);
    attach(&daemon, "b", false);
    daemon.state_dir = Some(state.path().into());
    daemon.restart();
    assert_eq!(names(&daemon), ["a", "b"]);
    assert!(!daemon.path(FILE).exists());

    daemon.send(Command::Reload).unwrap();
    daemon.send(Command::Detach("a".into())).unwrap();
    attach(&daemon, "c", false);
    daemon.quit();
    // A reboot has nothing to take away: only the configuration is left beside the sockets.
    assert_eq!(daemon.path("").read_dir().unwrap().count(), 1);
    daemon.restart();
    assert_eq!(names(&daemon), ["b", "c"]);
    ask(daemon.connect("c.sock"), &[2, 8], 8);
    assert_eq!(state.path().read_dir().unwrap().count(), 1);
}

#[test]
fn files_in_both_places_are_merged() {
    let (mut daemon, state) = (Daemon::start(&pool("", &[])), TempDir::new().unwrap());
    for (state_dir, name, qemu) in [(Some(state.path()), "a", false), (None, "b", true)] {
        daemon.state_dir = state_dir.map(Into::into);
        daemon.restart();
        attach(&daemon, name, false);
        attach(&daemon, "both", qemu);
    }
    daemon.state_dir = Some(state.path().into());
    for _ in 0..2 {
        daemon.restart();
        assert_eq!(names(&daemon), ["a", "b", "both"]);
        assert!(daemon.guest("both").qemu);
    }
}

#[test]
fn the_state_directory_may_be_the_control_socket_s_under_another_name() {
    let mut daemon = Daemon::start(&pool("", &[]));
    attach(&daemon, "a", false);
    std::os::unix::fs::symlink(".", daemon.path("link")).unwrap();
    daemon.state_dir = Some(daemon.path("link"));
    for _ in 0..2 {
        daemon.restart();
        assert_eq!(names(&daemon), ["a"]);
    }
}

#[test]
fn an_empty_file_holds_no_guests() {
    let mut daemon = Daemon::start(&pool("", &[]));
    for text in ["", "\r\n"] {
        fs::write(daemon.path(FILE), text).unwrap();
        daemon.restart();
        assert!(names(&daemon).is_empty());
    }
}
