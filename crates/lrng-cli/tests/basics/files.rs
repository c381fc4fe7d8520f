//! What every subcommand that writes files has in common.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{Ended, Running, run, shell, wait_until};

const RECORD: &str = "record --samples 5000 --force";

/// A directory with the files `samples` and `old`.
fn directory() -> TempDir {
    let (dir, mut noise) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let samples = Vec::from_iter((0..5000).map(|_| noise.u8(..16)));
    fs::write(dir.path().join("samples"), samples).unwrap();
    fs::write(dir.path().join("old"), "old").unwrap();
    dir
}

fn run_in(dir: &TempDir, script: &str) -> Ended {
    run(shell(script).current_dir(dir))
}

/// Everything below `dir`, hidden files too, with its mode and content.
fn tree(dir: impl AsRef<Path>) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, found) = (entry.path(), entry.metadata().unwrap());
        if found.is_dir() {
            all.extend(tree(&path));
        }
        let content = found.is_file().then(|| fs::read(&path).unwrap());
        all.insert(path, (found.mode(), content.unwrap_or_default()));
    }
    all
}

#[test]
fn a_limit_on_file_sizes_changes_nothing() {
    let dir = directory();
    fs::create_dir(dir.path().join("man")).unwrap();
    fs::write(dir.path().join("man/lrng.1"), "old").unwrap();
    symlink("old", dir.path().join("link.csv")).unwrap();
    let before = tree(&dir);
    let mut lines = vec![
        ("bytes 1M -o new", 1),
        ("bytes 1M -o old --force", 1),
        ("bytes 1M -o /dev/stdout --force >>old", 1),
        ("record --samples 5000 -o new --metadata", 2),
        ("record --samples 5000 -o link.csv --force", 2),
        ("record --samples 5000 -o /dev/stdout --force >>old", 2),
        ("assess samples --html old --force", 2),
        ("assess samples --export new", 2),
        ("manual man", 2),
        ("manual new/man1", 2),
    ];
    if cfg!(target_os = "linux") {
        lines.push(("monitor --duration 10ms -o new.svg", 2));
    }
    for (line, code) in lines {
        run_in(&dir, &format!("ulimit -f 1; lrng {line}")).assert_fails(code, "File too large");
        assert!(tree(&dir) == before, "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn files_that_belong_together_change_together() {
    let dir = directory();
    symlink("/dev/full", dir.path().join("old.json")).unwrap();
    let before = tree(&dir);
    for line in [
        "record --samples 100 -o old --metadata --force",
        "assess samples --html old --export /dev/full --force",
    ] {
        run_in(&dir, &format!("lrng {line}")).assert_fails(2, "No space");
        assert!(tree(&dir) == before, "{line}");
    }
}

#[test]
fn a_signal_during_a_write_changes_nothing() {
    let dir = directory();
    let before = tree(&dir);
    let size = || -> u64 {
        let entries = fs::read_dir(&dir).unwrap();
        (entries.filter_map(|it| Some(it.ok()?.metadata().ok()?.len()))).sum()
    };
    let size_before = size();
    for (output, signal) in [
        ("new", Signal::INT),
        ("old", Signal::TERM),
        ("old", Signal::USR1),
        ("/dev/stdout >>old", Signal::TERM),
    ] {
        let line = format!("lrng bytes 20G --hex --force -o {output}");
        let mut running = Running::start(shell(&line).current_dir(&dir));
        wait_until("the first bytes", || size() > size_before);
        assert_eq!(running.end_by(signal).code(), Some(128 + signal.as_raw()));
        assert!(tree(&dir) == before, "{line}");
    }
}

#[test]
fn an_interrupted_bundle_leaves_no_directory() {
    let dir = directory();
    let before = tree(&dir);
    let line = "lrng assess --bundle new/bundle --samples 20000000";
    let mut running = Running::start(shell(line).current_dir(&dir));
    wait_until("the directory", || dir.path().join("new/bundle").exists());
    assert_eq!(running.end_by(Signal::TERM).signal(), Some(libc::SIGTERM));
    assert!(tree(&dir) == before);
}

#[test]
fn a_file_that_appears_during_the_work_is_not_overwritten() {
    let dir = directory();
    // The command opens its output before it reads, so the FIFO opens only after that.
    let script = "mkfifo in; (exec >in; echo mine >new; cat samples) & lrng assess in --export new";
    run_in(&dir, script).assert_fails(2, "cannot write new: File exists");
    assert_eq!(fs::read(dir.path().join("new")).unwrap(), b"mine\n");
    assert_eq!(tree(&dir).len(), 4);
}

#[test]
fn an_output_that_is_the_input_is_refused_under_any_name() {
    let dir = directory();
    let links =
        "ln samples hard; ln -s samples soft; ln -s . here; ln -s old old.json; mkfifo fifo";
    run_in(&dir, &format!("{links}; echo {{}} >samples.json")).quiet_output();
    let before = tree(&dir);
    for line in [
        "assess samples --force --html samples",
        "assess samples --force --html hard",
        "assess samples --force --export soft",
        "assess soft --force --export here/samples",
        "assess - --force --export samples <samples",
        "assess samples --force --html samples.json",
        "assess samples --force --html new --export here/new",
        "assess fifo --export fifo",
        "assess samples >>hard",
        "assess samples >>samples.json",
        "assess samples --force --html old >>old",
        "health samples >>samples",
        "acvp - <old >>old",
        "record -o old --metadata --force",
    ] {
        run_in(&dir, &format!("lrng {line}")).assert_fails(2, "would overwrite the input");
        assert!(tree(&dir) == before, "{line}");
    }
}

#[test]
fn a_size_without_a_digit_changes_nothing() {
    let dir = directory();
    let before = tree(&dir);
    run_in(&dir, "lrng bytes .k -o old --force").assert_fails(2, "is not a size");
    assert!(tree(&dir) == before);
}

#[test]
fn no_option_takes_a_number_without_a_digit() {
    let dir = directory();
    let mut options = vec![
        "assess samples --rate={}",
        "assess samples --restart={}",
        "assess samples --restart=1/{}",
        "assess samples --mask=0x{}",
        "assess samples --bits={}",
        "record -o new --samples={}",
    ];
    if cfg!(target_os = "linux") {
        options.extend([
            "monitor --duration={}",
            "monitor --duration={}s",
            "monitor --duration=1s{}ms",
            "serve --check --socket s --mode=0o{}",
        ]);
    }
    for option in options {
        for text in ["", ".", "_", "+", "inf", "nan"] {
            let line = format!("lrng {}", option.replace("{}", text));
            run_in(&dir, &line).assert_fails(2, "invalid value");
        }
    }
    for value in [
        "--h-in .",
        "--h-in inf",
        "--h-in nan",
        "--h-in 1 --h-prime nan",
    ] {
        let ended = run_in(
            &dir,
            &format!("lrng conditioning --n-in 32 --n-out 8 {value}"),
        );
        assert_eq!((ended.code, ended.out.len()), (Some(2), 0), "{value}");
    }
}

#[test]
fn a_replaced_file_keeps_its_links_mode_and_owner() {
    let dir = directory();
    let old = dir.path().join("old");
    run_in(&dir, "mkdir sub; ln -s ../old sub/near; ln -s sub/near far").quiet_output();
    fs::set_permissions(&old, Permissions::from_mode(0o664)).unwrap();
    // Only root can give a file away. For anyone else, the owner to keep is that user.
    _ = chown(&old, Some(1), Some(2));
    let (before, mut reader) = (fs::metadata(&old).unwrap(), File::open(&old).unwrap());
    for (line, len, mode) in [(RECORD, 5000, 0o664), ("bytes 32 --force", 32, 0o600)] {
        let ended = run_in(&dir, &format!("umask 077; lrng {line} -o far"));
        assert_eq!(ended.code, Some(0), "{}", ended.errors);
        let after = fs::metadata(&old).unwrap();
        assert_eq!((after.len(), after.mode() & 0o777), (len, mode));
        assert_eq!((after.uid(), after.gid()), (before.uid(), before.gid()));
        assert!(dir.path().join("far").is_symlink() && dir.path().join("sub/near").is_symlink());
    }
    assert_eq!(std::io::read_to_string(&mut reader).unwrap(), "old");

    run_in(&dir, &format!("umask 027; lrng {RECORD} -o new"));
    let new = fs::metadata(dir.path().join("new")).unwrap();
    assert_eq!(new.mode() & 0o777, 0o640);
}

#[test]
fn pipes_and_devices_are_written_and_not_replaced() {
    let dir = directory();
    for (script, len) in [
        ("mkfifo fifo; cat fifo & lrng bytes 100k -o fifo", 102_400),
        ("cat fifo & lrng record --samples 100 -o fifo", 100),
        ("lrng record --samples 100 -o /dev/stdout", 100),
        ("ln -s /dev/null null; lrng bytes 1k -o null", 0),
    ] {
        let ended = run_in(&dir, script);
        assert_eq!((ended.code, ended.out.len()), (Some(0), len), "{script}");
    }
    let kind = |name| dir.path().join(name).metadata().unwrap().file_type();
    assert!(kind("fifo").is_fifo() && kind("null").is_char_device());
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_named_by_its_descriptor_gets_the_new_content_in_place() {
    let dir = directory();
    let samples = fs::read(dir.path().join("samples")).unwrap().repeat(20);
    fs::write(dir.path().join("samples"), &samples).unwrap();
    let old = dir.path().join("old");
    for old_len in [0, 3, 300_000] {
        fs::write(&old, vec![b'x'; old_len]).unwrap();
        let mut held = File::open(&old).unwrap();
        let ended = run_in(
            &dir,
            "lrng assess samples --bits 8 --force --export /dev/fd/3 3>>old",
        );
        assert_eq!(ended.code, Some(0), "{}", ended.errors);
        let mut content = Vec::new();
        held.read_to_end(&mut content).unwrap();
        assert!(content == samples, "{old_len}");
    }
}

fn can_trace() -> bool {
    let strace = Command::new("strace")
        .args(["-o", "/dev/null", "true"])
        .status();
    strace.is_ok_and(|status| status.success())
}

#[test]
fn a_signal_that_comes_too_late_to_save_the_old_file_is_not_reported_as_an_interruption() {
    if !can_trace() {
        return eprintln!("skipped: strace is missing, or may not trace");
    }
    let dir = directory();
    // The signal comes at the rename, and each sync is slow enough for the handler to run.
    let script = "strace -o /dev/null -e 'inject=/^rename:signal=TERM' \
        -e inject=fsync:delay_exit=500000 \"$0\" bytes 32 -o old --force";
    run_in(&dir, script).quiet_output();
    assert_eq!(fs::read(dir.path().join("old")).unwrap().len(), 32);
}

#[test]
fn a_file_is_written_where_there_are_no_sockets() {
    if !can_trace() {
        return eprintln!("skipped: strace is missing, or may not trace");
    }
    let dir = directory();
    let script = "strace -o /dev/null -e inject=%network:error=ENOSYS \"$0\" bytes 32 -o new";
    run_in(&dir, script).quiet_output();
    assert_eq!(fs::read(dir.path().join("new")).unwrap().len(), 32);
}

#[test]
fn a_finished_file_is_synced_and_then_its_directory() {
    if !can_trace() {
        return eprintln!("skipped: strace is missing, or may not trace");
    }
    let dir = directory();
    let name = dir.path().file_name().unwrap().to_str().unwrap();
    for line in ["bytes 32 -o new", "record --samples 100 -o old --force"] {
        let script = format!("strace -y -o calls -e 'trace=/^(fsync|rename.*)$' \"$0\" {line}");
        assert_eq!(run_in(&dir, &script).code, Some(0));
        let calls = fs::read_to_string(dir.path().join("calls")).unwrap();
        let calls = Vec::from_iter(calls.lines());
        assert!(
            calls[0].starts_with("fsync(")
                && calls[0].contains(".part>")
                && calls[1].starts_with("rename")
                && calls[2].starts_with("fsync(")
                && calls[2].contains(&format!("{name}>")),
            "{calls:#?}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_replaced_file_keeps_its_access_control_list() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    const NAME: &str = "system.posix_acl_access";
    // Each entry is a tag, permissions and an id. The owner and user 0 may write, and the group not.
    let mut list = Vec::from(2_u32.to_le_bytes());
    for (tag, permissions, id) in [(1, 6, !0), (2, 6, 0), (4, 0, !0), (16, 6, !0), (32, 0, !0)] {
        list.extend([tag, permissions].map(u16::to_le_bytes).concat());
        list.extend(u32::to_le_bytes(id));
    }
    let dir = directory();
    let old = dir.path().join("old");
    if setxattr(&old, NAME, &list, XattrFlags::empty()).is_err() {
        return eprintln!("skipped: this file system has no access control lists");
    }
    assert_eq!(run_in(&dir, &format!("lrng {RECORD} -o old")).code, Some(0));
    let mut kept = vec![0; list.len()];
    getxattr(&old, NAME, &mut kept[..]).unwrap();
    assert_eq!(kept, list);
}

#[test]
#[cfg(target_os = "linux")]
fn monitor_writes_where_its_init_sees_the_path() {
    let dir = directory();
    let line = "monitor --duration 10ms --init sh -o near.csv -o";
    let mut command = crate::lrng(line);
    command.arg(dir.path().join("far.csv")).current_dir(&dir);
    // The shell stays until its standard input closes.
    let _init = Running::start(&mut command);
    wait_until("the last file", || dir.path().join("far.csv").exists());
    let csv = fs::read_to_string(dir.path().join("near.csv")).unwrap();
    assert!(
        csv.starts_with("seconds,") && csv.lines().count() >= 3,
        "{csv}"
    );
}
