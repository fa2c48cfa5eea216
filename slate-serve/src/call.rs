//! The steps of an intercepted call. The call is either served by this library or forwarded to the original routine,
//! and all ranks of its grid decide the same way.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

use slate::{Context, ErrorKind, Matrix, Scalar};
use slate_arguments::descriptor::Operand;
use slate_arguments::reason::{Fault, Reason};
use slate_arguments::shared::Shared;
use slate_core::comm::{abort, attach, guarded};
use slate_core::context::{Record, latest, machine_of};
use slate_core::error::cause_of;
use slate_core::scalar::real;
use slate_core::settings::warn_once;

use crate::arguments::{Arguments, Words};
use crate::blacs;
use crate::report;
use crate::session::{NoSession, Objection, Session};
use crate::settings::{Verbosity, is_first_in_job};
use crate::sizes::Class;
use crate::status::Status;
use crate::summary::{eigensolver_advice, is_eigensolver, is_elpa_routine};
use crate::workspace::{Needs, Workspace};

/// An early return from a function in `routines`.
pub enum Exit {
    /// The call must be forwarded. None of its arguments has been modified.
    Forward(Reason),
    /// The call is complete: it had nothing to do, has answered a workspace query, or has set an error code.
    Answered,
}

pub type Outcome<R = ()> = Result<R, Exit>;

/// A call whose arguments are being read.
pub struct Incoming<'a> {
    routine: &'static str,
    pub args: Arguments<'a>,
    /// Whether the process contains an original routine to forward the call to.
    pub has_original: bool,
    /// The verbosity on this rank.
    verbosity: Verbosity,
    session: Option<&'a Session>,
    status: Status,
    /// The record of the call's main library routine. It is set only if the call runs other routines after that one.
    record: Option<Record>,
    /// The return value, for routines that are Fortran functions (the norms).
    result: f64,
}

/// A call whose arguments have been read, and whose grid has a session.
pub struct Call<'a, 'b> {
    incoming: &'a mut Incoming<'b>,
    pub session: &'b Session,
    pub ctx: &'b Context,
    /// Whether ScaLAPACK can be relied on to handle this call correctly.
    can_forward: bool,
}

thread_local! {
    /// The verbosity of the forwarded call that this thread is running, if any. Calls nested in it use the same
    /// verbosity.
    static FORWARDING: Cell<Option<Verbosity>> = const { Cell::new(None) };
}

