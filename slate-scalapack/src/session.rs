//! What is kept for a BLACS grid: its context, and the settings that its ranks share.
//!
//! BLACS reuses its context numbers, and they differ between ranks. So a session is an attribute of the grid's
//! communicator, and is freed with that. Any thread may call on a grid, so sessions share nothing that belongs to a thread.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

use slate::{Context, GridOrder, Target};
use slate_core::comm::{Arguments, Attribute, Comm, Reduction, attach, communicator, grid_on_any_thread};
use slate_core::context::{Parts, host_twin, show_progress};
use slate_core::error::{ErrorKind, error};
use slate_core::layout::Span;
use slate_core::meter::{Counts, time_copies};
use slate_core::settings::{Reader, warn_once};
use slate_gpu::Opened;

use crate::libraries::Symbol;
use crate::reason::Reason;
use crate::settings::{Settings, verbosity};
use crate::shared::Shared;

static GRIDINFO: Symbol<unsafe extern "C" fn(&c_int, &mut c_int, &mut c_int, &mut c_int, &mut c_int)> =
    Symbol::new(&["blacs_gridinfo_", "blacs_gridinfo", "BLACS_GRIDINFO"]);
static GET: Symbol<unsafe extern "C" fn(&c_int, &c_int, &mut c_int)> =
    Symbol::new(&["blacs_get_", "blacs_get", "BLACS_GET"]);

/// What `blacs_get` is asked for a grid's communicator.
const COMMUNICATOR: c_int = 10;

/// A rank's place in a BLACS grid.
#[derive(Clone, Copy)]
pub struct Position {
    context: c_int,
    shape: (usize, usize),
    at: (usize, usize),
}

impl Position {
    /// `None` on a rank outside the grid. It makes no MPI call.
    pub fn in_grid(context: c_int) -> Option<Self> {
        let [mut p, mut q, mut row, mut col] = [-1; 4];
        // SAFETY: BLACS answers for any context.
        unsafe { GRIDINFO.require()(&context, &mut p, &mut q, &mut row, &mut col) };
        let [p, q, row, col] = [p, q, row, col].map(|value| usize::try_from(value).ok());
        Some(Self { context, shape: (p?, q?), at: (row?, col?) })
    }
}

pub struct Session {
    pub ctx: Context,
    /// The same on the host, if it has GPUs that no setting asked for.
    pub for_small_calls: Option<Context>,
    pub settings: Settings,
    /// When the current call found the session open.
    pub entered: Cell<Snapshot>,
}

/// The clock and the meter's totals at one moment.
#[derive(Clone, Copy)]
pub struct Snapshot {
    pub time: Instant,
    pub counts: Counts,
}

impl Snapshot {
    fn now() -> Self {
        Self { time: Instant::now(), counts: Counts::now() }
    }
}

/// Why all calls on a grid are forwarded.
#[derive(Clone, Copy)]
pub struct NoSession {
    pub reason: Reason,
    /// Whether this rank prints a line for each.
    pub reports: bool,
}

/// The attribute of a grid's communicator. A failure is kept too, so that a grid is tried only once.
type Kept = Result<Session, NoSession>;

/// The greatest and the least of the ranks' values.
pub struct Extremes {
    pub most: f64,
    pub least: f64,
}

/// Why the ranks cannot go on with a call.
pub enum Objection {
    /// An argument differs between them.
    Differs(Shared),
    Forward(Reason),
}

impl Session {
    /// The grid's session. Collective over the grid the first time.
    ///
    /// # Safety
    /// The grid is not freed while the result is in use.
    pub unsafe fn of<'a>(position: Position) -> Result<&'a Self, NoSession> {
        static KEPT: Attribute<Kept> = Attribute::new();
        if let Err(cause) = attach() {
            let loud = position.at == (0, 0);
            if loud {
                warn_once(&format!("forwarding all calls: {cause}"));
            }
            let reports = loud && verbosity(Reader { loud }) > 0;
            return Err(NoSession { reason: Reason::Unsupported("the MPI"), reports });
        }
        let mut handle = 0;
        // SAFETY: the context is live, and so its communicator is.
        let kept = unsafe {
            GET.require()(&position.context, &COMMUNICATOR, &mut handle);
            let comm = Comm::from_fortran(handle);
            KEPT.get_or_insert(&comm, || Self::open(&comm, position))
        };
        kept.as_ref().inspect(|session| session.enter()).map_err(|&no_session| no_session)
    }

    /// Starts a call on the calling thread.
    fn enter(&self) {
        if self.settings.verbose > 1 {
            time_copies();
        }
        self.entered.set(Snapshot::now());
    }

