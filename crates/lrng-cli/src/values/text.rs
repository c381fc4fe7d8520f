//! Values that are written as text, read a line at a time.
//!
//! Blank lines, spaces, any line end, a byte-order mark and `#` comments are passed over, and so
//! are titles, headings and a serial line's junk above the first value. NUL is no character here:
//! serial lines send it, and without it UTF-16 that has no byte-order mark is ASCII.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use lrng_assess::MAX_SAMPLES;

use super::table::{Column, Table};
use super::{Format, Kind, number};

const MAX_LINE_LEN: usize = 4096;

/// For the formats in which one line may hold a whole recording.
const MAX_LONG_LINE_LEN: usize = 2 * MAX_SAMPLES + MAX_LINE_LEN;

const MAX_HEADINGS: u64 = 32;

/// What programs write in place of a number. None of these is a heading.
const MISSING: [&str; 6] = ["nan", "inf", "infinity", "n/a", "na", "null"];

/// A file may have this many lines without a value, and `IDLE_LINES_PER_VALUE` more for each value.
const IDLE_LINES: u64 = 100_000;
const IDLE_LINES_PER_VALUE: u64 = 8;

/// A last number with no line end was cut if none of this many before it was as short.
const CUT_EVIDENCE: u64 = 1000;

/// The values of one file. A file that has none ends with an error.
pub struct Text {
    input: Box<dyn BufRead>,
    format: Format,
    kind: Kind,
    table: Table,
    skip_junk: bool,
    /// Whether hexadecimal digits are a dump of bytes. The first line with a value decides.
    is_dump: bool,
    line: u64,
    /// Whether the last line ended with CR, so that an LF may belong to it.
    after_return: bool,
    buffer: Vec<u8>,
    pending: VecDeque<u64>,
    count: u64,
    /// For each length, `count` after the latest number that was written with that many bytes.
    seen_at: [Option<u64>; 32],
    headings: Skipped,
    /// A warning about the first heading that has a number in it.
    doubtful_heading: Option<String>,
    junk: Skipped,
    /// Empty cells of a table with one column: those between values, and those since the last value.
    gaps: Skipped,
    open_gaps: Skipped,
    was_cut: bool,
}

#[derive(Default)]
struct Skipped {
    count: u64,
    first_line: u64,
}

impl Skipped {
    fn add(&mut self, line: u64) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += 1;
    }

    fn append(&mut self, later: Self) {
        if self.count == 0 {
            self.first_line = later.first_line;
        }
        self.count += later.count;
    }
}

impl Text {
    pub(super) fn new(
        input: impl Read + 'static,
        format: Format,
        kind: Kind,
        column: Option<Column>,
        skip_junk: bool,
    ) -> Self {
        Self {
            input: Box::new(BufReader::new(DecodeReaderBytes::new(input))),
            format,
            kind,
            table: Table::new(column),
            skip_junk,
            is_dump: false,
            line: 0,
            after_return: false,
            buffer: Vec::new(),
            pending: VecDeque::new(),
            count: 0,
            seen_at: [None; 32],
            headings: Skipped::default(),
            doubtful_heading: None,
            junk: Skipped::default(),
            gaps: Skipped::default(),
            open_gaps: Skipped::default(),
            was_cut: false,
        }
    }

    /// Decimal time stamps, as `lrng record` and the kernel module write them.
    pub fn stamps(input: impl Read + 'static) -> impl Iterator<Item = anyhow::Result<u64>> {
        let mut text = Self::new(input, Format::Decimal, Kind::Stamps, None, false);
        std::iter::from_fn(move || text.read().transpose())
    }

    pub(super) fn line(&self) -> u64 {
        self.line
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let Skipped { count, first_line } = self.junk;
        let junk = (count > 0)
            .then(|| format!("lines of junk left out: {count}, from line {first_line} on"));
        let Skipped { count, first_line } = self.gaps;
        let gaps = (count > 0)
            .then(|| format!("empty cells left out: {count}, from line {first_line} on"));
        let cut = (self.was_cut).then(|| "the last line was cut short, and is left out".into());
        let heading = self.doubtful_heading.clone();
        [heading, junk, gaps, cut].into_iter().flatten().collect()
    }

    pub(super) fn read(&mut self) -> anyhow::Result<Option<u64>> {
        while self.pending.is_empty() {
            let line = self.line + 1;
            let Some(is_ended) = self.read_line().with_context(|| format!("line {line}"))? else {
                return self.check_end().map(|()| None);
            };
            let buffer = std::mem::take(&mut self.buffer);
            let taken = self.take_line(&String::from_utf8_lossy(&buffer), is_ended);
            self.buffer = buffer;
            taken.with_context(|| format!("line {line}"))?;
            if !self.pending.is_empty() {
                self.gaps.append(std::mem::take(&mut self.open_gaps));
            }
            self.count += self.pending.len() as u64;
            ensure!(
                line <= IDLE_LINES + (IDLE_LINES_PER_VALUE + 1) * self.count,
                "it is over the limit of lines without a value: {line} lines hold {} values",
                self.count
            );
        }
        Ok(self.pending.pop_front())
    }

