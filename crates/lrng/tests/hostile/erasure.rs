//! What stays in memory after a draw. A parent steps its child through draws and reseeds, and
//! between steps searches all its writable memory, which the search therefore does not disturb.
//!
//! Keys are not known by name. Any 16 bytes of the generator's pages that look random count as
//! secret: they may be nowhere else, and must be gone once the thread has been reseeded.

use std::collections::HashSet;
use std::fs;
use std::hint::black_box;
use std::io::{PipeReader, PipeWriter, Read, Write, pipe};
use std::os::unix::process::ExitStatusExt;

use lrng::rand_core::Rng;
use lrng::{AesKernel, Config, Drng, DrngError, DrngKind, Generator, Profile, SecretRng};
use lrng_core::drng::BuiltinDrng;
use zeroize::Zeroize;

use crate::fakes;
use crate::memory::{self, Mapping};
use crate::process::{Child, skip};

tests! {
    no_served_byte_key_or_seed_stays_on_any_backend,
    no_part_of_a_whole_seed_stays,
    the_search_finds_a_copy_that_the_caller_keeps,
    a_core_dump_holds_no_state,
}

type Block = [u8; 16];
type Step = fn(&Generator, &mut [u8]);

/// Each step, and how many bytes it serves.
const STEPS: &[(usize, Step)] = &[
    (32, |_, out| lrng::rng().fill_bytes(out)),
    (1000, |_, out| lrng::rng().fill_bytes(out)),
    // Words leave the buffer from its end, so this is the order that they had in it.
    (64, |_, out| {
        out.rchunks_mut(8)
            .for_each(|word| word.copy_from_slice(&lrng::rng().next_u64().to_ne_bytes()))
    }),
    (64, |_, out| {
        out.rchunks_mut(4)
            .for_each(|word| word.copy_from_slice(&lrng::rng().next_u32().to_ne_bytes()))
    }),
    (32, |_, out| lrng::fill(out).unwrap()),
    (77, |_, out| lrng::fill(out).unwrap()),
    (100, |_, out| SecretRng::new().unwrap().fill_bytes(out)),
    (5000, |_, out| SecretRng::new().unwrap().fill_bytes(out)),
    (9001, |_, out| lrng::rng().fill_bytes(out)),
    (80, |_, out| lrng::fill_prediction_resistant(out).unwrap()),
    (5000, |owned, out| owned.fill(out).unwrap()),
    (0, |owned, _| {
        owned.self_test().and(lrng::self_test()).unwrap()
    }),
    (0, |_, _| {
        (0..200).for_each(|at| lrng::add_event(fakes::noisy_stamp(at)).unwrap())
    }),
    (0, |_, _| {
        lrng::add_entropy(b"written", lrng::EntropyBits::new(8)).unwrap()
    }),
    (16, |_, out| lrng::fill(out).unwrap()),
    (0, |_, _| lrng::switch_hash(lrng::HashKind::Sha512).unwrap()),
    (0, |owned, _| owned.reseed().and(lrng::reseed()).unwrap()),
    (32, |_, out| lrng::rng().fill_bytes(out)),
];

/// A configuration whose OS source reports what it gives.
fn reporting_os(report: &PipeWriter) -> Config {
    let (random, report) = (
        fs::File::open("/dev/urandom").unwrap(),
        report.try_clone().unwrap(),
    );
    Config::new().replace_os(fakes::source(move |out| {
        (&random).read_exact(out).unwrap();
        (&report).write_all(out).unwrap();
        Ok(out.len())
    }))
}

/// A child that takes one step each time that it is told to.
struct Subject {
    child: Child,
    go: PipeWriter,
    served: PipeReader,
    /// The seed material that its configuration reports.
    seeds: PipeReader,
}

impl Subject {
    fn start(config: impl Fn(&PipeWriter) -> Config, after_step: fn(&[u8])) -> Self {
        let ((mut told, go), (served, mut report)) = (pipe().unwrap(), pipe().unwrap());
        let (seeds, seed_report) = pipe().unwrap();
        let child = Child::fork(|| {
            lrng::init(config(&seed_report)).unwrap();
            let owned = Generator::new(config(&seed_report)).unwrap();
            let mut out = vec![0; 10_000];
            for &(len, step) in STEPS {
                told.read_exact(&mut [0]).unwrap();
                step(&owned, &mut out[..len]);
                after_step(&out[..len]);
                report.write_all(&out[..len]).unwrap();
                out[..].zeroize();
                // So that the parent's read of the seeds never blocks.
                (&seed_report).write_all(&[0; 16]).unwrap();
                report.write_all(b".").unwrap();
            }
            told.read_exact(&mut [0]).unwrap();
        });
        Self {
            child,
            go,
            served,
            seeds,
        }
    }

