//! Rejects a problem that cannot fit in memory. A system that overcommits would grant the allocation, and kill the job
//! later.

use std::fs::read_to_string;

use slate_core::comm::Comm;
use slate_core::files::Local;

/// Fails if this node cannot hold its ranks' share of `bytes`. The matrix order `n` is for the message. Collective.
pub fn check(all: &Comm, n: usize, bytes: f64) -> Local<()> {
    let share = bytes * all.node(all.rank()).size() as f64 / all.size() as f64;
    let installed = installed().unwrap_or(isize::MAX as f64);
    if share <= installed {
        return Ok(());
    }
    let share = amount(share);
    let installed = amount(installed);
    Err(format!("a dense {n} x {n} problem is too large: it needs at least {share} on a node that has {installed}"))
}

/// Returns the order above which [`check`] rejects this number of real double-precision `matrices`. Collective.
pub fn largest_order(all: &Comm, matrices: f64) -> f64 {
    let nodes = all.size() as f64 / all.node(all.rank()).size() as f64;
    (installed().unwrap_or(isize::MAX as f64) * nodes / (8.0 * matrices)).sqrt()
}

/// Returns the node's memory plus swap space, in bytes.
fn installed() -> Option<f64> {
    let table = read_to_string("/proc/meminfo").ok()?;
    let kibibytes = |name: &str| table.split_once(name)?.1.split_whitespace().next()?.parse::<f64>().ok();
    Some(1024.0 * (kibibytes("MemTotal:")? + kibibytes("SwapTotal:").unwrap_or(0.0)))
}

fn amount(bytes: f64) -> String {
    let gigabytes = bytes / 1e9;
    if gigabytes < 1e6 { format!("{gigabytes:.1} GB") } else { format!("{gigabytes:.1e} GB") }
}
