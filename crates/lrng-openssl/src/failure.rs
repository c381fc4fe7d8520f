//! Why a call failed. Each cause has a numbered reason, and a sentence with the details.

use core::ffi::CStr;
use core::fmt;

use crate::generator::STRENGTH;
use crate::settings::BadSetting;

/// Each reason's number and its text in OpenSSL's error messages.
pub const REASONS: [(u32, &CStr); 6] = [
    (1, c"the generator failed"),
    (2, c"bad configuration"),
    (3, c"insufficient strength"),
    (4, c"not instantiated"),
    (5, c"bad argument"),
    (6, c"internal error"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Generator(lrng::Error),
    NoMemory,
    Setting(BadSetting),
    OtherSettings,
    Strength(u32),
    NotInstantiated,
    Argument(&'static str),
    Panic,
}

impl Failure {
    /// The number of its entry in [`REASONS`].
    pub fn reason(&self) -> u32 {
        match self {
            Self::Generator(_) | Self::NoMemory => 1,
            Self::Setting(_) | Self::OtherSettings => 2,
            Self::Strength(_) => 3,
            Self::NotInstantiated => 4,
            Self::Argument(_) => 5,
            Self::Panic => 6,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generator(error) => error.fmt(f),
            Self::NoMemory => f.write_str("out of memory"),
            Self::Setting(setting) => setting.fmt(f),
            Self::OtherSettings => {
                f.write_str("this process has already started lrng with other settings")
            }
            Self::Strength(asked) => {
                write!(f, "{asked} bits were asked for, and lrng has {STRENGTH}")
            }
            Self::NotInstantiated => f.write_str("call EVP_RAND_instantiate first"),
            Self::Argument(problem) => f.write_str(problem),
            Self::Panic => f.write_str("lrng panicked"),
        }
    }
}

impl From<lrng::Error> for Failure {
    fn from(error: lrng::Error) -> Self {
        Self::Generator(error)
    }
}
