//! The state that is cached for each of the program's grids: a library context, and the settings that the ranks share.
//!
//! Any thread may make a call on a grid, so sessions do not share any thread-local state.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

use slate::{Context, GridOrder, Target};
use slate_arguments::reason::{Fault, Reason};
use slate_arguments::shared::Shared;
use slate_core::comm::{Arguments, Comm, Reduction, abort, attach, communicator, grid_on_any_thread, is_inherited};
use slate_core::context::{Parts, host_context, show_progress};
use slate_core::error::{ErrorKind, error};
use slate_core::layout::Span;
use slate_core::meter::{Counts, time_copies};
use slate_core::settings::{Reader, host_is_forbidden, requires_gpu, warn_once};

use crate::settings::{Settings, Verbosity};

/// The shape of a grid, and this rank's coordinates in it.
#[derive(Clone, Copy)]
pub struct Position {
    pub shape: (usize, usize),
    pub at: (usize, usize),
}

impl Position {
    /// Returns `None` on a rank outside the grid.
    pub fn new([p, q]: [c_int; 2], [row, col]: [c_int; 2]) -> Option<Self> {
        let is_inside = (0..p).contains(&row) && (0..q).contains(&col);
        is_inside.then_some(Self { shape: (p as usize, q as usize), at: (row as usize, col as usize) })
    }

    pub fn is_first(self) -> bool {
        self.at == (0, 0)
    }
}

/// Aborts the job if `SLATE_REQUIRE_GPU` on this rank forbids falling back to the host. `cause` is the reason for the
/// fallback.
pub fn end_job_if_gpu_is_required(cause: impl std::fmt::Display) {
    if requires_gpu(Reader { warns: false }) {
        abort(&host_is_forbidden(cause));
    }
}

/// Attaches to the program's MPI library. Fails if its ABI is unknown, or if this process inherited MPI through a fork.
pub fn require_mpi(position: Position) -> Result<(), NoSession> {
    if is_inherited() {
        return Err(NoSession { reason: Reason::Unsupported("a forked process"), verbosity: Verbosity::Quiet });
    }
    attach().map(drop).map_err(|cause| {
        end_job_if_gpu_is_required(&cause);
        if position.is_first() {
            warn_once(&format!("forwarding all calls: {cause}"));
        }
        NoSession { reason: Reason::Unsupported("the MPI"), verbosity: Verbosity::of_rank(position.is_first()) }
    })
}

/// The cached state of one grid.
pub struct Session {
    pub ctx: Context,
    /// A host context on the same grid, for calls that are too small for a GPU. It exists only if `ctx` uses GPUs and
    /// `SLATE_SCALAPACK_TARGET` is unset.
    pub for_small_calls: Option<Context>,
    pub settings: Settings,
    /// The time and counters at the start of the current call, taken after the session was opened.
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
    /// The verbosity on this rank.
    pub verbosity: Verbosity,
}

/// The cached result of opening a session. A failure is cached too, so that each grid is tried only once.
pub type CachedSession = Result<Session, NoSession>;

/// The maximum and minimum of a value over all ranks.
pub struct Extremes {
    pub most: f64,
    pub least: f64,
}

/// Why the ranks cannot serve a call.
pub enum Objection {
    /// This argument differs between ranks.
    Differs(Shared),
    Forward(Reason),
}

impl Session {
    /// Starts a call on the calling thread.
    pub fn enter(&self) {
        if self.settings.verbosity == Verbosity::Stages {
            time_copies();
        }
        self.entered.set(Snapshot::now());
    }

