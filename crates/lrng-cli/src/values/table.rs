//! Finds the wanted cells in a line of a table.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

/// The first of these that a line has outside quotes separates its cells. Otherwise spaces do.
const SEPARATORS: [u8; 3] = *b"\t;,";

#[derive(Clone, PartialEq, Eq)]
pub enum Column {
    Named(String),
    /// From 1.
    Numbered(usize),
    All,
}

impl FromStr for Column {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text.trim(), text.trim().parse()) {
            ("", _) | (_, Ok(0)) => Err("expected a heading, a number from 1, or `all`"),
            (_, Ok(number)) => Ok(Self::Numbered(number)),
            (name, _) if name.eq_ignore_ascii_case("all") => Ok(Self::All),
            (name, _) => Ok(Self::Named(name.into())),
        }
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Numbered(number) => write!(f, "{number}"),
            Self::All => f.write_str("all"),
        }
    }
}

pub(super) struct Table {
    /// A name becomes a number once its heading has been seen.
    column: Option<Column>,
    readers: [Reader; SEPARATORS.len()],
    /// The current line's cells, end to end, and where each ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    /// The cells of the line that named the column, and of the first line with a value.
    headings: Option<usize>,
    width: Option<usize>,
}

impl Table {
    pub(super) fn new(column: Option<Column>) -> Self {
        Self {
            column,
            readers: SEPARATORS.map(|it| ReaderBuilder::new().delimiter(it).build()),
            cells: Vec::new(),
            ends: Vec::new(),
            headings: None,
            width: None,
        }
    }

    pub(super) fn column(&self) -> Option<&Column> {
        self.column.as_ref()
    }

    /// Whether a column was picked, and has turned out to be the only one.
    pub(super) fn has_one_column(&self) -> bool {
        self.width == Some(1)
    }

    /// Makes `line` the current one.
    pub(super) fn split(&mut self, line: &str) -> anyhow::Result<()> {
        let unquoted = || line.split('"').step_by(2).flat_map(str::bytes);
        let separator = SEPARATORS
            .iter()
            .position(|&it| unquoted().any(|byte| byte == it));
        self.cells.clear();
        self.ends.clear();
        if separator.is_none() && !line.starts_with('"') {
            for word in line.split_ascii_whitespace() {
                self.cells.extend(word.bytes());
                self.ends.push(self.cells.len());
            }
            return Ok(());
        }
        let separator = separator.unwrap_or(0);
        let most = 1 + line
            .bytes()
            .filter(|&it| it == SEPARATORS[separator])
            .count();
        self.cells.resize(line.len() + 1, 0);
        self.ends.resize(most, 0);
        let (reader, record) = (&mut self.readers[separator], format!("{line}\n"));
        reader.reset();
        let (result, _, _, count) =
            reader.read_record(record.as_bytes(), &mut self.cells, &mut self.ends);
        self.ends.truncate(count);
        ensure!(result == ReadRecordResult::Record, "a quote is not closed");
        Ok(())
    }

    fn all(&self) -> impl Iterator<Item = &str> {
        let starts = std::iter::once(&0).chain(&self.ends);
        let cell = |(&start, &end): (&usize, &usize)| {
            str::from_utf8(&self.cells[start..end]).map_or("\u{fffd}", str::trim)
        };
        starts.zip(&self.ends).map(cell)
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.all().filter(|cell| !cell.is_empty())
    }

    /// Looks for the named column's heading in the current line.
    pub(super) fn find_heading(&mut self) -> anyhow::Result<()> {
        let Some(Column::Named(name)) = &self.column else {
            return Ok(());
        };
        let matches = |&(_, cell): &(usize, &str)| cell.to_lowercase() == name.to_lowercase();
        let found = Vec::from_iter((1..).zip(self.all()).filter(matches).map(|it| it.0));
        match found[..] {
            [] => {}
            [number] => {
                self.column = Some(Column::Numbered(number));
                self.headings = Some(self.ends.len());
            }
            _ => bail!("several columns are called {name:?}; give --column a number"),
        }
        Ok(())
    }

    /// Gives `take` each wanted cell of the current line.
    pub(super) fn pick(
        &mut self,
        mut take: impl FnMut(&str) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (count, filled) = (self.ends.len(), self.filled().count());
        let Some(Column::Numbered(number)) = self.column else {
            ensure!(
                filled == 1 || self.column.is_some(),
                "it has {filled} cells; --column picks one, and --column all reads them all"
            );
            return self.filled().try_for_each(take);
        };
        // A separator too many or too few, as in 1,234, would shift the columns.
        let expected = self.width.or(self.headings.filter(|&it| it < filled));
        if let Some(expected) = expected.filter(|&it| it != count) {
            bail!("it has {count} cells, and the lines before have {expected}");
        }
        let cell = self.all().nth(number - 1).filter(|it| !it.is_empty());
        take(cell.with_context(|| format!("it has nothing in column {number}"))?)?;
        self.width = Some(count);
        Ok(())
    }
}
