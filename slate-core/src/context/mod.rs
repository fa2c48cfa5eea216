//! Where routines run: a grid, a device and threads. It also gives every routine its frame.

mod queue;
mod routine;
mod workspace;

pub use routine::stage_times;
pub use workspace::Loan;
pub(crate) use workspace::{Arena, Staged};

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use crate::comm::{self, Arguments, Comm, Grid};
use crate::device::{Device, Tuning};
use crate::error::{Result, ensure};
use crate::host::{Blas, Host};
use crate::layout::{Place, Span};
use crate::settings::Reader;
use crate::tasks::{Cores, Team};

/// The grid, the target and the threads that routines run on.
///
/// Make one for a grid, and keep it for all calls there. Every routine that takes a context is
/// collective over its grid: all ranks call it, in the same order, with the same arguments.
pub struct Context {
    grid: Grid,
    pub(crate) device: Rc<dyn Device>,
    pub(crate) host: Rc<Host>,
    pub(crate) tuning: Tuning,
    lookahead: bool,
    /// The buffers for messages out and in, while a routine runs.
    staging: Cell<Option<[Staged<u8>; 2]>>,
    times: RefCell<Vec<(&'static str, Duration)>>,
}

/// What a context is made from.
pub struct Parts {
    /// A device, or the host.
    pub device: Result<Option<Rc<dyn Device>>>,
    /// Threads for this rank, or the environment's choice.
    pub threads: Option<usize>,
    /// Whether the critical path overlaps the bulk updates.
    pub lookahead: bool,
}

impl Parts {
    /// Makes the context. Collective.
    pub fn assemble(self, grid: &Grid) -> Result<Context> {
        let all = comm::communicator(grid, Span::All);
        let (cores, reader) = (Cores::of_rank(), Reader { loud: all.rank() == 0 });
        let neighbours = all.node().collect(&cores.0);
        let threads = self.threads.unwrap_or_else(|| cores.threads(&neighbours, reader));

        let context = self.device.and_then(|device| {
            ensure!(threads > 0, Argument, "a rank needs at least one thread");
            let team = Team::shared(threads, cores, comm::whereabouts())?;
            let host = Rc::new(Host { team, blas: Blas::choose(threads, reader) });
            let device = device.unwrap_or_else(|| host.clone());
            let (grid, tuning, lookahead) = (grid.clone(), device.tuning(), self.lookahead);
            Ok(Context { grid, device, host, tuning, lookahead, staging: Cell::default(), times: RefCell::default() })
        });
        let context = all.agree(&Arguments::of("Context"), context)?;
        all.agree(&Arguments::of("Context").with("the target", context.tuning), Ok(context))
    }
}

impl Context {
    /// A context that runs on the host's cores. Collective over `grid`.
    ///
    /// A rank uses `SLATE_NUM_THREADS` threads, else `OMP_NUM_THREADS`, else its share of the cores that it may
    /// run on. `Options` chooses otherwise, and chooses GPUs.
    ///
    /// # Errors
    /// `Unavailable` if the threads cannot be started.
    pub fn new(grid: &Grid) -> Result<Self> {
        Parts { device: Ok(None), threads: None, lookahead: true }.assemble(grid)
    }

    /// The grid.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// How many threads this rank uses, the calling one included.
    pub fn threads(&self) -> usize {
        self.host.team.threads()
    }

    /// Where routines run: `"host"`, or the name of the GPU back end.
    pub fn target(&self) -> &'static str {
        self.device.name()
    }

    /// This context with the host as its device.
    pub(crate) fn on_host(&self) -> Self {
        Self {
            grid: self.grid.clone(),
            device: self.host.clone(),
            host: self.host.clone(),
            staging: Cell::default(),
            times: RefCell::default(),
            ..*self
        }
    }

    pub(crate) fn place(&self) -> Place {
        comm::place(&self.grid)
    }

    pub(crate) fn comm(&self, span: Span) -> &Comm {
        comm::communicator(&self.grid, span)
    }

    pub(crate) fn team(&self) -> &Team {
        &self.host.team
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Context");
        fields.field("grid", &self.grid).field("target", &self.target()).field("threads", &self.threads()).finish()
    }
}
