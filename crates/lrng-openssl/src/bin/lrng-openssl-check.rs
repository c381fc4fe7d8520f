//! Says which generator OpenSSL really uses, under the configuration in force.
//!
//! The names in a configuration prove nothing. OpenSSL replaces a missing seed source in silence,
//! and an engine or the FIPS provider can serve `RAND_bytes` while `LRNG` stands ready beside it.
//! So this program loads libcrypto as any other would, draws, and then reads the provider's counts
//! to see whether the draws arrived.

#![allow(unsafe_code)]

#[allow(
    dead_code,
    reason = "this program only asks, and the provider also answers"
)]
#[path = "../param.rs"]
mod param;

use std::error::Error;
use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::process::ExitCode;
use std::{env, ptr};

use libloading::Library;

use self::param::{Param, STRING, UNSIGNED};

const USAGE: &str = "\
Usage: lrng-openssl-check [LIBCRYPTO]

Says which generator serves OpenSSL's RAND_bytes, under the configuration that OPENSSL_CONF names
or else the system's. LIBCRYPTO is the library to ask. The default is the loader's libcrypto.so.3,
or else its libcrypto.so.4.

Exit status: 0 if lrng serves, 3 if lrng only seeds OpenSSL's own DRBG, 1 if it does neither or
nothing serves, 2 if OpenSSL could not be asked.
";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A pointer to one of OpenSSL's objects. As a library context, null is the default one.
type Object = *mut c_void;
const DEFAULT_CONTEXT: Object = ptr::null_mut();

/// Calls the function of libcrypto that has this name and signature.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {{
        type Function = unsafe extern "C" fn($($type),*) -> $result;
        $library.get::<Function>(stringify!($name).as_bytes())?($($argument),*)
    }};
}

#[derive(Clone, Copy)]
enum Verdict {
    Serves,
    Seeds,
    Bypassed,
    Unused,
    Fips,
    Fails,
}

impl Verdict {
    fn text_and_status(self) -> (&'static str, u8) {
        match self {
            Self::Serves => ("lrng serves RAND_bytes and RAND_priv_bytes.", 0),
            Self::Seeds => (
                "lrng only seeds OpenSSL's DRBG. That gives no protection against copies.",
                3,
            ),
            Self::Bypassed => (
                "lrng is NOT in use: it is configured, but an engine or another provider serves the draws.",
                1,
            ),
            Self::Unused => ("lrng is NOT in use: it neither serves nor seeds.", 1),
            Self::Fips => (
                "The FIPS provider is active. It can bypass lrng, so nothing is claimed.",
                1,
            ),
            Self::Fails => ("RAND_bytes FAILS.", 1),
        }
    }
}

