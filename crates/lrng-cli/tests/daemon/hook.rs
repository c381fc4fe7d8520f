//! The hook of `dist/`, called as libvirt calls it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::process::{Daemon, LRNG};
use crate::serve::EXAMPLE;

const HOOK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/daemon/dist/hook");

fn domain(class: &str) -> String {
    format!(
        "<domain><name>-a b</name>\
         <metadata><lrng:guest xmlns:lrng='urn:lrng:egd:1' pool='default' class='{class}'/></metadata>\
         <devices><rng model='virtio'><backend model='egd' type='unix'>\
         <source mode='connect' path='a.sock'/></backend></rng></devices></domain>"
    )
}

/// Stands in for the system log's command.
const LOGGER: &str = "#!/bin/sh\necho noise; echo noise >&2; printf '%s\\n' \"$*\" >syslog\n";

/// Returns what the hook logged, if it failed. It prints only the reason for a failure, on standard error.
fn call(daemon: &Daemon, operation: &str, domain: &str) -> Option<String> {
    fs::write(daemon.path("domain.xml"), domain).unwrap();
    let (logger, syslog) = (daemon.path("logger"), daemon.path("syslog"));
    if !logger.exists() {
        fs::write(&logger, LOGGER).unwrap();
        fs::set_permissions(&logger, Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(&syslog, "").unwrap();
    let dirs = [&logger, Path::new(LRNG)].map(|program| program.parent().unwrap());
    let mut hook = daemon.manager(HOOK);
    hook.args(["-a b", operation, "begin", "-"])
        .env("PATH", std::env::join_paths(dirs).unwrap());
    let output = hook
        .stdin(File::open(daemon.path("domain.xml")).unwrap())
        .output()
        .unwrap();
    assert!(output.stdout.is_empty());
    let logged = fs::read_to_string(syslog).unwrap();
    assert_eq!(logged.is_empty(), output.status.success());
    let reason = String::from_utf8(output.stderr).unwrap();
    assert!(logged.ends_with(&reason) && reason.is_empty() == logged.is_empty());
    (!logged.is_empty()).then_some(logged)
}

#[test]
fn a_domain_is_attached_from_prepare_to_release() {
    let daemon = Daemon::with_config(EXAMPLE);
    for (operation, is_attached) in [
        ("migrate", false),
        ("restore", false),
        ("prepare", true),
        ("start", true),
        ("started", true),
        ("reconnect", true),
        ("stopped", true),
        ("release", false),
        ("release", false),
        ("reconnect", true),
    ] {
        assert_eq!(call(&daemon, operation, &domain("bronze")), None);
        assert_eq!(daemon.path("a.sock").exists(), is_attached, "{operation}");
    }
    let guest = &daemon.guests()[0];
    assert!(guest["name"] == "-a b" && guest["class"] == "bronze" && guest["qemu"] == true);
    // A start takes over an attachment that was left behind.
    assert_eq!(call(&daemon, "prepare", &domain("gold")), None);
    assert_eq!(daemon.guests()[0]["class"], "gold");
}

#[test]
fn only_the_start_of_a_domain_that_asks_for_us_can_fail() {
    let mut daemon = Daemon::with_config(EXAMPLE);
    assert!(
        call(&daemon, "prepare", &domain("tin"))
            .unwrap()
            .contains("no class \"tin\"")
    );
    daemon.terminate();
    assert!(
        call(&daemon, "prepare", &domain("gold"))
            .unwrap()
            .contains("no daemon")
    );
    assert_eq!(
        call(&daemon, "prepare", "<domain><name>b</name></domain>"),
        None
    );
    for operation in ["reconnect", "release", "new"] {
        for xml in [&domain("gold"), "<", ""] {
            assert_eq!(call(&daemon, operation, xml), None);
        }
    }
}

#[test]
fn the_hook_s_input_is_bounded() {
    let daemon = Daemon::with_config(EXAMPLE);
    for (operation, code, cause) in [("prepare", 2, "larger than 16 MiB"), ("release", 0, "")] {
        let mut hook = daemon.manager(LRNG);
        hook.args(["pool", "hook", "a", operation]);
        let output = hook
            .stdin(File::open("/dev/zero").unwrap())
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
    }
    let nodes = "<a/>".repeat(1 << 20);
    let ours = domain("gold").replace("<devices>", &format!("{nodes}<devices>"));
    assert!(call(&daemon, "prepare", &ours).unwrap().contains("limit"));
    assert_eq!(
        call(&daemon, "prepare", &ours.replace("lrng:egd", "other")),
        None
    );
}
