//! Sizes as people type them. The units are those of `dd` and `head -c`.

use anyhow::{anyhow, ensure};

const EXPECTED: &str = "expected something like 32, 4k, 1.5GiB or 2 GB";

/// The size in `words`, which is two of them where the shell has split `2 GB`.
pub(super) fn parse(words: &[String]) -> anyhow::Result<Option<u64>> {
    let text = match words {
        [] => return Ok(None),
        [one] => one.trim().to_owned(),
        more => more.join(" "),
    };
    let invalid = |why: &str| anyhow!("{text:?} is not a size: {why}");
    let unit_at = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (number, unit) = (text[..unit_at].trim_end(), &text[unit_at..]);
    ensure!(
        !number.contains([',', ' ']),
        invalid("write it without commas or gaps, with a point for decimals")
    );
    ensure!(
        unit.chars().all(char::is_alphabetic) && number.contains(|c: char| c.is_ascii_digit()),
        invalid(EXPECTED)
    );
    let unit = unit
        .to_lowercase()
        .replace("bytes", "b")
        .replace("byte", "b");
    ensure!(
        !(number.contains('.') && matches!(&*unit, "" | "b")),
        invalid("a number of bytes is whole")
    );
    let units = match unit.ends_with('b') {
        true => parse_size::Config::new(),
        false => parse_size::Config::new().with_binary(),
    };
    let size = units
        .parse_size(format!("0{number}{unit}"))
        .map_err(|error| match error {
            parse_size::Error::PosOverflow => invalid("the most is 2^64 - 1 bytes"),
            _ => invalid(EXPECTED),
        })?;
    ensure!(
        size > 0 || !number.contains(|c| ('1'..='9').contains(&c)),
        invalid("it is less than a byte")
    );
    Ok(Some(size))
}

#[cfg(test)]
mod tests {
    fn parse(text: &str) -> Option<u64> {
        let words: Vec<_> = text.split('|').map(String::from).collect();
        super::parse(&words).ok().flatten()
    }

    #[test]
    fn sizes_are_read_as_typed() {
        for (text, size) in [
            ("0", 0),
            ("0.0k", 0),
            ("32", 32),
            (" 32 B ", 32),
            ("32|bytes", 32),
            (".5k", 512),
            ("4k", 4096),
            ("4K", 4096),
            ("4kB", 4000),
            ("4kib", 4096),
            ("1M", 1 << 20),
            ("1.5GiB", 3 << 29),
            ("2 GB", 2_000_000_000),
            ("2|GB", 2_000_000_000),
            ("18446744073709551615", u64::MAX),
        ] {
            assert_eq!(parse(text), Some(size), "{text}");
        }
    }

    #[test]
    fn doubtful_sizes_are_refused() {
        for text in [
            "", "k", "-1", "1.5", "1.000", "1,5G", "1,000", "32|64", "256 bits", "4x", "16EiB",
            "0x20", "1e-1", "1.5e0", ".k", ".", "_", "_k", "._MiB", ".|GB", "+k", "0.0001k",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
