//! Reloads, attachments, sockets' permissions and metrics.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use lrng_egd::control::{Attachment, Command};
use lrng_egd::{Config, Endpoint, Server};

use crate::harness::*;

const GOLD: &str = "class = [{name = 'gold', rate = 50_000}]";

fn attach(name: &str, class: &str) -> Command {
    let (name, class) = (name.into(), Some(class.into()));
    Command::Attach(Attachment {
        name,
        class,
        ..Attachment::default()
    })
}

fn mode(daemon: &Daemon, name: &str) -> u32 {
    fs::metadata(daemon.path(name))
        .unwrap()
        .permissions()
        .mode()
        & 0o777
}

#[test]
fn a_reload_keeps_connections_and_their_pending_requests() {
    let daemon = Daemon::start(&pool("rate = 1\nburst = 1", &[("gone", ""), ("a", "")]));
    let (client, mut gone) = (&daemon.connect("a"), daemon.connect("gone"));
    ask(client, &[2, 255, 2, 255], 255);
    ask(&gone, &[2, 255], 0);
    eventually(|| daemon.guest("gone").waiting_requests == 1);

    // The guest moves to another pool and class, and takes another name.
    let moved = pool(GOLD, &[("a", "class = 'gold'"), ("new", "")]).replace("'p'", "'q'");
    daemon
        .reload(&(pool("", &[]) + &moved.replace("name = 'a'", "name = 'b'")))
        .unwrap();
    ask(client, &[], 255);
    ask(daemon.connect("new"), &[2, 1], 1);
    assert_eq!(gone.read(&mut [0]).unwrap(), 0);
    assert!(!daemon.path("gone").exists());
    assert_eq!(daemon.guest("b").totals.served_bytes, 255);
}

#[test]
fn a_reload_that_wants_the_daemon_s_own_socket_says_so() {
    let config = pool("", &[("a", "")]);
    let daemon = Daemon::start(&config);
    std::os::unix::fs::symlink(".", daemon.path("link")).unwrap();
    let respelled = config.replace("unix:a", "unix:link/a");
    for new in [
        &respelled,
        &format!("metrics = 'unix:a'\n{}", pool("", &[])),
    ] {
        let error = daemon.reload(new).unwrap_err();
        assert!(error.contains("this daemon holds"), "{error}");
    }
    daemon.reload(&pool("", &[])).unwrap();
    daemon.reload(&respelled).unwrap();
    ask(daemon.connect("a"), &[2, 1], 1);
}

#[test]
fn a_reload_gives_no_new_burst() {
    let config = pool("rate = 1\nburst = 200", &[("a", "")]);
    let daemon = Daemon::start(&config);
    let client = &daemon.connect("a");
    assert_eq!(ask(client, &[1, 255], 201)[0], 200);
    daemon.reload(&config).unwrap();
    assert!(ask(client, &[1, 255], 1)[0] < 100);
}

#[test]
fn a_reload_that_fails_names_the_line_and_changes_nothing() {
    let daemon = Daemon::start(&pool("", &[("a", "")]));
    let client = &daemon.connect("a");
    fs::write(daemon.path("taken"), "precious").unwrap();
    let obstructed = pool("mode = '0666'", &[("a", ""), ("b", ""), ("taken", "")]);
    for (config, line) in [(pool("rate = -1", &[]), "line 3"), (obstructed, "line 14")] {
        let error = daemon.reload(&config).unwrap_err();
        assert!(error.contains(&format!("egd.toml, {line}: ")), "{error}");
        ask(client, &[2, 8], 8);
        assert_eq!((daemon.pool().guests.len(), mode(&daemon, "a")), (1, 0o600));
    }
    assert!(!daemon.path("b").exists());
    assert_eq!(fs::read(daemon.path("taken")).unwrap(), b"precious");
}