    /// The bytes that the step served, and the seed material that was reported for it.
    fn step(&mut self, len: usize) -> Vec<u8> {
        self.go.write_all(b".").unwrap();
        let (mut served, mut seeds) = (vec![0; len + 1], vec![0; 1 << 16]);
        self.served.read_exact(&mut served).unwrap();
        let seeds_len = self.seeds.read(&mut seeds).unwrap();
        [&seeds[..seeds_len], &served[..len]].concat()
    }

    fn end(self, signal: libc::c_int) -> std::process::ExitStatus {
        // SAFETY: the process is this one's child.
        unsafe { libc::kill(self.child.0, signal) };
        self.child.wait()
    }
}

/// Every block at any offset that looks random. Of truly random blocks, 99 in 100 do.
fn random_blocks(bytes: &[u8]) -> impl Iterator<Item = (usize, Block)> {
    let blocks = bytes
        .windows(16)
        .map(|block| Block::try_from(block).unwrap());
    blocks.enumerate().filter(|(_, block)| {
        let mut seen = [0u64; 4];
        block
            .iter()
            .for_each(|&byte| seen[usize::from(byte / 64)] |= 1 << (byte % 64));
        seen.iter().map(|word| word.count_ones()).sum::<u32>() >= 14
    })
}

/// The program's constants, such as a hash's initial state, which look random and are no secret.
/// They are in halves, since a block may overlap one in part.
fn constants() -> HashSet<[u8; 8]> {
    let image = fs::read("/proc/self/exe").unwrap();
    let elf = elf::ElfBytes::<elf::endian::AnyEndian>::minimal_parse(&image).unwrap();
    let section = elf.section_header_by_name(".rodata").unwrap().unwrap();
    let blocks = random_blocks(elf.section_data(&section).unwrap().0);
    blocks.flat_map(|(_, block)| halves(block)).collect()
}

fn halves(block: Block) -> [[u8; 8]; 2] {
    block.as_chunks().0.try_into().unwrap()
}

/// Each random-looking block in the generator's pages, by address.
fn state(memory: &[(Mapping, Vec<u8>)], constants: &HashSet<[u8; 8]>) -> HashSet<(usize, Block)> {
    let pages = memory.iter().filter(|(mapping, _)| mapping.secret);
    let blocks = pages.flat_map(|(mapping, content)| {
        random_blocks(content).map(|(at, block)| (mapping.range.start + at, block))
    });
    let is_constant = |block| halves(block).iter().any(|half| constants.contains(half));
    blocks.filter(|&(_, block)| !is_constant(block)).collect()
}

/// Runs every step, and describes the first secret that it finds where none may be.
fn search(config: impl Fn(&PipeWriter) -> Config, after_step: fn(&[u8])) -> Option<String> {
    if cfg!(debug_assertions) {
        skip("erasure is promised for release builds: use `cargo test --release`");
    }
    Child::fork(memory::require_advice).join();
    // The child starts first, so that it inherits nothing that the parent has learnt.
    let mut subject = Subject::start(config, after_step);
    let constants = constants();
    let (mut spent, mut secrets) = (HashSet::new(), HashSet::new());
    let (mut first, mut found) = (None, None);
    for (number, &(len, _)) in STEPS.iter().enumerate() {
        spent.extend(random_blocks(&subject.step(len)).map(|(_, block)| block));
        let memory = memory::read_writable(subject.child.0);
        let state = state(&memory, &constants);
        secrets.extend(state.iter().map(|&(_, block)| block));
        for (mapping, content) in &memory {
            let misplaced = random_blocks(content).find_map(|(at, block)| {
                let what = match (spent.contains(&block), secrets.contains(&block)) {
                    (true, _) => "output or seed",
                    (_, true) if !mapping.secret => "state",
                    _ => return None,
                };
                let (name, depth) = (&mapping.name, content.len() - at);
                Some(format!(
                    "after step {number}: {what} in {name}, {depth} bytes from its end"
                ))
            });
            found = found.or(misplaced);
        }
        let first = first.get_or_insert_with(|| state.clone());
        assert!(
            first.len() > 4000,
            "the buffer, at least, must have been seen"
        );
        if number == STEPS.len() - 1 {
            let now: HashSet<Block> = state.iter().map(|&(_, block)| block).collect();
            let old = first.iter().filter(|(_, block)| now.contains(block));
            let (count, lowest) = (old.clone().count(), old.map(|(at, _)| at).min());
            found = found.or(lowest.map(|at| format!("{count} blocks of old state from {at:#x}")));
        }
    }
    subject.end(libc::SIGKILL);
    found
}

