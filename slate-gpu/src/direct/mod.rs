//! Decides whether MPI is given GPU addresses (the direct path), or messages are staged through the host.
//!
//! An MPI that is not GPU-aware crashes on such addresses, or delivers wrong data. So the direct path is used only if
//! all of these checks pass:
//!
//! 1. MPI reports that it is GPU-aware (`support`).
//! 2. A message that a rank sends to itself does not fault (`guard`).
//! 3. The ranks of a node can open each other's IPC memory handles (`probes`).
//! 4. A test pattern arrives intact (`probes`).
//! 5. The direct path is no slower than staging (`speed`). This check is skipped if the direct path is forced.

mod guard;
mod probes;
mod speed;
mod support;

use std::rc::Rc;

use slate_core::comm::{Arguments, Comm};
use slate_core::device::{Allocation, Memory};
use slate_core::error::{Error, ErrorKind, Result, error};
use slate_core::settings::{Reader, warn_once};

use crate::gpu::Gpu;

/// The outcome of the checks of GPU-aware MPI. It is the same on all ranks.
pub enum Verdict {
    /// All checks passed, so MPI may be given GPU addresses.
    Passed,
    /// The user asked for staging through the host, so no check was run.
    Declined,
    /// A check failed before the test pattern was sent, or a test buffer could not be allocated. MPI must not be given
    /// GPU addresses.
    Refused(Error),
    /// MPI accepts GPU addresses, but delivers wrong data.
    Damaged(Error),
    /// MPI accepts GPU addresses, but staging through the host is faster.
    Slower(Error),
}

/// Reads `SLATE_GPU_AWARE_MPI`: `Some(true)` forces the direct path, and `Some(false)` asks for staging.
pub fn wish(all: &Comm) -> Option<bool> {
    Reader { warns: all.rank() == 0 }.switch("SLATE_GPU_AWARE_MPI")
}

/// Returns whether to use the direct path. All ranks get the same answer. Rank 0 prints one warning if messages are
/// staged although the user did not ask for that. Collective.
pub fn decide(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, callers_wish: Option<bool>) -> bool {
    let verdict = judge(gpu, all, node, callers_wish.or_else(|| wish(all)));
    if let Verdict::Refused(cause) | Verdict::Damaged(cause) | Verdict::Slower(cause) = &verdict
        && all.rank() == 0
    {
        warn_once(&format!("{cause}. SLATE_GPU_AWARE_MPI=0 accepts this without a message"));
    }
    matches!(verdict, Verdict::Passed)
}

/// Runs the checks, unless some rank asks for staging. If no rank does, one rank that asks for the direct path forces
/// it for all ranks. Collective.
pub fn judge(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, wish: Option<bool>) -> Verdict {
    let any_wishes = |direct: bool| all.collect(&[u8::from(wish == Some(direct))]).contains(&1);
    if any_wishes(false) {
        return Verdict::Declined;
    }
    let _current = gpu.enter();
    check(gpu, all, node, any_wishes(true)).unwrap_or_else(Verdict::Refused)
}

/// Runs the checks in order. Each check runs only if the previous one has passed on all ranks.
fn check(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, is_forced: bool) -> Result<Verdict> {
    let arguments = Arguments::of("messages between GPUs are staged through the host");
    let agree = |outcome: Result<(), String>| {
        all.agree(&arguments, outcome.map_err(|cause| error(ErrorKind::Unavailable, cause)))
    };
    let allocate = |kind| all.agree(&arguments, Allocation::new(gpu.clone(), kind, probes::BUFFER_BYTES, "a test"));

    agree(support::confirm(gpu.api.vendor, is_forced))?;
    let buffer = allocate(Memory::Exchange)?;
    guard::send_to_self(all, buffer.ptr());
    agree(probes::open_handles(gpu, node, buffer.ptr()))?;
    if let Err(cause) = agree(probes::send_pattern(gpu, all, buffer.ptr())) {
        return Ok(Verdict::Damaged(cause));
    }
    if is_forced {
        return Ok(Verdict::Passed);
    }
    let pinned = allocate(Memory::Pinned)?;
    let times = speed::Times::measure(gpu, all, buffer.ptr(), pinned.ptr());
    Ok(agree(times.compare()).map_or_else(Verdict::Slower, |()| Verdict::Passed))
}
