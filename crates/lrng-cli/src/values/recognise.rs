//! Refuses a file whose first bytes show that it is not in the format in which it would be read.

use std::io::Read;
use std::path::Path;

use anyhow::{bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

use super::Format;
use crate::input;

const AS_THEY_ARE: &str = "--binary takes the bytes as they are";

/// `as_text` says whether the file is about to be read as text.
pub(super) fn check(path: &Path, head: &[u8], format: Format, as_text: bool) -> anyhow::Result<()> {
    let (name, has_text) = (input::name(path), is_text(head));
    // Some signatures are only digits or letters, which text may well begin with.
    if let Some(container) = container(head).filter(|_| !(as_text && has_text)) {
        bail!(
            "{name} is compressed or packaged ({container}), and its bytes are not the samples; \
             unpack or decompress it first, or, if this is chance, {AS_THEY_ARE}"
        );
    }
    ensure!(
        as_text || !has_text,
        "{name} is text, not {} values; --format decimal, hex or bits reads samples, --stamps or \
         --deltas reads times, --column reads a table, and {AS_THEY_ARE}",
        format.name()
    );
    // Junk before the first line of a serial log is short, and UTF-16 adds only NUL.
    let is_odd = |byte: &&u8| !byte.is_ascii_graphic() && !b"\0\t\n\r ".contains(byte);
    let odd = head.iter().filter(is_odd).count();
    ensure!(
        !as_text || has_text || odd < 1000 || odd < head.len() / 8,
        "{name} is binary, not {} text; --format reads binary values, such as u8, u16le or u64be",
        format.name()
    );
    ensure!(
        as_text || format != Format::Bits || head.is_empty() || head.iter().any(|&it| it > 1),
        "{name} has one bit in each byte, not eight; --format u8 reads those, and {AS_THEY_ARE}"
    );
    Ok(())
}

/// The name of the format, if it is one that wraps other data.
fn container(head: &[u8]) -> Option<&'static str> {
    let found = mimetype_detector::detect(head);
    let wraps = match found.extension() {
        ".Z" | ".sz" | ".wav" | ".flac" | ".png" | ".parquet" => true,
        // One of its signatures is the same byte twice, which narrow noise often begins with.
        ".cpio" => false,
        _ => found.kind().is_archive(),
    };
    wraps.then(|| found.name())
}

/// Whether the bytes read as words or numbers. Narrow noise can be all letters, so printable
/// characters alone do not make text.
pub(super) fn is_text(bytes: &[u8]) -> bool {
    let mut head = Vec::new();
    if DecodeReaderBytes::new(bytes)
        .read_to_end(&mut head)
        .is_err()
    {
        return false;
    }
    let is_clean = is_clean_text(&head);
    // The reader passes over NUL, which a serial line and UTF-16 both add.
    head.retain(|&byte| byte != 0);
    is_clean || is_text_with_junk(&head)
}

fn is_clean_text(head: &[u8]) -> bool {
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let ascii = head.iter().filter(|byte| byte.is_ascii()).count();
    let of_numbers = |byte: &u8| byte.is_ascii_hexdigit() || b",;.".contains(byte);
    let words = head.iter().any(u8::is_ascii_whitespace);
    let numbers = head.iter().all(of_numbers) && head.iter().any(u8::is_ascii_digit);
    !head.iter().any(is_control)
        && ascii > head.len() / 2
        && head.iter().any(u8::is_ascii_alphanumeric)
        && (words || numbers)
}

/// Noise that has one value also has its neighbours. Text has line ends without the control codes
/// around them, or digits without the `/` and `:` on either side.
fn is_text_with_junk(head: &[u8]) -> bool {
    let count = |is: fn(&u8) -> bool| head.iter().filter(|it| is(it)).count();
    let line_ends = count(|it| matches!(it, b'\r' | b'\n'));
    let controls = count(|it| it.is_ascii_control() && !b"\r\n\t\x1b".contains(it));
    let printable = count(|it| it.is_ascii_graphic() || it.is_ascii_whitespace());
    let numeric = count(|it| it.is_ascii_hexdigit() || b",; \t\r\n".contains(it));
    let len = head.len();
    let has_lines = line_ends > 4 * controls && 200 * line_ends >= len && 5 * printable >= 4 * len;
    let is_numbers = 50 * numeric >= 49 * len && 2000 * count(|it| b"/:".contains(it)) <= len;
    10 * count(u8::is_ascii_digit) > len && (has_lines || len >= 100 && is_numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_told_from_narrow_noise() {
        let with_junk = |text: &str| [b"\0\xff\x07", text.repeat(400).as_bytes()].concat();
        for text in [
            &b"12\n345\n"[..],
            b"\xef\xbb\xbfstamp\r\n1\r\n",
            b"\xff\xfe1\0\r\0\n\x002\0",
            b"1\0\n\x002\0\n\0",
            b"Mesure \xe0 vide\n1\n",
            b"0110100",
            b"3,17,5",
            b"9f86d081",
            b"some words",
            &with_junk("adc=17\n"),
            &with_junk("0110"),
            &with_junk("12,7,"),
        ] {
            assert!(is_text(text), "{text:?}");
        }
        for noise in [
            &b""[..],
            b"\0\x01\x01\0",
            b"\t\n\r\n",
            b"defgfedg",
            b"1\n2\x07",
            b"\xc8\xc9 \xcaA",
        ] {
            assert!(!is_text(noise), "{noise:?}");
        }
    }

    #[test]
    fn bell_shaped_noise_with_outliers_is_never_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for centre in (0..=255).step_by(3) {
            for spread in [5, 8, 20, 50] {
                let mut sample = |at: usize| match at % 150 {
                    0 => rng.u8(..),
                    _ => (0..4).fold(centre - 2 * spread, |sum, _| sum + rng.i32(0..=spread)) as u8,
                };
                let noise = Vec::from_iter((0..5000).map(&mut sample));
                assert!(!is_text(&noise), "{centre} {spread}");
            }
        }
    }
}
