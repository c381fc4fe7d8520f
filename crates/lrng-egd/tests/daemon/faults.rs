//! Clients that die, files that are deleted, and commands whose client gives up.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use lrng_egd::control::{Attachment, Command};
use lrng_egd::{Config, Endpoint, Server};

use crate::harness::*;

fn attach(name: &str, address: &str) -> Command {
    Command::Attach(Attachment {
        name: name.into(),
        endpoint: Some(Endpoint::Listen(address.parse().unwrap())),
        ..Attachment::default()
    })
}

#[test]
fn dead_clients_with_full_sockets_are_freed() {
    let daemon = Daemon::start(&pool("", &[("a", "")]));
    daemon.send(Command::Stop("p".into())).unwrap();
    // At the rate for requests that draw no bytes, skipping these would take four minutes.
    let mut sent = 0;
    while sent < 2_400_000 {
        let mut client = daemon.connect("a");
        client.write_all(&[2, 255]).unwrap();
        client.set_nonblocking(true).unwrap();
        while let Ok(len) = client.write(&[0; 16_384]) {
            sent += len;
        }
    }
    assert_eq!(ask(daemon.connect("a"), &[0], 4), [0; 4]);
    eventually(|| daemon.guest("a").connections == 0);
}

#[test]
fn a_dead_tcp_client_costs_one_byte_and_a_half_closed_one_is_served() {
    let port = free_port();
    let guest = format!("guest = [{{name = 'a', listen = 'tcp:127.0.0.1:{port}'}}]");
    let daemon = Daemon::start(&pool(&format!("rate = 1\nburst = 1\n{guest}"), &[]));
    let connect = |requests: &[u8]| {
        let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        client.write_all(requests).unwrap();
        client
    };
    daemon.send(Command::Stop("p".into())).unwrap();
    let dead = connect(&[2, 255, 2, 255]);
    eventually(|| daemon.guest("a").waiting_requests == 1);
    drop(dead);
    daemon.send(Command::Start("p".into())).unwrap();
    eventually(|| daemon.guest("a").connections == 0);
    assert!(daemon.guest("a").totals.served_bytes < 255);

    daemon.reload(&pool(&guest, &[])).unwrap();
    daemon.send(Command::Stop("p".into())).unwrap();
    let mut alive = connect(&[2, 255, 1, 0, 2, 9]);
    alive.shutdown(Shutdown::Write).unwrap();
    eventually(|| daemon.guest("a").waiting_requests == 1);
    daemon.send(Command::Start("p".into())).unwrap();
    let mut replies = Vec::new();
    alive.read_to_end(&mut replies).unwrap();
    assert_eq!((replies.len(), replies[255]), (255 + 1 + 9, 0));
}

#[test]
fn deleted_files_come_back_at_a_reload_or_an_attach() {
    let config = pool("mode = '0660'", &[("a", "")]);
    let daemon = Daemon::start(&format!("metrics = 'unix:m'\n{config}"));
    daemon.send(attach("b", "unix:b")).unwrap();
    let client = &daemon.connect("a");
    ask(client, &[2, 8], 8);
    for command in [Command::Reload, attach("b", "unix:b")] {
        for name in ["a", "b", "m", "control.attached.json"] {
            fs::remove_file(daemon.path(name)).unwrap();
        }
        assert!(daemon.guest("a").problem.unwrap().contains("is missing"));
        assert_eq!(
            daemon.send(command).unwrap().guest("a").unwrap().problem,
            None
        );
        for name in ["a", "b"] {
            ask(daemon.connect(name), &[2, 8], 8);
            let mode = fs::metadata(daemon.path(name))
                .unwrap()
                .permissions()
                .mode();
            assert_eq!(mode & 0o777, 0o660);
        }
        let status = ask(daemon.connect("m"), b"GET /metrics HTTP/1.0\r\n\r\n", 12);
        assert_eq!(status, b"HTTP/1.1 200");
        assert!(daemon.path("control.attached.json").exists());
        ask(client, &[2, 8], 8);
    }
}

