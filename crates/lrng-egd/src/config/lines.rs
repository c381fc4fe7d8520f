//! Parses the file in bounded memory, and finds the line that each value came from.
//!
//! The TOML parser builds a tree of the whole text before any key is checked. That takes about
//! 50 bytes a token and 1 KiB a table, or gigabytes for a file of 4 MiB. So the text first goes
//! through the lexer alone, which stores nothing. That pass drops comments and blank space, and
//! refuses a file with more tables or tokens than any valid configuration has.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use toml::Spanned;
use toml_parser::lexer::TokenKind;

use super::classes::MAX_CLASSES;
use super::file::Tables;
use super::{MAX_GUESTS, MAX_POOLS, Place};

const MAX_TABLES: usize = MAX_POOLS * (1 + MAX_CLASSES) + MAX_GUESTS;

/// Brackets, braces and dots can each open a table. `[[pool.guest]]` counts as two, and a pool has
/// a few more for its arrays and its entropy rate.
const MAX_OPENINGS: usize = 2 * MAX_TABLES + 8 * MAX_POOLS;

/// A table's heading takes up to 13 tokens, and each key up to 6. A pool has 13 keys, a class 5
/// and a guest 10.
const MAX_TOKENS: usize =
    13 * MAX_TABLES + 6 * (MAX_POOLS * (13 + 5 * MAX_CLASSES) + 10 * MAX_GUESTS);

/// The text of one file, less its comments and blank space.
pub(super) struct Lines<'a> {
    file: &'a Path,
    text: String,
    /// Where each line that was kept starts in `text`, and its number in the file.
    starts: Vec<(usize, usize)>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(file: &'a Path, source: &str) -> Result<Self> {
        use TokenKind::*;
        let separates = |kind| {
            matches!(
                kind,
                Newline | Equals | Comma | LeftCurlyBracket | RightCurlyBracket
            )
        };
        let (mut text, mut starts) = (String::new(), vec![(0, 1)]);
        let (mut line, mut tokens, mut openings) = (1, 0, 0);
        let (mut previous, mut follows_space) = (Newline, false);
        for token in toml_parser::Source::new(source).lex() {
            let (kind, word) = (
                token.kind(),
                &source[token.span().start()..token.span().end()],
            );
            match kind {
                Whitespace | Comment => follows_space = true,
                // A lone carriage return is kept, so that the parser refuses it.
                Newline if previous == Newline && word != "\r" => {}
                Eof => {}
                _ => {
                    if starts.last().is_some_and(|&(_, last)| last != line) {
                        starts.push((text.len(), line));
                    }
                    if std::mem::take(&mut follows_space)
                        && !separates(previous)
                        && !separates(kind)
                    {
                        text.push(' ');
                        tokens += 1;
                    }
                    text.push_str(word);
                    tokens += 1;
                    openings += usize::from(match kind {
                        LeftSquareBracket => previous != kind,
                        _ => matches!(kind, LeftCurlyBracket | Dot),
                    });
                    previous = kind;
                    ensure!(
                        tokens <= MAX_TOKENS && openings <= MAX_OPENINGS,
                        "{}, line {line}: the file has more tables or values than fit the limits \
                         of {MAX_POOLS} pools, {MAX_CLASSES} classes a pool and {MAX_GUESTS} guests",
                        file.display()
                    );
                }
            }
            line += word.matches('\n').count();
        }
        Ok(Self { file, text, starts })
    }

    pub(super) fn place(&self, span: Range<usize>) -> Place {
        let after = self.starts.partition_point(|&(at, _)| at <= span.start);
        let line = self.starts[after - 1].1;
        Place(format!("{}, line {line}", self.file.display()))
    }

    pub(super) fn tables(&self) -> Result<Tables> {
        toml::from_str(&self.text).map_err(|error| {
            let place = self.place(error.span().unwrap_or_default());
            anyhow!("{place}: {}", error.message())
        })
    }

    /// Runs `check` on a value, and blames the value's line for an error.
    pub(super) fn check<T, U>(
        &self,
        value: &Spanned<T>,
        check: impl FnOnce(&T) -> Result<U>,
    ) -> Result<U> {
        check(value.get_ref()).with_context(|| self.place(value.span()))
    }

    /// The same for a value that may be absent.
    pub(super) fn check_any<T, U>(
        &self,
        value: &Option<Spanned<T>>,
        check: impl FnOnce(&T) -> Result<U>,
    ) -> Result<Option<U>> {
        value
            .as_ref()
            .map(|value| self.check(value, check))
            .transpose()
    }
}
