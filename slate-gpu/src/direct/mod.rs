//! Decides whether MPI is given the GPUs' addresses, or messages are staged through the host.
//!
//! An MPI that cannot take them crashes, or delivers wrong data. So the direct path needs MPI's own word, a message
//! that a rank sends itself under guard, a preflight of the handles through which the GPUs of a node reach each other,
//! and a pattern that arrives intact.

mod guard;
mod probes;
mod support;

use std::rc::Rc;

use slate_core::comm::{Arguments, Comm};
use slate_core::device::{Allocation, Memory};
use slate_core::error::{ErrorKind, Result, error};
use slate_core::settings::{Reader, warn_once};

use crate::gpu::Gpu;

/// The same answer on all ranks, with one message if it is no and that was not asked for. Collective.
pub fn decide(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, wish: Option<bool>) -> bool {
    let reader = Reader { loud: all.rank() == 0 };
    let wish = wish.or_else(|| reader.one_of("SLATE_GPU_AWARE_MPI", &["0", "1"]).map(|value| value == 1));
    if all.collect(&[u8::from(wish == Some(false))]).contains(&1) {
        return false;
    }
    let _current = gpu.enter();
    let outcome = check(gpu, all, node, wish == Some(true));
    if let Err(cause) = &outcome
        && all.rank() == 0
    {
        warn_once(&format!("{cause}. SLATE_GPU_AWARE_MPI=0 accepts this without a message"));
    }
    outcome.is_ok()
}

/// Each check runs only if the one before has passed on all ranks.
fn check(gpu: &Rc<Gpu>, all: &Comm, node: &Comm, is_forced: bool) -> Result<()> {
    let arguments = Arguments::of("messages between GPUs are staged through the host");
    let agree = |outcome: Result<(), String>| {
        all.agree(&arguments, outcome.map_err(|cause| error(ErrorKind::Unavailable, cause)))
    };

    agree(support::confirm(gpu.api.vendor, is_forced))?;
    let buffer =
        all.agree(&arguments, Allocation::new(gpu.clone(), Memory::Exchange, probes::BUFFER_BYTES, "a test"))?;
    agree(guard::send_to_self(all, buffer.ptr()))?;
    agree(probes::open_handles(gpu, node, buffer.ptr()))?;
    agree(probes::send_pattern(gpu, all, buffer.ptr()))
}