#[test]
fn sockets_are_private_unless_the_file_says_otherwise() {
    let daemon = Daemon::start(&pool("", &[("a", ""), ("b", "mode = '0660'")]));
    let modes = || ["control.sock", "a", "b"].map(|name| mode(&daemon, name));
    assert_eq!(modes(), [0o600, 0o600, 0o660]);
    daemon
        .reload(&pool("mode = '0o666'", &[("a", ""), ("b", "mode = '600'")]))
        .unwrap();
    assert_eq!(modes(), [0o600, 0o666, 0o600]);
}

#[test]
fn a_dead_socket_is_replaced_and_a_live_one_is_left_alone() {
    let mut daemon = Daemon::start(&pool("", &[("a", "")]));
    let config = Config::load(&daemon.path("egd.toml"), None).unwrap();
    let error = format!("{:#}", Server::new(config, None).err().unwrap());
    assert!(error.contains("another process is listening"), "{error}");
    ask(daemon.connect("a"), &[2, 8], 8);
    daemon.quit();
    drop(UnixListener::bind(daemon.path("a")).unwrap());
    daemon.restart();
    ask(daemon.connect("a"), &[2, 8], 8);
}

#[test]
fn a_stopped_pool_s_guests_wait_and_stay_connected() {
    let daemon = Daemon::start(&pool("", &[("a", "")]));
    let client = &daemon.connect("a");
    daemon.send(Command::Stop("p".into())).unwrap();
    assert!(!daemon.send(Command::Reload).unwrap().pools[0].running);
    assert_eq!(ask(client, &[0, 1, 9, 2, 9], 5), [0; 5]);
    assert!(is_silent(client));
    daemon.send(Command::Start("p".into())).unwrap();
    ask(client, &[], 9);
}

#[test]
fn an_attachment_outlives_a_reload_and_a_restart_but_not_a_detach() {
    let mut daemon = Daemon::start(&pool(GOLD, &[]));
    daemon.send(attach("vm", "gold")).unwrap();
    let client = &daemon.connect("vm.sock");
    daemon.send(attach("vm", "gold")).unwrap();
    daemon.send(Command::Reload).unwrap();
    ask(client, &[2, 8], 8);
    daemon.restart();
    ask(daemon.connect("vm.sock"), &[2, 8], 8);
    assert_eq!(daemon.pool().classes[0].served_bytes, 8);
    daemon.send(Command::Detach("vm".into())).unwrap();
    assert!(!daemon.path("vm.sock").exists());
    daemon.restart();
    assert!(daemon.pool().guests.is_empty());
}

#[test]
fn the_first_release_s_file_of_attachments_is_read() {
    let mut daemon = Daemon::start(&pool(GOLD, &[]));
    let saved = r#"{"guests": [
        {"name": "a", "pool": null, "class": null, "endpoint": null, "qemu": false},
        {"name": "b", "pool": "p", "class": "gold", "endpoint": {"listen": "unix:x"}, "qemu": true}
    ]}"#;
    fs::write(daemon.path("control.attached.json"), saved).unwrap();
    daemon.restart();
    ask(daemon.connect("a.sock"), &[2, 8], 8);
    ask(daemon.connect("x"), &[], 8);
    assert_eq!(daemon.guest("b").class.as_deref(), Some("gold"));
}

#[test]
fn an_attachment_without_its_class_stops_a_reload_but_not_a_start() {
    let mut daemon = Daemon::start(&pool(GOLD, &[]));
    daemon.send(attach("vm", "gold")).unwrap();
    assert!(
        daemon
            .reload(&pool("", &[]))
            .unwrap_err()
            .contains("\"vm\" would be cut off")
    );
    daemon.restart();
    assert!(daemon.pool().guests.is_empty());
    daemon.reload(&pool(GOLD, &[])).unwrap();
    ask(daemon.connect("vm.sock"), &[2, 8], 8);
}

