// SPDX-License-Identifier: GPL-2.0

//! What the module parameters mean. `c/params.c` declares them.
//!
//! Values may be in any letter case and have space around them, such as the line end of `echo`.

use core::fmt::{self, Write};

use kernel::{page::PAGE_SIZE, prelude::*, str::Formatter};
use lrng_core::{EntropyBits, HashKind, JitterCredit, Policy, Profile, Rate, ReseedLimits};

use crate::generator::{node_count, DrngChoice, Generator, Settings};
use crate::os::{arguments::output, ffi, to_status};

const FULL: &str = "full";
const FULL_THEN: &str = "full-then-";

/// A parameter's name, how to read its value, and what to tell someone who gave another.
struct Param<T>(&'static CStr, fn(&str) -> Option<T>, &'static str);

const PROFILE: Param<Profile> = Param(
    c"profile",
    Profile::from_name,
    "kernel, standard, independent or sp800-90c",
);
const HASH: Param<HashKind> = Param(c"hash", HashKind::from_name, "sha256 or sha512");
const EVENT_RATE: Param<Option<Rate>> = Param(
    c"event_rate",
    |text| {
        if text == "0" {
            Some(None)
        } else {
            rate(text).map(Some)
        }
    },
    "0, or from 1/1024 to 8",
);
const JITTER_RATE: Param<Rate> = Param(c"jitter_rate", rate, "from 1/1024 to 8");
const JITTER_CREDIT: Param<JitterCredit> = Param(
    c"jitter_credit",
    jitter_credit,
    "BITS, full or full-then-BITS, with BITS up to 256",
);
const CPU_CREDIT: Param<EntropyBits> = Param(c"cpu_credit", bits, "from 0 to 256");
const OS_CREDIT: Param<EntropyBits> = Param(c"os_credit", bits, "from 0 to 256");
const BOOTLOADER_CREDIT: Param<EntropyBits> = Param(c"bootloader_credit", bits, "from 0 to 256");
const CREDIT_TIMERS: Param<bool> = Param(c"credit_timers", flag, "0 or 1");
const RECORD_FIRST: Param<bool> = Param(c"record_first", flag, "0 or 1");

impl<T> Param<T> {
    fn parse(&self, text: &str) -> Result<T> {
        (self.1)(text).ok_or_else(|| bad_value(self.0, text, self.2))
    }

    /// The value given at load, or else `default`.
    fn or(&self, default: T) -> Result<T> {
        match given(self.0)? {
            "" => Ok(default),
            text => self.parse(text),
        }
    }
}

fn bad_value(name: &CStr, text: &str, expected: &str) -> Error {
    log!(
        pr_err,
        "{} must be {expected}, not {text:?}",
        name.to_str().unwrap_or_default()
    );
    EINVAL
}

fn given(name: &CStr) -> Result<&'static str> {
    // SAFETY: it takes a C string, and returns a static one that no longer changes.
    trimmed(unsafe { CStr::from_char_ptr(ffi::lrng_c_param_at_load(name.as_char_ptr())) })
}

fn trimmed(value: &CStr) -> Result<&str> {
    Ok(value.to_str().map_err(|_| EINVAL)?.trim_ascii())
}

fn drng(text: &str) -> Result<DrngChoice<'_>> {
    let expected = "chacha20, ctr-aes256, {hash,hmac}-sha{256,512} or crypto:NAME";
    DrngChoice::from_name(text).ok_or_else(|| bad_value(c"drng", text, expected))
}

fn rate(text: &str) -> Option<Rate> {
    text.parse().ok()
}

fn bits(text: &str) -> Option<EntropyBits> {
    Some(EntropyBits::new(text.parse().ok()?)).filter(|&bits| bits <= EntropyBits::STRENGTH)
}

fn jitter_credit(text: &str) -> Option<JitterCredit> {
    match text.split_at_checked(FULL_THEN.len()) {
        Some((prefix, rest)) if prefix.eq_ignore_ascii_case(FULL_THEN) => {
            bits(rest).map(JitterCredit::FullThenUpTo)
        }
        _ if text.eq_ignore_ascii_case(FULL) => Some(JitterCredit::Full),
        _ => bits(text).map(JitterCredit::UpTo),
    }
}

fn flag(text: &str) -> Option<bool> {
    kernel::str::kstrtobool_bytes(text.as_bytes()).ok()
}

