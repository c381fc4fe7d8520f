//! The numbers in a recording, whatever its format, read one at a time.
//!
//! [`Layout`] is what the user says of the file. [`recognise`] refuses a file that is plainly
//! something else, since any bytes at all would give a figure. [`text`] reads lines, with
//! [`table`] for their cells and [`number`] for what those hold.

mod number;
mod recognise;
mod table;
mod text;

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use serde_json::{Value, json};

use crate::evidence::Digested;
use crate::input;
use table::Column;
pub use text::Text;

/// How much of a file is looked at to recognise it.
const HEAD_LEN: u64 = 1 << 16;

/// What a recording holds, and how it is written.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "What FILE holds")]
pub struct Layout {
    /// How the values are written [default: u8 for samples; decimal for times and tables]
    #[arg(long, value_enum, ignore_case = true, requires = "file")]
    pub format: Option<Format>,
    /// The values are time stamps: readings of a counter
    #[arg(long, requires = "file")]
    pub stamps: bool,
    /// The values are the times between readings, as jitterentropy records them
    #[arg(long, requires = "file", conflicts_with_all = ["stamps", "counter_bits", "counts_down"])]
    pub deltas: bool,
    /// The stamps' counter wraps at this width [default: as the stamps show]
    #[arg(long, value_name = "N", requires = "file", value_parser = clap::value_parser!(u8).range(8..=64))]
    pub counter_bits: Option<u8>,
    /// The stamps' counter counts down [default: as the stamps show]
    #[arg(long, requires = "file")]
    pub counts_down: bool,
    /// Read this column of a table, by its heading or its number from 1; `all` reads row by row
    #[arg(long, value_name = "NAME", requires = "file")]
    pub column: Option<Column>,
    /// Pass over lines that hold no value, if they are at most 1 in 100
    #[arg(long, requires = "file")]
    pub skip_junk: bool,
    /// Take the bytes as they are, even if they look like text, a compressed file or wider values
    #[arg(long, requires = "file", conflicts_with_all = ["column", "skip_junk"])]
    pub binary: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Samples,
    Stamps,
    Deltas,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Text, one whole number a line
    Decimal,
    /// Text, one hexadecimal number a line, or a plain dump with two digits for each byte
    Hex,
    /// Single bits: as text, or packed with the first in a byte's highest
    Bits,
    U8,
    U16le,
    U16be,
    U32le,
    U32be,
    U64le,
    U64be,
}

impl Format {
    pub fn name(self) -> String {
        let value = self.to_possible_value();
        value.map_or(String::new(), |it| it.get_name().into())
    }

    /// The bytes in a value, unless it is text or a bit.
    pub fn bytes(self) -> Option<usize> {
        match self {
            Self::Decimal | Self::Hex | Self::Bits => None,
            Self::U8 => Some(1),
            Self::U16le | Self::U16be => Some(2),
            Self::U32le | Self::U32be => Some(4),
            Self::U64le | Self::U64be => Some(8),
        }
    }
}

impl Layout {
    /// What the options say that the values are, if they do.
    pub fn kind(&self) -> Option<Kind> {
        let are_stamps = self.stamps || self.counter_bits.is_some() || self.counts_down;
        (are_stamps.then_some(Kind::Stamps)).or(self.deltas.then_some(Kind::Deltas))
    }

    /// The options, for a report.
    pub fn describe(&self, kind: Kind) -> Value {
        json!({
            "format": self.format_of(kind).name(),
            "stamps": kind == Kind::Stamps,
            "deltas": self.deltas,
            "counter_bits": self.counter_bits,
            "counts_down": self.counts_down,
            "column": self.column.as_ref().map(Column::to_string),
            "skip_junk": self.skip_junk,
            "binary": self.binary,
        })
    }

    fn needs_text(&self) -> bool {
        self.column.is_some() || self.skip_junk
    }

