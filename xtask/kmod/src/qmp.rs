//! QEMU's machine protocol: commands to the emulator itself.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

/// A connection that has been through the greeting.
pub struct Qmp(BufReader<UnixStream>);

impl Qmp {
    /// Greets the QEMU at the other end of `stream`.
    pub fn new(stream: UnixStream) -> Result<Self> {
        let mut qmp = Self(BufReader::new(stream));
        qmp.receive()?;
        qmp.execute("qmp_capabilities", json!({}))?;
        Ok(qmp)
    }

    /// Runs `command`, and returns its result.
    pub fn execute(&mut self, command: &str, arguments: Value) -> Result<Value> {
        let request = json!({ "execute": command, "arguments": arguments });
        self.0
            .get_mut()
            .write_all(format!("{request}\n").as_bytes())?;
        loop {
            let mut reply = self
                .receive()
                .with_context(|| format!("no reply to {command}"))?;
            if let Some(error) = reply.get("error") {
                bail!("QEMU refused {command}: {}", error["desc"]);
            }
            // Anything else is an event, and those come at any time.
            if let Some(result) = reply.get_mut("return") {
                return Ok(result.take());
            }
        }
    }

    fn receive(&mut self) -> Result<Value> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line)? > 0, "QEMU has ended");
        Ok(serde_json::from_str(&line)?)
    }
}
