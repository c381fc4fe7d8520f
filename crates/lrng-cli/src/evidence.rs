//! What ties a result to its input, to this program and to a machine.
//!
//! The machine's name and its user's are left out, as reports travel.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::OnceLock;
use std::time::SystemTime;

use lrng::raw::JitterRecorder;
use lrng_core::{HashKind, Hasher};
use serde_json::{Value, json};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A recording's description is far shorter than this.
const MAX_DESCRIPTION_LEN: u64 = 1 << 16;

/// The SHA-256 of the bytes that pass through a reader.
pub struct Digested(Rc<RefCell<Hasher>>);

impl Digested {
    pub fn new() -> Self {
        Self(Rc::new(RefCell::new(Hasher::new(HashKind::Sha256))))
    }

    pub fn tap<R: Read>(&self, input: R) -> impl Read + use<R> {
        struct Tap<R>(R, Rc<RefCell<Hasher>>);
        impl<R: Read> Read for Tap<R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                let len = self.0.read(buffer)?;
                self.1.borrow_mut().update(&buffer[..len]);
                Ok(len)
            }
        }
        Tap(input, self.0.clone())
    }

    pub fn finish(self) -> String {
        base16ct::lower::encode_string(self.0.borrow_mut().finish(&mut [0; 64]))
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    let digested = Digested::new();
    digested.0.borrow_mut().update(bytes);
    digested.finish()
}

/// The compiler and its settings, which can change jitter's timings, and the executable's SHA-256.
pub fn build() -> Value {
    static EXECUTABLE: OnceLock<Option<String>> = OnceLock::new();
    let digest = || {
        let (digested, file) = (Digested::new(), File::open(std::env::current_exe()?)?);
        io::copy(&mut digested.tap(file), &mut io::sink())?;
        io::Result::Ok(digested.finish())
    };
    json!({
        "compiler": env!("LRNG_COMPILER"),
        "target": env!("LRNG_TARGET"),
        "opt_level": env!("LRNG_OPT_LEVEL"),
        "sha256": EXECUTABLE.get_or_init(|| digest().ok()),
    })
}

pub fn machine() -> Value {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let cpus = system.cpus();
    json!({
        "cpu": cpus.first().map(|cpu| cpu.brand()).filter(|it| !it.is_empty()),
        "architecture": System::cpu_arch(),
        "logical_cpus": cpus.len(),
        "load_average": System::load_average().one,
        "system": System::long_os_version(),
        "kernel": System::kernel_version(),
    })
}

/// How a source was recorded just now.
pub struct Conditions {
    source: &'static str,
    pub clock_step: Option<f64>,
    /// Memory writes in a jitter sample, at the end.
    workload: Option<u32>,
}

impl Conditions {
    pub fn of(source: &'static str) -> Self {
        Self {
            source,
            clock_step: None,
            workload: None,
        }
    }

    /// `workload` is `None` for restarts, which each begin with the first workload.
    pub fn of_jitter(workload: Option<u32>) -> Self {
        Self {
            workload: workload.or_else(|| Some(JitterRecorder::new().workload())),
            ..Self::of("jitter")
        }
    }

    pub fn describe(&self) -> Value {
        let jitter = || {
            lrng::status()
                .sources
                .iter()
                .find(|it| it.name == "jitter")
                .map(|it| it.interface)
        };
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
        let mut about = machine();
        about["source"] = self.source.into();
        about["clock"] = json!(match self.source {
            "jitter" => jitter(),
            "kernel" => Some("the kernel's cycle counter"),
            _ => None,
        });
        about["clock_step"] = json!(self.clock_step);
        about["workload"] = json!(self.workload);
        about["unix_time"] = json!(now.ok().map(|it| it.as_secs()));
        about["version"] = VERSION.into();
        about["build"] = build();
        about
    }
}

/// Where a recording's description is kept.
pub fn beside(recording: &Path) -> PathBuf {
    let mut name = recording.as_os_str().to_owned();
    name.push(".json");
    name.into()
}

/// The description that `lrng record --metadata` left beside a recording, if there is one.
pub fn description(recording: &Path) -> Option<Value> {
    let path = Some(beside(recording)).filter(|it| it.is_file())?;
    let text = io::BufReader::new(File::open(path).ok()?.take(MAX_DESCRIPTION_LEN));
    let about: Value = serde_json::from_reader(text).ok()?;
    about["sha256"].is_string().then_some(about)
}

/// An object's fields as labels and texts, without those that are null or false.
pub fn facts(object: &Value) -> Vec<(String, String)> {
    let printable = |text: &str| text.replace(char::is_control, " ");
    let fact = |(name, value): (&String, &Value)| {
        let text = match value {
            Value::Null | Value::Bool(false) => return None,
            Value::String(text) => printable(text),
            Value::Object(_) => in_a_line(value),
            _ => printable(&value.to_string()),
        };
        Some((printable(name), text))
    };
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(fact)
        .collect()
}

pub fn in_a_line(object: &Value) -> String {
    let facts = facts(object).into_iter();
    Vec::from_iter(facts.map(|(name, text)| format!("{name} {text}"))).join(", ")
}
