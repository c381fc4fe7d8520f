//! How much of its caller's stack a draw takes, and what it leaves there.

use std::cell::Cell;
use std::hint::black_box;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::thread;
use std::time::Duration;

use lrng::rand_core::Rng;
use lrng::{AesKernel, Config, DrngKind, EntropyBits, Policy, Profile, Rate, SecretRng};

use crate::fakes::{self, Calls};
use crate::memory::require_advice;
use crate::process::{Child, Log, exit, skip};
use crate::system::{self, Timer};

tests! {
    a_draw_takes_at_most_6_kib_of_any_stack,
    a_users_source_and_drng_run_on_the_callers_stack,
    a_child_finds_no_key_on_another_threads_stack,
    a_handler_may_fork_while_any_drng_seeds_and_draws,
    a_users_source_or_drng_may_fork,
    nested_handlers_on_a_signal_stack_keep_their_frames,
    a_sigsys_handler_on_a_signal_stack_keeps_the_frames_below_it,
    glibcs_own_signals_are_held_back_too,
    without_a_signal_mask_the_callers_stack_is_used_and_reported,
}

const PAINT: u8 = 0xa5;
const ROOM: usize = 256 << 10;

fn require_own_stacks() {
    Child::fork(|| {
        if lrng::status().uses_callers_stack {
            skip("lrng cannot switch stacks on this system");
        }
    })
    .join();
}

fn painted_stack() -> &'static mut [u8] {
    // Words, so that the stack is aligned.
    let words = vec![u128::from_ne_bytes([PAINT; 16]); ROOM / 16].leak();
    // SAFETY: the bytes are those of the leaked words.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), ROOM) }
}

/// Has `handler` run for `signal`, on the signal stack.
fn handle(signal: libc::c_int, handler: usize, flags: libc::c_int) {
    // SAFETY: zeros are a valid action, and each handler has the signature that its flags ask for.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags | libc::SA_ONSTACK);
        assert_eq!(libc::sigaction(signal, &action, null_mut()), 0);
    }
}

/// Runs `work` in a signal handler on `stack`.
fn in_handler(stack: &mut [u8], work: fn()) {
    thread_local!(static WORK: Cell<fn()> = const { Cell::new(|| {}) });
    extern "C" fn run(_: libc::c_int) {
        WORK.get()();
    }
    WORK.set(work);
    let signal_stack = libc::stack_t {
        ss_sp: stack.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: stack.len(),
    };
    handle(libc::SIGUSR2, run as *const () as usize, 0);
    // SAFETY: the stack is leaked memory.
    unsafe {
        assert_eq!(libc::sigaltstack(&signal_stack, null_mut()), 0);
        libc::raise(libc::SIGUSR2);
    }
}

/// Runs `work` in a thread on `stack`.
fn in_thread(stack: &mut [u8], work: fn()) {
    extern "C" fn run(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: the argument is the function that is passed below.
        unsafe { std::mem::transmute::<*mut libc::c_void, fn()>(work)() };
        null_mut()
    }
    // SAFETY: the attributes are initialised, and the thread is joined while its stack lives.
    unsafe {
        let (mut attributes, mut thread) = (zeroed(), zeroed());
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstack(&mut attributes, stack.as_mut_ptr().cast(), stack.len());
        assert_eq!(
            libc::pthread_create(&mut thread, &attributes, run, work as _),
            0
        );
        libc::pthread_join(thread, null_mut());
    }
}

