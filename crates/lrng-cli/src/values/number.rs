//! One number, as a program or a spreadsheet writes it. An error completes a sentence about it.

use std::num::{IntErrorKind, ParseIntError};

const NOT_DECIMAL: &str = "is not a whole decimal number";
const TOO_LARGE: &str = "does not fit in 64 bits";

/// A negative number comes back in two's complement.
pub(super) fn decimal(text: &str) -> Result<u64, &'static str> {
    if let Ok(plain) = text.parse() {
        return Ok(plain);
    }
    let (is_negative, text) = text
        .strip_prefix('-')
        .map_or((false, text), |it| (true, it));
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent.parse().or(Err(NOT_DECIMAL))?)),
        None => (text, None),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() || !(whole.bytes().chain(fraction.bytes())).all(|it| it.is_ascii_digit()) {
        return Err(NOT_DECIMAL);
    }
    let (moved, rest) = (fraction.split_at_checked(exponent.unwrap_or(0)))
        .ok_or("has lost its last digits to rounding")?;
    if rest.bytes().any(|digit| digit != b'0') {
        return Err(NOT_DECIMAL);
    }
    if exponent.is_none() && rest.len() == 3 {
        return Err("may have a thousands separator");
    }
    let size: u64 = format!("{whole}{moved}").parse().or(Err(TOO_LARGE))?;
    match is_negative {
        true => (0_i64.checked_sub_unsigned(size).map(i64::cast_unsigned)).ok_or(TOO_LARGE),
        false => Ok(size),
    }
}

pub(super) fn hex(text: &str) -> Result<u64, &'static str> {
    u64::from_str_radix(hex_digits(text), 16).map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => TOO_LARGE,
        _ => "is not a hexadecimal number",
    })
}

pub(super) fn hex_digits(text: &str) -> &str {
    (text.strip_prefix("0x").or(text.strip_prefix("0X"))).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_only_if_every_digit_is_certain() {
        for text in ["3060", "+03060", "3060.0", "3.060E+03", "3.06000e3"] {
            assert_eq!(decimal(text), Ok(3060), "{text}");
        }
        assert_eq!(decimal("-2"), Ok(u64::MAX - 1));
        assert_eq!(hex("0XfF"), Ok(255));
        for (text, cause) in [
            ("1.5E+10", "rounding"),
            ("3.000", "thousands"),
            ("3.060", "not a whole"),
            ("3,060", "not a whole"),
            ("1e-3", "not a whole"),
            ("-", "not a whole"),
            ("18446744073709551616", "64 bits"),
            ("-9223372036854775809", "64 bits"),
        ] {
            assert!(decimal(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
