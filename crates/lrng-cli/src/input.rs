//! An input that is named on the command line, where `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;

use crate::console::Blocking;
use crate::output::Distinct;

/// What messages call it.
pub fn name(path: &Path) -> String {
    match path == Path::new("-") {
        true => "standard input".into(),
        false => path.display().to_string(),
    }
}

/// Refuses a file that is also standard output, as after `>>`, since the report would go into it.
pub fn open(path: &Path) -> anyhow::Result<Box<dyn Read>> {
    let mut files = Distinct::default();
    files.reads(path);
    files.writes(Path::new("-"))?;
    if path == Path::new("-") {
        return Ok(Box::new(Blocking(io::stdin())));
    }
    let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    Ok(Box::new(file))
}
