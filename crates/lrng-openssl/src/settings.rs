//! The settings in the provider's section of OpenSSL's configuration, and starting lrng with them.
//!
//! They are read when the provider is loaded, but a bad one is reported only when bytes are asked
//! for. OpenSSL discards the errors of a provider that fails to load, and then takes its own seed
//! source in place of ours.

use core::ffi::CStr;
use core::fmt;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use lrng::{Config, Profile};

use crate::failure::Failure;

/// A setting that has one of a few values.
#[derive(Debug, PartialEq, Eq)]
struct Setting {
    /// OpenSSL finds a name only by its exact spelling, so the likely ones are listed.
    spellings: &'static [&'static CStr],
    /// The first is the default.
    values: &'static [&'static str],
}

const PROFILES: [Profile; 3] = [Profile::Standard, Profile::Independent, Profile::Sp80090c];

const SETTINGS: [Setting; 3] = [
    Setting {
        spellings: &[c"profile", c"Profile", c"PROFILE"],
        values: &[PROFILES[0].name(), PROFILES[1].name(), PROFILES[2].name()],
    },
    Setting {
        spellings: &[
            c"snapshot_counter",
            c"Snapshot_counter",
            c"Snapshot_Counter",
            c"SNAPSHOT_COUNTER",
        ],
        values: &["auto", "required", "none"],
    },
    Setting {
        spellings: &[
            c"cpu_word",
            c"Cpu_word",
            c"CPU_word",
            c"CPU_Word",
            c"CPU_WORD",
        ],
        values: &["auto", "always", "never"],
    },
];

/// For each of [`SETTINGS`], the position of the value that was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings([u8; SETTINGS.len()]);

impl Settings {
    /// Returns `None` if the configuration has none of the settings.
    pub fn read<'a>(
        lookup: impl Fn(&'static CStr) -> Option<&'a [u8]>,
    ) -> Result<Option<Self>, BadSetting> {
        let mut found = None;
        for (index, setting) in SETTINGS.iter().enumerate() {
            let Some(value) = setting.spellings.iter().find_map(|name| lookup(name)) else {
                continue;
            };
            let is_it = |known: &&str| known.as_bytes().eq_ignore_ascii_case(value);
            let position = setting.values.iter().position(is_it);
            let position = position.ok_or_else(|| BadSetting::new(setting, value))?;
            found.get_or_insert(Self([0; _])).0[index] = position as u8;
        }
        Ok(found)
    }

    /// Configures the process's generator. Every library context that loads the provider shares
    /// that generator, so the first settings stand, and different ones are refused.
    pub fn apply(self) -> Result<(), Failure> {
        /// The first settings as a number, which is never 0. A `OnceLock` could hang a forked child.
        static FIRST: AtomicU32 = AtomicU32::new(0);
        let ours = (self.0.iter()).fold(1, |number, &position| number << 8 | u32::from(position));
        if matches!(FIRST.compare_exchange(0, ours, SeqCst, SeqCst), Err(first) if first != ours) {
            return Err(Failure::OtherSettings);
        }
        // Unlike `lrng::init`, this does not allocate, and so cannot abort.
        if let [profile, 0, 0] = self.0 {
            let chosen = lrng::internal::choose_profile(PROFILES[usize::from(profile)]);
            return chosen.then_some(()).ok_or(Failure::OtherSettings);
        }
        match lrng::init(self.config()) {
            Ok(()) | Err(lrng::Error::AlreadyInitialized) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn config(self) -> Config {
        let [profile, counter, cpu_word] = self.0.map(usize::from);
        let config = Config::new().profile(PROFILES[profile]);
        let config = match SETTINGS[1].values[counter] {
            "required" => config.require_snapshot_counter(),
            "none" => config.without_snapshot_counter(),
            _ => config,
        };
        match SETTINGS[2].values[cpu_word] {
            "always" => config.cpu_word_per_request(true),
            "never" => config.cpu_word_per_request(false),
            _ => config,
        }
    }
}

/// A setting, and the start of the unknown value that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadSetting {
    setting: &'static Setting,
    value: [u8; 40],
    len: usize,
}

impl BadSetting {
    fn new(setting: &'static Setting, given: &[u8]) -> Self {
        let mut value = [0; _];
        let len = given.len().min(value.len());
        value[..len].copy_from_slice(&given[..len]);
        Self {
            setting,
            value,
            len,
        }
    }
}

impl fmt::Display for BadSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.setting.spellings[0].to_bytes().escape_ascii();
        let value = self.value[..self.len].escape_ascii();
        write!(f, "{name} is \"{value}\", and must be one of:")?;
        (self.setting.values.iter()).try_for_each(|known| write!(f, " {known}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &CStr, value: &str) -> Result<Option<Settings>, BadSetting> {
        Settings::read(|asked| (asked == name).then_some(value.as_bytes()))
    }

    #[test]
    fn letter_case_does_not_matter() {
        let plain = read(c"profile", "independent").unwrap();
        assert_eq!(plain.map(|settings| settings.0[0]), Some(1));
        assert_eq!(read(c"Profile", "INDEPENDENT"), Ok(plain));
        assert_eq!(read(c"activate", "1"), Ok(None));
    }

    #[test]
    fn every_profile_for_userspace_is_offered() {
        for profile in Profile::ALL {
            let accepted = read(c"profile", profile.name()).is_ok();
            assert_eq!(accepted, profile.is_for_userspace(), "{}", profile.name());
        }
    }

    #[test]
    fn a_bad_value_is_named() {
        assert_eq!(
            read(c"profile", "fast\n").unwrap_err().to_string(),
            r#"profile is "fast\n", and must be one of: standard independent sp800-90c"#
        );
    }
}