    /// Fills the buffer, and says whether a line end followed. `None` is the end of the input.
    fn read_line(&mut self) -> anyhow::Result<Option<bool>> {
        let is_long = self.format != Format::Decimal || self.table.column() == Some(&Column::All);
        let limit = if is_long {
            MAX_LONG_LINE_LEN
        } else {
            MAX_LINE_LEN
        };
        self.buffer.clear();
        let mut len = 0;
        loop {
            let bytes = match self.input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok([]) if self.buffer.is_empty() => return Ok(None),
                Ok([]) => {
                    self.line += 1;
                    return Ok(Some(false));
                }
                bytes => bytes?,
            };
            let end = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let (text, end) = (
                &bytes[..end.unwrap_or(bytes.len())],
                end.map(|at| bytes[at]),
            );
            self.buffer.extend(text.iter().filter(|&&byte| byte != 0));
            len += text.len();
            let used = text.len() + usize::from(end.is_some());
            self.input.consume(used);
            ensure!(
                len <= limit,
                "over {limit} bytes without a line end; --format says how a file is written, \
                 and --column all reads many values from one line"
            );
            let Some(end) = end else { continue };
            let after_return = std::mem::replace(&mut self.after_return, end == b'\r');
            if !(after_return && end == b'\n' && self.buffer.is_empty()) {
                self.line += 1;
                return Ok(Some(true));
            }
        }
    }

    fn check_end(&self) -> anyhow::Result<()> {
        let what = match self.kind {
            Kind::Samples => "samples",
            Kind::Stamps => "time stamps",
            Kind::Deltas => "deltas",
        };
        if let Some(Column::Named(name)) = self.table.column().filter(|_| self.line > 0) {
            bail!("no column is called {name:?}; --column also takes a number");
        }
        match (self.count, self.headings.first_line) {
            (0, 0) => bail!("it holds no {what}"),
            (0, line) => bail!("line {line} is text, and no {what} follow; see --format"),
            _ => {}
        }
        let Skipped { count, first_line } = self.junk;
        ensure!(
            count <= 1 + self.count / 100,
            "{count} lines are junk, from line {first_line} on, which is over 1 in 100"
        );
        Ok(())
    }

    /// Queues the line's values, or passes over it, or refuses it.
    fn take_line(&mut self, line: &str, is_ended: bool) -> anyhow::Result<()> {
        let has_begun = self.count > 0;
        let is_junk = |c: char| c.is_control() && c != '\t' || c == char::REPLACEMENT_CHARACTER;
        let line = line.trim_start_matches(|c| c == ' ' || !has_begun && is_junk(c));
        // A table with one column has a missing value as "", or as a blank line.
        let is_blank = line.trim().is_empty();
        if has_begun && (line.trim() == "\"\"" || is_blank && self.table.has_one_column()) {
            self.open_gaps.add(self.line);
        }
        if is_blank {
            return Ok(());
        }
        if let Some(Column::Named(name)) = self.table.column() {
            if !line.starts_with('#') {
                self.headings.add(self.line);
            }
            ensure!(
                self.headings.count <= MAX_HEADINGS,
                "no column above is called {name:?}; --column also takes a number"
            );
            let is_split = self
                .table
                .split(line.trim_start_matches(['#', ' ']))
                .is_ok();
            return if is_split {
                self.table.find_heading()
            } else {
                Ok(())
            };
        }
        if line.trim_start().starts_with('#') {
            return Ok(());
        }
        let Err(error) = self.take_values(line, is_ended) else {
            return Ok(());
        };
        self.pending.clear();

        // A heading is words or signs, as opposed to a mistyped number.
        let first = line.chars().find(|c| c.is_alphanumeric());
        let word = line.trim_matches(|c: char| !c.is_alphanumeric());
        let is_missing = MISSING.iter().any(|it| word.eq_ignore_ascii_case(it));
        let is_words = first.is_none_or(char::is_alphabetic) && !is_missing;
        let is_heading = is_words || line.contains(is_junk);
        if !has_begun && is_heading && self.headings.count < MAX_HEADINGS {
            self.headings.add(self.line);
            let mut words = line.split(|c: char| !c.is_alphanumeric());
            if words.any(|word| word.starts_with(|c: char| c.is_ascii_digit())) {
                let (number, text) = (self.line, quote(line));
                self.doubtful_heading.get_or_insert_with(|| {
                    format!("line {number}, {text}, is taken for a heading, and not for a value")
                });
            }
        } else if has_begun && !is_ended && self.table.column().is_some() {
            self.was_cut = true;
        } else if self.skip_junk {
            self.junk.add(self.line);
        } else if has_begun {
            bail!("{error}; --skip-junk passes over such lines");
        } else {
            bail!("{error}; see --format and --skip-junk");
        }
        Ok(())
    }

    fn take_values(&mut self, line: &str, is_ended: bool) -> anyhow::Result<()> {
        let has_column = self.table.column().is_some();
        if self.format == Format::Bits && !has_column {
            return push_bits(line, &mut self.pending);
        }
        self.table.split(line)?;
        if self.table.filled().next().is_none() {
            return Ok(());
        }
        if self.count == 0 {
            self.is_dump = self.format == Format::Hex && !has_column && is_dump(&self.table);
        }
        if self.is_dump {
            let mut cells = self.table.filled();
            return cells.try_for_each(|cell| push_bytes(cell, &mut self.pending));
        }

        let mut last_len = 0;
        self.table.pick(|cell| {
            let value = match (self.format, self.kind) {
                (Format::Bits, _) => return push_bits(cell, &mut self.pending),
                (Format::Hex, _) => number::hex(cell),
                (_, Kind::Stamps) if cell.starts_with('-') => Err("is not a time stamp"),
                _ => number::decimal(cell),
            };
            self.pending
                .push_back(value.map_err(|cause| refuse(cell, cause))?);
            last_len = cell.len().min(self.seen_at.len() - 1);
            Ok(())
        })?;
        if self.pending.len() == 1 && last_len > 0 {
            let is_recent = |at: &Option<u64>| at.is_some_and(|at| self.count - at < CUT_EVIDENCE);
            if !is_ended && self.count >= 100 && !self.seen_at[..=last_len].iter().any(is_recent) {
                self.pending.clear();
                self.was_cut = true;
            }
            self.seen_at[last_len] = Some(self.count);
        }
        Ok(())
    }
}