#[test]
fn a_refused_command_says_why_and_leaves_no_trace() {
    let mut daemon = Daemon::start(&pool(GOLD, &[("a", "")]));
    let at = |address: &str| {
        let endpoint = Some(Endpoint::Listen(address.parse().unwrap()));
        Command::Attach(Attachment {
            name: "b".into(),
            endpoint,
            ..Attachment::default()
        })
    };
    for (command, cause) in [
        (attach("b", "tin"), "no class \"tin\""),
        (attach("a", "gold"), "already"),
        (at("unix:a"), "belongs to guest"),
        (at("unix:control.sock"), "is the control socket"),
        (at("unix:absent/b"), "cannot listen"),
        (Command::Detach("a".into()), "is not attached"),
        (Command::Detach("b".into()), "no guest"),
        (Command::Stop("q".into()), "no pool"),
    ] {
        let error = daemon.send(command).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    daemon.restart();
    assert_eq!(daemon.pool().guests.len(), 1);
}

#[test]
fn silent_and_confused_managers_hold_up_nobody() {
    let daemon = Daemon::start(&pool("", &[("a", "")]));
    let silent: Vec<_> = (0..20).map(|_| daemon.connect("control.sock")).collect();
    ask(daemon.connect("a"), &[2, 8], 8);
    let (mut confused, mut reply) = (daemon.connect("control.sock"), String::new());
    confused.write_all(b"hello\n").unwrap();
    drop(silent);
    confused.read_to_string(&mut reply).unwrap();
    assert!(reply.contains("cannot read the command"), "{reply}");
}

#[test]
fn metrics_count_at_every_level_and_keep_names_as_text() {
    let port = free_port();
    let classes = "class = [{name = 'all', rate = 9}, {name = 'sub', rate = 9, parent = 'all'}]";
    let config = pool(classes, &[("a", "class = 'sub'")]).replace("'a'", r#""x\"} 1\n\\""#);
    let daemon = Daemon::start(&format!("metrics = 'tcp:127.0.0.1:{port}'\n{config}"));
    ask(daemon.connect("a"), &[2, 77], 77);
    let get = |path: &str| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    daemon.send(Command::Reload).unwrap();
    let page = get("/metrics");
    for line in [
        "HTTP/1.1 200 OK",
        r#"lrng_pool_served_bytes_total{pool="p"} 77"#,
        r#"lrng_class_served_bytes_total{class="all",pool="p"} 77"#,
        r#"lrng_guest_served_bytes_total{class="sub",guest="x\"} 1\n\\",pool="p"} 77"#,
    ] {
        assert!(
            page.lines().any(|found| found == line),
            "{line} is not in {page}"
        );
    }
    assert!(get("/").starts_with("HTTP/1.1 404"));
}

#[test]
fn metrics_keep_apart_names_that_run_together() {
    let classes = "class = [{name = 'gold', rate = 9}, {name = 'ab', rate = 7}]";
    let first = pool(classes, &[("web1", "class = 'gold'"), ("goldweb1", "")]);
    let second = "[[pool]]\nname = 'pa'\nclass = [{name = 'b', rate = 5}]";
    let daemon = Daemon::start(&format!("{first}{second}"));
    ask(daemon.connect("web1"), &[2, 11], 11);
    ask(daemon.connect("goldweb1"), &[2, 22], 22);
    let page = daemon.send(Command::Report).unwrap().metrics().unwrap();
    for line in [
        "# TYPE lrng_guest_served_bytes_total counter",
        r#"lrng_guest_served_bytes_total{class="gold",guest="web1",pool="p"} 11"#,
        r#"lrng_guest_served_bytes_total{class="",guest="goldweb1",pool="p"} 22"#,
        "# TYPE lrng_class_rate_bytes_per_second gauge",
        r#"lrng_class_rate_bytes_per_second{class="ab",pool="p"} 7"#,
        r#"lrng_class_rate_bytes_per_second{class="b",pool="pa"} 5"#,
    ] {
        assert!(
            page.lines().any(|found| found == line),
            "{line} is not in {page}"
        );
    }
}
