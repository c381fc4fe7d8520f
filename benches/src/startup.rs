//! The time to a first byte, in a new process and in a forked child.
//!
//! The program starts itself again for each measurement. The child times the call alone, without
//! the `exec` or `fork`, and prints the nanoseconds.

use std::hint::black_box;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{env, io};

use lrng::{AesKernel, Profile};
use rand::Rng;

use crate::{Group, Pace, kernel_named};

const CHILD: &str = "--first-byte";
const NEW_PROCESS: &str = "first byte, new process";
const FORKED: &str = "first byte, forked child";
const PROFILES: [&str; 3] = ["standard", "independent", "sp800-90c"];

/// Makes one measurement and exits, if this process was started for that. A program that runs
/// [`groups`] calls this first.
pub fn serve_parent() {
    if let [_, flag, place, name, kernel] = &env::args().collect::<Vec<_>>()[..]
        && flag == CHILD
    {
        let kernel = kernel_named(kernel);
        if place == FORKED {
            first_byte(name, kernel);
            go_on_in_child();
            time(|| _ = black_box(lrng::rng().next_u32()));
        } else {
            time(|| first_byte(name, kernel));
        }
        process::exit(0);
    }
}

/// Each profile's first byte, on the `forced` AES kernel if there is one.
#[must_use]
pub fn groups(forced: Option<AesKernel>) -> Vec<Group> {
    let peers = ["rand::rng"]
        .into_iter()
        .chain(cfg!(feature = "c-peers").then_some("aws-lc-rs"));
    let new_process = PROFILES.into_iter().chain(peers).collect();
    let forked = if cfg!(unix) { &PROFILES[..] } else { &[] };
    let group = |(place, names): (&'static str, Vec<&'static str>)| {
        let mut group = Group::new(place, 0);
        group.pace = Pace::Processes;
        for name in names {
            group.add_timed(name, move |_, iterations| {
                (0..iterations).map(|_| measure(place, name, forced)).sum()
            });
        }
        group
    };
    [(NEW_PROCESS, new_process), (FORKED, forked.to_vec())]
        .map(group)
        .into()
}

fn measure(place: &str, name: &str, forced: Option<AesKernel>) -> Duration {
    let child = Command::new(env::current_exe().unwrap())
        .args([CHILD, place, name, forced.map_or("", AesKernel::name)])
        .output()
        .unwrap();
    let printed = io::read_to_string(&child.stdout[..]).unwrap();
    Duration::from_nanos(
        printed
            .trim()
            .parse()
            .unwrap_or_else(|_| panic!("{child:?}")),
    )
}

fn time(work: impl FnOnce()) {
    // The clock's own first reading faults its page in.
    black_box(Instant::now());
    let began = Instant::now();
    work();
    let spent = began.elapsed();
    println!("{}", spent.as_nanos());
}

fn first_byte(name: &str, forced: Option<AesKernel>) {
    black_box(match name {
        "rand::rng" => rand::rng().next_u32(),
        #[cfg(feature = "c-peers")]
        "aws-lc-rs" => aws_lc_rs::rand::fill(&mut [0]).map(|()| 0).unwrap(),
        "standard" if forced.is_none() => lrng::rng().next_u32(),
        profile => {
            let profile = Profile::from_name(profile).unwrap();
            lrng::init(crate::config(forced).profile(profile)).unwrap();
            lrng::rng().next_u32()
        }
    });
}

#[allow(unsafe_code)]
fn go_on_in_child() {
    #[cfg(unix)]
    // SAFETY: the process has one thread. The parent only waits and ends.
    unsafe {
        let child = libc::fork();
        if child != 0 {
            libc::waitpid(child, std::ptr::null_mut(), 0);
            libc::_exit(0);
        }
    }
}