fn refuse(cell: &str, cause: &str) -> anyhow::Error {
    anyhow!("{} {cause}", quote(cell))
}

fn quote(text: &str) -> String {
    format!("{:?}", String::from_iter(text.chars().take(40)))
}

fn push_bits(text: &str, values: &mut VecDeque<u64>) -> anyhow::Result<()> {
    // A spreadsheet may write a bit as 1.0 or 1E+00.
    if text.contains(['.', 'e', 'E'])
        && let Ok(bit @ (0 | 1)) = number::decimal(text.trim())
    {
        values.push_back(bit);
        return Ok(());
    }
    for character in text
        .chars()
        .filter(|&c| !c.is_whitespace() && !",;\"".contains(c))
    {
        let bit = character
            .to_digit(2)
            .ok_or_else(|| refuse(text, "is not all 0s and 1s"))?;
        values.push_back(bit.into());
    }
    Ok(())
}

/// Whether the line is too long for one number, or is a row of bytes.
fn is_dump(line: &Table) -> bool {
    let lengths = || line.filled().map(|cell| number::hex_digits(cell).len());
    match lengths().count() {
        1 => lengths().all(|len| len > 16),
        count => count >= 8 && lengths().all(|len| len == 2),
    }
}

fn push_bytes(cell: &str, values: &mut VecDeque<u64>) -> anyhow::Result<()> {
    let bytes = base16ct::mixed::decode_vec(number::hex_digits(cell));
    let bytes = bytes.map_err(|_| refuse(cell, "is not whole bytes in hexadecimal"))?;
    ensure!(!bytes.is_empty(), refuse(cell, "has no digits"));
    values.extend(bytes.into_iter().map(u64::from));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_as(text: &[u8], format: Format, column: &str) -> Result<Vec<u64>, String> {
        let input = io::Cursor::new(text.to_vec());
        let mut text = Text::new(input, format, Kind::Stamps, column.parse().ok(), false);
        let all: anyhow::Result<_> = std::iter::from_fn(|| text.read().transpose()).collect();
        all.map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn files_as_people_save_them_read_as_a_clean_one() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            Vec::from_iter(text.encode_utf16().flat_map(bytes))
        };
        for (text, column) in [
            (&b"1\n22\n333\n"[..], ""),
            (b"1\r22\r333", ""),
            (b"\xef\xbb\xbf1\r\n22\r\n333\r\n", ""),
            (b"\n  1 \n\n\t22\n0333\n\n", ""),
            (
                b"Run of 2 May\n\"\"\n\"stamp\"\n\"1\"\n# pause\n22,\n333\n",
                "",
            ),
            (b"Mesure \xe0 vide\n1\n22\n333\n", ""),
            (b"\0\xff1\n22\n333\n", ""),
            (b"7\xfe\x1b[2J\nboot: ok\n1\n22\n333\n", ""),
            (&utf16("\u{feff}1\r\n22\r\n333\r\n", u16::to_le_bytes), ""),
            (&utf16("1\r\n22\r\n333\r\n", u16::to_le_bytes), ""),
            (&utf16("1\n22\n333\n", u16::to_be_bytes), ""),
            (
                b"Title\n\"n\",\"T \"\n-,-\n0,1\n,\n\"1,5\",22\n2,333\n3",
                "t",
            ),
            (b"sep=;\nn;t\n0,5;1\n1;22\n2;333\n", "2"),
            (b"# t n\n1 0\n22   1\n333 2\n", "t"),
            (
                format!("{}t\n1\n22\n333\n", "# note\n".repeat(40)).as_bytes(),
                "t",
            ),
            (b"\t1\nx\t22\n\t333\n", "2"),
            (b"1, 22\n333\n", "all"),
        ] {
            let values = read_as(text, Format::Decimal, column);
            assert_eq!(values, Ok(vec![1, 22, 333]), "{text:?}");
        }
    }

    #[test]
    fn hexadecimal_is_numbers_or_a_dump_and_bits_are_digits() {
        let hex = |text: &[u8]| read_as(text, Format::Hex, "");
        assert_eq!(hex(b"value\n0x0A1\nfF\n"), Ok(vec![0xa1, 0xff]));
        let bytes = Vec::from_iter(1..=10);
        assert_eq!(hex(b"010203040506070809\n0a\n"), Ok(bytes.clone()));
        assert_eq!(hex(b"01 02 03 04 05 06 07 08\n09 0A"), Ok(bytes));
        let bits = read_as(b"bit\n01 1\r\n0,1", Format::Bits, "");
        assert_eq!(bits, Ok(vec![0, 1, 1, 0, 1]));
    }

    #[test]
    fn a_prefix_without_digits_is_no_value() {
        for text in ["1\n0x\n2\n", "010203040506070809\n0x\n0a\n"] {
            let error = read_as(text.as_bytes(), Format::Hex, "").unwrap_err();
            assert!(error.starts_with("line 2: \"0x\""), "{error}");
        }
    }

    #[test]
    fn an_empty_cell_between_values_is_left_out_with_a_warning() {
        let warning = |count| vec![format!("empty cells left out: {count}, from line 3 on")];
        for (input, column, expected) in [
            ("t\n1\n\"\"\n2\n\"\"\n3\n", "", warning(2)),
            ("t\r\n1\r\n\r\n2\r\n3\r\n\r\n", "t", warning(1)),
            ("t\n\"\"\n1\n2\n3\n\"\"\n\n", "t", vec![]),
            ("1\n\n2\n\n3\n", "", vec![]),
            ("n,t\n0,1\n\n,\n0,2\n0,3\n", "t", vec![]),
        ] {
            let (bytes, column) = (input.as_bytes(), column.parse().ok());
            let mut text = Text::new(bytes, Format::Decimal, Kind::Samples, column, false);
            let values = Vec::from_iter(std::iter::from_fn(|| text.read().unwrap()));
            assert_eq!(
                (values, text.warnings()),
                (vec![1, 2, 3], expected),
                "{input:?}"
            );
        }
    }

    #[test]
    fn unusable_input_names_its_line() {
        for (text, column, expected) in [
            ("1\r\n\r\nabc\n", "", "line 3: \"abc\" is not a whole"),
            ("12x\n1\n", "", "line 1: \"12x\" is not"),
            ("NaN\n1\n", "", "line 1: \"NaN\" is not"),
            ("-5\n1\n", "", "line 1: \"-5\" is not a time stamp"),
            ("1\n2 3\n", "", "line 2: it has 2 cells; --column"),
            ("1\nx\x1b[2J\n", "", "line 2: \"x\\u{1b}[2J\" is not"),
            (&"a\n".repeat(40), "", "line 33: \"a\" is not"),
            ("\nhello\n", "", "line 2 is text, and no time stamps follow"),
            ("", "", "it holds no time stamps"),
            ("n,t\n0,1\n", "x", "no column is called \"x\""),
            ("t,t\n0,1\n", "t", "several columns"),
            ("n,t\n0,1,234\n", "t", "line 2: it has 3 cells"),
            ("0,1\n1,\n", "2", "line 2: it has nothing in column 2"),
        ] {
            let error = read_as(text.as_bytes(), Format::Decimal, column).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn endless_input_without_values_is_refused() {
        for (byte, cause) in [
            (b'7', "line 1: over 4096 bytes"),
            (0, "line 1: over 4096 bytes"),
            (b'\n', "limit of lines without a value"),
            (b'\r', "limit of lines without a value"),
        ] {
            let error = Text::stamps(io::repeat(byte)).next().unwrap().unwrap_err();
            assert!(format!("{error:#}").contains(cause), "{error:#}");
        }
    }
}