/// Runs `work` on `stack` in a thread that is ending, after lrng has freed that thread's generator.
fn in_destructor(stack: &mut [u8], work: fn()) {
    static WORK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn run(_: *mut libc::c_void) {
        WORK.get().unwrap()();
    }
    WORK.set(work).unwrap();
    in_thread(stack, || {
        black_box(lrng::rng().next_u64());
        let mut key = 0;
        // SAFETY: `run` ignores the value. The destructors of keys run in the order of their making.
        unsafe {
            assert_eq!(libc::pthread_key_create(&mut key, Some(run)), 0);
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    });
}

static TOP: AtomicUsize = AtomicUsize::new(0);

/// Every kind of draw, with a first seed and reseeds. It notes where its own frame is.
#[inline(never)]
fn draw_in_every_way() {
    let mut key = [0; 32];
    TOP.store(black_box(&raw const key).addr(), SeqCst);
    for _ in 0..5 {
        black_box(lrng::rng().next_u64());
        lrng::fill(&mut key).unwrap();
        lrng::fill(&mut key).unwrap();
        lrng::fill_prediction_resistant(&mut key).unwrap();
        let mut secret = SecretRng::new().unwrap();
        (0..10).for_each(|_| secret.fill_bytes(&mut key));
        lrng::notify_copied();
    }
}

/// The stack that [`draw_in_every_way`] takes in an unseeded child, with this configuration.
fn assert_stack_use(config: &dyn Fn() -> Config, most: usize, case: &str) {
    for place in [in_handler, in_thread, in_destructor] {
        let measure = || {
            let stack = painted_stack();
            place(stack, draw_in_every_way);
            let lowest = stack.iter().position(|&byte| byte != PAINT).unwrap();
            let used = TOP.load(SeqCst) - stack[lowest..].as_ptr().addr();
            assert!((200..=most).contains(&used), "{case}: {used} bytes");
        };
        Child::fork(|| {
            if case != "no configuration" {
                lrng::init(config()).unwrap();
            }
            Child::fork(measure).join();
        })
        .join();
    }
}

/// The promise is for optimised code. Other builds must still fit a small thread.
const MOST: usize = if cfg!(debug_assertions) {
    16 << 10
} else {
    6 << 10
};

fn frequent_reseeds(profile: Profile) -> Config {
    let mut policy = Policy::new(profile);
    policy.limits.operations = 2;
    Config::new().policy(policy)
}

fn a_draw_takes_at_most_6_kib_of_any_stack() {
    require_own_stacks();
    system::require_aligned_handlers();
    assert_stack_use(&Config::new, MOST, "no configuration");
    for &kind in DrngKind::ALL {
        let config = || frequent_reseeds(Profile::Standard).drng(kind);
        assert_stack_use(&config, MOST, kind.name());
    }
    let portable = || frequent_reseeds(Profile::Sp80090c).aes_kernel(AesKernel::Portable);
    assert_stack_use(&portable, MOST, "sp800-90c on portable AES");
    let added = || {
        let config = frequent_reseeds(Profile::Standard).replace_os(fakes::sound());
        config.raw_source(fakes::sound(), Rate::new(4, 1).unwrap())
    };
    assert_stack_use(&added, MOST, "with sources whose own frames are small");
}

fn a_users_source_and_drng_run_on_the_callers_stack() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    fn check_stack() {
        let here = black_box(&0u8.clone() as *const u8).addr();
        let top = TOP.load(SeqCst);
        assert!(top == 0 || (top - (64 << 10)..top).contains(&here));
        SEEN.fetch_add(usize::from(top != 0), SeqCst);
    }
    let source = fakes::source(|out| {
        check_stack();
        fakes::sound_bytes(out)
    });
    let clock = fakes::script(|call| {
        check_stack();
        fakes::noisy_stamp(call)
    });
    let config = Config::new().source(source, EntropyBits::ZERO);
    let config = config.replace_clock(clock);
    lrng::init(config.custom_drng(|| Hooked::new(check_stack))).unwrap();
    in_thread(painted_stack(), draw_in_every_way);
    assert!(SEEN.load(SeqCst) > 100);
}

/// A user's DRNG that calls a function before each operation.
struct Hooked(fakes::Spy, fn());

impl Hooked {
    fn new(hook: fn()) -> Self {
        Self(Calls::default().factory()(), hook)
    }
}

impl lrng::Drng for Hooked {
    fn name(&self) -> &str {
        "hooked"
    }

    fn seed(&mut self, seed: &[u8]) -> Result<(), lrng::DrngError> {
        self.1();
        self.0.seed(seed)
    }