/// Runs an intercepted call. Tries `serve` first. If `serve` declines, runs `forward` if there is one. The
/// return value matters only for routines that are Fortran functions.
///
/// # Safety
/// `words` must meet the requirements of [`Arguments::new`].
pub unsafe fn intercept<R: Scalar>(
    routine: &'static str,
    words: &Words,
    serve: fn(&mut Incoming<'_>) -> Outcome,
    forward: Option<impl FnOnce() -> R>,
) -> R {
    let has_original = forward.is_some();
    let start = Instant::now();
    // SAFETY: the caller guarantees that `words` holds this routine's arguments.
    let args = unsafe { Arguments::new(words) };
    let verbosity = FORWARDING.get().unwrap_or(Verbosity::Quiet);
    let mut incoming = Incoming {
        routine,
        args,
        has_original,
        verbosity,
        session: None,
        status: Status::Absent,
        record: None,
        result: 0.0,
    };
    // All of our floating-point arithmetic happens inside `guarded`. A forwarded call runs outside it, with the
    // caller's floating-point traps. Its return value is passed on untouched, because a subroutine leaves arbitrary
    // bits there.
    let served = guarded(routine, || {
        match (serve(&mut incoming), incoming.session) {
            (Err(Exit::Forward(reason)), _) if has_original => return Err(reason),
            (Err(Exit::Forward(reason)), _) => incoming.fail_as_scalapack(reason),
            (Ok(()), Some(session)) => {
                report::served(routine, &incoming.args, session, incoming.record.take(), start.elapsed())
            }
            _ => {}
        }
        Ok(real(incoming.result))
    });
    served.unwrap_or_else(|reason| {
        if is_elpa_routine(routine)
            && matches!(reason, Reason::Unsupported(_))
            && incoming.session.map_or_else(is_first_in_job, Session::is_first)
        {
            let advice = eigensolver_advice().filter(|_| is_eigensolver(routine));
            let advice = advice.map_or_else(String::new, |advice| format!("; to have it served, {advice}"));
            warn_once(&format!("{routine} is left to ELPA, as {reason}{advice}"));
        }
        let verbosity = if incoming.args.is_query { Verbosity::Quiet } else { incoming.verbosity };
        let outer = FORWARDING.replace(Some(verbosity));
        let result = report::forwarded(routine, reason, verbosity, start, forward.expect("there is an original"));
        FORWARDING.set(outer);
        result
    })
}

impl<'b> Incoming<'b> {
    /// Finishes reading the arguments of a routine that has no INFO, and finds the grid's session. Collective on a
    /// grid's first call.
    pub fn open(&mut self) -> Outcome<Call<'_, 'b>> {
        self.open_on_blacs(Status::Absent)
    }

    /// Reads INFO, which is the last argument, and finds the grid's session. Collective on a grid's first call.
    pub fn open_with_info(&mut self) -> Outcome<Call<'_, 'b>> {
        let info = self.args.output();
        self.args.shared.append(&mut self.args.extents);
        self.open_on_blacs(Status::Info(info))
    }

    fn open_on_blacs(&mut self, status: Status) -> Outcome<Call<'_, 'b>> {
        let first = self.args.first_matrix.expect("every routine has a matrix");
        // SAFETY: a program does not free a grid during a call on that grid.
        self.open_on(status, || unsafe { blacs::session(first) })
    }

    /// Finishes reading the arguments, and starts the call on the session that `session` returns. The call is forwarded
    /// if it has no session, is nested in a forwarded call, or is disabled.
    pub fn open_on(
        &mut self,
        status: Status,
        session: impl FnOnce() -> Result<&'b Session, NoSession>,
    ) -> Outcome<Call<'_, 'b>> {
        self.status = status;
        if self.has_original && FORWARDING.get().is_some() {
            return Err(Exit::Forward(Reason::Nested));
        }
        let session = session().map_err(|NoSession { reason, verbosity }| {
            self.verbosity = verbosity;
            Exit::Forward(reason)
        })?;
        session.enter();
        self.session = Some(session);
        self.verbosity = session.verbosity();
        if self.has_original && session.settings.disables(self.routine) {
            return Err(Exit::Forward(Reason::Disabled));
        }
        Ok(Call { incoming: self, session, ctx: &session.ctx, can_forward: true })
    }

    /// Fails a call that should be forwarded but cannot be, because the process has no original routine. Sets INFO to
    /// `info`, or aborts the job if there is no INFO to set.
    pub fn reject(&self, reason: Reason, info: c_int) -> Exit {
        // On a rank outside any grid, MPI has not been attached yet. Attach it now, because MPI ends a job more cleanly
        // than a signal does.
        let _ = attach();
        // A 64-bit INFO cannot be set through our 32-bit pointer.
        let status = if reason == blacs::WIDE_INTEGERS { Status::Absent } else { self.status };
        let message = match reason {
            Reason::Invalid(_) if is_elpa_routine(self.routine) => format!("the call is {reason}"),
            Reason::Invalid(Fault { position, .. }) => {
                format!("the call is {reason}: parameter number {position} had an illegal value")
            }
            _ => format!("the call is {reason}, and the program has no other {}", self.routine),
        };
        status.fail(info, &format!("{}: {message}", self.routine), self.session.is_none_or(Session::is_first));
        Exit::Answered
    }

    /// Calls [`Incoming::reject`] with the INFO that ScaLAPACK would give, and reports an invalid argument to PXERBLA.
    fn fail_as_scalapack(&self, reason: Reason) {
        let position = if let Reason::Invalid(fault) = reason { fault.position } else { 1 };
        self.reject(reason, -position);
        if let (Reason::Invalid(_), Some(first)) =
            (reason, self.args.first_matrix.filter(|_| !is_elpa_routine(self.routine)))
        {
            blacs::pxerbla(first.context, self.routine, position);
        }
    }
}

impl Call<'_, '_> {
    /// Wraps the submatrix of `operand` with this `shape` as a `Matrix`. Fails if its arguments are invalid on this
    /// rank.
    pub fn wrap<'m, T: Scalar>(&self, operand: &Operand<T>, shape: [c_int; 2]) -> Result<Matrix<'m, T>, Reason> {
        let args = &self.incoming.args;
        let context = args.first_matrix.map_or(operand.context, |first| first.context);
        let blamed = |len: c_int| {
            let size = args.shared.iter().find(|argument| argument.is_size() && argument.value == len);
            size.map_or(operand.position, |size| size.position)
        };
        // SAFETY: the array belongs to this call until it returns, and ScaLAPACK forbids an output to overlap another
        // operand.
        unsafe { operand.wrap(self.ctx.grid(), context, shape, blamed) }
    }

    /// Marks the call as invalid if it could be forwarded and its workspace is under the minimum in `needs`, as
    /// ScaLAPACK would. If `needs` is `None`, marks the call as one that cannot be forwarded.
    pub fn require_workspace<T: Scalar>(&mut self, workspace: &Workspace<T>, needs: Option<Needs>) {
        self.can_forward &= needs.is_some();
        if let Some(position) = needs.filter(|_| self.can_forward).and_then(|needs| workspace.short_of(needs)) {
            self.incoming.args.require_at(position, false, "the workspace is too short");
        }
    }

    /// Returns the result of `operands` if the arguments are equal on all ranks and valid on each. Collective.
    pub fn agree<R>(&self, operands: impl FnOnce() -> Result<R, Reason>) -> Outcome<R> {
        let Arguments { shared, invalid, .. } = &self.incoming.args;
        let own = invalid.map_or_else(operands, |fault| Err(Reason::Invalid(fault)));
        self.session.agree(shared, own).map_err(|objection| match objection {
            Objection::Forward(reason) => Exit::Forward(reason),
            Objection::Differs(Shared { position, name, .. }) => {
                self.refuse(-position, &format!("{name} differs between ranks; pass the same on all"))
            }
        })
    }

    /// Returns the first rank's `scalars` if there is no PBLAS routine to forward to, and otherwise this rank's own.
    /// PBLAS accepts scalars that the ranks have rounded differently, so such a call is forwarded where possible.
    /// Collective.
    pub fn common_scalars<T: Scalar, const N: usize>(&self, mut scalars: [T; N]) -> [T; N] {
        if !self.incoming.has_original {
            self.session.all().broadcast(&mut scalars, 0);
        }
        scalars
    }

    /// If the call is a workspace query, answers it and returns `Exit::Answered`. The answer depends on whether a call
    /// of these `sizes` [is small](Call::is_small).
    pub fn unless_query<T: Scalar>(
        &self,
        workspace: &Workspace<T>,
        needs: Option<Needs>,
        sizes: &[c_int],
        class: Class,
    ) -> Outcome {
        if !self.incoming.args.is_query {
            return Ok(());
        }
        workspace
            .answer_with(needs.map(|needs| if self.is_small(sizes, class) { needs.forwarded } else { needs.served }));
        self.set_info(0);
        Err(Exit::Answered)
    }

    /// Returns whether the call should be forwarded for being small: the geometric mean of `sizes` is under
    /// `SLATE_SCALAPACK_MIN_SIZE`, or under the default of `class` if that is unset. Returns false if the call is
    /// invalid or cannot be forwarded.
    pub fn is_small(&self, sizes: &[c_int], class: Class) -> bool {
        class.is_small(sizes, self.session.settings.min_size)
            && self.incoming.args.invalid.is_none()
            && self.may_forward()
    }

    pub fn may_forward(&self) -> bool {
        self.can_forward && self.incoming.has_original
    }

    /// Forwards the call if it [is small](Call::is_small). Otherwise, switches to the host context if that is faster
    /// than the GPU and the user did not explicitly ask for GPUs.
    pub fn unless_small<T: Scalar>(&mut self, sizes: &[c_int], class: Class) -> Outcome {
        self.unless_small_on_target(sizes, class)?;
        let suits = |host: &&Context| class.suits_host::<T>(sizes, host.grid().size(), machine_of(&self.session.ctx));
        self.ctx = self.session.for_small_calls.as_ref().filter(suits).unwrap_or(self.ctx);
        Ok(())
    }

    /// Forwards the call if it [is small](Call::is_small), and leaves it on its target otherwise.
    pub fn unless_small_on_target(&self, sizes: &[c_int], class: Class) -> Outcome {
        if self.is_small(sizes, class) { Err(Exit::Forward(Reason::Small)) } else { Ok(()) }
    }

    /// Runs [`Call::unless_query`], and then [`Call::unless_small`].
    pub fn unless_query_or_small<T: Scalar>(
        &mut self,
        workspace: &Workspace<T>,
        needs: Option<Needs>,
        sizes: &[c_int],
        class: Class,
    ) -> Outcome {
        self.unless_query(workspace, needs, sizes, class)?;
        self.unless_small::<T>(sizes, class)
    }

    /// Marks the call as one that ScaLAPACK cannot be relied on for, unless `holds` is true. For example, many
    /// ScaLAPACK routines require aligned submatrices.
    pub fn forwarding_only_if(self, holds: bool) -> Self {
        Self { can_forward: self.can_forward && holds, ..self }
    }

    /// Marks the call as one that cannot be forwarded, because ScaLAPACK has no such routine or the arguments have
    /// already been modified.
    pub fn never_forwarding(self) -> Self {
        Self { can_forward: false, ..self }
    }

    pub fn set_info(&self, info: c_int) {
        self.incoming.status.set(info);
    }

    /// Reports the call as one that has run on the host, without any routine of the library.
    pub fn report_no_routine(&mut self) {
        self.incoming.record = Some(Record { target: "host", ..Record::default() });
    }

    /// Selects the library routine that has just run as the one whose stages are reported.
    pub fn report_latest(&mut self) {
        self.incoming.record = Some(latest(&self.session.ctx));
    }

    pub fn set_result(&mut self, result: f64) {
        self.incoming.result = result;
    }

    /// Fails the call: sets INFO to `info`, and prints `cause` on the first rank. If the routine has no INFO, aborts
    /// the job.
    pub fn refuse(&self, info: c_int, cause: &str) -> Exit {
        self.incoming.status.fail(info, &format!("{}: {cause}", self.incoming.routine), self.session.is_first());
        Exit::Answered
    }

    /// Sets INFO from the `result` of a library routine. If a factorization stopped at a pivot, returns `Ok(Err(i))`,
    /// where `i` is the pivot's index counted from 1. Any other failure forwards the call, fails it, or aborts the job.
    pub fn conclude<R>(&self, result: slate::Result<R>) -> Outcome<Result<R, c_int>> {
        let failure = match result {
            Ok(value) => {
                self.set_info(0);
                return Ok(Ok(value));
            }
            Err(failure) => failure,
        };
        if let Some(index) = failure.index() {
            self.set_info(index as c_int + 1);
            return Ok(Err(index as c_int + 1));
        }
        let text = failure.to_string();
        let first = self.incoming.args.first_matrix.map_or(1, |first| first.position);
        Err(match failure.kind() {
            ErrorKind::OutOfMemory if self.may_forward() => Exit::Forward(Reason::Memory),
            // Only a floating-point scalar can differ, since all other arguments have been compared. ScaLAPACK accepts
            // scalars that the ranks have rounded differently.
            ErrorKind::Inconsistent => Exit::Forward(Reason::Unsupported("a scalar differs between ranks")),
            // Abort, because few programs check INFO, and none expects it to report a wrong result or a required GPU
            // that is unavailable.
            ErrorKind::Verification | ErrorKind::Unavailable => abort(&text),
            ErrorKind::NotFinite => {
                self.refuse(-first - if failure.operand() == Some('B') { 4 } else { 0 }, cause_of(&failure))
            }
            _ => self.refuse(1, &text),
        })
    }

    /// Calls [`Call::conclude`] and discards its value, for a routine that has no further outputs to set.
    pub fn finish<R>(&self, result: slate::Result<R>) -> Outcome {
        self.conclude(result).map(|_| ())
    }
}