#[test]
fn a_socket_that_cannot_come_back_fails_only_the_commands_about_it() {
    let daemon = Daemon::start(&pool("", &[("a", "")]));
    daemon.send(attach("b", "unix:b")).unwrap();
    for name in ["a", "b"] {
        fs::remove_file(daemon.path(name)).unwrap();
        fs::write(daemon.path(name), "precious").unwrap();
    }
    for command in [Command::Reload, attach("b", "unix:b")] {
        let error = daemon.send(command).unwrap_err();
        assert!(error.contains("is in the way"), "{error}");
    }
    daemon.send(attach("c", "unix:c")).unwrap();
    daemon.send(Command::Detach("b".into())).unwrap();
    daemon.reload(&pool("", &[])).unwrap();
    for name in ["a", "b"] {
        assert_eq!(fs::read(daemon.path(name)).unwrap(), b"precious");
    }
}

#[test]
fn an_attach_at_another_path_to_a_guest_s_socket_is_refused() {
    let daemon = Daemon::start(&pool("", &[("a", "")]));
    std::os::unix::fs::symlink(".", daemon.path("link")).unwrap();
    let error = daemon.send(attach("b", "unix:link/a")).unwrap_err();
    assert!(error.contains("is the same socket as"), "{error}");
}

#[test]
fn a_command_whose_client_can_no_longer_hear_changes_nothing() {
    let mut daemon = Daemon::start(&pool("", &[]));
    daemon.send(attach("a", "unix:a")).unwrap();
    daemon.write(&pool("rate = 5", &[]));
    for command in [
        attach("b", "unix:b"),
        Command::Detach("a".into()),
        Command::Stop("p".into()),
        Command::Reload,
    ] {
        // This is no hang-up, so the daemon finds out only when it is about to make the change.
        let mut client = daemon.connect("control.sock");
        client.shutdown(Shutdown::Read).unwrap();
        let line = serde_json::to_string(&command).unwrap() + "\n";
        client.write_all(line.as_bytes()).unwrap();
        eventually(|| {
            client
                .write(b" ")
                .is_err_and(|error| error.kind() != ErrorKind::Interrupted)
        });
        let pool = daemon.pool();
        assert_eq!(
            (pool.guests.len(), pool.running, pool.rate),
            (1, true, None)
        );
        assert!(!daemon.path("b").exists());
    }
    daemon.restart();
    assert_eq!(
        Vec::from_iter(daemon.pool().guests.iter().map(|guest| &guest.name)),
        ["a"]
    );
}

#[test]
fn a_check_passes_beside_the_running_daemon_and_does_not_disturb_it() {
    let metrics = format!("metrics = 'tcp:127.0.0.1:{}'\n", free_port());
    let daemon = Daemon::start(&(metrics + &pool("", &[("a", "")])));
    let config = Config::load(&daemon.path("egd.toml"), None).unwrap();
    Server::check(config, Some(&daemon.path("control.sock"))).unwrap();
    ask(daemon.connect("a"), &[2, 8], 8);
    assert_eq!(daemon.guest("a").totals.connects, 1);
}

#[test]
fn a_check_beside_the_running_daemon_refuses_what_another_program_holds() {
    let daemon = Daemon::start(&format!("metrics = 'unix:m'\n{}", pool("", &[("a", "")])));
    std::os::unix::fs::symlink(".", daemon.path("link")).unwrap();
    let _unix = UnixListener::bind(daemon.path("taken")).unwrap();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = format!("tcp:{}", tcp.local_addr().unwrap());
    let check = |metrics: &str, listen: &str| {
        let guest = format!("guest = [{{name = 'a', listen = '{listen}'}}]");
        daemon.write(&format!("metrics = '{metrics}'\n{}", pool(&guest, &[])));
        let config = Config::load(&daemon.path("egd.toml"), None).unwrap();
        Server::check(config, Some(&daemon.path("control.sock")))
    };
    check("unix:link/a", "unix:m").unwrap();
    for (address, cause) in [("unix:taken", "another process"), (&taken, "in use")] {
        for checked in [check(address, "unix:a"), check("unix:m", address)] {
            let error = format!("{:#}", checked.unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