    fn generate(&mut self, out: &mut [u8], additional: &[u8]) -> Result<(), lrng::DrngError> {
        self.1();
        self.0.generate(out, additional)
    }
}

/// ChaCha20's working state begins with a constant, by which a child can find it.
fn a_child_finds_no_key_on_another_threads_stack() {
    static DONE: AtomicBool = AtomicBool::new(false);
    require_own_stacks();
    Child::fork(require_advice).join();
    lrng::init(frequent_reseeds(Profile::Standard).drng(DrngKind::ChaCha20)).unwrap();
    let holds_a_state = |bytes: &[u8]| bytes.windows(16).any(|it| it == b"expand 32-byte k");
    let children_with_a_key = |work: fn()| {
        let stack = painted_stack();
        let range = stack.as_ptr_range();
        DONE.store(false, SeqCst);
        let worker = thread::spawn(move || in_thread(stack, work));
        let search = || {
            // SAFETY: the stack is leaked memory, and its thread is not in the child.
            let stack = unsafe { std::slice::from_raw_parts(range.start, ROOM) };
            exit(holds_a_state(&stack[ROOM - (64 << 10)..]).into())
        };
        let found = (0..200).filter(|_| {
            thread::sleep(Duration::from_micros(200));
            !Child::raw_clone(search).wait().success()
        });
        let found = found.count();
        DONE.store(true, SeqCst);
        worker.join().unwrap();
        found
    };
    let on_its_own_stack = || {
        use lrng::Drng;
        let mut drng = lrng_core::drng::ChaCha20Drng::new();
        while !DONE.load(SeqCst) {
            drng.seed(&[1; 48])
                .and(drng.generate(&mut [0; 4096], &[]))
                .unwrap();
        }
    };
    assert!(
        children_with_a_key(on_its_own_stack) > 0,
        "the search works"
    );
    let drawing = || {
        while !DONE.load(SeqCst) {
            lrng::rng().fill_bytes(&mut [0; 8192]);
        }
    };
    assert_eq!(children_with_a_key(drawing), 0);
}

static FORKED: AtomicI32 = AtomicI32::new(-1);

fn fork_here() {
    // SAFETY: the process has one thread.
    FORKED.store(unsafe { libc::fork() }, SeqCst);
}

/// Has both processes draw, ends the child, and waits for it in the parent.
fn part_ways(log: &Log) {
    log.draw();
    match FORKED.swap(-1, SeqCst) {
        0 => exit(0),
        child => Child(child).join(),
    }
}

fn a_handler_may_fork_while_any_drng_seeds_and_draws() {
    extern "C" fn fork_now(_: libc::c_int) {
        fork_here();
    }
    lrng::init(frequent_reseeds(Profile::Standard)).unwrap();
    let (log, timer) = (Log::new(), Timer::new(fork_now));
    let mut delays = fastrand::Rng::with_seed(5);
    for &kind in DrngKind::ALL.iter().cycle().take(120) {
        lrng::switch_drng(kind).unwrap();
        timer.arm(Duration::from_nanos(delays.u64(1000..2_000_000)));
        while FORKED.load(SeqCst) < 0 {
            let mut out = [0; 4096];
            lrng::fill(&mut out).unwrap();
            assert!(!out.as_chunks().0.contains(&[0; 16]));
        }
        part_ways(log);
    }
    assert_eq!(log.blocks(), 120 * 4);
    log.assert_distinct();
}

fn a_users_source_or_drng_may_fork() {
    static COUNTDOWN: AtomicI32 = AtomicI32::new(0);
    fn fork_in_turn() {
        if COUNTDOWN.fetch_sub(1, SeqCst) == 1 {
            fork_here();
        }
    }
    let source = fakes::source(|out| {
        fork_in_turn();
        fakes::sound_bytes(out)
    });
    let config = Config::new().source(source, EntropyBits::ZERO);
    lrng::init(config.custom_drng(|| Hooked::new(fork_in_turn))).unwrap();
    let log = Log::new();
    // In the source, in the DRNG's seed, and in its generate operation.
    for turn in 1..=3 {
        lrng::notify_copied();
        COUNTDOWN.store(turn, SeqCst);
        log.draw_fresh();
        part_ways(log);
    }
    assert_eq!(log.blocks(), 3 * 6);
    log.assert_distinct();
}