    pub fn format_of(&self, kind: Kind) -> Format {
        let is_text = !self.binary && (kind != Kind::Samples || self.needs_text());
        (self.format).unwrap_or(if is_text { Format::Decimal } else { Format::U8 })
    }
}

/// The values of one file. A negative one is in two's complement.
pub struct Values {
    name: String,
    source: Source,
    count: u64,
    file: Digested,
}

enum Source {
    Text(Box<Text>),
    Words(Bytes, Format),
    /// The bits of the current byte that are still to come, and a 1 below them.
    Packed(Bytes, u16),
}

type Bytes = BufReader<Box<dyn Read>>;

impl Values {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path, layout: &Layout, kind: Kind) -> anyhow::Result<Self> {
        let (name, format) = (input::name(path), layout.format_of(kind));
        let file = Digested::new();
        let (mut rest, mut head) = (file.tap(input::open(path)?), Vec::new());
        let read = (&mut rest).take(HEAD_LEN).read_to_end(&mut head);
        read.with_context(|| format!("cannot read {name}"))?;

        let is_text = match format {
            Format::Decimal | Format::Hex => true,
            Format::Bits => !layout.binary && (layout.needs_text() || recognise::is_text(&head)),
            _ => false,
        };
        ensure!(
            is_text || !layout.needs_text(),
            "--column and --skip-junk are for text, and --format {} is not",
            format.name()
        );
        if !layout.binary {
            recognise::check(path, &head, format, is_text)?;
        }

        let bytes: Box<dyn Read> = Box::new(io::Cursor::new(head).chain(rest));
        let source = match format {
            _ if is_text => {
                let (column, skip_junk) = (layout.column.clone(), layout.skip_junk);
                Source::Text(Box::new(Text::new(bytes, format, kind, column, skip_junk)))
            }
            Format::Bits => Source::Packed(BufReader::new(bytes), 0),
            _ => Source::Words(BufReader::new(bytes), format),
        };
        Ok(Self {
            name,
            source,
            count: 0,
            file,
        })
    }

    /// The line of the last value, or else its number from 1.
    pub fn place(&self) -> u64 {
        match &self.source {
            Source::Text(text) => text.line(),
            _ => self.count,
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.source, Source::Text(_))
    }

    /// What was left out so far.
    pub fn warnings(&self) -> Vec<String> {
        match &self.source {
            Source::Text(text) => text.warnings(),
            _ => Vec::new(),
        }
    }

    /// The SHA-256 of what has been read.
    pub fn sha256(self) -> String {
        self.file.finish()
    }

    fn read(&mut self) -> anyhow::Result<Option<u64>> {
        match &mut self.source {
            Source::Text(text) => text.read(),
            Source::Words(bytes, format) => word(bytes, *format),
            Source::Packed(bytes, left) => {
                if *left << 1 == 0 {
                    let Some(byte) = word(bytes, Format::U8)? else {
                        return Ok(None);
                    };
                    *left = (byte as u16) << 8 | 0x80;
                }
                let bit = *left >> 15;
                *left <<= 1;
                Ok(Some(bit.into()))
            }
        }
    }
}

fn word(bytes: &mut Bytes, format: Format) -> anyhow::Result<Option<u64>> {
    if bytes.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let (mut all, len) = ([0; 8], format.bytes().unwrap_or(1));
    match bytes.read_exact(&mut all[..len]) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => bail!(
            "its length is not a multiple of {len} bytes: it is cut short, has a header, \
             or is not --format {}",
            format.name()
        ),
        read => read?,
    }
    if matches!(format, Format::U16be | Format::U32be | Format::U64be) {
        all[..len].reverse();
    }
    Ok(Some(u64::from_le_bytes(all)))
}

impl Iterator for Values {
    type Item = anyhow::Result<u64>;

    fn next(&mut self) -> Option<Self::Item> {
        let value = self.read().with_context(|| self.name.clone()).transpose();
        self.count += u64::from(value.is_some());
        value
    }
}
