//! The context in which routines run: a process grid, a target and threads.
//!
//! Algorithms reach memory only through three parts of this module. `queue` submits operations to the target,
//! `host_work` lends them elements on the host, and `transport` moves blocks between ranks.

mod arena;
mod breakdown;
mod cancellation;
mod copies;
pub(crate) mod host_work;
mod links;
mod lookahead;
mod machine;
mod mailbox;
mod parts;
mod queue;
mod routine;
mod staged;
mod streaming;
mod tracing;
mod transport;
mod watch;
mod workspace;

pub(crate) use arena::Arena;
pub use arena::Reserved;
pub use breakdown::breakdown;
pub use cancellation::Canceller;
pub(crate) use copies::Comparison;
pub use machine::{Link, Machine, Ranks, Stages, Target};
pub use mailbox::Path;
pub(crate) use mailbox::{Mailbox, Mailboxes};
pub use parts::{Parts, Speeds, agree_on_target};
pub use routine::{Record, Stage, latest};
pub(crate) use staged::Staged;
pub use tracing::request_trace;
pub(crate) use transport::{Message, MpiBuffers, Pass};
pub use watch::show_progress;
pub use workspace::Loan;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::comm::{self, Comm, Grid};
use crate::device::{Allocation, Device, Memory, Sizing};
use crate::error::Result;
use crate::host::Host;
use crate::layout::{Place, Span};
use crate::process::Process;
use crate::progress::SharedWatcher;
use crate::settings::host_is_forbidden;
use crate::tasks::Team;
use crate::tuning::Tuning;

/// The grid, the target and the threads that routines run on.
///
/// Make one for a grid, and keep it for all calls there. Every routine that takes a context is
/// collective over its grid: all ranks call it, in the same order, with the same arguments.
pub struct Context {
    grid: Grid,
    pub(crate) device: Rc<dyn Device>,
    host: Rc<Host>,
    pub(crate) tuning: Tuning,
    machine: Machine,
    lookahead: bool,
    path: Path,
    /// The buffers for messages, which exist while a routine runs.
    mailboxes: Cell<Option<[Mailboxes<u8>; 2]>>,
    rounds: Rc<transport::Rounds>,
    /// The memory of the operands that the next routine has located so far.
    operands: RefCell<Vec<workspace::OperandMemory>>,
    record: Rc<RefCell<Record>>,
    watcher: Option<SharedWatcher>,
    /// `None` unless routines can be cancelled.
    cancellation: Option<Rc<cancellation::Cancellation>>,
    /// The process that made the context.
    process: Process,
}

impl Context {
    /// A context that runs on the host's cores. Collective over `grid`.
    ///
    /// A rank uses `SLATE_NUM_THREADS` threads, else `OMP_NUM_THREADS`, else its share of the cores that it may
    /// run on. `Options` chooses otherwise, and chooses GPUs.
    ///
    /// # Errors
    /// `Unavailable` if the threads cannot be started, and `Inconsistent` if other ranks ask for GPUs.
    pub fn new(grid: &Grid) -> Result<Self> {
        agree_on_target(grid, Target::Host)?;
        Parts::default().assemble(grid)
    }

    /// The process grid.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// How many threads this rank uses, the calling one included.
    pub fn threads(&self) -> usize {
        self.host.threads
    }

    /// Where routines run: `"host"`, or the name of the GPU back end.
    pub fn target(&self) -> &'static str {
        self.device.name()
    }

    /// This context with the host as its target, for a part of a routine. The block sizes stay the same.
    pub(crate) fn on_host(&self) -> Self {
        self.on(self.host.clone())
    }

    /// This context with the host as its target, for a whole routine. It has the host's block sizes and rates.
    pub(crate) fn only_on_host(&self) -> Self {
        Self { tuning: self.host.tuning(), machine: self.machine.on_host(), ..self.on_host() }
    }

    /// Ends the job if the user requires GPUs. A routine calls this before the host takes over from a faulty GPU.
    pub(crate) fn before_falling_back(&self, cause: &str) {
        if self.machine.requires_gpu {
            comm::abort(&host_is_forbidden(cause));
        }
    }

    /// This context with the choices that need the least of the device's memory.
    pub(crate) fn frugal(&self) -> Self {
        Self {
            machine: Machine { chase: Some(Target::Host), ..self.machine },
            tuning: Tuning { lu_device_ranks: 0, min_batch_elements: 0, spare_memory_percent: 0, ..self.tuning },
            path: self.path,
            ..self.on(self.device.clone())
        }
    }

    /// The running routine's context on a `grid` that has been derived from its own.
    pub(crate) fn on_grid(&self, grid: Grid) -> Self {
        Self {
            // The ranks of a subgrid cannot stop without the others.
            cancellation: self.cancellation.clone().filter(|_| grid.size() == self.grid.size()),
            grid,
            mailboxes: self.mailboxes.clone(),
            rounds: self.rounds.clone(),
            path: self.path,
            ..self.on(self.device.clone())
        }
    }

    /// This context with another device, to which MPI has no direct path.
    fn on(&self, device: Rc<dyn Device>) -> Self {
        Self {
            grid: self.grid.clone(),
            device,
            host: self.host.clone(),
            path: Path::Staged,
            mailboxes: Cell::default(),
            rounds: Rc::default(),
            operands: RefCell::default(),
            record: self.record.clone(),
            watcher: self.watcher.clone(),
            cancellation: self.cancellation.clone(),
            ..*self
        }
    }

    pub(crate) fn place(&self) -> Place {
        comm::place(&self.grid)
    }

    pub(crate) fn comm(&self, span: Span) -> &Comm {
        comm::communicator(&self.grid, span)
    }

    /// The threads of the running routine.
    pub(crate) fn team(&self) -> Rc<Team> {
        self.host.team()
    }
}

/// For a context on GPUs, a copy whose target is the host. The two share their [record](latest).
pub fn host_context(ctx: &Context) -> Option<Context> {
    (!ctx.device.is_host()).then(|| ctx.only_on_host())
}

/// The rates by which the context's routines choose their methods.
pub fn machine_of(ctx: &Context) -> Machine {
    ctx.machine
}

/// The file of the external BLAS that `ctx` uses, if any, and the instruction set of the host's kernels.
pub fn kernels(ctx: &Context) -> (Option<String>, &'static str) {
    let simd = match crate::scalar::simd::instruction_set() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        pulp::Arch::Neon(_) => "NEON",
        _ => "portable",
    };
    (ctx.host.blas.file(), simd)
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Context");
        fields.field("grid", &self.grid).field("target", &self.target()).field("threads", &self.threads()).finish()
    }
}

/// Allocates memory on the context's target, with undefined contents.
pub fn device_memory(ctx: &Context, bytes: usize) -> crate::error::Result<Allocation> {
    Allocation::new(ctx.device.clone(), Memory::Device, bytes, "a matrix")
}
