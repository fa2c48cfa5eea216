//! Decides whether MPI is given the GPUs' addresses, or messages are staged through the host.
//!
//! An MPI that cannot take them crashes, or delivers wrong data. So the direct path needs MPI's own word, a message
//! that a rank sends itself under guard, a preflight of the handles through which the GPUs of a node reach each other,
//! and a pattern that arrives intact. Unless it is forced, it must also be no slower than staging.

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

/// What the checks have shown. All ranks have the same.
pub enum Verdict {
    /// MPI is to be given the GPUs' addresses.
    Passed,
    /// Staging was asked for, so nothing was tried.
    Declined,
    /// MPI must not be given them.
    Refused(Error),
    /// MPI takes them, and delivers wrong data.
    Damaged(Error),
    /// MPI takes them, but staging is faster.
    Slower(Error),
}

/// What `SLATE_GPU_AWARE_MPI` asks for.
pub fn wish(all: &Comm) -> Option<bool> {
    Reader { loud: all.rank() == 0 }.switch("SLATE_GPU_AWARE_MPI")
}

/// The same answer on all ranks, with one message if it is no and that was not asked for. Collective.
pub fn decide(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, callers_wish: Option<bool>) -> bool {
    let verdict = judge(gpu, all, node, callers_wish.or_else(|| wish(all)));
    if let Verdict::Refused(cause) | Verdict::Damaged(cause) | Verdict::Slower(cause) = &verdict
        && all.rank() == 0
    {
        warn_once(&format!("{cause}. SLATE_GPU_AWARE_MPI=0 accepts this without a message"));
    }
    matches!(verdict, Verdict::Passed)
}

/// Runs the checks, unless any rank wishes to stage. Failing that, one rank's wish forces the direct path for all.
/// Collective.
pub fn judge(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, wish: Option<bool>) -> Verdict {
    let any_wishes = |direct: bool| all.collect(&[u8::from(wish == Some(direct))]).contains(&1);
    if any_wishes(false) {
        return Verdict::Declined;
    }
    let _current = gpu.enter();
    check(gpu, all, node, any_wishes(true)).unwrap_or_else(Verdict::Refused)
}

/// Each check runs only if the one before has passed on all ranks.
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
