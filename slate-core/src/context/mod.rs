//! Where routines run: a grid, a device and threads. It also gives every routine its frame.

mod breakdown;
mod lookahead;
mod machine;
mod messages;
mod queue;
mod routine;
mod slabs;
mod watch;
mod workspace;

pub use breakdown::breakdown;
pub use machine::{Machine, Stages};
pub use routine::{Record, Stage, latest};
pub use watch::show_progress;
pub(crate) use workspace::{Arena, Staged};
pub use workspace::{Loan, Reserved};

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::comm::{self, Arguments, Comm, Grid, Reduction};
use crate::device::{Device, Sizing, Tuning};
use crate::error::{Result, ensure};
use crate::fenv::without_traps;
use crate::host::{Blas, Host};
use crate::layout::{Place, Span};
use crate::progress::SharedWatcher;
use crate::settings::Reader;
use crate::tasks::{Cores, Lease, Team};
use crate::trace;

/// The grid, the target and the threads that routines run on.
///
/// Make one for a grid, and keep it for all calls there. Every routine that takes a context is
/// collective over its grid: all ranks call it, in the same order, with the same arguments.
pub struct Context {
    grid: Grid,
    pub(crate) device: Rc<dyn Device>,
    pub(crate) host: Rc<Host>,
    pub(crate) tuning: Tuning,
    machine: Machine,
    lookahead: bool,
    /// Whether MPI is given the device's addresses.
    pub(crate) direct: bool,
    /// The buffers for messages, while a routine runs.
    staging: Cell<Option<[Staged<u8>; 4]>>,
    mirrors: RefCell<Vec<workspace::Mirror>>,
    record: Rc<RefCell<Record>>,
    watcher: Option<SharedWatcher>,
}

/// What a context is made from.
pub struct Parts {
    /// A device, or the host.
    pub device: Option<Rc<dyn Device>>,
    /// Whether MPI has been shown to work on the device's memory.
    pub direct: bool,
    /// Block sizes, or the device's own.
    pub tuning: Option<Tuning>,
    /// Threads for this rank, or the environment's choice.
    pub threads: Option<usize>,
    /// Whether the critical path overlaps the bulk updates.
    pub lookahead: bool,
    /// The eigensolver's method, or the environment's choice.
    pub stages: Option<Stages>,
    /// Whether results are checked, or the environment's choice. They are if any rank wants it.
    pub verify: Option<bool>,
}

impl Default for Parts {
    fn default() -> Self {
        Self { device: None, direct: false, tuning: None, threads: None, lookahead: true, stages: None, verify: None }
    }
}

impl Parts {
    /// Makes the context. Collective.
    pub fn assemble(self, grid: &Grid) -> Result<Context> {
        without_traps(|| self.assemble_here(grid))
    }

    fn assemble_here(self, grid: &Grid) -> Result<Context> {
        let all = comm::communicator(grid, Span::All);
        let (cores, reader) = (Cores::of_rank(), Reader { loud: all.rank() == 0 });
        let node = all.node(0);
        let neighbours = node.collect(&cores.0);
        let threads = self.threads.unwrap_or_else(|| cores.threads(&neighbours, reader));

        // A choice of method goes by the fewest threads, the fullest node, and the first rank's environment.
        let asked = reader.one_of("SLATE_EIG_STAGES", &["1", "2"]).filter(|_| reader.loud);
        let asked = asked.map_or(-1, |index| index as i64);
        let verify = self.verify.unwrap_or_else(|| reader.one_of("SLATE_VERIFY", &["0", "1"]) == Some(1));
        let mut votes =
            [-(threads.min(1 << 20) as i64), node.size() as i64, asked, trace::is_wanted().into(), verify.into()];
        all.all_reduce(&mut votes, Reduction::Max).wait();
        if votes[3] == 1 {
            trace::join(all);
        }
        let stages = self.stages.or(usize::try_from(votes[2]).ok().map(|index| [Stages::One, Stages::Two][index]));
        let typical =
            Machine::typical(-votes[0] as usize, votes[1] as usize, node.size() == all.size(), self.device.is_some());

        let arguments = Arguments::of("Context").with("the eigensolver's stages", self.stages);
        let make = || {
            ensure!(threads > 0, Argument, "a rank needs at least one thread");
            Lease::new(threads, cores)?;
            let host = Rc::new(Host::new(threads, cores, Blas::choose(threads, reader)));
            let Self { device, direct, lookahead, .. } = self;
            let device = device.unwrap_or_else(|| host.clone());
            let (tuning, machine, (staging, mirrors, record)) = (
                self.tuning.unwrap_or(device.tuning()),
                Machine { stages, verifies: votes[4] == 1, ..typical },
                Default::default(),
            );
            Ok(Context {
                grid: grid.clone(),
                device,
                host,
                tuning,
                machine,
                lookahead,
                direct,
                staging,
                mirrors,
                record,
                watcher: None,
            })
        };
        all.agree(&arguments, make())
    }
}

/// The first message of a new context, however a rank asks for it. Collective.
///
/// # Errors
/// `Inconsistent` unless all ranks want devices, or none does.
pub fn agree_on_target(grid: &Grid, wants_devices: bool) -> Result<()> {
    comm::communicator(grid, Span::All).agree(&Arguments::of("Context").with("the target", wants_devices), Ok(()))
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
        agree_on_target(grid, false)?;
        Parts::default().assemble(grid)
    }

    /// The grid.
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

    /// This context with the host as its device.
    pub(crate) fn on_host(&self) -> Self {
        self.on(self.host.clone())
    }

    /// The same for a whole routine, which then has the host's block sizes too.
    pub(crate) fn only_on_host(&self) -> Self {
        Self { tuning: self.host.tuning(), machine: self.machine.on_host(), ..self.on_host() }
    }

    /// The running routine's context on a [crew](Grid::crew). Collective.
    pub(crate) fn crew(&self, size: usize) -> Self {
        let (grid, staging) = (self.grid.crew(size), self.staging.clone());
        Self { grid, staging, direct: self.direct, ..self.on(self.device.clone()) }
    }

    /// This context with another device, to which MPI has no direct path.
    fn on(&self, device: Rc<dyn Device>) -> Self {
        let (grid, host, record, (staging, mirrors)) =
            (self.grid.clone(), self.host.clone(), self.record.clone(), Default::default());
        Self { grid, device, host, direct: false, staging, mirrors, record, watcher: self.watcher.clone(), ..*self }
    }

    pub(crate) fn place(&self) -> Place {
        comm::place(&self.grid)
    }

    pub(crate) fn comm(&self, span: Span) -> &Comm {
        comm::communicator(&self.grid, span)
    }

    /// The running routine's threads.
    pub(crate) fn team(&self) -> Rc<Team> {
        self.host.team()
    }
}

/// The file of the BLAS that `ctx` uses, unless gemm is the embedded one, and the instruction set of the host's kernels.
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
