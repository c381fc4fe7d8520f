//! Making exact copies of the generator, as a restored snapshot does, and files that act as counters.

use std::os::unix::fs::FileExt;

use lrng::Config;
use tempfile::NamedTempFile;

use crate::fakes;
use crate::memory::keep_on_fork;
use crate::process::{Child, Log};

pub const COPIES: usize = 20;

/// What `work` logs in each of many exact copies of this process, which all get the same OS bytes
/// if the configuration came from [`same_os_bytes`].
pub fn in_copies(work: impl Fn(&Log)) -> Vec<u8> {
    let log = Log::new();
    log.draw();
    log.take();
    keep_on_fork();
    (0..COPIES).for_each(|_| Child::raw_clone(|| work(log)).join());
    log.take()
}

pub fn same_os_bytes() -> Config {
    Config::new().replace_os(fakes::sound())
}

pub fn page(fields: &[(u64, u32)]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    file.as_file().set_len(4096).unwrap();
    for (offset, value) in fields {
        file.as_file()
            .write_all_at(&value.to_le_bytes(), *offset)
            .unwrap();
    }
    file
}

/// Magic, size, sequence count and flags.
pub const VMCLOCK: [(u64, u32); 4] = [(0, 0x4b4c_4356), (4, 112), (12, 2), (24, 1 << 8)];
pub const DISRUPTION_MARKER: u64 = 16;
pub const GENERATION: u64 = 104;

/// A vmclock with a generation counter, but for one field.
pub fn vmclock_with(field: (u64, u32)) -> NamedTempFile {
    page(&[&VMCLOCK[..], &[field]].concat())
}

/// Makes the cycle counter stand still in this process and its children, so that timing cannot
/// part the copies. Each reading faults, and a handler gives the answer.
#[cfg(target_arch = "x86_64")]
pub fn freeze_cycle_counter() {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    static FROZEN: AtomicU64 = AtomicU64::new(0);
    extern "C" fn answer(_: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
        // SAFETY: the kernel passes the context, whose instruction pointer is at readable code.
        unsafe {
            let registers = &mut (*context).uc_mcontext.gregs;
            let next = &mut registers[libc::REG_RIP as usize];
            *next += match *(*next as *const [u8; 3]) {
                [0x0f, 0x31, _] => 2,
                [0x0f, 0x01, 0xf9] => 3,
                _ => libc::abort(),
            };
            registers[libc::REG_RAX as usize] = (FROZEN.load(SeqCst) & 0xffff_ffff) as i64;
            registers[libc::REG_RDX as usize] = (FROZEN.load(SeqCst) >> 32) as i64;
        }
    }
    // SAFETY: zeros are a valid action, and the handler has the signature that its flag asks for.
    let refused = unsafe {
        FROZEN.store(std::arch::x86_64::_rdtsc(), SeqCst);
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (answer as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
        libc::prctl(libc::PR_SET_TSC, libc::PR_TSC_SIGSEGV as libc::c_ulong) != 0
            || std::arch::x86_64::_rdtsc() != FROZEN.load(SeqCst)
    };
    if refused {
        crate::process::skip("this system cannot make the cycle counter fault");
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn freeze_cycle_counter() {
    crate::process::skip("only x86-64 can make the cycle counter fault");
}