    /// Creates the session of a grid. Collective over `comm`, whose ranks must be in row-major grid order. A `target`
    /// overrides the settings.
    pub fn open(
        comm: &Comm,
        position @ Position { shape: (p, q), at }: Position,
        target: Option<Target>,
    ) -> CachedSession {
        let warns = position.is_first();
        let own = Settings::read(Reader { warns });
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
            let on_devices = || slate_gpu::open_for_any_thread(&grid)?.in_parts(parts()).assemble(&grid);
            let mut ctx = match target.or(settings.target) {
                Some(Target::Host) => parts().assemble(&grid),
                asked => on_devices().or_else(|cause| {
                    end_job_if_gpu_is_required(&cause);
                    if warns && (asked.is_some() || slate_gpu::has_gpu()) {
                        warn_once(&format!(
                            "running on the host, which SLATE_SCALAPACK_TARGET=HostTask accepts without a message: \
                             {cause}"
                        ));
                    }
                    parts().assemble(&grid)
                }),
            }?;
            show_progress(&mut ctx, settings.verbosity >= Verbosity::Calls);
            let for_small_calls = host_context(&ctx).filter(|_| settings.target.is_none());
            Ok(Self { ctx, for_small_calls, settings, entered: Cell::new(Snapshot::now()) })
        });
        opened.map_err(|cause| {
            end_job_if_gpu_is_required(&cause);
            if warns {
                warn_once(&format!("forwarding all calls on a {p}x{q} grid: {cause}"));
            }
            NoSession { reason: Reason::Unsupported("the grid"), verbosity: Verbosity::of_rank(warns) }
        })
    }

    /// Returns whether this is the grid's first rank, which prints the messages for the grid.
    pub fn is_first(&self) -> bool {
        self.ctx.grid().rank() == 0
    }

    /// Returns the verbosity on this rank. All ranks but the first are quiet.
    pub fn verbosity(&self) -> Verbosity {
        if self.is_first() { self.settings.verbosity } else { Verbosity::Quiet }
    }

    /// Returns the communicator of the whole grid.
    pub fn all(&self) -> &Comm {
        communicator(self.ctx.grid(), Span::All)
    }

    /// Returns the maximum and minimum of `value` over all ranks. Collective.
    pub fn extremes(&self, value: f64) -> Extremes {
        let mut both = [value, -value];
        self.all().all_reduce(&mut both, Reduction::Max);
        let [most, negated_least] = both;
        Extremes { most, least: -negated_least }
    }

    /// Returns this rank's `outcome` if it is `Ok` on every rank and `arguments` are equal on all ranks. Otherwise
    /// every rank gets the same variant of `Objection`. Collective.
    pub fn agree<R>(&self, arguments: &[Shared], outcome: Result<R, Reason>) -> Result<R, Objection> {
        let Poll { differing, invalid, any_objection } = self.poll(arguments, outcome.as_ref().err());
        if let Some(argument) = differing {
            return Err(Objection::Differs(argument));
        }
        match (outcome, invalid) {
            (Err(Reason::Invalid(Fault { what, .. })), Some(position)) => Err(Reason::invalid(what, position)),
            (_, Some(position)) => Err(Reason::invalid("on another rank", position)),
            (Ok(_), None) if any_objection => Err(Reason::Unsupported("on another rank")),
            (own, None) => own,
        }
        .map_err(Objection::Forward)
    }

    /// Compares the ranks' arguments and combines their objections, in one all-reduce. Collective.
    fn poll(&self, arguments: &[Shared], objection: Option<&Reason>) -> Poll {
        // The message has a fixed length, because ranks that pass different options may read different numbers of
        // arguments.
        const MOST_ARGUMENTS: usize = 47;
        // The maximum of the bitwise complements gives the minimum value, so one `Max` reduction finds both.
        let with_complement = |value: c_int| [value, !value];
        let mut message = [with_complement(0); MOST_ARGUMENTS + 1];
        let [values @ .., flags] = &mut message;
        for (index, argument) in arguments.iter().enumerate() {
            values[index] = with_complement(argument.value);
        }
        let invalid = if let Some(Reason::Invalid(fault)) = objection { fault.position } else { c_int::MAX };
        *flags = [!invalid, objection.is_some().into()];

        self.all().all_reduce(message.as_flattened_mut(), Reduction::Max);

        let [values @ .., [not_invalid, any_objection]] = message;
        let differing = arguments.iter().zip(values).find(|&(_, [most, not_least])| most != !not_least);
        Poll {
            differing: differing.map(|(&argument, _)| argument),
            invalid: Some(!not_invalid).filter(|&position| position != c_int::MAX),
            any_objection: any_objection != 0,
        }
    }
}

/// The result of comparing a call's arguments between ranks. Every rank gets the same result.
struct Poll {
    /// The first argument that differs between ranks.
    differing: Option<Shared>,
    /// The lowest position of an argument that is invalid on any rank.
    invalid: Option<c_int>,
    /// Whether any rank has a reason not to serve the call.
    any_objection: bool,
}
