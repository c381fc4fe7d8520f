//! The daemon's descriptors and memory.

use std::fs;
use std::io::{Read, Write};
use std::process::Command;

use rustix::process::Signal;

use crate::process::{Daemon, LRNG, draw};
use crate::serve::EXAMPLE;

/// The `lrng` command, with a hard limit on its open files.
pub fn lrng_with_descriptors(limit: u32) -> Command {
    let mut command = Command::new("sh");
    command.args([
        "-c",
        &format!("ulimit -n {limit} && exec \"$0\" \"$@\""),
        LRNG,
    ]);
    command
}

#[test]
fn the_daemon_can_be_managed_when_clients_have_used_up_its_descriptors() {
    let dir = tempfile::tempdir().unwrap();
    let config = "metrics = 'unix:m'\n[[pool]]\nname = 'p'\n\
        guest = [{name = 'a', listen = 'unix:a', max_connections = 100}]";
    fs::write(dir.path().join("f"), config).unwrap();
    let daemon = Daemon::spawn(lrng_with_descriptors(40), dir, "--config f", None);
    daemon.await_log("warning: the limit of 40 open files is below the 118 ");
    let mut clients = Vec::from_iter((0..80).map(|_| daemon.connect("a")));
    daemon.await_log("run out of file descriptors");
    // Silent scrapers cannot take the last descriptors either.
    let scrapers = Vec::from_iter((0..16).map(|_| daemon.connect("m")));
    daemon.await_log("cannot accept on");
    assert!(
        daemon
            .pool(&["list"])
            .unwrap()
            .contains("run out of file descriptors")
    );
    daemon.pool(&["reload"]).unwrap();
    drop(scrapers);

    let refusal = (0..8).find_map(|name| daemon.pool(&["attach", &name.to_string()]).err());
    assert!(refusal.unwrap().contains("run out of file descriptors"));
    draw(&clients[0]);
    let last = clients.pop().unwrap();
    drop(clients);
    draw(&last);
    assert_eq!(daemon.pool(&["check"]).unwrap(), "healthy\n");
}

#[test]
fn a_huge_configuration_is_refused_in_little_memory() {
    let daemon = Daemon::with_config(EXAMPLE);
    let client = daemon.connect("web1.sock");
    let fill = |part: &str| part.repeat(4_000_000 / part.len());
    for config in [
        format!("a = [{}]", fill("{a.a.a.a.a.a.a.a.a = 1},")),
        format!("a = [{}]", fill("1,")),
        fill("[[a]]\nb=1\n"),
    ] {
        fs::write(daemon.path("egd.toml"), config).unwrap();
        let error = daemon.pool(&["reload"]).unwrap_err();
        assert!(error.contains("more tables or values"), "{error}");
    }
    fs::write(daemon.path("egd.toml"), fill("\n") + EXAMPLE).unwrap();
    daemon.signal(Signal::HUP);
    daemon.await_log("reloaded");
    draw(&client);
    assert!(daemon.status("VmHWM") < 48 << 10);
}

#[test]
fn scrapes_of_many_guests_take_little_memory() {
    let guest = |name| format!("{{name = 'guest-{name}', connect = 'unix:absent/{name}'}},");
    let guests: String = (0..9000).map(guest).collect();
    let daemon = Daemon::with_config(&format!(
        "metrics = 'unix:m'\n[[pool]]\nname = 'p'\nguest = [{guests}]"
    ));
    let before = daemon.status("VmHWM");
    let mut scrapers = Vec::from_iter((0..16).map(|_| daemon.connect("m")));
    for scraper in &mut scrapers {
        scraper.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    }
    // All the replies are under way before the first is read.
    let mut start = [0; 9];
    for scraper in &mut scrapers {
        scraper.read_exact(&mut start).unwrap();
    }
    let grown = daemon.status("VmHWM") - before;
    assert!(grown < 64 << 10, "{grown} KiB");
    drop(scrapers);

    let mut scraper = daemon.connect("m");
    scraper.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    let reply = std::io::read_to_string(scraper).unwrap();
    let (head, page) = reply.split_once("\r\n\r\n").unwrap();
    assert!(head.contains(&format!("Content-Length: {}\r\n", page.len())));
    assert_eq!(page.matches("\nlrng_guest_connections{").count(), 9000);
}
