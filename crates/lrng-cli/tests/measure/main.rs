//! The commands that record, assess and answer tests, run as a user runs them.

mod acvp;
mod assess;
mod evidence;
mod formats;
mod nist;
mod record;
mod report;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// A directory of its own, in which commands run.
struct Desk(tempfile::TempDir);

#[derive(Debug)]
struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let desk = Self::new();
        desk.put(name, content);
        desk
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn get(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.0.path().join(name)).ok()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.get(name).unwrap()).unwrap()
    }

    fn run(&self, line: &str) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lrng"));
        let output = command.args(line.split(' ')).current_dir(&self.0).output();
        let output = output.unwrap();
        Run {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    fn expect(&self, line: &str, code: i32) -> Run {
        let run = self.run(line);
        assert_eq!(run.code, code, "{line}: {run:?}");
        run
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let run = self.expect(line, 2);
        assert!(run.err.contains(cause), "{line}: {}", run.err);
        assert_eq!(run.out, "", "{line}");
    }
}

impl Run {
    /// The JSON of an assessment, without what describes its input.
    fn result(&self) -> Value {
        let json = self.json();
        let fields = [
            "assessed",
            "bits_per_sample",
            "clock_step",
            "estimates",
            "samples",
        ];
        fields.iter().map(|&it| (it, json[it].clone())).collect()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Uniform values below `end`.
fn noise(len: usize, end: u8) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| rng.u8(..end)).collect()
}

/// The readings of a clock with this `step`, after waits of 120 steps and `extra` more.
fn stamps(step: f64, extra: &[u8]) -> String {
    let mut now = 0;
    let later = extra.iter().map(|&extra| {
        now += 120 + u64::from(extra);
        format!("{}\n", (now as f64 * step) as u64)
    });
    std::iter::once("0\n".to_owned()).chain(later).collect()
}

fn vectors(name: &str) -> Vec<u8> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/vectors");
    std::fs::read(root.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}
