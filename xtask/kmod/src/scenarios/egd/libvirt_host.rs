//! A libvirt host in namespaces of its own: it sees none of this machine's libvirt, users or
//! network, and all of its processes end with it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result};

use crate::guest::poll;
use crate::host;

/// Runs in the host's directory, whose name is its own. It hides KVM, and stays as the first
/// process, which reaps.
const SET_UP: &str = r#"
hostname "${PWD##*/}"
for dir in /run /var/lib /var/log /var/cache /sys/fs/cgroup; do mount -t tmpfs -o mode=755 none $dir; done
[ ! -e /dev/kvm ] || mount --bind /dev/zero /dev/kvm
for name in passwd group hosts libvirt; do mount --bind $name /etc/$name; done
install -d -o lrng /run/lrng
touch ready
while :; do sleep 1 & wait; done
"#;

/// Its part of `/etc`. As on Debian, QEMU's user is in the group `kvm`.
const FILES: [(&str, &str); 4] = [
    ("hosts", "127.0.0.1 localhost host1 host2\n"),
    (
        "passwd",
        "root:x:0:0::/:/bin/sh\nlibvirt-qemu:x:64055:901::/:/bin/false\nlrng:x:900:900::/:/bin/false\n",
    ),
    (
        "group",
        "root:x:0:\nlibvirt-qemu:x:64055:\nlrng:x:900:\nkvm:x:901:\n",
    ),
    (
        "libvirt/qemu.conf",
        "user = 'libvirt-qemu'\ngroup = 'libvirt-qemu'\nsecurity_driver = 'none'\n\
         stdio_handler = 'file'\ncgroup_controllers = []\nnamespaces = []\nremember_owner = 0\n",
    ),
];

pub(super) struct Host {
    unshare: Child,
    dir: PathBuf,
}

impl Host {
    /// Starts both daemons, in a new directory beside the `lrng` command and `egd.toml`.
    pub(super) fn start(dir: &Path, number: u8) -> Result<Self> {
        let dir = dir.join(format!("host{number}"));
        let hooks = dir.join("libvirt/hooks/qemu.d");
        fs::create_dir_all(&hooks)?;
        host::copy(
            &host::checkout().join("dist/libvirt/qemu.d/lrng"),
            &hooks.join("lrng"),
        )?;
        for (name, text) in FILES {
            fs::write(dir.join(name), text)?;
        }
        // libvirt refuses to migrate between hosts with one UUID.
        let settings = format!(
            "host_uuid = '5e0c7a52-1d6b-4c3e-9f00-0000000000{number:02}'\n\
             unix_sock_dir = '{}'\nauth_unix_rw = 'none'\n",
            dir.display()
        );
        fs::write(dir.join("libvirt/libvirtd.conf"), settings)?;

        let mut unshare = Command::new("setpriv");
        unshare.args(
            "--pdeathsig KILL unshare --kill-child --mount-proc -p -n -u -i sh -ec".split(' '),
        );
        let unshare = unshare.arg(SET_UP).current_dir(&dir).spawn()?;
        let mut host = Self { unshare, dir };
        poll(|| {
            anyhow::ensure!(
                host.unshare.try_wait()?.is_none(),
                "cannot make the namespaces"
            );
            Ok(host.dir.join("ready").exists().then_some(()))
        })?;
        host.start_lrng()?;
        host.start_libvirt()?;
        Ok(host)
    }

    /// With the user and the arguments that the unit gives it.
    pub(super) fn start_lrng(&self) -> Result<()> {
        let user = "setpriv --reuid lrng --regid lrng --groups kvm";
        self.start_daemon(
            "lrng",
            &format!("{user} lrng serve --config ../egd.toml --dir /run/lrng"),
        )?;
        self.wait_until("lrng pool list")
    }

    pub(super) fn start_libvirt(&self) -> Result<()> {
        self.start_daemon("libvirtd", "libvirtd")?;
        self.wait_until("virsh version")
    }

    /// Kills one of the two daemons.
    pub(super) fn kill(&self, name: &str) -> Result<()> {
        self.run(&format!("kill -KILL $(cat {name}.id)"))?;
        self.wait_until(&format!("[ ! -d /proc/$(cat {name}.id) ]"))
    }

    pub(super) fn uri(&self) -> String {
        format!(
            "qemu+unix:///system?socket={}/libvirt-sock",
            self.dir.display()
        )
    }

    /// Runs a line of shell on this host, and returns its output.
    pub(super) fn run(&self, line: &str) -> Result<String> {
        let namespace = |flag, name| format!("--{flag}=/proc/{}/ns/{name}", self.unshare.id());
        let shared = self.dir.parent().context("a host is in a directory")?;
        let path = format!("{}:/usr/sbin:/usr/bin:/sbin:/bin", shared.display());
        let shell = duct::cmd!(
            "nsenter",
            namespace("pid", "pid_for_children"),
            namespace("mount", "mnt"),
            namespace("net", "net"),
            namespace("uts", "uts"),
            namespace("ipc", "ipc"),
            "sh",
            "-c",
            format!("cd \"$0\" && {{ {line}\n}}"),
            &self.dir,
        );
        let environment = [("LIBVIRT_DEFAULT_URI", self.uri()), ("PATH", path)];
        let output = host::quietly(shell.full_env(environment).stdin_null());
        Ok(output.with_context(|| format!("`{line}`"))?.trim().into())
    }

    pub(super) fn wait_until(&self, condition: &str) -> Result<()> {
        let waited = poll(|| Ok(self.run(condition).ok().map(drop)));
        waited.with_context(|| {
            format!(
                "`{condition}`\n{}",
                self.run("tail *.log").unwrap_or_default()
            )
        })
    }

    fn start_daemon(&self, name: &str, line: &str) -> Result<()> {
        self.run(&format!("{line} >>{name}.log 2>&1 & echo $! >{name}.id"))
            .map(drop)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = (self.unshare.kill(), self.unshare.wait());
    }
}