/// # Invariants
///
/// The library is libcrypto 3.0 or later, whose manual gives the signature of each call here.
struct Crypto(&'static Library);

impl Crypto {
    fn open(path: Option<OsString>) -> Result<Self> {
        // SAFETY: the user vouches for a path, and the system for the usual names.
        let open = |name| unsafe { Library::new(name) };
        let library = match path {
            Some(path) => open(path)?,
            None => open("libcrypto.so.3".into())
                .or_else(|error| open("libcrypto.so.4".into()).or(Err(error)))?,
        };
        // It registers handlers for the process's exit, so it is never unloaded.
        Ok(Self(Box::leak(Box::new(library))))
    }

    fn examine(&self, report: &mut String) -> Result<Verdict> {
        const OPENSSL_INIT_LOAD_CONFIG: u64 = 0x40;
        let mut bytes = [0_u8; 32];
        let bytes = bytes.as_mut_ptr();
        // SAFETY: by the invariant. The buffer has the length that is passed with it.
        unsafe {
            call!(self.0, OPENSSL_version_major() -> c_int);
            let version = text(call!(self.0, OpenSSL_version(0 => c_int) -> *const c_char));
            writeln!(report, "{:18}{version}", "library")?;
            let file = text(call!(self.0, CONF_get1_default_config_file() -> *const c_char));
            writeln!(report, "{:18}{file}", "configuration")?;

            call!(self.0, OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG => u64, ptr::null() => *const c_void) -> c_int);
            let drew = call!(self.0, RAND_bytes(bytes => *mut u8, 32 => c_int) -> c_int) == 1
                && call!(self.0, RAND_priv_bytes(bytes => *mut u8, 32 => c_int) -> c_int) == 1;
            let lrng = self.provider(c"lrng")?;
            writeln!(
                report,
                "{:18}{}",
                "lrng provider",
                if lrng.is_some() {
                    "loaded"
                } else {
                    "not loaded"
                }
            )?;
            if !drew {
                self.errors(report)?;
                return Ok(Verdict::Fails);
            }
            // This is read first, since asking for a generator that does not exist yet seeds it.
            let seeds = match lrng {
                Some(lrng) => {
                    self.get::<u32>("OSSL_PROVIDER_get_params", lrng, c"seeds_given", UNSIGNED)?
                }
                None => 0,
            };
            let public = call!(self.0, RAND_get0_public(DEFAULT_CONTEXT => Object) -> Object);
            let private = call!(self.0, RAND_get0_private(DEFAULT_CONTEXT => Object) -> Object);
            let served = [
                self.requests("public", public, report)?,
                self.requests("private", private, report)?,
            ];
            let verdict = match served {
                _ if self.provider(c"fips")?.is_some() => Verdict::Fips,
                [Some(1..), Some(1..)] => Verdict::Serves,
                [None, None] if seeds > 0 => Verdict::Seeds,
                [None, None] => Verdict::Unused,
                _ => Verdict::Bypassed,
            };
            let details: &[_] = match verdict {
                Verdict::Serves => &[
                    c"profile",
                    c"drng",
                    c"fork_protection",
                    c"snapshot_counter",
                    c"cpu_word",
                ],
                Verdict::Seeds => &[c"profile"],
                _ => &[],
            };
            for (lrng, key) in lrng.into_iter().cycle().zip(details) {
                let value = self.get::<[u8; 32]>("OSSL_PROVIDER_get_params", lrng, key, STRING)?;
                writeln!(
                    report,
                    "{:18}{}",
                    key.to_str()?,
                    CStr::from_bytes_until_nul(&value)?.to_str()?
                )?;
            }
            Ok(verdict)
        }
    }

    /// The active provider of this name. None is loaded for the sake of the question.
    fn provider(&self, name: &CStr) -> Result<Option<Object>> {
        let name = name.as_ptr();
        // SAFETY: by the invariant.
        unsafe {
            if call!(self.0, OSSL_PROVIDER_available(DEFAULT_CONTEXT => Object, name => *const c_char) -> c_int)
                != 1
            {
                return Ok(None);
            }
            let provider = call!(self.0, OSSL_PROVIDER_try_load(DEFAULT_CONTEXT => Object, name => *const c_char, 1 => c_int) -> Object);
            Ok((!provider.is_null()).then_some(provider))
        }
    }

    /// Reports a generator's name. If it is one of lrng's, returns how many requests it has served.
    ///
    /// # Safety
    ///
    /// `generator` is null or an `EVP_RAND_CTX`.
    unsafe fn requests(
        &self,
        role: &str,
        generator: Object,
        report: &mut String,
    ) -> Result<Option<u32>> {
        if generator.is_null() {
            writeln!(report, "{role:18}none")?;
            return Ok(None);
        }
        // SAFETY: by the invariant, and passed on to the caller.
        unsafe {
            let algorithm = call!(self.0, EVP_RAND_CTX_get0_rand(generator => Object) -> Object);
            let name =
                text(call!(self.0, EVP_RAND_get0_name(algorithm => Object) -> *const c_char));
            let provider = call!(self.0, EVP_RAND_get0_provider(algorithm => Object) -> Object);
            let provider =
                text(call!(self.0, OSSL_PROVIDER_get0_name(provider => Object) -> *const c_char));
            writeln!(report, "{role:18}{name} @ {provider}")?;
            let requests = || self.get("EVP_RAND_CTX_get_params", generator, c"requests", UNSIGNED);
            name.starts_with("LRNG").then(requests).transpose()
        }
    }

    /// Reads one parameter of `object`.
    ///
    /// # Safety
    ///
    /// `getter` takes such an object and a list of parameters. `T` suits `data_type`.
    unsafe fn get<T: Default>(
        &self,
        getter: &str,
        object: Object,
        key: &'static CStr,
        data_type: u32,
    ) -> Result<T> {
        type Getter = unsafe extern "C" fn(Object, *mut Param) -> c_int;
        let mut value = T::default();
        // SAFETY: passed on to the caller.
        let answered = unsafe {
            let mut list = [Param::ask(key, data_type, &raw mut value), Param::END];
            self.0.get::<Getter>(getter.as_bytes())?(object, list.as_mut_ptr())
        };
        match answered {
            1 => Ok(value),
            _ => Err(format!("the provider did not give {key:?}").into()),
        }
    }

    /// Reports OpenSSL's queue of errors.
    fn errors(&self, report: &mut String) -> Result<()> {
        type Callback = unsafe extern "C" fn(*const c_char, usize, &mut String) -> c_int;
        unsafe extern "C" fn append(line: *const c_char, _: usize, report: &mut String) -> c_int {
            // SAFETY: OpenSSL passes a C string.
            *report += &unsafe { text(line) };
            1
        }
        // SAFETY: by the invariant. The last argument is only handed on to the callback.
        unsafe {
            call!(self.0, ERR_print_errors_cb(append => Callback, report => &mut String) -> ())
        };
        Ok(())
    }
}

/// # Safety
///
/// `string` is null or a C string.
unsafe fn text(string: *const c_char) -> String {
    match string.is_null() {
        true => String::new(),
        // SAFETY: passed on to the caller.
        false => unsafe { CStr::from_ptr(string) }.to_string_lossy().into(),
    }
}

fn run(path: Option<OsString>) -> Result<u8> {
    let mut report = String::new();
    let (verdict, status) = Crypto::open(path)?.examine(&mut report)?.text_and_status();
    writeln!(io::stdout(), "{report}\n{verdict}")?;
    Ok(status)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let is_option = |argument: &OsString| argument.as_encoded_bytes().starts_with(b"-");
    let result = match &arguments[..] {
        [help] if help == "--help" || help == "-h" => io::stdout()
            .write_all(USAGE.as_bytes())
            .map(|()| 0)
            .map_err(Into::into),
        [] => run(None),
        [path] if !is_option(path) => run(Some(path.clone())),
        _ => Err(format!("unexpected arguments\n\n{USAGE}").into()),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("lrng-openssl-check: {error}");
        2
    }))
}