    fn open(comm: &Comm, Position { shape: (p, q), at, .. }: Position) -> Kept {
        let loud = at == (0, 0);
        let own = Settings::read(Reader { loud });
        // SAFETY: the program is in a ScaLAPACK routine, which would call MPI on this thread too.
        let grid = unsafe { grid_on_any_thread(comm, p, q, GridOrder::RowMajor) };
        let opened = grid.and_then(|grid| {
            let all = communicator(&grid, Span::All);
            let numbering = (grid.position() == at)
                .then_some(())
                .ok_or(error(ErrorKind::Grid, "its ranks are not numbered row by row"));
            all.agree(&Arguments::of("this BLACS"), numbering)?;
            let settings = own.of_first_rank(all);
            let parts = || Parts { lookahead: settings.lookahead, ..Parts::default() };
            let on_devices = || {
                let Opened { device, path } = slate_gpu::open_for_any_thread(&grid)?;
                Parts { device: Some(device), path, ..parts() }.assemble(&grid)
            };
            let mut ctx = match settings.target {
                Some(Target::Host) => parts().assemble(&grid),
                asked => on_devices().or_else(|cause| {
                    if loud && (asked.is_some() || slate_gpu::has_gpu()) {
                        warn_once(&format!("running on the host, which SLATE_SCALAPACK_TARGET=HostTask accepts without a message: {cause}"));
                    }
                    parts().assemble(&grid)
                }),
            }?;
            show_progress(&mut ctx, settings.verbose > 0);
            let for_small_calls = host_twin(&ctx).filter(|_| settings.target.is_none());
            Ok(Self { ctx, for_small_calls, settings, entered: Cell::new(Snapshot::now()) })
        });
        opened.map_err(|cause| {
            if loud {
                warn_once(&format!("forwarding all calls on a {p}x{q} grid: {cause}"));
            }
            NoSession { reason: Reason::Unsupported("the grid"), reports: loud && own.verbose > 0 }
        })
    }

    /// Whether this is the rank that speaks for the grid.
    pub fn is_first(&self) -> bool {
        self.ctx.grid().rank() == 0
    }

    /// Whether this rank prints a line for each call.
    pub fn reports(&self) -> bool {
        self.is_first() && self.settings.verbose > 0
    }

    fn all(&self) -> &Comm {
        communicator(self.ctx.grid(), Span::All)
    }

    /// Collective.
    pub fn extremes(&self, value: f64) -> Extremes {
        let mut both = [value, -value];
        self.all().all_reduce(&mut both, Reduction::Max).wait();
        let [most, negated_least] = both;
        Extremes { most, least: -negated_least }
    }

    /// Gives every rank its own `outcome` if all have one, from equal arguments, and else an objection of the same
    /// kind. Collective.
    pub fn agree<R>(&self, arguments: &[Shared], outcome: Result<R, Reason>) -> Result<R, Objection> {
        let Poll { differing, any_invalid, any_objection } = self.poll(arguments, outcome.as_ref().err());
        if let Some(argument) = differing {
            return Err(Objection::Differs(argument));
        }
        match outcome {
            Ok(_) if any_invalid => Err(Reason::Invalid("on another rank")),
            Ok(_) if any_objection => Err(Reason::Unsupported("on another rank")),
            own => own,
        }
        .map_err(Objection::Forward)
    }

    /// Compares the ranks' arguments and gathers their objections, in one reduction. Collective.
    fn poll(&self, arguments: &[Shared], objection: Option<&Reason>) -> Poll {
        // The message has a fixed length, since the options decide which arguments are read.
        const MOST_ARGUMENTS: usize = 47;
        // The greatest complement gives the least value.
        let with_complement = |value: c_int| [value, !value];
        let mut message = [with_complement(0); MOST_ARGUMENTS + 1];
        let [values @ .., flags] = &mut message;
        for (index, argument) in arguments.iter().enumerate() {
            values[index] = with_complement(argument.value);
        }
        let is_invalid = matches!(objection, Some(Reason::Invalid(_)));
        *flags = [is_invalid, objection.is_some()].map(c_int::from);

        self.all().all_reduce(message.as_flattened_mut(), Reduction::Max).wait();

        let [values @ .., [any_invalid, any_objection]] = message;
        let differing = arguments.iter().zip(values).find(|&(_, [most, not_least])| most != !not_least);
        Poll {
            differing: differing.map(|(&argument, _)| argument),
            any_invalid: any_invalid != 0,
            any_objection: any_objection != 0,
        }
    }
}

/// What the ranks have said of a call. It is the same on all.
struct Poll {
    /// The first argument that differs between them.
    differing: Option<Shared>,
    any_invalid: bool,
    any_objection: bool,
}
