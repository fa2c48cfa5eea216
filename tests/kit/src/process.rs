//! Inspects and changes the test's own process: its address space, its floating-point environment, and its children.

use std::ffi::c_int;

/// Returns a field of `/proc/self/status`, such as `VmSize` or `VmRSS`, in bytes.
pub fn memory(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux has the file");
    let kib =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<usize>().ok());
    kib.expect("it has the field") << 10
}

/// Runs `work` under an address-space limit (`ulimit -v`) that allows only `bytes` more to be mapped.
pub fn with_address_space_limit<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    let limit = |bytes: u64| {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `setrlimit` only reads `limit`, which is a valid struct.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    };
    limit((memory("VmSize") + bytes) as u64);
    let result = work();
    limit(libc::RLIM_INFINITY);
    result
}

unsafe extern "C" {
    safe fn feclearexcept(flags: c_int) -> c_int;
    safe fn fetestexcept(flags: c_int) -> c_int;
    safe fn feenableexcept(traps: c_int) -> c_int;
    safe fn fedisableexcept(traps: c_int) -> c_int;
    safe fn fesetround(mode: c_int) -> c_int;
}

/// The floating-point exceptions FE_INVALID, FE_DIVBYZERO and FE_OVERFLOW.
const TRAPS: c_int = if cfg!(target_arch = "x86_64") { 0x0d } else { 0x07 };
const UPWARD: c_int = if cfg!(target_arch = "x86_64") { 0x800 } else { 0x40_0000 };

/// Runs `work` with the traps of a program built with `-ffpe-trap=invalid,zero,overflow`. Asserts that `work` leaves
/// the traps enabled and their exception flags clear. On a processor without traps, only the flags are checked.
pub fn with_traps<R>(work: impl FnOnce() -> R) -> R {
    feclearexcept(TRAPS);
    let has_traps = feenableexcept(TRAPS) >= 0;
    let result = std::hint::black_box(std::hint::black_box(work)());
    assert_eq!(fetestexcept(TRAPS), 0, "a flag is up");
    assert!(fedisableexcept(TRAPS) == TRAPS || !has_traps, "the traps have changed");
    result
}

/// Runs `work` with rounding towards infinity.
pub fn rounding_up<R>(work: impl FnOnce() -> R) -> R {
    fesetround(UPWARD);
    let result = std::hint::black_box(std::hint::black_box(work)());
    fesetround(0);
    result
}

/// Runs `check` in a forked child, and returns whether it was true. The child must also exit normally, through its exit
/// handlers, within a minute.
pub fn holds_in_forked_child(check: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child never returns from here, and the parent waits for it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let holds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)).unwrap_or(false);
            libc::exit(c_int::from(!holds));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}
