//! The public API, as a program on several ranks uses it.

mod bad_input;
mod lifetimes;
mod matrices;

/// The bytes that this process has mapped, and those of them that are resident.
fn memory() -> [usize; 2] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = |name: &str| {
        status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<usize>().ok())
    };
    ["VmSize:", "VmRSS:"].map(|name| field(name).unwrap() << 10)
}