/// The profile that was asked for at load, with the other parameters laid over it.
pub(crate) fn at_load() -> Result<Settings<'static>> {
    let mut policy = Policy::new(PROFILE.or(Profile::Kernel)?);
    policy.hash = HASH.or(policy.hash)?;
    policy.event_rate = EVENT_RATE.or(policy.event_rate)?;
    policy.jitter_rate = JITTER_RATE.or(policy.jitter_rate)?;
    policy.jitter_credit = JITTER_CREDIT.or(policy.jitter_credit)?;
    policy.cpu_credit = CPU_CREDIT.or(policy.cpu_credit)?;
    policy.os_credit = OS_CREDIT.or(policy.os_credit)?;
    policy.credit_timers = CREDIT_TIMERS.or(policy.credit_timers)?;
    if cfg!(CONFIG_LRNG) {
        policy.bootloader_credit = BOOTLOADER_CREDIT.or(policy.bootloader_credit)?;
    }
    policy.limits = ReseedLimits::for_instances(node_count());

    if cfg!(CONFIG_LRNG) && policy.os_credit > EntropyBits::ZERO {
        log!(
            pr_err,
            "built in, there is no stock generator to credit: os_credit must be 0"
        );
        return Err(EINVAL);
    }
    let record_first = RECORD_FIRST.or(false)?;
    if record_first && cfg!(not(CONFIG_LRNG_DEBUGFS)) {
        log!(
            pr_err,
            "record_first needs a build with CONFIG_LRNG_DEBUGFS=y"
        );
        return Err(EINVAL);
    }
    let drng = match given(c"drng")? {
        // ChaCha20 on every CPU: a short read of it need not save the vector registers.
        "" => DrngChoice::Builtin(policy.auto_drng(false)),
        name => drng(name)?,
    };
    if cfg!(CONFIG_LRNG) && matches!(drng, DrngChoice::CryptoApi(_)) {
        log!(
            pr_err,
            "built in, it starts before the crypto API: select that drng after boot"
        );
        return Err(EINVAL);
    }
    Ok(Settings {
        policy,
        drng,
        #[cfg(CONFIG_LRNG_DEBUGFS)]
        record_first,
    })
}

fn set(generator: &Generator, name: &CStr, text: &str) -> Result {
    match name.to_bytes() {
        b"drng" => generator.switch_drng(drng(text)?),
        b"hash" => generator.switch_hash(HASH.parse(text)?),
        b"selftest_status" => generator.self_test(),
        b"reset_health" => {
            generator.reset_health();
            Ok(())
        }
        _ => Err(EPERM),
    }
}

fn show(generator: &Generator, name: &CStr, out: &mut dyn Write) -> fmt::Result {
    let policy = generator.policy();
    match name.to_bytes() {
        b"profile" => writeln!(out, "{}", policy.profile()),
        b"drng" => writeln!(out, "{}", generator.drng_name()),
        b"hash" => writeln!(out, "{}", policy.hash),
        b"event_rate" => match policy.event_rate {
            Some(rate) => writeln!(out, "{rate}"),
            None => writeln!(out, "0"),
        },
        b"jitter_rate" => writeln!(out, "{}", policy.jitter_rate),
        b"jitter_credit" => match policy.jitter_credit {
            JitterCredit::UpTo(bits) => writeln!(out, "{}", bits.get()),
            JitterCredit::FullThenUpTo(bits) => writeln!(out, "{FULL_THEN}{}", bits.get()),
            _ => writeln!(out, "{FULL}"),
        },
        b"cpu_credit" => writeln!(out, "{}", policy.cpu_credit.get()),
        b"os_credit" => writeln!(out, "{}", policy.os_credit.get()),
        b"bootloader_credit" => writeln!(out, "{}", policy.bootloader_credit.get()),
        b"credit_timers" => writeln!(out, "{}", u8::from(policy.credit_timers)),
        b"selftest_status" => writeln!(out, "{}", u8::from(!generator.self_test_passed())),
        _ => Err(fmt::Error),
    }
}

/// # Safety
///
/// The generator must run, and both arguments must be C strings.
#[no_mangle]
unsafe extern "C" fn lrng_rs_param_set(name: *const c_char, value: *const c_char) -> c_int {
    // SAFETY: by this function's contract.
    let (generator, name, value) = unsafe {
        (
            Generator::get(),
            CStr::from_char_ptr(name),
            CStr::from_char_ptr(value),
        )
    };
    let result = trimmed(value).and_then(|text| set(generator, name, text));
    to_status(result.map(|()| 0)) as c_int
}

/// # Safety
///
/// The generator must run, `name` must be a C string, and `page` must be a page to write to.
#[no_mangle]
unsafe extern "C" fn lrng_rs_param_get(name: *const c_char, page: *mut u8) -> c_int {
    // SAFETY: by this function's contract.
    let (generator, name, page) = unsafe {
        (
            Generator::get(),
            CStr::from_char_ptr(name),
            output(page, PAGE_SIZE),
        )
    };
    let mut out = Formatter::new(page);
    let shown = show(generator, name, &mut out).map_err(|_| EINVAL);
    to_status(shown.map(|()| out.bytes_written())) as c_int
}