fn no_served_byte_key_or_seed_stays_on_any_backend() {
    let on_aes = AesKernel::ALL
        .iter()
        .map(|&kernel| (DrngKind::CtrAes256, kernel));
    let others = DrngKind::ALL
        .iter()
        .filter(|&&kind| kind != DrngKind::CtrAes256);
    let runnable = on_aes.filter(|&(_, kernel)| lrng_simd::Aes256::new(kernel).is_some());
    let backends = runnable.chain(others.map(|&kind| (kind, AesKernel::Portable)));
    let standard = backends.map(|(kind, kernel)| (Profile::Standard, kind, kernel));
    let strict = (Profile::Sp80090c, DrngKind::HashSha512, AesKernel::Portable);
    let failed = standard.chain([strict]).filter(|&(profile, kind, kernel)| {
        let config = |report: &_| {
            reporting_os(report)
                .profile(profile)
                .drng(kind)
                .aes_kernel(kernel)
        };
        let searcher = Child::fork(|| {
            assert_eq!(search(config, |_| {}), None, "{profile}, {kind}, {kernel}");
        });
        !searcher.passed()
    });
    assert_eq!(failed.count(), 0);
    assert_eq!(
        search(|_| Config::new(), |_| {}),
        None,
        "with the real OS source"
    );
}

/// Only a DRNG sees the parts that come from the real OS, the pools, the CPU and jitter.
fn no_part_of_a_whole_seed_stays() {
    struct Reporting(BuiltinDrng, PipeWriter);
    impl Drng for Reporting {
        fn name(&self) -> &str {
            "reporting"
        }
        fn seed(&mut self, seed: &[u8]) -> Result<(), DrngError> {
            self.1.write_all(seed).unwrap();
            self.0.seed(seed)
        }
        fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), DrngError> {
            self.0.generate(out, additional)
        }
    }

    // `sp800-90c` refuses a custom DRNG, so its hash is tried under another profile.
    for (profile, hash) in [
        (Profile::Standard, lrng::HashKind::Sha256),
        (Profile::Independent, lrng::HashKind::Sha256),
        (Profile::Independent, lrng::HashKind::Sha512),
    ] {
        let mut policy = lrng::Policy::new(profile);
        policy.hash = hash;
        let config = |report: &PipeWriter| {
            let report = report.try_clone().unwrap();
            let build = move || {
                Reporting(
                    BuiltinDrng::new(DrngKind::HashSha512),
                    report.try_clone().unwrap(),
                )
            };
            Config::new().policy(policy).custom_drng(build)
        };
        Child::fork(|| assert_eq!(search(config, |_| {}), None, "{profile}, {hash}")).join();
    }
}

fn the_search_finds_a_copy_that_the_caller_keeps() {
    let found = search(
        |_| Config::new(),
        |served| drop(black_box(served.repeat(2))),
    );
    // musl's `malloc` serves from mappings of its own.
    let heap = if cfg!(target_env = "musl") {
        "anonymous"
    } else {
        "[heap]"
    };
    assert!(
        found
            .unwrap()
            .contains(&format!("output or seed in {heap}"))
    );
}

fn a_core_dump_holds_no_state() {
    if fs::read_to_string("/proc/sys/kernel/core_pattern")
        .map_or(true, |to| to.contains(['|', '/', '@']))
    {
        skip("this system does not write core dumps to the working directory");
    }
    Child::fork(memory::require_advice).join();
    let directory = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&directory).unwrap();
    let limit = libc::rlimit {
        rlim_cur: 1 << 28,
        rlim_max: 1 << 28,
    };
    // SAFETY: the pointer is to a limit.
    if unsafe { libc::setrlimit(libc::RLIMIT_CORE, &limit) } != 0 {
        skip("this system does not allow core dumps");
    }

    let mut subject = Subject::start(
        |_| Config::new(),
        |served| _ = black_box(served.to_vec().leak()),
    );
    let served = subject.step(32);
    let state = state(&memory::read_writable(subject.child.0), &constants());
    assert!(subject.end(libc::SIGABRT).core_dumped());
    let dump = fs::read(fs::read_dir(".").unwrap().next().unwrap().unwrap().path()).unwrap();
    let kept_by_caller = &served[served.len() - 32..];
    assert!(dump.windows(32).any(|window| window == kept_by_caller));

    let dumped: HashSet<Block> = random_blocks(&dump).map(|(_, block)| block).collect();
    let leaked = state
        .iter()
        .filter(|(_, block)| dumped.contains(block))
        .count();
    // A debug build's frames can lie deeper than the stack is overwritten, and hold a key.
    let allowed = if cfg!(debug_assertions) {
        state.len() / 10
    } else {
        0
    };
    assert!(
        state.len() > 4000 && leaked <= allowed,
        "{leaked} of {}",
        state.len()
    );
}