static LOG: OnceLock<&Log> = OnceLock::new();

/// Draws between two looks at a pattern in its own frame.
#[inline(never)]
fn draw_beside_a_pattern() {
    let mut pattern = [0x5a_u8; 2048];
    black_box(&mut pattern);
    for _ in 0..200 {
        LOG.wait().draw();
    }
    assert_eq!(*black_box(&pattern), [0x5a; 2048]);
}

#[inline(never)]
fn use_some_stack() {
    black_box(&mut [0xff_u8; 8192]);
}

fn nested_handlers_on_a_signal_stack_keep_their_frames() {
    static NESTED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn nested(_: libc::c_int) {
        use_some_stack();
        NESTED.fetch_add(1, SeqCst);
    }
    lrng::init(frequent_reseeds(Profile::Standard).drng(DrngKind::ChaCha20)).unwrap();
    let (log, timer) = (LOG.get_or_init(Log::new), Timer::new(nested));
    handle(libc::SIGUSR1, nested as *const () as usize, 0);
    // The signal stack that the runtime installs is too small for that handler.
    let stack = painted_stack();
    in_handler(stack, || {});
    timer.repeat(Duration::from_micros(200), Duration::from_micros(200));
    while NESTED.load(SeqCst) < 200 {
        in_handler(stack, draw_beside_a_pattern);
    }
    timer.arm(Duration::ZERO);
    log.assert_distinct();
}

fn a_sigsys_handler_on_a_signal_stack_keeps_the_frames_below_it() {
    static TRAPS: AtomicUsize = AtomicUsize::new(0);
    /// Answers as a sandbox's broker would, with an error.
    #[cfg(target_arch = "x86_64")]
    extern "C" fn refuse(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
        use_some_stack();
        TRAPS.fetch_add(1, SeqCst);
        // SAFETY: the kernel passes the interrupted context.
        unsafe { (*context).uc_mcontext.gregs[libc::REG_RAX as usize] = (-libc::EPERM).into() };
    }
    #[cfg(not(target_arch = "x86_64"))]
    extern "C" fn refuse() {}
    if !cfg!(target_arch = "x86_64") {
        skip("this test sets a system call's result on x86-64 only");
    }

    let config = frequent_reseeds(Profile::Independent).jitter_deadline(Duration::from_secs(60));
    lrng::init(config).unwrap();
    let log = LOG.get_or_init(Log::new);
    handle(libc::SIGSYS, refuse as *const () as usize, libc::SA_SIGINFO);
    system::trap(libc::SYS_getrandom);
    in_handler(painted_stack(), draw_beside_a_pattern);
    assert!(TRAPS.load(SeqCst) >= 50);
    log.assert_distinct();
}

fn without_a_signal_mask_the_callers_stack_is_used_and_reported() {
    require_own_stacks();
    system::deny(libc::SYS_rt_sigprocmask);
    let log = Log::new();
    log.draw();
    log.assert_distinct();
    assert!(lrng::status().uses_callers_stack);
}

/// Signals 32 and 33 serve `pthread_cancel` and `setuid`.
fn glibcs_own_signals_are_held_back_too() {
    if !cfg!(target_env = "gnu") {
        skip("this is not glibc");
    }
    fn held_back() -> u64 {
        let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
        u64::from_str_radix(mask.unwrap().trim(), 16).unwrap() >> 31 & 3
    }
    Child::fork(require_advice).join();
    let source = fakes::source(|out| {
        assert_eq!(held_back(), 3);
        fakes::sound_bytes(out)
    });
    lrng::init(Config::new().source(source, EntropyBits::ZERO)).unwrap();
    assert_eq!(held_back(), 0);
}
